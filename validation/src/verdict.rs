//! What a check found, as lines of text and as a page.

use std::fmt;

use meniscus_engine::internal::{Page, Plot, significant};
use meniscus_engine::{Backend, Error};

use crate::Check;

pub struct Finding {
    pub what: String,
    pub measured: f64,
    pub expected: f64,
    pub tolerance: f64,
}

impl Finding {
    pub fn holds(&self) -> bool {
        (self.measured - self.expected).abs() <= self.tolerance
    }

    /// Expected, measured and the tolerance, with the digits that that calls for.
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

pub struct Verdict {
    pub check: &'static Check,
    pub backend: Backend,
    pub findings: Vec<Finding>,
    pub(crate) plots: Vec<Plot>,
    /// What stopped it before its end.
    pub error: Option<Error>,
    pub seconds: f64,
}

fn word(has_passed: bool) -> &'static str {
    if has_passed { "ok" } else { "FAILED" }
}

impl Verdict {
    pub fn has_passed(&self) -> bool {
        self.error.is_none() && !self.findings.is_empty() && self.findings.iter().all(Finding::holds)
    }
}

/// A line for each finding.
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (backend, Check { name, source, .. }) = (self.backend.name(), self.check);
        for finding in &self.findings {
            let ([expected, measured, tolerance], verdict, what) =
                (finding.numbers(), word(finding.holds()), &finding.what);
            writeln!(
                f,
                "{verdict:6} {backend:4} {name}, {what}: expected {expected}, measured {measured}, tolerance {tolerance} [{source}]"
            )?;
        }
        self.error.iter().try_for_each(|error| writeln!(f, "{} {backend:4} {name}: {error}", word(false)))
    }
}

/// One HTML file that needs no other. `facts` are rows that say where it was made. Failures come first.
pub fn report(facts: impl IntoIterator<Item = Vec<String>>, mut verdicts: Vec<Verdict>) -> String {
    verdicts.sort_by_key(Verdict::has_passed);
    let passed = verdicts.iter().filter(|verdict| verdict.has_passed()).count();
    let mut page = Page::new(&format!(
        "Meniscus {}: {passed} of {} checks passed",
        env!("CARGO_PKG_VERSION"),
        verdicts.len()
    ));
    page.table(&[], facts);
    let header = ["", "quantity", "expected", "measured", "tolerance"].map(String::from);
    for verdict in &verdicts {
        let (Check { name, source, .. }, backend) = (verdict.check, verdict.backend.name());
        page.heading(&format!("{name} on {backend}: {}", word(verdict.has_passed())));
        page.paragraph(&format!("Source: {source}"));
        if let Some(error) = &verdict.error {
            page.code(&error.to_string());
        }
        let row = |finding: &Finding| {
            [&[word(finding.holds()).into(), finding.what.clone()][..], &finding.numbers()].concat()
        };
        page.table(&header, verdict.findings.iter().map(row));
        page.grid(&verdict.plots);
    }
    page.finish()
}
