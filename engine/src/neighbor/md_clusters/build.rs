//! Groups a tile's atoms into clusters, and builds each cluster's list with its exclusions.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u16x8};
use glam::Vec3A;
use meniscus_kernels::layout::{CellGrid, ParticleColumns, SpeciesSet};

use super::{ClusterMember, ClusterScratch, MD_CLUSTER_SIZE, MdClusters, PartLengths};
use crate::neighbor::lists::{ListBuilder, RADIUS_MARGIN};
use crate::neighbor::search::{BoundingBox, store_slots};
use crate::neighbor::tile::{FAR_AWAY, Tile};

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
        scratch.prepare(columns, charge_only, tile);

        let mut clusters = std::mem::take(&mut tile.clusters);
        let MdClusters { members, lengths, entries } = &mut clusters;
        let own = tile.own.iter().flat_map(|run| run.slots().zip(run.particles()));
        members.clear();
        members.extend((0..).zip(own).map(|(rank, (slot, index))| ClusterMember {
            rank,
            slot: slot as u16,
            index: index as u32,
        }));
        split_into_clusters(members, staged);
        lengths.clear();
        entries.clear();
        let radius2 = (grid.list_radius * RADIUS_MARGIN).powi(2);
        let mut masked_slots = Vec::new();
        for cluster in members.chunks(MD_CLUSTER_SIZE) {
            let count = scratch.near_box(simd, staged, bounds(cluster, staged), radius2);
            for (lane, member) in cluster.iter().enumerate() {
                let others = exclusions(member.index as usize).flat_map(|other| tile.slots_of(other));
                let aliases = scratch.near[..if has_aliases { count } else { 0 }].iter().copied();
                let aliases = aliases
                    .filter(|&slot| grid_copies[usize::from(slot)] != grid_copies[usize::from(member.slot)]);
                others.chain(aliases).chain([member.slot]).for_each(|slot| {
                    scratch.excluded_lanes[usize::from(slot)] |= 1 << lane;
                    masked_slots.push(slot);
                });
            }
            if !is_frozen.is_empty() {
                let is_frozen = |slot: u16| is_frozen[usize::from(slot)];
                let frozen_lanes: u16 =
                    (0..).zip(cluster).map(|(lane, member)| u16::from(is_frozen(member.slot)) << lane).sum();
                for &slot in scratch.near[..count].iter().filter(|&&slot| is_frozen(slot)) {
                    scratch.excluded_lanes[usize::from(slot)] |= frozen_lanes;
                    masked_slots.push(slot);
                }
            }
            let lanes = [0, 1, 2].map(|axis| {
                std::array::from_fn(|lane| {
                    cluster.get(lane).map_or(FAR_AWAY, |member| staged[axis][usize::from(member.slot)])
                })
            });
            lengths.push(scratch.append_list(simd, staged, lanes, count, radius2, entries));
            masked_slots.drain(..).for_each(|slot| scratch.excluded_lanes[usize::from(slot)] = 0);
        }
        tile.clusters = clusters;
    }
}

impl ClusterScratch {
    /// Sizes the arrays for a tile's halo, and looks up which of its slots have only a charge.
    #[inline(always)]
    fn prepare(&mut self, columns: &ParticleColumns, charge_only: SpeciesSet, tile: &Tile) {
        let slots = tile.slots as usize;
        self.excluded_lanes.resize(slots.max(self.excluded_lanes.len()), 0);
        self.is_charge_only.resize(slots, false);
        for list in [&mut self.charge_only, &mut self.others, &mut self.near, &mut self.hits] {
            list.resize(slots + 16, 0);
        }
        for run in &tile.runs {
            let flags = self.is_charge_only[run.slots()].iter_mut().zip(&columns.positions[run.particles()]);
            flags.for_each(|(flag, position)| *flag = charge_only.contains(position.species()));
        }
    }

    /// Writes the slots within the list radius of a bounding box to `self.near`, and returns their number.
    /// Only whole vectors of sixteen are tested, which misses nothing because the halo ends in padding.
    #[inline(always)]
    fn near_box<S: Simd>(
        &mut self,
        simd: S,
        staged: &[Vec<f32>; 3],
        bounds: BoundingBox,
        radius2: f32,
    ) -> usize {
        let [xs, ys, zs] = staged.each_ref().map(|column| column.as_chunks::<16>().0);
        let near = &mut self.near[..];
        let mut count = 0;
        for (((x, y), z), first) in xs.iter().zip(ys).zip(zs).zip((0usize..).step_by(16)) {
            let points =
                [f32x16::from_slice(simd, x), f32x16::from_slice(simd, y), f32x16::from_slice(simd, z)];
            let hits = bounds.hits(points, radius2) as u16;
            // Most of a halo is out of range.
            if hits == 0 {
                continue;
            }
            for (hits, first) in hits.to_le_bytes().into_iter().zip([first, first + 8]) {
                count += store_slots(u16x8::splat(simd, first as u16), hits, &mut near[count..count + 8]);
            }
        }
        count
    }

    /// Appends to `entries` those of the first `count` near slots that interact with some member. `lanes`
    /// holds the members' x, y and z.
    #[inline(always)]
    fn append_list<S: Simd>(
        &mut self,
        simd: S,
        staged: &[Vec<f32>; 3],
        lanes: [[f32; MD_CLUSTER_SIZE]; 3],
        count: usize,
        radius2: f32,
        entries: &mut Vec<u16>,
    ) -> PartLengths {
        let (x, y, z) = (
            f32x16::from_slice(simd, &lanes[0]),
            f32x16::from_slice(simd, &lanes[1]),
            f32x16::from_slice(simd, &lanes[2]),
        );
        let slots = self.is_charge_only.len();
        let [xs, ys, zs] = staged.each_ref().map(|column| &column[..slots]);
        // This loop has no branch and no call, so that its vectors stay in registers.
        let (near, hits) = (&self.near[..count], &mut self.hits[..count]);
        for (slot, hits) in near.iter().map(|&slot| usize::from(slot)).zip(&mut *hits) {
            let (dx, dy, dz) = (x - xs[slot], y - ys[slot], z - zs[slot]);
            *hits = dz.mul_add(dz, dy.mul_add(dy, dx * dx)).simd_lt(radius2).to_bitmask() as u16;
        }
        let (is_charge_only, excluded_lanes) = (&self.is_charge_only[..], &self.excluded_lanes[..slots]);
        let (charge_only, others) = (&mut self.charge_only[..], &mut self.others[..]);
        let (mut charge_only_count, mut other_count) = (0, 0);
        self.masked.clear();
        for (&slot, &hits) in near.iter().zip(&*hits) {
            let is_charge_only = is_charge_only[usize::from(slot)];
            let excluded_lanes = excluded_lanes[usize::from(slot)];
            if excluded_lanes != 0 {
                self.masked.extend([slot, excluded_lanes].iter().filter(|_| hits & !excluded_lanes != 0));
                continue;
            }
            // Write the slot to both parts and keep it in at most one, which avoids a branch.
            (charge_only[charge_only_count], others[other_count]) = (slot, slot);
            charge_only_count += usize::from((hits != 0) & is_charge_only);
            other_count += usize::from((hits != 0) & !is_charge_only);
        }
        let mut append = |part: &[u16]| {
            entries.extend_from_slice(part);
            part.len() as u32
        };
        PartLengths {
            charge_only: append(&charge_only[..charge_only_count]),
            others: append(&others[..other_count]),
            masked: append(&self.masked),
        }
    }
}
