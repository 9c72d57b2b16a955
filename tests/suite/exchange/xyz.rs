//! Velocities, image flags and fixed atoms in the XYZ files of ASE, OVITO and Meniscus.
//! `tests/readers` runs ASE and OVITO themselves.

use super::{Import, assert_close};
use crate::rig::{Rig, TestDir, assert_contains};
use crate::{Test, named};

pub const TESTS: [Test; 4] = named![
    velocities_without_a_unit_are_rejected,
    the_newer_of_velocities_and_momenta_is_imported,
    fixed_atoms_stay_fixed,
    atoms_of_one_species_need_one_mass,
];

const ARGON: &str =
    "species.Ar = { mass = '40 u', sigma = '3.4 Å', epsilon = '120 K' }\npair.lennard_jones.cutoff = '8 Å'";
/// ASE's unit of velocity, in nm/ps.
const ASE_SPEED: f64 = 9.822_695;

/// Imports an XYZ file of one argon atom. `values` are its columns after the position.
fn atom(comment: &str, values: &str, overrides: &[&str]) -> Import {
    let text = format!(
        "1\nLattice=\"20 0 0 0 20 0 0 0 20\" Properties=species:S:1:pos:R:3:{comment}\nAr 1 2 3 {values}\n"
    );
    Import::new("in.xyz", text, ARGON, overrides)
}

/// The x component of the imported atom's velocity, in nm/ps.
fn speed(rig: &Rig, import: &Import) -> f64 {
    import.start(rig).snapshot().unwrap().velocities()[0][0]
}

fn velocities_without_a_unit_are_rejected(rig: &Rig) {
    let from_ovito = |overrides: &[&str]| atom("velo:R:3:map_shift:I:3", "2 0 0 1 -2 0", overrides);
    assert_contains(&from_ovito(&[]).rejection(rig), &["does not state its units", "import.units", "metal"]);
    assert_close("in Å/ps", speed(rig, &from_ovito(&["import.units=metal"])), 0.2);
    assert_eq!(from_ovito(&["import.temperature=9 K"]).start(rig).snapshot().unwrap().images(), [[1, -2, 0]]);
    assert_close("as version 0.1.0 wrote them", speed(rig, &atom("vel:R:3", "0.002 0 0", &[])), 0.2);
}

fn the_newer_of_velocities_and_momenta_is_imported(rig: &Rig) {
    assert_close(
        "momenta that ASE added",
        speed(rig, &atom("vel:R:3:momenta:R:3", "0.002 0 0 4 0 0", &[])),
        0.1 * ASE_SPEED,
    );
    let own = "velo:R:3:masses:R:1:momenta:R:3 velocity_unit=Angstrom/fs mean_speed=0.002";
    let momentum = 40.0 * 0.2 / ASE_SPEED;
    for (values, expected) in [
        (format!("0.002 0 0 40 {momentum} 0 0"), 0.2),
        ("0.002 0 0 40 4 0 0".into(), 0.1 * ASE_SPEED),
        (format!("0.007 0 0 40 {momentum} 0 0"), 0.7),
    ] {
        assert_close(&values, speed(rig, &atom(own, &values, &[])), expected);
    }
    let both_changed = |overrides: &[&str]| atom(own, "0.007 0 0 40 4 0 0", overrides);
    assert_contains(&both_changed(&[]).rejection(rig), &["disagree", "import.ignore"]);
    assert_close("as chosen", speed(rig, &both_changed(&["import.ignore=['momenta']"])), 0.7);
}

fn fixed_atoms_stay_fixed(rig: &Rig) {
    let stage = "stage=[{ steps = 5, dt = '2 fs' }]";
    let import = |columns: u32, masks: [&str; 2], overrides: &[&str]| {
        let text = format!(
            "2\nProperties=species:S:1:pos:R:3:move_mask:L:{columns}\nAr 0 0 0 {}\nAr 3 0 0 {}\n",
            masks[0], masks[1]
        );
        Import::new("in.xyz", text, ARGON, &[&[stage], overrides].concat())
    };
    let moves = |import: Import| {
        let mut simulation = import.start(rig);
        simulation.advance(5).unwrap();
        simulation
            .snapshot()
            .unwrap()
            .velocities()
            .iter()
            .map(|velocity| velocity[0] != 0.0)
            .collect::<Vec<_>>()
    };
    assert_eq!(moves(import(1, ["F", "T"], &[])), [false, true]);
    assert_eq!(moves(import(3, ["T T T", "F F F"], &[])), [true, false]);
    assert_eq!(moves(import(1, ["F", "T"], &["species.Ar.frozen=false"])), [true, true]);
    assert_contains(
        &import(3, ["T T T", "T T F"], &[]).rejection(rig),
        &["atom 2 along some axes only", "import.frozen"],
    );
    assert_eq!(moves(import(3, ["F F F", "T T F"], &["import.frozen=false"])), [true, true]);
}

fn atoms_of_one_species_need_one_mass(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("in.xyz", "2\nProperties=species:S:1:pos:R:3:masses:R:1\nA 0 0 0 2\nA 2 0 0 3\n");
    let output = dir.run(
        rig,
        "melt",
        "out",
        &["fill=[]", "import.file=in.xyz", "species.A={ sigma = 1, epsilon = 1 }"],
    );
    assert_contains(&output.expect_status(2).stderr, &["`species.A` has no `mass`", "different masses"]);
}
