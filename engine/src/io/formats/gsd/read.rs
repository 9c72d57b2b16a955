//! Reads the frames of a GSD file.

use std::collections::HashMap;
use std::ops::Range;

use glam::{DMat3, DVec3};

use super::layout::{
    ENTRY_BYTES, F32, F64, HEADER_BYTES, I8, I32, IndexEntry, MAGIC, NAME_BYTES, U8, U32, U64,
};
use crate::base::text::counted;
use crate::io::formats::binary::{ByteSource, FrameIndex};
use crate::io::structure::{AtomType, Structure};
use crate::md::topology::{BondedKind, BondedStyle, BondedType, Topology};
use crate::ranks::Ranks;

/// Topology in the schema that Meniscus does not support: the chunk with its count, and its name in messages.
const UNSUPPORTED: [(&str, &str); 2] =
    [("constraints/N", "distance constraint"), ("pairs/N", "special pair")];

/// Columns that are not kept are read so many rows at a time.
const BLOCK: usize = 1 << 18;

/// The chunk names and the index of a GSD file.
pub(in crate::io::formats) struct GsdIndex {
    /// The id of each chunk name.
    ids: HashMap<String, u16>,
    /// The index entries, by frame and id.
    entries: HashMap<(u64, u16), IndexEntry>,
    times: Vec<Option<f64>>,
}

impl GsdIndex {
    pub(in crate::io::formats) fn read(source: &ByteSource) -> Option<Self> {
        let header = source
            .array::<{ HEADER_BYTES as usize }>(0)
            .filter(|header| header.starts_with(&MAGIC) && header[112..].starts_with(b"hoomd\0"))?;
        let [_, index, allocated, names, name_count, versions] =
            bytemuck::pod_read_unaligned::<[u64; 6]>(&header[..48]);
        let names = source.bytes(names, name_count.checked_mul(NAME_BYTES)?)?;
        let version = versions >> 48;
        let names: Vec<&[u8]> = match version {
            ..=1 => names
                .chunks(NAME_BYTES as usize)
                .filter_map(|name| name.split(|&byte| byte == 0).next())
                .collect(),
            2 => names.split(|&byte| byte == 0).take_while(|name| !name.is_empty()).collect(),
            _ => return None,
        };
        let ids = names
            .into_iter()
            .zip(0..=u16::MAX)
            .map(|(name, id)| (String::from_utf8_lossy(name).into(), id))
            .collect();
        let index = source.bytes(index, allocated.checked_mul(ENTRY_BYTES)?)?;
        let entries = index
            .chunks(ENTRY_BYTES as usize)
            .map(bytemuck::pod_read_unaligned::<IndexEntry>)
            .take_while(|entry| entry.location != 0);
        let entries: HashMap<_, _> = entries.map(|entry| ((entry.frame, entry.id), entry)).collect();
        let last = entries.keys().map(|key| key.0).max().filter(|&last| last < allocated)?;
        let mut this = Self { ids, entries, times: Vec::new() };
        this.times = (0..=last).map(|frame| this.numbers(source, frame, "log/time", 1, 1)??.pop()).collect();
        Some(this)
    }

    /// Finds a chunk of a frame. As the schema specifies, a missing chunk falls back to that of frame 0.
    fn entry(&self, frame: u64, name: &str) -> Option<&IndexEntry> {
        let id = *self.ids.get(name)?;
        self.entries.get(&(frame, id)).or(self.entries.get(&(0, id)))
    }

    /// Reads a chunk of this shape as `f64`. Returns `None` if the file is damaged, and `Some(None)` if
    /// the chunk is absent, or is inherited from frame 0 with another number of rows.
    fn numbers(
        &self,
        source: &ByteSource,
        frame: u64,
        name: &str,
        rows: u64,
        columns: u32,
    ) -> Option<Option<Vec<f64>>> {
        self.some_rows(source, frame, name, (rows, columns), 0..rows)
    }

    /// The same for the `wanted` rows of the chunk.
    fn some_rows(
        &self,
        source: &ByteSource,
        frame: u64,
        name: &str,
        (rows, columns): (u64, u32),
        wanted: Range<u64>,
    ) -> Option<Option<Vec<f64>>> {
        let Some(entry) = self.entry(frame, name).filter(|entry| entry.frame == frame || entry.rows == rows)
        else {
            return Some(None);
        };
        rows.checked_mul(columns.into())
            .filter(|&count| count <= source.length && (entry.rows, entry.columns) == (rows, columns))?;
        let items = wanted.start * u64::from(columns)..wanted.end * u64::from(columns);
        fn convert<const N: usize>(
            source: &ByteSource,
            at: u64,
            items: Range<u64>,
            of: fn([u8; N]) -> f64,
        ) -> Option<Vec<f64>> {
            Some(
                source
                    .bytes(at.checked_add(items.start * N as u64)?, (items.end - items.start) * N as u64)?
                    .as_chunks()
                    .0
                    .iter()
                    .copied()
                    .map(of)
                    .collect(),
            )
        }
        let at = entry.location;
        let numbers = match entry.data_type {
            U8 | I8 => convert(source, at, items, |[byte]| byte.into()),
            U32 => convert(source, at, items, |bytes| u32::from_le_bytes(bytes).into()),
            U64 => convert(source, at, items, |bytes| u64::from_le_bytes(bytes) as f64),
            I32 => convert(source, at, items, |bytes| i32::from_le_bytes(bytes).into()),
            F32 => convert(source, at, items, |bytes| f32::from_le_bytes(bytes).into()),
            F64 => convert(source, at, items, f64::from_le_bytes),
            _ => None,
        };
        numbers.map(Some)
    }

    /// The type names of `group`, which is `particles`, `bonds`, `angles` or `dihedrals`.
    fn type_names(&self, source: &ByteSource, frame: u64, group: &str) -> Option<Vec<String>> {
        let Some(entry) = self.entry(frame, &format!("{group}/types")) else { return Some(vec!["A".into()]) };
        let bytes = source.bytes(entry.location, entry.rows.checked_mul(entry.columns.into())?)?;
        let name = |row: &[u8]| String::from_utf8_lossy(row).trim_end_matches('\0').to_owned();
        Some(bytes.chunks(entry.columns.max(1) as usize).map(name).collect())
    }

    /// Adds a frame's bonds, angles or dihedrals. GSD names their types but holds no coefficients.
    fn add_bonded(
        &self,
        source: &ByteSource,
        frame: u64,
        kind: BondedKind,
        atoms: u64,
        topology: &mut Topology,
    ) -> Option<()> {
        let group = format!("{}s", kind.name());
        let numbers = |part: &str, rows, columns| {
            self.numbers(source, frame, &format!("{group}/{part}"), rows, columns)
        };
        let count = numbers("N", 1, 1)?.map_or(0, |count| count[0] as u64);
        if count == 0 {
            return Some(());
        }
        let members = numbers("group", count, kind.atom_count() as u32)??;
        let type_ids = numbers("typeid", count, 1)?.unwrap_or(vec![0.0; count as usize]);
        let first_type = topology.types.len();
        let names = self.type_names(source, frame, &group)?;
        topology.types.extend(names.into_iter().map(|name| BondedType {
            kind,
            name,
            style: BondedStyle::Unsupported(None),
        }));
        for (members, type_id) in members.chunks(kind.atom_count()).zip(type_ids) {
            let members: Vec<_> = members.iter().map(|&atom| atom as u32).collect();
            let is_valid = |k: usize| u64::from(members[k]) < atoms && !members[..k].contains(&members[k]);
            let type_index = first_type + type_id as u32 as usize;
            (type_index < topology.types.len() && (0..members.len()).all(is_valid)).then_some(())?;
            topology.add_term(&members, type_index as u32);
        }
        Some(())
    }
}

impl FrameIndex for GsdIndex {
    fn times(&self) -> &[Option<f64>] {
        &self.times
    }

    fn is_truncated(&self) -> bool {
        false
    }

    fn frame(&self, source: &ByteSource, index: usize, ranks: &Ranks) -> Option<Structure> {
        let numbers = |name: &str, rows, columns| self.numbers(source, index as u64, name, rows, columns);
        let single = |name: &str| Some(numbers(name, 1, 1)?.map(|numbers| numbers[0]));
        let count = single("particles/N")?.unwrap_or(0.0) as u64;
        let empty = Structure { ranks: ranks.clone(), ..Structure::default() };
        let share = empty.share(count);
        let rows = |name: &str, columns, wanted: &Range<u64>| {
            self.some_rows(source, index as u64, name, (count, columns), wanted.clone())
        };
        let vectors = |name: &str| {
            Some(rows(name, 3, &share)?.map(|all| Vec::from_iter(all.chunks(3).map(DVec3::from_slice))))
        };
        // The schema omits the positions if they are all zero, which is accepted only for a single particle.
        let positions = vectors("particles/position")?
            .or_else(|| (count <= 1).then(|| share.clone().map(|_| DVec3::ZERO).collect()))?;

        let shape = numbers("configuration/box", 6, 1)?.unwrap_or(vec![1.0, 1.0, 1.0, 0.0, 0.0, 0.0]);
        let [x, y, z, xy, xz, yz] = shape.try_into().ok()?;
        let cell = DMat3::from_cols(DVec3::X * x, DVec3::new(xy, 1.0, 0.0) * y, DVec3::new(xz, yz, 1.0) * z);
        let mut types: Vec<_> = self
            .type_names(source, index as u64, "particles")?
            .into_iter()
            .map(|name| AtomType { name, ..AtomType::default() })
            .collect();
        // Every rank must learn the same about the types, so it goes through all atoms.
        let (mut type_of, mut has_rigid_bodies) = (Vec::new(), false);
        for block in (0..count).step_by(BLOCK).map(|first| first..count.min(first + BLOCK as u64)) {
            let type_ids =
                rows("particles/typeid", 1, &block)?.unwrap_or_else(|| block.clone().map(|_| 0.0).collect());
            let masses = rows("particles/mass", 1, &block)?.unwrap_or_default();
            for (k, (atom, type_id)) in block.clone().zip(type_ids).enumerate() {
                let atom_type = types.get_mut(type_id as u32 as usize)?;
                masses.get(k).inspect(|&&mass| atom_type.record_mass(mass));
                type_of.extend(share.contains(&atom).then_some(type_id as u32));
            }
            // A free particle has body −1, and lower numbers mark flexible molecules. The rest are rigid bodies.
            let bodies = rows("particles/body", 1, &block)?.unwrap_or_default();
            has_rigid_bodies |= bodies.iter().any(|body| (0.0..f64::from(i32::MAX)).contains(body));
        }

        let mut topology = Topology::with_charges(rows("particles/charge", 1, &share)?.unwrap_or_default());
        let mut has_skipped_terms = false;
        for kind in BondedKind::BASIC {
            if ranks.is_single() {
                self.add_bonded(source, index as u64, kind, count, &mut topology)?;
            } else {
                has_skipped_terms |= single(&format!("{}s/N", kind.name()))? > Some(0.0);
            }
        }
        let mut unsupported = Vec::new();
        for (chunk, name) in UNSUPPORTED {
            unsupported
                .extend(single(chunk)?.filter(|&count| count > 0.0).map(|count| counted(count as u64, name)));
        }
        unsupported.extend(has_rigid_bodies.then(|| "rigid bodies".into()));
        Some(Structure {
            time: self.times[index],
            step: single("configuration/step")?.map(|step| step as u64),
            cell: Some(cell),
            origin: cell * DVec3::splat(-0.5),
            images: vectors("particles/image")?
                .unwrap_or_default()
                .iter()
                .map(|image| image.as_ivec3().into())
                .collect(),
            velocities: vectors("particles/velocity")?.unwrap_or_default(),
            bond_count: topology.count(BondedKind::Bond) as u64,
            topology,
            unsupported,
            types,
            type_of,
            positions,
            has_skipped_terms,
            ..empty
        })
    }
}
