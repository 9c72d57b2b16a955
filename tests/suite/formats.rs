//! Structure files: what `meniscus info` reports about them, and what a scene imports from them.

use std::fs;

use glam::DVec3;
use meniscus_engine::Frame;
use serde_json::Value;

use crate::rig::{Rig, TestDir, assert_contains, assert_near, reference_folder, scene};
use crate::{Test, named};

pub const TESTS: [Test; 5] = named![
    lammps_data_brings_types_masses_velocities_and_images,
    atom_styles_are_recognized,
    xyz_is_read_in_its_common_variants,
    a_rotated_cell_gives_the_same_energy,
    a_final_state_continues_its_run,
];
pub const WITH_DATA: [Test; 1] = named![info_agrees_with_other_readers];

const PHYSICAL: &str =
    "pair.lennard_jones = { sigma = '1 Å', epsilon = '1 K', cutoff = '3 Å' }\nstage = [{ steps = 0 }]\n";

fn import(rig: &Rig, name: &str, contents: impl AsRef<[u8]>, overrides: &[&str]) -> Frame {
    let dir = TestDir::new();
    let file = format!("import.file={}", dir.write(name, contents));
    rig.start(&scene(PHYSICAL, &[&[&*file], overrides].concat())).snapshot().unwrap()
}

#[track_caller]
fn assert_vector(found: [f64; 3], expected: [f64; 3]) {
    assert!(DVec3::from(found).distance(expected.into()) < 1e-6, "{found:?} is not {expected:?}");
}

fn lammps_data_brings_types_masses_velocities_and_images(rig: &Rig) {
    let data = include_str!("../data/three-atoms.data");
    let frame = import(rig, "in.data", data, &[]);
    assert_eq!(
        (frame.species_names(), frame.species()),
        (&["Ne".to_string(), "Ar".into()][..], &[1, 0, 1][..])
    );
    // The last atom is bonded to the first, so it gets the image flags that make the molecule whole.
    assert_eq!(frame.images(), [[0, 0, 0], [2, -1, 0], [-1, 0, 0]]);
    assert_vector(frame.origin(), [-1.0, 0.0, 0.5]);
    assert_vector(frame.cell().unwrap()[1], [0.4, 2.0, 0.0]);
    assert_vector(frame.positions()[1], [0.1, 0.2, 0.8]);
    assert_vector(frame.velocities()[2], [0.3, 0.0, -0.1]);
    assert_vector(import(rig, "in.data", data, &["import.units=metal"]).velocities()[2], [3e-4, 0.0, -1e-4]);

    // The scene's masses override the file's, and a scene may name a type by its label or its number.
    let kinetic = |more: &str| {
        let dir = TestDir::new();
        let file = format!("import.file={}", dir.write("in.data", data));
        rig.start(&scene(PHYSICAL, &[&file, "species.Ne={}", more])).measure().unwrap().kinetic()
    };
    assert_near("with the file's mass", kinetic("species.Ar={}"), 39.948 * 0.1 / 2.0, 1e-6);
    assert_near("with the scene's mass", kinetic("species.2.mass=10 u"), 10.0 * 0.1 / 2.0, 1e-6);
}

fn atom_styles_are_recognized(rig: &Rig) {
    for (heading, lines) in [
        ("Atoms", "1 2 1 2 3\n2 1 5 5 5"),
        ("Atoms", "1 2 -0.5 1 2 3\n2 1 0.5 5 5 5"),
        ("Atoms", "1 7 2 1 2 3 0 0 0\n2 8 1 5 5 5 0 0 0"),
        ("Atoms", "1 1 2 0.0 1 2 3\n2 1 1 0.0 5 5 5"),
        ("Atoms # charge", "1 2 1 1 2 3\n2 1 2 5 5 5"),
        ("Atoms # molecular", "1 1 2 1 2 3\n2 2 1 5 5 5"),
    ] {
        let data = format!(
            "title\n2 atoms\n2 atom types\n0 9 xlo xhi\n0 9 ylo yhi\n0 9 zlo zhi\nMasses\n\n1 1\n2 2\n\n{heading}\n\n{lines}"
        );
        let frame = import(rig, "data.in", data, &["pair.coulomb=false"]);
        assert_eq!(frame.species(), [1, 0], "{lines}");
        assert_vector(frame.positions()[0], [0.1, 0.2, 0.3]);
    }
}

fn xyz_is_read_in_its_common_variants(rig: &Rig) {
    let plain = "2\nenergy = -3, lattice=fcc\nAr 1 2 3\nAr 4.0 5.0 6.0D+00\n";
    let utf16: Vec<u8> = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let extended = "2\npbc=[T, T, F] Properties=id:I:1:pos:R:3:species:S:1 note=\"a=b\" Lattice=[[9,0,0],[0,9,0],[0,0,9]]\n1 1 2 3 Ar\n2 4 5 6 Ar";
    for (contents, frame) in [
        (plain.as_bytes(), 0),
        (format!("\u{feff}{}\r\n\r\n", plain.replace('\n', " \r\n").replace("Ar ", "  Ar\t")).as_bytes(), 0),
        (&utf16, 0),
        (extended.as_bytes(), 0),
        (format!("1\n\nAr 0 0 0\n{plain}").as_bytes(), 1),
        (format!("1\n\nAr 0 0 0\n{plain}").as_bytes(), -1),
    ] {
        let frame =
            import(rig, "in.xyz", contents, &["species.Ar.mass=40 u", &format!("import.frame={frame}")]);
        assert_vector(frame.positions().as_flattened()[3..].try_into().unwrap(), [0.4, 0.5, 0.6]);
    }
    // ASE stores momenta, in units in which a velocity of 1 is 9,822.69 m/s.
    let frame = import(
        rig,
        "in.xyz",
        "1\nProperties=species:S:1:pos:R:3:masses:R:1:momenta:R:3\nHe 0 0 0 4 0.4 0 0",
        &[],
    );
    assert_vector(frame.velocities()[0], [0.982_269_5, 0.0, 0.0]);
}

/// The edges of fcc's primitive cell lie along no Cartesian axis.
fn a_rotated_cell_gives_the_same_energy(rig: &Rig) {
    let half = (4.0f64 / 0.8442).cbrt() / 2.0;
    let sites = (0..216).map(|k| [k % 6, k / 6 % 6, k / 36].map(|index| half * f64::from(index)));
    let lines: String = sites.map(|[a, b, c]| format!("A {} {} {}\n", b + c, a + c, a + b)).collect();
    let dir = TestDir::new();
    let edge = 6.0 * half;
    let file = dir.write(
        "in.xyz",
        format!("216\nLattice=\"0 {edge} {edge} {edge} {edge} 0 {edge} 0 {edge}\"\n{lines}"),
    );
    let mut simulation = rig.start(&scene(
        "melt",
        &[
            "fill=[]",
            &format!("import={{ file = {file}, temperature = 1.44 }}"),
            "pair.lennard_jones.scheme=truncated",
        ],
    ));
    assert_near("energy per atom", simulation.measure().unwrap().potential() / 216.0, -6.773368, 2e-6);
    simulation.advance(200).unwrap();
    crate::all_pairs::assert_matches(&mut simulation, &crate::all_pairs::Physics::PLAIN);
}

fn a_final_state_continues_its_run(rig: &Rig) {
    let flat = ["fill.0.lattice=hexagonal", "fill.0.cells=[12, 8]", "box.dimensions=2"];
    for (name, dt, more) in [("argon", "'10 fs'", &[][..]), ("melt", "0.005", &flat)] {
        let dir = TestDir::new();
        let stage = |steps| format!("stage=[{{ steps = {steps}, dt = {dt} }}]");
        dir.run(rig, name, "whole", &[more, &[&stage(220)]].concat()).expect_status(0);
        dir.run(rig, name, "first", &[more, &[&stage(200)]].concat()).expect_status(0);
        dir.run(
            rig,
            name,
            "second",
            &[more, &[&stage(20), "fill=[]", "import.file=first/final.xyz"]].concat(),
        )
        .expect_status(0);
        let [whole, second] =
            ["whole", "second"].map(|run| dir.table(&format!("{run}/thermo.csv")).pop().unwrap());
        (2..7).for_each(|column| assert_near(name, second[column] / whole[column], 1.0, 2e-4));
        let images = |run: &str| {
            dir.read(&format!("{run}/final.xyz"))
                .lines()
                .skip(2)
                .map(|line| line.split(' ').skip(10).take(3).collect())
                .collect::<Vec<String>>()
        };
        assert!(images("whole") == images("second") && images("whole").iter().any(|flags| flags != "000"));
        assert_contains(
            &dir.read("whole/final.xyz"),
            &["Properties=species:S:1:pos:R:3:velo:R:3:forces:R:3"],
        );
    }
}

fn info_agrees_with_other_readers(_: &Rig) {
    fn numbers(value: &Value) -> Vec<f64> {
        value.as_array().map_or_else(
            || value.as_f64().into_iter().collect(),
            |list| list.iter().flat_map(numbers).collect(),
        )
    }
    let folder = reference_folder().unwrap().join("formats");
    let expected: serde_json::Map<_, _> =
        serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    assert!(expected.len() >= 16);
    for (name, expected) in &expected {
        let found: Value = serde_json::from_str(
            &TestDir::new()
                .meniscus(&["info", folder.join(name).to_str().unwrap(), "--json"])
                .expect_status(0)
                .stdout,
        )
        .unwrap();
        for key in ["atoms", "types", "bonds", "frames", "cell", "first_position", "last_position"] {
            // The list of expected values omits this file's `CONECT` records, in which MDAnalysis
            // counts 68 bonds.
            let usual = if name == "MOF-5.pdb" { 68 } else { 0 };
            let found = numbers(&found[key]);
            let expected = numbers(expected.get(key).unwrap_or(&usual.into()));
            assert!(
                found.len() == expected.len()
                    && found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-8),
                "{name}: {key} is {found:?}"
            );
        }
    }
}
