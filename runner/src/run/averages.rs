//! Accumulates the averages of `thermo.csv` and `gauges.csv` over one stage, with block-averaged errors.

use meniscus_engine::Observables;
use meniscus_engine::internal::{BlockAverages, ColumnScale};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Checkpoints store this struct, so a resumed run continues its averages.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RunningAverages {
    /// The column names of `thermo.csv`, then those of `gauges.csv`, in the order of the values in `blocks`.
    names: [Vec<String>; 2],
    pub blocks: BlockAverages,
    /// The minimum and maximum of each gauge.
    #[serde(default)]
    extremes: Vec<[f64; 2]>,
}

impl RunningAverages {
    pub(super) fn add(&mut self, row: &Observables) {
        if self.blocks.samples == 0 {
            self.names = row.names().map(|names| names.into_iter().map(String::from).collect());
            self.extremes = row.gauges().iter().map(|gauge| [gauge.1; 2]).collect();
        }
        for ([min, max], (_, value)) in self.extremes.iter_mut().zip(row.gauges()) {
            (*min, *max) = (min.min(*value), max.max(*value));
        }
        let gauges = row.gauges().iter().map(|gauge| gauge.1);
        self.blocks.add(row.columns().iter().filter_map(|column| column.1).chain(gauges).collect());
    }

    /// The stage's entry in the summary: one key for each thermo column, and the gauges under `gauges`.
    pub(super) fn to_json(&self, scales: &[ColumnScale]) -> Map<String, Value> {
        let estimates = self.blocks.estimates().into_iter().zip(self.blocks.changes());
        let mut estimates = estimates.enumerate().map(|(column, (mut estimate, change))| {
            let Some(scale) = scales.get(column) else { return estimate.to_json() };
            estimate.is_drifting &= change.abs() > scale.absolute.max(scale.relative * estimate.mean.abs());
            let mut entry = estimate.to_json();
            entry["unit"] = scale.unit.into();
            entry
        });
        let [mut columns, mut gauges]: [Map<_, _>; 2] =
            self.names.each_ref().map(|names| names.iter().cloned().zip(&mut estimates).collect());
        for (gauge, &[min, max]) in gauges.values_mut().zip(&self.extremes) {
            (gauge["min"], gauge["max"]) = (min.into(), max.into());
        }
        columns.extend((!gauges.is_empty()).then(|| ("gauges".into(), gauges.into())));
        columns
    }
}
