//! Recognizes Meniscus's files by their contents in folders without a manifest: folders written by version
//! 0.1, and copies made without the hidden files.
//!
//! A file's name is no proof, even if the summary lists it. Nothing under `inputs/` is recognized, because
//! version 0.1 could list a user's original file there as its own copy. Without fingerprints, an edit shows
//! only in a file's first or last bytes, or in a modification time long after that of its sibling files.

use std::fs;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use meniscus_engine::Scene;
use meniscus_engine::internal::{
    Checkpoint, RUNS_FOLDER, SCENE, SUMMARY, SWEEP_TABLE_FILE, checkpoint, open_file, read_summary,
};

use super::folder::{FRAMES, LOCK, OutputFolder};
use super::manifest::FolderKind;
use super::tables;
use crate::report::{self, html};

pub(crate) const SWEEP_SCENE: &str = "sweep.toml";
/// Copying a folder gives its files new modification times, which may be up to this far apart.
const MAX_COPY_DURATION: Duration = Duration::from_secs(300);

/// Reads up to `length` bytes from the start of a regular file. Anything else gives no bytes.
pub(super) fn read_head(path: &Path, length: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Ok(file) = open_file(path) {
        _ = file.take(length).read_to_end(&mut bytes);
    }
    bytes
}

fn read_text(path: &Path, length: u64) -> String {
    String::from_utf8_lossy(&read_head(path, length)).into_owned()
}

/// Whether the folder is a run or a sweep, and which of its files Meniscus wrote.
pub(super) fn recognize_folder(folder: &Path) -> Option<(FolderKind, Vec<String>)> {
    if is_run(folder) {
        return Some((FolderKind::Run, files_of_run(folder)));
    }
    let mut runs = fs::read_dir(folder.join(RUNS_FOLDER)).into_iter().flatten().flatten();
    runs.any(|run| is_run_of_sweep(&run.path())).then(|| (FolderKind::Sweep, files_of_sweep(folder)))
}

/// Whether `summary.json` has the keys `status` and `error`, as every summary of ours does.
pub(super) fn has_summary(folder: &Path) -> bool {
    let summary = read_summary(folder);
    let statuses = ["running", "stopped", "completed", "failed"];
    statuses.iter().any(|status| summary["status"] == *status) && summary.get("error").is_some()
}

/// A run's `scene.toml` always states the seed, and the summary or a checkpoint must have the same seed.
fn is_run(folder: &Path) -> bool {
    let seed_of = |scene: Scene| scene.physics_keys()["seed"].as_u64();
    let Some(seed) = Scene::load(folder.join(SCENE)).ok().and_then(seed_of) else { return false };
    let summary = read_summary(folder);
    let has_checkpoint = |name: &&str| {
        let checkpoint: Option<Checkpoint> = Checkpoint::read(&folder.join(name)).ok();
        checkpoint.and_then(|checkpoint| Scene::parse(&checkpoint.scene).ok()).and_then(seed_of) == Some(seed)
    };
    has_summary(folder) && summary["seed"] == seed && summary["particle_steps_per_second"].is_number()
        || is_run_of_sweep(folder)
        || checkpoint::CHECKPOINT_NAMES.iter().any(has_checkpoint)
}

/// A sweep gives each run a folder named like `0.7_r0_d516326d`, with a lock file and a scene,
/// before the run starts.
fn is_run_of_sweep(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let mut parts = name.rsplit('_');
    let is_hash = |part: &str| part.len() == 8 && u32::from_str_radix(part, 16).is_ok();
    let is_replica = |part: &str| part.strip_prefix('r').is_some_and(|number| number.parse::<u32>().is_ok());
    parts.next().is_some_and(is_hash)
        && parts.next().is_some_and(is_replica)
        && folder.join(SCENE).is_file()
        && (folder.join(LOCK).is_file() || has_summary(folder))
}

fn files_of_run(folder: &Path) -> Vec<String> {
    let listed: Option<Vec<String>> = serde_json::from_value(read_summary(folder)["files"].take()).ok();
    // Without a summary, fall back on the names that the scene would write.
    let mut names = listed.unwrap_or_else(|| {
        let output = Scene::load(folder.join(SCENE)).and_then(|scene| scene.check()).ok();
        output.map_or(Vec::new(), |checked| super::planned_files(&checked.settings))
    });
    names.retain(|name| !name.contains(['/', '\\']) && begins_as_ours(&folder.join(name)));
    let indices: Vec<_> =
        names.iter().filter(|name| name.to_lowercase().ends_with(".pvd")).cloned().collect();
    for index in indices {
        let index = read_text(&folder.join(index), u64::MAX);
        let mut frames: Vec<_> = index
            .split('"')
            .filter(|part| part.starts_with(&format!("{FRAMES}/")))
            .map(String::from)
            .collect();
        // A run that was killed may have written one more frame than its index has.
        let count = frames.iter().filter(|name| name.contains("particles")).count() as u64;
        if read_summary(folder)["status"] != "completed" {
            frames
                .extend(super::folder::FRAME_PARTS.map(|kind| OutputFolder::series_frame_name(kind, count)));
        }
        names.extend(frames.into_iter().filter(|name| begins_as_ours(&folder.join(name))));
    }
    if has_summary(folder) && read_summary(folder)["status"] != "running" {
        // Tables and trajectories are exempt from the time check: a slow copy must not prevent resuming.
        let is_written_last = |name: &str| {
            name == report::NAME
                || name.starts_with("final.")
                || name.ends_with(".csv") && !tables::NAMES.contains(&name)
        };
        names.retain(|name| {
            let path = folder.join(name);
            ends_as_ours(&path) && !(is_written_last(name) && is_newer(&path, &folder.join(SUMMARY)))
        });
    }
    // The report of an ended run contains its scene, which reveals a later edit of `scene.toml`.
    let report = read_text(&folder.join(report::NAME), u64::MAX);
    let has_ended = html::is_ours(&report) && read_summary(folder)["status"] != "running";
    if !has_ended || report_contains_scene(&report, &folder.join(SCENE)) {
        names.push(SCENE.into());
    }
    names
}

/// Whether a file starts like one that a run writes under this name.
fn begins_as_ours(path: &Path) -> bool {
    let bytes = read_head(path, 1024);
    let text = String::from_utf8_lossy(&bytes);
    let line = |index: usize| text.lines().nth(index).unwrap_or("");
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    // A run that was killed at its start leaves its trajectory empty.
    if path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0) {
        return true;
    }
    match extension.as_str() {
        "html" => html::is_ours(&text),
        "csv" if path.ends_with(tables::THERMO) => text.starts_with("step,time,"),
        "csv" => text.starts_with("time,") || line(0).contains(",error"),
        "vtp" | "pvd" => text.starts_with("<?xml") && text.contains("<VTKFile"),
        "xtc" => bytes.starts_with(&1995_i32.to_be_bytes()),
        // ASE keeps our keys when it rewrites a file, but moves `pbc` after `Step`.
        "xyz" | "extxyz" => line(1).split_once(" pbc=").is_some_and(|(_, rest)| rest.contains(" Step=")),
        // A LAMMPS dump, and the formats that name their author: DCD, GSD and LAMMPS data.
        _ => text.starts_with("ITEM: ") || text.contains("Meniscus"),
    }
}

/// Whether a file of an ended run ends as Meniscus ends it, with nothing appended.
fn ends_as_ours(path: &Path) -> bool {
    let mut tail = Vec::new();
    if let Ok(mut file) = open_file(path) {
        _ = file.seek(SeekFrom::End(-256));
        _ = file.read_to_end(&mut tail);
    }
    let tail = String::from_utf8_lossy(&tail);
    // The last field of the last line is a number, an empty cell, or in XYZ a logical flag.
    let last_value = tail.lines().last().unwrap_or("").rsplit_once([',', ' ']).map(|parts| parts.1);
    let is_value = |text: &str| ["", "T", "F"].contains(&text) || text.parse::<f64>().is_ok();
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "html" => tail.ends_with("</html>\n"),
        "vtp" | "pvd" => tail.is_empty() || tail.ends_with("</VTKFile>\n"),
        // A table may be only its header, and a frame may have no particles.
        "csv" | "xyz" | "extxyz" | "dump" | "lammpstrj" => {
            let has_no_rows = tail.lines().count() < 2 || tail.lines().last().is_some_and(is_frame_header);
            has_no_rows || last_value.is_some_and(is_value)
        }
        _ => true,
    }
}

fn is_frame_header(line: &str) -> bool {
    line.starts_with("ITEM: ") || line.contains(" Step=")
}

/// Whether `path` was modified long after `other`, although the two were written together.
fn is_newer(path: &Path, other: &Path) -> bool {
    let [modified, other] = [path, other].map(|path| path.metadata().and_then(|file| file.modified()).ok());
    modified.zip(other).is_some_and(|(modified, other)| modified > other + MAX_COPY_DURATION)
}

fn report_contains_scene(report: &str, scene: &Path) -> bool {
    report.contains(&format!("<pre>{}</pre>", html::escaped(&read_text(scene, u64::MAX))))
}

fn files_of_sweep(folder: &Path) -> Vec<String> {
    let table = read_text(&folder.join(SWEEP_TABLE_FILE), u64::MAX);
    let report = read_text(&folder.join(report::NAME), u64::MAX);
    let header = table.lines().next().unwrap_or("");
    let has_our_columns = header.contains("replica,seed,status,")
        && ["drifting,folder", "drifting,folder,warnings"].iter().any(|end| header.ends_with(end));
    let has_our_rows = table.lines().skip(1).all(|row| row.contains(&format!(",{RUNS_FOLDER}/")));
    let is_new = |name: &str, other: &str| is_newer(&folder.join(name), &folder.join(other));
    let is_ours = [
        (SWEEP_TABLE_FILE, has_our_columns && has_our_rows && !is_new(SWEEP_TABLE_FILE, report::NAME)),
        (
            report::NAME,
            html::is_ours(&report)
                && report.ends_with("</html>\n")
                && !is_new(report::NAME, SWEEP_TABLE_FILE),
        ),
        (SWEEP_SCENE, report_contains_scene(&report, &folder.join(SWEEP_SCENE))),
    ];
    is_ours.into_iter().filter(|file| file.1).map(|file| file.0.into()).collect()
}
