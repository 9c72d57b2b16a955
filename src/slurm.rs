//! What all batch scripts for Slurm share, and the one that runs a sweep as a job array.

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

pub fn shell_line(words: &[String]) -> String {
    words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

/// The host memory to ask for, for a process whose particles are estimated to take `run_bytes`.
pub fn process_bytes(run_bytes: f64, wants_gpu: bool) -> f64 {
    PROCESS_BYTES + if wants_gpu { DRIVER_BYTES } else { 0.0 } + MEMORY_MARGIN * run_bytes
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
        let bytes = process_bytes(0.0, self.wants_gpu)
            + self.jobs as f64 * process_bytes(self.run_bytes, self.wants_gpu);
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
