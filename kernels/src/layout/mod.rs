//! Plain data that the CUDA kernels and the CPU back end share.
//!
//! A `repr(C)` struct has a twin of the same name under `cuda/`; `tests/twins` compares their fields.

pub mod analysis;
pub mod fluid;
mod grid;
mod md;
pub mod molecule;
mod particles;
pub mod render;
mod timings;

pub use grid::*;
pub use md::*;
pub use particles::*;
pub use timings::Timings;
