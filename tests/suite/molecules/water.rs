//! SPC/E water against NIST's reference configurations. `meniscus validate` checks the liquid.

use std::fs;

use glam::DVec3;

use super::{BOLTZMANN, force_error};
use crate::rig::{Rig, assert_near, reference_folder, scene};
use crate::{Test, named};

pub const WITH_DATA: [Test; 1] = named![nist_configurations_give_their_energies_and_forces];

/// From XYZ as the built-in model, and from LAMMPS data with the file's own charges and bonds.
fn nist_configurations_give_their_energies_and_forces(rig: &Rig) {
    let folder = reference_folder().unwrap().join("md");
    let expected: toml::Table = fs::read_to_string(folder.join("expected.toml")).unwrap().parse().unwrap();
    let text = "pair.lennard_jones = { cutoff = '10 Å', tail = true }\npair.coulomb.tolerance = 1e-6\nstage = [{ steps = 0 }]";
    let data_overrides = [
        "species={ 1 = { sigma = '3.16555789 Å', epsilon = '78.19743111 K' }, 2.epsilon = 0 }",
        "bond.1.rigid.length=1 Å",
        "angle.1.rigid.angle=109.47 deg",
    ];
    for entry in expected["spce"].as_array().unwrap() {
        let forces = fs::read_to_string(folder.join(entry["forces"].as_str().unwrap())).unwrap();
        let numbers =
            |line: &str| line.split_whitespace().map(|word| word.parse().unwrap()).collect::<Vec<_>>();
        let forces: Vec<_> = forces
            .lines()
            .filter(|line| !line.starts_with('#'))
            .map(|line| DVec3::from_slice(&numbers(line)[1..]) * 41.84)
            .collect();
        for (extension, overrides) in [("xyz", &["import.molecule=spce"][..]), ("data", &data_overrides)] {
            let file = format!(
                "import.file='{}'",
                folder.join(entry["file"].as_str().unwrap()).with_extension(extension).display()
            );
            let mut simulation = rig.start(&scene(text, &[&[&*file], overrides].concat()));
            let total = entry["lammps"]["total"].as_float().unwrap() * BOLTZMANN;
            assert_near("energy", simulation.measure().unwrap().potential() / total, 1.0, 5e-5);
            assert_near("forces", force_error(&simulation.snapshot().unwrap(), &forces), 0.0, 1e-3);
        }
    }
}
