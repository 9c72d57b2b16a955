//! A topology with what follows from it: its molecules, constraint clusters, exclusions and 1-4 scaling.
//!
//! A *constraint cluster* is a central atom and the atoms that constrained bonds tie to it. Clusters share no
//! atoms, so each is solved on its own.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use meniscus_kernels::layout::{ConstraintCluster, MAX_CLUSTER_ATOMS};

use super::{BondGraph, BondedKind, BondedStyle, Topology};
use crate::base::diagnostic::Diagnostic;

/// An atom with more bonds is an error in the input, and would make the search for special pairs very slow.
const MAX_BONDS_PER_ATOM: usize = 16;
/// A constrained angle within this many radians of π makes a linear molecule.
pub(crate) const LINEAR_TOLERANCE: f64 = 1e-4;

/// Scale factors of the non-bonded interactions of 1-2, 1-3 and 1-4 pairs, like LAMMPS's `special_bonds`.
/// A factor of 0 is an exclusion. [`MoleculeTemplate::special_pairs`] gives the defaults for `None`.
#[derive(Clone, Copy, Default)]
pub struct SpecialScaling {
    pub pair: Option<[f64; 3]>,
    pub coulomb: Option<[f64; 3]>,
}

/// A 1-2, 1-3 or 1-4 neighbor whose non-bonded interaction with an atom is excluded or scaled.
pub(crate) struct SpecialPair {
    pub other: u32,
    /// The factor of the pair potential. 0 excludes it.
    pub pair_scale: f64,
    pub coulomb_scale: f64,
    /// Whether constraints fix the distance. Such a pair is always excluded: the constraint would cancel its
    /// force.
    pub is_constrained: bool,
}

#[derive(Debug, PartialEq)]
pub struct MoleculeTemplate {
    pub topology: Topology,
    /// The mass of each atom. It need not be that of the atom's species.
    pub masses: Vec<f64>,
    pub graph: BondGraph,
    /// Each constraint cluster with the index of its central atom, sorted by that index.
    pub clusters: Vec<(u32, ConstraintCluster)>,
    /// By atom: the index of its constraint cluster.
    cluster_of: Vec<Option<u32>>,
    /// By molecule: whether it has any bond, any angle and any dihedral.
    has_bonded_kind: Vec<[bool; 3]>,
    /// The terms of the kind `Pair`, as `[atom, partner, type]`, once for each of their two atoms, and
    /// sorted.
    listed_pairs: Vec<[u32; 3]>,
    /// By atom: the index of the rigid triangle that it is in, or on whose atoms alone it is a virtual site.
    rigid_body_of: Vec<Option<u32>>,
}

/// The atoms of a constraint cluster, central atom first.
pub(crate) fn cluster_members(center: u32, cluster: &ConstraintCluster) -> impl Iterator<Item = u32> + Clone {
    let offsets = [0].into_iter().chain(cluster.offsets).take(cluster.atoms as usize);
    offsets.map(move |offset| center.wrapping_add_signed(offset))
}

impl MoleculeTemplate {
    /// Error messages number atoms from 1.
    pub(crate) fn new(topology: Topology, masses: Vec<f64>) -> Result<Self, Diagnostic> {
        let graph = BondGraph::new(&topology);
        let count = topology.charges.len();
        assert_eq!(masses.len(), count, "every atom has a mass");
        if let Some(hub) = (0..count as u32).find(|&atom| graph.partners(atom).len() > MAX_BONDS_PER_ATOM) {
            let message = format!("atom {} has {} bonds", hub + 1, graph.partners(hub).len());
            return Err(Diagnostic::new(message, format!("give an atom at most {MAX_BONDS_PER_ATOM}")));
        }
        let mut has_bonded_kind = vec![[false; 3]; graph.molecules().len()];
        let mut listed_pairs = Vec::new();
        for term in &topology.terms {
            let atoms = topology.atoms_of(term);
            match topology.types[term.type_index as usize].kind {
                BondedKind::Pair => listed_pairs
                    .extend([[atoms[0], atoms[1], term.type_index], [atoms[1], atoms[0], term.type_index]]),
                BondedKind::Improper | BondedKind::Cmap => {}
                kind => has_bonded_kind[graph.molecule_of(atoms[0])][kind as usize] = true,
            }
        }
        listed_pairs.sort_unstable();
        let (clusters, mut cluster_of) = (constraint_clusters(&topology)?, vec![None; count]);
        for (number, (center, cluster)) in (0..).zip(&clusters) {
            cluster_members(*center, cluster).for_each(|atom| cluster_of[atom as usize] = Some(number));
        }
        let is_rigid = |&number: &u32| clusters[number as usize].1.shape != ConstraintCluster::STAR;
        let mut rigid_body_of: Vec<_> = cluster_of.iter().map(|own| own.filter(is_rigid)).collect();
        check_sites(&topology, &masses, &cluster_of)?;
        for site in &topology.sites {
            let [first, others @ ..] = site.parents.map(|parent| rigid_body_of[parent as usize]);
            rigid_body_of[site.atom as usize] = first.filter(|_| others == [first; 2]);
        }
        Ok(Self {
            topology,
            masses,
            graph,
            clusters,
            cluster_of,
            has_bonded_kind,
            listed_pairs,
            rigid_body_of,
        })
    }

    pub(crate) fn atom_count(&self) -> usize {
        self.topology.charges.len()
    }

    pub(crate) fn cluster_of(&self, atom: u32) -> Option<usize> {
        self.cluster_of[atom as usize].map(|number| number as usize)
    }

    /// The excluded or scaled neighbors of an atom. By default 1-2 pairs are excluded if the molecule has
    /// bonds, 1-3 pairs if it has angles and 1-4 pairs if it has dihedrals; the Coulomb factors default to
    /// the pair factors. The pairs that the topology lists take precedence.
    pub(crate) fn special_pairs(
        &self,
        atom: u32,
        scaling: &SpecialScaling,
    ) -> impl Iterator<Item = SpecialPair> {
        let has_kind = self.has_bonded_kind[self.graph.molecule_of(atom)];
        let usual = [BondedKind::Bond, BondedKind::Angle, BondedKind::Dihedral]
            .map(|kind| f64::from(!has_kind[kind as usize]));
        let pair = scaling.pair.unwrap_or(usual);
        let coulomb = scaling.coulomb.unwrap_or(pair);
        let listed = &self.listed_pairs[self.listed_pairs.partition_point(|listed| listed[0] < atom)..];
        let listed = &listed[..listed.iter().take_while(|listed| listed[0] == atom).count()];
        let own = listed.iter().map(|&[_, other, type_index]| {
            match self.topology.types[type_index as usize].style {
                BondedStyle::PairException { pair_scale, coulomb_scale, .. } => {
                    (other, pair_scale, coulomb_scale)
                }
                _ => (other, 0.0, 0.0),
            }
        });
        let near =
            if self.topology.lists_exclusions { Vec::new() } else { self.graph.within_three_bonds(atom) };
        let implied = near
            .into_iter()
            .filter(move |&(other, _)| listed.iter().all(|listed| listed[1] != other))
            .map(move |(other, bonds)| (other, pair[bonds - 1], coulomb[bonds - 1]));
        let special = implied.chain(own).map(move |(other, pair_scale, coulomb_scale)| {
            match self.is_distance_fixed(atom, other) {
                true => SpecialPair { other, pair_scale: 0.0, coulomb_scale: 0.0, is_constrained: true },
                false => SpecialPair { other, pair_scale, coulomb_scale, is_constrained: false },
            }
        });
        special.filter(|near| near.pair_scale != 1.0 || near.coulomb_scale != 1.0)
    }

    pub(crate) fn is_in_rigid_molecule(&self, atom: u32) -> bool {
        self.rigid_body_of[atom as usize].is_some()
    }

    fn is_distance_fixed(&self, atom: u32, other: u32) -> bool {
        let body = self.rigid_body_of[atom as usize];
        let shared = self.cluster_of(atom).filter(|&number| self.cluster_of(other) == Some(number));
        body.is_some() && body == self.rigid_body_of[other as usize]
            || shared.is_some_and(|number| [atom, other].contains(&self.clusters[number].0))
    }
}

/// Virtual sites must be exactly the particles without mass, and must be built on atoms.
fn check_sites(topology: &Topology, masses: &[f64], cluster_of: &[Option<u32>]) -> Result<(), Diagnostic> {
    let refuse = |atom: usize, fault: &str, help: &str| {
        Err(Diagnostic::new(format!("atom {} {fault}", atom + 1), help))
    };
    let mut is_site = vec![false; masses.len()];
    for site in &topology.sites {
        let atom = site.atom as usize;
        if std::mem::replace(&mut is_site[atom], true) {
            return refuse(atom, "is defined as a virtual site twice", "keep one definition");
        } else if masses[atom] != 0.0 || cluster_of[atom].is_some() {
            return refuse(atom, "is a virtual site, but has a mass or a constraint", "give it neither");
        } else if site.parents.iter().any(|&parent| masses[parent as usize] == 0.0) {
            return refuse(
                atom,
                "is a virtual site on another virtual site, which is not supported",
                "build it on atoms that have mass",
            );
        }
    }
    match (0..masses.len()).find(|&atom| masses[atom] <= 0.0 && !is_site[atom]) {
        Some(atom) => refuse(
            atom,
            "has no mass, and is no virtual site",
            "give it a mass; to hold it still, name it in `frozen`",
        ),
        None => Ok(()),
    }
}

/// Groups the constraints into clusters. The constrained bonds of a cluster must all meet at one atom.
/// A constrained angle needs exactly two of them, which have equal lengths or lie in a line.
fn constraint_clusters(topology: &Topology) -> Result<Vec<(u32, ConstraintCluster)>, Diagnostic> {
    let bond_constraints = || {
        topology.typed_terms().filter_map(|(atoms, bonded_type)| match bonded_type.style {
            BondedStyle::BondConstraint { length } => Some((atoms[0], atoms[1], length)),
            _ => None,
        })
    };
    let (mut constraint_counts, mut clusters) =
        (vec![0; topology.charges.len()], BTreeMap::<u32, ConstraintCluster>::new());
    bond_constraints().flat_map(|(a, b, _)| [a, b]).for_each(|atom| constraint_counts[atom as usize] += 1);
    for (a, b, length) in bond_constraints() {
        let (center, end) =
            if constraint_counts[b as usize] > constraint_counts[a as usize] { (b, a) } else { (a, b) };
        if constraint_counts[end as usize] > 1 || constraint_counts[center as usize] >= MAX_CLUSTER_ATOMS {
            return Err(Diagnostic::new(
                format!(
                    "the rigid bond between atoms {} and {} is part of too large a rigid set",
                    a + 1,
                    b + 1
                ),
                format!(
                    "rigid bonds may join one atom to {} others, which have no further rigid bonds",
                    MAX_CLUSTER_ATOMS - 1
                ),
            ));
        }
        let cluster =
            clusters.entry(center).or_insert(ConstraintCluster { atoms: 1, ..ConstraintCluster::default() });
        let arm = cluster.atoms as usize - 1;
        (cluster.lengths[arm], cluster.offsets[arm]) = (length, end.wrapping_sub(center) as i32);
        cluster.atoms += 1;
    }
    for (atoms, bonded_type) in topology.typed_terms() {
        let BondedStyle::AngleConstraint { angle } = bonded_type.style else { continue };
        let is_linear = (angle - PI).abs() <= LINEAR_TOLERANCE;
        let fits = |cluster: &&mut ConstraintCluster| {
            cluster.atoms == 3
                && (is_linear || cluster.lengths[0] == cluster.lengths[1])
                && cluster_members(atoms[1], cluster).all(|atom| atoms.contains(&atom))
        };
        let Some(cluster) = clusters.get_mut(&atoms[1]).filter(fits) else {
            return Err(Diagnostic::new(
                format!("the rigid angle at atom {} is neither straight nor like water's", atoms[1] + 1),
                "it must lie between that atom's only two rigid bonds, and unless it is 180 deg those must have one length",
            ));
        };
        cluster.lengths[2] = (cluster.lengths[0] + cluster.lengths[1]) * (angle / 2.0).sin();
        cluster.shape = if is_linear { ConstraintCluster::LINEAR } else { ConstraintCluster::BENT };
    }
    Ok(clusters.into_iter().collect())
}
