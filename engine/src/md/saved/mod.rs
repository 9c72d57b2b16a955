//! The molecular solver's part of a checkpoint.
//!
//! [`SavedMd`] holds it, with its keys here and in `forms.rs`. `resume.rs` moves it out of and into a solver,
//! and `first_release.rs` converts one that version 0.1.0 wrote.

mod first_release;
mod forms;
mod resume;

use std::ops::Range;
use std::sync::Arc;

use glam::{DMat3, DVec3, Vec3};
use meniscus_kernels::layout::{AtomKind, IntegratorParams, Position, StepState};
use serde::{Deserialize, Serialize};

use super::analysis::record::AnalysisRecord;
use super::clock::StageClock;
use super::counts::countable_kinds;
use super::integrate::compressibility::PressureCoupling;
use super::integrate::frozen::FrozenSolids;
use super::integrate::minimizer::Minimizer;
use super::integrate::tool::MdTool;
use super::topology::{
    BondedKind, MoleculeBlock, MoleculeTemplate, SpecialScaling, SpeciesDefaults, SystemTopology, Topology,
};
use crate::base::statistics::BlockAverages;
use crate::base::units::Units;
use crate::io::checkpoint::SavedParticles;
use crate::io::checkpoint::form::As;
use crate::io::checkpoint::shared::{by_id, by_rank};
use crate::io::structure::{AtomType, Structure};
use crate::ranks::Ranks;
use forms::{
    SavedAnalysisRecord, SavedFrozenSolids, SavedIntegrator, SavedMdTool, SavedMinimizer,
    SavedPressureCoupling, SavedSpecialScaling, SavedStageClock, SavedStepState, SavedTopology, SavedUnits,
};

/// Everything that changes during a molecular run.
#[derive(Serialize, Deserialize)]
pub struct SavedMd {
    #[serde(rename = "particles")]
    particles: SavedParticles,
    /// The id of each fill's first atom.
    #[serde(rename = "firsts")]
    fill_starts: Vec<usize>,
    #[serde(rename = "motion", with = "As::<SavedIntegrator>")]
    integrator: IntegratorParams,
    #[serde(rename = "progress", with = "As::<SavedStepState>")]
    step_state: StepState,
    #[serde(rename = "clock", with = "As::<SavedStageClock>")]
    clock: StageClock,
    #[serde(rename = "minimizer", with = "As::<Option<SavedMinimizer>>")]
    minimizer: Option<Minimizer>,
    #[serde(rename = "hand", with = "As::<Option<SavedMdTool>>")]
    tool: Option<MdTool>,
    #[serde(rename = "gravity")]
    gravity: DVec3,
    /// The kT that a command has set, if any.
    #[serde(rename = "held_temperature")]
    held_temperature: Option<f64>,
    /// By stage and then by analysis.
    #[serde(rename = "records", with = "As::<Vec<Vec<SavedAnalysisRecord>>>")]
    records: Vec<Vec<AnalysisRecord>>,
    #[serde(rename = "marks", with = "by_id")]
    msd_origins: Vec<[i64; 3]>,
    #[serde(rename = "outline")]
    system: SavedSystem,
    #[serde(rename = "reports_volume", default)]
    reports_volume: bool,
    /// `None` only in a checkpoint of version 0.1.0, which is how those are recognized.
    #[serde(rename = "box_state", default)]
    barostat: Option<SavedBarostat>,
    /// The strains of the current stage, and those of all stages together.
    #[serde(rename = "strains", default)]
    strains: [[f64; 6]; 2],
}

#[derive(Serialize, Deserialize)]
struct SavedBarostat {
    #[serde(rename = "coupling", with = "As::<Option<SavedPressureCoupling>>")]
    coupling: Option<PressureCoupling>,
    #[serde(rename = "solids", with = "As::<SavedFrozenSolids>")]
    frozen_solids: FrozenSolids,
    #[serde(rename = "deviations", with = "As::<Vec<BlockAverages>>")]
    deviations: Vec<BlockAverages>,
}

/// The box, and what another scene needs to import these atoms without their own scene.
#[derive(Serialize, Deserialize)]
struct SavedSystem {
    #[serde(rename = "units", with = "As::<SavedUnits>")]
    units: Units,
    /// Each species's name and mass.
    #[serde(rename = "species")]
    species: Vec<(String, f64)>,
    /// Each species's charge, and its σ and ε.
    #[serde(rename = "parameters", default)]
    parameters: Vec<(f64, Option<[f64; 2]>)>,
    /// Each template's topology, with the ids over which it repeats.
    #[serde(rename = "molecules", default, with = "As::<Vec<(Range<usize>, SavedTopology)>>")]
    molecules: Vec<(Range<usize>, Topology)>,
    #[serde(rename = "shares", default, with = "As::<SavedSpecialScaling>")]
    pair_scaling: SpecialScaling,
    #[serde(rename = "origin")]
    origin: DVec3,
    /// `None` if the box has no size.
    #[serde(rename = "cell")]
    cell: Option<DMat3>,
    #[serde(rename = "periodic")]
    periodic: [bool; 3],
    /// The velocities at the time of the positions, in the order of the saved columns.
    #[serde(rename = "velocities", with = "by_rank")]
    velocities: Vec<[f32; 3]>,
}

impl SavedMd {
    /// The step, and the stage that it belongs to.
    pub fn step_and_stage(&self) -> (u64, usize) {
        (self.step_state.step, self.clock.stage.unwrap_or(0))
    }

    pub(crate) fn particle_count(&self) -> u64 {
        self.particles.positions.len() as u64
    }

    /// Whether all lengths agree and all indices are in range.
    /// Of the part of one rank among several, only the columns can be checked.
    pub(crate) fn is_consistent(&self, is_whole: bool) -> bool {
        let particles = &self.particles;
        let count = particles.positions.len();
        let mut unseen_ids = vec![true; count];
        let has_columns = particles.is_consistent(false)
            && self.system.velocities.len() == count
            && particles.positions.iter().all(|position| position.species() < self.system.species.len());
        if !is_whole {
            return has_columns;
        }
        has_columns
            && self.system.molecules.iter().all(|(ids, topology)| {
                topology.has_valid_indices()
                    && !ids.is_empty()
                    && ids.end <= count
                    && ids.len().is_multiple_of(topology.charges.len())
            })
            && self.msd_origins.len().is_multiple_of(count)
            && self.barostat.as_ref().is_none_or(|barostat| barostat.frozen_solids.is_consistent())
            && self.minimizer.as_ref().is_none_or(|minimizer| minimizer.velocities.len() == count)
            && particles
                .velocities
                .iter()
                .all(|stored| unseen_ids.get_mut(stored.id as usize).is_some_and(std::mem::take))
    }

    /// By id, on a single rank.
    fn kinds(&self, ranks: &Ranks) -> Vec<AtomKind> {
        countable_kinds(ranks, &self.particles.positions, &self.particles.velocities)
    }

    pub(crate) fn species_names(&self) -> impl Iterator<Item = &str> {
        self.system.species.iter().map(|(name, _)| name.as_str())
    }

    /// The molecules, and each atom's species by id.
    pub(crate) fn molecules(&self) -> (SystemTopology, Vec<u32>) {
        let SavedSystem { species, parameters, molecules, .. } = &self.system;
        let species_of: Vec<_> =
            self.kinds(&Ranks::default()).into_iter().map(|kind| kind.species() as u32).collect();
        let block = |(ids, topology): (Range<usize>, Topology)| {
            let first_copy = &species_of[ids.start..][..topology.charges.len()];
            let mut masses: Vec<_> = first_copy.iter().map(|&own| species[own as usize].1).collect();
            topology.sites.iter().for_each(|site| masses[site.atom as usize] = 0.0);
            Some(MoleculeBlock { ids, template: Arc::new(MoleculeTemplate::new(topology, masses).ok()?) })
        };
        let defaults = |(index, &(_, mass)): (usize, &(String, f64))| SpeciesDefaults {
            mass,
            charge: parameters.get(index).map_or(0.0, |&(charge, _)| charge),
        };
        let topology = SystemTopology {
            blocks: molecules.iter().cloned().filter_map(block).collect(),
            species: species.iter().enumerate().map(defaults).collect(),
        };
        (topology, species_of)
    }

    /// The atoms as an imported file would give them, in the units of their scene.
    pub fn into_structure(self) -> Structure {
        let (molecules, type_of) = self.molecules();
        let mut order = vec![0; type_of.len()];
        (0..).zip(&self.particles.velocities).for_each(|(index, stored)| order[stored.id as usize] = index);
        let topology =
            if molecules.is_neutral_atomic() { Topology::default() } else { molecules.flattened(&type_of) };
        self.structure_of(&order, topology)
    }

    /// The same for one rank's part of a checkpoint. Its atoms are not sorted, and so have ids.
    pub(crate) fn into_part(self, ranks: &Ranks) -> Structure {
        let Self { particles, system: SavedSystem { molecules, parameters, .. }, .. } = &self;
        let ids: Vec<u64> = particles.velocities.iter().map(|stored| stored.id.into()).collect();
        let charge = |(&id, position): (&u64, &Position)| match molecules
            .iter()
            .find(|block| block.0.contains(&(id as usize)))
        {
            Some((ids, own)) => {
                own.charges.get((id as usize - ids.start) % own.charges.len().max(1)).copied()
            }
            None => parameters.get(position.species()).map(|&(charge, _)| charge),
        };
        let charges = ids.iter().zip(&particles.positions).map(|atom| charge(atom).unwrap_or(0.0)).collect();
        let has_skipped_terms = molecules.iter().any(|(_, topology)| !topology.terms.is_empty());
        let structure = self.structure_of(&Vec::from_iter(0..ids.len()), Topology::with_charges(charges));
        Structure { ranks: ranks.clone(), ids, has_skipped_terms, ..structure }
    }

    /// The atoms with these indices.
    fn structure_of(self, order: &[usize], topology: Topology) -> Structure {
        let Self { particles, system, .. } = self;
        let wrap = |&k: &usize| particles.mapping.to_box(particles.positions[k].fixed, particles.images[k]);
        let (positions, images) = order.iter().map(wrap).unzip();
        let atom_type = |(index, (name, mass)): (usize, _)| AtomType {
            name,
            mass: Some(mass),
            is_virtual_site: mass == 0.0,
            lennard_jones: system.parameters.get(index).and_then(|&(_, lennard_jones)| lennard_jones),
            ..AtomType::default()
        };
        Structure {
            types: system.species.into_iter().enumerate().map(atom_type).collect(),
            type_of: order.iter().map(|&k| particles.positions[k].species() as u32).collect(),
            bond_count: topology.count(BondedKind::Bond) as u64,
            topology,
            special_bond_factors: system.pair_scaling,
            velocities: order.iter().map(|&k| Vec3::from(system.velocities[k]).as_dvec3()).collect(),
            frozen: order.iter().map(|&k| AtomKind(particles.positions[k].kind).is_always_frozen()).collect(),
            units: Some(if system.units == Units::Reduced { "lj" } else { "physical" }.into()),
            periodic: Some(system.periodic),
            frame_count: 1,
            origin: system.origin,
            cell: system.cell,
            positions,
            images,
            ..Structure::default()
        }
    }
}
