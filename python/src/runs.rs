//! Whole runs and sweeps, and the command line. Python calls a run on a thread of its own, and watches it through
//! a [`Monitor`].

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use meniscus::{SweepEvent, SweepJob};
use meniscus_engine::{Error, Options};
use meniscus_runner::{Destination, RunEvent};
use pyo3::prelude::*;

use crate::calls::{Machine, call, fork_warning};
use crate::scene::Scene;

/// How far a run has come in steps, or a sweep in runs: where it started, where it is, and where it will end.
type Progress = (u64, u64, u64);

#[derive(Default)]
struct News {
    progress: Progress,
    /// The name of a run's stage, or how a sweep's last run ended.
    remark: String,
    warnings: Vec<String>,
}

#[derive(Default)]
#[pyclass(frozen, module = "meniscus._native")]
pub struct Monitor {
    stop: Arc<AtomicBool>,
    news: Mutex<News>,
}

impl Monitor {
    fn news(&self) -> MutexGuard<'_, News> {
        self.news.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn options(&self, machine: &Machine) -> Options {
        machine.0.clone().stop_on(self.stop.clone())
    }

    fn observe_run(&self, event: RunEvent) {
        let mut news = self.news();
        match event {
            RunEvent::Started { plan, first_step } => {
                news.progress = (first_step, first_step, plan.steps);
                news.warnings.extend(fork_warning(plan));
            }
            RunEvent::Warning(warning) => news.warnings.push(warning.into()),
            RunEvent::Progress { step, last_step, stage, .. } => {
                news.progress = (news.progress.0, step, last_step);
                stage.unwrap_or_default().clone_into(&mut news.remark);
            }
        }
    }

    fn observe_sweep(&self, event: SweepEvent) {
        let mut news = self.news();
        match event {
            SweepEvent::Planned { runs, .. } => news.progress = (0, 0, runs as u64),
            SweepEvent::Warning(warning) => news.warnings.push(warning),
            SweepEvent::RunEnded(line) => {
                news.progress.1 += 1;
                news.remark = line;
            }
        }
    }
}

#[pymethods]
impl Monitor {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// Asks for a checkpoint and an end.
    fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    /// The progress, a remark on it, and the warnings since the last call.
    fn poll(&self) -> (Progress, String, Vec<String>) {
        let mut news = self.news();
        (news.progress, news.remark.clone(), std::mem::take(&mut news.warnings))
    }
}

/// Returns the run's folder, and whether the run was stopped.
#[pyfunction]
pub fn run(
    py: Python,
    monitor: &Monitor,
    scene: &Scene,
    machine: &Machine,
    folder: Option<PathBuf>,
    force: bool,
) -> PyResult<(PathBuf, bool)> {
    let destination = Destination { folder, force };
    let options = monitor.options(machine);
    call(py, || {
        meniscus_runner::run(&scene.0, &options, &destination, &mut |event| monitor.observe_run(event))
    })
    .map(|outcome| (outcome.folder, outcome.is_stopped))
}

/// Returns what [`run`] does.
#[pyfunction]
pub fn resume(
    py: Python,
    monitor: &Monitor,
    folder: PathBuf,
    machine: &Machine,
    overrides: Vec<(String, String)>,
) -> PyResult<(PathBuf, bool)> {
    let options = monitor.options(machine);
    call(py, || {
        meniscus_runner::resume(&folder, &overrides, &options, &mut |event| monitor.observe_run(event))
    })
    .map(|outcome| (outcome.folder, outcome.is_stopped))
}

/// The words that start the command in the interpreter `python`. `-P` keeps a `meniscus.py` in the working directory
/// from taking the package's place.
fn program(python: OsString) -> Vec<OsString> {
    [python].into_iter().chain(["-P", "-m", "meniscus"].map(OsString::from)).collect()
}

/// Returns what [`run`] does.
#[pyfunction]
pub fn sweep(
    py: Python,
    monitor: &Monitor,
    scene: &Scene,
    machine: &Machine,
    folder: Option<PathBuf>,
    shard: &str,
    jobs: Option<u16>,
) -> PyResult<(PathBuf, bool)> {
    let program = program(py.import("sys")?.getattr("executable")?.extract()?);
    call(py, || {
        let shard =
            shard.parse().map_err(|help| Error::input(format!("`{shard}` is no shard\nhelp: {help}")))?;
        SweepJob {
            scene: scene.0.clone(),
            out: folder,
            shard,
            jobs,
            options: monitor.options(machine),
            program,
        }
        .run(&|event| monitor.observe_sweep(event))
    })
    .map(|ending| (ending.folder, ending.is_stopped))
}

/// Runs the `meniscus` command, and returns its exit status. It may also end the process.
#[pyfunction]
pub fn command(py: Python, arguments: Vec<OsString>) -> PyResult<u8> {
    let program = program(py.import("sys")?.getattr("executable")?.extract()?);
    Ok(py.detach(|| meniscus::run_command(["meniscus".into()].into_iter().chain(arguments), Some(program))))
}
