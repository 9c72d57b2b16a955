//! Ropes and cloths, as masses (*nodes*) joined by springs (*edges*), like the lines of MoorDyn (Hall and Goupee
//! 2015, doi:10.1016/j.oceaneng.2015.05.035). A *flexible* is either.
//!
//! The springs have their true stiffness, and take as many substeps as that needs (`step.rs`). Rapier's soft
//! bodies are not used, because the mass of their nodes is fixed. A cloth in water moves a layer of it that is
//! some 200 times as heavy as itself, and the coupling is stable only if its nodes gain that mass as they get wet.

pub(crate) mod build;
mod catenary;
mod contacts;
pub(crate) mod spec;
pub(crate) mod state;
pub(crate) mod step;
pub(crate) mod water;
