//! Long time steps, four-site water, the barostat of membranes, the rounder boxes, and resuming a protein.

use glam::DVec3;

use super::{toy, toy_folder};
use crate::molecules::{BOLTZMANN, cell, unwrapped};
use crate::rig::{Rig, RowValues, TestDir, assert_near, mean, rows, scene};
use crate::{Test, named};

pub const TESTS: [Test; 6] = named![
    langevin_dynamics_samples_stiff_springs_exactly,
    repartitioning_keeps_the_mass_and_spares_water,
    four_site_water_keeps_its_shape_and_its_energy,
    a_semi_isotropic_barostat_scales_x_and_y_together,
    rounder_boxes_have_less_volume,
    a_resumed_protein_has_the_same_bits,
];

/// At ω dt = 1.2 the usual splitting makes a spring's mean energy 56% too high. The standard error is 0.5%.
fn langevin_dynamics_samples_stiff_springs_exactly(rig: &Rig) {
    let text = "units = 'reduced'
        species.A = { sigma = 1, epsilon = 0 }
        pair.lennard_jones.cutoff = 2
        fill = [{ species = 'A', lattice = 'simple_cubic', density = 0.1, cells = [6, 6, 6], temperature = 1 }]
        restraint.springs = { atoms = 'all', k = 3600 }
        stage = [{ steps = 3000, dt = 0.02, thermostat.langevin = { temperature = 1, time = 0.1 } }]";
    let rows = rows(&mut rig.start(&scene(text, &[])), 10);
    assert_near("energy of a spring", mean(rows[20..].iter().map(|row| row.potential())) / 648.0, 0.5, 0.01);
    assert_near("temperature", mean(rows[20..].iter().map(|row| row.get("temperature"))), 1.0, 0.02);
}

/// The kinetic energy of one atom at a known speed tells its mass. Atom 3 is a nitrogen, and atom 4 its
/// hydrogen.
fn repartitioning_keeps_the_mass_and_spares_water(rig: &Rig) {
    let dir = toy_folder();
    let mut simulation = rig.start(&toy(&dir, &["topology.hydrogen_mass=4 u"]));
    for (atom, mass) in [(2, 14.007 - 2.992), (3, 4.0), (4, 12.011)] {
        let mut velocities = [[0.0; 3]; 24];
        velocities[atom][0] = 1.0;
        simulation.set_velocities(&velocities).unwrap();
        assert_near("mass", 2.0 * simulation.measure().unwrap().get("kinetic"), mass, 1e-4);
    }
    let water = |overrides: &[&str]| rig.start(&scene("water", overrides)).snapshot().unwrap();
    assert_eq!(water(&[]).velocities(), water(&["topology.hydrogen_mass=4 u"]).velocities());
}

fn four_site_water_keeps_its_shape_and_its_energy(rig: &Rig) {
    let stages = "stage=[{ minimize.tolerance = '2000 kJ/mol/nm' },
        { steps = 500, dt = '2 fs', thermostat.langevin = { temperature = '300 K', time = '0.1 ps' }, barostat.pressure = '1 bar' },
        { steps = 200, dt = '1 fs' }]";
    let random = "fill=[{ molecule = 'opc', lattice = 'random', count = 216, min_distance = '0.15 nm', temperature = '300 K' }]";
    for (fill, distance) in [
        (&["fill.0.molecule=tip4p2005", "fill.0.cells=[6, 6, 6]"], 0.01546),
        (&[random, "box.size=1.95 nm"], 0.01594),
    ] {
        let mut simulation = rig.start(&scene(
            "water",
            &[&fill[..], &[stages, "pair.lennard_jones={ cutoff = '0.8 nm', scheme = 'shifted' }"]].concat(),
        ));
        let rows = rows(&mut simulation, 10);
        let last = &rows[rows.len() - 19..];
        // The sites have no degrees of freedom.
        assert_near(
            "degrees of freedom",
            2.0 * last[0].get("kinetic") / (BOLTZMANN * last[0].get("temperature")),
            6.0 * 216.0 - 3.0,
            0.01,
        );
        last.iter().for_each(|row| assert_near("energy", row.get("total"), last[0].get("total"), 2.0));
        for molecule in unwrapped(&simulation.snapshot().unwrap()).chunks(4) {
            let bisector = (molecule[1] + molecule[2] - 2.0 * molecule[0]).normalize();
            assert!(molecule[3].distance(molecule[0] + distance * bisector) < 1e-5);
        }
    }
}

/// An ideal gas has the mean volume (N + 1) kT / P, whatever its box's shape.
fn a_semi_isotropic_barostat_scales_x_and_y_together(rig: &Rig) {
    let text = "units = 'reduced'
        box.size = [10, 12, 14]
        species.A = { sigma = 1, epsilon = 0 }
        pair.lennard_jones.cutoff = 1
        fill = [{ species = 'A', lattice = 'random', count = 400, temperature = 1 }]
        [[stage]]
        steps = 20000
        dt = 0.01
        thermostat.langevin = { temperature = 1, time = 0.2 }
        barostat = { pressure.xy = 0.2, time = 0.5, compressibility = 5 }";
    let mut simulation = rig.start(&scene(text, &[]));
    assert_near(
        "volume",
        mean(rows(&mut simulation, 20)[100..].iter().map(|row| row.get("volume"))),
        401.0 / 0.2,
        40.0,
    );
    let edges = cell(&simulation.snapshot().unwrap()).diagonal();
    assert_near("y over x", edges.y / edges.x, 1.2, 1e-9);
    assert_eq!(edges.z, 14.0);
    let mut simulation = rig.start(&scene(text, &["stage.0.barostat.pressure.z=0.2"]));
    simulation.advance(500).unwrap();
    let edges = cell(&simulation.snapshot().unwrap()).diagonal();
    assert!((edges.y / edges.x - 1.2).abs() < 1e-9 && (edges.z / edges.x - 1.4).abs() > 1e-3, "{edges}");
}

fn rounder_boxes_have_less_volume(rig: &Rig) {
    for (shape, share) in
        [("truncated_octahedron", 4.0 / 27f64.sqrt()), ("rhombic_dodecahedron", 0.5f64.sqrt())]
    {
        let overrides = [
            &*format!("box={{ size = '3 nm', shape = '{shape}' }}"),
            "fill=[{ molecule = 'tip3p', lattice = 'random', count = 50 }]",
        ];
        let cell = cell(&rig.start(&scene("water", &overrides)).snapshot().unwrap());
        assert_near(shape, cell.determinant(), 27.0 * share, 1e-9);
        let images =
            (0..27).map(|k| (cell * (DVec3::from([k % 3, k / 3 % 3, k / 9].map(f64::from)) - 1.0)).length());
        assert_near("the nearest image", images.filter(|&far| far > 0.0).fold(9.0, f64::min), 3.0, 1e-9);
    }
}

fn a_resumed_protein_has_the_same_bits(rig: &Rig) {
    let dir = toy_folder();
    let resumes = |dir: &TestDir, scene: &str, first_stage: &str, more: &[&str]| {
        let stages = format!("stage=[{{ steps = 30, {first_stage}, thermostat.langevin.temperature = '300 K', restraint.pull.move_to = '0.9 nm' }},
            {{ steps = 40, thermostat.langevin.temperature = '300 K', barostat.pressure = '1 bar', analysis.rmsd.every = 5 }}]");
        let overrides = [
            &[
                &*stages,
                "output={ every = 5, final = 'final.xyz' }",
                "restraint.pull={ between = ['residue 0', 'residue 5'], k = '500 kJ/mol/nm^2' }",
                "restraint.held={ atoms = 'name CA', k = '100 kJ/mol/nm^2' }",
            ],
            more,
        ]
        .concat();
        dir.run(rig, scene, "whole", &overrides).expect_status(0);
        dir.run(rig, scene, "parts", &[&overrides[..], &["stage.1.steps=15"]].concat()).expect_status(0);
        // The run's folder has all that it needs.
        ["toy.top", "toy.itp", "toy.gro"].iter().for_each(|name| _ = std::fs::remove_file(dir.path(name)));
        dir.resume(rig, "parts", &["stage.1.steps=40"]).expect_status(0);
        for file in ["final.xyz", "thermo.csv", "gauges.csv"] {
            assert!(
                dir.read(&format!("whole/{file}")) == dir.read(&format!("parts/{file}")),
                "{scene}: {file} differs"
            );
        }
    };
    resumes(&dir, "toy.toml", "dt = '0.5 fs'", &["import.define=POSRES", "pair.coulomb.tolerance=1e-4"]);
    resumes(&TestDir::new(), "peptide", "dt = '4 fs'", &[]);
}
