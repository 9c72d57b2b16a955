//! Selections of atoms, such as `protein and name CA`.
//!
//! A selection is evaluated once, on the starting state (`atoms.rs`), by `language.rs`. What uses it gets
//! the atoms' ids, or an [`AtomGroup`](group::AtomGroup) if it needs their positions as one body.

pub(crate) mod atoms;
pub(crate) mod group;
pub(crate) mod language;
