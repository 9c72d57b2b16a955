//! Constraints: molecular geometry, degrees of freedom, and the constraint virial.

use glam::DVec3;

use super::{BAR, BOLTZMANN, EQUILIBRATION_STAGE, cell, unwrapped, water};
use crate::rig::{
    Rig, RowValues, TestDir, assert_contains, assert_near, mean, mean_and_variance, rows, scene,
};
use crate::{Test, named};

pub const TESTS: [Test; 7] = named![
    constraints_hold_in_every_kind_of_stage,
    a_few_molecules_have_their_degrees_of_freedom,
    the_constraint_virial_gives_the_molecular_pressure,
    bonds_to_hydrogen_are_constrained,
    hydrogens_are_found_at_any_mass,
    frozen_molecules_do_not_move_and_walls_confine_water,
    an_unstable_time_step_is_explained,
];

/// Asserts that water's position and velocity constraints hold. Positions are stored to 10⁻⁷ nm.
fn assert_shapes(simulation: &mut meniscus_engine::Simulation, length: f64, degrees: f64) {
    let frame = simulation.snapshot().unwrap();
    for (atoms, velocities) in unwrapped(&frame).chunks(3).zip(frame.velocities().chunks(3)) {
        for (a, b, expected) in
            [(0, 1, length), (0, 2, length), (1, 2, 2.0 * length * (degrees / 2.0).to_radians().sin())]
        {
            let apart = atoms[a] - atoms[b];
            let closing = DVec3::from(velocities[a]) - DVec3::from(velocities[b]);
            assert!((apart.length() - expected).abs() < 3e-7, "{apart} at step {}", frame.step());
            assert!(apart.dot(closing).abs() < 1e-6, "{closing} at step {}", frame.step());
        }
    }
}

fn constraints_hold_in_every_kind_of_stage(rig: &Rig) {
    let pressed = "{ steps = 100, thermostat.nose_hoover.temperature = '300 K', barostat = { pressure = '1 bar', time = '0.2 ps' } }";
    for (model, length, degrees) in [("spce", 0.1, 109.47), ("tip3p", 0.09572, 104.52)] {
        let mut simulation = rig.start(&water(
            &[EQUILIBRATION_STAGE, pressed, "{ steps = 50 }"],
            &[&format!("fill.0.molecule={model}"), "stage.0.steps=150"],
        ));
        assert_near("starting temperature", simulation.measure().unwrap().get("temperature"), 300.0, 1e-3);
        while simulation.advance(25).unwrap() > 0 {
            assert_shapes(&mut simulation, length, degrees);
        }
    }
    let mut simulation = rig.start(&water(&["{ minimize = true }"], &[]));
    let before = simulation.measure().unwrap().potential();
    simulation.advance(10_000).unwrap();
    assert_eq!(simulation.take_warnings(), [""; 0]);
    // Randomly oriented molecules have almost no energy, and the liquid has −47 kJ/mol per molecule.
    assert!(before > -216.0 * 10.0 && simulation.measure().unwrap().potential() < -216.0 * 50.0);
    let points = unwrapped(&simulation.snapshot().unwrap());
    assert!(points.chunks(3).all(|atoms| (atoms[0].distance(atoms[2]) - 0.1).abs() < 3e-7));
}

/// The kinetic energy of f degrees of freedom has a mean of f kT / 2 and a variance of f (kT)² / 2.
/// With one more or fewer, both would be 6% off.
fn a_few_molecules_have_their_degrees_of_freedom(rig: &Rig) {
    for (thermostat, dof) in [("langevin", 18.0), ("bussi", 15.0)] {
        let stage = format!(
            "{{ steps = 60000, dt = '1 fs', thermostat.{thermostat} = {{ temperature = '300 K', time = '10 fs' }} }}"
        );
        let few = [
            "fill.0={ molecule = 'spce', lattice = 'random', count = 3 }",
            "box.size=1.9 nm",
            "pair.coulomb.method=reaction_field",
        ];
        let rows = rows(&mut rig.start(&water(&[&stage], &few)), 10);
        let (kinetic, variance) =
            mean_and_variance(rows.iter().map(|row| row.get("kinetic") / (300.0 * BOLTZMANN)));
        assert_near("kinetic energy", kinetic / (dof / 2.0), 1.0, 0.025);
        assert_near("its variance", variance / (dof / 2.0), 1.0, 0.12);
        assert_near(
            "temperature",
            mean(rows.iter().map(|row| row.get("temperature"))) / 300.0,
            kinetic / (dof / 2.0),
            1e-6,
        );
    }
}

/// For rigid molecules, the atomic pressure with the constraint virial equals the molecular (center-of-mass)
/// pressure. The virial without constraints comes from a second scene whose bonds have no stiffness.
fn the_constraint_virial_gives_the_molecular_pressure(rig: &Rig) {
    let dir = TestDir::new();
    let overrides = [
        "fill.0.cells=[6, 6, 6]",
        &format!("stage=[{EQUILIBRATION_STAGE}]"),
        "stage.0.steps=100",
        "output.final=final.data",
    ];
    dir.run(rig, "water", "rigid", &overrides).expect_status(0);
    let loose = [
        &*format!("import.file='{}'", dir.path("rigid/final.data").display()),
        "fill=[]",
        "species={ O = { sigma = '3.16555789 Å', epsilon = '78.19743111 K' }, H.epsilon = 0 }",
        "bond.1.harmonic={ k = 0, length = '1 Å' }",
        "angle.1.harmonic={ k = 0, angle = '109 deg' }",
    ];
    let mut simulation = rig.start(&water(&["{ steps = 0 }"], &loose));
    let frame = simulation.snapshot().unwrap();
    let mut within = 0.0;
    let masses = [15.9994, 1.00794, 1.00794];
    for (first, atoms) in (0..).step_by(3).zip(unwrapped(&frame).chunks(3)) {
        let velocity = |k: usize| DVec3::from(frame.velocities()[first + k]);
        let average =
            |of: &dyn Fn(usize) -> DVec3| (0..3).map(|k| of(k) * masses[k]).sum::<DVec3>() / 18.01528;
        let center = average(&|k| atoms[k]);
        let drift = average(&velocity);
        within += (0..3)
            .map(|k| {
                (atoms[k] - center).dot(frame.forces()[first + k].into())
                    + masses[k] * velocity(k).distance_squared(drift)
            })
            .sum::<f64>();
    }
    let drift = (0..648)
        .map(|id| DVec3::from(frame.velocities()[id]) * masses[id % 3])
        .sum::<DVec3>()
        .length_squared()
        / (216.0 * 18.01528);
    // A Langevin stage counts center-of-mass motion as thermal, and an NVE stage does not.
    let expected = simulation.measure().unwrap().get("pressure")
        + (drift - within) / (3.0 * cell(&frame).determinant() * BAR);
    assert!(within.abs() / (3.0 * cell(&frame).determinant() * BAR) > 10_000.0);
    assert_near("pressure in bar", dir.table("rigid/thermo.csv").last().unwrap()[6], expected, 1.0);
}

const METHANOL: &str = "
box.size = '1.9 nm'
topology = { rigid_hydrogens = true, pair_scale = [0, 0, 0.5] }
pair = { lennard_jones = { cutoff = '0.9 nm', scheme = 'force_shifted' }, coulomb.method = 'damped_shifted_force' }
fill = [{ molecule = 'methanol', lattice = 'random', count = 30, temperature = '300 K' }]
stage = [{ steps = 500, dt = '1 fs', thermostat.langevin = { temperature = '300 K', time = '50 fs' } }]
[species]
C = { mass = '12 u', sigma = '3.5 Å', epsilon = '0.28 kJ/mol', charge = 0.14 }
O = { mass = '16 u', sigma = '3.1 Å', epsilon = '0.7 kJ/mol', charge = '-0.68 e' }
H = { mass = '1 u', sigma = '2.5 Å', epsilon = '0.12 kJ/mol', charge = 0.04 }
HO = { mass = '1 u', epsilon = 0, charge = 0.42 }
[bond]
CH.harmonic = { k = '2800 kJ/mol/Å^2', length = '1.09 Å' }
CO.harmonic = { k = '2700 kJ/mol/Å^2', length = '1.41 Å' }
OH.harmonic = { k = '4600 kJ/mol/Å^2', length = '0.945 Å' }
[angle.all]
harmonic = { k = '330 kJ/mol/rad^2', angle = '109 deg' }
[dihedral.all]
periodic = { k = '0.9 kJ/mol', n = 3 }
[molecule.methanol]
atoms = ['H', 'C', 'H', 'H', 'O', 'HO']
positions = [['-0.36 Å', '-1 Å', 0], [0, 0, 0], ['-0.36 Å', '0.5 Å', '0.9 Å'], ['-0.36 Å', '0.5 Å', '-0.9 Å'], ['1.4 Å', 0, 0], ['1.7 Å', '0.9 Å', 0]]
bonds = { CH = [[1, 2], [2, 3], [4, 2]], CO = [[2, 5]], OH = [[5, 6]] }
angles.all = [[1, 2, 3], [1, 2, 4], [3, 2, 4], [1, 2, 5], [3, 2, 5], [4, 2, 5], [2, 5, 6]]
dihedrals.all = [[1, 2, 5, 6], [3, 2, 5, 6], [4, 2, 5, 6]]
";

/// Methanol has constraint clusters of four and of two atoms. The energy error must still be of second order.
fn bonds_to_hydrogen_are_constrained(rig: &Rig) {
    let error = |steps: u64| {
        let mut simulation = rig
            .start(&scene(METHANOL, &[&format!("stage.1={{ steps = {steps}, dt = '{} fs' }}", 200 / steps)]));
        simulation.advance(500).unwrap();
        let rows = rows(&mut simulation, steps / 50);
        let last = &rows[49];
        assert_near(
            "degrees of freedom",
            2.0 * last.get("kinetic") / (BOLTZMANN * last.get("temperature")),
            30.0 * 14.0 - 3.0,
            0.01,
        );
        for atoms in unwrapped(&simulation.snapshot().unwrap()).chunks(6) {
            for (a, b, length) in [(0, 1, 0.109), (1, 2, 0.109), (1, 3, 0.109), (4, 5, 0.0945)] {
                assert!((atoms[a].distance(atoms[b]) - length).abs() < 3e-7);
            }
        }
        mean_and_variance(rows.iter().map(|row| row.get("total"))).1.sqrt()
    };
    assert_near("ratio of the errors", error(100) / error(200), 4.0, 0.6);
}

/// With hydrogens of 4 u, the carbon is the lighter atom. A data file has the same molecules with
/// numbered types.
fn hydrogens_are_found_at_any_mass(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("methanol.toml", METHANOL);
    let dof = |run: &str, scene: &str, overrides: &[&str]| {
        dir.run(rig, scene, run, &[overrides, &["stage=[{ steps = 0 }]"]].concat()).expect_status(0);
        dir.json(&format!("{run}/summary.json"))["degrees_of_freedom"].as_u64().unwrap()
    };
    let masses = ["species.H.mass=4 u", "species.HO.mass=4 u", "species.C.mass=3 u", "species.O.mass=13 u"];
    assert_eq!(dof("named", "methanol.toml", &masses), 30 * 14 - 3);
    let flexible = [
        &masses[..],
        &["topology.rigid_hydrogens=false", "pair.lennard_jones.scheme=truncated", "output.final=last.data"],
    ]
    .concat();
    assert_eq!(dof("flexible", "methanol.toml", &flexible), 30 * 18 - 3);

    let data = dir.read("flexible/last.data");
    let unnamed =
        ["C", "O", "HO", "H"].iter().fold(data, |data, name| data.replace(&format!(" # {name}\n"), "\n"));
    dir.write("numbered.data", unnamed);
    dir.write(
        "import.toml",
        "import.file = 'numbered.data'
        topology.rigid_hydrogens = true
        pair = { lennard_jones.cutoff = '0.9 nm', coulomb = {} }",
    );
    assert_eq!(dof("numbered", "import.toml", &[]), 30 * 14 - 3);
    assert!(dir.read("numbered/final.xyz").lines().nth(2).unwrap().starts_with(char::is_numeric));
}

/// Walls act on water's oxygens alone.
fn frozen_molecules_do_not_move_and_walls_confine_water(rig: &Rig) {
    let fills = "fill=[{ molecule = 'spce', positions = [['1 nm', '1 nm', '0.6 nm']], frozen = true },
                       { molecule = 'spce', lattice = 'random', count = 30, temperature = '900 K' }]";
    let overrides = [
        fills,
        "box={ size = ['2 nm', '2 nm', '1.2 nm'], boundary = 'wall' }",
        "stage=[{ steps = 2000, dt = '1 fs' }]",
    ];
    let mut simulation = rig.start(&scene("water-droplet", &overrides));
    let (before, first) = (simulation.snapshot().unwrap(), simulation.measure().unwrap());
    assert_near("kinetic energy", first.get("kinetic"), 30.0 * 3.0 * BOLTZMANN * 900.0, 1e-3);
    simulation.advance(2000).unwrap();
    let after = simulation.snapshot().unwrap();
    assert_eq!(before.positions()[..3], after.positions()[..3]);
    assert!(after.positions().iter().all(|point| (0.0..1.2).contains(&point[2])));
    assert_near(
        "energy",
        simulation.measure().unwrap().get("total"),
        first.get("total"),
        0.01 * first.get("kinetic"),
    );
}

fn an_unstable_time_step_is_explained(rig: &Rig) {
    let reply = TestDir::new().run(
        rig,
        "water",
        "out",
        &["fill.0.cells=[6, 6, 6]", "stage=[{ steps = 500, dt = '20 fs' }]"],
    );
    assert_contains(
        &reply.expect_status(1).stderr,
        &["blew up at step", "particle", "20 fs, is probably too long"],
    );
}
