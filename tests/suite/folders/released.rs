//! Folders written by version 0.1, which have no manifest. Never regenerate `tests/data/sweep-0.1`.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use super::{POTENTIAL, USER_TEXT, column, contents, doubled_potential, refused, run_with_force, sweep};
use crate::rig::{Rig, TestDir, assert_contains};
use crate::{Test, named};

pub const TESTS: [Test; 5] = named![
    edited_files_are_not_replaced,
    a_changed_input_is_noticed_between_two_rows,
    a_sweep_reuses_its_completed_runs,
    a_run_resumes_unless_its_input_has_changed,
    a_run_is_replaced_by_force
];

const RUN: &str = "out/runs/0.7_r0_dc5c70a8";

/// A scratch folder with the stored sweep in `out`, and its scene in `s.toml`.
fn stored_sweep() -> TestDir {
    let dir = TestDir::new();
    macro_rules! store {
        ($folder:literal: $($name:literal)*) => {$(
            dir.write(concat!($folder, $name), include_bytes!(concat!("../../data/sweep-0.1/", $folder, $name)));
        )*};
        ($($run:literal)*) => {$(
            store!($run: ".lock" "checkpoint.latest" "final.dcd" "frames/particles-000000.vtp" "frames/particles-000001.vtp"
                "inputs/a.dat" "log.txt" "report.html" "scene.toml" "summary.json" "t.pvd" "thermo.csv");
        )*};
    }
    store!("": "s.toml" "a.dat" "out/.lock" "out/report.html" "out/sweep.csv" "out/sweep.toml");
    store!("out/runs/0.7_r0_dc5c70a8/" "out/runs/0.8_r0_b902ddf9/");
    dir
}

/// The same, with one run moved out of the sweep to `run`.
fn stored_run() -> TestDir {
    let dir = stored_sweep();
    fs::rename(dir.path(RUN), dir.path("run")).unwrap();
    dir
}

fn a_sweep_reuses_its_completed_runs(rig: &Rig) {
    let dir = stored_sweep();
    let report = dir.read("out/report.html");
    dir.write("out/report.html", USER_TEXT);
    refused(&dir, || sweep(&dir, rig, "out", &[]));
    dir.write("out/report.html", report);

    let energies = column(&dir, "out/sweep.csv", "potential");
    let run = contents(&dir.path(RUN));
    let more = "sweep={ 'fill.0.density' = [0.7, 0.8, 0.75] }";
    assert_contains(&sweep(&dir, rig, "out", &[more]).expect_status(0).stderr, &["1 run to do"]);
    assert_eq!(column(&dir, "out/sweep.csv", "potential")[..2], energies);
    assert_contains(&column(&dir, "out/sweep.csv", "warnings")[0], &["stage.0 ended after 2 steps"]);
    assert!(run == contents(&dir.path(RUN)));
}

fn a_run_resumes_unless_its_input_has_changed(rig: &Rig) {
    let dir = stored_run();
    let checkpoint = File::options().write(true).open(dir.path("run/checkpoint.latest")).unwrap();
    checkpoint.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    dir.write("run/inputs/a.dat", doubled_potential());
    assert_contains(&refused(&dir, || dir.resume(rig, "run", &["stage.1.steps=40"])), &["inputs/a.dat"]);
    dir.write("run/inputs/a.dat", POTENTIAL);
    assert_contains(
        &dir.resume(rig, "run", &["stage.1.steps=40"]).expect_status(0).stderr,
        &["from step 22"],
    );
    assert_eq!(column(&dir, "run/thermo.csv", "step"), ["0", "10", "20", "30", "40", "42"]);
    assert_eq!(dir.read("run/t.pvd").matches("particles-").count(), 2);
}

fn a_run_is_replaced_by_force(rig: &Rig) {
    let dir = stored_run();
    dir.write("run/frames/particles-000002.vtp", USER_TEXT);
    run_with_force(&dir, rig, "melt", "run", &["fill.0.cells=[4, 4, 4]", "stage.0.steps=5"]).expect_status(0);
    assert_eq!(dir.json("run/summary.json")["steps"], 5);
    for name in ["t.pvd", "final.dcd", "frames/particles-000000.vtp", "frames/particles-000001.vtp"] {
        assert!(!dir.path("run").join(name).exists(), "{name}");
    }
    // Version 0.1 listed an input as its own copy even where it was the user's only one.
    assert_eq!(dir.read("run/inputs/a.dat"), POTENTIAL);
    assert_eq!(dir.read("run/frames/particles-000002.vtp"), USER_TEXT);
}

fn edited_files_are_not_replaced(rig: &Rig) {
    for name in ["report.html", "thermo.csv", "t.pvd"] {
        let dir = stored_run();
        let edited = dir.read(&format!("run/{name}")) + "checked by me\n";
        dir.write(&format!("run/{name}"), &edited);
        refused(&dir, || dir.resume(rig, "run", &["stage.1.steps=40"]));
        refused(&dir, || run_with_force(&dir, rig, "run/scene.toml", "run", &[]));
    }
    // An edit in the middle of a file shows only in its modification time.
    let dir = stored_run();
    let report = File::options().write(true).open(dir.path("run/report.html")).unwrap();
    report.set_modified(SystemTime::now() + Duration::from_secs(3600)).unwrap();
    assert_contains(
        &refused(&dir, || dir.resume(rig, "run", &["stage.1.steps=40"])),
        &["report.html is in the way"],
    );

    let dir = stored_sweep();
    dir.write("out/sweep.csv", dir.read("out/sweep.csv").replace('\n', ",note\n"));
    assert_contains(&refused(&dir, || sweep(&dir, rig, "out", &[])), &["sweep.csv is in the way"]);
}

/// A run stopped by a signal has no row at the step of its checkpoint.
fn a_changed_input_is_noticed_between_two_rows(rig: &Rig) {
    let dir = stored_run();
    let rows = dir.read("run/thermo.csv");
    dir.write("run/thermo.csv", &rows[..=rows.trim_end().rfind('\n').unwrap()]);
    let checkpoint = File::options().write(true).open(dir.path("run/checkpoint.latest")).unwrap();
    checkpoint.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    dir.write("run/inputs/a.dat", doubled_potential());
    assert_contains(&refused(&dir, || dir.resume(rig, "run", &["stage.1.steps=40"])), &["inputs/a.dat"]);
}
