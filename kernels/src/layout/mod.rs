//! Plain data that all back ends share.
//!
//! A `repr(C)` struct has a twin of the same name under `cuda/`; `tests/twins` compares their fields.

pub mod analysis;
mod atom_tables;
mod electrostatics;
pub mod fluid;
mod force_field;
mod ghosts;
mod grid;
mod many_body;
mod md;
mod mechanics;
mod pair;
mod particles;
pub mod render;
mod restraints;
mod species;
mod timings;

pub use atom_tables::*;
pub use electrostatics::*;
pub use force_field::*;
pub use ghosts::*;
pub use grid::*;
pub use many_body::*;
pub use md::*;
pub use mechanics::*;
pub use pair::*;
pub use particles::*;
pub use restraints::*;
pub use species::*;
pub use timings::Timings;
