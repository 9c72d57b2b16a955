//! TODO

pub(crate) mod cluster;
pub(crate) mod curve;
pub(crate) mod potential;
pub(crate) mod simd;
pub(crate) mod table;
