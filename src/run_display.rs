//! What `run` and `resume` print during a run and at its end.

use meniscus_engine::Error;
use meniscus_engine::internal::{counted, grouped, shell_word, significant};
use meniscus_runner::{AverageOrigin, RunEvent, RunOutcome, averages};
use serde_json::Value;

use crate::arguments::describe_backend;
use crate::progress::{ProgressDisplay, announce_slow_setup};
use crate::{CommandResult, print_stderr, signals};

/// The columns of `thermo.csv` whose averages are printed at the end.
const PRINTED_COLUMNS: [&str; 7] =
    ["temperature", "potential", "total", "pressure", "volume", "density", "max_speed"];
const MAX_PRINTED_GAUGES: usize = 24;

/// Calls `run`, shows its progress and warnings, and returns the closing text. Exits if the run was stopped.
pub fn show_run(run: impl FnOnce(&mut dyn FnMut(RunEvent)) -> Result<RunOutcome, Error>) -> CommandResult {
    let mut progress = None::<ProgressDisplay>;
    let mut waiting = Some(announce_slow_setup());
    let mut show = |event: RunEvent| match (event, &mut progress) {
        (RunEvent::Started { plan, first_step }, progress) => {
            waiting.take();
            print_stderr(format_args!(
                "Running {} on {}",
                counted(plan.particles, "particle"),
                describe_backend(plan)
            ));
            plan.method.iter().for_each(|method| print_stderr(format_args!("In this run {method}")));
            if first_step > 0 {
                print_stderr(format_args!("Resuming from step {}", grouped(first_step)));
            }
            *progress = Some(ProgressDisplay::new(first_step));
        }
        (RunEvent::Warning(warning), Some(progress)) => progress.warn(warning),
        (RunEvent::Progress { step, last_step, particles, stage }, Some(progress)) => {
            progress.update(step, last_step, particles, stage)
        }
        (RunEvent::Warning(warning), None) => print_stderr(format_args!("warning: {warning}")),
        (_, None) => {}
    };
    let outcome = run(&mut show)?;
    drop(progress);
    if outcome.is_stopped {
        let step = grouped(outcome.summary["steps"].as_u64().unwrap_or(0));
        let folder = shell_word(&outcome.folder.to_string_lossy());
        signals::exit_stopped(format_args!(
            "Stopped at step {step}, with a checkpoint. To continue: meniscus resume {folder}"
        ));
    }
    Ok(describe_outcome(&outcome))
}

fn describe_outcome(RunOutcome { folder, summary, .. }: &RunOutcome) -> String {
    let speed = significant(summary["particle_steps_per_second"].as_f64().unwrap_or(0.0) / 1e6, 3);
    let mut text = format!(
        "Ran {} at {speed} million particle-steps per second{}.\n",
        counted(summary["steps"].as_u64().unwrap_or(0), "step"),
        ns_per_day(summary).map_or(String::new(), |rate| format!(", or {} ns/day", significant(rate, 3)))
    );
    let stages = summary["averages"].as_array().map_or(&[][..], Vec::as_slice);
    // Show the last stage that has enough rows to average, the stages after it, and those with analyses.
    let last = stages
        .iter()
        .rposition(|stage| stage["samples"].as_u64() >= Some(8))
        .unwrap_or(stages.len().saturating_sub(1));
    for (_, stage) in
        stages.iter().enumerate().filter(|(index, stage)| *index >= last || stage["analysis"].is_object())
    {
        let name = if stage["name"].is_null() { &stage["stage"] } else { &stage["name"] };
        text += &format!(
            "Averages over stage {name}, from {}:\n",
            counted(stage["samples"].as_u64().unwrap_or(0), "row")
        );
        let mut gauges = 0;
        for average in averages(summary, stage) {
            gauges += usize::from(average.origin == AverageOrigin::Gauge);
            let is_shown = match average.origin {
                AverageOrigin::Thermo => PRINTED_COLUMNS.contains(&average.name),
                AverageOrigin::Gauge => gauges <= MAX_PRINTED_GAUGES,
                AverageOrigin::Analysis => true,
            };
            if is_shown {
                let line = format!("  {:17} {}", average.name, average.formatted());
                text += &[vec![line], average.remarks()].concat().join(", ");
                text += "\n";
            }
        }
        if gauges > MAX_PRINTED_GAUGES {
            text += &format!(
                "  and {} in summary.json\n",
                counted((gauges - MAX_PRINTED_GAUGES) as u64, "more gauge column")
            );
        }
    }
    text + &describe_profile(summary).unwrap_or_default() + &format!("Results are in {}\n", folder.display())
}

fn ns_per_day(summary: &Value) -> Option<f64> {
    let [rate, particles, steps, time] =
        ["particle_steps_per_second", "particles", "steps", "time"].map(|key| summary[key].as_f64());
    Some(rate? / particles? * time? / steps? * 86.4)
        .filter(|rate| summary["units"] == "physical" && *rate > 0.0)
}

/// The time per step in each phase, the longest first. `None` without `--profile`.
fn describe_profile(summary: &Value) -> Option<String> {
    let mut phases: Vec<_> = summary["profile"]
        .as_object()?
        .iter()
        .filter_map(|(name, time)| Some((name, time.as_f64()?)))
        .collect();
    phases.sort_by(|a, b| b.1.total_cmp(&a.1));
    let steps = summary["steps"].as_f64().filter(|&steps| steps > 0.0)?;
    let total = phases.iter().map(|phase| phase.1).sum::<f64>();
    let line = |&(name, seconds): &(&String, f64)| {
        format!("  {name:24}{:>12.1} µs {:>5.1}%\n", seconds / steps * 1e6, 100.0 * seconds / total)
    };
    Some(format!(
        "A step took {:.1} µs, and the neighbor lists were rebuilt every {:.1} steps:\n{}",
        total / steps * 1e6,
        steps / summary["rebuilds"].as_f64()?,
        phases.iter().map(line).collect::<String>()
    ))
}
