//! The checks of `meniscus validate` are tests too. The command must also fail when the physics is wrong.

use meniscus_validation::{CHECKS, CheckLength};

use crate::rig::{Rig, TestDir, assert_contains};
use crate::{Needs, Suite, named};

pub fn add_to(suite: &mut Suite) {
    for check in CHECKS {
        let test = move |rig: &Rig| {
            let result = check.run(rig.backend, 1, &[]);
            if std::env::var_os("MENISCUS_SHOW").is_some() {
                print!("{result}");
            }
            assert!(result.has_passed(), "{result}");
        };
        let (group, needs) = if check.length == CheckLength::Long {
            ("large::", Needs::LongRun)
        } else {
            ("", Needs::Nothing)
        };
        let rigs: Vec<_> = Rig::ALL.into_iter().filter(|rig| check.runs_on(rig.backend)).collect();
        suite.add(&[(&*format!("validation::{group}{}", check.name), test)], &rigs, needs);
    }
    suite.add(&named![a_wrong_force_fails_the_command], &Rig::ALL, Needs::Nothing);
}

fn a_wrong_force_fails_the_command(rig: &Rig) {
    let dir = TestDir::new();
    let start = ["validate", "lattice", "--backend", rig.backend.name(), "--out", "out", "--force"];
    let reply = dir.meniscus(&start).expect_status(0);
    assert_contains(
        &reply.stdout,
        &["ok", "lattice", "expected -6.7733681", "measured -6.773368", "tolerance 5e-7", "LAMMPS"],
    );
    let reply = dir
        .meniscus(&[&start[..], &["--json", "--set", "species.A.epsilon=1.0001"]].concat())
        .expect_status(1);
    assert_contains(&reply.stderr, &["1 check failed: lattice"]);
    let json: serde_json::Value = serde_json::from_str(&reply.stdout).unwrap();
    assert!(json["passed"] == false && json["checks"][0]["findings"][1]["measured"].as_f64() < Some(-6.774));
    assert_contains(
        &dir.read("out/validation.html"),
        &["FAILED", "energy per atom", "species.A.epsilon=1.0001"],
    );
    assert_contains(
        &dir.meniscus(&["validate", "lattice", "--set", "stage.0.dt=oops"]).expect_status(2).stderr,
        &["`dt`"],
    );
    assert!(!dir.path("runs").exists());
}
