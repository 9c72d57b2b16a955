//! Writes to the folder of a run or a sweep. Every write and deletion is checked against the folder's
//! manifest, so that only files that Meniscus wrote are ever replaced or deleted.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use meniscus_engine::Error;
use meniscus_engine::internal::{LAST_GOOD_STEM, Result, SUMMARY, checkpoint};

use super::destination::foreign_file_error;
use super::manifest::{Fingerprint, FolderKind, MANIFEST, Manifest};
use super::temp_file::{remove_temp_files, sync_file, temp_file_beside};

/// A process that writes to a folder holds an OS lock on this file. The lock is released when it exits.
pub(crate) const LOCK: &str = ".lock";
pub(super) const INPUTS: &str = "inputs";
pub(super) const FRAMES: &str = "frames";
/// The files that one frame of a VTK series may have.
pub(super) const FRAME_PARTS: [&str; 3] = ["particles", "solids", "surface"];

/// The frame number in a name such as `frames/particles-000012.vtp`, or `None` for any other name.
pub(super) fn frame_number(name: &str) -> Option<u64> {
    let (kind, number) = name.strip_prefix(FRAMES)?.strip_suffix(".vtp")?.split_once('-')?;
    number.parse().ok().filter(|_| {
        kind.strip_prefix('/').is_some_and(|kind| FRAME_PARTS.contains(&kind)) && number.len() >= 6
    })
}

/// Whether a process holds the folder's lock.
pub(crate) fn is_locked(folder: &Path) -> bool {
    let path = folder.join(LOCK);
    let is_held = |file: File| matches!(file.try_lock(), Err(TryLockError::WouldBlock));
    path.is_file() && File::options().write(true).open(path).is_ok_and(is_held)
}

/// Waits a limited time for a process that is ending. A launcher may return before a rank that it has killed is gone,
/// since freeing a GPU can take seconds.
pub(super) fn wait_for_release(folder: &Path) {
    const PATIENCE: Duration = Duration::from_secs(30);
    let started = Instant::now();
    while is_locked(folder) && started.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(50));
    }
}

pub(super) fn locked_error(folder: &Path) -> Error {
    Error::input(format!(
        "another process is writing to {}\nhelp: wait for it to end, or stop it",
        folder.display()
    ))
}

/// A locked output folder. Clones share the lock and the manifest.
#[derive(Clone)]
pub(crate) struct OutputFolder {
    pub path: PathBuf,
    /// The `files` list of the summary. It omits the summary and the checkpoints, and has one entry,
    /// `frames`, for a whole VTK series.
    pub files: BTreeSet<String>,
    /// Shared with the thread that writes the trajectory.
    manifest: Arc<Mutex<Manifest>>,
    _lock: Arc<File>,
}

impl OutputFolder {
    /// Takes the folder's lock. If another process holds it, `waits` chooses between blocking and an error.
    /// On a file system without locks this succeeds without locking.
    pub(crate) fn lock(path: PathBuf, waits: bool) -> Result<Self> {
        if path.join(LOCK).symlink_metadata().is_ok_and(|lock| !lock.is_file()) {
            return Err(foreign_file_error(&path.join(LOCK)));
        }
        let opened = File::options().write(true).create(true).truncate(false).open(path.join(LOCK));
        let lock = opened.map_err(|error| {
            let help = "use a writable folder; to resume a read-only run, copy its folder first";
            Error::input(format!("cannot write to {}: {error}\nhelp: {help}", path.display()))
        })?;
        if waits {
            _ = lock.lock();
        } else if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(locked_error(&path));
        }
        let manifest = Arc::new(Mutex::new(Manifest::read(&path)));
        Ok(Self { path, files: BTreeSet::new(), manifest, _lock: Arc::new(lock) })
    }

    pub(crate) fn manifest(&self) -> MutexGuard<'_, Manifest> {
        self.manifest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes the manifest that marks the folder as a run or a sweep. Call this before writing any
    /// other file.
    pub(crate) fn mark_as(&mut self, kind: FolderKind) -> Result<()> {
        // Another shard of a sweep may have stored the manifest since it was read.
        if !self.manifest().may_write(MANIFEST) {
            *self.manifest() = Manifest::read(&self.path);
        }
        self.require_writable(MANIFEST)?;
        let stored = self.manifest().store(kind);
        self.check_write(MANIFEST, stored)
    }

    /// Records a file that the user has edited as ours. Call this only if the file that replaces it
    /// keeps the edits.
    pub(super) fn adopt(&mut self, name: &str) -> Result<()> {
        let recorded = Fingerprint::of(&self.path.join(name))
            .and_then(|fingerprint| self.manifest().record(name, Some(fingerprint)));
        self.check_write(name, recorded)
    }

    /// Lists the files of the run being resumed in the summary, and deletes what a kill or a
    /// failure left behind.
    pub(super) fn reopen_existing_run(&mut self) {
        self.remove_where(|name| name.starts_with(LAST_GOOD_STEM));
        let names: Vec<_> = self.manifest().names().map(String::from).collect();
        for name in names {
            if self.path.join(&name).exists() {
                self.list_in_summary(&name);
            }
        }
    }

    /// Deletes our own files that match `is_unwanted`, and all leftover temporary files.
    pub(super) fn remove_where(&mut self, is_unwanted: impl Fn(&str) -> bool) {
        let mut manifest = self.manifest();
        let names = manifest.names().chain(checkpoint::CHECKPOINT_NAMES).filter(|name| is_unwanted(name));
        let names: Vec<_> = names.map(String::from).collect();
        names.iter().for_each(|name| manifest.remove(name));
        drop(manifest);
        self.files.retain(|name| !is_unwanted(name));
        ["", INPUTS, FRAMES].into_iter().for_each(|directory| remove_temp_files(&self.path.join(directory)));
    }

    pub(super) fn remove_frames_from(&mut self, first: u64) {
        self.remove_where(|name| frame_number(name) >= Some(first));
    }

    /// Records the fingerprints of the growing files (tables and trajectory), so that later edits
    /// are detected.
    pub(super) fn seal(&self) -> Result<()> {
        let sealed = self.manifest().seal();
        self.check_write(MANIFEST, sealed)
    }

    /// Turns an I/O error into a run failure that names the file.
    pub(super) fn check_write<T>(&self, name: &str, outcome: io::Result<T>) -> Result<T> {
        outcome.map_err(|error| Error::cannot_write(&self.path.join(name), error))
    }

    fn require_writable(&self, name: &str) -> Result<()> {
        if self.manifest().may_write(name) { Ok(()) } else { Err(foreign_file_error(&self.path.join(name))) }
    }

    /// Returns `name`, or if a user's file has that name, the first free one of `report.2.html`,
    /// `report.3.html`, …
    pub(crate) fn free_name(&self, name: &str) -> String {
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let numbered = (2..).map(|number| format!("{stem}.{number}.{extension}"));
        let mut candidates = [name.to_owned()].into_iter().chain(numbered);
        candidates.find(|name| self.manifest().may_write(name)).expect("the numbers do not run out")
    }

    pub(super) fn list_in_summary(&mut self, name: &str) {
        if name != SUMMARY && !name.starts_with(&format!("{FRAMES}/")) {
            self.files.insert(name.into());
        }
    }

    pub(super) fn create_frames_directory(&mut self) -> Result<()> {
        self.list_in_summary(FRAMES);
        self.check_write(FRAMES, fs::create_dir_all(self.path.join(FRAMES)))
    }

    /// The name of one frame of a VTK series. `kind` is one of the [`FRAME_PARTS`].
    pub(super) fn series_frame_name(kind: &str, number: u64) -> String {
        format!("{FRAMES}/{kind}-{number:06}.vtp")
    }

    /// Opens or creates a file that grows during the run, without truncating it. It may be a symbolic link,
    /// if the user has moved the file to another disk.
    pub(super) fn open_growing(&mut self, name: &str) -> Result<File> {
        if !self.manifest().is_unchanged(name) {
            self.require_writable(name)?;
        }
        let recorded = self.manifest().record(name, None);
        let file = recorded.and_then(|()| {
            File::options().read(true).write(true).create(true).truncate(false).open(self.path.join(name))
        });
        self.check_write(name, file).inspect(|_| self.list_in_summary(name))
    }

    /// Writes a file atomically and lists it in the summary.
    pub(crate) fn write(
        &mut self,
        name: &str,
        contents: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        self.replace(name, None, contents).inspect(|()| self.list_in_summary(name))
    }

    /// Writes a file atomically. If `backup_name` is given, the previous file is kept under that name.
    pub(super) fn replace(
        &self,
        name: &str,
        backup_name: Option<&str>,
        contents: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        let target = self.path.join(name);
        let temp_file = temp_file_beside(&target).and_then(|temp_file| {
            let (file, path) = temp_file.into_parts();
            let mut out = BufWriter::new(file);
            contents(&mut out)?;
            out.flush()?;
            sync_file(out.get_ref()).map(|()| path)
        });
        let temp_file = self.check_write(name, temp_file)?;
        // Ownership is checked after the slow write, to catch a user's file that appeared in the meantime.
        [name].into_iter().chain(backup_name).try_for_each(|name| self.require_writable(name))?;
        let renamed = Fingerprint::of_named(name, &temp_file).and_then(|fingerprint| {
            self.manifest().record(name, Some(fingerprint))?;
            if let Some(backup_name) = backup_name.filter(|_| target.exists()) {
                fs::rename(&target, self.path.join(backup_name))?;
            }
            Ok(temp_file.persist(&target)?)
        });
        self.check_write(name, renamed).inspect(|()| self.manifest().forget_older(name))
    }

    /// Overwrites the summary in place. This is not atomic, but it works on a full disk.
    pub(super) fn overwrite_summary(&self, text: &str) -> Result<()> {
        let name = SUMMARY;
        self.require_writable(name)?;
        let fingerprint = Fingerprint::of_summary(text.as_bytes());
        let recorded =
            if fingerprint.is_empty() { Ok(()) } else { self.manifest().record(name, Some(fingerprint)) };
        self.check_write(name, recorded)?;
        let file = File::options().write(true).create(true).truncate(false).open(self.path.join(name));
        let written = file.and_then(|mut file| {
            file.write_all(text.as_bytes())?;
            file.set_len(text.len() as u64)
        });
        self.check_write(name, written)
    }

    /// Flushes the directory entries, so that renames survive a power failure. Errors are ignored.
    pub(super) fn sync(&self) {
        for folder in [&self.path.join(FRAMES), &self.path].into_iter().filter(|folder| folder.is_dir()) {
            _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
    }
}
