//! What `run` and `resume` print during a run and at its end.

use std::time::{Duration, Instant};

use meniscus_engine::internal::{counted, grouped, shell_word, significant};
use meniscus_engine::{Error, Options};
use meniscus_runner::{AverageOrigin, RunEvent, RunOutcome, WorkDone, averages};
use serde_json::Value;

use crate::arguments::describe_backend;
use crate::progress::{Log, ProgressDisplay, announce_slow_setup};
use crate::{CommandResult, ranks, signals};

/// The columns of `thermo.csv` whose averages are printed at the end.
const PRINTED_COLUMNS: [&str; 7] =
    ["temperature", "potential", "total", "pressure", "volume", "density", "max_speed"];
const MAX_PRINTED_GAUGES: usize = 24;

/// Calls `run`, shows its progress and warnings, and returns the closing text. Exits if the run was stopped.
pub fn show_run(
    options: Options,
    may_join_ranks: bool,
    run: impl FnOnce(&Options, &mut dyn FnMut(RunEvent)) -> Result<RunOutcome, Error>,
) -> CommandResult {
    let logged = |options: &Options| log_run(Log::Stderr, |observer| run(options, observer));
    match if may_join_ranks { ranks::lead(options, logged) } else { logged(&options) }? {
        RunEnding::Completed(text) => Ok(text),
        RunEnding::Stopped(text) => signals::exit_stopped(text),
    }
}

/// How a run ended, with its closing text.
pub enum RunEnding {
    Completed(String),
    Stopped(String),
}

/// Calls `run`, and writes its progress and warnings to `log`.
pub fn log_run(
    log: Log,
    run: impl FnOnce(&mut dyn FnMut(RunEvent)) -> Result<RunOutcome, Error>,
) -> Result<RunEnding, Error> {
    let started = Instant::now();
    let mut progress = None::<ProgressDisplay>;
    let mut waiting = matches!(log, Log::Stderr).then(announce_slow_setup);
    let mut show = |event: RunEvent| match (event, &mut progress) {
        (RunEvent::Started { plan, first_step }, progress) => {
            waiting.take();
            log.print(format_args!(
                "Running {} on {}",
                counted(plan.particles, "particle"),
                describe_backend(plan)
            ));
            plan.method.iter().for_each(|method| log.print(format_args!("In this run {method}")));
            if first_step > 0 {
                log.print(format_args!("Resuming from step {}", grouped(first_step)));
            }
            *progress = Some(ProgressDisplay::new(log, first_step));
        }
        (RunEvent::Warning(warning), Some(progress)) => progress.warn(warning),
        (RunEvent::Progress { step, last_step, particles, stage }, Some(progress)) => {
            progress.update(step, last_step, particles, stage)
        }
        (RunEvent::Warning(warning), None) => log.print(format_args!("warning: {warning}")),
        (_, None) => {}
    };
    let outcome = run(&mut show)?;
    drop(progress);
    if outcome.is_stopped {
        let step = grouped(outcome.summary["steps"].as_u64().unwrap_or(0));
        let folder = shell_word(&outcome.folder.to_string_lossy());
        return Ok(RunEnding::Stopped(format!(
            "Stopped at step {step}, with a checkpoint. To continue: meniscus resume {folder}"
        )));
    }
    let has_units = outcome.summary["units"] == "physical";
    let speed = outcome.work.map_or(String::new(), |work| describe_speed(work, started.elapsed(), has_units));
    Ok(RunEnding::Completed(speed + &describe_outcome(&outcome)))
}

/// The speed by the wall clock, and where the time went. `has_units` says that simulated times are in ps.
fn describe_speed(work: WorkDone, wall: Duration, has_units: bool) -> String {
    let seconds = |time: Duration| significant(time.as_secs_f64(), 3);
    let rate =
        |particle_steps: f64, time: Duration| significant(particle_steps / time.as_secs_f64() / 1e6, 3);
    let ns_per_day = |time: Duration| {
        (has_units && work.time > 0.0)
            .then(|| format!("{} ns/day", significant(work.time / time.as_secs_f64() * 86.4, 3)))
    };
    let ran = format!("Ran {} in {} s", counted(work.steps, "step"), seconds(wall));
    if work.steps == 0 {
        return ran + ".\n";
    }
    let mut parts =
        vec![format!("Set-up took {} s", seconds(wall.saturating_sub(work.stepping + work.output)))];
    if !work.minimizing.time.is_zero() {
        parts.push(format!("minimization {} s", seconds(work.minimizing.time)));
    }
    if work.time > 0.0 && work.particle_steps == 0.0 {
        return format!("{ran}.\n");
    }
    if work.time > 0.0 {
        let time = work.stepping.saturating_sub(work.minimizing.time);
        let in_millions =
            rate(work.particle_steps - work.minimizing.particle_steps, time) + " million per second";
        parts.push(format!(
            "the time steps {} s (at {})",
            seconds(time),
            ns_per_day(time).unwrap_or(in_millions)
        ));
    }
    format!(
        "{ran}: {} million particle-steps per second{}.\n{}, and writing files {} s.\n",
        rate(work.particle_steps, wall),
        ns_per_day(wall).map_or(String::new(), |speed| format!(", or {speed}")),
        parts.join(", "),
        seconds(work.output),
    )
}

fn describe_outcome(RunOutcome { folder, summary, .. }: &RunOutcome) -> String {
    let mut text = String::new();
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
                // Without fluid, they are all zero.
                AverageOrigin::Thermo => {
                    summary["particle_steps_per_second"] != 0.0 && PRINTED_COLUMNS.contains(&average.name)
                }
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
