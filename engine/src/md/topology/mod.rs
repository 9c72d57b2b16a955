//! Molecular topology: partial charges, bonded terms, constraints, exclusions and 1-4 scaling.
//!
//! - A *bonded term* is one bond, angle or dihedral: its atoms and a *bonded type*. The type has a name and a
//!   *style*, which is a functional form with its coefficients. Constraints are styles too.
//! - A [`Topology`] lists the charges and bonded terms of one molecule, or of all the atoms of an imported
//!   file.
//! - A [`MoleculeTemplate`] adds what follows from a topology: the bond graph, the constraint clusters, and
//!   the *special pairs* (1-2, 1-3 and 1-4 pairs that are excluded or scaled).
//! - The [`SystemTopology`] repeats templates over blocks of consecutive atom ids, so its size does not grow
//!   with the number of identical molecules.

mod bond_graph;
mod system;
mod template;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::io::checkpoint::raw;

pub(crate) use bond_graph::BondGraph;
pub(crate) use system::{MoleculeBlock, SystemTopology};
pub(crate) use template::{LINEAR_TOLERANCE, MoleculeTemplate, SpecialScaling, cluster_members};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum BondedKind {
    Bond,
    Angle,
    Dihedral,
}

impl BondedKind {
    pub(crate) const ALL: [Self; 3] = [Self::Bond, Self::Angle, Self::Dihedral];

    pub(crate) fn atom_count(self) -> usize {
        self as usize + 2
    }

    pub(crate) fn name(self) -> &'static str {
        ["bond", "angle", "dihedral"][self as usize]
    }
}

/// The functional form of a bonded term, with its coefficients. Angles are in radians.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum BondedStyle {
    /// U = k/2 (r − length)².
    #[serde(rename = "Harmonic")]
    HarmonicBond { k: f64, length: f64 },
    /// U = −k/2 R² ln(1 − r²/R²) with R = `max_length`, plus the repulsive (WCA) part of Lennard-Jones.
    #[serde(rename = "Fene")]
    FeneBond { k: f64, max_length: f64, epsilon: f64, sigma: f64 },
    /// U = k/2 (θ − angle)².
    #[serde(rename = "Bend")]
    HarmonicAngle { k: f64, angle: f64 },
    /// U = Σ k (1 + cos(n φ − phase)), where φ is π for trans.
    #[serde(rename = "Periodic")]
    PeriodicDihedral(Vec<CosineTerm>),
    /// A bond constrained to `length`.
    #[serde(rename = "Rod")]
    BondConstraint { length: f64 },
    /// An angle constrained to `angle`. Both of its bonds must be constrained too.
    #[serde(rename = "Brace")]
    AngleConstraint { angle: f64 },
    /// A type from an imported file that has no usable coefficients, with the file's name for its style, if
    /// any. A checked model never contains one.
    #[serde(rename = "Lacking")]
    Unsupported(Option<String>),
}

/// One term k (1 + cos(n φ − phase)) of a periodic dihedral.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CosineTerm {
    pub k: f64,
    pub n: f64,
    pub phase: f64,
}

impl BondedStyle {
    /// Converts the coefficients to other units. `unit` and `energy` are the present units of length and
    /// energy, expressed in the new ones.
    pub(crate) fn converted(&self, unit: f64, energy: f64) -> Self {
        let spring = energy / (unit * unit);
        match *self {
            Self::HarmonicBond { k, length } => Self::HarmonicBond { k: k * spring, length: length * unit },
            Self::FeneBond { k, max_length, epsilon, sigma } => Self::FeneBond {
                k: k * spring,
                max_length: max_length * unit,
                epsilon: epsilon * energy,
                sigma: sigma * unit,
            },
            Self::HarmonicAngle { k, angle } => Self::HarmonicAngle { k: k * energy, angle },
            Self::PeriodicDihedral(ref terms) => Self::PeriodicDihedral(
                terms.iter().map(|term| CosineTerm { k: term.k * energy, ..*term }).collect(),
            ),
            Self::BondConstraint { length } => Self::BondConstraint { length: length * unit },
            Self::AngleConstraint { .. } | Self::Unsupported(_) => self.clone(),
        }
    }

    /// The approximate spring constant of a flexible bond at its equilibrium length; zero for other styles.
    pub(crate) fn stiffness(&self) -> f64 {
        match *self {
            Self::HarmonicBond { k, .. } => k,
            Self::FeneBond { k, .. } => 30.0 * k,
            _ => 0.0,
        }
    }

    /// The equilibrium length or angle; zero for dihedrals. For FENE it is the typical bond length of a
    /// Kremer-Grest melt.
    pub(crate) fn equilibrium_value(&self) -> f64 {
        match *self {
            Self::HarmonicBond { length, .. } | Self::BondConstraint { length } => length,
            Self::FeneBond { max_length, sigma: 0.0, .. } => 0.65 * max_length,
            Self::FeneBond { max_length, sigma, .. } => (0.97 * sigma).min(0.9 * max_length),
            Self::HarmonicAngle { angle, .. } | Self::AngleConstraint { angle } => angle,
            Self::PeriodicDihedral(_) | Self::Unsupported(_) => 0.0,
        }
    }
}

/// A named bond, angle or dihedral type, which many terms can share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BondedType {
    #[serde(rename = "family")]
    pub kind: BondedKind,
    pub name: String,
    #[serde(rename = "law")]
    pub style: BondedStyle,
}

/// One bond, angle or dihedral.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct BondedTerm {
    /// Distinct atom indices, as many as the term's kind has; the rest are 0.
    pub atoms: [u32; 4],
    /// Index into [`Topology::types`].
    pub type_index: u32,
}

/// The charges and bonded terms of one molecule, or of all the atoms of a file. Atom indices start at 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Topology {
    /// The partial charge of each atom, in elementary charges.
    #[serde(with = "raw")]
    pub charges: Vec<f64>,
    pub types: Vec<BondedType>,
    #[serde(with = "raw")]
    #[serde(rename = "joints")]
    pub terms: Vec<BondedTerm>,
}

impl Topology {
    /// The atoms and the type of each bonded term.
    pub(crate) fn typed_terms(&self) -> impl Iterator<Item = (&[u32], &BondedType)> {
        self.terms.iter().map(|term| {
            let bonded_type = &self.types[term.type_index as usize];
            (&term.atoms[..bonded_type.kind.atom_count()], bonded_type)
        })
    }

    pub(crate) fn count(&self, kind: BondedKind) -> usize {
        self.typed_terms().filter(|term| term.1.kind == kind).count()
    }

    /// The index of a type, which is appended to `types` if it is new.
    pub(crate) fn intern_type(&mut self, bonded_type: &BondedType) -> u32 {
        let known = self.types.iter().position(|own| own == bonded_type);
        known.unwrap_or_else(|| {
            self.types.push(bonded_type.clone());
            self.types.len() - 1
        }) as u32
    }

    pub(crate) fn add_term(&mut self, atoms: &[u32], bonded_type: u32) {
        self.terms.push(BondedTerm {
            atoms: std::array::from_fn(|k| atoms.get(k).copied().unwrap_or(0)),
            type_index: bonded_type,
        });
    }

    /// Whether every term's type index and atom indices are in range.
    pub(crate) fn has_valid_indices(&self) -> bool {
        let has_valid_indices = |term: &BondedTerm| {
            (term.type_index as usize) < self.types.len()
                && term.atoms.iter().all(|&atom| (atom as usize) < self.charges.len())
        };
        self.terms.iter().all(has_valid_indices)
    }
}
