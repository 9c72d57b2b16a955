//! Reads the parameters of a Tersoff or a Stillinger–Weber potential.
//!
//! The file has an entry for each triplet of elements: their three names, and then the numbers. An entry may
//! run over several lines, and `#` starts a comment.

use std::collections::HashMap;
use std::path::Path;

use super::variants::{open, unsupported};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{counted, quoted};
use crate::io::formats::lines::{LineReader, parse_real};

const MAX_FILE_ELEMENTS: usize = 120;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TripletKind {
    Tersoff,
    StillingerWeber,
}

impl TripletKind {
    /// The numbers of an entry, by LAMMPS's names.
    pub(crate) fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Tersoff => &[
                "m",
                "gamma",
                "lambda3",
                "c",
                "d",
                "costheta0",
                "n",
                "beta",
                "lambda2",
                "B",
                "R",
                "D",
                "lambda1",
                "A",
            ],
            Self::StillingerWeber => {
                &["epsilon", "sigma", "a", "lambda", "gamma", "costheta0", "A", "B", "p", "q", "tol"]
            }
        }
    }
}

pub(crate) struct TripletFile {
    pub kind: TripletKind,
    /// In the order in which the file first names them.
    pub elements: Vec<String>,
    /// By the indices of the three elements.
    pub entries: HashMap<[usize; 3], Vec<f64>>,
    /// In kJ/mol.
    pub energy_unit: f64,
}

/// An entry as far as it has been read.
#[derive(Default)]
struct Entry {
    names: Vec<String>,
    numbers: Vec<f64>,
    line: u64,
}

pub(crate) fn read(path: &Path, kind: TripletKind) -> Result<TripletFile, Diagnostic> {
    let (mut lines, energy_unit) = open(path)?;
    let mut file = TripletFile { kind, elements: Vec::new(), entries: HashMap::new(), energy_unit };
    let mut entry = Entry::default();
    loop {
        for word in lines.content().split_whitespace() {
            let is_name = word.starts_with(char::is_alphabetic);
            if is_name && entry.names.len() == 3 {
                file.add(std::mem::take(&mut entry), &lines)?;
            }
            if is_name {
                entry.line = lines.number();
                entry.names.push(word.into());
            } else if entry.names.len() == 3 && entry.numbers.len() < 100 {
                entry.numbers.push(lines.real(word)?);
            } else {
                let help = match parse_real(word) {
                    Some(_) => "start each entry with three elements; for an EAM table, use [pair.eam]",
                    None => "start a comment with #",
                };
                return Err(
                    lines.error(format!("an element's name should come here, not {}", quoted(word)), help)
                );
            }
        }
        if !lines.advance()? {
            break;
        }
    }
    if entry.names.is_empty() {
        return Err(lines.file_error("the file has no entries", "check that it is complete"));
    }
    file.add(entry, &lines).map(|()| file)
}

impl TripletFile {
    fn add(&mut self, Entry { names, numbers, line }: Entry, lines: &LineReader) -> Result<(), Diagnostic> {
        let columns = self.kind.columns();
        let reject = |fault: String, help: &str| {
            Err(lines
                .file_error(format!("the entry {} in line {line} {fault}", quoted(&names.join(" "))), help))
        };
        let count = counted(numbers.len() as u64, "number");
        match (self.kind, numbers.len()) {
            (_, found) if found == columns.len() => {}
            (TripletKind::Tersoff, 17 | 18) => {
                let what = format!(
                    "a variant with {count} to an entry (LAMMPS's `tersoff/mod`, `tersoff/mod/c` or `tersoff/zbl`)"
                );
                return Err(unsupported(lines, &what));
            }
            (TripletKind::Tersoff, 11) => {
                return reject(
                    format!("has {count}, as in a Stillinger–Weber file"),
                    "use [pair.stillinger_weber]",
                );
            }
            (TripletKind::StillingerWeber, 14) => {
                return reject(format!("has {count}, as in a Tersoff file"), "use [pair.tersoff]");
            }
            _ => {
                let help = format!("give {}; start a comment with #", columns.join(", "));
                return reject(format!("has {count}, not {}", columns.len()), &help);
            }
        }
        let is_valid = |&(&name, &value): &(&&str, &f64)| match name {
            "m" => value == 1.0 || value == 3.0,
            "lambda3" | "costheta0" => value.abs() < 1e6,
            _ => (0.0..1e12).contains(&value),
        };
        if let Some((name, value)) = columns.iter().zip(&numbers).find(|column| !is_valid(column)) {
            return reject(
                format!("has {value} as its `{name}`"),
                "`m` must be 1 or 3, and only `lambda3` and `costheta0` may be negative",
            );
        }
        let triplet = [0, 1, 2].map(|k| {
            self.elements.iter().position(|known| *known == names[k]).unwrap_or_else(|| {
                self.elements.push(names[k].clone());
                self.elements.len() - 1
            })
        });
        if self.elements.len() > MAX_FILE_ELEMENTS {
            return reject(
                format!("brings the file to more than {MAX_FILE_ELEMENTS} elements"),
                "keep those that you need",
            );
        }
        match self.entries.insert(triplet, numbers) {
            Some(_) => reject("repeats an earlier one".into(), "keep one of them"),
            None => Ok(()),
        }
    }
}
