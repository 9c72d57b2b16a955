//! Restraints, pulling, the electric field and umbrella sampling, each against its theory.

use glam::DVec3;

use super::{starting_energy, terms, toy, toy_folder};
use crate::molecules::unwrapped;
use crate::rig::{Rig, RowValues, TestDir, assert_contains, assert_near, mean, rows, scene};
use crate::{Test, named};

pub const TESTS: [Test; 5] = named![
    a_position_restraint_holds_until_a_stage_releases_it,
    a_topology_brings_its_own_position_restraints,
    the_work_of_a_moving_spring_is_the_energy_gained,
    an_electric_field_accelerates_charges,
    an_umbrella_sweep_recovers_the_potential,
];

/// Three atoms that do not interact. The first two, of masses 1 and 3, have their center of mass at x =
/// −4.25, across the box's side from the third.
const FREE_ATOMS: &str = "units = 'reduced'
    box = { size = 10, origin = [-5, -5, -5] }
    species = { A = { sigma = 1, epsilon = 0 }, B = { sigma = 1, epsilon = 0, mass = 3 } }
    pair.lennard_jones.cutoff = 1
    fill = [
        { species = 'A', positions = [[-4.7, 0, 0]], velocity = [0, 2, 0] },
        { species = 'B', positions = [[-4.1, 0, 0], [4.25, 0, 0]] },
    ]";

fn a_position_restraint_holds_until_a_stage_releases_it(rig: &Rig) {
    let overrides = [
        "restraint.held={ atoms = 'species A', k = 4 }",
        "stage=[{ steps = 1000, dt = 0.001 }, { steps = 1000, restraint.held = false }]",
    ];
    let mut simulation = rig.start(&scene(FREE_ATOMS, &overrides));
    // The force at the step between the stages is already that of the second, for both of its half kicks.
    for expected in [2f64.sin(), 1.002 * 2f64.sin() + 2.0 * 2f64.cos()] {
        simulation.advance(1000).unwrap();
        let found = unwrapped(&simulation.snapshot().unwrap())[0];
        assert_near("position", found.distance(DVec3::new(-4.7, expected, 0.0)), 0.0, 1e-4);
    }
}

/// The toy's α carbons have the spring constants 1000, 500 and 0 along x, y and z.
fn a_topology_brings_its_own_position_restraints(rig: &Rig) {
    let dir = toy_folder();
    let mut simulation = rig.start(&toy(&dir, &["import.define=POSRES", "output.energy_terms=true"]));
    let moved: Vec<[f64; 3]> = unwrapped(&simulation.snapshot().unwrap())
        .iter()
        .map(|point| (point + DVec3::new(0.1, 0.2, 0.3)).into())
        .collect();
    simulation.set_positions(&moved).unwrap();
    assert_near(
        "energy",
        simulation.measure().unwrap().energy("restraint").unwrap(),
        2.0 * (5.0 + 10.0),
        1e-3,
    );
}

fn the_work_of_a_moving_spring_is_the_energy_gained(rig: &Rig) {
    for (along, distance) in [("", 1.5), (", along = 'x'", -1.5)] {
        let spring =
            format!("restraint.pull={{ between = ['index 0 1', 'index 2'], k = 10, length = 1{along} }}");
        let scene =
            scene(FREE_ATOMS, &[&spring, "stage=[{ steps = 2000, dt = 0.001, restraint.pull.move_to = 2 }]"]);
        assert_near(
            "energy",
            terms(&starting_energy(rig, &scene), "restraint"),
            5.0 * (distance - 1.0f64).powi(2),
            1e-4,
        );
        let mut simulation = rig.start(&scene);
        let first = simulation.measure().unwrap();
        assert_near("distance", first.get("pull.distance"), distance, 1e-5);
        assert_near("force", first.get("pull.force"), 10.0 * (1.0 - distance), 1e-4);
        let rows = rows(&mut simulation, 250);
        assert!(rows.iter().any(|row| row.get("pull.work").abs() > 0.3));
        rows.iter().for_each(|row| {
            assert_near("work", row.get("pull.work"), row.get("total") - first.get("total"), 0.02)
        });
    }
}

/// One volt per nanometer pulls on an elementary charge with 96.485 kJ/mol/nm.
fn an_electric_field_accelerates_charges(rig: &Rig) {
    let text = "box.size = '4 nm'
        electric_field = [0, 0, '0.5 V/nm']
        species.Na = { mass = '23 u', sigma = '0.3 nm', epsilon = '0 kJ/mol', charge = 1 }
        species.Cl = { mass = '46 u', sigma = '0.3 nm', epsilon = '0 kJ/mol', charge = -1 }
        pair = { lennard_jones.cutoff = '0.9 nm', coulomb = { method = 'reaction_field', cutoff = '0.9 nm' } }
        fill = [{ species = 'Na', positions = [['1 nm', '1 nm', '1 nm']] }, { species = 'Cl', positions = [['3 nm', '3 nm', '1 nm']] }]
        stage = [{ steps = 500, dt = '2 fs' }]";
    let mut simulation = rig.start(&scene(text, &[]));
    simulation.advance(500).unwrap();
    let frame = simulation.snapshot().unwrap();
    assert_near("the cation", frame.velocities()[0][2], 48.2427 / 23.0, 1e-3);
    assert_near("the anion", frame.velocities()[1][2], -48.2427 / 46.0, 1e-3);
}

/// The potential of mean force of two lone atoms is their potential.
fn an_umbrella_sweep_recovers_the_potential(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("windows.toml", "units = 'reduced'
        box.size = 8
        species.A = { sigma = 1, epsilon = 2 }
        pair.lennard_jones = { cutoff = 3, scheme = 'truncated' }
        fill = [{ species = 'A', positions = [[1, 1, 1], [2.5, 1, 1]], temperature = 1 }]
        restraint.window = { between = ['index 0', 'index 1'], k = 30 }
        output.every = 10000
        stage = [
            { steps = 1000, dt = 0.01, thermostat.langevin = { temperature = 1, time = 0.2 } },
            { steps = 40000, thermostat.langevin = { temperature = 1, time = 0.2 }, analysis.umbrella.every = 10 },
        ]
        sweep.'restraint.window.length' = [1.1, 1.4, 1.7, 2.0]");
    dir.meniscus(&rig.command(&["sweep", "windows.toml", "--out", "out"], &[])).expect_status(0);
    let mut profile = dir.table("out/free-energy.csv");
    profile.retain(|row| (1.05..2.1).contains(&row[0]));
    assert!(profile.len() > 10);
    let off = |row: &Vec<f64>| row[1] - 8.0 * (row[0].powi(-12) - row[0].powi(-6));
    let offset = mean(profile.iter().map(off));
    profile.iter().for_each(|row| assert_near("free energy", off(row), offset, 0.25));
    assert!((0.01..0.25).contains(&mean(profile.iter().map(|row| row[2]))), "{profile:?}");
    assert_contains(&dir.read("out/report.html"), &["potential of mean force"]);
}
