//! The analyses of a structure, and the files that hold named atoms.

use glam::{DQuat, DVec3};
use meniscus_engine::internal::analyses;

use super::{starting_energy, toy, toy_folder};
use crate::molecules::unwrapped;
use crate::rig::{Rig, TestDir, assert_contains, assert_near, scene};
use crate::{Test, named};

pub const TESTS: [Test; 5] = named![
    a_data_file_keeps_the_energy_of_an_amber_system,
    samples_stay_with_the_frames_after_a_minimization,
    rmsd_ignores_rotation_and_geometry_is_measured,
    rmsf_is_that_of_a_spring,
    files_have_names_and_whole_molecules
];

/// The molecule is turned, carried across the box's side, and enlarged by a tenth. One tiny step takes a
/// sample.
fn rmsd_ignores_rotation_and_geometry_is_measured(rig: &Rig) {
    let dir = toy_folder();
    let stage = "stage=[{ steps = 1, dt = '0.001 fs', analysis = { rmsd = { every = 1, atoms = 'serial 2 5 6' },
        distance = { every = 1, between = ['serial 1', 'serial 7'] }, dihedral = { every = 1, between = ['serial 2', 'serial 3', 'serial 5', 'serial 6'] } } }]";
    let mut simulation = rig.start(&toy(&dir, &[stage]));
    let start = unwrapped(&simulation.snapshot().unwrap());
    let turn = DQuat::from_axis_angle(DVec3::new(1.0, 2.0, 2.0) / 3.0, 2.0);
    let moved = start.iter().enumerate().map(|(id, &at)| {
        if id < 11 { turn * (at - start[0]) * 1.1 + DVec3::new(1.0, 0.1, 0.05) } else { at }.into()
    });
    simulation.set_positions(&moved.collect::<Vec<_>>()).unwrap();
    simulation.advance(1).unwrap();
    let results = analyses(&simulation);
    let last = |name: &str| {
        results.tables.iter().find(|table| table.name == name).unwrap().rows.last().unwrap()[1].unwrap()
    };
    let carbons = [1, 4, 5].map(|id| start[id]);
    let center = carbons.iter().sum::<DVec3>() / 3.0;
    assert_near(
        "rmsd",
        last("rmsd"),
        0.1 * (carbons.iter().map(|at| at.distance_squared(center)).sum::<f64>() / 3.0).sqrt(),
        1e-5,
    );
    assert_near("distance", last("distance"), 1.1 * start[0].distance(start[6]), 1e-5);
    let axis = (start[4] - start[2]).normalize();
    let [first, second] = [start[1] - start[2], start[5] - start[4]].map(|bond| bond.reject_from(axis));
    assert_near(
        "dihedral",
        last("dihedral"),
        first.cross(second).dot(axis).atan2(first.dot(second)).to_degrees(),
        1e-2,
    );
}

/// An atom on a spring fluctuates by √(3 kT / k). The fit takes away 6 of the 375 degrees of freedom.
fn rmsf_is_that_of_a_spring(rig: &Rig) {
    let text = "units = 'reduced'
        species.A = { sigma = 1, epsilon = 0 }
        pair.lennard_jones.cutoff = 2
        fill = [{ species = 'A', lattice = 'simple_cubic', density = 0.1, cells = [5, 5, 5], temperature = 2 }]
        restraint.springs = { atoms = 'all', k = 300 }
        stage = [{ steps = 4000, dt = 0.02, thermostat.langevin = { temperature = 1, time = 0.1 }, analysis.rmsf = { atoms = 'all', every = 10 } }]";
    let mut simulation = rig.start(&scene(text, &[]));
    simulation.advance(4000).unwrap();
    let results = analyses(&simulation);
    let rows = &results.tables.iter().find(|table| table.name == "rmsf").unwrap().rows;
    assert_eq!(rows.len(), 125);
    assert_near(
        "rmsf",
        rows.iter().map(|row| row[1].unwrap()).sum::<f64>() / 125.0,
        0.1 * (369.0f64 / 375.0).sqrt(),
        1e-3,
    );
}

fn files_have_names_and_whole_molecules(rig: &Rig) {
    let dir = TestDir::new();
    let output = "output={ every = 2, trajectory = 'protein.pdb', atoms = 'protein', final = 'final.gro' }";
    dir.run(rig, "peptide", "out", &["stage=[{ steps = 4, dt = '2 fs' }]", output]).expect_status(0);
    let pdb = dir.read("out/protein.pdb");
    assert_eq!(pdb.lines().filter(|line| line.starts_with("ATOM")).count(), 3 * 166);
    assert_contains(&pdb, &["CRYST1", " CA  ALA "]);
    let gro = dir.read("out/final.gro");
    let position = |line: &str| DVec3::from([20, 28, 36].map(|at| line[at..at + 8].trim().parse().unwrap()));
    let waters: Vec<_> = gro.lines().filter(|line| line.get(5..8) == Some("WAT")).map(position).collect();
    assert_eq!(waters.len(), 3 * 1537);
    assert!(
        waters.chunks(3).all(|atoms| atoms[1..].iter().all(|hydrogen| hydrogen.distance(atoms[0]) < 0.1))
    );
    // The final state starts the next run, with its velocities.
    dir.run(
        rig,
        "peptide",
        "next",
        &[
            "import={ topology = 'out/inputs/peptide.prmtop.xz', file = 'out/final.gro' }",
            "stage=[{ steps = 0 }]",
        ],
    )
    .expect_status(0);
    assert_near("temperature", dir.table("next/thermo.csv")[0][2], dir.table("out/thermo.csv")[2][2], 0.5);
}

fn a_data_file_keeps_the_energy_of_an_amber_system(rig: &Rig) {
    let dir = TestDir::new();
    let overrides = ["stage=[{ steps = 0 }]", "topology={}", "output.final=final.data"];
    dir.run(rig, "peptide", "out", &overrides).expect_status(0);
    let text = format!(
        "import.file = '{}'\npair = {{ lennard_jones.cutoff = '0.9 nm', coulomb.method = 'pme' }}",
        dir.path("out/final.data").display()
    );
    assert_near(
        "energy",
        starting_energy(rig, &scene(&text, &[])).total,
        dir.table("out/thermo.csv")[0][4],
        1.0,
    );
}

fn samples_stay_with_the_frames_after_a_minimization(rig: &Rig) {
    let dir = toy_folder();
    let stages = "stage=[{ minimize = true, steps = 7 }, { steps = 20, dt = '0.5 fs', analysis.rmsd.every = 10, analysis.rmsf = { every = 20, atoms = 'heavy' } }]";
    let reply = dir.run(rig, "toy.toml", "out", &[stages, "import.define=POSRE"]).expect_status(0);
    assert_eq!(dir.table("out/rmsd-1.csv").iter().map(|row| row[0]).collect::<Vec<_>>(), [0.005, 0.01]);
    assert_contains(&reply.stderr, &["at least two samples", "never uses the macro `POSRE`"]);
}
