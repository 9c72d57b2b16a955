//! Atomic writes: a temporary file is written, flushed and renamed, so no reader ever sees a partial file.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use tempfile::{Builder, NamedTempFile};

const PREFIX: &str = ".meniscus-draft-";
const RANDOM_CHARACTERS: usize = 12;

/// Creates a hidden file with a unique name in the same directory as `target`.
/// The file is removed when it is dropped, unless it has been persisted.
pub fn temp_file_beside(target: &Path) -> io::Result<NamedTempFile> {
    let target = std::path::absolute(target)?;
    // `tempfile` would make the file owner-only. Opening it here gives it the user's default permissions.
    let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
    Builder::new()
        .prefix(PREFIX)
        .rand_bytes(RANDOM_CHARACTERS)
        .make_in(target.parent().unwrap_or(&target), create)
}

/// Removes the temporary files that a killed process left behind. The caller must hold the folder's lock.
pub(super) fn remove_temp_files(directory: &Path) {
    let is_temp_file =
        |name: &str| name.strip_prefix(PREFIX).is_some_and(|rest| rest.len() == RANDOM_CHARACTERS);
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(is_temp_file) {
            _ = fs::remove_file(entry.path());
        }
    }
}

/// Flushes a file to disk. Does nothing on a file system without `fsync`, such as some network shares.
pub(super) fn sync_file(file: &File) -> io::Result<()> {
    /// `ENOTTY` and `ENOTSUP`, which macOS returns where `F_FULLFSYNC` is not supported.
    const MACOS_UNSUPPORTED_CODES: [i32; 2] = [25, 45];
    let is_unsupported = |error: &io::Error| {
        matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput)
            || cfg!(target_os = "macos")
                && error.raw_os_error().is_some_and(|code| MACOS_UNSUPPORTED_CODES.contains(&code))
    };
    file.sync_data().or_else(|error| if is_unsupported(&error) { Ok(()) } else { Err(error) })
}
