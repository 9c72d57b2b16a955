//! The loads on a bunch of charged atoms, each in a lane. See `neighbor/bunches.rs`.

use fearless_simd::{f32x16, mask32x16, prelude::*};
use glam::Vec3A;
use meniscus_kernels::layout::LennardJones;
use meniscus_kernels::layout::molecule::{Coulomb, FEW_TERMS, SPECIES_BITS};

use super::law::{coulomb, lennard_jones};
use super::pass::{Lister, Load, Workspace};
use crate::neighbor::{BUNCH, FAR_AWAY, Tile};

/// Lennard-Jones between any species, and Coulomb's law. Simple neighbors have only the second.
pub(super) struct Bunched<'a> {
    pub pairs: &'a [LennardJones],
    pub species: usize,
    pub coulomb: Coulomb,
}

/// By the neighbor's species: the first six fields of [`LennardJones`], for each lane.
pub(super) type Coefficients = [[f32; BUNCH]; 6];

struct Sums<S: Simd> {
    /// The bunch's places and charges.
    own: [f32x16<S>; 4],
    force: [f32x16<S>; 3],
    energy: f32x16<S>,
    virial: [f32x16<S>; 6],
}

impl<S: Simd> Sums<S> {
    #[inline(always)]
    fn add<const MEASURED: bool>(
        &mut self,
        law: &Coulomb,
        other: &[f32; 4],
        near: Option<&[Coefficients]>,
        barred: Option<u16>,
    ) {
        let ([x, y, z, charges], word, simd) = (self.own, other[3].to_bits(), self.energy.simd);
        let (dx, dy, dz) = (x - other[0], y - other[1], z - other[2]);
        let mut r2 = dz.mul_add(dz, dy.mul_add(dy, dx * dx));
        if let Some(lanes) = barred {
            r2 = mask32x16::from_bitmask(simd, lanes.into()).select(f32x16::splat(simd, FAR_AWAY), r2);
        }
        let mut term = coulomb::<S, _, MEASURED, FEW_TERMS>(
            simd,
            r2,
            law,
            charges * f32::from_bits(word & !SPECIES_BITS),
        );
        if let Some(near) = near {
            let ([a, b, c, _, e, f], load) = (
                &near[(word & SPECIES_BITS) as usize],
                #[inline(always)]
                |lanes: &[f32; BUNCH]| f32x16::from_slice(simd, lanes),
            );
            let near = lennard_jones::<S, _, MEASURED, false>(
                simd,
                r2,
                [load(a), load(b), load(c), r2],
                [load(e), load(f), r2, r2],
            );
            (term.energy, term.force_over_r) =
                (term.energy + near.energy, term.force_over_r + near.force_over_r);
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

impl Lister for Bunched<'_> {
    #[inline(always)]
    fn add_up<S: Simd, const MEASURED: bool>(
        &self,
        simd: S,
        tile: &Tile,
        Workspace { halo, loads, coefficients }: &mut Workspace,
    ) {
        coefficients.resize(self.species, Coefficients::default());
        let (law, staged) = (
            self.coulomb,
            #[inline(always)]
            |slot: &u16| &halo.0[usize::from(*slot)],
        );
        for (members, list) in tile.bunches.each() {
            let mut own = [[-FAR_AWAY; BUNCH], [-FAR_AWAY; BUNCH], [-FAR_AWAY; BUNCH], [0.0; BUNCH]];
            for (lane, &[x, y, z, word]) in members.iter().map(|member| staged(&member.slot)).enumerate() {
                (own[0][lane], own[1][lane], own[2][lane]) = (x, y, z);
                own[3][lane] = f32::from_bits(word.to_bits() & !SPECIES_BITS);
                let row = &self.pairs[(word.to_bits() & SPECIES_BITS) as usize * self.species..];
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
            let mut sums = Sums {
                own: [load(0), load(1), load(2), load(3)],
                force: [zero; 3],
                energy: zero,
                virial: [zero; 6],
            };
            for slot in list.simple {
                sums.add::<MEASURED>(&law, staged(slot), None, None);
            }
            for slot in list.others {
                sums.add::<MEASURED>(&law, staged(slot), Some(coefficients), None);
            }
            for [slot, barred] in list.partial {
                sums.add::<MEASURED>(&law, staged(slot), Some(coefficients), Some(*barred));
            }
            let (force, energy, virial) = (
                sums.force.map(|sum| sum.to_array()),
                sums.energy.to_array(),
                sums.virial.map(|sum| sum.to_array()),
            );
            for (lane, member) in members.iter().enumerate() {
                loads[member.rank as usize] = Load {
                    force: Vec3A::from(force.map(|sum| sum[lane])),
                    energy: energy[lane],
                    virial: virial.map(|sum| sum[lane]),
                };
            }
        }
    }
}
