//! References in double precision: forces and virials by finite differences, and the direct Ewald sum.

use std::f64::consts::{FRAC_2_SQRT_PI, PI, TAU};

use glam::{DMat3, DVec3};

/// The force on each point: minus the gradient of the energy.
pub fn forces(points: &[DVec3], energy: impl Fn(&[DVec3]) -> f64) -> Vec<DVec3> {
    const H: f64 = 1e-6;
    let moved = |id: usize, by: DVec3| {
        let mut points = points.to_vec();
        points[id] += by;
        energy(&points)
    };
    (0..points.len())
        .map(|id| DVec3::AXES.map(|axis| (moved(id, -H * axis) - moved(id, H * axis)) / (2.0 * H)).into())
        .collect()
}

/// The virial as xx, yy, zz, xy, xz and yz: minus the derivative of the energy with respect to strain.
pub fn virial(energy: impl Fn(DMat3) -> f64) -> [f64; 6] {
    const H: f64 = 1e-6;
    [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)].map(|(row, column)| {
        let strained = |by: f64| {
            let mut strain = DMat3::IDENTITY;
            strain.col_mut(column)[row] += by;
            energy(strain)
        };
        (strained(-H) - strained(H)) / (2.0 * H)
    })
}

/// The minimum image of a separation.
pub fn minimum_image(cell: DMat3, separation: DVec3) -> DVec3 {
    separation - cell * (cell.inverse() * separation).round()
}

/// The Coulomb energy and forces by Ewald summation, with a neutralizing background and a Coulomb constant of
/// 1. Pairs within one `molecule` are excluded. Both sums are truncated at 10⁻⁸.
pub fn ewald(
    cell: DMat3,
    points: &[DVec3],
    charges: &[f64],
    molecule: impl Fn(usize) -> usize,
) -> (f64, Vec<DVec3>) {
    let reciprocal = cell.inverse().transpose();
    let volume = cell.determinant();
    let beta = 8.0 * (0..3).map(|axis| reciprocal.col(axis).length()).fold(0.0, f64::max);
    let (net, squares): (f64, f64) =
        (charges.iter().sum(), charges.iter().map(|charge| charge * charge).sum());
    let mut energy = -beta * FRAC_2_SQRT_PI / 2.0 * squares - PI * net * net / (2.0 * volume * beta * beta);
    let mut forces = vec![DVec3::ZERO; points.len()];
    for (i, j) in (0..points.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
        let separation = minimum_image(cell, points[i] - points[j]);
        let r = separation.length();
        let product = charges[i] * charges[j];
        let pair = (libm::erfc(beta * r) - f64::from(molecule(i) == molecule(j))) / r;
        let force =
            separation * product * (pair + beta * FRAC_2_SQRT_PI * (-(beta * r).powi(2)).exp()) / (r * r);
        energy += product * pair;
        forces[i] += force;
        forces[j] -= force;
    }
    let longest = 4.0 * beta / PI;
    let [a, b, c] = [0, 1, 2].map(|axis| (longest * cell.col(axis).length()) as i32);
    for wave in (0..=a)
        .flat_map(|x| (-b..=b).flat_map(move |y| (-c..=c).map(move |z| [x, y, z])))
        .filter(|&wave| wave > [0; 3])
    {
        let m = reciprocal * DVec3::from(wave.map(f64::from));
        if m.length() > longest {
            continue;
        }
        let weight = (-(PI / beta).powi(2) * m.length_squared()).exp() / (PI * volume * m.length_squared());
        let phases: Vec<_> = points.iter().map(|point| (TAU * m.dot(*point)).sin_cos()).collect();
        let (sine, cosine) = phases
            .iter()
            .zip(charges)
            .fold((0.0, 0.0), |sum, (phase, q)| (sum.0 + q * phase.0, sum.1 + q * phase.1));
        energy += weight * (sine * sine + cosine * cosine);
        for ((force, phase), charge) in forces.iter_mut().zip(&phases).zip(charges) {
            *force += m * (2.0 * TAU * weight * charge * (phase.0 * cosine - phase.1 * sine));
        }
    }
    (energy, forces)
}
