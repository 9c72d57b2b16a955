//! Saves a molecular solver's state, and continues from a saved one.
//!
//! The order of every sum follows from the neighbor lists, and those from the positions at which they were
//! built. So a back end first builds its lists at those reference positions, and then takes the current
//! positions. On the back end that saved it (CPU or CUDA), the run continues bit for bit.

use std::sync::Arc;

use glam::{DVec3, Vec3A};
use meniscus_kernels::layout::AtomKind;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::{SavedBarostat, SavedMd, SavedSystem, first_release};
use crate::api::error::{Error, Result};
use crate::api::solver::Halt;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::counted;
use crate::device::Device;
use crate::io::checkpoint::SavedParticles;
use crate::md::analysis::samples::AnalysisSamples;
use crate::md::analysis::transport::check_transport;
use crate::md::backend::MdBackend;
use crate::md::counts::AtomCounts;
use crate::md::integrate::cell_rescaling::CellRescaling;
use crate::md::integrate::frozen::FrozenSolids;
use crate::md::integrate::minimizer::Minimizer;
use crate::md::integrate::thermostat::on_step_velocity;
use crate::md::mechanics::deformation::Deformation;
use crate::md::model::MdModel;
use crate::md::solver::MdSolver;
use crate::md::system::measurement::AtomsAndForces;
use crate::md::system::regrid::convert_origins;
use crate::md::system::{GriddedAtoms, MdSystem};
use crate::ranks::Ranks;
use crate::ranks::delivery::IdOrder;
use crate::space::Domain;

impl SavedMd {
    /// Fits the model to the saved run, and checks the stages that have not begun as those of a new run are
    /// checked. Returns the electrostatics method in words, if there are charges.
    pub(crate) fn prepare(
        &mut self,
        model: &mut MdModel,
        ranks: &Ranks,
        warnings: &mut Vec<String>,
    ) -> Result<Option<String>, Diagnostic> {
        if !self.particles.suits(ranks) {
            self.redistribute(model, ranks);
        }
        let mapping = &self.particles.mapping;
        warnings.extend(first_release::keep_coulomb_method(model, mapping));
        let first = self.clock.first_unstarted_stage();
        check_transport(model, first)?;
        self.frozen_solids(model, ranks).check(model, first)?;
        Ok(model.electrostatics.map(|coulomb| coulomb.describe(&model.domain, mapping, model.units)))
    }

    /// For another number of ranks than have saved the atoms, which also takes another cell grid.
    fn redistribute(&mut self, model: &MdModel, ranks: &Ranks) {
        let (columns, points) = self.particles.take_present(false);
        let old = &self.particles.mapping;
        let GriddedAtoms { mapping, occupancy, columns, subdomains } =
            GriddedAtoms::regridded(ranks, &self.domain(&model.domain), model.cutoff, old, columns, &points);
        convert_origins(&mut self.msd_origins, old.fixed_point_unit, &mapping);
        self.particles.put_back(&mapping, occupancy, columns, subdomains);
    }

    fn deformation(&self) -> Deformation {
        Deformation { in_stage: self.strains[0], total: self.strains[1] }
    }

    /// The saved box, given the scene's.
    fn domain(&self, scene_domain: &Domain) -> Domain {
        scene_domain.with_cell(self.system.cell.unwrap_or(scene_domain.cell))
    }

    /// The saved frozen solids. If there are none because the scene has gained its first barostat since, they
    /// are found from the saved positions.
    fn frozen_solids(&self, model: &MdModel, ranks: &Ranks) -> FrozenSolids {
        if let Some(barostat) = self.barostat.as_ref().filter(|barostat| !barostat.frozen_solids.is_empty()) {
            return barostat.frozen_solids.clone();
        }
        let particles = &self.particles;
        let domain = self.domain(&model.domain);
        let frozen = (0..particles.positions.len())
            .filter(|&k| model.changes_box() && AtomKind(particles.positions[k].kind).is_always_frozen());
        let unwrapped = |k: usize| {
            let (point, image) = particles.mapping.to_box(particles.positions[k].fixed, particles.images[k]);
            (particles.velocities[k].id as usize, point + domain.cell * DVec3::from(image.map(f64::from)))
        };
        FrozenSolids::gather(model, &domain, ranks, frozen.map(unwrapped))
    }

    fn at_reference_positions(&self, pool: &ThreadPool) -> GriddedAtoms {
        GriddedAtoms {
            mapping: self.particles.mapping.clone(),
            occupancy: self.particles.occupancy,
            subdomains: self.particles.subdomains.clone(),
            columns: pool.install(|| self.particles.at_reference_positions(false)),
        }
    }

    /// Completes a back end that holds the atoms at their reference positions.
    fn load_into(&self, backend: &mut dyn MdBackend, ranks: &Ranks) -> Result<(), Halt> {
        if !self.particles.is_regridded {
            backend.restore_lists(&self.particles.list_state(ranks), &self.particles.positions)?;
        }
        backend.set_gravity(self.gravity.as_vec3().into())?;
        if self.msd_origins.is_empty() { Ok(()) } else { backend.set_msd_origins(&self.msd_origins) }
    }
}

impl MdSolver {
    /// A solver that continues from `saved`. The model's stages may be longer or more than they were.
    pub(crate) fn resume(
        mut model: MdModel,
        saved: &SavedMd,
        device: Device,
        pool: Arc<ThreadPool>,
        ranks: Ranks,
    ) -> Result<Self> {
        let (step, stage) = saved.step_and_stage();
        let taken = step - saved.clock.start_step;
        if model.species.len() != saved.system.species.len()
            || model.stages.get(stage).is_none_or(|stage| stage.steps < taken)
        {
            return Err(Error::input(format!(
                "stage.{stage} has taken {} already\nhelp: a stage can only be made longer than that",
                counted(taken, "step")
            )));
        }
        let current = &model.stages[stage];
        if current.steps > taken
            && !current.minimizes()
            && !saved.deformation().follows(&current.mechanics.strain, taken)
        {
            return Err(Error::input(format!(
                "another length changes the strain rate of stage.{stage}, which has begun\nhelp: add a further stage; only one that gives its `rate` can be lengthened"
            )));
        }
        // The counts refer to the scene's box, and the back end to the saved one.
        let counts = AtomCounts::new(&model, &ranks, &saved.kinds(&ranks), saved.fill_starts.clone());
        let initial_domain = model.domain.clone();
        model.domain = saved.domain(&initial_domain);
        let atoms = saved.at_reference_positions(&pool);
        // The skin of 0 is a placeholder: `load_host_state` restores the saved one with the integrator.
        let mut system = MdSystem::new(model, counts, atoms, 0.0, device, pool, ranks.clone())?;
        system.initial_domain = initial_domain;
        system.prepare_new_backend(|backend| saved.load_into(backend, &ranks))?;
        let mut solver = Self::from_system(system);
        solver.load_host_state(saved);
        first_release::convert(&mut solver, saved);
        Ok(solver)
    }

    /// Goes back to a state that this solver saved on a single rank. After an error nothing has changed.
    pub(crate) fn restore_state(&mut self, saved: &SavedMd, device: Device) -> Result<()> {
        let atoms = saved.at_reference_positions(&self.system.pool);
        self.system.in_new_box(saved.domain(&self.system.initial_domain), |system| {
            system.replace_backend(atoms, device, |backend| saved.load_into(backend, &Ranks::default()))
        })?;
        self.load_host_state(saved);
        // Other atoms may have been held at that time.
        if self.system.model.drives_atoms() {
            self.system.recount(&saved.kinds(&Ranks::default()));
        }
        Ok(())
    }

    /// Loads everything but the box and what the back end holds.
    fn load_host_state(&mut self, saved: &SavedMd) {
        self.minimizer = saved.minimizer.clone();
        self.analyses = AnalysisSamples::new(saved.records.clone());
        self.barostat = saved.barostat.as_ref().map_or_else(CellRescaling::default, |saved| CellRescaling {
            coupling: saved.coupling,
            deviations: saved.deviations.clone(),
        });
        self.commands.tool = saved.tool.clone();
        self.deformation = saved.deformation();
        self.failure = None;

        let system = &mut self.system;
        self.commands.restore_temperature(&mut system.model, saved.held_temperature);
        system.model.gravity = saved.gravity;
        system.reports_volume = saved.reports_volume;
        system.frozen_solids = saved.frozen_solids(&system.model, &system.ranks);
        system.integrator = saved.integrator;
        system.step_state = saved.step_state;
        system.clock = saved.clock;
        system.update_stage_params();
        let starts_minimizing = system.clock.stage.is_none() && system.stage().minimizes();
        system.integrator.is_minimizing = (self.minimizer.is_some() || starts_minimizing).into();
        system.set_rebuilds(saved.particles.rebuilds);
        // The stage may have been made longer. A minimization that has ended stays so.
        if system.clock.stage.is_some() && (!system.stage().minimizes() || self.minimizer.is_some()) {
            system.clock.end_step = system.clock.start_step + system.stage().steps;
        }
    }

    /// Saving never affects the trajectory.
    pub(crate) fn save_state(&mut self) -> Result<SavedMd> {
        self.guarded(|solver| {
            solver.analyses.finish_samples(0)?;
            let measurement = solver.system.measure()?;
            let atoms = measurement.download()?;
            let lists = measurement.saved_lists()?;
            let system = &solver.system;
            let velocities = on_step_velocities(system, &atoms, solver.minimizer.as_ref());
            Ok(SavedMd {
                particles: SavedParticles::new(
                    &system.mapping,
                    system.occupancy,
                    atoms.columns,
                    lists,
                    system.rebuilds(),
                ),
                fill_starts: system.counts.fill_starts.clone(),
                integrator: system.integrator,
                step_state: system.step_state,
                clock: system.clock,
                minimizer: solver.minimizer.clone(),
                tool: solver.commands.tool.clone(),
                gravity: system.model.gravity,
                held_temperature: solver.commands.held_temperature(),
                records: solver.analyses.records.clone(),
                msd_origins: system.msd_origins()?,
                system: saved_system(system, velocities),
                reports_volume: system.reports_volume,
                strains: [solver.deformation.in_stage, solver.deformation.total],
                barostat: Some(SavedBarostat {
                    coupling: solver.barostat.coupling,
                    frozen_solids: system.frozen_solids.clone(),
                    deviations: solver.barostat.deviations.clone(),
                }),
            })
        })
    }
}

/// The atoms' real velocities at the time of the positions, in the order of the columns.
fn on_step_velocities(
    system: &MdSystem,
    atoms: &AtomsAndForces,
    minimizer: Option<&Minimizer>,
) -> Vec<[f32; 3]> {
    let MdSystem { counts, integrator, step_state, .. } = system;
    if let Some(minimizer) = minimizer {
        let ids = atoms.columns.velocities.iter().map(|stored| stored.id).collect();
        let by_id = minimizer.velocities.iter().map(|velocity| velocity.map(|component| component as f32));
        let ranks = &system.ranks;
        return system
            .pool
            .install(|| IdOrder::of_dense(ranks, ids, counts.particles as usize).unsort(by_id));
    }
    let each = (&atoms.columns.positions, &atoms.columns.velocities, &atoms.forces).into_par_iter();
    let velocities = each.map(|(position, stored, force)| {
        let mass = counts.topology.mass(stored.id as usize, position.species());
        if position.is_frozen() || mass == 0.0 {
            return [0.0; 3];
        }
        let acceleration = Vec3A::from_slice(force) * mass.recip() as f32;
        on_step_velocity(stored.value.into(), acceleration, &integrator.thermostat, &step_state.pending)
            .into()
    });
    system.pool.install(|| velocities.collect())
}

fn saved_system(system: &MdSystem, velocities: Vec<[f32; 3]>) -> SavedSystem {
    let model = &system.model;
    let blocks = system.counts.topology.blocks.iter();
    SavedSystem {
        units: model.units,
        species: model.species.iter().map(|species| (species.name.clone(), species.mass)).collect(),
        parameters: model.species.iter().map(|species| (species.charge, species.lennard_jones)).collect(),
        molecules: blocks.map(|block| (block.ids.clone(), block.template.topology.clone())).collect(),
        pair_scaling: model.pair_scaling,
        origin: model.domain.origin,
        cell: model.domain.sized.then_some(model.domain.cell),
        periodic: [0, 1, 2].map(|axis| model.domain.is_periodic(axis)),
        velocities,
    }
}
