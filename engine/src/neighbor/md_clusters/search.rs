//! Finds a cluster's neighbors: first the slots near its bounding box, and then those near one of its
//! members.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u16x8, u32x16};
use glam::Vec3A;
use meniscus_kernels::layout::{ParticleColumns, SpeciesSet};

use super::{ClusterMember, MD_CLUSTER_SIZE};
use crate::neighbor::gather::gather_16;
use crate::neighbor::search::{BoundingBox, store_slots};
use crate::neighbor::tile::{Halo, Tile};

/// A bound on the rounding error of a squared distance, as a fraction of the square of a cluster's diameter.
const ROUNDING: f32 = 4e-6;

/// One thread's scratch space for building cluster lists.
pub(in crate::neighbor) struct ClusterScratch {
    /// By slot: the position, and the bits of its list entry for the present cluster.
    pub(super) records: Box<Halo>,
    /// For each sixteen slots: a bit for each whose species has no pair potential.
    charge_only_slots: Vec<u16>,
    /// Each sixteen slots with any near the cluster: their number, and a bit for each that is.
    near_vectors: Vec<[u16; 2]>,
    /// The slots within the list radius of the cluster's bounding box: those with a pair potential, and the
    /// others.
    pub(super) near: [Vec<u16>; 2],
    /// The parts of the list that is being built.
    parts: [Vec<u32>; 3],
}

impl Default for ClusterScratch {
    fn default() -> Self {
        Self {
            records: bytemuck::zeroed_box(),
            charge_only_slots: Vec::new(),
            near_vectors: Vec::new(),
            near: Default::default(),
            parts: Default::default(),
        }
    }
}

impl ClusterScratch {
    /// Sizes and fills the arrays for a tile's halo.
    #[inline(always)]
    pub(super) fn prepare(
        &mut self,
        [xs, ys, zs]: &[Vec<f32>; 3],
        columns: &ParticleColumns,
        charge_only: SpeciesSet,
        tile: &Tile,
    ) {
        let slots = tile.slots as usize;
        self.near.iter_mut().for_each(|near| near.resize(near.len().max(slots + 16), 0));
        self.parts.iter_mut().for_each(|part| part.resize(part.len().max(slots + 16), 0));
        for ((((slot, record), &x), &y), &z) in (0..).zip(&mut self.records.0).zip(xs).zip(ys).zip(zs) {
            *record = [x, y, z, f32::from_bits(slot)];
        }
        self.near_vectors.resize(slots / 16, [0; 2]);
        self.charge_only_slots.clear();
        self.charge_only_slots.resize(slots.div_ceil(16), 0);
        for run in &tile.runs {
            for (slot, position) in run.slots().zip(&columns.positions[run.particles()]) {
                self.charge_only_slots[slot / 16] |=
                    u16::from(charge_only.contains(position.species())) << (slot % 16);
            }
        }
    }

    /// Writes the slots within the list radius of a bounding box to the two parts of `self.near`, and returns
    /// their lengths. Only whole vectors of sixteen are tested, which misses nothing because the halo ends in
    /// padding.
    #[inline(always)]
    pub(super) fn near_box<S: Simd>(
        &mut self,
        simd: S,
        staged: &[Vec<f32>; 3],
        bounds: BoundingBox,
        radius2: f32,
    ) -> [usize; 2] {
        let [xs, ys, zs] = staged.each_ref().map(|column| column.as_chunks::<16>().0);
        // Most of a halo is out of range. Two loops without branches are quicker than one that skips it.
        let mut found = 0;
        for (number, ((x, y), z)) in (0..).zip(xs.iter().zip(ys).zip(zs)) {
            let points =
                [f32x16::from_slice(simd, x), f32x16::from_slice(simd, y), f32x16::from_slice(simd, z)];
            let hits = bounds.hits(points, radius2) as u16;
            self.near_vectors[found] = [number, hits];
            found += usize::from(hits != 0);
        }
        let mut counts = [0; 2];
        for &[number, hits] in &self.near_vectors[..found] {
            let first = 16 * number;
            let charge_only = self.charge_only_slots[usize::from(number)];
            for ((near, count), hits) in
                self.near.iter_mut().zip(&mut counts).zip([hits & !charge_only, hits & charge_only])
            {
                let [low, high] = hits.to_le_bytes();
                *count += store_slots(u16x8::splat(simd, first), low, &mut near[*count..*count + 8]);
                *count += store_slots(u16x8::splat(simd, first + 8), high, &mut near[*count..*count + 8]);
            }
        }
        counts
    }

    /// Appends to `entries` those of the near slots that lie within the list radius of some member, and
    /// returns the number of lines in each part of the list.
    #[inline(always)]
    pub(super) fn append_list<S: Simd>(
        &mut self,
        simd: S,
        cluster: &[ClusterMember],
        counts: [usize; 2],
        radius2: f32,
        entries: &mut Vec<u32>,
    ) -> [u32; 3] {
        let records = &self.records.0;
        // With the first member as the origin, |p − m|² = |p|² − 2 p·m + |m|², which is quicker for many
        // members.
        let position = |member: &ClusterMember| Vec3A::from_slice(&records[usize::from(member.slot)]);
        let origin = position(&cluster[0]);
        let members: [[f32; 4]; MD_CLUSTER_SIZE] = std::array::from_fn(|number| {
            let offset = cluster.get(number).map_or(Vec3A::ZERO, |member| position(member) - origin);
            (offset * -2.0).extend(offset.length_squared()).into()
        });
        let radius2 = radius2 + ROUNDING * members.iter().fold(0.0, |most: f32, member| most.max(member[3]));
        let all_skip = (u32::from(u16::MAX) >> (MD_CLUSTER_SIZE - cluster.len())) << 16;
        let mut lengths = [0; 3];
        for (part, (near, count)) in (1..).zip(self.near.iter_mut().zip(counts)) {
            near[count..count + 16].fill(0);
            for slots in near[..count.next_multiple_of(16)].as_chunks::<16>().0 {
                let [x, y, z, bits] = gather_16(
                    simd,
                    #[inline(always)]
                    |lane| &records[usize::from(slots[lane])],
                );
                let (x, y, z) = (x - origin.x, y - origin.y, z - origin.z);
                let mut nearest = [f32x16::splat(simd, 0.0); 2];
                for (number, &[a, b, c, length2]) in members.iter().enumerate().skip(1) {
                    nearest[number % 2] =
                        nearest[number % 2].min(x.mul_add(a, y.mul_add(b, z.mul_add(c, length2))));
                }
                let r2 = z.mul_add(z, y.mul_add(y, x.mul_add(x, nearest[0].min(nearest[1]))));
                let line: u32x16<S> = bits.bitcast();
                let is_listed = r2.simd_lt(radius2) & (line & all_skip).simd_ne(all_skip);
                let is_masked = line.simd_gt(u32::from(u16::MAX));
                for (part, mask) in [(part, is_listed & !is_masked), (0, is_listed & is_masked)] {
                    line.compress(mask).store_slice(&mut self.parts[part][lengths[part]..][..16]);
                    lengths[part] += mask.to_bitmask().count_ones() as usize;
                }
            }
        }
        // The parts follow each other without gaps, so a line counts for the first part that it has entries
        // of.
        let lines = [0, 1, 2].map(|part| {
            let before = entries.len().div_ceil(16);
            entries.extend_from_slice(&self.parts[part][..lengths[part]]);
            (entries.len().div_ceil(16) - before) as u32
        });
        entries.resize(entries.len().next_multiple_of(16), 0);
        lines
    }
}
