//! Strained boxes, driven groups and the indenter.

use glam::DVec3;
use meniscus_engine::Command;

use super::{EV, copper, finished};
use crate::checkpoints::assert_survives;
use crate::rig::{Rig, RowValues, TestDir, assert_contains, assert_near, mean, melt, rows, scene};
use crate::{Test, named};

pub const TESTS: [Test; 9] = named![
    each_minimization_gives_one_row_in_which_the_forces_balance,
    a_strain_rate_cannot_change_within_a_stage,
    tension_at_constant_pressure_gives_youngs_modulus,
    a_moved_group_travels_exactly_and_does_its_work,
    a_push_is_borne_by_the_held_group,
    two_group_thermostats_keep_their_temperatures,
    the_indenter_has_its_force_and_does_its_work,
    a_mechanical_test_resumes_to_the_same_bytes,
    a_wire_pulled_by_hand_gets_stacking_faults,
];
pub const ON_EVERY_BACK_END: [Test; 1] = named![a_strained_box_has_its_shape_and_keeps_every_pair];

/// A slab with a group at its bottom and one at its top.
const SLAB: [&str; 4] =
    ["box.boundary.z=open", "fill.0.cells=[4, 4, 6]", "group.bottom='z < 0.35 nm'", "group.top='z > 1.8 nm'"];
/// With this the steps take the separate passes that molecules use.
const IDLE_RESTRAINT: &str = "restraint.idle={ between = ['index 0', 'index 1'], k = 0, length = 0 }";

fn a_strained_box_has_its_shape_and_keeps_every_pair(rig: &Rig) {
    let stages = "stage=[{ steps = 203, deform = { x.strain = 0.3, y.strain = -0.2 } }, { steps = 150, deform.xy.rate = 0.8 }]";
    let mut simulation = rig.start(&melt(6, &[stages]));
    let edge = simulation.snapshot().unwrap().cell().unwrap()[0][0];
    simulation.advance(100).unwrap();
    assert_near("strain on the way", simulation.measure().unwrap().get("strain.x"), 30.0 / 203.0, 1e-12);
    simulation.advance(u64::MAX).unwrap();
    let (row, frame) = (simulation.measure().unwrap(), simulation.snapshot().unwrap());
    let [a, b, _] = frame.cell().unwrap();
    for (found, expected) in
        [(a[0], 1.3 * edge), (b[1], 0.8 * edge), (b[0], 0.6 * 0.8 * edge), (row.get("strain.xy"), 0.6)]
    {
        assert_near("the box", found, expected, 1e-9);
    }
    let cell = glam::DMat3::from_cols_array_2d(&frame.cell().unwrap());
    let points: Vec<_> =
        frame.positions().iter().map(|&position| cell.inverse() * DVec3::from(position)).collect();
    let squares = points.iter().enumerate().flat_map(|(id, &a)| {
        points[..id].iter().map(move |&b| (cell * (a - b - (a - b).round())).length_squared())
    });
    let expected: f64 = squares.filter(|&r2| r2 < 6.25).map(|r2| 4.0 * (r2.powi(-6) - r2.powi(-3))).sum();
    // A pair at the cutoff may fall on either side, and has 0.016.
    assert_near("energy", row.potential(), expected, 0.04);
}

fn tension_at_constant_pressure_gives_youngs_modulus(rig: &Rig) {
    let stage = "stage=[{ steps = 2000, dt = '5 fs', thermostat.langevin.temperature = '0 K', barostat.pressure = 0, deform.z.strain = 0.004 }]";
    let mut simulation = rig.start(&copper(&["fill.0.lattice_constant=3.614925 Å", stage]));
    let all = rows(&mut simulation, 10);
    let of = |name: &str, part: std::ops::Range<usize>| mean(all[part].iter().map(|row| row.get(name)));
    let change = |name: &str| of(name, 120..200) - of(name, 20..100);
    // (C11 − C12) (C11 + 2 C12) / (C11 + C12) is 67.1 GPa, and the crystal stiffens by 3% on the way.
    assert_near("Young's modulus", change("stress.z") / change("strain.z") * 1e-4, 68.0, 2.5);
    // The lag behind the strain: C12 times the strain of about fifty steps.
    assert_near("lateral stress in bar", of("stress.x", 20..200), 100.0, 100.0);
}

fn a_moved_group_travels_exactly_and_does_its_work(rig: &Rig) {
    let stages = "stage=[
        { minimize = true, group.bottom.hold = true },
        { steps = 600, dt = '2 fs', group.top.velocity = ['0.01 m/s', '20 m/s', '60 m/s'] },
        { steps = 50 },
        { steps = 50, group.top = false }]";
    for path in ["seed=0", IDLE_RESTRAINT] {
        let mut simulation = rig.start(&copper(&[&SLAB[..], &[stages, path]].concat()));
        simulation.advance_to(0.002).unwrap();
        let mut all = vec![simulation.measure().unwrap()];
        while simulation.time() < 1.199 {
            simulation.advance(1).unwrap();
            all.push(simulation.measure().unwrap());
        }
        let (first, last) = (&all[0], &all[599]);
        for (axis, speed) in [("x", 1e-5), ("y", 0.02), ("z", 0.06)] {
            let moved =
                |group: &str| last.get(&format!("{group}.{axis}")) - first.get(&format!("{group}.{axis}"));
            assert_near("travel", moved("top"), speed * 1.198, 3e-8);
            assert_near("held", moved("bottom"), 0.0, 1e-12);
        }
        let power = |row: &meniscus_engine::Observables| {
            -(row.get("top.force_y") * 0.02 + row.get("top.force_z") * 0.06)
        };
        let work: f64 = all.windows(2).map(|two| (power(&two[0]) + power(&two[1])) * 0.001).sum();
        assert_near("work", last.get("total") - first.get("total"), work, 1e-3 * work);
        simulation.advance(50).unwrap();
        assert_near("stopped", simulation.measure().unwrap().get("top.z"), last.get("top.z"), 1e-12);
        simulation.advance(50).unwrap();
        assert!(
            simulation.measure().unwrap().get("top.z") < last.get("top.z") - 0.005,
            "the released group springs back"
        );
    }
}

fn a_push_is_borne_by_the_held_group(rig: &Rig) {
    let stage = "stage=[{ minimize.tolerance = '1e-4 eV/Å', group = { bottom.hold = true, top.force = ['1 eV/Å', 0, '-3 eV/Å'] } }]";
    for path in ["seed=0", IDLE_RESTRAINT] {
        let row = finished(rig, &copper(&[&SLAB[..], &[stage, path]].concat())).measure().unwrap();
        for (name, expected) in
            [("bottom.force_x", 1.0), ("bottom.force_z", -3.0), ("top.force_x", -1.0), ("top.force_z", 3.0)]
        {
            // Each of 320 atoms may have the tolerance left.
            assert_near(name, row.get(name) / EV / 10.0, expected, 0.032);
        }
    }
}

fn two_group_thermostats_keep_their_temperatures(rig: &Rig) {
    const GAS: &str = "
        units = 'reduced'
        box.size = 30
        species.A = { sigma = 1, epsilon = 0 }
        pair.lennard_jones.cutoff = 1
        fill = [{ lattice = 'random', count = 1500, temperature = 5 }]
        group = { cold = 'index 0 to 499', hot = 'index 500 to 999', rest = 'index 1000 to 1499' }
        stage = [
            { steps = 1000, group = { cold.thermostat = { temperature = 1, time = 0.05 }, hot.thermostat = { temperature = [1, 3], time = 0.05 } } },
            { steps = 1000 },
            { steps = 1, group.rest.thermostat.temperature = 1 }]";
    for path in ["seed=0", IDLE_RESTRAINT] {
        let mut simulation = rig.start(&scene(GAS, &[path]));
        let untouched = simulation.measure().unwrap().get("rest.temperature");
        let all = rows(&mut simulation, 20);
        let of = |name: &str, part: std::ops::Range<usize>| mean(all[part].iter().map(|row| row.get(name)));
        // A sample of 500 atoms scatters by 3.7%, and these are independent: four standard errors.
        assert_near("cold", of("cold.temperature", 50..100), 1.0, 0.021);
        assert_near("hot", of("hot.temperature", 50..100), 3.0, 0.063);
        assert_near("ramp", of("hot.temperature", 15..34), 1.99, 0.07);
        assert_near("rest", of("rest.temperature", 99..100), untouched, 1e-5);
    }
}

fn the_indenter_has_its_force_and_does_its_work(rig: &Rig) {
    // Its center is near a corner, so that it also acts across the periodic boundaries.
    let indenter = "indenter={ center = ['0.1 nm', '1.3 nm', '3.1 nm'], radius = '1 nm' }";
    let stage = "stage=[{ steps = 600, dt = '2 fs', group.bottom.hold = true, indenter.velocity = [0, 0, '-200 m/s'] }, { steps = 1, indenter = false }]";
    for path in ["seed=0", IDLE_RESTRAINT] {
        let mut simulation = rig.start(&copper(&[&SLAB[..], &[indenter, stage, path]].concat()));
        let mut all = vec![simulation.measure().unwrap()];
        for _ in 0..600 {
            simulation.advance(1).unwrap();
            all.push(simulation.measure().unwrap());
        }
        let size = DVec3::new(1.446, 1.446, 1e9);
        let force = |&position: &[f64; 3]| {
            let apart = DVec3::new(0.1, 1.3, 2.86) - DVec3::from(position);
            let apart = apart - size * (apart / size).round();
            apart.normalize() * 1e4 * EV * (1.0 - apart.length()).max(0.0).powi(2)
        };
        let expected: DVec3 = simulation.snapshot().unwrap().positions().iter().map(force).sum();
        assert_near("force", all[600].get("indenter.force_z"), expected.z, 1e-4 * expected.z);
        assert_near("travel", all[600].get("indenter.travel"), 0.24, 1e-12);
        let work: f64 = all
            .windows(2)
            .map(|two| (two[0].get("indenter.force_z") + two[1].get("indenter.force_z")) * 0.0002)
            .sum();
        assert_near("work", all[600].get("total") - all[0].get("total"), work, 2e-3 * work);
        simulation.advance(1).unwrap();
        assert_eq!(simulation.measure().unwrap().get("indenter.force"), 0.0);
    }
}

fn a_mechanical_test_resumes_to_the_same_bytes(rig: &Rig) {
    let dir = TestDir::new();
    let keys = [
        &format!("pair={{ eam.file = 'builtin:Cu.eam.alloy', tersoff.file = {}, morse = {{ depth = '0.1 eV', alpha = '1.5 Å^-1', r0 = '2.4 Å', cutoff = '5 Å' }} }}", dir.write("toy.tersoff", super::formulas::TERSOFF)),
        "species={ Cu = {}, Si = {} }",
        "fill=[{ lattice = 'fcc', lattice_constant = '3.63 Å', cells = [4, 4, 5], species = { Cu = 9, Si = 1 }, temperature = '600 K' }]",
        "group={ bottom = 'z < 0.35 nm', sink = 'z > 0.35 nm and z < 0.8 nm' }",
        "indenter={ center = ['0.7 nm', '0.7 nm', '2.8 nm'], radius = '1 nm' }",
        "stage=[
            { minimize = { tolerance = '0.02 eV/Å', pressure.x = 0 }, group.bottom.hold = true },
            { steps = 333, dt = '2 fs', group = { bottom.velocity = ['30 m/s', 0, 0], sink.thermostat.temperature = ['300 K', '400 K'] }, indenter.velocity = [0, 0, '-200 m/s'], analysis.structure.every = 50 },
            { steps = 400, group.bottom = false, thermostat.langevin.temperature = '300 K', deform = { x.rate = '2e10 s^-1', xy.strain = 0.02 }, barostat.pressure = 0 }]",
        "output={ every = 50, checkpoint_every = '1 ms', trajectory = 't.xyz', per_atom = ['energy', 'stress', 'structure', 'centrosymmetry'] }",
    ];
    assert_survives(rig, "indentation", &keys);
    dir.run(rig, "indentation", "run", &keys).expect_status(0);
    assert_contains(&dir.read("run/report.html"), &["stress x (GPa)", "strain xy", "load (nN)"]);
}

fn each_minimization_gives_one_row_in_which_the_forces_balance(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("copper.toml", super::COPPER);
    let push = |force| {
        format!(
            "{{ minimize = true, group.low.hold = true, group.high.force = [0, 0, '{force} kJ/mol/nm'] }}"
        )
    };
    let keys = [
        "box.boundary.z=open",
        "group={ low = 'z < 0.4 nm', high = 'z > 1.1 nm' }",
        &format!("stage=[{}, {}]", push(1000), push(-300)),
    ];
    dir.run(rig, "copper.toml", "run", &keys).expect_status(0);
    let column =
        dir.read("run/gauges.csv").split([',', '\n']).position(|name| name == "low.force_z").unwrap();
    let rows = dir.table("run/gauges.csv");
    assert_eq!(rows.len(), 3);
    assert_near("reaction", rows[1][column], 1000.0, 3.0);
    assert_near("reaction", rows[2][column], -300.0, 3.0);
}

fn a_strain_rate_cannot_change_within_a_stage(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("copper.toml", super::COPPER);
    let lengthen = |folder: &str, deform: &str| {
        dir.run(
            rig,
            "copper.toml",
            folder,
            &[&format!("stage=[{{ steps = 205, dt = '2 fs', deform.z.{deform} }}]")],
        )
        .expect_status(0);
        dir.meniscus(&["resume", folder, "--set", "stage.0.steps=300"])
    };
    assert_contains(
        &lengthen("refused", "strain = 0.0205").expect_status(2).stderr,
        &["changes the strain rate of stage.0"],
    );
    lengthen("run", "rate = '5e10 s^-1'").expect_status(0);
    assert_near("strain", dir.table("run/gauges.csv").last().unwrap()[1], 0.03, 1e-9);
}

fn a_wire_pulled_by_hand_gets_stacking_faults(rig: &Rig) {
    let keys = [
        "box.size=['6 nm', '6 nm', '5.784 nm']",
        "fill.0.region.cylinder.radius=0.9 nm",
        "group.ends='z < 0.4 nm or z > 5.4 nm'",
        "stage=[{ steps = 1500, dt = '5 fs', thermostat.bussi.temperature = '300 K', group.ends.hold = true }]",
    ];
    let mut simulation = rig.start(&scene("nanowire", &keys));
    let hcp = |simulation: &mut meniscus_engine::Simulation| {
        simulation.snapshot().unwrap().field("structure").unwrap().iter().filter(|&&own| own == 2.0).count()
    };
    simulation.advance(200).unwrap();
    assert_eq!(hcp(&mut simulation), 0);
    simulation.apply(Command::Grab { point: [3.0, 3.0, 2.9], radius: 0.9 }).unwrap();
    simulation.apply(Command::MoveTo { point: [4.5, 3.0, 2.9] }).unwrap();
    // In so thin a wire a fault lasts only until the next dislocation passes.
    let counts = [100; 13].map(|steps| {
        simulation.advance(steps).unwrap();
        hcp(&mut simulation)
    });
    assert!(counts.iter().any(|&count| count > 20), "{counts:?}");
}
