//! The particle columns and neighbor lists on the GPU, and their buffers.
//!
//! `cuda/common/space.cuh` defines the terms (bin, tile, halo, slot), and `cuda/neighbor/rebuild.cuh` the
//! layout of the lists.
//!
//! No buffer size changes a result. A kernel that runs out of room sets a fault and reports how much it
//! needs, [`CudaNeighborList::recover_from_fault`] grows the buffer, and the rebuild is repeated.

mod arguments;
pub(crate) mod ghosts;
mod rebuild;
pub(crate) mod snapshot;

use std::sync::Arc;

use bytemuck::Zeroable;

pub(crate) use self::arguments::{InverseLength, KernelStatus, Space, TopologyLookup};
use self::rebuild::RebuildSteps;
pub(crate) use self::rebuild::TileLaunch;
use self::snapshot::SpareBuffers;
use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::{Error, Result};

use crate::layout::{
    CellGrid, Fault, MAX_SLOTS, PASSIVE, ParticleColumns, Position, Pressure, REMOVED, SavedLists, TileShape,
    Velocity,
};

/// The bins that one block of the prefix sum takes at a time.
const CHUNK: usize = 2048;
/// A list of more neighbors than this is long.
const LONG_LIST: f64 = 200.0;
const TILE_QUEUES: usize = 3;
/// One line of a warp's lists: eight 16-bit slots for each of 32 lanes.
const LINE_BYTES: usize = 512;
/// The size of `Tile` in `cuda/common/space.cuh`, which the host never reads.
const TILE_BYTES: usize = 1056;
/// The bytes for each particle that the sort borrows from the list buffer.
const SCRATCH_BYTES: usize = 52;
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
    pub pressures: Option<Buffer<Pressure>>,
    has_passive: bool,
    ghost_bit: u32,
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
    spare_buffers: SpareBuffers,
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
        let chunks = cell_grid.bins() / CHUNK + 1;
        // Each column of the scratch list holds an eighth of a list, with a variance of half its mean.
        let column = neighbors / 8.0;
        // If one column overflows, the warp searches again in global memory while its block waits.
        let deviations = if columns.pressures.is_some() { 4.2 } else { 3.3 };
        let depth = (column + deviations * (column / 2.0).sqrt()) as u32 + 2;
        // A small tile of a fluid, or of atoms with long lists, has a halo that needs many threads to stage.
        let min_threads = if columns.pressures.is_some() {
            512
        } else if neighbors > LONG_LIST {
            256
        } else {
            0
        };
        let mut this = Self {
            cell_grid,
            topology: TopologyLookup::default(),
            shape,
            threads: (shape.target << shape.lane_bits).max(min_threads),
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
            ghost_bit: 0,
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
            steps: RebuildSteps::new(context, shape, chunks, columns.pressures.is_some()),
            spare_buffers: SpareBuffers::default(),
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

    /// Makes frozen atoms list each other. [`Self::plan`] must follow.
    pub(crate) fn list_frozen_pairs(&mut self) {
        self.has_passive = false;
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
            self.grow(end + end / 4)?;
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

    /// Makes room for this many particles. The lists are lost, and [`Self::plan`] must follow.
    fn grow(&mut self, capacity: usize) -> Result<()> {
        self.is_planned = false;
        self.positions.iter_mut().try_for_each(|column| column.grow(capacity))?;
        self.velocities.grow(capacity)?;
        self.images.grow(capacity)?;
        self.pressures.iter_mut().try_for_each(|column| column.grow(capacity))?;
        self.reference_positions.resize(capacity)?;
        self.lists.resize(self.lists.len().max((capacity * SCRATCH_BYTES).next_multiple_of(LINE_BYTES)))?;
        self.reserve_tiles(self.tile_capacity())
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
