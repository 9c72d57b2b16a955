//! Builds per-atom neighbor lists by testing the atoms of a tile's halo, sixteen at a time.
//!
//! A list holds slots in ascending order, padded with slot 0 to whole lines of eight.
//! GPU twin: `kernels/cuda/neighbor/lists.cuh`.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u16x8};
use glam::{Mat3, Vec3};
use meniscus_kernels::layout::{BIN_BITS, BINS_PER_CELL, CellGrid, ParticleColumns, Position};

use super::search::{grid_copy, retain, store_slots};
use super::tile::{FAR_AWAY, Tile, particles_before};

/// The list radius is widened by this factor, to cover the rounding of staged positions.
pub(super) const RADIUS_MARGIN: f32 = 1.0001;

/// One thread's scratch space for building the lists of a tile.
#[derive(Default)]
pub(super) struct ListBuilder {
    /// The halo's x, y and z by slot, in cutoffs from the tile's center.
    pub staged: [Vec<f32>; 3],
    /// The grid copy of each slot. Filled only if the grid is folded.
    pub grid_copies: Vec<u64>,
    /// By slot. Empty unless the tile owns a frozen atom.
    pub is_frozen: Vec<bool>,
    /// The first slot of each bin, by halo row and then by bin, counted from one cell before the tile.
    edges: Vec<u16>,
    /// The tile's lists while they are being built.
    scratch_list: Vec<u16>,
    pub cluster_scratch: super::md_clusters::search::ClusterScratch,
}

/// Finds, in each of the nine rows around an atom, the range of bins that its list sphere overlaps.
///
/// A triclinic box searches one cell to each side of the atom along x, in every row. An orthogonal box
/// narrows that range to the sphere's chord, which saves a third of the candidates.
struct RowWindows {
    bits: [u32; 3],
    /// For y and z, by row: the atom's distance to the row, in list radii, is `gaps + slopes * f`, where f is
    /// its fractional position within its own cell.
    gaps: [[f32; 16]; 2],
    slopes: [[f32; 16]; 2],
    bins_per_radius: f32,
}

impl RowWindows {
    fn new(grid: &CellGrid) -> Self {
        let orthogonal = grid.is_orthogonal();
        let cell = |axis: usize| {
            grid.to_length[axis][axis] * (1u32 << grid.bits[axis]) as f32 / (grid.list_radius * RADIUS_MARGIN)
        };
        let by_row = |values: [f32; 3]| {
            [(1, 1), (2, 3)].map(|(axis, stride)| {
                std::array::from_fn(|row| {
                    values[row / stride % 3] * if orthogonal { cell(axis) } else { 0.0 }
                })
            })
        };
        let bins_per_radius = BINS_PER_CELL as f32 / if orthogonal { cell(0) } else { 1.0 };
        Self {
            bits: grid.bits,
            gaps: by_row([0.0, 0.0, 1.0]),
            slopes: by_row([1.0, 0.0, -1.0]),
            bins_per_radius,
        }
    }

    /// The lower and the upper bin boundary in each row, counted from one cell before `first_bin`.
    #[inline(always)]
    fn windows<S: Simd>(&self, simd: S, fixed: [u32; 3], first_bin: u32) -> [[i32; 16]; 2] {
        let within = |fixed: u32, bits: u32| (fixed << (32 - bits)) as f32 * 2f32.powi(-32);
        let bin_bits = self.bits[0] - BIN_BITS;
        let (x, y, z) =
            (within(fixed[0], bin_bits), within(fixed[1], self.bits[1]), within(fixed[2], self.bits[2]));
        let dy =
            f32x16::from_slice(simd, &self.slopes[0]).mul_add(y, f32x16::from_slice(simd, &self.gaps[0]));
        let dz =
            f32x16::from_slice(simd, &self.slopes[1]).mul_add(z, f32x16::from_slice(simd, &self.gaps[1]));
        let half = (1.0 - dy * dy - dz * dz).max(0.0).sqrt() * self.bins_per_radius;
        let middle = x + BINS_PER_CELL as f32;
        let bin = ((fixed[0] >> bin_bits) - first_bin) as i32;
        let low = (middle - half).max(0.0).to_int::<i32x16<S>>() + bin;
        let high = (middle + half).min(2.0 * BINS_PER_CELL as f32).to_int::<i32x16<S>>() + (bin + 1);
        [low.to_array(), high.to_array()]
    }
}

impl ListBuilder {
    /// Builds the list of each atom that `tile` owns. `starts` is the index of the first atom of each bin.
    #[inline(always)]
    pub(super) fn build_lists<S: Simd>(
        &mut self,
        simd: S,
        grid: &CellGrid,
        starts: &[u32],
        columns: &ParticleColumns,
        lists_frozen_pairs: bool,
        tile: &mut Tile,
    ) {
        tile.lengths.clear();
        let has_aliases = self.load_halo(grid, columns, tile);
        let edges_per_row = self.tabulate_edges(grid, starts, tile);
        let own_rows_y = tile.extent.rows_y.len();
        let layers = if grid.dimensions == 3 { 3 } else { 1 };
        let radius2 = (grid.list_radius * RADIUS_MARGIN).powi(2);
        let row_windows = RowWindows::new(grid);
        let mut length = 0;
        for (own_row, run) in tile.own.iter().enumerate() {
            let first_row = own_row / own_rows_y * (own_rows_y + 2) + own_row % own_rows_y;
            let atoms = columns.positions[run.particles()].iter().zip(&columns.velocities[run.particles()]);
            for (slot, (position, velocity)) in run.slots().zip(atoms) {
                if velocity.is_ghost() {
                    tile.lengths.push(0);
                    continue;
                }
                let [lows, highs] = row_windows.windows(simd, position.fixed, tile.extent.bins.start);
                let first = length;
                // Leave room for the whole halo, plus the overrun of the last vector store and the padding.
                if self.scratch_list.len() < first + tile.slots as usize + 16 {
                    self.scratch_list.resize(first + 2 * tile.slots as usize + 16, 0);
                }
                let here = [self.staged[0][slot], self.staged[1][slot], self.staged[2][slot]];
                // Move the atom away during its own search, so that it does not list itself.
                self.staged[1][slot] = FAR_AWAY;
                for layer in 0..layers {
                    for row in 0..3 {
                        let edges =
                            &self.edges[(first_row + layer * (own_rows_y + 2) + row) * edges_per_row..];
                        let slot_at = |edge: [i32; 16]| usize::from(edges[edge[3 * layer + row] as usize]);
                        let window = slot_at(lows)..slot_at(highs);
                        length = self.append_in_range(simd, here, radius2, window, length);
                    }
                }
                self.staged[1][slot] = here[1];
                if has_aliases {
                    length = self.drop_aliases(slot, first..length);
                }
                if position.is_frozen() && !lists_frozen_pairs {
                    length = self.drop_frozen(first..length);
                }
                self.scratch_list[length..length + 8].fill(0);
                length = length.next_multiple_of(8);
                tile.lengths.push(((length - first) / 8) as u16);
            }
        }
        let lines = self.scratch_list[..length].as_chunks().0;
        if !(lines.len()..lines.len() * 3 / 2).contains(&tile.lines.capacity()) {
            tile.lines = Vec::with_capacity(lines.len() + lines.len() / 8);
        }
        tile.lines.clear();
        tile.lines.extend_from_slice(lines);
    }

    /// Fills the arrays that are indexed by slot. Returns whether the halo holds more than one grid copy.
    #[inline(always)]
    pub(super) fn load_halo(&mut self, grid: &CellGrid, columns: &ParticleColumns, tile: &Tile) -> bool {
        self.stage(grid, columns, tile);
        self.find_frozen(columns, tile);
        grid.folded == 1 && self.find_grid_copies(grid, columns, tile)
    }

    /// Copies the halo's positions to `self.staged`. Padding slots lie far away.
    #[inline(always)]
    fn stage(&mut self, grid: &CellGrid, columns: &ParticleColumns, tile: &Tile) {
        for column in &mut self.staged {
            column.clear();
            column.resize(tile.slots as usize, -FAR_AWAY);
        }
        let to_length = Mat3::from_cols_array_2d(&grid.to_length);
        let [xs, ys, zs] = &mut self.staged;
        for run in &tile.runs {
            let shift = tile.shift(grid, run);
            let staged = xs[run.slots()].iter_mut().zip(&mut ys[run.slots()]).zip(&mut zs[run.slots()]);
            for (((x, y), z), position) in staged.zip(&columns.positions[run.particles()]) {
                let offset = |axis: usize| (position.fixed[axis] as i32).wrapping_add(shift[axis]) as f32;
                (*x, *y, *z) = (to_length * Vec3::new(offset(0), offset(1), offset(2))).into();
            }
        }
    }

    /// Finds the grid copy of each slot. Returns whether the halo holds more than one copy.
    fn find_grid_copies(&mut self, grid: &CellGrid, columns: &ParticleColumns, tile: &Tile) -> bool {
        self.grid_copies.resize(tile.slots as usize, 0);
        let mut first_copy = None;
        let mut has_aliases = false;
        for run in &tile.runs {
            for (copy, image) in
                self.grid_copies[run.slots()].iter_mut().zip(&columns.images[run.particles()])
            {
                *copy =
                    grid_copy(grid, [0, 1, 2].map(|axis| image[axis].wrapping_sub(run.wrap[axis].into())));
                has_aliases |= *first_copy.get_or_insert(*copy) != *copy;
            }
        }
        has_aliases
    }

    /// Marks the halo's frozen atoms, if the tile owns any, since two frozen atoms do not list each other.
    fn find_frozen(&mut self, columns: &ParticleColumns, tile: &Tile) {
        self.is_frozen.clear();
        let mut own = tile.own.iter().flat_map(|run| &columns.positions[run.particles()]);
        if !own.any(Position::is_frozen) {
            return;
        }
        self.is_frozen.resize(tile.slots as usize, false);
        for run in &tile.runs {
            let flags = self.is_frozen[run.slots()].iter_mut().zip(&columns.positions[run.particles()]);
            flags.for_each(|(is_frozen, position)| *is_frozen = position.is_frozen());
        }
    }

    /// Removes the frozen atoms from a list, and returns its new end.
    fn drop_frozen(&mut self, list: std::ops::Range<usize>) -> usize {
        retain(&mut self.scratch_list, list, |other| !self.is_frozen[usize::from(other)])
    }

    /// Fills `self.edges`, and returns the number of bin boundaries in each row.
    fn tabulate_edges(&mut self, grid: &CellGrid, starts: &[u32], tile: &Tile) -> usize {
        let bins = grid.bins_per_row() as i32;
        let margin = BINS_PER_CELL as i32;
        let edges = tile.extent.bins.start as i32 - margin..tile.extent.bins.end as i32 + margin + 1;
        self.edges.clear();
        for row in &tile.rows {
            let slot =
                |edge| row.slot_offset.wrapping_add(particles_before(&starts[row.first_bin..], bins, edge));
            self.edges.extend(edges.clone().map(|edge| slot(edge) as u16));
        }
        edges.len()
    }

    /// Appends the slots of `window` that are within the list radius of `here` to the first `length` entries
    /// of the scratch list, and returns its new length. It may test up to 15 slots past the window.
    #[inline(always)]
    fn append_in_range<S: Simd>(
        &mut self,
        simd: S,
        here: [f32; 3],
        radius2: f32,
        window: std::ops::Range<usize>,
        mut length: usize,
    ) -> usize {
        let padded = window.start..window.start + window.len().next_multiple_of(16);
        let column = |axis: usize| self.staged[axis][padded.clone()].as_chunks::<16>().0.iter();
        let mut slots = u16x8::splat(simd, window.start as u16);
        for ((x, y), z) in column(0).zip(column(1)).zip(column(2)) {
            let dx = f32x16::from_slice(simd, x) - here[0];
            let dy = f32x16::from_slice(simd, y) - here[1];
            let dz = f32x16::from_slice(simd, z) - here[2];
            let hits = dz.mul_add(dz, dy.mul_add(dy, dx * dx)).simd_lt(radius2).to_bitmask() as u16;
            let found = &mut self.scratch_list[length..length + 16];
            let mut count = 0;
            for hits in hits.to_le_bytes() {
                count += store_slots(slots, hits, &mut found[count..count + 8]);
                slots += 8;
            }
            length += count;
        }
        length
    }

    /// Removes the atoms of other grid copies from the list of `slot`, and returns the list's new end.
    fn drop_aliases(&mut self, slot: usize, list: std::ops::Range<usize>) -> usize {
        let own_copy = self.grid_copies[slot];
        retain(&mut self.scratch_list, list, |other| self.grid_copies[usize::from(other)] == own_copy)
    }
}
