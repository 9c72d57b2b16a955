//! A whole run, from a scene to a folder of results.

mod averages;
mod folder;
mod schedule;
mod summary;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use folder::Destination;

use self::averages::Averages;
use self::folder::Folder;
use self::schedule::Schedule;
use crate::error::{Error, Result};
use crate::formats::xyz;
use crate::observables::Observables;
use crate::options::{Backend, Options};
use crate::scene::{Checked, Scene};
use crate::simulation::Simulation;
use crate::words::significant;

pub(crate) const LAST_GOOD: &str = "last-good.xyz";
const THERMO: &str = "thermo.csv";
/// Steps are asked for in batches that take about this long, so that progress can be shown.
const BATCH_TIME: Duration = Duration::from_millis(200);

/// What a front end may want to show while a run goes on.
#[allow(missing_docs)]
pub enum Event<'a> {
    Started { backend: Backend, device: &'a str, reason: Option<&'a str>, particles: u64 },
    Warning(&'a str),
    Progress { step: u64, last_step: u64, stage: Option<&'a str> },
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
    title: Option<String>,
    folder: Folder,
    thermo: (BufWriter<File>, Schedule),
    trajectory: Option<(String, BufWriter<File>, Schedule)>,
    averages: Vec<Averages>,
    /// Spent on steps and on measuring them, but not on files.
    stepping: Duration,
    observer: &'a mut dyn FnMut(Event),
}

/// Checks a scene and runs it. Nothing is written unless the checks pass.
pub fn run(
    scene: &Scene,
    options: &Options,
    destination: &Destination,
    observer: &mut dyn FnMut(Event),
) -> Result<Outcome> {
    let Checked { title, model, output, inputs, notes } = scene.check()?;
    destination.check()?;
    let (seed, stages) = (model.seed, model.stages.len());
    let simulation = Simulation::from_model(scene, model, notes, options)?;
    let (backend, particles) = (simulation.backend(), simulation.solver.census.particles);
    let (mut folder, copies) = Folder::create(destination, &scene.name(), &inputs)?;
    observer(Event::Started {
        backend,
        device: &simulation.device,
        reason: simulation.reason.as_deref(),
        particles,
    });

    folder.write("scene.toml", |out| out.write_all(scene.as_run(seed, &copies).as_bytes()))?;
    let mut thermo = folder.open(THERMO)?;
    folder.check(THERMO, writeln!(thermo, "step,time,temperature,kinetic,potential,total,pressure,stage"))?;
    let trajectory = match output.trajectory {
        Some((name, every)) => Some((name.clone(), folder.open(&name)?, Schedule::new(every))),
        None => None,
    };
    let (thermo, averages) = ((thermo, Schedule::new(output.every)), vec![Averages::default(); stages]);
    let mut run =
        Run { simulation, title, folder, thermo, trajectory, averages, stepping: Duration::ZERO, observer };
    run.summarize("running", None)?;
    match run.proceed().and_then(|()| output.final_state.map_or(Ok(()), |name| run.write_state(&name))) {
        Ok(()) => Ok(Outcome { summary: run.summarize("completed", None)?, folder: run.folder.path }),
        Err(error) => Err(run.salvage(error)),
    }
}

impl Run<'_> {
    fn proceed(&mut self) -> Result<()> {
        let mut batch = 10;
        self.report()?;
        self.stepping = Duration::ZERO;
        while let Some(stage) = self.simulation.solver.upcoming() {
            let (solver, started) = (&mut self.simulation.solver, Instant::now());
            let (step, time, dt) = (solver.step(), solver.time(), solver.model.stages[stage].dt());
            let schedules =
                [&self.thermo.1].into_iter().chain(self.trajectory.as_ref().map(|trajectory| &trajectory.2));
            solver.advance(
                schedules.map(|schedule| schedule.steps_until_due(step, time, dt)).fold(batch, u64::min),
            )?;
            let elapsed = started.elapsed();
            self.stepping += elapsed;
            batch = ((solver.step() - step) as f64 * BATCH_TIME.div_duration_f64(elapsed))
                .clamp(1.0, 16.0 * batch.min(1 << 20) as f64) as u64;
            self.report()?;
        }
        Ok(())
    }

    /// Writes whatever is due at this step.
    fn report(&mut self) -> Result<()> {
        self.simulation.take_warnings().iter().for_each(|warning| (self.observer)(Event::Warning(warning)));
        let solver = &self.simulation.solver;
        let (step, time, stage, is_last) =
            (solver.step(), solver.time(), solver.stage(), self.simulation.is_finished());
        (self.observer)(Event::Progress {
            step,
            last_step: solver.last_step(),
            stage: solver.model.stages[stage].name.as_deref(),
        });
        if self.thermo.1.take(step, time, is_last) {
            let started = Instant::now();
            let row = self.simulation.measure()?;
            self.stepping += started.elapsed();
            self.folder.check(THERMO, write_row(&mut self.thermo.0, &row, stage))?;
            if step > 0 {
                self.averages[stage].add(&row);
            }
        }
        if let Some((name, file, schedule)) = &mut self.trajectory
            && schedule.take(step, time, is_last)
        {
            let frame = self.simulation.snapshot()?;
            self.folder.check(name, self.simulation.write_xyz(file, &frame))?;
        }
        Ok(())
    }

    fn write_state(&mut self, name: &str) -> Result<()> {
        let frame = self.simulation.snapshot()?;
        self.folder.write(name, |out| self.simulation.write_xyz(out, &frame))
    }

    /// Keeps what can be kept of a run that failed. The first error is the one to report.
    fn salvage(&mut self, error: Error) -> Error {
        let kept = self
            .write_state(LAST_GOOD)
            .map_or(String::new(), |()| format!(", and the last state in {LAST_GOOD}"));
        let _ = self.summarize("failed", Some(&error));
        Error::failure(format!(
            "{error}\nnote: the results so far are in {}{kept}",
            self.folder.path.display()
        ))
    }
}

impl Simulation {
    fn write_xyz(&self, out: &mut BufWriter<File>, frame: &crate::Frame) -> std::io::Result<()> {
        let units = self.solver.model.units;
        self.solver.pool.install(|| xyz::write(out, frame, units))?;
        out.flush()
    }
}

/// Flushed at once, so that the file can be followed, and holds whole rows if the run is killed.
fn write_row(out: &mut impl Write, row: &Observables, stage: usize) -> std::io::Result<()> {
    let values = [
        Some(row.time),
        Some(row.temperature),
        Some(row.kinetic),
        Some(row.potential),
        Some(row.total()),
        row.pressure,
    ];
    let cells = values.map(|value| value.map_or(String::new(), |value| significant(value, 12)));
    writeln!(out, "{},{},{stage}", row.step, cells.join(","))?;
    out.flush()
}
