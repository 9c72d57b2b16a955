//! Reads a text file line by line, and words mistakes with the file's name and the line.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use glam::DVec3;

use crate::files::open_file;
use crate::units::Mistake;
use crate::words::quoted;

const LONGEST_LINE: u64 = 1 << 20;

/// The file as UTF-8, whatever its byte-order mark says that it is.
pub(crate) fn open_text(path: &Path) -> Result<Box<dyn Read>, Mistake> {
    Ok(Box::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(open_file(path)?)))
}

pub(super) struct Lines {
    name: String,
    reader: BufReader<Box<dyn Read>>,
    bytes: Vec<u8>,
    text: String,
    number: u64,
    /// Of the text so far.
    offset: u64,
}

impl Lines {
    pub(super) fn open(path: &Path) -> Result<Self, Mistake> {
        Self::open_at(path, (0, 0))
    }

    /// Goes on from a [`Self::mark`].
    pub(super) fn open_at(path: &Path, (offset, number): (u64, u64)) -> Result<Self, Mistake> {
        let unreadable =
            |error| (format!("cannot read {}: {error}", path.display()), "check the file".to_string());
        let (mut file, mut first) = (open_file(path)?, [0]);
        // Behind a byte-order mark, the text's offsets are not the file's.
        let source: Box<dyn Read> =
            if offset > 0 && file.read_exact(&mut first).is_ok() && first[0].is_ascii() {
                file.seek(SeekFrom::Start(offset)).map_err(unreadable)?;
                Box::new(file)
            } else {
                let mut text = open_text(path)?;
                std::io::copy(&mut (&mut text).take(offset), &mut std::io::sink()).map_err(unreadable)?;
                text
            };
        let (name, reader) = (path.display().to_string(), BufReader::with_capacity(1 << 16, source));
        Ok(Self { name, reader, bytes: Vec::new(), text: String::new(), number, offset })
    }

    /// Where the next line starts.
    pub(super) fn mark(&self) -> (u64, u64) {
        (self.offset, self.number)
    }

    /// Moves to the next line. False at the end of the file.
    pub(super) fn advance(&mut self) -> Result<bool, Mistake> {
        self.bytes.clear();
        let read = (&mut self.reader).take(LONGEST_LINE).read_until(b'\n', &mut self.bytes);
        let length = read.map_err(|error| self.mistake(error.to_string(), "check the file"))?;
        self.number += u64::from(length > 0);
        self.offset += length as u64;
        self.text.clear();
        self.text.push_str(String::from_utf8_lossy(&self.bytes).trim());
        if length as u64 == LONGEST_LINE || self.bytes.contains(&0) {
            return Err(self.mistake(
                "this is not a line of text",
                "if the file is compressed, unpack it; save it as UTF-8",
            ));
        }
        if self.text.contains('\r') {
            return Err(self.mistake(
                "its lines end in carriage returns alone",
                "save it with Unix or Windows line ends",
            ));
        }
        Ok(length > 0)
    }

    /// Moves to the next line that has anything before a `#`.
    pub(super) fn advance_to_content(&mut self) -> Result<bool, Mistake> {
        while self.advance()? {
            if !self.content().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    /// The text in a range of columns, counted from 0.
    pub(super) fn columns(&self, range: Range<usize>) -> &str {
        let part = self.bytes.get(range.start..range.end.min(self.bytes.len())).unwrap_or_default();
        std::str::from_utf8(part).unwrap_or("\u{fffd}").trim()
    }

    /// Three numbers of a fixed width, from a column on.
    pub(super) fn fixed_vector(&self, first: usize, width: usize) -> Result<DVec3, Mistake> {
        let words = [0, 1, 2].map(|k| self.columns(first + k * width..first + (k + 1) * width));
        self.vector(&words).map_err(|(message, _)| {
            (message, format!("three numbers of {width} characters each belong from column {} on; tabs do not count as spaces", first + 1))
        })
    }

    /// The line without its comment.
    pub(super) fn content(&self) -> &str {
        self.text.split('#').next().unwrap_or("").trim_end()
    }

    pub(super) fn number(&self) -> u64 {
        self.number
    }

    pub(super) fn mistake(&self, message: impl AsRef<str>, help: impl Into<String>) -> Mistake {
        (format!("{}, line {}: {}", self.name, self.number.max(1), message.as_ref()), help.into())
    }

    /// A mistake that belongs to no one line.
    pub(super) fn mistake_in_file(&self, message: impl AsRef<str>, help: impl Into<String>) -> Mistake {
        (format!("{}: {}", self.name, message.as_ref()), help.into())
    }

    pub(super) fn real(&self, word: &str) -> Result<f64, Mistake> {
        // Fortran writes 1.5D+00.
        let value = word.parse::<f64>().or_else(|_| word.replace(['D', 'd'], "e").parse());
        let help =
            if word.contains(',') { "use a decimal point, and spaces between numbers" } else { "correct it" };
        value
            .ok()
            .filter(|value| value.is_finite())
            .ok_or_else(|| self.mistake(format!("{} is not a finite number", quoted(word)), help))
    }

    pub(super) fn vector(&self, words: &[&str]) -> Result<DVec3, Mistake> {
        Ok(DVec3::new(self.real(words[0])?, self.real(words[1])?, self.real(words[2])?))
    }

    pub(super) fn whole<T: std::str::FromStr>(&self, word: &str, what: &str) -> Result<T, Mistake> {
        word.parse().map_err(|_| {
            self.mistake(format!("{} is not {what}", quoted(word)), "a whole number belongs here")
        })
    }

    pub(super) fn image(&self, words: &[&str]) -> Result<[i32; 3], Mistake> {
        let flag = |k: usize| self.whole(words[k], "an image flag");
        Ok([flag(0)?, flag(1)?, flag(2)?])
    }
}
