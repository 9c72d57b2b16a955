//! Scenes: the TOML input, overrides to it, and the checks that turn it into a model in internal units.
//!
//! `reader` gives typed access to the values, `md` and `fluid` read the tables of the two kinds of scene,
//! and `check` ties them together. Errors are collected by key, and `locate` finds their lines afterwards.
//! A new key must also be listed in `keys.txt`, from which `schema` is made, and in the manual.

mod boundary;
mod builtins;
mod check;
pub(crate) mod compare;
mod edit;
mod fluid;
pub(crate) mod joint_check;
mod locate;
mod md;
mod meshes;
mod output;
mod reader;
mod regions;
mod schema;
mod script;
pub(crate) mod sent;
pub(crate) mod sweep;
mod view;

use std::io::Read;
use std::path::{Path, PathBuf};

use toml_edit::DocumentMut;

use crate::api::error::{Error, ErrorKind, Result};
use crate::base::diagnostic::{Diagnostic, Key};
use crate::base::text::{closest, quoted, suggestion};
use crate::base::units::Units;
use crate::io::formats::{open_text, uncompressed_name};
use crate::ranks::Ranks;
use crate::view::render_frame::ViewConfig;

pub use builtins::{BUILTINS, LARGEST_BUILTIN, builtin_title};
pub use check::{CheckedScene, RunSettings, SceneModel};
pub use output::Interval;
pub use schema::schema;

const MAX_BYTES: usize = 4_000_000;
/// The last line of the scene in a run folder. Version 0.1.0 wrote no such line, which identifies its runs.
const FORMAT_STAMP: &str = "# Stored by Meniscus, scene format 2";
const MAX_STAGES: usize = 1000;
const MAX_STEPS: i64 = 1_000_000_000_000_000;

/// The description of a simulation, in TOML.
///
/// Creating a scene checks only its syntax. [`Simulation::new`](crate::Simulation::new) checks the rest.
///
/// ```
/// # use meniscus_engine::*;
/// let mut scene = Scene::builtin("argon")?;
/// scene.set("stage.0.temprature", "80 K")?;
/// assert!(Simulation::new(&scene, &Options::default()).is_err());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Scene {
    /// The name of the scene in messages: its path, or its built-in name.
    label: String,
    /// The folder that relative paths in the scene start from.
    folder: PathBuf,
    /// The original text, without overrides, which error messages quote.
    text: std::sync::Arc<str>,
    /// The parsed text, with the overrides applied.
    document: DocumentMut,
    overrides: Vec<Override>,
    /// The files of [`Self::attach`]: the name by which the scene refers to each, and where it is.
    attached: Vec<(String, PathBuf)>,
    /// Whether this is the stored scene of a run started by version 0.1.0. It is then read by that version's
    /// rules, so that the run keeps its physics.
    is_from_first_release: bool,
}

/// One call of [`Scene::set`].
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
struct Override {
    key: Key,
    /// The key as the user typed it.
    name: String,
    value: String,
}

impl Scene {
    /// Reads a scene file. Paths in it are relative to its folder.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// let scene = Scene::load("../scenes/droplet.toml")?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut text = String::new();
        let mut file = open_text(path)
            .map_err(|Diagnostic { message, .. }| Error::input(message))?
            .take(MAX_BYTES as u64 + 1);
        match file.read_to_string(&mut text) {
            Err(_) if file.limit() == 0 => return Err(too_large(&path.display().to_string())),
            Err(error) => return Err(Error::input(format!("cannot read {}: {error}", path.display()))),
            Ok(_) => {}
        }
        if text.as_bytes().starts_with(crate::io::checkpoint::file::MAGIC) {
            return Err(Error::input(format!(
                "{} is a checkpoint, not a scene\nhelp: give its folder to `meniscus resume`, `view` or `render`",
                path.display()
            )));
        }
        if let Some(index) = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)) {
            let line = index + 1;
            return Err(Error::input(format!(
                "{}, line {line}: the text is not UTF-8\nhelp: save the file as UTF-8",
                path.display()
            )));
        }
        Self::parse_at(&text, path)
    }

    /// The scene that a file at `path` with this text would give.
    #[doc(hidden)]
    pub fn parse_at(text: &str, path: &Path) -> Result<Self> {
        Self::new(text, path.display().to_string(), path.parent().unwrap_or(Path::new("")).into())
    }

    /// The arguments of [`Self::parse_at`] that give this scene without its overrides.
    #[doc(hidden)]
    pub fn source(&self) -> (&str, &str) {
        (&self.text, &self.label)
    }

    /// Reads the scene stored in a run folder, to resume or view that run. The run keeps the physics that it
    /// started with, even if a new run would reject the scene or would read more from an imported file.
    #[doc(hidden)]
    pub fn load_stored(path: &Path) -> Result<Self> {
        let scene = Self::load(path)?;
        Ok(Self { is_from_first_release: !scene.text.contains(FORMAT_STAMP), ..scene })
    }

    /// Returns one of the built-in scenes that `meniscus scenes` lists.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// let scene = Scene::builtin("dam-break")?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn builtin(name: &str) -> Result<Self> {
        let Some((_, text)) = BUILTINS.iter().find(|builtin| builtin.0 == name) else {
            let help = suggestion(name, &BUILTINS.map(|builtin| builtin.0));
            return Err(Error::input(format!("there is no built-in scene {}\nhelp: {help}", quoted(name))));
        };
        Self::new(text, name.into(), PathBuf::new())
    }

    /// Parses a scene from TOML text. Paths in it are relative to the working directory.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// let tank = "box.size = [1, 1]\nfluid.spacing = 0.1\nfill = [{}]\nstage = [{ duration = 1 }]";
    /// let mut simulation = Simulation::new(&Scene::parse(tank)?, &Options::default())?;
    /// assert_eq!(simulation.snapshot()?.ids().len(), 100);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn parse(text: &str) -> Result<Self> {
        Self::new(text, "scene".into(), PathBuf::new())
    }

    /// Loads the file `name` if it exists, and otherwise the built-in scene of that name.
    #[doc(hidden)]
    pub fn find(name: &Path) -> Result<Self> {
        let text = name.to_string_lossy();
        let names = BUILTINS.map(|builtin| builtin.0);
        if !name.is_file() && names.contains(&&*text) {
            return Self::builtin(&text);
        }
        if name.join("scene.toml").is_file() {
            return Err(Error::input(format!(
                "{text} is a folder\nhelp: its scene is {}",
                name.join("scene.toml").display()
            )));
        }
        if name.join("sweep.toml").is_file() {
            return Err(Error::input(format!(
                "{text} is a sweep's folder\nhelp: its scene is {}, and each run has a folder in {}",
                name.join("sweep.toml").display(),
                name.join("runs").display()
            )));
        }
        if name.exists() || name.extension().is_some() || name.components().count() > 1 {
            return Self::load(name);
        }
        let help = closest(&text, &names)
            .map_or("`meniscus scenes` lists the built-in ones".into(), |name| {
                format!("did you mean `{name}`?")
            });
        Err(Error::input(format!("{} is neither a file nor a built-in scene\nhelp: {help}", quoted(&text))))
    }

    fn new(text: &str, label: String, folder: PathBuf) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(too_large(&label));
        }
        let document = text.parse().map_err(|error| locate::syntax_error(&label, text, &error))?;
        Ok(Self {
            label,
            folder,
            text: text.into(),
            document,
            overrides: Vec::new(),
            attached: Vec::new(),
            is_from_first_release: false,
        })
    }

    /// Sets or adds a key, such as `stage.0.steps`, to a TOML value or to bare text.
    ///
    /// A path given here is relative to the working directory.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// let mut scene = Scene::builtin("pool")?;
    /// scene.set("fluid.spacing", "40 mm")?;
    /// scene.set("gravity", "[0, 0, -1.62]")?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let cannot_set = |why: String| Error::input(format!("cannot set {}: {why}", quoted(key)));
        let parsed = edit::parse_key(key).map_err(cannot_set)?;
        let mut document = self.document.clone();
        edit::set(&mut document, &parsed, edit::parse_value(value).map_err(cannot_set)?)
            .map_err(cannot_set)?;
        self.document = document;
        self.overrides.push(Override { key: parsed, name: key.into(), value: value.into() });
        Ok(())
    }

    /// Removes a key, such as `stage.0.thermostat`, or an item of a list. One that is not there is no error.
    #[doc(hidden)]
    pub fn remove(&mut self, key: &str) -> Result<()> {
        let parsed = edit::parse_key(key)
            .map_err(|why| Error::input(format!("cannot remove {}: {why}", quoted(key))))?;
        edit::remove(&mut self.document, &parsed);
        self.overrides.retain(|given| !given.key.0.starts_with(&parsed.0));
        Ok(())
    }

    /// Makes `name` stand for the file at `path` wherever the scene names a file. A temporary file's path thus
    /// stays out of the text, by which sweeps and saved states recognize a scene.
    #[doc(hidden)]
    pub fn attach(&mut self, name: &str, path: &Path) {
        self.attached.push((name.into(), path.into()));
    }

    /// The system of units, without checking the scene.
    #[doc(hidden)]
    pub fn units(&self) -> Units {
        match self.document.get("units").and_then(|units| units.as_str()) {
            _ if self.is_fluid() => Units::Si,
            Some("reduced") => Units::Reduced,
            _ => Units::Physical,
        }
    }

    /// Lists the species, gauges and restraints in the order that a run has used; `columns` are those of its
    /// `gauges.csv`. Version 0.1.0 could store one that an override had added out of order. Returns whether any
    /// has moved.
    #[doc(hidden)]
    pub fn restore_order(&mut self, species: &[&str], columns: &[String]) -> bool {
        let first_column = |name: &str| {
            let is_own =
                |column: &String| column.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'));
            columns.iter().position(|column| column == name).or_else(|| columns.iter().position(is_own))
        };
        edit::sort_table(&mut self.document, "species", |name| species.iter().position(|&own| own == name))
            | edit::sort_table(&mut self.document, "gauge", first_column)
            | edit::sort_table(&mut self.document, "restraint", first_column)
    }

    /// Replaces the top-level table `name` by `table`, an inline TOML table, and moves it to the end.
    pub(crate) fn replace_table(&mut self, name: &str, table: &str) -> Result<()> {
        self.document.remove(name);
        self.document[name] = toml_edit::table();
        self.set(name, table)
    }

    /// Whether an override has set `key`, or a table that contains it.
    pub(crate) fn overrides_key(&self, key: &str) -> bool {
        self.override_of(&Key::new(key)).is_some()
    }

    /// Checks the whole scene, and converts it to a model in internal units.
    #[doc(hidden)]
    pub fn check(&self) -> Result<CheckedScene> {
        self.check_on(&Ranks::default())
    }

    /// All `ranks` must call it.
    pub(crate) fn check_on(&self, ranks: &Ranks) -> Result<CheckedScene> {
        match check::check(self, ranks) {
            (_, Some(shortage)) => Err(self.error_from(&[shortage]).with_kind(ErrorKind::TooLarge)),
            (checked, None) => checked.map_err(|diagnostics| self.error_from(&diagnostics)),
        }
    }

    /// Like [`Self::check`], but selections are left empty if the atoms do not fit in memory. The model must not be run.
    #[doc(hidden)]
    pub fn check_for_estimate(&self) -> Result<CheckedScene> {
        check::check(self, &Ranks::default()).0.map_err(|diagnostics| self.error_from(&diagnostics))
    }

    /// Reads only `[view]`, without checking the rest of the scene.
    pub(crate) fn view_config(&self, units: Units, dimensions: usize) -> Result<ViewConfig> {
        let reader = reader::SceneReader::new(self);
        reader.units.set(units);
        reader.dimensions.set(dimensions);
        let view_config = reader.root().table().and_then(|root| {
            root.get("view")
                .and_then(|view| view.table())
                .inspect(|view| view.forbid(&["atoms"], "for a file that belongs to no run"));
            view::read(&root)
        });
        let diagnostics = reader.diagnostics.take();
        view_config.filter(|_| diagnostics.is_empty()).ok_or_else(|| self.error_from(&diagnostics))
    }

    /// Reads only `[sweep]`, without checking the rest of the scene.
    #[doc(hidden)]
    pub fn sweep(&self) -> Result<Option<sweep::SweepGrid>> {
        let reader = reader::SceneReader::new(self);
        let grid = reader
            .root()
            .table()
            .and_then(|root| root.optional("sweep", |entry| sweep::read(entry, self.is_fluid())));
        let diagnostics = reader.diagnostics.take();
        let grid = grid.filter(|_| diagnostics.is_empty()).ok_or_else(|| self.error_from(&diagnostics))?;
        let mut swept = grid.iter().flat_map(|grid| &grid.axes).flat_map(|axis| &axis.keys);
        match swept.find(|&key| self.overrides.iter().any(|given| given.name == *key)) {
            Some(key) => Err(Error::input(format!(
                "`{key}` is swept, so setting it would do nothing\nhelp: change its values in [sweep]"
            ))),
            None => Ok(grid),
        }
    }

    /// Returns the scene of one run of a sweep. The `changes` are not recorded as overrides, so paths in
    /// them are relative to the scene file.
    #[doc(hidden)]
    pub fn sweep_variant<'a>(&self, changes: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self> {
        let mut scene = self.clone();
        scene.document.remove("sweep");
        changes.into_iter().try_for_each(|(key, value)| scene.set(key, value))?;
        scene.overrides.truncate(self.overrides.len());
        Ok(scene)
    }

    /// Returns the keys that affect a run's results, with their values, in alphabetical order.
    #[doc(hidden)]
    pub fn physics_keys(&self) -> serde_json::Value {
        let mut keys = edit::to_json(self.document.as_item());
        for (table, names) in
            [("/output", &["checkpoint", "checkpoint_every"][..]), ("", &["title", "view", "sweep"])]
        {
            let table = keys.pointer_mut(table).and_then(serde_json::Value::as_object_mut);
            table.into_iter().for_each(|table| table.retain(|name, _| !names.contains(&name.as_str())));
        }
        keys.sort_all_objects();
        keys
    }

    /// Formats diagnostics as one error that quotes the offending lines of this scene.
    #[doc(hidden)]
    pub fn error_from(&self, diagnostics: &[Diagnostic]) -> Error {
        locate::render(self, diagnostics)
    }

    /// The file's name without its extension, or the built-in name.
    #[doc(hidden)]
    pub fn name(&self) -> String {
        uncompressed_name(Path::new(&self.label))
            .file_stem()
            .map_or("scene".into(), |stem| stem.to_string_lossy().into())
    }

    /// Returns the text to store in a run folder: with the overrides applied, the seed fixed, the paths of
    /// input files replaced by `inputs`, and the format stamp at the end.
    #[doc(hidden)]
    pub fn stored_text(&self, seed: u64, inputs: &[(Key, String)]) -> String {
        let mut document = self.document.clone();
        let paths = inputs.iter().map(|(key, path)| (key.clone(), path.into()));
        for (key, value) in paths.chain([(Key::new("seed"), (seed as i64).into())]) {
            edit::set(&mut document, &key, value).expect("a checked scene has tables above these keys");
        }
        let text = document.to_string();
        if text.contains(FORMAT_STAMP) { text } else { format!("{}\n{FORMAT_STAMP}\n", text.trim_end()) }
    }

    /// Whether it is run by the fluid solver, which also moves bodies without any fluid.
    pub(crate) fn is_fluid(&self) -> bool {
        let has = |key: &&str| self.document.contains_key(key);
        has(&"fluid")
            || (["solid", "rope", "cloth"].iter().any(has) && !["species", "fill", "import"].iter().any(has))
    }

    /// The same system without what only a run uses. Its one stage is a minimization of no steps, which
    /// accepts overlapping atoms.
    #[doc(hidden)]
    pub fn for_single_point(&self) -> Result<Self> {
        let mut scene = self.clone();
        ["output", "script", "view"].into_iter().for_each(|table| _ = scene.document.remove(table));
        scene.set("output.final", "false")?;
        scene.set("output.whole", "false")?;
        scene.set("stage", "[{ minimize = true, steps = 0 }]")?;
        Ok(scene)
    }

    /// The last override that set `key` or a table that contains it.
    fn override_of(&self, key: &Key) -> Option<&Override> {
        self.overrides.iter().rev().find(|given| key.0.starts_with(&given.key.0))
    }

    /// A path in the file is relative to the scene's folder; one in an override, to the working directory.
    fn resolve_path(&self, key: &Key, path: &str) -> PathBuf {
        if let Some((_, file)) = self.attached.iter().find(|(name, _)| name == path) {
            file.clone()
        } else if self.override_of(key).is_some() || crate::io::input::embedded(Path::new(path)).is_some() {
            path.into()
        } else {
            self.folder.join(path)
        }
    }
}

fn too_large(label: &str) -> Error {
    let help = "put long lists of particles in a structure file, and use [import]";
    Error::input(format!("{label} is larger than the limit of {} MB\nhelp: {help}", MAX_BYTES / 1_000_000))
}

/// The scene as TOML, with its comments and whatever [`Scene::set`] has changed.
impl std::fmt::Display for Scene {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.document.fmt(f)
    }
}
