//! Runs a scene into an output folder: the run loop, its output schedule, checkpoints and resuming.

mod averages;
pub(crate) mod destination;
mod failure;
pub(crate) mod folder;
mod frame_schedule;
pub(crate) mod manifest;
pub(crate) mod recognize;
mod resume;
mod schedule;
pub(crate) mod setup;
pub(crate) mod summary;
mod tables;
mod temp_file;
mod trajectory;
pub(crate) mod verify;
mod warnings;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use meniscus_engine::internal::{
    CheckedScene, Checkpoint, LAST_GOOD_STEM, Prepared, Result, RunPlan, RunSettings, SCENE, SceneModel,
    WriterState, checkpoint,
};
use meniscus_engine::{Backend, Error, Options, Scene, Simulation};
use meniscus_kernels::layout::Timings;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use self::averages::RunningAverages;
use self::failure::{FailedStart, reserve_space};
use self::folder::OutputFolder;
use self::schedule::OutputSchedule;
use self::setup::{check_destination, input_checksums, planned_files};
use self::tables::{TableHeaders, TableWriter};
use self::warnings::RunWarnings;
use frame_schedule::{FrameSchedule, SkippedSteps};
use trajectory::{TrajectoryWriter, write_state};

pub use destination::{Destination, ResultFile};
pub(crate) use frame_schedule::check_even_times;
pub use resume::resume;
pub use temp_file::temp_file_beside;

/// The target wall time of a batch of steps. Progress and stop requests are handled between batches.
const BATCH_TIME: Duration = Duration::from_millis(200);

/// What a run tells its front end while it is running.
#[allow(missing_docs)]
pub enum RunEvent<'a> {
    /// Set-up is complete. The number is the first step, which is above 0 for a resumed run.
    Started(&'a RunPlan, u64),
    Warning(&'a str),
    Progress {
        step: u64,
        last_step: u64,
        particles: u64,
        stage: Option<&'a str>,
    },
}

/// How a run ended, if it did not fail.
#[allow(missing_docs)]
pub struct RunOutcome {
    pub folder: PathBuf,
    /// The contents of `summary.json`.
    pub summary: serde_json::Value,
    /// Whether the run was asked to stop before its end, and has written a checkpoint.
    pub is_stopped: bool,
}

/// The state of a run's output, as a checkpoint stores it. A checkpoint is taken before its step's output.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct OutputState {
    /// The lengths of `thermo.csv` and `gauges.csv` in bytes. Resuming truncates the files to these.
    #[serde(rename = "rows")]
    last_row: Option<(u64, u64)>,
    #[serde(rename = "frames")]
    last_frame: Option<(u64, u64)>,
    #[serde(rename = "tables")]
    table_lengths: [u64; 2],
    #[serde(rename = "table_sums")]
    table_checksums: [u32; 2],
    trajectory: WriterState,
    /// One for each stage.
    averages: Vec<RunningAverages>,
    #[serde(rename = "seconds")]
    stepping_seconds: f64,
    peak_device_bytes: u64,
    /// Checkpoints of version 0.1 lack this field and those below.
    #[serde(default)]
    minimizer_steps: SkippedSteps,
    #[serde(default)]
    warnings: Option<Vec<String>>,
    /// The CRC-32 of each input file, by the key that names it.
    #[serde(default)]
    #[serde(rename = "inputs")]
    input_checksums: Option<BTreeMap<String, Option<u32>>>,
    /// A stage whose earlier rows used version 0.1's definitions of energy, pressure and temperature with frozen
    /// atoms. Its averages restart if it takes another step, so that they do not mix the two definitions.
    #[serde(skip)]
    restarts_averages: Option<usize>,
}

/// What the run loop needs to know of a scene.
struct OutputPlan {
    about: RunSettings,
    headers: TableHeaders,
    stages_with_analyses: usize,
    input_checksums: BTreeMap<String, Option<u32>>,
}

impl OutputPlan {
    fn new(about: RunSettings, model: &SceneModel) -> Self {
        let stages_with_analyses = match model {
            SceneModel::Molecules(model) => {
                model.stages.iter().filter(|stage| !stage.analyses.is_empty()).count()
            }
            SceneModel::Fluid(_) => 0,
        };
        let input_checksums = input_checksums(&about.inputs);
        Self { about, headers: TableHeaders::of(model), stages_with_analyses, input_checksums }
    }
}

/// A run in progress.
struct Run<'a> {
    simulation: Simulation,
    about: RunSettings,
    /// The text of `scene.toml`.
    scene_text: String,
    input_checksums: BTreeMap<String, Option<u32>>,
    folder: OutputFolder,
    /// Disk space reserved for the output at the end of the run.
    reserved_space: Option<NamedTempFile>,
    headers: TableHeaders,
    rows: (TableWriter, OutputSchedule),
    frames: Option<(TrajectoryWriter, FrameSchedule)>,
    /// One for each stage.
    averages: Vec<RunningAverages>,
    warnings: RunWarnings,
    /// Wall time spent on steps and measurements, without file output.
    stepping_time: Duration,
    /// Peak device memory before the run was last resumed.
    earlier_peak_bytes: u64,
    /// Time by phase, if `--profile` is on.
    timings: Option<Timings>,
    options: &'a Options,
    observer: &'a mut dyn FnMut(RunEvent),
}

/// Makes every check that a run makes before its first step, and writes nothing.
pub fn check(scene: &Scene, options: &Options) -> Result<RunPlan> {
    let checked = scene.check()?;
    check_even_times(scene, &checked, 0.0)?;
    Ok(Prepared::new(scene, checked.model, checked.notes, &checked.settings.script, options, None)?.plan)
}

/// Checks a scene and runs it. Nothing is written unless the checks pass.
pub fn run(
    scene: &Scene,
    options: &Options,
    destination: &Destination,
    observer: &mut dyn FnMut(RunEvent),
) -> Result<RunOutcome> {
    let checked = scene.check()?;
    check_even_times(scene, &checked, 0.0)?;
    check_destination(destination, scene, &checked.settings)?;
    let CheckedScene { model, notes, settings: about } = checked;
    let plan = OutputPlan::new(about, &model);
    let prepared = Prepared::new(scene, model, notes, &plan.about.script, options, None)?;
    let forecast = prepared.plan.clone();
    let started = match prepared.start() {
        Err(error) if error.is_bad_input() => return Err(error),
        started => started,
    };
    let (folder, text) = OutputFolder::create(destination, scene, &plan.about)?;
    match started {
        Ok(simulation) => {
            Run::execute(simulation, plan, text, folder, OutputState::default(), options, observer)
        }
        Err(error) => {
            let failed =
                FailedStart { about: &plan.about, forecast: &forecast, headers: &plan.headers, scene: &text };
            Err(failed.record(folder, error))
        }
    }
}

impl<'a> Run<'a> {
    fn execute(
        simulation: Simulation,
        plan: OutputPlan,
        scene: String,
        folder: OutputFolder,
        mut output_state: OutputState,
        options: &'a Options,
        observer: &'a mut dyn FnMut(RunEvent),
    ) -> Result<RunOutcome> {
        observer(RunEvent::Started(simulation.forecast(), simulation.step()));
        let OutputPlan { about, headers, stages_with_analyses, input_checksums } = plan;
        output_state.averages.resize(about.stages.len(), RunningAverages::default());
        if let Some(stage) = output_state.restarts_averages.filter(|_| simulation.solver().continues_stage())
        {
            output_state.averages[stage] = RunningAverages::default();
        }
        let frame_schedule =
            FrameSchedule::new(&about, output_state.last_frame, output_state.minimizer_steps);
        let mut run = Self {
            frames: None,
            rows: (
                TableWriter::new(output_state.table_lengths, output_state.table_checksums),
                OutputSchedule::new(about.output.every, output_state.last_row),
            ),
            averages: output_state.averages,
            warnings: RunWarnings::resumed(output_state.warnings.unwrap_or_default()),
            stepping_time: Duration::try_from_secs_f64(output_state.stepping_seconds).unwrap_or_default(),
            earlier_peak_bytes: output_state.peak_device_bytes,
            timings: None,
            reserved_space: None,
            simulation,
            about,
            headers,
            scene_text: scene,
            input_checksums,
            folder,
            options,
            observer,
        };
        let ended = run.open_files(frame_schedule, output_state.trajectory).and_then(|()| {
            run.reserved_space = reserve_space(&run.folder.path, stages_with_analyses);
            let is_stopped = run.run_loop()?;
            run.reserved_space = None;
            Ok((run.finish(if is_stopped { "stopped" } else { "completed" })?, is_stopped))
        });
        match ended {
            Ok((_, true)) if run.about.output.checkpoint_every.is_none() => Err(Error::failure(format!(
                "the run was stopped, and its scene asks for no checkpoint\nnote: the results so far are in {}",
                run.folder.path.display()
            ))),
            Ok((summary, is_stopped)) => Ok(RunOutcome { summary, is_stopped, folder: run.folder.path }),
            Err(error) => Err(run.record_failure(error)),
        }
    }

    /// Writes the summary and the scene, and truncates the tables and the trajectory to the current step.
    fn open_files(
        &mut self,
        frame_schedule: Option<FrameSchedule>,
        write_position: WriterState,
    ) -> Result<()> {
        self.collect_warnings();
        // A folder can be resumed once it has a scene, so the summary, which names the back end, comes first.
        self.folder.list_in_summary(SCENE);
        self.save_summary("running")?;
        self.folder.write(SCENE, |out| out.write_all(self.scene_text.as_bytes()))?;
        if let Some(((name, _), schedule)) = self.about.output.trajectory.as_ref().zip(frame_schedule) {
            self.frames = Some((
                TrajectoryWriter::open(&mut self.folder, name, &self.about, write_position)?,
                schedule,
            ));
        }
        self.rows.0.sync(&mut self.folder)
    }

    /// Steps to the end of the scene or to a stop request. Returns whether the run was stopped early.
    fn run_loop(&mut self) -> Result<bool> {
        let (mut batch, mut saved, first_step) = (10, Instant::now(), self.simulation.step());
        loop {
            if self.collect_warnings() {
                self.save_summary("running")?;
            }
            let (is_finished, every) = (self.simulation.is_finished(), self.about.output.checkpoint_every);
            let is_stopped = !is_finished && self.options.is_stopped();
            if every.is_some_and(|every| is_finished || is_stopped || saved.elapsed() >= every) {
                self.write_checkpoint()?;
                saved = Instant::now();
            }
            if is_stopped {
                return self.finish_frames().map(|()| true);
            }
            let before = self.stepping_time;
            self.write_due_output()?;
            if self.simulation.step() == first_step && self.timings.is_none() {
                // The first measurement allocates buffers, so it counts as set-up and not as stepping time.
                (self.stepping_time, self.timings) =
                    (before, self.options.is_profiled().then(Timings::default));
                self.save_summary("running")?;
            }
            if is_finished {
                break;
            }
            let longest = every.map_or(BATCH_TIME, |every| every.min(BATCH_TIME));
            batch = self.take_steps(batch, longest)?;
        }
        self.collect_warnings();
        self.finish_frames()?;
        if let Some(usual) = self.about.output.final_state.clone() {
            let name = self.available_name(&usual);
            write_state(&mut self.folder, &name, &mut self.simulation, &self.about)?;
        }
        Ok(false)
    }

    /// Takes up to `batch` steps, stopping at the next output. Returns a batch size that would take about `longest`.
    fn take_steps(&mut self, batch: u64, longest: Duration) -> Result<u64> {
        let (simulation, started) = (&mut self.simulation, Instant::now());
        let (step, time) = (simulation.step(), simulation.time());
        let next_frame = self.frames.as_ref().map(|frames| frames.1.next_due(simulation));
        let (steps, until) = [self.rows.1.next_due(step, time)]
            .into_iter()
            .chain(next_frame)
            .fold((batch, f64::INFINITY), |a, b| (a.0.min(b.0), a.1.min(b.1)));
        let minimizes = simulation.solver().minimizes_next();
        simulation.advance_batch(steps, until)?;
        if let Some((_, schedule)) = self.frames.as_mut().filter(|_| minimizes) {
            schedule.count_minimizer_steps(simulation.step() - step);
        }
        let elapsed = started.elapsed();
        self.stepping_time += elapsed;
        if let Some(timings) = &mut self.timings {
            let own = simulation.solver_mut().take_timings();
            own.0.iter().for_each(|&(phase, seconds)| timings.add(phase, seconds));
            timings.add("other work and waiting", elapsed.as_secs_f64() - own.total());
        }
        let next_batch = (simulation.step() - step) as f64 * longest.div_duration_f64(elapsed);
        Ok(next_batch.clamp(1.0, 16.0 * batch.min(1 << 20) as f64) as u64)
    }

    fn finish_frames(&mut self) -> Result<()> {
        self.frames.as_mut().map_or(Ok(()), |frames| frames.0.wait())
    }

    /// Flushes the tables and the trajectory first, so that a checkpoint never refers to output that is not on disk.
    fn write_checkpoint(&mut self) -> Result<()> {
        self.rows.0.sync(&mut self.folder)?;
        let trajectory = self.frames.as_mut().map_or(Ok(WriterState::default()), |frames| frames.0.sync())?;
        self.folder.sync();
        let checkpoint = Checkpoint {
            scene: self.scene_text.clone(),
            on_gpu: self.simulation.backend() == Backend::Cuda,
            events_played: self.simulation.events_played(),
            solver: self.simulation.solver_mut().save()?,
            output: OutputState {
                last_row: self.rows.1.last,
                last_frame: self.frames.as_ref().and_then(|frames| frames.1.schedule.last),
                table_lengths: self.rows.0.lengths,
                table_checksums: self.rows.0.checksums,
                trajectory,
                averages: self.averages.clone(),
                stepping_seconds: self.stepping_time.as_secs_f64(),
                peak_device_bytes: self.peak_device_bytes(),
                minimizer_steps: self.frames.as_ref().map(|frames| frames.1.skipped).unwrap_or_default(),
                warnings: Some(self.warnings.persistent.clone()),
                input_checksums: Some(self.input_checksums.clone()),
                restarts_averages: None,
            },
        };
        let [latest, previous] = checkpoint::CHECKPOINT_NAMES;
        self.folder
            .replace(latest, Some(previous), |out| checkpoint.write(out))
            .inspect(|()| self.folder.sync())
    }

    fn peak_device_bytes(&self) -> u64 {
        self.earlier_peak_bytes.max(self.simulation.solver().stats().peak_device_bytes)
    }

    /// Reports progress, and writes the table rows and the trajectory frame that are due at this step.
    fn write_due_output(&mut self) -> Result<()> {
        let solver = self.simulation.solver();
        let (step, time, stage, is_last) =
            (solver.step(), solver.time(), solver.stage(), self.simulation.is_finished());
        let (last_step, particles) = (self.simulation.last_step(), solver.stats().particles);
        (self.observer)(RunEvent::Progress {
            step,
            last_step,
            particles,
            stage: self.about.stages[stage].0.as_deref(),
        });
        let timer = &mut Instant::now();
        if self.rows.1.take_if_due(step, time, is_last) {
            let row = self.simulation.measure()?;
            self.stepping_time += timer.elapsed();
            self.timings.iter_mut().for_each(|timings| timings.end_phase("measuring", timer));
            self.rows.0.write(&mut self.folder, &row, stage)?;
            if step > 0 && self.about.stages[stage].1 {
                self.averages[stage].add(&row);
            }
        }
        if let Some((trajectory, schedule)) = &mut self.frames
            && schedule.take_if_due(&self.simulation)
        {
            trajectory.write(&mut self.simulation)?;
        }
        self.timings.iter_mut().for_each(|timings| timings.end_phase("output", timer));
        // Discard the back end's timings of measuring and output, which were counted above.
        self.simulation.solver_mut().take_timings();
        Ok(())
    }
}
