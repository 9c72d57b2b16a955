//! [`MdSolver`] takes a model through its stages, on any back end.
//!
//! Time steps run on the back end in *batches*. Between two batches the host applies whatever is due: a tool,
//! the barostat, a strain, the check of a slab's PME grid, and the analyses. Each of those is due at the multiples of
//! its own period, so the trajectory does not depend on where else a caller cuts the batches.
//!
//! Each decision that concerns the whole system, is made in one place. In a run over several ranks, each rank
//! makes it from the same sums:
//!
//! | decision | place |
//! | --- | --- |
//! | the length of a batch | `MdSolver::batch_length` |
//! | the time step and the thermostat of a stage | `integrate::stage::apply_settings` |
//! | sums over all atoms | `MdSystem::measure`, `Measurement::query` |
//! | the barostat's scale factors | `CellRescaling::rescale_box_if_due` |
//! | the strain of the box | `Deformation::apply_if_due` |
//! | the minimizer's move, and whether it has converged | `Minimizer::advance` |
//! | new cell and PME grids | `MdSystem::on_new_grids` |
//! | a neighbor-list rebuild, a global thermostat's factor | the back end's step |
//! | stopping after a fault | `MdSolver::guarded` |

use std::sync::Arc;

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::{MAX_BATCH, Timings};
use rayon::ThreadPool;

use super::analysis::samples::AnalysisSamples;
use super::commands::CommandState;
use super::diagnosis::diagnose;
use super::integrate::cell_rescaling::CellRescaling;
use super::integrate::minimizer::{Minimization, Minimizer};
use super::integrate::stage;
use super::mechanics::deformation::{self, Deformation};
use super::model::{MdModel, StageMethod};
use super::observables::observables;
use super::per_atom::PerAtomValues;
use super::setup::initial_state::MdInitialState;
use super::system::MdSystem;
use super::{edit, mechanics, render, slab, snapshot};
use crate::api::command::Command;
use crate::api::error::{Error, Result};
use crate::api::frame::Frame;
use crate::api::observables::Observables;
use crate::api::solver::{DeferredFrame, FrameRequest, Halt, Solver, SolverStats};
use crate::base::statistics::AnalysisResults;
use crate::device::Device;
use crate::ranks::Ranks;
use crate::view::render_frame::{Controls, RenderFrame, RenderRequest};

pub(crate) struct MdSolver {
    pub(super) system: MdSystem,
    pub(super) barostat: CellRescaling,
    pub(super) deformation: Deformation,
    /// Present while a minimization is under way.
    pub(super) minimizer: Option<Minimizer>,
    pub(super) analyses: AnalysisSamples,
    pub(super) commands: CommandState,
    /// Warnings that the caller has not taken yet.
    pub(super) warnings: Vec<String>,
    /// Why the run stopped, if it has.
    pub(super) failure: Option<Error>,
}

impl MdSolver {
    pub(crate) fn model(&self) -> &MdModel {
        &self.system.model
    }

    pub(crate) fn new(
        model: MdModel,
        start: MdInitialState,
        device: Device,
        pool: Arc<ThreadPool>,
        ranks: Ranks,
    ) -> Result<Self> {
        let MdInitialState { counts, atoms, skin, solids, .. } = start;
        let mut system = MdSystem::new(model, counts, atoms, skin, device, pool, ranks)?;
        system.frozen_solids = solids;
        mechanics::groups::mark_atoms(&mut system)?;
        system.update_thermal_axes();
        Ok(Self::from_system(system))
    }

    pub(super) fn from_system(system: MdSystem) -> Self {
        Self {
            barostat: CellRescaling::default(),
            deformation: Deformation::default(),
            minimizer: None,
            analyses: AnalysisSamples::default(),
            commands: CommandState::new(&system.model),
            warnings: Vec::new(),
            failure: None,
            system,
        }
    }

    fn enter_stage(&mut self, index: usize) -> Result<(), Halt> {
        self.barostat.enter_stage();
        // The measurements that begin a stage must not stop at a density that its minimizer would relieve.
        self.system.integrator.is_minimizing = self.system.model.stages[index].minimizes().into();
        stage::enter(&mut self.system, index)?;
        self.deformation.enter_stage(&mut self.system)?;
        if self.system.stage().minimizes() {
            self.minimizer = Some(Minimizer::begin(&mut self.system)?);
        }
        Ok(())
    }

    /// Takes one batch of up to `max_steps` time steps.
    fn integrate(&mut self, max_steps: u64) -> Result<(), Halt> {
        self.commands.apply_tool_if_due(&mut self.system)?;
        self.barostat.rescale_box_if_due(&mut self.system)?;
        self.deformation.apply_if_due(&mut self.system)?;
        slab::grow_grid_if_due(&mut self.system, &mut self.warnings)?;
        self.system.advance(self.batch_length(max_steps))?;
        self.analyses.sample_if_due(&mut self.system)?;
        if self.system.continues_stage() { Ok(()) } else { self.analyses.finish_samples(0) }
    }

    /// A batch ends at the next step at which the host has something to do.
    fn batch_length(&self, max_steps: u64) -> u64 {
        let step = self.system.step();
        let periods = [
            self.commands.tool_period(),
            self.barostat.period(),
            deformation::period(&self.system),
            slab::period(&self.system.model),
        ];
        let stage_start = self.system.clock.start_step;
        let samples = self
            .system
            .stage()
            .analyses
            .iter()
            .map(|analysis| analysis.every - analysis.phase(step, stage_start));
        periods
            .into_iter()
            .flatten()
            .map(|period| period - step % period)
            .chain(samples)
            .fold(max_steps, u64::min)
    }

    /// Takes up to `max_steps` steps of the minimizer, and ends the stage if it is done.
    fn minimize(&mut self, max_steps: u64, tolerance: Option<f64>) -> Result<(), Halt> {
        let minimizer = self.minimizer.as_mut().expect("entering the stage made one");
        match minimizer.advance(&mut self.system, max_steps, tolerance)? {
            Minimization::Continues => return Ok(()),
            Minimization::Converged => {}
            Minimization::OutOfSteps { warning } => self.warnings.push(warning),
        }
        self.minimizer.take().expect("it was in use above").finish(&mut self.system)
    }

    /// Does `work` unless the run has stopped. If `work` halts, the run stops with a diagnosis, which every
    /// later call returns too.
    pub(super) fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Halt>) -> Result<T> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        work(self).map_err(|halt| {
            let failure = diagnose(&mut self.system, halt);
            self.failure.insert(failure).clone()
        })
    }

    fn deferred_frame(&mut self, request: FrameRequest) -> Result<DeferredFrame, Halt> {
        let velocities = self.minimizer.as_ref().map(|minimizer| minimizer.velocities.clone());
        snapshot::deferred_frame(&mut self.system, request, velocities)
    }

    fn frame(&mut self) -> Result<Frame, Halt> {
        self.deferred_frame(FrameRequest::Now)?(&self.system.pool)
            .map_err(|error| Halt::Device(error.to_string()))
    }

    /// Makes one of the changes of `edit.rs`, which sets every velocity. If the change refuses its argument,
    /// the run goes on as before.
    fn edit(&mut self, change: impl FnOnce(&mut MdSystem, Frame) -> Result<()>) -> Result<()> {
        let frame = self.guarded(Self::frame)?;
        change(&mut self.system, frame)?;
        self.guarded(|solver| {
            if solver.minimizer.is_some() {
                solver.minimizer = Some(Minimizer::begin(&mut solver.system)?);
            }
            Ok(())
        })
    }
}

impl Solver for MdSolver {
    fn advance(&mut self, steps: u64, until: f64) -> Result<()> {
        self.guarded(|solver| {
            let Some(stage) = solver.system.next_stage() else { return Ok(()) };
            if solver.system.clock.stage != Some(stage) {
                solver.enter_stage(stage)?;
            }
            let steps = steps.min(solver.system.clock.end_step - solver.step());
            match solver.system.stage().method {
                StageMethod::Minimize { tolerance } => solver.minimize(steps, tolerance),
                StageMethod::Dynamics { dt, .. } => {
                    let steps_until = ((until - solver.time()) / dt).ceil().clamp(1.0, MAX_BATCH as f64);
                    solver.integrate(steps.min(steps_until as u64))
                }
            }
        })
    }

    fn measure(&mut self) -> Result<Observables> {
        self.guarded(|solver| {
            let mut measurement = solver.system.measure()?;
            let mut totals = measurement.totals;
            if let Some(minimizer) = &solver.minimizer {
                totals.kinetic_tensor = minimizer.initial_totals.kinetic_tensor;
                totals.momentum = minimizer.initial_totals.momentum;
            }
            let mut row = observables(measurement.system(), &totals);
            let pressures = row.pressure_tensor.unwrap_or_default();
            row.gauges.extend(mechanics::gauges::read(&mut measurement, &solver.deformation, pressures)?);
            Ok(row)
        })
    }

    fn capture(&mut self, request: FrameRequest) -> Result<DeferredFrame> {
        // The last frame of a run that has blown up cannot be measured.
        let has_fields = request != FrameRequest::PositionsLater && self.failure.is_none();
        let wanted = if has_fields { self.system.model.per_atom.clone() } else { Vec::new() };
        let captured = PerAtomValues::compute(&mut self.system, &wanted).and_then(|values| {
            let frame = self.deferred_frame(request)?;
            let with_fields: DeferredFrame =
                Box::new(|pool| frame(pool).map(|frame| pool.install(|| values.add_to(frame))));
            Ok(with_fields)
        });
        captured.map_err(|halt| diagnose(&mut self.system, halt))
    }

    fn positions(&mut self) -> Result<Option<Vec<[f64; 3]>>> {
        self.system.positions_alone().map_err(|halt| diagnose(&mut self.system, halt))
    }

    fn render_frame(&mut self, request: &RenderRequest) -> Result<RenderFrame> {
        self.guarded(|solver| {
            let settings = render::settings(&solver.system, request);
            let particles = match render::particles_from_gpu(&mut solver.system, request, &settings)? {
                Some(particles) => particles,
                None => {
                    let shown = Vec::from_iter(render::per_atom_color(request));
                    let frame = PerAtomValues::compute(&mut solver.system, &shown)?.add_to(solver.frame()?);
                    render::particles_from_frame(&solver.system, &frame, request, &settings)
                }
            };
            Ok(render::finish(&solver.system, solver.commands.tool.as_ref(), &settings, particles))
        })
    }

    fn apply(&mut self, command: Command) -> Result<()> {
        self.guarded(|solver| solver.commands.apply(&mut solver.system, command, solver.minimizer.is_some()))
    }

    fn controls(&self) -> Controls {
        let system = &self.system;
        let target = system.stage().thermostat().map(|_| system.target_temperature(system.step()));
        let temperature = target.map(|energy| system.model.units.temperature(energy));
        Controls { gravity: system.model.gravity, temperature, ..Controls::default() }
    }

    fn set_positions(&mut self, positions: &[DVec3]) -> Result<()> {
        self.edit(|system, frame| edit::set_positions(system, frame, positions))
    }

    fn set_velocities(&mut self, velocities: &[DVec3]) -> Result<()> {
        self.edit(|system, frame| edit::set_velocities(system, &frame, velocities))
    }

    fn set_box(&mut self, cell: DMat3) -> Result<()> {
        self.edit(|system, frame| edit::set_box(system, frame, cell))
    }

    fn step(&self) -> u64 {
        self.system.step()
    }

    fn time(&self) -> f64 {
        self.system.time()
    }

    fn stage(&self) -> usize {
        self.system.stage_index()
    }

    fn is_finished(&self) -> bool {
        self.system.next_stage().is_none()
    }

    fn minimizes_next(&self) -> bool {
        self.system.next_stage().is_some_and(|stage| self.system.model.stages[stage].minimizes())
    }

    fn has_minimized(&self) -> Option<bool> {
        let system = &self.system;
        let is_minimizing = system.clock.stage.is_some() && system.stage().minimizes();
        (is_minimizing && system.model.studies_solid()).then(|| !system.continues_stage())
    }

    fn continues_stage(&self) -> bool {
        self.system.continues_stage()
    }

    fn last_step(&self) -> u64 {
        let MdSystem { model, clock, .. } = &self.system;
        let later_stages = &model.stages[clock.first_unstarted_stage()..];
        clock.end_step + later_stages.iter().map(|stage| stage.steps).sum::<u64>()
    }

    fn results(&self, stage: usize) -> AnalysisResults {
        let model = &self.system.model;
        let mut results = self.analyses.results(&self.system, stage);
        if !model.stages[stage].analyses.is_empty() || stage + 1 == model.stages.len() {
            results.warnings.extend(self.barostat.pressure_warning(model, stage));
        }
        // An unfinished run may still collect the samples that it lacks.
        if !self.is_finished() {
            results.warnings.clear();
        }
        results
    }

    fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    fn take_timings(&mut self) -> Timings {
        self.system.take_timings()
    }

    fn stats(&self) -> SolverStats {
        let particles = self.system.counts.particles;
        let degrees_of_freedom = self.system.integrator.thermostat.degrees_of_freedom as u64;
        SolverStats {
            particles,
            particle_steps: particles as f64 * self.step() as f64,
            rebuilds: self.system.rebuilds(),
            peak_device_bytes: self.system.peak_device_bytes(),
            extra: vec![("degrees_of_freedom", degrees_of_freedom.into())],
        }
    }
}
