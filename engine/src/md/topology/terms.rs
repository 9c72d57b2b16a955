//! A [`Topology`]: the charges and the bonded terms of a molecule or a file, with the types of those terms.

use glam::DVec3;

use crate::md::forces::bonded::styles::BondedStyle;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BondedKind {
    Bond,
    Angle,
    Dihedral,
    Improper,
    /// A correction map over two consecutive dihedrals.
    Cmap,
    /// An exclusion, or a 1-4 pair with its own parameters. It is no chemical bond.
    Pair,
}

impl BondedKind {
    /// The kinds that a scene can declare, and that LAMMPS data and GSD files hold.
    pub(crate) const BASIC: [Self; 4] = [Self::Bond, Self::Angle, Self::Dihedral, Self::Improper];

    pub(crate) fn atom_count(self) -> usize {
        match self {
            Self::Bond | Self::Pair => 2,
            Self::Angle => 3,
            Self::Dihedral | Self::Improper => 4,
            Self::Cmap => 5,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Bond => "bond",
            Self::Angle => "angle",
            Self::Dihedral => "dihedral",
            Self::Improper => "improper",
            Self::Cmap => "CMAP term",
            Self::Pair => "pair",
        }
    }
}

/// A massless particle at `weights`·(a, b, a × b) from its first parent, where a and b are the vectors from
/// that parent to the other two. A site with two parents names the first one again as its third.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SiteDefinition {
    pub atom: u32,
    pub parents: [u32; 3],
    pub weights: [f64; 3],
    /// Unless this is zero, the vector to the site is scaled to this length.
    pub distance: f64,
}

impl SiteDefinition {
    /// The vector from the first parent to the site.
    pub(crate) fn arm(&self, a: DVec3, b: DVec3) -> DVec3 {
        let unscaled = a * self.weights[0] + b * self.weights[1] + a.cross(b) * self.weights[2];
        if self.distance == 0.0 { unscaled } else { unscaled.normalize() * self.distance }
    }
}

/// A named type of bonded term, which many terms can share.
#[derive(Clone, Debug, PartialEq)]
pub struct BondedType {
    pub kind: BondedKind,
    pub name: String,
    pub style: BondedStyle,
}

/// One bond, angle or other bonded term. [`Topology::atoms_of`] gives its atoms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BondedTerm {
    /// Index into [`Topology::types`].
    pub type_index: u32,
    atom_count: u32,
    /// Where its atoms start in `Topology::term_atoms`.
    first_atom: usize,
}

/// The charges and bonded terms of one molecule, or of all the atoms of a file. Atom indices start at 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topology {
    /// The partial charge of each atom, in elementary charges.
    pub charges: Vec<f64>,
    pub types: Vec<BondedType>,
    pub terms: Vec<BondedTerm>,
    pub sites: Vec<SiteDefinition>,
    /// Whether the terms of the kind `Pair` are all the exclusions. Otherwise the bonds imply further ones.
    pub lists_exclusions: bool,
    /// The atoms of all terms, one term after another. A term may have any number, and they are distinct.
    term_atoms: Vec<u32>,
}

impl Topology {
    /// A topology without bonded terms.
    pub(crate) fn with_charges(charges: Vec<f64>) -> Self {
        Self { charges, ..Self::default() }
    }

    pub(crate) fn atoms_of(&self, term: &BondedTerm) -> &[u32] {
        &self.term_atoms[term.first_atom..][..term.atom_count as usize]
    }

    /// The atoms and the type of each bonded term.
    pub(crate) fn typed_terms(&self) -> impl Iterator<Item = (&[u32], &BondedType)> {
        self.terms.iter().map(|term| (self.atoms_of(term), &self.types[term.type_index as usize]))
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

    /// `atoms` are exactly as many as the type's kind has.
    pub(crate) fn add_term(&mut self, atoms: &[u32], type_index: u32) {
        let first_atom = self.term_atoms.len();
        self.terms.push(BondedTerm { type_index, atom_count: atoms.len() as u32, first_atom });
        self.term_atoms.extend(atoms);
    }

    /// Whether every term has a type, and the right number of atoms, which all exist.
    pub(crate) fn has_valid_indices(&self) -> bool {
        let has_its_atoms = |term: &BondedTerm| {
            self.types
                .get(term.type_index as usize)
                .is_some_and(|own| own.kind.atom_count() == term.atom_count as usize)
        };
        let site_atoms = self.sites.iter().flat_map(|site| site.parents.iter().chain([&site.atom]));
        self.terms.iter().all(has_its_atoms)
            && self.term_atoms.iter().chain(site_atoms).all(|&atom| (atom as usize) < self.charges.len())
    }
}
