//! Tiles: how the cell grid is cut into them, how a tile's halo is laid out in slots, and how it is staged.
//!
//! A halo is stored row by row, each in order of x and followed by padding. A row is made of up to three
//! runs, because it may cross the grid's periodic boundary at either end.
//! GPU twins: `cut_tiles.cuh` and `halo.cuh` in `kernels/cuda/neighbor/`.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16, i32x4, i32x16};
use glam::{DMat3, DVec3};
use meniscus_kernels::layout::{
    BIN_BITS, BINS_PER_CELL, CellGrid, ChargePacking, MAX_SPECIES, Position, TileShape,
};

use super::md_clusters::MdClusters;

/// A coordinate, in cutoffs, that is out of every particle's range. Slot 0, which pads the lists, lies there.
pub(crate) const FAR_AWAY: f32 = 3e4;
/// Empty slots after each row of the halo, so that a search of sixteen at a time may overrun the row.
const PADDING: u32 = 15;

/// Eight slots of a list, which fill the lanes of one SIMD vector.
pub(crate) type ListLine = [u16; 8];

/// A tile's staged halo. Each slot holds x, y and z in cutoffs from the tile's center, and a word with the
/// bits of the species and the charge. Any 16-bit slot is in bounds, so gathers need no bounds checks.
#[repr(C, align(64))]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub(crate) struct Halo(pub [[f32; 4]; 1 << 16]);

/// The part of the cell grid that a tile owns: bins along x, and cells along y and z.
#[derive(Clone, Default)]
pub(super) struct TileExtent {
    pub bins: Range<u32>,
    pub rows_y: Range<u32>,
    pub rows_z: Range<u32>,
}

/// Particles with consecutive indices, from `source` on, that fill consecutive slots of a halo.
#[derive(Clone, Copy)]
pub(crate) struct HaloRun {
    source: u32,
    slot: u32,
    count: u32,
    /// How many grid periods to add along each axis to bring these particles next to the tile.
    pub(super) wrap: [i8; 3],
}

impl HaloRun {
    pub(crate) fn particles(&self) -> Range<usize> {
        self.source as usize..(self.source + self.count) as usize
    }

    pub(crate) fn slots(&self) -> Range<usize> {
        self.slot as usize..(self.slot + self.count) as usize
    }
}

#[derive(Clone, Copy)]
pub(super) struct HaloRow {
    /// The first bin of the grid row that this halo row copies.
    pub first_bin: usize,
    /// Adding this to the result of [`particles_before`] gives a slot.
    pub slot_offset: u32,
}

#[derive(Default)]
pub(crate) struct Tile {
    pub(super) extent: TileExtent,
    /// The tile's center, in fixed point.
    origin: [u32; 3],
    /// The size of the halo, with its padding.
    pub slots: u32,
    pub(super) rows: Vec<HaloRow>,
    /// The whole halo, the tile's own particles included.
    pub runs: Vec<HaloRun>,
    /// The particles that the tile owns, one run for each row. No other tile owns them.
    pub own: Vec<HaloRun>,
    /// The per-atom lists, one after another in the order of `own`.
    pub lines: Vec<ListLine>,
    /// The number of lines in each per-atom list.
    pub lengths: Vec<u16>,
    pub clusters: MdClusters,
}

/// The number of particles before bin boundary `edge` of a row, which is extended periodically by one period
/// on each side. The count has an arbitrary offset, so only differences are meaningful.
#[inline(always)]
pub(super) fn particles_before(row_starts: &[u32], bins: i32, edge: i32) -> u32 {
    let wrap = if edge < 0 { -1 } else { i32::from(edge > bins) };
    let in_row = row_starts[bins as usize] - row_starts[0];
    row_starts[(edge - wrap * bins) as usize].wrapping_add((wrap as u32).wrapping_mul(in_row))
}

/// Cuts a pencil, which is a bundle of whole rows, along x into tiles of up to `shape.target` particles.
/// Ghosts do not count: `owned_before` gives the number of other particles before an index.
pub(super) fn cut_pencil(
    grid: &CellGrid,
    shape: TileShape,
    starts: &[u32],
    owned_before: impl Fn(u32) -> u32,
    pencil: u32,
) -> impl Iterator<Item = TileExtent> {
    let [_, cells_y, cells_z] = grid.cells;
    let (pencils_y, pencils_z) = (cells_y.div_ceil(shape.rows_y), cells_z.div_ceil(shape.rows_z));
    let share = |part: u32, cells: u32, parts: u32| part * cells / parts..(part + 1) * cells / parts;
    let (rows_y, rows_z) =
        (share(pencil % pencils_y, cells_y, pencils_y), share(pencil / pencils_y, cells_z, pencils_z));
    let bins = grid.bins_per_row() as usize;
    let mut before = vec![0; bins + 1];
    for row in rows_z.clone().flat_map(|z| rows_y.clone().map(move |y| (z * cells_y + y) as usize)) {
        let row = &starts[row * bins..=(row + 1) * bins];
        before
            .iter_mut()
            .zip(row)
            .for_each(|(sum, start)| *sum += owned_before(*start) - owned_before(row[0]));
    }
    let mut end = 0;
    std::iter::from_fn(move || {
        let last_within = |limit: u32| before.partition_point(|&sum| sum <= limit) - 1;
        let first = last_within(before[end]);
        if first == bins {
            return None;
        }
        end = last_within(before[first] + shape.target).clamp(first + 1, first + shape.max_bins as usize);
        Some(TileExtent { bins: first as u32..end as u32, rows_y: rows_y.clone(), rows_z: rows_z.clone() })
    })
}

impl Tile {
    /// Assigns the tile its extent and finds the runs of its halo. Returns the number of slots. With
    /// `is_half`, the halo leaves out the tiles that come before this one along z, y or x.
    pub(super) fn lay_out(
        &mut self,
        grid: &CellGrid,
        starts: &[u32],
        extent: TileExtent,
        is_half: bool,
    ) -> u32 {
        let middle = |range: &Range<u32>, bits: u32| (range.start + range.end) << (bits - 1);
        let [bits_x, bits_y, bits_z] = grid.bits;
        self.origin = [
            middle(&extent.bins, bits_x - BIN_BITS),
            middle(&extent.rows_y, bits_y),
            middle(&extent.rows_z, bits_z),
        ];
        self.extent = extent.clone();
        self.slots = 1;
        self.rows.clear();
        self.runs.clear();
        self.own.clear();
        let margin_z = i32::from(grid.dimensions == 3);
        for z in extent.rows_z.start as i32 - margin_z..extent.rows_z.end as i32 + margin_z {
            for y in extent.rows_y.start as i32 - 1..=extent.rows_y.end as i32 {
                if !is_half
                    || z == extent.rows_z.end as i32
                    || (z >= extent.rows_z.start as i32 && y >= extent.rows_y.start as i32)
                {
                    self.add_row(grid, starts, y, z, is_half);
                }
            }
        }
        self.slots
    }

    fn add_row(&mut self, grid: &CellGrid, starts: &[u32], y: i32, z: i32, is_half: bool) {
        let [_, cells_y, cells_z] = grid.cells.map(|cells| cells as i32);
        let bins = grid.bins_per_row() as i32;
        let first_bin = (z.rem_euclid(cells_z) * cells_y + y.rem_euclid(cells_y)) as usize * bins as usize;
        let starts = &starts[first_bin..];
        let Range { start: first, end } = self.extent.bins;
        let is_own = self.extent.rows_y.contains(&(y as u32)) && self.extent.rows_z.contains(&(z as u32));
        let low = first as i32 - if is_half && is_own { 0 } else { BINS_PER_CELL as i32 };
        let high = (end + BINS_PER_CELL) as i32;
        let slot_offset = self.slots.wrapping_sub(particles_before(starts, bins, low));
        self.rows.push(HaloRow { first_bin, slot_offset });
        if is_own {
            let source = starts[first as usize];
            let count = starts[end as usize] - source;
            self.own.push(HaloRun { source, slot: slot_offset.wrapping_add(source), count, wrap: [0; 3] });
        }
        for wrap_x in -1..=1 {
            let [from, to] = [low, high].map(|edge| starts[(edge - wrap_x * bins).clamp(0, bins) as usize]);
            if from < to {
                let wrap = [wrap_x, y.div_euclid(cells_y), z.div_euclid(cells_z)].map(|wraps| wraps as i8);
                self.runs.push(HaloRun { source: from, slot: self.slots, count: to - from, wrap });
                self.slots += to - from;
            }
        }
        self.slots += PADDING;
    }

    /// What to add to a run's fixed-point coordinates to get their exact offsets from the tile's center.
    #[inline(always)]
    pub(super) fn shift(&self, grid: &CellGrid, run: &HaloRun) -> [i32; 3] {
        std::array::from_fn(|a| {
            (run.wrap[a] as u32).wrapping_mul(grid.period(a)).wrapping_sub(self.origin[a]) as i32
        })
    }

    /// The slots that hold a particle. In a small box the halo may have several periodic images of it.
    #[inline(always)]
    pub(super) fn slots_of(&self, index: usize) -> impl Iterator<Item = u16> {
        let runs = self.runs.iter().filter(move |run| (index as u32).wrapping_sub(run.source) < run.count);
        runs.map(move |run| (run.slot + index as u32 - run.source) as u16)
    }

    /// Replaces the excluded partners in each per-atom list by the dummy slot. `exclusions` maps an atom's
    /// index to the indices of its excluded partners.
    pub(super) fn apply_exclusions<I: Iterator<Item = usize>>(&mut self, exclusions: impl Fn(usize) -> I) {
        let mut lines = std::mem::take(&mut self.lines);
        let mut found = Vec::new();
        let mut rest = &mut lines[..];
        for (index, &length) in self.own.iter().flat_map(HaloRun::particles).zip(&self.lengths) {
            let list = rest.split_off_mut(..length.into()).expect("every list is there").as_flattened_mut();
            exclusions(index).flat_map(|other| self.slots_of(other)).for_each(|slot| {
                // A list is in ascending order up to its padding, so clear entries only after all searches.
                let entry_index = list.partition_point(|&entry| entry != 0 && entry < slot);
                found.extend((list.get(entry_index) == Some(&slot)).then_some(entry_index));
            });
            found.drain(..).for_each(|entry_index| list[entry_index] = 0);
        }
        self.lines = lines;
    }

    /// Packs each staged atom's charge into the word with its species. Charges leave the species bits zero.
    #[inline(always)]
    pub(crate) fn stage_charges(&self, charges: &[f32], packing: ChargePacking, halo: &mut Halo) {
        for run in &self.runs {
            for (staged, charge) in halo.0[run.slots()].iter_mut().zip(&charges[run.particles()]) {
                staged[3] = f32::from_bits(staged[3].to_bits() | packing.pack(*charge));
            }
        }
    }

    /// Lets `change(index, slot)` rewrite each atom of a staged halo.
    #[inline(always)]
    pub(crate) fn restage(&self, halo: &mut Halo, change: impl Fn(usize, &mut [f32; 4])) {
        for run in &self.runs {
            run.particles().zip(&mut halo.0[run.slots()]).for_each(|(index, staged)| change(index, staged));
        }
    }

    /// Copies the halo's positions and species to `halo`.
    ///
    /// `PRECISE` converts from fixed point in double precision. Energies need that, because a rounded scale
    /// factor would bias every distance in the same direction.
    #[inline(always)]
    pub(crate) fn stage<S: Simd, const PRECISE: bool>(
        &self,
        simd: S,
        grid: &CellGrid,
        positions: &[Position],
        halo: &mut Halo,
    ) {
        let exact = DMat3::from_cols_array_2d(&grid.to_length_f64);
        let [a, b, c] = grid.to_length;
        let orthogonal = grid.is_orthogonal();
        let scale = f32x4::from_slice(simd, &[a[0], b[1], c[2], 0.0]);
        // Picks the species out of a `kind` that is shifted right by one bit: see `AtomKind`.
        let species_mask = i32x4::from_slice(simd, &[0, 0, 0, MAX_SPECIES as i32 - 1]);
        halo.0[0] = [FAR_AWAY, FAR_AWAY, FAR_AWAY, 0.0];
        for run in &self.runs {
            let [x, y, z] = self.shift(grid, run);
            let shift = i32x4::from_slice(simd, &[x, y, z, 0]);
            let (mut staged, mut positions) = (&mut halo.0[run.slots()], &positions[run.particles()]);
            if orthogonal && !PRECISE {
                let (shift, species_mask) = (i32x16::block_splat(shift), i32x16::block_splat(species_mask));
                let (fours, sources);
                ((fours, staged), (sources, positions)) =
                    (staged.as_chunks_mut::<4>(), positions.as_chunks::<4>());
                for (four, sources) in fours.iter_mut().zip(sources) {
                    let fixed = i32x16::from_slice(simd, bytemuck::cast_slice(sources)) + shift;
                    let length: i32x16<S> =
                        (fixed.to_float::<f32x16<S>>() * f32x16::block_splat(scale)).bitcast();
                    (length | (fixed >> 1) & species_mask)
                        .bitcast::<f32x16<S>>()
                        .store_slice(four.as_flattened_mut());
                }
            }
            for (staged, position) in staged.iter_mut().zip(positions) {
                let fixed = i32x4::from_slice(simd, &bytemuck::cast::<_, [i32; 4]>(*position)) + shift;
                if orthogonal && !PRECISE {
                    let length: i32x4<S> = (fixed.to_float::<f32x4<S>>() * scale).bitcast();
                    (length | (fixed >> 1) & species_mask).bitcast::<f32x4<S>>().store_slice(staged);
                } else {
                    let length =
                        (exact * DVec3::new(fixed[0].into(), fixed[1].into(), fixed[2].into())).as_vec3();
                    *staged = [length.x, length.y, length.z, f32::from_bits(position.species() as u32)];
                }
            }
        }
    }
}
