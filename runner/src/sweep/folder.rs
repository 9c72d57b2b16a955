//! Lays out a sweep's folder, and finds or creates the folder of each of its runs.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use meniscus_engine::internal::{
    Key, RUNS_FOLDER, Result, SCENE, SWEEP_TABLE_FILE, first_difference, quoted, read_summary,
};
use meniscus_engine::{Error, Scene};
use serde_json::{Value, json};

use super::{Sweep, SweepPoint};
use crate::report;
use crate::run::Destination;
use crate::run::destination::foreign_file_error;
use crate::run::folder::{LOCK, OutputFolder, is_locked};
use crate::run::manifest::{FolderKind, MANIFEST, Manifest};
use crate::run::recognize::SWEEP_SCENE;
use crate::run::setup::checksum_of;
use crate::run::summary::write_summary;
use crate::run::tables::THERMO;

/// A point of a sweep, with the folder of its run. The folder may not exist yet.
pub struct SweepRun<'a> {
    /// The parameter values and the replica.
    pub point: &'a SweepPoint,
    /// `runs/<point name>`, with a number appended if that folder holds something else.
    pub folder: PathBuf,
    /// A warning for each folder that was skipped because it holds something else.
    pub(super) skipped_folders: Vec<String>,
}

/// Whether a folder is missing, or holds only the empty files that are created before the manifest
/// is written.
fn is_unused(folder: &Path) -> bool {
    let is_empty = |path: &Path| match fs::read_dir(path) {
        Ok(mut entries) => entries.next().is_none(),
        Err(_) => path.metadata().is_ok_and(|file| file.len() == 0),
    };
    let is_preliminary = |entry: fs::DirEntry| {
        [LOCK, MANIFEST, RUNS_FOLDER].iter().any(|name| entry.file_name() == *name) && is_empty(&entry.path())
    };
    fs::read_dir(folder)
        .map_or(folder.symlink_metadata().is_err(), |entries| entries.flatten().all(is_preliminary))
}

/// The value at a key of a scene's JSON.
fn value_at<'a>(keys: &'a mut Value, key: &Key) -> Option<&'a mut Value> {
    key.0.iter().try_fold(keys, |value, part| match value {
        Value::Array(items) => items.get_mut(part.parse::<usize>().ok()?),
        table => table.get_mut(part),
    })
}

impl Sweep {
    /// Refuses a folder that is not a sweep's, or in which a user's file has a name that the sweep writes.
    pub fn check_folder(&self, folder: &Path) -> Result<()> {
        // Another shard may be setting the folder up. It writes the manifest first, so that is read
        // last here.
        if is_unused(folder) {
            return Ok(());
        }
        let manifest = Manifest::read(folder);
        if manifest.kind != Some(FolderKind::Sweep) {
            return Err(Error::input(format!(
                "{} is not empty and holds no sweep\nhelp: choose another folder with --out",
                folder.display()
            )));
        }
        let names = [SWEEP_TABLE_FILE, report::NAME]
            .into_iter()
            .chain((!self.has_scene_in(folder)).then_some(SWEEP_SCENE));
        let mut taken = names.filter(|name| !manifest.may_write(name));
        taken.next().map_or(Ok(()), |name| Err(foreign_file_error(&folder.join(name))))
    }

    /// Whether `sweep.toml` already holds this sweep's scene, as it does when the user edits and
    /// reruns that file.
    pub(super) fn has_scene_in(&self, folder: &Path) -> bool {
        Scene::load(folder.join(SWEEP_SCENE)).is_ok_and(|stored| stored.to_string() == self.scene.to_string())
    }

    /// Creates the sweep's folder and manifest, unless they exist.
    pub fn create_folder(&self, folder: &Path) -> Result<()> {
        self.check_folder(folder)?;
        let make = |path: PathBuf| Destination { folder: Some(path), force: true }.create("");
        OutputFolder::lock(make(folder.into())?, true)?.mark_as(FolderKind::Sweep)?;
        make(folder.join(RUNS_FOLDER)).map(drop)
    }

    /// Finds the folder of a point's run. A folder that holds a different or edited run is left alone, and
    /// the next numbered name is tried.
    pub fn locate_run<'a>(&self, folder: &Path, point: &'a SweepPoint) -> SweepRun<'a> {
        let mut run = SweepRun {
            point,
            folder: folder.join(RUNS_FOLDER).join(&point.name),
            skipped_folders: Vec::new(),
        };
        while let Some(cause) = self.mismatch(&run.folder, point) {
            run.skipped_folders
                .push(format!("{} was kept but is left out of the table, because {cause}", run.name()));
            run.folder.set_file_name(format!("{}-{}", point.name, run.skipped_folders.len() + 1));
        }
        run
    }

    /// Why a folder cannot hold the point's run, or `None` if it can.
    fn mismatch(&self, folder: &Path, point: &SweepPoint) -> Option<String> {
        if is_unused(folder) {
            return None;
        }
        let is_run = Manifest::has_run_header(folder) || Manifest::read(folder).kind == Some(FolderKind::Run);
        if !is_run {
            return Some("it holds no run".into());
        }
        if read_summary(folder)["status"] == "completed" && Manifest::has_edited_summary(folder) {
            return Some("its summary.json has been edited".into());
        }
        let Ok(scene) = Scene::load(folder.join(SCENE)) else {
            let has_started = folder.join(SCENE).exists() || folder.join(THERMO).exists();
            return has_started.then(|| format!("its {SCENE} cannot be read"));
        };
        let mut found = scene.physics_keys();
        let mut wanted = self.scene(point).ok()?.physics_keys();
        wanted["seed"] = json!(point.seed);
        // The run's scene refers to its own copies of the inputs, so compare contents instead of paths.
        for (key, checksum) in point.inputs.iter() {
            value_at(&mut wanted, key).map(Value::take);
            let path = value_at(&mut found, key).map(Value::take).unwrap_or_default();
            if path.as_str().and_then(|path| checksum_of(&folder.join(path))) != *checksum {
                return Some(format!("its input file {} differs from the sweep's", quoted(&key.to_string())));
            }
        }
        let key = first_difference(&wanted, &found, "")?;
        Some(format!("its {} differs from the sweep's", quoted(key.trim_start_matches('.'))))
    }

    /// Writes a run's scene and inputs, unless they exist, so that `meniscus resume` can start it.
    pub fn prepare_run(&self, run: &SweepRun) -> Result<()> {
        if run.folder.join(SCENE).is_file() {
            return Ok(());
        }
        let scene = self.scene(run.point)?;
        let mut settings = scene.check()?.settings;
        settings.seed = run.point.seed;
        let destination = Destination { folder: Some(run.folder.clone()), force: true };
        let (mut folder, text) = OutputFolder::create(&destination, &scene, &settings)?;
        folder.write(SCENE, |out| out.write_all(text.as_bytes()))
    }
}

impl SweepRun<'_> {
    /// The file in a run's folder that collects the output of its processes.
    pub const LOG: &'static str = "log.txt";

    /// The run's folder, relative to the sweep's.
    pub(super) fn name(&self) -> String {
        format!("{RUNS_FOLDER}/{}", self.folder.file_name().unwrap_or_default().to_string_lossy())
    }

    pub(super) fn summary(&self) -> Value {
        read_summary(&self.folder)
    }

    /// Whether the run's status is `completed`.
    pub fn is_complete(&self) -> bool {
        self.summary()["status"] == "completed"
    }

    /// Whether a process is running it now.
    pub fn is_locked(&self) -> bool {
        is_locked(&self.folder)
    }

    /// The sweep's warnings about skipped folders, followed by the run's own warnings.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings_in(&self.summary())
    }

    pub(super) fn warnings_in(&self, summary: &Value) -> Vec<String> {
        // Summaries of version 0.1 list no warnings, so those are read from the log.
        let run_warnings = serde_json::from_value(summary["warnings"].clone()).unwrap_or_else(|_| {
            let log = fs::read_to_string(self.folder.join(Self::LOG)).unwrap_or_default();
            log.lines().filter_map(|line| line.strip_prefix("warning: ")).map(String::from).collect()
        });
        [self.skipped_folders.clone(), run_warnings].concat()
    }

    /// Marks the run as failed if its process died before it could do so itself. Returns the recorded cause.
    pub fn mark_failed(&self, cause: &str) -> Result<String> {
        let mut folder = OutputFolder::lock(self.folder.clone(), false)?;
        let mut summary = self.summary();
        if summary["status"] != "failed" {
            summary["status"] = json!("failed");
            summary["error"] = json!(cause);
            write_summary(&mut folder, &summary)?;
        }
        Ok(summary["error"].as_str().unwrap_or(cause).into())
    }
}
