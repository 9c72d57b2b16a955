//! Splits delimited text (CSV, TSV or aligned columns) into rows, and parses the numbers in them.
//!
//! The separator is a semicolon, a tab, a comma or a run of spaces, whichever most lines contain.
//! A number may have a decimal comma and grouped digits, unless that makes its value ambiguous.

use std::io::Read;
use std::path::Path;

use super::lines::parse_real;
use super::text::{open_text, read_error};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{bytes, quoted};

pub(super) const MAX_ROWS: usize = 1_000_000;
const MAX_BYTES: u64 = 200_000_000;
/// What a spreadsheet writes in place of a number that it could not compute. These start with `#`, but are
/// not comments.
const SPREADSHEET_ERRORS: [&str; 6] = ["#N/A", "#VALUE!", "#DIV/0!", "#REF!", "#NUM!", "#NAME?"];
const DECIMAL_MARKS: [char; 2] = ['.', ','];

/// One line of a table that is neither blank nor only a comment.
pub(super) struct TextRow<'a> {
    /// The cells, trimmed of spaces and quotes. Trailing empty cells are dropped.
    pub cells: Vec<&'a str>,
    line: u64,
    /// The file's name, for messages.
    name: &'a str,
    separator: u8,
    /// How the file has used the point and the comma so far.
    marks: &'a mut [DecimalMarkUse; 2],
}

/// How the numbers of a file have used one mark: the point or the comma.
#[derive(Default)]
struct DecimalMarkUse {
    /// Whether some number can only be read with this mark as its decimal mark.
    is_decimal: bool,
    /// The line and text of the first number, such as `1,234`, in which the mark could also group digits.
    ambiguous: Option<(u64, String)>,
}

/// Calls `read_row` for each row of the file. Afterward, fails if a number that was read is ambiguous.
pub(super) fn for_each_row(
    path: &Path,
    mut read_row: impl FnMut(&mut TextRow) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let name = path.display().to_string();
    let mut text = String::new();
    open_text(path)?
        .take(MAX_BYTES + 1)
        .read_to_string(&mut text)
        .map_err(|error| read_error(&name, &error))?;
    if text.len() as u64 > MAX_BYTES {
        let message = format!("{name} is larger than the limit of {}", bytes(MAX_BYTES as f64));
        return Err(Diagnostic::new(message, "use fewer rows"));
    }
    if text.contains('\0') {
        return Err(Diagnostic::new(format!("{name} is not a text file"), "save the table as CSV, in UTF-8"));
    }
    let separator = choose_separator(&text);
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .quoting(separator != b' ')
        .from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    let mut marks = <[DecimalMarkUse; 2]>::default();
    while reader.read_record(&mut record).map_err(|error| read_error(&name, &error.into()))? {
        let mut cells: Vec<_> = match separator {
            b' ' => record.iter().flat_map(str::split_whitespace).collect(),
            _ => record.iter().collect(),
        };
        if let Some(at) = cells.iter().position(|cell| cell.contains('#') && !is_spreadsheet_error(cell)) {
            cells.truncate(at + 1);
            cells[at] = before_comment(cells[at]);
        }
        cells.iter_mut().for_each(|cell| *cell = cell.trim().trim_matches('"').trim());
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        if !cells.is_empty() {
            let line = record.position().map_or(1, |start| line_of(&text, start));
            read_row(&mut TextRow { cells, line, name: &name, separator, marks: &mut marks })?;
        }
    }
    first_ambiguous_number(&marks, separator).map_or(Ok(()), |(line, number)| {
        let message =
            format!("{name}, line {line}: {} may have decimals or grouped thousands", quoted(number));
        Err(Diagnostic::new(message, "write every number with a decimal point, and without grouping"))
    })
}

/// The line number of a record. The CSV reader reports a position before any line ends that it skipped.
fn line_of(text: &str, start: &csv::Position) -> u64 {
    let skipped = text.as_bytes()[start.byte() as usize..].iter().take_while(|byte| b"\r\n".contains(byte));
    start.line() + skipped.filter(|&&byte| byte == b'\n').count() as u64
}

fn before_comment(text: &str) -> &str {
    text.split('#').next().unwrap_or("")
}

pub(super) fn is_spreadsheet_error(cell: &str) -> bool {
    SPREADSHEET_ERRORS.contains(&cell.trim())
}

/// Whether a cell starts like a number, and so is not a heading or a title.
pub(super) fn looks_numeric(cell: &str) -> bool {
    cell.trim_start_matches(['+', '-', '−', '.', ',']).starts_with(|c: char| c.is_ascii_digit())
}

fn choose_separator(text: &str) -> u8 {
    let lines = || {
        let all = text.split(['\n', '\r']).map(before_comment);
        all.filter(|line| line.contains(|c: char| c.is_ascii_digit()))
    };
    let most_have = |mark: char| {
        let sample = || lines().take(100);
        2 * sample().filter(|line| line.contains(mark)).count() > sample().count()
    };
    // Tabs that merely align columns vary in number from row to row, or are mixed with other separators.
    let has_a_cell_between_tabs = || {
        let rows = || lines().filter(|line| looks_numeric(line.trim_start().trim_start_matches('"')));
        let tabs = |line: &str| line.matches('\t').count();
        let is_one_cell = |cell: &str| {
            !cell.ends_with(',') && cell.split(' ').filter(|word| parse_real(word).is_some()).count() < 2
        };
        let first = rows().next().map(tabs);
        rows().all(|line| Some(tabs(line)) == first && line.split('\t').all(is_one_cell))
    };
    if most_have(';') {
        b';'
    } else if most_have('\t') && has_a_cell_between_tabs() {
        b'\t'
    } else if most_have(',') {
        b','
    } else {
        b' '
    }
}

/// The first number whose meaning the rest of the file does not decide, with its line.
/// A semicolon as the separator implies a decimal comma.
fn first_ambiguous_number([point, comma]: &[DecimalMarkUse; 2], separator: u8) -> Option<&(u64, String)> {
    let comma_is_decimal = comma.is_decimal || separator == b';';
    let ambiguous_comma = comma.ambiguous.as_ref().filter(|_| point.is_decimal || !comma_is_decimal);
    ambiguous_comma.or(point.ambiguous.as_ref().filter(|_| comma.is_decimal || comma.ambiguous.is_some()))
}

/// Whether these are the digits of an integer in groups of three, such as `12` and `345`.
fn are_digit_groups<'a>(mut groups: impl Iterator<Item = &'a str>) -> bool {
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let first = groups.next().unwrap_or("").trim_start_matches(['+', '-', '−']);
    (1..=3).contains(&first.len())
        && is_digits(first)
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

impl TextRow<'_> {
    /// An error that names the file and this row's line.
    pub(super) fn error(&self, message: impl AsRef<str>, help: impl Into<String>) -> Diagnostic {
        Diagnostic::new(format!("{}, line {}: {}", self.name, self.line, message.as_ref()), help)
    }

    /// Whether spaces separate the cells, so that a missing cell shifts the later ones.
    pub(super) fn is_space_separated(&self) -> bool {
        self.separator == b' '
    }

    /// Whether an unquoted decimal comma would split a number in two.
    pub(super) fn is_comma_separated(&self) -> bool {
        self.separator == b','
    }

    /// The number in a column, counted from 0.
    pub(super) fn number(&mut self, column: usize) -> Result<f64, Diagnostic> {
        let cell = self.cells.get(column).copied().unwrap_or("");
        self.parse(cell).ok_or_else(|| match cell {
            "" => self.error(format!("column {} is empty", column + 1), "give a number in each row"),
            _ => self.error(
                format!("{} is not a finite number", quoted(cell)),
                "give a plain number; use decimal points, unless semicolons separate the columns",
            ),
        })
    }

    fn parse(&mut self, cell: &str) -> Option<f64> {
        let Some(at) = cell.rfind(DECIMAL_MARKS) else { return parse_real(cell) };
        let (integer_part, fraction) = (&cell[..at], &cell[at + 1..]);
        let is_comma = cell[at..].starts_with(',');
        let grouping = [DECIMAL_MARKS[usize::from(!is_comma)], ' ', '\u{a0}', '\u{202f}', '\''];
        if self.is_space_separated() && is_comma
            || integer_part.contains(grouping) && !are_digit_groups(integer_part.split(grouping))
        {
            return None;
        }
        let value = parse_real(&format!("{}.{fraction}", integer_part.replace(grouping, "")))?;
        let mark = &mut self.marks[usize::from(is_comma)];
        if are_digit_groups([integer_part, fraction].into_iter()) {
            mark.ambiguous.get_or_insert_with(|| (self.line, cell.into()));
        } else {
            mark.is_decimal = true;
        }
        Some(value)
    }
}

/// Splits a heading such as `x (mm)`, `x [mm]`, `x/mm` or `x_mm` into its lowercase name and its unit.
pub(super) fn split_heading(cell: &str) -> (String, &str) {
    let (name, rest) = cell.split_at(cell.find(['(', '[', '/', '_', ' ', '\u{a0}']).unwrap_or(cell.len()));
    (name.to_lowercase(), rest.trim_matches(|c: char| "()[]/_".contains(c) || c.is_whitespace()))
}

/// The headings of a header row. Where spaces separate cells, a bracketed unit is rejoined to its name.
pub(super) fn headings(row: &TextRow) -> Vec<String> {
    let mut headings = Vec::<String>::new();
    for cell in &row.cells {
        match headings.last_mut() {
            Some(name) if row.is_space_separated() && cell.starts_with(['(', '[']) => name.push_str(cell),
            _ => headings.push((*cell).into()),
        }
    }
    headings
}
