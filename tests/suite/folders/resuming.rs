//! Resuming runs that were edited, that failed, that gave warnings, or that received a signal.

use std::fs;
use std::process::{Child, Command, Stdio};

use super::{
    POTENTIAL, SWEEP, USER_TEXT, column, contents, dir_with_scene, doubled_potential, refused, sweep,
};
use crate::checkpoints::wait_until;
use crate::rig::{ProgramOutput, Rig, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 5] = named![
    an_edited_summary_is_kept_but_not_used,
    a_changed_input_or_output_is_refused,
    a_sweep_runs_an_altered_point_again,
    warnings_survive_a_resume_and_reach_the_sweep,
    a_run_that_fails_at_step_0_has_its_tables,
];
pub const ON_UNIX: [Test; 3] =
    named![the_advice_for_a_lost_file_works, each_signal_leaves_a_checkpoint, a_sweep_survives_a_hangup];

const TABLE: &str = "pair={ table.file = 'a.dat' }";
const LONGER: &str = "stage.0.steps=60";
const ENDLESS: &str = "stage.0.steps=1000000000";

fn a_changed_input_or_output_is_refused(rig: &Rig) {
    let dir = dir_with_scene();
    dir.write("a.dat", POTENTIAL);
    dir.run(rig, "s.toml", "out", &[TABLE, "output.trajectory=true"]).expect_status(0);
    let changes = [
        ("inputs/a.dat", doubled_potential()),
        ("thermo.csv", dir.read("out/thermo.csv") + USER_TEXT),
        ("trajectory.xyz", dir.read("out/trajectory.xyz").replace("Step=10 ", "Step=11 ")),
        ("final.xyz", USER_TEXT.into()),
    ];
    for (name, changed) in changes {
        let path = format!("out/{name}");
        let original = dir.read(&path);
        dir.write(&path, changed);
        assert_contains(&refused(&dir, || dir.resume(rig, "out", &[LONGER])), &[name]);
        dir.write(&path, original);
    }
    dir.resume(rig, "out", &[LONGER]).expect_status(0);
}

fn the_advice_for_a_lost_file_works(rig: &Rig) {
    let dir = dir_with_scene();
    dir.run(rig, "s.toml", "it's", &["output.trajectory=true"]).expect_status(0);
    fs::rename(dir.path("it's/trajectory.xyz"), dir.path("it's/trajectory.xyz.gz")).unwrap();
    let message = refused(&dir, || dir.resume(rig, "it's", &[LONGER]));
    assert!(!message.contains("remove"), "{message}");
    let before = contents(&dir.path("it's"));
    let advice = format!("\"$0\" run {}", message.split_once("meniscus run ").unwrap().1);
    let program = dir.program(&[]).get_program().to_owned();
    ProgramOutput::of(Command::new("sh").args(["-c", &advice]).arg(program).current_dir(dir.path("")))
        .expect_status(0);
    assert!(before == contents(&dir.path("it's")));
    let last = dir.table("it's/thermo.csv").pop().unwrap();
    assert_near("energy taken over", dir.table("runs/scene/thermo.csv")[0][5] / last[5], 1.0, 1e-5);
}

fn a_sweep_runs_an_altered_point_again(rig: &Rig) {
    let dir = dir_with_scene();
    dir.write("a.dat", POTENTIAL);
    sweep(&dir, rig, "out", &[SWEEP, TABLE]).expect_status(0);
    let temperatures = column(&dir, "out/sweep.csv", "temperature");
    let folders: Vec<_> =
        column(&dir, "out/sweep.csv", "folder").iter().map(|name| format!("out/{name}")).collect();
    dir.resume(rig, &folders[0], &["stage.1={ steps = 50, thermostat.bussi.temperature = 5 }"])
        .expect_status(0);
    dir.write(&format!("{}/inputs/a.dat", folders[1]), doubled_potential());
    let altered = contents(&dir.path(&folders[0]));

    assert_contains(
        &sweep(&dir, rig, "out", &[SWEEP, TABLE]).expect_status(0).stderr,
        &["2 runs to do", "`stage.1.steps`", "`pair.table.file`"],
    );
    assert_eq!(column(&dir, "out/sweep.csv", "temperature"), temperatures);
    assert!(altered == contents(&dir.path(&folders[0])));
    assert!(!sweep(&dir, rig, "out", &[SWEEP, TABLE]).expect_status(0).stderr.contains("to do"));
}

fn an_edited_summary_is_kept_but_not_used(rig: &Rig) {
    let dir = dir_with_scene();
    sweep(&dir, rig, "out", &[SWEEP]).expect_status(0);
    let temperatures = column(&dir, "out/sweep.csv", "temperature");
    let run = format!("out/{}", column(&dir, "out/sweep.csv", "folder")[0]);
    let mut summary = dir.json(&format!("{run}/summary.json"));
    summary["averages"][0]["temperature"]["mean"] = 99.into();
    dir.write(&format!("{run}/summary.json"), format!("{summary:#}"));

    assert_contains(
        &refused(&dir, || dir.resume(rig, &run, &["stage.0.steps=50"])),
        &["summary.json is in the way"],
    );
    assert_contains(
        &sweep(&dir, rig, "out", &[SWEEP]).expect_status(0).stderr,
        &["1 run to do", "has been edited"],
    );
    assert_eq!(column(&dir, "out/sweep.csv", "temperature"), temperatures);
    assert_eq!(dir.json(&format!("{run}/summary.json")), summary);
}

fn warnings_survive_a_resume_and_reach_the_sweep(rig: &Rig) {
    let dir = dir_with_scene();
    let stages = "stage=[{ minimize.tolerance = 0, steps = 1 }, { steps = 10, analysis.rdf.every = 30 }]";
    let [unconverged, unsampled] = ["stage.0 ended after 1 step", "too short for a sample"];
    dir.run(rig, "s.toml", "run", &[stages]).expect_status(0);
    assert_contains(&dir.json("run/summary.json")["warnings"].to_string(), &[unconverged, unsampled]);
    assert_contains(&dir.read("run/report.html"), &[unconverged, unsampled]);
    // The longer stage has its sample, so only the first warning still holds.
    dir.resume(rig, "run", &["stage.1.steps=40"]).expect_status(0);
    let warnings = dir.json("run/summary.json")["warnings"].to_string();
    assert!(warnings.matches(unconverged).count() == 1 && !warnings.contains(unsampled), "{warnings}");

    for _ in ["run", "taken up"] {
        let said = sweep(&dir, rig, "out", &[SWEEP, stages]).expect_status(0).stderr;
        for text in
            column(&dir, "out/sweep.csv", "warnings").into_iter().chain([said, dir.read("out/report.html")])
        {
            assert_contains(&text, &[unconverged, unsampled]);
        }
    }
}

fn a_run_that_fails_at_step_0_has_its_tables(rig: &Rig) {
    let dir = dir_with_scene();
    dir.run(rig, "s.toml", "good", &[]).expect_status(0);
    dir.run(rig, "s.toml", "bad", &["fill.0.temperature=1e12"]).expect_status(1);
    let summary = dir.json("bad/summary.json");
    assert!(summary["status"] == "failed" && summary["steps"] == 0);
    assert_eq!(dir.read("bad/thermo.csv").lines().next(), dir.read("good/thermo.csv").lines().next());
    assert_contains(&dir.read("bad/report.html"), &["blew up at step 0"]);
}

/// `target` is a process id, or with a minus sign a process group.
fn send(signal: &str, target: &str) {
    ProgramOutput::of(Command::new("sh").args(["-c", &format!("kill -s {signal} -- {target}")]))
        .expect_status(0);
}

fn wait_for_rows(child: &mut Child, dir: &TestDir, folder: &str, bytes: usize) -> usize {
    let rows = || {
        let runs =
            fs::read_dir(dir.path(folder).join("runs")).into_iter().flatten().map(|run| run.unwrap().path());
        let lengths = runs.chain([dir.path(folder)]).filter_map(|run| run.join("thermo.csv").metadata().ok());
        lengths.map(|table| table.len() as usize).sum::<usize>()
    };
    assert!(wait_until(child, || rows() > bytes));
    rows()
}

fn each_signal_leaves_a_checkpoint(rig: &Rig) {
    let dir = dir_with_scene();
    for signal in ["HUP", "USR1", "XCPU"] {
        let mut child =
            launch_with_default_signals(&dir, &rig.command(&["run", "s.toml", "--out", signal], &[ENDLESS]));
        wait_for_rows(&mut child, &dir, signal, 200);
        send(signal, &child.id().to_string());
        assert_eq!(child.wait().unwrap().code(), Some(75), "{signal}");
        let steps = dir.json(&format!("{signal}/summary.json"))["steps"].as_u64().unwrap();
        assert_contains(
            &dir.resume(rig, signal, &[&format!("stage.0.steps={}", steps + 1)]).expect_status(0).stderr,
            &["Resuming from"],
        );
    }
}

/// The tests may themselves run under `nohup`, and the program would then inherit an ignored SIGHUP.
fn launch_with_default_signals(dir: &TestDir, arguments: &[&str]) -> Child {
    let mut command = dir.program(arguments);
    #[cfg(unix)]
    {
        use std::os::unix::process::CommandExt;
        let reset = || {
            // SAFETY: this changes only how the new process takes the signal.
            unsafe { libc::signal(libc::SIGHUP, libc::SIG_DFL) };
            Ok(())
        };
        // SAFETY: `signal` may be called between fork and exec.
        unsafe { command.process_group(0).pre_exec(reset) };
    }
    // With its reading end closed, every write to the pipe fails, as one to a closed terminal does.
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    child.stderr.take();
    child
}

fn a_sweep_survives_a_hangup(rig: &Rig) {
    let dir = dir_with_scene();
    let command = |out| rig.command(&["sweep", "s.toml", "--out", out, "--jobs", "1"], &[SWEEP, ENDLESS]);
    let mut child = launch_with_default_signals(&dir, &command("closed"));
    wait_for_rows(&mut child, &dir, "closed", 200);
    send("HUP", &format!("-{}", child.id()));
    assert_eq!(child.wait().unwrap().code(), Some(75));
    assert_eq!(column(&dir, "closed/sweep.csv", "status"), ["stopped", "waiting"]);
    let first = &column(&dir, "closed/sweep.csv", "folder")[0];
    assert!(dir.path("closed").join(first).join("checkpoint.latest").is_file());

    let mut nohup = Command::new("nohup");
    nohup.arg(dir.program(&[]).get_program()).args(command("nohup")).current_dir(dir.path(""));
    let mut child = nohup.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let bytes = wait_for_rows(&mut child, &dir, "nohup", 200);
    send("HUP", &child.id().to_string());
    wait_for_rows(&mut child, &dir, "nohup", bytes + 100_000);
    send("USR1", &child.id().to_string());
    assert_eq!(child.wait().unwrap().code(), Some(75));
}
