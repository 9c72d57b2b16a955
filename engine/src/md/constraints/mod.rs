//! TODO

pub(crate) mod cluster;
pub(crate) mod linear;
