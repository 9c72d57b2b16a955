//! `meniscus sweep`: runs a scene's sweep, or prints a Slurm script that does.

mod jobs;
pub mod schedule;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use meniscus_engine::internal::counted;
use meniscus_engine::{Backend, Error};

use self::schedule::{Shard, SweepEvent, SweepJob};
use crate::arguments::SceneArguments;
use crate::{CommandResult, print_stderr, signals, slurm};

const MAX_SLURM_TASKS: usize = 100;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scene: SceneArguments,
    /// The sweep's folder, in which finished runs are kept [default: runs/NAME-sweep]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run only shard I of N, to split a sweep among machines; I may count from 0 or from 1
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    /// Number of concurrent runs [default: one per core, or as many as fill the GPUs]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Print a Slurm job-array script with this many tasks, and run nothing [default: one per run, up to 100]
    #[arg(long, value_name = "TASKS", conflicts_with = "shard", value_parser = clap::value_parser!(u32).range(1..))]
    slurm: Option<Option<u32>>,
}

pub fn sweep(arguments: &Arguments, program: Option<Vec<OsString>>) -> CommandResult {
    let this_program = || {
        env::current_exe()
            .map(|path| vec![path.into()])
            .map_err(|error| Error::failure(format!("cannot find this program's file: {error}")))
    };
    let job = SweepJob {
        options: arguments.scene.common.options().stop_on(signals::stop_flag()),
        scene: arguments.scene.scene()?,
        out: arguments.out.clone(),
        shard: arguments.shard,
        jobs: arguments.jobs,
        program: program.map_or_else(this_program, Ok)?,
    };
    if let Some(tasks) = arguments.slurm {
        return arguments.slurm_script(&job, tasks.map_or(MAX_SLURM_TASKS, |tasks| tasks as usize));
    }
    let ending = job.run(&|event| match event {
        SweepEvent::Planned { runs, jobs } => {
            print_stderr(format_args!("{} to do, {jobs} at a time", counted(runs as u64, "run")))
        }
        SweepEvent::RunEnded(line) => print_stderr(line),
        SweepEvent::Warning(warning) => print_stderr(format_args!("warning: {warning}")),
    })?;
    if ending.is_stopped {
        signals::exit_stopped(format_args!("Stopped; run the same command to continue. {}", ending.state));
    }
    Ok(ending.state + "\n")
}

impl Arguments {
    fn slurm_script(&self, job: &SweepJob, max_tasks: usize) -> CommandResult {
        let (sweep, folder) = job.plan()?;
        job.checked_runs(&sweep, &folder)?;
        let tasks = max_tasks.min(sweep.points.len());
        let here = env::current_dir()
            .map_err(|error| Error::failure(format!("cannot find the working directory: {error}")))?;
        let common = &self.scene.common;
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let scene =
            if self.scene.scene.is_file() { here.join(&self.scene.scene) } else { self.scene.scene.clone() };
        let mut command: Vec<_> = job.program.iter().map(|word| text(word.as_ref())).collect();
        command.extend(["sweep".into(), text(&scene), "--out".into(), text(&here.join(folder))]);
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
