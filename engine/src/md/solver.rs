//! Takes a model through its stages, on either back end.
//!
//! A stage is entered only when its first step is taken. What is reported at the boundary between two
//! stages therefore belongs to the earlier one, and reporting never changes what follows.

use std::sync::Arc;

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::{
    IntegratorParams, MAX_BATCH, ParticleColumns, PendingUpdate, StepState, ThermostatDraw, ThermostatParams,
    Timings, Totals,
};
use rayon::ThreadPool;
use serde::{Deserialize, Serialize};

use super::analysis::AnalysisRecords;
use super::backend::MdBackend;
use super::counts::AtomCounts;
use super::cpu::CpuMd;
use super::forces::bonded::tables::bonded_tables;
use super::forces::compile;
use super::integrate::barostat::BarostatState;
use super::integrate::fire::Fire;
use super::integrate::thermostat::{com_velocity, thermostat_draw};
use super::integrate::tool::{self, MdTool};
use super::model::{MdModel, MdStage, StageMethod};
use super::setup::initial_state::MdInitialState;
use super::setup::{PlacedAtoms, draw_maxwell_boltzmann};
use super::{measure, slab};
use crate::api::command::Command;
use crate::api::error::{Error, ErrorKind, Result};
use crate::api::observables::Observables;
use crate::api::solver::{DeferredFrame, Halt, Solver, SolverStats};
use crate::base::statistics::AnalysisResults;
use crate::base::text::counted;
use crate::base::units::QuantityKind;
use crate::device::Device;
use crate::io::checkpoint::raw;
use crate::space::{Domain, GridMapping, Occupancy};
use crate::view::render_frame::{Controls, RenderFrame, RenderRequest};

/// The minimiser's default tolerance and its cap on forces, in ε/σ.
const DEFAULT_FORCE_TOLERANCE: f64 = 0.01;
const FORCE_CAP: f64 = 1000.0;

pub(crate) struct MdSolver {
    pub model: MdModel,
    pub counts: AtomCounts,
    pub(super) warnings: Vec<String>,
    /// The box as the scene has it.
    pub(super) initial_domain: Domain,
    /// Whether rows have a volume and a density. That is settled at step 0, with the table's header.
    pub(super) reports_volume: bool,
    pub(super) device: Device,
    pub(super) mapping: GridMapping,
    pub(super) backend: Box<dyn MdBackend>,
    pub(super) occupancy: Occupancy,
    pub(super) pool: Arc<ThreadPool>,
    pub(super) step_params: IntegratorParams,
    pub(super) progress: StepState,
    pub(super) clock: StageClock,
    pub(super) tool: Option<MdTool>,
    pub(super) minimizer: Option<Minimizer>,
    pub(super) records: AnalysisRecords,
    pub(super) box_state: BarostatState,
    /// The stages as the scene has them, and the temperature that a command has set in those of `model`.
    pub(super) stages: (Vec<MdStage>, Option<f64>),
    /// Those that the stepper did not see.
    pub(super) earlier_rebuilds: u64,
    /// Why the run stopped, if it has.
    pub(super) failure: Option<Error>,
    thermostat_draws: Vec<ThermostatDraw>,
}

/// Where the run stands among the stages.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct StageClock {
    /// The stage of the last step.
    pub stage: Option<usize>,
    #[serde(rename = "first_step")]
    pub start_step: u64,
    #[serde(rename = "first_time")]
    start_time: f64,
    /// A minimisation that converges brings this forward.
    pub end_step: u64,
}

/// The minimiser borrows the velocity column, so the real velocities wait here.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Minimizer {
    fire: Fire,
    /// By id.
    #[serde(with = "raw")]
    pub velocities: Vec<[f64; 3]>,
    totals: Totals,
}

pub(super) fn stepper(
    (model, counts): (&MdModel, &AtomCounts),
    (mapping, occupancy, columns): (&GridMapping, Occupancy, ParticleColumns),
    device: Device,
    pool: &Arc<ThreadPool>,
) -> Result<Box<dyn MdBackend>> {
    let forces = pool
        .install(|| compile::compile_forces(model, mapping, bonded_tables(model, counts, mapping, &columns)));
    match device {
        Device::Cuda(gpu) => gpu
            .md_backend(mapping.cell_grid, occupancy, &forces, &columns)
            .map_err(|cause| Error::new(ErrorKind::Device, cause)),
        Device::Cpu => Ok(Box::new(CpuMd::new(pool.clone(), mapping.cell_grid, occupancy, forces, columns))),
    }
}

impl MdSolver {
    pub(crate) fn new(
        model: MdModel,
        start: MdInitialState,
        device: Device,
        pool: Arc<ThreadPool>,
    ) -> Result<Self> {
        let MdInitialState { counts, mapping, occupancy, columns, skin, solids, .. } = start;
        let stepper = stepper((&model, &counts), (&mapping, occupancy, columns), device.clone(), &pool)?;
        let solver = Self::with(model, counts, (mapping, occupancy, skin), (stepper, device), pool);
        Ok(Self { box_state: BarostatState::new(solids), ..solver })
    }

    pub(super) fn with(
        model: MdModel,
        counts: AtomCounts,
        (mapping, occupancy, skin): (GridMapping, Occupancy, f64),
        (stepper, device): (Box<dyn MdBackend>, Device),
        pool: Arc<ThreadPool>,
    ) -> Self {
        let scales = model.stiff_scales();
        let motion = IntegratorParams {
            thermostat: counts.thermostat_params(&model, model.stages[0].thermostat_kind()),
            seed: model.seed,
            dt: 0.0,
            max_move2: model.max_displacement().powi(2) as f32,
            half_skin2: (skin / 2.0 / model.cutoff).powi(2) as f32,
            force_cap: (FORCE_CAP * scales.energy / scales.length) as f32,
        };
        let (progress, clock, draws) = (StepState::default(), StageClock::default(), Vec::new());
        Self {
            records: AnalysisRecords::default(),
            box_state: BarostatState::default(),
            stages: (model.stages.clone(), None),
            earlier_rebuilds: 0,
            initial_domain: model.domain.clone(),
            reports_volume: model.has_barostat(),
            device,
            model,
            counts,
            warnings: Vec::new(),
            mapping,
            backend: stepper,
            occupancy,
            pool,
            tool: None,
            step_params: motion,
            progress,
            clock,
            minimizer: None,
            failure: None,
            thermostat_draws: draws,
        }
    }

    /// The stage of the next step.
    fn next_stage(&self) -> Option<usize> {
        if self.step() < self.clock.end_step {
            return self.clock.stage;
        }
        (self.clock.stage.map_or(0, |stage| stage + 1)..self.model.stages.len())
            .find(|&next| self.model.stages[next].steps > 0)
    }

    /// Once a run has stopped, it gives the same error ever after.
    pub(super) fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Halt>) -> Result<T> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        work(self).map_err(|halt| {
            let failure = self.diagnose(halt);
            self.failure.insert(failure).clone()
        })
    }

    /// Under a barostat, the virial is that of frozen solids that keep their shape: see `frozen.rs`.
    pub(super) fn totals(&mut self) -> Result<Totals, Halt> {
        let mut totals = self.backend.measure(&self.step_params, &self.progress)?;
        let solids = &self.box_state.solids;
        if !solids.is_empty() && self.model.stages[self.stage()].barostat.is_some() {
            self.backend.inspect(&mut |columns, forces| {
                let arms = solids.arm_virial(columns, forces);
                (0..3).for_each(|axis| totals.virial[axis] -= arms[axis]);
            })?;
        }
        Ok(totals)
    }

    /// Settles which components of the velocities count as heat. That depends on gravity, which a command can change.
    pub(super) fn update_thermal_axes(&mut self) {
        let ThermostatParams { kind, coupling_time: time, decay, .. } = self.step_params.thermostat;
        self.step_params.thermostat = ThermostatParams {
            coupling_time: time,
            decay,
            ..self.counts.thermostat_params(&self.model, kind)
        };
    }

    fn enter_stage(&mut self, index: usize) -> Result<(), Halt> {
        let (stage, step) = (&self.model.stages[index], self.step());
        let (minimizes, end_step) = (stage.minimizes(), step + stage.steps);
        self.clock = StageClock { stage: Some(index), start_step: step, start_time: self.time(), end_step };
        self.box_state.coupling = None;
        self.apply_stage_settings(index)?;
        if minimizes {
            let (totals, velocities) = (self.totals()?, measure::frame(self)?.velocities);
            self.replace_velocities(|_| [0.0; 3])?;
            self.minimizer =
                Some(Minimizer { fire: Fire::new(self.model.stiff_scales()), velocities, totals });
        }
        Ok(())
    }

    /// Takes up a stage's time step and thermostat.
    pub(super) fn apply_stage_settings(&mut self, index: usize) -> Result<(), Halt> {
        let (stage, before) = (&self.model.stages[index], self.step_params.thermostat);
        let (thermostat, mut thermostat_params) =
            (stage.thermostat(), self.counts.thermostat_params(&self.model, stage.thermostat_kind()));
        if let Some(thermostat) = thermostat {
            (thermostat_params.coupling_time, thermostat_params.decay) =
                (thermostat.time, (-stage.dt() / thermostat.time).exp());
        }
        (self.step_params.thermostat, self.step_params.dt) = (thermostat_params, stage.dt() as f32);
        if thermostat_params != before {
            self.progress.chain = [0.0; 3];
        }
        if before.kind == ThermostatParams::LANGEVIN
            && thermostat_params.free_axes != 0
            && !self.model.has_drift()
        {
            // Langevin's kicks leave the whole with a random velocity, which nothing else would take away.
            let leftover = com_velocity(&thermostat_params, self.totals()?.momentum.into()).as_vec3();
            self.progress.pending.offset = (Vec3::from(self.progress.pending.offset) - leftover).into();
        }
        if let Some(thermostat) = thermostat.filter(|_| thermostat_params.is_global()) {
            self.draw_velocities_if_at_rest(thermostat.temperature[0])?;
        }
        Ok(())
    }

    /// A thermostat that rescales velocities needs some to rescale.
    fn draw_velocities_if_at_rest(&mut self, temperature: f64) -> Result<(), Halt> {
        let (totals, thermostat_params) = (self.totals()?, self.step_params.thermostat);
        if measure::twice_thermal_energy(&thermostat_params, &totals)
            >= 1e-6 * thermostat_params.degrees_of_freedom * temperature
        {
            return Ok(());
        }
        let count = self.counts.particles as usize;
        let mut atoms = PlacedAtoms {
            positions: vec![DVec3::ZERO; count],
            kinds: vec![0; count],
            ..PlacedAtoms::default()
        };
        self.backend.inspect(&mut |columns, _| {
            for ((velocity, position), &image_flags) in
                columns.velocities.iter().zip(&columns.positions).zip(&columns.images)
            {
                let id = velocity.id as usize;
                (atoms.positions[id], atoms.kinds[id]) =
                    (self.mapping.to_box(position.fixed, image_flags).0, position.kind);
            }
        })?;
        let mut drawn = vec![[0.0; 3]; count];
        let (system, key) = ((&self.model, &self.counts, &atoms), (self.step() + 1, 0));
        self.pool
            .install(|| draw_maxwell_boltzmann(system, key, &thermostat_params, temperature, &mut drawn));
        let kept = ThermostatParams {
            free_axes: thermostat_params.free_axes | thermostat_params.flow_axes,
            ..thermostat_params
        };
        let drift = com_velocity(&kept, totals.momentum.into()).as_vec3();
        self.replace_velocities(|id| {
            if atoms.is_frozen(id) { [0.0; 3] } else { (Vec3::from(drawn[id]) + drift).into() }
        })
    }

    fn replace_velocities(&mut self, velocity_of: impl Fn(usize) -> [f32; 3]) -> Result<(), Halt> {
        self.progress.pending = PendingUpdate::default();
        self.backend.edit_velocities(&mut |all| {
            all.iter_mut().for_each(|velocity| velocity.value = velocity_of(velocity.id as usize))
        })
    }

    /// The thermostat's temperature for the step after `step`, as an energy.
    pub(super) fn target_temperature(&self, step: u64) -> f64 {
        let thermostat = self.model.stages[self.stage()].thermostat();
        self.ramp_value(thermostat.map_or([0.0; 2], |thermostat| thermostat.temperature), step)
    }

    /// The value of one of the stage's ramps for the step after `step`.
    pub(super) fn ramp_value(&self, [from, to]: [f64; 2], step: u64) -> f64 {
        let steps = self.model.stages[self.stage()].steps;
        from + (to - from) * (step + 1 - self.clock.start_step) as f64 / steps as f64
    }

    fn integrate(&mut self, mut steps: u64) -> Result<(), Halt> {
        let (first, mut draws) = (self.step(), std::mem::take(&mut self.thermostat_draws));
        if self.tool.is_some() {
            steps = steps.min(tool::PERIOD - first % tool::PERIOD);
            if first.is_multiple_of(tool::PERIOD) {
                self.apply_tool()?;
            }
        }
        if let Some(barostat) = self.model.stages[self.stage()].barostat {
            let before = self.box_state.coupling;
            let coupling = self.coupling(&barostat)?;
            steps = steps.min(coupling.period - first % coupling.period);
            if first.is_multiple_of(before.unwrap_or(coupling).period) {
                self.apply_barostat(&barostat, coupling)?;
            }
        }
        if let Some(normal) = self.open_slab_normal() {
            steps = steps.min(slab::PERIOD - first % slab::PERIOD);
            if first.is_multiple_of(slab::PERIOD) {
                self.grow_slab_grid(normal)?;
            }
        }
        steps = steps.min(self.steps_to_next_sample());
        draws.clear();
        draws.extend((first..first + steps).map(|step| {
            thermostat_draw(
                &self.step_params.thermostat,
                self.model.seed,
                step,
                self.target_temperature(step),
            )
        }));
        self.thermostat_draws = draws;
        self.backend.advance(&self.step_params, &self.thermostat_draws, &mut self.progress)?;
        self.sample()
    }

    fn minimize(&mut self, steps: u64, tolerance: Option<f64>) -> Result<(), Halt> {
        let (scales, until) = (self.model.stiff_scales(), self.step() + steps);
        let tolerance = tolerance.unwrap_or(DEFAULT_FORCE_TOLERANCE * scales.energy / scales.length);
        let mut totals = self.totals()?;
        let minimizer = self.minimizer.as_mut().expect("entering the stage made one");
        while totals.largest_force > tolerance && self.progress.step < until {
            self.backend.minimize_step(&self.step_params, &minimizer.fire.next_move(&totals))?;
            self.progress.step += 1;
            totals = self.backend.measure(&self.step_params, &self.progress)?;
        }
        if totals.largest_force > tolerance {
            if self.step() < self.clock.end_step {
                return Ok(());
            }
            let (stage, show) = (&self.model.stages[self.stage()], |force| {
                self.model.units.format_value(force, QuantityKind::FORCE)
            });
            self.warnings.push(format!(
                "{} ended after {} with a force of {} left; its tolerance is {}",
                stage.label,
                counted(stage.steps, "step"),
                show(totals.largest_force),
                show(tolerance)
            ));
        }
        self.clock.end_step = self.step();
        let held = self.minimizer.take().expect("it was in use above").velocities;
        self.replace_velocities(|id| held[id].map(|component| component as f32))
    }
}

impl Solver for MdSolver {
    fn advance(&mut self, steps: u64, until: f64) -> Result<()> {
        self.guarded(|solver| {
            let Some(stage) = solver.next_stage() else { return Ok(()) };
            if solver.clock.stage != Some(stage) {
                solver.enter_stage(stage)?;
            }
            let steps = steps.min(solver.clock.end_step - solver.step());
            match solver.model.stages[stage].method {
                StageMethod::Minimize { tolerance } => solver.minimize(steps, tolerance),
                StageMethod::Dynamics { dt, .. } => {
                    let in_time = ((until - solver.time()) / dt).ceil().clamp(1.0, MAX_BATCH as f64);
                    solver.integrate(steps.min(in_time as u64))
                }
            }
        })
    }

    fn measure(&mut self) -> Result<Observables> {
        let mut totals = self.guarded(Self::totals)?;
        if let Some(Minimizer { totals: held, .. }) = &self.minimizer {
            (totals.kinetic_tensor, totals.momentum) = (held.kinetic_tensor, held.momentum);
        }
        Ok(measure::observables(self, &totals))
    }

    fn capture(&mut self) -> Result<DeferredFrame> {
        measure::capture(self).map_err(|halt| self.diagnose(halt))
    }

    fn render_frame(&mut self, order: &RenderRequest) -> Result<RenderFrame> {
        self.guarded(|solver| solver.render(order))
    }

    fn apply(&mut self, command: Command) -> Result<()> {
        self.guarded(|solver| solver.apply_command(command))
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
        self.progress.step
    }

    fn time(&self) -> f64 {
        self.clock.start_time
            + (self.step() - self.clock.start_step) as f64 * self.model.stages[self.stage()].dt()
    }

    fn stage(&self) -> usize {
        self.clock.stage.unwrap_or(0)
    }

    fn is_finished(&self) -> bool {
        self.next_stage().is_none()
    }

    fn minimizes_next(&self) -> bool {
        self.next_stage().is_some_and(|stage| self.model.stages[stage].minimizes())
    }

    fn continues_stage(&self) -> bool {
        self.step() < self.clock.end_step
    }

    fn last_step(&self) -> u64 {
        let later = &self.model.stages[self.clock.stage.map_or(0, |stage| stage + 1)..];
        self.clock.end_step + later.iter().map(|stage| stage.steps).sum::<u64>()
    }

    fn results(&self, stage: usize) -> AnalysisResults {
        self.stage_results(stage)
    }

    fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    fn take_timings(&mut self) -> Timings {
        self.backend.take_timings()
    }

    fn stats(&self) -> SolverStats {
        SolverStats {
            particles: self.counts.particles,
            particle_steps: self.counts.particles as f64 * self.step() as f64,
            rebuilds: self.earlier_rebuilds + self.backend.rebuilds(),
            peak_device_bytes: self.backend.peak_device_bytes(),
            extra: vec![(
                "degrees_of_freedom",
                (self.step_params.thermostat.degrees_of_freedom as u64).into(),
            )],
        }
    }
}
