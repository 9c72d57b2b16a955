//! The parts of a neighbor search that all kinds of list share.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{u16x8, u32x8};
use glam::Vec3A;
use meniscus_kernels::layout::CellGrid;

/// A table that maps an 8-bit mask to the numbers of its set bits, in order: a portable SIMD compress.
macro_rules! packed_lanes {
    ($lane:ty) => {{
        let mut table = [[0; 8]; 256];
        let mut k = 0;
        while k < 256 * 8 {
            let (hits, lane) = (k / 8, k % 8);
            if hits >> lane & 1 == 1 {
                table[hits][(hits & ((1 << lane) - 1)).count_ones() as usize] = lane as $lane;
            }
            k += 1;
        }
        table
    }};
}

/// Writes `first + k` for each bit k of `hits` to the start of `found`, and returns their number.
/// It overwrites eight items, however few bits are set.
#[inline(always)]
pub(super) fn store_slots<S: Simd>(first: u16x8<S>, hits: u8, found: &mut [u16]) -> usize {
    static PACKED_LANES: [[u16; 8]; 256] = packed_lanes!(u16);
    (first + u16x8::from_slice(first.simd, &PACKED_LANES[usize::from(hits)])).store_slice(found);
    hits.count_ones() as usize
}

/// As [`store_slots`], for particle indices.
#[inline(always)]
pub(super) fn store_indices<S: Simd>(first: u32x8<S>, hits: u8, found: &mut [u32]) -> usize {
    static PACKED_LANES: [[u32; 8]; 256] = packed_lanes!(u32);
    (first + u32x8::from_slice(first.simd, &PACKED_LANES[usize::from(hits)])).store_slice(found);
    hits.count_ones() as usize
}

/// Moves the entries of `list` that are to be kept to its start, in order, and returns its new end.
#[inline(always)]
pub(super) fn retain<T: Copy>(entries: &mut [T], list: Range<usize>, keep: impl Fn(T) -> bool) -> usize {
    let mut end = list.start;
    for k in list {
        entries[end] = entries[k];
        end += usize::from(keep(entries[k]));
    }
    end
}

/// The grid copy that a particle with this image is in, packed as 21 bits an axis.
#[inline(always)]
pub(super) fn grid_copy(grid: &CellGrid, image: [i32; 3]) -> u64 {
    (0..3).fold(0, |key, axis| {
        let copy = image[axis].checked_rem_euclid(grid.copies[axis] as i32).unwrap_or(image[axis]);
        key << 21 | copy as u64 & ((1 << 21) - 1)
    })
}

/// An axis-aligned box around the members of a cluster.
#[derive(Clone, Copy)]
pub(super) struct BoundingBox {
    pub center: Vec3A,
    pub half_size: Vec3A,
}

impl BoundingBox {
    #[inline(always)]
    pub(super) fn around(points: impl Iterator<Item = Vec3A>) -> Self {
        let empty = (Vec3A::INFINITY, Vec3A::NEG_INFINITY);
        let (low, high) = points.fold(empty, |(low, high), point| (low.min(point), high.max(point)));
        Self { center: (low + high) / 2.0, half_size: (high - low) / 2.0 }
    }

    /// A bit for each lane whose point is within a radius of the box.
    #[inline(always)]
    pub(super) fn hits<S: Simd, V: SimdFloat<S, Element = f32>>(
        &self,
        [x, y, z]: [V; 3],
        radius2: f32,
    ) -> u64 {
        let dx = ((x - self.center.x).abs() - self.half_size.x).max(0.0);
        let dy = ((y - self.center.y).abs() - self.half_size.y).max(0.0);
        let dz = ((z - self.center.z).abs() - self.half_size.z).max(0.0);
        dz.mul_add(dz, dy.mul_add(dy, dx * dx)).simd_lt(radius2).to_bitmask()
    }
}
