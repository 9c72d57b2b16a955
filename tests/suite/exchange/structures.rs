//! PDB, GRO and GSD files.

use serde_json::json;

use super::{Import, assert_close, info};
use crate::rig::{Rig, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 3] = named![
    masses_are_inferred_from_atom_names,
    the_bonds_of_a_pdb_file_are_not_dropped,
    gsd_round_trips_bonds_and_charges
];
pub const ONCE: [Test; 2] = named![pdb_alternate_locations_give_each_atom_once, pdb_models_are_frames];

const PAIR: &str = "pair.lennard_jones = { sigma = '1 Å', epsilon = 0, cutoff = '3 Å' }";

/// A PDB `ATOM` record. `label` fills the columns from the atom name to the residue number.
fn record(serial: usize, label: &str, x: f64, element: &str) -> String {
    format!("ATOM  {serial:5} {label:14}    {x:8.3}   0.000   0.000  1.00  0.00          {element:>2}\n")
}

fn pdb_alternate_locations_give_each_atom_once(_: &Rig) {
    let labels = [
        " O   HOH A   1",
        " O  BHOH A   2",
        " O  BHOH A   3",
        " O  CHOH A   3",
        " CB ASER A   4",
        " CB BTHR A   4",
        " CG2BTHR A   4",
    ];
    let text: String =
        (1..).zip(labels).map(|(serial, label)| record(serial, label, serial as f64, "")).collect();
    let found = info("in.pdb", text);
    assert_eq!((&found["atoms"], &found["last_position"]), (&json!(4), &json!([5.0, 0.0, 0.0])));

    let plain = record(1, " C   MOL A   1", 0.0, "C") + &record(2, " C   MOL A   1", 5.0, "C");
    let found = info("in.pdb", plain.replace(' ', "\u{a0}"));
    assert_eq!((&found["atoms"], &found["last_position"]), (&json!(2), &json!([5.0, 0.0, 0.0])));
    let dir = TestDir::new();
    dir.write("in.pdb", plain.replace("\nATOM", "\n    ATOM"));
    assert_contains(&dir.meniscus(&["info", "in.pdb"]).expect_status(2).stderr, &["line 2", "indented"]);
}

fn pdb_models_are_frames(rig: &Rig) {
    let atom = record(1, " C   MOL A   1", 0.0, "C");
    for end in ["", "ENDMDL\n"] {
        let found = info("in.pdb", format!("MODEL 1\n{atom}{end}MODEL 2\n{atom}{end}END\n"));
        assert_eq!((&found["frames"], &found["atoms"]), (&json!(2), &json!(1)));
    }

    let other = record(2, " C   MOL A   1", 5.0, "C");
    let cut = format!("MODEL 1\n{atom}{other}ENDMDL\nMODEL 2\n{atom}");
    assert_eq!(info("in.pdb", &cut)["atoms"], 2);
    let refusal = Import::new("in.pdb", cut, PAIR, &["import.frame=-1"]).rejection(rig);
    assert_contains(&refusal, &["ends within its last model"]);
    assert_eq!(refusal.matches("help:").count(), 1, "{refusal}");
}

/// Every atom moves at 1 nm/ps, so twice the kinetic energy is the total mass.
fn masses_are_inferred_from_atom_names(rig: &Rig) {
    let drift = "import.velocity=['1 nm/ps', 0, 0]";
    let total_mass = |import: Import| 2.0 * import.start(rig).measure().unwrap().kinetic();
    let gro = |atoms: &[(&str, &str)], overrides: &[&str]| {
        let line = |(k, (residue, name)): (usize, &(&str, &str))| {
            format!("{k:5}{residue:5}{name:>5}{k:5}{:8.3}   0.000   0.000\n", k as f64)
        };
        let lines: String = atoms.iter().enumerate().map(line).collect();
        Import::new(
            "in.gro",
            format!("title\n{}\n{lines}9 9 9\n", atoms.len()),
            PAIR,
            &[&[drift], overrides].concat(),
        )
    };
    let atoms = [("SOL", "OW"), ("SOL", "HW1"), ("ALA", "CA"), ("CA", "CA"), ("AR", "AR")];
    let sum = 15.999 + 1.008 + 12.011 + 40.078 + 39.948;
    assert_close("GRO", total_mass(gro(&atoms, &[])), sum);
    let by_element = "species={ O = {}, H.mass = '2.008 u', C = {}, Ca = {}, Ar = {} }";
    assert_close("by element", total_mass(gro(&atoms, &[by_element])), sum + 1.0);
    assert_contains(
        &gro(&[("ALA", "BB"), ("ALA", "SC1")], &[]).rejection(rig),
        &["`species.BB` has no `mass`", "`species.SC1` has no `mass`"],
    );

    let pdb = record(1, "CL1  LIG A   1", 0.0, "CL") + &record(2, " NE  ARG A   2", 5.0, "");
    assert_close("PDB", total_mass(Import::new("in.pdb", pdb, PAIR, &[drift])), 35.45 + 14.007);
}

fn the_bonds_of_a_pdb_file_are_not_dropped(rig: &Rig) {
    let model = record(7, " O   CMO A   1", 0.0, "O") + &record(9, " C   CMO A   1", 1.5, "C");
    let text =
        format!("MODEL 1\n{model}ENDMDL\nMODEL 2\n{model}ENDMDL\nCONECT    7    9\nCONECT    9    7\nEND\n");
    let import = |overrides: &[&str]| Import::new("in.pdb", &text, PAIR, overrides);
    assert_contains(&import(&[]).rejection(rig), &["`[bond.C-O]`", "import.ignore"]);
    assert_eq!(import(&["import.ignore=['bonds']"]).potential(rig), 0.0);
    let bond = "bond.C-O.harmonic={ k = '100 kJ/mol/Å^2', length = '1 Å' }";
    assert_close("stretched by 0.5 Å", import(&[bond]).potential(rig), 12.5);
}

fn gsd_round_trips_bonds_and_charges(rig: &Rig) {
    // Written by the `gsd` package: four beads in a row, 1.5 apart, with three bonds of type `b`.
    let chain = include_bytes!("../../data/exchange/chain.gsd");
    let text =
        "units = 'reduced'\nspecies.A = { sigma = 1, epsilon = 1 }\npair.lennard_jones.cutoff = 1.122462";
    assert_contains(&Import::new("in.gsd", chain, text, &[]).rejection(rig), &["`[bond.b]`"]);
    let bonded = Import::new("in.gsd", chain, text, &["bond.b.harmonic={ k = 100, length = 1 }"]);
    assert_close("three stretched bonds", bonded.potential(rig), 37.5);

    let dir = TestDir::new();
    dir.write(
        "scene.toml",
        "units = 'reduced'
        box.size = 7
        species = { A = { sigma = 1, epsilon = 1, charge = 0.8 }, B = { sigma = 1, epsilon = 1, charge = -0.8 } }
        bond.b.harmonic = { k = 300, length = 1.05 }
        angle.a.harmonic = { k = 8, angle = '115 deg' }
        dihedral.d.periodic = { k = 0.7, n = 3 }
        molecule.m.chain = { species = ['A', 'B'], count = 6, bond = 'b', angle = 'a', dihedral = 'd' }
        fill = [{ molecule = 'm', lattice = 'random', count = 5, temperature = 1 }]
        pair = { lennard_jones.cutoff = 2.5, coulomb.method = 'damped_shifted_force' }
        stage = [{ steps = 10, dt = 0.002 }]
        output = { every = 1, trajectory = 't.gsd' }",
    );
    dir.run(rig, "scene.toml", "first", &[]).expect_status(0);
    dir.resume(rig, "first", &["stage.0.steps=30"]).expect_status(0);
    let uncharged = "species={ A = { sigma = 1, epsilon = 1 }, B = { sigma = 1, epsilon = 1 } }";
    dir.run(
        rig,
        "scene.toml",
        "second",
        &["fill=[]", uncharged, "import={ file = 'first/t.gsd', frame = -1 }"],
    )
    .expect_status(0);
    // GSD holds positions in single precision.
    assert_near("energy", dir.table("second/thermo.csv")[0][4], dir.table("first/thermo.csv")[30][4], 1e-3);
}
