//! The time loop of a fluid run, for any back end.
//!
//! Between steps, positions and pressures are at the present time, stored velocities are half a step
//! behind, and the forces of the next step have been computed.

use std::sync::Arc;

use glam::DVec3;
use meniscus_kernels::layout::fluid::{SphObject, SphParams, SphReductions, StaticGeometry};
use meniscus_kernels::layout::{ParticleColumns, Timings};
use rayon::ThreadPool;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::backend::SphBackend;
use super::boundaries::inlets::Emitter;
use super::boundaries::solids::{SolidLoad, Solids};
use super::constants::{LOAD_UNIT, SphConstants};
use super::cpu::CpuSph;
use super::model::{SphModel, SphStageLength};
use super::setup::initial_state::SphInitialState;
use super::tools::{ActiveTool, BodyGrab};
use super::{gauges, measure};
use crate::api::command::Command;
use crate::api::error::{Error, ErrorKind, Result};
use crate::api::observables::Observables;
use crate::api::solver::{DeferredFrame, Halt, Solver, SolverStats};
use crate::base::text::significant;
use crate::device::Device;
use crate::space::{GridMapping, Occupancy};
use crate::view::render_frame::{Controls, RenderFrame, RenderRequest};

/// Iterations of particle shifting that pack the fluid around solids before the first step.
const PACKING_ITERATIONS: usize = 60;

pub(crate) struct SphSolver {
    pub(super) model: SphModel,
    pub(super) constants: SphConstants,
    pub(super) solids: Solids,
    pub(super) mapping: GridMapping,
    pub(super) occupancy: Occupancy,
    pub(super) static_geometry: Arc<StaticGeometry>,
    pub(super) backend: Box<dyn SphBackend>,
    pub(super) pool: Arc<ThreadPool>,
    pub(super) params: SphParams,
    pub(super) objects: Vec<SphObject>,
    pub(super) reductions: SphReductions,
    pub(super) emitters: Vec<Emitter>,
    /// One entry for each scripted tool of the scene, then one for the tool that commands control.
    pub(super) tools: Vec<Option<ActiveTool>>,
    pub(super) body_grab: Option<BodyGrab>,
    pub(super) clock: SphClock,
    pub(super) budget: FluidBudget,
    /// Indexed by id minus `first_fluid_id`.
    pub(super) dyes: Vec<f32>,
    /// Boundary particles have the ids below this one.
    pub(super) first_fluid_id: u32,
    /// The skin of the neighbor lists, in support radii.
    pub(super) skin: f64,
    /// Neighbor-list rebuilds made before the current back end took over.
    pub(super) earlier_rebuilds: u64,
    expected_steps: u64,
    notes: Vec<String>,
    has_warned_of_speed: bool,
    pub(super) failure: Option<Error>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct SphClock {
    pub step: u64,
    pub time: f64,
    /// The lengths of the last step and of the next.
    pub last_dt: f64,
    pub dt: f64,
    /// The stages of the last step and of the next.
    pub stage: (usize, u64, f64),
    pub upcoming: (usize, u64, f64),
}

/// Running totals: the particles present, the volume that has flowed in and out, and the work of tools.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct FluidBudget {
    pub particles: u64,
    particle_steps: f64,
    pub inflow: f64,
    pub outflow: f64,
    pub removed: u64,
    pub work: f64,
}

pub(super) fn backend(
    static_geometry: &Arc<StaticGeometry>,
    (mapping, occupancy, columns): (&GridMapping, Occupancy, ParticleColumns),
    device: Device,
    pool: &Arc<ThreadPool>,
) -> Result<Box<dyn SphBackend>> {
    match device {
        Device::Cuda(gpu) => gpu
            .sph_backend(mapping.cell_grid, occupancy, static_geometry, &columns)
            .map_err(|cause| Error::new(ErrorKind::Device, cause)),
        Device::Cpu => {
            Ok(Box::new(CpuSph::new(pool.clone(), mapping.cell_grid, static_geometry.clone(), columns)))
        }
    }
}

impl SphSolver {
    pub(crate) fn new(
        model: SphModel,
        start: SphInitialState,
        device: Device,
        pool: Arc<ThreadPool>,
    ) -> Result<Self> {
        let needs_packing = start.needs_packing;
        let mut solver = Self::without_forces(model, start, device, pool)?;
        // An unstable start is reported by the first measurement, when there is a run folder to record it in.
        let _ = solver.unless_failed(|solver| solver.pack_and_start(needs_packing));
        Ok(solver)
    }

    pub(super) fn without_forces(
        model: SphModel,
        start: SphInitialState,
        device: Device,
        pool: Arc<ThreadPool>,
    ) -> Result<Self> {
        let SphInitialState {
            constants,
            solids: scenery,
            mapping,
            occupancy,
            columns,
            static_geometry,
            dyes,
            skin,
            particles,
            steps,
            ..
        } = start;
        let (first_fluid_id, static_geometry) =
            (static_geometry.boundary_sites.len() as u32, Arc::new(static_geometry));
        let backend = backend(&static_geometry, (&mapping, occupancy, columns), device, &pool)?;
        Ok(Self {
            skin,
            earlier_rebuilds: 0,
            params: constants.params(&model, &mapping, skin),
            emitters: model.inlets.iter().map(|inlet| Emitter::new(&model, inlet.clone(), true)).collect(),
            tools: (0..=model.tools.len()).map(|_| None).collect(),
            objects: Vec::new(),
            reductions: SphReductions::none(),
            clock: SphClock::default(),
            budget: FluidBudget { particles, ..FluidBudget::default() },
            expected_steps: steps,
            has_warned_of_speed: false,
            failure: None,
            model,
            constants,
            solids: scenery,
            mapping,
            occupancy,
            static_geometry,
            body_grab: None,
            backend,
            pool,
            dyes,
            first_fluid_id,
            notes: Vec::new(),
        })
    }

    fn pack_and_start(&mut self, needs_packing: bool) -> Result<(), Halt> {
        self.write_solid_objects();
        self.params.object_flags = 0;
        self.objects
            .iter_mut()
            .for_each(|object| (object.velocity, object.angular_velocity) = Default::default());
        for round in 0..if needs_packing { PACKING_ITERATIONS } else { 1 } {
            SphConstants::set_packing_step(&mut self.params, round);
            let reductions = self.backend.forces(&self.params, &self.objects)?;
            self.record_reductions(reductions);
            self.backend.drift(&self.params, &self.objects)?;
        }
        self.reductions.max_speed2 = self.constants.reference_speed.powi(2) as f32;
        self.pass_finished_stages();
        self.compute_forces()
    }

    /// Runs `work` unless the run has failed. A failed run returns the same error from then on.
    pub(super) fn unless_failed(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Halt>) -> Result<()> {
        if self.failure.is_none() {
            self.failure = work(self).err().map(|halt| self.diagnose(halt));
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn take_step(&mut self) -> Result<(), Halt> {
        let (SphClock { time, last_dt, dt, .. }, reductions) = (self.clock, self.reductions);
        let scale = self.load_scale();
        for (solid, &[.., rim, excess]) in self.solids.states.iter_mut().zip(&reductions.loads) {
            solid.relax_contact_pressure(
                &self.model,
                (rim > 0).then(|| excess as f64 / rim as f64 * f64::from(self.params.bulk_modulus)),
            );
        }
        self.body_grab.iter().for_each(|handle| handle.pull(&self.constants, &mut self.solids, dt));
        self.solids.advance(
            &self.model,
            |solid| load(&reductions, scale, solid),
            time,
            (last_dt + dt) / 2.0,
            dt,
        );
        self.write_solid_objects();
        self.backend.drift(&self.params, &self.objects)?;
        self.emit_inflow(time, dt)?;
        self.budget.particle_steps += self.budget.particles as f64;
        (self.clock.step, self.clock.time, self.clock.last_dt) = (self.clock.step + 1, time + dt, dt);
        self.clock.stage = self.clock.upcoming;
        self.pass_finished_stages();
        self.compute_forces()
    }

    pub(super) fn pass_finished_stages(&mut self) {
        let clock = &mut self.clock;
        while let Some(stage) = self.model.stages.get(clock.upcoming.0) {
            match stage.length {
                SphStageLength::Steps(steps) if clock.step - clock.upcoming.1 < steps => break,
                SphStageLength::Duration(duration)
                    if clock.time < (clock.upcoming.2 + duration) * (1.0 - 1e-13) =>
                {
                    break;
                }
                SphStageLength::Duration(duration) => clock.time = clock.upcoming.2 + duration,
                SphStageLength::Steps(_) => {}
            }
            clock.upcoming = (clock.upcoming.0 + 1, clock.step, clock.time);
        }
    }

    /// Chooses the next time step from the last step's maxima, and computes the kicked velocities for it.
    fn compute_forces(&mut self) -> Result<(), Halt> {
        let (speed, acceleration) = (
            f64::from(self.reductions.max_speed2).sqrt(),
            f64::from(self.reductions.max_acceleration2).sqrt(),
        );
        let hands = self.tools.iter().flatten().map(|tool| tool.velocity.length());
        let mut dt = self.constants.time_step(
            &self.model,
            hands.fold(speed, f64::max),
            acceleration,
            self.solids.max_surface_speed(&self.model),
        );
        if let Some(SphStageLength::Duration(duration)) =
            self.model.stages.get(self.clock.upcoming.0).map(|stage| stage.length)
        {
            // The last few steps of a stage divide its remaining time evenly.
            let left = self.clock.upcoming.2 + duration - self.clock.time;
            dt = if left < 4.0 * dt { left / (left / dt).ceil() } else { dt };
        }
        self.clock.dt = dt;
        self.constants.set_time_step(&self.model, &mut self.params, (self.clock.last_dt + dt) / 2.0, dt);
        self.write_solid_objects();
        self.update_tools();
        self.write_tool_objects();
        let reductions = self.backend.forces(&self.params, &self.objects)?;
        self.record_reductions(reductions);
        gauges::sample_pressure(self)?;
        if reductions.unstable_id != u32::MAX {
            return Err(meniscus_kernels::layout::Fault::Unstable { id: reductions.unstable_id }.into());
        }
        Ok(())
    }

    fn record_reductions(&mut self, reductions: SphReductions) {
        let (unit, c) = (self.model.unit_volume(), self.constants.sound_speed);
        self.reductions = reductions;
        self.budget.particles -= u64::from(reductions.removed);
        self.budget.removed += u64::from(reductions.removed);
        self.budget.outflow +=
            reductions.removed_volume as f64 * f64::from(SphReductions::VOLUME_UNIT) * unit;
        self.budget.work +=
            reductions.work as f64 * LOAD_UNIT * c * c * self.model.fluid.density * unit / 2.0;
        if self.model.fluid.sound_speed.is_some()
            && f64::from(reductions.max_speed2) > c * c
            && !std::mem::replace(&mut self.has_warned_of_speed, true)
        {
            self.notes.push(format!("the flow outran the speed of sound at {} s, so it is far from incompressible: raise `fluid.sound_speed`", significant(self.clock.time, 4)));
        }
    }

    /// The factors that convert a fixed-point load to a force and a torque in SI units.
    fn load_scale(&self) -> [f64; 2] {
        let force = self.model.fluid.density * self.model.unit_volume() / f64::from(self.params.load_scale);
        [force, force * self.model.fluid.support_radius()]
    }

    pub(super) fn load(&self, solid: usize) -> SolidLoad {
        load(&self.reductions, self.load_scale(), solid)
    }

    /// Rewrites the solids at the start of `objects`, and keeps the tools that follow them.
    pub(super) fn write_solid_objects(&mut self) {
        self.objects
            .splice(..self.params.first_tool as usize, self.solids.objects(&self.model, self.mapping.origin));
        (self.params.object_count, self.params.first_tool) =
            (self.objects.len() as u32, self.solids.states.len() as u32);
        self.params.object_flags = self.objects.iter().fold(0, |flags, object| flags | object.flags);
        let carried = self.solids.tank_motion(self.solids.states[0].pose.position)[1];
        self.params.effective_gravity =
            (self.model.hydrostatic_gravity() - self.model.domain.nonperiodic_part(carried)).as_vec3().into();
    }
}

fn load(reductions: &SphReductions, scale: [f64; 2], solid: usize) -> SolidLoad {
    [0, 1].map(|k| {
        DVec3::from_array([0, 1, 2].map(|axis| reductions.loads[solid][3 * k + axis] as f64 * scale[k]))
    })
}

impl Solver for SphSolver {
    fn advance(&mut self, steps: u64, until: f64) -> Result<()> {
        let (stage, last) = (self.clock.upcoming.0, self.clock.step.saturating_add(steps));
        // Run inside the pool, so that its threads need not be woken for each pass.
        self.pool.clone().install(|| {
            self.unless_failed(|solver| {
                while !solver.is_finished() && solver.clock.upcoming.0 == stage && solver.clock.step < last {
                    solver.take_step()?;
                    if solver.clock.time >= until {
                        break;
                    }
                }
                Ok(())
            })
        })
    }

    fn measure(&mut self) -> Result<Observables> {
        self.unless_failed(|_| Ok(()))?;
        measure::observables(self).map_err(|halt| self.diagnose(halt))
    }

    fn capture(&mut self) -> Result<DeferredFrame> {
        measure::capture(self).map_err(|halt| self.diagnose(halt))
    }

    fn render_frame(&mut self, order: &RenderRequest) -> Result<RenderFrame> {
        self.render(order).map_err(|halt| self.diagnose(halt))
    }

    fn apply(&mut self, command: Command) -> Result<()> {
        self.apply_command(command);
        Ok(())
    }

    fn set_positions(&mut self, _: &[glam::DVec3]) -> Result<()> {
        todo!()
    }

    fn set_velocities(&mut self, _: &[glam::DVec3]) -> Result<()> {
        todo!()
    }

    fn set_box(&mut self, _: glam::DMat3) -> Result<()> {
        todo!()
    }

    fn controls(&self) -> Controls {
        self.read_controls()
    }

    fn step(&self) -> u64 {
        self.clock.step
    }

    fn time(&self) -> f64 {
        self.clock.time
    }

    fn stage(&self) -> usize {
        self.clock.stage.0
    }

    fn is_finished(&self) -> bool {
        self.clock.upcoming.0 == self.model.stages.len()
    }

    fn last_step(&self) -> u64 {
        let (SphClock { step, time, dt, upcoming: (stage, first_step, first_time), .. }, stages) =
            (self.clock, &self.model.stages);
        let left = stages[stage..].iter().enumerate().map(|(later, stage)| match (stage.length, later) {
            (SphStageLength::Steps(steps), 0) => steps - (step - first_step),
            (SphStageLength::Steps(steps), _) => steps,
            (SphStageLength::Duration(duration), 0) => ((first_time + duration - time) / dt).ceil() as u64,
            (SphStageLength::Duration(duration), _) => (duration / dt).ceil() as u64,
        });
        if step == 0 { self.expected_steps } else { left.fold(step, u64::saturating_add) }
    }

    fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes)
    }

    fn take_timings(&mut self) -> Timings {
        self.backend.take_timings()
    }

    fn stats(&self) -> SolverStats {
        SolverStats {
            particles: self.budget.particles,
            particle_steps: self.budget.particle_steps,
            rebuilds: self.earlier_rebuilds + self.backend.rebuilds(),
            peak_device_bytes: self.backend.peak_device_bytes(),
            extra: vec![
                ("wall_particles", json!(self.first_fluid_id)),
                ("removed_particles", json!(self.budget.removed)),
                ("sound_speed", json!(self.constants.sound_speed)),
                ("numerical_viscosity", json!(self.constants.numerical_viscosity * self.model.fluid.density)),
            ],
        }
    }
}
