//! Bonded terms, electrostatics and constraints.

mod bonded;
mod constraints;
mod electrostatics;
mod energy_terms;
mod files;
mod linear;
mod many_species;
mod packing;
pub mod reference;
mod runs;
mod slabs;
mod water;

use glam::{DMat3, DVec3};
use meniscus_engine::{Frame, Scene};

use crate::rig::{Rig, scene};
use crate::{Needs, Suite};

pub fn add_to(suite: &mut Suite) {
    let both = &[Rig::CPU, Rig::CUDA];
    suite.add(
        &electrostatics::ON_EVERY_GPU_SIZE,
        &[Rig::CPU, Rig::CUDA, Rig::CUDA_64_KB, Rig::CUDA_12_KB],
        Needs::Nothing,
    );
    for tests in
        [&bonded::TESTS[..], &electrostatics::TESTS, &constraints::TESTS, &runs::TESTS, &files::TESTS]
    {
        suite.add(tests, both, Needs::Nothing);
    }
    for tests in
        [&slabs::TESTS[..], &linear::TESTS, &packing::TESTS, &energy_terms::TESTS, &many_species::TESTS]
    {
        suite.add(tests, both, Needs::Nothing);
    }
    suite.add(&files::ONCE, &[Rig::CPU], Needs::Nothing);
    suite.add(&runs::ON_GPU, &[Rig::CUDA], Needs::Nothing);
    suite.add(&water::WITH_DATA, both, Needs::ReferenceData);
}

/// Boltzmann's constant in kJ/mol/K, and Coulomb's constant in kJ/mol nm/e².
pub const BOLTZMANN: f64 = 0.008_314_462_618;
const COULOMB: f64 = 138.935_457_6;
/// A bar, in kJ/mol/nm³.
pub const BAR: f64 = 0.060_221_407_6;

/// A strongly damped first stage. It removes the heat released as the randomly oriented molecules relax.
const EQUILIBRATION_STAGE: &str =
    "{ steps = 600, dt = '2 fs', thermostat.langevin = { temperature = '300 K', time = '0.1 ps' } }";

/// The `water` scene with 216 molecules, the fewest that a cutoff of 0.9 nm allows.
fn water(stages: &[&str], overrides: &[&str]) -> Scene {
    let stages = format!("stage=[{}]", stages.join(", "));
    scene("water", &[&["fill.0.cells=[6, 6, 6]", &stages], overrides].concat())
}

pub fn cell(frame: &Frame) -> DMat3 {
    DMat3::from_cols_array_2d(&frame.cell().unwrap_or_default())
}

pub fn unwrapped(frame: &Frame) -> Vec<DVec3> {
    let each = frame.positions().iter().zip(frame.images());
    each.map(|(&point, image)| DVec3::from(point) + cell(frame) * DVec3::from(image.map(f64::from))).collect()
}

/// The RMS error of the forces, relative to the RMS force.
pub fn force_error(frame: &Frame, expected: &[DVec3]) -> f64 {
    assert_eq!(frame.forces().len(), expected.len());
    let error: f64 =
        frame.forces().iter().zip(expected).map(|(&found, force)| force.distance_squared(found.into())).sum();
    (error / expected.iter().map(|force| force.length_squared()).sum::<f64>()).sqrt()
}
