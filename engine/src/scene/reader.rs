//! Typed access to the values of a scene, with unit conversion and range checks.
//!
//! A [`Section`] is a TOML table, and an [`Entry`] is one value in a table or a list. Both know their key.
//! A method that meets an invalid value records a diagnostic in the [`SceneReader`] and returns `None`.
//! So throughout `scene`, `None` usually means "invalid, and already reported". Callers read all their keys
//! before they apply `?`, so that one pass reports every error.

use std::cell::{Cell, OnceCell, RefCell};
use std::path::PathBuf;

use glam::DVec3;
use toml_edit::{Item, TableLike};

use super::Scene;
use super::joint_check::JointCheck;
use crate::base::diagnostic::{Diagnostic, Key};
use crate::base::text::{closest, counted, quoted, significant, suggestion};
use crate::base::units::{Dimension, Quantity, QuantityKind, Units, split_number};
use crate::io::input::InputFile;
use crate::ranks::Ranks;

/// Limits on the magnitude of a quantity in internal units, which keep products within the range of `f32`.
pub(super) const MAX_MAGNITUDE: f64 = 1e12;
const MIN_MAGNITUDE: f64 = 1e-9;
const MAX_DIAGNOSTICS: usize = 100;

/// The signs that a quantity may have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sign {
    Any,
    Positive,
    NotNegative,
}

/// The state of one pass over a scene.
pub(super) struct SceneReader<'a> {
    scene: &'a Scene,
    /// The scene's unit system. It must be set before any quantity is read.
    pub units: Cell<Units>,
    /// 2 or 3. It must be set before any vector is read.
    pub dimensions: Cell<usize>,
    pub diagnostics: RefCell<Vec<Diagnostic>>,
    /// Warnings and remarks for the user, which do not stop the run.
    pub notes: RefCell<Vec<String>>,
    /// The input files that the scene names.
    pub inputs: RefCell<Vec<InputFile>>,
    pub joint_check: JointCheck,
    /// Set if the atoms did not fit in memory, so that all selections are empty.
    pub memory_shortage: OnceCell<Diagnostic>,
    /// Keys that were suggested as corrections of unknown keys. They are not also reported as missing.
    misspelled: RefCell<Vec<Key>>,
}

/// A value in the scene, with its key.
#[derive(Clone)]
pub(super) struct Entry<'a> {
    pub reader: &'a SceneReader<'a>,
    pub key: Key,
    item: &'a Item,
}

/// A table in the scene, with its key. A table that the scene omits behaves as an empty one.
#[derive(Clone)]
pub(super) struct Section<'a> {
    pub reader: &'a SceneReader<'a>,
    pub key: Key,
    table: Option<&'a dyn TableLike>,
}

impl<'a> SceneReader<'a> {
    pub(super) fn new(scene: &'a Scene) -> Self {
        Self {
            scene,
            units: Cell::new(Units::Physical),
            dimensions: Cell::new(3),
            diagnostics: RefCell::default(),
            notes: RefCell::default(),
            inputs: RefCell::default(),
            joint_check: JointCheck::default(),
            memory_shortage: OnceCell::new(),
            misspelled: RefCell::default(),
        }
    }

    pub(super) fn root(&'a self) -> Entry<'a> {
        Entry { reader: self, key: Key::default(), item: self.scene.document.as_item() }
    }

    /// Whether the scene belongs to a run started by version 0.1.0, to which later rules do not apply.
    pub(super) fn is_from_first_release(&self) -> bool {
        self.scene.is_from_first_release
    }

    /// See [`JointCheck::meet`].
    pub(super) fn meet_ranks(&self) -> Option<&Ranks> {
        self.joint_check.meet(self.diagnostics.borrow().len(), &self.inputs.borrow())
    }

    /// Records an error, and returns `None` for the caller to pass on.
    pub(super) fn report<T>(&self, diagnostic: Diagnostic) -> Option<T> {
        let mut diagnostics = self.diagnostics.borrow_mut();
        if diagnostics.len() < MAX_DIAGNOSTICS && !diagnostics.contains(&diagnostic) {
            diagnostics.push(diagnostic);
        }
        None
    }

    /// Reports that `key` is missing, unless a misspelling of it has been reported.
    pub(super) fn report_missing<T>(&self, key: Key, message: String, help: impl Into<String>) -> Option<T> {
        let misspelled = self.misspelled.borrow().iter().any(|meant| key.0.starts_with(&meant.0));
        if misspelled { None } else { self.report(key.diagnostic(message, help)) }
    }

    /// Records a warning or a remark, unless the same one has been recorded.
    pub(super) fn note(&self, note: String) {
        let mut notes = self.notes.borrow_mut();
        if !notes.contains(&note) && notes.len() < MAX_DIAGNOSTICS {
            notes.push(note);
        }
    }
}

impl<'a> Section<'a> {
    pub(super) fn get(&self, name: &str) -> Option<Entry<'a>> {
        Some(Entry { reader: self.reader, key: self.key.join(name), item: self.table?.get(name)? })
    }

    /// Returns a required key, or reports that it is missing.
    pub(super) fn require(&self, name: &str, help: &str) -> Option<Entry<'a>> {
        let table_name =
            if self.key.0.is_empty() { "the scene".into() } else { quoted(&self.key.to_string()) };
        self.get(name).or_else(|| {
            self.reader.report_missing(self.key.join(name), format!("{table_name} has no `{name}`"), help)
        })
    }

    /// Reads an optional key. Returns `Some(None)` if it is absent, and `None` if it is invalid.
    pub(super) fn optional<T>(
        &self,
        name: &str,
        read: impl FnOnce(&Entry<'a>) -> Option<T>,
    ) -> Option<Option<T>> {
        self.get(name).map_or(Some(None), |entry| read(&entry).map(Some))
    }

    /// Reads an optional boolean, which is false by default.
    pub(super) fn flag(&self, name: &str) -> bool {
        self.get(name).and_then(|entry| entry.flag()).unwrap_or(false)
    }

    /// Returns an optional subtable, empty if it is absent. Its keys that are not in `known` are reported.
    pub(super) fn section(&self, name: &str, known: &[&str]) -> Section<'a> {
        let found = self.get(name).and_then(|entry| entry.section(known));
        found.unwrap_or(Section { reader: self.reader, key: self.key.join(name), table: None })
    }

    /// Returns an empty table at `key`, to stand in for one that the scene does not have.
    pub(super) fn empty_section(&self, key: Key) -> Section<'a> {
        Section { reader: self.reader, key, table: None }
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&'a str, Entry<'a>)> {
        let entry = |(name, item)| (name, Entry { reader: self.reader, key: self.key.join(name), item });
        self.table.into_iter().flat_map(|table| table.iter()).map(entry)
    }

    /// The first `limit` entries. If there are more, that is reported as an error.
    pub(super) fn at_most(&self, limit: usize) -> impl Iterator<Item = (&'a str, Entry<'a>)> {
        if let Some((_, entry)) = self.entries().nth(limit) {
            entry.reject_key(
                format!("`{}` has more than {limit} entries", self.key),
                format!("use at most {limit}"),
            );
        }
        self.entries().take(limit)
    }

    /// Returns the first of the mutually exclusive keys `names` that is present, and reports any others.
    pub(super) fn at_most_one_of(&self, names: &[&'static str]) -> Option<(&'static str, Entry<'a>)> {
        let mut given = names.iter().filter_map(|&name| Some((name, self.get(name)?)));
        let first = given.next()?;
        given.for_each(|(name, entry)| {
            entry.reject_key(format!("`{name}` cannot be combined with `{}`", first.0), "keep one of them")
        });
        Some(first)
    }

    /// Reports each of `names` that is present. `when` completes the message "`name` has no meaning …".
    pub(super) fn forbid(&self, names: &[&str], when: &str) {
        for (name, entry) in names.iter().filter_map(|name| Some((name, self.get(name)?))) {
            entry.reject_key(format!("`{name}` has no meaning {when}"), "remove it");
        }
    }
}

impl<'a> Entry<'a> {
    /// Reports an error in this value, and returns `None`.
    pub(super) fn reject<T>(&self, message: impl Into<String>, help: impl Into<String>) -> Option<T> {
        self.reader.report(self.key.diagnostic(message, help))
    }

    /// Reports an error that points at the key's name rather than at its value.
    pub(super) fn reject_key(&self, message: impl Into<String>, help: impl Into<String>) {
        self.reader.report::<()>(Diagnostic { in_name: true, ..self.key.diagnostic(message, help) });
    }

    /// Unwraps `result`, or reports its error at this value.
    pub(super) fn ok_or_reject<T>(&self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_or_else(|Diagnostic { message, help, .. }| self.reject(message, help), Some)
    }

    /// The last part of the key that is not a list index, in backticks.
    pub(super) fn name(&self) -> String {
        quoted(self.key.0.iter().rfind(|part| part.parse::<usize>().is_err()).map_or("", String::as_str))
    }

    fn reject_type<T>(&self, wanted: &str, help: impl Into<String>) -> Option<T> {
        let found = match self.item.type_name() {
            "string" => "text",
            "integer" => "a whole number",
            "float" => "a decimal number",
            "boolean" => "true or false",
            "datetime" => "a date",
            "array" | "array of tables" => "a list",
            _ => "a table",
        };
        self.reject(format!("{} must be {wanted}, but is {found}", self.name()), help)
    }

    pub(super) fn is_table(&self) -> bool {
        self.item.is_table_like()
    }

    pub(super) fn is_list(&self) -> bool {
        self.item.is_array() || self.item.is_array_of_tables()
    }

    /// The value as TOML text, without the comments around it.
    pub(super) fn as_toml(&self) -> Option<String> {
        Some(self.item.clone().into_value().ok()?.decorated("", "").to_string())
    }

    pub(super) fn as_flag(&self) -> Option<bool> {
        self.item.as_bool()
    }

    pub(super) fn as_text(&self) -> Option<&'a str> {
        self.item.as_str()
    }

    pub(super) fn as_integer(&self) -> Option<i64> {
        self.item.as_integer()
    }

    pub(super) fn as_number(&self) -> Option<f64> {
        self.item.as_float().or(self.as_integer().map(|integer| integer as f64))
    }

    /// Returns an empty table at this key, for an option that is written as `true` in place of a table.
    pub(super) fn empty_section(&self) -> Section<'a> {
        Section { reader: self.reader, key: self.key.clone(), table: None }
    }

    /// Reads a table whose keys are names chosen by the user, such as `[species]`.
    pub(super) fn table(&self) -> Option<Section<'a>> {
        let table = self
            .item
            .as_table_like()
            .or_else(|| self.reject_type("a table", format!("write [{}], or {{ key = value }}", self.key)))?;
        Some(Section { reader: self.reader, key: self.key.clone(), table: Some(table) })
    }

    /// Reads a table, and reports its keys that are not in `known`.
    pub(super) fn section(&self, known: &[&str]) -> Option<Section<'a>> {
        let section = self.table()?;
        for (name, entry) in section.entries().filter(|(name, _)| !known.contains(name)).take(MAX_DIAGNOSTICS)
        {
            self.reader
                .misspelled
                .borrow_mut()
                .extend(closest(name, known).map(|meant| self.key.join(meant)));
            entry.reject_key(format!("unknown key {}", quoted(name)), suggestion(name, known));
        }
        Some(section)
    }

    pub(super) fn list(&self) -> Option<Vec<Entry<'a>>> {
        if !self.is_list() {
            let help = if self.is_table() {
                format!("write [[{}]], with double brackets", self.key)
            } else {
                "write it in square brackets".into()
            };
            return self.reject_type("a list", help);
        }
        Some(
            (0..)
                .map_while(|index| {
                    Some(Entry {
                        reader: self.reader,
                        key: self.key.join(index),
                        item: self.item.get(index)?,
                    })
                })
                .collect(),
        )
    }

    /// Reads a list of at most `max` items. Every item is read, even after an invalid one.
    pub(super) fn map_items<T>(
        &self,
        max: usize,
        read: impl FnMut(&Entry<'a>) -> Option<T>,
    ) -> Option<Vec<T>> {
        let list = self.list()?;
        if list.len() > max {
            return self.reject(
                format!("{} has {}", self.name(), counted(list.len() as u64, "item")),
                format!("use at most {max}"),
            );
        }
        list.iter().map(read).collect::<Vec<_>>().into_iter().collect()
    }

    pub(super) fn flag(&self) -> Option<bool> {
        self.as_flag().or_else(|| self.reject_type("true or false", "write it without quotes"))
    }

    pub(super) fn text(&self) -> Option<&'a str> {
        self.as_text().or_else(|| self.reject_type("text", "put it in quotes"))
    }

    /// Reads a name. It may be an integer, because the types of imported files are often numbered.
    pub(super) fn name_or_number(&self) -> Option<String> {
        self.as_integer().map(|number| number.to_string()).or_else(|| self.text().map(String::from))
    }

    pub(super) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        let text = self.text()?;
        let names = choices.iter().map(|choice| choice.0).collect::<Vec<_>>();
        let found = choices.iter().find(|choice| choice.0 == text).map(|choice| choice.1);
        found.or_else(|| {
            self.reject(format!("{} cannot be {}", self.name(), quoted(text)), suggestion(text, &names))
        })
    }

    /// Reads a file path, and records the file as an input of the run.
    pub(super) fn path(&self) -> Option<PathBuf> {
        let path = self.reader.scene.resolve_path(&self.key, self.text()?);
        self.reader.inputs.borrow_mut().push(InputFile::new(self.key.clone(), path.clone()));
        Some(path)
    }

    /// Like [`Self::path`], but a run folder stands for its latest checkpoint.
    pub(super) fn state_path(&self) -> Option<PathBuf> {
        let mut path = self.reader.scene.resolve_path(&self.key, self.text()?);
        if path.is_dir() {
            path.push(crate::io::checkpoint::file::CHECKPOINT_NAMES[0]);
            if !path.exists() {
                return self.reject(
                    "this folder has no checkpoint",
                    "name a file in it, or the folder of a run that wrote one",
                );
            }
        }
        self.reader.inputs.borrow_mut().push(InputFile::new(self.key.clone(), path.clone()));
        Some(path)
    }

    /// Reads an integer from `min` to `max`, inclusive. It may be written as a float, such as 1e6.
    pub(super) fn integer(&self, min: i64, max: i64) -> Option<i64> {
        let integer = self
            .as_integer()
            .or(self.as_number().filter(|number| number.fract() == 0.0).map(|number| number as i64));
        let help = format!("use a whole number from {min} to {}", significant(max as f64, 3));
        let integer = integer.or_else(|| self.reject_type("a whole number", &help))?;
        if (min..=max).contains(&integer) {
            Some(integer)
        } else {
            self.reject(format!("{} is out of range", self.name()), help)
        }
    }

    /// Reads a number of any dimension, in internal units. The dimension is `None` for a plain number.
    /// `kind` serves only for the error message.
    pub(super) fn any_quantity(&self, kind: QuantityKind) -> Option<(f64, Option<Dimension>)> {
        let (value, dimension) = match (self.as_number(), self.as_text(), self.reader.units.get()) {
            (Some(number), ..) => (number, None),
            (_, Some(text), Units::Reduced) => {
                let help = split_number(text).map_or("write a number".into(), |(number, _)| {
                    format!("write {number} without quotes, or remove `units = \"reduced\"`")
                });
                return self.reject(format!("{} must be a plain number in reduced units", self.name()), help);
            }
            (_, Some(text), units) => {
                let quantity = self.ok_or_reject(Quantity::parse(text))?;
                (if units == Units::Si { quantity.in_si() } else { quantity.value }, Some(quantity.dimension))
            }
            _ => return self.reject_type(kind.name, "write a number, with its unit in quotes if it has one"),
        };
        if value.is_finite() {
            Some((value, dimension))
        } else {
            self.reject(format!("{} is not a finite number", self.name()), "give it a value")
        }
    }

    /// Reads a quantity of the given kind, in internal units. In a physical scene it must state its unit.
    pub(super) fn quantity(&self, kind: QuantityKind, sign: Sign) -> Option<f64> {
        let units = self.reader.units.get();
        let (value, dimension) = self.any_quantity(kind)?;
        let number =
            || self.as_number().or(self.as_text().and_then(split_number).map(|split| split.0)).unwrap_or(1.0);
        let example = || format!("\"{} {}\"", significant(number(), 6), units.usual_unit(kind));
        // A quoted number without a unit counts as a plain number. Zero needs no unit.
        let dimension = dimension
            .filter(|_| self.as_text().and_then(split_number).is_some_and(|split| !split.1.is_empty()));
        match dimension
            .or((units != Units::Physical || value == 0.0).then_some(kind.dimension))
            .unwrap_or(QuantityKind::NUMBER.dimension)
        {
            found if found == kind.dimension => self.check_range(value, kind, sign),
            _ if kind.dimension == QuantityKind::NUMBER.dimension => {
                self.reject(format!("{} takes no unit", self.name()), "write a plain number")
            }
            found if found == QuantityKind::NUMBER.dimension && units == Units::Physical => self.reject(
                format!("{} is {}, and needs a unit", self.name(), kind.name),
                format!("write {}, or set `units = \"reduced\"` at the top", example()),
            ),
            Dimension([2, 0, -1]) if kind.dimension == QuantityKind::VISCOSITY.dimension => self.reject(
                format!("{} must be {}, but this is a kinematic viscosity", self.name(), kind.name),
                format!(
                    "multiply it by the density: at 1000 kg/m^3 that is \"{} Pa s\"",
                    significant(1000.0 * value, 6)
                ),
            ),
            _ => self.reject(
                format!("{} must be {}, but this unit measures something else", self.name(), kind.name),
                format!("use a unit as in {}", example()),
            ),
        }
    }

    /// Checks the sign and the magnitude of `value`, which is in internal units.
    pub(super) fn check_range(&self, value: f64, kind: QuantityKind, sign: Sign) -> Option<f64> {
        let name = self.name();
        let show = |limit| self.reader.units.get().format_value(limit, kind);
        match sign {
            Sign::Positive if value <= 0.0 => {
                self.reject(format!("{name} must be above zero"), "give a positive value")
            }
            Sign::NotNegative if value < 0.0 => {
                self.reject(format!("{name} cannot be negative"), "give zero or a positive value")
            }
            Sign::Positive | Sign::NotNegative if value != 0.0 && value < MIN_MAGNITUDE => self.reject(
                format!("{name} is too small"),
                format!("use at least {}, and check the unit", show(MIN_MAGNITUDE)),
            ),
            _ if value.abs() > MAX_MAGNITUDE => self.reject(
                format!("{name} is too large"),
                format!("use at most {}, and check the unit", show(MAX_MAGNITUDE)),
            ),
            _ => Some(value),
        }
    }

    /// Reads a vector with one component for each dimension. In 2D its z is zero.
    pub(super) fn components(&self, read: impl FnMut(&Entry<'a>) -> Option<f64>) -> Option<DVec3> {
        let dimensions = self.reader.dimensions.get();
        let count = self.list()?.len();
        if count != dimensions {
            let message = format!(
                "{} has {}, but the box has {dimensions} dimensions",
                self.name(),
                counted(count as u64, "component")
            );
            return self
                .reject(message, format!("give {dimensions} components, or change the box's dimensions"));
        }
        let values = self.map_items(dimensions, read)?;
        Some(DVec3::new(values[0], values[1], values.get(2).copied().unwrap_or(0.0)))
    }

    pub(super) fn vector(&self, kind: QuantityKind) -> Option<DVec3> {
        self.components(|component| component.quantity(kind, Sign::Any))
    }

    /// Reads an angle, and returns radians. Even a reduced scene must state the unit, because a plain number
    /// could be degrees or radians.
    pub(super) fn angle(&self) -> Option<f64> {
        match (self.as_text().and_then(split_number), self.as_number()) {
            (Some((number, "deg" | "°")), _) if number.abs() < MAX_MAGNITUDE => Some(number.to_radians()),
            (Some((number, "rad")), _) | (_, Some(number @ 0.0)) if number.abs() < MAX_MAGNITUDE => {
                Some(number)
            }
            _ => self.reject(
                format!("{} is an angle, and needs its unit", self.name()),
                "write it as in \"109.5 deg\" or \"1.91 rad\"",
            ),
        }
    }

    /// Reads a positive length.
    pub(super) fn length(&self) -> Option<f64> {
        self.quantity(QuantityKind::LENGTH, Sign::Positive)
    }
}
