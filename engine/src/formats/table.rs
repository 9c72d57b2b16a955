//! A pair potential as a table: plain columns of distance, energy and perhaps force, or a section of
//! a LAMMPS table file (docs.lammps.org/pair_table.html).

use std::path::Path;

use super::lines::Lines;
use crate::units::Mistake;
use crate::words::{one_of, quoted, suggestion};

const MAX_ROWS: usize = 1_000_000;

#[derive(Default)]
pub(crate) struct Table {
    pub radii: Vec<f64>,
    pub energies: Vec<f64>,
    /// Empty if the file has none.
    pub forces: Vec<f64>,
}

/// The rows under one keyword, or those of a plain file.
#[derive(Default)]
struct Section {
    keyword: Option<String>,
    /// From the `N` line: the number of rows, and the power of r that is evenly spaced between two ends.
    promised: usize,
    spacing: Option<(i32, f64, f64)>,
    table: Table,
}

pub(crate) fn read(path: &Path, keyword: Option<&str>) -> Result<Table, Mistake> {
    let mut lines = Lines::open(path)?;
    let (mut sections, mut title) = (Vec::<Section>::new(), String::new());
    while lines.advance_to_content()? {
        // Commas part the columns only where nothing else does; otherwise they are decimal commas.
        let content = lines.content();
        let words: Vec<_> = match content.contains(';') {
            true => content.split(';').map(str::trim).collect(),
            false if content.split(',').all(|cell| cell.split_whitespace().count() < 2) => {
                content.split(',').map(str::trim).collect()
            }
            false => content.split_whitespace().collect(),
        };
        let words: Vec<_> =
            words.into_iter().map(|word| word.trim_matches('"')).filter(|word| !word.is_empty()).collect();
        match words[..] {
            [] => {}
            ["N", count, ref options @ ..] => {
                let (promised, spacing) =
                    (lines.whole(count, "a number of rows")?, read_spacing(&lines, options)?);
                sections.push(Section {
                    keyword: Some(title.clone()),
                    promised,
                    spacing,
                    ..Section::default()
                });
            }
            [first, ..]
                if !first.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c))
                    || words.len() == 1 =>
            {
                if sections.last().is_some_and(|section| section.keyword.is_none()) {
                    return Err(lines.mistake(
                        format!("{} is not a row of numbers", quoted(content)),
                        "start comments with `#`",
                    ));
                }
                title = first.into();
            }
            _ => {
                if sections.is_empty() {
                    sections.push(Section::default());
                }
                read_row(&lines, &words, sections.last_mut().expect("there is one by now"))?;
            }
        }
    }
    let keywords: Vec<_> = sections.iter().filter_map(|section| section.keyword.as_deref()).collect();
    let index = match keyword {
        Some(wanted) => keywords.iter().position(|&keyword| keyword == wanted).ok_or_else(|| {
            let help = if keywords.is_empty() {
                "leave `keyword` out".into()
            } else {
                suggestion(wanted, &keywords)
            };
            lines.mistake_in_file(format!("there is no table {}", quoted(wanted)), help)
        })?,
        None if sections.len() > 1 => {
            return Err(lines.mistake_in_file(
                "there are several tables",
                format!("set `keyword` to {}", one_of(&keywords)),
            ));
        }
        None => 0,
    };
    let section = sections.into_iter().nth(index).unwrap_or_default();
    if section.keyword.is_some() && section.table.radii.len() != section.promised {
        let message =
            format!("the table promises {} rows and has {}", section.promised, section.table.radii.len());
        return Err(lines.mistake_in_file(message, "the file may be cut short"));
    }
    if section.table.radii.len() < 4 {
        return Err(lines.mistake_in_file(
            "the table has fewer than four rows",
            "give a distance, an energy and perhaps a force on each line",
        ));
    }
    Ok(section.table)
}

fn read_spacing(lines: &Lines, options: &[&str]) -> Result<Option<(i32, f64, f64)>, Mistake> {
    match options.iter().position(|option| ["R", "RSQ", "BITMAP"].contains(option)).map(|at| &options[at..]) {
        None => Ok(None),
        Some(["R", low, high, ..]) => Ok(Some((1, lines.real(low)?, lines.real(high)?))),
        Some(["RSQ", low, high, ..]) => Ok(Some((2, lines.real(low)?, lines.real(high)?))),
        Some(_) => {
            Err(lines.mistake("this spacing cannot be read", "use `R low high`, `RSQ low high`, or none"))
        }
    }
}

fn read_row(lines: &Lines, words: &[&str], section: &mut Section) -> Result<(), Mistake> {
    let (table, numbered) = (&mut section.table, section.keyword.is_some());
    let cells = &words[usize::from(numbered)..];
    let expected = match table.radii.len() {
        _ if numbered => 3..=3,
        0 => 2..=3,
        _ if table.forces.is_empty() => 2..=2,
        _ => 3..=3,
    };
    if !expected.contains(&cells.len()) {
        let help = "rows are `r energy`, `r energy force`, or under a LAMMPS `N` line `index r energy force`; use decimal points";
        return Err(lines.mistake(format!("this row has {} columns", words.len()), help));
    }
    let radius = match section.spacing {
        Some((power, low, high)) => {
            let along = table.radii.len() as f64 / (section.promised.max(2) - 1) as f64;
            (low.powi(power) + along * (high.powi(power) - low.powi(power))).powf(1.0 / f64::from(power))
        }
        None => lines.real(cells[0])?,
    };
    if !(radius >= 0.0 && table.radii.last().is_none_or(|&last| radius > last)) {
        return Err(
            lines.mistake("the distance does not increase", "sort the rows by distance, from zero or above")
        );
    }
    if table.radii.len() == MAX_ROWS {
        return Err(lines.mistake("the table is too long", format!("use at most {MAX_ROWS} rows")));
    }
    table.radii.push(radius);
    table.energies.push(lines.real(cells[1])?);
    table.forces.extend(cells.get(2).map(|force| lines.real(force)).transpose()?);
    Ok(())
}
