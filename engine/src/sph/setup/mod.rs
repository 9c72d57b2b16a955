//! TODO

pub(crate) mod fill;
pub(crate) mod initial_state;
