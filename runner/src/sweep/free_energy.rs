//! The free-energy profile of a sweep whose runs are windows of umbrella sampling.

use std::collections::BTreeMap;
use std::io::{self, Write};

use meniscus_engine::internal::{CsvTable, significant};

use super::Sweep;
use super::results::RunResults;
use super::wham::{self, Samples};
use crate::plot::{Plot, PlotCurve};
use crate::report;

pub(super) const NAME: &str = "free-energy.csv";

/// A curve for each combination of the swept values that do not concern the restraint.
#[derive(Default)]
pub(super) struct FreeEnergy {
    pub curves: Vec<PlotCurve>,
    pub warnings: Vec<String>,
}

fn samples(run: &RunResults) -> Option<Samples> {
    let window = run.run.point.window?;
    let name = report::analysis_tables(run.summary)
        .filter(|name| name.starts_with("umbrella-"))
        .find(|name| name.ends_with(&format!("-{}.csv", window.stage)))?;
    let table = CsvTable::read(&run.run.folder.join(name), usize::MAX).ok()?;
    Some(Samples { window, distances: table.curve(0, 1).iter().map(|point| point[1]).collect() })
}

impl Sweep {
    /// The profile appears once all windows of a curve are complete.
    pub(super) fn free_energy(&self, runs: &[RunResults]) -> FreeEnergy {
        // Windows may also start from different files.
        let is_window_key = |key: &String| {
            key.split('.').any(|part| part == "restraint") || key.starts_with("import.f") || key == "seed"
        };
        let mut groups = BTreeMap::<Vec<&str>, Vec<&RunResults>>::new();
        for run in runs.iter().filter(|run| run.run.point.window.is_some()) {
            let values = self.values(run.run.point).zip(&self.grid.axes);
            groups
                .entry(
                    values
                        .filter(|(_, axis)| !axis.keys.iter().any(is_window_key))
                        .map(|(value, _)| value)
                        .collect(),
                )
                .or_default()
                .push(run);
        }
        let mut found = FreeEnergy::default();
        for (values, runs) in groups.into_iter().filter(|(_, runs)| runs.iter().all(|run| run.is_complete()))
        {
            let windows: Option<Vec<_>> = runs.into_iter().map(samples).collect();
            let is_alike = |all: &Vec<Samples>| {
                all.iter().all(|own| {
                    (own.window.temperature, own.window.dimensions)
                        == (all[0].window.temperature, all[0].window.dimensions)
                })
            };
            let windows = windows.filter(is_alike).ok_or(
                "a window has no samples, or has another temperature or axis than the rest".to_owned(),
            );
            match windows.and_then(|windows| wham::profile(&windows)) {
                Ok(points) => found.curves.push(PlotCurve { label: values.join(", "), points }),
                Err(cause) => found.warnings.push(format!("there is no free-energy profile: {cause}")),
            }
        }
        found
    }
}

impl FreeEnergy {
    /// With several curves, a last column has each one's swept values.
    pub(super) fn write(&self, out: &mut dyn Write, escape: impl Fn(&str) -> String) -> io::Result<()> {
        let mut table = csv::Writer::from_writer(out);
        let has_labels = self.curves.iter().any(|curve| !curve.label.is_empty());
        table.write_record(
            ["distance", "free_energy", "error"].into_iter().chain(has_labels.then_some("curve")),
        )?;
        for PlotCurve { label, points } in &self.curves {
            for point in points {
                table.write_record(
                    point.iter().map(|&value| significant(value, 8)).chain(has_labels.then(|| escape(label))),
                )?;
            }
        }
        table.flush()
    }

    pub(super) fn plot(self, units: &serde_json::Value) -> Option<Plot> {
        let [length, energy] = if units == "reduced" { ["σ", "ε"] } else { ["nm", "kJ/mol"] };
        (!self.curves.is_empty()).then(|| Plot {
            title: report::with_unit("potential of mean force, by WHAM", energy),
            x_label: report::with_unit("distance", length),
            y_label: String::new(),
            curves: self.curves,
            is_logarithmic: false,
        })
    }
}
