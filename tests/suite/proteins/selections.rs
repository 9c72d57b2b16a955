//! The selection language, on the built-in peptide: Ace-AEAAAKEAAAKA-NMe, with 166 atoms, in 1,537 waters.

use crate::rig::{Rig, TestDir, assert_contains, scene};
use crate::{Test, named};

pub const ONCE: [Test; 2] = named![selections_have_the_expected_atoms, a_bad_selection_is_explained];

fn selections_have_the_expected_atoms(_: &Rig) {
    let dir = TestDir::new();
    let index =
        format!("import.index={}", dir.write("index.ndx", "[ Some-atoms ]\n1 2 3\n10\n[ other ]\n4777\n"));
    let groups = "group={ ends = 'resname ACE NME', everywhere = { atoms = 'protein', region.sphere = { center = ['1 nm', '1 nm', '1 nm'], radius = '9 nm' } } }";
    let select = |text: &str| {
        let checked = scene("peptide", &[&index, groups, &format!("view.atoms=\"{text}\"")]).check();
        checked.unwrap_or_else(|error| panic!("{error}")).settings.shown_atoms.unwrap()
    };
    for (text, count) in [
        ("protein", 166),
        ("not water", 166),
        ("protein and name CA", 12),
        ("backbone", 4 * 13),
        ("water and element O", 1537),
        ("resname LYS and heavy", 18),
        ("resid 2 to 4 and name C*", 11),
        ("type OW or (resname GLU and name OE?)", 1541),
        ("same residue as index 0", 6),
        ("same molecule as serial 1", 166),
        ("ends and not hydrogen", 5),
        ("everywhere", 166),
        ("group Some-atoms or other", 5),
        ("within 0.12 nm of serial 4775", 3),
        ("z < 2 nm or z >= 2 nm", 4777),
    ] {
        assert_eq!(select(text).len(), count, "{text}");
    }
    assert_eq!(select("index 3 5"), select("serial 4 6"));
}

fn a_bad_selection_is_explained(rig: &Rig) {
    let dir = TestDir::new();
    for (text, phrases) in [
        ("resname LIG", &["has no atoms", "ACE, ALA"][..]),
        ("protien", &["`protein`"]),
        ("protein and", &["ends where"]),
        ("(protein", &["`)`"]),
        (&*format!("{}protein", "not ".repeat(100)), &["nested too deeply"]),
    ] {
        dir.write(
            "scene.toml",
            format!("frozen = '{text}'\n{}", include_str!("../../../scenes/peptide.toml")),
        );
        let reply = dir.run(rig, "scene.toml", "out", &[]).expect_status(2);
        assert_contains(&reply.stderr, &[phrases, &["scene.toml:1:"]].concat());
    }
}
