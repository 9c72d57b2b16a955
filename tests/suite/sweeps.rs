//! Sweeps and reports.

use std::fs;

use crate::checkpoints::{launch, terminate, wait_until};
use crate::rig::{Rig, TestDir, assert_contains};
use crate::{Test, named};

pub const TESTS: [Test; 1] = named![a_sweep_continues_past_a_failure_and_reuses_completed_runs];
pub const SIDE_BY_SIDE: [Test; 1] = named![runs_side_by_side_have_the_bits_that_they_have_alone];
pub const ONCE: [Test; 2] =
    named![a_bad_sweep_is_refused_before_it_starts, a_title_is_escaped_in_html_and_csv];
pub const ON_UNIX: [Test; 4] = named![
    shards_and_stops_give_the_same_table,
    a_second_sweep_leaves_a_running_run_alone,
    many_jobs_pass_the_soft_limit_on_open_files,
    the_slurm_script_runs_its_shard
];

const GRID: [&str; 3] =
    ["fill.0.cells=[4, 4, 4]", "stage.0.steps=1000", "sweep={ 'fill.0.density' = [0.6, 0.8], replicas = 2 }"];

fn a_sweep_continues_past_a_failure_and_reuses_completed_runs(rig: &Rig) {
    let dir = TestDir::new();
    let sweep = |values: &str| {
        let grid = format!("sweep={{ 'stage.0.dt' = {values} }}");
        dir.meniscus(&rig.command(&["sweep", "melt", "--out", "out"], &[GRID[0], GRID[1], &grid]))
    };
    assert_contains(
        &sweep("[0.004, 0.5, 0.005]").expect_status(1).stderr,
        &["failed: stage.0.dt = 0.5", "2 of 3 runs complete"],
    );
    assert_contains(&dir.read("out/sweep.csv"), &["stage.0.dt", "failed", "completed", "pressure"]);
    assert_contains(&sweep("[0.003, 0.004, 0.005]").expect_status(0).stderr, &["1 run to do"]);
    assert_contains(&dir.read("out/report.html"), &["<svg", "stage.0.dt"]);

    dir.run(rig, "melt", "alone", &[GRID[0], GRID[1], "stage.0.dt=0.004"]).expect_status(0);
    let mut runs = fs::read_dir(dir.path("out/runs"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let run = runs.find(|name| name.starts_with("0.004_")).unwrap();
    assert_eq!(dir.read(&format!("out/runs/{run}/thermo.csv")), dir.read("alone/thermo.csv"));

    assert_contains(
        &dir.meniscus(&["run", "out"]).expect_status(2).stderr,
        &["a sweep's folder", "sweep.toml"],
    );
    assert_contains(
        &dir.meniscus(&["run", "alone/checkpoint.latest"]).expect_status(2).stderr,
        &["checkpoint", "resume"],
    );
}

/// On a GPU the runs are threads of one process, which must also stop and continue together.
fn runs_side_by_side_have_the_bits_that_they_have_alone(rig: &Rig) {
    let dir = TestDir::new();
    let overrides = [
        "fill.0.cells=[7, 7, 7]",
        "stage=[{ steps = 1000, dt = '1 fs', thermostat.bussi = { temperature = '300 K', time = '0.1 ps' }, barostat.pressure = '1 bar' }]",
        "sweep={ 'fill.0.temperature' = ['250 K', '300 K'], replicas = 2 }",
    ];
    let command = |out, jobs| rig.command(&["sweep", "water", "--out", out, "--jobs", jobs], &overrides);
    dir.meniscus(&command("alone", "1")).expect_status(0);
    let mut stopped = launch(&dir, &command("together", "4"));
    assert!(wait_until(&mut stopped, || fs::read_dir(dir.path("together/runs"))
        .is_ok_and(|runs| runs.count() > 1)));
    assert_eq!(terminate(stopped), Some(75));
    dir.meniscus(&command("together", "4")).expect_status(0);
    let runs: Vec<_> =
        fs::read_dir(dir.path("alone/runs")).unwrap().map(|run| run.unwrap().file_name()).collect();
    assert_eq!(runs.len(), 4);
    for run in runs {
        let [alone, together] =
            ["alone", "together"].map(|out| dir.read(&format!("{out}/runs/{}/thermo.csv", run.display())));
        assert!(alone.lines().count() > 5 && alone == together);
    }
}

fn shards_and_stops_give_the_same_table(rig: &Rig) {
    let dir = TestDir::new();
    let command = |out, shard| rig.command(&["sweep", "melt", "--out", out, "--shard", shard], &GRID);
    dir.meniscus(&command("whole", "1/1")).expect_status(0);
    for mut shard in ["1/3", "2/3", "3/3"].map(|shard| launch(&dir, &command("shared", shard))) {
        assert!(shard.wait().unwrap().success());
    }
    let mut stopped = launch(&dir, &command("stopped", "1/1"));
    assert!(wait_until(&mut stopped, || fs::read_dir(dir.path("stopped/runs"))
        .is_ok_and(|runs| runs.count() > 1)));
    assert_eq!(terminate(stopped), Some(75));
    dir.meniscus(&command("stopped", "1/1")).expect_status(0);
    let table = dir.read("whole/sweep.csv");
    assert!(
        table.lines().count() > 2
            && table == dir.read("shared/sweep.csv")
            && table == dir.read("stopped/sweep.csv")
    );
}

fn a_second_sweep_leaves_a_running_run_alone(rig: &Rig) {
    let dir = TestDir::new();
    let overrides = [GRID[0], "stage.0.steps=1000000000", "sweep={ 'fill.0.density' = [0.8] }"];
    let command = rig.command(&["sweep", "melt", "--out", "out"], &overrides);
    let run_folder = || Some(fs::read_dir(dir.path("out/runs")).ok()?.next()?.ok()?.path());
    let mut first = launch(&dir, &command);
    assert!(wait_until(&mut first, || run_folder().is_some_and(|run| run.join("thermo.csv").exists())));
    let second = dir.meniscus(&command);
    assert_eq!(terminate(first), Some(75));
    assert_contains(&second.expect_status(0).stderr, &["skipped, because another process"]);
    let log = fs::read_to_string(run_folder().unwrap().join("log.txt")).unwrap();
    assert!(!log.contains("another process"), "{log}");
}

fn many_jobs_pass_the_soft_limit_on_open_files(rig: &Rig) {
    let dir = TestDir::new();
    let overrides = [GRID[0], GRID[1], "sweep={ 'fill.0.density' = [0.6, 0.8], replicas = 12 }"];
    let sweep = dir.program(&rig.command(&["sweep", "melt", "--out", "out", "--jobs", "24"], &overrides));
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", "ulimit -Sn 20 && exec \"$@\"", "sh"]).arg(sweep.get_program()).args(sweep.get_args());
    let reply = crate::rig::ProgramOutput::of(shell.current_dir(dir.path("")));
    assert_contains(&reply.expect_status(0).stdout, &["24 of 24 runs"]);
}

fn a_bad_sweep_is_refused_before_it_starts(_: &Rig) {
    let dir = TestDir::new();
    for (grid, cause) in [
        ("seed=1", "has no [sweep]"),
        ("sweep={ 'fill.0.densty' = [1] }", "`density`"),
        ("sweep={ 'fill.0.density' = [1, -1] }", "with fill.0.density = -1"),
        ("sweep={ 'fill.0.density' = [] }", "no values"),
        ("sweep={ 'fill.0.density' = [1, 1] }", "replicas"),
    ] {
        assert_contains(&dir.meniscus(&["sweep", "melt", "--set", grid]).expect_status(2).stderr, &[cause]);
    }
    let twice = ["sweep", "melt", "--set", GRID[2], "--set", "fill.0.density=1"];
    assert_contains(&dir.meniscus(&twice).expect_status(2).stderr, &["is swept"]);
    assert!(!dir.path("runs").exists());
}

fn a_title_is_escaped_in_html_and_csv(rig: &Rig) {
    let dir = TestDir::new();
    let title = r#"'=1+1, "a" </pre><script>alert(1)</script>'"#;
    let overrides = [
        GRID[0],
        &format!("stage.0.name={title}"),
        &format!("title={title}"),
        &format!("sweep={{ title = [{title}, 'b'] }}"),
    ];
    dir.meniscus(
        &rig.command(&["sweep", "melt", "--out", "sweep"], &[overrides[0], overrides[1], overrides[3]]),
    )
    .expect_status(0);
    dir.run(rig, "melt", "run", &overrides[..3]).expect_status(0);
    for page in ["sweep/report.html", "run/report.html"].map(|page| dir.read(page)) {
        assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains(" src="));
    }
    assert_contains(&dir.read("sweep/sweep.csv"), &["\"'=1+1, \"\"a\"\" "]);
}

fn the_slurm_script_runs_its_shard(rig: &Rig) {
    let dir = TestDir::new();
    let out = "it's $(here)";
    let script = dir
        .meniscus(&rig.command(&["sweep", "melt", "--out", out, "--slurm", "2"], &GRID))
        .expect_status(0)
        .stdout;
    assert_contains(&script, &["#SBATCH --array=1-2", "#SBATCH --requeue"]);
    for (task, state) in [("1", "2 of 4 runs"), ("2", "4 of 4 runs")] {
        let mut shell = std::process::Command::new("sh");
        let reply =
            crate::rig::ProgramOutput::of(shell.args(["-c", &script]).env("SLURM_ARRAY_TASK_ID", task));
        assert_contains(&reply.expect_status(0).stdout, &[state]);
    }
    assert!(dir.path(out).join("sweep.csv").is_file());
}
