//! `meniscus sweep`: schedules a sweep's runs. Each run is a separate process, so a crash ends only that run.

use std::collections::{HashSet, VecDeque};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{env, io};

use meniscus_engine::internal::{self, count_gpus, counted, examine_cpu};
use meniscus_engine::{Backend, Error, ErrorKind};
use meniscus_runner::{Sweep, SweepRun};

use crate::arguments::SceneArguments;
use crate::signals::{self, EXIT_STOPPED};
use crate::{CommandResult, print_stderr, slurm};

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
    /// Number of concurrent runs [default: one per core, or one per GPU]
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

/// The resources for one concurrent run.
struct JobSlot<'a> {
    /// The GPU, as `CUDA_VISIBLE_DEVICES` names it.
    gpu: Option<String>,
    threads: usize,
    running: Option<(&'a SweepRun<'a>, Child)>,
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
    let mut slots = arguments.job_slots(&sweep, &waiting)?;
    sweep.create_folder(&folder)?;
    if !waiting.is_empty() {
        print_stderr(format_args!(
            "{} to do, {} at a time",
            counted(waiting.len() as u64, "run"),
            slots.len()
        ));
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
    while slots.iter().any(|slot| slot.running.is_some()) || !waiting.is_empty() {
        if stop.load(Ordering::Relaxed) {
            unfinished += waiting.drain(..).len();
            slots
                .iter_mut()
                .filter_map(|slot| slot.running.as_mut())
                .for_each(|(_, child)| drop(child.stdin.take()));
        }
        for slot in &mut slots {
            let (run, ending) = match &mut slot.running {
                Some((run, child)) => (*run, child.try_wait().map_err(|error| error.to_string()).transpose()),
                None => {
                    let Some(run) = waiting.pop_front() else { continue };
                    (run, arguments.start_run(&sweep, run, &program, slot).err().map(Err))
                }
            };
            let Some(ending) = ending else { continue };
            slot.running = None;
            let label = &run.point.label;
            match ending.map(|status| (status.code(), status)) {
                Ok((Some(0), _)) => match &run.drifting()[..] {
                    [] => print_stderr(format_args!("done: {label}")),
                    names => {
                        print_stderr(format_args!("done: {label}, with {} still drifting", names.join(", ")))
                    }
                },
                Ok((Some(EXIT_STOPPED), _)) => unfinished += 1,
                _ if run.is_locked() => {
                    print_stderr(format_args!("skipped, because another process is running it: {label}"))
                }
                _ if stop.load(Ordering::Relaxed) => unfinished += 1,
                ending => {
                    let cause =
                        ending.map_or_else(|cause| cause, |(_, status)| last_error(&run.folder, status));
                    let cause = run.mark_failed(&cause).unwrap_or(cause);
                    print_stderr(format_args!("failed: {label}: {}", cause.lines().next().unwrap_or("")));
                    failed += 1;
                }
            }
            run.warnings().into_iter().for_each(|warning| warn_once(label, warning));
        }
        std::thread::sleep(POLL_INTERVAL);
    }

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

/// The last error in a run's log, or else the exit status of its process.
fn last_error(folder: &Path, status: ExitStatus) -> String {
    let log = fs::read_to_string(folder.join(LOG)).ok().filter(|_| status.code().is_some());
    log.and_then(|log| Some(log.rsplit_once("error: ")?.1.trim().to_owned()))
        .unwrap_or(format!("its process ended with {status}"))
}

impl Arguments {
    /// One slot per GPU if the first run would use a GPU, and otherwise as many as the cores and
    /// the memory allow.
    fn job_slots<'a>(&self, sweep: &Sweep, waiting: &VecDeque<&SweepRun>) -> Result<Vec<JobSlot<'a>>, Error> {
        let common = &self.scene.common;
        let cpu = examine_cpu();
        let Some(first) = waiting.front() else { return Ok(Vec::new()) };
        if common.backend() == Backend::Cuda {
            internal::probe_gpu().map_err(|cause| {
                Error::new(ErrorKind::BackendUnavailable, format!("cannot use CUDA: {cause}\nhelp: `meniscus doctor` says what to do; or use --backend cpu"
                ))
            })?;
        }
        // Ignore an error here. The run reports it when it starts.
        let plan = meniscus_runner::check(&sweep.scene(first.point)?, &common.options()).ok();
        let on_gpus = plan.as_ref().map_or(common.backend(), |plan| plan.backend) == Backend::Cuda;
        let visible = env::var("CUDA_VISIBLE_DEVICES").ok();
        let name = |gpu: usize| {
            visible.as_ref().and_then(|names| names.split(',').nth(gpu)).map_or(gpu.to_string(), String::from)
        };
        let gpus: Vec<_> = (0..if on_gpus { count_gpus() } else { 0 }).map(name).collect();
        let cores = common.threads.map_or(cpu["threads"].as_u64().unwrap_or(1) as usize, usize::from);
        let largest =
            sweep.max_host_bytes(waiting.iter().map(|run| run.point), on_gpus, &common.options())?;
        let largest = plan.map_or(largest, |plan| largest.max(plan.host_bytes));
        let max_jobs_by_memory =
            cpu["free_bytes"].as_f64().map_or(cores, |free| (0.8 * free / largest) as usize);
        let jobs = self
            .jobs
            .map_or(if on_gpus { gpus.len() } else { cores }.min(max_jobs_by_memory), usize::from)
            .clamp(1, waiting.len());
        let slot = |k: usize| JobSlot {
            gpu: gpus.iter().cycle().nth(k).cloned(),
            threads: ((cores + k) / jobs).max(1),
            running: None,
        };
        Ok((0..jobs).map(slot).collect())
    }

    fn start_run<'a>(
        &self,
        sweep: &Sweep,
        run: &'a SweepRun<'a>,
        program: &Path,
        slot: &mut JobSlot<'a>,
    ) -> Result<(), String> {
        sweep.prepare_run(run).map_err(|error| error.to_string())?;
        let folder = &run.folder;
        let mut command = Command::new(program);
        let flags = [
            "--backend",
            self.scene.common.backend().name(),
            "--threads",
            &slot.threads.to_string(),
            "--for-a-sweep",
            "--",
        ];
        command
            .arg("resume")
            .args(flags)
            .arg(folder)
            .envs(slot.gpu.iter().map(|gpu| ("CUDA_VISIBLE_DEVICES", gpu)));
        let spawn = |log: File| command.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log).spawn();
        let child: io::Result<_> =
            File::options().append(true).create(true).open(folder.join(LOG)).and_then(spawn);
        slot.running = Some((
            run,
            child.map_err(|error| format!("cannot start a run in {}: {error}", folder.display()))?,
        ));
        Ok(())
    }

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
        let wants_gpu = common.backend() == Backend::Cuda;
        let jobs = usize::from(self.jobs.unwrap_or(if wants_gpu { 1 } else { threads }));
        let resources = slurm::SlurmResources {
            tasks,
            threads,
            wants_gpu,
            jobs: jobs.min(sweep.points.len().div_ceil(tasks)),
            run_bytes: sweep.max_host_bytes(&sweep.points, wants_gpu, &common.options())?,
        };
        Ok(slurm::script(&command, &text(&here), &resources))
    }
}
