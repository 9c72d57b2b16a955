//! The reciprocal-space part of particle-mesh Ewald (PME) on the CPU. `reciprocal.rs` describes the method,
//! and `../electrostatics.rs` chooses its parameters.

pub(crate) mod bspline;
pub(crate) mod fft;
pub(crate) mod reciprocal;
pub(crate) mod slab_correction;
