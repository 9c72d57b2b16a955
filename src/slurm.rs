//! The batch scripts for Slurm: one runs a sweep as a job array, and one a single run on several ranks.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use meniscus_engine::Error;
use meniscus_engine::internal::shell_word;

use crate::arguments::SceneArguments;
use crate::signals::EXIT_STOPPED;

/// The memory to ask for, as a multiple of what the runs are estimated to need.
const MEMORY_MARGIN: f64 = 1.5;
/// The host memory of a process without its particles, and what the NVIDIA driver adds to that.
const PROCESS_BYTES: f64 = 200e6;
const DRIVER_BYTES: f64 = 1e9;

pub fn working_directory() -> Result<PathBuf, Error> {
    std::env::current_dir()
        .map_err(|error| Error::failure(format!("cannot find the working directory: {error}")))
}

pub fn word(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

pub fn words(program: &[OsString]) -> Vec<String> {
    program.iter().map(|part| word(part.as_ref())).collect()
}

/// The name of a built-in scene, or the whole path of a file.
pub fn scene_word(SceneArguments { scene, .. }: &SceneArguments, here: &Path) -> String {
    word(&if scene.is_file() { here.join(scene) } else { scene.clone() })
}

fn shell_line(words: &[String]) -> String {
    words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

/// What the job asks Slurm for.
pub struct SlurmResources {
    pub tasks: usize,
    pub threads: u16,
    pub wants_gpu: bool,
    /// The number of concurrent runs in one task.
    pub jobs: usize,
    /// The estimated host memory of the largest run.
    pub run_bytes: f64,
}

impl SlurmResources {
    /// The memory of one task: its concurrent runs, plus the sweep process that starts them.
    fn mebibytes(&self) -> u64 {
        let process = PROCESS_BYTES + if self.wants_gpu { DRIVER_BYTES } else { 0.0 };
        let bytes = process + self.jobs as f64 * (process + MEMORY_MARGIN * self.run_bytes);
        (bytes / f64::from(1 << 20)).ceil() as u64
    }
}

/// `command` runs the whole sweep from `directory`; the script adds `--threads`
/// and `--shard`.
pub fn sweep_script(command: &[String], directory: &Path, resources: &SlurmResources) -> String {
    let command = shell_line(command);
    let directory = shell_word(&word(directory));
    let SlurmResources { tasks, threads, .. } = resources;
    let memory = resources.mebibytes();
    let gpu = if resources.wants_gpu { "#SBATCH --gpus=1\n" } else { "" };
    format!(
        r#"#!/bin/sh
# Submit this with sbatch, and add what your cluster needs, such as --time and --partition.
#SBATCH --job-name=meniscus
#SBATCH --array=1-{tasks}
#SBATCH --cpus-per-task={threads}
#SBATCH --mem={memory}M
{gpu}#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120

cd {directory} || exit
{command} --threads "${{SLURM_CPUS_PER_TASK:-{threads}}}" --shard "$SLURM_ARRAY_TASK_ID/{tasks}" &
sweep=$!

# USR1 warns of the time limit: the runs write checkpoints, and the task goes back into the queue.
# TERM comes when it is cancelled or preempted, and then Slurm decides.
trap 'is_late=1; kill -TERM $sweep' USR1
trap 'kill -TERM $sweep' TERM
while wait $sweep; status=$?; [ $status -gt 128 ] && kill -0 $sweep 2>/dev/null; do :; done
if [ -n "$is_late" ] && [ $status -ne 0 ] && [ $status -ne 1 ]; then
  scontrol requeue "${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID"
  exit {EXIT_STOPPED}
fi
exit $status
"#
    )
}

/// A run on several ranks.
pub struct SlurmRun {
    pub directory: PathBuf,
    pub folder: PathBuf,
    /// The commands that start the run and that resume it.
    pub run: Vec<String>,
    pub resume: Vec<String>,
    pub ranks: usize,
    pub threads: u16,
    pub wants_gpus: bool,
    /// The estimated host memory of one rank.
    pub rank_bytes: f64,
}

impl SlurmRun {
    pub fn script(&self) -> String {
        let Self { ranks, threads, .. } = self;
        let [directory, scene] =
            [&self.directory, &self.folder.join("scene.toml")].map(|path| shell_word(&word(path)));
        let [run, resume] = [&self.run, &self.resume].map(|words| shell_line(words));
        let bytes = PROCESS_BYTES
            + if self.wants_gpus { DRIVER_BYTES } else { 0.0 }
            + MEMORY_MARGIN * self.rank_bytes;
        let memory = (bytes / f64::from(*threads) / f64::from(1 << 20)).ceil();
        let gpus = if self.wants_gpus { "#SBATCH --gpus-per-task=1\n" } else { "" };
        format!(
            r#"#!/bin/sh
# Submit this with sbatch, and add what your cluster needs, such as --time, --partition and `module load` of its MPI.
#SBATCH --job-name=meniscus
#SBATCH --ntasks={ranks}
#SBATCH --cpus-per-task={threads}
#SBATCH --mem-per-cpu={memory}M
{gpus}#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=USR1@300

cd {directory} || exit
if [ -e {scene} ]; then
    set -- {resume}
else
    set -- {run}
fi
srun --kill-on-bad-exit --cpus-per-task="${{SLURM_CPUS_PER_TASK:-{threads}}}" "$@"
status=$?
# USR1 warns the ranks of the time limit: they write a checkpoint, and the job goes back into the queue.
if [ $status -eq {EXIT_STOPPED} ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
"#
        )
    }
}
