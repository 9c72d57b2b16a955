//! The manifest: the record of which files in a folder Meniscus wrote ("ours"). No other file is ever
//! replaced or deleted.
//!
//! The manifest is a hidden text file. Its first line says whether the folder is a run or a sweep. Each
//! further line is a JSON pair of a file's name and its [`Fingerprint`], or `null` for a file that is still
//! growing. A line is appended before its file is renamed into place, so a crash never leaves a file of ours
//! unlisted. For the same reason, a file counts as ours if it matches any fingerprint listed under its name.
//!
//! Checkpoints have their own checksums and are not listed. They are recognized by their magic bytes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};

use meniscus_engine::internal::checkpoint::{self, checksum};
use meniscus_engine::internal::{SUMMARY, open_file};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::folder::{FRAMES, INPUTS};
use super::recognize;
use super::temp_file::{sync_file, temp_file_beside};

pub(crate) const MANIFEST: &str = ".meniscus";

/// What an output folder holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FolderKind {
    Run,
    Sweep,
}

impl FolderKind {
    fn header(self) -> &'static str {
        match self {
            Self::Run => "Files of a Meniscus run",
            Self::Sweep => "Files of a Meniscus sweep",
        }
    }
}

/// A file's length, and the CRC-32 of its first and last mebibyte. A trajectory is too large to read whole.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Fingerprint(u64, u32);

impl Fingerprint {
    /// The fingerprint of the file at `path`, which has or will have the name `name` in its folder.
    pub(super) fn of_named(name: &str, path: &Path) -> io::Result<Self> {
        if name == SUMMARY { Ok(Self::of_summary(&fs::read(path)?)) } else { Self::of(path) }
    }

    /// True for an empty file, and for a summary that has no results or is not valid JSON.
    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// A summary's fingerprint covers only its results. It omits `status`, `error` and `files`, because a run
    /// that fails on a full disk must change those without being able to append to the manifest.
    pub(super) fn of_summary(text: &[u8]) -> Self {
        let mut keys: serde_json::Map<_, _> = serde_json::from_slice(text).unwrap_or_default();
        keys.retain(|key, _| !["status", "error", "files"].contains(&key.as_str()));
        Self(keys.len() as u64, crc32fast::hash(Value::from(keys).to_string().as_bytes()))
    }

    pub(super) fn of(path: &Path) -> io::Result<Self> {
        const END_BYTES: u64 = 1 << 20;
        let mut file = open_file(path).map_err(|diagnostic| io::Error::other(diagnostic.message))?;
        let length = file.metadata()?.len();
        let mut head = Vec::new();
        (&mut file).take(END_BYTES).read_to_end(&mut head)?;
        file.seek(SeekFrom::Start(length.saturating_sub(END_BYTES).max(END_BYTES)))?;
        Ok(Self(length, checksum(head.chain(file))?))
    }
}

#[derive(Default)]
struct ManifestEntry {
    /// Every fingerprint that the file has had, the oldest first.
    fingerprints: Vec<Fingerprint>,
    is_growing: bool,
}

pub(crate) struct Manifest {
    folder: PathBuf,
    /// `None` for a folder that is neither a run nor a sweep. No file in such a folder is ours.
    pub kind: Option<FolderKind>,
    entries: BTreeMap<String, ManifestEntry>,
    /// False if the folder has no manifest file, so that the entries were recognized from the
    /// files' contents.
    is_stored: bool,
}

/// The line break comes first, so that a line truncated by a full disk does not corrupt the next one.
fn entry_line(name: &str, fingerprint: Option<Fingerprint>) -> String {
    format!("\n{}", serde_json::json!([name, fingerprint]))
}

fn is_recorded_in_manifest(name: &str) -> bool {
    name != MANIFEST && !checkpoint::CHECKPOINT_NAMES.contains(&name)
}

/// Anyone can edit a manifest, so a name that points outside the folder is ignored.
fn is_within_folder(name: &str) -> bool {
    let name = Path::new(name);
    let rest = name.strip_prefix(INPUTS).or(name.strip_prefix(FRAMES)).unwrap_or(name);
    matches!(rest.components().collect::<Vec<_>>()[..], [Component::Normal(_)])
}

impl Manifest {
    /// Reads a folder's manifest. If there is none, builds one in memory from the files that can be
    /// recognized.
    pub(crate) fn read(folder: &Path) -> Self {
        let text =
            String::from_utf8_lossy(&recognize::read_head(&folder.join(MANIFEST), u64::MAX)).into_owned();
        let kind =
            [FolderKind::Run, FolderKind::Sweep].into_iter().find(|kind| text.starts_with(kind.header()));
        let mut manifest =
            Self { folder: folder.into(), kind, entries: BTreeMap::new(), is_stored: kind.is_some() };
        if manifest.is_stored {
            for (name, fingerprint) in text.lines().filter_map(|line| serde_json::from_str(line).ok()) {
                manifest.add_entry(name, fingerprint);
            }
        } else if let Some((kind, names)) = recognize::recognize_folder(folder) {
            manifest.kind = Some(kind);
            for name in names {
                if let Ok(fingerprint) = Fingerprint::of(&folder.join(&name)) {
                    manifest.add_entry(name, Some(fingerprint));
                }
            }
        }
        manifest
    }

    /// Whether the folder has the manifest of a run. This reads only the first line.
    pub(crate) fn has_run_header(folder: &Path) -> bool {
        let header = FolderKind::Run.header();
        recognize::read_head(&folder.join(MANIFEST), header.len() as u64) == header.as_bytes()
    }

    fn add_entry(&mut self, name: String, fingerprint: Option<Fingerprint>) {
        if is_recorded_in_manifest(&name) && is_within_folder(&name) {
            let entry = self.entries.entry(name).or_default();
            entry.fingerprints.extend(fingerprint);
            entry.is_growing = fingerprint.is_none();
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// Whether the file, or its target if it is a symbolic link, holds what Meniscus wrote under this name.
    pub(super) fn is_unchanged(&self, name: &str) -> bool {
        let path = self.folder.join(name);
        // A file shorter than `start` matches too, because a crash may have truncated it.
        let begins_with = |start: &[u8]| {
            self.kind == Some(FolderKind::Run)
                && start.starts_with(&recognize::read_head(&path, start.len() as u64))
        };
        match name {
            _ if !path.is_file() => false,
            MANIFEST => self.is_stored || path.metadata().is_ok_and(|file| file.len() == 0),
            SUMMARY => {
                let is_summary = begins_with(b"{\n  \"status\": \"")
                    || self.kind == Some(FolderKind::Run) && recognize::has_summary(&self.folder);
                is_summary
                    && Fingerprint::of_named(name, &path)
                        .is_ok_and(|fingerprint| self.lists_summary(fingerprint))
            }
            _ if checkpoint::CHECKPOINT_NAMES.contains(&name) => begins_with(checkpoint::MAGIC),
            _ => self.entries.get(name).is_some_and(|entry| {
                entry.is_growing
                    || Fingerprint::of(&path)
                        .is_ok_and(|fingerprint| entry.fingerprints.contains(&fingerprint))
            }),
        }
    }

    /// Whether a summary's fingerprint is listed. Also true for a truncated summary, which has no results to
    /// lose, and in a folder whose manifest has no entry for the summary.
    fn lists_summary(&self, fingerprint: Fingerprint) -> bool {
        fingerprint.is_empty()
            || self.entries.get(SUMMARY).is_none_or(|entry| entry.fingerprints.contains(&fingerprint))
    }

    /// Whether the results in a run's summary are not the ones that Meniscus wrote.
    pub(crate) fn has_edited_summary(folder: &Path) -> bool {
        // A live run lists each summary before writing it, so reading the manifest last avoids a false alarm.
        let fingerprint = Fingerprint::of_named(SUMMARY, &folder.join(SUMMARY));
        Self::has_run_header(folder)
            && fingerprint.is_ok_and(|fingerprint| !Self::read(folder).lists_summary(fingerprint))
    }

    /// Whether Meniscus wrote the file and it is unchanged. A symbolic link is never ours.
    pub(super) fn owns(&self, name: &str) -> bool {
        !self.folder.join(name).is_symlink() && self.is_unchanged(name)
    }

    /// Whether writing under this name would overwrite no user's file.
    pub(crate) fn may_write(&self, name: &str) -> bool {
        let path = self.folder.join(name);
        if path.symlink_metadata().is_err() || self.owns(name) {
            return true;
        }
        // Without file locks, other shards of a sweep may replace the same files at any moment. Each shard
        // lists its file before writing it, so the manifest is read again after the file.
        self.kind == Some(FolderKind::Sweep)
            && !path.is_symlink()
            && Fingerprint::of(&path).is_ok_and(|fingerprint| {
                Self::read(&self.folder)
                    .entries
                    .get(name)
                    .is_some_and(|entry| entry.fingerprints.contains(&fingerprint))
            })
    }

    fn to_text(&self, kind: FolderKind) -> String {
        let lines = self.entries.iter().flat_map(|(name, entry)| {
            let versions =
                entry.fingerprints.iter().copied().map(Some).chain(entry.is_growing.then_some(None));
            versions.map(|fingerprint| entry_line(name, fingerprint))
        });
        [kind.header().to_owned()].into_iter().chain(lines).collect()
    }

    fn append(&self, text: &str) -> io::Result<()> {
        let mut file = File::options().append(true).create(true).open(self.folder.join(MANIFEST))?;
        file.write_all(text.as_bytes())?;
        sync_file(&file)
    }

    /// Writes the manifest file, unless the folder has one already.
    pub(super) fn store(&mut self, kind: FolderKind) -> io::Result<()> {
        if !self.is_stored {
            // Shards of a sweep may do this concurrently, so the text is appended and ends with a line break.
            self.append(&(self.to_text(kind) + "\n"))?;
            self.kind = Some(kind);
            self.is_stored = true;
        }
        Ok(())
    }

    /// Lists a file that is about to take this name. A `fingerprint` of `None` marks a growing file.
    pub(super) fn record(&mut self, name: &str, fingerprint: Option<Fingerprint>) -> io::Result<()> {
        if is_recorded_in_manifest(name) {
            self.append(&entry_line(name, fingerprint))?;
            self.add_entry(name.into(), fingerprint);
        }
        Ok(())
    }

    /// Drops all but the newest fingerprint of a name, once the file that has it is in place.
    pub(super) fn forget_older(&mut self, name: &str) {
        if let Some(entry) = self.entries.get_mut(name) {
            entry.fingerprints.drain(..entry.fingerprints.len().saturating_sub(1));
        }
    }

    /// Deletes a file if it is ours, and otherwise leaves it alone.
    pub(super) fn remove(&mut self, name: &str) {
        if !self.owns(name) || fs::remove_file(self.folder.join(name)).is_ok() {
            self.entries.remove(name);
        }
    }

    /// Fingerprints a run's growing files and rewrites the manifest. Nothing may be writing to those files.
    pub(super) fn seal(&mut self) -> io::Result<()> {
        for (name, entry) in self.entries.iter_mut().filter(|entry| entry.1.is_growing) {
            let path = self.folder.join(name);
            if path.is_file() {
                sync_file(&File::options().append(true).open(&path)?)?;
            }
            *entry = ManifestEntry {
                fingerprints: Vec::from_iter(Fingerprint::of(&path).ok()),
                is_growing: false,
            };
        }
        let path = self.folder.join(MANIFEST);
        let mut temp_file = temp_file_beside(&path)?;
        temp_file.write_all(self.to_text(FolderKind::Run).as_bytes())?;
        sync_file(temp_file.as_file())?;
        Ok(temp_file.into_temp_path().persist(path)?)
    }
}
