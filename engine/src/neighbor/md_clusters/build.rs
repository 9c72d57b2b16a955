//! Groups a tile's atoms into clusters, and builds each cluster's list with its exclusions.

use fearless_simd::prelude::*;
use glam::Vec3A;
use meniscus_kernels::layout::{CellGrid, ParticleColumns, SpeciesSet};

use super::search::ClusterScratch;
use super::{ClusterMember, MD_CLUSTER_SIZE, MdClusters};
use crate::neighbor::lists::{ListBuilder, RADIUS_MARGIN};
use crate::neighbor::search::BoundingBox;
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
