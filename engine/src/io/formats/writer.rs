//! Appends frames to an output file of any format, and truncates a file to an earlier frame on resuming.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};

use super::aligned_frame::AlignedFrame;
use super::format::Format;
use super::lammps::{self, LammpsForceField};
use super::output::{RandomAccess, WriterState};
use super::{dcd, dump, gro, gsd, pdb, vtk, xtc, xyz};
use crate::api::frame::Frame;
use crate::base::units::Units;

/// A frame that has been compressed apart from its file, so that several can be compressed at once.
pub struct EncodedFrame(Vec<u8>);

impl EncodedFrame {
    /// `None` for a format that is quick to write, or that [`WriterState::append`] formats in parallel.
    pub fn new(format: Format, frame: &Frame, units: Units) -> Option<Self> {
        let mut bytes = Vec::new();
        (format == Format::Xtc).then(|| {
            xtc::write(&mut bytes, &AlignedFrame::new(frame, format, units))
                .expect("a vector takes any bytes");
            Self(bytes)
        })
    }
}

impl WriterState {
    pub fn append_encoded(&mut self, file: &File, EncodedFrame(bytes): &EncodedFrame) -> io::Result<()> {
        let mut out = BufWriter::new(file);
        out.write_at(self.bytes, bytes).and_then(|()| out.flush())?;
        (self.frames, self.bytes) = (self.frames + 1, self.bytes + bytes.len() as u64);
        Ok(())
    }

    /// Appends a frame. `file` must also be open for reading. Text is formatted on the current thread pool.
    pub fn append(
        &mut self,
        file: &File,
        format: Format,
        frame: &Frame,
        units: Units,
        force_field: Option<&LammpsForceField>,
    ) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        let aligned = AlignedFrame::new(frame, format, units);
        out.seek(SeekFrom::Start(self.bytes))?;
        match format {
            Format::Xyz => xyz::write(&mut out, frame, units),
            Format::LammpsData => lammps::write(&mut out, &aligned, force_field),
            Format::LammpsDump => dump::write(&mut out, &aligned),
            Format::Gsd => gsd::append(&mut out, self, &aligned),
            Format::Xtc => xtc::write(&mut out, &aligned),
            Format::Dcd => dcd::append(&mut out, self, &aligned),
            Format::Gro => gro::write(&mut out, &aligned),
            Format::Pdb => pdb::write(&mut out, self.frames + 1, &aligned),
            Format::Vtp => vtk::write(&mut out, frame),
            _ => unreachable!("a checked scene names only formats that can be written"),
        }?;
        (self.frames, self.bytes) = (self.frames + 1, out.seek(SeekFrom::End(0))?);
        Ok(())
    }

    /// Appends the entries of one frame to a `.pvd` file.
    pub fn append_index_entries(&mut self, file: &File, entries: &str) -> io::Result<()> {
        let mut out = BufWriter::new(file);
        let start = if self.frames == 0 { vtk::INDEX_START } else { "" };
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
