//! Setting the state of a running simulation, and saving and restoring it, through the library.

use meniscus_engine::{Command, Error, ErrorKind, Frame, SavedState, Scene, Simulation};

use crate::checkpoints::MOLECULES;
use crate::rig::{Rig, RowValues, TestDir, assert_contains, assert_near, melt, scene};
use crate::{Test, named};

pub const TESTS: [Test; 13] = named![
    two_atoms_have_the_energy_of_the_formula_wherever_they_are_set,
    reversed_velocities_retrace_the_path,
    setting_a_snapshot_again_changes_nothing,
    a_scaled_box_equals_a_scene_of_that_density,
    the_pressure_is_the_slope_of_the_energy_by_the_volume,
    rigid_water_keeps_its_shape,
    a_wall_moves_with_the_box,
    a_minimization_continues_from_new_positions,
    a_refused_change_leaves_the_run_as_it_was,
    fluid_particles_can_be_set,
    a_restored_run_gives_the_same_bits,
    restoring_revives_a_run_that_blew_up,
    only_a_whole_state_of_the_same_scene_is_restored,
];

const TWO_ATOMS: &str = "units = 'reduced'
box.size = 12
species.A = { sigma = 1, epsilon = 1 }
fill = [{ positions = [[4, 4, 4], [8, 8, 8]] }]
pair.lennard_jones = { cutoff = 3, scheme = 'truncated' }
stage = [{ steps = 100, dt = 0.005 }]";

fn water(stages: &str) -> Scene {
    scene("water", &["fill.0.cells=[6, 6, 6]", "pair.lennard_jones.cutoff='0.8 nm'", stages])
}

fn pool() -> Scene {
    scene("pool", &["fluid.spacing=0.06"])
}

fn scaled(vectors: &[[f64; 3]], factor: f64) -> Vec<[f64; 3]> {
    vectors.iter().map(|vector| vector.map(|component| factor * component)).collect()
}

fn scaled_box(frame: &Frame, factor: f64) -> [[f64; 3]; 3] {
    frame.cell().unwrap().map(|edge| edge.map(|component| factor * component))
}

/// The positions with the periodic wrapping undone, in an orthogonal box.
fn unwrapped(frame: &Frame) -> Vec<[f64; 3]> {
    let cell = frame.cell().unwrap();
    let unwrap = |(position, image): (&[f64; 3], &[i32; 3])| {
        [0, 1, 2].map(|axis| position[axis] + cell[axis][axis] * f64::from(image[axis]))
    };
    frame.positions().iter().zip(frame.images()).map(unwrap).collect()
}

fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum::<f64>().sqrt()
}

fn largest_difference(a: &[[f64; 3]], b: &[[f64; 3]]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(&a, &b)| distance(a, b)).fold(0.0, f64::max)
}

fn potential(simulation: &mut Simulation) -> f64 {
    simulation.measure().unwrap().potential()
}

#[track_caller]
fn assert_refused(result: Result<(), Error>, phrases: &[&str]) {
    let error = result.expect_err("it should have been refused");
    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    assert_contains(&error.to_string(), phrases);
}

fn two_atoms_have_the_energy_of_the_formula_wherever_they_are_set(rig: &Rig) {
    let mut simulation = rig.start(&scene(TWO_ATOMS, &[]));
    // Inside the box, across its side, and many box lengths away.
    for x in [5.0, 11.7, -1200.2] {
        for r in [0.8_f64, 1.0, 1.1225, 1.5, 2.9] {
            simulation.set_positions(&[[x, 1.0, 2.0], [x + r, 1.0, 2.0]]).unwrap();
            let energy = 4.0 * (r.powi(-12) - r.powi(-6));
            let force = (48.0 * r.powi(-12) - 24.0 * r.powi(-6)) / r;
            // Single precision leaves about 1e-6 of the repulsive term.
            let tolerance = 1e-5 * r.powi(-12).max(1.0);
            assert_near("energy", potential(&mut simulation), energy, 4.0 * tolerance);
            assert_near("force", simulation.snapshot().unwrap().forces()[1][0], force, 60.0 * tolerance);
        }
    }
    assert_eq!(simulation.measure().unwrap().kinetic(), 0.0);
}

fn reversed_velocities_retrace_the_path(rig: &Rig) {
    let liquid = melt(4, &["pair.lennard_jones.scheme=force_shifted"]);
    for scene in rig.runnable([liquid], [water("stage=[{ steps = 100, dt = '1 fs' }]")]) {
        let mut simulation = rig.start(&scene);
        let start = unwrapped(&simulation.snapshot().unwrap());
        simulation.advance(50).unwrap();
        let turn = simulation.snapshot().unwrap();
        simulation.set_velocities(&scaled(turn.velocities(), -1.0)).unwrap();
        simulation.advance(50).unwrap();
        let way_out = largest_difference(&unwrapped(&turn), &start);
        let missed = largest_difference(&unwrapped(&simulation.snapshot().unwrap()), &start);
        // Verlet is time-reversible, so only rounding is left. Losing a half kick would miss by about 1%.
        assert_near("the way back, relative to the way out", missed / way_out, 0.0, 1e-3);
    }
}

fn setting_a_snapshot_again_changes_nothing(rig: &Rig) {
    let chains = scene("polymer-melt", &["fill.0.count=20"]);
    let liquid = melt(4, &["stage.0.thermostat.bussi.temperature=2"]);
    let water = water("stage=[{ steps = 999, dt = '2 fs', thermostat.nose_hoover.temperature = '300 K' }]");
    for scene in rig.runnable([liquid], [chains, water]) {
        let [untouched, set] = [false, true].map(|sets| {
            let mut simulation = rig.start(&scene);
            simulation.advance(150).unwrap();
            let frame = simulation.snapshot().unwrap();
            if sets {
                simulation.set_positions(frame.positions()).unwrap();
                simulation.set_box(frame.cell().unwrap()).unwrap();
                simulation.set_velocities(frame.velocities()).unwrap();
            }
            simulation.advance(10).unwrap();
            unwrapped(&simulation.snapshot().unwrap())
        });
        // Positions are rounded to a new cell grid, which is good to 1e-7 of a cutoff.
        assert_near("positions ten steps later", largest_difference(&untouched, &set), 0.0, 2e-5);
    }
}

fn a_scaled_box_equals_a_scene_of_that_density(rig: &Rig) {
    let at_density =
        |density: f64| melt(5, &[&format!("fill.0.density={density}"), "pair.lennard_jones.tail=true"]);
    let mut simulation = rig.start(&at_density(0.8));
    let frame = simulation.snapshot().unwrap();
    for factor in [0.9_f64, 1.3] {
        simulation.set_box(scaled_box(&frame, factor)).unwrap();
        let found = simulation.measure().unwrap();
        let expected = rig.start(&at_density(0.8 / factor.powi(3))).measure().unwrap();
        for column in ["potential", "kinetic", "pressure"] {
            let value = expected.get(column);
            assert_near(column, found.get(column), value, 1e-4 * value.abs().max(1.0));
        }
    }
}

/// For atoms at rest, P = −dU/dV; and under a shear strain γ, P_xy = −dU/dγ / V.
fn the_pressure_is_the_slope_of_the_energy_by_the_volume(rig: &Rig) {
    let mut simulation = rig.start(&melt(5, &["pair.lennard_jones.scheme=force_shifted"]));
    simulation.advance(100).unwrap();
    simulation.set_velocities(&[[0.0; 3]; 500]).unwrap();
    let frame = simulation.snapshot().unwrap();
    let side = frame.cell().unwrap()[0][0];
    let volume = side.powi(3);
    let row = simulation.measure().unwrap();
    let mut energy_in = |cell| simulation.set_box(cell).map(|()| potential(&mut simulation)).unwrap();
    let strain = 1e-3;

    let [smaller, larger] =
        [-strain, strain].map(|strain| energy_in(scaled_box(&frame, f64::cbrt(1.0 + strain))));
    // Rounding of 1e-7 in an energy of 2,000 is 2e-4 of this pressure; the difference formula adds less.
    assert_near("pressure", (smaller - larger) / (2.0 * strain * volume), row.get("pressure"), 3e-3);

    let sheared = |strain: f64| [[side, 0.0, 0.0], [strain * side, side, 0.0], [0.0, 0.0, side]];
    let [back, forth] = [-strain, strain].map(|strain| energy_in(sheared(strain)));
    assert_near(
        "shear stress",
        (back - forth) / (2.0 * strain * volume),
        row.pressure_tensor().unwrap()[3],
        3e-3,
    );
}

fn rigid_water_keeps_its_shape(rig: &Rig) {
    let mut simulation = rig.start(&water("stage=[{ steps = 100, dt = '1 fs' }]"));
    let assert_rigid = |simulation: &mut Simulation| {
        for molecule in unwrapped(&simulation.snapshot().unwrap()).chunks(3) {
            assert_near("O–H", distance(molecule[0], molecule[1]), 0.1, 1e-6);
            assert_near("O–H", distance(molecule[0], molecule[2]), 0.1, 1e-6);
        }
    };
    let frame = simulation.snapshot().unwrap();
    // As a GRO file would give them.
    let mut positions: Vec<_> =
        frame.positions().iter().map(|position| position.map(|x| (x * 1e3).round() / 1e3)).collect();
    simulation.set_positions(&positions).unwrap();
    assert_rigid(&mut simulation);
    positions[4][0] += 0.25;
    assert_refused(simulation.set_positions(&positions), &["particle 4 ", "constrained to 0.1 nm"]);
    simulation.set_box(scaled_box(&frame, 1.5)).unwrap();
    assert_rigid(&mut simulation);

    // Of a velocity along a bond, only the part that moves the whole molecule is left.
    let atoms = unwrapped(&simulation.snapshot().unwrap());
    let bond = [0, 1, 2].map(|axis| atoms[1][axis] - atoms[0][axis]);
    let mut velocities = vec![[0.0; 3]; atoms.len()];
    velocities[1] = bond;
    simulation.set_velocities(&velocities).unwrap();
    let velocities = simulation.snapshot().unwrap().velocities().to_vec();
    let stretching: f64 = (0..3).map(|axis| (velocities[1][axis] - velocities[0][axis]) * bond[axis]).sum();
    assert_near("the rate of stretching", stretching, 0.0, 1e-8);
    simulation.advance(20).unwrap();
    assert_rigid(&mut simulation);
}

fn a_wall_moves_with_the_box(rig: &Rig) {
    let mut simulation = rig.start(&scene(TWO_ATOMS, &["box.boundary={ z = 'wall' }"]));
    let saved = simulation.save().unwrap();
    let energy_below = |simulation: &mut Simulation, ceiling: f64| {
        simulation.set_positions(&[[4.0, 4.0, 4.0], [8.0, 8.0, ceiling - 0.7]]).unwrap();
        potential(simulation)
    };
    let energy = energy_below(&mut simulation, 12.0);
    assert!(energy > 0.1);
    simulation.set_box([[12.0, 0.0, 0.0], [0.0, 12.0, 0.0], [0.0, 0.0, 20.0]]).unwrap();
    assert_near("under the new ceiling", energy_below(&mut simulation, 20.0), energy, 1e-4 * energy);
    simulation.restore(&saved).unwrap();
    assert_near("under the old ceiling", energy_below(&mut simulation, 12.0), energy, 1e-4 * energy);
}

fn a_minimization_continues_from_new_positions(rig: &Rig) {
    let stages = ["stage=[{ minimize = true }]", "fill.0.positions=[[4, 4, 4], [5.5, 4, 4]]"];
    let mut simulation = rig.start(&scene(TWO_ATOMS, &stages));
    simulation.advance(3).unwrap();
    let velocities = [[1.0, 0.0, 0.0], [0.0, 2.0, 0.0]];
    simulation.set_velocities(&velocities).unwrap();
    simulation.set_positions(&[[1.0, 1.0, 1.0], [1.0, 1.9, 1.0]]).unwrap();
    assert_near("kinetic energy", simulation.measure().unwrap().kinetic(), 2.5, 1e-6);
    simulation.advance(u64::MAX).unwrap();
    // The tolerance on the force, 0.01, leaves an energy of 1e-6.
    assert_near("the depth of the well", potential(&mut simulation), -1.0, 1e-5);
    assert_eq!(simulation.snapshot().unwrap().velocities(), velocities);
}

fn a_refused_change_leaves_the_run_as_it_was(rig: &Rig) {
    let walled = scene(
        "polymer-melt",
        &["fill.0.count=10", "box.boundary={ z = 'wall' }", "stage=[{ minimize = true }, { steps = 9999 }]"],
    );
    let [mut simulation, mut untouched] = [(); 2].map(|()| rig.start(&walled));
    for simulation in [&mut simulation, &mut untouched] {
        simulation.advance_to(0.05).unwrap();
    }
    let frame = simulation.snapshot().unwrap();
    let with_first = |vectors: &[[f64; 3]], first| [&[first], &vectors[1..]].concat();
    let [x, y, z] = frame.positions()[0];
    for (first, phrase) in [
        ([x, f64::NAN, z], "`positions[0]` is not finite"),
        ([x, y, -0.1], "behind the wall at z_min"),
        ([1e30, y, z], "cutoffs from the box's origin"),
        (frame.positions()[1], "at the same position"),
        ([x + 5.0, y, z], "would be stretched to"),
    ] {
        assert_refused(simulation.set_positions(&with_first(frame.positions(), first)), &[phrase]);
    }
    assert_refused(
        simulation.set_positions(&frame.positions()[1..]),
        &["249 position vectors for 250 atoms"],
    );
    assert_refused(simulation.set_velocities(&[]), &["0 velocity vectors"]);
    for (first, phrase) in [([f64::INFINITY; 3], "not finite"), ([1e200, 0.0, 0.0], "half the cutoff")] {
        assert_refused(simulation.set_velocities(&with_first(frame.velocities(), first)), &[phrase]);
    }
    let [a, b, c] = frame.cell().unwrap();
    for (cell, phrase) in [
        ([[2.0, 0.0, 0.0], b, c], "less than twice the cutoff"),
        ([a, b, [1.0, 0.0, c[2]]], "tilted along z"),
        ([a, a, c], "flat or mirrored"),
        ([b, a, c], "flat or mirrored"),
        ([a, b, [0.0, 0.0, f64::NAN]], "not finite"),
        // This tears the FENE bonds.
        (scaled_box(&frame, 2.0), "would be stretched to"),
    ] {
        assert_refused(simulation.set_box(cell), &[phrase]);
    }
    let [after_refusals, expected] = [simulation, untouched].map(|mut simulation| {
        simulation.advance(50).unwrap();
        simulation.snapshot().unwrap()
    });
    assert!(after_refusals == expected);
}

fn fluid_particles_can_be_set(rig: &Rig) {
    let mut simulation = rig.start(&pool());
    simulation.advance(5).unwrap();
    let frame = simulation.snapshot().unwrap();
    let mass: f64 = frame.field("mass").unwrap().iter().sum();
    simulation.set_velocities(&vec![[0.2, 0.0, 0.0]; frame.ids().len()]).unwrap();
    assert_near("kinetic energy", simulation.measure().unwrap().kinetic(), mass * 0.02, 1e-3 * mass * 0.02);

    let before = potential(&mut simulation);
    let mut positions = frame.positions().to_vec();
    positions[0][2] += 0.6;
    simulation.set_positions(&positions).unwrap();
    let lift = frame.field("mass").unwrap()[0] * 9.81 * 0.6;
    assert_near("the work of lifting one particle", potential(&mut simulation) - before, lift, 1e-2 * lift);

    positions[0][2] = -1.0;
    assert_refused(simulation.set_positions(&positions), &["outside the box"]);
    assert_refused(simulation.set_box(scaled_box(&frame, 2.0)), &["fluid"]);
    assert_eq!(simulation.advance(20).unwrap(), 20);
}

fn a_restored_run_gives_the_same_bits(rig: &Rig) {
    let npt = "stage=[{ steps = 999, dt = '2 fs', thermostat.bussi.temperature = '300 K', \
               barostat = { pressure = '1 bar', time = '1 ps' } }]";
    let grab = Command::Grab { point: [0.4, 0.4, 0.2], radius: 0.3 };
    for (scene, steps) in rig.runnable([(scene("melt", &MOLECULES), 95), (pool(), 23)], [(water(npt), 23)]) {
        let dir = TestDir::new();
        let finish = |simulation: &mut Simulation| {
            simulation.advance(3 * steps).unwrap();
            (simulation.snapshot().unwrap(), simulation.measure().unwrap())
        };
        let mut simulation = rig.start(&scene);
        simulation.apply(grab).unwrap();
        simulation.advance(steps).unwrap();
        let positions = simulation.snapshot().unwrap().positions().to_vec();
        simulation.set_positions(&positions).unwrap();
        simulation.advance(3).unwrap();
        let saved = simulation.save().unwrap();
        saved.write(dir.path("state")).unwrap();
        let expected = finish(&mut simulation);

        simulation.apply(Command::Gravity([0.0, 0.0, -1.0])).unwrap();
        simulation.restore(&saved).unwrap();
        assert!(finish(&mut simulation) == expected, "in the same simulation");
        let mut other = rig.start(&scene);
        other.restore(&SavedState::read(dir.path("state")).unwrap()).unwrap();
        assert!(finish(&mut other) == expected, "through a file");
    }
}

fn restoring_revives_a_run_that_blew_up(rig: &Rig) {
    let mut simulation = rig.start(&scene(TWO_ATOMS, &[]));
    let saved = simulation.save().unwrap();
    let overlap = [[4.0, 4.0, 4.0], [4.3, 4.0, 4.0]];
    simulation.set_positions(&overlap).unwrap();
    assert_eq!(simulation.advance(10).unwrap_err().kind(), ErrorKind::Unstable);
    assert_eq!(simulation.set_positions(&overlap).unwrap_err().kind(), ErrorKind::Unstable);
    simulation.restore(&saved).unwrap();
    assert_eq!(simulation.advance(10).unwrap(), 10);
}

fn only_a_whole_state_of_the_same_scene_is_restored(rig: &Rig) {
    let dir = TestDir::new();
    dir.run(rig, "melt", "run", &[MOLECULES[0], "stage.0.steps=30"]).expect_status(0);
    let state = SavedState::read(dir.path("run/checkpoint.latest")).unwrap();
    let mut simulation = rig.start(&Scene::load(dir.path("run/scene.toml")).unwrap());
    simulation.restore(&state).unwrap();
    assert_eq!(simulation.step(), 30);

    let longer = melt(4, &["stage.0.steps=50"]);
    let [mut extended, mut whole] = [(); 2].map(|()| rig.start(&longer));
    extended.restore(&state).unwrap();
    assert_eq!([extended.advance(100).unwrap(), whole.advance(100).unwrap()], [20, 50]);
    assert_eq!(extended.snapshot().unwrap(), whole.snapshot().unwrap());

    for other in [melt(4, &["species.A.mass=2"]), melt(5, &[]), pool()] {
        let mut simulation = rig.start(&other);
        assert_refused(simulation.restore(&state), &["another scene", "[import]"]);
        assert_eq!(simulation.advance(2).unwrap(), 2);
    }

    simulation.save().unwrap().write(dir.path("state")).unwrap();
    let import = format!("import.file='{}'", dir.path("state").display());
    let imported = potential(&mut rig.start(&scene("melt", &["fill=[]", &import])));
    assert_near("the energy of an imported state", imported / potential(&mut simulation), 1.0, 1e-5);

    let mut bytes = std::fs::read(dir.path("state")).unwrap();
    bytes[1000] ^= 1;
    dir.write("state", bytes);
    assert_refused(SavedState::read(dir.path("state")).map(drop), &["is damaged"]);
    assert_eq!(state.write(dir.path("no/such/folder")).unwrap_err().kind(), ErrorKind::Io);
}
