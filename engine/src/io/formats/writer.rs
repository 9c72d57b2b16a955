//! Appends frames to an output file of any format, and truncates a file to an earlier frame on resuming.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::aligned_frame::AlignedFrame;
use super::{Format, LammpsForceField, dcd, dump, gsd, lammps, vtk, xtc, xyz};
use crate::api::frame::Frame;
use crate::base::units::Units;

/// How far an output file has been written. Checkpoints store it, so its field names are part of their format.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct WriterState {
    pub frames: u64,
    /// The offset at which the next frame starts.
    pub bytes: u64,
    /// GSD only: the offset of the index, and its capacity in entries.
    pub(super) index: [u64; 2],
    /// GSD only: how many chunks of the first frame hold charges and bonded terms.
    #[serde(default)]
    pub(super) topology_chunks: u64,
    /// DCD only: the step of the first frame.
    #[serde(default)]
    pub(super) first_step: u64,
    /// DCD only: the time of the first frame, in the file's unit.
    #[serde(default)]
    pub(super) first_time: f64,
}

pub(super) type FileSink<'a> = BufWriter<&'a File>;

/// Reads and writes at an offset. Both move the file's cursor, so seek before appending again.
pub(super) trait RandomAccess {
    fn write_at(&mut self, at: u64, bytes: &[u8]) -> io::Result<()>;
    fn read_at(&mut self, at: u64, count: u64) -> io::Result<Vec<u8>>;
}

impl RandomAccess for FileSink<'_> {
    fn write_at(&mut self, at: u64, bytes: &[u8]) -> io::Result<()> {
        self.seek(SeekFrom::Start(at)).and_then(|_| self.write_all(bytes))
    }

    fn read_at(&mut self, at: u64, count: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count as usize];
        self.seek(SeekFrom::Start(at)).and_then(|_| self.get_mut().read_exact(&mut bytes)).map(|()| bytes)
    }
}

impl WriterState {
    /// Appends a frame. `file` must also be open for reading. Text is formatted on the current thread pool.
    pub fn append(
        &mut self,
        file: &File,
        format: Format,
        frame: &Frame,
        units: Units,
        force_field: Option<&LammpsForceField>,
    ) -> io::Result<()> {
        let (mut out, aligned) =
            (BufWriter::with_capacity(1 << 16, file), AlignedFrame::new(frame, format, units));
        out.seek(SeekFrom::Start(self.bytes))?;
        match format {
            Format::Xyz => xyz::write(&mut out, frame, units),
            Format::LammpsData => lammps::write(&mut out, &aligned, force_field),
            Format::LammpsDump => dump::write(&mut out, &aligned),
            Format::Gsd => gsd::append(&mut out, self, &aligned),
            Format::Xtc => xtc::write(&mut out, &aligned),
            Format::Dcd => dcd::append(&mut out, self, &aligned),
            Format::Vtp => vtk::write(&mut out, frame),
            _ => unreachable!("a checked scene names no other"),
        }?;
        (self.frames, self.bytes) = (self.frames + 1, out.seek(SeekFrom::End(0))?);
        Ok(())
    }

    /// Appends the entries of one frame to a `.pvd` file.
    pub fn append_index_entries(&mut self, file: &File, entries: &str) -> io::Result<()> {
        let (mut out, start) = (BufWriter::new(file), if self.frames == 0 { vtk::INDEX_START } else { "" });
        out.write_at(self.bytes, [start, entries, vtk::INDEX_END].concat().as_bytes())?;
        (self.frames, self.bytes) = (self.frames + 1, self.bytes + (start.len() + entries.len()) as u64);
        out.flush()
    }

    /// Restores the file to what it was when this state was saved, dropping later frames.
    pub fn rewind(&self, file: &File, format: Format) -> io::Result<()> {
        let mut out = BufWriter::new(file);
        match format {
            _ if self.frames == 0 => Ok(()),
            Format::Gsd => gsd::rewind(&mut out, self),
            Format::Dcd => dcd::rewind(&mut out, self),
            _ => Ok(()),
        }?;
        out.flush().and_then(|()| file.set_len(self.bytes))?;
        if format == Format::Pvd && self.frames > 0 {
            out.write_at(self.bytes, vtk::INDEX_END.as_bytes())?;
        }
        out.flush()
    }
}

/// Writes `count` lines in order; `line(text, k)` appends line k to `text`.
/// Formatting is the slow part, so it runs in parallel, in batches that bound the memory.
pub(super) fn write_lines(
    out: &mut impl Write,
    count: usize,
    line: impl Fn(&mut Vec<u8>, usize) -> io::Result<()> + Sync,
) -> io::Result<()> {
    const CHUNK: usize = 2048;
    for batch in (0..count).step_by(64 * CHUNK) {
        let texts = (batch..count.min(batch + 64 * CHUNK)).into_par_iter().fold_chunks(
            CHUNK,
            Vec::new,
            |mut text, id| {
                line(&mut text, id).expect("a vector takes any bytes");
                text
            },
        );
        texts.collect::<Vec<_>>().iter().try_for_each(|text| out.write_all(text))?;
    }
    Ok(())
}
