//! Writes `summary.json`, and at the end of a run the analysis tables and the HTML report.

use std::io::Write;

use meniscus_engine::Error;
use meniscus_engine::internal::{Result, RunPlan, RunSettings, SUMMARY};
use serde_json::{Value, json};

use super::folder::OutputFolder;
use super::{Run, tables};
use crate::report;

/// The first keys of every summary: the run's status, what ran, and on which device.
pub(super) fn leading_keys(
    status: &str,
    error: Option<&Error>,
    settings: &RunSettings,
    plan: &RunPlan,
) -> [(&'static str, Value); 9] {
    [
        ("status", json!(status)),
        ("error", json!(error.map(Error::to_string))),
        ("title", json!(settings.title)),
        ("version", json!(env!("CARGO_PKG_VERSION"))),
        ("backend", json!(plan.backend.name())),
        ("device", json!(plan.device)),
        ("ranks", json!(plan.ranks)),
        ("seed", json!(settings.seed)),
        ("units", json!(settings.units.name())),
    ]
}

pub(crate) fn write_summary(folder: &mut OutputFolder, summary: &Value) -> Result<()> {
    folder.write(SUMMARY, |out| writeln!(out, "{summary:#}"))
}

pub(super) fn write_report(
    folder: &mut OutputFolder,
    name: &str,
    summary: &Value,
    scene: &str,
) -> Result<()> {
    let page = report::run_report(&folder.path, summary, scene);
    folder.write(name, |out| out.write_all(page.as_bytes()))
}

impl Run<'_> {
    /// Writes the final output. The summary comes last, so a folder whose status is `completed` has
    /// all its files.
    pub(super) fn finish(&mut self, status: &str) -> Result<Value> {
        self.write_analyses()?;
        if status == "completed" {
            self.warn_of_drifts(&self.stage_averages());
        }
        self.write_report(status, None)?;
        self.folder.seal()?;
        self.save_summary(status)
    }

    /// The name under which to write a result: `wanted`, or with a warning a numbered name if a
    /// user's file has it.
    pub(super) fn available_name(&mut self, wanted: &str) -> String {
        let name = self.folder.free_name(wanted);
        if name != wanted {
            self.warn_at_end(format!(
                "{wanted} was not written by this run, so it was kept and the run wrote {name} instead"
            ));
        }
        name
    }

    /// Writes as many analysis tables as it can, and returns the first error.
    pub(super) fn write_analyses(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        for stage in 0..self.settings.stages.len() {
            let results = self.simulation.solver().results(stage);
            for table in &results.tables {
                let name = self.available_name(&format!("{}-{stage}.csv", table.name));
                outcome = outcome.and(tables::write_analysis_table(&mut self.folder, &name, table));
            }
            results.warnings.into_iter().for_each(|warning| self.warn_at_end(warning));
        }
        outcome
    }

    pub(super) fn write_report(&mut self, status: &str, error: Option<&Error>) -> Result<()> {
        let name = self.available_name(report::NAME);
        let summary = self.summary(status, error);
        write_report(&mut self.folder, &name, &summary, &self.scene_text)
    }

    pub(super) fn save_summary(&mut self, status: &str) -> Result<Value> {
        let summary = self.summary(status, None);
        write_summary(&mut self.folder, &summary).map(|()| summary)
    }

    fn stage_averages(&self) -> Vec<Value> {
        let solver = self.simulation.solver();
        let settings = &self.settings;
        let scales = solver.column_scales();
        let averages = self.averages.iter().zip(&settings.stages).enumerate().filter_map(
            |(index, (averages, (name, _)))| {
                let samples = averages.blocks.samples;
                let values = solver.results(index).values;
                let mut stage = json!({ "stage": index, "name": name, "samples": samples });
                averages.to_json(&scales).into_iter().for_each(|(name, value)| stage[name] = value);
                for (name, unit, estimate) in &values {
                    stage["analysis"][name] = estimate.to_json();
                    stage["analysis"][name]["unit"] = json!(unit);
                }
                (samples > 0 || !values.is_empty()).then_some(stage)
            },
        );
        averages.collect()
    }

    pub(super) fn summary(&self, status: &str, error: Option<&Error>) -> Value {
        let solver = self.simulation.solver();
        let stats = solver.stats();
        let speed = if stats.particle_steps > 0.0 {
            stats.particle_steps / self.stepping_time.as_secs_f64()
        } else {
            0.0
        };
        let progress = [
            ("particles", json!(stats.particles)),
            ("steps", json!(solver.step())),
            ("time", json!(solver.time())),
            ("rebuilds", json!(stats.rebuilds)),
            ("particle_steps_per_second", json!(speed)),
            ("peak_device_bytes", json!(self.peak_device_bytes())),
        ];
        let profile = self.timings.as_ref().map(|timings| ("profile", timings.0.iter().copied().collect()));
        let last = [
            ("warnings", self.warnings.all().cloned().collect()),
            ("averages", self.stage_averages().into()),
            ("files", json!(self.folder.files)),
        ];
        let leading_keys = leading_keys(status, error, &self.settings, self.simulation.plan());
        leading_keys.into_iter().chain(progress).chain(stats.extra).chain(profile).chain(last).collect()
    }
}
