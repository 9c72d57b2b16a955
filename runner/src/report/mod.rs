//! A run's report: one self-contained HTML file, built from the summary and the tables in the run's folder.
//! It contains no timings, so a rerun gives the same bytes.

pub(crate) mod html;

use std::path::Path;

use meniscus_engine::internal::{grouped, significant};
use serde_json::Value;

use crate::plot::Plot;
use html::HtmlPage;

pub(crate) use meniscus_engine::internal::CsvTable;

pub(crate) const NAME: &str = "report.html";
pub(crate) const GAUGES: &str = "gauges.csv";
/// The most points plotted for one curve.
pub(crate) const MAX_POINTS: usize = 800;
/// The most gauges that are plotted. A scene may have a thousand.
pub(crate) const MAX_GAUGE_PLOTS: usize = 24;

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
#[allow(missing_docs)]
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

/// The unit of a column in any of a run's tables. `units` is the summary's `units` value.
pub(crate) fn unit(units: &Value, column: &str) -> &'static str {
    match (units.as_str(), column) {
        (Some("SI"), "time") => "s",
        (Some("SI"), "kinetic" | "potential" | "elastic" | "work") => "J",
        (Some("SI"), "volume" | "inflow" | "outflow") => "m³",
        (Some("SI"), "max_speed") => "m/s",
        (Some("physical"), "time") => "ps",
        (Some("physical"), "temperature") => "K",
        (Some("physical"), "kinetic" | "potential" | "total") => "kJ/mol",
        (Some("physical"), "pressure") => "bar",
        (Some("physical"), "volume") => "nm³",
        (Some("physical"), "density") => "kg/m³",
        (Some("physical"), "r" | "x" | "y" | "z") => "nm",
        (Some("physical"), "msd") => "nm²",
        _ => "",
    }
}

pub(crate) fn with_unit(name: &str, unit: &str) -> String {
    if unit.is_empty() { name.into() } else { format!("{name} ({unit})") }
}

/// The averages of one entry of a summary's `averages`: thermo columns, then gauges, then analyses.
pub fn averages<'a>(summary: &Value, stage: &'a Value) -> Vec<StageAverage<'a>> {
    let of = |table: &'a Value, origin: AverageOrigin| {
        table.as_object().into_iter().flatten().filter_map(move |(name, value)| {
            let mean = value.get("mean").filter(|mean| !mean.is_object())?.as_f64();
            Some(StageAverage {
                name,
                unit: match origin {
                    AverageOrigin::Thermo => unit(&summary["units"], name),
                    _ => value["unit"].as_str().unwrap_or(""),
                },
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
    match error.filter(|&error| error > 0.0) {
        Some(error) => {
            let digits = (mean.abs().log10().floor() - error.log10().floor() + 2.0).clamp(1.0, 12.0);
            format!("{} ± {}", significant(mean, digits as usize), significant(error, 2))
        }
        None => significant(mean, 6),
    }
}

/// The file names of a run's analysis tables, such as `rdf-1.csv`.
pub(crate) fn analysis_tables(summary: &Value) -> impl Iterator<Item = &str> {
    let names = summary["files"].as_array().into_iter().flatten().filter_map(Value::as_str);
    names.filter(|name| name.ends_with(".csv") && name.contains('-') && !name.contains('/'))
}

pub(crate) fn is_logarithmic(table: &str) -> bool {
    table.starts_with("cluster-sizes")
}

/// Plots the columns of one of a run's tables against column `x`.
fn plots(folder: &Path, units: &Value, table: &str, x: usize) -> Vec<Plot> {
    let csv_table = CsvTable::read(&folder.join(table), MAX_POINTS).unwrap_or_default();
    let is_analysis = table.contains('-');
    let label = |column: usize| {
        let name = &*csv_table.columns[column];
        let unit = match unit(units, name) {
            _ if table == GAUGES && column > 0 => "",
            // A profile's `density` is a number density, not a mass density.
            "kg/m³" if is_analysis => "",
            unit => unit,
        };
        with_unit(name, unit)
    };
    let plot = |y: usize| Plot {
        title: if is_analysis { format!("{}, from {table}", label(y)) } else { label(y) },
        labels: [label(x), String::new()],
        curves: vec![(String::new(), csv_table.curve(x, y))],
        is_logarithmic: is_logarithmic(table),
    };
    let wanted = csv_table
        .value_columns_after(x)
        .filter(|&y| is_analysis || csv_table.columns[y] != "stage" && csv_table.varies(y));
    wanted.take(if table == GAUGES { MAX_GAUGE_PLOTS } else { usize::MAX }).map(plot).collect()
}

/// Builds a run's report. `scene` is the text of its `scene.toml`.
pub(crate) fn run_report(folder: &Path, summary: &Value, scene: &str) -> String {
    let (mut page, text) = (HtmlPage::new(summary["title"].as_str().unwrap_or("A run")), |key: &str| {
        summary[key].as_str().unwrap_or("").to_owned()
    });
    let (count, units) = (|key: &str| grouped(summary[key].as_u64().unwrap_or(0)), &summary["units"]);
    summary["error"].as_str().into_iter().for_each(|error| page.code(error));
    let time = format!("{} {}", significant(summary["time"].as_f64().unwrap_or(0.0), 6), unit(units, "time"));
    let overview = [
        ("status", text("status")),
        ("program", format!("Meniscus {}", text("version"))),
        ("back end", format!("{} ({})", text("backend"), text("device"))),
        ("seed", summary["seed"].to_string()),
        ("units", text("units")),
        ("particles", count("particles")),
        ("steps", count("steps")),
        ("simulated time", time),
    ];
    page.table(&[], overview.map(|(name, value)| vec![name.into(), value]));
    page.warnings(&serde_json::from_value::<Vec<_>>(summary["warnings"].clone()).unwrap_or_default());

    for stage in summary["averages"].as_array().into_iter().flatten().rev() {
        page.heading(&format!(
            "Averages over stage {}{}",
            stage["stage"],
            stage["name"].as_str().map_or(String::new(), |name| format!(": {name}"))
        ));
        let row = |average: StageAverage| {
            vec![average.name.into(), average.formatted(), average.remarks().join(", ")]
        };
        page.table(&[], averages(summary, stage).into_iter().map(row));
    }
    // A table that the summary does not list is a user's file with the same name.
    let is_listed =
        |name: &str| summary["files"].as_array().is_some_and(|files| files.contains(&name.into()));
    let plots =
        |name: &str, x: usize| if is_listed(name) { plots(folder, units, name, x) } else { Vec::new() };
    page.plot_section("Analyses", analysis_tables(summary).flat_map(|name| plots(name, 0)).collect());
    page.plot_section("Gauges", plots(GAUGES, 0));
    page.plot_section("The run", plots("thermo.csv", 1));
    page.heading("Scene");
    page.code(scene);
    page.finish()
}
