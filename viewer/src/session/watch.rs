//! Polls a scene's files for changes, so that the viewer can reload it.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

type FileStamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> FileStamp {
    path.metadata().and_then(|metadata| Ok((metadata.modified()?, metadata.len()))).ok()
}

#[derive(Default)]
pub(super) struct FileWatcher {
    files: Vec<(PathBuf, FileStamp)>,
    is_changing: bool,
}

impl FileWatcher {
    pub(super) fn add(&mut self, path: &Path) {
        self.files.push((path.into(), stamp(path)));
    }

    /// True at the first poll without a change after one with a change, since an editor may save in several
    /// steps.
    pub(super) fn has_changed(&mut self) -> bool {
        let changes = self.files.iter_mut().map(|(path, last)| std::mem::replace(last, stamp(path)) != *last);
        let is_changing = changes.fold(false, |any, changed| any | changed);
        std::mem::replace(&mut self.is_changing, is_changing) && !is_changing
    }
}
