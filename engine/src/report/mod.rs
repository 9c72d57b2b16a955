//! Reports: one HTML file that needs no other, made from what a folder holds. It has no timings, so a rerun gives the same bytes.

pub(crate) mod page;
mod sheet;

use std::path::Path;

use serde_json::Value;

use self::page::Page;
pub(crate) use self::sheet::Sheet;
use crate::plot::Plot;
use crate::words::{grouped, significant};

pub(crate) const NAME: &str = "report.html";
/// Of a curve, and of the plots under one heading.
pub(crate) const MOST_POINTS: usize = 800;
pub(crate) const MOST_PLOTS: usize = 24;

/// One of a stage's averages.
#[allow(missing_docs)]
pub struct Average<'a> {
    pub name: &'a str,
    pub unit: &'a str,
    pub mean: f64,
    pub error: Option<f64>,
    pub is_drifting: bool,
    /// The least and the greatest value of a gauge.
    pub extremes: Option<(f64, f64)>,
    /// Whether it is of a column of `thermo.csv`, and not of a gauge or an analysis.
    pub is_column: bool,
}

impl Average<'_> {
    /// What to say after the value.
    pub fn remarks(&self) -> Vec<String> {
        let range = self.extremes.map(|(least, greatest)| {
            format!("from {} to {}", significant(least, 4), significant(greatest, 4))
        });
        range.into_iter().chain(self.is_drifting.then(|| "still drifting".into())).collect()
    }
}

/// Of a column of any of a run's tables. `units` are as its summary names them.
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

/// Those of an entry of a summary's `averages`: columns, gauges, then analyses.
pub fn averages<'a>(summary: &Value, stage: &'a Value) -> Vec<Average<'a>> {
    let of = |table: &'a Value, is_column: bool| {
        table.as_object().into_iter().flatten().filter_map(move |(name, value)| {
            let unit =
                if is_column { unit(&summary["units"], name) } else { value["unit"].as_str().unwrap_or("") };
            let (mean, error, is_drifting) =
                (value["mean"].as_f64()?, value["error"].as_f64(), value["drifting"] == true);
            let extremes = value["min"].as_f64().zip(value["max"].as_f64());
            Some(Average { name, unit, mean, error, is_drifting, extremes, is_column })
        })
    };
    of(stage, true).chain(of(&stage["gauges"], false)).chain(of(&stage["analysis"], false)).collect()
}

/// "1.234 ± 0.056": the mean gets as many digits as its error leaves meaningful.
pub fn with_error(mean: f64, error: Option<f64>) -> String {
    match error.filter(|&error| error > 0.0) {
        Some(error) => {
            let digits = (mean.abs().log10().floor() - error.log10().floor() + 2.0).clamp(1.0, 12.0);
            format!("{} ± {}", significant(mean, digits as usize), significant(error, 2))
        }
        None => significant(mean, 6),
    }
}

/// The tables of a run's analyses, such as `rdf-1.csv`.
pub(crate) fn analysis_tables(summary: &Value) -> impl Iterator<Item = &str> {
    let names = summary["files"].as_array().into_iter().flatten().filter_map(Value::as_str);
    names.filter(|name| name.ends_with(".csv") && name.contains('-') && !name.contains('/'))
}

pub(crate) fn of_run(folder: &Path, summary: &Value, scene: &str) -> String {
    let (mut page, text) = (Page::new(summary["title"].as_str().unwrap_or("A run")), |key: &str| {
        summary[key].as_str().unwrap_or("").to_owned()
    });
    let (count, units) = (|key: &str| grouped(summary[key].as_u64().unwrap_or(0)), &summary["units"]);
    summary["error"].as_str().into_iter().for_each(|error| page.code(error));
    let time = format!("{} {}", significant(summary["time"].as_f64().unwrap_or(0.0), 6), unit(units, "time"));
    let facts = [
        ("status", text("status")),
        ("program", format!("Meniscus {}", text("version"))),
        ("back end", format!("{} ({})", text("backend"), text("device"))),
        ("seed", summary["seed"].to_string()),
        ("units", text("units")),
        ("particles", count("particles")),
        ("steps", count("steps")),
        ("simulated time", time),
    ];
    page.table(&[], facts.map(|(name, value)| vec![name.into(), value]));

    for stage in summary["averages"].as_array().into_iter().flatten().rev() {
        page.heading(&format!(
            "Averages over stage {}{}",
            stage["stage"],
            stage["name"].as_str().map_or(String::new(), |name| format!(": {name}"))
        ));
        let row = |average: Average| {
            vec![
                average.name.into(),
                format!("{} {}", with_error(average.mean, average.error), average.unit),
                average.remarks().join(", "),
            ]
        };
        page.table(&[], averages(summary, stage).into_iter().map(row));
    }
    let plots = |name: &str, x: usize| {
        let sheet = Sheet::read(&folder.join(name), MOST_POINTS).unwrap_or_default();
        let label = |column: usize| {
            with_unit(
                &sheet.columns[column],
                if name == "gauges.csv" && column > 0 { "" } else { unit(units, &sheet.columns[column]) },
            )
        };
        let wanted = (x + 1..sheet.columns.len())
            .filter(|&y| !["error", "stage"].contains(&&*sheet.columns[y]) && sheet.varies(y));
        let plot = |y: usize| Plot {
            title: if name.contains('-') { format!("{}, from {name}", label(y)) } else { label(y) },
            labels: [label(x), String::new()],
            curves: vec![(String::new(), sheet.curve(x, y))],
            is_logarithmic: name.starts_with("cluster-sizes"),
        };
        wanted.take(MOST_PLOTS).map(plot).collect::<Vec<_>>()
    };
    page.plots(
        "Analyses",
        analysis_tables(summary).flat_map(|name| plots(name, 0)).take(MOST_PLOTS).collect(),
    );
    page.plots("Gauges", plots("gauges.csv", 0));
    page.plots("The run", plots("thermo.csv", 1));
    page.heading("Scene");
    page.code(scene);
    page.finish()
}
