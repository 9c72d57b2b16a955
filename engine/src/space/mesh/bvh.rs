//! A bounding volume hierarchy (BVH), which finds the boxes that meet a condition without testing them all.

use glam::DVec3;

/// The lowest and the highest corner of an axis-aligned box.
pub(super) type Aabb = (DVec3, DVec3);

/// A binary tree with one box in each leaf.
/// Each node splits its boxes into two halves along its longest axis.
#[derive(Debug)]
pub(super) enum Bvh {
    Empty,
    /// One box, with the index that the caller gave it.
    Leaf(Aabb, usize),
    Node(Aabb, Box<[Bvh; 2]>),
}

impl Bvh {
    pub(super) fn new(boxes: impl Iterator<Item = (usize, Aabb)>) -> Self {
        Self::build(&mut boxes.collect::<Vec<_>>())
    }

    fn build(boxes: &mut [(usize, Aabb)]) -> Self {
        let union = |a: Aabb, b: Aabb| (a.0.min(b.0), a.1.max(b.1));
        let Some(bounds) = boxes.iter().map(|&(_, bounds)| bounds).reduce(union) else { return Self::Empty };
        if let [(index, _)] = boxes {
            return Self::Leaf(bounds, *index);
        }
        let axis = (bounds.1 - bounds.0).max_position();
        let center = |(_, (low, high)): &(usize, Aabb)| low[axis] + high[axis];
        let half = boxes.len() / 2;
        boxes.select_nth_unstable_by(half, |a, b| center(a).total_cmp(&center(b)));
        let (lower, upper) = boxes.split_at_mut(half);
        Self::Node(bounds, Box::new([Self::build(lower), Self::build(upper)]))
    }

    /// Visits the index of each box for which `is_wanted` holds. The condition must also hold for every box
    /// that contains such a box, or the search would not descend to it.
    pub(super) fn search(&self, is_wanted: &impl Fn(&Aabb) -> bool, visit: &mut impl FnMut(usize)) {
        match self {
            Self::Leaf(bounds, index) if is_wanted(bounds) => visit(*index),
            Self::Node(bounds, halves) if is_wanted(bounds) => {
                halves.iter().for_each(|half| half.search(is_wanted, visit))
            }
            _ => {}
        }
    }
}
