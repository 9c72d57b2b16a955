//! Molecular topology: partial charges, bonded terms, constraints, exclusions and 1-4 scaling.
//!
//! - A *bonded term* is one bond, angle, dihedral or the like: its atoms and a *bonded type*. The type has a
//!   name and a *style*, which is a functional form with its coefficients. Constraints are styles too.
//! - A [`Topology`] lists the charges and bonded terms of one molecule, or of all the atoms of an imported
//!   file.
//! - A [`MoleculeTemplate`] adds what follows from a topology: the bond graph, the constraint clusters, and
//!   the *special pairs* (1-2, 1-3 and 1-4 pairs that are excluded or scaled).
//! - The [`SystemTopology`] repeats templates over blocks of consecutive atom ids, so its size does not grow
//!   with the number of identical molecules.

mod bond_graph;
mod labels;
mod system;
mod template;
mod terms;

pub(crate) use super::forces::bonded::styles::{BondedStyle, CosineTerm};
pub(crate) use bond_graph::BondGraph;
pub(crate) use labels::{AtomLabels, Residue};
pub(crate) use system::{MoleculeBlock, SpeciesDefaults, SystemTopology};
pub(crate) use template::{LINEAR_TOLERANCE, MoleculeTemplate, SpecialScaling, cluster_members};
pub(crate) use terms::{BondedKind, BondedType, SiteDefinition, Topology};
