//! Scenes, and what can be learned of one without running it.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;

use meniscus_engine::Error;
use meniscus_engine::internal::{BUILTINS, Result, SceneModel, Units, builtin_title, parse_time};
use meniscus_engine::view::AtomTable;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::calls::{Machine, call, exception};
use crate::frames::atom_columns;

/// It never changes: an override gives a new one.
#[pyclass(frozen, module = "meniscus._native")]
pub struct Scene(pub meniscus_engine::Scene);

fn wrap(py: Python, scene: Result<meniscus_engine::Scene>) -> PyResult<Scene> {
    scene.map(Scene).map_err(|error| exception(py, error))
}

#[pymethods]
impl Scene {
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        wrap(py, meniscus_engine::Scene::find(&path))
    }

    #[staticmethod]
    fn builtin(py: Python, name: &str) -> PyResult<Self> {
        wrap(py, meniscus_engine::Scene::builtin(name))
    }

    #[staticmethod]
    fn parse(py: Python, text: &str) -> PyResult<Self> {
        wrap(py, meniscus_engine::Scene::parse(text))
    }

    /// A scene with this text, as if it had been loaded from `path`.
    #[staticmethod]
    fn parse_at(py: Python, text: &str, path: PathBuf) -> PyResult<Self> {
        wrap(py, meniscus_engine::Scene::parse_at(text, &path))
    }

    /// The arguments of `parse_at` that give the scene without its overrides.
    fn source(&self) -> (&str, &str) {
        self.0.source()
    }

    /// Without a `value`, the key is removed.
    fn with_key(&self, py: Python, key: &str, value: Option<&str>) -> PyResult<Self> {
        let mut scene = self.0.clone();
        let changed = match value {
            Some(value) => scene.set(key, value),
            None => scene.remove(key),
        };
        wrap(py, changed.map(|()| scene))
    }

    fn with_file(&self, name: &str, path: PathBuf) -> Self {
        let mut scene = self.0.clone();
        scene.attach(name, &path);
        Self(scene)
    }

    fn text(&self) -> String {
        self.0.to_string()
    }

    fn name(&self) -> String {
        self.0.name()
    }

    fn units(&self) -> &'static str {
        self.0.units().name()
    }

    /// The longest cutoff of a molecular scene, which needs no stage. It is 0 for a fluid.
    fn cutoff(&self, py: Python) -> PyResult<f64> {
        call(py, || match self.0.for_single_point()?.check()?.model {
            SceneModel::Molecules(model) => Ok(model.cutoff),
            SceneModel::Fluid(_) => Ok(0.0),
        })
    }

    /// What `meniscus check` finds.
    fn check<'py>(&self, py: Python<'py>, machine: &Machine) -> PyResult<Bound<'py, PyDict>> {
        let plan = call(py, || meniscus_runner::check(&self.0, &machine.0))?;
        let found = PyDict::new(py);
        found.set_item("particles", plan.particles)?;
        found.set_item("steps", plan.steps)?;
        found.set_item("backend", plan.backend.name())?;
        found.set_item("device", plan.device)?;
        found.set_item("reason", plan.reason)?;
        found.set_item("method", plan.method)?;
        found.set_item("host_bytes", plan.host_bytes as u64)?;
        found.set_item("gpu_bytes", plan.gpu_bytes as u64)?;
        found.set_item("warnings", plan.warnings)?;
        Ok(found)
    }

    fn atoms<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        call(py, || AtomTable::of_scene(&self.0))?.map(|table| atom_columns(py, table)).transpose()
    }

    /// The parts of each key that names an input file, and the file's path.
    fn inputs(&self, py: Python) -> PyResult<Vec<(Vec<String>, PathBuf)>> {
        call(py, || {
            Ok(self.0.check()?.settings.inputs.into_iter().map(|input| (input.key.0, input.path)).collect())
        })
    }

    /// A time with its unit, in the unit of `thermo.csv`.
    fn parse_time(&self, py: Python, text: &str) -> PyResult<f64> {
        parse_time(text, self.0.units() == Units::Si).map_err(|why| exception(py, Error::input(why)))
    }

    /// The text of the scene with its input files in `folder`, and the contents of those by their new paths.
    fn with_inputs_in(&self, py: Python, folder: &str) -> PyResult<(String, BTreeMap<String, Vec<u8>>)> {
        call(py, || {
            let settings = self.0.check()?.settings;
            let mut files = BTreeMap::new();
            let mut paths = Vec::new();
            for input in &settings.inputs {
                let mut contents = Vec::new();
                input.open()?.read_to_end(&mut contents).map_err(|cause| {
                    Error::input(format!("cannot read {}: {cause}", input.path.display()))
                })?;
                let mut path = format!("{folder}/{}", input.file_name());
                if files.get(&path).is_some_and(|other| *other != contents) {
                    path = format!("{folder}/{}-{}", paths.len() + 1, input.file_name());
                }
                files.insert(path.clone(), contents);
                paths.push((input.key.clone(), path));
            }
            Ok((self.0.stored_text(settings.seed, &paths), files))
        })
    }
}

/// The name and the title of each.
#[pyfunction]
pub fn builtin_scenes() -> Vec<(&'static str, &'static str)> {
    BUILTINS.iter().map(|&(name, text)| (name, builtin_title(text))).collect()
}

/// The key `value` of a TOML document, written as an override takes it.
#[pyfunction]
pub fn inline_value(py: Python, document: &str) -> PyResult<String> {
    let value = document.parse::<toml_edit::DocumentMut>().ok().and_then(|mut table| table.remove("value"));
    let value = value.and_then(|item| item.into_value().ok());
    value
        .map(|value| value.decorated("", "").to_string())
        .ok_or_else(|| exception(py, Error::input("TOML cannot hold this value")))
}
