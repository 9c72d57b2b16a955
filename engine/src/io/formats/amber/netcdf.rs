//! AMBER's restarts and trajectories in NetCDF (`.ncrst`, `.nc`). The container is Unidata's "classic" or
//! "64-bit offset" format, which is big-endian; the variables are those of the AMBER convention.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use glam::{DMat3, DVec3};

use crate::base::diagnostic::Diagnostic;
use crate::io::files::open_file;
use crate::io::structure::{Structure, cell_from_angles, cos_degrees};
use crate::ranks::Ranks;

/// The most dimensions, attributes or variables in one list of the header.
const MAX_ITEMS: u64 = 1000;
/// NetCDF's numbers for the types `float` and `double`.
const FLOAT: u64 = 5;
const DOUBLE: u64 = 6;

struct Variable {
    kind: u64,
    /// The number of values, in one frame if it has frames.
    count: u64,
    has_frames: bool,
    offset: u64,
    /// What its values must be multiplied by.
    scale: f64,
}

/// Every method returns `None` if the file is damaged or ends early.
struct NetcdfFile {
    source: BufReader<File>,
    length: u64,
}

impl NetcdfFile {
    fn bytes(&mut self, count: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; Some(count).filter(|&count| count <= self.length)? as usize];
        self.source.read_exact(&mut bytes).ok().map(|()| bytes)
    }

    fn integer(&mut self, size: u64) -> Option<u64> {
        Some(self.bytes(size)?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// Reads a count and then that many values of `size` bytes, which are padded to a multiple of four.
    fn padded(&mut self, size: u64) -> Option<Vec<u8>> {
        let length = self.integer(4)? * size;
        let mut bytes = self.bytes(length.next_multiple_of(4))?;
        bytes.truncate(length as usize);
        Some(bytes)
    }

    /// Reads one of the header's lists, whose items each start with a name.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<(Vec<u8>, T)>> {
        let _tag = self.integer(4)?;
        let count = self.integer(4).filter(|&count| count <= MAX_ITEMS)?;
        (0..count).map(|_| Some((self.padded(1)?, item(self)?))).collect()
    }

    /// Reads a list of attributes, and returns its `scale_factor`.
    fn scale_factor(&mut self) -> Option<f64> {
        let attributes = self.list(|file| {
            let kind = file.integer(4)?;
            Some(decode(kind, &file.padded(size_of_type(kind)?)?).first().copied())
        })?;
        Some(
            attributes
                .into_iter()
                .find(|(name, _)| name == b"scale_factor")
                .and_then(|(_, value)| value)
                .unwrap_or(1.0),
        )
    }

    /// Reads the header. Returns the number of frames, the bytes of one frame, and the variables.
    fn header(&mut self) -> Option<(u64, u64, HashMap<Vec<u8>, Variable>)> {
        let offset_size = match self.bytes(4)?[..] {
            [b'C', b'D', b'F', version @ (1 | 2)] => 4 * u64::from(version),
            _ => return None,
        };
        let frames = self.integer(4)?;
        let dimensions = self.list(|file| file.integer(4))?;
        self.scale_factor()?;
        let mut frame_bytes = 0;
        let variables = self.list(|file| {
            let rank = file.integer(4).filter(|&rank| rank <= MAX_ITEMS)?;
            let lengths: Vec<_> = (0..rank)
                .map(|_| Some(dimensions.get(file.integer(4)? as usize)?.1))
                .collect::<Option<_>>()?;
            let scale = file.scale_factor()?;
            let kind = file.integer(4)?;
            let bytes = file.integer(4)?;
            // The dimension that counts the frames has the length 0.
            let has_frames = lengths.first() == Some(&0);
            frame_bytes += if has_frames { bytes } else { 0 };
            let count = lengths[usize::from(has_frames)..]
                .iter()
                .try_fold(1u64, |product, &length| product.checked_mul(length))?;
            Some(Variable { kind, count, has_frames, offset: file.integer(offset_size)?, scale })
        })?;
        Some((if frame_bytes > 0 { frames } else { 1 }, frame_bytes, variables.into_iter().collect()))
    }

    fn frame(&mut self, wanted: Option<u64>, ranks: &Ranks) -> Option<Structure> {
        let (frame_count, frame_bytes, variables) = self.header().filter(|header| header.0 > 0)?;
        let Some(frame) = wanted.filter(|&frame| frame < frame_count) else {
            return Some(Structure { frame_count, ..Structure::default() });
        };
        let count = |name: &str| variables.get(name.as_bytes()).map_or(0, |variable| variable.count);
        let coordinates = count("coordinates");
        if !(3..=self.length).contains(&coordinates) || ![0, coordinates].contains(&count("velocities")) {
            return None;
        }
        let share = ranks.share(coordinates as usize / 3);
        let own = 3 * share.start as u64..3 * share.end as u64;
        let mut values = |name: &str| {
            let Some(variable) = variables.get(name.as_bytes()) else { return Some(Vec::new()) };
            let part =
                if ["coordinates", "velocities"].contains(&name) { own.clone() } else { 0..variable.count };
            let size = size_of_type(variable.kind).filter(|_| [FLOAT, DOUBLE].contains(&variable.kind))?;
            let skipped = frame.checked_mul(frame_bytes * u64::from(variable.has_frames))?;
            let start = variable.offset.checked_add(skipped)?.checked_add(part.start * size)?;
            self.source.seek(SeekFrom::Start(start)).ok()?;
            let bytes = self.bytes((part.end - part.start).checked_mul(size)?)?;
            let values: Vec<_> =
                decode(variable.kind, &bytes).into_iter().map(|value| value * variable.scale).collect();
            values.iter().all(|value| value.is_finite()).then_some(values)
        };
        let vectors = |values: Vec<f64>| {
            values.as_chunks().0.iter().map(|&vector| DVec3::from(vector)).collect::<Vec<_>>()
        };
        let positions = vectors(values("coordinates")?);
        let velocities = vectors(values("velocities")?);
        let cell = match (&vectors(values("cell_lengths")?)[..], &vectors(values("cell_angles")?)[..]) {
            (&[edges], &[angles]) => cell_from_angles(edges, angles.to_array().map(cos_degrees)),
            _ => DMat3::ZERO,
        };
        let time = values("time")?.first().copied();
        Some(Structure { time, velocities, frame_count, ..Structure::untyped(positions, cell) })
    }
}

fn size_of_type(kind: u64) -> Option<u64> {
    [1, 1, 2, 4, 4, 8].get((kind as usize).checked_sub(1)?).copied()
}

/// The floating-point numbers in `bytes`. There are none of other types.
fn decode(kind: u64, bytes: &[u8]) -> Vec<f64> {
    match kind {
        FLOAT => bytes.as_chunks().0.iter().map(|&value| f32::from_be_bytes(value).into()).collect(),
        DOUBLE => bytes.as_chunks().0.iter().map(|&value| f64::from_be_bytes(value)).collect(),
        _ => Vec::new(),
    }
}

/// Reads the frame `wanted`, if it exists, and counts the frames.
pub(in crate::io::formats) fn read(
    path: &Path,
    wanted: Option<u64>,
    ranks: &Ranks,
) -> Result<Structure, Diagnostic> {
    let file = open_file(path)?;
    let length = file.metadata().map_or(0, |metadata| metadata.len());
    NetcdfFile { source: BufReader::new(file), length }.frame(wanted, ranks).ok_or_else(|| {
        Diagnostic::new(
            format!("{} is truncated or damaged, or is not an AMBER file in NetCDF 3", path.display()),
            "check that it is complete; cpptraj converts NetCDF 4 (HDF5) to NetCDF 3",
        )
    })
}
