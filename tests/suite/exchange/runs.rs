//! Importing one run into the next, and scenes that would silently lose an interaction.

use super::{info, rejection};
use crate::rig::{Rig, TestDir, assert_contains, assert_near, scene};
use crate::{Test, named};

pub const TESTS: [Test; 3] = named![
    importing_a_run_does_not_lose_its_walls,
    importing_a_run_keeps_what_was_frozen,
    a_run_of_version_0_1_0_resumes_with_its_own_physics
];
pub const ONCE: [Test; 3] = named![
    charges_require_coulomb_and_water_also_lennard_jones,
    a_run_with_another_mixing_rule_is_not_mixed_by_default,
    a_reduced_scene_rejects_a_file_in_physical_units,
];

fn importing_a_run_keeps_what_was_frozen(rig: &Rig) {
    let dir = TestDir::new();
    dir.write(
        "scene.toml",
        "units = 'reduced'
        box.size = [10, 10, 14]
        species.A = { sigma = 1, epsilon = 1 }
        pair.lennard_jones.cutoff = 2.5
        fill = [
            { lattice = 'fcc', density = 1, region.box = { min = [0, 0, 0], max = [10, 10, 3] }, frozen = true },
            { lattice = 'fcc', density = 0.8, temperature = 1, region.sphere = { center = [5, 5, 7], radius = 3 } },
        ]
        stage = [{ steps = 20, thermostat.langevin.temperature = 1 }]",
    );
    let freedom = |run: &str, overrides: &[&str]| {
        dir.run(rig, "scene.toml", run, overrides).expect_status(0);
        let summary = dir.json(&format!("{run}/summary.json"));
        ["degrees_of_freedom", "particles"].map(|key| summary[key].as_u64().unwrap())
    };
    let [first, atoms] = freedom("first", &[]);
    assert!(first < atoms);
    assert_eq!(freedom("from-run", &["fill=[]", "import.file=first"])[0], first);
    assert_eq!(freedom("from-xyz", &["fill=[]", "import.file=first/final.xyz"])[0], first);
    assert_eq!(freedom("thawed", &["fill=[]", "import={ file = 'first', frozen = false }"])[0], 3 * atoms);
}

fn importing_a_run_does_not_lose_its_walls(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("next.toml", "units = 'reduced'\npair.lennard_jones = { sigma = 1, epsilon = 1, cutoff = 2.5 }\nstage = [{ steps = 0 }]");
    for (side, format) in
        ["wall", "open"].into_iter().flat_map(|side| ["xyz", "dump", "data"].map(|own| (side, own)))
    {
        let run = format!("{side}-{format}");
        let sets = [
            &*format!("box={{ size = 8, boundary.z = ['{side}', 'open'] }}"),
            "fill=[{ lattice = 'random', count = 50 }]",
            "stage.0.steps=0",
            &format!("output.final=last.{format}"),
        ];
        dir.run(rig, "melt", &run, &sets).expect_status(0);
        for (index, file) in [run.clone(), format!("{run}/last.{format}")].iter().enumerate() {
            let import = format!("import.file={file}");
            let next = format!("{run}-{index}");
            let output = dir.run(rig, "next.toml", &next, &[&import]);
            if side == "wall" {
                assert_contains(&output.expect_status(2).stderr, &["walls", "along z", "`box.boundary`"]);
                dir.run(rig, "next.toml", &next, &[&import, "box.boundary.z=open"]).expect_status(0);
            } else {
                assert!(!output.expect_status(0).stderr.contains("warning"));
            }
            assert_contains(&dir.read(&format!("{next}/final.xyz")), &["pbc=\"T T F\""]);
        }
    }
}

/// Version 0.1.0 merged this file's two types, and ignored its `PairIJ Coeffs` and its charges. A resumed run
/// must keep that physics. The expected energy is the one that version computed at step 40.
fn a_run_of_version_0_1_0_resumes_with_its_own_physics(rig: &Rig) {
    let dir = TestDir::new();
    macro_rules! stored {
        ($($name:literal),*) => {
            $(dir.write(concat!("old/", $name), include_bytes!(concat!("../../data/exchange/run-of-0.1.0/", $name)));)*
        };
    }
    stored!("checkpoint.latest", "inputs/in.data", "scene.toml", "summary.json", "t.gsd", "thermo.csv");
    meniscus_engine::view::Playback::open(&dir.path("old"), &[]).unwrap();
    dir.resume(rig, "old", &["stage.0.steps=30"]).expect_status(0);
    dir.resume(rig, "old", &["stage.0.steps=40"]).expect_status(0);
    assert_near("potential energy", dir.table("old/thermo.csv")[4][4], -3.499_352_6, 1e-5);
    assert_eq!(info("t.gsd", std::fs::read(dir.path("old/t.gsd")).unwrap())["frames"], 5);
    assert_contains(&dir.run(rig, "old/scene.toml", "new", &[]).expect_status(2).stderr, &["`[species.1]`"]);
}

fn charges_require_coulomb_and_water_also_lennard_jones(rig: &Rig) {
    let dir = TestDir::new();
    let file = dir.write("in.xyz", "3\nLattice=\"30 0 0 0 30 0 0 0 30\"\nO 0 0 0\nH 1 0 0\nH -0.33 0.94 0");
    let import = format!("import={{ file = {file}, molecule = 'spce' }}");
    for source in [&[][..], &["fill=[]", &import]] {
        for (pair, phrase) in [
            ("pair={ lennard_jones.cutoff = '9 Å' }", "water needs electrostatics"),
            ("pair.coulomb=false", "water needs electrostatics"),
            ("pair={ coulomb.cutoff = '9 Å' }", "water needs Lennard-Jones"),
            ("pair.lennard_jones.between.O.O=false", "water needs Lennard-Jones"),
        ] {
            let overrides = [source, &["pair.coulomb.cutoff=9 Å", pair]].concat();
            assert_contains(&rejection(rig, &scene("water", &overrides)), &[phrase]);
        }
    }
    let small = "fill.0.cells=[4, 4, 4]";
    assert_contains(
        &rejection(rig, &scene("melt", &[small, "species.A.charge=1"])),
        &["have charges", "pair.coulomb = false"],
    );
    let [plain, ignored] = [&[small][..], &[small, "species.A.charge=1", "pair.coulomb=false"]]
        .map(|overrides| rig.start(&scene("melt", overrides)).measure().unwrap().potential());
    assert_eq!(plain, ignored);
}

fn a_run_with_another_mixing_rule_is_not_mixed_by_default(rig: &Rig) {
    let dir = TestDir::new();
    let mixture = [
        "species.B={ sigma = 0.8, epsilon = 1 }",
        "fill.0.species={ A = 1, B = 1 }",
        "fill.0.cells=[4, 4, 4]",
    ];
    let rule = "pair.lennard_jones.mixing=geometric";
    dir.run(rig, "melt", "first", &[&mixture[..], &[rule, "stage=[{ steps = 0 }]"]].concat())
        .expect_status(0);
    dir.write(
        "scene.toml",
        "units = 'reduced'\nimport.file = 'first'\npair.lennard_jones.cutoff = 2.5\nstage = [{ steps = 0 }]",
    );
    assert_contains(
        &dir.run(rig, "scene.toml", "second", &[]).expect_status(2).stderr,
        &["the imported run had `geometric`"],
    );
    dir.run(rig, "scene.toml", "second", &[rule]).expect_status(0);
}

fn a_reduced_scene_rejects_a_file_in_physical_units(rig: &Rig) {
    let text = "units = 'reduced'\npair.lennard_jones = { sigma = 1, epsilon = 1, cutoff = 2.5 }";
    let import = |overrides: &[&str]| {
        super::Import::new("in.data", include_str!("../../data/three-atoms.data"), text, overrides)
    };
    assert_contains(&import(&[]).rejection(rig), &["is in `real` units", "import.units = \"lj\""]);
    let frame = import(&["import.units=lj"]).start(rig).snapshot().unwrap();
    assert_eq!(frame.origin(), [-10.0, 0.0, 5.0]);
}
