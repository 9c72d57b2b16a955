//! Topologies and coordinates with a mistake, or with something that is not supported.

use super::{TOY_FILES, toy_folder};
use crate::rig::{Rig, TestDir, assert_contains};
use crate::{Test, named};

pub const ONCE: [Test; 3] = named![
    a_fault_is_named_with_its_file_and_line,
    includes_are_found_through_gmxlib,
    the_advised_time_step_suits_every_bond
];

fn a_fault_is_named_with_its_file_and_line(rig: &Rig) {
    for (file, from, to, phrases) in [
        (0, "\"toy.itp\"", "\"lost.itp\"", &["toy.top, line 1", "lost.itp", "GMXLIB"][..]),
        (1, "[ defaults ]", "#include \"toy.top\"\n[ defaults ]", &["toy.itp, line 2", "itself"]),
        (0, "#endif", "", &["toy.top", "#endif"]),
        (1, "C N 1 0.140 300000", "", &["toy.top, line 21", "C N"]),
        (0, "3 4 1 0.101", "3 4 3 0.101", &["toy.top, line 22", "Morse", "not supported"]),
        (0, "5 6 1\n6 7", "5 16 1\n6 7", &["toy.top, line 24", "16"]),
        (0, "[ cmap ]", "[ polarization ]", &["toy.top", "polarization"]),
        (0, "Sodium 2", "Sodium 3", &["toy.gro", "24", "25"]),
        (0, "Toy    2\nSodium 2", "Sodium 2\nToy 2", &["toy.gro", "atom"]),
        (0, "Sodium 2", "Sodium 4000000000", &["toy.top"]),
        (0, "Sodium 2", "Chloride 2", &["toy.top", "`Chloride`"]),
    ] {
        let dir = toy_folder();
        let (name, text) = TOY_FILES[file];
        assert!(text.contains(from), "{from}");
        dir.write(name, text.replace(from, to));
        assert_contains(&dir.run(rig, "toy.toml", "out", &[]).expect_status(2).stderr, phrases);
    }
}

fn includes_are_found_through_gmxlib(_: &Rig) {
    let dir = toy_folder();
    let energy = || {
        crate::rig::ProgramOutput::of(dir.program(&["energy", "toy.toml"]).env("GMXLIB", dir.path("library")))
            .expect_status(0)
            .stdout
    };
    let before = energy();
    dir.write("library/toy.itp", dir.read("toy.itp"));
    std::fs::remove_file(dir.path("toy.itp")).unwrap();
    assert_eq!(energy(), before);
}

fn the_advised_time_step_suits_every_bond(rig: &Rig) {
    let dir = TestDir::new();
    let run = |dt: &str| {
        let stage = format!("stage=[{{ steps = 1, dt = '{dt}' }}]");
        dir.run(
            rig,
            "peptide",
            "out",
            &["topology.rigid_hydrogens=false", "topology.hydrogen_mass=1.008 u", &stage],
        )
    };
    let message = run("8 fs").expect_status(2).stderr;
    assert_contains(&message, &["too long for the bond", "rigid_hydrogens"]);
    let advice = message.split_once("use at most ").unwrap().1.lines().next().unwrap();
    run(advice).expect_status(0);
}
