//! The types of an imported alloy get the right elements, and keep them in the files that are written.

use meniscus_engine::Simulation;

use super::formulas;
use crate::rig::{Rig, TestDir, assert_contains, assert_near, scene};
use crate::{Test, named};

pub const ONCE: [Test; 2] = named![types_count_by_number_not_by_first_atom, unclear_elements_are_refused];

/// A carbon atom and then two of silicon, each with the `columns` that are given for its element.
fn dump(columns: &str, [silicon, carbon]: [&str; 2]) -> String {
    format!(
        "ITEM: NUMBER OF ATOMS\n3\nITEM: BOX BOUNDS pp pp pp\n0 20\n0 20\n0 20\nITEM: ATOMS id {columns} x y z
        1 {carbon} 5 5 5\n2 {silicon} 7 5 5\n3 {silicon} 5 7.2 5\n"
    )
}

fn alloy(dir: &TestDir, dump: &str, elements: &str) -> String {
    format!(
        "import.file = {}\npair.tersoff = {{ file = {}, {elements} }}\nstage = [{{ steps = 0 }}]",
        dir.write("in.dump", dump),
        dir.write("toy.tersoff", formulas::TERSOFF)
    )
}

fn types_count_by_number_not_by_first_atom(rig: &Rig) {
    let dir = TestDir::new();
    let energy = |text: &str| rig.start(&scene(text, &[])).measure().unwrap().potential();
    let expected = energy(&alloy(&dir, &dump("element", ["Si", "C"]), ""));
    assert!((energy(&alloy(&dir, &dump("element", ["C", "Si"]), "")) / expected - 1.0).abs() > 0.01);
    for (types, elements) in [
        (["2", "10"], "['C', 'Si', 'Si', 'Si', 'Si', 'Si', 'Si', 'Si', 'Si', 'C']"),
        (["1", "2"], "['Si', 'C']"),
    ] {
        let text = alloy(&dir, &dump("type", types), &format!("elements = {elements}"));
        assert_near(elements, energy(&text), expected, 1e-6 * expected.abs());
        dir.write("alloy.toml", text);
    }
    dir.run(rig, "alloy.toml", "run", &["output={ trajectory = 't.dump', final = 'f.data' }"])
        .expect_status(0);
    let written = dir.read("run/t.dump");
    let first_atom = written.lines().nth(9).unwrap();
    assert!(first_atom.starts_with("1 2 ") && first_atom.ends_with(" C"), "{written}");
    assert_contains(&dir.read("run/f.data"), &["1 28.085 # Si\n2 12.011 # C\n"]);
}

fn unclear_elements_are_refused(rig: &Rig) {
    let dir = TestDir::new();
    for (columns, values, phrase, species) in [
        ("type element", ["1 C", "2 Si"], "the imported file calls it `C`", "species={ 1 = {}, 2 = {} }"),
        ("typelabel", ["big", "small"], "does not number its types", "species={ big = {}, small = {} }"),
    ] {
        let text = alloy(&dir, &dump(columns, values), "elements = ['Si', 'C']");
        assert_contains(
            &Simulation::new(&scene(&text, &[]), &rig.options()).err().unwrap().to_string(),
            &[phrase],
        );
        assert_eq!(rig.start(&scene(&text, &[species])).snapshot().unwrap().species(), [1, 0, 0]);
    }
}
