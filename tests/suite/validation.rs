//! The checks of `meniscus validate` are tests too. The command must also fail when the physics is wrong.

use meniscus_validation::{CHECKS, Length};

use crate::rig::{Desk, Rig, assert_says};
use crate::{Needs, Suite, named};

pub fn add_to(suite: &mut Suite) {
    let both = &[Rig::CPU, Rig::CUDA];
    for check in CHECKS {
        let test = move |rig: &Rig| {
            let verdict = check.run((rig.backend, 1), &[]);
            if std::env::var_os("MENISCUS_SHOW").is_some() {
                print!("{verdict}");
            }
            assert!(verdict.has_passed(), "{verdict}");
        };
        let (group, needs) =
            if check.length == Length::Long { ("large::", Needs::Patience) } else { ("", Needs::Nothing) };
        suite.add(&[(&*format!("validation::{group}{}", check.name), test)], both, needs);
    }
    suite.add(&named![a_wrong_force_fails_the_command], both, Needs::Nothing);
}

fn a_wrong_force_fails_the_command(rig: &Rig) {
    let (desk, start) =
        (Desk::new(), ["validate", "lattice", "--backend", rig.backend.name(), "--out", "out", "--force"]);
    let reply = desk.meniscus(&start).expect(0);
    assert_says(
        &reply.out,
        &["ok", "lattice", "expected -6.7733681", "measured -6.773368", "tolerance 5e-7", "LAMMPS"],
    );
    let reply =
        desk.meniscus(&[&start[..], &["--json", "--set", "species.A.epsilon=1.0001"]].concat()).expect(1);
    assert_says(&reply.err, &["1 check failed: lattice"]);
    let json: serde_json::Value = serde_json::from_str(&reply.out).unwrap();
    assert!(json["passed"] == false && json["checks"][0]["findings"][1]["measured"].as_f64() < Some(-6.774));
    assert_says(&desk.read("out/validation.html"), &["FAILED", "energy an atom", "species.A.epsilon=1.0001"]);
    assert_says(
        &desk.meniscus(&["validate", "lattice", "--set", "stage.0.dt=oops"]).expect(2).err,
        &["`dt`"],
    );
    assert!(!desk.path("runs").exists());
}
