//! Gathers the results that a sweep's runs have so far into `sweep.csv` and a report.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;

use meniscus_engine::internal::{Result, SWEEP_TABLE_FILE, significant};

use super::results::{LEADING_COLUMNS, ResultColumn, RunResults, TRAILING_COLUMNS, columns};
use super::{Sweep, SweepPoint, SweepRun, free_energy};
use crate::report;
use crate::run::folder::OutputFolder;
use crate::run::recognize::SWEEP_SCENE;

/// The state of a sweep after its results have been gathered.
pub struct SweepStatus {
    /// How many runs are complete.
    pub complete: usize,
    /// Every warning of every run, as (run label, warning). The label is empty for the sweep's own warnings.
    pub warnings: Vec<(String, String)>,
}

/// Prefixes an apostrophe to text that a spreadsheet would evaluate as a formula. Text after a semicolon or a
/// tab is guarded too, because some spreadsheets split rows there.
fn escape_formula(cell: &str) -> String {
    if cell.parse::<f64>().is_ok() {
        return cell.into();
    }
    let guard = |part: &str| if part.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    cell.split_inclusive([';', '\t']).flat_map(|part| [guard(part), part]).collect()
}

impl Sweep {
    /// Writes the table and the report. Several shards may do this at once.
    pub fn gather(&self, path: &Path) -> Result<SweepStatus> {
        let mut folder = OutputFolder::lock(path.into(), true)?;
        let runs: Vec<_> = self.points.iter().map(|point| self.locate_run(path, point)).collect();
        loop {
            let status = self.write_results(&mut folder, &runs)?;
            // Without file locks, this may have replaced a newer table from another shard. If so,
            // write again.
            if runs.iter().filter(|run| run.is_complete()).count() <= status.complete {
                return Ok(status);
            }
        }
    }

    fn write_results(&self, folder: &mut OutputFolder, runs: &[SweepRun]) -> Result<SweepStatus> {
        let summaries: Vec<_> = runs.iter().map(SweepRun::summary).collect();
        let results: Vec<_> =
            runs.iter().zip(&summaries).map(|(run, summary)| RunResults::new(run, summary)).collect();
        let columns = columns(&results);
        let labeled = |result: &RunResults| {
            result
                .warnings
                .iter()
                .map(|warning| (result.run.point.label.clone(), warning.clone()))
                .collect::<Vec<_>>()
        };
        let mut warnings: Vec<_> = results.iter().flat_map(labeled).collect();
        let free_energy = self.free_energy(&results);
        warnings.extend(free_energy.warnings.iter().map(|warning| (String::new(), warning.clone())));
        let has_scene = self.has_scene_in(&folder.path);
        // The user may have changed one of these files while the runs went on.
        let mut write = |wanted: &str, contents: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
            let name = folder.free_name(wanted);
            if name != wanted {
                let warning = format!(
                    "{wanted} was not written by the sweep, so it was kept and the sweep wrote {name} instead"
                );
                warnings.push((String::new(), warning));
            }
            folder.write(&name, |out| contents(out))
        };
        if !has_scene {
            write(SWEEP_SCENE, &|out| write!(out, "{}", self.scene))?;
        }
        write(SWEEP_TABLE_FILE, &|out| self.write_table(out, &results, &columns))?;
        if !free_energy.curves.is_empty() {
            write(free_energy::NAME, &|out| free_energy.write(out, escape_formula))?;
        }
        let page = self.report(&results, &columns, free_energy);
        write(report::NAME, &|out| out.write_all(page.as_bytes()))?;
        Ok(SweepStatus { complete: results.iter().filter(|run| run.is_complete()).count(), warnings })
    }

    /// A point's value on each axis, as shown to the user.
    pub(super) fn values<'a>(&'a self, point: &'a SweepPoint) -> impl Iterator<Item = &'a str> {
        self.grid
            .axes
            .iter()
            .zip(&point.value_indices)
            .map(|(axis, &value_index)| &*axis.values[value_index].1)
    }

    fn write_table(
        &self,
        out: &mut dyn Write,
        runs: &[RunResults],
        columns: &[ResultColumn],
    ) -> io::Result<()> {
        let results =
            columns.iter().flat_map(|column| [column.name.into(), format!("{}_error", column.name)]);
        let names: Vec<_> = LEADING_COLUMNS
            .map(String::from)
            .into_iter()
            .chain(results)
            .chain(TRAILING_COLUMNS.map(String::from))
            .collect();
        // A swept key may have the same name as a result, such as `temperature`.
        let taken: HashSet<_> = names.iter().collect();
        let axes = self.grid.axes.iter().map(|axis| {
            if taken.contains(&axis.name) { format!("sweep.{}", axis.name) } else { axis.name.clone() }
        });
        let mut table = csv::Writer::from_writer(out);
        table.write_record(axes.chain(names.iter().cloned()).map(|name| escape_formula(&name)))?;
        for result in runs {
            let point = result.run.point;
            let number = |value: Option<f64>| value.map_or(String::new(), |value| significant(value, 12));
            let status = result.summary["status"].as_str().unwrap_or("waiting");
            let mut cells: Vec<_> = self.values(point).map(String::from).collect();
            cells.extend([point.replica.to_string(), point.seed.to_string(), status.into()]);
            for average in columns.iter().map(|column| result.get(column.name)) {
                cells.extend([
                    number(average.and_then(|average| average.mean)),
                    number(average.and_then(|average| average.error)),
                ]);
            }
            cells.push(result.drifting().collect::<Vec<_>>().join(" "));
            cells.push(result.run.name());
            cells.push(result.warnings.join(" | ").replace('\n', " "));
            table.write_record(cells.iter().map(|cell| escape_formula(cell)))?;
        }
        table.flush()
    }
}
