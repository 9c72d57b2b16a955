//! TODO

pub(crate) mod inlets;
pub(crate) mod objects;
pub(crate) mod particles;
pub(crate) mod solids;
