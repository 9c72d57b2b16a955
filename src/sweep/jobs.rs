//! Decides how many of a sweep's runs go on at once, and starts them.
//!
//! A run is a process of its own, so that a crash ends only that run. But processes take turns on a GPU. So
//! runs that share one are threads of this process instead, whose kernels run side by side.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::{env, io};

use meniscus_engine::internal::{
    Device, MemoryEstimate, count_gpus, examine_cpu, free_host_bytes, open_device,
};
use meniscus_engine::{Error, Options};
use meniscus_runner::{Sweep, SweepRun};

use crate::progress::Log;
use crate::run_display::{RunEnding, log_run};
use crate::signals::EXIT_STOPPED;

/// About this many particles keep a GPU busy.
const PARTICLES_TO_FILL_A_GPU: f64 = 1e6;
/// A GPU has this many queues of work.
const MAX_RUNS_ON_A_GPU: usize = 32;
/// A run on a GPU mostly waits, so several can share a core.
const MAX_GPU_RUNS_PER_CORE: usize = 4;
/// The share of the free memory that the runs may take together.
const MEMORY_SHARE: f64 = 0.8;

pub enum Ending {
    Completed,
    Stopped,
    /// Another process is running it.
    Skipped,
    Failed(String),
}

pub enum Job<'scope> {
    Process(Child),
    Thread(ScopedJoinHandle<'scope, Ending>),
    NotStarted(Ending),
}

impl Job<'_> {
    /// Asks the run to stop with a checkpoint. A thread sees the sweep's own stop flag.
    pub fn stop(&mut self) {
        if let Self::Process(child) = self {
            drop(child.stdin.take());
        }
    }

    /// How the run has ended, or the job again if it has not.
    pub fn poll(self, run: &SweepRun) -> Result<Ending, Self> {
        match self {
            Self::NotStarted(ending) => Ok(ending),
            Self::Thread(thread) if !thread.is_finished() => Err(Self::Thread(thread)),
            Self::Thread(thread) => Ok(thread.join().unwrap_or(Ending::Failed("the run crashed".into()))),
            Self::Process(mut child) => match child.try_wait() {
                Ok(None) => Err(Self::Process(child)),
                Ok(Some(status)) if status.success() => Ok(Ending::Completed),
                Ok(Some(status)) if status.code() == Some(EXIT_STOPPED) => Ok(Ending::Stopped),
                Ok(Some(status)) => Ok(Ending::Failed(last_error(&run.folder, status))),
                Err(error) => Ok(Ending::Failed(error.to_string())),
            },
        }
    }
}

/// The last error in a run's log, or else the exit status of its process.
fn last_error(folder: &Path, status: ExitStatus) -> String {
    let log = fs::read_to_string(folder.join(SweepRun::LOG)).ok().filter(|_| status.code().is_some());
    log.and_then(|log| Some(log.rsplit_once("error: ")?.1.trim().to_owned()))
        .unwrap_or(format!("its process ended with {status}"))
}

/// Runs that share a GPU also share this process's open files, and the usual soft limit of 1,024 is too few
/// for a host with many GPUs. If the limit cannot be raised, a run that reaches it fails with that cause.
#[cfg(unix)]
fn raise_open_file_limit() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a pointer to a valid `rlimit`.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

#[cfg(not(unix))]
fn raise_open_file_limit() {}

pub struct JobPlan<'a> {
    /// How many runs go on at once.
    pub jobs: usize,
    sweep: &'a Sweep,
    options: Options,
    program: &'a [OsString],
    cores: usize,
    /// The number of GPUs in use.
    gpus: usize,
    /// If runs share GPUs, those are kept open from one run to the next.
    shared_gpus: Vec<Device>,
}

impl<'a> JobPlan<'a> {
    /// As many runs as fill the GPUs if the longest run would use one, and otherwise one for each core; but
    /// no more than the memory allows.
    pub fn new(
        sweep: &'a Sweep,
        waiting: &VecDeque<&SweepRun>,
        options: Options,
        wanted_jobs: Option<u16>,
        program: &'a [OsString],
    ) -> Result<Self, Error> {
        raise_open_file_limit();
        let cores = match options.requested_threads() {
            0 => examine_cpu()["threads"].as_u64().unwrap_or(1) as usize,
            threads => threads,
        };
        let mut plan = Self {
            jobs: waiting.len().min(1),
            sweep,
            options,
            program,
            cores,
            gpus: 0,
            shared_gpus: Vec::new(),
        };
        let estimates = sweep.estimates(waiting.iter().map(|run| run.point), &plan.options)?;
        let Some(longest) = estimates.iter().max_by(|a, b| a.work.total_cmp(&b.work)) else {
            return Ok(plan);
        };
        let device = open_device(&plan.options, longest)?;
        let largest = |size: &dyn Fn(&MemoryEstimate) -> f64| estimates.iter().map(size).fold(1.0, f64::max);
        // Only placing the atoms of a file shows how dense they are. A run reports any error when it starts.
        let first = meniscus_runner::check(&sweep.scene(waiting[0].point)?, &plan.options).ok();
        let [host_bytes, gpu_bytes] = first.map_or([0.0; 2], |first| [first.host_bytes, first.gpu_bytes]);
        let mut filling = cores;
        if let Some(free_bytes) = device.free_bytes() {
            plan.gpus = count_gpus();
            let by_size = PARTICLES_TO_FILL_A_GPU / largest(&|estimate| estimate.particles);
            let by_memory =
                MEMORY_SHARE * free_bytes / largest(&|estimate| estimate.gpu_bytes).max(gpu_bytes);
            let on_each = (by_size.min(by_memory) as usize).min(MAX_GPU_RUNS_PER_CORE * cores / plan.gpus);
            filling = plan.gpus * on_each.clamp(1, MAX_RUNS_ON_A_GPU);
        }
        if matches!(device, Device::Wgpu(_)) {
            // wgpu does not tell how much memory is free, so only small runs share its GPU.
            plan.gpus = 1;
            filling = ((PARTICLES_TO_FILL_A_GPU / largest(&|estimate| estimate.particles)) as usize)
                .clamp(1, cores);
        }
        let by_memory = MEMORY_SHARE * free_host_bytes()
            / largest(&|estimate| estimate.host_bytes(device.is_gpu())).max(host_bytes);
        plan.jobs = wanted_jobs.map_or(filling.min(by_memory as usize), usize::from).clamp(1, waiting.len());
        if device.is_gpu() && plan.jobs > plan.gpus {
            let open = |gpu| open_device(&plan.options.clone().gpu(gpu), longest);
            plan.shared_gpus = (0..plan.gpus as u32).map(open).collect::<Result<_, _>>()?;
        }
        Ok(plan)
    }

    /// Starts a run as job number `slot`.
    pub fn start<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        run: &'scope SweepRun,
        slot: usize,
    ) -> Job<'scope> {
        // Trying to start it would leave an error in the log of a run that is going well.
        if run.is_locked() {
            return Job::NotStarted(Ending::Skipped);
        }
        let threads = ((self.cores + slot) / self.jobs).max(1);
        let gpu = slot.checked_rem(self.gpus);
        let started = match gpu.filter(|_| !self.shared_gpus.is_empty()) {
            Some(gpu) => {
                let options = self.options.clone().threads(threads).gpu(gpu as u32);
                let work = move || self.run_here(run, &options).unwrap_or_else(Ending::Failed);
                thread::Builder::new()
                    .spawn_scoped(scope, work)
                    .map(Job::Thread)
                    .map_err(|error| cannot_start(run, &error))
            }
            None => self.spawn_process(run, threads, gpu).map(Job::Process),
        };
        started.unwrap_or_else(|cause| Job::NotStarted(Ending::Failed(cause)))
    }

    /// Prepares the run's folder, and opens its log.
    fn open_log(&self, run: &SweepRun) -> Result<File, String> {
        self.sweep.prepare_run(run).map_err(|error| error.to_string())?;
        File::options()
            .append(true)
            .create(true)
            .open(run.folder.join(SweepRun::LOG))
            .map_err(|error| cannot_start(run, &error))
    }

    fn run_here(&self, run: &SweepRun, options: &Options) -> Result<Ending, String> {
        let file = self.open_log(run)?;
        let log = Log::File(&file);
        let (text, ending) =
            match log_run(log, |observer| meniscus_runner::resume(&run.folder, &[], options, observer)) {
                Ok(RunEnding::Completed(text)) => (text, Ending::Completed),
                Ok(RunEnding::Stopped(text)) => (text, Ending::Stopped),
                Err(error) => (format!("error: {error}"), Ending::Failed(error.to_string())),
            };
        log.print(text.trim_end());
        Ok(ending)
    }

    fn spawn_process(&self, run: &SweepRun, threads: usize, gpu: Option<usize>) -> Result<Child, String> {
        let log = self.open_log(run)?;
        let visible = env::var("CUDA_VISIBLE_DEVICES").ok();
        let name = |gpu: usize| {
            visible.as_ref().and_then(|names| names.split(',').nth(gpu)).map_or(gpu.to_string(), String::from)
        };
        let mut command = Command::new(&self.program[0]);
        command
            .args(&self.program[1..])
            .args([
                "resume",
                "--backend",
                self.options.requested_backend().name(),
                "--threads",
                &threads.to_string(),
            ])
            .args(["--for-a-sweep", "--"])
            .arg(&run.folder)
            .envs(gpu.map(|gpu| ("CUDA_VISIBLE_DEVICES", name(gpu))));
        let log_copy = log.try_clone();
        let spawn = |copy| command.stdin(Stdio::piped()).stdout(copy).stderr(log).spawn();
        log_copy.and_then(spawn).map_err(|error| cannot_start(run, &error))
    }
}

fn cannot_start(run: &SweepRun, error: &io::Error) -> String {
    format!("cannot start a run in {}: {error}", run.folder.display())
}
