//! The particle columns and neighbor lists on the GPU, and the launches that rebuild the lists.
//!
//! `cuda/common/space.cuh` defines the terms (bin, tile, halo, slot), and `cuda/neighbor/lists.cuh` the
//! layout of the lists.
//!
//! No buffer size changes a result. A kernel that runs out of room sets a fault and reports how much it
//! needs, [`CudaNeighborList::recover_from_fault`] grows the buffer, and the rebuild is repeated.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::{Error, Result};
use crate::cuda::launch::{Kernel, KernelModule, LaunchConfig, argument};
use crate::layout::{
    CellGrid, Fault, MAX_SLOTS, PASSIVE, ParticleColumns, Position, REMOVED, SavedLists, TileShape, Velocity,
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
const SCRATCH_BYTES: usize = 48;
/// The shared memory that a halo slot takes during the search; two more if any particle is passive.
const SEARCH_SLOT_BYTES: u32 = 7;
/// The global memory that a halo slot takes during the search, if the halo does not fit in shared memory.
const SPILLED_SLOT_BYTES: u32 = 24;

/// The state that kernels share with each other and with the host.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct KernelStatus {
    /// Which of the two position columns is current.
    pub parity: u32,
    /// Whether the lists must be rebuilt before the next force pass.
    pub stale: u32,
    /// The bits of the faults that stop all further kernels, or 0.
    pub fault: u32,
    /// The lowest id of a particle that caused a fault, or `u32::MAX`.
    pub fault_id: u32,
    /// Whether any particle has moved more than half the skin since the last rebuild.
    pub past_half_skin: u32,
    /// Faults raised during a launch. Its last block copies them to `fault`.
    pending_faults: u32,
    /// The counter from which blocks take their next tile.
    next_tile: u32,
    finished_blocks: u32,
    /// This and the next three are what the last rebuild used, or would have needed.
    tiles: u32,
    warp_lists: u32,
    lines: u32,
    max_slots: u32,
    /// Whether a list was too long even for the scratch space in global memory.
    scratch_overflow: u32,
    pub rebuilds: u32,
}

impl KernelStatus {
    const UNSTABLE: u32 = 1;
    const HALO_OVERFLOW: u32 = 4;
    const ESCAPED: u32 = 8;

    /// The status before the first rebuild.
    pub(crate) fn unsorted() -> Self {
        Self { stale: 1, fault_id: u32::MAX, ..Self::default() }
    }
}

/// Addresses of the tables that a rebuild reads to apply exclusions, and of the two that it fills: each id's
/// index, and each index's charge. All are 0 without molecules.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct TopologyLookup {
    pub template_atom_of: u64,
    pub template_atoms: u64,
    pub term_refs: u64,
    pub index_of: u64,
    pub charges: u64,
}

/// The first argument of every kernel: the cell grid, the particles and their lists. Fields of type `u64` are
/// GPU addresses; `cuda/common/space.cuh` describes what they point to.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Space {
    cell_grid: CellGrid,
    shape: TileShape,
    /// How many warps of a block have scratch space, and so take part in the search.
    search_warps: u32,
    status: u64,
    positions: [u64; 2],
    velocities: u64,
    reference_positions: u64,
    images: u64,
    pressures: u64,
    lane_particles: u64,
    tile_queues: u64,
    bin_counts: u64,
    bin_starts: u64,
    chunk_starts: u64,
    tiles: u64,
    warp_lists: u64,
    lists: u64,
    spill: u64,
    topology: TopologyLookup,
    count: u32,
    bins: u32,
    tile_capacity: u32,
    line_capacity: u32,
    /// The halo slots and the scratch lines that fit in this launch's shared memory.
    shared_slots: u32,
    shared_depth: u32,
    /// The halo slots and the scratch lines that fit in one block's share of `spill`.
    spill_slots: u32,
    spill_depth: u32,
    /// Whether any particle is [`PASSIVE`].
    has_passive: u32,
    unused: u32,
}
const _: () = assert!(size_of::<Space>() == 424);

impl Space {
    pub(crate) fn with_count(self, count: usize) -> Self {
        Self { count: count as u32, ..self }
    }
}

/// The configuration and the first argument of a kernel whose blocks each take a tile.
#[derive(Clone, Copy)]
pub(crate) struct TileLaunch {
    pub config: LaunchConfig,
    pub space: Space,
}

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
    pressures: Option<Buffer<f32>>,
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
    sort: [Kernel; 6],
    assign_lanes: (Kernel, LaunchConfig),
    build_lists: Kernel,
    sort_configs: [LaunchConfig; 6],
    build: TileLaunch,
    /// Whether `build` still holds the addresses and the sizes of the buffers.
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
        (cell_grid, shape): (CellGrid, TileShape),
        columns: &ParticleColumns,
        neighbors: f64,
        status: u64,
    ) -> Result<Self> {
        let count = columns.positions.len();
        assert!(columns.have_equal_lengths(), "ragged columns");
        check_positions(&cell_grid, &columns.positions);
        let module = KernelModule::load(context, include_str!("../ptx/neighbor.ptx"))?;
        let find = |name| Kernel::find(&module, name);
        let chunks = cell_grid.bins() / CHUNK + 1;
        // Each column of the scratch list holds an eighth of a list, with a variance of half its mean.
        let column = neighbors / 8.0;
        // If one column overflows, the warp searches again in global memory while its block waits.
        let deviations = if columns.pressures.is_some() { 4.2 } else { 3.3 };
        let depth = (column + deviations * (column / 2.0).sqrt()) as u32 + 2;
        let mut this = Self {
            cell_grid,
            topology: TopologyLookup::default(),
            shape,
            threads: shape.target.max(if columns.pressures.is_none() && neighbors > LONG_LIST {
                256
            } else {
                0
            }),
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
            sort: [
                find("count_bins")?,
                find("sum_chunks")?,
                find("start_bins")?,
                find("scatter_to_bins")?,
                find("reorder")?,
                find("cut_tiles")?,
            ],
            assign_lanes: (find("assign_lanes")?, LaunchConfig::default()),
            build_lists: find("build_lists")?,
            sort_configs: Default::default(),
            build: TileLaunch { config: LaunchConfig::default(), space: Space::zeroed() },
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
        assert!(more.have_equal_lengths(), "ragged columns");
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
        let (reference_positions, uses_smallest_tiles) =
            (self.reference_positions.download(self.count)?, self.shape == self.shape.smallest());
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
            return self.warp_lists.resize(self.capacity() / 32 + tiles);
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
        let (particle_blocks, chunks) =
            (self.capacity().div_ceil(SORT_THREADS as usize), self.chunk_starts.len());
        let pencils = self.shape.pencils(&self.cell_grid) as usize;
        let work =
            [particle_blocks, chunks, chunks, particle_blocks, particle_blocks, particle_blocks.max(pencils)];
        let totals_bytes = if self.shape.max_halo > 0 { 8 } else { 4 } * (self.cell_grid.bins_per_row() + 1);
        for (k, (kernel, blocks)) in self.sort.iter().zip(work).enumerate() {
            self.sort_configs[k] =
                kernel.launch_config(SORT_THREADS, if k == 5 { totals_bytes } else { 0 }, blocks)?;
        }

        let assign_blocks = self.tile_capacity().div_ceil(ASSIGN_THREADS as usize / 32);
        self.assign_lanes.1 = self.assign_lanes.0.launch_config(ASSIGN_THREADS, 0, assign_blocks)?;

        let (build, [build_slots, build_depth, search_warps]) = self.plan_build()?;
        let all_scratch_bytes = (search_warps * (self.spill_depth + 1)) as usize * LINE_BYTES;
        let halo = (self.slots * slot_bytes) as usize;
        let mut spill_bytes =
            build.blocks as usize * (all_scratch_bytes + (self.slots * SPILLED_SLOT_BYTES) as usize);
        let mut configs = [LaunchConfig::default(); N];
        for (config, kernel) in configs.iter_mut().zip(kernels) {
            // If halos were limited so that two blocks fit, the headroom in `slots` must not undo that.
            let half = kernel.half_shared_limit / slot_bytes;
            let is_cut = (1..half).contains(&self.shape.max_halo) && self.slots < half + half / 16;
            let slots = self.slots.min(if is_cut { half } else { kernel.shared_limit / slot_bytes });
            *config = kernel.launch_config(self.threads, slots * slot_bytes, self.tile_capacity())?;
            spill_bytes = spill_bytes.max(config.blocks as usize * halo);
        }
        self.spill.resize(spill_bytes)?;

        let space = Space { shared_depth: build_depth, search_warps, ..self.space(build_slots) };
        self.build = TileLaunch { config: build, space };
        self.is_planned = true;
        Ok(configs.map(|config| TileLaunch { config, space: self.space(config.shared_bytes / slot_bytes) }))
    }

    /// The launch of `build_lists`, with the halo slots, the scratch lines and the searching warps that fit in
    /// shared memory. If fewer than two warps' scratch lists fit, all go to global memory.
    fn plan_build(&self) -> Result<(LaunchConfig, [u32; 3])> {
        let limit = self.build_lists.shared_limit;
        let slot_bytes = SEARCH_SLOT_BYTES + if self.has_passive { 2 } else { 0 };
        let slots = self.slots.min(limit / slot_bytes / 8 * 8);
        let (threads, scratch_bytes) = (LIST_THREADS.min(self.threads), (self.depth + 1) * LINE_BYTES as u32);
        let (search_warps, depth, all_scratch_bytes) =
            match ((limit - slots * slot_bytes) / scratch_bytes).min(threads / 32) {
                0 | 1 => (2, 0, 0),
                fitting => (fitting, self.depth, fitting * scratch_bytes),
            };
        let config = self.build_lists.launch_config(
            threads,
            slots * slot_bytes + all_scratch_bytes,
            self.tile_capacity(),
        )?;
        Ok((config, [slots, depth, search_warps]))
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
        let assign_lanes = self.pressures.as_ref().map(|_| (&self.assign_lanes.0, self.assign_lanes.1));
        let sort = self.sort.iter().zip(self.sort_configs);
        for (kernel, config) in sort.chain(assign_lanes).chain([(&self.build_lists, self.build.config)]) {
            // SAFETY: each takes one `Space`, which `plan` filled from buffers that have not changed since.
            unsafe { kernel.launch(config, &[argument(&self.build.space.with_count(self.count))]) }?;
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
