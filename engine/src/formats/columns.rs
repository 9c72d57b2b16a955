//! Reads a CSV file of numbers under a header.

use std::path::Path;

use super::lines::Lines;
use crate::units::Mistake;
use crate::words::{counted, one_of, quoted, suggestion};

const MAX_ROWS: usize = 1_000_000;

/// Each row as the values of `names`, with zero for a column that the file lacks. The first must be there, and increase.
pub(crate) fn read<const N: usize>(path: &Path, names: [&str; N]) -> Result<Vec<[f64; N]>, Mistake> {
    let (mut lines, mut rows, mut order) = (Lines::open(path)?, Vec::<[f64; N]>::new(), Vec::new());
    let mut separator = None;
    while lines.advance()? {
        // Comments may only precede the header. Below it, `#N/A` is a spreadsheet's error.
        if order.is_empty() && lines.content().is_empty() {
            continue;
        }
        let separator = *separator.get_or_insert_with(|| {
            [';', ',', '\t'].into_iter().find(|&mark| lines.text().contains(mark)).unwrap_or(' ')
        });
        let cells: Vec<_> = lines
            .text()
            .split(separator)
            .map(|cell| cell.trim().trim_matches('"').trim())
            .filter(|cell| separator != ' ' || !cell.is_empty())
            .collect();
        let cells = &cells[..cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)];
        if cells.is_empty() {
            continue;
        }
        if order.is_empty() {
            let place = |cell: &&str| {
                let unknown = || {
                    lines.mistake(
                        format!("{} is not the name of a column", quoted(cell)),
                        format!("the first line names the columns: {}", suggestion(cell, &names)),
                    )
                };
                names.iter().position(|name| name.eq_ignore_ascii_case(cell)).ok_or_else(unknown)
            };
            order = cells.iter().map(place).collect::<Result<_, _>>()?;
            if !order.contains(&0) || (1..order.len()).any(|k| order[..k].contains(&order[k])) {
                return Err(lines.mistake(
                    format!("the header must name `{}`, and no column twice", names[0]),
                    format!("the others may be {}", one_of(&names[1..])),
                ));
            }
            continue;
        }
        if cells.len() != order.len() || rows.len() == MAX_ROWS {
            let help =
                format!("give a number for each column, with decimal points, in at most {MAX_ROWS} rows");
            return Err(lines.mistake(
                format!(
                    "this row has {}, and the header {}",
                    counted(cells.len() as u64, "value"),
                    order.len()
                ),
                help,
            ));
        }
        let mut row = [0.0; N];
        for (cell, &column) in cells.iter().zip(&order) {
            // Where semicolons part the cells, a comma can only be a decimal one.
            row[column] =
                lines.real(&if separator == ';' { cell.replace(',', ".") } else { (*cell).into() })?;
        }
        if let Some(last) = rows.last().filter(|last| row[0] <= last[0]) {
            return Err(lines.mistake(
                format!("`{}` runs backwards or stands still, from {} to {}", names[0], last[0], row[0]),
                "sort the rows, and give each value once",
            ));
        }
        rows.push(row);
    }
    if rows.len() < 2 {
        Err(lines.mistake_in_file("the table has fewer than two rows", "give a header, then rows of numbers"))
    } else {
        Ok(rows)
    }
}
