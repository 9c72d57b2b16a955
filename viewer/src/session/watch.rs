//! Notices when a scene's files are saved.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> Stamp {
    path.metadata().and_then(|about| Ok((about.modified()?, about.len()))).ok()
}

#[derive(Default)]
pub(super) struct Watch {
    files: Vec<(PathBuf, Stamp)>,
    is_changing: bool,
}

impl Watch {
    pub(super) fn add(&mut self, path: &Path) {
        self.files.push((path.into(), stamp(path)));
    }

    /// True once a change has come to rest, since an editor may save in several steps.
    pub(super) fn has_changed(&mut self) -> bool {
        let changes = self.files.iter_mut().map(|(path, last)| std::mem::replace(last, stamp(path)) != *last);
        let is_changing = changes.fold(false, |any, changed| any | changed);
        std::mem::replace(&mut self.is_changing, is_changing) && !is_changing
    }
}
