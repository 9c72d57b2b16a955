//! Parameter sweeps: the runs that a scene's `[sweep]` asks for, their folders, and their combined results.
//! The front end starts each run with `resume`.

mod folder;
mod free_energy;
mod gather;
mod html_report;
mod results;
mod wham;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use meniscus_engine::internal::{
    CheckedScene, InputFile, Key, MemoryEstimate, Result, SceneModel, SweepGrid, UmbrellaWindow, thread_pool,
};
use meniscus_engine::{Error, Options, Scene};
use meniscus_kernels::layout::ThermostatParams;
use serde_json::json;

use crate::run::check_even_times;
use crate::run::setup::input_checksum;

pub use folder::SweepRun;
pub use gather::SweepStatus;

/// The runs of a scene's `[sweep]`. The scene of every run has been checked.
pub struct Sweep {
    scene: Scene,
    /// The scene without its `[sweep]`, whose lists would otherwise be copied for every run.
    base: Scene,
    grid: SweepGrid,
    title: Option<String>,
    /// The replica varies fastest, then the last axis, and the first axis slowest.
    pub points: Vec<SweepPoint>,
}

/// One run of a sweep.
pub struct SweepPoint {
    /// The name of the run's folder. It ends in a hash of everything that affects the results, so an edited
    /// sweep reuses the runs that are still valid.
    pub name: String,
    /// The parameter values, as messages show them.
    pub label: String,
    /// The index of this point's value on each axis.
    value_indices: Vec<usize>,
    replica: usize,
    seed: u64,
    /// Whether it needs `import.shuffle_velocities` to differ from the first replica.
    shuffles_velocities: bool,
    /// The key of each input file, and the file's CRC-32.
    inputs: Arc<[(Key, Option<u32>)]>,
    /// Present if the run is a window of umbrella sampling.
    window: Option<UmbrellaWindow>,
}

fn error_at_point(label: &str, error: &Error) -> Error {
    Error::input(format!("{error}\nnote: this is in the [sweep] run with {label}"))
}

/// Whether replicas would be identical without shuffled velocities: they import their velocities, and no
/// stochastic thermostat separates them. A scene that uses no random numbers at all is refused.
fn needs_shuffle(scene: &Scene, model: &SceneModel) -> Result<bool> {
    let SceneModel::Molecules(model) = model else { return Ok(false) };
    if !model.imports_velocities() && !model.uses_seed() {
        return Err(scene.error_from(&[Key::new("sweep.replicas").diagnostic(
            "the scene draws no random numbers, so its replicas would all be the same",
            "remove `replicas`, or give the particles a `temperature`",
        )]));
    }
    let first_dynamics = model.stages.iter().find(|stage| !stage.minimizes() && stage.steps > 0);
    let has_noise = first_dynamics.is_some_and(|stage| {
        matches!(stage.thermostat_kind(), ThermostatParams::LANGEVIN | ThermostatParams::BUSSI)
    });
    Ok(model.imports_velocities() && !has_noise)
}

impl Sweep {
    /// `None` if the scene has no `[sweep]`.
    pub fn plan(scene: &Scene) -> Result<Option<Self>> {
        let Some(grid) = scene.sweep()? else { return Ok(None) };
        let mut sweep = Self {
            scene: scene.clone(),
            base: scene.sweep_variant([])?,
            grid,
            title: None,
            points: Vec::new(),
        };
        let mut checksums = HashMap::new();
        for combination in 0..sweep.grid.axes.iter().map(|axis| axis.values.len()).product() {
            sweep.add_replicas(&value_indices(&sweep.grid, combination), &mut checksums)?;
        }
        Ok(Some(sweep))
    }

    /// Checks the scene at one combination of values, and adds a point for each of its replicas.
    /// `checksums` caches the CRC-32 of each input file.
    fn add_replicas(
        &mut self,
        value_indices: &[usize],
        checksums: &mut HashMap<PathBuf, Option<u32>>,
    ) -> Result<()> {
        let axes = self.grid.axes.iter().zip(value_indices);
        let values: Vec<&str> = axes.map(|(axis, &value_index)| &*axis.values[value_index].1).collect();
        let assignments =
            self.grid.axes.iter().zip(&values).map(|(axis, value)| format!("{} = {value}", axis.name));
        let label = assignments.collect::<Vec<_>>().join(", ");
        let at_point = |error: Error| error_at_point(&label, &error);

        let scene = self.scene_with_values(value_indices).map_err(at_point)?;
        let CheckedScene { model, settings, .. } = scene.check().map_err(at_point)?;
        let needs_shuffle = self.grid.replicas > 1 && needs_shuffle(&self.scene, &model).map_err(at_point)?;
        // What a topology includes may depend on a swept macro, so its checksum is not kept.
        let with_checksum = |input: InputFile| {
            let checksum = if input.key == Key::new("import.topology") {
                input_checksum(&input)
            } else {
                *checksums.entry(input.path.clone()).or_insert_with(|| input_checksum(&input))
            };
            (input.key, checksum)
        };
        let window = if let SceneModel::Molecules(model) = &model { model.umbrella_window() } else { None };
        let inputs: Arc<[_]> = settings.inputs.into_iter().map(with_checksum).collect();

        // The hash of `keys` names the run's folder, so their order and form must not change
        // between versions.
        let mut keys = scene.physics_keys();
        keys["inputs"] = inputs.iter().map(|input| input.1).collect();
        let stem = folder_stem(&values);
        for replica in 0..self.grid.replicas {
            let seed = settings.seed.wrapping_add(replica as u64) & i64::MAX as u64;
            keys["seed"] = json!(seed);
            // Hashing the swept values separates runs with the same physics, as in a sweep of titles.
            keys["swept"] = json!(values);
            let shuffles_velocities = needs_shuffle && replica > 0;
            if shuffles_velocities {
                keys["import"]["shuffle_velocities"] = json!(true);
            }
            let label =
                if self.grid.replicas > 1 { format!("{label}, replica {replica}") } else { label.clone() };
            self.points.push(SweepPoint {
                name: format!("{stem}r{replica}_{:08x}", crc32fast::hash(keys.to_string().as_bytes())),
                label: label.trim_start_matches(", ").into(),
                value_indices: value_indices.into(),
                replica,
                seed,
                shuffles_velocities,
                inputs: inputs.clone(),
                window,
            });
        }
        self.title = self.title.take().or(settings.title);
        Ok(())
    }

    fn scene_with_values(&self, value_indices: &[usize]) -> Result<Scene> {
        let axes = self.grid.axes.iter().zip(value_indices);
        self.base.sweep_variant(axes.flat_map(|(axis, &value_index)| {
            axis.keys.iter().map(move |key| (&**key, &*axis.values[value_index].0))
        }))
    }

    /// The scene of a point's run, without its seed.
    pub fn scene(&self, point: &SweepPoint) -> Result<Scene> {
        let shuffle = point.shuffles_velocities.then_some(("import.shuffle_velocities", "true"));
        self.scene_with_values(&point.value_indices)?.sweep_variant(shuffle)
    }

    /// Makes the checks that apply only to runs that have not started yet.
    pub fn check_new_runs<'a>(&self, points: impl IntoIterator<Item = &'a SweepPoint>) -> Result<()> {
        for point in without_replicas(points) {
            let scene = self.scene(point)?;
            check_even_times(&scene, &scene.check()?, 0.0)
                .map_err(|error| error_at_point(&point.label, &error))?;
        }
        Ok(())
    }

    /// An estimate for each of these runs, apart from replicas. A run that is too large for any machine has
    /// none: it reports its own error when it starts.
    pub fn estimates<'a>(
        &self,
        points: impl IntoIterator<Item = &'a SweepPoint>,
        options: &Options,
    ) -> Result<Vec<MemoryEstimate>> {
        let pool = thread_pool(options)?;
        let mut estimates = Vec::new();
        for point in without_replicas(points) {
            let model = self.scene(point)?.check()?.model;
            estimates.extend(pool.install(|| model.estimate(options)));
        }
        Ok(estimates)
    }
}

/// The index of the value on each axis for the `combination`-th combination. The last axis varies fastest.
fn value_indices(grid: &SweepGrid, mut combination: usize) -> Vec<usize> {
    let mut indices = vec![0; grid.axes.len()];
    for (index, axis) in indices.iter_mut().zip(&grid.axes).rev() {
        *index = combination % axis.values.len();
        combination /= axis.values.len();
    }
    indices
}

/// The readable start of a run's folder name, such as `0.7_`: up to four values, reduced to safe characters.
fn folder_stem(values: &[&str]) -> String {
    let part = |value: &&str| {
        let safe: String =
            value.chars().filter(|&c| c.is_ascii_alphanumeric() || ".-".contains(c)).take(16).collect();
        format!("{}_", safe.trim_start_matches(['.', '-']))
    };
    values.iter().take(4).map(part).collect()
}

/// Keeps the first of each series of points that differ only in their seeds.
fn without_replicas<'a>(points: impl IntoIterator<Item = &'a SweepPoint>) -> Vec<&'a SweepPoint> {
    let mut points: Vec<_> = points.into_iter().collect();
    points.dedup_by(|a, b| a.value_indices == b.value_indices);
    points
}
