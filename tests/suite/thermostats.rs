//! Thermostats against the canonical distribution, in which the kinetic energy of f degrees of
//! freedom has a mean of f kT / 2 and a variance of f (kT)² / 2.

use glam::DVec3;
use meniscus_engine::{Scene, Simulation};

use crate::rig::{Rig, RowValues, assert_near, mean, mean_and_variance, melt, rows, scene};
use crate::{Test, named};

pub const TESTS: [Test; 6] = named![
    ten_atoms_have_the_right_degrees_of_freedom,
    a_cold_start_warms_up_without_center_of_mass_motion,
    a_global_thermostat_keeps_center_of_mass_motion,
    center_of_mass_motion_is_removed_after_langevin,
    temperature_ramps_are_linear,
    coupling_times_are_those_of_the_scene,
];

const ALL: [&str; 3] = ["langevin", "bussi", "nose_hoover"];

fn stage(name: &str, steps: u32, temperature: &str, time: f64) -> String {
    format!(
        "{{ steps = {steps}, dt = 0.005, thermostat.{name} = {{ temperature = {temperature}, time = {time} }} }}"
    )
}

/// `tolerances` are relative, for the mean and the variance.
fn assert_canonical(rig: &Rig, scene: &Scene, what: &str, dof: f64, tolerances: [f64; 2]) {
    let mut simulation = rig.start(scene);
    simulation.advance(2000).unwrap();
    let rows = rows(&mut simulation, 20);
    let (mean, variance) = mean_and_variance(rows.iter().map(|row| row.kinetic()));
    assert_near(
        &format!("{what}, printed freedom"),
        2.0 * rows[0].kinetic() / rows[0].get("temperature"),
        dof,
        1e-3,
    );
    assert_near(&format!("{what}, mean"), mean / (dof * 1.2 / 2.0), 1.0, tolerances[0]);
    assert_near(&format!("{what}, variance"), variance / (dof * 1.2 * 1.2 / 2.0), 1.0, tolerances[1]);
}

fn ten_atoms_have_the_right_degrees_of_freedom(rig: &Rig) {
    let frozen = "fill.1={ lattice = 'random', count = 2, frozen = true }";
    for (name, more, dof) in [
        ("langevin", "seed=1", 30.0),
        ("bussi", "seed=1", 27.0),
        ("nose_hoover", "seed=1", 27.0),
        ("bussi", frozen, 30.0),
        ("nose_hoover", frozen, 30.0),
        ("bussi", "box.boundary={ z = 'wall' }", 28.0),
        ("bussi", "box.size=[5, 5]", 18.0),
    ] {
        let stage = format!("stage=[{}]", stage(name, 300_000, "1.2", 0.1));
        let scene = scene("condensation", &["box.size=5", "fill.0.count=10", &stage, more]);
        // Some 8,000 independent rows: four standard errors. One degree of freedom is 3% or more of the mean.
        assert_canonical(rig, &scene, &format!("{name} with {more}"), dof, [0.015, 0.08]);
    }
}

fn drift(simulation: &mut Simulation) -> DVec3 {
    let frame = simulation.snapshot().unwrap();
    frame.velocities().iter().map(|&velocity| DVec3::from(velocity)).sum::<DVec3>()
        / frame.velocities().len() as f64
}

fn a_cold_start_warms_up_without_center_of_mass_motion(rig: &Rig) {
    for name in ["bussi", "nose_hoover"] {
        let mut simulation = rig.start(&melt(
            4,
            &["fill.0.temperature=0", &format!("stage=[{}]", stage(name, 12_000, "1", 0.2))],
        ));
        assert_eq!(simulation.measure().unwrap().kinetic(), 0.0);
        simulation.advance(2000).unwrap();
        assert_near(
            name,
            mean(rows(&mut simulation, 20).iter().map(|row| row.get("temperature"))),
            1.0,
            0.02,
        );
        assert_near("drift", drift(&mut simulation).length(), 0.0, 1e-5);
    }
}

fn a_global_thermostat_keeps_center_of_mass_motion(rig: &Rig) {
    for name in ["bussi", "nose_hoover"] {
        let mut simulation = rig.start(&melt(
            4,
            &["fill.0.velocity=[2, 0, 0]", &format!("stage=[{}]", stage(name, 8000, "2", 0.2))],
        ));
        assert_near("temperature at the start", simulation.measure().unwrap().get("temperature"), 1.44, 1e-6);
        simulation.advance(2000).unwrap();
        assert_near(
            name,
            mean(rows(&mut simulation, 20).iter().map(|row| row.get("temperature"))),
            2.0,
            0.05,
        );
        assert_near("drift", drift(&mut simulation).x, 2.0, 1e-4);
    }
}

fn center_of_mass_motion_is_removed_after_langevin(rig: &Rig) {
    let mut simulation =
        rig.start(&melt(4, &[&format!("stage=[{}, {{ steps = 10 }}]", stage("langevin", 500, "1", 0.2))]));
    simulation.advance(500).unwrap();
    assert!(drift(&mut simulation).length() > 0.01);
    simulation.advance(10).unwrap();
    assert_near("drift", drift(&mut simulation).length(), 0.0, 1e-6);
}

fn temperature_ramps_are_linear(rig: &Rig) {
    for name in ALL {
        let stages =
            format!("stage=[{}, {}]", stage(name, 500, "1", 0.05), stage(name, 4000, "[1, 3]", 0.05));
        let mut simulation = rig.start(&melt(6, &[&stages]));
        simulation.advance(500).unwrap();
        for (quarter, rows) in rows(&mut simulation, 10).chunks(100).enumerate() {
            let target = 1.25 + 0.5 * quarter as f64;
            assert_near(name, mean(rows.iter().map(|row| row.get("temperature"))), target, 0.025 * target);
        }
    }
}

/// In an ideal gas, Langevin's time is that of the velocity's decay, and Bussi's that of the energy's.
fn coupling_times_are_those_of_the_scene(rig: &Rig) {
    for (name, left) in [("langevin", (-2.0f64).exp()), ("bussi", (-1.0f64).exp())] {
        let mut simulation =
            rig.start(&melt(4, &["species.A.epsilon=0", &format!("stage=[{}]", stage(name, 100, "0", 0.5))]));
        assert_near(name, rows(&mut simulation, 100)[0].get("temperature") / 1.44 / left, 1.0, 0.005);
    }
}
