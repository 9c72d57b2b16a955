//! TODO

pub(crate) mod checkpoint;
pub(crate) mod files;
pub(crate) mod formats;
pub(crate) mod structure;
