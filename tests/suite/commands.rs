//! The program: its commands, its exit statuses, and what a run leaves in its folder.

use meniscus_engine::internal::{BUILTINS, LARGEST_BUILTIN, probe_gpu};
use meniscus_engine::{Backend, Simulation};

use crate::rig::{Rig, TestDir, assert_contains, assert_near, scene};
use crate::{Test, named};

pub const RUNS: [Test; 8] = named![
    the_closing_lines_account_for_the_wall_time,
    frames_written_side_by_side_are_the_same_and_in_order,
    profiling_times_each_phase_and_changes_no_result,
    a_run_writes_its_folder,
    a_folder_reruns_on_its_own,
    rows_fall_on_the_first_step_after_each_interval,
    every_builtin_scene_starts_cleanly,
    zero_particles_and_one_particle_run,
];
pub const TESTS: [Test; 6] = named![
    check_estimates_a_huge_scene,
    an_earlier_run_is_replaced_only_by_force,
    the_choice_of_backend_is_explained,
    scenes_lists_and_prints,
    check_counts_without_writing,
    overrides_add_keys_and_take_bare_text,
];

const SMALL: [&str; 2] = ["fill.0.cells=[4, 4, 4]", "stage.0.steps=250"];

fn a_run_writes_its_folder(rig: &Rig) {
    let dir = TestDir::new();
    let title = "=1+1, \"quoted\" <b>";
    let reply = dir
        .run(
            rig,
            "melt",
            "a/b",
            &[SMALL[0], SMALL[1], &format!("title={title}"), "output.trajectory_every=125"],
        )
        .expect_status(0);
    assert_contains(&reply.stdout, &["250 steps", "Results are in a/b"]);
    assert_contains(&reply.stderr, &["256 particles", "step 250 of 250", "particle-steps/s", "left"]);
    assert!(!reply.stderr.contains(['\r', '\x1b']));

    assert!(dir.read("a/b/thermo.csv").starts_with("step,time,temperature,kinetic,potential,total,pressure"));
    let rows = dir.table("a/b/thermo.csv");
    assert_eq!(
        rows.iter().map(|row| (row[0], row[1])).collect::<Vec<_>>(),
        [(0.0, 0.0), (100.0, 0.5), (200.0, 1.0), (250.0, 1.25)]
    );
    assert_near("kinetic energy", rows[0][3], 1.44 * 765.0 / 2.0, 1e-4);
    assert_near("total", rows[3][5], rows[3][3] + rows[3][4], 1e-7);

    let summary = dir.json("a/b/summary.json");
    for (key, value) in
        [("status", "completed"), ("backend", rig.backend.name()), ("units", "reduced"), ("title", title)]
    {
        assert_eq!(summary[key], value);
    }
    for (key, value) in [("seed", 1), ("particles", 256), ("steps", 250), ("degrees_of_freedom", 765)] {
        assert_eq!(summary[key], value);
    }
    assert!(
        summary["device"].is_string()
            && summary["version"].is_string()
            && summary["particle_steps_per_second"].as_f64() > Some(0.0)
    );
    assert_eq!(summary["peak_device_bytes"].as_u64() > Some(0), rig.backend != Backend::Cpu);
    let mean = summary["averages"][0]["temperature"]["mean"].as_f64().unwrap();
    assert_near("mean temperature", mean, rows[1..].iter().map(|row| row[2]).sum::<f64>() / 3.0, 1e-10);

    let (trajectory, last) = (dir.read("a/b/trajectory.xyz"), dir.read("a/b/final.xyz"));
    assert!(
        trajectory.lines().count() == 3 * 258
            && trajectory.ends_with(&last)
            && trajectory.contains("Step=125 ")
    );
}

fn a_folder_reruns_on_its_own(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("work/in.data", include_str!("../data/three-atoms.data"));
    dir.write("work/scene.toml", "# a remark\nimport.file = 'in.data'\n[pair.yukawa]\na = '1 eV Å'\nkappa = '1 nm^-1'\ncutoff = '9 Å'\n");
    let reply = dir.run(
        rig,
        "work/scene.toml",
        "first",
        &["stage.0.steps=300", "stage.0.dt=2 fs", "stage.0.thermostat.langevin.temperature=300 K"],
    );
    reply.expect_status(0);
    assert_contains(&dir.read("first/scene.toml"), &["# a remark", "seed = 0", "2 fs"]);
    std::fs::remove_dir_all(dir.path("work")).unwrap();
    std::fs::rename(dir.path("first"), dir.path("moved")).unwrap();
    dir.run(rig, "moved/scene.toml", "second", &[]).expect_status(0);
    for file in ["thermo.csv", "final.xyz", "scene.toml"] {
        assert_eq!(dir.read(&format!("moved/{file}")), dir.read(&format!("second/{file}")), "{file}");
    }
}

fn rows_fall_on_the_first_step_after_each_interval(rig: &Rig) {
    let dir = TestDir::new();
    let stages =
        "stage=[{ steps = 10, dt = '3 fs' }, { steps = 0 }, { duration = '0.045 ps', dt = '10 fs' }]";
    dir.run(rig, "argon", "out", &[stages, "output={ every = '10 fs' }"]).expect_status(0);
    let rows: Vec<_> = dir.table("out/thermo.csv").iter().map(|row| (row[0], row[1], row[7])).collect();
    let later =
        [(11.0, 0.04, 2.0), (12.0, 0.05, 2.0), (13.0, 0.06, 2.0), (14.0, 0.07, 2.0), (15.0, 0.08, 2.0)];
    assert_eq!(
        rows,
        [&[(0.0, 0.0, 0.0), (4.0, 0.012, 0.0), (7.0, 0.021, 0.0), (10.0, 0.03, 0.0)][..], &later].concat()
    );
}

fn profiling_times_each_phase_and_changes_no_result(rig: &Rig) {
    for (name, size) in [("melt", SMALL[0]), ("dam-break", "fluid.spacing=0.1")] {
        let dir = TestDir::new();
        let stage = "stage=[{ steps = 100 }]";
        dir.run(rig, name, "plain", &[size, stage]).expect_status(0);
        let flags = ["--backend", rig.backend.name(), "--set", size, "--set", stage, "--profile"];
        let reply = dir.meniscus(&[&["run", name, "--out", "timed"][..], &flags].concat()).expect_status(0);
        assert_contains(&reply.stdout, &["A step took", "forces", "neighbor lists", "sorting", "measuring"]);
        assert_eq!(dir.read("plain/thermo.csv"), dir.read("timed/thermo.csv"));
        assert!(dir.json("plain/summary.json").get("profile").is_none());
        assert!(dir.json("timed/summary.json")["profile"]["forces"].as_f64() > Some(0.0));
    }
}

fn every_builtin_scene_starts_cleanly(rig: &Rig) {
    const SMALL_DROP: [&str; 3] = [
        "box={ origin = [-20, -20, -20], size = [40, 40, 40], boundary = 'periodic' }",
        "fill.0.region.sphere.radius=10",
        "fill.1.region.minus.sphere.radius=11",
    ];
    for (name, _) in BUILTINS {
        let overrides: &[&str] = if name == LARGEST_BUILTIN { &SMALL_DROP } else { &[] };
        let mut simulation = match Simulation::new(&scene(name, overrides), &rig.options()) {
            Err(error)
                if !rig.has_molecules() && error.to_string().contains("atoms with pair potentials") =>
            {
                continue;
            }
            started => started.unwrap(),
        };
        assert_eq!(simulation.advance(100).unwrap(), 100);
        assert!(simulation.measure().unwrap().kinetic() > 0.0, "{name}");
        let is_expected = |warning: &String| {
            warning.contains("skipped") || warning.contains("leave free") || warning.contains("[sweep]")
        };
        assert!(simulation.take_warnings().iter().all(is_expected), "{name}");
    }
}

fn zero_particles_and_one_particle_run(rig: &Rig) {
    for count in [0, 1] {
        let dir = TestDir::new();
        let stages = ["langevin", "bussi", "nose_hoover"]
            .map(|name| format!("{{ steps = 50, thermostat.{name}.temperature = 1 }}"));
        dir.run(
            rig,
            "condensation",
            "out",
            &[
                &format!("fill.0.count={count}"),
                &format!("stage=[{{ minimize = true }}, {}]", stages.join(", ")),
            ],
        )
        .expect_status(0);
        // One free particle has no temperature, except under the Langevin thermostat of stage 1.
        for mut row in dir.table("out/thermo.csv") {
            let has_temperature = count > 0 && row[7] == 1.0;
            assert_eq!(row.remove(2).is_finite(), has_temperature);
            assert!(row.iter().all(|cell| cell.is_finite()));
        }
        assert_eq!(dir.read("out/final.xyz").lines().count(), 2 + count);
    }
}

fn an_earlier_run_is_replaced_only_by_force(rig: &Rig) {
    let dir = TestDir::new();
    dir.run(rig, "melt", "out", &[SMALL[0], SMALL[1], "output.trajectory=true"]).expect_status(0);
    dir.write("out/notes.txt", "mine");
    let before = dir.read("out/thermo.csv");
    assert_contains(
        &dir.run(rig, "melt", "out", &SMALL).expect_status(2).stderr,
        &["out already has files", "--force"],
    );
    dir.meniscus(&["run", "melt", "--out", "out", "--force", "--set", "stage.0.steps=-1"]).expect_status(2);
    assert_eq!(dir.read("out/thermo.csv"), before);

    dir.meniscus(&[
        "run",
        "melt",
        "--out",
        "out",
        "--force",
        "--set",
        "fill=[]",
        "--set",
        "import.file=out/final.xyz",
        "--set",
        "stage.0.steps=0",
    ])
    .expect_status(0);
    assert_eq!((dir.table("out/thermo.csv").len(), dir.read("out/notes.txt").as_str()), (1, "mine"));
    assert!(
        dir.read("out/inputs/final.xyz").contains("Step=250") && !dir.path("out/trajectory.xyz").exists()
    );

    for folder in ["runs/melt", "runs/melt-2"] {
        dir.meniscus(&["run", "melt", "--set", SMALL[0], "--set", "stage.0.steps=1"]).expect_status(0);
        assert_eq!(dir.json(&format!("{folder}/summary.json"))["steps"], 1);
    }
}

fn the_choice_of_backend_is_explained(_: &Rig) {
    let dir = TestDir::new();
    let gpu = probe_gpu();
    assert_contains(
        &dir.meniscus(&["run", "melt", "--set", SMALL[0]]).expect_status(0).stderr,
        &["on cpu (", "because the run is too short"],
    );
    let auto = dir.meniscus(&["check", "droplet"]).expect_status(0);
    let forced = dir.run(&Rig::CUDA, "melt", "forced", &SMALL);
    match gpu {
        Ok(name) => assert_contains(
            &(auto.stdout + &forced.expect_status(0).stderr),
            &[&format!("cuda ({name}), because"), "256 particles on cuda"],
        ),
        Err(cause) => {
            assert!(
                auto.stdout.contains(&format!("because {cause}")) || auto.stdout.contains("back end   wgpu")
            );
            assert_contains(&forced.expect_status(2).stderr, &[&format!("cannot use CUDA: {cause}")]);
            assert!(!dir.path("forced").exists());
        }
    }
}

fn scenes_lists_and_prints(_: &Rig) {
    let dir = TestDir::new();
    let list = dir.meniscus(&["scenes"]).expect_status(0).stdout;
    let names: Vec<_> = list.lines().map(|line| line.split_once("  ").unwrap().0).collect();
    assert_eq!(
        names,
        [
            "droplet",
            "melt",
            "argon",
            "condensation",
            "wetting",
            "drop-collision",
            "crystal-2d",
            "giant-droplet",
            "water",
            "water-droplet",
            "salt-dissolving",
            "peptide",
            "polymer-melt",
            "nanowire",
            "indentation",
            "pool",
            "swirl-2d",
            "dam-break",
            "sloshing",
            "wave-tank",
            "moored-barge",
            "toy-box",
            "water-wheel",
            "cloth",
            "faucet",
            "weir",
            "vortex-street",
            "capillary",
            "zero-gravity-drop",
            "coexistence",
            "melting-point",
            "equation-of-state",
            "dam-break-convergence"
        ]
    );
    for (name, text) in BUILTINS {
        assert_eq!(dir.meniscus(&["scenes", name]).expect_status(0).stdout, text);
    }
    assert_contains(
        &dir.meniscus(&["scenes", "dorplet"]).expect_status(2).stderr,
        &["did you mean `droplet`?"],
    );
    assert_contains(&dir.meniscus(&["run", "dorplet"]).expect_status(2).stderr, &["did you mean `droplet`?"]);
}

fn check_counts_without_writing(_: &Rig) {
    let dir = TestDir::new();
    assert_contains(
        &dir.meniscus(&["check", "melt"]).expect_status(0).stdout,
        &["particles  32,000", "steps      1,000", " MB"],
    );
    assert_eq!(std::fs::read_dir(dir.path("")).unwrap().count(), 0);
}

fn overrides_add_keys_and_take_bare_text(_: &Rig) {
    let text = scene(
        "argon",
        &[
            "stage.1.duration=2 ps",
            "stage.2.steps=7",
            "fill.0.cells.2=9",
            "species.\"Kr+\".mass=84 u",
            "title=1979-05-27",
        ],
    )
    .to_string();
    let table: toml::Table = text.parse().unwrap();
    assert_eq!(
        (table["stage"][1]["duration"].as_str(), table["stage"][2]["steps"].as_integer()),
        (Some("2 ps"), Some(7))
    );
    assert_eq!(
        (table["fill"][0]["cells"][2].as_integer(), table["species"]["Kr+"]["mass"].as_str()),
        (Some(9), Some("84 u"))
    );
    assert_eq!(table["title"].as_str(), Some("1979-05-27"));
    assert_contains(&text, &["# 864 atoms"]);
}

fn check_estimates_a_huge_scene(_: &Rig) {
    let overrides = ["--set", "fill.0.cells=[150, 150, 150]"];
    let output = TestDir::new().meniscus(&[&["check", "melt"][..], &overrides].concat());
    assert_contains(&output.expect_status(0).stdout, &["too many to place", "particles  about 13,500,000"]);
}

fn the_closing_lines_account_for_the_wall_time(rig: &Rig) {
    let dir = TestDir::new();
    let numbers = |text: &str, start: &str| -> Vec<f64> {
        let line = text.lines().find(|line| line.starts_with(start)).unwrap();
        line.split(' ').filter_map(|word| word.replace(',', "").parse().ok()).collect()
    };
    let first = dir.run(rig, "melt", "out", &SMALL).expect_status(0).stdout;
    let extended = dir.resume(rig, "out", &["stage.0.steps=400"]).expect_status(0).stdout;
    for (text, expected_steps) in [(first, 250.0), (extended, 150.0)] {
        let [steps, wall, speed] = numbers(&text, "Ran ")[..] else { panic!("{text}") };
        let [setup, stepping, _, output] = numbers(&text, "Set-up took ")[..] else { panic!("{text}") };
        assert_eq!(steps, expected_steps);
        // Each figure has three digits.
        assert_near("speed by the wall clock", speed * 1e6 * wall / (256.0 * steps), 1.0, 0.011);
        assert_near("sum of the parts", (stepping + setup + output) / wall, 1.0, 0.011);
    }
    let stages = "stage=[{ minimize = true, steps = 20 }, { steps = 30 }]";
    let text = dir.run(rig, "droplet", "minimized", &[stages]).expect_status(0).stdout;
    let [_, _, stepping, speed, _] = numbers(&text, "Set-up took ")[..] else { panic!("{text}") };
    let atoms = dir.json("minimized/summary.json")["particles"].as_f64().unwrap();
    assert_near("speed without the minimization", speed * 1e6 * stepping / (atoms * 30.0), 1.0, 0.011);
}

/// With more threads, more frames are in flight. The system is large enough for a GPU to download them later.
fn frames_written_side_by_side_are_the_same_and_in_order(rig: &Rig) {
    let dir = TestDir::new();
    for format in ["xtc", "dcd", "gsd", "xyz"] {
        let name = format!("frames.{format}");
        let output = format!(
            "output={{ trajectory = '{name}', trajectory_every = 1, final = false, checkpoint = false }}"
        );
        let [alone, together] = ["1", "6"].map(|threads| {
            let out = format!("{format}-{threads}");
            let flags = ["run", "melt", "--out", &out, "--backend", rig.backend.name(), "--threads", threads];
            let overrides =
                ["--set", "fill.0.cells=[12, 12, 12]", "--set", "stage.0.steps=12", "--set", &output];
            dir.meniscus(&[&flags[..], &overrides].concat()).expect_status(0);
            std::fs::read(dir.path(&out).join(&name)).unwrap()
        });
        assert!(alone.len() > 13 * 6912 * 3 && alone == together, "{format}");
    }
}
