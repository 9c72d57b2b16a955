//! The fluid solver: weakly compressible δ-SPH. `docs/fluid-physics.md` has the equations and their sources.
//!
//! A back end (`backend.rs`; `cpu/`, `cuda.rs` or `portable.rs`) holds the particles and runs the passes over them, which
//! `cpu/passes/mod.rs` describes. Everything else, from the time step to rigid bodies and inlets, is done on
//! the host in `f64`, once for all back ends (`system.rs`). `solver.rs` drives the two; start reading there.

mod adaptation;
mod backend;
mod body_grab;
mod boundaries;
mod clock;
mod commands;
mod constants;
mod coupling;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod diagnosis;
mod dropping;
mod dyes;
mod gauges;
mod host_threads;
mod inflow;
pub mod inspect;
mod measure;
pub(crate) mod model;
mod no_fluid;
mod particles;
#[cfg(feature = "wgpu")]
mod portable;
mod ranked;
mod redistribute;
mod reference_speed;
mod render;
mod save_restore;
mod saved;
mod scales;
mod set_state;
mod setup;
mod solver;
mod system;
mod tools;
pub(crate) mod waves;

pub(crate) use boundaries::inlets::inlet_pose;
pub(crate) use boundaries::openings::open_part;
pub(crate) use gauges::columns::columns as gauge_columns;
pub(crate) use measure::COLUMNS;
pub(crate) use model::SphModel;
pub(crate) use saved::SavedSph;
pub(crate) use setup::boundary_particles::{MAX_CONTACT_ANGLES, other_contact_angles};
pub(crate) use setup::initial_state::SphInitialState;
pub(crate) use setup::memory_estimate::{WORK_PER_PARTICLE, estimate_memory};
pub(crate) use solver::SphSolver;
