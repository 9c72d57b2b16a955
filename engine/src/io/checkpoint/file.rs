//! Checkpoints: all that a run needs to go on, beside its scene.
//!
//! A file is [`MAGIC`], a version of four bytes, one MessagePack map with the names of the fields of [`Checkpoint`],
//! and the CRC-32 of all that. Renaming or removing a field anywhere below it changes the format: raise the version,
//! and read the old one too. `tests/data/checkpoints` holds a file of each.

use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::api::error::Error;
use crate::api::solver::Solver;
use crate::base::diagnostic::Diagnostic;
use crate::device::Device;
use crate::io::files::open_file;
use crate::{md, sph};

pub const MAGIC: &[u8; 20] = b"Meniscus checkpoint\n";
const VERSION: u32 = 1;
/// In a run's folder: the newest, and the one before.
pub const CHECKPOINT_NAMES: [&str; 2] = ["checkpoint.latest", "checkpoint.previous"];

/// Only a run that resumes needs to know how far the `output` had got.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint<Output = IgnoredAny> {
    /// The text of the scene as it was run.
    pub scene: String,
    #[serde(rename = "on_a_card")]
    pub on_gpu: bool,
    /// How many of the script's events have taken place.
    #[serde(rename = "played")]
    pub events_played: usize,
    pub solver: SavedSolver,
    pub output: Output,
}

/// All that changes as a solver goes on.
#[derive(Serialize, Deserialize)]
pub enum SavedSolver {
    Molecules(Box<md::SavedMd>),
    Fluid(Box<sph::SavedSph>),
}

pub trait Resumable: Solver {
    /// Changes nothing that follows.
    fn save(&mut self) -> Result<SavedSolver, Error>;
    /// Goes back to what this solver saved, on a card or else on the CPU. If that fails,
    /// nothing has changed, or else the solver stays stopped until it is restored.
    fn restore(&mut self, saved: &SavedSolver, device: Device) -> Result<(), Error>;
}

impl Resumable for md::MdSolver {
    fn save(&mut self) -> Result<SavedSolver, Error> {
        Ok(SavedSolver::Molecules(Box::new(self.save_state()?)))
    }

    fn restore(&mut self, saved: &SavedSolver, device: Device) -> Result<(), Error> {
        let SavedSolver::Molecules(memory) = saved else { unreachable!("this solver saved it") };
        self.restore_state(memory, device)
    }
}

impl Resumable for sph::SphSolver {
    fn save(&mut self) -> Result<SavedSolver, Error> {
        Ok(SavedSolver::Fluid(Box::new(self.save()?)))
    }

    fn restore(&mut self, saved: &SavedSolver, device: Device) -> Result<(), Error> {
        let SavedSolver::Fluid(memory) = saved else { unreachable!("this solver saved it") };
        self.restore(memory, device)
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

/// Passes bytes on, and sums them.
struct Checksummed<T>(T, crc32fast::Hasher);

impl<T: Write> Write for Checksummed<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&written| self.1.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// The CRC-32 of what is left to read.
pub fn checksum(mut source: impl Read) -> io::Result<u32> {
    let mut summing = Checksummed(io::sink(), crc32fast::Hasher::new());
    io::copy(&mut source, &mut summing).map(|_| summing.1.finalize())
}

impl<Output: DeserializeOwned> Checkpoint<Output> {
    pub fn write(&self, out: impl Write) -> io::Result<()>
    where
        Output: Serialize,
    {
        let mut out = Checksummed(out, crc32fast::Hasher::new());
        out.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        rmp_serde::encode::write_named(&mut out, self).map_err(|error| match error {
            rmp_serde::encode::Error::InvalidValueWrite(error) => error.into(),
            other => io::Error::other(other),
        })?;
        out.0.write_all(&out.1.finalize().to_le_bytes())
    }

    /// Nothing is parsed before the checksum is found right.
    pub fn read(path: &Path) -> Result<Self, Unreadable> {
        let damaged = |why: &str| {
            let message = format!("{} is damaged: {why}", path.display());
            Unreadable::Damaged(Diagnostic::new(message, "use another checkpoint"))
        };
        let file = open_file(path).map_err(Unreadable::Damaged)?;
        let (mut file, mut head, mut tail) =
            (BufReader::with_capacity(1 << 16, file), [0; MAGIC.len() + 4], [0; 4]);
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
                let message = format!(
                    "{} has format version {version}, and this program reads up to {VERSION}",
                    path.display()
                );
                return Err(Unreadable::TooNew(Diagnostic::new(message, "use a newer Meniscus")));
            }
            Ok(_) => {}
        }
        let checkpoint: Self = rmp_serde::from_read(file).map_err(|error| damaged(&error.to_string()))?;
        let is_consistent = match &checkpoint.solver {
            SavedSolver::Molecules(memory) => memory.is_consistent(),
            SavedSolver::Fluid(memory) => memory.is_consistent(),
        };
        if is_consistent { Ok(checkpoint) } else { Err(damaged("its columns do not fit together")) }
    }
}

impl SavedSolver {
    /// The step, and the stage that it belongs to.
    pub fn step_and_stage(&self) -> (u64, usize) {
        match self {
            Self::Molecules(memory) => memory.step_and_stage(),
            Self::Fluid(memory) => memory.progress(),
        }
    }
}
