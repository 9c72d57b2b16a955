//! Takes a sweep's unfinished runs to their ends, and gathers their results.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::thread;
use std::time::Duration;

use meniscus_engine::internal::counted;
use meniscus_engine::{Error, Options, Scene};
use meniscus_runner::{Sweep, SweepRun};

use super::jobs::{Ending, Job, JobPlan};

const LOG: &str = SweepRun::LOG;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Shard `index` of `count`. The indices 0 and `count` are the same shard, so users may count from
/// 0 or from 1.
#[derive(Clone, Copy)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('/').and_then(|(index, count)| {
            Some(Self { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
        });
        parts
            .filter(|shard| shard.count > 0 && shard.index <= shard.count)
            .ok_or("write it as in 2/8, with the first number at most the second")
    }
}

/// A sweep to run, and how.
pub struct SweepJob {
    /// The scene with the `[sweep]`.
    pub scene: Scene,
    /// The sweep's folder, if it is not the default one.
    pub out: Option<PathBuf>,
    /// The part of the runs to take.
    pub shard: Shard,
    /// How many runs go on at once, if the user has chosen that.
    pub jobs: Option<u16>,
    /// Those of all the runs together.
    pub options: Options,
    /// The words that start the `meniscus` command. There is at least one.
    pub program: Vec<OsString>,
}

/// What a sweep tells its front end while it is running.
pub enum SweepEvent {
    /// The runs are about to start.
    Planned {
        /// How many are left to do.
        runs: usize,
        /// How many go on at once.
        jobs: usize,
    },
    /// A line that says how a run has ended.
    RunEnded(String),
    /// The first occurrence of a warning.
    Warning(String),
}

/// How a sweep ended, if no run failed.
pub struct SweepEnding {
    /// Has the table and the report.
    pub folder: PathBuf,
    /// A sentence that says how many runs are complete.
    pub state: String,
    /// Whether it was asked to stop before all its runs had ended.
    pub is_stopped: bool,
}

impl SweepJob {
    /// The sweep and its folder.
    pub(super) fn plan(&self) -> Result<(Sweep, PathBuf), Error> {
        let help = "add one, such as: [sweep] \"stage.0.steps\" = [1000, 2000]; `meniscus scenes coexistence` shows more";
        let sweep = Sweep::plan(&self.scene)?
            .ok_or_else(|| Error::input(format!("the scene has no [sweep]\nhelp: {help}")))?;
        let folder = self.out.clone().unwrap_or(Path::new("runs").join(self.scene.name() + "-sweep"));
        sweep.check_folder(&folder).map(|()| (sweep, folder))
    }

    /// The runs of the shard. Those that have not started are checked.
    pub(super) fn checked_runs<'a>(
        &self,
        sweep: &'a Sweep,
        folder: &Path,
    ) -> Result<Vec<SweepRun<'a>>, Error> {
        let Shard { index, count } = self.shard;
        let points = sweep.points.iter().skip((index + count - 1) % count).step_by(count);
        let runs: Vec<_> = points.map(|point| sweep.locate_run(folder, point)).collect();
        sweep.check_new_runs(runs.iter().filter(|run| !run.folder.exists()).map(|run| run.point))?;
        Ok(runs)
    }

    /// Runs what is not yet complete. If a run fails, the others go on, and the result is an error.
    pub fn run(&self, observer: &dyn Fn(SweepEvent)) -> Result<SweepEnding, Error> {
        let (sweep, folder) = self.plan()?;
        let runs = self.checked_runs(&sweep, &folder)?;
        let mut waiting: VecDeque<_> = runs.iter().filter(|run| !run.is_complete()).collect();
        let plan = JobPlan::new(&sweep, &waiting, self.options.clone(), self.jobs, &self.program)?;
        sweep.create_folder(&folder)?;
        if !waiting.is_empty() {
            observer(SweepEvent::Planned { runs: waiting.len(), jobs: plan.jobs });
        }

        // Most warnings repeat in every run, so each is reported once. The table lists them by run.
        let mut shown = HashSet::new();
        let mut warn_once = |label: &str, warning: String| {
            if shown.insert(warning.clone()) {
                let source = if label.is_empty() { String::new() } else { format!(" (first with {label})") };
                observer(SweepEvent::Warning(format!("{warning}{source}")));
            }
        };
        let report = |line| observer(SweepEvent::RunEnded(line));
        let (mut failed, mut unfinished) = (0, 0);
        thread::scope(|scope| {
            let mut slots: Vec<Option<(&SweepRun, Job)>> = (0..plan.jobs).map(|_| None).collect();
            while slots.iter().any(Option::is_some) || !waiting.is_empty() {
                if self.options.is_stopped() {
                    unfinished += waiting.drain(..).len();
                    slots.iter_mut().flatten().for_each(|(_, job)| job.stop());
                }
                for (number, slot) in slots.iter_mut().enumerate() {
                    if slot.is_none() {
                        *slot = waiting.pop_front().map(|run| (run, plan.start(scope, run, number)));
                    }
                    let Some((run, job)) = slot.take() else { continue };
                    let ending = match job.poll(run) {
                        Ok(Ending::Failed(_)) if run.is_locked() => Ending::Skipped,
                        Ok(ending) => ending,
                        Err(job) => {
                            *slot = Some((run, job));
                            continue;
                        }
                    };
                    let label = &run.point.label;
                    match ending {
                        Ending::Completed => report(match &run.drifting()[..] {
                            [] => format!("done: {label}"),
                            names => format!("done: {label}, with {} still drifting", names.join(", ")),
                        }),
                        Ending::Stopped => unfinished += 1,
                        Ending::Skipped => {
                            report(format!("skipped, because another process is running it: {label}"))
                        }
                        Ending::Failed(_) if self.options.is_stopped() => unfinished += 1,
                        Ending::Failed(cause) => {
                            let cause = run.mark_failed(&cause).unwrap_or(cause);
                            report(format!("failed: {label}: {}", cause.lines().next().unwrap_or("")));
                            failed += 1;
                        }
                    }
                    run.warnings().into_iter().for_each(|warning| warn_once(label, warning));
                }
                thread::sleep(POLL_INTERVAL);
            }
        });

        let gathered = sweep.gather(&folder)?;
        gathered.warnings.into_iter().for_each(|(label, warning)| warn_once(&label, warning));
        let complete = gathered.complete;
        let all = counted(sweep.points.len() as u64, "run");
        let state =
            format!("{complete} of {all} complete. The table and the report are in {}", folder.display());
        if unfinished == 0 && failed > 0 {
            let failed = counted(failed, "run");
            return Err(Error::failure(format!(
                "{failed} failed; the report says why, and each has a {LOG}\nnote: {state}"
            )));
        }
        Ok(SweepEnding { folder, state, is_stopped: unfinished > 0 })
    }
}
