//! The parts from which either solver makes its share of a checkpoint.

mod particles;
pub(crate) mod raw;

pub(crate) use particles::Particles;
