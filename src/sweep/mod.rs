//! `meniscus sweep`: schedules a sweep's runs, and gathers their results.

mod jobs;

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{env, thread};

use meniscus_engine::internal::counted;
use meniscus_engine::{Backend, Error};
use meniscus_runner::{Sweep, SweepRun};

use self::jobs::{Ending, Job, JobPlan};
use crate::arguments::SceneArguments;
use crate::{CommandResult, print_stderr, signals, slurm};

const LOG: &str = SweepRun::LOG;
const POLL_INTERVAL: Duration = Duration::from_millis(10);
const MAX_SLURM_TASKS: usize = 100;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scene: SceneArguments,
    /// The sweep's folder, in which finished runs are kept [default: runs/NAME-sweep]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run only shard I of N, to split a sweep among machines; I may count from 0 or from 1
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = parse_shard)]
    shard: Shard,
    /// Number of concurrent runs [default: one per core, or as many as fill the GPUs]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Print a Slurm job-array script with this many tasks, and run nothing [default: one per run, up to 100]
    #[arg(long, value_name = "TASKS", conflicts_with = "shard", value_parser = clap::value_parser!(u32).range(1..))]
    slurm: Option<Option<u32>>,
}

/// Shard `index` of `count`. The indices 0 and `count` are the same shard, so users may count from
/// 0 or from 1.
#[derive(Clone, Copy)]
struct Shard {
    index: usize,
    count: usize,
}

fn parse_shard(text: &str) -> Result<Shard, &'static str> {
    let parts = text.split_once('/').and_then(|(index, count)| {
        Some(Shard { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
    });
    parts
        .filter(|shard| shard.count > 0 && shard.index <= shard.count)
        .ok_or("write it as in 2/8, with the first number at most the second")
}

pub fn sweep(arguments: &Arguments) -> CommandResult {
    let stop = signals::stop_flag();
    let scene = arguments.scene.scene()?;
    let help = "add one, such as: [sweep] \"stage.0.steps\" = [1000, 2000]; `meniscus scenes coexistence` shows more";
    let sweep = Sweep::plan(&scene)?
        .ok_or_else(|| Error::input(format!("the scene has no [sweep]\nhelp: {help}")))?;
    let folder = arguments.out.clone().unwrap_or(Path::new("runs").join(scene.name() + "-sweep"));
    let program = env::current_exe()
        .map_err(|error| Error::failure(format!("cannot find this program's file: {error}")))?;
    sweep.check_folder(&folder)?;
    let Shard { index, count } = arguments.shard;
    let points = sweep.points.iter().skip((index + count - 1) % count).step_by(count);
    let runs: Vec<_> = points.map(|point| sweep.locate_run(&folder, point)).collect();
    sweep.check_new_runs(runs.iter().filter(|run| !run.folder.exists()).map(|run| run.point))?;
    if let Some(tasks) = arguments.slurm {
        let tasks = tasks.map_or(MAX_SLURM_TASKS, |tasks| tasks as usize).min(sweep.points.len());
        return arguments.slurm_script(&sweep, &program, &folder, tasks);
    }
    let mut waiting: VecDeque<_> = runs.iter().filter(|run| !run.is_complete()).collect();
    let plan =
        JobPlan::new(&sweep, &waiting, &arguments.scene.common, arguments.jobs, program, stop.clone())?;
    sweep.create_folder(&folder)?;
    if !waiting.is_empty() {
        print_stderr(format_args!("{} to do, {} at a time", counted(waiting.len() as u64, "run"), plan.jobs));
    }

    // Most warnings repeat in every run, so each is printed once. The table lists them by run.
    let mut shown = HashSet::new();
    let mut warn_once = |label: &str, warning: String| {
        if shown.insert(warning.clone()) {
            let source = if label.is_empty() { String::new() } else { format!(" (first with {label})") };
            print_stderr(format_args!("warning: {warning}{source}"));
        }
    };
    let (mut failed, mut unfinished) = (0, 0);
    thread::scope(|scope| {
        let mut slots: Vec<Option<(&SweepRun, Job)>> = (0..plan.jobs).map(|_| None).collect();
        while slots.iter().any(Option::is_some) || !waiting.is_empty() {
            if stop.load(Ordering::Relaxed) {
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
                    Ending::Completed => match &run.drifting()[..] {
                        [] => print_stderr(format_args!("done: {label}")),
                        names => print_stderr(format_args!(
                            "done: {label}, with {} still drifting",
                            names.join(", ")
                        )),
                    },
                    Ending::Stopped => unfinished += 1,
                    Ending::Skipped => {
                        print_stderr(format_args!("skipped, because another process is running it: {label}"))
                    }
                    Ending::Failed(_) if stop.load(Ordering::Relaxed) => unfinished += 1,
                    Ending::Failed(cause) => {
                        let cause = run.mark_failed(&cause).unwrap_or(cause);
                        print_stderr(format_args!("failed: {label}: {}", cause.lines().next().unwrap_or("")));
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
    let state = format!("{complete} of {all} complete. The table and the report are in {}", folder.display());
    match (unfinished, failed) {
        (0, 0) => Ok(state + "\n"),
        (0, _) => Err(Error::failure(format!(
            "{} failed; the report says why, and each has a {LOG}\nnote: {state}",
            counted(failed, "run")
        ))),
        _ => signals::exit_stopped(format_args!("Stopped; run the same command to continue. {state}")),
    }
}

impl Arguments {
    fn slurm_script(&self, sweep: &Sweep, program: &Path, folder: &Path, tasks: usize) -> CommandResult {
        let here = env::current_dir()
            .map_err(|error| Error::failure(format!("cannot find the working directory: {error}")))?;
        let common = &self.scene.common;
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let scene =
            if self.scene.scene.is_file() { here.join(&self.scene.scene) } else { self.scene.scene.clone() };
        let mut command =
            vec![text(program), "sweep".into(), text(&scene), "--out".into(), text(&here.join(folder))];
        command.extend(["--backend".into(), common.backend().name().into()]);
        command.extend(common.set.iter().map(|(key, value)| format!("--set={key}={value}")));
        command.extend(self.jobs.map(|jobs| format!("--jobs={jobs}")));
        let threads = common.threads.unwrap_or(1);
        let wants_gpu = matches!(common.backend(), Backend::Cuda | Backend::Wgpu);
        let jobs = usize::from(self.jobs.unwrap_or(if wants_gpu { 1 } else { threads }));
        let resources = slurm::SlurmResources {
            tasks,
            threads,
            wants_gpu,
            jobs: jobs.min(sweep.points.len().div_ceil(tasks)),
            run_bytes: sweep
                .estimates(&sweep.points, &common.options())?
                .iter()
                .map(|estimate| estimate.host_bytes(wants_gpu))
                .fold(0.0, f64::max),
        };
        Ok(slurm::script(&command, &text(&here), &resources))
    }
}
