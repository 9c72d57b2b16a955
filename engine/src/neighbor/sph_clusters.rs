//! Neighbor lists for SPH on the CPU: up to eight nearby particles form a cluster, which has one list.
//!
//! A pass gives each member of a cluster a SIMD lane and broadcasts the listed neighbors one by one, so it
//! needs no gathers. That beats per-particle lists when, as in SPH, a pair needs eight numbers and the
//! support radius is three particle spacings. Here the *cutoff* is the support radius.
//!
//! - Fluid particles are *active* and wall particles *passive*. A cluster holds one kind, and passive
//!   particles do not list each other.
//! - A *strip* is a piece of one row of cells, and is the unit of parallel work. It stores its clusters and
//!   their lists.
//! - A list holds particle indices. It has one *segment* for each periodic image of the grid that it reaches.
//!
//! Lists grow as needed, so nothing can overflow.

use std::ops::Range;
use std::time::Instant;

use fearless_simd::{Level, dispatch, f32x8, prelude::*, u32x8};
use glam::{IVec3, Vec3A};
use meniscus_kernels::layout::{
    BIN_BITS, BINS_PER_CELL, CellGrid, Fault, PASSIVE, ParticleColumns, Position, Timings,
};
use rayon::prelude::*;

use super::sort::Sorter;
use super::{Partition, PerThread, packed_lanes};
use crate::space::unwrap_fixed;

/// One cutoff in the units of [`SphNeighborList::scaled_position`]. The widest grid still fits 32 bits.
pub(crate) const SCALED_CUTOFF: f32 = (1 << 20) as f32;
/// The most particles in a strip.
const MAX_STRIP_PARTICLES: usize = 512;
/// Added to the list radius, in cutoffs, to cover the rounding of `f32` coordinates on the widest grid.
const RADIUS_MARGIN: f32 = 5e-4;
const GRAIN: usize = 4096;

pub(crate) struct SphCluster {
    /// Particle indices. The lanes from `count` on repeat the last member.
    pub members: [u32; 8],
    count: u8,
    pub is_passive: bool,
    /// The cluster's list, as a range of its strip's segments.
    segments: Range<u32>,
}

impl SphCluster {
    #[inline(always)]
    pub(crate) fn members(&self) -> &[u32] {
        &self.members[..self.count.into()]
    }
}

/// The part of a list whose particles all need the same periodic shift.
struct ListSegment {
    shift: IVec3,
    entries: Range<u32>,
}

/// A piece of one row of cells, with its clusters and their lists.
///
/// Passive particles with no active one in range belong to no cluster, so dry walls cost almost nothing.
#[derive(Default)]
pub(crate) struct Strip {
    row: u32,
    particles: Range<usize>,
    pub clusters: Vec<SphCluster>,
    /// Passive particles that are in no cluster, but may still be in the list of one, out of range.
    pub unclustered: Vec<u32>,
    segments: Vec<ListSegment>,
    entries: Vec<u32>,
    /// Every entry is less than this, which is the number of particles at the last rebuild.
    index_bound: usize,
}

impl Strip {
    /// The segments of a cluster's list: the shift to add to the neighbors' scaled positions, and their
    /// records. An active cluster lists its own members too. Panics unless there is a record for each particle.
    #[inline(always)]
    pub(crate) fn list<'a, T>(
        &'a self,
        cluster: &SphCluster,
        records: &'a [T],
    ) -> impl Iterator<Item = (IVec3, ListedRecords<'a, T>)> {
        assert!(self.index_bound <= records.len(), "a record for each listed particle");
        let part = |range: &Range<u32>| range.start as usize..range.end as usize;
        self.segments[part(&cluster.segments)].iter().map(move |segment| {
            (segment.shift, ListedRecords { records, indices: &self.entries[part(&segment.entries)] })
        })
    }
}

/// The records of the particles in part of a list. Every index is in bounds, so the pair loop checks none.
pub(crate) struct ListedRecords<'a, T> {
    records: &'a [T],
    indices: &'a [u32],
}

impl<'a, T> ListedRecords<'a, T> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.indices.len()
    }

    /// The record of the list's `k`-th entry.
    #[inline(always)]
    pub(crate) fn get(&self, k: usize) -> &'a T {
        // SAFETY: `Strip::list` checked the strip's bound on its entries against the number of records.
        unsafe { self.records.get_unchecked(self.indices[k] as usize) }
    }

    /// The records four at a time. Up to three at the end are left out.
    #[inline(always)]
    pub(crate) fn fours(&self) -> impl DoubleEndedIterator<Item = [&'a T; 4]> + ExactSizeIterator {
        self.indices.as_chunks::<4>().0.iter().map(
            #[inline(always)]
            |indices| {
                let four = Self { records: self.records, indices };
                [four.get(0), four.get(1), four.get(2), four.get(3)]
            },
        )
    }

    #[inline(always)]
    pub(crate) fn chunks(&self, size: usize) -> impl Iterator<Item = Self> {
        self.indices.chunks(size).map(|indices| Self { records: self.records, indices })
    }
}

/// The particles of an SPH run, with their clusters and neighbor lists.
pub(crate) struct SphNeighborList {
    pub cell_grid: CellGrid,
    pub columns: ParticleColumns,
    /// The fixed-point positions at the last rebuild, from which displacements are measured.
    pub reference_positions: Vec<[u32; 3]>,
    pub strips: Partition<Strip>,
    /// Whether the lists must be rebuilt before the next pass.
    pub stale: bool,
    pub rebuilds: u64,
    pub timings: Timings,
    /// By axis: the factor from fixed-point to scaled positions, in units of 2⁻³⁰.
    scales: [i64; 3],
    spare: Vec<Position>,
    sorter: Sorter,
    candidates: SearchPositions,
    scratch: PerThread<StripScratch>,
}

/// The sorted particles, in the form that the search reads.
#[derive(Default)]
struct SearchPositions {
    /// Columns of x, y and z in cutoffs. Passive clusters search the fourth column in place of x: in it, the
    /// passive particles lie far away.
    coordinates: [Vec<f32>; 4],
    /// By index: the number of active particles with a lower index.
    active_before: Vec<u32>,
    /// The grid copy of each particle. Empty if all are in the same one.
    grid_copies: Vec<u64>,
}

#[derive(Default)]
struct StripScratch {
    /// A strip's particles in order of x, split by kind and by quarter of the row's cross-section.
    lanes: [Vec<u32>; 8],
    scratch_list: EntryScratch,
}

#[derive(Default)]
struct EntryScratch {
    /// For the run being searched: a bit for each candidate that is in range.
    masks: Vec<u8>,
    /// The strip's lists while they are being built.
    entries: Vec<u32>,
}

/// The grid copy that a particle with this image is in, packed as 21 bits an axis.
fn grid_copy(grid: &CellGrid, grid_image: [i32; 3]) -> u64 {
    (0..3).fold(0, |key, axis| {
        let wraps = grid_image[axis].checked_rem_euclid(grid.copies[axis] as i32).unwrap_or(grid_image[axis]);
        key << 21 | wraps as u64 & ((1 << 21) - 1)
    })
}

impl SphNeighborList {
    /// Must be created and used inside one thread pool. The box must be orthogonal.
    pub(crate) fn new(grid: CellGrid, columns: ParticleColumns) -> Self {
        Self {
            cell_grid: grid,
            columns,
            reference_positions: Vec::new(),
            strips: Partition(Vec::new()),
            stale: true,
            rebuilds: 0,
            timings: Timings::default(),
            scales: [0, 1, 2].map(|a| {
                (grid.to_length_f64[a][a] * f64::from(SCALED_CUTOFF) * 2f64.powi(30)).round() as i64
            }),
            spare: Vec::new(),
            sorter: Sorter::new(&grid),
            candidates: SearchPositions::default(),
            scratch: PerThread::new(),
        }
    }

    /// A position on the grid in integer units that are the same along every axis: a cutoff is
    /// [`SCALED_CUTOFF`] of them. Only differences are meaningful.
    #[inline(always)]
    pub(crate) fn scaled_position(&self, fixed: [u32; 3]) -> IVec3 {
        self.scaled(unwrap_fixed(&self.cell_grid, fixed, [0; 3]))
    }

    #[inline(always)]
    fn scaled(&self, [x, y, z]: [i64; 3]) -> IVec3 {
        let scale = |fixed: i64, axis: usize| ((fixed * self.scales[axis] + (1 << 29)) >> 30) as i32;
        IVec3::new(scale(x, 0), scale(y, 1), scale(z, 2))
    }

    /// Adds particles, which the next rebuild sorts in.
    pub(crate) fn append(&mut self, more: &ParticleColumns) {
        self.columns.positions.extend(&more.positions);
        self.columns.velocities.extend(&more.velocities);
        self.columns.images.extend(&more.images);
        self.columns.pressures.iter_mut().zip(&more.pressures).for_each(|(column, more)| column.extend(more));
        self.stale = true;
    }

    pub(crate) fn rebuild(&mut self) -> Result<(), Fault> {
        let phase_start = &mut Instant::now();
        self.sorter.sort(
            &self.cell_grid,
            &mut self.columns,
            &mut self.spare,
            &mut self.reference_positions,
        )?;
        self.timings.end_phase(Timings::SORT, phase_start);
        self.candidates.update(&self.cell_grid, &self.columns);
        let mut strips = std::mem::take(&mut self.strips.0);
        self.cut_strips(&mut strips);
        let level = Level::new();
        strips.par_iter_mut().for_each(|strip| {
            let scratch = &mut *self.scratch.get();
            dispatch!(level, simd => self.build_strip(simd, strip, scratch));
        });
        self.strips.0 = strips;
        self.stale = false;
        self.timings.end_phase(Timings::LISTS, phase_start);
        self.rebuilds += 1;
        Ok(())
    }

    /// Calls `visit(index, offset in cutoffs)` for every active particle within a cutoff of a point, and for
    /// some of the passive ones.
    pub(crate) fn visit_around(
        &self,
        fixed: [u32; 3],
        grid_image: [i32; 3],
        mut visit: impl FnMut(usize, Vec3A),
    ) {
        let (grid, scaled_position) = (&self.cell_grid, self.scaled_position(fixed));
        let (rows, count) =
            self.rows_around((fixed[2] >> grid.bits[2]) * grid.cells[1] + (fixed[1] >> grid.bits[1]));
        self.for_each_run(
            &rows[..count],
            [(fixed[0] >> (grid.bits[0] - BIN_BITS)) as i32; 2],
            true,
            |run, wrap| {
                let (own_copy, shift) =
                    (grid_copy(grid, (IVec3::from(grid_image) + IVec3::from(wrap)).into()), self.shift(wrap));
                for index in run {
                    let offset = (self.scaled_position(self.columns.positions[index].fixed) + shift
                        - scaled_position)
                        .as_vec3a()
                        / SCALED_CUTOFF;
                    if offset.length_squared() < 1.0
                        && grid_copy(grid, self.columns.images[index]) == own_copy
                    {
                        visit(index, offset);
                    }
                }
            },
        );
    }

    /// The scaled displacement of `wrap` grid periods.
    fn shift(&self, wrap: [i32; 3]) -> IVec3 {
        self.scaled([0, 1, 2].map(|axis| i64::from(wrap[axis]) * i64::from(self.cell_grid.period(axis))))
    }

    /// Divides each row of cells into strips of nearly equal size.
    fn cut_strips(&self, strips: &mut Vec<Strip>) {
        let (bins, mut count) = (self.cell_grid.bins_per_row() as usize, 0);
        for row in 0..self.cell_grid.bins() / bins {
            let [first, end] = [row, row + 1].map(|row| self.sorter.starts[row * bins] as usize);
            let parts = (end - first).div_ceil(MAX_STRIP_PARTICLES);
            strips.resize_with(strips.len().max(count + parts), Strip::default);
            for (part, strip) in strips[count..count + parts].iter_mut().enumerate() {
                let edge = |part: usize| first + (end - first) * part / parts;
                (strip.row, strip.particles) = (row as u32, edge(part)..edge(part + 1));
            }
            count += parts;
        }
        strips.truncate(count);
    }

    #[inline(always)]
    fn bin(&self, index: u32) -> i32 {
        (self.reference_positions[index as usize][0] >> (self.cell_grid.bits[0] - BIN_BITS)) as i32
    }

    /// The rows around `row`, itself included, and their number. Each is given by its first bin and by the
    /// grid periods in y and z that bring it next to `row`.
    fn rows_around(&self, row: u32) -> ([(usize, [i32; 2]); 9], usize) {
        let ([_, cells_y, cells_z], row) = (self.cell_grid.cells.map(|cells| cells as i32), row as i32);
        let rows = [0, -1, 1].map(|dz| {
            [-1, 0, 1].map(|dy| {
                let (y, z) = (row % cells_y + dy, row / cells_y + dz);
                let row = z.rem_euclid(cells_z) * cells_y + y.rem_euclid(cells_y);
                (
                    row as usize * self.cell_grid.bins_per_row() as usize,
                    [y.div_euclid(cells_y), z.div_euclid(cells_z)],
                )
            })
        });
        (std::array::from_fn(|k| rows[k / 3][k % 3]), if self.cell_grid.dimensions == 3 { 9 } else { 3 })
    }

    /// Calls `visit(indices, wrap)` for each run of particles in `rows` that lies within one cell of the bins
    /// `first..=last`. Runs that are empty, or with `only_active` have no active particle, are skipped.
    #[inline(always)]
    fn for_each_run(
        &self,
        rows: &[(usize, [i32; 2])],
        [first, last]: [i32; 2],
        only_active: bool,
        mut visit: impl FnMut(Range<usize>, [i32; 3]),
    ) {
        let (bins, active) = (self.cell_grid.bins_per_row() as i32, &self.candidates.active_before);
        let window = [first - BINS_PER_CELL as i32, last + BINS_PER_CELL as i32 + 1];
        for wrap in -i32::from(window[0] < 0)..=i32::from(window[1] > bins) {
            let [low, high] = window.map(|edge| (edge - wrap * bins).clamp(0, bins) as usize);
            for &(row, [y, z]) in rows {
                let [from, to] = [low, high].map(|edge| self.sorter.starts[row + edge] as usize);
                if if only_active { active[from] < active[to] } else { from < to } {
                    visit(from..to, [wrap, y, z]);
                }
            }
        }
    }

    /// Groups a strip's particles into clusters and builds their lists.
    #[inline(always)]
    fn build_strip<S: Simd>(&self, simd: S, strip: &mut Strip, scratch: &mut StripScratch) {
        strip.clusters.clear();
        strip.unclustered.clear();
        strip.segments.clear();
        strip.entries.clear();
        strip.index_bound = self.sorter.starts[self.sorter.starts.len() - 1] as usize;
        let (rows, count) = self.rows_around(strip.row);
        let (rows, mut is_wet) = (&rows[..count], false);
        let ends = [strip.particles.start, strip.particles.end - 1].map(|index| self.bin(index as u32));
        self.for_each_run(rows, ends, true, |_, _| is_wet = true);
        if !is_wet {
            return;
        }
        let (StripScratch { lanes, scratch_list }, grid_copies, bits) =
            (scratch, &self.candidates.grid_copies, self.cell_grid.bits);
        lanes.iter_mut().for_each(Vec::clear);
        for index in strip.particles.clone() {
            let Position { fixed: [_, y, z], kind } = self.columns.positions[index];
            let quarter = (y >> (bits[1] - 1) & 1) | (z >> (bits[2] - 1) & 1) << 1;
            let quarter = if self.cell_grid.dimensions == 3 { quarter } else { 0 };
            lanes[(quarter << 1 | kind & PASSIVE) as usize].push(index as u32);
        }
        let mut length = 0;
        for (lane, indices) in lanes.iter_mut().enumerate() {
            if !grid_copies.is_empty() {
                indices.sort_by_key(|&index| grid_copies[index as usize]);
            }
            let mut rest = &indices[..];
            while let Some(&first) = rest.first() {
                // Limit the length to two cells: in spray, a longer cluster would list much that no member is near.
                let belongs = |&&index: &&u32| {
                    self.bin(index) - self.bin(first) <= 2 * BINS_PER_CELL as i32
                        && grid_copies.get(index as usize) == grid_copies.get(first as usize)
                };
                let members;
                (members, rest) = rest.split_at(rest.iter().take(8).take_while(belongs).count());
                length = self.add_cluster(simd, strip, rows, (members, lane & 1 == 1), scratch_list, length);
            }
        }
        strip.entries.extend_from_slice(&scratch_list.entries[..length]);
    }

    /// Appends a cluster's list to the first `length` scratch entries, and returns their new number.
    #[inline(always)]
    fn add_cluster<S: Simd>(
        &self,
        simd: S,
        strip: &mut Strip,
        rows: &[(usize, [i32; 2])],
        (members, is_passive): (&[u32], bool),
        EntryScratch { masks, entries: scratch_list }: &mut EntryScratch,
        mut length: usize,
    ) -> usize {
        let (grid, SearchPositions { coordinates, grid_copies, .. }) = (&self.cell_grid, &self.candidates);
        let position_of =
            |&index: &u32| Vec3A::from_array([0, 1, 2].map(|axis| coordinates[axis][index as usize]));
        let (low, high) = (members.iter().map(position_of))
            .fold((Vec3A::INFINITY, Vec3A::NEG_INFINITY), |(low, high), at| (low.min(at), high.max(at)));
        let (first, last, first_segment) = (members[0], members[members.len() - 1], strip.segments.len());
        let grid_image = IVec3::from(self.columns.images[first as usize]);
        self.for_each_run(
            rows,
            [self.bin(first), self.bin(last)],
            is_passive,
            #[inline(always)]
            |run, wrap| {
                let (mut shift, start) = (IVec3::ZERO, length);
                let mut own_copy = grid_copies.get(first as usize).copied();
                if wrap != [0; 3] {
                    shift = self.shift(wrap);
                    let wrapped_copy = grid_copy(grid, (grid_image + IVec3::from(wrap)).into());
                    if own_copy.is_none() && wrapped_copy != grid_copy(grid, grid_image.into()) {
                        return;
                    }
                    own_copy = own_copy.and(Some(wrapped_copy));
                }
                if scratch_list.len() < length + run.len() + 8 {
                    scratch_list.resize(2 * (length + run.len() + 8), 0);
                    masks.resize(scratch_list.len() / 8, 0);
                }
                let bounds = [(low + high) / 2.0 - shift.as_vec3a() / SCALED_CUTOFF, (high - low) / 2.0];
                length +=
                    self.search_box(simd, bounds, is_passive, run, (masks, &mut scratch_list[length..]));
                if let Some(own_copy) = own_copy {
                    for k in start..std::mem::replace(&mut length, start) {
                        scratch_list[length] = scratch_list[k];
                        length += usize::from(grid_copies[scratch_list[k] as usize] == own_copy);
                    }
                }
                match strip.segments[first_segment..].last_mut() {
                    Some(segment) if segment.shift == shift => segment.entries.end = length as u32,
                    _ if length == start => {}
                    _ => strip.segments.push(ListSegment { shift, entries: start as u32..length as u32 }),
                }
            },
        );
        if strip.segments.len() > first_segment {
            strip.clusters.push(SphCluster {
                members: std::array::from_fn(|lane| members.get(lane).copied().unwrap_or(last)),
                count: members.len() as u8,
                is_passive,
                segments: first_segment as u32..strip.segments.len() as u32,
            });
        } else {
            strip.unclustered.extend(members);
        }
        length
    }

    /// Writes the indices of `run` that are within the list radius of a bounding box to `found`, and returns
    /// their number.
    #[inline(always)]
    fn search_box<S: Simd>(
        &self,
        simd: S,
        [middle, half]: [Vec3A; 2],
        is_passive: bool,
        run: Range<usize>,
        (masks, found): (&mut [u8], &mut [u32]),
    ) -> usize {
        let padded = run.start..run.start + run.len().next_multiple_of(8);
        let column =
            |axis: usize| self.candidates.coordinates[axis][padded.clone()].as_chunks::<8>().0.iter();
        let (radius2, masks) =
            ((self.cell_grid.list_radius + RADIUS_MARGIN).powi(2), &mut masks[..padded.len() / 8]);
        let columns = column(if is_passive { 3 } else { 0 }).zip(column(1)).zip(column(2));
        for (((x, y), z), hits) in columns.zip(&mut *masks) {
            let dx = ((f32x8::from_slice(simd, x) - middle.x).abs() - half.x).max(0.0);
            let dy = ((f32x8::from_slice(simd, y) - middle.y).abs() - half.y).max(0.0);
            let dz = ((f32x8::from_slice(simd, z) - middle.z).abs() - half.z).max(0.0);
            *hits = dz.mul_add(dz, dy.mul_add(dy, dx * dx)).simd_lt(radius2).to_bitmask() as u8;
        }
        masks[masks.len() - 1] &= 0xff >> (padded.end - run.end);
        let (mut indices, mut count) = (u32x8::splat(simd, run.start as u32), 0);
        for &hits in &*masks {
            (indices + u32x8::from_slice(simd, &PACKED_LANES[usize::from(hits)]))
                .store_slice(&mut found[count..count + 8]);
            count += hits.count_ones() as usize;
            indices += 8;
        }
        count
    }
}

static PACKED_LANES: [[u32; 8]; 256] = packed_lanes!(u32);

impl SearchPositions {
    fn update(&mut self, grid: &CellGrid, columns: &ParticleColumns) {
        let (positions, images) = (&columns.positions, &columns.images);
        let Self { coordinates, active_before, grid_copies } = self;
        coordinates.iter_mut().for_each(|column| column.resize(positions.len() + 8, 0.0));
        let [xs, ys, zs, active_xs] = coordinates.each_mut().map(|column| column.par_chunks_mut(GRAIN));
        let scale = [0, 1, 2].map(|axis| grid.to_length[axis][axis]);
        let fill = || {
            let chunks = (positions.par_chunks(GRAIN), xs, ys, zs, active_xs).into_par_iter();
            chunks.for_each(|(positions, xs, ys, zs, active_xs)| {
                for ((((position, x), y), z), active_x) in
                    positions.iter().zip(xs).zip(ys).zip(zs).zip(active_xs)
                {
                    [*x, *y, *z] = [0, 1, 2].map(|axis| position.fixed[axis] as f32 * scale[axis]);
                    *active_x = if position.kind & PASSIVE == 0 { *x } else { super::FAR_AWAY };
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
        let images = || images.par_iter().with_min_len(GRAIN);
        if grid.folded == 1 {
            let own_copy = columns.images.first().copied().unwrap_or_default();
            if images().any(|&grid_image| {
                grid_image != own_copy && grid_copy(grid, grid_image) != grid_copy(grid, own_copy)
            }) {
                images().map(|&grid_image| grid_copy(grid, grid_image)).collect_into_vec(grid_copies);
            }
        }
    }
}
