//! Sorts the particles by (bin, id), wraps them onto the cell grid, and drops those marked as removed.
//!
//! It is a parallel counting sort. Atomic counters give each particle a provisional rank in its bin; each
//! bin is then sorted by id, so the result does not depend on the threads.
//! GPU twin: `kernels/cuda/neighbor/sort.cuh`.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use meniscus_kernels::layout::{
    BIN_BITS, CellGrid, Fault, MAX_IMAGE, ParticleColumns, Position, Pressure, REMOVED, Velocity,
};
use rayon::prelude::*;

use super::DisjointSlice;

/// The fewest particles that are worth handing to another thread.
const GRAIN: usize = 4096;
const NO_BIN: u32 = u32::MAX;

/// Where the counting pass has put a particle.
#[derive(Clone, Copy, Default)]
struct BinRank {
    /// [`NO_BIN`] for a removed particle.
    bin: u32,
    /// Depends on the order in which the threads came.
    rank: u32,
}

#[derive(Clone, Copy, Default)]
struct SortEntry {
    old_index: u32,
    id: u32,
}

pub(super) struct Sorter {
    /// The number of particles in each bin. All zero between sorts.
    counts: Vec<AtomicU32>,
    /// The index of the first particle of each bin, followed by the number of particles.
    pub starts: Vec<u32>,
    /// By old index.
    bin_ranks: Vec<BinRank>,
    /// By new index.
    order: Vec<SortEntry>,
    /// The columns are sorted into these three, and then swapped with them.
    velocities: Vec<Velocity>,
    images: Vec<[i32; 3]>,
    pressures: Vec<Pressure>,
}

#[inline(always)]
fn bin_of(grid: &CellGrid, [x, y, z]: [u32; 3]) -> usize {
    let row = (z >> grid.bits[2]) * grid.cells[1] + (y >> grid.bits[1]);
    row as usize * grid.bins_per_row() as usize + (x >> (grid.bits[0] - BIN_BITS)) as usize
}

/// Wraps a position onto the grid and updates its image. Returns whether the particle has escaped: it has
/// crossed the grid [`MAX_IMAGE`] times along a non-periodic axis.
#[inline(always)]
fn wrap(grid: &CellGrid, fixed: &mut [u32; 3], image: &mut [i32; 3]) -> bool {
    let mut escaped = false;
    for axis in 0..3 {
        let cell = fixed[axis] >> grid.bits[axis];
        if cell >= grid.cells[axis] {
            let wraps: i32 = if cell == grid.cells[axis] { 1 } else { -1 };
            fixed[axis] = fixed[axis].wrapping_sub((wraps as u32).wrapping_mul(grid.period(axis)));
            image[axis] = image[axis].wrapping_add(wraps);
            escaped |= grid.copies[axis] == 0 && image[axis].abs() >= MAX_IMAGE;
        }
    }
    escaped
}

impl Sorter {
    pub(super) fn new(grid: &CellGrid) -> Self {
        Self {
            counts: (0..grid.bins()).map(|_| AtomicU32::new(0)).collect(),
            starts: vec![0; grid.bins() + 1],
            bin_ranks: Vec::new(),
            order: Vec::new(),
            velocities: Vec::new(),
            images: Vec::new(),
            pressures: Vec::new(),
        }
    }

    /// Sorts `columns`, and copies the sorted positions to `reference_positions`. `spare` is scratch space.
    pub(super) fn sort(
        &mut self,
        grid: &CellGrid,
        columns: &mut ParticleColumns,
        spare: &mut Vec<Position>,
        reference_positions: &mut Vec<[u32; 3]>,
    ) -> Result<(), Fault> {
        self.bin_ranks.resize(columns.positions.len(), BinRank::default());
        let escaped = self.count_bins(grid, columns);
        let mut total = 0;
        for (start, count) in self.starts[1..].iter_mut().zip(&mut self.counts) {
            total += std::mem::take(count.get_mut());
            *start = total;
        }
        let kept = total as usize;
        self.order.resize(kept, SortEntry::default());
        self.velocities.resize(kept, Velocity::default());
        self.images.resize(kept, [0; 3]);
        spare.resize(kept, Position::default());
        reference_positions.resize(kept, [0; 3]);
        self.scatter_to_bins(columns);
        self.reorder(grid, columns, spare, reference_positions);
        if let Some(pressures) = &mut columns.pressures {
            self.order
                .par_iter()
                .with_min_len(GRAIN)
                .map(|entry| pressures[entry.old_index as usize])
                .collect_into_vec(&mut self.pressures);
            std::mem::swap(pressures, &mut self.pressures);
        }
        std::mem::swap(&mut columns.positions, spare);
        spare.resize(kept, Position::default());
        std::mem::swap(&mut columns.velocities, &mut self.velocities);
        std::mem::swap(&mut columns.images, &mut self.images);
        escaped.map_or(Ok(()), |id| Err(Fault::Escaped { id }))
    }

    /// Wraps the particles and counts them into bins. Returns the lowest id that has escaped, if any has.
    fn count_bins(&mut self, grid: &CellGrid, columns: &mut ParticleColumns) -> Option<u32> {
        let particles =
            (&mut columns.positions, &mut columns.images, &columns.velocities, &mut self.bin_ranks);
        let escaped = particles.into_par_iter().with_min_len(GRAIN).filter_map(
            |(position, image, velocity, bin_rank)| {
                if position.kind == REMOVED {
                    bin_rank.bin = NO_BIN;
                    return None;
                }
                let escaped = wrap(grid, &mut position.fixed, image);
                let bin = bin_of(grid, position.fixed);
                *bin_rank = BinRank { bin: bin as u32, rank: self.counts[bin].fetch_add(1, Relaxed) };
                escaped.then_some(velocity.id)
            },
        );
        escaped.min()
    }

    fn scatter_to_bins(&mut self, columns: &ParticleColumns) {
        let order = DisjointSlice::new(&mut self.order);
        let particles =
            (&self.bin_ranks, &columns.velocities).into_par_iter().enumerate().with_min_len(GRAIN);
        particles.filter(|(_, (bin_rank, _))| bin_rank.bin != NO_BIN).for_each(
            |(index, (&BinRank { bin, rank }, velocity))| {
                let at = (self.starts[bin as usize] + rank) as usize;
                // SAFETY: the atomic counter gave each particle of a bin a different rank.
                unsafe { order.part(at..at + 1)[0] = SortEntry { old_index: index as u32, id: velocity.id } };
            },
        );
    }

    /// Sorts each bin by id, and copies the particles to their new indices.
    fn reorder(
        &mut self,
        grid: &CellGrid,
        old: &ParticleColumns,
        positions: &mut [Position],
        reference_positions: &mut [[u32; 3]],
    ) {
        let bins = grid.bins_per_row() as usize;
        let order = DisjointSlice::new(&mut self.order);
        let positions = DisjointSlice::new(positions);
        let velocities = DisjointSlice::new(&mut self.velocities);
        let images = DisjointSlice::new(&mut self.images);
        let reference_positions = DisjointSlice::new(reference_positions);
        let rows = grid.bins() / bins;
        let grain = (rows * GRAIN).div_ceil(old.positions.len() + 1);
        (0..rows).into_par_iter().with_min_len(grain).for_each(|row| {
            let span = self.starts[row * bins] as usize..self.starts[(row + 1) * bins] as usize;
            // SAFETY: `starts` ascends, so the rows' index ranges are disjoint, and each row is visited once.
            let (order, positions, velocities, images, reference_positions) = unsafe {
                let part = || span.clone();
                (
                    order.part(part()),
                    positions.part(part()),
                    velocities.part(part()),
                    images.part(part()),
                    reference_positions.part(part()),
                )
            };
            let bin_of_entry = |entry: &SortEntry| self.bin_ranks[entry.old_index as usize].bin;
            for bin in order.chunk_by_mut(|a, b| bin_of_entry(a) == bin_of_entry(b)) {
                bin.sort_unstable_by_key(|entry| entry.id);
            }
            for (target, entry) in order.iter().enumerate() {
                let index = entry.old_index as usize;
                positions[target] = old.positions[index];
                reference_positions[target] = old.positions[index].fixed;
                velocities[target] = old.velocities[index];
                images[target] = old.images[index];
            }
        });
    }
}
