//! Opening input files, and the names of output files that several modules share.

use std::fs::File;
use std::path::Path;

use serde_json::Value;

use crate::base::diagnostic::Diagnostic;

/// The copy of the scene in a run's folder.
pub const SCENE: &str = "scene.toml";
/// The machine-readable summary in a run's folder.
pub const SUMMARY: &str = "summary.json";
/// The file name, without its extension, of the last good frame that a failed run writes.
pub const LAST_GOOD_STEM: &str = "last-good";
/// The subfolder of a parameter sweep that holds its runs.
pub const RUNS_FOLDER: &str = "runs";
/// The table of a parameter sweep's results.
pub const SWEEP_TABLE_FILE: &str = "sweep.csv";

/// Opens a regular file for reading.
pub fn open_file(path: &Path) -> Result<File, Diagnostic> {
    let unreadable =
        |cause: String| Diagnostic::new(format!("cannot read {}: {cause}", path.display()), "check the path");
    // Opening a named pipe could block forever.
    if !path.metadata().map_err(|error| unreadable(error.to_string()))?.is_file() {
        return Err(unreadable("it is not a regular file".into()));
    }
    File::open(path).map_err(|error| unreadable(error.to_string()))
}

/// Reads the summary in a run's folder. Returns `Null` if there is none that can be read.
pub fn read_summary(folder: &Path) -> Value {
    let file = open_file(&folder.join(SUMMARY)).ok().map(std::io::BufReader::new);
    file.and_then(|file| serde_json::from_reader(file).ok()).filter(Value::is_object).unwrap_or_default()
}
