//! Checkpoints: a run's state, the text of its scene, and how far its output had been written.
//!
//! `file.rs` has the file's layout. Its contents are *saved structs*, whose keys are spelled out and which
//! are separate from the run-time structs (`form.rs`), so that renaming a run-time field cannot change a
//! file. `particles.rs` has those that both solvers share, and `md/saved/` and `sph/` have each solver's own.

pub(crate) mod file;
pub(crate) mod form;
mod particles;
pub(crate) mod raw;
pub(crate) mod shared;

pub(crate) use particles::SavedParticles;
