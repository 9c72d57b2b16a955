//! The pair term on the CPU: picks the loop for the system's pair style, and runs it over every tile.
//! Without bonds or charges, the atoms are integrated or measured within this pass.

use fearless_simd::{Level, dispatch};
use glam::Vec3A;
use meniscus_kernels::layout::{
    COULOMB_COEFFS, EnergyTerm, FEW_COULOMB_COEFFS, LennardJones, PairForces, PairStyle,
};
use rayon::prelude::*;

use super::tile_pass::TilePass;
use crate::md::forces::pair::cluster::{ClusterPairStyle, PairSums};
use crate::md::forces::pair::lists::{AtomForce, TileScratch, tile_pair_forces};
use crate::md::forces::pair::simd::{
    MixedLj, SimdPairStyle, SwitchedLj, TabulatedPair, UniformLj, WithCoulomb,
};
use crate::md::reductions::MdReductions;
use crate::neighbor::{HaloCopies, Part, PerThread, Tile};

/// A smaller system stays on one thread: waking another takes as long as a few hundred atoms do.
const FEWEST_ATOMS_FOR_THREADS: usize = 400;

/// With fewer neighbors per atom, most of the pairs in a cluster list would lie beyond the cutoff.
const FEWEST_NEIGHBORS_FOR_CLUSTERS: f64 = 100.0;

/// Whether there is a loop over cluster lists for these forces, and it is the faster one. For Lennard-Jones
/// alone it would be no faster with AVX-512, and a fifth slower with AVX2.
pub(super) fn suits_clusters(pair: &PairForces, neighbors: f64) -> bool {
    pair.coulomb.is_some_and(|coulomb| coulomb.packing.is_narrow())
        && matches!(pair.style, PairStyle::Mixed(_))
        && !pair.style.is_force_shifted()
        && !pair.needs_all_coeffs()
        && neighbors > FEWEST_NEIGHBORS_FOR_CLUSTERS
}

/// What the cluster lists of one tile add up to.
#[derive(Default)]
pub(super) struct TileForces {
    /// The force and the energy, by halo slot.
    by_slot: Vec<[f32; 4]>,
    sums: PairSums,
}

pub(super) struct PairPass<'a, const MEASURED: bool> {
    pub tile_pass: TilePass<'a>,
    pub tiles: &'a [Tile],
    /// The part that those tiles are.
    pub part: Part<'a>,
    /// Present if the tiles have cluster lists instead of a list for each atom.
    pub halo_copies: Option<&'a HaloCopies>,
    /// Scratch space for cluster lists: by tile, what it has summed.
    pub tile_forces: &'a mut Vec<TileForces>,
    pub scratch: &'a PerThread<TileScratch>,
    /// Receives the sums of each tile.
    pub reductions: &'a mut Vec<MdReductions>,
}

impl<const MEASURED: bool> PairPass<'_, MEASURED> {
    pub(super) fn run(self) {
        let PairForces { ref style, species, switch, .. } = self.tile_pass.force_field.pair;
        match (style, style.is_force_shifted()) {
            _ if self.tile_pass.force_field.skips_pairs => self.run_without_pairs(),
            (PairStyle::Mixed(pairs), _) if let Some(copies) = self.halo_copies => {
                self.run_with_clusters(copies, pairs)
            }
            (PairStyle::Uniform(pair), false) => self.run_with(&UniformLj::<false>(*pair)),
            (PairStyle::Uniform(pair), true) => self.run_with(&UniformLj::<true>(*pair)),
            (PairStyle::Mixed(pairs), true) => self.run_with(&MixedLj::<true> { pairs, species }),
            (PairStyle::Mixed(pairs), false) if let Some(switch) = switch => {
                self.run_with_coulomb::<_, COULOMB_COEFFS>(&SwitchedLj { pairs, species, switch })
            }
            (PairStyle::Mixed(pairs), false) if self.tile_pass.force_field.pair.needs_all_coeffs() => {
                self.run_with_coulomb::<_, COULOMB_COEFFS>(&MixedLj::<false> { pairs, species })
            }
            (PairStyle::Mixed(pairs), false) => {
                self.run_with_coulomb::<_, FEW_COULOMB_COEFFS>(&MixedLj::<false> { pairs, species })
            }
            (PairStyle::Tabulated { table_refs, intervals }, _) => {
                self.run_with_coulomb::<_, COULOMB_COEFFS>(&TabulatedPair { table_refs, intervals, species })
            }
        }
    }

    fn run_without_pairs(self) {
        let grain = self.grain();
        let Self { tile_pass, tiles, scratch, reductions, .. } = self;
        let sums = tiles.par_iter().with_min_len(grain).map(|tile| {
            // Nothing else writes these, so they stay zero.
            let atom_forces = &mut scratch.get().atom_forces;
            atom_forces.resize(tile.lengths.len(), AtomForce::default());
            // SAFETY: the tiles are a partition, and each is visited once.
            unsafe { tile_pass.finish::<MEASURED>(tile, atom_forces) }
        });
        sums.collect_into_vec(reductions);
    }

    /// Sums each tile's forces by halo slot, and then each atom's over its slots in all tiles.
    fn run_with_clusters(mut self, copies: &HaloCopies, pairs: &[LennardJones]) {
        let PairForces { species, charge_only_species, coulomb, switch, .. } =
            self.tile_pass.force_field.pair;
        let coulomb = coulomb.expect("only charged systems have cluster lists");
        match switch {
            Some(switch) => self.sum_by_slot(ClusterPairStyle::<true> {
                pairs,
                species,
                charge_only_species,
                coulomb,
                switch,
            }),
            None => self.sum_by_slot(ClusterPairStyle::<false> {
                pairs,
                species,
                charge_only_species,
                coulomb,
                switch: Default::default(),
            }),
        }
        let grain = self.grain();
        let Self { tile_pass, tiles, scratch, reductions, tile_forces, .. } = self;
        let sums = tiles.par_iter().zip(&*tile_forces).with_min_len(grain).map(|(tile, own)| {
            let TileScratch { halo_forces, atom_forces, .. } = &mut *scratch.get();
            atom_forces.clear();
            for run in &tile.own {
                let sums = &mut halo_forces.0[..run.slots().len()];
                sums.fill([0.0; 4]);
                copies.for_each(run.particles(), |other, slots, offset| {
                    let parts = tile_forces[other].by_slot[slots].as_flattened();
                    sums[offset..]
                        .as_flattened_mut()
                        .iter_mut()
                        .zip(parts)
                        .for_each(|(sum, part)| *sum += part);
                });
                atom_forces.extend(sums.iter().map(|&sum| AtomForce {
                    force: Vec3A::from_vec4(sum.into()),
                    energy: sum[3],
                    ..AtomForce::default()
                }));
            }
            // SAFETY: the tiles are a partition, and each is visited once.
            let mut reductions = unsafe { tile_pass.finish::<MEASURED>(tile, atom_forces) };
            reductions.totals.energies[EnergyTerm::Lj as usize] += own.sums.lj_energy;
            reductions.totals.energies[EnergyTerm::Coulomb as usize] += own.sums.coulomb_energy;
            reductions.totals.virial.iter_mut().zip(own.sums.virial).for_each(|(sum, part)| *sum += part);
            reductions
        });
        sums.collect_into_vec(reductions);
    }

    fn sum_by_slot<const SWITCHED: bool>(&mut self, style: ClusterPairStyle<SWITCHED>) {
        let grain = self.grain();
        self.tile_forces.resize_with(self.tiles.len(), TileForces::default);
        self.tiles.par_iter().zip(&mut *self.tile_forces).with_min_len(grain).for_each(|(tile, forces)| {
            let TileScratch { halo, halo_forces, .. } = &mut *self.scratch.get();
            self.tile_pass.stage::<MEASURED>(tile, halo);
            halo_forces.0[..tile.slots as usize].fill([0.0; 4]);
            forces.sums =
                dispatch!(Level::new(), simd => style.compute::<_, MEASURED>(simd, tile, halo, halo_forces));
            halo_forces.0[..tile.slots as usize].clone_into(&mut forces.by_slot);
        });
    }

    /// The fewest tiles that are worth handing to another thread.
    fn grain(&self) -> usize {
        if self.tile_pass.positions.len() < FEWEST_ATOMS_FOR_THREADS { usize::MAX } else { 1 }
    }

    /// Runs the style `base`, with real-space Coulomb if the system has charges.
    fn run_with_coulomb<Base: SimdPairStyle, const COEFFS: usize>(self, base: &Base) {
        let PairForces { coulomb, charge_only_species, .. } = self.tile_pass.force_field.pair;
        match coulomb {
            Some(coulomb) => self.run_with(&WithCoulomb::<_, COEFFS> { base, coulomb, charge_only_species }),
            None => self.run_with(base),
        }
    }

    fn run_with(self, style: &impl SimdPairStyle) {
        let grain = self.grain();
        let Self { tile_pass, tiles, part, scratch, reductions, .. } = self;
        let sums = tiles.par_iter().with_min_len(grain).map(|tile| {
            part.poll();
            let scratch = &mut *scratch.get();
            tile_pass.stage::<MEASURED>(tile, &mut scratch.halo);
            dispatch!(Level::new(), simd => tile_pair_forces::<_, MEASURED>(simd, style, tile, scratch));
            // SAFETY: the tiles are a partition, and each is visited once.
            unsafe { tile_pass.finish::<MEASURED>(tile, &scratch.atom_forces) }
        });
        sums.collect_into_vec(reductions);
    }
}
