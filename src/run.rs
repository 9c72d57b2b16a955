//! `meniscus run`.

use std::path::PathBuf;

use meniscus_engine::internal::{self, Destination, Event, Outcome, counted, significant};
use serde_json::Value;

use crate::arguments::{SceneArguments, describe_backend};
use crate::progress::{Progress, mention_if_slow};
use crate::{Answer, tell};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scene: SceneArguments,
    /// The folder for the results [default: a new one under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the run that is already in the folder
    #[arg(long)]
    force: bool,
    /// Show where the time of a step goes
    #[arg(long)]
    profile: bool,
}

impl Arguments {
    pub fn named(name: &str) -> Self {
        Self { scene: SceneArguments::named(name), out: None, force: false, profile: false }
    }
}

pub fn run(arguments: &Arguments) -> Answer {
    let destination = Destination { folder: arguments.out.clone(), force: arguments.force };
    let (mut progress, mut waiting) = (None::<Progress>, Some(mention_if_slow()));
    let mut show = |event: Event| match (event, &mut progress) {
        (Event::Started(forecast), progress) => {
            waiting.take();
            tell(format_args!(
                "Running {} on {}",
                counted(forecast.particles, "particle"),
                describe_backend(forecast)
            ));
            forecast.method.iter().for_each(|method| tell(format_args!("In this run {method}")));
            *progress = Some(Progress::new());
        }
        (Event::Warning(warning), Some(progress)) => progress.warn(warning),
        (Event::Progress { step, last_step, particles, stage }, Some(progress)) => {
            progress.update(step, last_step, particles, stage)
        }
        (_, None) => {}
    };
    let outcome = internal::run(
        &arguments.scene.scene()?,
        &arguments.scene.choices.options().profile(arguments.profile),
        &destination,
        &mut show,
    )?;
    Ok(describe(&outcome))
}

fn describe(Outcome { folder, summary }: &Outcome) -> String {
    let speed = significant(summary["particle_steps_per_second"].as_f64().unwrap_or(0.0) / 1e6, 3);
    let mut text = format!(
        "Ran {} at {speed} million particle-steps a second.\n",
        counted(summary["steps"].as_u64().unwrap_or(0), "step")
    );
    if let Some(last) = summary["averages"].as_array().and_then(|stages| stages.last()) {
        let stage = if last["name"].is_null() { &last["stage"] } else { &last["name"] };
        text += &format!(
            "Averages over stage {stage}, from {}:\n",
            counted(last["samples"].as_u64().unwrap_or(0), "row")
        );
        let columns: &[_] = match summary["units"].as_str() {
            Some("SI") => &[("kinetic", " J"), ("volume", " m³"), ("max_speed", " m/s")],
            Some("physical") => {
                &[("temperature", " K"), ("potential", " kJ/mol"), ("total", " kJ/mol"), ("pressure", " bar")]
            }
            _ => &[("temperature", ""), ("potential", ""), ("total", ""), ("pressure", "")],
        };
        let gauges = last["gauges"]
            .as_object()
            .into_iter()
            .flatten()
            .take(12)
            .map(|(name, average)| (name.as_str(), average, ""));
        for (name, average, unit) in
            columns.iter().map(|&(name, unit)| (name, &last[name], unit)).chain(gauges)
        {
            text.extend(with_error(average).map(|value| format!("  {name:12} {value}{unit}\n")));
        }
    }
    text + &profile(summary).unwrap_or_default() + &format!("Results are in {}\n", folder.display())
}

/// The phases, the longest first.
fn profile(summary: &Value) -> Option<String> {
    let mut phases: Vec<_> = summary["profile"]
        .as_object()?
        .iter()
        .filter_map(|(name, time)| Some((name, time.as_f64()?)))
        .collect();
    phases.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (steps, total) = (
        summary["steps"].as_f64().filter(|&steps| steps > 0.0)?,
        phases.iter().map(|phase| phase.1).sum::<f64>(),
    );
    let line = |&(name, seconds): &(&String, f64)| {
        format!("  {name:24}{:>12.1} µs {:>5.1}%\n", seconds / steps * 1e6, 100.0 * seconds / total)
    };
    Some(format!(
        "A step took {:.1} µs, and the lists were rebuilt every {:.1} steps:\n{}",
        total / steps * 1e6,
        steps / summary["rebuilds"].as_f64()?,
        phases.iter().map(line).collect::<String>()
    ))
}

fn with_error(average: &Value) -> Option<String> {
    let mean = significant(average["mean"].as_f64()?, 6);
    Some(
        average["error"].as_f64().map_or(mean.clone(), |error| format!("{mean} ± {}", significant(error, 2))),
    )
}
