//! A run's report: one self-contained HTML file, built from the summary and the tables in the run's folder.
//! It contains no timings, so a rerun gives the same bytes.

mod averages;
mod energy_terms;
pub(crate) mod html;
mod mechanics;

use std::path::Path;

use meniscus_engine::internal::{CsvTable, grouped, significant};
use serde_json::Value;

use self::html::HtmlPage;
use crate::plot::{Plot, PlotCurve};
use crate::run::tables::{GAUGES, THERMO};

pub use self::averages::{AverageOrigin, StageAverage, averages, with_error};

pub(crate) const NAME: &str = "report.html";

/// `thermo.csv` starts with `step` and `time`.
const THERMO_TIME_COLUMN: usize = 1;
/// The most points plotted for one curve.
pub(crate) const MAX_POINTS: usize = 800;
/// The most gauges that are plotted. A scene may have a thousand.
pub(crate) const MAX_GAUGE_PLOTS: usize = 24;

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
        (Some("physical"), _) if energy_terms::term_name(column).is_some() => "kJ/mol",
        (Some("physical"), "pressure") => "bar",
        (Some("physical"), "volume") => "nm³",
        (Some("physical"), "density") => "kg/m³",
        (Some("physical"), "r" | "x" | "y" | "z") => "nm",
        (Some("physical"), "msd") => "nm²",
        (Some("physical"), _) if column.starts_with("stress.") => "bar",
        (Some("physical"), _) if column.starts_with("strain.") => "",
        (Some("physical"), _) => match column.rsplit_once('.').map_or("", |(_, last)| last) {
            "x" | "y" | "z" | "travel" | "distance" => "nm",
            "force" | "force_x" | "force_y" | "force_z" => "kJ/mol/nm",
            "temperature" => "K",
            _ => "",
        },
        _ => "",
    }
}

pub(crate) fn with_unit(name: &str, unit: &str) -> String {
    if unit.is_empty() { name.into() } else { format!("{name} ({unit})") }
}

/// The file names of a run's analysis tables, such as `rdf-1.csv`.
pub(crate) fn analysis_tables(summary: &Value) -> impl Iterator<Item = &str> {
    let names = summary["files"].as_array().into_iter().flatten().filter_map(Value::as_str);
    names.filter(|name| name.ends_with(".csv") && name.contains('-') && !name.contains('/'))
}

pub(crate) fn is_logarithmic(table: &str) -> bool {
    table.starts_with("cluster-sizes")
}

/// Plots each column of one of a run's tables against column `x`. `table` is the file's name.
fn plots(csv_table: &CsvTable, summary: &Value, table: &str, x: usize) -> Vec<Plot> {
    let is_analysis = table.contains('-');
    let label = |column: usize| {
        let name = &*csv_table.columns[column];
        let stage = &summary["averages"][0];
        let stated = if table == GAUGES { &stage["gauges"] } else { stage }[name]["unit"].as_str();
        let unit = match stated.unwrap_or(unit(&summary["units"], name)) {
            // A profile's `density` is a number density, not a mass density.
            "kg/m³" if is_analysis => "",
            unit => unit,
        };
        with_unit(name, unit)
    };
    let plot = |y: usize| Plot {
        title: if is_analysis { format!("{}, from {table}", label(y)) } else { label(y) },
        x_label: label(x),
        y_label: String::new(),
        curves: vec![PlotCurve { label: String::new(), points: csv_table.curve(x, y) }],
        is_logarithmic: is_logarithmic(table),
    };
    let wanted = csv_table
        .value_columns_after(x)
        .filter(|&y| is_analysis || csv_table.columns[y] != "stage" && csv_table.varies(y))
        .filter(|&y| table != THERMO || energy_terms::term_name(&csv_table.columns[y]).is_none());
    wanted.take(if table == GAUGES { MAX_GAUGE_PLOTS } else { usize::MAX }).map(plot).collect()
}

/// Builds a run's report. `scene` is the text of its `scene.toml`.
pub(crate) fn run_report(folder: &Path, summary: &Value, scene: &str) -> String {
    let mut page = HtmlPage::new(summary["title"].as_str().unwrap_or("A run"));
    let text = |key: &str| summary[key].as_str().unwrap_or("").to_owned();
    let count = |key: &str| grouped(summary[key].as_u64().unwrap_or(0));
    let units = &summary["units"];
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
        let others = averages(summary, stage).into_iter().filter(|average| !energy_terms::is_term(average));
        page.table(&[], others.map(row));
    }
    // A table that the summary does not list is a user's file with the same name.
    let is_listed =
        |name: &str| summary["files"].as_array().is_some_and(|files| files.contains(&name.into()));
    let read = |name: &str| {
        let table = is_listed(name).then(|| CsvTable::read(&folder.join(name), MAX_POINTS).ok());
        table.flatten().unwrap_or_default()
    };
    let thermo = read(THERMO);
    page.plot_section(
        "Analyses",
        analysis_tables(summary).flat_map(|name| plots(&read(name), summary, name, 0)).collect(),
    );
    let gauges = read(GAUGES);
    page.plot_section("Mechanical tests", mechanics::plots(&gauges, units == "physical"));
    page.plot_section("Gauges", plots(&gauges, summary, GAUGES, 0));
    page.plot_section("Time series", plots(&thermo, summary, THERMO, THERMO_TIME_COLUMN));
    energy_terms::add_section(&mut page, summary, &thermo);
    page.heading("Scene");
    page.code(scene);
    page.finish()
}
