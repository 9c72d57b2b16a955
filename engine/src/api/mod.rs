//! The library's public types, and the path from a checked scene to a running solver.
//!
//! `prepare.rs` builds a solver, `solver.rs` is the interface that both solvers offer, and `simulation.rs`
//! drives one for the user.

pub(crate) mod command;
pub(crate) mod error;
pub(crate) mod frame;
pub(crate) mod observables;
pub(crate) mod options;
pub(crate) mod prepare;
pub(crate) mod saved_state;
pub(crate) mod script;
mod setters;
pub(crate) mod simulation;
pub(crate) mod solver;
pub(crate) mod starting_energy;
