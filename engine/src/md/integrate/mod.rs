//! TODO

pub(crate) mod barostat;
pub(crate) mod compressibility;
pub(crate) mod fire;
pub(crate) mod flow;
pub(crate) mod frozen;
pub(crate) mod rattle;
pub(crate) mod thermostat;
pub(crate) mod tool;
pub(crate) mod verlet;
