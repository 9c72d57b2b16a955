//! An unstable run stops, says where and why, and keeps its results so far.

use crate::rig::{Rig, TestDir, assert_contains, melt, scene};
use crate::{Test, named};

pub const TESTS: [Test; 4] = named![
    a_huge_velocity_names_its_particle,
    an_unstable_time_step_keeps_the_results_so_far,
    other_causes_of_instability_are_distinguished,
    a_failed_simulation_repeats_its_error
];

fn failure(rig: &Rig, scene: &meniscus_engine::Scene) -> String {
    let error = rig.start(scene).advance(u64::MAX).unwrap_err();
    assert!(!error.is_bad_input());
    error.to_string()
}

fn a_huge_velocity_names_its_particle(rig: &Rig) {
    for speed in ["1e5", "1e12"] {
        let bullet = format!("fill.1={{ positions = [[10, 10, 10]], velocity = [{speed}, 0, 0] }}");
        let scene = melt(4, &["box.size=14", &bullet]);
        assert_contains(
            &failure(rig, &scene),
            &["blew up at step 0", "particle 257 (A, from fill.1)", "half the cutoff in one step"],
        );
        assert_eq!(failure(rig, &scene), failure(&Rig::CPU, &scene));
    }
}

fn an_unstable_time_step_keeps_the_results_so_far(rig: &Rig) {
    let dir = TestDir::new();
    let stages = "stage=[{ steps = 20 }, { name = 'rash', steps = 100, dt = 0.1 }]";
    let reply = dir
        .run(
            rig,
            "melt",
            "out",
            &["fill.0.cells=[4, 4, 4]", stages, "output={ every = 10, trajectory = true }"],
        )
        .expect_status(1);
    assert_contains(
        &reply.stderr,
        &[
            "blew up at step 2",
            "stage `rash`",
            "particle ",
            "the time step, 0.1, is probably too long",
            "last-good.xyz",
        ],
    );
    assert_eq!(dir.table("out/thermo.csv").iter().map(|row| row[0]).collect::<Vec<_>>(), [0.0, 10.0, 20.0]);
    assert_eq!(dir.json("out/summary.json")["status"], "failed");
    assert_contains(
        &dir.meniscus(&["info", "out/trajectory.xyz"]).expect_status(0).stdout,
        &["frames          3"],
    );
    assert_contains(
        &dir.meniscus(&["info", "out/last-good.xyz"]).expect_status(0).stdout,
        &["atoms           256"],
    );
    assert!(!dir.path("out/final.xyz").exists());
}

fn other_causes_of_instability_are_distinguished(rig: &Rig) {
    let pair = "fill=[{ positions = [[5, 5, 5]], velocity = [12, 0, 0] }, { positions = [[7, 5, 5]], velocity = [-12, 0, 0] }]";
    for (overrides, phrase) in [
        (
            ["box.boundary=wall", "fill=[{ positions = [[5, 5, 5]], velocity = [0, 0, -200] }]"],
            "the wall at z_min",
        ),
        (["pair={ buckingham = { a = 2000, rho = 0.15, c = 1.5, cutoff = 2.5 } }", pair], "has turned over"),
        (["pair={ formula = { formula = '-1 / r^6', cutoff = 2.5 } }", pair], "repulsive core"),
    ] {
        assert_contains(
            &failure(rig, &scene("melt", &["box.size=10", overrides[0], overrides[1]])),
            &["particle 1 ", phrase],
        );
    }
}

fn a_failed_simulation_repeats_its_error(rig: &Rig) {
    let mut simulation = rig.start(&melt(4, &["stage.0.dt=0.1"]));
    let first = simulation.advance(100).unwrap_err().to_string();
    let frame = simulation.snapshot().unwrap();
    assert_eq!(simulation.advance(1).unwrap_err().to_string(), first);
    assert_contains(&first, &[&format!("at step {} ", frame.step())]);
    assert!(
        [frame.positions(), frame.velocities(), frame.forces()]
            .concat()
            .as_flattened()
            .iter()
            .all(|value| value.is_finite())
    );
}
