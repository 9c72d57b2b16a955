//! Groups a strip's particles into clusters, and lists the particles near each cluster's bounding box.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, u32x8};
use glam::{IVec3, Vec3A};
use meniscus_kernels::layout::{BIN_BITS, BINS_PER_CELL, CellGrid, PASSIVE, ParticleColumns, Position};
use rayon::prelude::*;

use super::strip::ListSegment;
use super::{NearbyRow, SCALED_CUTOFF, SphCluster, SphNeighborList, Strip};
use crate::neighbor::FAR_AWAY;
use crate::neighbor::search::{BoundingBox, grid_copy, retain, store_indices};

/// Added to the list radius, in cutoffs, to cover the rounding of `f32` coordinates on the widest grid.
const RADIUS_MARGIN: f32 = 5e-4;
/// The fewest particles that are worth handing to another thread.
const GRAIN: usize = 4096;

/// The sorted particles, in the form that the search reads.
#[derive(Default)]
pub(super) struct SearchPositions {
    /// Columns of x, y and z in cutoffs, each padded by one vector.
    coordinates: [Vec<f32>; 3],
    /// A copy of x with the passive particles moved far away. Passive clusters search it, so that they list
    /// only active particles.
    active_x: Vec<f32>,
    /// By index: the number of active particles with a lower index.
    pub active_before: Vec<u32>,
    /// The grid copy of each particle. Empty if all are in the same one.
    grid_copies: Vec<u64>,
}

impl SearchPositions {
    pub(super) fn update(&mut self, grid: &CellGrid, columns: &ParticleColumns) {
        let positions = &columns.positions;
        let Self { coordinates: [xs, ys, zs], active_x, active_before, grid_copies } = self;
        let [xs, ys, zs, active_xs] = [xs, ys, zs, active_x].map(|column| {
            column.resize(positions.len() + 8, 0.0);
            column.par_chunks_mut(GRAIN)
        });
        let scale = [0, 1, 2].map(|axis| grid.to_length[axis][axis]);
        let fill = || {
            let chunks = (positions.par_chunks(GRAIN), xs, ys, zs, active_xs).into_par_iter();
            chunks.for_each(|(positions, xs, ys, zs, active_xs)| {
                for ((((position, x), y), z), active_x) in
                    positions.iter().zip(xs).zip(ys).zip(zs).zip(active_xs)
                {
                    [*x, *y, *z] = [0, 1, 2].map(|axis| position.fixed[axis] as f32 * scale[axis]);
                    *active_x = if position.kind & PASSIVE == 0 { *x } else { FAR_AWAY };
                }
            });
        };
        let count = || {
            active_before.resize(positions.len() + 1, 0);
            let mut total = 0;
            for (before, position) in active_before[1..].iter_mut().zip(positions) {
                total += !position.kind & PASSIVE;
                *before = total;
            }
        };
        rayon::join(fill, count);

        grid_copies.clear();
        let images = || columns.images.par_iter().with_min_len(GRAIN);
        let first = columns.images.first().copied().unwrap_or_default();
        let is_in_other_copy =
            |&image: &[i32; 3]| image != first && grid_copy(grid, image) != grid_copy(grid, first);
        if grid.folded == 1 && images().any(is_in_other_copy) {
            images().map(|&image| grid_copy(grid, image)).collect_into_vec(grid_copies);
        }
    }
}

/// One thread's scratch space for building the lists of a strip.
#[derive(Default)]
pub(super) struct StripScratch {
    /// A strip's particles in order of x, split by quarter of the row's cross-section and then by kind.
    /// A cluster takes consecutive particles of one of these, which keeps it compact.
    sub_rows: [Vec<u32>; 8],
    lists: EntryScratch,
}

#[derive(Default)]
struct EntryScratch {
    /// For the run being searched: a bit for each candidate that is in range.
    masks: Vec<u8>,
    /// The first `length` are the strip's lists so far.
    entries: Vec<u32>,
    length: usize,
}

impl SphNeighborList {
    #[inline(always)]
    fn bin(&self, index: u32) -> i32 {
        (self.reference_positions[index as usize][0] >> (self.cell_grid.bits[0] - BIN_BITS)) as i32
    }

    /// Groups a strip's particles into clusters and builds their lists.
    #[inline(always)]
    pub(super) fn build_strip<S: Simd>(&self, simd: S, strip: &mut Strip, scratch: &mut StripScratch) {
        strip.clusters.clear();
        strip.unclustered.clear();
        strip.segments.clear();
        strip.entries.clear();
        strip.index_bound = self.sorter.starts[self.sorter.starts.len() - 1] as usize;
        let (rows, count) = self.rows_around(strip.row);
        let rows = &rows[..count];
        let ends = [strip.particles.start, strip.particles.end - 1].map(|index| self.bin(index as u32));
        let mut is_near_fluid = false;
        self.for_each_run(rows, ends, true, |_, _| is_near_fluid = true);
        if !is_near_fluid {
            return;
        }

        let StripScratch { sub_rows, lists } = scratch;
        let bits = self.cell_grid.bits;
        sub_rows.iter_mut().for_each(Vec::clear);
        for index in strip.particles.clone().filter(|&index| !self.is_ghost(index)) {
            let Position { fixed: [_, y, z], kind } = self.columns.positions[index];
            let quarter = (y >> (bits[1] - 1) & 1) | (z >> (bits[2] - 1) & 1) << 1;
            let quarter = if self.cell_grid.dimensions == 3 { quarter } else { 0 };
            sub_rows[(quarter << 1 | kind & PASSIVE) as usize].push(index as u32);
        }

        let grid_copies = &self.candidates.grid_copies;
        lists.length = 0;
        for (sub_row, indices) in sub_rows.iter_mut().enumerate() {
            let is_passive = sub_row & 1 == 1;
            if !grid_copies.is_empty() {
                indices.sort_by_key(|&index| grid_copies[index as usize]);
            }
            let mut rest = &indices[..];
            while let Some(&first) = rest.first() {
                // A cluster spans at most two cells. In spray, a longer one would list much that no member
                // is near.
                let belongs = |&&index: &&u32| {
                    self.bin(index) - self.bin(first) <= 2 * BINS_PER_CELL as i32
                        && grid_copies.get(index as usize) == grid_copies.get(first as usize)
                };
                let members;
                (members, rest) = rest.split_at(rest.iter().take(8).take_while(belongs).count());
                self.add_cluster(simd, strip, rows, members, is_passive, lists);
            }
        }
        strip.entries.extend_from_slice(&lists.entries[..lists.length]);
    }

    /// Adds a cluster to `strip` and its list to `lists`, unless that list is empty.
    #[inline(always)]
    fn add_cluster<S: Simd>(
        &self,
        simd: S,
        strip: &mut Strip,
        rows: &[NearbyRow],
        members: &[u32],
        is_passive: bool,
        lists: &mut EntryScratch,
    ) {
        let grid = &self.cell_grid;
        let SearchPositions { coordinates, grid_copies, .. } = &self.candidates;
        let position_of =
            |&index: &u32| Vec3A::from_array([0, 1, 2].map(|axis| coordinates[axis][index as usize]));
        let bounds = BoundingBox::around(members.iter().map(position_of));
        let (first, last) = (members[0], members[members.len() - 1]);
        let first_segment = strip.segments.len();
        let mut is_border = false;
        let image = IVec3::from(self.columns.images[first as usize]);
        self.for_each_run(
            rows,
            [self.bin(first), self.bin(last)],
            is_passive,
            #[inline(always)]
            |run, wrap| {
                is_border |= self.ghosts_before.get(run.start) < self.ghosts_before.get(run.end);
                let mut shift = IVec3::ZERO;
                // The copy that a true neighbor in this run is in, or `None` if all particles are in one.
                let mut wanted_copy = grid_copies.get(first as usize).copied();
                if wrap != [0; 3] {
                    shift = self.shift(wrap);
                    let wrapped_copy = grid_copy(grid, (image + IVec3::from(wrap)).into());
                    if wanted_copy.is_none() && wrapped_copy != grid_copy(grid, image.into()) {
                        return;
                    }
                    wanted_copy = wanted_copy.and(Some(wrapped_copy));
                }
                let center = bounds.center - shift.as_vec3a() / SCALED_CUTOFF;
                let start = lists.length;
                self.search_box(simd, BoundingBox { center, ..bounds }, is_passive, run, lists);
                if let Some(copy) = wanted_copy {
                    let is_neighbor = |other: u32| grid_copies[other as usize] == copy;
                    lists.length = retain(&mut lists.entries, start..lists.length, is_neighbor);
                }
                let entries = start as u32..lists.length as u32;
                match strip.segments[first_segment..].last_mut() {
                    Some(segment) if segment.shift == shift => segment.entries.end = entries.end,
                    _ if entries.is_empty() => {}
                    _ => strip.segments.push(ListSegment { shift, entries }),
                }
            },
        );
        if strip.segments.len() > first_segment {
            strip.clusters.push(SphCluster {
                members: std::array::from_fn(|lane| members.get(lane).copied().unwrap_or(last)),
                count: members.len() as u8,
                is_passive,
                is_border,
                segments: first_segment as u32..strip.segments.len() as u32,
            });
        } else {
            strip.unclustered.extend(members);
        }
    }

    /// Appends the indices of `run` that are within the list radius of a bounding box to `lists`.
    #[inline(always)]
    fn search_box<S: Simd>(
        &self,
        simd: S,
        bounds: BoundingBox,
        only_active: bool,
        run: Range<usize>,
        lists: &mut EntryScratch,
    ) {
        let room = lists.length + run.len() + 8;
        if lists.entries.len() < room {
            lists.entries.resize(2 * room, 0);
            lists.masks.resize(2 * room / 8, 0);
        }
        let radius2 = (self.cell_grid.list_radius + RADIUS_MARGIN).powi(2);
        let padded = run.start..run.start + run.len().next_multiple_of(8);
        let SearchPositions { coordinates: [xs, ys, zs], active_x, .. } = &self.candidates;
        let xs = (if only_active { active_x } else { xs })[padded.clone()].as_chunks::<8>().0;
        let ys = ys[padded.clone()].as_chunks::<8>().0;
        let zs = zs[padded.clone()].as_chunks::<8>().0;
        let masks = &mut lists.masks[..padded.len() / 8];
        for (((x, y), z), hits) in xs.iter().zip(ys).zip(zs).zip(&mut *masks) {
            let points = [f32x8::from_slice(simd, x), f32x8::from_slice(simd, y), f32x8::from_slice(simd, z)];
            *hits = bounds.hits(points, radius2) as u8;
        }
        // Drop the lanes past the run. `ListedRecords` relies on every entry being a particle's index.
        masks[masks.len() - 1] &= 0xff >> (padded.end - run.end);
        let found = &mut lists.entries[lists.length..];
        let mut indices = u32x8::splat(simd, run.start as u32);
        let mut count = 0;
        for &hits in &*masks {
            count += store_indices(indices, hits, &mut found[count..count + 8]);
            indices += 8;
        }
        lists.length += count;
    }
}
