//! The analyses of a stage. `docs/analysis.md` has their definitions.
//!
//! `settings.rs` holds what a scene asks for. `samples.rs` takes each analysis's samples when they are due,
//! keeps them in a record (`record.rs`), and turns them into results (`output.rs`). Each kind of analysis has
//! a file with its `sample` and its `report`. Counts and sums over all atoms are queries to the back end.

mod clusters;
mod contact_angle;
pub(super) mod diffusion;
mod from_frames;
mod geometry;
pub(super) mod gyration;
mod output;
mod pressure;
mod profile;
mod rdf;
pub(super) mod record;
pub(super) mod samples;
pub(super) mod settings;
mod structure;
mod superposition;
pub(super) mod transport;
mod velocity_profile;
mod viscosity;

pub(crate) use settings::{
    Analysis, AnalysisKind, AtomSet, ContactAngle, Profile, Rdf, Superposition, Viscosity,
};
