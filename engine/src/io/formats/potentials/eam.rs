//! Reads the tables of an embedded-atom potential, in the three DYNAMO formats.
//!
//! | format | header | for each element | at the end |
//! | --- | --- | --- | --- |
//! | funcfl | a comment; the element; the grids | F(ρ), the effective charge Z(r), ρ(r) | |
//! | setfl | three comments; the elements' names; the grids | its own line, F(ρ), ρ(r) | r φ(r) for each pair |
//! | Finnis–Sinclair | the same | its own line, F(ρ), and ρ(r) at each element | the same |
//!
//! The content decides which format a file has, since repositories name them in many ways. As in LAMMPS, each
//! table starts on a new line.

use std::path::Path;

use super::variants::{open, unsupported};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{counted, grouped, quoted};
use crate::io::formats::elements::with_atomic_number;
use crate::io::formats::lines::{LineReader, parse_real};

const MAX_FILE_ELEMENTS: usize = 120;
const POINTS: std::ops::RangeInclusive<f64> = 6.0..=1e6;
const MAX_VALUE: f64 = 1e20;
const INCOMPLETE: &str =
    "check that the file is complete, and that its header gives the right numbers of points";

/// A function's values at 0, `step`, 2 `step` and so on.
#[derive(Clone)]
pub(crate) struct Table {
    pub step: f64,
    pub values: Vec<f64>,
}

pub(crate) struct EamElement {
    pub name: String,
    /// In g/mol.
    pub mass: f64,
    pub embedding: Table,
    /// The density that it gives to each element, or one table for all.
    pub densities: Vec<Table>,
}

pub(crate) enum EamPairs {
    /// funcfl: the effective charge of the one element.
    Charge(Table),
    /// r φ(r) for the elements 00, 10, 11, 20 and so on.
    Energies(Vec<Table>),
}

pub(crate) struct EamFile {
    pub elements: Vec<EamElement>,
    pub pairs: EamPairs,
    pub cutoff: f64,
    /// In kJ/mol.
    pub energy_unit: f64,
}

#[derive(Clone, Copy)]
struct Grid {
    points: usize,
    step: f64,
}

/// The lines after the header, with one line of lookahead.
struct Body {
    lines: LineReader,
    /// False at the end of the file. Otherwise the reader's current line is the next one to use.
    has_line: bool,
    densities: Grid,
    distances: Grid,
    cutoff: f64,
}

pub(crate) fn read(path: &Path) -> Result<EamFile, Diagnostic> {
    let (mut lines, energy_unit) = open(path)?;
    let mut header = Vec::new();
    while header.len() < 3 && lines.advance()? {
        header.push(lines.content().to_owned());
    }
    // The fourth line of a setfl file names its elements. That of a funcfl file starts its first table.
    let words: Vec<_> = header.get(2).into_iter().flat_map(|line| line.split_whitespace()).collect();
    let is_number = |word: &&str| parse_real(word).is_some();
    let has_grids =
        header.get(1).is_some_and(|line| line.split_whitespace().take_while(is_number).count() >= 5);
    let (elements, pairs, body) = match &words[..] {
        [count, names @ ..] if is_number(count) && !names.is_empty() && !names.iter().any(is_number) => {
            read_setfl(lines, count, names)?
        }
        _ if has_grids || words.is_empty() && header.len() == 3 && header[1].is_empty() => read_funcfl(path)?,
        _ => {
            return Err(lines.file_error(
                "this is not an EAM table",
                "the fourth line of a setfl file must give the number of elements and their names, and the \
                 third line of a funcfl file its five numbers",
            ));
        }
    };
    Ok(EamFile { elements, pairs, cutoff: body.finish()?, energy_unit })
}

fn read_funcfl(path: &Path) -> Result<(Vec<EamElement>, EamPairs, Body), Diagnostic> {
    let (mut lines, _) = open(path)?;
    lines.advance_to_content()?;
    let (number, mass) = read_element_line(&lines, "the element")?;
    let name = with_atomic_number(number).unwrap_or("X");
    let mut body = Body::start(lines)?;
    let embedding = body.table(body.densities, "the embedding energy")?;
    let charge = body.table(body.distances, "the effective charge")?;
    let densities = vec![body.table(body.distances, "the density")?];
    Ok((vec![EamElement { name: name.into(), mass, embedding, densities }], EamPairs::Charge(charge), body))
}

fn read_setfl(
    lines: LineReader,
    count: &str,
    names: &[&str],
) -> Result<(Vec<EamElement>, EamPairs, Body), Diagnostic> {
    let count: usize = lines.integer(count, "a number of elements")?;
    if count != names.len() || count > MAX_FILE_ELEMENTS {
        return Err(lines.error(
            format!("this line counts {}, and names {}", counted(count as u64, "element"), names.len()),
            format!("name each element once; there may be up to {MAX_FILE_ELEMENTS}"),
        ));
    }
    let mut body = Body::start(lines)?;
    let mut elements: Vec<EamElement> = Vec::new();
    for name in names {
        let element = quoted(name);
        if !body.has_line {
            return Err(body
                .lines
                .file_error(format!("the file ends before the tables of {element}"), INCOMPLETE));
        }
        let (_, mass) = read_element_line(&body.lines, &element)?;
        body.has_line = body.lines.advance_to_content()?;
        let embedding = body.table(body.densities, &format!("the embedding energy of {element}"))?;
        let what = format!("the density of {element}");
        let mut densities = vec![body.table(body.distances, &what)?];
        let tables = match elements.first() {
            Some(first) => first.densities.len(),
            None if body.is_at_element_line() => 1,
            None => count,
        };
        while densities.len() < tables {
            densities.push(body.table(body.distances, &what)?);
        }
        elements.push(EamElement { name: (*name).into(), mass, embedding, densities });
    }
    let pairs = (0..count).flat_map(|a| (0..=a).map(move |b| (a, b))).map(|(a, b)| {
        body.table(
            body.distances,
            &format!("the pair energy of {} and {}", quoted(names[a]), quoted(names[b])),
        )
    });
    Ok((elements, EamPairs::Energies(pairs.collect::<Result<_, _>>()?), body))
}

/// Returns the atomic number and the mass.
fn read_element_line(lines: &LineReader, element: &str) -> Result<(i64, f64), Diagnostic> {
    let mut numbers = lines.content().split_whitespace().map(parse_real);
    match (numbers.next().flatten(), numbers.next().flatten()) {
        (Some(number), Some(mass)) if number.fract() == 0.0 && (1e-3..1e6).contains(&mass) => {
            Ok((number as i64, mass))
        }
        _ => Err(lines
            .error(format!("this line should give the atomic number and the mass of {element}"), INCOMPLETE)),
    }
}

impl Body {
    /// Reads the next line, which has the grids.
    fn start(mut lines: LineReader) -> Result<Self, Diagnostic> {
        lines.advance_to_content()?;
        let words = lines.content().split_whitespace();
        let numbers: Vec<_> = words.take(6).map_while(parse_real).collect();
        let is_grid = |points: f64, step: f64| {
            points.fract() == 0.0 && POINTS.contains(&points) && (1e-12..1e9).contains(&step)
        };
        let grid = |points: f64, step: f64| Grid { points: points as usize, step };
        match numbers[..] {
            [_, _, _, _, _, _] => Err(unsupported(&lines, "an EAM potential with negative densities (LAMMPS's `eam/he`)")),
            [densities, density_step, distances, distance_step, cutoff]
                if is_grid(densities, density_step) && is_grid(distances, distance_step) && (0.1..1e3).contains(&cutoff) =>
            {
                if cutoff > 1.02 * distances * distance_step {
                    return Err(lines.error("the cutoff lies beyond the end of the tables", "correct this line"));
                }
                Ok(Self {
                    has_line: lines.advance_to_content()?,
                    lines,
                    densities: grid(densities, density_step),
                    distances: grid(distances, distance_step),
                    cutoff,
                })
            }
            _ => Err(lines.error(
                "this line should give the points and the step of the density, the same for the distance, and the cutoff",
                format!("write five positive numbers, with {} to {} points", POINTS.start(), grouped(*POINTS.end() as u64)),
            )),
        }
    }

    /// Whether the next line introduces an element: it has an atomic number, a mass, a lattice constant and the
    /// name of a lattice. Some files leave the last two out.
    fn is_at_element_line(&self) -> bool {
        match self.lines.content().split_whitespace().collect::<Vec<_>>()[..] {
            [_, _, _, lattice, ..] => parse_real(lattice).is_none(),
            [number, _, ..] => number.parse::<u8>().is_ok_and(|number| number > 0),
            _ => false,
        }
    }

    /// `what` names the table in messages.
    fn table(&mut self, Grid { points, step }: Grid, what: &str) -> Result<Table, Diagnostic> {
        let mut values = Vec::new();
        while values.len() < points {
            let progress = || {
                format!(
                    "{what} has only {} of its {} points",
                    grouped(values.len() as u64),
                    grouped(points as u64)
                )
            };
            if !self.has_line {
                return Err(self
                    .lines
                    .file_error(format!("the file ends early: {}", progress()), INCOMPLETE));
            }
            let words = self.lines.content().split_whitespace();
            if words.clone().nth(3).is_some_and(|word| {
                word.len() > 2 && word.chars().all(char::is_alphabetic) && word.parse::<f64>().is_err()
            }) {
                return Err(self
                    .lines
                    .error(format!("an element begins here, but {}", progress()), INCOMPLETE));
            }
            for word in words.take(points - values.len()) {
                match self.lines.real(word)? {
                    value if value.abs() < MAX_VALUE => values.push(value),
                    _ => {
                        return Err(self
                            .lines
                            .error(format!("{} is too large for {what}", quoted(word)), "correct it"));
                    }
                }
            }
            self.has_line = self.lines.advance_to_content()?;
        }
        Ok(Table { step, values })
    }

    /// Checks that no table is left over, and returns the cutoff. Text may follow the last table.
    fn finish(self) -> Result<f64, Diagnostic> {
        if self.has_line && self.lines.content().split_whitespace().all(|word| parse_real(word).is_some()) {
            return Err(self.lines.error(
                "more numbers follow the last table",
                "check the numbers of points in the header; the further tables of LAMMPS's `adp` and `eam/cd` are not supported",
            ));
        }
        Ok(self.cutoff)
    }
}
