//! TODO

pub(crate) mod command;
pub(crate) mod error;
pub(crate) mod frame;
pub(crate) mod observables;
pub(crate) mod options;
pub(crate) mod prepare;
pub(crate) mod script;
pub(crate) mod simulation;
pub(crate) mod solver;
