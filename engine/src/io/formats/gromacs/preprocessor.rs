//! The preprocessor of GROMACS topologies: `#include`, `#define`, `#undef`, `#ifdef`, `#ifndef`, `#else`,
//! `#endif` and `#error`. It also drops `;` comments, and joins lines that end in a backslash.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::base::diagnostic::Diagnostic;
use crate::base::text::{bytes, quoted};
use crate::io::formats::lines::{LineReader, parse_real};

/// How deeply includes may nest, and macros within macros.
const MAX_DEPTH: usize = 32;
const MAX_INCLUDES: usize = 10_000;
/// The most text that is read or that macros expand to, over all files.
const MAX_BYTES: usize = 256_000_000;
/// The most that one line may grow by its macros.
const MAX_LINE_BYTES: usize = 1 << 20;
/// While this macro is defined, impropers have their atoms in the order that AMBER's LEaP gives them.
const LEAP_ORDER: &str = "_FF_AMBER_LEAP_ATOM_REORDERING";

/// A line that is not empty, without its comment and with its macros replaced.
pub(super) struct Line {
    pub text: String,
    file: Rc<str>,
    number: u64,
    pub has_leap_order: bool,
}

impl Line {
    pub(super) fn words(&self) -> Vec<&str> {
        self.text.split_whitespace().collect()
    }

    pub(super) fn located(&self, message: impl AsRef<str>) -> String {
        format!("{}, line {}: {}", self.file, self.number, message.as_ref())
    }

    pub(super) fn error(&self, message: impl AsRef<str>, help: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.located(message), help)
    }

    pub(super) fn real(&self, word: &str) -> Result<f64, Diagnostic> {
        parse_real(word).ok_or_else(|| {
            self.error(
                format!("{} is not a number", quoted(word)),
                "correct it; if it is a macro, define it before this line",
            )
        })
    }

    pub(super) fn reals(&self, words: &[&str]) -> Result<Vec<f64>, Diagnostic> {
        words.iter().map(|word| self.real(word)).collect()
    }

    pub(super) fn integer<T: std::str::FromStr>(&self, word: &str, what: &str) -> Result<T, Diagnostic> {
        word.parse()
            .map_err(|_| self.error(format!("{} is not {what}", quoted(word)), "write a whole number here"))
    }

    /// The error for a line that lacks columns. `columns` says what it should have.
    pub(super) fn too_short(&self, columns: &str) -> Diagnostic {
        self.error("this line has too few columns", format!("it needs {columns}"))
    }
}

#[derive(Default)]
pub(super) struct Preprocessed {
    pub lines: Vec<Line>,
    macros: HashMap<String, String>,
    /// The macros from the scene that no directive or line has named so far.
    unused: std::cell::RefCell<Vec<String>>,
    has_conditionals: bool,
    /// The files that are being read, the outermost first.
    open_files: Vec<PathBuf>,
    includes: usize,
    bytes: usize,
}

/// An `#ifdef` or `#ifndef` that has not ended yet.
struct Conditional {
    opening: Line,
    is_taken: bool,
    /// Whether the conditionals around it are all taken.
    is_reached: bool,
}

/// The folders that hold GROMACS's force fields: those in `GMXLIB`, and then those of an installed GROMACS.
fn library_folders() -> Vec<PathBuf> {
    let listed =
        |name| env::var_os(name).map(|list| env::split_paths(&list).collect::<Vec<_>>()).unwrap_or_default();
    let installed = listed("PATH").into_iter().map(|folder| folder.join("../share/gromacs/top"));
    listed("GMXLIB")
        .into_iter()
        .chain(listed("GMXDATA").into_iter().map(|folder| folder.join("top")))
        .chain(installed)
        .collect()
}

impl Preprocessed {
    /// `defines` are macros, as `NAME` or `NAME=VALUE`, with or without `-D` before them.
    pub(super) fn read(path: &Path, defines: &[&str]) -> Result<Self, Diagnostic> {
        let mut this = Self::default();
        for define in defines.iter().flat_map(|define| define.split_whitespace()) {
            let define = define.strip_prefix("-D").unwrap_or(define);
            let (name, value) = define.split_once('=').unwrap_or((define, ""));
            this.macros.insert(name.into(), value.into());
            this.unused.get_mut().extend((name != LEAP_ORDER).then(|| name.into()));
        }
        this.read_file(path).map(|()| this)
    }

    /// The scene's macros that had no effect. A topology without conditionals may have been preprocessed with
    /// them.
    pub(super) fn unused_macros(&self) -> Vec<String> {
        if self.has_conditionals { self.unused.borrow().clone() } else { Vec::new() }
    }

    /// A topology with the same meaning that includes nothing, or `None` if the file is one already.
    pub(super) fn self_contained_text(&self) -> Option<String> {
        let mut text = String::new();
        let mut has_leap_order = false;
        for line in self.lines.iter().take_while(|_| self.includes > 0) {
            if std::mem::replace(&mut has_leap_order, line.has_leap_order) != line.has_leap_order {
                text += &format!("#{} {LEAP_ORDER}\n", if has_leap_order { "define" } else { "undef" });
            }
            text.extend([&line.text, "\n"]);
        }
        (self.includes > 0).then_some(text)
    }

    fn read_file(&mut self, path: &Path) -> Result<(), Diagnostic> {
        let mut reader = LineReader::open(path)?;
        let file: Rc<str> = path.display().to_string().into();
        self.open_files.push(path.canonicalize().unwrap_or_else(|_| path.into()));
        let mut conditionals: Vec<Conditional> = Vec::new();
        while reader.advance()? {
            let mut line = Line {
                text: reader.text().into(),
                file: file.clone(),
                number: reader.number(),
                has_leap_order: self.macros.contains_key(LEAP_ORDER),
            };
            while line.text.ends_with('\\') && line.text.len() < MAX_BYTES && reader.advance()? {
                line.text.pop();
                line.text.extend([" ", reader.text()]);
            }
            self.count_bytes(&line, line.text.len() + 1)?;
            line.text.truncate(line.text.split(';').next().unwrap_or("").trim_end().len());
            let is_active = conditionals.last().is_none_or(|last| last.is_reached && last.is_taken);
            if line.text.starts_with('#') {
                self.directive(line, path, is_active, &mut conditionals)?;
            } else if is_active && !line.text.is_empty() {
                let mut text = String::new();
                self.expand(&line, &line.text, 0, &mut text)?;
                self.count_bytes(&line, text.len().saturating_sub(line.text.len()))?;
                self.lines
                    .extend((!text.trim().is_empty()).then(|| Line { text: text.trim().into(), ..line }));
            }
        }
        self.open_files.pop();
        conditionals.pop().map_or(Ok(()), |open| {
            Err(open
                .opening
                .error("this conditional has no `#endif`", "add one, or check that the file is complete"))
        })
    }

    fn count_bytes(&mut self, line: &Line, count: usize) -> Result<(), Diagnostic> {
        self.bytes += count;
        if self.bytes > MAX_BYTES {
            return Err(line.error(
                format!(
                    "with its includes and macros, the topology is longer than {}",
                    bytes(MAX_BYTES as f64)
                ),
                "define each kind of molecule once, and give its number in [ molecules ]",
            ));
        }
        Ok(())
    }

    fn directive(
        &mut self,
        line: Line,
        path: &Path,
        is_active: bool,
        conditionals: &mut Vec<Conditional>,
    ) -> Result<(), Diagnostic> {
        let text = line.text[1..].trim_start();
        let (directive, rest) =
            text.split_at(text.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(text.len()));
        let (name, value) = rest.trim().split_once(char::is_whitespace).unwrap_or((rest.trim(), ""));
        let unmatched = || line.error(format!("this `#{directive}` follows no `#ifdef`"), "remove it");
        match directive {
            "ifdef" | "ifndef" => {
                self.has_conditionals = true;
                self.unused.get_mut().retain(|own| own != name);
                let is_taken = self.macros.contains_key(name) == (directive == "ifdef");
                conditionals.push(Conditional { opening: line, is_taken, is_reached: is_active });
            }
            "else" => conditionals.last_mut().ok_or_else(unmatched)?.is_taken ^= true,
            "endif" => _ = conditionals.pop().ok_or_else(unmatched)?,
            "define" | "undef" | "include" | "error" if !is_active => {}
            "define" => _ = self.macros.insert(name.into(), value.trim().into()),
            "undef" => _ = self.macros.remove(name),
            "include" => self.include(&line, path, rest.trim().trim_matches(['"', '<', '>']))?,
            "error" => {
                return Err(line.error(
                    format!("the topology stops itself: {}", quoted(rest.trim())),
                    "check `import.define`",
                ));
            }
            _ => return Err(line.error(
                format!("{} is not a directive of GROMACS topologies", quoted(&format!("#{directive}"))),
                "use #include, #define, #undef, #ifdef, #ifndef, #else or #endif; a comment starts with `;`",
            )),
        }
        Ok(())
    }

    fn include(&mut self, line: &Line, including: &Path, name: &str) -> Result<(), Diagnostic> {
        let own_folders =
            [including, &self.open_files[0]].map(|file| file.parent().unwrap_or(Path::new("")).to_owned());
        let mut candidates = own_folders.into_iter().chain(library_folders()).map(|folder| folder.join(name));
        let path = candidates.find(|path| path.is_file()).ok_or_else(|| {
            line.error(
                format!("the included file {} cannot be found", quoted(name)),
                "put it beside the topology, or set the variable GMXLIB to the folder that \
                 holds the force fields, such as GROMACS's share/gromacs/top",
            )
        })?;
        self.includes += 1;
        // A file may include itself under a guard, so only a cycle that does not end is an error.
        if self.open_files.len() >= MAX_DEPTH || self.includes > MAX_INCLUDES {
            let is_cycle = path.canonicalize().is_ok_and(|path| self.open_files.contains(&path));
            return Err(match is_cycle {
                true => line.error(
                    format!("{} includes itself, directly or through other files", quoted(name)),
                    "remove an `#include` to break the cycle",
                ),
                false => line.error(
                    "there are too many includes",
                    format!("use at most {MAX_INCLUDES}, nested at most {MAX_DEPTH} deep"),
                ),
            });
        }
        self.read_file(&path)
    }

    /// Appends `text` to `out`, with each word that names a macro replaced. A macro without a value is only a
    /// flag, and stays as it is.
    fn expand(&self, line: &Line, text: &str, depth: usize, out: &mut String) -> Result<(), Diagnostic> {
        let is_separator = |c: char| !c.is_alphanumeric() && c != '_';
        for piece in text.split_inclusive(is_separator) {
            let word = piece.trim_end_matches(is_separator);
            if self.macros.contains_key(word) {
                self.unused.borrow_mut().retain(|own| own != word);
            }
            match self.macros.get(word).filter(|value| !value.is_empty()) {
                Some(_) if depth >= MAX_DEPTH || out.len() > MAX_LINE_BYTES => {
                    return Err(line.error(
                        format!(
                            "the macro {} expands without end, or to over {}",
                            quoted(word),
                            bytes(MAX_LINE_BYTES as f64)
                        ),
                        "define it without itself",
                    ));
                }
                Some(value) => self.expand(line, value, depth + 1, out)?,
                None => out.push_str(word),
            }
            out.push_str(&piece[word.len()..]);
        }
        Ok(())
    }
}
