//! Chooses the output folder of a command, and refuses a folder in which a user's file would be overwritten.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use meniscus_engine::Error;
use meniscus_engine::internal::{RUNS_FOLDER, Result};

use super::folder::{LOCK, is_locked, locked_error};
use super::manifest::{FolderKind, Manifest};
use super::recognize;
use super::temp_file::temp_file_beside;

/// The output folder that the user asked for, with `--out` and `--force`.
#[derive(Default)]
pub struct Destination {
    /// `None` asks for a new folder under `runs`.
    pub folder: Option<PathBuf>,
    /// Whether earlier results in the folder may be replaced.
    pub force: bool,
}

/// A text file that `bench` or `validate` writes. These commands keep no manifest, so they recognize an
/// earlier file of their own by phrases in its text.
pub struct ResultFile {
    /// The file's name within the output folder.
    pub name: &'static str,
    /// Phrases that every file of this kind contains. A file that lacks one belongs to the user.
    pub phrases: &'static [&'static str],
}

impl ResultFile {
    fn check_replaceable(&self, folder: &Path) -> Result<()> {
        let path = folder.join(self.name);
        let text = String::from_utf8_lossy(&recognize::read_head(&path, 1 << 24)).into_owned();
        let is_ours = !path.is_symlink() && self.phrases.iter().all(|phrase| text.contains(phrase));
        if is_ours || path.symlink_metadata().is_err() { Ok(()) } else { Err(foreign_file_error(&path)) }
    }

    /// Writes the file atomically and returns its path.
    pub fn write(&self, folder: &Path, text: &str) -> Result<PathBuf> {
        self.check_replaceable(folder)?;
        let path = folder.join(self.name);
        let written = temp_file_beside(&path).and_then(|mut temp_file| {
            temp_file.write_all(text.as_bytes())?;
            Ok(temp_file.into_temp_path().persist(&path)?)
        });
        written.map_err(|error| Error::cannot_write(&path, error))?;
        Ok(path)
    }
}

/// The error for a file that Meniscus needs to replace but did not write.
pub(crate) fn foreign_file_error(path: &Path) -> Error {
    Error::input(format!(
        "{} is in the way: Meniscus did not write it, or it has been edited since\n\
         help: rename it or move it elsewhere, or use another folder",
        path.display()
    ))
}

impl Destination {
    /// Creates the folder that will hold `files`. The default is `runs/<name>`, with a number appended if
    /// that folder exists.
    pub fn create_for_files(&self, name: &str, files: &[ResultFile]) -> Result<PathBuf> {
        self.check_files(name, files)?;
        self.create(name)
    }

    /// Makes the checks of [`Self::create_for_files`] without writing anything.
    pub fn check_files(&self, name: &str, files: &[ResultFile]) -> Result<()> {
        let Some((folder, _)) = self.existing_folder(name)? else { return Ok(()) };
        files.iter().try_for_each(|file| file.check_replaceable(&folder))
    }

    /// The folder to use, or `None` if a new numbered folder is to be created.
    fn explicit_folder(&self, name: &str) -> Option<PathBuf> {
        self.folder.clone().or(self.force.then(|| Path::new(RUNS_FOLDER).join(name)))
    }

    /// Returns the folder and its manifest if the folder already has files, which is an error
    /// without `force`.
    pub(super) fn existing_folder(&self, name: &str) -> Result<Option<(PathBuf, Manifest)>> {
        let Some(folder) = self.explicit_folder(name) else { return Ok(None) };
        let refuse =
            |why: &str, help: &str| Err(Error::input(format!("{} {why}\nhelp: {help}", folder.display())));
        let has_files = fs::read_dir(&folder)
            .map(|mut entries| entries.any(|entry| !entry.is_ok_and(|entry| entry.file_name() == LOCK)));
        match has_files {
            Ok(true) => {}
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return refuse(&format!("cannot be used as a folder: {error}"), "choose another with --out");
            }
            _ => return Ok(None),
        }
        let manifest = Manifest::read(&folder);
        match manifest.kind {
            Some(FolderKind::Sweep) => refuse("holds a sweep", "choose another folder with --out"),
            _ if self.force => Ok(Some((folder, manifest))),
            Some(FolderKind::Run) if is_locked(&folder) => Err(locked_error(&folder)),
            Some(FolderKind::Run) => refuse(
                "already has files from an earlier run",
                "choose another folder with --out, or continue that run with `meniscus resume`; \
                 to delete its results, add --force",
            ),
            None => refuse(
                "already has files in it",
                "choose another folder with --out, or add --force to write beside them",
            ),
        }
    }

    pub(crate) fn create(&self, name: &str) -> Result<PathBuf> {
        let created = match self.explicit_folder(name) {
            Some(folder) => fs::create_dir_all(&folder).map(|()| folder),
            None => create_numbered(name),
        };
        created.map_err(|error| {
            let folder = self.folder.as_deref().unwrap_or(Path::new(RUNS_FOLDER)).display();
            Error::input(format!(
                "cannot create the folder {folder}: {error}\nhelp: choose another with --out"
            ))
        })
    }
}

fn create_numbered(name: &str) -> io::Result<PathBuf> {
    fs::create_dir_all(RUNS_FOLDER)?;
    let mut folder = Path::new(RUNS_FOLDER).join(name);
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
