//! The fluid: weakly compressible δ-SPH. `docs/fluid-physics.md` has the equations and their sources.
//!
//! A back end does what concerns each particle. Everything else, from the time step to rigid bodies,
//! is done here on the host, once for both.

mod backend;
pub(crate) mod boundaries;
mod constants;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod diagnosis;
mod gauges;
mod inflow;
mod interaction;
mod measure;
pub(crate) mod model;
mod saved;
pub(crate) mod setup;
mod solver;
mod tools;

pub(crate) use crate::sph::boundaries::inlets::inlet_pose;
pub(crate) use crate::sph::setup::initial_state::{SphInitialState, WORK_PER_PARTICLE, estimate_memory};
pub(crate) use gauges::columns as gauge_columns;
pub(crate) use measure::COLUMNS;
pub(crate) use model::SphModel;
pub(crate) use saved::SavedSph;
pub(crate) use solver::SphSolver;
