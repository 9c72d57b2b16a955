//! Computes all forces on the CPU: pair forces in the style that the system uses, then bonded forces, then
//! PME. Without bonds or charges, the atoms are integrated or measured within the pair pass.

use std::time::Instant;

use fearless_simd::{Level, dispatch};
use meniscus_kernels::layout::molecule::{COULOMB_COEFFS, CoulombParams, FEW_COULOMB_COEFFS};
use meniscus_kernels::layout::{
    ForceParams, IntegratorParams, PairStyle, StepState, ThermostatDraw, Timings,
};
use rayon::prelude::*;

use super::molecules::{CpuMolecules, add_bonded};
use super::tile_pass::{TilePairForces, TilePass, TileScratch};
use crate::md::forces::pair::cluster::ClusterPairStyle;
use crate::md::forces::pair::simd::{MixedLj, SimdPairStyle, TabulatedPair, UniformLj, WithCoulomb};
use crate::md::integrate::verlet::{MdReductions, Verlet};
use crate::neighbor::{DisjointSlice, MdNeighborList, PerThread};

pub(super) struct ForcePass<'a, const MEASURED: bool> {
    pub neighbors: &'a mut MdNeighborList,
    pub forces: &'a ForceParams,
    pub molecules: Option<&'a mut CpuMolecules>,
    pub step_inputs: (&'a IntegratorParams, &'a StepState, ThermostatDraw),
    pub workspaces: &'a PerThread<TileScratch>,
    /// Scratch space for the partial sums of each tile or chunk.
    pub reductions: &'a mut Vec<MdReductions>,
    /// The sums of all passes so far.
    pub total: MdReductions,
}

impl<const MEASURED: bool> ForcePass<'_, MEASURED> {
    pub(super) fn run(&mut self) {
        let (species, style) = (self.forces.masses.len(), &self.forces.pair_style);
        match (style, style.is_force_shifted()) {
            (PairStyle::Uniform(pair), false) => self.add_pair_forces(&UniformLj::<false>(*pair)),
            (PairStyle::Uniform(pair), true) => self.add_pair_forces(&UniformLj::<true>(*pair)),
            (PairStyle::Mixed(pairs), true) => self.add_pair_forces(&MixedLj::<true> { pairs, species }),
            (PairStyle::Mixed(pairs), false) => {
                let base = MixedLj::<false> { pairs, species };
                match self.coulomb().filter(|_| self.neighbors.uses_clusters) {
                    Some(coulomb) => self.add_pair_forces(&ClusterPairStyle { pairs, species, coulomb }),
                    None => self.add_pairs_with_coulomb::<_, FEW_COULOMB_COEFFS>(&base),
                }
                self.add_bonded_and_pme(&base);
            }
            (PairStyle::Tabulated { table_refs: links, intervals }, _) => {
                let base = TabulatedPair { table_refs: links, intervals, species };
                self.add_pairs_with_coulomb::<_, COULOMB_COEFFS>(&base);
                self.add_bonded_and_pme(&base);
            }
        }
    }

    fn coulomb(&self) -> Option<CoulombParams> {
        self.molecules.as_ref()?.lookup.tables.coulomb
    }

    /// Adds the pair forces of `base`, with real-space Coulomb if the system has charges.
    fn add_pairs_with_coulomb<L: SimdPairStyle, const COEFFS: usize>(&mut self, base: &L) {
        match self
            .coulomb()
            .zip(self.molecules.as_ref().map(|molecules| molecules.lookup.tables.charge_only_species))
        {
            Some((coulomb, charge_only_species)) => {
                self.add_pair_forces(&WithCoulomb::<_, COEFFS> { base, coulomb, charge_only_species })
            }
            None => self.add_pair_forces(base),
        }
    }

    /// Adds the forces that do not come from the neighbor lists. `base` is the pair style without Coulomb,
    /// which scaled (1-4) pairs use.
    fn add_bonded_and_pme(&mut self, base: &impl SimdPairStyle) {
        let (MdNeighborList { cell_grid, columns, timings, .. }, Some(molecules)) =
            (&mut *self.neighbors, &mut self.molecules)
        else {
            return;
        };
        let (coordinates, cutoff) = (
            molecules.coordinates(cell_grid, &columns.positions, &columns.images),
            self.forces.external.cutoff,
        );
        let mut start = Instant::now();
        let mut phase_start =
            |phase| timings.end_phase(if MEASURED { Timings::MEASURING } else { phase }, &mut start);
        add_bonded::<MEASURED>(molecules, coordinates, (base, cutoff), self.reductions);
        self.total.add_all(self.reductions);
        phase_start(Timings::BONDS);
        if let Some(pme) = &mut molecules.pme {
            let reduced;
            (reduced, molecules.net_force_correction) = pme.add_forces(
                (coordinates, &molecules.lookup.charges, cutoff),
                &mut molecules.atom_forces,
                MEASURED,
                &mut phase_start,
            );
            self.total.add_all(&[reduced]);
            if MEASURED && molecules.lookup.tables.has_frozen_charges {
                let charges = &molecules.lookup.charges;
                self.total.add_all(&[pme.subtract_frozen(
                    coordinates,
                    charges,
                    cutoff,
                    &mut molecules.atom_forces,
                )]);
            }
        }
    }

    /// Runs a [`TilePass`] over every tile.
    fn add_pair_forces(&mut self, style: &impl TilePairForces) {
        let (
            MdNeighborList { cell_grid, columns, spare, reference_positions, tiles, timings, .. },
            phase_start,
        ) = (&mut *self.neighbors, &mut Instant::now());
        let ((integrator, step_state, thermostat_draw), forces_only) =
            (self.step_inputs, self.molecules.is_some());
        let (spare, charges) = match &mut self.molecules {
            Some(CpuMolecules { atom_forces, lookup, .. }) => (
                bytemuck::cast_slice_mut(atom_forces),
                lookup.tables.coulomb.as_ref().map(|style| (style, &lookup.charges[..])),
            ),
            None => (&mut spare[..], None),
        };
        let pass = TilePass {
            verlet: Verlet { cell_grid, integrator, step_state, thermostat_draw },
            forces: self.forces,
            charges,
            forces_only,
            positions: &columns.positions,
            images: &columns.images,
            reference_positions,
            velocities: DisjointSlice::new(&mut columns.velocities),
            spare: DisjointSlice::new(spare),
        };
        // A small system stays on one thread: waking another takes as long as a few hundred atoms do.
        let (level, workspaces, grain) =
            (Level::new(), self.workspaces, if reference_positions.len() < 400 { usize::MAX } else { 1 });
        let reductions = tiles.par_iter().with_min_len(grain).map(|tile| {
            let work = &mut *workspaces.get();
            // SAFETY: the tiles are a partition, and each is visited once.
            dispatch!(level, simd => unsafe { pass.run::<_, MEASURED>(simd, style, tile, work) })
        });
        reductions.collect_into_vec(self.reductions);
        self.total.add_all(self.reductions);
        timings.end_phase(if MEASURED { Timings::MEASURING } else { "forces" }, phase_start);
    }
}
