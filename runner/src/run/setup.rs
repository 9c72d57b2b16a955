//! Prepares a run's folder: checks that no user's file would be overwritten, copies the input files, and
//! deletes the results of an earlier run.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;

use meniscus_engine::Scene;
use meniscus_engine::internal::checkpoint::{self, checksum};
use meniscus_engine::internal::{Format, InputFile, Key, Result, RunSettings, SCENE, SUMMARY, open_file};

use super::destination::{Destination, foreign_file_error};
use super::folder::{FRAMES, INPUTS, OutputFolder, frame_number, is_locked, locked_error};
use super::manifest::{FolderKind, MANIFEST, Manifest};
use super::tables;
use crate::report;

/// The files of a run whose names are known before it starts.
pub(super) fn planned_files(settings: &RunSettings) -> Vec<String> {
    let tables: &[&str] = if settings.has_gauges { &tables::NAMES } else { &[tables::THERMO] };
    let fixed = [MANIFEST, SUMMARY, SCENE, report::NAME].into_iter().chain(checkpoint::CHECKPOINT_NAMES);
    let trajectory = settings.output.trajectory.as_ref().map(|named| named.0.as_str());
    let named = trajectory.into_iter().chain(settings.output.final_state.as_deref());
    fixed
        .chain(tables.iter().copied())
        .chain(named)
        .map(String::from)
        .chain(settings.output.selection_file())
        .collect()
}

/// Refuses a folder in which a user's file has a name that the run needs, except names that `is_exempt`
/// accepts. Frames of a VTK series before `first_frame` are not checked, because they will not be rewritten.
pub(super) fn check_output_names(
    folder: &Path,
    manifest: &Manifest,
    settings: &RunSettings,
    first_frame: u64,
    is_exempt: impl Fn(&str) -> bool,
) -> Result<()> {
    let mut names = planned_files(settings);
    let mut directories = Vec::from_iter((!settings.inputs.is_empty()).then_some(INPUTS));
    if settings
        .output
        .trajectory
        .as_ref()
        .is_some_and(|named| Format::by_extension(&named.0) == Some(Format::Pvd))
    {
        let frames = fs::read_dir(folder.join(FRAMES)).into_iter().flatten().flatten();
        let frames = frames.map(|file| format!("{FRAMES}/{}", file.file_name().to_string_lossy()));
        names.extend(frames.filter(|name| frame_number(name) >= Some(first_frame)));
        directories.push(FRAMES);
    }
    let files = names.iter().filter(|name| !is_exempt(name) && !manifest.may_write(name));
    let directories = directories.into_iter().map(|name| folder.join(name));
    let not_directories = directories.filter(|path| path.symlink_metadata().is_ok() && !path.is_dir());
    files
        .map(|name| folder.join(name))
        .chain(not_directories)
        .next()
        .map_or(Ok(()), |path| Err(foreign_file_error(&path)))
}

/// Whether the user has edited a run's `scene.toml` and is now running that same scene into the same folder.
fn reruns_own_scene(folder: &Path, manifest: &Manifest, scene: &Scene) -> bool {
    let path = folder.join(SCENE);
    manifest.kind == Some(FolderKind::Run)
        && !path.is_symlink()
        && Scene::load(path).is_ok_and(|stored| stored.to_string() == scene.to_string())
}

/// Checks that a new run would overwrite no user's file in its destination. Nothing is written.
pub(super) fn check_destination(
    destination: &Destination,
    scene: &Scene,
    settings: &RunSettings,
) -> Result<()> {
    match destination.existing_folder(&scene.name())? {
        Some((folder, _)) if is_locked(&folder) => Err(locked_error(&folder)),
        Some((folder, manifest)) => check_new_run(&folder, &manifest, scene, settings),
        None => Ok(()),
    }
}

fn check_new_run(folder: &Path, manifest: &Manifest, scene: &Scene, settings: &RunSettings) -> Result<()> {
    check_output_names(folder, manifest, settings, 0, |name| {
        name == SCENE && reruns_own_scene(folder, manifest, scene)
    })
}

/// The CRC-32 of each input file, by the key that names it.
pub(super) fn input_checksums(inputs: &[InputFile]) -> BTreeMap<String, Option<u32>> {
    inputs.iter().map(|input| (input.key.to_string(), input_checksum(input))).collect()
}

/// The CRC-32 that a run's copy of this input has.
pub(crate) fn input_checksum(input: &InputFile) -> Option<u32> {
    checksum(input.open().ok()?).ok()
}

pub(crate) fn checksum_of(path: &Path) -> Option<u32> {
    checksum(open_file(path).ok()?).ok()
}

impl OutputFolder {
    /// Creates the folder of a new run. Also returns the text for `scene.toml`, which refers to the
    /// copied inputs.
    pub(crate) fn create(
        destination: &Destination,
        scene: &Scene,
        settings: &RunSettings,
    ) -> Result<(Self, String)> {
        let mut folder = Self::lock(destination.create(&scene.name())?, false)?;
        // Check again under the lock: another run may have used the folder since the first check.
        destination.existing_folder(&scene.name())?;
        check_new_run(&folder.path, &folder.manifest(), scene, settings)?;
        let adopts_scene = reruns_own_scene(&folder.path, &folder.manifest(), scene);
        folder.mark_as(FolderKind::Run)?;
        if adopts_scene {
            folder.adopt(SCENE)?;
        }
        let text = folder.reset_for_new_run(scene, settings, !adopts_scene)?;
        Ok((folder, text))
    }

    /// Copies the inputs and deletes the results of any earlier run. Returns the text for `scene.toml`.
    pub(super) fn reset_for_new_run(
        &mut self,
        scene: &Scene,
        settings: &RunSettings,
        removes_scene: bool,
    ) -> Result<String> {
        // An input may be a result of the run that is being replaced, so it is copied first.
        let copies = self.copy_inputs(&settings.inputs)?;
        let is_kept =
            |name: &str| copies.iter().any(|copy| copy.1 == name) || name == SCENE && !removes_scene;
        self.manifest().remove(SUMMARY);
        self.remove_where(|name| !is_kept(name));
        self.seal()?;
        Ok(scene.stored_text(settings.seed, &copies))
    }

    /// Copies each input file to `inputs/`, and returns its key with its path relative to the folder. A
    /// user's file in `inputs/` that already has the right contents is used in place and stays the user's.
    fn copy_inputs(&mut self, inputs: &[InputFile]) -> Result<Vec<(Key, String)>> {
        let canonical = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let mut sources: Vec<_> = inputs.iter().map(|input| canonical(&input.path)).collect();
        sources.sort();
        sources.dedup();
        let mut names = Vec::new();
        for source in &sources {
            let input =
                inputs.iter().find(|input| canonical(&input.path) == *source).expect("it came from there");
            let stem = input.file_name();
            let mut candidates = (1..)
                .map(|k| if k == 1 { format!("{INPUTS}/{stem}") } else { format!("{INPUTS}/{k}-{stem}") });
            let is_there = |name: &str| have_same_contents(&self.path.join(name), input);
            let is_usable = |name: &String| {
                let is_free = || {
                    self.manifest().may_write(name) && !sources.contains(&canonical(&self.path.join(name)))
                };
                !names.contains(name) && (is_there(name) || is_free())
            };
            let name = candidates.find(is_usable).expect("the numbers do not run out");
            if !is_there(&name) {
                self.check_write(INPUTS, fs::create_dir_all(self.path.join(INPUTS)))?;
                self.write(&name, |out| {
                    io::copy(&mut input.open().map_err(|error| io::Error::other(error.message))?, out)
                        .map(drop)
                })?;
            } else if self.manifest().owns(&name) {
                self.list_in_summary(&name);
            }
            names.push(name);
        }
        let name_of =
            |path: &Path| names[sources.partition_point(|source| *source < canonical(path))].clone();
        Ok(inputs.iter().map(|input| (input.key.clone(), name_of(&input.path))).collect())
    }
}

fn have_same_contents(copy: &Path, source: &InputFile) -> bool {
    let length = copy.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
    let source_length = || io::copy(&mut source.open().ok()?, &mut io::sink()).ok();
    length.is_some() && length == source_length() && checksum_of(copy) == input_checksum(source)
}
