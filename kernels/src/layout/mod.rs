//! Plain data that the kernels read, and that the CPU back end reads too.
//!
//! Every `repr(C)` struct here has a twin of the same name under `cuda/`. Pair laws work in units
//! of the longest cutoff; everything else is in the model's units.

pub mod analysis;
pub mod fluid;
pub mod molecule;
pub mod render;
mod timings;

pub use timings::Timings;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// The most time steps in one call to a back end.
pub const MAX_BATCH: usize = 4096;
/// A cell is split along x into 2^`BIN_BITS` bins, so that a sorted row of cells is nearly in order of x.
pub const BIN_BITS: u32 = 3;
pub const BINS_PER_CELL: u32 = 1 << BIN_BITS;
/// The most bins along a tile. It bounds the staged coordinates, and so their rounding error.
pub const MAX_TILE_BINS: u32 = 64;
/// The most slots in a tile's halo, since lists hold 16-bit slots.
pub const MAX_SLOTS: u32 = 65528;
/// The largest grid image along a non-periodic axis. Beyond it, two grid copies could get the same number.
pub const MAX_IMAGE: i32 = 1 << 20;
/// Particles with this bit in their kind do not list each other. They are SPH wall particles, or frozen atoms.
pub const PASSIVE: u32 = 1;
/// The kind of a particle that has left the simulation. The next sort drops it.
pub const REMOVED: u32 = 0xff;
/// A pair table covers 2^-this ≤ (r / cutoff)² < 1.
pub const TABLE_OCTAVES: u32 = 16;
/// Each octave of a pair table has 2^this intervals.
pub const TABLE_BITS: u32 = 7;

/// The periodic grid of cells that holds every system, whatever its boundary conditions.
///
/// A position is three 32-bit fixed-point coordinates within the grid, plus an *image*: the number of whole
/// grid periods along each axis. Precision is therefore the same everywhere.
///
/// A box that is mostly empty, or open, is *folded*: several copies of a smaller grid cover it, so that
/// memory follows the particles and not the volume. Particles from different copies can then share a cell.
/// The list build tells them apart by their images, so force kernels know nothing of boundaries.
#[derive(Clone, Copy, Debug, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct CellGrid {
    /// Row a is the displacement, in cutoffs, of one fixed-point unit along grid axis a.
    #[serde(rename = "exact")]
    pub to_length_f64: [[f64; 3]; 3],
    /// `to_length_f64` in single precision.
    pub to_length: [[f32; 3]; 3],
    /// Row c is the change in the fixed-point coordinates for one model length along Cartesian axis c.
    #[serde(rename = "to_quanta")]
    pub to_fixed: [[f32; 3]; 3],
    pub cells: [u32; 3],
    /// A cell is 2^`bits` fixed-point units wide.
    pub bits: [u32; 3],
    /// How many grid periods make one period of the box. It is 1 between two walls that the grid spans, and
    /// 0 along any other non-periodic axis, where the copies never repeat.
    pub copies: [u32; 3],
    pub dimensions: u32,
    /// 1 if there is more than one grid copy, else 0.
    pub folded: u32,
    /// The cutoff plus the skin, in cutoffs. No cell is narrower.
    #[serde(rename = "reach")]
    pub list_radius: f32,
}

impl CellGrid {
    /// The length of the grid along an axis, in fixed-point units.
    #[inline]
    pub fn period(&self, axis: usize) -> u32 {
        self.cells[axis] << self.bits[axis]
    }

    #[inline]
    pub fn bins_per_row(&self) -> u32 {
        self.cells[0] << BIN_BITS
    }

    pub fn bins(&self) -> usize {
        self.bins_per_row() as usize * self.cells[1] as usize * self.cells[2] as usize
    }
}

/// How the cell grid is cut into tiles: rows of cells are bundled into pencils, which are cut along x.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct TileShape {
    /// The most rows of a pencil along y and along z.
    pub rows_y: u32,
    pub rows_z: u32,
    pub max_bins: u32,
    /// A tile grows along x while it has at most this many particles.
    pub target: u32,
    /// On a GPU, the most particles in a tile's halo; 0 means no limit.
    pub max_halo: u32,
}

impl TileShape {
    /// The fallback when a halo overflows: tiles of one bin, whose halo lies within 27 cells.
    pub fn smallest(self) -> Self {
        Self { rows_y: 1, rows_z: 1, max_bins: 1, ..self }
    }

    /// The number of bundles of rows.
    pub fn pencils(&self, cell_grid: &CellGrid) -> u32 {
        cell_grid.cells[1].div_ceil(self.rows_y) * cell_grid.cells[2].div_ceil(self.rows_z)
    }
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Position {
    pub fixed: [u32; 3],
    /// For atoms, twice the species, plus [`PASSIVE`] if frozen. For SPH, see [`fluid::kind`].
    pub kind: u32,
}

impl Position {
    pub fn species(&self) -> usize {
        (self.kind >> 1) as usize
    }

    pub fn is_frozen(&self) -> bool {
        self.kind & 1 == 1
    }
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Velocity {
    /// As the last step left it: see [`Pending`].
    pub value: [f32; 3],
    pub id: u32,
}

/// The particles on the host, a column for each property. All columns are in the same, arbitrary order.
#[derive(Clone, Debug, Default)]
pub struct ParticleColumns {
    pub positions: Vec<Position>,
    pub velocities: Vec<Velocity>,
    /// The whole grid periods to add to each position: see [`CellGrid`].
    pub images: Vec<[i32; 3]>,
    /// For SPH only.
    pub pressures: Option<Vec<f32>>,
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
    /// Whether tiles have fallen back to [`TileShape::smallest`].
    pub uses_smallest_tiles: bool,
    /// For SPH on a GPU: whether any particle has moved half the skin, followed by the six displacement bounds
    /// of each patch of cells (`cuda/neighbor/displacement.cuh`).
    pub displacement_bounds: Vec<u32>,
}

/// Lennard-Jones coefficients, with lengths in units of the longest cutoff:
/// F/r = (repulsion / r⁶ − attraction) / r⁸ − force_shift / r.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct LennardJones {
    /// 48 ε σ¹².
    pub repulsion: f32,
    /// 24 ε σ⁶.
    pub attraction: f32,
    pub cutoff2: f32,
    pub force_shift: f32,
    pub energy_shift: f32,
    /// A measurement raises r² to at least this, so that the minimizer can start from any overlap.
    pub min_r2: f32,
    pub unused: [f32; 2],
}

/// Locates the spline table of one pair of species.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct PairTableRef {
    /// One over the square of this pair's cutoff.
    pub inverse_cutoff2: f32,
    /// The index of the table's first interval.
    pub first: u32,
}

/// How pair forces are evaluated. Arrays have an entry for each ordered pair of species, row by row.
#[derive(Clone, Debug)]
pub enum PairStyle {
    /// Lennard-Jones with the same coefficients for all pairs.
    Uniform(LennardJones),
    /// Lennard-Jones with coefficients for each pair of species.
    Mixed(Vec<LennardJones>),
    /// Spline tables. An interval holds c₀, c₁ and c₂ of F/r = c₀ + c₁t + c₂t² for 0 ≤ t < 1, and then the
    /// energy at t = 0.
    Tabulated { table_refs: Vec<PairTableRef>, intervals: Vec<[f32; 4]> },
}

impl PairStyle {
    pub fn is_force_shifted(&self) -> bool {
        match self {
            Self::Uniform(pair) => pair.force_shift != 0.0,
            Self::Mixed(pairs) => pairs.iter().any(|pair| pair.force_shift != 0.0),
            Self::Tabulated { .. } => false,
        }
    }
}

/// A Lennard-Jones 9-3 wall: U = repulsion (σ/z)⁹ − attraction (σ/z)³ − energy_shift, at a distance z below
/// the cutoff.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct WallParams {
    pub sigma: f32,
    pub repulsion: f32,
    pub attraction: f32,
    pub cutoff: f32,
    pub energy_shift: f32,
}

/// Gravity, and where the walls are.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ExternalField {
    /// The box's upper sides in fixed-point units, where they are walls. Its lower sides are at zero.
    pub box_upper: [i64; 3],
    pub gravity: [f32; 3],
    /// The length of one fixed-point unit along each axis, in model units.
    pub fixed_point_unit: [f32; 3],
    /// A bit for each side that is a wall: x min, x max, y min and so on.
    pub walled_sides: u32,
    /// The longest pair cutoff in model units. It is the unit of length of the pair and bonded kernels.
    pub cutoff: f32,
}

/// Everything that a back end needs to compute forces and accelerations.
#[derive(Clone, Debug)]
pub struct ForceParams {
    pub pair_style: PairStyle,
    pub external: ExternalField,
    /// By species: the mass and its inverse.
    pub masses: Vec<[f32; 2]>,
    /// By species, and then by side of the box.
    pub walls: Vec<[WallParams; 6]>,
    /// `None` without bonds and charges. If present, `pair_style` is `Tabulated`, or is `Mixed` with no force
    /// shift and a Coulomb polynomial of few coefficients: no kernels exist for other combinations.
    pub bonded: Option<molecule::BondedTables>,
}

/// A barostat's rescaling of the box. Atoms keep their fixed-point coordinates and the cell grid keeps its
/// cells; only the length of the fixed-point unit changes.
#[derive(Clone, Copy, Debug)]
pub struct BoxScaling {
    pub cell_grid: CellGrid,
    /// The new [`ExternalField::fixed_point_unit`].
    pub fixed_point_unit: [f32; 3],
    pub pme_grid: Option<molecule::PmeGrid>,
    /// The factor for each component of every velocity.
    pub velocity_scale: [f32; 3],
}

/// The thermostat's settings during a stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct ThermostatParams {
    #[serde(rename = "freedom")]
    pub degrees_of_freedom: f64,
    /// The mass of all atoms that are not frozen.
    #[serde(rename = "mass")]
    pub total_mass: f64,
    #[serde(rename = "time")]
    pub coupling_time: f64,
    /// exp(−dt / coupling_time).
    pub decay: f64,
    /// One of the constants below.
    pub kind: u32,
    /// A bit for each axis along which the center of mass moves freely. That motion is not thermostatted.
    pub free_axes: u32,
    /// A bit for each axis along which a flow is driven past frozen atoms. Velocities along these axes hold the
    /// streaming velocity, so the thermostat and the temperature leave them out.
    #[serde(default)]
    pub flow_axes: u32,
    #[serde(skip)]
    pub unused: u32,
}

impl ThermostatParams {
    pub const NONE: u32 = 0;
    pub const LANGEVIN: u32 = 1;
    pub const BUSSI: u32 = 2;
    pub const NOSE_HOOVER: u32 = 3;

    /// Whether the thermostat rescales all velocities by one factor, and so needs the total kinetic energy.
    pub fn is_global(&self) -> bool {
        self.kind >= Self::BUSSI
    }
}

/// The thermostat's target and random numbers for one step, which the host computes in advance.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct ThermostatDraw {
    /// The target kT.
    pub temperature: f64,
    /// A standard normal variate, for the Bussi thermostat.
    pub normal: f64,
    /// A χ² variate with one degree of freedom fewer than the system has, for the Bussi thermostat.
    pub chi2: f64,
}

/// The thermostat's rescaling and the closing half kick, which the last step has not yet applied.
///
/// A stored velocity v is half a step behind the positions. The on-step velocity is
/// v + gain v + offset + kick a, with no gain along [`ThermostatParams::flow_axes`]. The next step applies
/// this update. A measurement computes it without storing it, so output cannot change a run.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct PendingUpdate {
    pub gain: f32,
    pub offset: [f32; 3],
    pub kick: f32,
}

/// The integrator's state, apart from the atoms' positions and velocities.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StepState {
    pub step: u64,
    pub pending: PendingUpdate,
    /// The velocities of the Nosé–Hoover chain.
    pub chain: [f64; 3],
}

/// The integrator's settings during a stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct IntegratorParams {
    #[serde(rename = "bath")]
    pub thermostat: ThermostatParams,
    pub seed: u64,
    pub dt: f32,
    /// The square of the longest move allowed in one step. A longer one means that the run has blown up.
    pub max_move2: f32,
    /// The square of half the skin, in units of the longest cutoff. An atom that moves farther than half the
    /// skin makes the neighbor lists stale.
    pub half_skin2: f32,
    /// The minimizer scales larger forces down to this magnitude.
    pub force_cap: f32,
}

/// One step of the FIRE minimizer: v ← velocity_factor v + force_factor F, limited to `max_speed`, and then
/// x ← x + v dt.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct MinimizerStep {
    pub velocity_factor: f32,
    pub force_factor: f32,
    pub dt: f32,
    pub max_speed: f32,
}

/// The sums over all atoms that a measurement returns. Tensors are stored as xx, yy, zz, xy, xz, yz.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C)]
pub struct Totals {
    /// The energy of the walls and of gravity.
    #[serde(rename = "pair_energy")]
    pub interaction_energy: f64,
    #[serde(rename = "field_energy")]
    pub external_energy: f64,
    /// Σ r ⊗ F over all interactions between atoms, including constraints.
    pub virial: [f64; 6],
    /// Σ m v ⊗ v.
    #[serde(rename = "momentum_flux")]
    pub kinetic_tensor: [f64; 6],
    pub momentum: [f64; 3],
    /// Σ F·v. This and the next two, Σ F² and Σ v², use capped forces and are for the minimizer.
    pub power: f64,
    pub force2: f64,
    pub speed2: f64,
    /// The magnitude of the largest force on a mobile atom. It is a maximum, not a sum.
    pub largest_force: f64,
}

impl Totals {
    /// How many of the struct's numbers are sums: all but the last.
    pub const SUMS: usize = size_of::<Self>() / size_of::<f64>() - 1;

    pub fn sums_mut(&mut self) -> &mut [f64] {
        &mut bytemuck::cast_slice_mut(std::slice::from_mut(self))[..Self::SUMS]
    }

    pub fn add(&mut self, other: &Self) {
        let parts: &[f64] = bytemuck::cast_slice(std::slice::from_ref(other));
        self.sums_mut().iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
        self.largest_force = self.largest_force.max(other.largest_force);
    }
}

/// Why a simulation cannot continue. If several particles are at fault, the lowest id is given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// A force is not finite, or a particle would move too far in one step.
    Unstable { id: u32 },
    /// A particle has crossed the grid [`MAX_IMAGE`] times along a non-periodic axis.
    Escaped { id: u32 },
    /// Even the smallest tile has more than [`MAX_SLOTS`] particles in its halo.
    HaloOverflow,
}
