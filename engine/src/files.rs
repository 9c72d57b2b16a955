//! Opening users' files, and the names of ours that several parts must know.

use std::fs::File;
use std::path::Path;

use crate::units::Mistake;

/// The stem of the frame that a failed run leaves.
pub(crate) const LAST_GOOD: &str = "last-good";
/// In a sweep's folder: the folder of its runs, and its table.
pub(crate) const RUNS: &str = "runs";
pub(crate) const TABLE: &str = "sweep.csv";

pub(crate) fn open_file(path: &Path) -> Result<File, Mistake> {
    let unreadable =
        |cause: String| (format!("cannot read {}: {cause}", path.display()), "check the path".into());
    // Opening a pipe could wait for ever.
    if !path.metadata().map_err(|error| unreadable(error.to_string()))?.is_file() {
        return Err(unreadable("it is not a regular file".into()));
    }
    File::open(path).map_err(|error| unreadable(error.to_string()))
}
