//! Writes `summary.json`, and at the end the tables of analyses and the report.

use std::io::Write;

use serde_json::{Value, json};

use super::folder::SUMMARY;
use super::{Event, Run, tables};
use crate::error::{Error, Result};
use crate::report;
use crate::units::Units;

impl Run<'_> {
    /// The summary comes last, so that a folder whose summary says `completed` lacks nothing.
    pub(super) fn conclude(&mut self, status: &str, error: Option<&Error>) -> Result<Value> {
        for stage in 0..self.about.stages.len() {
            let results = self.simulation.solver.results(stage);
            results
                .tables
                .iter()
                .try_for_each(|table| tables::write_whole(&mut self.folder, table, stage))?;
            results.warnings.iter().for_each(|warning| (self.observer)(Event::Warning(warning)));
        }
        self.folder.note(report::NAME);
        let summary = self.summary(status, error);
        if status == "completed" {
            self.warn_of_drifts(&summary);
        }
        let page = report::of_run(&self.folder.path, &summary, &self.scene);
        self.folder.write(report::NAME, |out| out.write_all(page.as_bytes()))?;
        self.folder.write(SUMMARY, |out| writeln!(out, "{summary:#}")).map(|()| summary)
    }

    pub(super) fn summarize(&mut self, status: &str, error: Option<&Error>) -> Result<Value> {
        let summary = self.summary(status, error);
        self.folder.write(SUMMARY, |out| writeln!(out, "{summary:#}")).map(|()| summary)
    }

    /// In the stages that are for measuring: the last, and those with analyses. A fluid's flow is meant to change.
    fn warn_of_drifts(&mut self, summary: &Value) {
        let stages = summary["averages"].as_array().map_or(&[][..], Vec::as_slice);
        for (index, stage) in stages.iter().enumerate().filter(|_| self.about.units != Units::Si) {
            let analyses = stage["analysis"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| (name.as_str(), value));
            let series = ["temperature", "potential", "pressure"]
                .map(|name| (name, &stage[name]))
                .into_iter()
                .chain(analyses);
            let drifting: Vec<_> =
                series.filter(|(_, value)| value["drifting"] == true).map(|(name, _)| name).collect();
            if !drifting.is_empty() && (index + 1 == stages.len() || stage["analysis"].is_object()) {
                let advice =
                    "so their averages are not those of a steady state; equilibrate in a stage before it";
                let warning = format!(
                    "in stage.{} these are still drifting, {advice}: {}",
                    stage["stage"],
                    drifting.join(", ")
                );
                (self.observer)(Event::Warning(&warning));
            }
        }
    }

    fn summary(&self, status: &str, error: Option<&Error>) -> Value {
        let (solver, about, facts) = (&self.simulation.solver, &self.about, self.simulation.solver.facts());
        let averages = self.averages.iter().zip(&about.stages).enumerate().filter_map(
            |(index, (averages, (name, _)))| {
                let (samples, values) = (averages.blocks.samples, solver.results(index).values);
                let mut stage = json!({ "stage": index, "name": name, "samples": samples });
                averages.to_json().into_iter().for_each(|(name, value)| stage[name] = value);
                for (name, unit, estimate) in &values {
                    stage["analysis"][name] = estimate.to_json();
                    stage["analysis"][name]["unit"] = json!(unit);
                }
                (samples > 0 || !values.is_empty()).then_some(stage)
            },
        );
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
            ("peak_device_bytes", json!(self.peak_device_bytes())),
        ];
        let profile = self.laps.as_ref().map(|laps| ("profile", laps.0.iter().copied().collect()));
        let last =
            [("averages", json!(averages.collect::<Vec<Value>>())), ("files", json!(self.folder.files))];
        general.into_iter().chain(facts.own).chain(profile).chain(last).collect()
    }
}
