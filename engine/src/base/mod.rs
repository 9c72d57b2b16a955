//! Foundations that know nothing of particles: units, formulas, random numbers, statistics, diagnostics and
//! the formatting of messages.

pub(crate) mod diagnostic;
pub(crate) mod formula;
pub(crate) mod random;
pub(crate) mod statistics;
pub(crate) mod text;
pub(crate) mod time_series;
pub(crate) mod units;
