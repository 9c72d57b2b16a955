//! When something goes wrong on several ranks, the job ends with one message, and nothing is lost.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use meniscus_engine::internal::{Purpose, random};

use super::launched::{assert_same_bits, on_ranks};
use super::{MPICH, OPEN_MPI, launch};
use crate::rig::{ProgramOutput, Rig, TestDir, assert_contains};
use crate::{Test, named};

pub const TESTS: [Test; 4] = named![
    a_resume_waits_for_a_rank_that_is_ending,
    a_killed_rank_ends_the_job_and_the_run_resumes,
    a_signal_to_one_rank_stops_them_all,
    each_failure_gives_one_message
];
pub const WITH_MPICH: [Test; 2] =
    named![a_killed_rank_ends_a_job_of_mpich, a_library_of_another_launcher_is_refused];

/// No machine reaches its end while it is being interrupted.
const LONG_RUN: [&str; 7] = [
    "fill.0.cells=[9, 9, 9]",
    "stage.0.steps=1000000",
    "output.every=100",
    "stage.0.thermostat.bussi.temperature=1",
    "output.trajectory='trajectory.dcd'",
    "output.trajectory_every=100",
    "output.checkpoint_every='0.05 s'",
];

/// The processes without children among those that `process` has started, directly or not.
fn leaves(process: &str) -> Vec<String> {
    let tasks = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let children: String =
        tasks.map(|task| fs::read_to_string(task.path().join("children")).unwrap_or_default()).collect();
    if children.is_empty() {
        vec![process.into()]
    } else {
        children.split_whitespace().flat_map(leaves).collect()
    }
}

fn wait_for(what: &str, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < Duration::from_secs(60), "{what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Starts or resumes the run, and sends one rank a signal some time after a new checkpoint. Returns the job's status.
fn interrupt(dir: &TestDir, rig: &Rig, launcher: &str, round: u32, signal: &str) -> Option<i32> {
    let arguments = if round == 0 {
        rig.command(&["run", "melt", "--out", "disturbed"], &LONG_RUN)
    } else {
        rig.command(&["resume", "disturbed"], &[])
    };
    let written = || dir.path("disturbed/checkpoint.latest").metadata().and_then(|file| file.modified()).ok();
    let before = written();
    let log = fs::File::create(dir.path("log")).unwrap();
    let mut job: Child =
        launch(dir, launcher, 3, &arguments).stdout(Stdio::null()).stderr(log).spawn().unwrap();
    wait_for("no checkpoint was written", || {
        assert_eq!(job.try_wait().unwrap(), None, "round {round} has ended by itself: {}", dir.read("log"));
        written().is_some_and(|time| Some(time) != before)
    });
    thread::sleep(Duration::from_millis(random(1, 0, round, Purpose::Sample).index_below(60) as u64));
    let ranks = leaves(&job.id().to_string());
    assert_eq!(ranks.len(), 3);
    assert!(Command::new("kill").args([signal, &ranks[round as usize % 3]]).status().unwrap().success());
    wait_for("the job hangs", || job.try_wait().unwrap().is_some());
    let has_ended = |rank: &String| fs::read(format!("/proc/{rank}/cmdline")).unwrap_or_default().is_empty();
    wait_for("a rank lives on", || ranks.iter().all(has_ended));
    job.wait().unwrap().code()
}

fn assert_resumes_to_the_undisturbed_result(dir: &TestDir, rig: &Rig) {
    let rows = dir.read("disturbed/thermo.csv").lines().count();
    let length = format!("stage.0.steps={}", 100 * (rows + 5));
    on_ranks(dir, rig, 3, &["resume", "disturbed"], &[&length]).expect_status(0);
    on_ranks(dir, rig, 3, &["run", "melt", "--out", "undisturbed"], &[&LONG_RUN[..], &[&length]].concat())
        .expect_status(0);
    assert_same_bits(dir, "disturbed", "undisturbed");
}

fn a_killed_rank_ends_the_job_and_the_run_resumes(rig: &Rig) {
    let dir = TestDir::new();
    (0..6).for_each(|round| assert_ne!(interrupt(&dir, rig, OPEN_MPI, round, "-KILL"), Some(0)));
    assert_resumes_to_the_undisturbed_result(&dir, rig);
}

fn a_killed_rank_ends_a_job_of_mpich(rig: &Rig) {
    let dir = TestDir::new();
    (0..3).for_each(|round| assert_ne!(interrupt(&dir, rig, MPICH, round, "-KILL"), Some(0)));
    assert_resumes_to_the_undisturbed_result(&dir, rig);
}

fn a_signal_to_one_rank_stops_them_all(rig: &Rig) {
    let dir = TestDir::new();
    for round in 0..2 {
        assert_eq!(interrupt(&dir, rig, OPEN_MPI, round, "-USR1"), Some(75));
        assert_eq!(dir.json("disturbed/summary.json")["status"], "stopped");
    }
    assert_resumes_to_the_undisturbed_result(&dir, rig);
}

fn a_resume_waits_for_a_rank_that_is_ending(rig: &Rig) {
    let dir = TestDir::new();
    dir.run(rig, "melt", "run", &["fill.0.cells=[6, 6, 6]", "stage.0.steps=10"]).expect_status(0);
    let lock = fs::File::options().write(true).open(dir.path("run/.lock")).unwrap();
    lock.lock().unwrap();
    thread::scope(|scope| {
        let resume = scope.spawn(|| on_ranks(&dir, rig, 2, &["resume", "run"], &["stage.0.steps=20"]));
        thread::sleep(Duration::from_secs(2));
        lock.unlock().unwrap();
        resume.join().unwrap().expect_status(0);
    });
    assert_eq!(dir.json("run/summary.json")["steps"], 20);
}

#[track_caller]
fn assert_one_message(output: &ProgramOutput, phrase: &str) {
    assert_ne!(output.status, 0);
    assert_contains(&output.stderr, &[phrase]);
    assert_eq!(
        output.stderr.lines().filter(|line| line.starts_with("error:")).count(),
        1,
        "{}",
        output.stderr
    );
}

fn each_failure_gives_one_message(rig: &Rig) {
    let dir = TestDir::new();
    let run = |scene: &str, out: &str, overrides: &[&str]| {
        on_ranks(&dir, rig, 3, &["run", scene, "--out", out], overrides)
    };
    assert_one_message(&run("melt", "mistake", &["stage.0.stepz=1"]).expect_status(2), "stepz");
    assert_one_message(
        &run(
            "melt",
            "mistake",
            &["box.size=[9, 9, 9]", "fill=[{ positions = [[0, 1, 1], [5, 5, 5], [8.9, 1, 1]] }]"],
        )
        .expect_status(2),
        "particle 1 (A, from fill.0) and particle 3",
    );
    assert_one_message(&on_ranks(&dir, rig, 3, &["run", "melt", "--bogus"], &[]).expect_status(2), "--bogus");
    assert_one_message(&on_ranks(&dir, rig, 3, &["check", "water"], &[]).expect_status(2), "bonds");
    assert!(!dir.path("mistake").exists());

    let too_long = ["fill.0.cells=[8, 8, 8]", "stage.0.dt=0.06"];
    let alone = dir.run(rig, "melt", "alone", &too_long).expect_status(1).stderr;
    let cause = alone.lines().find(|line| line.starts_with("error:")).unwrap();
    assert_one_message(
        &run("melt", "atoms", &too_long).expect_status(1),
        cause.split(" is ").next().unwrap(),
    );
    assert_eq!(dir.json("atoms/summary.json")["status"], "failed");
    assert_eq!(dir.json("atoms/summary.json")["files"], dir.json("alone/summary.json")["files"]);
    let too_fast = ["fluid.spacing=0.1", "fluid.sound_speed=1", "fill.0.velocity=[-30, 0, 0]"];
    assert_one_message(&run("dam-break", "fluid", &too_fast).expect_status(1), "became unstable");
}

fn a_library_of_another_launcher_is_refused(_: &Rig) {
    let dir = TestDir::new();
    for (launcher, library, phrase) in [
        (MPICH, "libmpi.so.40", "another launcher"),
        (OPEN_MPI, "libmpich.so.12", "another MPI"),
        (OPEN_MPI, "libnone.so", "libnone.so"),
    ] {
        let mut command = launch(&dir, launcher, 3, &["run", "melt", "--out", "run"]);
        assert_one_message(&ProgramOutput::of(command.env("MENISCUS_MPI", library)), phrase);
        assert!(!dir.path("run").exists());
    }
    let doctor = |library: &str| {
        ProgramOutput::of(dir.program(&["doctor", "--backend", "cpu"]).env("MENISCUS_MPI", library)).stdout
    };
    assert_contains(&doctor("libmpich.so.12"), &["libmpich.so.12, with the interface of MPICH"]);
    assert_contains(&doctor("libnone.so"), &["no MPI library was found"]);
    let mut with_srun = dir.program(&["run", "melt", "--out", "run"]);
    assert_one_message(
        &ProgramOutput::of(with_srun.env("SLURM_STEP_NUM_TASKS", "4")),
        "srun has started 4 ranks",
    );
}
