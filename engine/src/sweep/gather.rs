//! Gathers a sweep's runs, as far as they are done, into one table and a report.

use std::io::Write;
use std::path::Path;

use serde_json::Value;

use super::{Point, Sweep, TABLE};
use crate::error::Result;
use crate::plot::{Curve, Plot};
use crate::report::page::Page;
use crate::report::{self, Average, MOST_PLOTS, MOST_POINTS, Sheet, averages, with_error, with_unit};
use crate::run::folder::Folder;
use crate::units::{Quantity, split_number};
use crate::words::{counted, significant};

/// The most curves of one plot.
const MOST_CURVES: usize = 6;

/// A run, its summary, and if it is complete its averages.
type Found<'a> = (&'a Point, &'a Value, Vec<Average<'a>>);

/// A cell of text. One that a spreadsheet would take for a formula gets an apostrophe.
fn cell(text: &str) -> String {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    let text = if is_formula { format!("'{text}") } else { text.into() };
    if text.contains([',', ';', '"', '\n', '\r', '\t']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text
    }
}

/// The analyses of every stage, with a later one's in place of an earlier one's, and the rest of the last stage.
fn results(summary: &Value) -> Vec<Average<'_>> {
    let (stages, mut found) =
        (summary["averages"].as_array().map_or(&[][..], Vec::as_slice), Vec::<Average>::new());
    for (later, stage) in stages.iter().rev().enumerate().filter(|_| summary["status"] == "completed") {
        for average in averages(summary, stage) {
            let is_wanted = later == 0 || stage["analysis"].get(average.name).is_some();
            found.extend((is_wanted && found.iter().all(|own| own.name != average.name)).then_some(average));
        }
    }
    found.sort_by_key(|average| average.is_column);
    found
}

/// Over the replicas that have it. The error is from their scatter or from their own errors, whichever is larger.
fn combine(replicas: &[Found], name: &str) -> Option<(f64, Option<f64>)> {
    let own: Vec<_> =
        replicas.iter().filter_map(|found| found.2.iter().find(|average| average.name == name)).collect();
    let count = Some(own.len() as f64).filter(|&count| count > 0.0)?;
    let mean = own.iter().map(|average| average.mean).sum::<f64>() / count;
    let scatter =
        own.iter().map(|average| (average.mean - mean).powi(2)).sum::<f64>() / (count * (count - 1.0));
    let within = own.iter().map(|average| Some((average.error? / count).powi(2))).sum::<Option<f64>>();
    Some((mean, within.into_iter().chain((count > 1.0).then_some(scatter)).reduce(f64::max).map(f64::sqrt)))
}

impl Point {
    /// The names of its results that are still drifting.
    pub fn drifting(&self, folder: &Path) -> Vec<String> {
        let summary = self.summary(folder);
        let is_meant_to = summary["units"] == "SI";
        results(&summary)
            .iter()
            .filter(|average| average.is_drifting && !is_meant_to)
            .map(|average| average.name.into())
            .collect()
    }
}

impl Sweep {
    /// Returns how many runs are complete. Several shards may do this at once, and take turns.
    pub fn gather(&self, path: &Path) -> Result<usize> {
        let mut folder = Folder::lock(path.into(), true)?;
        let summaries: Vec<_> = self.points.iter().map(|point| point.summary(path)).collect();
        let found: Vec<Found> = self
            .points
            .iter()
            .zip(&summaries)
            .map(|(point, summary)| (point, summary, results(summary)))
            .collect();
        let mut quantities: Vec<(&str, &str)> = Vec::new();
        for average in found.iter().flat_map(|found| &found.2) {
            quantities.extend(
                quantities
                    .iter()
                    .all(|known| known.0 != average.name)
                    .then_some((average.name, average.unit)),
            );
        }
        folder.write("sweep.toml", |out| write!(out, "{}", self.scene))?;
        folder.write(TABLE, |out| out.write_all(self.table(&found, &quantities).as_bytes()))?;
        folder.write(report::NAME, |out| out.write_all(self.report(path, &found, &quantities).as_bytes()))?;
        Ok(summaries.iter().filter(|summary| summary["status"] == "completed").count())
    }

    fn values<'a>(&'a self, point: &'a Point) -> impl Iterator<Item = &'a str> {
        self.grid.axes.iter().zip(&point.choices).map(|(axis, &choice)| &*axis.values[choice].1)
    }

    fn table(&self, found: &[Found], quantities: &[(&str, &str)]) -> String {
        // A swept key may be called what a result is, as a temperature is.
        let fixed = ["replica", "seed", "status", "drifting", "folder"];
        let is_taken =
            |name: &str| fixed.contains(&name) || quantities.iter().any(|quantity| quantity.0 == name);
        let axes = self.grid.axes.iter().map(|axis| {
            if is_taken(&axis.name) { format!("sweep.{}", axis.name) } else { axis.name.clone() }
        });
        let results = quantities.iter().flat_map(|(name, _)| [name.to_string(), format!("{name}_error")]);
        let header = axes
            .chain(fixed[..3].iter().map(|&name| name.into()))
            .chain(results)
            .chain(fixed[3..].iter().map(|&name| name.into()));
        let row = |(point, summary, averages): &Found| {
            let number = |value: Option<f64>| value.map_or(String::new(), |value| significant(value, 12));
            let results =
                quantities.iter().map(|(name, _)| averages.iter().find(|average| average.name == *name));
            let drifting: Vec<_> =
                averages.iter().filter(|average| average.is_drifting).map(|average| average.name).collect();
            let cells = (self.values(point).map(String::from))
                .chain([
                    point.replica.to_string(),
                    point.seed.to_string(),
                    summary["status"].as_str().unwrap_or("waiting").into(),
                ])
                .chain(results.flat_map(|own| {
                    [number(own.map(|own| own.mean)), number(own.and_then(|own| own.error))]
                }));
            cells.chain([drifting.join(" "), format!("{}/{}", super::RUNS, point.name)]).collect()
        };
        let line =
            |cells: Vec<String>| cells.iter().map(|text| cell(text)).collect::<Vec<_>>().join(",") + "\n";
        [header.collect()].into_iter().chain(found.iter().map(row)).map(line).collect()
    }

    /// The label of the first axis, and where its values lie along it. Values that are not numbers are counted.
    fn abscissa(&self) -> Option<(String, Vec<f64>)> {
        let axis = self.grid.axes.first().filter(|axis| axis.values.len() > 1)?;
        let (texts, unit) = (
            axis.values.iter().map(|value| &*value.1),
            split_number(&axis.values[0].1).map_or("", |first| first.1),
        );
        let in_first_unit = |text: &str| match split_number(text)? {
            (number, own) if own == unit => Some(number),
            _ => Quantity::parse(text)
                .ok()
                .zip(Quantity::unit(unit).ok())
                .filter(|(a, b)| a.dimension == b.dimension)
                .map(|(a, b)| a.value / b.value),
        };
        Some(match texts.map(in_first_unit).collect::<Option<Vec<_>>>() {
            Some(numbers) => (with_unit(&axis.name, unit), numbers),
            None => (
                format!("{}: its place in the list", axis.name),
                (1..=axis.values.len()).map(|k| k as f64).collect(),
            ),
        })
    }

    fn report(&self, path: &Path, found: &[Found], quantities: &[(&str, &str)]) -> String {
        let (mut page, groups) = (
            Page::new(self.title.as_deref().unwrap_or("A sweep")),
            found.chunks(self.grid.replicas).collect::<Vec<_>>(),
        );
        let done = |runs: &[Found]| runs.iter().filter(|found| found.1["status"] == "completed").count();
        let distinct = |key: &str| {
            found.iter().filter_map(|found| found.1[key].as_str()).collect::<std::collections::BTreeSet<_>>()
        };
        let listed = |key: &str| distinct(key).into_iter().collect::<Vec<_>>().join(", ");
        let facts = [
            ("complete", format!("{} of {}", done(found), counted(found.len() as u64, "run"))),
            ("replicas", self.grid.replicas.to_string()),
            ("program", format!("Meniscus {}", listed("version"))),
            ("back end", listed("backend")),
            ("units", listed("units")),
        ];
        page.table(&[], facts.map(|(name, value)| vec![name.into(), value]));
        for (point, summary, _) in found.iter().filter(|found| found.1["status"] == "failed").take(20) {
            page.code(&format!("Failed with {}: {}", point.label, summary["error"].as_str().unwrap_or("")));
        }

        if let Some((label, places)) = self.abscissa() {
            let others = groups.len() / places.len();
            let curve = |name: &str, other: usize| -> Curve {
                let point = |(k, &x): (usize, &f64)| {
                    combine(groups[k * others + other], name)
                        .map(|(mean, error)| [x, mean, error.unwrap_or(0.0)])
                };
                let mut points: Vec<_> = places.iter().enumerate().filter_map(point).collect();
                points.sort_by(|a, b| a[0].total_cmp(&b[0]));
                (self.values(groups[other][0].0).skip(1).collect::<Vec<_>>().join(", "), points)
            };
            let plot = |&(name, unit): &(&str, &str)| Plot {
                title: with_unit(name, unit),
                labels: [label.clone(), String::new()],
                curves: (0..others)
                    .step_by(others.div_ceil(MOST_CURVES))
                    .map(|other| curve(name, other))
                    .collect(),
                is_logarithmic: false,
            };
            let varies =
                |plot: &Plot| plot.curves.iter().flat_map(|curve| &curve.1).any(|point| point[1] != 0.0);
            let rest: Vec<_> = self.grid.axes[1..].iter().map(|axis| axis.name.as_str()).collect();
            let heading = if others > 1 {
                format!("Averages, with a curve for each {}", rest.join(", "))
            } else {
                "Averages".into()
            };
            page.plots(&heading, quantities.iter().map(plot).filter(varies).take(MOST_PLOTS).collect());
        }
        page.plots("Curves of the first replicas", self.overlays(path, &groups));

        page.heading("Averages over the replicas");
        let axes = self.grid.axes.iter().map(|axis| axis.name.clone()).chain(["runs".into()]);
        let header: Vec<_> =
            axes.chain(quantities.iter().map(|(name, unit)| with_unit(name, unit))).collect();
        let row = |runs: &&[Found]| {
            let result = |&(name, _): &(&str, &str)| {
                let drifts = runs
                    .iter()
                    .flat_map(|found| &found.2)
                    .any(|average| average.name == name && average.is_drifting);
                combine(runs, name).map_or(String::new(), |(mean, error)| {
                    with_error(mean, error) + if drifts { " (drifting)" } else { "" }
                })
            };
            self.values(runs[0].0)
                .map(String::from)
                .chain([done(runs).to_string()])
                .chain(quantities.iter().map(result))
                .collect()
        };
        page.table(&header, groups.iter().map(row));
        page.heading("Scene");
        page.code(&self.scene.to_string());
        page.finish()
    }

    /// The gauges and analyses of a few runs, over each other.
    fn overlays(&self, path: &Path, groups: &[&[Found]]) -> Vec<Plot> {
        let (complete, mut plots) = (
            groups.iter().map(|runs| &runs[0]).filter(|found| !found.2.is_empty()).collect::<Vec<_>>(),
            Vec::<Plot>::new(),
        );
        for (point, summary, _) in complete.iter().step_by(complete.len().div_ceil(MOST_CURVES).max(1)) {
            for name in report::analysis_tables(summary).chain(["gauges.csv"]) {
                let sheet = Sheet::read(&point.folder(path).join(name), MOST_POINTS / 2).unwrap_or_default();
                for y in (1..sheet.columns.len()).filter(|&y| sheet.columns[y] != "error") {
                    let title = format!("{}, from {name}", sheet.columns[y]);
                    let curve = (self.values(point).collect::<Vec<_>>().join(", "), sheet.curve(0, y));
                    let labels = [
                        with_unit(&sheet.columns[0], report::unit(&summary["units"], &sheet.columns[0])),
                        String::new(),
                    ];
                    match plots.iter_mut().find(|plot| plot.title == title) {
                        Some(plot) => plot.curves.push(curve),
                        None => plots.push(Plot {
                            title,
                            labels,
                            curves: vec![curve],
                            is_logarithmic: name.starts_with("cluster-sizes"),
                        }),
                    }
                }
            }
        }
        plots.truncate(MOST_PLOTS);
        plots
    }
}
