//! Saves a molecular run, and takes it up again.

use std::ops::Range;
use std::sync::Arc;

use glam::{DMat3, DVec3, Vec3, Vec3A};
use meniscus_kernels::layout::{IntegratorParams, StepState};
use rayon::ThreadPool;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::analysis::{AnalysisRecords, check_transport};
use super::backend::MdBackend;
use super::counts::AtomCounts;
use super::integrate::barostat::BarostatState;
use super::integrate::frozen::FrozenSolids;
use super::integrate::thermostat::on_step_velocity;
use super::integrate::tool::MdTool;
use super::migrate;
use super::model::MdModel;
use super::solver::{MdSolver, Minimizer, StageClock, stepper};
use super::topology::{
    BondedKind, MoleculeBlock, MoleculeTemplate, SpecialScaling, SystemTopology, Topology,
};
use crate::api::error::{Error, Result};
use crate::api::solver::{Halt, Solver};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::counted;
use crate::base::units::Units;
use crate::device::Device;
use crate::io::checkpoint::{SavedParticles, raw};
use crate::io::structure::{AtomType, Structure};

#[derive(Serialize, Deserialize)]
pub struct SavedMd {
    particles: SavedParticles,
    /// The id of each fill's first particle.
    firsts: Vec<usize>,
    motion: IntegratorParams,
    #[serde(rename = "progress")]
    step_and_stage: StepState,
    clock: StageClock,
    minimizer: Option<Minimizer>,
    #[serde(rename = "hand")]
    tool: Option<MdTool>,
    gravity: DVec3,
    held_temperature: Option<f64>,
    records: AnalysisRecords,
    #[serde(with = "raw")]
    #[serde(rename = "marks")]
    msd_origins: Vec<[i64; 3]>,
    outline: SavedSystem,
    #[serde(default)]
    reports_volume: bool,
    /// A checkpoint of the first release has none.
    #[serde(default)]
    box_state: Option<BarostatState>,
}

/// What another scene needs besides, to start from these atoms.
#[derive(Serialize, Deserialize)]
struct SavedSystem {
    units: Units,
    /// Each one's name and mass.
    species: Vec<(String, f64)>,
    /// By species: its charge, and its σ and ε.
    #[serde(default)]
    parameters: Vec<(f64, Option<[f64; 2]>)>,
    /// The ids over which each repeats.
    #[serde(default)]
    molecules: Vec<(Range<usize>, Topology)>,
    #[serde(default)]
    shares: SpecialScaling,
    origin: DVec3,
    cell: Option<DMat3>,
    periodic: [bool; 3],
    /// By index, at the time of the positions.
    #[serde(with = "raw")]
    velocities: Vec<[f32; 3]>,
}

impl SavedMd {
    pub fn step_and_stage(&self) -> (u64, usize) {
        (self.step_and_stage.step, self.clock.stage.unwrap_or(0))
    }

    pub(crate) fn particle_count(&self) -> u64 {
        self.particles.positions.len() as u64
    }

    /// Whether the first release saved it, with frozen atoms, whose pairs it counted in the energy and the pressure.
    pub fn counted_frozen_pairs(&self) -> bool {
        self.box_state.is_none() && self.particles.positions.iter().any(|position| position.is_frozen())
    }

    pub(crate) fn is_consistent(&self) -> bool {
        let (particles, count) = (&self.particles, self.particles.positions.len());
        let mut unseen = vec![true; count];
        particles.is_consistent(false)
            && self.outline.velocities.len() == count
            && self.outline.molecules.iter().all(|(ids, topology)| {
                topology.has_valid_indices()
                    && !ids.is_empty()
                    && ids.end <= count
                    && ids.len().is_multiple_of(topology.charges.len())
            })
            && self.msd_origins.len().is_multiple_of(count)
            && self.box_state.as_ref().is_none_or(|state| state.solids.is_consistent())
            && self.minimizer.as_ref().is_none_or(|minimizer| minimizer.velocities.len() == count)
            && particles.positions.iter().all(|position| position.species() < self.outline.species.len())
            && particles
                .velocities
                .iter()
                .all(|stored| unseen.get_mut(stored.id as usize).is_some_and(std::mem::take))
    }

    /// The molecules, and each atom's species by id.
    pub(crate) fn molecules(&self) -> (SystemTopology, Vec<u32>) {
        let mut species = vec![0; self.particles.positions.len()];
        for (position, stored) in self.particles.positions.iter().zip(&self.particles.velocities) {
            species[stored.id as usize] = position.species() as u32;
        }
        let piece = |(ids, topology)| {
            Some(MoleculeBlock { ids, template: Arc::new(MoleculeTemplate::new(topology).ok()?) })
        };
        let assembly = SystemTopology {
            blocks: self.outline.molecules.iter().cloned().filter_map(piece).collect(),
            species_charges: self.outline.parameters.iter().map(|own| own.0).collect(),
        };
        (assembly, species)
    }

    /// In the units of its scene.
    pub fn into_structure(self) -> Structure {
        let (assembly, type_of) = self.molecules();
        let SavedSystem { units, species, parameters, shares, origin, cell, periodic, velocities, .. } =
            self.outline;
        let particles = self.particles;
        let mut order = vec![0; velocities.len()];
        (0..).zip(&particles.velocities).for_each(|(index, stored)| order[stored.id as usize] = index);
        let locate = |&k: &usize| particles.mapping.to_box(particles.positions[k].fixed, particles.images[k]);
        let (positions, images) = order.iter().map(locate).unzip();
        let topology =
            if assembly.is_neutral_atomic() { Topology::default() } else { assembly.flattened(&type_of) };
        let kind = |(index, (name, mass))| AtomType {
            name,
            mass: Some(mass),
            lennard_jones: parameters.get(index).and_then(|own: &(f64, _)| own.1),
            ..AtomType::default()
        };
        Structure {
            types: species.into_iter().enumerate().map(kind).collect(),
            type_of,
            bond_count: topology.count(BondedKind::Bond) as u64,
            topology,
            special_bond_factors: shares,
            velocities: order.iter().map(|&k| Vec3::from(velocities[k]).as_dvec3()).collect(),
            frozen: order.iter().map(|&k| particles.positions[k].is_frozen()).collect(),
            units: Some(if units == Units::Reduced { "lj" } else { "physical" }.into()),
            periodic: Some(periodic),
            frame_count: 1,
            origin,
            cell,
            positions,
            images,
            ..Structure::default()
        }
    }

    /// The frozen solids as they were saved, or else as they are now if the model needs them for a barostat.
    fn solids(&self, model: &MdModel) -> FrozenSolids {
        if let Some(state) = self.box_state.as_ref().filter(|state| !state.solids.is_empty()) {
            return state.solids.clone();
        }
        let particles = &self.particles;
        let domain = model.domain.with_cell(self.outline.cell.unwrap_or(model.domain.cell));
        let frozen = (0..particles.positions.len())
            .filter(|&k| model.has_barostat() && particles.positions[k].is_frozen());
        let unwrapped = |k: usize| {
            let (point, image) = particles.mapping.to_box(particles.positions[k].fixed, particles.images[k]);
            (particles.velocities[k].id as usize, point + domain.cell * DVec3::from(image.map(f64::from)))
        };
        let mut atoms: Vec<_> = frozen.map(unwrapped).collect();
        atoms.sort_unstable_by_key(|atom| atom.0);
        FrozenSolids::find(model, &domain, atoms.into_iter())
    }

    /// Fits the model to the saved run, and checks the stages that have not begun as those of a new run are checked.
    /// Returns how the charges interact.
    pub(crate) fn prepare(
        &self,
        model: &mut MdModel,
        warnings: &mut Vec<String>,
    ) -> Result<Option<String>, Diagnostic> {
        warnings.extend(migrate::keep_coulomb_method(model, &self.particles.mapping));
        let first = self.clock.stage.map_or(0, |stage| stage + 1);
        check_transport(model, first)?;
        self.solids(model).check(model, first)?;
        Ok(model
            .electrostatics
            .map(|coulomb| coulomb.describe(&model.domain, &self.particles.mapping, model.units)))
    }

    /// A stepper that goes on to the same bits, if it is of the back end that was saved.
    fn rebuild_backend(
        &self,
        system: (&MdModel, &AtomCounts),
        device: Device,
        pool: &Arc<ThreadPool>,
    ) -> Result<Box<dyn MdBackend>> {
        let particles = &self.particles;
        let layout = (
            &particles.mapping,
            particles.occupancy,
            pool.install(|| particles.at_reference_positions(false)),
        );
        let mut stepper = stepper(system, layout, device, pool)?;
        stepper.restore_lists(&particles.list_state(), &particles.positions)?;
        stepper.set_gravity(self.gravity.as_vec3().into())?;
        if !self.msd_origins.is_empty() {
            stepper.set_msd_origins(&self.msd_origins)?;
        }
        Ok(stepper)
    }
}

impl MdSolver {
    pub(crate) fn resume(
        model: MdModel,
        memory: &SavedMd,
        device: Device,
        pool: Arc<ThreadPool>,
    ) -> Result<Self> {
        let ((step, stage), particles) = (memory.step_and_stage(), &memory.particles);
        let taken = step - memory.clock.start_step;
        if model.species.len() != memory.outline.species.len()
            || model.stages.get(stage).is_none_or(|stage| stage.steps < taken)
        {
            return Err(Error::input(format!(
                "stage.{stage} has taken {} already\nhelp: a stage can only be made longer than that",
                counted(taken, "step")
            )));
        }
        let mut kinds = vec![0; particles.positions.len()];
        particles
            .positions
            .iter()
            .zip(&particles.velocities)
            .for_each(|(position, stored)| kinds[stored.id as usize] = position.kind);
        let counts = AtomCounts::new(&model, &kinds, memory.firsts.clone());
        let stepper = memory.rebuild_backend((&model, &counts), device.clone(), &pool)?;
        let solids = memory.solids(&model);
        let mut solver = Self::with(
            model,
            counts,
            (particles.mapping.clone(), particles.occupancy, 0.0),
            (stepper, device),
            pool,
        );
        solver.load_state(memory);
        solver.box_state.solids = solids;
        if memory.box_state.is_none() {
            solver.migrate_from_first_release();
        }
        Ok(solver)
    }

    pub(crate) fn restore_state(&mut self, memory: &SavedMd, device: Device) -> Result<()> {
        self.backend = memory.rebuild_backend((&self.model, &self.counts), device.clone(), &self.pool)?;
        self.device = device;
        self.load_state(memory);
        Ok(())
    }

    fn load_state(&mut self, memory: &SavedMd) {
        (self.step_params, self.progress, self.clock) = (memory.motion, memory.step_and_stage, memory.clock);
        (self.minimizer, self.tool, self.failure) = (memory.minimizer.clone(), memory.tool.clone(), None);
        (self.model.gravity, self.records) = (memory.gravity, memory.records.clone());
        (self.mapping, self.occupancy) = (memory.particles.mapping.clone(), memory.particles.occupancy);
        self.model.domain =
            self.initial_domain.with_cell(memory.outline.cell.unwrap_or(self.initial_domain.cell));
        self.reports_volume = memory.reports_volume;
        self.box_state = memory.box_state.clone().unwrap_or_default();
        self.earlier_rebuilds = memory.particles.rebuilds.saturating_sub(self.backend.rebuilds());
        self.set_temperatures(None);
        self.set_temperatures(memory.held_temperature);
        // The stage may have been made longer. A minimisation that is over stays so.
        let stage = &self.model.stages[self.stage()];
        if self.clock.stage.is_some() && (!stage.minimizes() || self.minimizer.is_some()) {
            self.clock.end_step = self.clock.start_step + stage.steps;
        }
    }

    pub(crate) fn save_state(&mut self) -> Result<SavedMd> {
        self.guarded(Self::collect_state)
    }

    pub(super) fn collect_state(&mut self) -> Result<SavedMd, Halt> {
        self.totals()?;
        let (model, (columns, forces)) = (&self.model, self.backend.download()?);
        let (held, pending) =
            (self.minimizer.as_ref().map(|minimizer| &minimizer.velocities), &self.progress.pending);
        let thermostat_params = self.step_params.thermostat;
        let each = (&columns.positions, &columns.velocities, &forces).into_par_iter();
        let velocities = each.map(|(position, stored, force)| match held {
            Some(held) => held[stored.id as usize].map(|component| component as f32),
            None if position.is_frozen() => [0.0; 3],
            None => {
                let inverse_mass = model.species[position.species()].mass.recip() as f32;
                on_step_velocity(
                    stored.value.into(),
                    Vec3A::from_slice(force) * inverse_mass,
                    &thermostat_params,
                    pending,
                )
                .into()
            }
        });
        let outline = SavedSystem {
            units: model.units,
            species: model.species.iter().map(|species| (species.name.clone(), species.mass)).collect(),
            parameters: model.species.iter().map(|species| (species.charge, species.lennard_jones)).collect(),
            molecules: self
                .counts
                .assembly
                .blocks
                .iter()
                .map(|piece| (piece.ids.clone(), piece.template.topology.clone()))
                .collect(),
            shares: model.pair_scaling,
            origin: model.domain.origin,
            cell: model.domain.sized.then_some(model.domain.cell),
            periodic: [0, 1, 2].map(|axis| model.domain.is_periodic(axis)),
            velocities: self.pool.install(|| velocities.collect()),
        };
        Ok(SavedMd {
            particles: SavedParticles::new(
                (&self.mapping, self.occupancy),
                columns,
                self.backend.saved_lists()?,
                self.stats().rebuilds,
            ),
            firsts: self.counts.fill_starts.clone(),
            motion: self.step_params,
            step_and_stage: self.progress,
            clock: self.clock,
            minimizer: self.minimizer.clone(),
            tool: self.tool.clone(),
            gravity: model.gravity,
            held_temperature: self.stages.1,
            records: self.records.clone(),
            msd_origins: self.backend.msd_origins()?,
            outline,
            reports_volume: self.reports_volume,
            box_state: Some(self.box_state.clone()),
        })
    }
}
