//! The same scene on the same back end gives the same bits.

use meniscus_engine::{Frame, Observables, Options, Scene, Simulation};

use crate::rig::{Rig, assert_near, melt, scene};
use crate::{Test, named};

pub const TESTS: [Test; 3] = named![
    threads_and_output_intervals_change_no_bit,
    the_seed_controls_everything,
    simulations_share_a_process
];
pub const ON_GPU: [Test; 2] = named![shared_memory_changes_no_bit, the_gpu_agrees_with_the_cpu];

/// Every kind of stage, on a drop in its vapour with two species.
fn busy_scene() -> Scene {
    let stages = "stage=[
        { minimize = true, steps = 20 },
        { steps = 60, thermostat.langevin = { temperature = [2, 1] } },
        { steps = 60, thermostat.bussi = { temperature = 1.5, time = 0.1 } },
        { minimize = { tolerance = 20 } },
        { steps = 60, dt = 0.004, thermostat.nose_hoover = { temperature = 1, time = 0.1 } },
        { steps = 60 },
    ]";
    let mixture =
        ["species.Kr={ mass = 2, sigma = 1.05, epsilon = 1.3 }", "fill.0.species={ Ar = 2, Kr = 1 }"];
    scene(
        "droplet",
        &[
            stages,
            mixture[0],
            mixture[1],
            "fill.0.region.sphere.radius=11.5",
            "pair.lennard_jones.scheme=force_shifted",
        ],
    )
}

/// Runs to the end, measuring and taking a snapshot after each `every` steps.
pub fn finish(scene: &Scene, options: &Options, every: u64) -> (Observables, Frame) {
    let mut simulation = Simulation::new(scene, options).unwrap();
    loop {
        simulation.advance(every).unwrap();
        let state = (simulation.measure().unwrap(), simulation.snapshot().unwrap());
        if simulation.is_finished() {
            return state;
        }
    }
}

fn threads_and_output_intervals_change_no_bit(rig: &Rig) {
    let plain = finish(&busy_scene(), &rig.options(), u64::MAX);
    for (threads, every) in [(1, 1), (2, 7), (5, u64::MAX)] {
        assert!(
            finish(&busy_scene(), &rig.options().threads(threads), every) == plain,
            "{threads} threads, a report every {every}"
        );
    }
}

fn the_seed_controls_everything(rig: &Rig) {
    let end = |seed| {
        finish(
            &scene(
                "condensation",
                &["fill.0.count=300", "stage=[{ steps = 50, thermostat.langevin.temperature = 1 }]", seed],
            ),
            &rig.options(),
            50,
        )
        .1
    };
    assert!(end("seed=7") == end("seed=7"));
    assert!(end("seed=7").positions().iter().zip(end("seed=8").positions()).all(|(a, b)| a != b));
}

fn simulations_share_a_process(rig: &Rig) {
    let scene = melt(6, &["stage.0.steps=100"]);
    let (mut first, mut second) = (rig.start(&scene), rig.start(&scene));
    let elsewhere = std::thread::spawn(move || second.advance(100).and_then(|_| second.snapshot()));
    first.advance(100).unwrap();
    assert!(first.snapshot().unwrap() == elsewhere.join().unwrap().unwrap());
}

fn shared_memory_changes_no_bit(rig: &Rig) {
    let plain = finish(&busy_scene(), &rig.options(), u64::MAX);
    for lesser in [Rig::CUDA_64_KB, Rig::CUDA_12_KB] {
        assert!(finish(&busy_scene(), &lesser.options(), u64::MAX) == plain, "{}", lesser.name);
    }
}

/// Both back ends draw the same random numbers, so they diverge only as rounding errors grow.
fn the_gpu_agrees_with_the_cpu(rig: &Rig) {
    let [(gpu, _), (cpu, _)] = [rig, &Rig::CPU].map(|rig| finish(&busy_scene(), &rig.options(), u64::MAX));
    assert_eq!(gpu.step(), cpu.step());
    assert_near("kinetic energy", gpu.kinetic() / cpu.kinetic(), 1.0, 1e-4);
    assert_near("potential energy", gpu.potential() / cpu.potential(), 1.0, 1e-4);
}
