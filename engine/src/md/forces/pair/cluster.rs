//! Lennard-Jones and Coulomb forces over cluster lists on the CPU.
//!
//! A cluster is 16 nearby atoms that share one neighbor list (`neighbor/md_clusters/`). Each atom of the
//! cluster has a SIMD lane, and the neighbors are broadcast to all lanes one at a time, so nothing is
//! gathered. Lengths are in units of the longest cutoff.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};
use glam::Vec3A;
use meniscus_kernels::layout::{
    CoulombParams, FEW_COULOMB_COEFFS, LennardJones, NARROW_SPECIES_MASK, SwitchParams,
};

use super::lists::{AtomForce, LaneCoefficients, TilePairForces, TileScratch};
use super::simd::{coulomb, lennard_jones, switched};
use crate::neighbor::{FAR_AWAY, MD_CLUSTER_SIZE, Tile};

/// Lennard-Jones between any species, plus Coulomb. Neighbors of a species that has no pair potential, such
/// as water's hydrogen, are listed apart and skip the Lennard-Jones part.
///
/// It is for up to 64 species. It stages every species' coefficients for each cluster, which would cost more
/// than the pairs do if there were hundreds.
pub(crate) struct ClusterPairStyle<'a, const SWITCHED: bool> {
    pub pairs: &'a [LennardJones],
    pub species: usize,
    pub coulomb: CoulombParams,
    /// It applies only if `SWITCHED`.
    pub switch: SwitchParams,
}

/// The running force, energy and virial of a cluster's atoms, one in each lane.
struct ClusterSums<S: Simd> {
    /// The x, y, z and charge of the cluster's atoms.
    own: [f32x16<S>; 4],
    force: [f32x16<S>; 3],
    energy: f32x16<S>,
    /// The two parts of `energy`.
    lj_energy: f32x16<S>,
    coulomb_energy: f32x16<S>,
    virial: [f32x16<S>; 6],
}

impl<S: Simd> ClusterSums<S> {
    /// Adds the interactions with one neighbor. `lj` is indexed by the neighbor's species, and is `None` if
    /// the neighbor has only a charge. `excluded` has a bit for each lane whose pair with it is an exclusion.
    #[inline(always)]
    fn add<const MEASURED: bool>(
        &mut self,
        (coulomb_params, switch): (&CoulombParams, Option<&SwitchParams>),
        other: &[f32; 4],
        lj: Option<&[LaneCoefficients]>,
        excluded: Option<u16>,
    ) {
        let ([x, y, z, charges], word, simd) = (self.own, other[3].to_bits(), self.energy.simd);
        let (dx, dy, dz) = (x - other[0], y - other[1], z - other[2]);
        let mut r2 = dz.mul_add(dz, dy.mul_add(dy, dx * dx));
        if let Some(lanes) = excluded {
            r2 = mask32x16::from_bitmask(simd, lanes.into()).select(f32x16::splat(simd, FAR_AWAY), r2);
        }
        let mut term = coulomb::<S, _, MEASURED, FEW_COULOMB_COEFFS>(
            simd,
            r2,
            coulomb_params,
            charges * f32::from_bits(word & !NARROW_SPECIES_MASK),
        );
        if MEASURED {
            self.coulomb_energy += term.energy;
        }
        if let Some(lj) = lj {
            let ([a, b, c, _, e, f], load) = (
                &lj[(word & NARROW_SPECIES_MASK) as usize],
                #[inline(always)]
                |lanes: &[f32; MD_CLUSTER_SIZE]| f32x16::from_slice(simd, lanes),
            );
            let mut lj = lennard_jones::<S, _, MEASURED, false>(
                simd,
                r2,
                [load(a), load(b), load(c), r2],
                [load(e), load(f), r2, r2],
            );
            if let Some(switch) = switch {
                lj = switched(simd, lj, r2, [load(a), load(b)], switch);
            }
            term.energy += lj.energy;
            term.force_over_r += lj.force_over_r;
            if MEASURED {
                self.lj_energy += lj.energy;
            }
        }
        let (factor, [fx, fy, fz]) = (term.force_over_r, self.force);
        self.force = [dx.mul_add(factor, fx), dy.mul_add(factor, fy), dz.mul_add(factor, fz)];
        if MEASURED {
            self.energy += term.energy;
            for (sum, product) in
                self.virial.iter_mut().zip([dx * dx, dy * dy, dz * dz, dx * dy, dx * dz, dy * dz])
            {
                *sum = product.mul_add(factor, *sum);
            }
        }
    }
}

impl<const SWITCHED: bool> TilePairForces for ClusterPairStyle<'_, SWITCHED> {
    #[inline(always)]
    fn compute<S: Simd, const MEASURED: bool>(
        &self,
        simd: S,
        tile: &Tile,
        TileScratch { halo, atom_forces, coefficients }: &mut TileScratch,
    ) {
        coefficients.resize(self.species, LaneCoefficients::default());
        let (coulomb_params, halo_atom) = (
            self.coulomb,
            #[inline(always)]
            |slot: &u16| &halo.0[usize::from(*slot)],
        );
        let switch = self.switch;
        let params = (&coulomb_params, SWITCHED.then_some(&switch));
        for (members, list) in tile.clusters.each() {
            // The unused lanes of a short cluster sit beyond the cutoff of every neighbor.
            let mut own = [
                [-FAR_AWAY; MD_CLUSTER_SIZE],
                [-FAR_AWAY; MD_CLUSTER_SIZE],
                [-FAR_AWAY; MD_CLUSTER_SIZE],
                [0.0; MD_CLUSTER_SIZE],
            ];
            for (lane, &[x, y, z, word]) in members.iter().map(|member| halo_atom(&member.slot)).enumerate() {
                (own[0][lane], own[1][lane], own[2][lane]) = (x, y, z);
                own[3][lane] = f32::from_bits(word.to_bits() & !NARROW_SPECIES_MASK);
                let row = &self.pairs[(word.to_bits() & NARROW_SPECIES_MASK) as usize * self.species..];
                for (lanes, pair) in coefficients.iter_mut().zip(row) {
                    lanes
                        .iter_mut()
                        .zip(bytemuck::cast::<_, [f32; 8]>(*pair))
                        .for_each(|(lanes, value)| lanes[lane] = value);
                }
            }
            let (zero, load) = (
                f32x16::splat(simd, 0.0),
                #[inline(always)]
                |k: usize| f32x16::from_slice(simd, &own[k]),
            );
            let mut sums = ClusterSums {
                own: [load(0), load(1), load(2), load(3)],
                force: [zero; 3],
                energy: zero,
                lj_energy: zero,
                coulomb_energy: zero,
                virial: [zero; 6],
            };
            for slot in list.charge_only {
                sums.add::<MEASURED>(params, halo_atom(slot), None, None);
            }
            for slot in list.others {
                sums.add::<MEASURED>(params, halo_atom(slot), Some(coefficients), None);
            }
            for [slot, excluded] in list.masked {
                sums.add::<MEASURED>(params, halo_atom(slot), Some(coefficients), Some(*excluded));
            }
            let force = sums.force.map(|sum| sum.to_array());
            let virial = sums.virial.map(|sum| sum.to_array());
            let [energy, lj_energy, coulomb_energy] =
                [sums.energy, sums.lj_energy, sums.coulomb_energy].map(|sum| sum.to_array());
            for (lane, member) in members.iter().enumerate() {
                atom_forces[member.rank as usize] = AtomForce {
                    force: Vec3A::from(force.map(|sum| sum[lane])),
                    energy: energy[lane],
                    lj_energy: lj_energy[lane],
                    coulomb_energy: coulomb_energy[lane],
                    virial: virial.map(|sum| sum[lane]),
                };
            }
        }
    }
}
