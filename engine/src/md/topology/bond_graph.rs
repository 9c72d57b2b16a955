//! The bond graph of a topology: which atoms are bonded, and its connected components, the molecules.

use glam::DVec3;

use super::{BondedKind, Topology};
use crate::space::Domain;

/// An edge of a molecule's spanning tree: `[atom, parent]`. The root is its own parent.
pub(crate) type TreeEdge = [u32; 2];

#[derive(Debug, PartialEq)]
pub struct BondGraph {
    /// Adjacency lists in compressed rows: where each atom's bonded partners start in `partners`.
    partner_starts: Vec<u32>,
    partners: Vec<u32>,
    /// One edge for each atom, molecule by molecule, in breadth-first order: a parent precedes its children.
    spanning_tree: Vec<TreeEdge>,
    /// Where each molecule starts in `spanning_tree`, followed by the total length.
    molecule_starts: Vec<u32>,
    molecule_of: Vec<u32>,
}

impl BondGraph {
    pub(crate) fn new(topology: &Topology) -> Self {
        let (count, bonds) = (
            topology.charges.len() as u32,
            topology.typed_terms().filter(|term| term.1.kind == BondedKind::Bond),
        );
        let mut ends: Vec<_> =
            bonds.flat_map(|(atoms, _)| [[atoms[0], atoms[1]], [atoms[1], atoms[0]]]).collect();
        // A virtual site belongs to the molecule of its first parent.
        ends.extend(
            topology
                .sites
                .iter()
                .flat_map(|site| [[site.atom, site.parents[0]], [site.parents[0], site.atom]]),
        );
        ends.sort_unstable();
        ends.dedup();
        let mut this = Self {
            partner_starts: (0..=count)
                .map(|atom| ends.partition_point(|end| end[0] < atom) as u32)
                .collect(),
            partners: ends.iter().map(|end| end[1]).collect(),
            spanning_tree: Vec::new(),
            molecule_starts: vec![0],
            molecule_of: Vec::new(),
        };
        let (mut walk, mut molecule_of, mut next) = (Vec::new(), vec![u32::MAX; count as usize], 0);
        for first in 0..count {
            if molecule_of[first as usize] != u32::MAX {
                continue;
            }
            let number = this.molecule_starts.len() as u32 - 1;
            molecule_of[first as usize] = number;
            walk.push([first; 2]);
            while let Some(&[atom, _]) = walk.get(next) {
                for &partner in this.partners(atom) {
                    if std::mem::replace(&mut molecule_of[partner as usize], number) == u32::MAX {
                        walk.push([partner, atom]);
                    }
                }
                next += 1;
            }
            this.molecule_starts.push(next as u32);
        }
        Self { spanning_tree: walk, molecule_of, ..this }
    }

    pub(crate) fn partners(&self, atom: u32) -> &[u32] {
        &self.partners
            [self.partner_starts[atom as usize] as usize..self.partner_starts[atom as usize + 1] as usize]
    }

    pub(crate) fn bond_count(&self) -> usize {
        self.partners.len() / 2
    }

    /// The 1-2, 1-3 and 1-4 neighbors of an atom, each with the number of bonds on the shortest path to it.
    pub(crate) fn within_three_bonds(&self, atom: u32) -> Vec<(u32, usize)> {
        let (mut found, mut next) = (vec![(atom, 0)], 0);
        while let Some(&(from, bonds @ 0..3)) = found.get(next) {
            for &partner in self.partners(from) {
                if found.iter().all(|known| known.0 != partner) {
                    found.push((partner, bonds + 1));
                }
            }
            next += 1;
        }
        found.remove(0);
        found
    }

    pub(crate) fn molecule_of(&self, atom: u32) -> usize {
        self.molecule_of[atom as usize] as usize
    }

    pub(crate) fn molecule(&self, number: usize) -> &[TreeEdge] {
        &self.spanning_tree[self.molecule_starts[number] as usize..self.molecule_starts[number + 1] as usize]
    }

    pub(crate) fn molecules(&self) -> impl ExactSizeIterator<Item = &[TreeEdge]> {
        (0..self.molecule_starts.len() - 1).map(|number| self.molecule(number))
    }

    /// Unwraps molecules across periodic boundaries: moves each atom to the image nearest to its parent.
    pub(crate) fn make_whole(&self, domain: &Domain, points: &mut [DVec3]) {
        for [atom, partner] in self.spanning_tree.iter().map(|step| step.map(|atom| atom as usize)) {
            let apart = points[atom] - points[partner];
            points[atom] += domain.minimum_image(apart) - apart;
        }
    }
}
