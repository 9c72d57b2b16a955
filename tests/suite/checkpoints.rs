//! Runs that are stopped, resumed, lengthened and imported.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use meniscus_engine::Backend;
use meniscus_engine::internal::probe_gpu;

use crate::rig::{Rig, TestDir, assert_contains, assert_near};
use crate::{Test, named};

pub const TESTS: [Test; 6] = named![
    what_an_override_adds_keeps_its_place_through_a_resume,
    a_molecular_run_resumes_to_the_same_bytes,
    a_fluid_resumes_to_the_same_bytes,
    a_finished_run_is_lengthened,
    a_new_scene_starts_from_a_run,
    the_checkpoints_of_every_release_open,
];
pub const ON_UNIX: [Test; 1] = named![a_signal_leaves_a_checkpoint];
pub const ON_GPU: [Test; 1] = named![a_run_changes_its_back_end];

/// Overrides for `melt` that give it every kind of stage and most analyses.
pub const MOLECULES: [&str; 3] = [
    "fill.0.cells=[4, 4, 4]",
    "stage=[{ steps = 90, thermostat.langevin.temperature = [2, 1] }, { minimize = true }, \
     { steps = 300, thermostat.bussi.temperature = 1, analysis = { rdf.every = 7, diffusion.window = 30, pressure_tensor = true, \
     viscosity.window = 20, profile.every = 9, clusters = { every = 11, distance = 1.05 } } }, \
     { steps = 200, thermostat.nose_hoover.temperature = 1 }, { steps = 100 }]",
    "output={ every = 13, trajectory_every = 37, checkpoint_every = '2 ms' }",
];
pub const FLUID: [&str; 3] = [
    "fluid.spacing=0.12",
    "stage=[{ duration = 0.1 }, { steps = 60 }]",
    "output={ every = 0.007, trajectory_every = 0.03, checkpoint_every = '2 ms' }",
];

/// A run's files by name, without the parts that depend on wall-clock time.
fn results(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            files.extend(
                results(&entry.path()).into_iter().map(|(own, bytes)| (format!("{name}/{own}"), bytes)),
            );
        } else if name == "summary.json" {
            let mut summary: serde_json::Value =
                serde_json::from_slice(&fs::read(entry.path()).unwrap()).unwrap();
            summary["files"].as_array_mut().unwrap().retain(|name| name != "checkpoint.previous");
            summary
                .as_object_mut()
                .unwrap()
                .retain(|key, _| !["particle_steps_per_second", "peak_device_bytes"].contains(&key.as_str()));
            files.insert(name, summary.to_string().into());
        } else if !name.starts_with("checkpoint.")
            && !["report.html", ".lock", ".meniscus", "scene.toml"].contains(&name.as_str())
        {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

#[track_caller]
pub fn assert_same_results(dir: &TestDir, folders: [&str; 2]) {
    let [a, b] = folders.map(|folder| results(&dir.path(folder)));
    assert!(a.len() > 2 && a.keys().eq(b.keys()), "{:?} and {:?}", a.keys(), b.keys());
    for (name, own) in &a {
        let from = own.iter().zip(&b[name]).take_while(|(a, b)| a == b).count().saturating_sub(100);
        let show =
            |bytes: &[u8]| String::from_utf8_lossy(&bytes[from..bytes.len().min(from + 200)]).into_owned();
        assert!(*own == b[name], "{name} differs in {folders:?}:\n{}\n\n{}", show(own), show(&b[name]));
    }
}

pub fn launch(dir: &TestDir, arguments: &[&str]) -> Child {
    dir.program(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Waits until `is_true` holds, and returns false if the process ends first.
pub fn wait_until(child: &mut Child, is_true: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !is_true() {
        if child.try_wait().unwrap().is_some() {
            return false;
        }
        assert!(start.elapsed() < Duration::from_secs(300), "it hangs");
        std::thread::sleep(Duration::from_micros(300));
    }
    true
}

pub fn terminate(mut child: Child) -> Option<i32> {
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    child.wait().unwrap().code()
}

/// Kills and resumes a run after about each fifth of its rows, moves its folder, and compares the result with
/// an uninterrupted run.
pub fn assert_survives(rig: &Rig, scene: &str, overrides: &[&str]) {
    let dir = TestDir::new();
    dir.run(rig, scene, "whole", &[overrides, &["output.checkpoint_every='1 h'"]].concat()).expect_status(0);
    let length = |folder: &str| dir.path(folder).join("thermo.csv").metadata().map_or(0, |facts| facts.len());
    for fifth in 1..5 {
        let arguments = match fifth {
            1 => rig.command(&["run", scene, "--out", "cut"], overrides),
            _ => rig.command(&["resume", "cut"], &[]),
        };
        let mut child = launch(&dir, &arguments);
        wait_until(&mut child, || 5 * length("cut") >= fifth * length("whole"));
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    fs::rename(dir.path("cut"), dir.path("möved")).unwrap();
    dir.resume(rig, "möved", &[]).expect_status(0);
    assert_same_results(&dir, ["whole", "möved"]);
}

fn a_molecular_run_resumes_to_the_same_bytes(rig: &Rig) {
    for extension in ["xyz", "dump", "gsd", "xtc", "dcd", "pvd"] {
        assert_survives(
            rig,
            "melt",
            &[&MOLECULES[..], &[&format!("output.trajectory=t.{extension}")]].concat(),
        );
    }
}

fn a_fluid_resumes_to_the_same_bytes(rig: &Rig) {
    let short = [
        "stage=[{ steps = 150 }]",
        "output={ every = '7 steps', trajectory_every = '40 steps', checkpoint_every = '2 ms' }",
    ];
    assert_survives(rig, "dam-break", &FLUID);
    assert_survives(rig, "pool", &[short[0], short[1], "fluid.spacing=0.06"]);
    assert_survives(rig, "swirl-2d", &[short[0], short[1], "fluid.spacing=0.03"]);
    let drop =
        "script.events=[{ time = 0.1, drop = { shape = 'box', point = [0.2, 0.2, 0.6], radius = 0.1 } }]";
    assert_survives(rig, "toy-box", &["stage=[{ steps = 300 }]", short[1], "fluid.spacing=0.06", drop]);
    assert_survives(rig, "cloth", &[short[0], short[1], "fluid.spacing=0.05", "output.surface=true"]);
    assert_survives(rig, "moored-barge", &[short[0], short[1], "fluid.spacing=0.04"]);
    for scene in ["faucet", "sloshing", "water-wheel", "zero-gravity-drop"] {
        assert_survives(rig, scene, &short);
    }
}

fn a_finished_run_is_lengthened(rig: &Rig) {
    for (scene, base, longer, past) in [
        ("melt", MOLECULES, "stage.4.steps=177", "stage.0.steps"),
        ("dam-break", FLUID, "stage.1.steps=90", "stage.0.duration"),
    ] {
        let dir = TestDir::new();
        dir.run(rig, scene, "whole", &[&base[..], &[longer]].concat()).expect_status(0);
        dir.run(rig, scene, "parts", &base).expect_status(0);
        assert_contains(&dir.resume(rig, "parts", &[]).expect_status(0).stderr, &["complete already"]);
        assert_contains(
            &dir.resume(rig, "parts", &[&format!("{past}=5")]).expect_status(2).stderr,
            &[past, "[import]"],
        );
        dir.resume(rig, "parts", &[longer]).expect_status(0);
        assert_same_results(&dir, ["whole", "parts"]);
    }
}

fn a_new_scene_starts_from_a_run(rig: &Rig) {
    let (dir, heat) = (TestDir::new(), "stage=[{ steps = 50, thermostat.langevin.temperature = 1 }]");
    dir.run(rig, "melt", "first", &[MOLECULES[0], heat]).expect_status(0);
    let ends = ["seed=2", "seed=3"].map(|seed| {
        dir.run(rig, "melt", seed, &["fill=[]", "import.file=first", heat, seed]).expect_status(0);
        let (before, rows) =
            (dir.table("first/thermo.csv").pop().unwrap(), dir.table(&format!("{seed}/thermo.csv")));
        (3..5)
            .for_each(|column| assert_near("energy taken over", rows[0][column] / before[column], 1.0, 1e-5));
        rows[1][3]
    });
    assert_ne!(ends[0], ends[1]);

    let flat = [
        "fill.0.lattice=hexagonal",
        "fill.0.cells=[12, 8]",
        "box={ boundary.y = 'wall' }",
        "stage.0.steps=5",
    ];
    dir.run(rig, "melt", "flat", &flat).expect_status(0);
    let again = ["fill=[]", "import.file=flat", heat];
    assert_contains(&dir.run(rig, "melt", "again", &again[..]).expect_status(2).stderr, &["two dimensions"]);
    let domain = "box={ dimensions = 2, boundary.y = 'wall' }";
    dir.run(rig, "melt", "again", &[&again[..], &[domain]].concat()).expect_status(0);

    dir.run(rig, "dam-break", "wet", &FLUID).expect_status(0);
    dir.run(rig, "dam-break", "later", &[&FLUID[..], &["fill=[]", "import.file=wet"]].concat())
        .expect_status(0);
    let column = dir.read("wet/thermo.csv").split(',').position(|name| name == "kinetic").unwrap();
    let (before, after) =
        (dir.table("wet/thermo.csv").pop().unwrap()[column], dir.table("later/thermo.csv")[0][column]);
    assert_near("a fluid's kinetic energy taken over", after / before, 1.0, 1e-5);
}

/// Each stored folder holds a run of 40 steps. Its `later.csv` is the `thermo.csv` of the same run at 60.
fn the_checkpoints_of_every_release_open(rig: &Rig) {
    macro_rules! stored {
        ($folder:literal $(, $more:literal)*) => { stored!($folder: "checkpoint.latest", "scene.toml", "thermo.csv", "summary.json", "later.csv" $(, $more)*) };
        ($folder:literal: $($name:literal),*) => { &[$(($name, &include_bytes!(concat!("../data/checkpoints/", $folder, "/", $name))[..])),*][..] };
    }
    let resumed = |files: &[(&str, &[u8])]| {
        let dir = TestDir::new();
        files.iter().for_each(|(name, bytes)| drop(dir.write(&format!("run/{name}"), bytes)));
        assert_contains(&dir.resume(rig, "run", &["stage.0.steps=60"]).expect_status(0).stderr, &["step 40"]);
        dir
    };
    for files in rig.runnable([stored!("1-molecules")], [stored!("1-water")]) {
        assert_rows_agree(&resumed(files), ["run/thermo.csv", "run/later.csv"]);
    }

    // The fluid's state must be whole, but it goes on under other pair forces than those of 0.1.0. They change
    // its splashing at once, and its budgets only slowly.
    let dir = resumed(stored!("1-fluid", "gauges.csv"));
    let [own, old] = ["run/thermo.csv", "run/later.csv"].map(|table| dir.table(table));
    assert_eq!(own.len(), 7);
    for (column, name) in dir.read("run/later.csv").lines().next().unwrap().split(',').enumerate() {
        // The velocities at the checkpoint's step include half a kick.
        let (at_checkpoint, later) = match name {
            "kinetic" | "max_speed" => (2e-3, None),
            "elastic" => (1e-6, None),
            "potential" | "work" => (1e-6, Some(1e-2)),
            _ => (1e-6, Some(1e-6)),
        };
        for (row, share) in [(4, Some(at_checkpoint)), (6, later)] {
            let Some(share) = share else { continue };
            assert_near(name, own[row][column], old[row][column], share * old[row][column].abs().max(1e-3));
        }
    }
    let block = |row: usize| dir.table("run/gauges.csv")[row][3];
    assert_near("the block's height at the checkpoint", block(4), 0.125_200_801, 1e-8);
}

/// The tables must agree to a thousandth of each column's largest value.
fn assert_rows_agree(dir: &TestDir, tables: [&str; 2]) {
    let [own, other] = tables.map(|table| dir.table(table));
    assert!(own.len() == other.len() && own.len() > 2);
    for column in 0..other[0].len() {
        let scale = other.iter().map(|row| row[column].abs()).fold(1e-3, f64::max);
        own.iter()
            .zip(&other)
            .for_each(|(a, b)| assert_near(&format!("column {column}"), a[column], b[column], 1e-3 * scale));
    }
}

fn a_run_changes_its_back_end(rig: &Rig) {
    for (scene, size) in [("melt", MOLECULES[0]), ("dam-break", FLUID[0])] {
        // The two GPU back ends also trade a run, where there are both.
        let other_gpu = (rig.backend == Backend::Wgpu && probe_gpu().is_ok()).then_some(&Rig::CUDA);
        for (first, second) in
            [&Rig::CPU].into_iter().chain(other_gpu).flat_map(|other| [(rig, other), (other, rig)])
        {
            let (dir, base) =
                (TestDir::new(), [size, "stage=[{ steps = 60 }]", "output={ every = '10 steps' }"]);
            dir.run(first, scene, "whole", &base).expect_status(0);
            dir.run(first, scene, "parts", &[&base[..], &["stage.0.steps=30"]].concat()).expect_status(0);
            dir.resume(second, "parts", &["stage.0.steps=60"]).expect_status(0);
            assert_eq!(dir.json("parts/summary.json")["backend"], second.backend.name());
            assert_rows_agree(&dir, ["parts/thermo.csv", "whole/thermo.csv"]);
        }
    }
}

fn a_signal_leaves_a_checkpoint(rig: &Rig) {
    let (dir, endless) = (TestDir::new(), [MOLECULES[0], "stage.0.steps=1000000000"]);
    let mut child = launch(&dir, &rig.command(&["run", "melt", "--out", "cut"], &endless));
    assert!(
        wait_until(&mut child, || fs::read(dir.path("cut/thermo.csv")).is_ok_and(|rows| rows.len() > 500))
    );
    let intruders = [dir.resume(rig, "cut", &[]), dir.meniscus(&["run", "melt", "--out", "cut", "--force"])];
    assert_eq!(terminate(child), Some(75));
    intruders
        .into_iter()
        .for_each(|reply| assert_contains(&reply.expect_status(2).stderr, &["another process"]));

    let summary = dir.json("cut/summary.json");
    let end = format!("stage.0.steps={}", summary["steps"].as_u64().unwrap() + 150);
    assert_eq!(summary["status"], "stopped");
    dir.resume(rig, "cut", &[&end]).expect_status(0);
    dir.run(rig, "melt", "whole", &[MOLECULES[0], &end]).expect_status(0);
    assert_same_results(&dir, ["whole", "cut"]);
}

/// Species and gauges are numbered in the order of the scene. Version 0.1.0 stored an added one before those that
/// have a header, which the edit below imitates.
fn what_an_override_adds_keeps_its_place_through_a_resume(rig: &Rig) {
    let atoms = "units = 'reduced'\nfill = [{ species = { A = 3, B = 1 }, lattice = 'fcc', density = 0.8, \
                 cells = [4, 4, 4], temperature = 1 }]\npair.lennard_jones.cutoff = 2.5\n";
    let fluid = "box.size = [1, 1]\nfluid.spacing = 0.1\nfill = [{ region.box = { min = [0, 0], max = [1, 0.5] } }]\n";
    for (start, table, first, added, file) in [
        (atoms, "species", "sigma = 1\nepsilon = 1", "{ sigma = 0.9, epsilon = 2, mass = 3 }", "thermo.csv"),
        (fluid, "gauge", "height = 0.5", "{ pressure = [0.5, 0.2] }", "gauges.csv"),
    ] {
        let dir = TestDir::new();
        let start = format!("stage = [{{ steps = 20 }}]\noutput.every = 10\nseed = 1\n{start}");
        dir.write("in.toml", format!("{start}[{table}.A]\n{first}\n"));
        let add = format!("{table}.B={added}");
        dir.run(rig, "in.toml", "whole", &[&add, "stage.0.steps=40"]).expect_status(0);
        for name in ["new", "old"] {
            dir.run(rig, "in.toml", name, &[&add]).expect_status(0);
        }
        dir.write("old/scene.toml", format!("{start}[{table}]\nB = {added}\n[{table}.A]\n{first}\n"));
        dir.run(rig, "new/scene.toml", "again", &["stage.0.steps=40"]).expect_status(0);
        for name in ["new", "old"] {
            dir.meniscus(&["resume", name, "--set", "stage.0.steps=40"]).expect_status(0);
        }
        // A fluid's last steps are shortened only to end on a time, so its rows agree too.
        for name in ["again", "new", "old"] {
            assert_eq!(dir.read(&format!("{name}/{file}")), dir.read(&format!("whole/{file}")), "{name}");
        }
    }
}
