//! The topology of a whole system: blocks of consecutive atom ids, over each of which one template repeats.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::{MoleculeTemplate, SiteDefinition, Topology, cluster_members};

/// Consecutive copies of one template, like a line of `[ molecules ]` in a GROMACS topology.
#[derive(Clone, Debug, PartialEq)]
pub struct MoleculeBlock {
    pub ids: Range<usize>,
    pub template: Arc<MoleculeTemplate>,
}

impl MoleculeBlock {
    pub(crate) fn copy_count(&self) -> usize {
        self.ids.len() / self.template.atom_count()
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct SystemTopology {
    /// In order of atom id. Atoms outside every block have no bonded terms.
    pub blocks: Vec<MoleculeBlock>,
    /// By species.
    pub species: Vec<SpeciesDefaults>,
}

/// The mass and the charge of an atom that is in no block, and so has none of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SpeciesDefaults {
    pub mass: f64,
    pub charge: f64,
}

impl SystemTopology {
    /// Whether the system consists only of unbonded, uncharged atoms.
    pub(crate) fn is_neutral_atomic(&self) -> bool {
        self.blocks.is_empty() && self.species.iter().all(|species| species.charge == 0.0)
    }

    /// The index of an atom's block, and the atom's index in that block's template.
    pub(crate) fn locate(&self, id: usize) -> Option<(usize, u32)> {
        let number = self.blocks.partition_point(|block| block.ids.end <= id);
        let block = self.blocks.get(number).filter(|block| block.ids.contains(&id))?;
        Some((number, ((id - block.ids.start) % block.template.atom_count()) as u32))
    }

    /// An atom's template, the id of the first atom of its copy, and its index in the template.
    pub(crate) fn template_of(&self, id: usize) -> Option<(&MoleculeTemplate, usize, u32)> {
        self.locate(id).map(|(number, atom)| (&*self.blocks[number].template, id - atom as usize, atom))
    }

    /// The ids in an atom's constraint cluster, central atom first; only its own id if it is unconstrained.
    pub(crate) fn cluster_atoms(&self, id: usize) -> impl Iterator<Item = usize> + Clone {
        let cluster = self.template_of(id).and_then(|(template, first, atom)| {
            let (center, cluster) = &template.clusters[template.cluster_of(atom)?];
            Some(cluster_members(*center, cluster).map(move |member| first + member as usize))
        });
        let alone = cluster.is_none().then_some(id);
        cluster.into_iter().flatten().chain(alone)
    }

    pub(crate) fn charge(&self, id: usize, species: usize) -> f64 {
        self.template_of(id).map_or_else(
            || self.species.get(species).map_or(0.0, |species| species.charge),
            |(template, _, atom)| template.topology.charges[atom as usize],
        )
    }

    pub(crate) fn mass(&self, id: usize, species: usize) -> f64 {
        self.own_mass(id).unwrap_or_else(|| self.species[species].mass)
    }

    /// The mass of an atom that is in a block.
    pub(crate) fn own_mass(&self, id: usize) -> Option<f64> {
        self.template_of(id).map(|(template, _, atom)| template.masses[atom as usize])
    }

    /// The first atom id and the template of every copy.
    pub(crate) fn copies(&self) -> impl Iterator<Item = (usize, &MoleculeTemplate)> {
        self.blocks.iter().flat_map(|block| {
            block.ids.clone().step_by(block.template.atom_count()).map(|first| (first, &*block.template))
        })
    }

    /// Calls `change(first id of the copy, template, the copy's slice of column)` for each copy, in parallel.
    /// `column` is a per-atom array that starts at the id `first` and must not cut through a block.
    pub(crate) fn for_each_copy_mut<T: Send>(
        &self,
        first: usize,
        column: &mut [T],
        change: impl Fn(usize, &MoleculeTemplate, &mut [T]) + Sync,
    ) {
        let within = first..first + column.len();
        for MoleculeBlock { ids, template } in
            self.blocks.iter().filter(|block| within.contains(&block.ids.start))
        {
            let copies = column[ids.start - first..ids.end - first]
                .par_chunks_mut(template.atom_count())
                .with_min_len(256)
                .enumerate();
            copies.for_each(|(copy, part)| change(ids.start + copy * template.atom_count(), template, part));
        }
    }

    /// Calls `visit` with the ids of each molecule, in order of their first atoms. The ids of a molecule come
    /// in the order of its spanning tree. An unbonded atom is a molecule of its own.
    pub(crate) fn for_each_molecule(&self, atom_count: usize, mut visit: impl FnMut(&[usize])) {
        let mut next = 0;
        let mut ids = Vec::new();
        for (first, template) in self.copies() {
            (next..first).for_each(|id| visit(&[id]));
            for tree in template.graph.molecules() {
                ids.clear();
                ids.extend(tree.iter().map(|edge| first + edge[0] as usize));
                visit(&ids);
            }
            next = first + template.atom_count();
        }
        (next..atom_count).for_each(|id| visit(&[id]));
    }

    pub(crate) fn bond_count(&self) -> usize {
        self.blocks.iter().map(|block| block.copy_count() * block.template.graph.bond_count()).sum()
    }

    /// Expands every copy into one topology of the whole system. `species` is indexed by atom id.
    pub(crate) fn flattened(&self, species: &[u32]) -> Topology {
        let charges = species.iter().enumerate().map(|(id, &species)| self.charge(id, species as usize));
        let mut all = Topology::with_charges(charges.collect());
        let mut atoms = Vec::new();
        for MoleculeBlock { ids, template } in &self.blocks {
            let type_indices: Vec<_> =
                template.topology.types.iter().map(|bonded_type| all.intern_type(bonded_type)).collect();
            for first in ids.clone().step_by(template.atom_count()) {
                for term in &template.topology.terms {
                    atoms.clear();
                    atoms.extend(template.topology.atoms_of(term).iter().map(|atom| first as u32 + atom));
                    all.add_term(&atoms, type_indices[term.type_index as usize]);
                }
                let shifted = |atom: u32| first as u32 + atom;
                all.sites.extend(template.topology.sites.iter().map(|site| SiteDefinition {
                    atom: shifted(site.atom),
                    parents: site.parents.map(shifted),
                    ..*site
                }));
            }
        }
        all
    }
}
