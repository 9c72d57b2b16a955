//! Writes `summary.json`.

use std::io::Write;

use serde_json::{Value, json};

use super::Run;
use super::folder::SUMMARY;
use crate::error::{Error, Result};

impl Run<'_> {
    pub(super) fn summarize(&mut self, status: &str, error: Option<&Error>) -> Result<Value> {
        let solver = &self.simulation.solver;
        let stages = self.averages.iter().zip(&solver.model.stages).enumerate();
        let averages = stages
            .filter(|(_, (averages, stage))| averages.samples() > 0 && !stage.minimizes())
            .map(|(index, (averages, stage))| {
                let about = [
                    ("stage", json!(index)),
                    ("name", json!(stage.name)),
                    ("samples", json!(averages.samples())),
                ];
                about.into_iter().map(|(key, value)| (key.into(), value)).chain(averages.to_json()).collect()
            });
        let (seconds, work) =
            (self.stepping.as_secs_f64(), solver.census.particles as f64 * solver.step() as f64);
        let summary = json!({
            "status": status,
            "error": error.map(Error::to_string),
            "title": self.title,
            "version": env!("CARGO_PKG_VERSION"),
            "backend": self.simulation.backend().name(),
            "device": self.simulation.device,
            "seed": solver.model.seed,
            "units": solver.model.units.name(),
            "particles": solver.census.particles,
            "degrees_of_freedom": solver.freedom(),
            "steps": solver.step(),
            "time": solver.time(),
            "rebuilds": solver.rebuilds(),
            "particle_steps_per_second": if work > 0.0 { work / seconds } else { 0.0 },
            "peak_device_bytes": solver.peak_device_bytes(),
            "averages": averages.collect::<Vec<Value>>(),
            "files": self.folder.files,
        });
        self.folder.write(SUMMARY, |out| writeln!(out, "{summary:#}"))?;
        Ok(summary)
    }
}
