//! A whole run, from a scene to a folder of results.

mod averages;
pub(crate) mod folder;
mod frames;
mod resume;
mod schedule;
mod summary;
mod tables;

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use folder::Destination;
use meniscus_kernels::layout::Laps;
pub use resume::resume;
use serde::{Deserialize, Serialize};

use self::averages::Averages;
use self::folder::{Folder, SCENE};
use self::frames::{Trajectory, write_state};
use self::schedule::Schedule;
use self::tables::Tables;
use crate::checkpoint::{self, Checkpoint};
use crate::error::{Error, Result};
use crate::files::LAST_GOOD;
use crate::formats::writer::Track;
use crate::options::{Backend, Options};
use crate::prepare::{Forecast, Prepared};
use crate::scene::{About, Checked, Scene};
use crate::simulation::Simulation;

/// Steps are asked for in batches that take about this long, so that progress can be shown.
const BATCH_TIME: Duration = Duration::from_millis(200);

/// What a front end may want to show while a run goes on.
#[allow(missing_docs)]
pub enum Event<'a> {
    /// With the step that it goes on from.
    Started(&'a Forecast, u64),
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
pub struct Outcome {
    pub folder: PathBuf,
    /// The contents of `summary.json`.
    pub summary: serde_json::Value,
    /// Whether it was asked to stop before its end, and has written a checkpoint.
    pub is_stopped: bool,
}

/// How far a run's output has got. A checkpoint is taken before the output of its step.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Bookmarks {
    rows: Option<(u64, u64)>,
    frames: Option<(u64, u64)>,
    tables: [u64; 2],
    table_sums: [u32; 2],
    trajectory: Track,
    averages: Vec<Averages>,
    seconds: f64,
    peak_device_bytes: u64,
}

struct Run<'a> {
    simulation: Simulation,
    about: About,
    /// As `scene.toml` has it.
    scene: String,
    folder: Folder,
    rows: (Tables, Schedule),
    frames: Option<(Trajectory, Schedule)>,
    averages: Vec<Averages>,
    /// Spent on steps and on measuring them, but not on files.
    stepping: Duration,
    earlier_peak_bytes: u64,
    /// If a profile is wanted.
    laps: Option<Laps>,
    options: &'a Options,
    observer: &'a mut dyn FnMut(Event),
}

/// Checks a scene and runs it. Nothing is written unless the checks pass.
pub fn run(
    scene: &Scene,
    options: &Options,
    destination: &Destination,
    observer: &mut dyn FnMut(Event),
) -> Result<Outcome> {
    let Checked { model, notes, about } = scene.check()?;
    destination.check()?;
    let simulation = Prepared::new(scene, model, notes, &about.script, options, None)?.start()?;
    let (folder, copies) = Folder::create(destination, &scene.name(), &about.inputs)?;
    let text = scene.as_run(about.seed, &copies);
    Run::new(simulation, (about, text), folder, Bookmarks::default(), options, observer)?.carry_out()
}

impl<'a> Run<'a> {
    fn new(
        simulation: Simulation,
        (about, scene): (About, String),
        mut folder: Folder,
        mut marks: Bookmarks,
        options: &'a Options,
        observer: &'a mut dyn FnMut(Event),
    ) -> Result<Self> {
        observer(Event::Started(&simulation.forecast, simulation.step()));
        let frames = about.output.trajectory.as_ref().map(|(name, every)| {
            Trajectory::open(&mut folder, name, &about, marks.trajectory)
                .map(|file| (file, Schedule::new(*every, marks.frames)))
        });
        marks.averages.resize(about.stages.len(), Averages::default());
        Ok(Self {
            frames: frames.transpose()?,
            rows: (
                Tables::new(marks.tables, marks.table_sums),
                Schedule::new(about.output.every, marks.rows),
            ),
            averages: marks.averages,
            stepping: Duration::try_from_secs_f64(marks.seconds).unwrap_or_default(),
            earlier_peak_bytes: marks.peak_device_bytes,
            laps: None,
            simulation,
            about,
            scene,
            folder,
            options,
            observer,
        })
    }

    fn carry_out(mut self) -> Result<Outcome> {
        let ended = self.proceed().and_then(|is_stopped| {
            Ok((self.conclude(if is_stopped { "stopped" } else { "completed" }, None)?, is_stopped))
        });
        match ended {
            Ok((_, true)) if self.about.output.checkpoint_every.is_none() => Err(Error::failure(format!(
                "the run was stopped, and its scene asks for no checkpoint\nnote: the results so far are in {}",
                self.folder.path.display()
            ))),
            Ok((summary, is_stopped)) => Ok(Outcome { summary, is_stopped, folder: self.folder.path }),
            Err(error) => Err(self.salvage(error)),
        }
    }

    /// Returns whether it was asked to stop before the end.
    fn proceed(&mut self) -> Result<bool> {
        // A folder that has a scene can be resumed, so the back end is on record before that.
        self.folder.note(SCENE);
        self.summarize("running", None)?;
        self.folder.write(SCENE, |out| out.write_all(self.scene.as_bytes()))?;
        self.rows.0.sync(&mut self.folder)?;
        let (mut batch, mut saved, first_step) = (10, Instant::now(), self.simulation.step());
        loop {
            let (is_finished, every) = (self.simulation.is_finished(), self.about.output.checkpoint_every);
            let is_stopped = !is_finished && self.options.is_stopped();
            if every.is_some_and(|every| is_finished || is_stopped || saved.elapsed() >= every) {
                self.checkpoint()?;
                saved = Instant::now();
            }
            if is_stopped {
                return self.finish_frames().map(|()| true);
            }
            let before = self.stepping;
            self.report()?;
            if self.simulation.step() == first_step && self.laps.is_none() {
                // The first measurement sizes the buffers, which is setting up.
                (self.stepping, self.laps) = (before, self.options.profile.then(Laps::default));
                self.summarize("running", None)?;
            }
            if is_finished {
                break;
            }
            let longest = every.map_or(BATCH_TIME, |every| every.min(BATCH_TIME));
            batch = self.take_steps(batch, longest)?;
        }
        self.finish_frames()?;
        let name = self.about.output.final_state.as_deref();
        name.map_or(Ok(()), |name| write_state(&mut self.folder, name, &mut self.simulation, &self.about))
            .map(|()| false)
    }

    /// Takes up to `batch` steps, and none past an output. Returns how many would take about `longest`.
    fn take_steps(&mut self, batch: u64, longest: Duration) -> Result<u64> {
        let (simulation, started) = (&mut self.simulation, Instant::now());
        let (step, time) = (simulation.step(), simulation.time());
        let schedules = [&self.rows.1].into_iter().chain(self.frames.as_ref().map(|frames| &frames.1));
        let (steps, until) = schedules
            .map(|schedule| schedule.next(step, time))
            .fold((batch, f64::INFINITY), |a, b| (a.0.min(b.0), a.1.min(b.1)));
        simulation.proceed(steps, until)?;
        let elapsed = started.elapsed();
        self.stepping += elapsed;
        if let Some(laps) = &mut self.laps {
            let own = simulation.solver.take_laps();
            own.0.iter().for_each(|&(phase, seconds)| laps.add(phase, seconds));
            laps.add("other work and waiting", elapsed.as_secs_f64() - own.total());
        }
        let fitting = (simulation.step() - step) as f64 * longest.div_duration_f64(elapsed);
        Ok(fitting.clamp(1.0, 16.0 * batch.min(1 << 20) as f64) as u64)
    }

    fn finish_frames(&mut self) -> Result<()> {
        self.frames.as_mut().map_or(Ok(()), |frames| frames.0.wait())
    }

    /// All that it counts as written is on the disk before it is.
    fn checkpoint(&mut self) -> Result<()> {
        self.rows.0.sync(&mut self.folder)?;
        let trajectory = self.frames.as_mut().map_or(Ok(Track::default()), |frames| frames.0.sync())?;
        self.folder.sync();
        let checkpoint = Checkpoint {
            scene: self.scene.clone(),
            on_a_card: self.simulation.backend() == Backend::Cuda,
            played: self.simulation.played,
            solver: self.simulation.solver.save()?,
            output: Bookmarks {
                rows: self.rows.1.last,
                frames: self.frames.as_ref().and_then(|frames| frames.1.last),
                tables: self.rows.0.lengths,
                table_sums: self.rows.0.sums,
                trajectory,
                averages: self.averages.clone(),
                seconds: self.stepping.as_secs_f64(),
                peak_device_bytes: self.peak_device_bytes(),
            },
        };
        let [latest, previous] = checkpoint::NAMES;
        self.folder
            .replace(latest, Some(previous), |out| checkpoint.write(out))
            .inspect(|()| self.folder.sync())
    }

    fn peak_device_bytes(&self) -> u64 {
        self.earlier_peak_bytes.max(self.simulation.solver.facts().peak_device_bytes)
    }

    /// Writes whatever is due at this step.
    fn report(&mut self) -> Result<()> {
        self.simulation.take_warnings().iter().for_each(|warning| (self.observer)(Event::Warning(warning)));
        let solver = &self.simulation.solver;
        let (step, time, stage, is_last) =
            (solver.step(), solver.time(), solver.stage(), self.simulation.is_finished());
        let (last_step, particles) = (self.simulation.last_step(), solver.facts().particles);
        (self.observer)(Event::Progress {
            step,
            last_step,
            particles,
            stage: self.about.stages[stage].0.as_deref(),
        });
        let lap = &mut Instant::now();
        if self.rows.1.take(step, time, is_last) {
            let row = self.simulation.measure()?;
            self.stepping += lap.elapsed();
            self.laps.iter_mut().for_each(|laps| laps.end("measuring", lap));
            self.rows.0.write(&mut self.folder, &row, stage)?;
            if step > 0 && self.about.stages[stage].1 {
                self.averages[stage].add(&row);
            }
        }
        if let Some((trajectory, schedule)) = &mut self.frames
            && schedule.take(step, time, is_last)
        {
            trajectory.write(&mut self.simulation)?;
        }
        self.laps.iter_mut().for_each(|laps| laps.end("output", lap));
        // The back end's part in these is counted above.
        self.simulation.solver.take_laps();
        Ok(())
    }

    /// Keeps what can be kept of a run that failed. The first error is the one to report.
    fn salvage(&mut self, error: Error) -> Error {
        let _ = self.finish_frames();
        let name = format!("{LAST_GOOD}.{}", self.about.units.usual_extensions()[0]);
        let kept = write_state(&mut self.folder, &name, &mut self.simulation, &self.about);
        let kept = kept.map_or(String::new(), |()| format!(", and the last state in {name}"));
        let _ = self.conclude("failed", Some(&error)).or_else(|_| self.summarize("failed", Some(&error)));
        Error::failure(format!(
            "{error}\nnote: the results so far are in {}{kept}",
            self.folder.path.display()
        ))
    }
}
