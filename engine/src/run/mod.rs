//! A whole run, from a scene to a folder of results.

mod averages;
mod folder;
mod frames;
mod schedule;
mod summary;
mod tables;

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use folder::Destination;
use meniscus_kernels::layout::Laps;

use self::averages::Averages;
use self::folder::Folder;
use self::frames::{Trajectory, write_state};
use self::schedule::Schedule;
use self::tables::Tables;
use crate::error::{Error, Result};
use crate::options::Options;
use crate::prepare::{Forecast, Prepared};
use crate::scene::{About, Checked, Scene};
use crate::simulation::Simulation;

pub(crate) const LAST_GOOD: &str = "last-good";
/// Steps are asked for in batches that take about this long, so that progress can be shown.
const BATCH_TIME: Duration = Duration::from_millis(200);

/// What a front end may want to show while a run goes on.
#[allow(missing_docs)]
pub enum Event<'a> {
    Started(&'a Forecast),
    Warning(&'a str),
    Progress { step: u64, last_step: u64, particles: u64, stage: Option<&'a str> },
}

/// How a run ended, if it ended well.
#[allow(missing_docs)]
pub struct Outcome {
    pub folder: PathBuf,
    /// The contents of `summary.json`.
    pub summary: serde_json::Value,
}

struct Run<'a> {
    simulation: Simulation,
    about: About,
    folder: Folder,
    rows: (Tables, Schedule),
    frames: Option<(Trajectory, Schedule)>,
    averages: Vec<Averages>,
    /// Spent on steps and on measuring them, but not on files.
    stepping: Duration,
    /// If a profile is wanted.
    laps: Option<Laps>,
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
    let simulation = Prepared::new(scene, model, notes, &about.script, options)?.start()?;
    let (mut folder, copies) = Folder::create(destination, &scene.name(), &about.inputs)?;
    observer(Event::Started(&simulation.forecast));

    folder.write("scene.toml", |out| out.write_all(scene.as_run(about.seed, &copies).as_bytes()))?;
    let frames = match &about.output.trajectory {
        Some((name, every)) => {
            Some((Trajectory::open(&mut folder, name, about.units)?, Schedule::new(*every)))
        }
        None => None,
    };
    let (rows, averages) = (
        (Tables::default(), Schedule::new(about.output.every)),
        vec![Averages::default(); about.stages.len()],
    );
    let mut run = Run {
        simulation,
        about,
        folder,
        rows,
        frames,
        averages,
        stepping: Duration::ZERO,
        laps: None,
        observer,
    };
    match run.proceed(options.profile) {
        Ok(()) => Ok(Outcome { summary: run.summarize("completed", None)?, folder: run.folder.path }),
        Err(error) => Err(run.salvage(error)),
    }
}

impl Run<'_> {
    fn proceed(&mut self, is_profiled: bool) -> Result<()> {
        let mut batch = 10;
        self.report()?;
        (self.stepping, self.laps) = (Duration::ZERO, is_profiled.then(Laps::default));
        self.summarize("running", None)?;
        while !self.simulation.is_finished() {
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
            batch = ((simulation.step() - step) as f64 * BATCH_TIME.div_duration_f64(elapsed))
                .clamp(1.0, 16.0 * batch.min(1 << 20) as f64) as u64;
            self.report()?;
        }
        self.finish_frames()?;
        let name = self.about.output.final_state.as_deref();
        name.map_or(Ok(()), |name| {
            write_state(&mut self.folder, name, &mut self.simulation, self.about.units)
        })
    }

    fn finish_frames(&mut self) -> Result<()> {
        self.frames.as_mut().map_or(Ok(()), |frames| frames.0.wait())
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
        let kept = write_state(&mut self.folder, &name, &mut self.simulation, self.about.units);
        let kept = kept.map_or(String::new(), |()| format!(", and the last state in {name}"));
        let _ = self.summarize("failed", Some(&error));
        Error::failure(format!(
            "{error}\nnote: the results so far are in {}{kept}",
            self.folder.path.display()
        ))
    }
}
