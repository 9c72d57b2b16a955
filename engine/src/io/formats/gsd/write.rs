//! Writes GSD files of version 2. Only the first frame holds what never changes: types, masses, charges and
//! bonded terms.

use std::io::{self, Seek, SeekFrom, Write};

use glam::DVec3;

use super::layout::{
    ENTRY_BYTES, F32, F64, HEADER_BYTES, I8, I32, IndexEntry, MAGIC, NAME_BYTES, U8, U32, U64,
};
use crate::api::frame::Frame;
use crate::io::formats::aligned_frame::AlignedFrame;
use crate::io::formats::output::{Array, FileSink, RandomAccess, WriterState};
use crate::md::topology::{BondedKind, Topology};

/// Where the header holds the index's offset and capacity: after the magic number.
const INDEX_POINTER_OFFSET: u64 = 8;
/// The number of chunks in every frame.
const PER_FRAME_CHUNKS: u64 = 6;
/// The number of further chunks in the first frame, not counting those of charges and bonded terms.
const CONSTANT_CHUNKS: u64 = 5;

/// A named array. Its id in the file is its position among the chunks of the first frame.
struct GsdChunk<'a> {
    name: String,
    data_type: u8,
    columns: u32,
    rows: u64,
    data: Array<'a>,
}

impl<'a> GsdChunk<'a> {
    /// Each item of `rows` becomes one row of `columns` numbers.
    fn new<T: bytemuck::Pod>(
        name: &str,
        data_type: u8,
        columns: u32,
        rows: impl IntoIterator<Item = T>,
    ) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        Self { name: name.into(), data_type, columns, rows: rows.len() as u64, data: Array::new(rows) }
    }

    /// A row of 32-bit numbers for each particle.
    fn of_particles<T: bytemuck::Pod + Send>(
        name: &str,
        data_type: u8,
        aligned: &AlignedFrame<'a>,
        row: impl Fn(&AlignedFrame, usize) -> T + Sync + 'a,
    ) -> Self {
        Self {
            name: name.into(),
            data_type,
            columns: size_of::<T>() as u32 / 4,
            rows: aligned.frame.count() as u64,
            data: aligned.array(row),
        }
    }

    /// A table of names, one in each row, padded with zero bytes.
    fn of_names(name: &str, names: &[impl AsRef<str>]) -> Self {
        let width = names.iter().map(|name| name.as_ref().len()).max().unwrap_or(0) + 1;
        let padded =
            names.iter().flat_map(|name| name.as_ref().bytes().chain(std::iter::repeat(0)).take(width));
        Self { rows: names.len() as u64, ..Self::new(name, I8, width as u32, padded) }
    }
}

/// The number of index entries that belong to the frames before `frame`.
fn entries_before(state: &WriterState, frame: u64) -> u64 {
    if frame == 0 { 0 } else { CONSTANT_CHUNKS + state.topology_chunks + frame * PER_FRAME_CHUNKS }
}

/// Points the header at the index that `state` knew, and clears the entries of later frames.
pub(in crate::io::formats) fn rewind(out: &mut FileSink, state: &WriterState) -> io::Result<()> {
    let [location, allocated] = state.index;
    let used = entries_before(state, state.frames);
    out.write_at(INDEX_POINTER_OFFSET, bytemuck::bytes_of(&state.index))?;
    out.write_at(location + ENTRY_BYTES * used, &vec![0; (ENTRY_BYTES * (allocated - used)) as usize])
}

/// Appends a frame. The data is written before its index entries, so a file that is cut off at any moment
/// lists only complete frames. A full index is copied to the end of the file at twice the size.
pub(in crate::io::formats) fn append(
    out: &mut FileSink,
    state: &mut WriterState,
    aligned: &AlignedFrame,
) -> io::Result<()> {
    let used = entries_before(state, state.frames);
    let mut chunks = Vec::from(per_frame_chunks(aligned));
    if state.frames == 0 {
        chunks.extend(constant_chunks(aligned));
        let topology = topology_chunks(aligned.frame);
        state.topology_chunks = topology.len() as u64;
        chunks.extend(topology);
        write_header(out, &chunks)?;
    }
    let [mut index_offset, capacity] = state.index;
    if used + chunks.len() as u64 > capacity {
        let mut index = out.read_at(index_offset, ENTRY_BYTES * used)?;
        let capacity = (2 * capacity).max(128);
        index_offset = out.seek(SeekFrom::End(0))?;
        state.index = [index_offset, capacity];
        index.resize((ENTRY_BYTES * capacity) as usize, 0);
        out.write_all(&index)?;
        out.write_at(INDEX_POINTER_OFFSET, bytemuck::bytes_of(&state.index))?;
    }
    let mut location = out.seek(SeekFrom::End(0))?;
    let mut entries = Vec::new();
    for (id, GsdChunk { data_type, columns, rows, data, .. }) in (0..).zip(chunks) {
        entries.push(IndexEntry { frame: state.frames, rows, location, columns, id, data_type, flags: 0 });
        location += data.bytes;
        data.write_to(out)?;
    }
    out.write_at(index_offset + ENTRY_BYTES * used, bytemuck::cast_slice(&entries))
}

fn write_header(out: &mut FileSink, chunks: &[GsdChunk]) -> io::Result<()> {
    let mut names: Vec<u8> = chunks.iter().flat_map(|chunk| chunk.name.bytes().chain([0])).collect();
    names.resize((names.len() + 1).next_multiple_of(NAME_BYTES as usize), 0);
    // The last word packs the schema's version, 1.4, and the file layer's, 2.0.
    let numbers = [0, 0, HEADER_BYTES, names.len() as u64 / NAME_BYTES, 2 << 48 | 1 << 16 | 4];
    let mut header = [&MAGIC[..], bytemuck::bytes_of(&numbers), b"Meniscus"].concat();
    header.resize(112, 0);
    header.extend(b"hoomd");
    header.resize(HEADER_BYTES as usize, 0);
    out.write_all(&[header, names].concat())
}

fn per_frame_chunks<'a>(aligned: &AlignedFrame<'a>) -> [GsdChunk<'a>; PER_FRAME_CHUNKS as usize] {
    let AlignedFrame { frame, cell, .. } = *aligned;
    let (low, high) = aligned.box_bounds();
    let size = DVec3::select(frame.periodic.into(), cell.diagonal(), 2.0 * high.max(-low));
    let tilts = DVec3::new(cell.y_axis.x / size.y, cell.z_axis.x / size.z, cell.z_axis.y / size.z);
    let shape = [if frame.is_flat { size.with_z(0.0) } else { size }, tilts];
    [
        GsdChunk::new("configuration/step", U64, 1, [frame.step]),
        GsdChunk::new("configuration/box", F32, 1, shape.iter().flat_map(|half| half.as_vec3().to_array())),
        GsdChunk::of_particles("particles/position", F32, aligned, |piece, k| piece.position(k).as_vec3()),
        GsdChunk::of_particles("particles/velocity", F32, aligned, |piece, k| piece.velocity(k)),
        GsdChunk::of_particles("particles/image", I32, aligned, |piece, k| piece.frame.images[k]),
        GsdChunk::new("log/time", F64, 1, [aligned.time]),
    ]
}

fn constant_chunks<'a>(aligned: &AlignedFrame<'a>) -> [GsdChunk<'a>; CONSTANT_CHUNKS as usize] {
    let frame = aligned.frame;
    [
        GsdChunk::of_names("particles/types", &frame.species_names),
        GsdChunk::of_particles("particles/typeid", U32, aligned, |piece, k| piece.frame.species[k]),
        GsdChunk::of_particles("particles/mass", F32, aligned, |piece, k| piece.frame.mass(k) as f32),
        GsdChunk::new("particles/N", U32, 1, [frame.count() as u32]),
        GsdChunk::new("configuration/dimensions", U8, 1, [3 - u8::from(frame.is_flat)]),
    ]
}

fn topology_chunks(frame: &Frame) -> Vec<GsdChunk<'static>> {
    if frame.topology.is_neutral_atomic() {
        return Vec::new();
    }
    let topology = frame.topology.flattened(&frame.species);
    let mut chunks = Vec::new();
    if topology.charges.iter().any(|&charge| charge != 0.0) {
        chunks.push(GsdChunk::new(
            "particles/charge",
            F32,
            1,
            topology.charges.iter().map(|&charge| charge as f32),
        ));
    }
    let kinds = BondedKind::BASIC.into_iter().filter(|&kind| topology.count(kind) > 0);
    chunks.extend(kinds.flat_map(|kind| bonded_chunks(&topology, kind)));
    chunks
}

fn bonded_chunks(topology: &Topology, kind: BondedKind) -> [GsdChunk<'static>; 4] {
    // `rigid_hydrogens` may have split a type in two. GSD holds only names, so the two become one again.
    let types = topology.types.iter().filter(|bonded_type| bonded_type.kind == kind);
    let mut names: Vec<_> = types.map(|bonded_type| bonded_type.name.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    let terms = || topology.typed_terms().filter(|(_, bonded_type)| bonded_type.kind == kind);
    let type_ids = terms()
        .map(|(_, bonded_type)| names.partition_point(|name| *name < bonded_type.name.as_str()) as u32);
    let members = terms().flat_map(|(atoms, _)| atoms.iter().copied());
    let count = topology.count(kind);
    let name = |part: &str| format!("{}s/{part}", kind.name());
    [
        GsdChunk::new(&name("N"), U32, 1, [count as u32]),
        GsdChunk::of_names(&name("types"), &names),
        GsdChunk::new(&name("typeid"), U32, 1, type_ids),
        GsdChunk {
            rows: count as u64,
            ..GsdChunk::new(&name("group"), U32, kind.atom_count() as u32, members)
        },
    ]
}
