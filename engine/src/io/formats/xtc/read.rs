//! Finds the frames of an XTC file, and decodes them with the `molly` crate.

use std::io::BufReader;

use glam::{DMat3, Mat3, Vec3};
use molly::XTCReader;
use molly::selection::AtomSelection;

use super::layout::{MAGIC, MAX_UNCOMPRESSED_ATOMS};
use crate::io::formats::binary::{ByteSource, FrameIndex};
use crate::io::structure::Structure;
use crate::ranks::Ranks;

/// The magic number, atom count, step, time, cell and atom count again: 14 big-endian words.
const HEADER_BYTES: u64 = 56;
/// The bytes between a frame's header and its compressed length: precision, bounds and initial offset size.
const BOUNDS_BYTES: u64 = 32;

/// The frames of an XTC file. The format has no index, so each frame's header is read to find the next.
pub(in crate::io::formats) struct XtcIndex {
    /// The file offset of each frame, followed by that of the last frame's end.
    starts: Vec<u64>,
    times: Vec<Option<f64>>,
    is_truncated: bool,
}

impl XtcIndex {
    pub(in crate::io::formats) fn read(source: &ByteSource) -> Self {
        let next = |start: u64| {
            let word = |at: u64| source.array(start + at).map(u32::from_be_bytes);
            let magic = word(0).filter(|magic| MAGIC.contains(magic))?;
            let atoms = u64::from(word(4).filter(|&atoms| word(52) == Some(atoms))?);
            let (before, packed) = match magic {
                _ if atoms <= MAX_UNCOMPRESSED_ATOMS => (0, 12 * atoms),
                1995 => (BOUNDS_BYTES + 4, word(HEADER_BYTES + BOUNDS_BYTES)?.into()),
                _ => {
                    (BOUNDS_BYTES + 8, u64::from_be_bytes(source.array(start + HEADER_BYTES + BOUNDS_BYTES)?))
                }
            };
            // An atom takes at least two bits, which bounds the atom count by the file's size.
            let end = (start + HEADER_BYTES + before)
                .checked_add(packed.checked_next_multiple_of(4)?)
                .filter(|&end| end <= source.length && atoms / 4 <= packed)?;
            Some((end, Some(f64::from(f32::from_bits(word(12)?))).filter(|time| time.is_finite())))
        };
        let mut starts = vec![0];
        let mut times = Vec::new();
        while let Some((end, time)) = next(starts[times.len()]) {
            starts.push(end);
            times.push(time);
        }
        Self { is_truncated: starts[times.len()] < source.length, starts, times }
    }
}

impl FrameIndex for XtcIndex {
    fn times(&self) -> &[Option<f64>] {
        &self.times
    }

    fn is_truncated(&self) -> bool {
        self.is_truncated
    }

    fn frame(&self, source: &ByteSource, index: usize, ranks: &Ranks) -> Option<Structure> {
        let start = self.starts[index];
        let share = ranks.share(u32::from_be_bytes(source.array(start + 4)?) as usize);
        let selection = match ranks.is_single() {
            true => AtomSelection::All,
            false => AtomSelection::Mask((0..share.end).map(|atom| share.contains(&atom)).collect()),
        };
        // XTC has no checksum, and the decoder may panic on damaged data.
        let unpack = || {
            let mut frame = molly::Frame::default();
            let mut reader = XTCReader::new(BufReader::new(source.reader(start)?));
            reader.read_frame_with_selection(&mut frame, &selection).ok().map(|()| frame)
        };
        let frame = std::panic::catch_unwind(unpack).ok()??;
        let positions =
            frame.positions.chunks_exact(3).map(|point| Vec3::from_slice(point).as_dvec3()).collect();
        let cell: DMat3 = Mat3::from_cols_array(&frame.boxvec).as_dmat3();
        Some(Structure { time: self.times[index], ..Structure::untyped(positions, cell) })
    }
}
