//! Rigid linear molecules, against the mechanics of a rigid rotor and the ideal gas law.

use glam::DVec3;
use meniscus_engine::{Frame, Simulation};

use super::{BAR, BOLTZMANN, unwrapped};
use crate::rig::{
    Rig, RowValues, TestDir, assert_contains, assert_near, mean, mean_and_variance, rows, scene,
};
use crate::{Test, named};

pub const TESTS: [Test; 3] = named![
    a_linear_molecule_stays_straight_and_conserves_energy,
    a_gas_of_rotors_is_ideal,
    a_nearly_straight_angle_is_refused
];

/// TraPPE: Potoff and Siepmann 2001, doi:10.1002/aic.690470719.
pub const CARBON_DIOXIDE: &str = "
box.size = '2.1 nm'
species.C = { mass = '12.011 u', sigma = '2.8 Å', epsilon = '27 K', charge = 0.7 }
species.O = { mass = '15.999 u', sigma = '3.05 Å', epsilon = '79 K', charge = -0.35 }
bond.co.rigid.length = '1.16 Å'
angle.oco.rigid.angle = '180 deg'
pair.lennard_jones = { cutoff = '1 nm', scheme = 'shifted' }
pair.coulomb = {}
fill = [{ molecule = 'co2', lattice = 'random', count = 100, temperature = '300 K' }]
stage = [{ steps = 1000, dt = '2 fs' }]
[molecule.co2]
atoms = ['O', 'C', 'O']
positions = [[0, 0, 0], ['1.16 Å', 0, 0], ['2.32 Å', 0, 0]]
bonds.co = [[1, 2], [2, 3]]
angles.oco = [[1, 2, 3]]
";

/// Overrides that give one end a longer bond and a heavier atom, as in carbonyl sulfide.
const LOPSIDED: [&str; 5] = [
    "species.S={ mass = '32.06 u', sigma = '3.5 Å', epsilon = '150 K', charge = -0.35 }",
    "bond.cs.rigid.length=1.56 Å",
    "molecule.co2.atoms=['O', 'C', 'S']",
    "molecule.co2.positions=[[0, 0, 0], ['1.16 Å', '0.01 Å', 0], ['2.72 Å', 0, 0]]",
    "molecule.co2.bonds={ co = [[1, 2]], cs = [[2, 3]] }",
];

fn assert_straight(frame: &Frame, second_arm: f64) {
    for [first, center, last] in unwrapped(frame).as_chunks::<3>().0 {
        let arms = [first - center, last - center];
        assert!((arms[0].length() - 0.116).abs() < 2e-6 && (arms[1].length() - second_arm).abs() < 2e-6);
        assert!((arms[0].normalize() + arms[1].normalize()).length() < 2e-5, "{arms:?}");
    }
}

fn a_linear_molecule_stays_straight_and_conserves_energy(rig: &Rig) {
    for (more, second_arm) in [(&[][..], 0.116), (&LOPSIDED, 0.156)] {
        let energy_error = |dt: f64| {
            let stages = format!(
                "stage=[{{ minimize = true, steps = 30 }}, {{ steps = {}, dt = '{dt} fs' }}]",
                1600.0 / dt
            );
            let mut simulation = rig.start(&scene(CARBON_DIOXIDE, &[more, &[&stages]].concat()));
            let first = simulation.measure().unwrap();
            assert_near("degrees of freedom", 2.0 * first.kinetic() / (BOLTZMANN * 300.0), 497.0, 0.01);
            simulation.advance(30).unwrap();
            let totals: Vec<_> =
                rows(&mut simulation, (40.0 / dt) as u64).iter().map(|row| row.get("total")).collect();
            assert_straight(&simulation.snapshot().unwrap(), second_arm);
            mean_and_variance(totals).1.sqrt()
        };
        // The kinetic energy is 620 kJ/mol. A second-order method has four times the error at twice the step.
        let [fine, coarse] = [4.0, 8.0].map(energy_error);
        assert!(fine < 0.2, "{fine}");
        assert_near("ratio of the energy's errors", coarse / fine, 4.0, 1.5);
    }
    let dir = TestDir::new();
    dir.write("co2.toml", CARBON_DIOXIDE);
    dir.run(rig, "co2.toml", "out", &["stage.0.steps=1"]).expect_status(0);
    assert_eq!(dir.json("out/summary.json")["degrees_of_freedom"], 497);
}

/// Rotation holds two fifths of the kinetic energy, and the constraint virial cancels its part of
/// the pressure.
fn a_gas_of_rotors_is_ideal(rig: &Rig) {
    let free = [
        "species.C={ mass = '12 u', sigma = '3 Å', epsilon = 0 }",
        "species.O={ mass = '16 u', sigma = '3 Å', epsilon = 0 }",
        "pair={ lennard_jones.cutoff = '1 nm' }",
        "stage=[{ steps = 10000, dt = '4 fs', thermostat.langevin = { temperature = '300 K', time = '0.05 ps' } }]",
    ];
    let mut simulation = rig.start(&scene(CARBON_DIOXIDE, &free));
    let rows = rows(&mut simulation, 10);
    // The standard errors are 0.3%.
    assert_near("temperature", mean(rows.iter().map(|row| row.get("temperature"))), 300.0, 3.0);
    let ideal = 100.0 * BOLTZMANN * 300.0 / 2.1f64.powi(3) / BAR;
    assert_near(
        "pressure over the ideal",
        mean(rows.iter().map(|row| row.get("pressure"))) / ideal,
        1.0,
        0.012,
    );
    let frame = simulation.snapshot().unwrap();
    let speeds = frame
        .velocities()
        .as_chunks::<3>()
        .0
        .iter()
        .map(|molecule| DVec3::from(molecule[1]).length_squared());
    let pressure = simulation.measure().unwrap().get("pressure") * BAR * 2.1f64.powi(3);
    assert_near(
        "pressure over the molecular pressure",
        3.0 * pressure / (44.0 * speeds.sum::<f64>()),
        1.0,
        1e-4,
    );
}

fn a_nearly_straight_angle_is_refused(rig: &Rig) {
    let result = Simulation::new(&scene(CARBON_DIOXIDE, &["angle.oco.rigid.angle=175 deg"]), &rig.options());
    assert_contains(&result.err().unwrap().to_string(), &["10 to 170 deg", "180 deg"]);
}
