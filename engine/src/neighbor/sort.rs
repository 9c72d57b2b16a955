//! Sorts the particles by (bin, id), and drops those that are gone. It is a counting sort, with arrivals in a bin ranked afterwards.
//! Twin: `kernels/cuda/sort.cuh`.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use meniscus_kernels::layout::{BIN_BITS, Columns, Fault, GONE, MAX_WINDING, Position, Torus, Velocity};
use rayon::prelude::*;

use super::Scattered;

/// Fewer particles are not worth another thread.
const GRAIN: usize = 4096;
const NO_BIN: u32 = u32::MAX;

pub(super) struct Sorter {
    counts: Vec<AtomicU32>,
    /// Where each bin starts, and last of all the number of particles.
    pub starts: Vec<u32>,
    /// By old index: the bin, and the arrival within it.
    places: Vec<[u32; 2]>,
    /// By new index: the old index, and the id.
    arrivals: Vec<[u32; 2]>,
    velocities: Vec<Velocity>,
    windings: Vec<[i32; 3]>,
    scalars: Vec<f32>,
}

#[inline(always)]
fn bin_of(torus: &Torus, [x, y, z]: [u32; 3]) -> usize {
    let row = (z >> torus.bits[2]) * torus.cells[1] + (y >> torus.bits[1]);
    row as usize * torus.bins_per_row() as usize + (x >> (torus.bits[0] - BIN_BITS)) as usize
}

/// Brings a particle back onto the torus. Returns whether it has wound too far.
#[inline(always)]
fn wrap(torus: &Torus, quanta: &mut [u32; 3], winding: &mut [i32; 3]) -> bool {
    let mut escaped = false;
    for axis in 0..3 {
        let cell = quanta[axis] >> torus.bits[axis];
        if cell >= torus.cells[axis] {
            let turns: i32 = if cell == torus.cells[axis] { 1 } else { -1 };
            quanta[axis] = quanta[axis].wrapping_sub((turns as u32).wrapping_mul(torus.period(axis)));
            winding[axis] = winding[axis].wrapping_add(turns);
            escaped |= torus.copies[axis] == 0 && winding[axis].abs() >= MAX_WINDING;
        }
    }
    escaped
}

impl Sorter {
    pub(super) fn new(torus: &Torus) -> Self {
        Self {
            counts: (0..torus.bins()).map(|_| AtomicU32::new(0)).collect(),
            starts: vec![0; torus.bins() + 1],
            places: Vec::new(),
            arrivals: Vec::new(),
            velocities: Vec::new(),
            windings: Vec::new(),
            scalars: Vec::new(),
        }
    }

    pub(super) fn sort(
        &mut self,
        torus: &Torus,
        columns: &mut Columns,
        spare: &mut Vec<Position>,
        anchors: &mut Vec<[u32; 3]>,
    ) -> Result<(), Fault> {
        self.places.resize(columns.positions.len(), [0; 2]);
        let escaped = self.count_bins(torus, columns);
        let mut total = 0;
        for (start, count) in self.starts[1..].iter_mut().zip(&mut self.counts) {
            total += std::mem::take(count.get_mut());
            *start = total;
        }
        let kept = total as usize;
        self.arrivals.resize(kept, [0; 2]);
        self.velocities.resize(kept, Velocity::default());
        self.windings.resize(kept, [0; 3]);
        spare.resize(kept, Position::default());
        anchors.resize(kept, [0; 3]);
        self.place_in_bins(columns);
        self.reorder(torus, columns, spare, anchors);
        if let Some(scalars) = &mut columns.scalars {
            self.arrivals
                .par_iter()
                .with_min_len(GRAIN)
                .map(|arrival| scalars[arrival[0] as usize])
                .collect_into_vec(&mut self.scalars);
            std::mem::swap(scalars, &mut self.scalars);
        }
        std::mem::swap(&mut columns.positions, spare);
        spare.resize(kept, Position::default());
        std::mem::swap(&mut columns.velocities, &mut self.velocities);
        std::mem::swap(&mut columns.windings, &mut self.windings);
        escaped.map_or(Ok(()), |id| Err(Fault::Escaped { id }))
    }

    /// Returns the lowest id that has wound too far, if any has.
    fn count_bins(&mut self, torus: &Torus, columns: &mut Columns) -> Option<u32> {
        let particles =
            (&mut columns.positions, &mut columns.windings, &columns.velocities, &mut self.places);
        let escaped = particles.into_par_iter().with_min_len(GRAIN).filter_map(
            |(position, winding, velocity, place)| {
                if position.kind == GONE {
                    place[0] = NO_BIN;
                    return None;
                }
                let escaped = wrap(torus, &mut position.quanta, winding);
                let bin = bin_of(torus, position.quanta);
                *place = [bin as u32, self.counts[bin].fetch_add(1, Relaxed)];
                escaped.then_some(velocity.id)
            },
        );
        escaped.min()
    }

    fn place_in_bins(&mut self, columns: &Columns) {
        let arrivals = Scattered::new(&mut self.arrivals);
        let particles = (&self.places, &columns.velocities).into_par_iter().enumerate().with_min_len(GRAIN);
        particles.filter(|(_, (place, _))| place[0] != NO_BIN).for_each(
            |(index, (&[bin, arrival], velocity))| {
                let at = (self.starts[bin as usize] + arrival) as usize;
                // SAFETY: each particle drew a different arrival number within its bin.
                unsafe { arrivals.part(at..at + 1)[0] = [index as u32, velocity.id] };
            },
        );
    }

    fn reorder(
        &mut self,
        torus: &Torus,
        old: &Columns,
        positions: &mut [Position],
        anchors: &mut [[u32; 3]],
    ) {
        let bins = torus.bins_per_row() as usize;
        let (arrivals, positions) = (Scattered::new(&mut self.arrivals), Scattered::new(positions));
        let (velocities, windings) =
            (Scattered::new(&mut self.velocities), Scattered::new(&mut self.windings));
        let anchors = Scattered::new(anchors);
        let rows = torus.bins() / bins;
        let grain = (rows * GRAIN).div_ceil(old.positions.len() + 1);
        (0..rows).into_par_iter().with_min_len(grain).for_each(|row| {
            let span = self.starts[row * bins] as usize..self.starts[(row + 1) * bins] as usize;
            // SAFETY: the rows' spans are disjoint.
            let (arrivals, positions, velocities, windings, anchors) = unsafe {
                let part = || span.clone();
                (
                    arrivals.part(part()),
                    positions.part(part()),
                    velocities.part(part()),
                    windings.part(part()),
                    anchors.part(part()),
                )
            };
            for bin in
                arrivals.chunk_by_mut(|a, b| self.places[a[0] as usize][0] == self.places[b[0] as usize][0])
            {
                bin.sort_unstable_by_key(|arrival| arrival[1]);
            }
            for (target, &[index, _]) in arrivals.iter().enumerate() {
                let index = index as usize;
                positions[target] = old.positions[index];
                anchors[target] = old.positions[index].quanta;
                velocities[target] = old.velocities[index];
                windings[target] = old.windings[index];
            }
        });
    }
}
