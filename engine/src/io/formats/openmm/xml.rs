//! An XML document as a tree of elements or one element at a time, with errors that name the file and the line.

use std::io::{BufReader, Read};
use std::path::Path;

use glam::DVec3;
use quick_xml::Reader;
use quick_xml::events::Event;
use quick_xml::events::attributes::Attributes;

use crate::base::diagnostic::Diagnostic;
use crate::base::text::quoted;
use crate::io::formats::force_field::are_distinct;
use crate::io::formats::lines::parse_real;
use crate::io::formats::text::{open_text, read_error};

/// How deeply elements may nest. A `System` has seven levels.
const MAX_DEPTH: usize = 32;

pub(super) struct Document {
    file: String,
    text: String,
    /// The number of lines before `text`, if that is a single tag.
    lines_before: usize,
}

pub(super) struct Element<'a> {
    document: &'a Document,
    /// The name and the attributes. It is a part of the document's text.
    tag: &'a str,
    pub children: Vec<Element<'a>>,
}

impl Document {
    pub(super) fn read(path: &Path) -> Result<Self, Diagnostic> {
        let mut text = String::new();
        open_text(path)?.read_to_string(&mut text).map_err(|error| read_error(path.display(), &error))?;
        Ok(Self { file: path.display().to_string(), text, lines_before: 0 })
    }

    fn located(&self, offset: usize, message: &str) -> String {
        let line =
            1 + self.lines_before + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        format!("{}, line {line}: {message}", self.file)
    }

    fn invalid(&self, offset: usize, cause: &str) -> Diagnostic {
        Diagnostic::new(
            self.located(offset, &format!("this is not complete and valid XML: {cause}")),
            "check that the file is complete",
        )
    }

    /// The outermost element, which must have this name.
    pub(super) fn root(&self, name: &str, help: &str) -> Result<Element<'_>, Diagnostic> {
        let mut reader = Reader::from_str(&self.text);
        let mut open: Vec<Element> = Vec::new();
        loop {
            let event = reader.read_event();
            let end = reader.buffer_position() as usize;
            let invalid = |cause: &str| self.invalid(end, cause);
            // A tag's content ends before its `>` or `/>`.
            let element = |length: usize, closing: usize| Element {
                document: self,
                tag: self.text.get(end - closing - length..end - closing).unwrap_or(""),
                children: Vec::new(),
            };
            let complete = match event.map_err(|error| invalid(&error.to_string()))? {
                Event::Start(_) if open.len() == MAX_DEPTH => {
                    return Err(invalid(&too_deep()));
                }
                Event::Start(tag) => {
                    open.push(element(tag.len(), 1));
                    continue;
                }
                Event::Empty(tag) => element(tag.len(), 2),
                Event::End(_) => open.pop().ok_or_else(|| invalid("an element ends that has not begun"))?,
                Event::Eof => return Err(invalid("the file ends early")),
                _ => continue,
            };
            match open.last_mut() {
                Some(parent) => parent.children.push(complete),
                None => return complete.expect_root(name, help).map(|()| complete),
            }
        }
    }
}

fn too_deep() -> String {
    format!("its elements nest more than {MAX_DEPTH} deep")
}

/// Reads a file without keeping it. `visit` gets the names of an element's parents, and the element without its children.
pub(super) fn for_each_element(
    path: &Path,
    mut visit: impl FnMut(&[String], &Element) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let mut reader = Reader::from_reader(BufReader::new(open_text(path)?));
    let mut document = Document { file: path.display().to_string(), text: String::new(), lines_before: 0 };
    let (mut bytes, mut parents) = (Vec::new(), Vec::new());
    loop {
        document.lines_before += bytes.drain(..).filter(|&byte| byte == b'\n').count();
        let invalid = |cause: &str| document.invalid(0, cause);
        let (tag, has_children) = match reader.read_event_into(&mut bytes) {
            Err(quick_xml::Error::Io(error)) => return Err(read_error(path.display(), &error)),
            Err(error) => return Err(invalid(&error.to_string())),
            Ok(Event::Eof) => return Err(invalid("the file ends early")),
            Ok(Event::Start(_)) if parents.len() == MAX_DEPTH => return Err(invalid(&too_deep())),
            Ok(Event::Start(tag)) => (tag, true),
            Ok(Event::Empty(tag)) => (tag, false),
            Ok(Event::End(_)) if parents.pop().is_some() && parents.is_empty() => return Ok(()),
            Ok(_) => continue,
        };
        document.text = String::from_utf8_lossy(&tag).into_owned();
        let element = Element { document: &document, tag: &document.text, children: Vec::new() };
        visit(&parents, &element)?;
        parents.extend(has_children.then(|| element.name().to_owned()));
        if parents.is_empty() {
            return Ok(());
        }
    }
}

impl<'a> Element<'a> {
    pub(super) fn name(&self) -> &'a str {
        self.tag.split(|c: char| c.is_ascii_whitespace()).next().unwrap_or("")
    }

    pub(super) fn located(&self, message: impl AsRef<str>) -> String {
        let offset = (self.tag.as_ptr() as usize).saturating_sub(self.document.text.as_ptr() as usize);
        self.document.located(offset, message.as_ref())
    }

    pub(super) fn error(&self, message: impl AsRef<str>, help: &str) -> Diagnostic {
        Diagnostic::new(self.located(message), help)
    }

    /// Checks the name of the outermost element.
    pub(super) fn expect_root(&self, name: &str, help: &str) -> Result<(), Diagnostic> {
        if self.name() == name {
            return Ok(());
        }
        Err(self.error(format!("the file holds {}, not a `{name}`", quoted(self.name())), help))
    }

    /// The children of the child with this name. There are none if it is absent.
    pub(super) fn list(&self, name: &str) -> &[Self] {
        self.children.iter().find(|child| child.name() == name).map_or(&[], |child| &child.children)
    }

    pub(super) fn get(&self, name: &str) -> Option<&'a str> {
        let mut attributes = Attributes::new(self.tag, self.name().len());
        let found = attributes
            .with_checks(false)
            .map_while(Result::ok)
            .find(|attribute| attribute.key.as_ref() == name.as_bytes())?;
        match found.value {
            std::borrow::Cow::Borrowed(bytes) => std::str::from_utf8(bytes).ok(),
            std::borrow::Cow::Owned(_) => None,
        }
    }

    pub(super) fn number(&self, name: &str) -> Result<f64, Diagnostic> {
        self.get(name).and_then(parse_real).ok_or_else(|| {
            self.error(
                format!("this {} has no finite number `{name}`", quoted(self.name())),
                "write the file again with OpenMM's XmlSerializer",
            )
        })
    }

    /// Whether an attribute is present and not 0.
    pub(super) fn is_set(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| parse_real(value) != Some(0.0))
    }

    pub(super) fn vector(&self) -> Result<DVec3, Diagnostic> {
        Ok(DVec3::new(self.number("x")?, self.number("y")?, self.number("z")?))
    }

    /// An attribute that counts from 0 and is below `count`.
    pub(super) fn index(&self, name: &str, count: usize) -> Result<usize, Diagnostic> {
        match self.number(name)? {
            number if number.fract() == 0.0 && (0.0..count as f64).contains(&number) => Ok(number as usize),
            number => Err(self.error(
                format!("`{name}` is {number}, but must be a whole number below {count}"),
                "write the file again with OpenMM's XmlSerializer",
            )),
        }
    }

    /// The different particles `p1`, `p2` and so on, of `count` in all.
    pub(super) fn particles<const N: usize>(&self, count: usize) -> Result<[u32; N], Diagnostic> {
        self.named_particles(std::array::from_fn(|k| ["p1", "p2", "p3", "p4"][k]), count)
    }

    pub(super) fn named_particles<const N: usize>(
        &self,
        names: [&str; N],
        count: usize,
    ) -> Result<[u32; N], Diagnostic> {
        let mut particles = [0; N];
        for (particle, name) in particles.iter_mut().zip(names) {
            *particle = self.index(name, count)? as u32;
        }
        if are_distinct(&particles) {
            Ok(particles)
        } else {
            Err(self.error("this term names a particle twice", "correct it"))
        }
    }

    /// A custom force's energy expression, without spaces and without a final `;`.
    pub(super) fn expression(&self) -> String {
        self.get("energy").unwrap_or("").split_whitespace().collect::<String>().trim_end_matches(';').into()
    }

    /// The attribute under which a custom force's terms hold the parameter `name` of the list `list`.
    pub(super) fn parameter(&self, list: &str, name: &str) -> Result<String, Diagnostic> {
        let position = self.list(list).iter().position(|parameter| parameter.get("name") == Some(name));
        position.map(|position| format!("param{}", position + 1)).ok_or_else(|| self.unsupported())
    }

    /// The error for a force that Meniscus lacks.
    pub(super) fn unsupported(&self) -> Diagnostic {
        let energy =
            self.get("energy").map_or(String::new(), |energy| format!(" with the energy {}", quoted(energy)));
        self.error(
            format!("the force {}{energy} is not supported", quoted(self.get("type").unwrap_or(self.name()))),
            "create the System without it; restraints and an electric field go in the scene",
        )
    }
}
