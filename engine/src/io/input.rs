//! The input files of a scene, including those that are embedded in the program for its built-in scenes.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use super::builtin_copper;
use super::files::open_file;
use crate::base::diagnostic::{Diagnostic, Key};

/// The embedded files, by the paths under which a scene names them.
const EMBEDDED: [(&str, &[u8]); 2] = [
    ("builtin:peptide.prmtop.xz", include_bytes!("../../../scenes/peptide/peptide.prmtop.xz")),
    ("builtin:peptide.gro.xz", include_bytes!("../../../scenes/peptide/peptide.gro.xz")),
];

pub(crate) fn embedded(path: &Path) -> Option<&'static [u8]> {
    static COPPER: LazyLock<String> = LazyLock::new(builtin_copper::setfl_text);
    if path.as_os_str() == "builtin:Cu.eam.alloy" {
        return Some(COPPER.as_bytes());
    }
    EMBEDDED.iter().find(|(name, _)| path.as_os_str() == *name).map(|&(_, bytes)| bytes)
}

/// The bytes of a file or of an embedded file, as they are stored.
pub(crate) fn open_stored(path: &Path) -> Result<Box<dyn Read>, Diagnostic> {
    Ok(match embedded(path) {
        Some(bytes) => Box::new(bytes),
        None => Box::new(open_file(path)?),
    })
}

/// A file that a scene reads, and that a run copies into its folder.
#[derive(Clone)]
pub struct InputFile {
    /// The key that names it.
    pub key: Key,
    pub path: PathBuf,
    /// For a topology that includes other files: one text that holds them all. A run stores it in place of
    /// the file, so that it can resume without them.
    pub(crate) self_contained_text: Option<Arc<str>>,
}

impl InputFile {
    pub(crate) fn new(key: Key, path: PathBuf) -> Self {
        Self { key, path, self_contained_text: None }
    }

    pub(crate) fn is_embedded(&self) -> bool {
        embedded(&self.path).is_some()
    }

    /// The name that a copy should have.
    pub fn file_name(&self) -> String {
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match name.rfind(".top").filter(|_| self.self_contained_text.is_some()) {
            Some(end) => format!("{}.top", &name[..end]),
            None if self.is_embedded() => name.trim_start_matches("builtin:").into(),
            None => name.into(),
        }
    }

    /// The bytes that a copy should have.
    pub fn open(&self) -> Result<Box<dyn Read + '_>, Diagnostic> {
        match &self.self_contained_text {
            Some(text) => Ok(Box::new(text.as_bytes())),
            None => open_stored(&self.path),
        }
    }
}
