//! A sweep's HTML report: results against the first swept key, curves of a few runs, and replica averages.

use std::collections::{BTreeSet, HashMap};

use meniscus_engine::internal::{CsvTable, Quantity, counted, split_number};

use super::Sweep;
use super::free_energy::FreeEnergy;
use super::results::{Replicas, ResultColumn, RunResults};
use crate::plot::{Plot, PlotCurve};
use crate::report::html::HtmlPage;
use crate::report::{self, AverageOrigin, MAX_GAUGE_PLOTS, MAX_POINTS, with_error, with_unit};
use crate::run::tables::GAUGES;

/// The most curves in one plot.
const MAX_CURVES: usize = 6;

/// Each distinct warning once, with the first run that gave it and the number of other runs that did.
fn warnings(runs: &[RunResults]) -> Vec<String> {
    let mut counts: HashMap<&str, u64> = HashMap::new();
    let mut firsts = Vec::new();
    for result in runs {
        for warning in &result.warnings {
            let count = counts.entry(warning).or_default();
            firsts.extend((*count == 0).then_some((result.run.point, warning.as_str())));
            *count += 1;
        }
    }
    let describe = |(point, warning): (&super::SweepPoint, &str)| match counts[warning] - 1 {
        0 => format!("With {}: {warning}", point.label),
        others => format!("With {} and in {}: {warning}", point.label, counted(others, "other run")),
    };
    firsts.into_iter().map(describe).collect()
}

impl Sweep {
    pub(super) fn report(
        &self,
        runs: &[RunResults],
        columns: &[ResultColumn],
        free_energy: FreeEnergy,
    ) -> String {
        let mut page = HtmlPage::new(self.title.as_deref().unwrap_or("A sweep"));
        let listed = |key: &str| {
            let distinct: BTreeSet<_> = runs.iter().filter_map(|run| run.summary[key].as_str()).collect();
            distinct.into_iter().collect::<Vec<_>>().join(", ")
        };
        let complete = runs.iter().filter(|run| run.is_complete()).count();
        let overview = [
            ("complete", format!("{complete} of {}", counted(runs.len() as u64, "run"))),
            ("replicas", self.grid.replicas.to_string()),
            ("program", format!("Meniscus {}", listed("version"))),
            ("back end", listed("backend")),
            ("units", listed("units")),
        ];
        page.table(&[], overview.map(|(name, value)| vec![name.into(), value]));
        for result in runs.iter().filter(|run| run.summary["status"] == "failed") {
            page.code(&format!(
                "Failed with {}: {}",
                result.run.point.label,
                result.summary["error"].as_str().unwrap_or("")
            ));
        }
        page.warnings(&[warnings(runs), free_energy.warnings.clone()].concat());
        page.plot_section("Free energy", Vec::from_iter(free_energy.plot(&runs[0].summary["units"])));

        let groups: Vec<_> = runs.chunks(self.grid.replicas).collect();
        let replicas: Vec<_> = groups.iter().map(|runs| Replicas::new(runs)).collect();
        self.plot_averages(&mut page, &groups, &replicas, columns);
        page.plot_section("Curves of the first replica of each point", self.overlay_plots(&groups));

        page.heading("Averages over the replicas");
        let axes = self.grid.axes.iter().map(|axis| axis.name.clone()).chain(["runs".into()]);
        let header: Vec<_> =
            axes.chain(columns.iter().map(|column| with_unit(column.name, column.unit))).collect();
        page.table(
            &header,
            groups.iter().zip(&replicas).map(|(runs, replicas)| self.averages_row(runs, replicas, columns)),
        );
        page.heading("Scene");
        page.code(&self.scene.to_string());
        page.finish()
    }

    fn averages_row(
        &self,
        runs: &[RunResults],
        replicas: &Replicas,
        columns: &[ResultColumn],
    ) -> Vec<String> {
        let count = match (runs.iter().filter(|run| run.is_complete()).count(), replicas.0.len()) {
            (complete, different) if different < complete => {
                format!("{different} of {complete} (identical runs count once)")
            }
            (complete, _) => complete.to_string(),
        };
        let result = |column: &ResultColumn| {
            let averages = || replicas.0.iter().filter_map(|run| run.get(column.name));
            let Some((mean, error)) = replicas.mean_and_error(column.name) else { return String::new() };
            let mut text = with_error(mean, error);
            if averages().any(|average| average.is_drifting) {
                text += " (drifting)";
            }
            let measured = averages().filter(|average| average.mean.is_some()).count();
            if measured < replicas.0.len() {
                text += &format!(" (measured in {})", counted(measured as u64, "run"));
            }
            text
        };
        self.values(runs[0].run.point)
            .map(String::from)
            .chain([count])
            .chain(columns.iter().map(result))
            .collect()
    }

    /// The label and the x values of the first swept axis. Values that are not numbers are placed
    /// at 1, 2, 3, …
    fn x_axis(&self) -> Option<(String, Vec<f64>)> {
        let axis = self.grid.axes.first().filter(|axis| axis.values.len() > 1)?;
        let texts = axis.values.iter().map(|value| &*value.1);
        let unit = split_number(&axis.values[0].1).map_or("", |first| first.1);
        let in_first_unit = |text: &str| match split_number(text)? {
            (number, this_unit) if this_unit == unit => Some(number),
            _ => Quantity::parse(text)
                .ok()
                .zip(Quantity::unit(unit).ok())
                .filter(|(a, b)| a.dimension == b.dimension)
                .map(|(a, b)| a.value / b.value),
        };
        Some(match texts.map(in_first_unit).collect::<Option<Vec<_>>>() {
            Some(numbers) => (with_unit(&axis.name, unit), numbers),
            None => (
                format!("{} (position in the list)", axis.name),
                (1..=axis.values.len()).map(|k| k as f64).collect(),
            ),
        })
    }

    fn plot_averages(
        &self,
        page: &mut HtmlPage,
        groups: &[&[RunResults]],
        replicas: &[Replicas],
        columns: &[ResultColumn],
    ) {
        let Some((label, x_values)) = self.x_axis() else { return };
        let others = groups.len() / x_values.len();
        let curve = |column: &ResultColumn, other: usize| -> PlotCurve {
            let point = |(k, &x): (usize, &f64)| {
                replicas[k * others + other]
                    .mean_and_error(column.name)
                    .map(|(mean, error)| [x, mean, error.unwrap_or(0.0)])
            };
            let mut points: Vec<_> = x_values.iter().enumerate().filter_map(point).collect();
            points.sort_by(|a, b| a[0].total_cmp(&b[0]));
            PlotCurve {
                label: self.values(groups[other][0].run.point).skip(1).collect::<Vec<_>>().join(", "),
                points,
            }
        };
        let plot = |column: &ResultColumn| Plot {
            title: with_unit(column.name, column.unit),
            x_label: label.clone(),
            y_label: String::new(),
            curves: (0..others)
                .step_by(others.div_ceil(MAX_CURVES))
                .map(|other| curve(column, other))
                .collect(),
            is_logarithmic: false,
        };
        let varies =
            |plot: &Plot| plot.curves.iter().flat_map(|curve| &curve.points).any(|point| point[1] != 0.0);
        let of = |origin: AverageOrigin| {
            columns.iter().filter(move |column| column.origin == origin).map(plot).filter(varies)
        };
        let rest: Vec<_> = self.grid.axes[1..].iter().map(|axis| axis.name.as_str()).collect();
        let heading = if others > 1 {
            format!("Averages, with a curve for each {}", rest.join(", "))
        } else {
            "Averages".into()
        };
        let plots = of(AverageOrigin::Analysis)
            .chain(of(AverageOrigin::Gauge).take(MAX_GAUGE_PLOTS))
            .chain(of(AverageOrigin::Thermo));
        page.plot_section(&heading, plots.collect());
    }

    /// Plots that overlay the gauges and analysis tables of a few runs.
    fn overlay_plots(&self, groups: &[&[RunResults]]) -> Vec<Plot> {
        let complete: Vec<_> = groups.iter().map(|runs| &runs[0]).filter(|run| run.is_complete()).collect();
        let mut plots = Vec::<Plot>::new();
        let mut index_by_title = HashMap::new();
        for RunResults { run, summary, .. } in
            complete.iter().step_by(complete.len().div_ceil(MAX_CURVES).max(1))
        {
            for name in report::analysis_tables(summary).chain([GAUGES]) {
                let csv_table = CsvTable::read(&run.folder.join(name), MAX_POINTS / 2).unwrap_or_default();
                let max_plots = if name == GAUGES { MAX_GAUGE_PLOTS } else { usize::MAX };
                for y in csv_table.value_columns_after(0).take(max_plots) {
                    let title = format!("{}, from {name}", csv_table.columns[y]);
                    let index = *index_by_title.entry(title.clone()).or_insert(plots.len());
                    if index == plots.len() {
                        let x = with_unit(
                            &csv_table.columns[0],
                            report::unit(&summary["units"], &csv_table.columns[0]),
                        );
                        let is_logarithmic = report::is_logarithmic(name);
                        plots.push(Plot {
                            title,
                            x_label: x,
                            y_label: String::new(),
                            curves: Vec::new(),
                            is_logarithmic,
                        });
                    }
                    let legend = self.values(run.point).collect::<Vec<_>>().join(", ");
                    plots[index].curves.push(PlotCurve { label: legend, points: csv_table.curve(0, y) });
                }
            }
        }
        plots
    }
}
