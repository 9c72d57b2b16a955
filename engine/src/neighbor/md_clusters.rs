//! Cluster lists for charged molecules on the CPU: sixteen nearby atoms of a tile share one list.
//!
//! The force pass gives each member of a cluster a SIMD lane and broadcasts the listed neighbors one by one.
//! In water it evaluates twice as many pairs as with per-atom lists, but it needs no gathers, and a rebuild
//! makes a sixteenth of the searches.
//!
//! A list holds halo slots, in three parts (see [`MdClusterList`]). Exclusions are applied as lane masks.

use fearless_simd::{f32x16, prelude::*, u16x8};
use glam::Vec3A;
use meniscus_kernels::layout::{CellGrid, ParticleColumns};

use super::lists::{ListBuilder, PACKED_LANES, RADIUS_MARGIN};
use super::tile::{FAR_AWAY, Tile};

pub(crate) const MD_CLUSTER_SIZE: usize = 16;

#[derive(Clone, Copy, Default)]
pub(crate) struct ClusterMember {
    /// The atom's number among those that the tile owns.
    pub rank: u32,
    pub slot: u16,
    index: u32,
}

/// The clusters of one tile, and their lists.
#[derive(Default)]
pub(crate) struct MdClusters {
    /// The members of each cluster in turn. Only the last cluster may have fewer than sixteen.
    members: Vec<ClusterMember>,
    /// By cluster: the lengths of the three parts of its list, in `entries`.
    lengths: Vec<[u32; 3]>,
    entries: Vec<u16>,
}

/// One cluster's neighbors, as slots in the tile's halo.
pub(crate) struct MdClusterList<'a> {
    /// Neighbors of a species without a pair potential, which need only the Coulomb term.
    pub simple: &'a [u16],
    /// Neighbors that need both terms.
    pub others: &'a [u16],
    /// Neighbors that some members must skip: the slot, and a bit for each such member. The reason is an
    /// exclusion, an alias, a frozen pair, or that the neighbor is the member itself.
    pub masked: &'a [[u16; 2]],
}

impl MdClusters {
    #[inline(always)]
    pub(crate) fn each(&self) -> impl Iterator<Item = (&[ClusterMember], MdClusterList<'_>)> {
        let mut rest = &self.entries[..];
        self.members.chunks(MD_CLUSTER_SIZE).zip(&self.lengths).map(move |(members, lengths)| {
            let [simple, others, masked] =
                lengths.map(|length| rest.split_off(..length as usize).expect("every list is there"));
            (members, MdClusterList { simple, others, masked: masked.as_chunks().0 })
        })
    }
}

/// One thread's scratch space for building cluster lists.
#[derive(Default)]
pub(super) struct ClusterScratch {
    /// By slot: a bit for each member of the present cluster that must skip it. Zero between clusters.
    excluded_lanes: Vec<u16>,
    /// By slot: whether the species has no pair potential.
    is_simple: Vec<bool>,
    /// The slots within the list radius of the cluster's bounding box.
    near: Vec<u16>,
    /// For each of `near`: a bit for each member that has it within the list radius.
    hits: Vec<u16>,
    parts: [Vec<u16>; 3],
}

/// Reorders the atoms so that each sixteen are close together, by recursive bisection of the longest side.
fn split_into_clusters(members: &mut [ClusterMember], staged: &[Vec<f32>; 3]) {
    if members.len() <= MD_CLUSTER_SIZE {
        return;
    }
    let ((low, high), half) =
        (bounds(members, staged), members.len().div_ceil(2 * MD_CLUSTER_SIZE) * MD_CLUSTER_SIZE);
    let along = &staged[(high - low).max_position()][..];
    members.select_nth_unstable_by(half, |a, b| {
        along[usize::from(a.slot)].total_cmp(&along[usize::from(b.slot)])
    });
    let (first, second) = members.split_at_mut(half);
    [first, second].into_iter().for_each(|part| split_into_clusters(part, staged));
}

fn bounds(members: &[ClusterMember], [xs, ys, zs]: &[Vec<f32>; 3]) -> (Vec3A, Vec3A) {
    let positions = members
        .iter()
        .map(|member| usize::from(member.slot))
        .map(|slot| Vec3A::new(xs[slot], ys[slot], zs[slot]));
    positions.fold((Vec3A::INFINITY, Vec3A::NEG_INFINITY), |(low, high), at| (low.min(at), high.max(at)))
}

impl ListBuilder {
    /// Groups a tile's atoms into clusters and builds their lists.
    ///
    /// `exclusions` maps an atom's index to the indices of its excluded partners. `simple` has a bit for each
    /// species without a pair potential.
    #[inline(always)]
    pub(super) fn build_clusters<S: Simd, I: Iterator<Item = usize>>(
        &mut self,
        simd: S,
        (grid, columns): (&CellGrid, &ParticleColumns),
        (exclusions, simple): (&impl Fn(usize) -> I, u64),
        tile: &mut Tile,
    ) {
        self.stage(grid, columns, tile);
        let has_aliases = grid.folded == 1 && self.find_grid_copies(grid, columns, tile);
        self.find_frozen(columns, tile);
        let (Self { staged, grid_copies, is_frozen, cluster_scratch: scratch, .. }, slots) =
            (self, tile.slots as usize);
        scratch.excluded_lanes.resize(slots.max(scratch.excluded_lanes.len()), 0);
        scratch.is_simple.resize(slots, false);
        scratch.parts[..2]
            .iter_mut()
            .chain([&mut scratch.near, &mut scratch.hits])
            .for_each(|list| list.resize(slots + 16, 0));
        for run in &tile.runs {
            let kinds = columns.positions[run.particles()]
                .iter()
                .map(|position| simple >> position.species() & 1 == 1);
            scratch.is_simple[run.slots()]
                .iter_mut()
                .zip(kinds)
                .for_each(|(slot, is_simple)| *slot = is_simple);
        }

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
        let (radius2, mut marked) = ((grid.list_radius * RADIUS_MARGIN).powi(2), Vec::new());
        for cluster in members.chunks(MD_CLUSTER_SIZE) {
            let count = scratch.near_box(simd, staged, bounds(cluster, staged), radius2);
            for (lane, member) in cluster.iter().enumerate() {
                let others = exclusions(member.index as usize).flat_map(|other| tile.slots_of(other));
                let aliases = scratch.near[..if has_aliases { count } else { 0 }].iter().copied();
                let aliases = aliases
                    .filter(|&slot| grid_copies[usize::from(slot)] != grid_copies[usize::from(member.slot)]);
                others.chain(aliases).chain([member.slot]).for_each(|slot| {
                    scratch.excluded_lanes[usize::from(slot)] |= 1 << lane;
                    marked.push(slot);
                });
            }
            if !is_frozen.is_empty() {
                let is_frozen = |slot: u16| is_frozen[usize::from(slot)];
                let frozen_lanes: u16 =
                    (0..).zip(cluster).map(|(lane, member)| u16::from(is_frozen(member.slot)) << lane).sum();
                for &slot in scratch.near[..count].iter().filter(|&&slot| is_frozen(slot)) {
                    scratch.excluded_lanes[usize::from(slot)] |= frozen_lanes;
                    marked.push(slot);
                }
            }
            let lanes = [0, 1, 2].map(|axis| {
                std::array::from_fn(|lane| {
                    cluster.get(lane).map_or(FAR_AWAY, |member| staged[axis][usize::from(member.slot)])
                })
            });
            lengths.push(scratch.append_list(simd, staged, (lanes, count, radius2), entries));
            marked.drain(..).for_each(|slot| scratch.excluded_lanes[usize::from(slot)] = 0);
        }
        tile.clusters = clusters;
    }
}

impl ClusterScratch {
    /// Writes the slots within the list radius of a bounding box to `self.near`, and returns their number.
    /// Only whole vectors of sixteen are tested, which misses nothing because the halo ends in padding.
    #[inline(always)]
    fn near_box<S: Simd>(
        &mut self,
        simd: S,
        staged: &[Vec<f32>; 3],
        (low, high): (Vec3A, Vec3A),
        radius2: f32,
    ) -> usize {
        let ([xs, ys, zs], middle, half) = (
            staged.each_ref().map(|column| column.as_chunks::<16>().0),
            (low + high) / 2.0,
            (high - low) / 2.0,
        );
        let (near, mut count) = (&mut self.near[..], 0);
        for (((x, y), z), first) in xs.iter().zip(ys).zip(zs).zip((0usize..).step_by(16)) {
            let dx = ((f32x16::from_slice(simd, x) - middle.x).abs() - half.x).max(0.0);
            let dy = ((f32x16::from_slice(simd, y) - middle.y).abs() - half.y).max(0.0);
            let dz = ((f32x16::from_slice(simd, z) - middle.z).abs() - half.z).max(0.0);
            let hits = dz.mul_add(dz, dy.mul_add(dy, dx * dx)).simd_lt(radius2).to_bitmask() as u16;
            // Most of a halo is out of range.
            if hits == 0 {
                continue;
            }
            for (hits, first) in hits.to_le_bytes().into_iter().zip([first, first + 8]) {
                (u16x8::from_slice(simd, &PACKED_LANES[usize::from(hits)]) + first as u16)
                    .store_slice(&mut near[count..count + 8]);
                count += hits.count_ones() as usize;
            }
        }
        count
    }

    /// Appends to `entries` those of the first `count` near slots that interact with some member. Returns the
    /// lengths of the list's three parts.
    #[inline(always)]
    fn append_list<S: Simd>(
        &mut self,
        simd: S,
        staged: &[Vec<f32>; 3],
        (lanes, count, radius2): ([[f32; MD_CLUSTER_SIZE]; 3], usize, f32),
        entries: &mut Vec<u16>,
    ) -> [u32; 3] {
        let (x, y, z) = (
            f32x16::from_slice(simd, &lanes[0]),
            f32x16::from_slice(simd, &lanes[1]),
            f32x16::from_slice(simd, &lanes[2]),
        );
        let ([simple, others, masked], slots) = (&mut self.parts, self.is_simple.len());
        let ([xs, ys, zs], excluded_lanes) =
            (staged.each_ref().map(|column| &column[..slots]), &self.excluded_lanes[..slots]);
        // This loop has no branch and no call, so that its vectors stay in registers.
        let (near, hits) = (&self.near[..count], &mut self.hits[..count]);
        for (slot, hits) in near.iter().map(|&slot| usize::from(slot)).zip(&mut *hits) {
            let (dx, dy, dz) = (x - xs[slot], y - ys[slot], z - zs[slot]);
            *hits = dz.mul_add(dz, dy.mul_add(dy, dx * dx)).simd_lt(radius2).to_bitmask() as u16;
        }
        let (simple, others, are_simple, mut simples, mut rest) =
            (&mut simple[..], &mut others[..], &self.is_simple[..], 0, 0);
        masked.clear();
        for (&slot, &hits) in near.iter().zip(&*hits) {
            let (is_simple, excluded_lanes) =
                (are_simple[usize::from(slot)], excluded_lanes[usize::from(slot)]);
            if excluded_lanes != 0 {
                masked.extend([slot, excluded_lanes].iter().filter(|_| hits & !excluded_lanes != 0));
                continue;
            }
            (simple[simples], others[rest]) = (slot, slot);
            simples += usize::from((hits != 0) & is_simple);
            rest += usize::from((hits != 0) & !is_simple);
        }
        [&simple[..simples], &others[..rest], masked].map(|part| {
            entries.extend_from_slice(part);
            part.len() as u32
        })
    }
}
