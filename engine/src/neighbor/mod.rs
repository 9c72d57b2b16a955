//! Verlet neighbor lists on the CPU. The GPU uses the same scheme, with its own tile sizes and list layout,
//! in `kernels/cuda/neighbor/`.
//!
//! # Terms
//! - *Cell*: an element of the periodic [`CellGrid`], at least one *list radius* (cutoff plus skin) wide.
//! - *Bin*: an eighth of a cell along x. A *row* is all the bins with the same cell indices in y and z.
//! - *Index*: where a particle is in the columns. Each rebuild sorts them by (bin, id); ids never change.
//! - *Tile*: a box of a few rows and up to 64 bins, which *owns* the few hundred particles in it.
//! - *Halo*: a tile's own particles and those within one cell around it. A force pass *stages* the halo:
//!   it copies the positions to a small array, as `f32` relative to the tile's center.
//! - *Slot*: a 16-bit index into the staged halo. Slot 0 is a far-away dummy that pads lists.
//! - *Grid copy*: a sparse or open box is covered by several copies of the grid. Particles that are close
//!   on the grid but in different copies are *aliases*, and are dropped from the lists.
//!
//! # Kinds of list
//! - Per atom (`lists.rs`): the slots within the list radius. These are full lists: each pair is listed from
//!   both sides, so no two threads write one force.
//! - Per cluster of 16 atoms (`md_clusters/`): half lists, for the long lists of charged molecules.
//! - Per cluster of 8 particles (`sph_clusters/`): full lists for SPH, which uses the sort but no tiles.
//!
//! The two cluster lists share the sort and `search.rs`. Those for atoms test each candidate against every
//! member, which takes too long for a dam break that rebuilds every four steps. Those for SPH lack exclusions
//! and triclinic boxes.
//!
//! Lists grow as needed. If a halo has more than [`MAX_SLOTS`] particles, all tiles shrink to one bin; if
//! it still has, the run stops with [`Fault::HaloOverflow`]. No result depends on the number of threads.

mod box_lookup;
mod gather;
mod ghosts;
mod halo_copies;
mod lists;
mod md_clusters;
mod parallel;
mod range_search;
mod search;
mod sort;
mod sph_clusters;
mod tile;

use std::time::Instant;

use fearless_simd::{Level, dispatch};
use meniscus_kernels::layout::{
    CellGrid, Fault, MAX_SLOTS, PARTICLE_WORK, ParticleColumns, Position, SavedLists, SpeciesSet, TileShape,
    Timings, WorkSample,
};
use rayon::prelude::*;

pub(crate) use gather::{gather, gather_16, scatter_16, sum_lanes};
pub(crate) use ghosts::{CpuGhosts, GhostExchange, Part};
pub(crate) use halo_copies::HaloCopies;
pub(crate) use md_clusters::{ClusterLine, MD_CLUSTER_SIZE};
pub(crate) use parallel::{DisjointSlice, Partition, PerThread};
pub(crate) use sph_clusters::{ListedRecords, SCALED_CUTOFF, SphCluster, SphNeighborList, Strip};
pub(crate) use tile::{FAR_AWAY, Halo, ListLine, Tile};

use crate::space::wrap_fixed;

/// The atoms of a molecular run, with their tiles and neighbor lists.
pub(crate) struct MdNeighborList {
    pub cell_grid: CellGrid,
    shape: TileShape,
    pub columns: ParticleColumns,
    /// A second position column. The sort uses it, and between rebuilds so may the integrator.
    pub spare: Vec<Position>,
    /// The fixed-point positions at the last rebuild, from which displacements are measured.
    pub reference_positions: Vec<[u32; 3]>,
    pub tiles: Partition<Tile>,
    /// Whether the tiles hold cluster lists, which [`Self::apply_exclusions`] builds, or per-atom lists.
    pub uses_clusters: bool,
    /// Whether two frozen atoms list each other. Cluster lists never do that.
    pub lists_frozen_pairs: bool,
    /// Whether this is one of several ranks. The tiles whose halos have no ghost then come first, and tiles that own
    /// only ghosts are left out. A ghost has an empty list.
    pub has_ghosts: bool,
    inner_tiles: usize,
    ghosts_before: Vec<u32>,
    /// Empty without cluster lists.
    pub halo_copies: HaloCopies,
    /// Whether the lists must be rebuilt before the next force pass.
    pub stale: bool,
    pub rebuilds: u64,
    pub timings: Timings,
    sorter: sort::Sorter,
    builders: PerThread<lists::ListBuilder>,
}

impl MdNeighborList {
    /// Must be created and used inside one thread pool, since it keeps scratch space for each thread.
    pub(crate) fn new(
        cell_grid: CellGrid,
        shape: TileShape,
        columns: ParticleColumns,
        uses_clusters: bool,
    ) -> Self {
        Self {
            cell_grid,
            shape,
            columns,
            spare: Vec::new(),
            reference_positions: Vec::new(),
            tiles: Partition(Vec::new()),
            uses_clusters,
            lists_frozen_pairs: false,
            has_ghosts: false,
            inner_tiles: 0,
            ghosts_before: Vec::new(),
            halo_copies: HaloCopies::default(),
            stale: true,
            rebuilds: 0,
            timings: Timings::default(),
            sorter: sort::Sorter::new(&cell_grid),
            builders: PerThread::new(),
        }
    }

    /// The atoms sorted into their bins, which is all that [`Self::visit_within`] needs.
    pub(crate) fn without_lists(cell_grid: CellGrid, columns: ParticleColumns) -> Result<Self, Fault> {
        let mut this = Self::new(cell_grid, bytemuck::Zeroable::zeroed(), columns, false);
        this.sorter.sort(&cell_grid, &mut this.columns, &mut this.spare, &mut this.reference_positions)?;
        Ok(this)
    }

    /// Sorts the atoms and rebuilds the lists, if they are stale.
    pub(crate) fn refresh(&mut self) -> Result<(), Fault> {
        if !self.stale {
            return Ok(());
        }
        let phase_start = &mut Instant::now();
        self.sorter.sort(
            &self.cell_grid,
            &mut self.columns,
            &mut self.spare,
            &mut self.reference_positions,
        )?;
        self.timings.end_phase(Timings::SORT, phase_start);
        if self.has_ghosts {
            ghosts::count_ghosts(&self.columns.velocities, &mut self.ghosts_before);
        }
        while self.cut_tiles() > MAX_SLOTS {
            if self.shape == self.shape.smallest() {
                return Err(Fault::HaloOverflow);
            }
            self.shape = self.shape.smallest();
        }
        if self.has_ghosts {
            let before = &self.ghosts_before;
            let is_border = |tile: &Tile| {
                tile.runs.iter().any(|run| before[run.particles().start] < before[run.particles().end])
            };
            self.tiles.0.sort_by_cached_key(is_border);
            self.inner_tiles = self.tiles.partition_point(|tile| !is_border(tile));
        }
        if self.uses_clusters {
            self.halo_copies.update(&self.tiles, self.columns.positions.len());
        }
        let level = Level::new();
        let (grid, starts) = (&self.cell_grid, &self.sorter.starts);
        self.tiles.0.par_iter_mut().filter(|_| !self.uses_clusters).for_each(|tile| {
            let builder = &mut *self.builders.get();
            dispatch!(level, simd => builder.build_lists(simd, grid, starts, &self.columns, self.lists_frozen_pairs, tile));
        });
        self.timings.end_phase(Timings::LISTS, phase_start);
        self.stale = false;
        self.rebuilds += 1;
        Ok(())
    }

    /// Completes a rebuild for molecules: removes the excluded pairs from the per-atom lists, or builds the
    /// cluster lists with those pairs masked.
    ///
    /// `exclusions` maps an atom's index to the indices of its excluded partners. `charge_only` holds
    /// the species without a pair potential; cluster lists keep such neighbors in a part of their own.
    pub(crate) fn apply_exclusions<I: Iterator<Item = usize>>(
        &mut self,
        exclusions: impl Fn(usize) -> I + Sync,
        charge_only: SpeciesSet,
    ) {
        let level = Level::new();
        let (grid, columns) = (&self.cell_grid, &self.columns);
        self.tiles.0.par_iter_mut().for_each(|tile| {
            if !self.uses_clusters {
                return tile.apply_exclusions(&exclusions);
            }
            let builder = &mut *self.builders.get();
            dispatch!(level, simd => builder.build_clusters(simd, grid, columns, &exclusions, charge_only, tile));
        });
    }

    pub(crate) fn tiles_of(&self, part: Part) -> std::ops::Range<usize> {
        match part {
            Part::All => 0..self.tiles.len(),
            Part::Inner(_) => 0..self.inner_tiles,
            Part::Border => self.inner_tiles..self.tiles.len(),
        }
    }

    /// The work of every `stride`th atom of the tiles. `edges` are those of the box, in fixed point.
    pub(crate) fn sample_work(&self, edges: &[i64; 3], stride: usize) -> Vec<WorkSample> {
        let atoms = self
            .tiles
            .iter()
            .flat_map(|tile| tile.own.iter().flat_map(|run| run.particles()).zip(&tile.lengths));
        let sample = |(index, &lines): (usize, &u16)| WorkSample {
            point: wrap_fixed(
                &self.cell_grid,
                edges,
                self.columns.positions[index].fixed,
                self.columns.images[index],
            ),
            work: u64::from(PARTICLE_WORK) + 8 * u64::from(lines),
        };
        atoms
            .filter(|&(index, _)| !self.columns.velocities[index].is_ghost())
            .step_by(stride)
            .map(sample)
            .collect()
    }

    /// What a checkpoint needs to rebuild these lists exactly.
    pub(crate) fn saved_state(&self) -> SavedLists {
        SavedLists {
            reference_positions: self.reference_positions.clone(),
            uses_smallest_tiles: self.shape == self.shape.smallest(),
            ..SavedLists::default()
        }
    }

    pub(crate) fn restore_tile_shape(&mut self, saved: &SavedLists) {
        if saved.uses_smallest_tiles {
            self.shape = self.shape.smallest();
        }
    }

    /// Cuts the grid into tiles and lays out their halos. Returns the number of slots in the largest halo.
    fn cut_tiles(&mut self) -> u32 {
        let (grid, starts) = (&self.cell_grid, &self.sorter.starts);
        let pencils = (0..self.shape.pencils(grid)).into_par_iter();
        let owned_before = |index: u32| index - self.ghosts_before.get(index as usize).unwrap_or(&0);
        let extents: Vec<_> = pencils
            .flat_map_iter(|pencil| tile::cut_pencil(grid, self.shape, starts, owned_before, pencil))
            .collect();
        self.tiles.0.resize_with(extents.len(), Tile::default);
        let tiles = self.tiles.0.par_iter_mut().zip(extents).with_min_len(16);
        tiles.map(|(tile, extent)| tile.lay_out(grid, starts, extent, self.uses_clusters)).max().unwrap_or(0)
    }
}
