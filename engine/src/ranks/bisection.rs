//! Divides the box into subdomains of equal work, by recursive coordinate bisection.
//!
//! A range of ranks is split in the middle, and its box is cut so that each half gets its share of the work. The cuts
//! are planes of the cell grid's coordinates, so they follow a triclinic box and a barostat.

use std::ops::Range;

use meniscus_kernels::layout::{CellGrid, FixedBox, WorkSample};

/// Along an axis that is not periodic, the outermost subdomains reach this far.
const UNBOUNDED: i64 = 1 << 61;
/// A box is cut across its longest axis, with these weights. A cut across x breaks the rows of the sort.
const PREFERENCES: [f64; 3] = [1.0, 1.05, 1.1];
/// A cut keeps its axis unless another is longer by this factor, since a change makes many particles migrate.
const LOYALTY: f64 = 1.3;

fn middle(ranks: &Range<usize>) -> usize {
    ranks.start.midpoint(ranks.end)
}

/// The rank whose box has a point.
pub(super) fn owner(boxes: &[FixedBox], point: [i64; 3]) -> usize {
    let mut ranks = 0..boxes.len();
    while ranks.len() > 1 {
        // The first rank of the upper half has the lowest corner of that half.
        let middle = middle(&ranks);
        let is_above = (0..3).all(|axis| point[axis] >= boxes[middle].low[axis]);
        ranks = if is_above { middle..ranks.end } else { ranks.start..middle };
    }
    ranks.start
}

fn work(samples: &[WorkSample]) -> u64 {
    samples.iter().map(|sample| sample.work).sum()
}

/// The standard deviation of the work along an axis.
fn spread(samples: &[WorkSample], axis: usize) -> f64 {
    let mean = |value: &dyn Fn(f64) -> f64| {
        let weighted = samples.iter().map(|sample| sample.work as f64 * value(sample.point[axis] as f64));
        weighted.sum::<f64>() / work(samples).max(1) as f64
    };
    let center = mean(&|coordinate| coordinate);
    mean(&|coordinate| (coordinate - center).powi(2)).sqrt()
}

/// The plane below which the work is closest to `target`. There must be samples.
fn cut(samples: &mut [WorkSample], axis: usize, target: u64) -> i64 {
    let (mut rest, mut below) = (&mut *samples, 0);
    while rest.len() > 1 {
        let half = rest.len() / 2;
        rest.select_nth_unstable_by_key(half, |sample| sample.point[axis]);
        let (lower, upper) = rest.split_at_mut(half);
        let sum = below + work(lower);
        (rest, below) = if sum > target { (lower, below) } else { (upper, sum) };
    }
    // A whole plane of a lattice may lie there.
    let plane = rest[0].point[axis];
    let miss = |&cut: &i64| {
        let below = samples.iter().filter(|sample| sample.point[axis] < cut);
        below.map(|sample| sample.work).sum::<u64>().abs_diff(target)
    };
    [plane, plane + 1].into_iter().min_by_key(miss).unwrap_or(plane)
}

/// The subdomain of one of `count` ranks. All of them must give the same samples. `old` is empty or has their boxes.
pub(super) fn subdomain(
    mut samples: Vec<WorkSample>,
    grid: &CellGrid,
    edges: [i64; 3],
    (rank, count): (usize, usize),
    old: &[FixedBox],
) -> FixedBox {
    let mut own = FixedBox {
        low: edges.map(|edge| if edge > 0 { 0 } else { -UNBOUNDED }),
        high: edges.map(|edge| if edge > 0 { edge } else { UNBOUNDED }),
    };
    let mut ranks = 0..count;
    while ranks.len() > 1 {
        let middle = middle(&ranks);
        let score = |axis: usize| {
            let was_cut = old.get(middle).is_some_and(|upper| upper.low[axis] != old[ranks.start].low[axis]);
            let unit = glam::DVec3::from(grid.to_length_f64[axis]).length();
            spread(&samples, axis) * unit * PREFERENCES[axis] * if was_cut { LOYALTY } else { 1.0 }
        };
        let scores = (0..grid.dimensions as usize).map(|axis| (axis, score(axis)));
        let (axis, _) = scores.max_by(|a, b| a.1.total_cmp(&b.1)).expect("a box has axes");
        let target =
            (u128::from(work(&samples)) * (middle - ranks.start) as u128 / ranks.len() as u128) as u64;
        let plane = if samples.is_empty() { own.low[axis] } else { cut(&mut samples, axis, target) };
        let is_above = rank >= middle;
        samples.retain(|sample| (sample.point[axis] >= plane) == is_above);
        if is_above {
            (own.low[axis], ranks.start) = (plane, middle);
        } else {
            (own.high[axis], ranks.end) = (plane, middle);
        }
    }
    own
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::{Purpose, random};

    #[test]
    fn subdomains_share_a_heap_in_a_corner_evenly_and_leave_no_gaps() {
        let grid = CellGrid {
            to_length_f64: glam::DMat3::IDENTITY.to_cols_array_2d(),
            dimensions: 3,
            ..bytemuck::Zeroable::zeroed()
        };
        let edges = [1 << 30, 0, 1 << 28];
        let point = |k: u32| {
            (random(1, 0, k, Purpose::Sample).in_unit_cube().powf(3.0) * 2e8).as_i64vec3().to_array()
        };
        let samples: Vec<_> =
            (0..20_000).map(|k| WorkSample { point: point(k), work: 1 + u64::from(k % 7) }).collect();
        for count in [2, 3, 7, 16] {
            let boxes: Vec<_> =
                (0..count).map(|rank| subdomain(samples.clone(), &grid, edges, (rank, count), &[])).collect();
            let mut loads = vec![0; count];
            for sample in &samples {
                let holders: Vec<_> =
                    (0..count).filter(|&rank| boxes[rank].contains(&edges, sample.point)).collect();
                assert_eq!(holders, [owner(&boxes, sample.point)]);
                loads[holders[0]] += sample.work;
            }
            assert!(loads.iter().all(|load| load.abs_diff(work(&samples) / count as u64) < 20), "{loads:?}");
        }
    }
}
