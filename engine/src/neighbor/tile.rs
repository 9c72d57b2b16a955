//! A tile: a short bundle of rows of cells, the halo around it, and its particles' lists.
//! Twins: `cut_tiles` in `kernels/cuda/sort.cuh`, and `kernels/cuda/halo.cuh`.

use std::ops::Range;

use fearless_simd::{f32x4, f32x16, i32x4, i32x16, prelude::*};
use glam::{DMat3, DVec3};
use meniscus_kernels::layout::{BIN_BITS, BINS_PER_CELL, Position, TileShape, Torus};

use super::bunches::Bunches;

/// Where slot 0 lies, in cutoffs: out of anyone's reach. It pads the lists.
pub(crate) const FAR_AWAY: f32 = 3e4;
/// Empty slots after each row of the halo, so that a search may overrun the row.
pub(super) const PADDING: u32 = 15;

/// Eight slots of a list.
pub(crate) type Line = [u16; 8];

/// A tile's staged particles: position relative to its centre in cutoffs, then the bits of the species.
/// Any 16-bit slot is in bounds, so gathers need no checks.
#[repr(C, align(64))]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub(crate) struct Halo(pub [[f32; 4]; 1 << 16]);

#[derive(Clone, Default)]
pub(super) struct Span {
    pub bins: Range<u32>,
    pub rows_y: Range<u32>,
    pub rows_z: Range<u32>,
}

/// Consecutive particles that fill consecutive slots.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    source: u32,
    slot: u32,
    count: u32,
    /// Turns of the torus between the particles and the tile.
    pub(super) wrap: [i8; 3],
}

impl Run {
    pub(crate) fn particles(&self) -> Range<usize> {
        self.source as usize..(self.source + self.count) as usize
    }

    pub(crate) fn slots(&self) -> Range<usize> {
        self.slot as usize..(self.slot + self.count) as usize
    }
}

#[derive(Clone, Copy)]
pub(super) struct HaloRow {
    /// Of the torus row that it copies.
    pub first_bin: usize,
    /// Turns [`particles_before`] into a slot.
    pub slot_offset: u32,
}

#[derive(Default)]
pub(crate) struct Tile {
    pub(super) span: Span,
    origin: [u32; 3],
    pub(super) slots: u32,
    pub(super) rows: Vec<HaloRow>,
    pub runs: Vec<Run>,
    /// Its own particles, a run for each row. No other tile owns them.
    pub own: Vec<Run>,
    /// The lists of its own particles, in order, and the number of lines in each.
    pub lines: Vec<Line>,
    pub lengths: Vec<u16>,
    pub bunches: Bunches,
}

/// Counts along a row that repeats on both sides. Only differences mean anything.
#[inline(always)]
pub(super) fn particles_before(row_starts: &[u32], bins: i32, edge: i32) -> u32 {
    let wrap = if edge < 0 { -1 } else { i32::from(edge > bins) };
    let in_row = row_starts[bins as usize] - row_starts[0];
    row_starts[(edge - wrap * bins) as usize].wrapping_add((wrap as u32).wrapping_mul(in_row))
}

/// Cuts a pencil, which is a bundle of whole rows, into tiles of up to `shape.target` particles.
pub(super) fn cut(
    torus: &Torus,
    shape: TileShape,
    starts: &[u32],
    pencil: u32,
) -> impl Iterator<Item = Span> {
    let [_, cells_y, cells_z] = torus.cells;
    let (across_y, across_z) = (cells_y.div_ceil(shape.rows_y), cells_z.div_ceil(shape.rows_z));
    let share = |part: u32, cells: u32, parts: u32| part * cells / parts..(part + 1) * cells / parts;
    let (rows_y, rows_z) =
        (share(pencil % across_y, cells_y, across_y), share(pencil / across_y, cells_z, across_z));
    let bins = torus.bins_per_row() as usize;
    let mut before = vec![0; bins + 1];
    for row in rows_z.clone().flat_map(|z| rows_y.clone().map(move |y| (z * cells_y + y) as usize)) {
        let row = &starts[row * bins..=(row + 1) * bins];
        before.iter_mut().zip(row).for_each(|(sum, start)| *sum += start - row[0]);
    }
    let mut end = 0;
    std::iter::from_fn(move || {
        let last_within = |limit: u32| before.partition_point(|&sum| sum <= limit) - 1;
        let first = last_within(before[end]);
        if first == bins {
            return None;
        }
        end = last_within(before[first] + shape.target).clamp(first + 1, first + shape.max_bins as usize);
        Some(Span { bins: first as u32..end as u32, rows_y: rows_y.clone(), rows_z: rows_z.clone() })
    })
}

impl Tile {
    /// Gives the tile a span and finds the runs of its halo. Returns the number of slots.
    pub(super) fn lay_out(&mut self, torus: &Torus, starts: &[u32], span: Span) -> u32 {
        let middle = |range: &Range<u32>, bits: u32| (range.start + range.end) << (bits - 1);
        let [bits_x, bits_y, bits_z] = torus.bits;
        self.origin = [
            middle(&span.bins, bits_x - BIN_BITS),
            middle(&span.rows_y, bits_y),
            middle(&span.rows_z, bits_z),
        ];
        self.span = span.clone();
        self.slots = 1;
        self.rows.clear();
        self.runs.clear();
        self.own.clear();
        let margin_z = i32::from(torus.dimensions == 3);
        for z in span.rows_z.start as i32 - margin_z..span.rows_z.end as i32 + margin_z {
            for y in span.rows_y.start as i32 - 1..=span.rows_y.end as i32 {
                self.add_row(torus, starts, y, z);
            }
        }
        self.slots
    }

    fn add_row(&mut self, torus: &Torus, starts: &[u32], y: i32, z: i32) {
        let (cells_y, cells_z, bins) =
            (torus.cells[1] as i32, torus.cells[2] as i32, torus.bins_per_row() as i32);
        let first_bin = (z.rem_euclid(cells_z) * cells_y + y.rem_euclid(cells_y)) as usize * bins as usize;
        let starts = &starts[first_bin..];
        let Range { start: first, end } = self.span.bins;
        let (low, high) = (first as i32 - BINS_PER_CELL as i32, (end + BINS_PER_CELL) as i32);
        let slot_offset = self.slots.wrapping_sub(particles_before(starts, bins, low));
        self.rows.push(HaloRow { first_bin, slot_offset });
        if self.span.rows_y.contains(&(y as u32)) && self.span.rows_z.contains(&(z as u32)) {
            let source = starts[first as usize];
            let count = starts[end as usize] - source;
            self.own.push(Run { source, slot: slot_offset.wrapping_add(source), count, wrap: [0; 3] });
        }
        for wrap_x in -1..=1 {
            let [from, to] = [low, high].map(|edge| starts[(edge - wrap_x * bins).clamp(0, bins) as usize]);
            if from < to {
                let wrap = [wrap_x, y.div_euclid(cells_y), z.div_euclid(cells_z)].map(|turns| turns as i8);
                self.runs.push(Run { source: from, slot: self.slots, count: to - from, wrap });
                self.slots += to - from;
            }
        }
        self.slots += PADDING;
    }

    /// What to add to a run's coordinates to get their exact offsets from the tile's centre.
    #[inline(always)]
    pub(crate) fn shift(&self, torus: &Torus, run: &Run) -> [i32; 3] {
        std::array::from_fn(|a| {
            (run.wrap[a] as u32).wrapping_mul(torus.period(a)).wrapping_sub(self.origin[a]) as i32
        })
    }

    /// A small box may have a particle in the halo more than once.
    #[inline(always)]
    pub(super) fn slots_of(&self, index: usize) -> impl Iterator<Item = u16> {
        let runs = self.runs.iter().filter(move |run| (index as u32).wrapping_sub(run.source) < run.count);
        runs.map(move |run| (run.slot + index as u32 - run.source) as u16)
    }

    /// Strikes from each of its particles' lists the others that `struck` gives for it, all by index.
    pub(super) fn strike<I: Iterator<Item = usize>>(&mut self, struck: impl Fn(usize) -> I) {
        let (mut lines, mut found) = (std::mem::take(&mut self.lines), Vec::new());
        let mut rest = &mut lines[..];
        for (index, &length) in self.own.iter().flat_map(Run::particles).zip(&self.lengths) {
            let list = rest.split_off_mut(..length.into()).expect("every list is there").as_flattened_mut();
            struck(index).flat_map(|other| self.slots_of(other)).for_each(|slot| {
                // A list is in ascending order, but for its padding.
                let place = list.partition_point(|&entry| entry != 0 && entry < slot);
                found.extend((list.get(place) == Some(&slot)).then_some(place));
            });
            found.drain(..).for_each(|place| list[place] = 0);
        }
        self.lines = lines;
    }

    /// Adds each staged particle's charge to the word that has its species.
    #[inline(always)]
    pub(crate) fn stage_charges(&self, charges: &[f32], halo: &mut Halo) {
        for run in &self.runs {
            for (staged, charge) in halo.0[run.slots()].iter_mut().zip(&charges[run.particles()]) {
                staged[3] = f32::from_bits(staged[3].to_bits() | charge.to_bits());
            }
        }
    }

    /// `PRECISE` converts in double precision: a rounded scale would bias every energy alike.
    #[inline(always)]
    pub(crate) fn stage<S: Simd, const PRECISE: bool>(
        &self,
        simd: S,
        torus: &Torus,
        positions: &[Position],
        halo: &mut Halo,
    ) {
        let exact = DMat3::from_cols_array_2d(&torus.exact);
        let [a, b, c] = torus.to_length;
        let upright = [a[1], a[2], b[0], b[2], c[0], c[1]] == [0.0; 6];
        let scale = f32x4::from_slice(simd, &[a[0], b[1], c[2], 0.0]);
        let last_lane = i32x4::from_slice(simd, &[0, 0, 0, !0]);
        halo.0[0] = [FAR_AWAY, FAR_AWAY, FAR_AWAY, 0.0];
        for run in &self.runs {
            let [x, y, z] = self.shift(torus, run);
            let shift = i32x4::from_slice(simd, &[x, y, z, 0]);
            let (mut staged, mut positions) = (&mut halo.0[run.slots()], &positions[run.particles()]);
            if upright && !PRECISE {
                let (shift, last_lane) = (i32x16::block_splat(shift), i32x16::block_splat(last_lane));
                let (fours, sources);
                ((fours, staged), (sources, positions)) =
                    (staged.as_chunks_mut::<4>(), positions.as_chunks::<4>());
                for (four, sources) in fours.iter_mut().zip(sources) {
                    let quanta = i32x16::from_slice(simd, bytemuck::cast_slice(sources)) + shift;
                    let length: i32x16<S> =
                        (quanta.to_float::<f32x16<S>>() * f32x16::block_splat(scale)).bitcast();
                    (length | (quanta >> 1) & last_lane)
                        .bitcast::<f32x16<S>>()
                        .store_slice(four.as_flattened_mut());
                }
            }
            for (staged, position) in staged.iter_mut().zip(positions) {
                let quanta = i32x4::from_slice(simd, &bytemuck::cast::<_, [i32; 4]>(*position)) + shift;
                if upright && !PRECISE {
                    let length: i32x4<S> = (quanta.to_float::<f32x4<S>>() * scale).bitcast();
                    (length | (quanta >> 1) & last_lane).bitcast::<f32x4<S>>().store_slice(staged);
                } else {
                    let length =
                        (exact * DVec3::new(quanta[0].into(), quanta[1].into(), quanta[2].into())).as_vec3();
                    *staged = [length.x, length.y, length.z, f32::from_bits(position.kind >> 1)];
                }
            }
        }
    }
}
