//! The forces between atoms, and on them from outside.
//!
//! `compile.rs` turns a model into a list of force terms, which each back end walks: the many-body potentials
//! (`many_body/`), the pair term (`pair/`), the bonded term (`bonded/`), the reciprocal part of PME (`pme/`),
//! and the restraints and the electric field (`restraint/`). Each folder holds a term's formulas, its set-up and
//! its pass on the CPU. The CUDA twins are in `kernels/cuda/md/`.
//!
//! Exclusions are listed in `atom_tables.rs`, removed from the neighbor lists after each rebuild
//! (`atom_lookup.rs`), and corrected for in `bonded/term.rs`, which also computes the scaled 1-4 pairs.

pub(crate) mod atom_lookup;
mod atom_tables;
pub(crate) mod bonded;
pub(crate) mod compile;
pub(crate) mod electrostatics;
pub(crate) mod external;
pub(crate) mod many_body;
pub(crate) mod pair;
pub(crate) mod pme;
pub(crate) mod restraint;
pub(crate) mod term;
