//! The replicas of a sweep are independent runs, whatever they start from.

use std::collections::HashSet;

use glam::DVec3;
use meniscus_engine::Frame;

use crate::rig::{Rig, TestDir, assert_contains, assert_near, scene};
use crate::{Test, named};

pub const TESTS: [Test; 2] =
    named![replicas_of_an_import_differ_under_every_thermostat, shuffling_keeps_energy_momentum_and_flow];
pub const ONCE: [Test; 1] = named![replicas_that_cannot_differ_are_refused];

fn replicas_of_an_import_differ_under_every_thermostat(rig: &Rig) {
    let dir = TestDir::new();
    dir.run(rig, "melt", "first", &["fill.0.cells=[4, 4, 4]", "stage.0.steps=200"]).expect_status(0);
    for kind in ["none", "nose_hoover", "bussi", "langevin"] {
        let thermostat = format!("stage.0.thermostat.{kind}.temperature=0.8");
        let overrides =
            ["fill=[]", "import.file=first", "stage.0.steps=200", "sweep.replicas=3", &thermostat];
        let overrides = &overrides[..if kind == "none" { 4 } else { 5 }];
        dir.meniscus(&rig.command(&["sweep", "melt", "--out", kind], overrides)).expect_status(0);
        let mut table = csv::Reader::from_path(dir.path(kind).join("sweep.csv")).unwrap();
        let column = table.headers().unwrap().iter().position(|name| name == "potential").unwrap();
        let energies: HashSet<_> = table.records().map(|row| row.unwrap()[column].to_owned()).collect();
        assert_eq!(energies.len(), 3, "{kind}: {energies:?}");
    }
}

/// Two drops of rigid water fly towards each other.
fn shuffling_keeps_energy_momentum_and_flow(rig: &Rig) {
    let drop = |x: f64, speed: f64| {
        format!(
            "{{ molecule = 'spce', lattice = 'random', count = 40, temperature = '300 K', velocity = ['{speed} nm/ps', 0, 0],
                region.sphere = {{ center = ['{x} nm', '2 nm', '2 nm'], radius = '0.7 nm' }} }}"
        )
    };
    let fills = format!("fill=[{}, {}]", drop(1.0, 2.0), drop(4.0, -2.0));
    let common = ["box.size=['6 nm', '4 nm', '4 nm']", "stage=[{ steps = 0 }]"];
    let dir = TestDir::new();
    dir.run(rig, "water", "first", &[common[0], common[1], &fills]).expect_status(0);
    let import = format!("import.file='{}'", dir.path("first").display());
    let [plain, shuffled] = ["false", "true"].map(|flag| {
        let overrides =
            [common[0], common[1], "fill=[]", &import, &format!("import.shuffle_velocities={flag}")];
        let mut simulation = rig.start(&scene("water", &overrides));
        (simulation.measure().unwrap().kinetic(), simulation.snapshot().unwrap())
    });
    assert_near("ratio of the kinetic energies", shuffled.0 / plain.0, 1.0, 1e-5);
    let momenta = |frame: &Frame| -> Vec<DVec3> {
        let atoms = frame.velocities().iter().zip([15.9994, 1.00794, 1.00794].into_iter().cycle());
        atoms.map(|(&velocity, mass)| mass * DVec3::from(velocity)).collect()
    };
    let [before, after] = [&plain.1, &shuffled.1].map(momenta);
    for (before, after) in before.chunks(120).zip(after.chunks(120)) {
        let change = after.iter().sum::<DVec3>() - before.iter().sum::<DVec3>();
        assert_near("change in a drop's momentum", change.length(), 0.0, 1e-2);
    }
    let changed = before.iter().zip(&after).filter(|(before, after)| before.distance(**after) > 0.01).count();
    assert!(changed > 200, "{changed}");
}

fn replicas_that_cannot_differ_are_refused(rig: &Rig) {
    let overrides = ["fill.0.temperature=0", "sweep.replicas=2"];
    let reply = TestDir::new().meniscus(&rig.command(&["sweep", "melt"], &overrides));
    assert_contains(&reply.expect_status(2).stderr, &["no random numbers", "`replicas`"]);
}
