//! Solids and how they move: prescribed motions, rigid bodies with their contacts and joints, ropes and cloth.
//!
//! All of it runs on the host, in SI units, and takes one step for each step of the fluid. The fluid solver
//! supplies the loads. `mechanics.rs` has the step; start reading there.
//!
//! A *solid* is numbered with the six sides of the box first. The first side also stands for the box as a whole.

pub(crate) mod flexible;
pub(crate) mod free_body;
pub(crate) mod joint;
pub(crate) mod mechanics;
pub(crate) mod motion;
pub(crate) mod nearby;
pub(crate) mod shape;
pub(crate) mod solid;
pub(crate) mod spec;
pub(crate) mod surface;
mod world;
