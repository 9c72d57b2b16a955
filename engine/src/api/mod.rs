//! The library's public types, and the path from a checked scene to a running solver.
//!
//! `prepare.rs` builds a solver, `solver.rs` is the interface that both solvers offer, and `simulation.rs`
//! drives one for the user.
//!
//! In a run over several ranks, only the first has a simulation. Its solver (`leader.rs`) sends `orders.rs` to the
//! others, which do the same to their own solvers (`follower.rs`). While the first writes a frame, each keeps its part
//! of it (`held_frame.rs`).

pub(crate) mod command;
pub(crate) mod error;
pub(crate) mod follower;
pub(crate) mod frame;
mod held_frame;
mod joint_start;
mod leader;
pub(crate) mod observables;
pub(crate) mod options;
mod orders;
pub(crate) mod prepare;
pub(crate) mod saved_state;
pub(crate) mod script;
mod setters;
pub(crate) mod simulation;
pub(crate) mod solver;
pub(crate) mod starting_energy;
