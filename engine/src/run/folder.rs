//! A run's folder. Nothing in it is replaced without leave, and then only what a run wrote.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::checkpoint;
use crate::error::{Error, Result};
use crate::problem::Key;

pub(crate) const SUMMARY: &str = "summary.json";
pub(crate) const SCENE: &str = "scene.toml";
/// Whoever writes to a folder holds the system's lock on this file, which ends with the process.
const LOCK: &str = ".lock";
const DRAFT: &str = ".part";
const INPUTS: &str = "inputs";
const FRAMES: &str = "frames";

/// Where a run's results go.
#[derive(Default)]
pub struct Destination {
    /// Without one, a new folder under `runs`.
    pub folder: Option<PathBuf>,
    /// Whether an earlier run there may be replaced.
    pub force: bool,
}

impl Destination {
    /// Makes the folder. Without a path it is a new one under `runs`, called `name` or that and a number.
    pub fn make(&self, name: &str) -> Result<PathBuf> {
        self.check()?;
        self.create(name).map_err(|error| {
            let folder = self.folder.as_deref().unwrap_or(Path::new("runs")).display();
            Error::input(format!("cannot make the folder {folder}: {error}\nhelp: choose another with --out"))
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let refuse =
            |why: &str, help: &str| Err(Error::input(format!("{} {why}\nhelp: {help}", folder.display())));
        match fs::read_dir(folder)
            .map(|mut entries| entries.any(|entry| !entry.is_ok_and(|entry| entry.file_name() == LOCK)))
        {
            Ok(true) if folder.join(crate::files::TABLE).exists() => {
                refuse("holds a sweep", "choose another folder with --out")
            }
            Ok(true) if !self.force => refuse(
                "already has files in it",
                if folder.join(SCENE).exists() {
                    "choose another folder, go on with `meniscus resume`, or add --force to replace the run there"
                } else {
                    "choose another folder, or add --force to write there all the same"
                },
            ),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                refuse(&format!("cannot be used as a folder: {error}"), "choose another with --out")
            }
            _ => Ok(()),
        }
    }

    fn create(&self, name: &str) -> io::Result<PathBuf> {
        let usual = Path::new("runs").join(name);
        if let Some(folder) = self.folder.clone().or(self.force.then(|| usual.clone())) {
            return fs::create_dir_all(&folder).map(|()| folder);
        }
        fs::create_dir_all("runs")?;
        let mut folder = usual;
        for number in 2.. {
            match fs::create_dir(&folder) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    folder.set_file_name(format!("{name}-{number}"))
                }
                outcome => return outcome.map(|()| folder),
            }
        }
        unreachable!("the numbers do not run out")
    }
}

/// The number of a frame of a series, if that is what the file is.
fn frame_number(name: &str) -> Option<u64> {
    let (what, number) = name.trim_end_matches(DRAFT).strip_suffix(".vtp")?.split_once('-')?;
    number.parse().ok().filter(|_| ["particles", "solids"].contains(&what) && number.len() >= 6)
}

/// `Null` if there is none that can be read.
pub(crate) fn read_summary(folder: &Path) -> Value {
    fs::read(folder.join(SUMMARY))
        .ok()
        .and_then(|text| serde_json::from_slice(&text).ok())
        .filter(Value::is_object)
        .unwrap_or_default()
}

/// Whether a process is writing to the folder.
pub(crate) fn is_locked(folder: &Path) -> bool {
    File::options()
        .write(true)
        .open(folder.join(LOCK))
        .is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}

#[derive(Clone)]
pub(crate) struct Folder {
    pub path: PathBuf,
    /// What this run has written, checkpoints aside. The summary lists them, so that a later `--force` knows what to remove.
    pub files: BTreeSet<String>,
    _lock: Arc<File>,
}

impl Folder {
    /// Takes the lock, or with `waits` waits for it. On a file system that has no locks, nothing is locked.
    pub(crate) fn lock(path: PathBuf, waits: bool) -> Result<Self> {
        let lock = File::options().write(true).create(true).truncate(false).open(path.join(LOCK)).map_err(|error| {
            Error::input(format!("cannot write to {}: {error}\nhelp: use a folder, or a copy of this one, that you may write to", path.display()))
        })?;
        if waits {
            _ = lock.lock();
        } else if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::input(format!(
                "another process is writing to {}\nhelp: wait for it to end, or stop it",
                path.display()
            )));
        }
        Ok(Self { path, files: BTreeSet::new(), _lock: Arc::new(lock) })
    }

    /// Copies the `inputs` into the new folder, and returns each one's path from there.
    pub(crate) fn create(
        destination: &Destination,
        name: &str,
        inputs: &[(Key, PathBuf)],
    ) -> Result<(Self, Vec<(Key, String)>)> {
        let mut folder = Self::lock(destination.make(name)?, false)?;
        // Another run may have come and gone since the last look.
        destination.check()?;
        let earlier = folder.earlier_files();
        // An input may be a result of the run that is being replaced, so it is copied first.
        let copies = folder.copy_inputs(inputs)?;
        for name in checkpoint::NAMES
            .into_iter()
            .chain(earlier.iter().map(String::as_str))
            .filter(|&name| !folder.files.contains(name))
        {
            _ = fs::remove_file(folder.path.join(name));
        }
        if earlier.contains(FRAMES) {
            folder.remove_frames_from(0);
        }
        Ok((folder, copies))
    }

    /// Takes up the files of the run that is there, less those that a stop or a failure left behind.
    pub(super) fn take_over(&mut self) {
        self.files = self.earlier_files();
        let is_leftover = |name: &str| {
            let is_ours = |name: &str| {
                self.files.contains(name) || checkpoint::NAMES.contains(&name) || name == SUMMARY
            };
            name.strip_suffix(DRAFT).is_some_and(is_ours)
                || (name.starts_with(super::LAST_GOOD) && is_ours(name))
        };
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries
            .filter(|entry| is_leftover(&entry.file_name().to_string_lossy()))
            .for_each(|entry| _ = fs::remove_file(entry.path()));
        self.files.retain(|name| !name.starts_with(super::LAST_GOOD));
    }

    pub(super) fn remove_frames_from(&self, first: u64) {
        let frames = fs::read_dir(self.path.join(FRAMES)).into_iter().flatten().flatten();
        let later = frames.filter(|file| frame_number(&file.file_name().to_string_lossy()) >= Some(first));
        later.for_each(|file| _ = fs::remove_file(file.path()));
    }

    fn earlier_files(&self) -> BTreeSet<String> {
        let names: Vec<String> =
            serde_json::from_value(read_summary(&self.path)["files"].clone()).unwrap_or_default();
        let is_ours = |name: &String| {
            let within = Path::new(name).strip_prefix(INPUTS).unwrap_or(Path::new(name));
            matches!(within.components().collect::<Vec<_>>()[..], [Component::Normal(_)])
        };
        names.into_iter().filter(is_ours).collect()
    }

    fn copy_inputs(&mut self, inputs: &[(Key, PathBuf)]) -> Result<Vec<(Key, String)>> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let mut sources: Vec<_> = inputs.iter().map(|input| real(&input.1)).collect();
        sources.sort();
        sources.dedup();
        let mut names = Vec::new();
        for source in &sources {
            let stem = source.file_name().unwrap_or_default().to_string_lossy();
            let mut candidates = (1..)
                .map(|k| if k == 1 { format!("{INPUTS}/{stem}") } else { format!("{INPUTS}/{k}-{stem}") });
            let is_free = |name: &String| {
                let target = real(&self.path.join(name));
                !names.contains(name) && (target == *source || !sources.contains(&target))
            };
            let name = candidates.find(is_free).expect("the numbers do not run out");
            self.check(INPUTS, fs::create_dir_all(self.path.join(INPUTS)))?;
            self.write(&name, |out| io::copy(&mut File::open(source)?, out).map(drop))?;
            names.push(name);
        }
        let name_of = |path: &Path| names[sources.partition_point(|source| *source < real(path))].clone();
        Ok(inputs.iter().map(|(key, path)| (key.clone(), name_of(path))).collect())
    }

    pub(super) fn check<T>(&self, name: &str, outcome: io::Result<T>) -> Result<T> {
        outcome.map_err(|error| {
            Error::failure(format!("cannot write {}: {error}", self.path.join(name).display()))
        })
    }

    pub(super) fn note(&mut self, name: &str) {
        if name != SUMMARY && !name.starts_with(&format!("{FRAMES}/")) {
            self.files.insert(name.into());
        }
    }

    pub(super) fn begin_series(&mut self) -> Result<()> {
        self.note(FRAMES);
        self.check(FRAMES, fs::create_dir_all(self.path.join(FRAMES)))
    }

    /// The name of a file of a VTK series.
    pub(super) fn in_series(what: &str, number: u64) -> String {
        format!("{FRAMES}/{what}-{number:06}.vtp")
    }

    /// A file that grows during the run, with whatever it holds.
    pub(super) fn open(&mut self, name: &str) -> Result<File> {
        self.note(name);
        self.check(
            name,
            File::options().read(true).write(true).create(true).truncate(false).open(self.path.join(name)),
        )
    }

    /// A file that appears whole or not at all.
    pub(crate) fn write(
        &mut self,
        name: &str,
        contents: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        self.replace(name, None, contents).inspect(|()| self.note(name))
    }

    /// The same, but the file that was there is kept under another name, if one is given.
    pub(super) fn replace(
        &self,
        name: &str,
        older: Option<&str>,
        contents: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        let (draft, target) = (self.path.join(format!("{name}{DRAFT}")), self.path.join(name));
        let file = File::options().read(true).write(true).create(true).truncate(true).open(&draft);
        let outcome = file.map(BufWriter::new).and_then(|mut out| {
            contents(&mut out)?;
            out.flush().and_then(|()| out.get_ref().sync_data())?;
            drop(out);
            older
                .filter(|_| target.exists())
                .map_or(Ok(()), |older| fs::rename(&target, self.path.join(older)))?;
            fs::rename(&draft, target)
        });
        self.check(name, outcome.inspect_err(|_| _ = fs::remove_file(&draft)))
    }

    /// Makes the names of its files outlast a power cut, where the system can.
    pub(super) fn sync(&self) {
        for folder in [&self.path.join(FRAMES), &self.path] {
            _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
    }
}
