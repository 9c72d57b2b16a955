//! The cell grid and the sizes of the buffers, as `wgsl/common/space.wgsl` reads them.

use super::twin::twin;
use crate::layout::CellGrid;

/// `CHUNK_BINS` of the sort.
pub(super) const CHUNK_BINS: u32 = 2048;

pub(super) struct Space {
    to_length: [[f32; 3]; 3],
    to_fixed: [[f32; 3]; 3],
    /// Row a is the displacement, in cutoffs, of one scaled unit along grid axis a.
    scaled_to_length: [[f32; 3]; 3],
    /// The rounding errors of its diagonal.
    scaled_to_length_rest: [f32; 3],
    cells: [u32; 3],
    bits: [u32; 3],
    copies: [u32; 3],
    /// The scaled units in one fixed-point unit: the whole part, and the rest in units of 2⁻³².
    scale_whole: [u32; 3],
    scale_fraction: [u32; 3],
    dimensions: u32,
    /// Pairs within this squared distance are listed.
    search_radius2: f32,
    /// The length of a column.
    capacity: u32,
    /// The lines that each list has room for.
    lines: u32,
    padded_bins: u32,
    /// Where in the counters the displacement bounds start.
    first_bound: u32,
}

twin!(Space {
    to_length,
    to_fixed,
    scaled_to_length,
    scaled_to_length_rest,
    cells,
    bits,
    copies,
    scale_whole,
    scale_fraction,
    dimensions,
    search_radius2,
    capacity,
    lines,
    padded_bins,
    first_bound,
});

/// The bins in whole chunks, with at least one to spare, whose start is the number of particles.
pub(super) fn padded_bins(grid: &CellGrid) -> u32 {
    (grid.bins() as u32 + 1).next_multiple_of(CHUNK_BINS)
}

pub(super) fn first_bound(grid: &CellGrid) -> u32 {
    2 * padded_bins(grid) + padded_bins(grid) / CHUNK_BINS
}

/// The blocks of 2³ cells whose displacements a fluid bounds.
pub(super) fn patches(grid: &CellGrid) -> u32 {
    grid.cells.iter().map(|cells| (cells / 2).max(1)).product()
}

/// The fixed-point units in one scaled unit.
pub(super) fn scaled_unit(grid: &CellGrid, axis: usize) -> f64 {
    f64::from(grid.period(axis)) / (1u64 << 32) as f64
}

impl Space {
    pub(super) fn new(grid: &CellGrid, capacity: u32, lines: u32) -> Self {
        let exact =
            [0, 1, 2].map(|axis| grid.to_length_f64[axis].map(|length| length * scaled_unit(grid, axis)));
        let scales = [0, 1, 2].map(|axis| ((1u128 << 64) / u128::from(grid.period(axis))) as u64);
        // In a tilted box of one cell, the image within the list radius need not be the one with the least
        // coordinates, so every candidate is listed.
        let lists_all = !grid.is_orthogonal() && grid.cells[..grid.dimensions as usize].contains(&1);
        Self {
            to_length: grid.to_length,
            to_fixed: grid.to_fixed,
            scaled_to_length: exact.map(|row| row.map(|length| length as f32)),
            scaled_to_length_rest: [0, 1, 2]
                .map(|axis| (exact[axis][axis] - f64::from(exact[axis][axis] as f32)) as f32),
            cells: grid.cells,
            bits: grid.bits,
            copies: grid.copies,
            scale_whole: scales.map(|scale| (scale >> 32) as u32),
            scale_fraction: scales.map(|scale| scale as u32),
            dimensions: grid.dimensions,
            search_radius2: if lists_all { f32::MAX } else { grid.list_radius.powi(2) * (1.0 + 1e-5) },
            capacity,
            lines,
            padded_bins: padded_bins(grid),
            first_bound: first_bound(grid),
        }
    }
}
