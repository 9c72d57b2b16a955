//! The times of a trajectory's frames, around minimizations and changes of the time step.

use std::fs;

use super::{dir_with_scene, refused, sweep};
use crate::checkpoints::assert_same_results;
use crate::rig::{Rig, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 3] = named![
    frames_are_even_from_the_start_of_dynamics,
    a_minimization_alone_writes_frames,
    uneven_times_are_refused_in_dcd,
];

/// Neither minimization lasts a multiple of the frame interval, and the dynamics ends between two frames.
const STAGES: &str = "stage=[{ minimize.tolerance = 0, steps = 27 }, { steps = 25, dt = 0.004 }, \
                      { minimize.tolerance = 0, steps = 13 }, { steps = 19 }]";
const EVERY: &str = "output.trajectory_every=10";

#[track_caller]
fn assert_times(dir: &TestDir, file: &str, expected: &[f64]) {
    let playback = meniscus_engine::view::Playback::open(&dir.path(file), &[]).unwrap();
    let times = playback.times();
    assert_eq!(times.len(), expected.len(), "{file}: {times:?}");
    // XTC and DCD hold times in single precision.
    times.iter().zip(expected).for_each(|(&time, &expected)| assert_near(file, time, expected, 1e-7));
}

fn frames_are_even_from_the_start_of_dynamics(rig: &Rig) {
    let dir = dir_with_scene();
    let times = [0.0, 0.04, 0.08, 0.12, 0.16, 0.176];
    for (format, frames) in [("xtc", 5), ("dcd", 5), ("xyz", 6)] {
        dir.run(rig, "s.toml", format, &[STAGES, EVERY, &format!("output.trajectory=t.{format}")])
            .expect_status(0);
        assert_times(&dir, &format!("{format}/t.{format}"), &times[..frames]);
    }
    assert_contains(dir.read("xyz/t.xyz").lines().nth(1).unwrap(), &["Step=27 "]);
    dir.run(rig, "s.toml", "parts", &[STAGES, EVERY, "output.trajectory=t.xtc", "stage.3.steps=3"])
        .expect_status(0);
    dir.resume(rig, "parts", &["stage.3.steps=19"]).expect_status(0);
    assert_same_results(&dir, ["xtc", "parts"]);
}

fn a_minimization_alone_writes_frames(rig: &Rig) {
    let dir = dir_with_scene();
    for (format, frames) in [("xyz", 4), ("xtc", 1)] {
        let overrides = [
            "stage=[{ minimize.tolerance = 0, steps = 27 }]",
            EVERY,
            &format!("output.trajectory=t.{format}"),
        ];
        dir.run(rig, "s.toml", format, &overrides).expect_status(0);
        let description =
            dir.meniscus(&["info", &format!("{format}/t.{format}"), "--json"]).expect_status(0).stdout;
        assert_eq!(description.parse::<serde_json::Value>().unwrap()["frames"], frames);
    }
}

fn uneven_times_are_refused_in_dcd(rig: &Rig) {
    let dir = dir_with_scene();
    let stages = "stage=[{ steps = 20, dt = 0.002 }, { steps = 20, dt = 0.004 }]";
    let dcd = "output.trajectory=t.dcd";
    for every in [EVERY, "output.trajectory_every=0.01"] {
        let overrides = [stages, dcd, every];
        assert_contains(
            &refused(&dir, || dir.run(rig, "s.toml", "out", &overrides)),
            &["output.trajectory_every"],
        );
        refused(&dir, || dir.meniscus(&rig.command(&["check", "s.toml"], &overrides)));
        refused(&dir, || sweep(&dir, rig, "out", &[&overrides[..], &[super::SWEEP]].concat()));
    }
    dir.run(rig, "s.toml", "out", &[stages, dcd, "output.trajectory_every=0.04"]).expect_status(0);
    assert_times(&dir, "out/t.dcd", &[0.0, 0.04, 0.08, 0.12]);
    refused(&dir, || dir.resume(rig, "out", &["stage.2={ steps = 50, dt = 0.003 }"]));
    fs::remove_dir_all(dir.path("out")).unwrap();
    dir.run(rig, "s.toml", "out", &[stages, "output.trajectory=t.xtc", EVERY]).expect_status(0);
    assert_times(&dir, "out/t.xtc", &[0.0, 0.02, 0.04, 0.08, 0.12]);
}
