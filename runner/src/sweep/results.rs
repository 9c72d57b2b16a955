//! The results of a sweep's runs, by column of `sweep.csv`, and their averages over replicas.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::SweepRun;
use crate::report::{AverageOrigin, StageAverage, averages};

/// The columns before and after the results.
pub(super) const LEADING_COLUMNS: [&str; 3] = ["replica", "seed", "status"];
pub(super) const TRAILING_COLUMNS: [&str; 3] = ["drifting", "folder", "warnings"];

/// The results and warnings of one run.
pub(super) struct RunResults<'a> {
    pub run: &'a SweepRun<'a>,
    pub summary: &'a Value,
    pub warnings: Vec<String>,
    /// Each average with its column name. Empty unless the run is complete.
    pub averages: Vec<(String, StageAverage<'a>)>,
    index_by_column: HashMap<String, usize>,
}

/// A result that at least one run has.
pub(super) struct ResultColumn<'a> {
    pub name: &'a str,
    pub unit: &'a str,
    pub origin: AverageOrigin,
}

/// The analyses of every stage, and the thermo and gauge averages of the last stage. An analysis has its
/// plain name for the last stage that has it, and is called `stage.N.NAME` for an earlier stage.
fn named_averages(summary: &Value) -> Vec<(String, StageAverage<'_>)> {
    let stages = summary["averages"].as_array().filter(|_| summary["status"] == "completed");
    let mut taken: HashSet<_> = LEADING_COLUMNS.into_iter().chain(TRAILING_COLUMNS).collect();
    let mut named = Vec::new();
    for (later_stages, stage) in stages.into_iter().flatten().rev().enumerate() {
        for average in averages(summary, stage) {
            let name = match average.origin {
                AverageOrigin::Thermo | AverageOrigin::Gauge if later_stages > 0 => continue,
                _ if taken.insert(average.name) => average.name.into(),
                AverageOrigin::Gauge => format!("gauge.{}", average.name),
                _ => format!("stage.{}.{}", stage["stage"], average.name),
            };
            named.push((name, average));
        }
    }
    named.sort_by_key(|(_, average)| average.origin == AverageOrigin::Thermo);
    named
}

impl<'a> RunResults<'a> {
    pub(super) fn new(run: &'a SweepRun<'a>, summary: &'a Value) -> Self {
        let averages = named_averages(summary);
        let index_by_column =
            averages.iter().enumerate().map(|(index, (name, _))| (name.clone(), index)).collect();
        Self { run, summary, warnings: run.warnings_in(summary), averages, index_by_column }
    }

    pub(super) fn get(&self, column: &str) -> Option<&StageAverage<'a>> {
        self.index_by_column.get(column).map(|&index| &self.averages[index].1)
    }

    pub(super) fn is_complete(&self) -> bool {
        self.summary["status"] == "completed"
    }

    pub(super) fn drifting(&self) -> impl Iterator<Item = &str> {
        self.averages.iter().filter(|(_, average)| average.is_drifting).map(|(name, _)| name.as_str())
    }
}

impl SweepRun<'_> {
    /// The names of the results that are still drifting. Empty for an SPH run, which need not be steady.
    pub fn drifting(&self) -> Vec<String> {
        let summary = self.summary();
        let drifting = named_averages(&summary).into_iter().filter(|(_, average)| average.is_drifting);
        drifting.filter(|_| summary["units"] != "SI").map(|(name, _)| name).collect()
    }
}

/// The result columns, in order of first appearance.
pub(super) fn columns<'a>(runs: &'a [RunResults]) -> Vec<ResultColumn<'a>> {
    let mut seen = HashSet::new();
    let new = runs.iter().flat_map(|run| &run.averages).filter(|(name, _)| seen.insert(name.as_str()));
    new.map(|(name, average)| ResultColumn { name, unit: average.unit, origin: average.origin }).collect()
}

/// The complete replicas of one point. Replicas that agree to every digit are not independent, so
/// they count once.
pub(super) struct Replicas<'a>(pub Vec<&'a RunResults<'a>>);

impl<'a> Replicas<'a> {
    pub(super) fn new(runs: &'a [RunResults<'a>]) -> Self {
        let mut seen = HashSet::new();
        Self(
            runs.iter()
                .filter(|run| run.is_complete() && seen.insert(run.summary["averages"].to_string()))
                .collect(),
        )
    }

    /// The mean over the replicas that have a value, and its standard error. The error is the larger of two
    /// estimates: from the scatter between replicas, and from the replicas' own errors.
    pub(super) fn mean_and_error(&self, column: &str) -> Option<(f64, Option<f64>)> {
        let averages = self.0.iter().filter_map(|run| run.get(column));
        let measured: Vec<_> = averages.filter_map(|average| Some((average.mean?, average.error))).collect();
        let count = Some(measured.len() as f64).filter(|&count| count > 0.0)?;
        let mean = measured.iter().map(|&(value, _)| value).sum::<f64>() / count;
        let scatter =
            measured.iter().map(|&(value, _)| (value - mean).powi(2)).sum::<f64>() / (count * (count - 1.0));
        let within = measured.iter().map(|&(_, error)| Some((error? / count).powi(2))).sum::<Option<f64>>();
        Some((
            mean,
            within.into_iter().chain((count > 1.0).then_some(scatter)).reduce(f64::max).map(f64::sqrt),
        ))
    }
}
