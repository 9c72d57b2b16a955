//! TODO

pub(crate) mod styles;
pub(crate) mod tables;
