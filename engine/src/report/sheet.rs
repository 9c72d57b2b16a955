//! Reads back a table that a run wrote.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

/// An empty cell is NaN.
#[derive(Default)]
pub(crate) struct Sheet {
    pub columns: Vec<String>,
    rows: Vec<Vec<f64>>,
}

impl Sheet {
    /// Of a longer one, evenly spaced rows are kept: at most `most`, and the last.
    pub(crate) fn read(path: &Path, most: usize) -> io::Result<Self> {
        let mut lines = BufReader::new(File::open(path)?).lines();
        let columns: Vec<_> =
            lines.next().transpose()?.unwrap_or_default().split(',').map(String::from).collect();
        let (mut kept, mut stride, mut last) = (Vec::new(), 1, None);
        for (number, line) in lines.enumerate() {
            if kept.len() > most {
                (kept, stride) = (kept.into_iter().step_by(2).collect(), 2 * stride);
            }
            last = Some(line?);
            kept.extend(last.take_if(|_| number % stride == 0));
        }
        let parse =
            |line: String| line.split(',').map(|cell| cell.parse().unwrap_or(f64::NAN)).collect::<Vec<_>>();
        let rows = kept.into_iter().chain(last).map(parse).filter(|row| row.len() == columns.len()).collect();
        Ok(Self { columns, rows })
    }

    /// With the errors, if they are the next column.
    pub(crate) fn curve(&self, x: usize, y: usize) -> Vec<[f64; 3]> {
        let has_errors = self.columns.get(y + 1).is_some_and(|name| name == "error");
        self.rows.iter().map(|row| [row[x], row[y], if has_errors { row[y + 1] } else { 0.0 }]).collect()
    }

    pub(crate) fn varies(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row[column].is_finite() && row[column] != self.rows[0][column])
    }

    /// The second column where the first is `at`.
    pub(crate) fn interpolate(&self, at: f64) -> f64 {
        let after =
            self.rows.partition_point(|row| row[0] < at).max(1).min(self.rows.len().saturating_sub(1));
        match self.rows.get(after.saturating_sub(1)..=after) {
            Some([a, b]) if a.len() > 1 => a[1] + (b[1] - a[1]) * (at - a[0]) / (b[0] - a[0]),
            _ => 0.0,
        }
    }
}
