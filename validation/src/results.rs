//! The results of checks, as lines of text and as an HTML report.

use std::fmt;

use meniscus_engine::internal::significant;
use meniscus_engine::{Backend, Error};
use meniscus_runner::{HtmlPage, Plot};

use crate::Check;

/// A measured value against its expected value. The tolerance is absolute.
pub struct Comparison {
    pub quantity: String,
    pub measured: f64,
    pub expected: f64,
    pub tolerance: f64,
}

impl Comparison {
    pub fn has_passed(&self) -> bool {
        (self.measured - self.expected).abs() <= self.tolerance
    }

    /// The expected value, the measured value and the tolerance, with as many digits as the
    /// tolerance calls for.
    fn numbers(&self) -> [String; 3] {
        let show = |value: f64| {
            significant(
                value,
                ((value.abs() / self.tolerance).log10() + 2.5).clamp(2.0, 10.0).max(2.0) as usize,
            )
        };
        [show(self.expected), show(self.measured), significant(self.tolerance, 2)]
    }
}

pub struct CheckResult {
    pub check: &'static Check,
    pub backend: Backend,
    pub comparisons: Vec<Comparison>,
    pub(crate) plots: Vec<Plot>,
    /// The error that ended the check early, if any.
    pub error: Option<Error>,
    pub seconds: f64,
}

fn status_word(has_passed: bool) -> &'static str {
    if has_passed { "ok" } else { "FAILED" }
}

impl CheckResult {
    pub fn has_passed(&self) -> bool {
        self.error.is_none()
            && !self.comparisons.is_empty()
            && self.comparisons.iter().all(Comparison::has_passed)
    }
}

/// One line for each comparison.
impl fmt::Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let backend = self.backend.name();
        let Check { name, source, .. } = self.check;
        for comparison in &self.comparisons {
            let [expected, measured, tolerance] = comparison.numbers();
            let check_result = status_word(comparison.has_passed());
            let what = &comparison.quantity;
            writeln!(
                f,
                "{check_result:6} {backend:4} {name}, {what}: expected {expected}, measured {measured}, tolerance {tolerance} [{source}]"
            )?;
        }
        self.error
            .iter()
            .try_for_each(|error| writeln!(f, "{} {backend:4} {name}: {error}", status_word(false)))
    }
}

/// A self-contained HTML report, with failures first. `overview` holds table rows that describe the machine.
pub fn report(
    overview: impl IntoIterator<Item = Vec<String>>,
    mut check_results: Vec<CheckResult>,
) -> String {
    check_results.sort_by_key(CheckResult::has_passed);
    let passed = check_results.iter().filter(|check_result| check_result.has_passed()).count();
    let mut page = HtmlPage::new(&format!(
        "Meniscus {}: {passed} of {} checks passed",
        env!("CARGO_PKG_VERSION"),
        check_results.len()
    ));
    page.table(&[], overview);
    let header = ["", "quantity", "expected", "measured", "tolerance"].map(String::from);
    for check_result in &check_results {
        let Check { name, source, .. } = check_result.check;
        let backend = check_result.backend.name();
        page.heading(&format!("{name} on {backend}: {}", status_word(check_result.has_passed())));
        page.paragraph(&format!("Source: {source}"));
        if let Some(error) = &check_result.error {
            page.code(&error.to_string());
        }
        let row = |comparison: &Comparison| {
            [
                &[status_word(comparison.has_passed()).into(), comparison.quantity.clone()][..],
                &comparison.numbers(),
            ]
            .concat()
        };
        page.table(&header, check_result.comparisons.iter().map(row));
        page.plot_grid(&check_result.plots);
    }
    page.finish()
}
