//! The batch script for Slurm that starts or resumes one run on several ranks.

use std::ffi::OsString;
use std::path::Path;

use meniscus_engine::internal::{RUNS_FOLDER, SCENE, shell_word};
use meniscus_engine::{Backend, Scene};

use crate::arguments::CommonArguments;
use crate::signals::EXIT_STOPPED;
use crate::slurm::{process_bytes, shell_line, word, words, working_directory};
use crate::{CommandResult, print_stderr};

/// The cores to ask for with each GPU, for the set-up and the output.
const THREADS_PER_GPU: u16 = 4;

/// The option that `run` and `resume` share.
#[derive(clap::Args, Default)]
pub struct SlurmArgument {
    /// Print a Slurm script for this many ranks, each with a GPU unless the back end is cpu, and run nothing
    #[arg(long = "slurm", id = "slurm", value_name = "RANKS", value_parser = clap::value_parser!(u32).range(1..=1 << 16))]
    pub ranks: Option<u32>,
}

pub struct SlurmRun<'a> {
    pub program: &'a [OsString],
    pub scene: &'a Scene,
    pub common: &'a CommonArguments,
    pub ranks: u32,
    /// By default a new one, which has the job's number in its name.
    pub folder: Option<&'a Path>,
    /// The words of `run`, in which that of the folder would come next. Without them the job resumes a run.
    pub run: Option<Vec<String>>,
}

impl SlurmRun<'_> {
    pub fn script(&self) -> CommandResult {
        let Self { scene, common, ranks, .. } = *self;
        let (plan, has_checkpoints) = meniscus_runner::estimate(scene)?;
        if let Some(refusal) = plan.needs_single_rank.filter(|_| ranks > 1) {
            return Err(scene.error_from(&[refusal]));
        }
        let here = working_directory()?;
        let directory = shell_word(&word(&here));
        let folder = match self.folder {
            Some(folder) => shell_word(&word(&here.join(folder))),
            None => shell_word(&format!("{RUNS_FOLDER}/{}-", scene.name())) + "\"$SLURM_JOB_ID\"",
        };
        let wants_gpus = common.backend() != Backend::Cpu;
        let backend = if wants_gpus { "cuda" } else { "cpu" };
        let line = |own: Vec<String>| {
            format!(
                "set -- {} \"$folder\" --backend {backend}",
                shell_line(&[words(self.program), own].concat())
            )
        };
        let resume = || std::iter::once("resume".to_owned());
        let command = match &self.run {
            None => line(resume().chain(common.set_words()).collect()),
            Some(run) => format!(
                "if [ \"${{SLURM_RESTART_COUNT:-0}}\" -gt 0 ] && [ -e \"$folder/{SCENE}\" ]; then\n    {}\nelse\n    {}\nfi",
                line(resume().collect()),
                line(run.clone())
            ),
        };
        let threads = common.threads.unwrap_or(if wants_gpus { THREADS_PER_GPU } else { 1 });
        let bytes =
            process_bytes(plan.estimate.for_each_rank(ranks as usize).host_bytes(wants_gpus), wants_gpus);
        let memory = (bytes / f64::from(threads) / f64::from(1 << 20)).ceil();
        let gpus = if wants_gpus { "#SBATCH --gpus-per-task=1\n" } else { "" };
        let (requeuing, ending) = if has_checkpoints {
            let ending = format!(
                r#"
status=$?
# USR1 warns the ranks of the time limit: they write a checkpoint, and the job goes back into the queue.
if [ $status -eq {EXIT_STOPPED} ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status"#
            );
            ("--requeue\n#SBATCH --open-mode=append\n#SBATCH --signal=USR1@300", ending)
        } else {
            print_stderr(format_args!(
                "warning: the scene turns checkpoints off, so the run must end within the job's time limit; \
                 with --set output.checkpoint=true it goes on in further jobs"
            ));
            ("--no-requeue", String::new())
        };
        Ok(format!(
            r#"#!/bin/sh
# Submit this with sbatch, and add what your cluster needs, such as --time, --partition and `module load` of its MPI.
#SBATCH --job-name=meniscus
#SBATCH --ntasks={ranks}
#SBATCH --cpus-per-task={threads}
#SBATCH --mem-per-cpu={memory}M
{gpus}#SBATCH {requeuing}

cd {directory} || exit
folder={folder}
{command}
srun --kill-on-bad-exit --cpus-per-task="${{SLURM_CPUS_PER_TASK:-{threads}}}" "$@"{ending}
"#
        ))
    }
}
