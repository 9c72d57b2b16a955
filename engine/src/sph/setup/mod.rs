//! Turns a checked fluid scene into particles.

pub(super) mod boundary_particles;
mod fill;
pub(super) mod initial_state;
pub(super) mod memory_estimate;
mod sealed;
