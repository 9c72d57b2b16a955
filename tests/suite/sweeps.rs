//! Sweeps and reports.

use std::fs;

use crate::checkpoints::{launch, terminate, wait_until};
use crate::rig::{Desk, Rig, assert_says};
use crate::{Test, named};

pub const TESTS: [Test; 1] = named![a_sweep_goes_past_a_failure_and_keeps_what_is_done];
pub const ONCE: [Test; 2] = named![a_bad_sweep_is_refused_before_it_starts, a_title_stays_text];
pub const ON_UNIX: [Test; 2] = named![shards_and_stops_give_the_same_table, the_batch_script_runs_its_share];

const GRID: [&str; 3] =
    ["fill.0.cells=[4, 4, 4]", "stage.0.steps=1000", "sweep={ 'fill.0.density' = [0.6, 0.8], replicas = 2 }"];

fn a_sweep_goes_past_a_failure_and_keeps_what_is_done(rig: &Rig) {
    let desk = Desk::new();
    let sweep = |values: &str| {
        let grid = format!("sweep={{ 'stage.0.dt' = {values} }}");
        desk.meniscus(&rig.command(&["sweep", "melt", "--out", "out"], &[GRID[0], GRID[1], &grid]))
    };
    assert_says(
        &sweep("[0.004, 0.5, 0.005]").expect(1).err,
        &["failed: stage.0.dt = 0.5", "2 of 3 runs complete"],
    );
    assert_says(&desk.read("out/sweep.csv"), &["stage.0.dt", "failed", "completed", "pressure"]);
    assert_says(&sweep("[0.003, 0.004, 0.005]").expect(0).err, &["1 run to do"]);
    assert_says(&desk.read("out/report.html"), &["<svg", "stage.0.dt"]);

    desk.run(rig, "melt", "alone", &[GRID[0], GRID[1], "stage.0.dt=0.004"]).expect(0);
    let mut runs = fs::read_dir(desk.path("out/runs"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let run = runs.find(|name| name.starts_with("0.004_")).unwrap();
    assert_eq!(desk.read(&format!("out/runs/{run}/thermo.csv")), desk.read("alone/thermo.csv"));

    assert_says(&desk.meniscus(&["run", "out"]).expect(2).err, &["a sweep's folder", "sweep.toml"]);
    assert_says(&desk.meniscus(&["run", "alone/checkpoint.latest"]).expect(2).err, &["checkpoint", "resume"]);
}

fn shards_and_stops_give_the_same_table(rig: &Rig) {
    let desk = Desk::new();
    let command = |out, shard| rig.command(&["sweep", "melt", "--out", out, "--shard", shard], &GRID);
    desk.meniscus(&command("whole", "1/1")).expect(0);
    for mut shard in ["1/3", "2/3", "3/3"].map(|shard| launch(&desk, &command("shared", shard))) {
        assert!(shard.wait().unwrap().success());
    }
    let mut stopped = launch(&desk, &command("stopped", "1/1"));
    assert!(wait_until(&mut stopped, || fs::read_dir(desk.path("stopped/runs"))
        .is_ok_and(|runs| runs.count() > 1)));
    assert_eq!(terminate(stopped), Some(75));
    desk.meniscus(&command("stopped", "1/1")).expect(0);
    let table = desk.read("whole/sweep.csv");
    assert!(
        table.lines().count() > 2
            && table == desk.read("shared/sweep.csv")
            && table == desk.read("stopped/sweep.csv")
    );
}

fn a_bad_sweep_is_refused_before_it_starts(_: &Rig) {
    let desk = Desk::new();
    for (grid, cause) in [
        ("seed=1", "has no [sweep]"),
        ("sweep={ 'fill.0.densty' = [1] }", "`density`"),
        ("sweep={ 'fill.0.density' = [1, -1] }", "with fill.0.density = -1"),
        ("sweep={ 'fill.0.density' = [] }", "no values"),
        ("sweep={ 'fill.0.density' = [1, 1] }", "replicas"),
    ] {
        assert_says(&desk.meniscus(&["sweep", "melt", "--set", grid]).expect(2).err, &[cause]);
    }
    let twice = ["sweep", "melt", "--set", GRID[2], "--set", "fill.0.density=1"];
    assert_says(&desk.meniscus(&twice).expect(2).err, &["is swept"]);
    assert!(!desk.path("runs").exists());
}

fn a_title_stays_text(rig: &Rig) {
    let (desk, title) = (Desk::new(), r#"'=1+1, "a" </pre><script>alert(1)</script>'"#);
    let overrides = [
        GRID[0],
        &format!("stage.0.name={title}"),
        &format!("title={title}"),
        &format!("sweep={{ title = [{title}, 'b'] }}"),
    ];
    desk.meniscus(
        &rig.command(&["sweep", "melt", "--out", "sweep"], &[overrides[0], overrides[1], overrides[3]]),
    )
    .expect(0);
    desk.run(rig, "melt", "run", &overrides[..3]).expect(0);
    for page in ["sweep/report.html", "run/report.html"].map(|page| desk.read(page)) {
        assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains(" src="));
    }
    assert_says(&desk.read("sweep/sweep.csv"), &["\"'=1+1, \"\"a\"\" "]);
}

fn the_batch_script_runs_its_share(rig: &Rig) {
    let (desk, out) = (Desk::new(), "it's $(here)");
    let script =
        desk.meniscus(&rig.command(&["sweep", "melt", "--out", out, "--slurm", "2"], &GRID)).expect(0).out;
    assert_says(&script, &["#SBATCH --array=1-2", "#SBATCH --requeue"]);
    for (task, state) in [("1", "2 of 4 runs"), ("2", "4 of 4 runs")] {
        let mut shell = std::process::Command::new("sh");
        let reply = crate::rig::Reply::of(shell.args(["-c", &script]).env("SLURM_ARRAY_TASK_ID", task));
        assert_says(&reply.expect(0).out, &[state]);
    }
    assert!(desk.path(out).join("sweep.csv").is_file());
}
