//! Searches a tile's halo, eight candidates at a time, for each of its particles' neighbors.

use fearless_simd::{f32x8, prelude::*, u16x8};
use glam::{Mat3, Vec3};
use meniscus_kernels::layout::{BIN_BITS, BINS_PER_CELL, Columns, Torus};

use super::tile::{FAR_AWAY, Tile, particles_before};

static PACKED: [[u16; 8]; 256] = super::packed_lanes!(u16);

/// A list radius is widened by this factor, to cover the rounding of staged positions.
const ROUNDING: f32 = 1.0001;

/// One thread's scratch space.
#[derive(Default)]
pub(super) struct Search {
    /// The halo, a column for each axis.
    staged: [Vec<f32>; 3],
    /// By slot. Particles that are close on the torus are close in space only if theirs are the same.
    sheets: Vec<[i32; 3]>,
    /// By halo row and bin boundary, from a cell before the tile: the slot at which the bin starts.
    edges: Vec<u16>,
    /// The tile's lists so far.
    draft: Vec<u16>,
}

impl Search {
    #[inline(always)]
    pub(super) fn build_lists<S: Simd>(
        &mut self,
        simd: S,
        torus: &Torus,
        starts: &[u32],
        columns: &Columns,
        tile: &mut Tile,
    ) {
        tile.lengths.clear();
        self.stage(torus, columns, tile);
        let mixed = torus.folded == 1 && self.find_sheets(torus, columns, tile);
        let edges_a_row = self.tabulate_edges(torus, starts, tile);
        let (own_across, layers) = (tile.span.rows_y.len(), if torus.dimensions == 3 { 3 } else { 1 });
        let radius2 = (torus.reach * ROUNDING).powi(2);
        let mut length = 0;
        for (own_row, run) in tile.own.iter().enumerate() {
            let first_row = own_row / own_across * (own_across + 2) + own_row % own_across;
            for (slot, position) in run.slots().zip(&columns.positions[run.particles()]) {
                let edge =
                    ((position.quanta[0] >> (torus.bits[0] - BIN_BITS)) - tile.span.bins.start) as usize;
                let first = length;
                // Room for the whole halo, and for a last store and the padding to overrun.
                if self.draft.len() < first + tile.slots as usize + 16 {
                    self.draft.resize(first + 2 * tile.slots as usize + 16, 0);
                }
                let here = [self.staged[0][slot], self.staged[1][slot], self.staged[2][slot]];
                self.staged[1][slot] = FAR_AWAY;
                for layer in 0..layers {
                    for row in 0..3 {
                        let at = (first_row + layer * (own_across + 2) + row) * edges_a_row + edge;
                        let window =
                            self.edges[at].into()..self.edges[at + 2 * BINS_PER_CELL as usize + 1].into();
                        length = self.search(simd, here, radius2, window, length);
                    }
                }
                self.staged[1][slot] = here[1];
                if mixed {
                    length = self.strike_strangers(slot, first..length);
                }
                self.draft[length..length + 8].fill(0);
                length = length.next_multiple_of(8);
                tile.lengths.push(((length - first) / 8) as u16);
            }
        }
        let lines = self.draft[..length].as_chunks().0;
        if !(lines.len()..lines.len() * 3 / 2).contains(&tile.lines.capacity()) {
            tile.lines = Vec::with_capacity(lines.len() + lines.len() / 8);
        }
        tile.lines.clear();
        tile.lines.extend_from_slice(lines);
    }

    #[inline(always)]
    fn stage(&mut self, torus: &Torus, columns: &Columns, tile: &Tile) {
        for column in &mut self.staged {
            column.clear();
            column.resize(tile.slots as usize, -FAR_AWAY);
        }
        let to_length = Mat3::from_cols_array_2d(&torus.to_length);
        let [xs, ys, zs] = &mut self.staged;
        for run in &tile.runs {
            let shift = tile.shift(torus, run);
            let staged = xs[run.slots()].iter_mut().zip(&mut ys[run.slots()]).zip(&mut zs[run.slots()]);
            for (((x, y), z), position) in staged.zip(&columns.positions[run.particles()]) {
                let offset = |axis: usize| (position.quanta[axis] as i32).wrapping_add(shift[axis]) as f32;
                (*x, *y, *z) = (to_length * Vec3::new(offset(0), offset(1), offset(2))).into();
            }
        }
    }

    /// Returns whether the halo holds particles of more than one sheet.
    fn find_sheets(&mut self, torus: &Torus, columns: &Columns, tile: &Tile) -> bool {
        self.sheets.resize(tile.slots as usize, [0; 3]);
        let (mut home, mut mixed) = (None, false);
        for run in &tile.runs {
            for (sheet, winding) in
                self.sheets[run.slots()].iter_mut().zip(&columns.windings[run.particles()])
            {
                *sheet = std::array::from_fn(|axis| {
                    let turns = winding[axis].wrapping_sub(run.wrap[axis].into());
                    turns.checked_rem_euclid(torus.copies[axis] as i32).unwrap_or(turns)
                });
                mixed |= *home.get_or_insert(*sheet) != *sheet;
            }
        }
        mixed
    }

    /// Returns the number of boundaries in a row.
    fn tabulate_edges(&mut self, torus: &Torus, starts: &[u32], tile: &Tile) -> usize {
        let (bins, margin) = (torus.bins_per_row() as i32, BINS_PER_CELL as i32);
        let edges = tile.span.bins.start as i32 - margin..tile.span.bins.end as i32 + margin + 1;
        self.edges.clear();
        for row in &tile.rows {
            let slot =
                |edge| row.slot_offset.wrapping_add(particles_before(&starts[row.first_bin..], bins, edge));
            self.edges.extend(edges.clone().map(|edge| slot(edge) as u16));
        }
        edges.len()
    }

    /// Appends the slots of `window` that are in reach to the draft, and returns its new length.
    #[inline(always)]
    fn search<S: Simd>(
        &mut self,
        simd: S,
        here: [f32; 3],
        radius2: f32,
        window: std::ops::Range<usize>,
        mut length: usize,
    ) -> usize {
        let padded = window.start..window.start + window.len().next_multiple_of(8);
        let column = |axis: usize| self.staged[axis][padded.clone()].as_chunks::<8>().0.iter();
        let mut slots = u16x8::splat(simd, window.start as u16);
        for ((x, y), z) in column(0).zip(column(1)).zip(column(2)) {
            let dx = f32x8::from_slice(simd, x) - here[0];
            let dy = f32x8::from_slice(simd, y) - here[1];
            let dz = f32x8::from_slice(simd, z) - here[2];
            let hits = dz.mul_add(dz, dy.mul_add(dy, dx * dx)).simd_lt(radius2).to_bitmask() as u8;
            (slots + u16x8::from_slice(simd, &PACKED[usize::from(hits)]))
                .store_slice(&mut self.draft[length..length + 8]);
            length += hits.count_ones() as usize;
            slots += 8;
        }
        length
    }

    /// Removes from a list those that only the folding brought near, and returns its new end.
    fn strike_strangers(&mut self, slot: usize, list: std::ops::Range<usize>) -> usize {
        let (mut end, home) = (list.start, self.sheets[slot]);
        for k in list {
            self.draft[end] = self.draft[k];
            end += usize::from(self.sheets[usize::from(self.draft[k])] == home);
        }
        end
    }
}
