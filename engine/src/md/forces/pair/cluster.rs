//! Lennard-Jones and Coulomb forces over cluster lists on the CPU.
//!
//! A cluster is 16 nearby atoms that share one half list (`neighbor/md_clusters/`). The sixteen neighbors of
//! a line are gathered into SIMD lanes, each member of the cluster is run past them, and their forces are
//! scattered back. Lengths are in units of the longest cutoff.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16, u32x16};
use meniscus_kernels::layout::{
    CoulombParams, FEW_COULOMB_COEFFS, LennardJones, NARROW_SPECIES_MASK, SpeciesSet, SwitchParams,
};

use super::simd::{coulomb, lennard_jones, switched};
use crate::neighbor::{ClusterLine, FAR_AWAY, Halo, MD_CLUSTER_SIZE, Tile, gather_16, scatter_16, sum_lanes};

/// Lennard-Jones between up to 64 species, plus Coulomb.
pub(crate) struct ClusterPairStyle<'a, const SWITCHED: bool> {
    /// By ordered pair of species.
    pub pairs: &'a [LennardJones],
    pub species: usize,
    /// The species that have no pair potential.
    pub charge_only_species: SpeciesSet,
    pub coulomb: CoulombParams,
    /// It applies only if `SWITCHED`.
    pub switch: SwitchParams,
}

/// A measurement's sums over the pairs of a tile.
#[derive(Clone, Copy, Default)]
pub(crate) struct PairSums {
    pub lj_energy: f64,
    pub coulomb_energy: f64,
    pub virial: [f64; 6],
}

/// The members of a cluster, which are sorted by species.
struct Members<S: Simd> {
    /// The x, y, z and charge of each.
    atoms: [[f32; 4]; MD_CLUSTER_SIZE],
    count: usize,
    /// Each member's force and energy, spread over the lanes.
    sums: [[f32x16<S>; 4]; MD_CLUSTER_SIZE],
    /// Runs of members with the same coefficients: where each ends, and its row of `pairs` if it has a pair
    /// potential.
    groups: [(usize, Option<usize>); MD_CLUSTER_SIZE],
    group_count: usize,
}

/// The neighbors of one line, with their sums so far.
struct Neighbors<S: Simd> {
    /// Their x, y, z and charge.
    atoms: [f32x16<S>; 4],
    entries: u32x16<S>,
    /// Their force and energy.
    sums: [f32x16<S>; 4],
    lj_energy: f32x16<S>,
    coulomb_energy: f32x16<S>,
    virial: [f32x16<S>; 6],
}

/// The first and the last four fields of [`LennardJones`], between one member and each neighbor.
type LaneCoefficients<S> = [[f32x16<S>; 4]; 2];

impl<const SWITCHED: bool> ClusterPairStyle<'_, SWITCHED> {
    /// Adds the forces of a tile's lists to `forces`, by halo slot. With `MEASURED`, each pair's whole energy
    /// is added to the fourth field of both its atoms.
    #[inline(always)]
    pub(crate) fn compute<S: Simd, const MEASURED: bool>(
        &self,
        simd: S,
        tile: &Tile,
        halo: &Halo,
        forces: &mut Halo,
    ) -> PairSums {
        let zero = f32x16::splat(simd, 0.0);

        let mut sums = PairSums::default();
        let mut members = Members {
            atoms: Default::default(),
            count: 0,
            sums: [[zero; 4]; MD_CLUSTER_SIZE],
            groups: Default::default(),
            group_count: 0,
        };
        for (cluster, list) in tile.clusters.each() {
            members.count = cluster.len();
            members.group_count = 0;
            for (number, member) in cluster.iter().enumerate() {
                let [x, y, z, word] = halo.0[usize::from(member.slot)];
                members.atoms[number] = [x, y, z, f32::from_bits(word.to_bits() & !NARROW_SPECIES_MASK)];
                let own = (word.to_bits() & NARROW_SPECIES_MASK) as usize;
                let row = (!self.charge_only_species.contains(own)).then_some(own * self.species);
                members.group_count +=
                    usize::from(number == 0 || members.groups[members.group_count - 1].1 != row);
                members.groups[members.group_count - 1] = (number + 1, row);
            }
            for line in list.masked {
                self.add_line::<S, MEASURED, true, true>(simd, &mut members, line, halo, forces, &mut sums);
            }
            for line in list.plain {
                self.add_line::<S, MEASURED, false, true>(simd, &mut members, line, halo, forces, &mut sums);
            }
            for line in list.charge_only {
                self.add_line::<S, MEASURED, false, false>(simd, &mut members, line, halo, forces, &mut sums);
            }
            for (member, lanes) in cluster.iter().zip(&mut members.sums) {
                let force = &mut forces.0[usize::from(member.slot)];
                (f32x4::from_slice(simd, force) + sum_lanes(simd, std::mem::replace(lanes, [zero; 4])))
                    .store_slice(force);
            }
        }
        sums
    }

    /// Adds the pairs between all members and the neighbors of one line.
    #[inline(always)]
    fn add_line<S: Simd, const MEASURED: bool, const MASKED: bool, const HAS_LJ: bool>(
        &self,
        simd: S,
        members: &mut Members<S>,
        line: &ClusterLine,
        halo: &Halo,
        forces: &mut Halo,
        sums: &mut PairSums,
    ) {
        let zero = f32x16::splat(simd, 0.0);
        let [x, y, z, words] = gather_16(
            simd,
            #[inline(always)]
            |lane| &halo.0[usize::from(line[lane] as u16)],
        );
        let words: u32x16<S> = words.bitcast();
        let mut neighbors = Neighbors {
            atoms: [x, y, z, (words & !NARROW_SPECIES_MASK).bitcast()],
            entries: u32x16::from_slice(simd, line),
            sums: [zero; 4],
            lj_energy: zero,
            coulomb_energy: zero,
            virial: [zero; 6],
        };
        let mut first = 0;
        let all = [(members.count, None)];
        for &(end, row) in if HAS_LJ { &members.groups[..members.group_count] } else { &all } {
            let each = (first..end).zip(&members.atoms[first..end]).zip(&mut members.sums[first..end]);
            if let Some(row) = row {
                let coefficients = self.coefficients::<S, MEASURED>(row, words);
                for ((number, atom), sums) in each {
                    self.add_member::<S, MEASURED>(
                        &mut neighbors,
                        MASKED.then_some(number),
                        atom,
                        Some(&coefficients),
                        sums,
                    );
                }
            } else {
                for ((number, atom), sums) in each {
                    self.add_member::<S, MEASURED>(
                        &mut neighbors,
                        MASKED.then_some(number),
                        atom,
                        None,
                        sums,
                    );
                }
            }
            first = end;
        }
        scatter_16(
            simd,
            neighbors.sums,
            #[inline(always)]
            |lane, sum| {
                let force = &mut forces.0[usize::from(line[lane] as u16)];
                (f32x4::from_slice(simd, force) + sum).store_slice(force);
            },
        );
        if MEASURED {
            sums.lj_energy += f64::from(neighbors.lj_energy.reduce_sum());
            sums.coulomb_energy += f64::from(neighbors.coulomb_energy.reduce_sum());
            for (sum, lanes) in sums.virial.iter_mut().zip(neighbors.virial) {
                *sum += f64::from(lanes.reduce_sum());
            }
        }
    }

    #[inline(always)]
    fn coefficients<S: Simd, const MEASURED: bool>(
        &self,
        row: usize,
        words: u32x16<S>,
    ) -> LaneCoefficients<S> {
        let simd = words.simd;
        let row: &[[[f32; 4]; 2]] = bytemuck::cast_slice(&self.pairs[row..]);
        let words = words.to_array();
        let pair = std::convert::identity(
            #[inline(always)]
            |lane: usize| &row[(words[lane] & NARROW_SPECIES_MASK) as usize],
        );
        let force = gather_16(
            simd,
            #[inline(always)]
            |lane| &pair(lane)[0],
        );
        [
            force,
            if MEASURED || SWITCHED {
                gather_16(
                    simd,
                    #[inline(always)]
                    |lane| &pair(lane)[1],
                )
            } else {
                force
            },
        ]
    }

    /// Adds the pairs of one member with the neighbors. `masked_as` is its number, if it may have to skip
    /// some.
    #[inline(always)]
    fn add_member<S: Simd, const MEASURED: bool>(
        &self,
        neighbors: &mut Neighbors<S>,
        masked_as: Option<usize>,
        atom: &[f32; 4],
        lj: Option<&LaneCoefficients<S>>,
        sums: &mut [f32x16<S>; 4],
    ) {
        let [x, y, z, charges] = neighbors.atoms;
        let simd = x.simd;
        let offsets = [x - atom[0], y - atom[1], z - atom[2]];
        let [dx, dy, dz] = offsets;
        let mut r2 = dz.mul_add(dz, dy.mul_add(dy, dx * dx));
        if let Some(number) = masked_as {
            r2 = (neighbors.entries & (0x1_0000 << number))
                .simd_eq(0)
                .select(r2, f32x16::splat(simd, FAR_AWAY));
        }
        let mut term =
            coulomb::<S, _, MEASURED, FEW_COULOMB_COEFFS>(simd, r2, &self.coulomb, charges * atom[3]);
        if MEASURED {
            neighbors.coulomb_energy += term.energy;
        }
        if let Some(&[force, energy]) = lj {
            let mut lj = lennard_jones::<S, _, MEASURED, false>(simd, r2, force, energy);
            if SWITCHED {
                lj = switched(simd, lj, r2, [force[0], force[1]], &self.switch);
            }
            term.energy += lj.energy;
            term.force_over_r += lj.force_over_r;
            if MEASURED {
                neighbors.lj_energy += lj.energy;
            }
        }
        let factor = term.force_over_r;
        for (axis, offset) in offsets.into_iter().enumerate() {
            // The multipliers bound this loop, so one product and two additions are quicker than two
            // `mul_add`.
            let force = offset * factor;
            neighbors.sums[axis] += force;
            sums[axis] -= force;
        }
        if MEASURED {
            neighbors.sums[3] += term.energy;
            sums[3] += term.energy;
            for (sum, product) in
                neighbors.virial.iter_mut().zip([dx * dx, dy * dy, dz * dz, dx * dy, dx * dz, dy * dz])
            {
                *sum = product.mul_add(factor, *sum);
            }
        }
    }
}
