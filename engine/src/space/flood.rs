//! The space that a liquid reaches from a point without rising above a level, found on a lattice of cells.

use std::collections::VecDeque;

use glam::{DVec3, IVec3};
use rayon::prelude::*;

use super::domain::Domain;

#[derive(Clone, Copy, Debug, PartialEq)]
enum CellState {
    Dry,
    Blocked,
    Flooded,
}

#[derive(Debug)]
pub struct FloodedCells {
    low: DVec3,
    step: DVec3,
    counts: IVec3,
    states: Vec<CellState>,
    /// Encloses the flooded cells and the cells next to them.
    pub bounds: (DVec3, DVec3),
}

impl FloodedCells {
    /// Floods the cells between the corners `low` and `high` whose centers are open, starting near `source`.
    /// Returns them and their centers, the nearest to the source first; or `None` if no cell there is open.
    pub(crate) fn new(
        domain: &Domain,
        (low, high): (DVec3, DVec3),
        spacing: f64,
        source: DVec3,
        is_open: impl Fn(DVec3) -> bool + Sync,
    ) -> Option<(Self, Vec<DVec3>)> {
        let counts = ((high - low) / spacing).ceil().max(DVec3::ONE);
        let step = (high - low) / counts;
        let mut this =
            Self { low, step, counts: counts.as_ivec3(), states: Vec::new(), bounds: (source, source) };
        let state =
            |index| if is_open(this.center(this.cell(index))) { CellState::Dry } else { CellState::Blocked };
        this.states = (0..counts.element_product() as usize).into_par_iter().map(state).collect();

        let open = this.cells_around(source).filter(|&cell| this.states[this.index(cell)] == CellState::Dry);
        let distance = |cell: &IVec3| this.center(*cell).distance(source);
        let first = open.min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let wraps = [0, 1, 2]
            .map(|axis| domain.is_periodic(axis) && (high - low)[axis] > domain.width(axis) - spacing);
        let mut centers = Vec::new();
        let mut queue = VecDeque::from([first]);
        while let Some(cell) = queue.pop_front() {
            let index = this.index(cell);
            if this.states[index] != CellState::Dry {
                continue;
            }
            this.states[index] = CellState::Flooded;
            centers.push(this.center(cell));
            for (axis, by) in (0..domain.dimensions).flat_map(|axis| [(axis, 1), (axis, -1)]) {
                let mut next = cell;
                next[axis] += by;
                if wraps[axis] || (0..this.counts[axis]).contains(&next[axis]) {
                    queue.push_back(next.rem_euclid(this.counts));
                }
            }
        }
        let (least, most) = centers.iter().fold(this.bounds, |(low, high), &at| (low.min(at), high.max(at)));
        this.bounds = ((least - step).max(low), (most + step).min(high));
        Some((this, centers))
    }

    /// Whether the flood reaches a point, or the solid that it lies in. Of the cells around it, one must be
    /// flooded and none dry, which keeps the flood from showing through a thin wall.
    pub(crate) fn contains(&self, point: DVec3) -> bool {
        let has = |state| self.cells_around(point).any(|cell| self.states[self.index(cell)] == state);
        has(CellState::Flooded) && !has(CellState::Dry)
    }

    fn cells_around(&self, point: DVec3) -> impl Iterator<Item = IVec3> {
        let first = ((point - self.low) / self.step - 0.5).floor().as_ivec3();
        let corner = move |bits: i32| first.saturating_add(IVec3::new(bits & 1, bits >> 1 & 1, bits >> 2));
        (0..8).map(move |bits| corner(bits).clamp(IVec3::ZERO, self.counts - 1))
    }

    fn center(&self, cell: IVec3) -> DVec3 {
        self.low + (cell.as_dvec3() + 0.5) * self.step
    }

    fn index(&self, cell: IVec3) -> usize {
        ((cell.z * self.counts.y + cell.y) * self.counts.x + cell.x) as usize
    }

    fn cell(&self, index: usize) -> IVec3 {
        let index = index as i32;
        IVec3::new(
            index % self.counts.x,
            index / self.counts.x % self.counts.y,
            index / self.counts.x / self.counts.y,
        )
    }
}
