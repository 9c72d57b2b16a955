//! The parts from which either solver makes its share of a checkpoint.

pub(crate) mod file;
mod particles;
pub(crate) mod raw;

pub(crate) use particles::SavedParticles;
