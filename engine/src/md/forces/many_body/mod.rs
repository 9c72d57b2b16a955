//! The many-body potentials: the embedded-atom method (EAM), Tersoff and Stillinger–Weber.
//!
//! `potential.rs` is one of them as the model holds it, and `eam.rs` the functions of an embedded-atom
//! potential. `tersoff.rs` and `stillinger_weber.rs` have the formulas of the other two, in the form that
//! `bonds.rs` defines. `pass.rs` runs them on the CPU, through `eam_pass.rs` and
//! `three_body_pass.rs`.

mod bonds;
pub(crate) mod eam;
mod eam_pass;
pub(crate) mod pass;
pub(crate) mod potential;
mod stillinger_weber;
mod tersoff;
mod three_body_pass;
mod tile_walk;
