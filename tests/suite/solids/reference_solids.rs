//! Perturbed crystals and liquids, against the energies, forces and virials that LAMMPS gives for the same files.

use glam::DVec3;
use serde_json::Value;

use super::{BAR, EV, potentials_folder};
use crate::rig::{Rig, assert_near, reference_folder, scene};
use crate::{Test, named};

pub const WITH_DATA: [Test; 1] = named![energies_forces_and_virials_agree];

fn energies_forces_and_virials_agree(rig: &Rig) {
    let folder = reference_folder().unwrap().join("force-fields");
    let read = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
    let expected: Value = serde_json::from_str(&read("expected.json")).unwrap();
    assert_eq!(expected["solids"].as_object().unwrap().len(), 9);
    for (name, case) in expected["solids"].as_object().unwrap() {
        let text = |key: &str| case[key].as_str().unwrap();
        let style = match text("pair_style") {
            "sw" => "stillinger_weber",
            style => style.split('/').next().unwrap(),
        };
        let source = format!(
            "import = {{ file = '{}', units = 'metal' }}\npair.{style} = {{ file = '{}', elements = {} }}\nstage = [{{ steps = 0 }}]",
            folder.join(text("data")).display(),
            potentials_folder().join(text("potential")).display(),
            case["elements_by_type"]
        );
        let mut simulation = rig.start(&scene(&source, &[]));
        let (row, frame) = (simulation.measure().unwrap(), simulation.snapshot().unwrap());
        assert_near(
            &format!("{name}: energy"),
            row.potential() / EV / case["energy_eV"].as_f64().unwrap(),
            1.0,
            1e-6,
        );

        let numbers =
            |line: &str| line.split_whitespace().map(|word| word.parse().unwrap()).collect::<Vec<f64>>();
        let by_atom: Vec<_> = read(text("forces")).lines().skip(1).map(numbers).collect();
        let errors = by_atom.iter().zip(frame.forces()).map(|(theirs, &ours)| {
            DVec3::from_slice(&theirs[1..]).distance_squared(DVec3::from(ours) / EV / 10.0)
        });
        let error =
            (errors.sum::<f64>() / by_atom.len() as f64).sqrt() / case["rms_force_eV_A"].as_f64().unwrap();
        assert_near(&format!("{name}: forces"), error, 0.0, 2e-5);
        let errors = by_atom.iter().zip(frame.energies()).map(|(theirs, ours)| (theirs[4] - ours / EV).abs());
        assert_near(&format!("{name}: energies of the atoms"), errors.fold(0.0, f64::max), 0.0, 1e-4);

        let virial =
            ["xx", "yy", "zz", "xy", "xz", "yz"].map(|part| case["virial_eV"][part].as_f64().unwrap());
        let volume = case["volume_A3"].as_f64().unwrap() / 1000.0;
        let errors = virial
            .iter()
            .zip(row.pressure_tensor().unwrap())
            .map(|(theirs, ours)| (theirs - ours * BAR * volume / EV).abs());
        let scale = virial.iter().fold(0.0, |most, part| part.abs().max(most));
        assert_near(&format!("{name}: virial"), errors.fold(0.0, f64::max) / scale, 0.0, 1e-4);
    }
}
