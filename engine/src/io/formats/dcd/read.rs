//! Reads DCD files in either byte order, with record markers of 4 or 8 bytes.

use std::ops::Range;

use glam::{DMat3, DVec3};

use super::layout::{FIRST_STEP, FIXED_ATOMS, HAS_CELL, HAS_FOURTH_DIMENSION, INTERVAL, TIME_STEP, VERSION};
use crate::base::units::{AKMA_TIME, FEMTOSECOND};
use crate::io::formats::binary::{ByteSource, FrameIndex};
use crate::io::structure::{Structure, cell_from_angles, cos_degrees};
use crate::ranks::Ranks;

/// Other programs claim to be CHARMM 24, and store lengths and angles. Later versions store a cell matrix.
const LAST_VERSION_WITH_ANGLES: u32 = 25;
const CELL_BYTES: u64 = 48;

/// The byte order and the marker size of the program that wrote the file.
#[derive(Clone, Copy)]
struct RecordEncoding {
    is_big_endian: bool,
    /// The size of a record marker: 4 bytes, or 8 in some builds of CHARMM.
    marker_bytes: u64,
}

impl RecordEncoding {
    /// Finds the encoding in which the control record is 84 bytes long and starts with `CORD`.
    fn detect(source: &ByteSource) -> Option<Self> {
        let all = [(false, 4), (true, 4), (false, 8), (true, 8)];
        all.map(|(is_big_endian, marker_bytes)| Self { is_big_endian, marker_bytes }).into_iter().find(
            |encoding| {
                source.array(encoding.marker_bytes) == Some(*b"CORD")
                    && encoding.record_length(source, 0) == Some(84)
            },
        )
    }

    /// Decodes an unsigned integer of up to 8 bytes.
    fn unsigned(self, bytes: &[u8]) -> u64 {
        let push = |sum: u64, &byte: &u8| sum << 8 | u64::from(byte);
        if self.is_big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
    }

    fn record_length(self, source: &ByteSource, at: u64) -> Option<u64> {
        Some(self.unsigned(&source.bytes(at, self.marker_bytes)?))
    }

    /// Reads the record at offset `at`, and advances `at` to the next record.
    fn record(self, source: &ByteSource, at: &mut u64) -> Option<Vec<u8>> {
        let length = self.record_length(source, *at)?;
        self.part_of_record(source, at, length, 0..length)
    }

    /// The same for some of the bytes of a record, which must have this `length`.
    fn part_of_record(
        self,
        source: &ByteSource,
        at: &mut u64,
        length: u64,
        part: Range<u64>,
    ) -> Option<Vec<u8>> {
        self.record_length(source, *at).filter(|&stated| stated == length)?;
        let contents = source.bytes(*at + self.marker_bytes + part.start, part.end - part.start)?;
        *at += length + 2 * self.marker_bytes;
        (self.record_length(source, *at - self.marker_bytes)? == length).then_some(contents)
    }
}

/// The header of a DCD file, from which the offset of every frame follows.
pub(in crate::io::formats) struct DcdIndex {
    encoding: RecordEncoding,
    version: u32,
    atoms: usize,
    /// If some atoms are fixed: the indices of the others, which are all that later frames hold.
    free_atoms: Option<Vec<usize>>,
    has_cell: bool,
    /// The offset of the first frame.
    start: u64,
    /// The size of the first frame, which includes any fixed atoms.
    first_bytes: u64,
    /// The size of each later frame.
    later_bytes: u64,
    times: Vec<Option<f64>>,
    /// The unit of `times`, in ps.
    time_unit: f64,
    is_truncated: bool,
}

impl DcdIndex {
    pub(in crate::io::formats) fn read(source: &ByteSource) -> Option<Self> {
        let encoding = RecordEncoding::detect(source)?;
        let mut at = 0;
        let control = encoding.record(source, &mut at)?.split_off(4);
        let number = |index: usize| encoding.unsigned(&control[4 * index..][..4]) as u32;
        let title = encoding.record(source, &mut at)?;
        let atoms =
            encoding.unsigned(&encoding.record(source, &mut at).filter(|count| count.len() == 4)?) as usize;
        let free_atoms = if number(FIXED_ATOMS) == 0 {
            None
        } else {
            let index =
                |bytes| (encoding.unsigned(bytes) as usize).checked_sub(1).filter(|&index| index < atoms);
            Some(encoding.record(source, &mut at)?.chunks(4).map(index).collect::<Option<Vec<_>>>()?)
        };

        let version = number(VERSION);
        let has_cell = version != 0 && number(HAS_CELL) != 0;
        let dimensions = if version != 0 && number(HAS_FOURTH_DIMENSION) == 1 { 4 } else { 3 };
        let frame_bytes = |atoms: usize| {
            let markers = 2 * encoding.marker_bytes;
            u64::from(has_cell) * (CELL_BYTES + markers) + dimensions * (4 * atoms as u64 + markers)
        };
        let first_bytes = frame_bytes(atoms);
        let later_bytes = frame_bytes(free_atoms.as_ref().map_or(atoms, Vec::len));
        let rest = source.length.checked_sub(at + first_bytes).filter(|_| atoms > 0)?;

        let step = match version {
            0 => f64::from_bits(encoding.unsigned(&control[4 * TIME_STEP..][..8])),
            _ => f32::from_bits(number(TIME_STEP)).into(),
        };
        let time = |frame: u64| {
            let steps = f64::from(number(FIRST_STEP)) + frame as f64 * f64::from(number(INTERVAL));
            Some(steps * step).filter(|time| time.is_finite())
        };
        // LAMMPS writes its time step in the units of its run, without naming them. A step of 0.1 or more is
        // usual only in fs (`real` units), and a smaller one only in ps (`metal` units).
        let is_from_lammps = title.get(4..).is_some_and(|text| text.starts_with(b"Written by LAMMPS"));
        let time_unit = match is_from_lammps {
            true if step >= 0.1 => FEMTOSECOND,
            true => 1.0,
            false => AKMA_TIME,
        };
        Some(Self {
            encoding,
            version,
            atoms,
            free_atoms,
            has_cell,
            start: at,
            first_bytes,
            later_bytes,
            times: (0..=rest / later_bytes).map(time).collect(),
            time_unit,
            is_truncated: rest % later_bytes > 0,
        })
    }

    /// Reads a frame as it is stored: its cell (zero if there is none) and these `rows` of its `count` positions.
    fn stored_frame(
        &self,
        source: &ByteSource,
        index: usize,
        count: usize,
        rows: Range<usize>,
    ) -> Option<(DMat3, Vec<DVec3>)> {
        let encoding = self.encoding;
        let mut at = self.start
            + index.checked_sub(1).map_or(0, |later| self.first_bytes + later as u64 * self.later_bytes);
        let mut cell = DMat3::ZERO;
        if self.has_cell {
            let bytes = encoding.record(source, &mut at).filter(|bytes| bytes.len() as u64 == CELL_BYTES)?;
            cell =
                self.cell(std::array::from_fn(|k| f64::from_bits(encoding.unsigned(&bytes[8 * k..][..8]))));
        }
        let mut positions = vec![DVec3::ZERO; rows.len()];
        for axis in 0..3 {
            let part = 4 * rows.start as u64..4 * rows.end as u64;
            let bytes = encoding.part_of_record(source, &mut at, 4 * count as u64, part)?;
            for (position, word) in positions.iter_mut().zip(bytes.chunks(4)) {
                position[axis] = f32::from_bits(encoding.unsigned(word) as u32).into();
            }
        }
        Some((cell, positions))
    }

    /// Decodes the cell record. CHARMM stores the lower triangle of a symmetric matrix whose rows are the
    /// edges.
    /// Other programs store the edge lengths on that diagonal, and the angles as cosines or in degrees.
    fn cell(&self, [a, gamma, b, beta, alpha, c]: [f64; 6]) -> DMat3 {
        let matrix = DMat3::from_cols_array(&[a, gamma, beta, gamma, b, alpha, beta, alpha, c]);
        let is_matrix = a * b > gamma * gamma && matrix.determinant() > 0.0;
        let angles = [alpha, beta, gamma];
        let lengths = DVec3::new(a, b, c);
        if lengths == DVec3::ZERO {
            DMat3::ZERO
        } else if is_matrix && self.version > LAST_VERSION_WITH_ANGLES {
            matrix
        } else if angles.iter().all(|angle| angle.abs() <= 1.0) {
            cell_from_angles(lengths, angles)
        } else if angles.iter().all(|angle| (1.0..180.0).contains(angle)) {
            cell_from_angles(lengths, angles.map(cos_degrees))
        } else {
            matrix
        }
    }
}

impl FrameIndex for DcdIndex {
    fn times(&self) -> &[Option<f64>] {
        &self.times
    }

    fn is_truncated(&self) -> bool {
        self.is_truncated
    }

    fn time_unit(&self) -> Option<f64> {
        Some(self.time_unit)
    }

    fn frame(&self, source: &ByteSource, index: usize, ranks: &Ranks) -> Option<Structure> {
        let share = ranks.share(self.atoms);
        let full_frame = if self.free_atoms.is_some() { 0 } else { index };
        let (mut cell, mut positions) = self.stored_frame(source, full_frame, self.atoms, share.clone())?;
        let mut frozen = Vec::new();
        if let Some(free_atoms) = &self.free_atoms {
            // This rank's free atoms, each as its row in a later frame and its index here.
            let own = free_atoms.iter().enumerate().filter(|(_, atom)| share.contains(atom));
            let own: Vec<_> = own.map(|(row, atom)| (row, atom - share.start)).collect();
            frozen = vec![true; share.len()];
            own.iter().for_each(|&(_, atom)| frozen[atom] = false);
            if index > 0 {
                let rows = own.first().zip(own.last()).map_or(0..0, |(first, last)| first.0..last.0 + 1);
                let moved;
                (cell, moved) = self.stored_frame(source, index, free_atoms.len(), rows.clone())?;
                own.iter().for_each(|&(row, atom)| positions[atom] = moved[row - rows.start]);
            }
        }
        // Angles that form no cell give NaN, which means that the frame is damaged.
        cell.is_finite().then(|| Structure {
            time: self.times[index],
            frozen,
            ..Structure::untyped(positions, cell)
        })
    }
}
