//! TODO

pub(crate) mod diagnostic;
pub(crate) mod formula;
pub(crate) mod random;
pub(crate) mod statistics;
pub(crate) mod text;
pub(crate) mod units;
