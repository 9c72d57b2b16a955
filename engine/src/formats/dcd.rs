//! CHARMM's DCD trajectories, little-endian, as NAMD and LAMMPS write them. They are in Å, with a time step in AKMA units.
//!
//! The file is Fortran records, each with its length before and after. It has one interval for all frames, which is the first.

use std::io::{self, Write};

use glam::{DMat3, DVec3};

use super::binary::{Index, Source};
use super::upright::Upright;
use super::writer::{Patch, Sink, Track};
use crate::structure::{Structure, cell_from_angles, cosine};

/// In ps.
pub(super) const AKMA: f64 = 0.048_888_21;
/// Where the first record's 20 numbers start, and which of them are what.
const NUMBERS: u64 = 8;
const FRAMES: usize = 0;
const FIRST_STEP: usize = 1;
const INTERVAL: usize = 2;
const FIXED_ATOMS: usize = 8;
const TIME_STEP: usize = 9;
const HAS_CELL: usize = 10;
const VERSION: usize = 19;
const CELL_RECORD: u64 = 56;

pub(super) struct Header {
    first: u64,
    atoms: u64,
    /// The bytes of a frame's cell, and of all of it.
    cell: u64,
    frame: u64,
    times: Vec<Option<f64>>,
    is_cut: bool,
}

impl Header {
    pub(super) fn read(source: &Source) -> Option<Self> {
        let word = |at: u64| source.array(at).map(u32::from_le_bytes).map(u64::from);
        let numbers: [u32; 20] = bytemuck::cast(source.array::<80>(NUMBERS)?);
        source.array(0).filter(|start| start == b"T\0\0\0CORD" && numbers[FIXED_ATOMS] == 0)?;
        let after_title = 100 + word(92)?;
        let (atoms, cell) = (
            word(after_title + 4).filter(|&atoms| atoms > 0)?,
            if numbers[HAS_CELL] == 0 { 0 } else { CELL_RECORD },
        );
        let (first, frame) = (after_title + 12, cell + 3 * (4 * atoms + 8));
        let (rest, step) = (source.length.checked_sub(first)?, f64::from(f32::from_bits(numbers[TIME_STEP])));
        let time = |k: u64| {
            Some((f64::from(numbers[FIRST_STEP]) + k as f64 * f64::from(numbers[INTERVAL])) * step)
                .filter(|time| time.is_finite())
        };
        Some(Self {
            first,
            atoms,
            cell,
            frame,
            times: (0..rest / frame).map(time).collect(),
            is_cut: rest % frame > 0,
        })
    }
}

impl Index for Header {
    fn times(&self) -> &[Option<f64>] {
        &self.times
    }

    fn is_cut(&self) -> bool {
        self.is_cut
    }

    fn frame(&self, source: &Source, index: usize) -> Option<Structure> {
        let bytes = source.bytes(self.first + index as u64 * self.frame, self.frame)?;
        let (cell, words) = bytes.split_at(self.cell as usize);
        let (words, stride) = (words.as_chunks::<4>().0, self.atoms as usize + 2);
        (0..3)
            .all(|axis| u64::from(u32::from_le_bytes(words[axis * stride])) == 4 * self.atoms)
            .then_some(())?;
        let point = |id: usize| {
            DVec3::from([0, 1, 2].map(|axis| f32::from_le_bytes(words[axis * stride + 1 + id]).into()))
        };
        let cell = cell.get(4..52).map_or(DMat3::ZERO, |numbers| {
            let [a, gamma, b, beta, alpha, c]: [f64; 6] = bytemuck::pod_read_unaligned(numbers);
            // Some programs write cosines, and some degrees.
            let angles = [alpha, beta, gamma];
            cell_from_angles(
                DVec3::new(a, b, c),
                if angles.iter().all(|angle| angle.abs() <= 1.0) { angles } else { angles.map(cosine) },
            )
        });
        Some(Structure {
            time: self.times[index],
            ..Structure::untyped((0..stride - 2).map(point).collect(), cell)
        })
    }
}

fn record(out: &mut impl Write, contents: &[u8]) -> io::Result<()> {
    let length = u32::try_from(contents.len())
        .map_err(|_| io::Error::other("a DCD frame cannot hold so many atoms"))?
        .to_le_bytes();
    [&length, contents, &length].into_iter().try_for_each(|part| out.write_all(part))
}

fn set(out: &mut Sink, number: usize, value: u32) -> io::Result<()> {
    out.write_at(NUMBERS + 4 * number as u64, &value.to_le_bytes())
}

pub(super) fn rewind(out: &mut Sink, track: &Track) -> io::Result<()> {
    set(out, FRAMES, track.frames as u32)
}

pub(super) fn append(out: &mut Sink, track: &Track, upright: &Upright) -> io::Result<()> {
    let (frame, cell) = (upright.frame, upright.cell);
    if track.frames == 0 {
        let mut numbers = [0; 20];
        (numbers[FIRST_STEP], numbers[INTERVAL], numbers[HAS_CELL], numbers[VERSION]) =
            (frame.step as u32, 1, frame.cell.is_some().into(), 24);
        numbers[TIME_STEP] = ((upright.time / frame.step.max(1) as f64) as f32).to_bits();
        record(out, &[b"CORD", bytemuck::bytes_of(&numbers)].concat())?;
        record(
            out,
            &[&1u32.to_le_bytes(), format!("{:80}", "REMARKS Written by Meniscus").as_bytes()].concat(),
        )?;
        record(out, &(frame.positions.len() as u32).to_le_bytes())?;
    }
    if frame.cell.is_some() {
        let [a, b, c] = [0, 1, 2].map(|axis| cell.col(axis));
        let cosine = |a: DVec3, b: DVec3| a.dot(b) / (a.length() * b.length());
        record(
            out,
            bytemuck::bytes_of(&[
                a.length(),
                cosine(a, b),
                b.length(),
                cosine(a, c),
                cosine(b, c),
                c.length(),
            ]),
        )?;
    }
    for axis in 0..3 {
        record(out, bytemuck::cast_slice(&upright.positions().map(|point| point[axis]).collect::<Vec<_>>()))?;
    }
    // A run's first frame is at step 0.
    if track.frames == 1 {
        set(out, INTERVAL, frame.step as u32)?;
        set(out, TIME_STEP, ((upright.time / frame.step as f64) as f32).to_bits())?;
    }
    set(out, FRAMES, track.frames as u32 + 1)
}
