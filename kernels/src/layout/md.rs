//! The integrator, the thermostats, the barostat and the measured sums of molecular dynamics, as both back
//! ends read them. Everything here is in the model's units, unless it says otherwise.

use bytemuck::{Pod, Zeroable};

use super::{CellGrid, ENERGY_TERMS, MAX_RESTRAINTS, MechanicsParams, PmeGrid, RestraintSetting};

/// The most time steps in one call to a back end.
pub const MAX_BATCH: usize = 4096;
/// A rescaling or a shear of the box. Atoms keep their fixed-point coordinates and the cell grid keeps its
/// cells; only the length of the fixed-point unit changes.
#[derive(Clone, Copy, Debug)]
pub struct BoxScaling {
    pub cell_grid: CellGrid,
    /// The new [`ExternalField::fixed_point_unit`](super::ExternalField::fixed_point_unit).
    pub fixed_point_unit: [f32; 3],
    pub pme_grid: Option<PmeGrid>,
    /// The factor for each component of every velocity.
    pub velocity_scale: [f32; 3],
}

/// The thermostat's settings during a stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct ThermostatParams {
    pub degrees_of_freedom: f64,
    /// The mass of all atoms that are not frozen.
    pub total_mass: f64,
    pub coupling_time: f64,
    /// exp(−dt / coupling_time).
    pub decay: f64,
    /// One of the constants below.
    pub kind: u32,
    /// A bit for each axis along which the center of mass moves freely. The temperature leaves that motion
    /// out, and a global thermostat does not scale it. Langevin friction still acts on it.
    pub free_axes: u32,
    /// A bit for each axis along which a flow is driven past frozen atoms. Velocities along these axes hold
    /// the streaming velocity, so the thermostat and the temperature leave them out.
    pub flow_axes: u32,
    pub unused: u32,
}

impl ThermostatParams {
    pub const NONE: u32 = 0;
    pub const LANGEVIN: u32 = 1;
    pub const BUSSI: u32 = 2;
    pub const NOSE_HOOVER: u32 = 3;

    /// Whether the thermostat rescales all velocities by one factor, and so needs the total kinetic energy.
    #[inline]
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
/// v + scale_minus_one v + offset + kick a, with no scaling along [`ThermostatParams::flow_axes`]. The next
/// step applies this update. A measurement computes it without storing it, so output cannot change a run.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct PendingUpdate {
    pub scale_minus_one: f32,
    pub offset: [f32; 3],
    pub kick: f32,
}

/// The integrator's state, apart from the atoms' positions and velocities.
#[derive(Clone, Copy, Debug, Default)]
pub struct StepState {
    pub step: u64,
    pub pending: PendingUpdate,
    /// The velocities of the Nosé–Hoover chain.
    pub chain: [f64; 3],
    /// For each distance restraint, the work that moving its rest length has done on the system.
    pub work: [f64; MAX_RESTRAINTS],
}

/// The integrator's settings during a stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct IntegratorParams {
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
    pub restraints: [RestraintSetting; MAX_RESTRAINTS],
    pub mechanics: MechanicsParams,
    /// 1 while a minimization is under way. An embedded-atom density may then exceed its table.
    pub is_minimizing: u32,
    pub unused: u32,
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

/// What one rank's atoms give in a pass over the forces. The ranks then complete the step or the measurement together.
#[derive(Clone, Copy, Default)]
pub struct PassShare {
    /// In a step with a global thermostat: the momentum, the kinetic energy, and its excess over the on-step one.
    pub step_sums: [f64; 5],
    /// In a measurement.
    pub totals: Totals,
    pub needs_rebuild: bool,
    pub unstable_id: Option<u32>,
}

/// What a pass over the forces is for.
#[derive(Clone, Copy, PartialEq)]
pub enum PassPurpose {
    Step,
    /// A measurement that may leave out the energies.
    Pressure,
    Measure,
}

/// The sums over all atoms that a measurement returns. Tensors are stored as xx, yy, zz, xy, xz, yz.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Totals {
    /// The parts of `interaction_energy`, by [`EnergyTerm`](super::EnergyTerm).
    pub energies: [f64; ENERGY_TERMS],
    /// The energy of all force terms. It is summed apart from `energies`, and equals their sum to rounding.
    pub interaction_energy: f64,
    /// The energy of the walls and of gravity.
    pub external_energy: f64,
    /// Σ r ⊗ F over all interactions between atoms, including constraints.
    pub virial: [f64; 6],
    /// Σ m v ⊗ v.
    pub kinetic_tensor: [f64; 6],
    pub momentum: [f64; 3],
    /// Σ F·v. This and the next two, Σ F² and Σ v², use capped forces and are for the minimizer.
    pub power: f64,
    pub force2: f64,
    pub speed2: f64,
    /// For each distance restraint, the distance between its groups.
    pub restraint_distances: [f64; MAX_RESTRAINTS],
    /// The magnitude of the largest force on a mobile atom. It is a maximum, not a sum.
    pub largest_force: f64,
}

/// How many of the numbers of [`Totals`] are sums: all but the last.
pub const TOTAL_SUMS: usize = size_of::<Totals>() / size_of::<f64>() - 1;

impl Totals {
    pub fn sums_mut(&mut self) -> &mut [f64] {
        &mut bytemuck::cast_slice_mut(std::slice::from_mut(self))[..TOTAL_SUMS]
    }

    pub fn add(&mut self, other: &Self) {
        let parts: &[f64] = bytemuck::cast_slice(std::slice::from_ref(other));
        self.sums_mut().iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
        self.largest_force = self.largest_force.max(other.largest_force);
    }
}
