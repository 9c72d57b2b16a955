//! Finds which of up to 64 boxes contain a point, at a cost that hardly grows with their number.

use std::collections::BTreeSet;

use meniscus_kernels::layout::FixedBox;

pub(super) struct BoxLookup {
    /// For each axis: the coordinates at which a box begins or ends, in order.
    faces: [Vec<i64>; 3],
    /// For each axis and each stretch between two faces: a bit for every box that covers it.
    covering: [Vec<u64>; 3],
}

impl BoxLookup {
    pub(super) const CAPACITY: usize = u64::BITS as usize;

    pub(super) fn new(edges: &[i64; 3], boxes: impl Iterator<Item = FixedBox> + Clone) -> Self {
        let faces = [0, 1, 2].map(|axis| {
            let wrap = |face: i64| face.checked_rem_euclid(edges[axis]).unwrap_or(face);
            let ends = boxes.clone().flat_map(|own| [own.low[axis], own.high[axis]]);
            ends.map(wrap).chain([0]).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>()
        });
        let covering = [0, 1, 2].map(|axis| {
            let covering = |&start: &i64| {
                let covers = boxes.clone().map(|own| own.covers(edges, axis, start));
                covers.enumerate().map(|(number, covers)| u64::from(covers) << number).sum()
            };
            [0].into_iter().chain(faces[axis].iter().map(covering)).collect()
        });
        Self { faces, covering }
    }

    /// The numbers of the boxes, in order.
    pub(super) fn containing(&self, point: [i64; 3]) -> impl Iterator<Item = usize> {
        let along =
            |axis: usize| self.covering[axis][self.faces[axis].partition_point(|&face| face <= point[axis])];
        let mut left = along(0) & along(1) & along(2);
        std::iter::from_fn(move || {
            let number = left.trailing_zeros() as usize;
            left &= left.wrapping_sub(1);
            (number < Self::CAPACITY).then_some(number)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_test_of_each_box() {
        // The boxes cross both periodic faces, fill a whole axis, and reach far along the open one.
        let edges = [10, 7, 0];
        let boxes = [
            ([-2, 0, -1000], [3, 7, 2]),
            ([6, 5, -3], [13, 9, 1000]),
            ([-4, 2, 0], [14, 3, 1]),
            ([4; 3], [4; 3]),
        ]
        .map(|(low, high)| FixedBox { low, high });
        let lookup = BoxLookup::new(&edges, boxes.into_iter());
        for number in 0..700 {
            let point = [number % 10, number / 10 % 7, number / 70 - 5];
            let expected = (0..boxes.len()).filter(|&own| boxes[own].contains(&edges, point));
            assert!(lookup.containing(point).eq(expected), "{point:?}");
        }
    }
}
