//! The particles as every back end stores them, and the faults that they can cause.

use bytemuck::{Pod, Zeroable};

use super::{AtomKind, SavedRank};

/// Particles with this bit in their kind do not list each other: SPH boundary particles, and frozen atoms.
pub const PASSIVE: u32 = 1;
/// The kind of a particle that has left the simulation. The next sort drops it.
pub const REMOVED: u32 = 0xff;

/// Kernels read it as a `uint4`.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Position {
    /// Fixed-point coordinates within the cell grid.
    pub fixed: [u32; 3],
    /// For atoms, the bits of an [`AtomKind`]. For SPH, see [`super::fluid::kind`].
    pub kind: u32,
}

impl Position {
    #[inline]
    pub fn species(&self) -> usize {
        AtomKind(self.kind).species()
    }

    #[inline]
    pub fn is_frozen(&self) -> bool {
        AtomKind(self.kind).is_frozen()
    }
}

/// Kernels read it as a `float4`.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Velocity {
    /// In molecular dynamics it is half a step behind the position: see [`super::PendingUpdate`].
    pub value: [f32; 3],
    pub id: u32,
}

/// The pressure of an SPH particle.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(8))]
pub struct Pressure {
    pub value: f32,
    /// The part of `value` that damps sound. It follows the rate of compression.
    pub damping: f32,
}

impl Pressure {
    pub fn new(value: f32) -> Self {
        Self { value, damping: 0.0 }
    }
}

/// The particles on the host, a column for each property. All columns are in the same, arbitrary order.
#[derive(Clone, Debug, Default)]
pub struct ParticleColumns {
    pub positions: Vec<Position>,
    pub velocities: Vec<Velocity>,
    /// The whole grid periods to add to each position: see [`super::CellGrid`].
    pub images: Vec<[i32; 3]>,
    /// For SPH only.
    pub pressures: Option<Vec<Pressure>>,
}

impl ParticleColumns {
    pub fn have_equal_lengths(&self) -> bool {
        let count = self.positions.len();
        self.velocities.len() == count
            && self.images.len() == count
            && self.pressures.as_ref().is_none_or(|all| all.len() == count)
    }
}

/// What a checkpoint keeps to rebuild the neighbor lists exactly, and with them the order of every sum.
#[derive(Clone, Debug, Default)]
pub struct SavedLists {
    /// By index: the fixed-point positions from which the lists were built.
    pub reference_positions: Vec<[u32; 3]>,
    /// Whether tiles have fallen back to [`super::TileShape::smallest`].
    pub uses_smallest_tiles: bool,
    /// For SPH on a GPU: whether any particle has moved half the skin, followed by the six displacement
    /// bounds of each patch of cells (`cuda/neighbor/displacement.cuh`).
    pub displacement_bounds: Vec<u32>,
    /// Empty in a run on one rank.
    pub ranks: Vec<SavedRank>,
}

/// Why a simulation cannot continue. If several particles are at fault, the lowest id is given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// A force is not finite, or a particle would move too far in one step.
    Unstable { id: u32 },
    /// A particle has crossed the grid [`super::MAX_IMAGE`] times along a non-periodic axis.
    Escaped { id: u32 },
    /// Even the smallest tile has more than [`super::MAX_SLOTS`] particles in its halo.
    HaloOverflow,
}
