//! Sweeps: which runs a scene's `[sweep]` asks for, and their folders. A front end carries them out with `resume`.

mod gather;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::checkpoint::checksum;
use crate::error::{Error, Result};
use crate::files::{RUNS, TABLE};
use crate::run::Destination;
use crate::run::folder::{Folder, SCENE, SUMMARY, is_locked, read_summary};
use crate::scene::Scene;
use crate::scene::sweep::Grid;

/// The runs of a scene's `[sweep]`, of which each has passed its checks.
pub struct Sweep {
    scene: Scene,
    grid: Grid,
    title: Option<String>,
    /// The last axis changes fastest, and faster still the replica.
    pub points: Vec<Point>,
}

/// One run of a sweep.
pub struct Point {
    /// Of its folder. It follows from all that bears on its results, so a sweep that is changed reuses what still holds.
    pub name: String,
    /// Its values, as messages show them.
    pub label: String,
    /// By axis: which of its values.
    choices: Vec<usize>,
    replica: usize,
    seed: u64,
}

impl Sweep {
    /// `None` if the scene has no `[sweep]`.
    pub fn plan(scene: &Scene) -> Result<Option<Self>> {
        let Some(grid) = scene.sweep()? else { return Ok(None) };
        let mut sweep = Self { scene: scene.clone(), grid, title: None, points: Vec::new() };
        for combination in 0..sweep.grid.axes.iter().map(|axis| axis.values.len()).product() {
            let digits = sweep.grid.axes.iter().rev().scan(combination, |rest: &mut usize, axis| {
                Some(std::mem::replace(rest, *rest / axis.values.len()) % axis.values.len())
            });
            let choices: Vec<_> = digits.collect::<Vec<_>>().into_iter().rev().collect();
            let values = || {
                sweep
                    .grid
                    .axes
                    .iter()
                    .zip(&choices)
                    .map(|(axis, &choice)| (&axis.name, &axis.values[choice].1))
            };
            let label =
                values().map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ");
            let checked =
                sweep.varied(&choices).and_then(|scene| Ok((scene.check()?.about, scene.physics())));
            let (about, mut keys) = checked.map_err(|error| {
                Error::input(format!("{error}\nnote: this is with {label}, from [sweep]"))
            })?;
            keys["inputs"] =
                about.inputs.iter().map(|input| File::open(&input.1).and_then(checksum).ok()).collect();
            let plain = |value: &str| {
                value
                    .chars()
                    .filter(|&c| c.is_ascii_alphanumeric() || ".-".contains(c))
                    .take(16)
                    .collect::<String>()
            };
            let stem: String = values()
                .take(4)
                .map(|(_, value)| plain(value).trim_start_matches(['.', '-']).to_owned() + "_")
                .collect();
            for replica in 0..sweep.grid.replicas {
                let seed = about.seed.wrapping_add(replica as u64) & i64::MAX as u64;
                // The choices tell apart runs that differ in nothing else, such as by their titles.
                (keys["seed"], keys["swept"]) =
                    (json!(seed), values().map(|(_, value)| value.as_str()).collect());
                let name = format!("{stem}r{replica}_{:08x}", crc32fast::hash(keys.to_string().as_bytes()));
                let label = if sweep.grid.replicas > 1 {
                    format!("{label}, replica {replica}")
                } else {
                    label.clone()
                };
                sweep.points.push(Point {
                    name,
                    label: label.trim_start_matches(", ").into(),
                    choices: choices.clone(),
                    replica,
                    seed,
                });
            }
            sweep.title = sweep.title.or(about.title);
        }
        Ok(Some(sweep))
    }

    fn varied(&self, choices: &[usize]) -> Result<Scene> {
        let axes = self.grid.axes.iter().zip(choices);
        self.scene.varied(
            axes.flat_map(|(axis, &choice)| {
                axis.keys.iter().map(move |key| (&**key, &*axis.values[choice].0))
            }),
        )
    }

    /// A run's scene, but for its seed.
    pub fn scene(&self, point: &Point) -> Result<Scene> {
        self.varied(&point.choices)
    }

    /// Makes the sweep's folder, unless it is there. A folder with other things in it is refused.
    pub fn open(folder: &Path) -> Result<()> {
        let is_foreign = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
            && !folder.join(RUNS).is_dir();
        if is_foreign {
            return Err(Error::input(format!(
                "{} has files in it, and no sweep\nhelp: choose another folder with --out",
                folder.display()
            )));
        }
        Destination { folder: Some(folder.join(RUNS)), force: true }.make("").map(drop)
    }

    /// Gives a run a folder that can be resumed, unless it has one.
    pub fn prepare(&self, folder: &Path, point: &Point) -> Result<()> {
        let destination = Destination { folder: Some(point.folder(folder)), force: true };
        if point.folder(folder).join(SCENE).is_file() {
            return Ok(());
        }
        let scene = self.scene(point)?;
        let (mut own, copies) = Folder::create(&destination, "", &scene.check()?.about.inputs)?;
        own.write(SCENE, |out| out.write_all(scene.as_run(point.seed, &copies).as_bytes()))
    }
}

impl Point {
    /// Within the sweep's `folder`.
    pub fn folder(&self, folder: &Path) -> PathBuf {
        folder.join(RUNS).join(&self.name)
    }

    fn summary(&self, folder: &Path) -> Value {
        read_summary(&self.folder(folder))
    }

    /// Whether it is complete.
    pub fn is_done(&self, folder: &Path) -> bool {
        self.summary(folder)["status"] == "completed"
    }

    /// Whether a process is at work on it.
    pub fn is_taken(&self, folder: &Path) -> bool {
        is_locked(&self.folder(folder))
    }

    /// Records that its process failed, if that could not say so itself. Returns the cause.
    pub fn mark_failed(&self, folder: &Path, cause: &str) -> Result<String> {
        let (mut own, mut summary) = (Folder::lock(self.folder(folder), false)?, self.summary(folder));
        if summary["status"] != "failed" {
            (summary["status"], summary["error"]) = (json!("failed"), json!(cause));
            own.write(SUMMARY, |out| writeln!(out, "{summary:#}"))?;
        }
        Ok(summary["error"].as_str().unwrap_or(cause).into())
    }
}
