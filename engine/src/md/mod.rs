//! Molecular dynamics.
//!
//! A checked [`MdModel`] is placed as an [`MdInitialState`] (`setup/`), and an [`MdSolver`] takes it through
//! its stages. The solver owns the atoms, as an `MdSystem` (`system/`), and the parts that act on them
//! between batches of steps: the barostat, the minimizer and the tools (`integrate/`), and the analyses
//! (`analysis/`). The steps themselves run on a back end (`backend.rs`), which is `cpu/` or `cuda.rs`.
//! In a run over several ranks, `ranked/` joins their back ends into one.

pub(crate) mod analysis;
mod backend;
mod clock;
mod commands;
pub(crate) mod constraints;
mod counts;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod diagnosis;
mod edit;
pub(crate) mod energy_terms;
pub(crate) mod forces;
pub(crate) mod integrate;
pub(crate) mod mechanics;
pub(crate) mod model;
mod observables;
mod per_atom;
#[cfg(feature = "wgpu")]
mod portable;
pub(crate) mod ranked;
mod reductions;
mod render;
mod saved;
pub(crate) mod selection;
mod setup;
mod slab;
mod snapshot;
mod solver;
mod system;
pub(crate) mod topology;

pub(crate) use model::MdModel;
pub(crate) use saved::SavedMd;
pub(crate) use setup::initial_state::{MdInitialState, initial_topology};
pub(crate) use setup::memory_estimate::memory_estimate;
pub(crate) use solver::MdSolver;
