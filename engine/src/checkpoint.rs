//! Checkpoints: all that a run needs to go on, beside its scene.
//!
//! A file is [`MAGIC`], a version of four bytes, one MessagePack map with the names of the fields of [`Checkpoint`],
//! and the CRC-32 of all that. Renaming or removing a field anywhere below it changes the format: raise the version,
//! and read the old one too. `tests/data/checkpoints` holds a file of each.

use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::files::open_file;
use crate::gpu::Gpu;
use crate::solver::Solver;
use crate::units::Mistake;
use crate::{md, sph};

pub(crate) const MAGIC: &[u8; 20] = b"Meniscus checkpoint\n";
const VERSION: u32 = 1;
/// In a run's folder: the newest, and the one before.
pub(crate) const NAMES: [&str; 2] = ["checkpoint.latest", "checkpoint.previous"];

/// Only a run that resumes needs to know how far the `output` had got.
#[derive(Serialize, Deserialize)]
pub(crate) struct Checkpoint<Output = IgnoredAny> {
    /// The text of the scene as it was run.
    pub scene: String,
    pub on_a_card: bool,
    /// How many of the script's events have taken place.
    pub played: usize,
    pub solver: Memory,
    pub output: Output,
}

/// All that changes as a solver goes on.
#[derive(Serialize, Deserialize)]
pub(crate) enum Memory {
    Molecules(Box<md::Memory>),
    Fluid(Box<sph::Memory>),
}

pub(crate) trait Resumable: Solver {
    /// Changes nothing that follows.
    fn save(&mut self) -> Result<Memory, Error>;
    /// Goes back to what this solver saved, on a card or else on the CPU. If that fails,
    /// nothing has changed, or else the solver stays stopped until it is restored.
    fn restore(&mut self, saved: &Memory, gpu: Option<Gpu>) -> Result<(), Error>;
}

impl Resumable for md::MdSolver {
    fn save(&mut self) -> Result<Memory, Error> {
        Ok(Memory::Molecules(Box::new(self.memory()?)))
    }

    fn restore(&mut self, saved: &Memory, gpu: Option<Gpu>) -> Result<(), Error> {
        let Memory::Molecules(memory) = saved else { unreachable!("this solver saved it") };
        self.recall(memory, gpu)
    }
}

impl Resumable for sph::FluidSolver {
    fn save(&mut self) -> Result<Memory, Error> {
        Ok(Memory::Fluid(Box::new(self.memory()?)))
    }

    fn restore(&mut self, saved: &Memory, gpu: Option<Gpu>) -> Result<(), Error> {
        let Memory::Fluid(memory) = saved else { unreachable!("this solver saved it") };
        self.recall(memory, gpu)
    }
}

/// Why a file cannot be used.
pub(crate) struct Refusal {
    pub mistake: Mistake,
    /// Unless it is whole, and of a later version.
    pub is_damaged: bool,
}

/// Passes bytes on, and sums them.
struct Summing<T>(T, crc32fast::Hasher);

impl<T: Write> Write for Summing<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&written| self.1.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// The CRC-32 of what is left to read.
pub(crate) fn checksum(mut source: impl Read) -> io::Result<u32> {
    let mut summing = Summing(io::sink(), crc32fast::Hasher::new());
    io::copy(&mut source, &mut summing).map(|_| summing.1.finalize())
}

impl<Output: DeserializeOwned> Checkpoint<Output> {
    pub(crate) fn write(&self, out: impl Write) -> io::Result<()>
    where
        Output: Serialize,
    {
        let mut out = Summing(out, crc32fast::Hasher::new());
        out.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        rmp_serde::encode::write_named(&mut out, self).map_err(|error| match error {
            rmp_serde::encode::Error::InvalidValueWrite(error) => error.into(),
            other => io::Error::other(other),
        })?;
        out.0.write_all(&out.1.finalize().to_le_bytes())
    }

    /// Nothing is parsed before the checksum is found right.
    pub(crate) fn read(path: &Path) -> Result<Self, Refusal> {
        let damaged = |why: &str| Refusal {
            mistake: (format!("{} is damaged: {why}", path.display()), "use another checkpoint".into()),
            is_damaged: true,
        };
        let file = open_file(path).map_err(|mistake| Refusal { mistake, is_damaged: true })?;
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
                return Err(Refusal { mistake: (message, "use a newer Meniscus".into()), is_damaged: false });
            }
            Ok(_) => {}
        }
        let checkpoint: Self = rmp_serde::from_read(file).map_err(|error| damaged(&error.to_string()))?;
        let is_sound = match &checkpoint.solver {
            Memory::Molecules(memory) => memory.is_sound(),
            Memory::Fluid(memory) => memory.is_sound(),
        };
        if is_sound { Ok(checkpoint) } else { Err(damaged("its columns do not fit together")) }
    }
}

impl Memory {
    /// The step, and the stage that it belongs to.
    pub(crate) fn progress(&self) -> (u64, usize) {
        match self {
            Self::Molecules(memory) => memory.progress(),
            Self::Fluid(memory) => memory.progress(),
        }
    }
}
