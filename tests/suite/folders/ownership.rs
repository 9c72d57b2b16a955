//! No command replaces or deletes a file that Meniscus did not write.

use std::fs;
use std::process::Command;

use super::{
    POTENTIAL, SCENE, SWEEP, USER_TEXT, dir_with_scene, doubled_potential, refused, run_with_force, sweep,
};
use crate::rig::{ProgramOutput, Rig, TestDir, assert_contains};
use crate::{Test, named};

pub const TESTS: [Test; 9] = named![
    a_state_rewritten_by_ase_is_not_replaced,
    force_refuses_each_name_that_a_user_has_taken,
    force_keeps_the_users_inputs,
    force_replaces_only_what_is_unchanged,
    a_summary_does_not_prove_ownership,
    an_analysis_table_does_not_replace_a_users_file,
    a_project_folder_is_no_run_and_no_sweep,
    a_sweep_keeps_an_edited_table,
    bench_and_validate_keep_the_users_files,
];
pub const ON_UNIX: [Test; 1] = named![links_are_neither_replaced_nor_written_through];
pub const WITH_GRAPHICS: [Test; 1] = named![render_needs_force_to_replace_a_file];

const SERIES: &str = "output.trajectory=t.pvd";

fn force_refuses_each_name_that_a_user_has_taken(rig: &Rig) {
    let names = "scene.toml summary.json thermo.csv report.html final.xyz checkpoint.latest checkpoint.previous \
                 t.pvd frames frames/particles-000003.vtp .meniscus";
    for name in names.split(' ') {
        let dir = dir_with_scene();
        dir.write(&format!("runs/s/{name}"), USER_TEXT);
        assert_contains(
            &refused(&dir, || run_with_force(&dir, rig, "s.toml", "runs/s", &[SERIES])),
            &[name, "in the way"],
        );
        refused(&dir, || dir.meniscus(&rig.command(&["run", "s.toml", "--force"], &[SERIES])));
    }
    let dir = dir_with_scene();
    let others = "summary.json.part scene.toml.part checkpoint.latest.part last-good.xyz gauges.csv sweep.csv \
                  frames/notes.vtp frames/particles-000000.vtp.part inputs/a.dat";
    others.split(' ').for_each(|name| drop(dir.write(&format!("out/{name}"), USER_TEXT)));
    run_with_force(&dir, rig, "s.toml", "out", &[SERIES]).expect_status(0);
    dir.resume(rig, "out", &["stage.0.steps=50"]).expect_status(0);
    run_with_force(&dir, rig, "s.toml", "out", &["stage.0.dt=5"]).expect_status(1);
    run_with_force(&dir, rig, "s.toml", "out", &[]).expect_status(0);
    others.split(' ').for_each(|name| assert_eq!(dir.read(&format!("out/{name}")), USER_TEXT, "{name}"));
    for name in ["t.pvd", "frames/particles-000000.vtp", "last-good.2.xyz"] {
        assert!(!dir.path("out").join(name).exists(), "{name}");
    }
}

fn force_keeps_the_users_inputs(rig: &Rig) {
    let dir = dir_with_scene();
    dir.write("inputs/a.dat", POTENTIAL);
    dir.write("elsewhere/a.dat", doubled_potential());
    let energies = ["inputs", "elsewhere"].map(|folder| {
        run_with_force(&dir, rig, "s.toml", ".", &[&format!("pair={{ table.file = '{folder}/a.dat' }}")])
            .expect_status(0);
        dir.table("thermo.csv")[0][4]
    });
    assert!((energies[1] / energies[0] - 2.0).abs() < 1e-4);
    assert_eq!(dir.read("inputs/2-a.dat"), doubled_potential());
    run_with_force(&dir, rig, "s.toml", ".", &[]).expect_status(0);
    assert_eq!(dir.read("inputs/a.dat"), POTENTIAL);
    assert!(!dir.path("inputs/2-a.dat").exists());
}

fn force_replaces_only_what_is_unchanged(rig: &Rig) {
    let dir = dir_with_scene();
    dir.run(rig, "s.toml", "out", &["output.trajectory=true"]).expect_status(0);
    dir.write("out/trajectory.xyz", USER_TEXT);
    refused(&dir, || run_with_force(&dir, rig, "s.toml", "out", &["output.trajectory=true"]));
    run_with_force(&dir, rig, "s.toml", "out", &[]).expect_status(0);
    assert_eq!(dir.read("out/trajectory.xyz"), USER_TEXT);

    let edited = dir.read("out/scene.toml").replace("steps = 40", "steps = 30");
    dir.write("out/scene.toml", &edited);
    refused(&dir, || run_with_force(&dir, rig, "s.toml", "out", &[]));
    run_with_force(&dir, rig, "out/scene.toml", "out", &[]).expect_status(0);
    assert_eq!(dir.read("out/scene.toml"), edited);
    assert_eq!(dir.json("out/summary.json")["steps"], 30);
}

fn a_summary_does_not_prove_ownership(rig: &Rig) {
    let dir = dir_with_scene();
    dir.write("other/summary.json", r#"{"files":["data.csv"]}"#);
    dir.write("other/data.csv", USER_TEXT);
    refused(&dir, || run_with_force(&dir, rig, "s.toml", "other", &[]));

    dir.run(rig, "s.toml", "out", &[]).expect_status(0);
    dir.write("out/data.csv", USER_TEXT);
    dir.write("out/summary.json", dir.read("out/summary.json").replace("\"final.xyz\"", "\"data.csv\""));
    fs::remove_file(dir.path("out/.meniscus")).unwrap();
    run_with_force(&dir, rig, "s.toml", "out", &["output.final=false"]).expect_status(0);
    assert_eq!(dir.read("out/data.csv"), USER_TEXT);
}

fn an_analysis_table_does_not_replace_a_users_file(rig: &Rig) {
    let dir = dir_with_scene();
    dir.write("out/rdf-0.csv", USER_TEXT);
    let reply =
        run_with_force(&dir, rig, "s.toml", "out", &["stage.0.analysis.rdf.every=5"]).expect_status(0);
    assert_contains(&reply.stderr, &["rdf-0.2.csv"]);
    assert_eq!(dir.read("out/rdf-0.csv"), USER_TEXT);
    assert!(dir.table("out/rdf-0.2.csv").len() > 10);
}

fn a_project_folder_is_no_run_and_no_sweep(rig: &Rig) {
    let dir = dir_with_scene();
    dir.run(rig, "s.toml", "runs/first", &[]).expect_status(0);
    dir.write("scene.toml", format!("seed = 0\n{SCENE}"));
    for name in ["thermo.csv", "report.html", "final.xyz", "sweep.csv", "sweep.toml"] {
        dir.write(name, USER_TEXT);
    }
    assert!(!refused(&dir, || dir.run(rig, "scene.toml", ".", &[])).contains("resume"));
    assert_contains(&refused(&dir, || dir.resume(rig, ".", &["fill.0.density=0.5"])), &["holds no run"]);
    assert_contains(&refused(&dir, || sweep(&dir, rig, ".", &[SWEEP])), &["no sweep"]);
    // A real run's summary does not make the files next to it belong to that run.
    dir.write("summary.json", dir.read("runs/first/summary.json"));
    assert_contains(&refused(&dir, || run_with_force(&dir, rig, "s.toml", ".", &[])), &["in the way"]);
}

fn a_sweep_keeps_an_edited_table(rig: &Rig) {
    let dir = dir_with_scene();
    sweep(&dir, rig, "out", &[SWEEP]).expect_status(0);
    assert_contains(&refused(&dir, || run_with_force(&dir, rig, "s.toml", "out", &[])), &["holds a sweep"]);
    dir.write("out/sweep.csv", dir.read("out/sweep.csv") + USER_TEXT);
    assert_contains(
        &refused(&dir, || sweep(&dir, rig, "out", &[SWEEP])),
        &["sweep.csv is in the way", "rename it"],
    );
    fs::rename(dir.path("out/sweep.csv"), dir.path("out/mine.csv")).unwrap();
    assert!(!sweep(&dir, rig, "out", &[SWEEP]).expect_status(0).stderr.contains("to do"));
}

fn bench_and_validate_keep_the_users_files(_: &Rig) {
    for (command, name) in [("bench", "bench.json"), ("bench", "bench.svg"), ("validate", "validation.html")]
    {
        let dir = TestDir::new();
        dir.write(&format!("out/{name}"), USER_TEXT);
        let arguments = [command, "--backend", "cpu", "--out", "out", "--force"];
        assert_contains(&refused(&dir, || dir.meniscus(&arguments)), &[name, "in the way"]);
    }
}

fn links_are_neither_replaced_nor_written_through(rig: &Rig) {
    let link = |dir: &TestDir, target: &str, name: &str| {
        fs::create_dir_all(dir.path("out")).unwrap();
        ProgramOutput::of(Command::new("ln").arg("-s").args([target, name].map(|path| dir.path(path))))
            .expect_status(0);
    };
    for (target, name) in
        [("mine", "thermo.csv"), ("mine", "final.xyz"), ("nowhere", "thermo.csv"), ("nowhere", ".lock")]
    {
        let dir = dir_with_scene();
        dir.write("mine", USER_TEXT);
        link(&dir, target, &format!("out/{name}"));
        refused(&dir, || run_with_force(&dir, rig, "s.toml", "out", &[]));
    }
    // A trajectory that was moved to another disk goes on growing there.
    let dir = dir_with_scene();
    dir.run(rig, "s.toml", "out", &["output.trajectory=true"]).expect_status(0);
    fs::rename(dir.path("out/trajectory.xyz"), dir.path("moved.xyz")).unwrap();
    link(&dir, "moved.xyz", "out/trajectory.xyz");
    dir.resume(rig, "out", &["stage.0.steps=50"]).expect_status(0);
    run_with_force(&dir, rig, "s.toml", "out", &[]).expect_status(0);
    assert_contains(&dir.read("out/trajectory.xyz"), &["Step=0 ", "Step=50 "]);
}

fn render_needs_force_to_replace_a_file(rig: &Rig) {
    let dir = dir_with_scene();
    dir.write("a.png", USER_TEXT);
    let command = rig.command(&["render", "s.toml", "--at", "0", "--size", "32x32", "--out", "a.png"], &[]);
    assert_contains(&refused(&dir, || dir.meniscus(&command)), &["a.png is there already", "--force"]);
    dir.meniscus(&[&command[..], &["--force"]].concat()).expect_status(0);
    assert!(fs::read(dir.path("a.png")).unwrap().starts_with(b"\x89PNG"));
    assert_eq!(fs::read_dir(dir.path("")).unwrap().count(), 2);
}

/// Without a manifest, as in a folder of version 0.1, only the file's contents show that it was rewritten.
fn a_state_rewritten_by_ase_is_not_replaced(rig: &Rig) {
    let dir = dir_with_scene();
    dir.run(rig, "s.toml", "out", &[]).expect_status(0);
    fs::remove_file(dir.path("out/.meniscus")).unwrap();
    let ours = dir.read("out/final.xyz");
    dir.write(
        "out/final.xyz",
        "1\nProperties=species:S:1:pos:R:3 Origin=\"0 0 0\" Step=40 Time=0.2 pbc=\"T T T\"\nH    0.1    0.2    0.3\n",
    );
    assert_contains(
        &refused(&dir, || dir.resume(rig, "out", &["stage.0.steps=50"])),
        &["final.xyz is in the way"],
    );
    dir.write("out/final.xyz", ours);
    dir.resume(rig, "out", &["stage.0.steps=50"]).expect_status(0);
}
