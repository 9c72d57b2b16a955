//! Collects the values, tables and warnings of one analysis, in the units of `thermo.csv`.

use super::settings::Analysis;
use crate::base::statistics::{AnalysisResults, Estimate, ResultTable};
use crate::base::units::Units;
use crate::space::Domain;

/// Collects the results of one analysis, and adds its name to theirs if it has one.
pub(super) struct AnalysisOutput<'a> {
    pub results: &'a mut AnalysisResults,
    pub analysis: &'a Analysis,
    /// How messages refer to its stage.
    pub stage: &'a str,
    pub units: Units,
    /// The box at the first sample.
    pub domain: Domain,
    /// The time between two samples.
    pub interval: f64,
}

impl AnalysisOutput<'_> {
    /// Adds a value. `unit` is its unit in a physical scene of two dimensions and of three.
    pub(super) fn value(&mut self, name: &str, unit: [&'static str; 2], estimate: Estimate) {
        let name = self.analysis.name.as_ref().map_or(name.into(), |label| format!("{label}.{name}"));
        let unit = if self.units == Units::Reduced && unit[0] != "°" {
            ""
        } else {
            unit[self.domain.dimensions - 2]
        };
        self.results.values.push((name, unit, estimate));
    }

    pub(super) fn table(&mut self, name: &str, columns: &[&'static str], rows: Vec<Vec<Option<f64>>>) {
        let name = self.analysis.name.as_ref().map_or(name.into(), |label| format!("{name}-{label}"));
        self.results.tables.push(ResultTable { name, columns: columns.into(), rows });
    }

    /// Adds a table whose rows are an abscissa, a mean and its error.
    pub(super) fn curve(
        &mut self,
        name: &str,
        columns: [&'static str; 2],
        points: impl Iterator<Item = (f64, Estimate)>,
    ) {
        let rows =
            points.map(|(abscissa, estimate)| [Some(abscissa)].into_iter().chain(estimate.cells()).collect());
        self.table(name, &[columns[0], columns[1], "error"], rows.collect());
    }

    /// Adds a warning that says why there is no value, and returns the empty estimate.
    pub(super) fn unmeasured(&mut self, why: &str) -> Estimate {
        let prefix = self.analysis.name.as_ref().map_or(String::new(), |name| format!("{name}."));
        let warning =
            format!("in {} `{prefix}{}` has no value: {why}", self.stage, self.analysis.kind.name());
        self.results.warnings.push(warning);
        Estimate::UNMEASURED
    }
}
