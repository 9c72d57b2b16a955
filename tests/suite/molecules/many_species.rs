//! Systems with hundreds of species, against a sum over all pairs.

use glam::DVec3;

use super::{cell, force_error, reference};
use crate::all_pairs::lennard_jones;
use crate::rig::{Rig, TestDir, assert_contains, assert_near, scene};
use crate::{Test, named};

pub const TESTS: [Test; 2] = named![forces_match_all_pairs, they_are_analyzed_written_and_resumed];

const SPECIES: usize = 300;
/// This species is frozen. Its kind has the bits that mark a removed particle in a fluid.
const FROZEN: usize = 127;

fn sigma(species: usize) -> f64 {
    0.8 + 0.2 * (species * 7 % 31) as f64 / 31.0
}

fn epsilon(species: usize) -> f64 {
    0.5 + (species * 11 % 53) as f64 / 53.0
}

/// Consecutive species have opposite charges, so the system is neutral.
fn charge(species: usize) -> f64 {
    (0.1 + (species / 2) as f64 / 170.0) * if species.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// One atom of each species, placed at random.
fn mixture(coulomb: &str) -> String {
    let each = |line: &dyn Fn(usize) -> String| (0..SPECIES).map(line).collect::<Vec<_>>();
    let species = each(&|k| {
        let (sigma, epsilon, charge) = (sigma(k), epsilon(k), charge(k));
        let rest = format!("mass = {}, frozen = {}", 1 + k % 3, k == FROZEN);
        format!("species.T{k} = {{ sigma = {sigma}, epsilon = {epsilon}, charge = {charge}, {rest} }}")
    });
    format!(
        "units = 'reduced'\nbox.size = [8, 8, 8]\n{}\npair.lennard_jones.cutoff = 3\npair.coulomb = {coulomb}
fill = [{{ species = {{ {} }}, lattice = 'random', count = {SPECIES}, temperature = 1 }}]
stage = [{{ steps = 100, dt = 0.002, thermostat.bussi.temperature = 1 }}]\n",
        species.join("\n"),
        each(&|k| format!("T{k} = 1")).join(", ")
    )
}

/// PME has its default force error of about 5 × 10⁻⁴ in one case. The others leave only the rounding of
/// single precision.
fn forces_match_all_pairs(rig: &Rig) {
    const FIELD: &str = "{ method = 'reaction_field', dielectric = 20 }";
    let pme = [("{ method = 'pme' }", 5e-4), ("{ method = 'pme', tolerance = 1e-6 }", 1e-5)];
    for (coulomb, tolerance) in [("false", 1e-5), (FIELD, 1e-5)].into_iter().chain(pme) {
        let mut simulation = rig.start(&scene(&mixture(coulomb), &[]));
        simulation.advance(100).unwrap();
        let frame = simulation.snapshot().unwrap();
        let points: Vec<DVec3> = frame.positions().iter().map(|&point| point.into()).collect();
        let number = |&species: &u32| frame.species_names()[species as usize][1..].parse().unwrap();
        let species: Vec<usize> = frame.species().iter().map(number).collect();
        let charges: Vec<_> = species.iter().map(|&own| charge(own)).collect();
        let mut forces = match coulomb {
            "false" | FIELD => vec![DVec3::ZERO; SPECIES],
            _ => reference::ewald(cell(&frame), &points, &charges, |id| id).1,
        };
        let mut lj = 0.0;
        for (i, j) in (0..SPECIES).flat_map(|i| (0..i).map(move |j| (i, j))) {
            let separation = reference::minimum_image(cell(&frame), points[i] - points[j]);
            let r = separation.length();
            if r >= 3.0 {
                continue;
            }
            let (a, b) = (species[i], species[j]);
            let pair = |r| lennard_jones((sigma(a) + sigma(b)) / 2.0, (epsilon(a) * epsilon(b)).sqrt(), r);
            let field =
                f64::from(coulomb == FIELD) * charges[i] * charges[j] * (r.powi(-2) - 38.0 / 41.0 * r / 27.0);
            let force = separation / r * (field + (pair(r - 1e-6) - pair(r + 1e-6)) / 2e-6);
            forces[i] += force;
            forces[j] -= force;
            lj += pair(r);
        }
        assert_near(coulomb, force_error(&frame, &forces), 0.0, tolerance);
        assert_near("lj", simulation.measure().unwrap().energy("lj").unwrap() / lj, 1.0, 1e-5);
    }
}

fn they_are_analyzed_written_and_resumed(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("mixture.toml", mixture("{ method = 'pme' }"));
    // With a range that covers any pair of them, three atoms form one cluster.
    let clusters =
        "stage.0.analysis.clusters={ species = ['T1', 'T70', 'T299'], distance = 3.9, every = 50 }";
    let close = "fill=[{ species = 'T1', positions = [[1, 1, 1]] }, { species = 'T70', positions = [[1, 1, 3]] }, \
                 { species = 'T299', positions = [[1, 3, 1]] }, { species = 'T43', positions = [[3, 1, 1], [3, 3, 1]] }]";
    dir.run(rig, "mixture.toml", "few", &[close, clusters]).expect_status(0);
    assert_eq!(dir.json("few/summary.json")["averages"][0]["analysis"]["largest_cluster"]["mean"], 3.0);

    dir.run(rig, "mixture.toml", "whole", &[]).expect_status(0);
    dir.run(rig, "mixture.toml", "parts", &["stage.0.steps=40"]).expect_status(0);
    dir.resume(rig, "parts", &["stage.0.steps=100"]).expect_status(0);
    assert_eq!(dir.read("whole/final.xyz"), dir.read("parts/final.xyz"));
    assert_contains(&dir.read("whole/final.xyz"), &["\nT127 ", "\nT256 ", "\nT299 "]);
}
