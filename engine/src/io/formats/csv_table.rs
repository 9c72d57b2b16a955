//! Reads back a numeric CSV table that a run wrote.

use std::io;
use std::path::Path;

use crate::io::files::open_file;

/// Empty cells are read as NaN.
#[derive(Default)]
pub struct CsvTable {
    pub columns: Vec<String>,
    rows: Vec<Vec<f64>>,
}

impl CsvTable {
    /// Reads a table. A long one is thinned to about `max_rows` evenly spaced rows, plus its last row.
    pub fn read(path: &Path, max_rows: usize) -> io::Result<Self> {
        let file = open_file(path).map_err(|diagnostic| io::Error::other(diagnostic.message))?;
        // A run that was killed may have left a short last row.
        let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(file);
        let columns: Vec<_> = reader.headers()?.iter().map(String::from).collect();
        let mut kept = Vec::new();
        let mut stride = 1;
        let mut last = None;
        for (number, record) in reader.into_records().enumerate() {
            if kept.len() > max_rows {
                kept = kept.into_iter().step_by(2).collect();
                stride *= 2;
            }
            last = Some(record?);
            kept.extend(last.take_if(|_| number % stride == 0));
        }
        let parse = |record: csv::StringRecord| {
            record.iter().map(|cell| cell.parse().unwrap_or(f64::NAN)).collect::<Vec<_>>()
        };
        let rows = kept.into_iter().chain(last).map(parse).filter(|row| row.len() == columns.len()).collect();
        Ok(Self { columns, rows })
    }

    /// Whether a column holds the errors of the previous one: it is named `error` or `<previous name>_error`.
    fn is_error_column(&self, column: usize) -> bool {
        let is_of_previous =
            |name: &str| column > 0 && name.strip_suffix("_error") == Some(&self.columns[column - 1]);
        self.columns.get(column).is_some_and(|name| name == "error" || is_of_previous(name))
    }

    /// The columns after `x` that have at least one value and are not error columns.
    pub fn value_columns_after(&self, x: usize) -> impl Iterator<Item = usize> {
        (x + 1..self.columns.len())
            .filter(|&y| !self.is_error_column(y) && self.rows.iter().any(|row| row[y].is_finite()))
    }

    /// The points `[x, y, error]` of column `y` against column `x`.
    /// The error is 0 if `y` has no error column.
    pub fn curve(&self, x: usize, y: usize) -> Vec<[f64; 3]> {
        let has_errors = self.is_error_column(y + 1);
        self.rows.iter().map(|row| [row[x], row[y], if has_errors { row[y + 1] } else { 0.0 }]).collect()
    }

    fn value_in(&self, row: &[f64], column: &str) -> Option<f64> {
        Some(row[self.columns.iter().position(|name| name == column)?]).filter(|value| value.is_finite())
    }

    /// The value of `column` in the row whose first column equals `at`.
    pub fn value_at(&self, at: f64, column: &str) -> Option<f64> {
        self.value_in(self.rows.iter().find(|row| row[0] == at)?, column)
    }

    pub fn last_value(&self, column: &str) -> Option<f64> {
        self.value_in(self.rows.last()?, column)
    }

    pub fn varies(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row[column].is_finite() && row[column] != self.rows[0][column])
    }

    /// The `columns` of the last row whose first column is at most `at`, and of the first in which it is at least that.
    pub(crate) fn rows_around<const N: usize>(&self, at: f64, columns: [&str; N]) -> [Option<[f64; N]>; 2] {
        let before = self.rows[..self.rows.partition_point(|row| row[0] <= at)].last();
        let after = self.rows.get(self.rows.partition_point(|row| row[0] < at));
        let values = |row: &Vec<f64>| {
            columns.iter().map(|column| self.value_in(row, column)).collect::<Option<Vec<_>>>()
        };
        [before, after].map(|row| values(row?)?.try_into().ok())
    }
}
