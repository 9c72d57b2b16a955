//! The report's "Energy by term" section, for runs whose `thermo.csv` has columns such as `energy_bond`.

use meniscus_engine::internal::CsvTable;
use serde_json::Value;

use super::html::HtmlPage;
use super::{AverageOrigin, StageAverage, THERMO_TIME_COLUMN, averages, unit, with_unit};
use crate::plot::{Plot, PlotCurve};

/// The term that a column of `thermo.csv` holds, such as `bond` for `energy_bond`. `None` for other columns.
pub(super) fn term_name(column: &str) -> Option<&str> {
    column.strip_prefix("energy_")
}

/// Whether an average belongs in this section. A gauge or an analysis may have a name that starts alike.
pub(super) fn is_term(average: &StageAverage) -> bool {
    average.origin == AverageOrigin::Thermo && term_name(average.name).is_some()
}

/// Adds one table of averages and one plot of all terms. Adds nothing if the run recorded no terms.
pub(super) fn add_section(page: &mut HtmlPage, summary: &Value, thermo: &CsvTable) {
    let curve = |column: usize| {
        let label = term_name(&thermo.columns[column])?.into();
        Some(PlotCurve { label, points: thermo.curve(THERMO_TIME_COLUMN, column) })
    };
    let curves: Vec<_> = thermo.value_columns_after(THERMO_TIME_COLUMN).filter_map(curve).collect();
    if curves.is_empty() {
        return;
    }
    page.heading("Energy by term");
    add_averages(page, summary, &curves);
    let units = &summary["units"];
    page.plot_grid(&[Plot {
        title: with_unit("energy", unit(units, "potential")),
        x_label: with_unit("time", unit(units, "time")),
        y_label: String::new(),
        curves,
        is_logarithmic: false,
    }]);
}

/// A row for each term and a column for each stage. A run that only minimizes has no averages, and no table.
fn add_averages(page: &mut HtmlPage, summary: &Value, curves: &[PlotCurve]) {
    let mut header = vec!["term".to_owned()];
    let mut rows: Vec<_> = curves.iter().map(|curve| vec![curve.label.clone()]).collect();
    for stage in summary["averages"].as_array().into_iter().flatten() {
        let terms: Vec<_> = averages(summary, stage).into_iter().filter(is_term).collect();
        if terms.is_empty() {
            continue;
        }
        header.push(format!("average over stage {}", stage["stage"]));
        for (row, curve) in rows.iter_mut().zip(curves) {
            let term = terms.iter().find(|term| term_name(term.name) == Some(&curve.label));
            row.push(
                term.map_or(String::new(), |term| {
                    [vec![term.formatted()], term.remarks()].concat().join(", ")
                }),
            );
        }
    }
    if header.len() > 1 {
        page.table(&header, rows);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::report::run_report;

    fn report(thermo: &str, averages: &serde_json::Value) -> String {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("thermo.csv"), thermo).unwrap();
        let summary = json!({ "units": "physical", "files": ["thermo.csv"], "averages": averages });
        run_report(folder.path(), &summary, "")
    }

    #[test]
    fn energy_terms_share_one_table_and_one_plot() {
        let thermo = "step,time,potential,energy_bond,energy_lj,stage\n0,0,-3,1,-4,0\n10,1,-4,2,-6,0\n";
        let averages = json!([{
            "stage": 0,
            "potential": { "mean": -4.0 },
            "energy_bond": { "mean": 2.0, "error": 0.25 },
            "energy_lj": { "mean": -6.0, "drifting": true },
        }]);
        let page = report(thermo, &averages);
        let (before, section) = page.split_once("<h2>Energy by term</h2>").unwrap();
        assert_eq!([before, section].map(|part| part.matches("<svg").count()), [1, 1]);
        assert!(!before.contains("energy_"));
        assert!(section.contains("<td>bond<td>2 ± 0.25 kJ/mol\n"), "{section}");
        assert!(section.contains("<td>lj<td>-6 kJ/mol, still drifting\n"), "{section}");
    }

    #[test]
    fn a_run_without_energy_terms_has_no_such_section() {
        assert!(!report("step,time,potential,stage\n0,0,-3,0\n", &json!([])).contains("Energy by term"));
    }
}
