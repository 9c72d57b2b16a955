//! Reads a text file line by line, parses its numbers, and makes errors that name the file and the line.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use glam::DVec3;

use super::text::{decode, open_text, read_error};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::quoted;
use crate::io::files::open_file;

const MAX_LINE_BYTES: u64 = 1 << 20;

/// Parses a finite number. Accepts Fortran's exponent (`1.5D+00`) and the Unicode minus sign.
pub(super) fn parse_real(word: &str) -> Option<f64> {
    let value = word.parse::<f64>().or_else(|_| word.replace(['D', 'd'], "e").replace('−', "-").parse());
    value.ok().filter(|value| value.is_finite())
}

/// A position between two lines of a text.
#[derive(Clone, Copy, Default)]
pub(super) struct LinePosition {
    /// The number of bytes of decoded text before it.
    pub offset: u64,
    /// The number of lines before it.
    lines: u64,
}

/// A cursor over the lines of a text file. It starts before the first line.
pub(super) struct LineReader {
    /// The file's name, for messages.
    name: String,
    reader: BufReader<Box<dyn Read>>,
    /// The current line, untrimmed.
    line: String,
    /// The byte range of `line` without leading and trailing whitespace.
    trimmed: Range<usize>,
    /// The end of the current line.
    position: LinePosition,
}

impl LineReader {
    pub(super) fn open(path: &Path) -> Result<Self, Diagnostic> {
        Ok(Self::new(path, Box::new(open_text(path)?), LinePosition::default()))
    }

    /// Continues from a position in the text of `path`. The text is read from `plain`, which holds it as
    /// uncompressed UTF-8 and may be the same file; messages name `path`.
    pub(super) fn open_at(path: &Path, plain: &Path, start: LinePosition) -> Result<Self, Diagnostic> {
        let mut file = open_file(plain)?;
        file.seek(SeekFrom::Start(start.offset)).map_err(|error| read_error(path.display(), &error))?;
        Ok(Self::new(path, Box::new(decode(file)), start))
    }

    fn new(path: &Path, text: Box<dyn Read>, position: LinePosition) -> Self {
        let reader = BufReader::with_capacity(1 << 16, text);
        Self { name: path.display().to_string(), reader, line: String::new(), trimmed: 0..0, position }
    }

    /// The position at which the next line starts.
    pub(super) fn position(&self) -> LinePosition {
        self.position
    }

    /// Moves to the next line. Returns false at the end of the file.
    pub(super) fn advance(&mut self) -> Result<bool, Diagnostic> {
        self.line.clear();
        self.trimmed = 0..0;
        let read = (&mut self.reader).take(MAX_LINE_BYTES).read_line(&mut self.line);
        let length = read.map_err(|error| read_error(&self.name, &error))?;
        self.position.lines += u64::from(length > 0);
        self.position.offset += length as u64;
        let start = length - self.line.trim_start().len();
        self.trimmed = start..start + self.line.trim().len();
        if length as u64 == MAX_LINE_BYTES || self.line.contains('\0') {
            return Err(self.error(
                "this is not a line of text",
                "save it as UTF-8; the name of a compressed file must end in .gz, .bz2 or .xz",
            ));
        }
        if self.text().contains('\r') {
            return Err(self
                .error("the lines end in carriage returns alone", "save it with Unix or Windows line ends"));
        }
        Ok(length > 0)
    }

    /// Moves to the next line that is neither blank nor only a `#` comment. Returns false at the end.
    pub(super) fn advance_to_content(&mut self) -> Result<bool, Diagnostic> {
        while self.advance()? {
            if !self.content().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The current line, trimmed.
    pub(super) fn text(&self) -> &str {
        &self.line[self.trimmed.clone()]
    }

    /// The number of characters in the current line, up to its last that is not a space.
    pub(super) fn trimmed_width(&self) -> usize {
        self.line.trim_end().chars().count()
    }

    /// The trimmed text in a range of character columns, counted from 0.
    pub(super) fn columns(&self, range: Range<usize>) -> &str {
        let end = self.line.len();
        let is_ascii = self.line.is_ascii();
        let offset = |column: usize| match is_ascii {
            true => column.min(end),
            false => self.line.char_indices().nth(column).map_or(end, |(at, _)| at),
        };
        self.line[offset(range.start)..offset(range.end)].trim()
    }

    /// Parses three adjacent fields of `width` characters each, starting at the column `first`.
    pub(super) fn fixed_vector(&self, first: usize, width: usize) -> Result<DVec3, Diagnostic> {
        let words = [0, 1, 2].map(|k| self.columns(first + k * width..first + (k + 1) * width));
        self.vector(&words).map_err(|Diagnostic { message, .. }| {
            let column = first + 1;
            let help =
                format!("write three numbers of {width} characters each from column {column}, without tabs");
            if words[2].is_empty() {
                self.error(
                    "this line ends before its three numbers do",
                    format!("check that the file is complete, and {help}"),
                )
            } else {
                Diagnostic::new(message, help)
            }
        })
    }

    /// The current line without its `#` comment.
    pub(super) fn content(&self) -> &str {
        self.text().split('#').next().unwrap_or("").trim_end()
    }

    /// The number of the current line, counted from 1.
    pub(super) fn number(&self) -> u64 {
        self.position.lines
    }

    /// An error that names the file and the current line.
    pub(super) fn error(&self, message: impl AsRef<str>, help: impl Into<String>) -> Diagnostic {
        Diagnostic::new(
            format!("{}, line {}: {}", self.name, self.position.lines.max(1), message.as_ref()),
            help,
        )
    }

    /// The same error, with the file's name.
    pub(super) fn in_file(&self, diagnostic: Diagnostic) -> Diagnostic {
        self.file_error(diagnostic.message, diagnostic.help)
    }

    /// An error that names the file but no line.
    pub(super) fn file_error(&self, message: impl AsRef<str>, help: impl Into<String>) -> Diagnostic {
        Diagnostic::new(format!("{}: {}", self.name, message.as_ref()), help)
    }

    pub(super) fn real(&self, word: &str) -> Result<f64, Diagnostic> {
        let help =
            if word.contains(',') { "use a decimal point, and spaces between numbers" } else { "correct it" };
        parse_real(word).ok_or_else(|| self.error(format!("{} is not a finite number", quoted(word)), help))
    }

    pub(super) fn vector(&self, words: &[&str]) -> Result<DVec3, Diagnostic> {
        Ok(DVec3::new(self.real(words[0])?, self.real(words[1])?, self.real(words[2])?))
    }

    /// Parses an integer. `what` describes it in the error, as in "an atom's id".
    pub(super) fn integer<T: std::str::FromStr>(&self, word: &str, what: &str) -> Result<T, Diagnostic> {
        word.parse()
            .map_err(|_| self.error(format!("{} is not {what}", quoted(word)), "write an integer here"))
    }

    pub(super) fn image_flags(&self, words: &[&str]) -> Result<[i32; 3], Diagnostic> {
        let flag = |k: usize| self.integer(words[k], "an image flag");
        Ok([flag(0)?, flag(1)?, flag(2)?])
    }
}
