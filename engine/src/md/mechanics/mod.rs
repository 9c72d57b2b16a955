//! Mechanical tests: a box that is strained, groups that are held, moved, pushed or thermostatted, and an
//! indenter.
//!
//! `settings.rs` has what the scene asks for. The groups and the indenter act within each step: `params.rs` makes
//! their parameters for the back ends, `formulas.rs` applies those on the CPU, and `groups.rs` marks the atoms.
//! The host strains the box between batches of steps (`deformation.rs`). `gauges.rs` reads the results.

pub(super) mod deformation;
pub(super) mod formulas;
pub(crate) mod gauges;
pub(super) mod groups;
pub(super) mod params;
pub(crate) mod settings;
