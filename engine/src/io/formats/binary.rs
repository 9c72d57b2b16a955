//! What the readers of binary trajectories (GSD, XTC, DCD) share: bounds-checked reads and a frame index.
//!
//! Every length that a file declares is checked against the file's size before anything is allocated.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use crate::base::diagnostic::Diagnostic;
use crate::io::files::open_file;
use crate::io::structure::Structure;
use crate::ranks::Ranks;

/// An open file that is read at arbitrary offsets.
pub(super) struct ByteSource {
    file: File,
    /// The file's size in bytes when it was opened.
    pub length: u64,
}

impl ByteSource {
    /// Reads `count` bytes at offset `at`. Returns `None` if the file is too short or the read fails.
    pub(super) fn bytes(&self, at: u64, count: u64) -> Option<Vec<u8>> {
        let mut bytes =
            vec![0; at.checked_add(count).filter(|&end| end <= self.length).map(|_| count as usize)?];
        self.reader(at)?.read_exact(&mut bytes).ok().map(|()| bytes)
    }

    /// The file from offset `at` on.
    pub(super) fn reader(&self, at: u64) -> Option<&File> {
        (&self.file).seek(SeekFrom::Start(at)).ok().map(|_| &self.file)
    }

    pub(super) fn array<const N: usize>(&self, at: u64) -> Option<[u8; N]> {
        self.bytes(at, N as u64)?.try_into().ok()
    }
}

/// Locates and decodes the frames of one binary format.
pub(super) trait FrameIndex: Send + Sync {
    /// The time of each complete frame in the file's own unit, or `None` where the file gives none.
    fn times(&self) -> &[Option<f64>];
    /// Decodes one frame, or the part of one of the `ranks`. Returns `None` if it is damaged.
    fn frame(&self, source: &ByteSource, index: usize, ranks: &Ranks) -> Option<Structure>;
    /// Whether the file ends in an incomplete frame, which the index leaves out.
    fn is_truncated(&self) -> bool;
    /// The file's time unit in ps, if it depends on the file and not only on the format.
    fn time_unit(&self) -> Option<f64> {
        None
    }
}

/// An open binary trajectory with its index.
pub(super) struct BinaryTrajectory {
    name: String,
    source: ByteSource,
    index: Box<dyn FrameIndex>,
}

fn damaged(name: &str, what: &str) -> Diagnostic {
    Diagnostic::new(
        format!("{name} is damaged or truncated: {what} cannot be read"),
        "check that it is complete, and that its extension names its format",
    )
}

impl BinaryTrajectory {
    /// Opens a file and indexes it with `read_index`. A file without a complete frame is an error.
    pub(super) fn open<I: FrameIndex + 'static>(
        path: &Path,
        read_index: impl FnOnce(&ByteSource) -> Option<I>,
    ) -> Result<Self, Diagnostic> {
        let file = open_file(path)?;
        let name = path.display().to_string();
        let source = ByteSource { length: file.metadata().map_or(0, |metadata| metadata.len()), file };
        let index = read_index(&source)
            .filter(|index| !index.times().is_empty())
            .ok_or_else(|| damaged(&name, "its header or its first frame"))?;
        Ok(Self { name, source, index: Box::new(index) })
    }

    pub(super) fn times(&self) -> &[Option<f64>] {
        self.index.times()
    }

    pub(super) fn time_unit(&self) -> Option<f64> {
        self.index.time_unit()
    }

    pub(super) fn is_truncated(&self) -> bool {
        self.index.is_truncated()
    }

    pub(super) fn frame(&self, index: usize, ranks: &Ranks) -> Result<Structure, Diagnostic> {
        let is_finite = |structure: &Structure| {
            structure.positions.iter().chain(&structure.velocities).all(|vector| vector.is_finite())
                && structure.cell.is_none_or(|cell| cell.is_finite())
        };
        self.index
            .frame(&self.source, index, ranks)
            .filter(is_finite)
            .ok_or_else(|| damaged(&self.name, &format!("frame {index}")))
    }
}
