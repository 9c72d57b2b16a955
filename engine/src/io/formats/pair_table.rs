//! Reads a tabulated pair potential: plain columns of distance, energy and optionally force, or one section
//! of a LAMMPS table file (docs.lammps.org/pair_table.html).

use std::path::Path;

use super::delimited::{
    MAX_ROWS, TextRow, for_each_row, headings, is_spreadsheet_error, looks_numeric, split_heading,
};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{one_of, quoted, suggestion};

/// The accepted headings for the distance, the energy and the force.
const HEADINGS: [&[&str]; 3] = [
    &["r", "distance", "radius", "separation"],
    &["energy", "u", "e", "v", "potential", "pe"],
    &["force", "forces", "f", "-du", "-dv", "-de"],
];
const LAYOUT_HELP: &str = "rows are `r energy`, `r energy force`, or under a LAMMPS `N` line `index r energy force`; \
    name any other columns in a header, and use decimal points";

/// A tabulated pair potential, with the file's own numbers.
#[derive(Default)]
pub(crate) struct PairTableFile {
    pub radii: Vec<f64>,
    pub energies: Vec<f64>,
    /// Empty if the file has no column of forces.
    pub forces: Vec<f64>,
    /// The text after the names of the distance and the energy in the header, which may be their units.
    pub units: [String; 2],
}

/// The cell index of each column within a row.
#[derive(Clone, Copy)]
struct PairTableColumns {
    radius: usize,
    energy: usize,
    force: Option<usize>,
    /// How many numbers each row must hold. `None` if a header names the columns.
    numbers: Option<usize>,
    /// The number of cells in the header, which a row's numbers must not exceed.
    width: usize,
}

/// Distances from `low` to `high`, of which one power is evenly spaced.
#[derive(Clone, Copy)]
struct TableSpacing {
    /// 1 for `R`, and 2 for `RSQ`.
    power: i32,
    low: f64,
    high: f64,
}

/// The rows under one keyword of a LAMMPS table file, or all rows of a plain table.
struct PairTableSection {
    keyword: Option<String>,
    /// The number of rows that the LAMMPS `N` line declares.
    declared: usize,
    /// The `R` or `RSQ` option of the `N` line, which overrides the distances in the rows.
    spacing: Option<TableSpacing>,
    layout: PairTableColumns,
    table: PairTableFile,
}

/// Reads the table named `keyword`, or the file's only table.
pub(crate) fn read(path: &Path, keyword: Option<&str>) -> Result<PairTableFile, Diagnostic> {
    let invalid =
        |message: String, help: String| Diagnostic::new(format!("{}: {message}", path.display()), help);
    let sections = read_sections(path)?;
    let keywords: Vec<_> = sections.iter().filter_map(|section| section.keyword.as_deref()).collect();
    let index = match keyword {
        Some(wanted) => sections
            .iter()
            .position(|section| section.keyword.as_deref() == Some(wanted))
            .ok_or_else(|| {
                let help = if keywords.is_empty() {
                    "leave `keyword` out".into()
                } else {
                    suggestion(wanted, &keywords)
                };
                invalid(format!("there is no table {}", quoted(wanted)), help)
            })?,
        None if sections.len() > 1 => {
            let help = format!("set `keyword` to {}", one_of(&keywords));
            return Err(invalid("there are several tables".into(), help));
        }
        None => 0,
    };
    match sections.into_iter().nth(index) {
        Some(PairTableSection { keyword: Some(_), declared, table, .. }) if table.radii.len() != declared => {
            Err(invalid(
                format!("the table declares {declared} rows and has {}", table.radii.len()),
                "the file may be truncated".into(),
            ))
        }
        Some(PairTableSection { keyword: None, layout, table, .. })
            if layout.numbers > Some(3) && table.radii.windows(2).all(|pair| pair[1] - pair[0] == 1.0) =>
        {
            Err(invalid(
                "the first column may be the distance, or may number the rows".into(),
                LAYOUT_HELP.into(),
            ))
        }
        Some(section) if section.table.radii.len() >= 4 => Ok(section.table),
        _ => Err(invalid(
            "the table has fewer than four rows".into(),
            "give a distance, an energy and perhaps a force on each line".into(),
        )),
    }
}

fn read_sections(path: &Path) -> Result<Vec<PairTableSection>, Diagnostic> {
    let mut sections = Vec::<PairTableSection>::new();
    let mut title = String::new();
    let mut header = None;
    let mut units = <[String; 2]>::default();
    for_each_row(path, |row| {
        let is_plain = sections.last().is_some_and(|section| section.keyword.is_none());
        let first = row.cells.iter().find(|cell| !cell.is_empty()).copied().unwrap_or("");
        let holds_numbers = match header {
            Some(PairTableColumns { radius, .. }) => {
                row.cells.get(radius).is_some_and(|cell| looks_numeric(cell))
            }
            None => looks_numeric(first) && row.cells.iter().filter(|cell| looks_numeric(cell)).count() > 1,
        };
        if first == "N" && row.cells.get(1).is_some_and(|count| looks_numeric(count)) {
            header = None;
            sections.push(start_lammps_section(row, &title)?);
        } else if holds_numbers || is_plain || is_spreadsheet_error(first) {
            if sections.is_empty() {
                let layout = header.map_or_else(|| PairTableColumns::by_position(row), Ok)?;
                sections.push(PairTableSection {
                    keyword: None,
                    declared: 0,
                    spacing: None,
                    layout,
                    table: PairTableFile { units: units.clone(), ..PairTableFile::default() },
                });
            }
            sections.last_mut().expect("a section has been started").read_row(row)?;
        } else {
            title = first.into();
            let named = PairTableColumns::by_name(row);
            if let Some(layout) = named {
                units = [layout.radius, layout.energy]
                    .map(|column| split_heading(&headings(row)[column]).1.into());
            }
            header = named.or(header).filter(|_| sections.is_empty());
        }
        Ok(())
    })?;
    Ok(sections)
}

fn start_lammps_section(row: &mut TextRow, title: &str) -> Result<PairTableSection, Diagnostic> {
    let declared = row.cells[1].parse().map_err(|_| {
        row.error(format!("{} is not a number of rows", quoted(row.cells[1])), "write an integer here")
    })?;
    let spacing = match row.cells.iter().position(|option| ["R", "RSQ", "BITMAP"].contains(option)) {
        None => None,
        Some(at) if row.cells[at] == "BITMAP" => {
            return Err(
                row.error("`BITMAP` spacing is not supported", "use `R low high`, `RSQ low high`, or none")
            );
        }
        Some(at) => Some(TableSpacing {
            power: if row.cells[at] == "R" { 1 } else { 2 },
            low: row.number(at + 1)?,
            high: row.number(at + 2)?,
        }),
    };
    let layout = PairTableColumns { radius: 1, energy: 2, force: Some(3), numbers: Some(4), width: 4 };
    Ok(PairTableSection {
        keyword: Some(title.into()),
        declared,
        spacing,
        layout,
        table: PairTableFile::default(),
    })
}

fn numeric_cells<'a>(row: &'a TextRow) -> impl Iterator<Item = usize> + 'a {
    (0..row.cells.len()).filter(|&column| looks_numeric(row.cells[column]))
}

impl PairTableColumns {
    /// Parses a header row. Returns `None` unless it names the distance and the energy.
    fn by_name(row: &TextRow) -> Option<Self> {
        let names: Vec<_> = headings(row).iter().map(|cell| split_heading(cell).0).collect();
        let [radius, energy, force] =
            HEADINGS.map(|known| names.iter().position(|name| known.contains(&name.as_str())));
        // Space-separated words may be a title, such as "Energy against distance".
        // They count as a header only if the energy directly follows the distance.
        let is_header = !row.is_space_separated() || radius.map(|column| column + 1) == energy;
        Some(Self { radius: radius?, energy: energy?, force, numbers: None, width: names.len() })
            .filter(|_| is_header)
    }

    /// The columns of a table without a header: its first numbers are the distance, energy and force.
    fn by_position(row: &TextRow) -> Result<Self, Diagnostic> {
        let columns: Vec<_> = numeric_cells(row).collect();
        let is_gap = |column: usize| row.cells[column].is_empty();
        match columns[..] {
            [radius, energy, ref rest @ ..] if (radius + 1..energy).all(is_gap) => Ok(Self {
                radius,
                energy,
                force: rest.first().copied(),
                numbers: Some(columns.len()),
                width: usize::MAX,
            }),
            _ => Err(row.error("this row does not start with a distance and an energy", LAYOUT_HELP)),
        }
    }
}

impl PairTableSection {
    fn read_row(&mut self, row: &mut TextRow) -> Result<(), Diagnostic> {
        let Self { layout, table, .. } = self;
        let radius = match self.spacing {
            Some(TableSpacing { power, low, high }) => {
                let fraction = table.radii.len() as f64 / (self.declared.max(2) - 1) as f64;
                (low.powi(power) + fraction * (high.powi(power) - low.powi(power)))
                    .powf(1.0 / f64::from(power))
            }
            None => row.number(layout.radius)?,
        };
        let energy = row.number(layout.energy)?;
        let force = layout.force.map(|column| row.number(column)).transpose()?;
        // An unquoted decimal comma or a missing cell shifts the columns after it.
        let can_shift = row.is_space_separated() || row.is_comma_separated();
        let count = numeric_cells(row).count();
        if can_shift && (count > layout.width || layout.numbers.is_some_and(|numbers| numbers != count)) {
            return Err(row.error(format!("this row has {count} columns of numbers"), LAYOUT_HELP));
        }
        if !(radius >= 0.0 && table.radii.last().is_none_or(|&last| radius > last)) {
            return Err(row.error(
                "the distance does not increase",
                "sort the rows by distance, from zero or above, and use decimal points",
            ));
        }
        if table.radii.len() == MAX_ROWS {
            return Err(row.error("the table is too long", format!("use at most {MAX_ROWS} rows")));
        }
        table.radii.push(radius);
        table.energies.push(energy);
        table.forces.extend(force);
        Ok(())
    }
}
