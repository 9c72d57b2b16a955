//! Finds points near a given one, in double precision. For setting up, not for stepping.
//!
//! Cells are hashed into buckets, so memory follows the points and not the box.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use glam::DVec3;
use rayon::prelude::*;

use super::Domain;

const END: u32 = u32::MAX;

/// An index into a list of points that its user keeps, and changes only at its end.
pub(crate) struct Proximity<'a> {
    domain: &'a Domain,
    /// Across the box. A cell is at least two radii wide, so a search spans two along each axis.
    cells: DVec3,
    heads: Vec<AtomicU32>,
    next: Vec<u32>,
}

impl<'a> Proximity<'a> {
    /// `radius` is at most half the narrowest periodic width. `expected` counts later points too.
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

    /// Enters the point that was just appended.
    pub(crate) fn push(&mut self, point: DVec3) {
        let previous = self.link(self.next.len(), point);
        self.next.push(previous);
    }

    /// Takes out the last point.
    pub(crate) fn pop(&mut self, point: DVec3) {
        let previous = self.next.pop().expect("it was entered");
        self.link(previous as usize, point);
    }

    fn link(&self, index: usize, point: DVec3) -> u32 {
        self.bucket((self.domain.fractional(point) * self.cells).floor()).swap(index as u32, Relaxed)
    }

    fn bucket(&self, cell: DVec3) -> &AtomicU32 {
        let [x, y, z] = std::array::from_fn(|axis| {
            let (cell, cells) = (cell[axis] as i64, self.cells[axis] as i64);
            let outside = self.domain.is_periodic(axis) && !(0..cells).contains(&cell);
            (if outside { cell.rem_euclid(cells) } else { cell }) as u64
        });
        // Rows are scattered, but a row stays together, which is kind to the cache.
        let row = (y.wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ z).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32;
        &self.heads[row.wrapping_add(x) as usize & (self.heads.len() - 1)]
    }

    /// Every point within the radius, with its distance, among others farther off. The order is
    /// arbitrary, and a point may come more than once.
    pub(crate) fn around<'b>(
        &'b self,
        points: &'b [DVec3],
        point: DVec3,
    ) -> impl Iterator<Item = (usize, f64)> + 'b {
        let mut first = (self.domain.fractional(point) * self.cells - 0.5).floor();
        if self.domain.dimensions == 2 {
            first.z = 0.0;
        }
        (0..1 << self.domain.dimensions).flat_map(move |corner: i32| {
            let step = DVec3::new((corner & 1).into(), (corner >> 1 & 1).into(), (corner >> 2).into());
            let live = |index: u32| (index != END).then_some(index as usize);
            let head = live(self.bucket(first + step).load(Relaxed));
            std::iter::successors(head, move |&index| live(self.next[index]))
                .map(move |index| (index, self.domain.nearest_image(points[index] - point).length()))
        })
    }
}
