//! Estimates how densely the particles fill the cell grid, and from that the size and the shape of tiles.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::{CellGrid, MAX_SLOTS, MAX_TILE_BINS, Position, TileShape};
use rayon::prelude::*;

use super::{Domain, GridMapping};

/// How densely the particles fill the cell grid.
#[derive(Clone, Copy)]
pub struct Occupancy {
    /// The number at the start. It sets the tile size, so it must not change with inlets and outlets.
    pub particles: u32,
    /// The number of particles in a cell, averaged over particles and not over cells.
    pub mean_per_cell: f64,
    pub max_per_cell: u32,
    /// The mean number of particles within the list radius of one.
    pub neighbors: f64,
}

impl GridMapping {
    /// Counts the particles in each cell. `positions` must be wrapped onto the grid.
    pub(crate) fn occupancy(&self, domain: &Domain, positions: &[Position], list_radius: f64) -> Occupancy {
        let CellGrid { cells, bits, .. } = self.cell_grid;
        let counts: Vec<_> = (0..cells.iter().product()).map(|_: u32| AtomicU32::new(0)).collect();
        positions.par_iter().for_each(|position| {
            let [x, y, z] = std::array::from_fn(|axis| position.fixed[axis] >> bits[axis]);
            counts[((z * cells[1] + y) * cells[0] + x) as usize].fetch_add(1, Relaxed);
        });
        let counts = || counts.iter().map(|count| count.load(Relaxed));
        let mean_per_cell =
            counts().map(|n| f64::from(n).powi(2)).sum::<f64>() / positions.len().max(1) as f64;
        let scaled = |axis: usize| self.fixed_point_unit.col(axis) * f64::from(1u32 << bits[axis]);
        let third = if domain.dimensions == 3 { scaled(2) } else { DVec3::Z };
        let cell_volume = DMat3::from_cols(scaled(0), scaled(1), third).determinant().abs();
        Occupancy {
            particles: positions.len() as u32,
            mean_per_cell,
            max_per_cell: counts().max().unwrap_or(0),
            neighbors: (mean_per_cell * domain.ball_volume(list_radius) / cell_volume)
                .min(2.0 * positions.len() as f64),
        }
    }
}

impl Occupancy {
    /// The most particles that a cell may hold. The smallest tile's halo lies within 27 cells, and it must
    /// fit [`MAX_SLOTS`] together with the padding of its rows.
    pub(crate) const MAX_PER_CELL: u32 = (MAX_SLOTS - 150) / 27;

    /// The occupancy of particles on a lattice, where the list radius is `ratio` lattice spacings.
    pub(crate) fn uniform(domain: &Domain, particles: usize, ratio: f64) -> Self {
        let mean_per_cell = ratio.powi(domain.dimensions as i32);
        Self {
            particles: particles as u32,
            mean_per_cell,
            max_per_cell: mean_per_cell as u32,
            neighbors: domain.ball_volume(ratio),
        }
    }

    /// `shape` with its halo limited to `slots`, or `None` if tiles would then hold under half their target.
    #[cfg(feature = "cuda")]
    pub(crate) fn limit_halo(&self, dimensions: u32, shape: TileShape, slots: u32) -> Option<TileShape> {
        let rows = (shape.rows_y + 2) * (shape.rows_z + 2 * (dimensions - 2));
        // On a GPU each halo row is padded to a multiple of eight slots, and there are eight dummy slots.
        let max_halo = slots.saturating_sub(7 * rows + 8);
        let length = f64::from(max_halo) / f64::from(rows) - 2.0 * self.mean_per_cell;
        (2.0 * length * f64::from(shape.rows_y * shape.rows_z) >= shape.target.into())
            .then_some(TileShape { max_halo, ..shape })
    }

    /// The tile size that gives the busiest multiprocessor the least work if four threads share an
    /// atom. A multiprocessor may have only a few tiles, so one more makes a large difference.
    #[cfg(feature = "cuda")]
    pub(crate) fn balanced_tile_size(&self, grid: &CellGrid, multiprocessors: u32) -> u32 {
        const WARP_ATOMS: u32 = 32 >> meniscus_kernels::layout::SHARE_BITS;
        let particles = f64::from(self.particles.max(1));
        let [cells_x, cells_y, cells_z] = grid.cells.map(f64::from);
        // The particles in a row. In an evenly filled box use the mean over all rows, since a starting
        // lattice distorts the counts by cell.
        let mean = particles / (cells_y * cells_z);
        let occupied = (self.mean_per_cell * cells_x).clamp(1.0, particles);
        let row = if occupied < 1.25 * mean { mean } else { occupied };
        let cost = |&warps: &u32| {
            // Rows differ in their atoms, and each is cut into equal tiles.
            let spread = 0.02 + 0.4 / row.sqrt();
            let pieces = |row: f64| (row / f64::from(WARP_ATOMS * warps)).ceil();
            let tiles = particles / row * (pieces(row * (1.0 + spread)) + pieces(row)) / 2.0;
            // Staging a halo takes about as long as the forces of two more warps.
            (tiles / f64::from(multiprocessors)).ceil() as u64 * u64::from(warps + 2)
        };
        // A tile that is too long would be cut again, unevenly.
        let longest = 0.9 * row * f64::from(MAX_TILE_BINS) / f64::from(grid.bins_per_row());
        let max_warps = longest as u32 / WARP_ATOMS;
        // A multiprocessor has four schedulers, and other numbers of warps are up to a tenth slower.
        WARP_ATOMS
            * [8, 12, 16]
                .into_iter()
                .filter(|&warps| warps <= max_warps)
                .min_by_key(cost)
                .unwrap_or(max_warps.max(2))
    }

    /// Tiles of about `target` particles, as close to cubes as possible, since those have the smallest halo.
    pub(crate) fn tile_shape(&self, dimensions: u32, target: u32) -> TileShape {
        let side = (f64::from(target) / self.mean_per_cell.max(1.0)).powf(1.0 / f64::from(dimensions)).round()
            as u32;
        let (rows_y, rows_z) =
            if dimensions == 3 { (side.clamp(1, 3), side.clamp(1, 3)) } else { (side.clamp(1, 8), 1) };
        TileShape { rows_y, rows_z, max_bins: MAX_TILE_BINS, target, max_halo: 0, lane_bits: 0 }
    }
}
