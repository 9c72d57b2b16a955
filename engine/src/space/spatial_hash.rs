//! A spatial hash that finds the points near a given one, in double precision. It serves setup, such as
//! overlap checks; time steps use the neighbor lists.
//!
//! Cells are hashed into buckets, so memory grows with the number of points and not with the box's volume.
//! Each bucket is a linked list of point indices.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use glam::DVec3;
use rayon::prelude::*;

use super::domain::Domain;

/// Ends a linked list.
const END: u32 = u32::MAX;

/// Indexes a list of points that the caller owns, and may change only by pushing and popping.
pub(crate) struct SpatialHash<'a> {
    domain: &'a Domain,
    /// The number of cells along each axis. A cell is at least two radii wide, so a search visits 2 × 2 × 2.
    cells: DVec3,
    /// The first point of each bucket.
    heads: Vec<AtomicU32>,
    /// For each point, the next in its bucket.
    next: Vec<u32>,
}

impl<'a> SpatialHash<'a> {
    /// The search `radius` must be at most half the narrowest periodic width.
    /// `expected` sizes the table, and should include the points that will be pushed later.
    pub(crate) fn new(domain: &'a Domain, radius: f64, points: &[DVec3], expected: usize) -> Self {
        let across = |axis| {
            let cells = domain.width(axis) / (2.0 * radius);
            if domain.is_periodic(axis) { cells.floor().max(1.0) } else { cells }
        };
        let heads = (0..expected.max(points.len()).next_power_of_two()).into_par_iter();
        let mut this = Self {
            domain,
            cells: DVec3::from_array(std::array::from_fn(across)),
            heads: heads.map(|_| AtomicU32::new(END)).collect(),
            next: Vec::new(),
        };
        this.next = points.par_iter().enumerate().map(|(index, &point)| this.link(index, point)).collect();
        this
    }

    /// Indexes the point that the caller has just appended to its list.
    pub(crate) fn push(&mut self, point: DVec3) {
        let previous = self.link(self.next.len(), point);
        self.next.push(previous);
    }

    /// Removes the point that was pushed last, whose position is `point`.
    pub(crate) fn pop(&mut self, point: DVec3) {
        let previous = self.next.pop().expect("a point was pushed before");
        self.link(previous as usize, point);
    }

    /// Makes `index` the head of the bucket that holds `point`, and returns the previous head.
    fn link(&self, index: usize, point: DVec3) -> u32 {
        self.bucket((self.domain.fractional(point) * self.cells).floor()).swap(index as u32, Relaxed)
    }

    fn bucket(&self, cell: DVec3) -> &AtomicU32 {
        let [x, y, z] = std::array::from_fn(|axis| {
            let cell = cell[axis] as i64;
            let cells = self.cells[axis] as i64;
            let outside = self.domain.is_periodic(axis) && !(0..cells).contains(&cell);
            (if outside { cell.rem_euclid(cells) } else { cell }) as u64
        });
        // Only y and z are hashed. The cells of a row along x stay in adjacent buckets, for cache locality.
        let row = (y.wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ z).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32;
        &self.heads[row.wrapping_add(x) as usize & (self.heads.len() - 1)]
    }

    /// The index and minimum-image distance of every point within the radius, and of some farther ones.
    /// The order is arbitrary, and a point may appear more than once.
    pub(crate) fn candidates_near<'b>(
        &'b self,
        points: &'b [DVec3],
        point: DVec3,
    ) -> impl Iterator<Item = (usize, f64)> + 'b {
        let in_cells = self.domain.fractional(point) * self.cells;
        let first = self.domain.flatten((in_cells - 0.5).floor());
        // The point's own cell comes first, so that a search for any close point ends soon.
        let own = self.domain.flatten(in_cells - first).cmpge(DVec3::ONE).bitmask() as i32;
        (0..1 << self.domain.dimensions).flat_map(move |corner: i32| {
            let corner = corner ^ own;
            let step = DVec3::new((corner & 1).into(), (corner >> 1 & 1).into(), (corner >> 2).into());
            let live = |index: u32| (index != END).then_some(index as usize);
            let head = live(self.bucket(first + step).load(Relaxed));
            std::iter::successors(head, move |&index| live(self.next[index]))
                .map(move |index| (index, self.domain.minimum_image(points[index] - point).length()))
        })
    }
}
