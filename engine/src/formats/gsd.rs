//! GSD files of the `hoomd` schema, as gsd.readthedocs.io specifies them under "File layer" and "HOOMD Schema".
//! Versions 1 and 2 are read, and 2 is written. The format names no units; physical runs write nm, ps and g/mol.

use std::collections::HashMap;
use std::io::{self, Seek, SeekFrom, Write};

use glam::{DMat3, DVec3};

use super::binary::{Index, Source};
use super::upright::Upright;
use super::writer::{Patch, Sink, Track};
use crate::structure::{AtomType, Structure};
use crate::topology::Topology;

pub(super) const MAGIC: [u8; 8] = 0x65DF_65DF_65DF_65DF_u64.to_le_bytes();
const HEADER: u64 = 256;
const NAME: u64 = 64;
const ENTRY: u64 = 32;
/// The codes of the types that are written.
const U8: u8 = 1;
const U32: u8 = 3;
const U64: u8 = 4;
const I8: u8 = 5;
const I32: u8 = 7;
const F32: u8 = 9;
const F64: u8 = 10;
/// By id. Those from `particles/types` on are in the first frame only.
const NAMES: [&str; 11] = [
    "configuration/step",
    "configuration/box",
    "particles/position",
    "particles/velocity",
    "particles/image",
    "log/time",
    "particles/types",
    "particles/typeid",
    "particles/mass",
    "particles/N",
    "configuration/dimensions",
];
const IN_EVERY_FRAME: usize = 6;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Entry {
    frame: u64,
    rows: u64,
    location: u64,
    columns: u32,
    id: u16,
    kind: u8,
    flags: u8,
}

pub(super) struct Chunks {
    ids: HashMap<String, u16>,
    entries: HashMap<(u64, u16), Entry>,
    times: Vec<Option<f64>>,
}

impl Chunks {
    pub(super) fn read(source: &Source) -> Option<Self> {
        let header = source
            .array::<{ HEADER as usize }>(0)
            .filter(|header| header.starts_with(&MAGIC) && header[112..].starts_with(b"hoomd\0"))?;
        let [_, index, allocated, names, name_count, versions] =
            bytemuck::pod_read_unaligned::<[u64; 6]>(&header[..48]);
        let (names, version) = (source.bytes(names, name_count.checked_mul(NAME)?)?, versions >> 48);
        let names: Vec<&[u8]> = match version {
            ..=1 => {
                names.chunks(NAME as usize).filter_map(|name| name.split(|&byte| byte == 0).next()).collect()
            }
            2 => names.split(|&byte| byte == 0).take_while(|name| !name.is_empty()).collect(),
            _ => return None,
        };
        let ids = names
            .into_iter()
            .zip(0..=u16::MAX)
            .map(|(name, id)| (String::from_utf8_lossy(name).into(), id))
            .collect();
        let index = source.bytes(index, allocated.checked_mul(ENTRY)?)?;
        let entries = index
            .chunks(ENTRY as usize)
            .map(bytemuck::pod_read_unaligned::<Entry>)
            .take_while(|entry| entry.location != 0);
        let entries: HashMap<_, _> = entries.map(|entry| ((entry.frame, entry.id), entry)).collect();
        let last = entries.keys().map(|key| key.0).max().filter(|&last| last < allocated)?;
        let mut this = Self { ids, entries, times: Vec::new() };
        this.times =
            (0..=last).map(|frame| this.numbers(source, frame, "log/time", (1, 1))??.pop()).collect();
        Some(this)
    }

    /// A frame that lacks a chunk has that of the first.
    fn entry(&self, frame: u64, name: &str) -> Option<&Entry> {
        let id = *self.ids.get(name)?;
        self.entries.get(&(frame, id)).or(self.entries.get(&(0, id)))
    }

    /// The inner `None` means that there is no such chunk with so many rows.
    fn numbers(
        &self,
        source: &Source,
        frame: u64,
        name: &str,
        (rows, columns): (u64, u32),
    ) -> Option<Option<Vec<f64>>> {
        let Some(entry) = self.entry(frame, name).filter(|entry| entry.frame == frame || entry.rows == rows)
        else {
            return Some(None);
        };
        let count =
            rows.checked_mul(columns.into()).filter(|_| (entry.rows, entry.columns) == (rows, columns))?;
        fn convert<const N: usize>(
            source: &Source,
            at: u64,
            count: u64,
            of: fn([u8; N]) -> f64,
        ) -> Option<Vec<f64>> {
            Some(
                source
                    .bytes(at, count.checked_mul(N as u64)?)?
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(of)
                    .collect(),
            )
        }
        let at = entry.location;
        let numbers = match entry.kind {
            U8 | I8 => convert(source, at, count, |[byte]| byte.into()),
            U32 => convert(source, at, count, |bytes| u32::from_le_bytes(bytes).into()),
            U64 => convert(source, at, count, |bytes| u64::from_le_bytes(bytes) as f64),
            I32 => convert(source, at, count, |bytes| i32::from_le_bytes(bytes).into()),
            F32 => convert(source, at, count, |bytes| f32::from_le_bytes(bytes).into()),
            F64 => convert(source, at, count, f64::from_le_bytes),
            _ => None,
        };
        numbers.map(Some)
    }

    fn type_names(&self, source: &Source, frame: u64) -> Option<Vec<String>> {
        let Some(entry) = self.entry(frame, "particles/types") else { return Some(vec!["A".into()]) };
        let bytes = source.bytes(entry.location, entry.rows.checked_mul(entry.columns.into())?)?;
        let name = |row: &[u8]| String::from_utf8_lossy(row).trim_end_matches('\0').to_owned();
        Some(bytes.chunks(entry.columns.max(1) as usize).map(name).collect())
    }
}

impl Index for Chunks {
    fn times(&self) -> &[Option<f64>] {
        &self.times
    }

    fn is_cut(&self) -> bool {
        false
    }

    fn frame(&self, source: &Source, index: usize) -> Option<Structure> {
        let numbers = |name: &str, shape| self.numbers(source, index as u64, name, shape);
        let single = |name: &str| Some(numbers(name, (1, 1))?.map(|numbers| numbers[0]));
        let count = single("particles/N")?.unwrap_or(0.0) as u64;
        let vectors = |name: &str| {
            Some(
                numbers(name, (count, 3))?
                    .unwrap_or_default()
                    .chunks(3)
                    .map(DVec3::from_slice)
                    .collect::<Vec<_>>(),
            )
        };
        // The schema leaves out the positions of particles that are all at the origin, which only one may be.
        let mut positions = vectors("particles/position")?;
        positions.resize(Some(count as usize).filter(|&count| count <= positions.len().max(1))?, DVec3::ZERO);

        let shape = numbers("configuration/box", (6, 1))?.unwrap_or(vec![1.0, 1.0, 1.0, 0.0, 0.0, 0.0]);
        let [x, y, z, xy, xz, yz] = shape.try_into().ok()?;
        let cell = DMat3::from_cols(DVec3::X * x, DVec3::new(xy, 1.0, 0.0) * y, DVec3::new(xz, yz, 1.0) * z);
        let mut types: Vec<_> = self
            .type_names(source, index as u64)?
            .into_iter()
            .map(|name| AtomType { name, ..AtomType::default() })
            .collect();
        let type_of = numbers("particles/typeid", (count, 1))?.unwrap_or(vec![0.0; positions.len()]);
        let type_of: Vec<_> = type_of
            .into_iter()
            .map(|kind| Some(kind as u32).filter(|&kind| (kind as usize) < types.len()))
            .collect::<Option<_>>()?;
        let masses = numbers("particles/mass", (count, 1))?.unwrap_or_default();
        let each = || type_of.iter().zip(&masses).map(|(&kind, &mass)| (kind as usize, mass));
        each().for_each(|(kind, mass)| types[kind].mass = Some(mass));
        each().for_each(|(kind, mass)| _ = types[kind].mass.take_if(|own| *own != mass));
        Some(Structure {
            time: self.times[index],
            step: single("configuration/step")?.map(|step| step as u64),
            cell: Some(cell),
            origin: cell * DVec3::splat(-0.5),
            images: vectors("particles/image")?.iter().map(|image| image.as_ivec3().into()).collect(),
            velocities: vectors("particles/velocity")?,
            bonds: single("bonds/N")?.unwrap_or(0.0) as u64,
            topology: Topology {
                charges: numbers("particles/charge", (count, 1))?.unwrap_or_default(),
                ..Topology::default()
            },
            types,
            type_of,
            positions,
            ..Structure::default()
        })
    }
}

fn entries_before(frame: u64) -> u64 {
    if frame == 0 { 0 } else { (NAMES.len() - IN_EVERY_FRAME) as u64 + frame * IN_EVERY_FRAME as u64 }
}

/// Points the header at the index, and strikes out the entries of later frames.
pub(super) fn rewind(out: &mut Sink, track: &Track) -> io::Result<()> {
    let ([location, allocated], used) = (track.index, entries_before(track.frames));
    out.write_at(8, bytemuck::bytes_of(&track.index))?;
    out.write_at(location + ENTRY * used, &vec![0; (ENTRY * (allocated - used)) as usize])
}

/// The data goes first, so a file that is cut off at any moment has only whole frames.
pub(super) fn append(out: &mut Sink, track: &mut Track, upright: &Upright) -> io::Result<()> {
    let (frame, used) = (upright.frame, entries_before(track.frames));
    if track.frames == 0 {
        let mut names = NAMES.join("\0").into_bytes();
        names.resize((names.len() + 2).next_multiple_of(NAME as usize), 0);
        // The last number is the schema's version, 1.4, and the file's, 2.0.
        let numbers = [0, 0, HEADER, names.len() as u64 / NAME, 2 << 48 | 1 << 16 | 4];
        let mut header = [&MAGIC[..], bytemuck::bytes_of(&numbers), b"Meniscus"].concat();
        header.resize(112, 0);
        header.extend(b"hoomd");
        header.resize(HEADER as usize, 0);
        out.write_all(&[header, names].concat())?;
    }
    if entries_before(track.frames + 1) > track.index[1] {
        let mut index = out.read_at(track.index[0], ENTRY * used)?;
        track.index = [out.seek(SeekFrom::End(0))?, (2 * track.index[1]).max(128)];
        index.resize((ENTRY * track.index[1]) as usize, 0);
        out.write_all(&index).and_then(|()| out.write_at(8, bytemuck::bytes_of(&track.index)))?;
    }

    let ((low, high), cell, count) = (upright.enclosure(), upright.cell, frame.positions.len());
    let size = DVec3::select(frame.periodic.into(), cell.diagonal(), 2.0 * high.max(-low));
    let tilts = DVec3::new(cell.y_axis.x / size.y, cell.z_axis.x / size.z, cell.z_axis.y / size.z);
    let shape =
        [if frame.is_flat { size.with_z(0.0) } else { size }, tilts].map(|half| half.as_vec3().to_array());
    let width = frame.species_names.iter().map(String::len).max().unwrap_or(0) + 1;
    let padded = |name: &String| name.bytes().chain(std::iter::repeat(0)).take(width).collect::<Vec<_>>();
    fn bytes<T: bytemuck::Pod>(items: impl IntoIterator<Item = T>) -> Vec<u8> {
        bytemuck::cast_slice(&items.into_iter().collect::<Vec<_>>()).into()
    }
    let (mut location, mut entries) = (out.seek(SeekFrom::End(0))?, Vec::new());
    for id in 0..(entries_before(track.frames + 1) - used) as u16 {
        let (kind, rows, columns, data) = match id {
            0 => (U64, 1, 1, bytes([frame.step])),
            1 => (F32, 6, 1, bytes(shape)),
            2 => (F32, count, 3, bytes(upright.positions())),
            3 => (F32, count, 3, bytes((0..count).map(|id| upright.velocity(id)))),
            4 => (I32, count, 3, bytes(frame.images.iter().copied())),
            5 => (F64, 1, 1, bytes([upright.time])),
            6 => {
                (I8, frame.masses.len(), width as u32, frame.species_names.iter().flat_map(padded).collect())
            }
            7 => (U32, count, 1, bytes(frame.species.iter().copied())),
            8 => (
                F32,
                count,
                1,
                bytes(frame.species.iter().map(|&species| frame.masses[species as usize] as f32)),
            ),
            9 => (U32, 1, 1, bytes([count as u32])),
            _ => (U8, 1, 1, vec![3 - u8::from(frame.is_flat)]),
        };
        entries.push(Entry { frame: track.frames, rows: rows as u64, location, columns, id, kind, flags: 0 });
        location += data.len() as u64;
        out.write_all(&data)?;
    }
    out.write_at(track.index[0] + ENTRY * used, bytemuck::cast_slice(&entries))
}
