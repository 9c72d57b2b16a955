//! Reads named columns from a table with a header row, such as a motion table, and converts them to SI.
//! Columns that were not asked for are skipped.

use std::path::Path;

use super::delimited::{
    MAX_ROWS, TextRow, for_each_row, headings, is_spreadsheet_error, looks_numeric, split_heading,
};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{counted, one_of, quoted};
use crate::base::units::{Quantity, QuantityKind};

/// A column to look for: its heading and the quantity that it holds.
pub(crate) struct ColumnSpec {
    pub name: &'static str,
    pub kind: QuantityKind,
}

pub(crate) struct ColumnTable<const N: usize> {
    /// The requested columns, in the order of the request. A column that the file lacks is zero.
    pub rows: Vec<[f64; N]>,
    /// The headings of numeric columns that were not requested.
    pub skipped: Vec<String>,
}

/// Where the requested columns are in the file.
struct ColumnHeader<const N: usize> {
    /// For each requested column, its index within a row, if the file has it.
    indices: [Option<usize>; N],
    /// For each requested column, the factor that converts its values to SI.
    units: [f64; N],
    headings: Vec<String>,
}

/// Reads the table. The first of `columns` is the key: it must be present and strictly increasing.
/// Lines above the header are ignored.
pub(crate) fn read<const N: usize>(
    path: &Path,
    columns: &[ColumnSpec; N],
) -> Result<ColumnTable<N>, Diagnostic> {
    let key = columns[0].name;
    let mut header: Option<ColumnHeader<N>> = None;
    let mut table = ColumnTable { rows: Vec::new(), skipped: Vec::new() };
    for_each_row(path, |row| {
        let Some(header) = &mut header else {
            header = ColumnHeader::find(row, columns)?;
            return Ok(());
        };
        if table.rows.is_empty() {
            if !row.cells.iter().any(|cell| looks_numeric(cell) || is_spreadsheet_error(cell)) {
                return header.read_units(row, columns);
            }
            table.skipped = header.skipped(row);
        }
        let values = header.read_row(row)?;
        if let Some(last) = table.rows.last().filter(|last| values[0] <= last[0]) {
            return Err(row.error(
                format!("`{key}` does not increase: it goes from {} to {}", last[0], values[0]),
                "sort the rows, and give each value once",
            ));
        }
        if table.rows.len() == MAX_ROWS {
            return Err(row.error("the table is too long", format!("use at most {MAX_ROWS} rows")));
        }
        table.rows.push(values);
        Ok(())
    })?;
    let other_columns: Vec<_> = columns[1..].iter().map(|column| column.name).collect();
    let help = format!(
        "the first line names the columns, with no `#` before them: `{key}`, and any of {}",
        one_of(&other_columns)
    );
    match header {
        None => Err(Diagnostic::new(
            format!("{}: no header names `{key}` and at least one other known column", path.display()),
            help,
        )),
        Some(_) if table.rows.len() < 2 => Err(Diagnostic::new(
            format!("{}: the table has fewer than two rows", path.display()),
            "give a header, then rows of numbers",
        )),
        Some(_) => Ok(table),
    }
}

/// The size in SI of the unit `text`, or `None` if that is not a unit of this quantity.
fn unit_of(text: &str, kind: QuantityKind) -> Option<f64> {
    let unit = Quantity::unit(text).or_else(|_| Quantity::unit(&text.to_lowercase())).ok()?;
    (unit.dimension == kind.dimension).then(|| unit.in_si())
}

/// As [`split_heading`], but keeps together a column's name of two words, as in `flow_rate` or `Flow rate
/// (L/s)`.
fn split_known_heading<'a>(heading: &'a str, columns: &[ColumnSpec]) -> (String, &'a str) {
    let (first, rest) = split_heading(heading);
    let (second, unit) = split_heading(rest);
    let both = format!("{first}_{second}");
    if columns.iter().any(|column| column.name == both) { (both, unit) } else { (first, rest) }
}

impl<const N: usize> ColumnHeader<N> {
    /// Parses `row` as the header. Returns `None` unless it names the key column and at least one other.
    fn find(row: &TextRow, columns: &[ColumnSpec; N]) -> Result<Option<Self>, Diagnostic> {
        let mut header = Self { indices: [None; N], units: [1.0; N], headings: headings(row) };
        let mut repeated = None;
        let mut with_wrong_unit = Vec::new();
        for (cell_index, heading) in header.headings.iter().enumerate() {
            let (name, unit) = split_known_heading(heading, columns);
            let Some(index) = columns
                .iter()
                .position(|column| column.name == name || (column.name, &*name) == ("time", "t"))
            else {
                continue;
            };
            let Some(unit) = (if unit.is_empty() { Some(1.0) } else { unit_of(unit, columns[index].kind) })
            else {
                with_wrong_unit.extend(heading.contains(['(', '[']).then_some((index, unit.to_owned())));
                continue;
            };
            header.units[index] = unit;
            repeated = repeated.or(header.indices[index].replace(cell_index).map(|_| name));
        }
        with_wrong_unit.retain(|&(index, _)| header.indices[index].is_none());
        let has_key = header.indices[0].is_some() || with_wrong_unit.iter().any(|wrong| wrong.0 == 0);
        if let Some((index, unit)) = with_wrong_unit.first()
            && has_key
            && header.indices.iter().flatten().count() + with_wrong_unit.len() >= 2
        {
            let ColumnSpec { name, kind } = &columns[*index];
            return Err(row.error(
                format!("{} is not a known unit of `{name}`, which is {}", quoted(unit), kind.name),
                format!("convert the column to {}, or a multiple of that", kind.usual_unit),
            ));
        }
        if header.indices[0].is_none() || header.indices.iter().flatten().count() < 2 {
            return Ok(None);
        }
        if let Some(name) = repeated {
            return Err(row.error(format!("the header names `{name}` twice"), "keep one of the columns"));
        }
        // A heading such as `y position`, in a file with no column `y`, probably means that column.
        // Skipping it would silently drop data that the user meant to give.
        for (column, _) in columns.iter().zip(header.indices).filter(|(_, cell_index)| cell_index.is_none()) {
            let mentions = |heading: &&String| {
                heading
                    .split(|c: char| !c.is_alphanumeric())
                    .any(|word| word.eq_ignore_ascii_case(column.name))
            };
            if let Some((_, heading)) = header.other_columns().find(|(_, heading)| mentions(heading)) {
                let name = column.name;
                return Err(row.error(
                    format!("it is not clear whether {} is the column `{name}`", quoted(heading)),
                    format!(
                        "call it `{name}`, with any unit in brackets; or give it a name without `{name}`"
                    ),
                ));
            }
        }
        Ok(Some(header))
    }

    /// The indices and headings of the columns that were not requested.
    fn other_columns(&self) -> impl Iterator<Item = (usize, &String)> {
        self.headings.iter().enumerate().filter(|(cell_index, _)| !self.indices.contains(&Some(*cell_index)))
    }

    fn skipped(&self, first: &TextRow) -> Vec<String> {
        let holds_numbers =
            |cell_index: usize| first.cells.get(cell_index).is_some_and(|cell| looks_numeric(cell));
        self.other_columns()
            .filter(|&(index, _)| holds_numbers(index))
            .map(|(_, heading)| heading.clone())
            .collect()
    }

    /// Reads the optional row of units between the header and the first numbers.
    fn read_units(&mut self, row: &TextRow, columns: &[ColumnSpec; N]) -> Result<(), Diagnostic> {
        for ((cell_index, unit), column) in self.indices.iter().zip(&mut self.units).zip(columns) {
            let cell = cell_index.and_then(|cell_index| row.cells.get(cell_index)).copied().unwrap_or("");
            let text = cell.trim_matches(['(', ')', '[', ']', '-', '=']);
            if !text.is_empty() {
                *unit = unit_of(text, column.kind).ok_or_else(|| {
                    row.error(
                        format!("{} is neither a number nor a unit of `{}`", quoted(cell), column.name),
                        "below the header, give at most a row of units, and then numbers",
                    )
                })?;
            }
        }
        Ok(())
    }

    fn read_row(&self, row: &mut TextRow) -> Result<[f64; N], Diagnostic> {
        let width = self.headings.len();
        let ends_with_remark = !self.indices.contains(&Some(width - 1));
        // An unquoted decimal comma or a missing cell shifts the columns after it.
        let is_shifted = if row.is_space_separated() {
            let numbers = row.cells.iter().take_while(|cell| looks_numeric(cell)).count();
            numbers > width || row.cells.len() < width && !ends_with_remark
        } else {
            row.is_comma_separated() && row.cells.len() > width
        };
        if is_shifted {
            return Err(row.error(
                format!("this row has {}, and the header {width}", counted(row.cells.len() as u64, "value")),
                "give a value for each column, with decimal points",
            ));
        }
        let mut values = [0.0; N];
        for ((value, cell_index), unit) in values.iter_mut().zip(self.indices).zip(self.units) {
            *value = cell_index.map_or(Ok(0.0), |cell_index| row.number(cell_index))? * unit;
        }
        Ok(values)
    }
}
