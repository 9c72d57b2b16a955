//! Groups a tile's atoms into clusters, and builds each cluster's list with its exclusions.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u16x8, u32x16};
use glam::Vec3A;
use meniscus_kernels::layout::{CellGrid, ParticleColumns, SpeciesSet};

use super::{ClusterMember, ClusterScratch, MD_CLUSTER_SIZE, MdClusters};
use crate::neighbor::gather::gather_16;
use crate::neighbor::lists::{ListBuilder, RADIUS_MARGIN};
use crate::neighbor::search::{BoundingBox, store_slots};
use crate::neighbor::tile::{FAR_AWAY, Tile};

/// A bound on the rounding error of a squared distance, as a fraction of the square of a cluster's diameter.
const ROUNDING: f32 = 4e-6;

/// Reorders the atoms so that each sixteen are close together, by recursive bisection of the longest side.
fn split_into_clusters(members: &mut [ClusterMember], staged: &[Vec<f32>; 3]) {
    if members.len() <= MD_CLUSTER_SIZE {
        return;
    }
    let half = members.len().div_ceil(2 * MD_CLUSTER_SIZE) * MD_CLUSTER_SIZE;
    let along = &staged[bounds(members, staged).half_size.max_position()][..];
    members.select_nth_unstable_by(half, |a, b| {
        along[usize::from(a.slot)].total_cmp(&along[usize::from(b.slot)])
    });
    let (first, second) = members.split_at_mut(half);
    [first, second].into_iter().for_each(|part| split_into_clusters(part, staged));
}

fn bounds(members: &[ClusterMember], [xs, ys, zs]: &[Vec<f32>; 3]) -> BoundingBox {
    let slots = members.iter().map(|member| usize::from(member.slot));
    BoundingBox::around(slots.map(|slot| Vec3A::new(xs[slot], ys[slot], zs[slot])))
}

impl ListBuilder {
    /// Groups a tile's atoms into clusters and builds their lists.
    ///
    /// `exclusions` maps an atom's index to the indices of its excluded partners. `charge_only` holds
    /// the species without a pair potential.
    #[inline(always)]
    pub(in crate::neighbor) fn build_clusters<S: Simd, I: Iterator<Item = usize>>(
        &mut self,
        simd: S,
        grid: &CellGrid,
        columns: &ParticleColumns,
        exclusions: &impl Fn(usize) -> I,
        charge_only: SpeciesSet,
        tile: &mut Tile,
    ) {
        let has_aliases = self.load_halo(grid, columns, tile);
        let Self { staged, grid_copies, is_frozen, cluster_scratch: scratch, .. } = self;
        scratch.prepare(staged, columns, charge_only, tile);

        let mut clusters = std::mem::take(&mut tile.clusters);
        let MdClusters { members, lengths, entries } = &mut clusters;
        let own = tile.own.iter().flat_map(|run| run.slots().zip(run.particles()));
        members.clear();
        members.extend(own.map(|(slot, index)| ClusterMember { slot: slot as u16, index: index as u32 }));
        split_into_clusters(members, staged);
        lengths.clear();
        entries.clear();
        let radius2 = (grid.list_radius * RADIUS_MARGIN).powi(2);
        let mut masked_slots = Vec::new();
        for cluster in members.chunks_mut(MD_CLUSTER_SIZE) {
            cluster.sort_unstable_by_key(|member| columns.positions[member.index as usize].species());
            let counts = scratch.near_box(simd, staged, bounds(cluster, staged), radius2);
            let ClusterScratch { records, near, .. } = scratch;
            let near = || near[0][..counts[0]].iter().chain(&near[1][..counts[1]]).copied();
            let mut skip = |slot: u16, members: u16| {
                let entry = &mut records.0[usize::from(slot)][3];
                *entry = f32::from_bits(entry.to_bits() | u32::from(members) << 16);
                masked_slots.push(slot);
            };
            for (number, member) in cluster.iter().enumerate() {
                skip(member.slot, u16::MAX << number);
                for other in exclusions(member.index as usize) {
                    tile.slots_of(other).for_each(|slot| skip(slot, 1 << number));
                }
            }
            let members_where = |test: &dyn Fn(usize) -> bool| -> u16 {
                (0..)
                    .zip(&*cluster)
                    .map(|(number, member)| u16::from(test(member.slot.into())) << number)
                    .sum()
            };
            if has_aliases {
                near().for_each(|slot| {
                    skip(slot, members_where(&|own| grid_copies[own] != grid_copies[usize::from(slot)]))
                });
            }
            if !is_frozen.is_empty() {
                let frozen = members_where(&|own| is_frozen[own]);
                near().filter(|&slot| is_frozen[usize::from(slot)]).for_each(|slot| skip(slot, frozen));
            }
            lengths.push(scratch.append_list(simd, cluster, counts, radius2, entries));
            masked_slots
                .drain(..)
                .for_each(|slot| scratch.records.0[usize::from(slot)][3] = f32::from_bits(slot.into()));
            // The later clusters must not list these pairs again.
            cluster.iter().for_each(|member| staged[0][usize::from(member.slot)] = -FAR_AWAY);
        }
        tile.clusters = clusters;
    }
}

impl ClusterScratch {
    /// Sizes and fills the arrays for a tile's halo.
    #[inline(always)]
    fn prepare(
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
    fn near_box<S: Simd>(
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
    fn append_list<S: Simd>(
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
