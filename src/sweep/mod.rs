//! `meniscus sweep`: runs a scene's sweep, or prints a Slurm script that does.

mod jobs;
pub mod schedule;

use std::ffi::OsString;
use std::path::PathBuf;

use meniscus_engine::Backend;
use meniscus_engine::internal::counted;

use self::schedule::{Shard, SweepEvent, SweepJob};
use crate::arguments::SceneArguments;
use crate::{CommandResult, print_stderr, program_words, signals, slurm};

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
    let job = SweepJob {
        options: arguments.scene.common.options().stop_on(signals::stop_flag()),
        scene: arguments.scene.scene()?,
        out: arguments.out.clone(),
        shard: arguments.shard,
        jobs: arguments.jobs,
        program: program_words(program)?,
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
        let here = slurm::working_directory()?;
        let common = &self.scene.common;
        let mut command = slurm::words(&job.program);
        command.extend([
            "sweep".into(),
            slurm::scene_word(&self.scene, &here),
            "--out".into(),
            slurm::word(&here.join(folder)),
        ]);
        command.extend(["--backend".into(), common.backend().name().into()]);
        command.extend(common.set_words());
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
        Ok(slurm::sweep_script(&command, &here, &resources))
    }
}
