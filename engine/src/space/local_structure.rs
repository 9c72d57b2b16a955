//! The local structure around an atom. CUDA twin: `kernels/cuda/md/local_structure.cuh`.
//!
//! *Common-neighbor analysis* (Honeycutt and Andersen 1987, doi:10.1021/j100303a014) gives each neighbor a
//! signature of three numbers: how many neighbors it shares with the atom, the bonds among those, and the most
//! of these bonds that are connected. The signatures identify the lattice. In the adaptive form (Stukowski 2012,
//! doi:10.1088/0965-0393/20/4/045021), each atom takes the length of a bond from its own neighbors.
//!
//! The *centrosymmetry parameter* (Kelchner, Plimpton and Hamilton 1998, doi:10.1103/PhysRevB.58.11085) is zero
//! where each neighbor has an opposite one. The opposite pairs are chosen as in LAMMPS.

use std::f32::consts::SQRT_2;

use glam::Vec3;
use meniscus_kernels::layout::analysis::{CrystalStructure, MOST_NEAREST};

/// Halfway between the last shell that is analyzed and the next, in units of the radius of the former.
const BETWEEN_SHELLS: f32 = (1.0 + SQRT_2) / 2.0;
/// The second shell of bcc over the first, 2/√3.
const BCC_EDGE: f32 = 1.154_700_5;

/// The offsets of an atom's nearest neighbors, the nearest first.
#[derive(Default)]
pub(crate) struct NearestNeighbors {
    offsets: [Vec3; MOST_NEAREST],
    count: usize,
}

impl NearestNeighbors {
    pub(crate) fn add(&mut self, offset: Vec3) {
        let is_nearer = |known: &Vec3| known.length_squared() <= offset.length_squared();
        let place = self.offsets[..self.count].partition_point(is_nearer);
        if place < MOST_NEAREST {
            self.count = MOST_NEAREST.min(self.count + 1);
            self.offsets.copy_within(place..self.count - 1, place + 1);
            self.offsets[place] = offset;
        }
    }

    /// Returns a function that counts how many of the first `used` neighbors have a signature.
    fn signatures(&self, used: usize, cutoff: f32) -> impl Fn([u32; 3]) -> usize {
        let mut bonded = [0u32; MOST_NEAREST];
        for (a, b) in (0..used).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let is_bond = u32::from(self.offsets[a].distance_squared(self.offsets[b]) <= cutoff * cutoff);
            bonded[a] |= is_bond << b;
            bonded[b] |= is_bond << a;
        }
        let signatures = bonded.map(|common| {
            let (mut left, mut bonds, mut longest) = (common, 0, 0);
            while left != 0 {
                let (mut reached, mut visited, mut ends) = (1u32 << left.trailing_zeros(), 0, 0);
                while reached != visited {
                    let next = (reached & !visited).trailing_zeros();
                    let partners = bonded[next as usize] & common;
                    visited |= 1 << next;
                    reached |= partners;
                    ends += partners.count_ones();
                }
                left &= !reached;
                bonds += ends / 2;
                longest = longest.max(ends / 2);
            }
            [common.count_ones(), bonds, longest]
        });
        move |wanted| signatures.iter().filter(|&&signature| signature == wanted).count()
    }

    pub(crate) fn structure(&self) -> CrystalStructure {
        let lengths = |range: std::ops::Range<usize>| {
            self.offsets[range].iter().map(|offset| offset.length()).sum::<f32>()
        };
        if self.count >= 12 {
            let count = self.signatures(12, lengths(0..12) / 12.0 * BETWEEN_SHELLS);
            match [[4, 2, 1], [4, 2, 2], [5, 5, 5]].map(count) {
                [12, _, _] => return CrystalStructure::Fcc,
                [6, 6, _] => return CrystalStructure::Hcp,
                [_, _, 12] => return CrystalStructure::Icosahedral,
                _ => {}
            }
        }
        if self.count >= 14 {
            let count =
                self.signatures(14, (lengths(0..8) * BCC_EDGE + lengths(8..14)) / 14.0 * BETWEEN_SHELLS);
            if [[4, 4, 4], [6, 6, 6]].map(count) == [6, 8] {
                return CrystalStructure::Bcc;
            }
        }
        CrystalStructure::Other
    }

    /// The sum of the smallest `used` / 2 of |a + b|² over the pairs of the first `used` neighbors. It is zero for
    /// an atom with fewer neighbors.
    pub(crate) fn centrosymmetry(&self, used: usize) -> f32 {
        if self.count < used {
            return 0.0;
        }
        let mut smallest = [f32::INFINITY; MOST_NEAREST / 2];
        for (a, b) in (0..used).flat_map(|a| (0..a).map(move |b| (a, b))) {
            let mut value = (self.offsets[a] + self.offsets[b]).length_squared();
            for kept in &mut smallest {
                (*kept, value) = (kept.min(value), kept.max(value));
            }
        }
        smallest[..used / 2].iter().sum()
    }

    /// The number of the structure if `used` is 0, and otherwise the centrosymmetry.
    pub(crate) fn structure_or_centrosymmetry(&self, used: u32) -> f32 {
        if used == 0 { f32::from(self.structure() as u8) } else { self.centrosymmetry(used as usize) }
    }
}
