//! The time loop of a fluid run, for any back end.
//!
//! Between steps, positions and pressures are at the present time, stored velocities are half a step
//! behind, and the forces of the next step have been computed.

use std::sync::Arc;

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::fluid::{SphParams, SphReductions};
use meniscus_kernels::layout::{Fault, ParticleColumns, SavedRank, Timings};
use rayon::ThreadPool;
use serde_json::json;

use super::backend::{SphForces, SphParticles, SphSubdomain};
use super::boundaries::junctions::junctions;
use super::clock::SphClock;
use super::constants::SphConstants;
use super::cpu::CpuSph;
use super::diagnosis::diagnose;
use super::host_threads::HostThreads;
use super::model::{DroppedBody, SphModel};
use super::no_fluid::NoFluid;
use super::ranked::RankedSph;
use super::saved::SavedSph;
use super::set_state::Replacement;
use super::setup::initial_state::SphInitialState;
use super::system::{FluidBudget, SphSystem};
use super::{dropping, gauges, measure, render, save_restore, scales};
use crate::api::command::Command;
use crate::api::error::{Error, ErrorKind, Result};
use crate::api::observables::Observables;
use crate::api::solver::{ColumnScale, DeferredFrame, FrameRequest, Halt, Solver, SolverStats};
use crate::base::text::significant;
use crate::device::Device;
use crate::ranks::Ranks;
use crate::ranks::decomposition::Decomposition;
use crate::view::render_frame::{Controls, RenderFrame, RenderRequest};

/// Iterations of particle shifting that pack the fluid around solids before the first step.
const PACKING_ITERATIONS: usize = 150;

pub(crate) struct SphSolver {
    system: SphSystem,
    particles: SphParticles,
    device: Device,
    threads: HostThreads,
    /// The forces of the next step, or the error that stopped the run and that it returns from then on.
    forces: Result<SphForces>,
    /// Neighbor-list rebuilds made before the current back end took over.
    earlier_rebuilds: u64,
    expected_steps: u64,
    has_warned_of_speed: bool,
}

/// On several ranks, `columns` go to their owners first, unless they are those of one of the `subdomains` already.
fn open_backend(
    system: &SphSystem,
    device: &Device,
    mut columns: ParticleColumns,
    subdomains: &[SavedRank],
) -> Result<SphParticles> {
    let SphSystem { mapping, occupancy, static_geometry, pool, ranks, .. } = system;
    let cell_grid = mapping.cell_grid;
    let subdomains = if subdomains.is_empty() {
        &pool.install(|| ranks.distribute(mapping, &mut columns))
    } else {
        subdomains
    };
    let backend: Box<dyn SphSubdomain> = match device {
        _ if system.model.is_dry => return Ok(SphParticles::new(Box::new(NoFluid))),
        Device::Cuda(gpu) => gpu
            .sph_backend(cell_grid, *occupancy, static_geometry, &columns)
            .map_err(|cause| Error::new(ErrorKind::Device, cause))?,
        Device::Wgpu(gpu) => {
            return Ok(SphParticles::new(gpu.sph_backend(
                cell_grid,
                *occupancy,
                static_geometry,
                &columns,
            )?));
        }
        Device::Cpu => Box::new(CpuSph::new(pool.clone(), cell_grid, static_geometry.clone(), columns)),
    };
    Ok(SphParticles::new(match ranks.is_single() {
        true => backend,
        false => {
            Box::new(RankedSph::new(backend, Decomposition::new(ranks, mapping, subdomains), cell_grid)?)
        }
    }))
}

/// Stands in for the forces while they are being computed.
fn no_forces() -> Result<SphForces> {
    Err(Error::failure("the last step was interrupted"))
}

impl SphSolver {
    pub(crate) fn new(
        model: SphModel,
        start: SphInitialState,
        device: Device,
        pool: Arc<ThreadPool>,
        ranks: Ranks,
    ) -> Result<Self> {
        let needs_packing = start.needs_packing;
        let mut solver = Self::without_forces(model, start, device, pool, ranks)?;
        // An unstable start is reported by the first measurement, when there is a run folder to record it in.
        solver.forces = solver.pack_and_start(needs_packing).map_err(|halt| solver.diagnose(halt));
        Ok(solver)
    }

    fn without_forces(
        model: SphModel,
        mut start: SphInitialState,
        device: Device,
        pool: Arc<ThreadPool>,
        ranks: Ranks,
    ) -> Result<Self> {
        let sites = &start.static_geometry.boundary_sites;
        start.static_geometry.junctions = pool.install(|| junctions(&model, sites));
        let uncapped = SphParams { speed_cap: f32::INFINITY, ..SphParams::default() };
        let system = SphSystem {
            params: start.constants.params(&model, &start.mapping, start.skin, uncapped),
            objects: Vec::new(),
            reductions: SphReductions::none(),
            loads: Vec::new(),
            contact_readings: Vec::new(),
            warnings: Default::default(),
            emitters: start.emitters,
            tools: vec![None; model.tools.len() + 1],
            body_grab: None,
            force_filters: Default::default(),
            clock: SphClock::default(),
            budget: FluidBudget { particles: start.particles, ..FluidBudget::default() },
            constants: start.constants,
            solids: start.solids,
            mapping: start.mapping,
            occupancy: start.occupancy,
            static_geometry: Arc::new(start.static_geometry),
            dyes: start.dyes,
            skin: start.skin,
            room: start.room,
            model,
            pool,
            ranks,
        };
        Ok(Self {
            particles: open_backend(&system, &device, start.columns, &start.subdomains)?,
            system,
            device,
            threads: HostThreads::default(),
            forces: no_forces(),
            earlier_rebuilds: 0,
            expected_steps: start.steps,
            has_warned_of_speed: false,
        })
    }

    fn pack_and_start(&mut self, needs_packing: bool) -> Result<SphForces, Halt> {
        // The solids stand still during packing.
        self.system.write_solid_objects();
        self.system.params.object_flags = 0;
        for object in &mut self.system.objects {
            (object.velocity, object.angular_velocity) = Default::default();
        }
        for iteration in 0..if needs_packing { PACKING_ITERATIONS } else { 1 } {
            SphConstants::set_packing_step(&mut self.system.params, iteration);
            let forces = self.compute_forces(self.system.params)?;
            forces.drift(&mut self.particles, &self.system.params, self.system.objects())?;
        }
        self.system.reductions.max_speed2 = self.system.constants.reference_speed.powi(2) as f32;
        self.system.clock.skip_finished_stages(&self.system.model.stages);
        self.system.write_solid_objects();
        self.begin_step()
    }

    /// Completes the step whose `forces` are given, and returns those of the next.
    fn take_step(&mut self, forces: SphForces) -> Result<SphForces, Halt> {
        let system = &mut self.system;
        system.advance_solids()?;
        system.write_solid_objects();
        system.contact_readings = gauges::force::sample_contacts(system);
        let drifted = forces.drift(&mut self.particles, &system.params, system.objects())?;
        drifted.add_particles(&system.emit_inflow()?)?;
        system.budget.particle_steps += system.budget.particles as f64;
        system.clock.finish_step(&system.model.stages);
        system.adapt_to_flow()?;
        self.begin_step()
    }

    /// Chooses the next time step, computes the forces for it, and samples the gauges that are filtered.
    fn begin_step(&mut self) -> Result<SphForces, Halt> {
        self.prepare_step();
        let forces = self.compute_forces(self.system.params)?;
        forces.sample_pressure(&mut self.particles, &gauges::pressure_gauges(&self.system))?;
        self.check_stability()?;
        if gauges::force::is_sample_due(&self.system) {
            let loads =
                forces.gauged_loads(&mut self.particles, &self.system.params, self.system.objects())?;
            self.system.force_filters = gauges::force::sample(&self.system, loads);
        }
        Ok(forces)
    }

    fn prepare_step(&mut self) {
        self.system.choose_time_step();
        self.system.update_tools();
        self.system.write_tool_objects();
    }

    fn compute_forces(&mut self, params: SphParams) -> Result<SphForces, Halt> {
        let (forces, reductions) = self.particles.forces(&params, self.system.objects())?;
        self.system.record_reductions(reductions);
        self.system.record_loads(self.particles.coupled_loads());
        let c = self.system.constants.sound_speed;
        if self.system.model.fluid.sound_speed.is_some()
            && f64::from(reductions.max_speed2) > c * c
            && !std::mem::replace(&mut self.has_warned_of_speed, true)
        {
            let time = significant(self.system.clock.time, 4);
            self.system.warnings.push(format!(
"the flow outran the speed of sound at {time} s, so it is far from incompressible: raise `fluid.sound_speed`"
));
        }
        Ok(forces)
    }

    fn check_stability(&self) -> Result<(), Halt> {
        match self.system.reductions.unstable_id {
            u32::MAX => Ok(()),
            id => Err(Fault::Unstable { id }.into()),
        }
    }

    fn diagnose(&self, halt: Halt) -> Error {
        diagnose(&self.system, &self.particles, halt)
    }

    fn rebuilds(&self) -> u64 {
        self.earlier_rebuilds + self.particles.rebuilds()
    }

    /// Continues a saved run. `start` is the scene's initial state, of which only the solids are kept.
    pub(crate) fn resume(
        mut model: SphModel,
        mut start: SphInitialState,
        saved: &SavedSph,
        device: Device,
        pool: Arc<ThreadPool>,
        ranks: Ranks,
    ) -> Result<Self> {
        dropping::set_dropped(&mut model, &mut start.solids, save_restore::dropped(saved));
        save_restore::check_resumable(saved, &model, &start.solids)?;
        start.mapping = saved.particles.mapping.clone();
        start.occupancy = saved.particles.occupancy;
        start.skin = saved.skin;
        start.subdomains = saved.particles.subdomains.clone();
        start.columns = pool.install(|| saved.particles.at_reference_positions(true));
        start.static_geometry.boundary_sites = saved.boundary_sites();
        start.static_geometry.load_count = model.load_count();
        let mut solver = Self::without_forces(model, start, device, pool, ranks)?;
        solver.forces = Ok(solver.load_saved(saved)?);
        Ok(solver)
    }

    /// Returns to a state that this solver saved on a single rank.
    pub(crate) fn restore(&mut self, saved: &SavedSph, device: Device) -> Result<()> {
        let SphSystem { model, solids, static_geometry, .. } = &mut self.system;
        if !(model.dropped.is_empty() && saved.dropped.is_empty()) {
            dropping::set_dropped(model, solids, save_restore::dropped(saved));
            let geometry = Arc::make_mut(static_geometry);
            geometry.boundary_sites = saved.boundary_sites();
            geometry.load_count = model.load_count();
        }
        let columns = self.system.pool.install(|| saved.particles.at_reference_positions(true));
        self.particles = open_backend(&self.system, &device, columns, &[])?;
        self.device = device;
        self.forces = self.load_saved(saved);
        self.status()
    }

    /// The back end must have just been given the saved particles at their reference positions.
    fn load_saved(&mut self, saved: &SavedSph) -> Result<SphForces> {
        save_restore::restore(saved, &mut self.system);
        let lists = (!saved.particles.is_regridded).then(|| saved.particles.list_state(&self.system.ranks));
        let (forces, reductions) = self.particles.restore_forces(
            &self.system.params,
            self.system.objects(),
            lists.as_ref(),
            &saved.particles.positions,
        )?;
        self.system.reductions = reductions;
        self.system.record_loads(self.particles.coupled_loads());
        self.earlier_rebuilds = saved.particles.rebuilds.saturating_sub(self.particles.rebuilds());
        self.particles.set_readings(&saved.readings)?;
        Ok(forces)
    }

    pub(crate) fn save(&mut self) -> Result<SavedSph> {
        let forces = self.forces.as_ref().map_err(Error::clone)?;
        save_restore::save(&self.system, &self.particles, forces, self.rebuilds())
            .map_err(|halt| self.diagnose(halt))
    }

    fn status(&self) -> Result<()> {
        self.forces.as_ref().map(|_| ()).map_err(Error::clone)
    }

    /// Hands the particles, with one property replaced, to a new back end, and computes their forces again.
    fn replace(&mut self, replacement: Replacement) -> Result<()> {
        self.status()?;
        replacement.check(&self.system)?;
        let (columns, max_speed2) =
            replacement.apply(&self.system, &self.particles).map_err(|halt| self.diagnose(halt))?;
        self.reopen(columns, |system| {
            system.reductions.max_speed2 = max_speed2;
            system.clock.is_synchronized = true;
        })
    }

    fn drop_body(&mut self, body: DroppedBody) -> Result<()> {
        self.status()?;
        let old = self.particles.columns().map_err(|halt| self.diagnose(halt))?;
        let pool = self.system.pool.clone();
        let Some(columns) = pool.install(|| self.system.drop_body(body, &old)) else { return Ok(()) };
        self.forces = no_forces();
        self.reopen(columns, |system| system.change_property(|_| ()))
    }

    /// Hands `columns` to a new back end, makes a `change` that goes with them, and computes the forces again.
    fn reopen(&mut self, columns: ParticleColumns, change: impl FnOnce(&mut SphSystem)) -> Result<()> {
        let readings = self.particles.readings().map_err(|halt| self.diagnose(halt))?;
        let particles = open_backend(&self.system, &self.device, columns, &[])?;
        self.earlier_rebuilds = self.rebuilds();
        self.particles = particles;
        // The kick that was computed for the old particles will not be applied.
        self.system.budget.work -= self.system.last_work();
        change(&mut self.system);
        self.forces = self.begin_step_again(&readings).map_err(|halt| self.diagnose(halt));
        self.status()
    }

    /// [`Self::begin_step`] at a time for which the gauges have been sampled and surface tension has acted.
    fn begin_step_again(&mut self, readings: &[[f32; 2]]) -> Result<SphForces, Halt> {
        self.particles.set_readings(readings)?;
        self.system.write_solid_objects();
        self.prepare_step();
        let forces = self.compute_forces(SphParams { surface_tension: 0.0, ..self.system.params })?;
        self.check_stability().map(|()| forces)
    }

    fn take_steps(&mut self, steps: u64, until: f64) -> Result<SphForces> {
        let mut forces = std::mem::replace(&mut self.forces, no_forces())?;
        let stage = self.system.clock.upcoming.index;
        let last = self.step().saturating_add(steps);
        while !self.is_finished() && self.system.clock.upcoming.index == stage && self.step() < last {
            self.system.check_room()?;
            forces = self.take_step(forces).map_err(|halt| self.diagnose(halt))?;
            if self.time() >= until {
                break;
            }
        }
        Ok(forces)
    }
}

impl Solver for SphSolver {
    fn advance(&mut self, steps: u64, until: f64) -> Result<()> {
        self.forces = match self.threads.pool(&self.system, &self.device)? {
            Some(pool) => pool.install(|| self.take_steps(steps, until)),
            None => self.take_steps(steps, until),
        };
        self.status()
    }

    fn measure(&mut self) -> Result<Observables> {
        let forces = self.forces.as_ref().map_err(Error::clone)?;
        measure::observables(&self.system, &mut self.particles, forces).map_err(|halt| self.diagnose(halt))
    }

    fn capture(&mut self, request: FrameRequest) -> Result<DeferredFrame> {
        measure::capture(&self.system, &self.particles, request).map_err(|halt| self.diagnose(halt))
    }

    fn render_frame(&mut self, request: &RenderRequest) -> Result<RenderFrame> {
        render::render_frame(&self.system, &mut self.particles, self.forces.as_ref().ok(), request)
            .map_err(|halt| self.diagnose(halt))
    }

    fn apply(&mut self, command: Command) -> Result<()> {
        if let Command::Drop { shape, point, radius, relative_density } = command {
            let center = self.system.model.domain.flatten(point.into());
            return self.drop_body(DroppedBody { shape, center, radius, relative_density });
        }
        self.system.apply_command(command);
        Ok(())
    }

    fn set_positions(&mut self, positions: &[DVec3]) -> Result<()> {
        self.replace(Replacement::Positions(positions))
    }

    fn set_velocities(&mut self, velocities: &[DVec3]) -> Result<()> {
        self.replace(Replacement::Velocities(velocities))
    }

    fn set_box(&mut self, _: DMat3) -> Result<()> {
        Err(Error::input(
            "the box of a fluid scene cannot be changed, because its walls and the fluid's volume are fixed\n\
             help: start a scene with the new box, and bring this fluid into it with `[import]`",
        ))
    }

    fn column_scales(&self) -> Vec<ColumnScale> {
        scales::column_scales(&self.system.model, &self.system.constants)
    }

    fn controls(&self) -> Controls {
        self.system.controls()
    }

    fn step(&self) -> u64 {
        self.system.clock.step
    }

    fn time(&self) -> f64 {
        self.system.clock.time
    }

    fn stage(&self) -> usize {
        self.system.clock.stage.index
    }

    fn is_finished(&self) -> bool {
        self.system.clock.upcoming.index == self.system.model.stages.len()
    }

    fn last_step(&self) -> u64 {
        if self.step() == 0 {
            self.expected_steps
        } else {
            self.system.clock.last_step(&self.system.model.stages)
        }
    }

    fn take_warnings(&mut self) -> Vec<String> {
        self.system.warnings.take()
    }

    fn take_timings(&mut self) -> Timings {
        self.particles.take_timings()
    }

    fn stats(&self) -> SolverStats {
        let SphSystem { budget, constants, model, .. } = &self.system;
        SolverStats {
            particles: budget.particles,
            particle_steps: budget.particle_steps,
            rebuilds: self.rebuilds(),
            peak_device_bytes: self.particles.peak_device_bytes(),
            extra: vec![
                ("wall_particles", json!(self.system.first_fluid_id())),
                ("removed_particles", json!(budget.removed)),
                ("sound_speed", json!(constants.sound_speed)),
                ("numerical_viscosity", json!(constants.numerical_viscosity * model.fluid.density)),
            ],
        }
    }
}
