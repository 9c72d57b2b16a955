//! Runs a scene into an output folder. `run_loop` takes the steps, and `resume` continues from a checkpoint.

mod averages;
pub(crate) mod destination;
mod failure;
pub(crate) mod folder;
mod frame_schedule;
pub(crate) mod manifest;
mod output_state;
pub(crate) mod recognize;
mod resume;
mod run_loop;
mod schedule;
pub(crate) mod setup;
pub(crate) mod summary;
pub(crate) mod tables;
mod temp_file;
mod trajectory;
pub(crate) mod verify;
mod warnings;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use meniscus_engine::internal::{CheckedScene, Prepared, Result, RunPlan, RunSettings, SceneModel};
use meniscus_engine::{Backend, Options, Scene, Simulation};
use meniscus_kernels::layout::Timings;
use tempfile::NamedTempFile;

use self::averages::RunningAverages;
use self::failure::FailedStart;
use self::folder::OutputFolder;
use self::frame_schedule::FrameSchedule;
use self::output_state::OutputState;
use self::schedule::OutputSchedule;
use self::setup::{check_destination, input_checksums, planned_files};
use self::tables::{TableHeaders, TableWriter};
use self::trajectory::TrajectoryWriter;
use self::warnings::RunWarnings;

pub use destination::{Destination, ResultFile};
pub(crate) use frame_schedule::check_even_times;
pub use resume::{resume, stored_scene};
pub use temp_file::temp_file_beside;

/// What a run tells its front end while it is running.
pub enum RunEvent<'a> {
    /// Set-up is complete. `first_step` is above 0 for a resumed run.
    Started {
        plan: &'a RunPlan,
        first_step: u64,
    },
    Warning(&'a str),
    Progress {
        step: u64,
        last_step: u64,
        particles: u64,
        stage: Option<&'a str>,
    },
}

/// How a run ended, if it did not fail.
pub struct RunOutcome {
    pub folder: PathBuf,
    /// The contents of `summary.json`.
    pub summary: serde_json::Value,
    /// Whether the run was asked to stop before its end, and has written a checkpoint.
    pub is_stopped: bool,
    /// `None` if there was nothing left to run.
    pub work: Option<WorkDone>,
}

/// What one call of [`run`] or [`resume`] has done. Earlier parts of a resumed run do not count.
#[derive(Clone, Copy, Default)]
pub struct WorkDone {
    pub steps: u64,
    pub particle_steps: f64,
    /// The simulated time.
    pub time: f64,
    /// The wall time of the steps, with their measurements and analyses.
    pub stepping: Duration,
    /// The part of the work that was minimization.
    pub minimizing: Minimizing,
    /// The wall time for which the run waited for its files, those at its end included.
    pub output: Duration,
}

#[derive(Clone, Copy, Default)]
pub struct Minimizing {
    pub particle_steps: f64,
    pub time: Duration,
}

/// What the output needs from a scene, taken before the model moves into the simulation.
struct OutputPlan {
    settings: RunSettings,
    headers: TableHeaders,
    stages_with_analyses: usize,
    input_checksums: BTreeMap<String, Option<u32>>,
}

impl OutputPlan {
    fn new(settings: RunSettings, model: &SceneModel) -> Self {
        let stages_with_analyses = match model {
            SceneModel::Molecules(model) => {
                model.stages.iter().filter(|stage| !stage.analyses.is_empty()).count()
            }
            SceneModel::Fluid(_) => 0,
        };
        let input_checksums = input_checksums(&settings.inputs);
        Self { settings, headers: TableHeaders::of(model), stages_with_analyses, input_checksums }
    }
}

struct ScheduledTrajectory {
    writer: TrajectoryWriter,
    schedule: FrameSchedule,
}

/// A run in progress. Its methods are in `run_loop`, `summary`, `warnings` and `failure`.
struct Run<'a> {
    simulation: Simulation,
    settings: RunSettings,
    /// The text of `scene.toml`.
    scene_text: String,
    input_checksums: BTreeMap<String, Option<u32>>,
    folder: OutputFolder,
    /// Disk space reserved for the output at the end of the run.
    reserved_space: Option<NamedTempFile>,
    headers: TableHeaders,
    tables: TableWriter,
    row_schedule: OutputSchedule,
    /// `None` if the scene asks for no trajectory.
    trajectory: Option<ScheduledTrajectory>,
    /// One for each stage.
    averages: Vec<RunningAverages>,
    warnings: RunWarnings,
    /// Wall time spent on steps and measurements, without file output.
    stepping_time: Duration,
    /// When the first step of this call began, and the totals up to then. `output` is not used.
    first_step: Option<(Instant, WorkDone)>,
    /// In this call.
    minimizing: Minimizing,
    /// Peak device memory before the run was last resumed.
    earlier_peak_bytes: u64,
    /// Time by phase, if `--profile` is on.
    timings: Option<Timings>,
    options: &'a Options,
    observer: &'a mut dyn FnMut(RunEvent),
}

/// Makes the checks that a run makes before its first step, and writes nothing.
pub fn check(scene: &Scene, options: &Options) -> Result<RunPlan> {
    let checked = scene.check()?;
    check_even_times(scene, &checked, 0.0)?;
    RunPlan::new(scene, checked.model, checked.notes, &checked.settings.script, options)
}

/// Checks what can be checked without placing the particles, for a run that need not fit this machine.
/// Also says whether the run writes checkpoints.
pub fn estimate(scene: &Scene) -> Result<(RunPlan, bool)> {
    let checked = scene.check_for_estimate()?;
    check_even_times(scene, &checked, 0.0)?;
    RunPlan::estimated(
        scene,
        &checked.model,
        checked.notes,
        &checked.settings.script,
        &Options::default().backend(Backend::Cpu),
    )
    .map(|plan| (plan, checked.settings.output.checkpoint_every.is_some()))
}

/// Checks a scene and runs it. Nothing is written unless the checks pass.
pub fn run(
    scene: &Scene,
    options: &Options,
    destination: &Destination,
    observer: &mut dyn FnMut(RunEvent),
) -> Result<RunOutcome> {
    let checked = scene.check_for_run(options)?;
    check_even_times(scene, &checked, 0.0)?;
    check_destination(destination, scene, &checked.settings)?;
    let CheckedScene { model, notes, settings } = checked;
    let output_plan = OutputPlan::new(settings, &model);
    let prepared = Prepared::new(scene, model, notes, &output_plan.settings.script, options, None)?;
    let plan = prepared.plan.clone();
    let started = match prepared.start() {
        Err(error) if error.is_bad_input() => return Err(error),
        started => started,
    };
    let (folder, text) = OutputFolder::create(destination, scene, &output_plan.settings)?;
    match started {
        Ok(simulation) => {
            Run::execute(simulation, output_plan, text, folder, OutputState::default(), options, observer)
        }
        Err(error) => {
            let failed = FailedStart {
                settings: &output_plan.settings,
                plan: &plan,
                headers: &output_plan.headers,
                scene: &text,
            };
            Err(failed.record(folder, error))
        }
    }
}
