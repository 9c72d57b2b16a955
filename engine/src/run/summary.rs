//! Writes `summary.json`.

use std::io::Write;

use serde_json::{Value, json};

use super::Run;
use super::folder::SUMMARY;
use crate::error::{Error, Result};

impl Run<'_> {
    pub(super) fn summarize(&mut self, status: &str, error: Option<&Error>) -> Result<Value> {
        let (solver, about, facts) = (&self.simulation.solver, &self.about, self.simulation.solver.facts());
        let stages = self
            .averages
            .iter()
            .zip(&about.stages)
            .enumerate()
            .filter(|(_, (averages, _))| averages.samples() > 0);
        let averages = stages.map(|(index, (averages, (name, _)))| {
            let about =
                [("stage", json!(index)), ("name", json!(name)), ("samples", json!(averages.samples()))];
            about.into_iter().map(|(key, value)| (key.into(), value)).chain(averages.to_json()).collect()
        });
        let speed =
            if facts.particle_steps > 0.0 { facts.particle_steps / self.stepping.as_secs_f64() } else { 0.0 };
        let general = [
            ("status", json!(status)),
            ("error", json!(error.map(Error::to_string))),
            ("title", json!(about.title)),
            ("version", json!(env!("CARGO_PKG_VERSION"))),
            ("backend", json!(self.simulation.backend().name())),
            ("device", json!(self.simulation.forecast.device)),
            ("seed", json!(about.seed)),
            ("units", json!(about.units.name())),
            ("particles", json!(facts.particles)),
            ("steps", json!(solver.step())),
            ("time", json!(solver.time())),
            ("rebuilds", json!(facts.rebuilds)),
            ("particle_steps_per_second", json!(speed)),
            ("peak_device_bytes", json!(facts.peak_device_bytes)),
        ];
        let profile = self.laps.as_ref().map(|laps| ("profile", laps.0.iter().copied().collect()));
        let last =
            [("averages", json!(averages.collect::<Vec<Value>>())), ("files", json!(self.folder.files))];
        let summary: Value = general.into_iter().chain(facts.own).chain(profile).chain(last).collect();
        self.folder.write(SUMMARY, |out| writeln!(out, "{summary:#}"))?;
        Ok(summary)
    }
}
