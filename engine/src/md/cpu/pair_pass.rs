//! The pair term on the CPU: picks the loop for the system's pair style, and runs it over every tile.
//! Without bonds or charges, the atoms are integrated or measured within this pass.

use fearless_simd::{Level, dispatch};
use meniscus_kernels::layout::{COULOMB_COEFFS, FEW_COULOMB_COEFFS, PairForces, PairStyle};
use rayon::prelude::*;

use super::tile_pass::TilePass;
use crate::md::forces::pair::cluster::ClusterPairStyle;
use crate::md::forces::pair::lists::{TilePairForces, TileScratch};
use crate::md::forces::pair::simd::{
    MixedLj, SimdPairStyle, SwitchedLj, TabulatedPair, UniformLj, WithCoulomb,
};
use crate::md::reductions::MdReductions;
use crate::neighbor::{PerThread, Tile};

/// A smaller system stays on one thread: waking another takes as long as a few hundred atoms do.
const FEWEST_ATOMS_FOR_THREADS: usize = 400;

pub(super) struct PairPass<'a, const MEASURED: bool> {
    pub tile_pass: TilePass<'a>,
    pub tiles: &'a [Tile],
    /// Whether the tiles have cluster lists instead of a list for each atom.
    pub uses_clusters: bool,
    pub scratch: &'a PerThread<TileScratch>,
    /// Receives the sums of each tile.
    pub reductions: &'a mut Vec<MdReductions>,
}

impl<const MEASURED: bool> PairPass<'_, MEASURED> {
    pub(super) fn run(self) {
        let PairForces { ref style, species, coulomb, switch, .. } = self.tile_pass.force_field.pair;
        match (style, style.is_force_shifted()) {
            (PairStyle::Uniform(pair), false) => self.run_with(&UniformLj::<false>(*pair)),
            (PairStyle::Uniform(pair), true) => self.run_with(&UniformLj::<true>(*pair)),
            (PairStyle::Mixed(pairs), true) => self.run_with(&MixedLj::<true> { pairs, species }),
            (PairStyle::Mixed(pairs), false) if let Some(switch) = switch => match coulomb
                .filter(|_| self.uses_clusters)
            {
                Some(coulomb) => self.run_with(&ClusterPairStyle::<true> { pairs, species, coulomb, switch }),
                None => self.run_with_coulomb::<_, COULOMB_COEFFS>(&SwitchedLj { pairs, species, switch }),
            },
            (PairStyle::Mixed(pairs), false) if self.tile_pass.force_field.pair.needs_all_coeffs() => {
                self.run_with_coulomb::<_, COULOMB_COEFFS>(&MixedLj::<false> { pairs, species })
            }
            (PairStyle::Mixed(pairs), false) => match coulomb.filter(|_| self.uses_clusters) {
                Some(coulomb) => self.run_with(&ClusterPairStyle::<false> {
                    pairs,
                    species,
                    coulomb,
                    switch: Default::default(),
                }),
                None => self.run_with_coulomb::<_, FEW_COULOMB_COEFFS>(&MixedLj::<false> { pairs, species }),
            },
            (PairStyle::Tabulated { table_refs, intervals }, _) => {
                self.run_with_coulomb::<_, COULOMB_COEFFS>(&TabulatedPair { table_refs, intervals, species })
            }
        }
    }

    /// Runs the style `base`, with real-space Coulomb if the system has charges.
    fn run_with_coulomb<Base: SimdPairStyle, const COEFFS: usize>(self, base: &Base) {
        let PairForces { coulomb, charge_only_species, .. } = self.tile_pass.force_field.pair;
        match coulomb {
            Some(coulomb) => self.run_with(&WithCoulomb::<_, COEFFS> { base, coulomb, charge_only_species }),
            None => self.run_with(base),
        }
    }

    fn run_with(self, style: &impl TilePairForces) {
        let Self { tile_pass, tiles, scratch, reductions, .. } = self;
        let level = Level::new();
        let grain = if tile_pass.positions.len() < FEWEST_ATOMS_FOR_THREADS { usize::MAX } else { 1 };
        let sums = tiles.par_iter().with_min_len(grain).map(|tile| {
            let scratch = &mut *scratch.get();
            // SAFETY: the tiles are a partition, and each is visited once.
            dispatch!(level, simd => unsafe { tile_pass.run::<_, MEASURED>(simd, style, tile, scratch) })
        });
        sums.collect_into_vec(reductions);
    }
}
