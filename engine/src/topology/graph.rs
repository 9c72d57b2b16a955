//! Which atoms are bonded to which, and the molecules that this makes.

use glam::DVec3;

use super::{Family, Topology};
use crate::space::Domain;

/// An atom, and the earlier one that it is bonded to. The first of a molecule has itself.
pub(crate) type Step = [u32; 2];

#[derive(Debug, PartialEq)]
pub(crate) struct Graph {
    /// Where each atom's partners start.
    starts: Vec<u32>,
    partners: Vec<u32>,
    /// All atoms, molecule by molecule.
    walk: Vec<Step>,
    /// Where each molecule starts in it.
    bounds: Vec<u32>,
    molecule_of: Vec<u32>,
}

impl Graph {
    pub(crate) fn new(topology: &Topology) -> Self {
        let (count, bonds) =
            (topology.charges.len() as u32, topology.each().filter(|joint| joint.1.family == Family::Bond));
        let mut ends: Vec<_> =
            bonds.flat_map(|(atoms, _)| [[atoms[0], atoms[1]], [atoms[1], atoms[0]]]).collect();
        ends.sort_unstable();
        ends.dedup();
        let mut this = Self {
            starts: (0..=count).map(|atom| ends.partition_point(|end| end[0] < atom) as u32).collect(),
            partners: ends.iter().map(|end| end[1]).collect(),
            walk: Vec::new(),
            bounds: vec![0],
            molecule_of: Vec::new(),
        };
        let (mut walk, mut molecule_of, mut next) = (Vec::new(), vec![u32::MAX; count as usize], 0);
        for first in 0..count {
            if molecule_of[first as usize] != u32::MAX {
                continue;
            }
            let number = this.bounds.len() as u32 - 1;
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
            this.bounds.push(next as u32);
        }
        Self { walk, molecule_of, ..this }
    }

    pub(crate) fn partners(&self, atom: u32) -> &[u32] {
        &self.partners[self.starts[atom as usize] as usize..self.starts[atom as usize + 1] as usize]
    }

    pub(crate) fn bonds(&self) -> usize {
        self.partners.len() / 2
    }

    /// The other atoms that are up to three bonds away, each with the fewest bonds between.
    pub(crate) fn within_three(&self, atom: u32) -> Vec<(u32, usize)> {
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

    pub(crate) fn molecule(&self, number: usize) -> &[Step] {
        &self.walk[self.bounds[number] as usize..self.bounds[number + 1] as usize]
    }

    pub(crate) fn molecules(&self) -> impl ExactSizeIterator<Item = &[Step]> {
        (0..self.bounds.len() - 1).map(|number| self.molecule(number))
    }

    /// Moves atoms by whole edges of the box, to beside those that they are bonded to.
    pub(crate) fn make_whole(&self, domain: &Domain, points: &mut [DVec3]) {
        for [atom, partner] in self.walk.iter().map(|step| step.map(|atom| atom as usize)) {
            let apart = points[atom] - points[partner];
            points[atom] += domain.nearest_image(apart) - apart;
        }
    }
}
