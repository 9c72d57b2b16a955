//! Electrostatics: PME against a direct Ewald sum, and the cutoff methods against their formulas.

use std::f64::consts::FRAC_2_SQRT_PI;

use glam::DVec3;

use super::{COULOMB, EQUILIBRATION_STAGE, cell, force_error, reference, unwrapped, water};
use crate::all_pairs::lennard_jones;
use crate::rig::{Rig, RowValues, assert_contains, assert_near, scene};
use crate::{Test, named};

pub const TESTS: [Test; 3] = named![
    a_net_charge_gets_a_neutralizing_background,
    a_tilted_box_of_ions_agrees_with_ewald,
    cutoff_methods_match_their_formulas,
];
pub const ON_EVERY_GPU_SIZE: [Test; 1] = named![pme_meets_its_tolerance_in_water];

const SALT: &str = "
units = 'reduced'
species = { Na.charge = 1, Cl.charge = -1 }
fill = [
    { species = 'Na', lattice = 'fcc', lattice_constant = 2, cells = [4, 4, 4] },
    { species = 'Cl', lattice = 'fcc', lattice_constant = 2, offset = [0.5, 0, 0] },
]
pair.coulomb = { cutoff = 3.1, tolerance = 1e-5 }
stage = [{ steps = 0 }]
";

/// The energy is that of a simple cubic Wigner crystal: Makov and Payne 1995, doi:10.1103/PhysRevB.51.4014.
fn a_net_charge_gets_a_neutralizing_background(rig: &Rig) {
    let mut simulation =
        rig.start(&scene(SALT, &["box.size=7", "fill=[{ species = 'Na', positions = [[1, 2.2, 3.7]] }]"]));
    assert_contains(&simulation.take_warnings().concat(), &["net charge of 1", "background"]);
    let row = simulation.measure().unwrap();
    assert_near("energy", -2.0 * 7.0 * row.potential(), 2.837_297, 1e-4);
    assert_near("pressure", 3.0 * 343.0 * row.get("pressure") / row.potential(), 1.0, 1e-3);
}

/// The PME grid sizes cover every FFT radix, and the last box is so sparse that it wraps around the
/// cell grid.
fn a_tilted_box_of_ions_agrees_with_ewald(rig: &Rig) {
    for (size, cutoff, tolerance) in
        [("[7, 8.2, 9.6]", 3.0, 1e-6), ("[8.8, 7.3, 8]", 2.6, 1e-4), ("[60, 50, 70]", 2.5, 1e-3)]
    {
        let overrides = [
            &*format!(
                "box={{ size = {size}, origin = [-3, 1, 40], tilt = {{ xy = 2, xz = -1, yz = 1.5 }} }}"
            ),
            &format!("pair.coulomb={{ cutoff = {cutoff}, tolerance = {tolerance} }}"),
            "fill=[{ species = { Na = 4, Cl = 3 }, lattice = 'random', count = 70, min_distance = 0.8, region.sphere = { center = [1, 5, 44], radius = 6 } }]",
        ];
        let mut simulation = rig.start(&scene(SALT, &overrides));
        let (frame, row) = (simulation.snapshot().unwrap(), simulation.measure().unwrap());
        let points = unwrapped(&frame);
        let cell = cell(&frame);
        let charges: Vec<_> = frame.species().iter().map(|&species| 1.0 - 2.0 * f64::from(species)).collect();
        let (energy, forces) = reference::ewald(cell, &points, &charges, |id| id);
        // This is the bound that the manual gives for ions, and 10⁻⁵ for rounding.
        let allowed = 1e-5 + 50.0 * tolerance / (cutoff * cutoff);
        let typical = (forces.iter().map(|force| force.length_squared()).sum::<f64>() / 70.0).sqrt();
        assert_near("forces", force_error(&frame, &forces) * typical, 0.0, allowed);
        assert_near("energy per ion", (row.potential() - energy) / 70.0, 0.0, allowed / 3.0);
        let strained = |strain: glam::DMat3| points.iter().map(|point| strain * point).collect::<Vec<_>>();
        let virial = reference::virial(|strain| {
            reference::ewald(strain * cell, &strained(strain), &charges, |id| id).0
        });
        for (found, expected) in row.pressure_tensor().unwrap().into_iter().zip(virial) {
            assert_near("virial per ion", (found * cell.determinant() - expected) / 70.0, 0.0, allowed);
        }
    }
}

fn water_charges(atoms: usize) -> Vec<f64> {
    [-0.8476, 0.4238, 0.4238].repeat(atoms / 3)
}

/// The Lennard-Jones energy of two SPC/E oxygens.
fn dispersion(r: f64) -> f64 {
    lennard_jones(0.316_555_789, 0.650_169_6, r)
}

fn pme_meets_its_tolerance_in_water(rig: &Rig) {
    for tolerance in [5e-3, 5e-4, 2e-5] {
        let mut simulation =
            rig.start(&water(&[EQUILIBRATION_STAGE], &[&format!("pair.coulomb.tolerance={tolerance}")]));
        simulation.advance(200).unwrap();
        let frame = simulation.snapshot().unwrap();
        let points = unwrapped(&frame);
        let cell = cell(&frame);
        let mut forces = reference::ewald(cell, &points, &water_charges(648), |id| id / 3).1;
        forces.iter_mut().for_each(|force| *force *= COULOMB);
        for (i, j) in
            (0..648).step_by(3).flat_map(|i| (0..648).step_by(3).map(move |j| (i, j))).filter(|(i, j)| i != j)
        {
            let separation = reference::minimum_image(cell, points[i] - points[j]);
            let r = separation.length();
            forces[i] +=
                separation / r * f64::from(r < 0.9) * (dispersion(r - 1e-7) - dispersion(r + 1e-7)) / 2e-7;
        }
        assert_near("error over tolerance", force_error(&frame, &forces) / tolerance, 0.5, 0.5);
        let net: DVec3 = frame.forces().iter().map(|&force| DVec3::from(force)).sum();
        assert_near("net force, against about 1,000 on an atom", net.length(), 0.0, 0.1);
    }
}

/// Damped shifted force and reaction field both subtract a smooth function from 1/r. That function also
/// applies to excluded pairs and to each atom with itself.
fn cutoff_methods_match_their_formulas(rig: &Rig) {
    let alpha = 2.0;
    let damped = |r: f64| libm::erfc(2.0 * r) / r;
    let slope = damped(1.0) + alpha * FRAC_2_SQRT_PI * (-alpha * alpha).exp();
    let shifted = |r: f64| 1.0 / r - damped(r) + damped(1.0) - slope * (r - 1.0);
    let methods: [(_, &dyn Fn(f64) -> f64); 2] = [
        ("pair.coulomb.alpha=0.2 /Å", &shifted),
        ("pair.coulomb.method=reaction_field", &|r| 1.5 - r * r / 2.0),
    ];
    for (method, subtracted) in methods {
        let mut simulation =
            rig.start(&scene("water-droplet", &[method, "fill.0.region.sphere.radius=0.7 nm"]));
        simulation.advance(300).unwrap();
        let frame = simulation.snapshot().unwrap();
        let points = unwrapped(&frame);
        let charges = water_charges(frame.positions().len());
        let pair = |points: &[DVec3], i: usize, j: usize| {
            let r = points[i].distance(points[j]).max(1e-7);
            let is_apart = f64::from(i / 3 != j / 3);
            let near = if i % 3 + j % 3 == 0 { is_apart * (dispersion(r) - dispersion(1.0)) } else { 0.0 };
            f64::from(r < 1.0)
                * (near + COULOMB * charges[i] * charges[j] * (is_apart / r - subtracted(r)))
                * if i == j { 0.5 } else { 1.0 }
        };
        let energy = |points: &[DVec3]| {
            (0..points.len()).flat_map(|i| (0..=i).map(move |j| pair(points, i, j))).sum::<f64>()
        };
        assert_near("energy", simulation.measure().unwrap().potential() / energy(&points), 1.0, 2e-5);
        assert_near("forces", force_error(&frame, &reference::forces(&points, energy)), 0.0, 5e-5);
    }
}
