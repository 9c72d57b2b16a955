//! The SPH solver. Tests under `large` are the same checks at full size, or for longer.

mod bodies;
mod contacts;
mod experiments;
mod files;
mod flexibles;
mod gauges;
mod joints;
mod openings;
mod reference;
mod regions;
mod set_state;
mod sources;
mod thin_walls;
mod walls;

use meniscus_engine::{Observables, Scene, Simulation};
pub use meniscus_validation::filled_to as water;

use crate::rig::{Rig, scene};
use crate::{Needs, Suite};

pub const G: f64 = 9.81;

pub fn add_to(suite: &mut Suite) {
    for tests in [
        &walls::TESTS[..],
        &thin_walls::TESTS,
        &bodies::TESTS,
        &contacts::TESTS,
        &joints::TESTS,
        &flexibles::TESTS,
        &regions::TESTS,
        &sources::TESTS,
        &openings::TESTS,
        &gauges::TESTS,
        &files::TESTS,
        &set_state::TESTS,
    ] {
        suite.add(tests, &Rig::ALL, Needs::Nothing);
    }
    suite.add(&[&walls::large::TESTS[..], &bodies::large::TESTS].concat(), &Rig::ALL, Needs::LongRun);
    suite.add(&experiments::WITH_DATA, &Rig::ALL, Needs::ReferenceData);
    suite.add(&experiments::large::WITH_DATA, &Rig::ALL, Needs::LongRunAndData);
    suite.add(&reference::TESTS, &[Rig::CPU, Rig::CUDA, Rig::CUDA_12_KB, Rig::WGPU], Needs::Nothing);
    suite.add(&openings::ONCE, &[Rig::CPU], Needs::Nothing);
    suite.add(&files::ONCE, &[Rig::CPU], Needs::Nothing);
    suite.add(&files::WITH_DATA, &[Rig::CPU], Needs::ReferenceData);
    suite.add(&sources::ON_GPU, &[Rig::CUDA, Rig::CUDA_64_KB, Rig::CUDA_12_KB, Rig::WGPU], Needs::Nothing);
}

/// An SPH scene in a box with free-slip walls, whose one stage outlasts any test. The overrides add the rest.
pub fn tank(size: &str, spacing: f64, overrides: &[&str]) -> Scene {
    scene(
        &format!(
            "[box]\nsize = {size}\nboundary = 'slip_wall'\n[fluid]\nspacing = {spacing:?}\n[[stage]]\nduration = 1000\n"
        ),
        overrides,
    )
}

/// The same without a fluid.
pub fn dry(size: &str, overrides: &[&str]) -> Scene {
    scene(&format!("box.size = {size}\nstage = [{{ duration = 1000 }}]\n"), overrides)
}

/// Advances to `time`, and measures.
#[track_caller]
pub fn at(simulation: &mut Simulation, time: f64) -> Observables {
    simulation.advance_to(time).and_then(|_| simulation.measure()).unwrap_or_else(|error| panic!("{error}"))
}

/// Measures at each multiple of `every` from now until `end`.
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
