//! The structs that every kernel gets. CUDA twins: `cuda/common/space.cuh`.

use bytemuck::{Pod, Zeroable};

use crate::layout::{CellGrid, TileShape};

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
    pub pending_faults: u32,
    /// The counter from which blocks take their next tile.
    pub(super) next_tile: u32,
    pub(super) finished_blocks: u32,
    /// This and the next three are what the last rebuild used, or would have needed.
    pub(super) tiles: u32,
    pub(super) warp_lists: u32,
    pub(super) lines: u32,
    pub(super) max_slots: u32,
    /// Whether a list was too long even for the scratch space in global memory.
    pub(super) scratch_overflow: u32,
    pub rebuilds: u32,
}

impl KernelStatus {
    pub(super) const UNSTABLE: u32 = 1;
    pub(super) const HALO_OVERFLOW: u32 = 4;
    pub(super) const ESCAPED: u32 = 8;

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
    pub exceptions: u64,
    pub index_of: u64,
    pub charges: u64,
}

/// The inverse of a length in fixed-point units, with which a kernel divides by it in integers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct InverseLength {
    /// In units of 2⁻⁶⁴, and the rest in units of 2⁻⁹⁶.
    high: u64,
    low: u64,
}

impl InverseLength {
    pub(crate) fn new(inverse: f64) -> Self {
        let scaled = (inverse * 2f64.powi(96)) as u128;
        Self { high: (scaled >> 32) as u64, low: u64::from(scaled as u32) }
    }
}

/// The first argument of every kernel: the cell grid, the particles and their lists. Fields of type `u64` are
/// GPU addresses; `cuda/common/space.cuh` describes what they point to.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Space {
    pub(super) cell_grid: CellGrid,
    pub(super) shape: TileShape,
    pub(super) status: u64,
    pub(super) positions: [u64; 2],
    pub(super) velocities: u64,
    pub(super) reference_positions: u64,
    pub(super) images: u64,
    pub(super) pressures: u64,
    pub(super) lane_particles: u64,
    pub(super) tile_queues: u64,
    pub(super) bin_counts: u64,
    pub(super) bin_starts: u64,
    pub(super) chunk_starts: u64,
    pub(super) tiles: u64,
    pub(super) warp_lists: u64,
    pub(super) lists: u64,
    pub(super) spill: u64,
    pub(super) topology: TopologyLookup,
    pub(super) count: u32,
    pub(super) bins: u32,
    pub(super) tile_capacity: u32,
    pub(super) line_capacity: u32,
    /// The halo slots and the scratch lines that fit in this launch's shared memory.
    pub(super) shared_slots: u32,
    pub(super) shared_depth: u32,
    /// The halo slots and the scratch lines that fit in one block's share of `spill`.
    pub(super) spill_slots: u32,
    pub(super) spill_depth: u32,
    /// Whether any particle is [`crate::layout::PASSIVE`].
    pub(super) has_passive: u32,
    /// How many warps of a block have scratch space, and so take part in the search.
    pub(super) search_warps: u32,
    /// [`crate::layout::GHOST`] in a run over several ranks, and otherwise 0.
    pub(super) ghost_bit: u32,
    pub(super) unused: u32,
}
const _: () = assert!(size_of::<Space>() == 432);

impl Space {
    pub(crate) fn with_count(self, count: usize) -> Self {
        Self { count: count as u32, ..self }
    }
}
