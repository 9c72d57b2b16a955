//! The particle columns and neighbor lists on the GPU, and the launches that rebuild the lists.
//!
//! `cuda/common/space.cuh` defines the terms (bin, tile, halo, slot), and `cuda/neighbor/lists.cuh` the
//! layout of the lists.
//!
//! No buffer size changes a result. A kernel that runs out of room sets a fault and reports how much it
//! needs, [`CudaNeighborList::recover_from_fault`] grows the buffer, and the rebuild is repeated.

mod arguments;

use std::sync::Arc;

use bytemuck::Zeroable;

pub(crate) use self::arguments::{KernelStatus, Space, TopologyLookup};
use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::{Error, Result};
use crate::cuda::launch::{Kernel, KernelModule, LaunchConfig, argument};
use crate::layout::{
    CellGrid, Fault, MAX_SLOTS, PASSIVE, ParticleColumns, Position, Pressure, REMOVED, SavedLists, TileShape,
    Velocity,
};

const SORT_THREADS: u32 = 256;
/// The bins that one block of the prefix sum takes at a time.
const CHUNK: usize = 2048;
const ASSIGN_THREADS: u32 = 128;
const LIST_THREADS: u32 = 512;
/// With more neighbors than this, even a small tile has a halo that needs many threads to stage.
const LONG_LIST: f64 = 200.0;
const TILE_QUEUES: usize = 3;
/// One line of a warp's lists: eight 16-bit slots for each of 32 lanes.
const LINE_BYTES: usize = 512;
/// The size of `Tile` in `cuda/common/space.cuh`, which the host never reads.
const TILE_BYTES: usize = 1052;
/// The bytes for each particle that the sort borrows from the list buffer.
const SCRATCH_BYTES: usize = 52;
/// The shared memory that a halo slot takes during the search; two more if any particle is passive.
const SEARCH_SLOT_BYTES: u32 = 7;

/// The global memory that a halo slot takes during the search, if the halo does not fit in shared memory.
const SPILLED_SLOT_BYTES: u32 = 24;

/// The configuration and the first argument of a kernel whose blocks each take a tile.
#[derive(Clone, Copy)]
pub(crate) struct TileLaunch {
    pub config: LaunchConfig,
    pub space: Space,
}

/// A kernel of the rebuild, with the launch that [`CudaNeighborList::plan`] has sized for it.
struct RebuildStep {
    kernel: Kernel,
    config: LaunchConfig,
}

impl RebuildStep {
    fn plan(&mut self, threads: u32, shared_bytes: u32, max_blocks: usize) -> Result<()> {
        self.config = self.kernel.launch_config(threads, shared_bytes, max_blocks)?;
        Ok(())
    }
}

/// The kernels of a rebuild, in the order in which they run.
struct RebuildSteps {
    count_bins: RebuildStep,
    sum_chunks: RebuildStep,
    start_bins: RebuildStep,
    scatter_to_bins: RebuildStep,
    reorder: RebuildStep,
    cut_tiles: RebuildStep,
    /// Runs only for SPH.
    assign_lanes: RebuildStep,
    build_lists: RebuildStep,
}

/// What fits in the shared memory of `build_lists`.
struct SearchMemory {
    slots: u32,
    /// The lines of a warp's scratch list, or 0 if the scratch lists are in global memory.
    depth: u32,
    warps: u32,
}

/// The particles on the GPU, with their tiles and neighbor lists.
pub(crate) struct CudaNeighborList {
    /// A change to its lengths takes effect at the next [`Self::plan`]. Its cells must not change.
    pub cell_grid: CellGrid,
    topology: TopologyLookup,
    shape: TileShape,
    /// The threads of a block that takes a tile.
    pub threads: u32,
    status: u64,
    pub positions: [Buffer<Position>; 2],
    pub velocities: Buffer<Velocity>,
    images: Buffer<[i32; 3]>,
    pressures: Option<Buffer<Pressure>>,
    has_passive: bool,
    /// The number of particles. The columns may be longer.
    count: usize,
    /// The fixed-point positions at the last rebuild.
    reference_positions: Buffer<[u32; 3]>,
    bin_counts: Buffer<u32>,
    bin_starts: Buffer<u32>,
    chunk_starts: Buffer<u32>,
    tiles: Buffer<u8>,
    warp_lists: Buffer<[u32; 2]>,
    /// This and the tile queues exist only for SPH: see `cuda/neighbor/lanes.cuh`.
    lane_particles: Buffer<[u32; 2]>,
    tile_queues: Buffer<u32>,
    lists: Buffer<u8>,
    /// Global memory for the halos and the scratch lists that do not fit in shared memory.
    spill: Buffer<u8>,
    /// The largest halo that the buffers can take.
    slots: u32,
    /// The lines of a warp's scratch list in shared memory, and in `spill`.
    depth: u32,
    spill_depth: u32,
    steps: RebuildSteps,
    /// The argument of the rebuild's kernels.
    rebuild_space: Space,
    /// Whether `rebuild_space` still holds the addresses and the sizes of the buffers.
    is_planned: bool,
}

/// Panics unless the sort can wrap every particle onto the grid. Any other would be counted out of bounds.
fn check_positions(grid: &CellGrid, positions: &[Position]) {
    let can_wrap = |axis: usize, coordinate: u32| {
        coordinate >> grid.bits[axis] <= grid.cells[axis]
            || coordinate.wrapping_add(grid.period(axis)) < grid.period(axis)
    };
    let is_valid = |p: &Position| p.kind == REMOVED || (0..3).all(|axis| can_wrap(axis, p.fixed[axis]));
    assert!(positions.iter().all(is_valid), "a particle lies outside the cell grid");
}

impl CudaNeighborList {
    /// `neighbors` is the expected length of a list. Call [`Self::plan`] next.
    ///
    /// # Safety
    /// `status` must be the address of a [`KernelStatus`] that stays allocated while launches are queued.
    pub(crate) unsafe fn new(
        context: &Arc<CudaContext>,
        cell_grid: CellGrid,
        shape: TileShape,
        columns: &ParticleColumns,
        neighbors: f64,
        status: u64,
    ) -> Result<Self> {
        let count = columns.positions.len();
        assert!(columns.have_equal_lengths(), "the columns differ in length");
        check_positions(&cell_grid, &columns.positions);
        let module = KernelModule::load(context, include_str!("../../ptx/neighbor.ptx"))?;
        let find = |name| {
            Kernel::find(&module, name).map(|kernel| RebuildStep { kernel, config: LaunchConfig::default() })
        };
        let chunks = cell_grid.bins() / CHUNK + 1;
        // Each column of the scratch list holds an eighth of a list, with a variance of half its mean.
        let column = neighbors / f64::from(8 << shape.lane_bits);
        // If one column overflows, the warp searches again in global memory while its block waits.
        let deviations = if columns.pressures.is_some() {
            4.2
        } else if shape.lane_bits > 0 {
            4.5
        } else {
            3.3
        };
        let depth = (column + deviations * (column / 2.0).sqrt()) as u32 + 2;
        let min_threads = if columns.pressures.is_none() && neighbors > LONG_LIST { 256 } else { 0 };
        let mut this = Self {
            cell_grid,
            topology: TopologyLookup::default(),
            shape,
            threads: if shape.lane_bits > 0 {
                shape.target << shape.lane_bits
            } else {
                shape.target.max(min_threads)
            },
            status,
            positions: [Buffer::from_slice(context, &columns.positions)?, Buffer::zeroed(context, count)?],
            velocities: Buffer::from_slice(context, &columns.velocities)?,
            images: Buffer::from_slice(context, &columns.images)?,
            pressures: columns
                .pressures
                .as_ref()
                .map(|pressures| Buffer::from_slice(context, pressures))
                .transpose()?,
            has_passive: columns.pressures.is_some()
                || columns.positions.iter().any(|position| position.kind & PASSIVE != 0),
            count,
            reference_positions: Buffer::zeroed(context, count)?,
            bin_counts: Buffer::zeroed(context, chunks * CHUNK)?,
            bin_starts: Buffer::zeroed(context, chunks * CHUNK)?,
            chunk_starts: Buffer::zeroed(context, chunks)?,
            tiles: Buffer::zeroed(context, 0)?,
            warp_lists: Buffer::zeroed(context, 0)?,
            lane_particles: Buffer::zeroed(context, 0)?,
            tile_queues: Buffer::zeroed(context, 0)?,
            lists: Buffer::zeroed(context, (count * SCRATCH_BYTES).next_multiple_of(LINE_BYTES))?,
            spill: Buffer::zeroed(context, 0)?,
            slots: 256,
            depth,
            spill_depth: depth + depth / 2,
            steps: RebuildSteps {
                count_bins: find("count_bins")?,
                sum_chunks: find("sum_chunks")?,
                start_bins: find("start_bins")?,
                scatter_to_bins: find("scatter_to_bins")?,
                reorder: find("reorder")?,
                cut_tiles: find("cut_tiles")?,
                assign_lanes: find("assign_lanes")?,
                build_lists: find("build_lists")?,
            },
            rebuild_space: Space::zeroed(),
            is_planned: false,
        };
        this.reserve_tiles(count / shape.target as usize + shape.pencils(&cell_grid) as usize)?;
        Ok(this)
    }

    /// [`Self::plan`] must follow.
    ///
    /// # Safety
    /// The addresses must be all 0, or those of tables that cover every particle's id and stay allocated
    /// while launches are queued.
    pub(crate) unsafe fn set_topology(&mut self, topology: TopologyLookup) {
        self.topology = topology;
        self.is_planned = false;
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    /// The number of patches of 2³ cells: see `cuda/neighbor/displacement.cuh`.
    pub(crate) fn patches(&self) -> usize {
        self.cell_grid.cells.iter().map(|&cells| (cells as usize / 2).max(1)).product()
    }

    pub(crate) fn capacity(&self) -> usize {
        self.velocities.len()
    }

    /// Lowers the count after a sort has dropped `removed` particles.
    pub(crate) fn note_removed(&mut self, removed: usize) {
        self.count = self.count.checked_sub(removed).expect("only present particles are removed");
    }

    /// Adds particles for the next sort to place. If it returns true, buffers have grown and [`Self::plan`]
    /// must follow.
    pub(crate) fn append(&mut self, more: &ParticleColumns, parity: u32) -> Result<bool> {
        assert!(more.have_equal_lengths(), "the columns differ in length");
        check_positions(&self.cell_grid, &more.positions);
        let (first, end) = (self.count, self.count + more.positions.len());
        let grows = end > self.capacity();
        if grows {
            self.is_planned = false;
            let capacity = end + end / 4;
            self.positions.iter_mut().try_for_each(|column| column.grow(capacity))?;
            self.velocities.grow(capacity)?;
            self.images.grow(capacity)?;
            self.pressures.iter_mut().try_for_each(|column| column.grow(capacity))?;
            self.reference_positions.resize(capacity)?;
            self.lists
                .resize(self.lists.len().max((capacity * SCRATCH_BYTES).next_multiple_of(LINE_BYTES)))?;
            self.reserve_tiles(self.tile_capacity())?;
        }
        self.positions[parity as usize].upload_at(first, &more.positions)?;
        self.velocities.upload_at(first, &more.velocities)?;
        self.images.upload_at(first, &more.images)?;
        self.pressures
            .iter_mut()
            .zip(&more.pressures)
            .try_for_each(|(column, more)| column.upload_at(first, more))?;
        self.count = end;
        Ok(grows)
    }

    /// Copies the particles to `columns`, reusing its allocations.
    pub(crate) fn download(&self, parity: u32, columns: &mut ParticleColumns) -> Result<()> {
        self.positions[parity as usize].download_to_vec(self.count, &mut columns.positions)?;
        self.velocities.download_to_vec(self.count, &mut columns.velocities)?;
        self.images.download_to_vec(self.count, &mut columns.images)?;
        self.pressures.iter().try_for_each(|column| {
            column.download_to_vec(self.count, columns.pressures.get_or_insert_default())
        })
    }

    /// Replaces the positions and the images. The particles must keep their order.
    pub(crate) fn upload_positions(&mut self, parity: u32, columns: &ParticleColumns) -> Result<()> {
        self.replace_positions(parity, &columns.positions)?;
        self.images.upload(&columns.images)
    }

    /// Replaces the positions alone. The particles must keep their order.
    pub(crate) fn replace_positions(&mut self, parity: u32, positions: &[Position]) -> Result<()> {
        check_positions(&self.cell_grid, positions);
        self.positions[parity as usize].upload(positions)
    }

    /// What a checkpoint needs to rebuild these lists exactly.
    pub(crate) fn saved_state(&self) -> Result<SavedLists> {
        let reference_positions = self.reference_positions.download(self.count)?;
        let uses_smallest_tiles = self.shape == self.shape.smallest();
        Ok(SavedLists { reference_positions, uses_smallest_tiles, ..SavedLists::default() })
    }

    /// [`Self::plan`] must follow.
    pub(crate) fn restore_tile_shape(&mut self, saved: &SavedLists) {
        if saved.uses_smallest_tiles {
            self.shape = self.shape.smallest();
        }
    }

    fn tile_capacity(&self) -> usize {
        self.tiles.len() / TILE_BYTES
    }

    fn reserve_tiles(&mut self, tiles: usize) -> Result<()> {
        let tiles = tiles + tiles / 8 + 1;
        self.tiles.resize(tiles * TILE_BYTES)?;
        if self.pressures.is_none() {
            return self.warp_lists.resize((self.capacity() << self.shape.lane_bits) / 32 + tiles);
        }
        self.warp_lists.resize(self.capacity() / 32 + 2 * tiles)?;
        self.lane_particles.resize(32 * self.warp_lists.len())?;
        self.tile_queues.resize(TILE_QUEUES * (1 + tiles))
    }

    /// Sizes the rebuild's launches, and returns a launch over the tiles for each of `kernels`, which stage
    /// `slot_bytes` for each halo slot. The launches that earlier calls returned must not be used again.
    pub(crate) fn plan<const N: usize>(
        &mut self,
        kernels: [&Kernel; N],
        slot_bytes: u32,
    ) -> Result<[TileLaunch; N]> {
        assert!(self.cell_grid.bins() < self.bin_starts.len(), "the cell grid has outgrown its buffers");
        self.is_planned = false;
        self.plan_sort()?;
        let search = self.plan_search()?;
        let all_scratch_bytes = (search.warps * (self.spill_depth + 1)) as usize * LINE_BYTES;
        let search_blocks = self.steps.build_lists.config.blocks as usize;
        let halo = (self.slots * slot_bytes) as usize;
        let mut spill_bytes =
            search_blocks * (all_scratch_bytes + (self.slots * SPILLED_SLOT_BYTES) as usize);
        let mut configs = [LaunchConfig::default(); N];
        for (config, kernel) in configs.iter_mut().zip(kernels) {
            // `max_halo` may be set so that two blocks share a multiprocessor. `self.slots` includes spare
            // room, so cap it at half the shared memory; a larger halo then spills.
            let half = kernel.half_shared_limit / slot_bytes;
            let is_limited = (1..half).contains(&self.shape.max_halo) && self.slots < half + half / 16;
            let slots = self.slots.min(if is_limited { half } else { kernel.shared_limit / slot_bytes });
            *config = kernel.launch_config(self.threads, slots * slot_bytes, self.tile_capacity())?;
            spill_bytes = spill_bytes.max(config.blocks as usize * halo);
        }
        self.spill.resize(spill_bytes)?;

        self.rebuild_space =
            Space { shared_depth: search.depth, search_warps: search.warps, ..self.space(search.slots) };
        self.is_planned = true;
        Ok(configs.map(|config| TileLaunch { config, space: self.space(config.shared_bytes / slot_bytes) }))
    }

    /// Sizes the launches that come before `build_lists`.
    fn plan_sort(&mut self) -> Result<()> {
        let particle_blocks = self.capacity().div_ceil(SORT_THREADS as usize);
        let chunks = self.chunk_starts.len();
        let pencils = self.shape.pencils(&self.cell_grid) as usize;
        // `cut_tiles` keeps a prefix sum over a row's bins, and a second one if the halo is limited.
        let sums_bytes = if self.shape.max_halo > 0 { 8 } else { 4 } * (self.cell_grid.bins_per_row() + 1);
        let assign_blocks = self.tile_capacity().div_ceil(ASSIGN_THREADS as usize / 32);
        let steps = &mut self.steps;
        steps.count_bins.plan(SORT_THREADS, 0, particle_blocks)?;
        steps.sum_chunks.plan(SORT_THREADS, 0, chunks)?;
        steps.start_bins.plan(SORT_THREADS, 0, chunks)?;
        steps.scatter_to_bins.plan(SORT_THREADS, 0, particle_blocks)?;
        steps.reorder.plan(SORT_THREADS, 0, particle_blocks)?;
        steps.cut_tiles.plan(SORT_THREADS, sums_bytes, particle_blocks.max(pencils))?;
        steps.assign_lanes.plan(ASSIGN_THREADS, 0, assign_blocks)
    }

    /// Sizes the launch of `build_lists`. The halo gets shared memory first. If fewer than two warps' scratch
    /// lists fit in the rest, all of those go to global memory.
    fn plan_search(&mut self) -> Result<SearchMemory> {
        let limit = self.steps.build_lists.kernel.shared_limit;
        let slot_bytes = SEARCH_SLOT_BYTES + if self.has_passive { 2 } else { 0 };
        let slots = self.slots.min(limit / slot_bytes / 8 * 8);
        let threads = LIST_THREADS.min(self.threads);
        // Lanes that share an atom have short columns, which vary more, so they get any memory that is left.
        let spare_depth =
            ((limit - slots * slot_bytes) / (threads / 32 * LINE_BYTES as u32)).saturating_sub(1);
        let depth = if self.shape.lane_bits > 0 {
            spare_depth.min(self.depth + self.depth / 6).max(self.depth)
        } else {
            self.depth
        };
        let scratch_bytes = (depth + 1) * LINE_BYTES as u32;
        let (search, all_scratch_bytes) =
            match ((limit - slots * slot_bytes) / scratch_bytes).min(threads / 32) {
                0 | 1 => (SearchMemory { slots, depth: 0, warps: 2 }, 0),
                warps => (SearchMemory { slots, depth, warps }, warps * scratch_bytes),
            };
        let tiles = self.tile_capacity();
        self.steps.build_lists.plan(threads, slots * slot_bytes + all_scratch_bytes, tiles)?;
        Ok(search)
    }

    fn space(&self, shared_slots: u32) -> Space {
        Space {
            cell_grid: self.cell_grid,
            shape: self.shape,
            status: self.status,
            positions: [self.positions[0].address(), self.positions[1].address()],
            velocities: self.velocities.address(),
            reference_positions: self.reference_positions.address(),
            images: self.images.address(),
            pressures: self.pressures.as_ref().map_or(0, |column| column.address().max(1)),
            lane_particles: if self.pressures.is_some() { self.lane_particles.address() } else { 0 },
            tile_queues: if self.pressures.is_some() { self.tile_queues.address() } else { 0 },
            bin_counts: self.bin_counts.address(),
            bin_starts: self.bin_starts.address(),
            chunk_starts: self.chunk_starts.address(),
            tiles: self.tiles.address(),
            warp_lists: self.warp_lists.address(),
            lists: self.lists.address(),
            spill: self.spill.address(),
            topology: self.topology,
            count: self.count() as u32,
            bins: self.cell_grid.bins() as u32,
            tile_capacity: self.tile_capacity() as u32,
            line_capacity: (self.lists.len() / LINE_BYTES) as u32,
            shared_slots,
            spill_slots: self.slots,
            spill_depth: self.spill_depth,
            has_passive: self.has_passive.into(),
            ..Space::zeroed()
        }
    }

    /// Queues a rebuild, whose kernels return at once unless the lists are stale when they run.
    pub(crate) fn queue_rebuild(&self) -> Result<()> {
        if !self.is_planned {
            let cause = "an earlier failure left their buffers incomplete".into();
            return Err(Error::Driver {
                doing: "rebuilding the neighbor lists",
                cause,
                remedy: "start again",
            });
        }
        let steps = &self.steps;
        let sort = [
            &steps.count_bins,
            &steps.sum_chunks,
            &steps.start_bins,
            &steps.scatter_to_bins,
            &steps.reorder,
            &steps.cut_tiles,
        ];
        let assign_lanes = self.pressures.is_some().then_some(&steps.assign_lanes);
        let space = self.rebuild_space.with_count(self.count);
        for step in sort.into_iter().chain(assign_lanes).chain([&steps.build_lists]) {
            // SAFETY: each takes one `Space`, which `plan` filled from buffers that have not changed since.
            unsafe { step.kernel.launch(step.config, &[argument(&space)]) }?;
        }
        Ok(())
    }

    /// Clears a fault. If a buffer was too small, grows it; otherwise returns the fault as an error.
    /// [`Self::plan`] must follow.
    pub(crate) fn recover_from_fault(&mut self, status: &mut KernelStatus) -> Result<()> {
        let (fault, id) = (status.fault, status.fault_id);
        (status.fault, status.pending_faults, status.fault_id) = (0, 0, u32::MAX);
        if fault & KernelStatus::UNSTABLE != 0 {
            return Err(Error::Fault(Fault::Unstable { id }));
        }
        if fault & KernelStatus::ESCAPED != 0 {
            return Err(Error::Fault(Fault::Escaped { id }));
        }
        if fault & KernelStatus::HALO_OVERFLOW != 0 {
            if self.shape == self.shape.smallest() {
                return Err(Error::Fault(Fault::HaloOverflow));
            }
            self.shape = self.shape.smallest();
            return Ok(());
        }
        self.is_planned = false;
        if status.tiles as usize > self.tile_capacity() {
            self.reserve_tiles(status.tiles as usize)?;
        }
        if status.scratch_overflow != 0 {
            self.spill_depth *= 2;
        }
        if status.max_slots > self.slots {
            self.slots = (status.max_slots + status.max_slots / 32).next_multiple_of(8).min(MAX_SLOTS);
        } else if status.lines as usize * LINE_BYTES > self.lists.len() {
            // Growing is slow, so a small buffer gets more headroom than a large one can afford.
            let lines = status.lines as usize;
            self.lists.resize((lines + (lines / 4).min(1 << 15).max(lines / 64)) * LINE_BYTES)?;
        }
        Ok(())
    }
}
