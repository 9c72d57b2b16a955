//! Groups that are moved, pushed or thermostatted, and the indenter, as both back ends read them. CUDA twin:
//! `cuda/md/mechanics.cuh`. Everything here is in the model's units, unless it says otherwise.
//!
//! Prescribed motions are in whole fixed-point units, counted from the stage's first step. Rounding each step
//! on its own would change a slow speed by several percent.

use bytemuck::{Pod, Zeroable};

/// The most groups that the stages of a scene may act on. Each has a bit in an atom's kind.
pub const MAX_DRIVEN_GROUPS: usize = 8;

/// What a stage does to one group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct GroupSetting {
    /// The move of its frozen atoms in one step, in fixed-point units times 2³².
    pub shift_per_step: [i64; 3],
    /// The force on each of its mobile atoms.
    pub force: [f32; 3],
    /// The fraction of a velocity that its Langevin thermostat takes in one step; 0 without a thermostat.
    pub langevin_loss: f32,
    /// That thermostat's kT at the start of the stage, and the change in one step.
    pub temperature: f32,
    pub temperature_change: f32,
}

/// A sphere that repels an atom at a depth d inside it with the force `stiffness` × d².
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct IndenterParams {
    /// At the start of the stage, in fixed point.
    pub center: [i64; 3],
    /// In fixed-point units times 2³².
    pub shift_per_step: [i64; 3],
    /// The box's edges in fixed point, and 0 along axes that are not periodic.
    pub edges: [i64; 3],
    pub radius: f32,
    /// Zero without an indenter.
    pub stiffness: f32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct MechanicsParams {
    pub groups: [GroupSetting; MAX_DRIVEN_GROUPS],
    pub indenter: IndenterParams,
    /// The step at which the stage began.
    pub first_step: u64,
    pub group_count: u32,
    pub unused: u32,
}

/// The sums over one group in a measurement.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct GroupSums {
    /// Without any push.
    pub force: [f64; 3],
    /// Unwrapped, in fixed point.
    pub position: [f64; 3],
    /// This and the rest are sums over the mobile atoms.
    pub momentum: [f64; 3],
    pub twice_kinetic: f64,
    pub mobile_mass: f64,
    pub mobile_count: f64,
}

/// The number of sums in [`GroupSums`].
pub const GROUP_SUMS: usize = 12;
