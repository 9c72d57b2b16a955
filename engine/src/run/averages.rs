//! The averages of one stage's rows.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::observables::Observables;
use crate::statistics::Blocks;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Averages {
    /// Of the columns of `thermo.csv`, and of `gauges.csv`.
    names: [Vec<String>; 2],
    pub blocks: Blocks,
    /// The least and the greatest of each gauge.
    #[serde(default)]
    extremes: Vec<[f64; 2]>,
}

impl Averages {
    pub(super) fn add(&mut self, row: &Observables) {
        if self.blocks.samples == 0 {
            self.names = row.names().map(|names| names.into_iter().map(String::from).collect());
            self.extremes = row.gauges.iter().map(|gauge| [gauge.1; 2]).collect();
        }
        for ([least, greatest], (_, value)) in self.extremes.iter_mut().zip(&row.gauges) {
            (*least, *greatest) = (least.min(*value), greatest.max(*value));
        }
        let gauges = row.gauges.iter().map(|gauge| gauge.1);
        self.blocks.add(row.columns.iter().filter_map(|column| column.1).chain(gauges).collect());
    }

    pub(super) fn to_json(&self) -> Map<String, Value> {
        let mut estimates = self.blocks.estimates().into_iter().map(|estimate| estimate.to_json());
        let [mut columns, mut gauges]: [Map<_, _>; 2] =
            self.names.each_ref().map(|names| names.iter().cloned().zip(&mut estimates).collect());
        for (gauge, &[least, greatest]) in gauges.values_mut().zip(&self.extremes) {
            (gauge["min"], gauge["max"]) = (least.into(), greatest.into());
        }
        columns.extend((!gauges.is_empty()).then(|| ("gauges".into(), gauges.into())));
        columns
    }
}
