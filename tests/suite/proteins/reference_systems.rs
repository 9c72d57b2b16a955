//! Peptides in water, against the energies and forces that OpenMM and GROMACS give for the same files.

use glam::DVec3;
use meniscus_engine::Scene;
use serde_json::Value;

use super::{starting_energy, terms};
use crate::rig::{Rig, RowValues, assert_near, reference_folder, scene};
use crate::{Test, named};

pub const WITH_DATA: [Test; 3] =
    named![every_term_and_force_agrees, so_do_other_cutoff_schemes, restarts_carry_their_velocities];

fn read(name: &str) -> String {
    std::fs::read_to_string(reference_folder().unwrap().join("force-fields").join(name)).unwrap()
}

fn cases() -> Value {
    serde_json::from_str::<Value>(&read("expected.json")).unwrap()["biomolecules"].take()
}

/// The flattened topologies need no installation of GROMACS. An OpenMM System states its own cutoff.
fn case(name: &str, overrides: &[&str]) -> Scene {
    let folder = reference_folder().unwrap().join("force-fields").join(name);
    let cutoff = "pair.lennard_jones = { cutoff = '0.9 nm', tail = true }";
    let (files, cutoff) = match name.split('-').next() {
        Some("amber") => (["system.prmtop", "system.inpcrd"], cutoff),
        Some("gromacs") => (["flat.top.xz", "conf.gro"], cutoff),
        _ => (["system.xml", "state.xml"], ""),
    };
    let [topology, file] = files.map(|file| folder.join(file).display().to_string());
    // Flattening has removed the macro that sets the order of this force field's impropers.
    let define =
        if name == "gromacs-amber19sb-opc" { ", define = '_FF_AMBER_LEAP_ATOM_REORDERING'" } else { "" };
    scene(
        &format!(
            "import = {{ topology = '{topology}', file = '{file}'{define} }}\n{cutoff}\npair.coulomb.tolerance = 1e-6"
        ),
        overrides,
    )
}

fn compare(rig: &Rig, name: &str, scene: &Scene, energies: &Value, forces: &Value) {
    let found = starting_energy(rig, scene);
    let given = |term: &str| energies[term].as_f64();
    for term in energies.as_object().unwrap().keys() {
        // GROMACS counts a Urey-Bradley term with its angle, and Ryckaert-Bellemans dihedrals on their own.
        let (own, expected) = match &**term {
            "angle" if let Some(more) = given("angle_and_urey_bradley") => {
                (terms(&found, "angle+urey_bradley"), given(term).unwrap() + more)
            }
            "proper" => {
                (terms(&found, term), given(term).unwrap() + given("ryckaert_bellemans").unwrap_or(0.0))
            }
            "angle_and_urey_bradley" | "ryckaert_bellemans" | "forces" => continue,
            "total" => (found.total, given(term).unwrap()),
            _ => (terms(&found, term), given(term).unwrap()),
        };
        // Programs average the dispersion correction differently, and one case was computed in single
        // precision.
        let is_rough =
            ["dispersion_correction", "total"].contains(&&**term) || name == "gromacs-amber19sb-opc";
        assert_near(
            &format!("{name}, {term}"),
            own,
            expected,
            2e-5 * expected.abs() + if is_rough { 0.5 } else { 0.05 },
        );
    }
    let Some(file) = forces.as_str() else { return };
    let text = read(file);
    let row = |line: &str| {
        DVec3::from_slice(
            &line.split_whitespace().skip(1).map(|word| word.parse().unwrap()).collect::<Vec<f64>>(),
        )
    };
    let expected: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).map(row).collect();
    assert_eq!(expected.len(), found.forces.len());
    let error: f64 =
        expected.iter().zip(found.forces).map(|(force, own)| force.distance_squared(own.into())).sum();
    let size: f64 = expected.iter().map(|force| force.length_squared()).sum();
    assert_near(&format!("{name}, forces"), (error / size).sqrt(), 0.0, 1e-4);
}

fn every_term_and_force_agrees(rig: &Rig) {
    let cases = cases();
    assert_eq!(cases.as_object().unwrap().len(), 8);
    for (name, expected) in cases.as_object().unwrap() {
        compare(rig, name, &case(name, &[]), &expected["energy"], &expected["forces"]);
    }
}

fn so_do_other_cutoff_schemes(rig: &Rig) {
    let name = "gromacs-charmm27";
    let variants = &cases()[name]["variants"];
    for (variant, settings) in [
        ("vdw-modifier = potential-shift, dispcorr = no", "scheme = 'shifted'"),
        (
            "vdw-modifier = force-switch, rvdw-switch = 0.7, dispcorr = no",
            "scheme = 'force_switched', switch_distance = '0.7 nm'",
        ),
    ] {
        let scene = case(name, &[&format!("pair.lennard_jones={{ cutoff = '0.9 nm', {settings} }}")]);
        compare(rig, variant, &scene, &variants[variant], &variants[variant]["forces"]);
    }
}

/// The text restart has seven decimals, and the NetCDF one all of them.
fn restarts_carry_their_velocities(rig: &Rig) {
    let name = "amber-ff14sb-tip3p";
    let temperatures = ["restart.rst7", "restart.ncrst"].map(|file| {
        let file = format!(
            "import.file='{}'",
            reference_folder().unwrap().join("force-fields").join(name).join(file).display()
        );
        let overrides = [&*file, "topology.rigid_hydrogens=true", "stage=[{ steps = 0 }]"];
        rig.start(&case(name, &overrides)).measure().unwrap().get("temperature")
    });
    assert_near("temperature", temperatures[0], 300.0, 20.0);
    assert_near("the two formats", temperatures[1], temperatures[0], 1e-3);
}
