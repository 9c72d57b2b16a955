//! Neighbor lists for SPH on the CPU: up to eight nearby particles form a cluster, which has one list.
//!
//! A pass gives each member of a cluster a SIMD lane and broadcasts the listed neighbors one by one, so it
//! needs no gathers. That beats per-particle lists when, as in SPH, a pair needs eight numbers and the
//! support radius is three particle spacings. Here the *cutoff* is the support radius.
//!
//! - Fluid particles are *active* and boundary particles *passive*. A cluster holds one kind, and
//!   passive particles do not list each other.
//! - A *strip* is a piece of one row of cells, and is the unit of parallel work. It stores its clusters and
//!   their lists.
//! - A list holds particle indices. It has one *segment* for each periodic image of the grid that it reaches.
//!
//! Lists grow as needed, so nothing can overflow.

mod build;
mod strip;

use std::ops::Range;
use std::time::Instant;

use fearless_simd::{Level, dispatch};
use glam::{IVec3, Vec3A};
use meniscus_kernels::layout::{
    BIN_BITS, BINS_PER_CELL, CellGrid, Fault, PARTICLE_WORK, ParticleColumns, Position, Timings, WorkSample,
};
use rayon::prelude::*;

use self::build::{SearchPositions, StripScratch};
pub(crate) use self::strip::{ListedRecords, SphCluster, Strip};
use super::ghosts::count_ghosts;
use super::search::grid_copy;
use super::sort::Sorter;
use super::{Partition, PerThread};
use crate::space::{unwrap_fixed, wrap_fixed};

/// One cutoff in the units of [`SphNeighborList::scaled_position`]. The widest grid still fits 32 bits.
pub(crate) const SCALED_CUTOFF: f32 = (1 << 20) as f32;
/// The most particles in a strip.
const MAX_STRIP_PARTICLES: usize = 512;

/// The particles of an SPH run, with their clusters and neighbor lists.
pub(crate) struct SphNeighborList {
    pub cell_grid: CellGrid,
    pub columns: ParticleColumns,
    /// The fixed-point positions at the last rebuild, from which displacements are measured.
    pub reference_positions: Vec<[u32; 3]>,
    pub strips: Partition<Strip>,
    /// Whether the lists must be rebuilt before the next pass.
    pub stale: bool,
    pub rebuilds: u64,
    pub timings: Timings,
    /// By axis: the factor from fixed-point to scaled positions, in units of 2⁻³⁰.
    scales: [i64; 3],
    /// Whether this is one of several ranks. Ghosts are listed, but are in no cluster.
    pub has_ghosts: bool,
    /// Empty without ghosts.
    ghosts_before: Vec<u32>,
    spare: Vec<Position>,
    sorter: Sorter,
    candidates: SearchPositions,
    scratch: PerThread<StripScratch>,
}

/// A row of cells next to the one that is being searched, or that row itself.
#[derive(Clone, Copy)]
struct NearbyRow {
    first_bin: usize,
    /// The grid periods along y and z that bring it there.
    wrap: [i32; 2],
}

impl SphNeighborList {
    /// Must be created and used inside one thread pool. The box must be orthogonal.
    pub(crate) fn new(grid: CellGrid, columns: ParticleColumns) -> Self {
        Self {
            cell_grid: grid,
            columns,
            reference_positions: Vec::new(),
            strips: Partition(Vec::new()),
            stale: true,
            rebuilds: 0,
            timings: Timings::default(),
            scales: [0, 1, 2].map(|a| {
                (grid.to_length_f64[a][a] * f64::from(SCALED_CUTOFF) * 2f64.powi(30)).round() as i64
            }),
            has_ghosts: false,
            ghosts_before: Vec::new(),
            spare: Vec::new(),
            sorter: Sorter::new(&grid),
            candidates: SearchPositions::default(),
            scratch: PerThread::new(),
        }
    }

    /// A position on the grid in integer units that are the same along every axis: a cutoff is
    /// [`SCALED_CUTOFF`] of them. Only differences are meaningful.
    #[inline(always)]
    pub(crate) fn scaled_position(&self, fixed: [u32; 3]) -> IVec3 {
        self.scaled(unwrap_fixed(&self.cell_grid, fixed, [0; 3]))
    }

    #[inline(always)]
    fn scaled(&self, [x, y, z]: [i64; 3]) -> IVec3 {
        let scale = |fixed: i64, axis: usize| ((fixed * self.scales[axis] + (1 << 29)) >> 30) as i32;
        IVec3::new(scale(x, 0), scale(y, 1), scale(z, 2))
    }

    /// Adds particles, which the next rebuild sorts in.
    pub(crate) fn append(&mut self, more: &ParticleColumns) {
        self.columns.positions.extend(&more.positions);
        self.columns.velocities.extend(&more.velocities);
        self.columns.images.extend(&more.images);
        self.columns.pressures.iter_mut().zip(&more.pressures).for_each(|(column, more)| column.extend(more));
        self.stale = true;
    }

    pub(crate) fn rebuild(&mut self) -> Result<(), Fault> {
        let phase_start = &mut Instant::now();
        self.sorter.sort(
            &self.cell_grid,
            &mut self.columns,
            &mut self.spare,
            &mut self.reference_positions,
        )?;
        self.timings.end_phase(Timings::SORT, phase_start);
        self.candidates.update(&self.cell_grid, &self.columns);
        if self.has_ghosts {
            count_ghosts(&self.columns.velocities, &mut self.ghosts_before);
        }
        let mut strips = std::mem::take(&mut self.strips.0);
        self.cut_strips(&mut strips);
        let level = Level::new();
        strips.par_iter_mut().for_each(|strip| {
            let scratch = &mut *self.scratch.get();
            dispatch!(level, simd => self.build_strip(simd, strip, scratch));
        });
        self.strips.0 = strips;
        self.stale = false;
        self.timings.end_phase(Timings::LISTS, phase_start);
        self.rebuilds += 1;
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn is_ghost(&self, index: usize) -> bool {
        self.has_ghosts && self.columns.velocities[index].is_ghost()
    }

    /// The work of every `stride`th particle. `edges` are those of the box, in fixed point.
    pub(crate) fn sample_work(&self, edges: &[i64; 3], stride: usize) -> Vec<WorkSample> {
        /// A cluster's list is about this many times as long as that of one member would be.
        const ENTRIES_PER_NEIGHBOR: usize = 2;
        /// A fluid particle takes part in about this many times as many passes as a boundary particle.
        const FLUID_PASSES: usize = 3;
        let mut neighbors = vec![0u32; self.columns.positions.len()];
        for strip in self.strips.iter() {
            for cluster in &strip.clusters {
                let entries: usize = strip.list(cluster, &neighbors).map(|(_, list)| list.len()).sum();
                let passes = if cluster.is_passive { 1 } else { FLUID_PASSES };
                let each = 8 * entries * passes / (ENTRIES_PER_NEIGHBOR * cluster.members().len());
                cluster.members().iter().for_each(|&index| neighbors[index as usize] = each as u32);
            }
        }
        let sample = |index: usize| WorkSample {
            point: wrap_fixed(
                &self.cell_grid,
                edges,
                self.columns.positions[index].fixed,
                self.columns.images[index],
            ),
            work: (PARTICLE_WORK + neighbors[index]).into(),
        };
        (0..neighbors.len()).filter(|&index| !self.is_ghost(index)).step_by(stride).map(sample).collect()
    }

    /// Calls `visit(index, offset in cutoffs)` for every active particle within a cutoff of a point, and for
    /// some of the passive ones.
    pub(crate) fn visit_around(
        &self,
        fixed: [u32; 3],
        grid_image: [i32; 3],
        mut visit: impl FnMut(usize, Vec3A),
    ) {
        let grid = &self.cell_grid;
        let center = self.scaled_position(fixed);
        let (rows, count) =
            self.rows_around((fixed[2] >> grid.bits[2]) * grid.cells[1] + (fixed[1] >> grid.bits[1]));
        let bin = (fixed[0] >> (grid.bits[0] - BIN_BITS)) as i32;
        self.for_each_run(&rows[..count], [bin, bin], true, |run, wrap| {
            let own_copy = grid_copy(grid, (IVec3::from(grid_image) + IVec3::from(wrap)).into());
            let shift = self.shift(wrap);
            for index in run {
                let position = self.scaled_position(self.columns.positions[index].fixed);
                let offset = (position + shift - center).as_vec3a() / SCALED_CUTOFF;
                if offset.length_squared() < 1.0 && grid_copy(grid, self.columns.images[index]) == own_copy {
                    visit(index, offset);
                }
            }
        });
    }

    /// The scaled displacement of `wrap` grid periods.
    fn shift(&self, wrap: [i32; 3]) -> IVec3 {
        self.scaled([0, 1, 2].map(|axis| i64::from(wrap[axis]) * i64::from(self.cell_grid.period(axis))))
    }

    /// Divides each row of cells into strips of nearly equal size.
    fn cut_strips(&self, strips: &mut Vec<Strip>) {
        let bins = self.cell_grid.bins_per_row() as usize;
        let mut count = 0;
        for row in 0..self.cell_grid.bins() / bins {
            let [first, end] = [row, row + 1].map(|row| self.sorter.starts[row * bins] as usize);
            let parts = (end - first).div_ceil(MAX_STRIP_PARTICLES);
            strips.resize_with(strips.len().max(count + parts), Strip::default);
            for (part, strip) in strips[count..count + parts].iter_mut().enumerate() {
                let edge = |part: usize| first + (end - first) * part / parts;
                (strip.row, strip.particles) = (row as u32, edge(part)..edge(part + 1));
            }
            count += parts;
        }
        strips.truncate(count);
    }

    /// The rows around `row`, itself included, and their number: nine, or three in two dimensions.
    fn rows_around(&self, row: u32) -> ([NearbyRow; 9], usize) {
        let [_, cells_y, cells_z] = self.cell_grid.cells.map(|cells| cells as i32);
        let row = row as i32;
        let rows = [0, -1, 1].map(|dz| {
            [-1, 0, 1].map(|dy| {
                let (y, z) = (row % cells_y + dy, row / cells_y + dz);
                let row = z.rem_euclid(cells_z) * cells_y + y.rem_euclid(cells_y);
                NearbyRow {
                    first_bin: row as usize * self.cell_grid.bins_per_row() as usize,
                    wrap: [y.div_euclid(cells_y), z.div_euclid(cells_z)],
                }
            })
        });
        (std::array::from_fn(|k| rows[k / 3][k % 3]), if self.cell_grid.dimensions == 3 { 9 } else { 3 })
    }

    /// Calls `visit(indices, wrap)` for each run of particles in `rows` that lies within one cell of the bins
    /// `first..=last`. Runs that are empty, or with `only_active` have no active particle, are skipped.
    #[inline(always)]
    fn for_each_run(
        &self,
        rows: &[NearbyRow],
        [first, last]: [i32; 2],
        only_active: bool,
        mut visit: impl FnMut(Range<usize>, [i32; 3]),
    ) {
        let bins = self.cell_grid.bins_per_row() as i32;
        let active = &self.candidates.active_before;
        let window = [first - BINS_PER_CELL as i32, last + BINS_PER_CELL as i32 + 1];
        for wrap in -i32::from(window[0] < 0)..=i32::from(window[1] > bins) {
            let [low, high] = window.map(|edge| (edge - wrap * bins).clamp(0, bins) as usize);
            for &NearbyRow { first_bin, wrap: [y, z] } in rows {
                let [from, to] = [low, high].map(|edge| self.sorter.starts[first_bin + edge] as usize);
                let is_wanted = if only_active { active[from] < active[to] } else { from < to };
                if is_wanted {
                    visit(from..to, [wrap, y, z]);
                }
            }
        }
    }
}
