//! Lennard-Jones results from NIST's Standard Reference Simulation Website and from LAMMPS.

use std::fs;

use crate::rig::{Rig, RowValues, assert_near, mean, reference_folder, scene};
use crate::{Test, named};

pub const WITH_DATA: [Test; 2] =
    named![nist_configurations_give_their_energies_and_forces, a_hundred_steps_follow_lammps];

fn reference(name: &str) -> String {
    fs::read_to_string(reference_folder().unwrap().join("md").join(name)).unwrap()
}

fn numbers(list: &toml::Value) -> Vec<f64> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|value| value.as_float().or(value.as_integer().map(|whole| whole as f64)).unwrap())
        .collect()
}

fn import(entry: &toml::Value, file: &str, tail: bool) -> meniscus_engine::Scene {
    let path = reference_folder().unwrap().join("md").join(file);
    let species = if file.ends_with("xyz") { "Ar" } else { "1" };
    let text = format!(
        "units = 'reduced'\nimport.file = '{}'\nspecies.{species} = {{ sigma = 1, epsilon = 1 }}
         pair.lennard_jones = {{ cutoff = {}, scheme = {}, tail = {tail} }}\nstage = [{{ steps = 100, dt = 0.005 }}]",
        path.display(),
        entry["cutoff"],
        entry["scheme"]
    );
    scene(&text, &[])
}

fn nist_configurations_give_their_energies_and_forces(rig: &Rig) {
    let expected: toml::Table = reference("expected.toml").parse().unwrap();
    let entries = expected["lj"].as_array().unwrap();
    assert!(entries.len() >= 8);
    for (entry, extension) in entries.iter().flat_map(|entry| [(entry, "xyz"), (entry, "data")]) {
        let file = entry["file"].as_str().unwrap().replace("xyz", extension);
        let lammps = |name: &str| entry["lammps"][name].as_float().unwrap();
        let volume = entry["box"].as_float().unwrap().powi(3);
        let mut simulation = rig.start(&import(entry, &file, false));
        let row = simulation.measure().unwrap();
        assert_near("energy", row.potential() / lammps("energy"), 1.0, 1e-5);
        assert_near("virial", row.get("pressure") * 3.0 * volume / lammps("virial"), 1.0, 1e-4);
        let tensor = numbers(&entry["lammps_virial_xx_yy_zz_xy_xz_yz"]);
        let scale = tensor.iter().fold(0.0, |most, value| value.abs().max(most));
        let worst = row
            .pressure_tensor()
            .unwrap()
            .iter()
            .zip(tensor)
            .map(|(found, expected)| (found * volume - expected).abs())
            .fold(0.0, f64::max);
        assert_near("virial tensor", worst / scale, 0.0, 1e-4);
        if entry["scheme"].as_str() == Some("truncated") {
            let tailed = rig.start(&import(entry, &file, true)).measure().unwrap();
            assert_near(
                "tail energy",
                (tailed.potential() - row.potential()) / lammps("tail_energy"),
                1.0,
                1e-9,
            );
            assert_near(
                "tail pressure",
                (tailed.get("pressure") - row.get("pressure")) / lammps("tail_pressure"),
                1.0,
                1e-9,
            );
        }
        if let Some(name) = entry.get("forces") {
            let text = reference(name.as_str().unwrap());
            let lines = text.lines().filter(|line| !line.starts_with('#'));
            let expected: Vec<f64> = lines
                .flat_map(|line| line.split_whitespace().skip(1))
                .map(|word| word.parse().unwrap())
                .collect();
            let frame = simulation.snapshot().unwrap();
            assert_eq!(expected.len(), 3 * frame.forces().len());
            let worst = frame
                .forces()
                .as_flattened()
                .iter()
                .zip(&expected)
                .map(|(a, b)| (a - b).abs())
                .fold(0.0, f64::max);
            assert_near(
                "worst force over the rms",
                worst / mean(expected.iter().map(|force| force * force)).sqrt(),
                0.0,
                1e-4,
            );
        }
    }
}

fn a_hundred_steps_follow_lammps(rig: &Rig) {
    let nve = &reference("expected.toml").parse::<toml::Table>().unwrap()["nve"];
    let mut simulation = rig.start(&import(nve, nve["file"].as_str().unwrap(), false));
    for expected in nve["rows"].as_array().unwrap().iter().map(numbers) {
        simulation.advance(expected[0] as u64 - simulation.step()).unwrap();
        let row = simulation.measure().unwrap();
        let found = [row.get("temperature"), row.potential(), row.kinetic(), row.get("pressure")];
        let worst = found
            .iter()
            .zip(&expected[1..])
            .map(|(found, expected)| (found / expected - 1.0).abs())
            .fold(0.0, f64::max);
        assert_near(&format!("step {}", row.step()), worst, 0.0, 1e-3);
    }
    assert_eq!(simulation.step(), 100);
}
