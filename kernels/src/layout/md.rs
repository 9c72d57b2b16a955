//! The parameters and the results of a molecular dynamics step. CUDA twins: `cuda/md/`.
//!
//! Pair styles work in units of the longest cutoff; everything else is in the model's units.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::{CellGrid, molecule};

/// The most time steps in one call to a back end.
pub const MAX_BATCH: usize = 4096;
/// A pair table covers 2^-this ≤ (r / cutoff)² < 1.
pub const TABLE_OCTAVES: u32 = 16;
/// Each octave of a pair table has 2^this intervals.
pub const TABLE_BITS: u32 = 7;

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
