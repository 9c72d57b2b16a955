//! Recovery from what happens to runs on a cluster: kills, full disks and damaged files.

use std::fs;
use std::process::Command;
use std::time::Instant;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::checkpoints::{FLUID, MOLECULES, assert_same_results, launch, wait_until};
use crate::rig::{ProgramOutput, Rig, TestDir, assert_contains};
use crate::{Test, named};

pub const TESTS: [Test; 1] = named![a_damaged_checkpoint_falls_back_to_the_previous_one];
pub const ON_UNIX: [Test; 3] =
    named![a_hundred_kills_lose_nothing, a_full_disk_loses_nothing, a_read_only_folder_is_refused];

fn a_hundred_kills_lose_nothing(rig: &Rig) {
    let mut random = TestRunner::deterministic();
    for (scene, overrides) in [("melt", MOLECULES), ("dam-break", FLUID)] {
        let dir = TestDir::new();
        let started = Instant::now();
        let mut kills = 0;
        dir.run(rig, scene, "whole", &overrides).expect_status(0);
        let whole = started.elapsed();
        while kills < 50 {
            let mut child = launch(&dir, &rig.command(&["run", scene, "--out", "cut"], &overrides));
            assert!(wait_until(&mut child, || dir.path("cut/scene.toml").exists()));
            loop {
                // The random delay is squared, so that many kills come before the first checkpoint.
                std::thread::sleep(
                    whole.mul_f64((0.0..0.8f64).new_tree(&mut random).unwrap().current().powi(2)),
                );
                match child.kill().and_then(|()| child.wait()).unwrap().code() {
                    None => kills += 1,
                    Some(status) => break assert_eq!(status, 0),
                }
                child = launch(&dir, &rig.command(&["resume", "cut"], &[]));
            }
            assert_same_results(&dir, ["whole", "cut"]);
            fs::remove_dir_all(dir.path("cut")).unwrap();
        }
    }
}

/// Runs the program through `sh`, with `start` in front of it on the command line.
fn through_shell(dir: &TestDir, start: &str, arguments: &[&str]) -> ProgramOutput {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{start} \"$@\""), "sh"]).arg(dir.program(&[]).get_program());
    ProgramOutput::of(shell.args(arguments).current_dir(dir.path("")))
}

/// A limit on the size of files makes a write fail half-way, as a full disk does.
fn a_full_disk_loses_nothing(rig: &Rig) {
    let dir = TestDir::new();
    dir.run(rig, "melt", "whole", &MOLECULES).expect_status(0);
    for blocks in ["20", "150", "600"] {
        let arguments = rig.command(&["run", "melt", "--out", blocks], &MOLECULES);
        let reply = through_shell(&dir, &format!("ulimit -f {blocks}; exec"), &arguments);
        assert_contains(
            &reply.expect_status(1).stderr,
            &["cannot write", "too large", "the results so far are in"],
        );
        dir.resume(rig, blocks, &[]).expect_status(0);
        assert_same_results(&dir, ["whole", blocks]);
    }
}

fn a_read_only_folder_is_refused(rig: &Rig) {
    let dir = TestDir::new();
    ["run", "copy"]
        .into_iter()
        .for_each(|folder| drop(dir.run(rig, "melt", folder, &MOLECULES).expect_status(0)));
    // Root ignores permissions unless it drops the capability to do so.
    let start =
        "chmod -R a-w run; [ $(id -u) = 0 ] && set -- setpriv --bounding-set=-dac_override \"$@\"; exec";
    let replies =
        [&["resume", "run", "--set", "stage.4.steps=200"][..], &["run", "melt", "--out", "run/inner"]]
            .map(|arguments| through_shell(&dir, start, arguments));
    through_shell(&dir, "chmod -R u+w run; :", &[]).expect_status(0);
    replies
        .into_iter()
        .for_each(|reply| assert_contains(&reply.expect_status(2).stderr, &["run", "Permission denied"]));
    assert_same_results(&dir, ["run", "copy"]);
}

fn a_damaged_checkpoint_falls_back_to_the_previous_one(rig: &Rig) {
    let dir = TestDir::new();
    let longer = "stage.4.steps=150";
    let damage = |name: &str| {
        let mut bytes = fs::read(dir.path(name)).unwrap();
        bytes[5000] ^= 1;
        dir.write(name, bytes);
    };
    dir.run(rig, "melt", "whole", &[&MOLECULES[..], &[longer]].concat()).expect_status(0);
    dir.run(rig, "melt", "run", &MOLECULES).expect_status(0);
    let rows = dir.read("run/thermo.csv");
    dir.write("run/thermo.csv", rows.replace('\n', "\r\n"));
    assert_contains(
        &dir.resume(rig, "run", &[longer]).expect_status(2).stderr,
        &["thermo.csv is missing, or has changed"],
    );
    dir.write("run/thermo.csv", rows);
    damage("run/checkpoint.latest");
    assert_contains(
        &dir.resume(rig, "run", &[longer]).expect_status(0).stderr,
        &["checkpoint.latest is damaged", "the previous checkpoint"],
    );
    ["run/checkpoint.latest", "run/checkpoint.previous"].into_iter().for_each(damage);
    assert_contains(
        &dir.resume(rig, "run", &["stage.4.steps=160"]).expect_status(2).stderr,
        &["no checkpoint can be used", "checksum"],
    );
    let mut summary = dir.json("run/summary.json");
    let warnings = summary["warnings"].as_array_mut().unwrap();
    let damage =
        warnings.iter().position(|warning| warning.to_string().contains("checkpoint.latest is damaged"));
    warnings.remove(damage.unwrap());
    dir.write("run/summary.json", summary.to_string());
    assert_same_results(&dir, ["whole", "run"]);
}
