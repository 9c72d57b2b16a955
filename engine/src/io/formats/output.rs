//! What the writers of all formats share: the state of an output file, access at an offset, and parallel
//! formatting of text.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use bytemuck::Pod;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::api::frame::Frame;

/// How far an output file has been written.
/// Checkpoints store it, so its field names are part of their format.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct WriterState {
    /// The number of frames written.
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

/// A buffered output file, which is also open for reading.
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

/// [`write_lines`] for each particle of a frame. `line` is given a piece of the frame, the particle's index in that, and
/// its index in the whole.
pub(super) fn write_particles(
    out: &mut impl Write,
    frame: &Frame,
    line: impl Fn(&mut Vec<u8>, &Frame, usize, usize) -> io::Result<()> + Sync,
) -> io::Result<()> {
    frame.pieces().try_for_each(|(first, piece)| {
        write_lines(out, piece.positions.len(), |text, k| line(text, &piece, k, first + k))
    })
}

/// An array of a binary file, whose length is known before its contents are made.
pub(super) struct Array<'a> {
    pub bytes: u64,
    parts: Box<dyn Iterator<Item = Vec<u8>> + 'a>,
}

impl<'a> Array<'a> {
    /// `count` items, which come in `parts`.
    pub(super) fn in_parts<T: Pod>(count: usize, parts: impl Iterator<Item = Vec<T>> + 'a) -> Self {
        Self {
            bytes: (count * size_of::<T>()) as u64,
            parts: Box::new(parts.map(|part| bytemuck::cast_slice(&part).to_vec())),
        }
    }

    pub(super) fn new<T: Pod>(items: impl IntoIterator<Item = T>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        Self::in_parts(items.len(), std::iter::once(items))
    }

    /// An item for each particle, which is given as a piece of the frame and an index in that.
    pub(super) fn of_particles<T: Pod + Send>(
        frame: &'a Frame,
        item: impl Fn(&Frame, usize) -> T + Sync + 'a,
    ) -> Self {
        let part = move |(_, piece): (usize, Cow<Frame>)| {
            (0..piece.positions.len()).into_par_iter().with_min_len(4096).map(|k| item(&piece, k)).collect()
        };
        Self::in_parts(frame.count(), frame.pieces().map(part))
    }

    pub(super) fn write_to(mut self, out: &mut impl Write) -> io::Result<()> {
        self.parts.try_for_each(|part| out.write_all(&part))
    }
}

/// The unit of a frame's field in a file, given that file's units of length and of energy.
pub(super) fn field_unit(name: &str, length: f64, energy: f64) -> f64 {
    match name {
        "centrosymmetry" => length * length,
        _ if name == "energy" || name.starts_with("stress_") => energy,
        _ => 1.0,
    }
}
