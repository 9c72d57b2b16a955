//! TODO

pub(crate) mod fft;
pub(crate) mod reciprocal;
pub(crate) mod slab_correction;
