//! Molecules in LAMMPS data files and in checkpoints.

use glam::DVec3;

use super::{force_error, unwrapped};
use crate::rig::{Rig, TestDir, assert_contains, assert_near, scene};
use crate::{Test, named};

pub const TESTS: [Test; 3] = named![
    molecules_stay_whole_in_another_box,
    a_data_file_has_the_energy_that_lammps_finds,
    importing_a_run_keeps_its_molecules
];
pub const ONCE: [Test; 2] =
    named![likely_topology_errors_give_a_warning, unsupported_data_is_refused_by_name];

const DATA: &str = include_str!("../../data/two-molecules.data");
const SCENE: &str = "
import.file = 'in.data'
topology = { pair_scale = [0, 0, 0.5], coulomb_scale = [0, 0, 0.8] }
pair.lennard_jones = { cutoff = '9 Å', mixing = 'geometric' }
pair.coulomb = { method = 'damped_shifted_force', alpha = '0.2 /Å' }
stage = [{ steps = 0 }]
output.final = 'final.data'
";

/// From LAMMPS 22 Jul 2025, in kcal/mol, with the script of `tests/readers`, which compares the forces too.
fn a_data_file_has_the_energy_that_lammps_finds(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("in.data", DATA);
    dir.write("scene.toml", SCENE);
    dir.run(rig, "scene.toml", "first", &[]).expect_status(0);
    assert_near("energy", dir.table("first/thermo.csv")[0][4] / 4.184, 33.376_394, 1e-3);
    let species = "species={ 1 = { sigma = '3.5 Å', epsilon = '0.066 kcal/mol' }, 2 = { sigma = '3.25 Å', epsilon = '0.17 kcal/mol' } }";
    dir.run(rig, "scene.toml", "again", &["import.file=first/final.data", species]).expect_status(0);
    assert_near(
        "after writing and reading",
        dir.table("again/thermo.csv")[0][4],
        dir.table("first/thermo.csv")[0][4],
        1e-3,
    );
}

/// The second scene names no species and no molecule, and may add more of the same water.
fn importing_a_run_keeps_its_molecules(rig: &Rig) {
    let dir = TestDir::new();
    let stage = "stage=[{ steps = 20, dt = '1 fs' }]";
    dir.run(rig, "salt-dissolving", "out", &[stage]).expect_status(0);
    let mut first = rig.start(&scene("salt-dissolving", &[stage]));
    first.advance(20).unwrap();
    let import = format!("import.file='{}'", dir.path("out").display());
    let before = first.snapshot().unwrap();
    let mut second = rig.start(&scene("water", &[&import, "fill=[]"]));
    let after = second.snapshot().unwrap();
    assert_near(
        "forces",
        force_error(&after, &before.forces().iter().map(|&force| DVec3::from(force)).collect::<Vec<_>>()),
        0.0,
        1e-5,
    );
    assert_near(
        "kinetic energy",
        second.measure().unwrap().kinetic() / first.measure().unwrap().kinetic(),
        1.0,
        1e-5,
    );
    let more = [
        &*import,
        "box.size=['2.8 nm', '2.8 nm', '4 nm']",
        "fill=[{ molecule = 'spce', lattice = 'random', count = 5 }]",
    ];
    assert_eq!(
        rig.start(&scene("water", &more)).snapshot().unwrap().positions().len(),
        after.positions().len() + 15
    );
}

/// Some water molecules straddle each periodic boundary. A chain's 1-4 scaling is imported with its bonds.
fn molecules_stay_whole_in_another_box(rig: &Rig) {
    let dir = TestDir::new();
    let stage = "stage=[{ steps = 30, dt = '1 fs' }]";
    let import = |run: &str| format!("import.file='{}'", dir.path(run).display());
    dir.run(rig, "salt-dissolving", "salt", &[stage, "fill.2.offset=[0.45, 0.45, 0.45]"]).expect_status(0);
    for boxed in ["box={}", "box.size=['2.9 nm', '2.8 nm', '8 nm']", "box={ boundary = 'open' }"] {
        let overrides = [
            &*import("salt"),
            "fill=[]",
            stage,
            boxed,
            "pair={ lennard_jones.cutoff = '9 Å', coulomb = false }",
        ];
        let points = unwrapped(&rig.start(&scene("salt-dissolving", &overrides)).snapshot().unwrap());
        let bonds = points[64..].chunks(3).flat_map(|water| [1, 2].map(|k| water[0].distance(water[k])));
        assert_near("worst bond", bonds.map(|bond| (bond - 0.1).abs()).fold(0.0, f64::max), 0.0, 1e-5);
    }
    dir.write("in.data", DATA);
    dir.write("scene.toml", SCENE);
    dir.run(rig, "scene.toml", "first", &[]).expect_status(0);
    dir.run(rig, "scene.toml", "again", &[&import("first"), "topology={}"]).expect_status(0);
    let [first, again] = ["first", "again"].map(|run| dir.table(&format!("{run}/thermo.csv"))[0][4]);
    assert_near("energy", again, first, 1e-3);
}

fn likely_topology_errors_give_a_warning(rig: &Rig) {
    let dir = TestDir::new();
    let warnings = |scene, overrides: &[&str]| {
        dir.meniscus(&rig.command(&["check", scene], overrides)).expect_status(0).stderr
    };
    let trimer = "molecule.polymer={ atoms = ['bead', 'bead', 'bead'], positions = [[0, 0, 0], [1, 0, 0], [1, 1, 0]], bonds.spring = [[1, 2], [2, 3]] }";
    for (change, phrase) in [
        ("molecule.polymer.bonds.spring=[[1, 2], [2, 1]]", "the bond [2, 1] is listed twice"),
        ("molecule.polymer.angles.bend=[[2, 1, 3]]", "the angle [2, 1, 3] does not follow bonds"),
        (
            "bond.spring={ harmonic = { k = 1, length = 3 } }",
            "the bond [1, 2] starts far from its equilibrium length",
        ),
    ] {
        assert_contains(
            &warnings("polymer-melt", &[trimer, "angle.bend.harmonic={ k = 1, angle = '90 deg' }", change]),
            &[phrase],
        );
    }
}

fn unsupported_data_is_refused_by_name(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("scene.toml", SCENE);
    for (from, to, phrase) in [
        (
            "Angle Coeffs # harmonic",
            "Angle Coeffs # cosine/squared",
            "angle type `1` has the style `cosine/squared`, which is not supported",
        ),
        ("2 fene", "2 morse", "bond type `2` has the style `morse`"),
        ("4 dihedrals", "4 dihedrals\n2 impropers", "declares 2 impropers"),
        ("lj/cut/coul/dsf", "lj/class2", "`Pair Coeffs` of the style `lj/class2`"),
        ("Pair Coeffs # lj/cut", "Pair Coeffs # lj/cut/tip4p", "TIP4P"),
        ("units = real", "", "does not state its units"),
        ("8 bonds", "9 bonds", "declares 9 bonds, and `Bonds` has 8"),
        ("\n8 1 9 10", "\n8 1 9 11", "one that is not in `Atoms`"),
        ("\n8 1 9 10", "\n8 3 9 10", "`3` is not one of the file's 2 bond types"),
        ("1 harmonic 268 1.529", "1 harmonic 268", "not the coefficients of the bond style `harmonic`"),
    ] {
        assert!(DATA.contains(from), "{from}");
        dir.write("in.data", DATA.replace(from, to));
        assert_contains(&dir.run(rig, "scene.toml", "out", &[]).expect_status(2).stderr, &[phrase]);
    }
    dir.write("in.data", DATA.replace("2 fene", "2 morse"));
    let bond_types = ["bond.2.rigid.length=1.5 Å", "bond.spare.rigid.length=1 Å"];
    assert_contains(
        &dir.run(rig, "scene.toml", "out", &bond_types).expect_status(0).stderr,
        &["no molecule uses the bond type `spare`"],
    );

    for (atoms, phrase) in [
        ("4\n\nO 0 0 0\nH 1 0 0\nH -0.33 0.94 0\nO 5 0 0", "4 atoms do not make whole molecules of 3"),
        ("3\n\nH 1 0 0\nO 0 0 0\nH -0.33 0.94 0", "in the order O, H, H"),
        ("3\n\nO 0 0 0\nH 10 0 0\nH -3.3 9.4 0", "has atoms 1 nm apart that are constrained to 0.1 nm"),
    ] {
        dir.write("in.xyz", atoms);
        assert_contains(
            &dir.run(rig, "scene.toml", "wet", &["import={ file = 'in.xyz', molecule = 'spce' }"])
                .expect_status(2)
                .stderr,
            &[phrase],
        );
    }
}
