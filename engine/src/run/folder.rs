//! A run's folder. Nothing in it is replaced without leave, and then only what a run wrote.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use crate::error::{Error, Result};
use crate::problem::Key;

pub(super) const SUMMARY: &str = "summary.json";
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
        match fs::read_dir(folder).map(|mut entries| entries.next().is_some()) {
            Ok(true) if !self.force => refuse(
                "already has files in it",
                "choose another folder, or add --force to replace the run there",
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

fn is_frame(name: &str) -> bool {
    let parts = name.strip_suffix(".vtp").and_then(|stem| stem.split_once('-'));
    parts.is_some_and(|(what, number)| {
        ["particles", "solids"].contains(&what) && number.len() >= 6 && number.parse::<u64>().is_ok()
    })
}

#[derive(Clone)]
pub(super) struct Folder {
    pub path: PathBuf,
    /// What this run has written. The summary lists them, so that a later `--force` knows what to remove.
    pub files: Vec<String>,
}

impl Folder {
    /// Copies the `inputs` into the new folder, and returns each one's path from there.
    pub(super) fn create(
        destination: &Destination,
        name: &str,
        inputs: &[(Key, PathBuf)],
    ) -> Result<(Self, Vec<(Key, String)>)> {
        let mut folder = Self { path: destination.make(name)?, files: Vec::new() };
        let earlier = folder.earlier_files();
        // An input may be a result of the run that is being replaced, so it is copied first.
        let copies = folder.copy_inputs(inputs)?;
        for name in earlier.iter().filter(|name| !folder.files.contains(name)) {
            let _ = fs::remove_file(folder.path.join(name));
        }
        if earlier.iter().any(|name| name == FRAMES) {
            let frames = fs::read_dir(folder.path.join(FRAMES)).into_iter().flatten().flatten();
            frames
                .filter(|file| is_frame(&file.file_name().to_string_lossy()))
                .for_each(|file| drop(fs::remove_file(file.path())));
        }
        Ok((folder, copies))
    }

    fn earlier_files(&self) -> Vec<String> {
        let summary = fs::read(self.path.join(SUMMARY))
            .ok()
            .and_then(|text| serde_json::from_slice::<serde_json::Value>(&text).ok());
        let names: Vec<String> = summary
            .and_then(|mut summary| serde_json::from_value(summary.get_mut("files")?.take()).ok())
            .unwrap_or_default();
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

    fn note(&mut self, name: &str) {
        if name != SUMMARY && !name.starts_with(&format!("{FRAMES}/")) {
            self.files.push(name.into());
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

    /// A file that grows during the run.
    pub(super) fn open(&mut self, name: &str) -> Result<BufWriter<File>> {
        self.note(name);
        self.check(name, File::create(self.path.join(name)).map(BufWriter::new))
    }

    /// A file that appears whole or not at all.
    pub(super) fn write(
        &mut self,
        name: &str,
        contents: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
    ) -> Result<()> {
        let draft = self.path.join(format!("{name}.part"));
        let outcome = File::create(&draft).map(BufWriter::new).and_then(|mut out| {
            contents(&mut out)?;
            out.flush()?;
            drop(out);
            fs::rename(&draft, self.path.join(name))
        });
        if outcome.is_err() {
            let _ = fs::remove_file(&draft);
        }
        self.check(name, outcome)?;
        self.note(name);
        Ok(())
    }
}
