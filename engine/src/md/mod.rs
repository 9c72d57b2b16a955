//! Molecular dynamics: a checked [`Model`] becomes a [`Start`], which a [`Solver`] takes through its stages.

mod bath;
mod census;
mod compile;
mod cpu;
#[cfg_attr(not(feature = "cuda"), path = "no_cuda.rs")]
mod cuda;
pub(crate) mod curve;
mod demand;
mod diagnosis;
mod fire;
pub(crate) mod model;
mod populate;
pub(crate) mod potential;
mod report;
mod solver;
mod start;
mod stepper;
pub(crate) mod table;

pub(crate) use cuda::Gpu;
pub(crate) use demand::Demand;
pub(crate) use model::Model;
pub(crate) use solver::Solver;
pub(crate) use start::Start;
