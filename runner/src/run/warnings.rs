//! Collects a run's warnings for its summary and its report.

use meniscus_engine::internal::Units;
use serde_json::Value;

use super::{Run, RunEvent};

#[derive(Default)]
pub(super) struct RunWarnings {
    /// Warnings about the scene and the steps so far. Checkpoints store them.
    pub persistent: Vec<String>,
    /// Warnings about the final results. Checkpoints omit them, because a resumed run evaluates them again.
    at_end: Vec<String>,
}

impl RunWarnings {
    pub(super) fn resumed(persistent: Vec<String>) -> Self {
        Self { persistent, at_end: Vec::new() }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &String> {
        self.persistent.iter().chain(&self.at_end)
    }

    fn contains(&self, warning: &str) -> bool {
        self.all().any(|known| known == warning)
    }
}

impl Run<'_> {
    /// Forwards the simulation's new warnings to the front end, without repeats. Returns whether
    /// there were any.
    pub(super) fn collect_warnings(&mut self) -> bool {
        let before = self.warnings.persistent.len();
        for warning in self.simulation.take_warnings() {
            if !self.warnings.contains(&warning) {
                (self.observer)(RunEvent::Warning(&warning));
                self.warnings.persistent.push(warning);
            }
        }
        self.warnings.persistent.len() > before
    }

    pub(super) fn warn_at_end(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            (self.observer)(RunEvent::Warning(&warning));
            self.warnings.at_end.push(warning);
        }
    }

    /// Warns of drifting averages in the production stages: the last stage, and those with analyses.
    /// SPH runs (SI units) are skipped, because a flow is not expected to be steady.
    pub(super) fn warn_of_drifts(&mut self, stages: &[Value]) {
        if self.settings.units == Units::Si {
            return;
        }
        for (index, stage) in stages.iter().enumerate() {
            if self.settings.loading_stages.iter().any(|&own| stage["stage"] == own) {
                continue;
            }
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
                    "so they are not equilibrium averages; add or lengthen an equilibration stage before it";
                self.warn_at_end(format!(
                    "in stage.{}, the averages of {} are still drifting, {advice}",
                    stage["stage"],
                    drifting.join(", ")
                ));
            }
        }
    }
}
