//! The checkpoint file.
//!
//! A file is [`MAGIC`], a format version of four bytes, one MessagePack map with the keys of [`Checkpoint`],
//! and the CRC-32 of all that. A key may be added with a default. Any other change needs a new version, and a
//! conversion of the old one. `tests/data/checkpoints` holds files of every release, which must keep opening.

use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::shared;
use crate::api::error::Error;
use crate::api::solver::Solver;
use crate::base::diagnostic::Diagnostic;
use crate::device::Device;
use crate::io::files::open_file;
use crate::md::topology::AtomLabels;
use crate::ranks::Ranks;
use crate::{md, sph};

pub const MAGIC: &[u8; 20] = b"Meniscus checkpoint\n";
const VERSION: u32 = 1;
/// The names in a run's folder of the newest checkpoint and of the one before it.
pub const CHECKPOINT_NAMES: [&str; 2] = ["checkpoint.latest", "checkpoint.previous"];

/// `Output` says how far a run's files had been written. Only `meniscus resume` needs it; others skip it.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint<Output = IgnoredAny> {
    /// The text of the scene as it was run.
    #[serde(rename = "scene")]
    pub scene: String,
    #[serde(rename = "on_a_card")]
    pub on_gpu: bool,
    /// Whether that GPU was used through wgpu, and not through CUDA.
    #[serde(rename = "on_wgpu", default)]
    pub on_wgpu: bool,
    /// How many of the script's events have taken place.
    #[serde(rename = "played")]
    pub events_played: usize,
    #[serde(rename = "solver")]
    pub solver: SavedSolver,
    #[serde(rename = "output")]
    pub output: Output,
}

/// Everything in a solver that changes during a run.
#[derive(Serialize, Deserialize)]
pub enum SavedSolver {
    #[serde(rename = "Molecules")]
    Molecules(Box<md::SavedMd>),
    #[serde(rename = "Fluid")]
    Fluid(Box<sph::SavedSph>),
}

/// A solver that can save its state and return to it.
pub trait Resumable: Solver {
    /// Saving never affects the trajectory.
    fn save(&mut self) -> Result<SavedSolver, Error>;
    /// Returns to a state that this solver saved, on `device`. If that fails, either nothing has changed or
    /// the solver stays stopped until it is restored.
    fn restore(&mut self, saved: &SavedSolver, device: Device) -> Result<(), Error>;
    /// See [`md::MdModel::imported_labels`].
    fn imported_labels(&self) -> Option<Arc<AtomLabels>> {
        None
    }
}

impl Resumable for md::MdSolver {
    fn save(&mut self) -> Result<SavedSolver, Error> {
        Ok(SavedSolver::Molecules(Box::new(self.save_state()?)))
    }

    fn restore(&mut self, saved: &SavedSolver, device: Device) -> Result<(), Error> {
        let SavedSolver::Molecules(saved) = saved else { unreachable!("this solver saved it") };
        self.restore_state(saved, device)
    }

    fn imported_labels(&self) -> Option<Arc<AtomLabels>> {
        self.model().imported_labels().cloned()
    }
}

impl Resumable for sph::SphSolver {
    fn save(&mut self) -> Result<SavedSolver, Error> {
        Ok(SavedSolver::Fluid(Box::new(self.save()?)))
    }

    fn restore(&mut self, saved: &SavedSolver, device: Device) -> Result<(), Error> {
        let SavedSolver::Fluid(saved) = saved else { unreachable!("this solver saved it") };
        self.restore(saved, device)
    }
}

/// Why a file cannot be used.
pub enum Unreadable {
    Damaged(Diagnostic),
    /// The file is whole, but its format is newer than this program.
    TooNew(Diagnostic),
}

impl From<Unreadable> for Diagnostic {
    fn from((Unreadable::Damaged(diagnostic) | Unreadable::TooNew(diagnostic)): Unreadable) -> Self {
        diagnostic
    }
}

/// A writer that keeps the CRC-32 of what passes through it.
struct Checksummed<T> {
    inner: T,
    hasher: crc32fast::Hasher,
}

impl<T> Checksummed<T> {
    fn new(inner: T) -> Self {
        Self { inner, hasher: crc32fast::Hasher::new() }
    }
}

impl<T: Write> Write for Checksummed<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(bytes).inspect(|&written| self.hasher.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// A writer that keeps its first error for later, since the other ranks go on sending.
struct Persistent<T> {
    inner: T,
    outcome: io::Result<()>,
}

impl<T: Write> Write for Persistent<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.outcome.is_ok() {
            self.outcome = self.inner.write_all(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// The CRC-32 of what is left to read.
pub fn checksum(mut source: impl Read) -> io::Result<u32> {
    let mut summing = Checksummed::new(io::sink());
    io::copy(&mut source, &mut summing).map(|_| summing.hasher.finalize())
}

impl<Output: DeserializeOwned> Checkpoint<Output> {
    fn write_checksummed(&self, ranks: &Ranks, out: impl Write) -> io::Result<()>
    where
        Output: Serialize,
    {
        let mut out = Checksummed::new(out);
        out.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        shared::among(ranks, || rmp_serde::encode::write_named(&mut out, self)).map_err(
            |error| match error {
                rmp_serde::encode::Error::InvalidValueWrite(error) => error.into(),
                other => io::Error::other(other),
            },
        )?;
        out.inner.write_all(&out.hasher.finalize().to_le_bytes())
    }

    /// On several ranks the first calls this, while the others call [`SavedSolver::send_columns`].
    pub(crate) fn write(&self, ranks: &Ranks, out: impl Write) -> io::Result<()>
    where
        Output: Serialize,
    {
        if ranks.is_single() {
            return self.write_checksummed(ranks, out);
        }
        let mut out = Persistent { inner: out, outcome: Ok(()) };
        self.write_checksummed(ranks, &mut out).and(out.outcome)
    }

    /// Reads the part of one of the `ranks`. They need not do that at the same time.
    pub fn read_part(path: &Path, ranks: &Ranks) -> Result<Self, Unreadable> {
        let file = open_file(path).map_err(Unreadable::Damaged)?;
        shared::among(ranks, || {
            Self::read_with(
                BufReader::with_capacity(1 << 16, file),
                &path.display().to_string(),
                ranks.is_single(),
            )
        })
    }

    pub fn read(path: &Path) -> Result<Self, Unreadable> {
        Self::read_part(path, &Ranks::default())
    }

    /// Nothing is parsed until the checksum has been verified. Messages call the file `name`.
    pub(crate) fn read_from(file: impl Read + Seek, name: &str) -> Result<Self, Unreadable> {
        shared::among(&Ranks::default(), || Self::read_with(file, name, true))
    }

    fn read_with(mut file: impl Read + Seek, name: &str, is_whole: bool) -> Result<Self, Unreadable> {
        let damaged = |why: &str| {
            let message = format!("{name} is damaged: {why}");
            Unreadable::Damaged(Diagnostic::new(message, "use another checkpoint"))
        };
        let mut head = [0; MAGIC.len() + 4];
        let mut tail = [0; 4];
        let sum = (|| {
            let length = file.seek(SeekFrom::End(-4))?;
            file.read_exact(&mut tail).and_then(|()| file.rewind())?;
            let sum = checksum((&mut file).take(length))?;
            file.rewind().and_then(|()| file.read_exact(&mut head)).map(|()| sum)
        })();
        let version = u32::from_le_bytes(*head.last_chunk().expect("the head is longer"));
        match sum {
            Err(_) => return Err(damaged("it is cut short, or cannot be read")),
            Ok(_) if !head.starts_with(MAGIC) => {
                return Err(damaged("it does not start as a checkpoint does"));
            }
            Ok(sum) if sum.to_le_bytes() != tail => return Err(damaged("its checksum is wrong")),
            Ok(_) if version > VERSION => {
                let message =
                    format!("{name} has format version {version}, and this program reads up to {VERSION}");
                return Err(Unreadable::TooNew(Diagnostic::new(message, "use a newer Meniscus")));
            }
            Ok(_) => {}
        }
        let checkpoint: Self = rmp_serde::from_read(file).map_err(|error| damaged(&error.to_string()))?;
        let is_consistent = match &checkpoint.solver {
            SavedSolver::Molecules(saved) => saved.is_consistent(is_whole),
            SavedSolver::Fluid(saved) => saved.is_consistent(is_whole),
        };
        if is_consistent { Ok(checkpoint) } else { Err(damaged("its columns do not fit together")) }
    }
}

impl SavedSolver {
    /// See [`Checkpoint::write`].
    pub(crate) fn send_columns(&self, ranks: &Ranks) {
        shared::among(ranks, || rmp_serde::encode::write_named(&mut io::sink(), self))
            .expect("a sink takes any bytes");
    }

    /// In the order of their indices. A fluid has none.
    pub fn species_names(&self) -> Vec<&str> {
        match self {
            Self::Molecules(saved) => saved.species_names().collect(),
            Self::Fluid(_) => Vec::new(),
        }
    }

    /// The step, and the stage that it belongs to.
    pub fn step_and_stage(&self) -> (u64, usize) {
        match self {
            Self::Molecules(saved) => saved.step_and_stage(),
            Self::Fluid(saved) => saved.progress(),
        }
    }
}
