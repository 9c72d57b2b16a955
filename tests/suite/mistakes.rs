//! On invalid input the program exits with status 2, writes no files, and says what is wrong, where,
//! and how to fix it.

use crate::rig::{Rig, TestDir, assert_contains};
use crate::{Test, named};

pub const TESTS: [Test; 5] = named![
    every_error_is_shown_at_its_line,
    wrong_values_are_explained,
    broken_files_are_explained,
    limits_are_stated,
    no_value_of_any_key_panics,
];

/// Runs a scene that must be rejected, and returns the error output.
#[track_caller]
fn error_text(dir: &TestDir, scene: &str, overrides: &[&str]) -> String {
    let reply = dir.run(&Rig::CPU, scene, "out", overrides).expect_status(2);
    assert!(reply.stdout.is_empty() && !dir.path("out").exists());
    reply.stderr
}

fn every_error_is_shown_at_its_line(_: &Rig) {
    let dir = TestDir::new();
    dir.write("mistakes.toml", include_str!("../data/mistakes.toml"));
    assert_eq!(error_text(&dir, "mistakes.toml", &["seed=soon"]), include_str!("../data/mistakes.txt"));
    dir.write("syntax.toml", "[[stage]]\ndt = 2 fs\n");
    assert_contains(
        &error_text(&dir, "syntax.toml", &[]),
        &["syntax.toml:2:6", "dt = 2 fs", "in plain quotes"],
    );
}

/// Each line of `refusals.txt` has a scene, its overrides, and after `=>` phrases of the expected error.
fn wrong_values_are_explained(_: &Rig) {
    let dir = TestDir::new();
    for line in
        include_str!("../data/refusals.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let (given, phrases) = line.split_once(" => ").unwrap();
        let given: Vec<_> = given.split(" | ").collect();
        assert_contains(&error_text(&dir, given[0], &given[1..]), &phrases.split(" | ").collect::<Vec<_>>());
    }
}

fn broken_files_are_explained(_: &Rig) {
    let (dir, data) = (TestDir::new(), include_str!("../data/three-atoms.data"));
    let ambiguous = "t\n2 atoms\n2 atom types\nAtoms\n1 1 2 0 0 0\n2 2 1 0 0 0.3\n";
    for (name, contents, phrase) in [
        ("a.xyz", "", "the file is empty"),
        ("a.xyz", "3\n\nA 0 0 0\n", "line 3: the file ends after 1 of the 3 atoms"),
        ("a.xyz", "99999999999999\n\nA 0 0 0\n", "the file ends after 1"),
        ("a.xyz", "1\n\nA 0 0 0\nA 2 0 0\n", "line 4: `A 2 0 0` is not a number of atoms"),
        ("a.xyz", "1\n\nA 0 nan 0\n", "line 3: `nan` is not a finite number"),
        ("a.xyz", "1\n\nA 0,5 1,5 2\n", "use a decimal point"),
        ("a.xyz", "1\nLattice=\"9 9 9\"\nA 0 0 0\n", "`lattice` has 3 values where it needs 9"),
        ("a.xyz", "1\nProperties=species:S:1:pos:R:3:vel:R:3\nA 0 0 0\n", "4 columns where 7 are expected"),
        ("a.bin", "\0\0\0\0", "not a line of text"),
        ("a.txt", "words\n", "in no format that can be read"),
        ("a.data", &data.replace("3 atoms", "4 atoms"), "declares 4 atoms, and `Atoms` has 3"),
        ("a.data", &data.replace("12 2 1 0.0", "7 2 1 0.0"), "two atoms have the id 7"),
        ("a.data", &data.replace("12 2 1 0.0", "12 2 3 0.0"), "`3` is not one of the file's 2 atom types"),
        ("a.data", &data.replace("7 0 0 0\n", ""), "`Velocities` does not have one line for each atom"),
        ("a.data", &data.replace("# full", "# sphere"), "the atom style `sphere` cannot be read"),
        ("a.data", ambiguous, "fit both `charge` and `molecular`"),
    ] {
        dir.write(name, contents);
        assert_contains(&dir.meniscus(&["info", name]).expect_status(2).stderr, &[name, phrase]);
        assert_contains(&error_text(&dir, "melt", &[&format!("import.file={name}")]), &[phrase]);
    }
    for (contents, phrase) in [
        ("1 4\n2 3\n1.5 2\n3 1\n", "line 3: the distance does not increase"),
        ("1 4 -1\n1.5 3.5 -1\n2 3 -1\n3 2 -1\n", "not the negative derivative"),
        ("1,0 4,5\n1,5 3,5\n2,0 3,5\n3,0 2,5\n", "decimal point"),
        ("1 4\n1.2 3\n1.4 2\n2 1\n", "the table runs from 1 to 2"),
    ] {
        dir.write("u.dat", contents);
        assert_contains(
            &error_text(&dir, "melt", &["pair={ table = { file = 'u.dat', cutoff = 2.5 } }"]),
            &[phrase],
        );
    }
}

fn limits_are_stated(_: &Rig) {
    let dir = TestDir::new();
    dir.write("long.toml", "# padding\n".repeat(400_001));
    assert_contains(&error_text(&dir, "long.toml", &[]), &["limit of 4 MB"]);
    dir.write("deep.toml", format!("a = {}", "[".repeat(100_000)));
    assert_contains(&error_text(&dir, "deep.toml", &[]), &["deep.toml:1"]);
    dir.write("latin.toml", b"title = 'a'\nsigma = '3.4 \xc5'");
    assert_contains(&error_text(&dir, "latin.toml", &[]), &["line 2", "UTF-8"]);
    let formula = |text: String| {
        error_text(&dir, "melt", &[&format!("pair.formula={{ cutoff = 2, formula = '{text}' }}")])
    };
    assert_contains(&formula(format!("{}r{}", "(".repeat(50), ")".repeat(50))), &["more than 32 deep"]);
    assert_contains(&formula("r+".repeat(600)), &["longer than 1000 characters"]);
}

/// Sets each key of some built-in scenes to extreme and ill-typed values. An error is fine; a panic is not.
fn no_value_of_any_key_panics(rig: &Rig) {
    fn keys(prefix: &str, value: &toml::Value, found: &mut Vec<String>) {
        let children: Vec<(String, _)> = match value {
            toml::Value::Table(table) => table.iter().map(|(name, child)| (name.clone(), child)).collect(),
            toml::Value::Array(list) => {
                list.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect()
            }
            _ => Vec::new(),
        };
        for (name, child) in children {
            found.push(format!("{prefix}{name}"));
            keys(&format!("{prefix}{name}."), child, found);
        }
    }
    let small: [(&str, &[&str]); 6] = [
        ("wave-tank", &["fluid.spacing=0.1"]),
        ("faucet", &["fluid.spacing=0.015", "box.size=[0.27, 0.12, 0.24]"]),
        ("argon", &["fill.0.cells=[3, 3, 3]"]),
        ("wetting", &["box.size=[9, 9, 9]", "fill.0.region.sphere={ center = [4, 4, 4], radius = 3 }"]),
        (
            "drop-collision",
            &[
                "box.size=[15, 19, 16]",
                "fill.0.region.sphere.radius=2",
                "fill.1.region.sphere={ center = [4, 4, 4], radius = 2 }",
            ],
        ),
        ("crystal-2d", &["box.size=[7, 9]"]),
    ];
    for (name, overrides) in small {
        let (base, mut found) = (crate::rig::scene(name, overrides), Vec::new());
        keys("", &toml::Value::Table(base.to_string().parse().unwrap()), &mut found);
        assert!(found.len() > 30);
        for (key, value) in found.iter().flat_map(|key| {
            ["0", "-1", "1e-9", "1e12", "1e300", "nan", "true", "[]", "{}", "''", "1e-9 nm", "1e9 K"]
                .map(|value| (key, value))
        }) {
            let mut scene = base.clone();
            let attempt = || {
                scene
                    .set(key, value)
                    .and_then(|()| meniscus_engine::Simulation::new(&scene, &rig.options())?.advance(3))
            };
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(attempt))
                .unwrap_or_else(|_| panic!("{name} with {key}={value}"));
            assert!(
                outcome.is_ok() || outcome.as_ref().is_err_and(|error| error.to_string().len() > 20),
                "{name} with {key}={value}: {outcome:?}"
            );
        }
    }
}
