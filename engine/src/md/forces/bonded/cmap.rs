//! CMAP: an energy that is tabulated over two dihedral angles, φ and ψ, and interpolated by a periodic
//! bicubic spline (MacKerell, Feig and Brooks 2004, J. Comput. Chem. 25, 1400).
//!
//! A map has n × n energies. Both angles start at −π, and ψ varies fastest. The back ends get n, and then for
//! each point the energy and its derivatives by φ, by ψ and by both, with the grid spacing as the unit of
//! angle.

use std::f64::consts::TAU;

/// The most points along each angle. Force fields have 24.
pub(crate) const MAX_CMAP_SIZE: usize = 360;

/// The slopes of the periodic cubic spline through equally spaced values. They obey
/// s[i−1] + 4 s[i] + s[i+1] = 3 (y[i+1] − y[i−1]), and each Jacobi sweep at least halves their error.
fn spline_slopes(values: &[f64]) -> Vec<f64> {
    let count = values.len();
    let around = |all: &[f64], i: usize| [all[(i + count - 1) % count], all[(i + 1) % count]];
    (0..50).fold(vec![0.0; count], |slopes, _| {
        let next = |i| {
            let [before, after] = around(values, i);
            (3.0 * (after - before) - around(&slopes, i).iter().sum::<f64>()) / 4.0
        };
        (0..count).map(next).collect()
    })
}

/// The parameters that the back ends get for a map of these energies.
pub(super) fn parameters(energies: &[f64]) -> Vec<f64> {
    let size = energies.len().isqrt();
    let transposed =
        |all: &[f64]| (0..all.len()).map(|k| all[k % size * size + k / size]).collect::<Vec<_>>();
    let by_psi = |all: &[f64]| all.chunks(size).flat_map(spline_slopes).collect::<Vec<_>>();
    let phi_slopes = transposed(&by_psi(&transposed(energies)));
    let psi_slopes = by_psi(energies);
    let cross_slopes = by_psi(&phi_slopes);
    let points =
        (0..energies.len()).flat_map(|k| [energies[k], phi_slopes[k], psi_slopes[k], cross_slopes[k]]);
    [size as f64].into_iter().chain(points).collect()
}

/// The cubic Hermite interpolation at `t` of a value and a slope at 0 and at 1. Returns the value and the
/// slope.
fn hermite([start, start_slope, end, end_slope]: [f64; 4], t: f64) -> [f64; 2] {
    let square = 3.0 * (end - start) - 2.0 * start_slope - end_slope;
    let cube = start_slope + end_slope - 2.0 * (end - start);
    [start + t * (start_slope + t * (square + t * cube)), start_slope + t * (2.0 * square + t * 3.0 * cube)]
}

/// The energy, and its derivatives by φ and by ψ.
pub(super) fn interpolate(params: &[f32], phi: f64, psi: f64) -> [f64; 3] {
    let size = params[0] as usize;
    let per_radian = size as f64 / TAU;
    let [x, y] = [phi, psi].map(|angle| angle * per_radian + 1.5 * size as f64);
    let point =
        |i: usize, j: usize, part: usize| f64::from(params[1 + 4 * (i % size * size + j % size) + part]);
    let along_psi = |i: usize, part: usize| {
        let j = y as usize;
        hermite(
            [point(i, j, part), point(i, j, part + 2), point(i, j + 1, part), point(i, j + 1, part + 2)],
            y.fract(),
        )
    };
    let ends = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(end, part)| along_psi(x as usize + end, part));
    let [energy, phi_slope] = hermite(ends.map(|end| end[0]), x.fract());
    let [psi_slope, _] = hermite(ends.map(|end| end[1]), x.fract());
    [energy, phi_slope * per_radian, psi_slope * per_radian]
}
