//! The batch script that runs a sweep as a Slurm job array.

use crate::signals::STOPPED;

/// As one word of a shell's command.
pub fn word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "/._-=+:,".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// `command` is that of the whole sweep, to be run in `directory`.
pub fn script(command: &[String], directory: &str, tasks: usize, threads: u16, wants_a_card: bool) -> String {
    let (command, directory) =
        (command.iter().map(|part| word(part)).collect::<Vec<_>>().join(" "), word(directory));
    let card = if wants_a_card { "#SBATCH --gpus=1\n" } else { "" };
    format!(
        r#"#!/bin/sh
# Submit this with sbatch, and add what your cluster needs, such as --time and --partition.
#SBATCH --job-name=meniscus
#SBATCH --array=1-{tasks}
#SBATCH --cpus-per-task={threads}
{card}#SBATCH --requeue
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
  exit {STOPPED}
fi
exit $status
"#
    )
}
