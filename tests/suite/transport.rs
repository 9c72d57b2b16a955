//! Diffusion and viscosity: correct for any selection of atoms, and empty where the run is too short to tell.

use crate::analysis::result;
use crate::checkpoints::assert_same_results;
use crate::rig::{Rig, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 6] = named![
    a_few_tracers_diffuse_as_the_rest,
    diffusion_excludes_confined_axes_and_mean_flow,
    a_ballistic_gas_has_no_diffusion_coefficient,
    viscosity_is_read_on_its_plateau,
    a_slow_liquid_has_no_viscosity_before_its_plateau,
    transport_analyses_refuse_default_langevin_friction,
];

/// Species T is species A under another name.
const TRACERS: &str = "
units = 'reduced'
seed = 1
box.size = 6
species.A = { sigma = 1, epsilon = 1 }
species.T = { sigma = 1, epsilon = 1 }
pair.lennard_jones.cutoff = 2.5
output.every = 1000
fill = [
    { species = 'T', lattice = 'random', count = 2, temperature = 1.5, velocity = [3, 0, 0] },
    { species = 'A', lattice = 'random', count = 125, temperature = 1.5, velocity = [3, 0, 0] },
]
[[stage]]
steps = 2000
thermostat.bussi.temperature = 1.5
[[stage]]
steps = 100000
thermostat.bussi = { temperature = 1.5, time = 5 }
analysis.diffusion = { species = 'A', window = 500 }
analysis.tracers.diffusion = { species = 'T', window = 400 }
";

fn a_few_tracers_diffuse_as_the_rest(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("tracers.toml", TRACERS);
    dir.run(rig, "tracers.toml", "out", &[]).expect_status(0);
    let [all, _] = result(&dir, "out", 1, "diffusion");
    let [tracers, error] = result(&dir, "out", 1, "tracers.diffusion");
    assert!(error < 0.08 * all, "{error}");
    // Measured from their own center of mass, two atoms would seem to diffuse half as fast.
    assert_near("tracers over the rest", tracers / all, 1.0, 0.2);
    assert_eq!([dir.table("out/msd-1.csv").len(), dir.table("out/msd-tracers-1.csv").len()], [50, 50]);

    let more = ["stage.1.analysis.viscosity.window=40", "stage.1.steps=3000"];
    dir.run(rig, "tracers.toml", "whole", &more).expect_status(0);
    dir.run(rig, "tracers.toml", "parts", &[more[0], "stage.1.steps=1234"]).expect_status(0);
    dir.resume(rig, "parts", &[more[1]]).expect_status(0);
    assert_same_results(&dir, ["whole", "parts"]);
}

/// Free atoms under a friction have D = kT τ / m.
fn diffusion_excludes_confined_axes_and_mean_flow(rig: &Rig) {
    let overrides = [
        "box={ size = [20, 20, 3], boundary.z = 'wall' }",
        "gravity=[2, 0, 0]",
        "species.A.epsilon=0",
        "wall={ sigma = 1, epsilon = 1, attraction = 0 }",
        "fill=[{ lattice = 'random', count = 500, temperature = 1 }]",
        "stage=[{ steps = 16000, thermostat.langevin = { temperature = 1, time = 0.1 }, analysis.diffusion.window = 800 }]",
    ];
    let dir = TestDir::new();
    dir.run(rig, "melt", "out", &overrides).expect_status(0);
    // The standard error is 1.3%.
    assert_near("diffusion", result(&dir, "out", 0, "diffusion")[0], 0.1, 0.005);
}

fn a_ballistic_gas_has_no_diffusion_coefficient(rig: &Rig) {
    let dir = TestDir::new();
    let stage = "stage=[{ steps = 20000, analysis.diffusion = true }]";
    let reply = dir
        .run(rig, "melt", "out", &["fill.0.cells=[3, 3, 3]", "fill.0.density=0.005", stage])
        .expect_status(0);
    assert_contains(&reply.stderr, &["`diffusion` has no value", "lengthen `window`"]);
    assert!(dir.json("out/summary.json")["averages"][0]["analysis"]["diffusion"]["mean"].is_null());

    // The mean squared displacement of one heavy atom is too noisy to show whether it is linear.
    let overrides = [
        "box.size=12.6",
        "species.B={ sigma = 1, epsilon = 1, mass = 10 }",
        "fill=[{ species = 'B', lattice = 'random', count = 1 }, { species = 'A', lattice = 'random', count = 99 }]",
        "stage=[{ steps = 10000, thermostat.langevin.temperature = 2 }, { steps = 40000, analysis.diffusion.species = 'B' }]",
    ];
    for seed in ["seed=1", "seed=2", "seed=3"] {
        dir.run(rig, "melt", seed, &[&overrides[..], &[seed]].concat()).expect_status(0);
        assert!(result(&dir, seed, 1, "diffusion")[0].is_nan(), "{seed}");
    }
}

/// Under Langevin friction the stress of free atoms decays as exp(−2t/τ), so that η = n kT τ / 2.
/// τ is four times the correlator's finest window, and the integral to that window's end is only 39% of η.
fn viscosity_is_read_on_its_plateau(rig: &Rig) {
    let overrides = [
        "fill.0.cells=[2, 2, 2]",
        "fill.0.density=0.1",
        "species.A.epsilon=0",
        "output.every=10000",
        "stage=[{ steps = 100000, dt = 0.05, thermostat.langevin = { temperature = 1, time = 4 }, analysis.viscosity = { every = 4, window = 20 } }]",
    ];
    let dir = TestDir::new();
    dir.run(rig, "melt", "out", &overrides).expect_status(0);
    let [viscosity, error] = result(&dir, "out", 0, "viscosity");
    assert!(error < 0.02, "{error}");
    assert_near("viscosity", viscosity, 0.2, 0.035);
}

/// The Kob–Andersen mixture at 0.6 has a viscosity of about 100, of which the first 600 steps hold a third.
fn a_slow_liquid_has_no_viscosity_before_its_plateau(rig: &Rig) {
    let overrides = [
        "species.B={ sigma = 0.88, epsilon = 0.5 }",
        "pair.lennard_jones.between={ A.B = { sigma = 0.8, epsilon = 1.5, cutoff = 2.0 }, B.B.cutoff = 2.2 }",
        "fill=[{ species = { A = 0.8, B = 0.2 }, lattice = 'simple_cubic', density = 1.2, cells = [6, 6, 6], temperature = 3 }]",
        "stage=[{ steps = 3000, dt = 0.003, thermostat.bussi.temperature = 3 }, { steps = 10000, dt = 0.005, thermostat.bussi.temperature = 0.6 },
                { steps = 15000, thermostat.bussi = { temperature = 0.6, time = 10 }, analysis.viscosity = true }]",
    ];
    let dir = TestDir::new();
    assert_contains(
        &dir.run(rig, "melt", "out", &overrides).expect_status(0).stderr,
        &["`viscosity` has no value", "no plateau"],
    );
    assert!(result(&dir, "out", 2, "viscosity")[0].is_nan());
    assert!(dir.table("out/viscosity-2.csv").last().unwrap()[0] > 5.0);
}

fn transport_analyses_refuse_default_langevin_friction(rig: &Rig) {
    let dir = TestDir::new();
    dir.run(rig, "melt", "first", &["fill.0.cells=[4, 4, 4]", "stage.0.steps=10"]).expect_status(0);
    for kind in ["diffusion", "viscosity"] {
        let stage = format!(
            "stage.1={{ steps = 10, thermostat.langevin.temperature = 1, analysis.mine.{kind} = true }}"
        );
        for reply in [dir.run(rig, "melt", "out", &[&stage]), dir.resume(rig, "first", &[&stage])] {
            assert_contains(&reply.expect_status(2).stderr, &["Langevin", kind, "bussi", "`time`"]);
        }
    }
}
