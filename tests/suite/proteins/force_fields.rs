//! The terms of biomolecular force fields: their energies against other programs, and their derivatives.

use glam::DVec3;
use meniscus_engine::Simulation;

use super::{starting_energy, terms, toy, toy_folder};
use crate::molecules::{BAR, cell, force_error, unwrapped};
use crate::rig::{Rig, RowValues, TestDir, assert_near, mean_and_variance, rows, scene};
use crate::{Test, named};

pub const TESTS: [Test; 7] = named![
    the_energy_in_a_vacuum_is_the_plain_coulomb_sum,
    amber_and_openmm_files_give_the_same_system,
    a_topology_has_the_energies_that_gromacs_gives,
    the_peptide_has_the_energies_that_openmm_gives,
    forces_and_pressure_are_derivatives_of_the_energy,
    every_term_conserves_energy,
    a_scene_can_define_the_same_terms,
];

const SWITCH: &str = "pair.lennard_jones.switch_distance=0.4 nm";

/// From GROMACS 2026.3 in mixed precision, with `ewald-rtol = 1e-7`. It prints six digits.
fn a_topology_has_the_energies_that_gromacs_gives(rig: &Rig) {
    let dir = toy_folder();
    let energy = starting_energy(rig, &toy(&dir, &[]));
    for (names, expected, tolerance) in [
        ("bond", 109.609, 3e-3),
        ("angle+urey_bradley", 36.4735 + 0.0922, 1e-3),
        ("proper", 15.0130 + 1.1733, 1e-3),
        ("improper", 1.5259 + 0.4507, 1e-3),
        ("cmap", 3.1281, 1e-3),
        ("lj_14", -1.7324, 1e-3),
        ("coulomb_14", 226.860, 2e-3),
        ("lj", 6.5972, 1e-3),
        ("coulomb", -1888.46 + 1042.81, 0.02),
    ] {
        assert_near(names, terms(&energy, names), expected, tolerance);
    }
    for (scheme, expected) in [("switched", 7.03755), ("force_switched", 7.38629)] {
        let scene = toy(&dir, &[SWITCH, &format!("pair.lennard_jones.scheme={scheme}")]);
        assert_near(scheme, terms(&starting_energy(rig, &scene), "lj"), expected, 2e-4);
    }
}

/// From OpenMM 8.6.1. Its nonbonded energy includes the 1-4 pairs and the dispersion correction.
fn the_peptide_has_the_energies_that_openmm_gives(rig: &Rig) {
    let energy = starting_energy(rig, &scene("peptide", &["pair.coulomb.tolerance=1e-6"]));
    assert_near("angles", terms(&energy, "angle"), 335.0766, 5e-3);
    assert_near("dihedrals", terms(&energy, "proper+improper"), 544.9440, 5e-3);
    assert_near(
        "nonbonded",
        terms(&energy, "lj+coulomb+lj_14+coulomb_14+dispersion_correction"),
        -63276.67,
        1.0,
    );
}

/// Capped alanine with ff19SB, and one OPC water. The two energies are from OpenMM 8.6.1.
fn amber_and_openmm_files_give_the_same_system(rig: &Rig) {
    let dir = TestDir::new();
    let prmtop = dir.write("a.prmtop", include_str!("../../data/proteins/alanine.prmtop"));
    let system = dir.write("system.xml", include_str!("../../data/proteins/alanine-system.xml"));
    for (topology, file) in [
        (&prmtop, dir.write("a.rst7", include_str!("../../data/proteins/alanine.rst7"))),
        (&prmtop, dir.write("a.ncrst", include_bytes!("../../data/proteins/alanine.ncrst"))),
        (&system, dir.write("state.xml", include_str!("../../data/proteins/alanine-state.xml"))),
    ] {
        let text = format!(
            "import = {{ topology = {topology}, file = {file} }}
            topology.rigid_hydrogens = true
            pair = {{ lennard_jones.cutoff = '0.9 nm', coulomb.tolerance = 1e-6 }}
            stage = [{{ steps = 0, dt = '1 fs' }}]"
        );
        let row = rig.start(&scene(&text, &[])).measure().unwrap();
        assert_near("potential", row.potential(), -76.073, 0.01);
        // OpenMM's velocities are half a step behind, so a little of them lies along the constraints.
        assert_near("kinetic", row.get("kinetic"), 95.784, 0.1);
    }
}

/// Central differences of single-precision energies are good to a few parts in 10⁴. The restraints are among
/// the terms, and a virtual site must hand its force to its parents.
fn forces_and_pressure_are_derivatives_of_the_energy(rig: &Rig) {
    const STEP: f64 = 3e-4;
    let dir = toy_folder();
    let springs = "restraint={ held = { atoms = 'residue 3', k = '700 kJ/mol/nm^2' }, pair = { between = ['residue 1', 'residue 4 7'], k = '300 kJ/mol/nm^2', length = '0.2 nm' } }";
    let mut simulation = rig.start(&toy(
        &dir,
        &[SWITCH, "pair.lennard_jones.scheme=force_switched", springs, "stage.0.steps=100"],
    ));
    simulation.advance(60).unwrap();
    simulation.set_velocities(&[[0.0; 3]; 24]).unwrap();
    let (frame, row) = (simulation.snapshot().unwrap(), simulation.measure().unwrap());
    let start: Vec<[f64; 3]> = unwrapped(&frame).into_iter().map(Into::into).collect();
    let mut slope = |atom: usize, axis: usize| {
        let [ahead, behind] = [STEP, -STEP].map(|step| {
            let mut moved = start.clone();
            moved[atom][axis] += step;
            simulation.set_positions(&moved).unwrap();
            simulation.measure().unwrap().potential()
        });
        (ahead - behind) / (2.0 * STEP)
    };
    let forces: Vec<_> = (0..24).map(|atom| -DVec3::from([0, 1, 2].map(|axis| slope(atom, axis)))).collect();
    assert_near("forces", force_error(&frame, &forces), 0.0, 1e-3);
    assert_eq!(frame.forces()[7], [0.0; 3]);

    let scaled = |simulation: &mut Simulation, factor: f64| {
        simulation.set_box((cell(&frame) * factor).to_cols_array_2d()).unwrap();
        simulation
            .set_positions(&start.iter().map(|point| point.map(|part| part * factor)).collect::<Vec<_>>())
            .unwrap();
        simulation.measure().unwrap().potential()
    };
    let virial = (scaled(&mut simulation, 0.999) - scaled(&mut simulation, 1.001)) / 0.002;
    assert_near("virial", 3.0 * row.get("pressure") * BAR * cell(&frame).determinant(), virial, 1.0);
}

/// A step computes forces in other code than a measurement does. If they are the gradient of the measured
/// energy, its error falls fourfold when the time step is halved.
fn every_term_conserves_energy(rig: &Rig) {
    let dir = toy_folder();
    for scheme in ["switched", "force_switched", "charmm_switched", "charmm_force_switched"] {
        let error = |steps: u64| {
            let stage = format!("stage=[{{ steps = {steps}, dt = '{} fs' }}]", 200.0 / steps as f64);
            let scheme = format!("pair.lennard_jones.scheme={scheme}");
            let mut simulation = rig.start(&toy(
                &dir,
                &[SWITCH, &scheme, &stage, "import.define=POSRES", "pair.coulomb.tolerance=1e-5"],
            ));
            mean_and_variance(rows(&mut simulation, steps / 50).iter().map(|row| row.get("total"))).1.sqrt()
        };
        assert_near(scheme, error(200) / error(400), 4.0, 0.5);
    }
}

/// Four atoms at right angles, with a dihedral angle of 90°.
fn a_scene_can_define_the_same_terms(rig: &Rig) {
    let text = "units = 'reduced'
        box.size = 10
        species.A = { sigma = 1, epsilon = 0 }
        pair.lennard_jones.cutoff = 2
        bond.b.harmonic = { k = 1, length = 1 }
        angle.a.urey_bradley = { k = 2, angle = '90 deg', spring_k = 6, length = 1 }
        dihedral.d.ryckaert_bellemans = [0.7, 5, 5, 5, 5, 5]
        improper.flat.harmonic = { k = 4, angle = '60 deg' }
        improper.wavy.periodic = { k = 3, n = 2, phase = '180 deg' }
        fill = [{ molecule = 'm', positions = [[5, 5, 5]] }]
        [molecule.m]
        atoms = ['A', 'A', 'A', 'A']
        positions = [[1, 0, 0], [0, 0, 0], [0, 0, 1], [0, 1, 1]]
        bonds.b = [[1, 2], [2, 3], [3, 4]]
        angles.a = [[1, 2, 3]]
        dihedrals.d = [[1, 2, 3, 4]]
        impropers = { flat = [[1, 2, 3, 4]], wavy = [[1, 2, 3, 4]] }";
    let dir = TestDir::new();
    dir.write("scene.toml", text);
    let energy = starting_energy(rig, &scene(text, &[]));
    assert_near("Urey-Bradley", terms(&energy, "urey_bradley"), 3.0 * (2f64.sqrt() - 1.0).powi(2), 1e-5);
    assert_near("Ryckaert-Bellemans", terms(&energy, "proper"), 0.7, 1e-5);
    assert_near("impropers", terms(&energy, "improper"), 2.0 * 30f64.to_radians().powi(2) + 6.0, 1e-5);
    let printed =
        dir.meniscus(&rig.command(&["energy", "scene.toml", "--forces"], &[])).expect_status(0).stdout;
    let first: f64 = printed.lines().nth(1).unwrap().split(',').nth(1).unwrap().parse().unwrap();
    assert_near("the printed force", first, energy.forces[0][0], 1e-6);
}

/// Only the two ions are kept, so the system has a net charge.
fn the_energy_in_a_vacuum_is_the_plain_coulomb_sum(rig: &Rig) {
    let dir = toy_folder();
    let text = dir.read("toy.top");
    dir.write("toy.top", text.replace("Toy    2\n", ""));
    dir.write("ions.xyz", "2\n\nNa 0 0 0\nNa 0 0 10\n");
    let file = format!("import.file='{}'", dir.path("ions.xyz").display());
    for cutoff in ["pair.lennard_jones.cutoff=1.5 nm", "pair.lennard_jones.cutoff=4 nm"] {
        let energy =
            starting_energy(rig, &toy(&dir, &[&file, cutoff, "pair.coulomb={}", "box.boundary=open"]));
        assert_near("two ions 1 nm apart", terms(&energy, "coulomb"), 138.935_457_6, 1e-3);
    }
    let energy = starting_energy(rig, &toy(&dir, &[&file, "pair.coulomb={}", "box.boundary=open"]));
    assert!(
        energy.warnings.iter().any(|warning| warning.contains("the atoms span 1 nm")),
        "{:?}",
        energy.warnings
    );
}
