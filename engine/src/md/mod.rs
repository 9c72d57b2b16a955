//! Molecular dynamics: a checked [`Model`] becomes a [`Start`], which an [`MdSolver`] takes through its stages.

pub(crate) mod analysis;
mod backend;
mod commands;
pub(crate) mod constraints;
mod counts;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod diagnosis;
pub(crate) mod forces;
pub(crate) mod integrate;
mod measure;
mod migrate;
pub(crate) mod model;
mod regrid;
mod saved;
mod setup;
mod slab;
mod solver;
pub(crate) mod topology;

pub(crate) use counts::initial_topology;
pub(crate) use model::MdModel;
pub(crate) use saved::SavedMd;
pub(crate) use setup::initial_state::MdInitialState;
pub(crate) use setup::memory_estimate::memory_estimate;
pub(crate) use solver::MdSolver;
