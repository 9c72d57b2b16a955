//! Reads the averages in `summary.json`, and formats them with their errors and units.

use meniscus_engine::internal::significant;
use serde_json::Value;

use super::unit;

/// Where an averaged quantity comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum AverageOrigin {
    /// A column of `thermo.csv`.
    Thermo,
    /// A column of `gauges.csv`.
    Gauge,
    /// A result of an analysis.
    Analysis,
}

/// One of a stage's averages.
pub struct StageAverage<'a> {
    pub name: &'a str,
    pub unit: &'a str,
    /// `None` if it could not be measured.
    pub mean: Option<f64>,
    pub error: Option<f64>,
    pub is_drifting: bool,
    /// The minimum and maximum, for a gauge.
    pub extremes: Option<(f64, f64)>,
    pub origin: AverageOrigin,
}

impl StageAverage<'_> {
    /// The mean with its error and unit, or "not measured".
    pub fn formatted(&self) -> String {
        let with_unit = |mean| format!("{} {}", with_error(mean, self.error), self.unit).trim_end().into();
        self.mean.map_or("not measured".into(), with_unit)
    }

    /// Notes to print after the value: a gauge's range, and whether the value is drifting.
    pub fn remarks(&self) -> Vec<String> {
        let range = self
            .extremes
            .map(|(min, max)| format!("from {} to {}", significant(min, 4), significant(max, 4)));
        range.into_iter().chain(self.is_drifting.then(|| "still drifting".into())).collect()
    }
}

/// The averages of one entry of a summary's `averages`: thermo columns, then gauges, then analyses.
pub fn averages<'a>(summary: &Value, stage: &'a Value) -> Vec<StageAverage<'a>> {
    let of = |table: &'a Value, origin: AverageOrigin| {
        table.as_object().into_iter().flatten().filter_map(move |(name, value)| {
            let mean = value.get("mean").filter(|mean| !mean.is_object())?.as_f64();
            Some(StageAverage {
                name,
                unit: value["unit"].as_str().unwrap_or_else(|| match origin {
                    AverageOrigin::Thermo => unit(&summary["units"], name),
                    _ => "",
                }),
                mean,
                error: mean.and(value["error"].as_f64()),
                is_drifting: mean.is_some() && value["drifting"] == true,
                extremes: value["min"].as_f64().zip(value["max"].as_f64()),
                origin,
            })
        })
    };
    let others =
        of(&stage["gauges"], AverageOrigin::Gauge).chain(of(&stage["analysis"], AverageOrigin::Analysis));
    of(stage, AverageOrigin::Thermo).chain(others).collect()
}

/// Formats as "1.234 ± 0.056": the error has two significant digits, and the mean ends at the same place.
pub fn with_error(mean: f64, error: Option<f64>) -> String {
    // A smaller error is the rounding of a constant series.
    match error.filter(|&error| error > 1e-13 * mean.abs()) {
        Some(error) => {
            let digits = (mean.abs().log10().floor() - error.log10().floor() + 2.0).clamp(1.0, 12.0);
            format!("{} ± {}", significant(mean, digits as usize), significant(error, 2))
        }
        None => significant(mean, 6),
    }
}
