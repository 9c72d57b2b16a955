//! Splits a prmtop file into its sections. Each has a `%FLAG` line with its name, a `%FORMAT` line with a
//! Fortran format such as `(5E16.8)`, and then fields of that fixed width.

use std::collections::HashMap;
use std::path::Path;

use crate::base::diagnostic::Diagnostic;
use crate::base::text::{counted, grouped, quoted};
use crate::io::formats::lines::LineReader;

/// Sections of free text, which may have formats that are not simple.
const COMMENTARY: [&str; 4] = ["TITLE", "CTITLE", "FORCE_FIELD_TYPE", "RADIUS_SET"];

#[derive(Default)]
struct Section {
    /// The line of its `%FLAG`.
    line: u64,
    numbers: Vec<f64>,
    words: Vec<String>,
}

pub(super) struct Sections {
    file: String,
    last_line: u64,
    by_name: HashMap<String, Section>,
}

/// How the fields of a section are laid out.
#[derive(Clone, Copy)]
struct FieldFormat {
    per_line: usize,
    width: usize,
    is_text: bool,
}

/// Parses a format such as `(20a4)`, `(5E16.8)` or `(8(F9.5))`.
fn field_format(text: &str) -> Option<FieldFormat> {
    let text = text.replace(['(', ')', ' '], "");
    let letter = text.find(|c: char| c.is_ascii_alphabetic())?;
    let per_line = if letter == 0 { 1 } else { text[..letter].parse().ok()? };
    let width = text[letter + 1..].split('.').next()?.parse().ok()?;
    let is_sane = (1..=1000).contains(&per_line) && (1..=1000).contains(&width);
    is_sane.then(|| FieldFormat { per_line, width, is_text: text[letter..].starts_with(['a', 'A']) })
}

impl Sections {
    pub(super) fn read(path: &Path) -> Result<Self, Diagnostic> {
        let mut lines = LineReader::open(path)?;
        let mut all: Vec<(String, Section)> = Vec::new();
        let mut format = None;
        while lines.advance()? {
            let text = lines.text();
            if let Some(name) = text.strip_prefix("%FLAG") {
                all.push((name.trim().into(), Section { line: lines.number(), ..Section::default() }));
                format = None;
                continue;
            }
            let Some((name, section)) = all.last_mut() else {
                if text.is_empty() || text.starts_with('%') {
                    continue;
                }
                return Err(lines.error(
                    "this is not an AMBER topology: it has no `%FLAG` sections",
                    "use a prmtop file as tleap writes it",
                ));
            };
            if COMMENTARY.contains(&name.as_str()) || text.is_empty() || text.starts_with("%COMMENT") {
                continue;
            }
            let invalid = || {
                lines.error(
                    format!("the section {} has no valid format", quoted(name)),
                    "a line such as `%FORMAT(10I8)` must follow its `%FLAG`",
                )
            };
            if let Some(stated) = text.strip_prefix("%FORMAT") {
                format = Some(field_format(stated).ok_or_else(invalid)?);
                continue;
            }
            let FieldFormat { per_line, width, is_text } = format.ok_or_else(invalid)?;
            let length = lines.trimmed_width();
            if length > per_line * width || !is_text && !length.is_multiple_of(width) {
                return Err(lines.error(
                    format!("this line of {} does not have fields of {width} characters", quoted(name)),
                    "check that the file is complete, and that no editor has changed its spacing",
                ));
            }
            for start in (0..length).step_by(width) {
                let field = lines.columns(start..start + width);
                if is_text {
                    section.words.push(field.into());
                } else {
                    section.numbers.push(lines.real(field)?);
                }
            }
        }
        Ok(Self {
            file: path.display().to_string(),
            last_line: lines.number(),
            by_name: all.into_iter().collect(),
        })
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// `message` with the file and the line of a section, or with the last line if there is no such section.
    pub(super) fn located(&self, name: &str, message: impl AsRef<str>) -> String {
        let line = self.by_name.get(name).map_or(self.last_line, |section| section.line);
        format!("{}, line {}: {}", self.file, line.max(1), message.as_ref())
    }

    pub(super) fn error(&self, name: &str, message: impl AsRef<str>, help: &str) -> Diagnostic {
        Diagnostic::new(self.located(name, message), help)
    }

    fn section(&self, name: &str) -> Result<&Section, Diagnostic> {
        self.by_name.get(name).ok_or_else(|| {
            self.error(name, format!("the file ends without a section `{name}`"), "check that it is complete")
        })
    }

    fn with_length<'a, T>(&self, name: &str, items: &'a [T], count: usize) -> Result<&'a [T], Diagnostic> {
        if items.len() == count {
            return Ok(items);
        }
        let message = format!(
            "the section `{name}` has {}, but should have {}",
            counted(items.len() as u64, "value"),
            grouped(count as u64)
        );
        Err(self.error(name, message, "check that the file is complete"))
    }

    /// The numbers of a section, however many.
    pub(super) fn all_numbers(&self, name: &str) -> Result<&[f64], Diagnostic> {
        Ok(&self.section(name)?.numbers)
    }

    pub(super) fn numbers(&self, name: &str, count: usize) -> Result<&[f64], Diagnostic> {
        self.with_length(name, self.all_numbers(name)?, count)
    }

    pub(super) fn optional_numbers(&self, name: &str, count: usize) -> Result<Option<&[f64]>, Diagnostic> {
        self.has(name).then(|| self.numbers(name, count)).transpose()
    }

    pub(super) fn words(&self, name: &str, count: usize) -> Result<&[String], Diagnostic> {
        self.with_length(name, &self.section(name)?.words, count)
    }

    /// One number of a section, as a count. It must fit in 32 bits, so that products of two cannot overflow.
    pub(super) fn count(&self, name: &str, position: usize) -> Result<usize, Diagnostic> {
        let number = self.all_numbers(name)?.get(position).filter(|number| (0.0..2e9).contains(*number));
        number.map(|&number| number as usize).ok_or_else(|| {
            self.error(
                name,
                format!("the section `{name}` is too short, or has a count that is out of range"),
                "check that the file is complete",
            )
        })
    }

    /// Turns a `number` of the section `name`, which counts from 1, into an index below `count`.
    pub(super) fn index(&self, name: &str, number: f64, count: usize) -> Result<usize, Diagnostic> {
        if number.fract() == 0.0 && (1.0..=count as f64).contains(&number) {
            return Ok(number as usize - 1);
        }
        Err(self.error(
            name,
            format!("the section `{name}` refers to item {number} of a list of {count}"),
            "the file is damaged: write it again",
        ))
    }
}
