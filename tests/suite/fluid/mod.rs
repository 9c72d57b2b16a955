//! The fluid solver. Tests under `large` are the same checks at full size, or for longer.

mod bodies;
mod exact;
mod experiments;
mod files;
mod sources;
mod walls;

use meniscus_engine::{Observables, Scene, Simulation};

use crate::rig::{Rig, scene};
use crate::{Needs, Suite};

pub const G: f64 = 9.81;

pub fn add_to(suite: &mut Suite) {
    let both = &[Rig::CPU, Rig::CUDA];
    for tests in [
        &exact::TESTS[..],
        &experiments::TESTS,
        &walls::TESTS,
        &bodies::TESTS,
        &sources::TESTS,
        &files::TESTS,
    ] {
        suite.add(tests, both, Needs::Nothing);
    }
    suite.add(
        &[&exact::large::TESTS[..], &experiments::large::TESTS, &walls::large::TESTS, &bodies::large::TESTS]
            .concat(),
        both,
        Needs::Patience,
    );
    suite.add(&experiments::WITH_DATA, both, Needs::ReferenceData);
    suite.add(&experiments::large::WITH_DATA, both, Needs::PatienceAndData);
    suite.add(&files::ONCE, &[Rig::CPU], Needs::Nothing);
    suite.add(&files::WITH_DATA, &[Rig::CPU], Needs::ReferenceData);
    suite.add(&sources::ON_A_CARD, &[Rig::CUDA, Rig::CUDA_64_KB, Rig::CUDA_12_KB], Needs::Nothing);
}

/// Water at a spacing, in a box with slip walls, for longer than any test. Overrides say the rest.
pub fn tank(size: &str, spacing: f64, overrides: &[&str]) -> Scene {
    scene(
        &format!(
            "[box]\nsize = {size}\nboundary = 'slip_wall'\n[fluid]\nspacing = {spacing:?}\n[[stage]]\nduration = 1000\n"
        ),
        overrides,
    )
}

/// The override that fills the box to a depth.
pub fn water(depth: f64, dimensions: usize) -> String {
    let (low, high) = ("-99, ".repeat(dimensions - 1), "99, ".repeat(dimensions - 1));
    format!("fill.0.region.box={{ min = [{low}0], max = [{high}{depth}] }}")
}

/// A row at each multiple of `every` from now until `end`.
#[track_caller]
pub fn record(simulation: &mut Simulation, every: f64, end: f64) -> Vec<Observables> {
    let first = (simulation.time() / every + 1e-6).floor() as u64 + 1;
    let row = |k: u64| {
        simulation
            .advance_to(k as f64 * every)
            .and_then(|_| simulation.measure())
            .unwrap_or_else(|error| panic!("{error}"))
    };
    (first..=(end / every + 1e-6) as u64).map(row).collect()
}

/// The period and the share of amplitude lost in one, of the damped sine about a constant that fits best.
pub fn fit_ringing(samples: &[(f64, f64)], guess: f64) -> (f64, f64) {
    let misfit = |period: f64, decay: f64| {
        let basis = |time: f64| {
            let ((sin, cos), envelope) =
                ((std::f64::consts::TAU * time / period).sin_cos(), (-decay * time / period).exp());
            glam::DVec3::new(sin * envelope, cos * envelope, 1.0)
        };
        let (normal, right) =
            samples.iter().fold((glam::DMat3::ZERO, glam::DVec3::ZERO), |(normal, right), &(time, value)| {
                let b = basis(time);
                (normal + glam::DMat3::from_cols(b * b.x, b * b.y, b * b.z), right + b * value)
            });
        -(normal.inverse() * right).dot(right)
    };
    let grid = (-200..=200)
        .flat_map(|i| (-10..150).map(move |j| (guess * (1.0 + 0.001 * f64::from(i)), 0.004 * f64::from(j))));
    let best = grid
        .map(|(period, decay)| (misfit(period, decay), period, decay))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .unwrap();
    (best.1, 1.0 - (-best.2).exp())
}
