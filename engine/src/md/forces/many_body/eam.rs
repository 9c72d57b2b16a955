//! The functions of an embedded-atom potential (Daw and Baskes 1984, doi:10.1103/PhysRevB.29.6443), and their
//! tables for the back ends.
//!
//! E = Σᵢ Fᵢ(ρᵢ) + ½ Σᵢⱼ φᵢⱼ(r), where ρᵢ = Σⱼ ρⱼᵢ(r) is the density that its neighbors give to the atom i.
//! A file's points are interpolated as LAMMPS does it, so that a coarse table gives the same energies.

use meniscus_kernels::layout::{EamTables, SHORTEST_STEP_TABLE};

use crate::base::units::ANGSTROM;
use crate::io::formats::potentials::eam::{EamFile, EamPairs, Table};

/// The funcfl format's pair energy is this times Z Z′ / r, in eV Å. The format fixes these rounded constants.
const HARTREE_BOHR: f64 = 27.2 * 0.529;

/// A step table is made finer, up to this length, until its rms error is below this fraction of its values.
const LONGEST_STEP_TABLE: usize = 16 * SHORTEST_STEP_TABLE;
const STEP_TABLE_ERROR: f64 = 4e-5;

/// A cubic Hermite spline through evenly spaced points from 0 on, with slopes from finite differences.
#[derive(Clone)]
struct Spline {
    step: f64,
    /// The coefficients of a polynomial in the fraction of the interval.
    intervals: Vec<[f64; 4]>,
}

impl Spline {
    fn new(table: &Table, step_unit: f64, value_unit: f64) -> Self {
        let y = &table.values;
        let last = y.len() - 1;
        let slope = |k: usize| match k.min(last - k) {
            0 => y[k.max(1)] - y[k.max(1) - 1],
            1 => (y[k + 1] - y[k - 1]) / 2.0,
            _ => (y[k - 2] - y[k + 2] + 8.0 * (y[k + 1] - y[k - 1])) / 12.0,
        };
        let interval = |k: usize| {
            let (rise, from, to) = (y[k + 1] - y[k], slope(k), slope(k + 1));
            [y[k], from, 3.0 * rise - 2.0 * from - to, from + to - 2.0 * rise].map(|c| c * value_unit)
        };
        Self { step: table.step * step_unit, intervals: (0..last).map(interval).collect() }
    }

    fn end(&self) -> f64 {
        self.step * self.intervals.len() as f64
    }

    /// The value and the slope. Beyond the last point they are those at that point.
    fn at(&self, x: f64) -> (f64, f64) {
        let interval = ((x / self.step) as usize).min(self.intervals.len() - 1);
        let t = (x / self.step - interval as f64).min(1.0);
        let [c0, c1, c2, c3] = self.intervals[interval];
        (((c3 * t + c2) * t + c1) * t + c0, ((3.0 * c3 * t + 2.0 * c2) * t + c1) / self.step)
    }

    fn in_single_precision(&self, unit: f64) -> impl Iterator<Item = [f32; 4]> {
        self.intervals.iter().map(move |interval| interval.map(|c| (c / unit) as f32))
    }
}

/// Puts the tables of several funcfl files on one grid, with the longest step and the longest range. As in
/// LAMMPS, that grid stops one step short of the range, and a cubic through four points gives its values.
fn on_common_grid(tables: Vec<&Table>) -> Vec<Table> {
    let step = tables.iter().map(|table| table.step).fold(0.0, f64::max);
    let range = tables.iter().map(|table| table.step * (table.values.len() - 1) as f64).fold(0.0, f64::max);
    let value = |table: &Table, point: usize| {
        let x = point as f64 * step / table.step;
        let k = (x as usize).clamp(1, table.values.len() - 3);
        let p = (x - k as f64).min(2.0);
        let weights = [
            -p * (p - 1.0) * (p - 2.0) / 6.0,
            (p * p - 1.0) * (p - 2.0) / 2.0,
            -p * (p + 1.0) * (p - 2.0) / 2.0,
            p * (p * p - 1.0) / 6.0,
        ];
        weights.iter().zip(&table.values[k - 1..]).map(|(weight, y)| weight * y).sum()
    };
    let points = 0..(range / step).round() as usize;
    tables
        .iter()
        .map(|table| Table { step, values: points.clone().map(|point| value(table, point)).collect() })
        .collect()
}

/// In model units. All functions of the distance share one grid, and so do the embedding energies.
#[derive(Clone)]
pub(crate) struct EamFunctions {
    embedding: Vec<Spline>,
    /// By source and then by target.
    densities: Vec<Spline>,
    /// r φ(r), likewise.
    pairs: Vec<Spline>,
    pub cutoff: f64,
}

impl EamFunctions {
    /// `chosen` lists the elements to take, each as a file and its index there. Either there is one file, or
    /// all are funcfl files.
    pub(crate) fn new(chosen: &[(&EamFile, usize)]) -> Self {
        let count = chosen.len();
        let pairs = || (0..count).flat_map(|source| (0..count).map(move |target| (source, target)));
        let element = |k: usize| &chosen[k].0.elements[chosen[k].1];
        let unit = chosen[0].0.energy_unit;
        let own_embedding = (0..count).map(|k| &element(k).embedding);
        let (embedding, densities, energies): (Vec<_>, Vec<_>, Vec<_>) = match &chosen[0].0.pairs {
            EamPairs::Energies(energies) => {
                let density = |(source, target): (usize, usize)| {
                    let own = &element(source).densities;
                    own.get(chosen[target].1).unwrap_or(&own[0]).clone()
                };
                let energy = |(source, target): (usize, usize)| {
                    let [a, b] = [chosen[source].1, chosen[target].1];
                    energies[a.max(b) * (a.max(b) + 1) / 2 + a.min(b)].clone()
                };
                (
                    own_embedding.cloned().collect(),
                    pairs().map(density).collect(),
                    pairs().map(energy).collect(),
                )
            }
            EamPairs::Charge(_) => {
                let charges = chosen.iter().map(|(file, _)| match &file.pairs {
                    EamPairs::Charge(charge) => charge,
                    EamPairs::Energies(_) => unreachable!("only funcfl files are combined"),
                });
                let charges = on_common_grid(charges.collect());
                let densities = on_common_grid((0..count).map(|k| &element(k).densities[0]).collect());
                let energy = |(a, b): (usize, usize)| {
                    let products = charges[a].values.iter().zip(&charges[b].values);
                    Table {
                        step: charges[a].step,
                        values: products.map(|(z, other)| HARTREE_BOHR * z * other).collect(),
                    }
                };
                let densities = pairs().map(|(source, _)| densities[source].clone()).collect();
                (on_common_grid(own_embedding.collect()), densities, pairs().map(energy).collect())
            }
        };
        Self {
            embedding: embedding.iter().map(|table| Spline::new(table, 1.0, unit)).collect(),
            densities: densities.iter().map(|table| Spline::new(table, ANGSTROM, 1.0)).collect(),
            pairs: energies.iter().map(|table| Spline::new(table, ANGSTROM, unit * ANGSTROM)).collect(),
            cutoff: chosen.iter().map(|(file, _)| file.cutoff * ANGSTROM).fold(0.0, f64::max),
        }
    }

    /// The density at which the tables of the embedding energy end.
    pub(crate) fn largest_density(&self) -> f64 {
        self.embedding[0].end()
    }

    pub(crate) fn density(&self, source: usize, target: usize, r: f64) -> f64 {
        if r < self.cutoff { self.densities[source * self.embedding.len() + target].at(r).0 } else { 0.0 }
    }

    /// The energy of two atoms alone, above that of the two apart.
    pub(super) fn dimer_energy(&self, a: usize, b: usize, r: f64) -> f64 {
        let embedded = |own: usize, other: usize| {
            self.embedding[own].at(self.density(other, own, r)).0 - self.embedding[own].at(0.0).0
        };
        self.pairs[a * self.embedding.len() + b].at(r).0 / r + embedded(a, b) + embedded(b, a)
    }

    /// The density, its slope and the slope of the pair energy, for one source and target.
    fn step_functions(&self, pair: usize, r: f64) -> [f64; 3] {
        let (density, density_slope) = self.densities[pair].at(r);
        let (times_r, slope) = self.pairs[pair].at(r);
        [density, density_slope, (slope - times_r / r) / r]
    }

    /// The lines through the two Gauss points of an interval of a step table, which have no mean error.
    fn step_lines(&self, pair: usize, interval: usize, intervals: usize) -> [[f64; 2]; 3] {
        const SPREAD: f64 = 0.288_675_134_594_812_9;
        let at = |t: f64| self.step_functions(pair, (interval as f64 + t) * self.cutoff / intervals as f64);
        let (low, high) = (at(0.5 - SPREAD), at(0.5 + SPREAD));
        std::array::from_fn(|k| {
            let rise = (high[k] - low[k]) / (2.0 * SPREAD);
            [(low[k] + high[k] - rise) / 2.0, rise]
        })
    }

    /// The largest rms error of the functions of a pair's step tables, from the distance `from` on.
    fn step_table_error(&self, pair: usize, from: f64, intervals: usize) -> f64 {
        let mut sums = [[0.0; 2]; 3];
        for interval in (from / self.cutoff * intervals as f64) as usize..intervals {
            let exact = self.step_functions(pair, (interval as f64 + 0.5) * self.cutoff / intervals as f64);
            for (([error, size], [start, rise]), exact) in
                sums.iter_mut().zip(self.step_lines(pair, interval, intervals)).zip(exact)
            {
                *error += (start + rise / 2.0 - exact).powi(2);
                *size += exact * exact;
            }
        }
        sums.iter().map(|[error, size]| (error / size).sqrt()).fold(0.0, f64::max)
    }

    /// The tables with lengths in `unit`. `bond_lengths` has the length of each source's and target's dimer.
    pub(super) fn tables(&self, unit: f64, bond_lengths: &[f64]) -> EamTables {
        let is_fine = |&intervals: &usize| {
            (0..)
                .zip(bond_lengths)
                .all(|(pair, length)| self.step_table_error(pair, 0.9 * length, intervals) < STEP_TABLE_ERROR)
        };
        let step_intervals = (0..)
            .map(|doublings| SHORTEST_STEP_TABLE << doublings)
            .find(|intervals| *intervals == LONGEST_STEP_TABLE || is_fine(intervals))
            .expect("the longest is always taken");
        let lines: Vec<_> = (0..self.pairs.len())
            .flat_map(|pair| {
                (0..step_intervals)
                    .map(move |k| self.step_lines(pair, k, step_intervals))
                    .chain([[[0.0; 2]; 3]])
            })
            .collect();
        let with_zeros = |splines: &[Spline], unit: f64| {
            splines.iter().flat_map(|spline| spline.in_single_precision(unit).chain([[0.0; 4]])).collect()
        };
        EamTables {
            embedding: self.embedding.iter().flat_map(|spline| spline.in_single_precision(1.0)).collect(),
            density_intervals: self.embedding[0].intervals.len(),
            inverse_density_step: self.embedding[0].step.recip(),
            densities: with_zeros(&self.densities, 1.0),
            pairs: with_zeros(&self.pairs, unit),
            distance_intervals: self.pairs[0].intervals.len(),
            inverse_distance_step: (unit / self.pairs[0].step) as f32,
            cutoff: (self.cutoff / unit) as f32,
            step_densities: lines
                .iter()
                .map(|[density, ..]| density.map(|c| c as f32))
                .chain([[0.0; 2]])
                .collect(),
            step_slopes: lines
                .iter()
                .map(|&[_, [a, b], [c, d]]| [a, b, c, d].map(|c| (c * unit) as f32))
                .collect(),
            step_intervals,
        }
    }
}
