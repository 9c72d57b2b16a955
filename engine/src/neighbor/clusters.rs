//! Lists for a fluid: up to eight nearby particles of one kind form a cluster, which has one list.
//!
//! A pass gives each member a lane and broadcasts the neighbors one by one, so it gathers nothing.
//! That beats a list a particle when, as in a fluid, a pair needs eight numbers and the reach is three spacings.

use std::ops::Range;
use std::time::Instant;

use fearless_simd::{Level, dispatch, f32x8, prelude::*, u32x8};
use glam::{IVec3, Vec3A};
use meniscus_kernels::layout::{BIN_BITS, BINS_PER_CELL, Columns, Fault, Laps, PASSIVE, Position, Torus};
use rayon::prelude::*;

use super::sort::Sorter;
use super::{PerThread, packed_lanes};
use crate::space::unfold;

/// A cutoff in the fixed point of [`Clusters::spot`]. The widest torus still fits 32 bits.
pub(crate) const CUTOFF: f32 = (1 << 20) as f32;
/// The most particles in a strip, which is one thread's share of work.
const STRIP: usize = 512;
/// In cutoffs: covers the rounding of `f32` coordinates on the widest torus.
const ROUNDING: f32 = 5e-4;
const GRAIN: usize = 4096;

pub(crate) struct Cluster {
    /// Indices. Lanes from `count` on repeat the last.
    pub members: [u32; 8],
    count: u8,
    pub is_passive: bool,
    images: Range<u32>,
}

impl Cluster {
    #[inline(always)]
    pub(crate) fn members(&self) -> &[u32] {
        &self.members[..self.count.into()]
    }
}

/// The part of a list that is seen across one set of the torus's seams.
struct Image {
    shift: IVec3,
    entries: Range<u32>,
}

/// A stretch of one row of cells. Passive particles with no active one near belong to no cluster.
#[derive(Default)]
pub(crate) struct Strip {
    row: u32,
    particles: Range<usize>,
    pub clusters: Vec<Cluster>,
    /// Those of the passive particles in no cluster that may yet be in a list, out of reach.
    pub idle: Vec<u32>,
    images: Vec<Image>,
    entries: Vec<u32>,
}

impl Strip {
    /// The particles near a cluster, its members among them, and what to add to their spots.
    /// Passive particles do not list each other.
    #[inline(always)]
    pub(crate) fn list(&self, cluster: &Cluster) -> impl Iterator<Item = (IVec3, &[u32])> {
        let part = |range: &Range<u32>| range.start as usize..range.end as usize;
        self.images[part(&cluster.images)]
            .iter()
            .map(move |image| (image.shift, &self.entries[part(&image.entries)]))
    }
}

pub(crate) struct Clusters {
    pub torus: Torus,
    pub columns: Columns,
    /// The positions at the last rebuild.
    pub anchors: Vec<[u32; 3]>,
    pub strips: Vec<Strip>,
    pub stale: bool,
    pub rebuilds: u64,
    pub laps: Laps,
    /// Turn quanta into spots, in units of 2⁻³⁰.
    scales: [i64; 3],
    spare: Vec<Position>,
    sorter: Sorter,
    candidates: Candidates,
    scratch: PerThread<Scratch>,
}

/// The particles as a search reads them.
#[derive(Default)]
struct Candidates {
    /// In cutoffs, a column for each axis. Then what a passive particle takes for x: the other passive ones are far away.
    places: [Vec<f32>; 4],
    /// By index: how many before it are active.
    active_before: Vec<u32>,
    /// Empty if all lie on one. Particles that are close on the torus are close in space only if theirs are the same.
    sheets: Vec<u64>,
}

#[derive(Default)]
struct Scratch {
    /// By kind and by quarter of the row's cross-section, in order along x.
    lanes: [Vec<u32>; 8],
    draft: Draft,
}

#[derive(Default)]
struct Draft {
    /// Of one run: a bit for each candidate that is in reach.
    masks: Vec<u8>,
    /// The strip's lists so far.
    entries: Vec<u32>,
}

fn sheet(torus: &Torus, winding: [i32; 3]) -> u64 {
    (0..3).fold(0, |key, axis| {
        let turns = winding[axis].checked_rem_euclid(torus.copies[axis] as i32).unwrap_or(winding[axis]);
        key << 21 | turns as u64 & ((1 << 21) - 1)
    })
}

impl Clusters {
    /// Must be made, and used, inside one thread pool. The box must be upright.
    pub(crate) fn new(torus: Torus, columns: Columns) -> Self {
        Self {
            torus,
            columns,
            anchors: Vec::new(),
            strips: Vec::new(),
            stale: true,
            rebuilds: 0,
            laps: Laps::default(),
            scales: [0, 1, 2].map(|a| (torus.exact[a][a] * f64::from(CUTOFF) * 2f64.powi(30)).round() as i64),
            spare: Vec::new(),
            sorter: Sorter::new(&torus),
            candidates: Candidates::default(),
            scratch: PerThread::new(),
        }
    }

    /// A place on the torus in [`CUTOFF`]s, the same along every axis. Only differences mean anything.
    #[inline(always)]
    pub(crate) fn spot(&self, quanta: [u32; 3]) -> IVec3 {
        self.scaled(unfold(&self.torus, quanta, [0; 3]))
    }

    #[inline(always)]
    fn scaled(&self, [x, y, z]: [i64; 3]) -> IVec3 {
        let scale = |quanta: i64, axis: usize| ((quanta * self.scales[axis] + (1 << 29)) >> 30) as i32;
        IVec3::new(scale(x, 0), scale(y, 1), scale(z, 2))
    }

    pub(crate) fn append(&mut self, more: &Columns) {
        self.columns.positions.extend(&more.positions);
        self.columns.velocities.extend(&more.velocities);
        self.columns.windings.extend(&more.windings);
        self.columns.scalars.iter_mut().zip(&more.scalars).for_each(|(column, more)| column.extend(more));
        self.stale = true;
    }

    pub(crate) fn rebuild(&mut self) -> Result<(), Fault> {
        let lap = &mut Instant::now();
        self.sorter.sort(&self.torus, &mut self.columns, &mut self.spare, &mut self.anchors)?;
        self.laps.end(Laps::SORT, lap);
        self.candidates.gather(&self.torus, &self.columns);
        let mut strips = std::mem::take(&mut self.strips);
        self.cut(&mut strips);
        let level = Level::new();
        strips.par_iter_mut().for_each(|strip| {
            let scratch = &mut *self.scratch.get();
            dispatch!(level, simd => self.build(simd, strip, scratch));
        });
        (self.strips, self.stale) = (strips, false);
        self.laps.end(Laps::LISTS, lap);
        self.rebuilds += 1;
        Ok(())
    }

    /// Visits, among others, every active particle within a cutoff of a point, with its offset in cutoffs.
    pub(crate) fn visit_around(
        &self,
        quanta: [u32; 3],
        winding: [i32; 3],
        mut visit: impl FnMut(usize, Vec3A),
    ) {
        let (torus, spot) = (&self.torus, self.spot(quanta));
        let (rows, count) =
            self.rows_around((quanta[2] >> torus.bits[2]) * torus.cells[1] + (quanta[1] >> torus.bits[1]));
        self.runs(
            &rows[..count],
            [(quanta[0] >> (torus.bits[0] - BIN_BITS)) as i32; 2],
            true,
            |run, wrap| {
                let (home, shift) =
                    (sheet(torus, (IVec3::from(winding) + IVec3::from(wrap)).into()), self.shift(wrap));
                for index in run {
                    let offset =
                        (self.spot(self.columns.positions[index].quanta) + shift - spot).as_vec3a() / CUTOFF;
                    if offset.length_squared() < 1.0 && sheet(torus, self.columns.windings[index]) == home {
                        visit(index, offset);
                    }
                }
            },
        );
    }

    fn shift(&self, wrap: [i32; 3]) -> IVec3 {
        self.scaled([0, 1, 2].map(|axis| i64::from(wrap[axis]) * i64::from(self.torus.period(axis))))
    }

    fn cut(&self, strips: &mut Vec<Strip>) {
        let (bins, mut count) = (self.torus.bins_per_row() as usize, 0);
        for row in 0..self.torus.bins() / bins {
            let [first, end] = [row, row + 1].map(|row| self.sorter.starts[row * bins] as usize);
            let parts = (end - first).div_ceil(STRIP);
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
        (self.anchors[index as usize][0] >> (self.torus.bits[0] - BIN_BITS)) as i32
    }

    /// The first bins of the rows around one, and the turns of the torus that lie between.
    fn rows_around(&self, row: u32) -> ([(usize, [i32; 2]); 9], usize) {
        let ([_, across, deep], row) = (self.torus.cells.map(|cells| cells as i32), row as i32);
        let rows = [0, -1, 1].map(|dz| {
            [-1, 0, 1].map(|dy| {
                let (y, z) = (row % across + dy, row / across + dz);
                let row = z.rem_euclid(deep) * across + y.rem_euclid(across);
                (
                    row as usize * self.torus.bins_per_row() as usize,
                    [y.div_euclid(across), z.div_euclid(deep)],
                )
            })
        });
        (std::array::from_fn(|k| rows[k / 3][k % 3]), if self.torus.dimensions == 3 { 9 } else { 3 })
    }

    /// Visits the runs of particles within a cell of some bins that hold any of interest, with their turns of the torus.
    #[inline(always)]
    fn runs(
        &self,
        rows: &[(usize, [i32; 2])],
        [first, last]: [i32; 2],
        only_active: bool,
        mut visit: impl FnMut(Range<usize>, [i32; 3]),
    ) {
        let (bins, active) = (self.torus.bins_per_row() as i32, &self.candidates.active_before);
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

    #[inline(always)]
    fn build<S: Simd>(&self, simd: S, strip: &mut Strip, scratch: &mut Scratch) {
        strip.clusters.clear();
        strip.idle.clear();
        strip.images.clear();
        strip.entries.clear();
        let (rows, count) = self.rows_around(strip.row);
        let (rows, mut is_wet) = (&rows[..count], false);
        let ends = [strip.particles.start, strip.particles.end - 1].map(|index| self.bin(index as u32));
        self.runs(rows, ends, true, |_, _| is_wet = true);
        if !is_wet {
            return;
        }
        let (Scratch { lanes, draft }, sheets, bits) = (scratch, &self.candidates.sheets, self.torus.bits);
        lanes.iter_mut().for_each(Vec::clear);
        for index in strip.particles.clone() {
            let Position { quanta: [_, y, z], kind } = self.columns.positions[index];
            let quarter = (y >> (bits[1] - 1) & 1) | (z >> (bits[2] - 1) & 1) << 1;
            let quarter = if self.torus.dimensions == 3 { quarter } else { 0 };
            lanes[(quarter << 1 | kind & PASSIVE) as usize].push(index as u32);
        }
        let mut length = 0;
        for (lane, indices) in lanes.iter_mut().enumerate() {
            if !sheets.is_empty() {
                indices.sort_by_key(|&index| sheets[index as usize]);
            }
            let mut rest = &indices[..];
            while let Some(&first) = rest.first() {
                // Spray makes small clusters, since a long one would list much that no member is near.
                let belongs = |&&index: &&u32| {
                    self.bin(index) - self.bin(first) <= 2 * BINS_PER_CELL as i32
                        && sheets.get(index as usize) == sheets.get(first as usize)
                };
                let members;
                (members, rest) = rest.split_at(rest.iter().take(8).take_while(belongs).count());
                length = self.add_cluster(simd, strip, rows, (members, lane & 1 == 1), draft, length);
            }
        }
        strip.entries.extend_from_slice(&draft.entries[..length]);
    }

    /// Appends the cluster's list to the first `length` of `draft`, and returns the new length.
    #[inline(always)]
    fn add_cluster<S: Simd>(
        &self,
        simd: S,
        strip: &mut Strip,
        rows: &[(usize, [i32; 2])],
        (members, is_passive): (&[u32], bool),
        Draft { masks, entries: draft }: &mut Draft,
        mut length: usize,
    ) -> usize {
        let (torus, Candidates { places, sheets, .. }) = (&self.torus, &self.candidates);
        let place = |&index: &u32| Vec3A::from_array([0, 1, 2].map(|axis| places[axis][index as usize]));
        let (low, high) = (members.iter().map(place))
            .fold((Vec3A::INFINITY, Vec3A::NEG_INFINITY), |(low, high), at| (low.min(at), high.max(at)));
        let (first, last, first_image) = (members[0], members[members.len() - 1], strip.images.len());
        let winding = IVec3::from(self.columns.windings[first as usize]);
        self.runs(
            rows,
            [self.bin(first), self.bin(last)],
            is_passive,
            #[inline(always)]
            |run, wrap| {
                let (mut shift, start) = (IVec3::ZERO, length);
                let mut home = sheets.get(first as usize).copied();
                if wrap != [0; 3] {
                    shift = self.shift(wrap);
                    let beyond = sheet(torus, (winding + IVec3::from(wrap)).into());
                    if home.is_none() && beyond != sheet(torus, winding.into()) {
                        return;
                    }
                    home = home.and(Some(beyond));
                }
                if draft.len() < length + run.len() + 8 {
                    draft.resize(2 * (length + run.len() + 8), 0);
                    masks.resize(draft.len() / 8, 0);
                }
                let bounds = [(low + high) / 2.0 - shift.as_vec3a() / CUTOFF, (high - low) / 2.0];
                length += self.search(simd, bounds, is_passive, run, (masks, &mut draft[length..]));
                if let Some(home) = home {
                    for k in start..std::mem::replace(&mut length, start) {
                        draft[length] = draft[k];
                        length += usize::from(sheets[draft[k] as usize] == home);
                    }
                }
                match strip.images[first_image..].last_mut() {
                    Some(image) if image.shift == shift => image.entries.end = length as u32,
                    _ if length == start => {}
                    _ => strip.images.push(Image { shift, entries: start as u32..length as u32 }),
                }
            },
        );
        if strip.images.len() > first_image {
            strip.clusters.push(Cluster {
                members: std::array::from_fn(|lane| members.get(lane).copied().unwrap_or(last)),
                count: members.len() as u8,
                is_passive,
                images: first_image as u32..strip.images.len() as u32,
            });
        } else {
            strip.idle.extend(members);
        }
        length
    }

    /// Writes the indices of `run` that are in reach of a box, and returns how many there are.
    #[inline(always)]
    fn search<S: Simd>(
        &self,
        simd: S,
        [middle, half]: [Vec3A; 2],
        is_passive: bool,
        run: Range<usize>,
        (masks, found): (&mut [u8], &mut [u32]),
    ) -> usize {
        let padded = run.start..run.start + run.len().next_multiple_of(8);
        let column = |axis: usize| self.candidates.places[axis][padded.clone()].as_chunks::<8>().0.iter();
        let (reach2, masks) = ((self.torus.reach + ROUNDING).powi(2), &mut masks[..padded.len() / 8]);
        let columns = column(if is_passive { 3 } else { 0 }).zip(column(1)).zip(column(2));
        for (((x, y), z), hits) in columns.zip(&mut *masks) {
            let dx = ((f32x8::from_slice(simd, x) - middle.x).abs() - half.x).max(0.0);
            let dy = ((f32x8::from_slice(simd, y) - middle.y).abs() - half.y).max(0.0);
            let dz = ((f32x8::from_slice(simd, z) - middle.z).abs() - half.z).max(0.0);
            *hits = dz.mul_add(dz, dy.mul_add(dy, dx * dx)).simd_lt(reach2).to_bitmask() as u8;
        }
        masks[masks.len() - 1] &= 0xff >> (padded.end - run.end);
        let (mut indices, mut count) = (u32x8::splat(simd, run.start as u32), 0);
        for &hits in &*masks {
            (indices + u32x8::from_slice(simd, &PACKED[usize::from(hits)]))
                .store_slice(&mut found[count..count + 8]);
            count += hits.count_ones() as usize;
            indices += 8;
        }
        count
    }
}

static PACKED: [[u32; 8]; 256] = packed_lanes!(u32);

impl Candidates {
    fn gather(&mut self, torus: &Torus, columns: &Columns) {
        let (positions, windings) = (&columns.positions, &columns.windings);
        let Self { places, active_before, sheets } = self;
        places.iter_mut().for_each(|column| column.resize(positions.len() + 8, 0.0));
        let [xs, ys, zs, active_xs] = places.each_mut().map(|column| column.par_chunks_mut(GRAIN));
        let scale = [0, 1, 2].map(|axis| torus.to_length[axis][axis]);
        let fill = || {
            let chunks = (positions.par_chunks(GRAIN), xs, ys, zs, active_xs).into_par_iter();
            chunks.for_each(|(positions, xs, ys, zs, active_xs)| {
                for ((((position, x), y), z), active_x) in
                    positions.iter().zip(xs).zip(ys).zip(zs).zip(active_xs)
                {
                    [*x, *y, *z] = [0, 1, 2].map(|axis| position.quanta[axis] as f32 * scale[axis]);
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
        sheets.clear();
        let windings = || windings.par_iter().with_min_len(GRAIN);
        if torus.folded == 1 {
            let home = columns.windings.first().copied().unwrap_or_default();
            if windings().any(|&winding| winding != home && sheet(torus, winding) != sheet(torus, home)) {
                windings().map(|&winding| sheet(torus, winding)).collect_into_vec(sheets);
            }
        }
    }
}
