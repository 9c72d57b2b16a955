//! Several ranks give what one gives. The ranks are threads here, so everything but MPI itself is tested.

use std::path::Path;

use meniscus_engine::internal::analyses;
use meniscus_engine::{Command, Frame, Observables, Scene, Simulation};

use super::{ATOMS, Case, FLUIDS, assert_agree};
use crate::rig::{Rig, TestDir, assert_contains, assert_near, melt, rows, scene};
use crate::{Test, named};

pub const TESTS: [Test; 6] = named![
    atoms_agree_with_a_single_rank,
    fluids_agree_with_a_single_rank,
    commands_agree_with_a_single_rank,
    a_drop_that_leaves_its_subdomains_is_rebalanced,
    measuring_changes_no_bit,
    ranks_may_outnumber_the_atoms,
];
pub const ONCE: [Test; 3] = named![
    what_needs_a_single_rank_is_refused_by_name,
    check_counts_the_gpus,
    the_slurm_script_starts_and_resumes
];

pub(super) fn start(rig: &Rig, scene: &Scene, ranks: usize) -> Simulation {
    Simulation::new(scene, &rig.options().ranks_in_threads(ranks)).unwrap_or_else(|error| panic!("{error}"))
}

pub(super) fn assert_frames_agree(what: &str, found: &Frame, expected: &Frame, tolerance: f64) {
    assert!(
        found.ids() == expected.ids() && found.species() == expected.species(),
        "{what}: other particles"
    );
    let columns = |frame: &Frame| {
        let frame = frame.clone().unwrapped();
        let vectors = [
            ("positions", frame.positions()),
            ("velocities", frame.velocities()),
            ("forces", frame.forces()),
        ];
        let fields = frame.fields().iter().filter(|field| field.0 != "structure").cloned();
        vectors
            .map(|(name, column)| (name, column.as_flattened().to_vec()))
            .into_iter()
            .chain(fields)
            .collect::<Vec<_>>()
    };
    for ((name, found), (_, expected)) in columns(found).into_iter().zip(columns(expected)) {
        // A perfect crystal and a fluid at rest have nothing but rounding errors in some columns.
        assert_agree(&format!("{what}: {name}"), &found, &expected, tolerance, 1.0);
    }
}

fn assert_rows_agree(what: &str, found: &[Observables], expected: &[Observables], tolerance: f64) {
    let [columns, gauges] = expected[0].names();
    for name in columns.into_iter().chain(gauges) {
        let column = |rows: &[Observables]| {
            rows.iter().map(|row| row.column(name).or(row.gauge(name)).unwrap()).collect::<Vec<_>>()
        };
        assert_agree(&format!("{what}: {name}"), &column(found), &column(expected), tolerance, 1.0);
    }
}

/// One pair that was missed would change a force by a hundred times the tolerance or more.
fn assert_cases_agree(rig: &Rig, cases: &[Case]) {
    for (case, ranks) in cases.iter().zip([4, 3, 5, 2].into_iter().cycle()) {
        let dir = TestDir::new();
        let mut scene = Scene::find(Path::new(&case.write(&dir))).unwrap();
        case.overrides
            .iter()
            .filter_map(|set| set.split_once('='))
            .for_each(|(key, value)| scene.set(key, value).unwrap());
        let [(one_rows, one_frame, one), (rows, frame, several)] = [1, ranks].map(|ranks| {
            let mut simulation = start(rig, &scene, ranks);
            (rows(&mut simulation, 10), simulation.snapshot().unwrap(), analyses(&simulation))
        });
        let what = format!("{} on {ranks} ranks", case.name());
        assert_rows_agree(&what, &rows, &one_rows, case.tolerance);
        assert_frames_agree(&what, &frame, &one_frame, 10.0 * case.tolerance);
        assert_eq!(several.tables.len(), one.tables.len());
        for (table, expected) in several.tables.iter().zip(&one.tables) {
            for (column, name) in table.columns.iter().enumerate() {
                let [found, expected] = [table, expected].map(|table| {
                    table.rows.iter().map(|row| row[column].unwrap_or(f64::NAN)).collect::<Vec<_>>()
                });
                assert_agree(
                    &format!("{what}: {name} in {}", table.name),
                    &found,
                    &expected,
                    10.0 * case.tolerance,
                    1.0,
                );
            }
        }
    }
}

fn atoms_agree_with_a_single_rank(rig: &Rig) {
    assert_cases_agree(rig, &ATOMS);
}

fn fluids_agree_with_a_single_rank(rig: &Rig) {
    assert_cases_agree(rig, &FLUIDS);
}

fn commands_agree_with_a_single_rank(rig: &Rig) {
    let drop = Command::Drop {
        shape: meniscus_engine::BodyShape::Box,
        point: [0.3, 0.3, 0.1],
        radius: 0.1,
        relative_density: 0.5,
    };
    let of_fluid = [
        Command::Pour { point: [0.5, 0.4, 0.5], radius: 0.1 },
        drop,
        Command::Stir { point: [0.3, 0.3, 0.1], radius: 0.2 },
    ];
    let of_atoms = [
        Command::Grab { point: [5.0; 3], radius: 3.0 },
        Command::Heat { point: [0.0; 3], radius: 3.0, temperature: 2.0 },
        Command::Temperature(1.0),
    ];
    for (scene, commands) in [(scene("pool", &["fluid.spacing=0.05"]), of_fluid), (melt(6, &[]), of_atoms)] {
        let [one, several] = [1, 3].map(|ranks| {
            let mut simulation = start(rig, &scene, ranks);
            for command in commands {
                simulation.apply(command).unwrap();
                simulation.advance(20).unwrap();
            }
            simulation.snapshot().unwrap()
        });
        assert_frames_agree("after commands", &several, &one, 2e-3);
    }
}

/// Without rebalancing, one rank would end up with the whole drop.
fn a_drop_that_leaves_its_subdomains_is_rebalanced(rig: &Rig) {
    let overrides = [
        "box.size=[60, 60, 60]",
        "fill=[{ lattice = 'fcc', density = 0.8, region.sphere = { center = [20, 20, 20], radius = 7 }, temperature = 1, velocity = [2, 2, 2] }]",
        "stage=[{ steps = 900 }]",
    ];
    let mut simulation = start(rig, &scene("droplet", &overrides), 4);
    let rows = rows(&mut simulation, 300);
    let stats = simulation.solver().stats();
    let decomposition = &stats.extra.iter().find(|entry| entry.0 == "decomposition").unwrap().1;
    assert!(decomposition["rebalances"].as_u64() > Some(10), "{decomposition}");
    assert_near("imbalance", decomposition["imbalance"].as_f64().unwrap(), 1.0, 0.35);
    let total = |row: &Observables| row.kinetic() + row.potential();
    assert_near("energy", total(&rows[rows.len() - 1]) - total(&rows[0]), 0.0, 1e-3 * rows[0].kinetic());
    assert!(simulation.snapshot().unwrap().ids().iter().copied().eq(0..stats.particles as u32));
}

fn measuring_changes_no_bit(rig: &Rig) {
    for scene in
        [scene(super::TRICLINIC, &[]), scene("dam-break", &["fluid.spacing=0.1", "stage.0.duration=0.3"])]
    {
        let [quiet, watched] = [1000, 3].map(|every| {
            let mut simulation = start(rig, &scene, 3);
            rows(&mut simulation, every);
            simulation.snapshot().unwrap()
        });
        assert!(quiet == watched);
    }
}

fn ranks_may_outnumber_the_atoms(rig: &Rig) {
    let pair = melt(
        4,
        &["box.size=[8, 8, 8]", "fill=[{ positions = [[0.2, 4, 4], [7.1, 4.3, 4]] }]", "stage.0.steps=200"],
    );
    let [one, several] = [1, 5].map(|ranks| rows(&mut start(rig, &pair, ranks), 50));
    assert_rows_agree("two atoms", &several, &one, 1e-5);
}

fn what_needs_a_single_rank_is_refused_by_name(rig: &Rig) {
    let ions = ["species.A.charge=0.1", "pair.coulomb.method='pme'"];
    for (scene, phrases) in [
        (scene("polymer-melt", &[]), ["bonds", "meniscus sweep"]),
        (melt(6, &ions), ["PME", "meniscus sweep"]),
        (scene("wetting", &[]), ["contact_angle", "trajectory"]),
    ] {
        let error = Simulation::new(&scene, &rig.options().ranks_in_threads(2)).err().unwrap();
        assert!(error.is_bad_input());
        assert_contains(&error.to_string(), &phrases);
    }
}

fn check_counts_the_gpus(_: &Rig) {
    let dir = TestDir::new();
    let check = |arguments: &[&str]| {
        dir.meniscus(&[&["check", "--gpu-memory", "80"], arguments].concat()).expect_status(0).stdout
    };
    assert_contains(&check(&["melt"]), &["one of 80 GB is enough"]);
    // An atom of the melt takes about 280 bytes.
    assert_contains(
        &check(&["melt", "--set", "fill.0.cells=[750, 750, 750]"]),
        &["1,687,500,000", "GPUs       8 of 80 GB"],
    );
}

/// With an `srun` that runs its command alone.
fn the_slurm_script_starts_and_resumes(rig: &Rig) {
    let dir = TestDir::new();
    let arguments = rig.command(
        &["run", "argon", "--slurm", "8", "--out", "my run"],
        &["stage=[{ steps = 10, dt = '5 fs' }]"],
    );
    let script = dir.meniscus(&arguments).expect_status(0).stdout;
    assert_contains(&script, &["#SBATCH --ntasks=8", "srun --kill-on-bad-exit"]);
    assert!(!dir.path("my run").exists());
    assert_contains(
        &dir.meniscus(&["run", "melt", "--slurm", "2"]).stdout,
        &["--gpus-per-task=1", "--backend cuda"],
    );
    assert_contains(&dir.meniscus(&["run", "water", "--slurm", "2"]).expect_status(2).stderr, &["bonds"]);
    let without_checkpoints =
        dir.meniscus(&["run", "melt", "--slurm", "2", "--set", "output.checkpoint=false"]);
    assert_contains(&without_checkpoints.stderr, &["must end within"]);
    assert_contains(&without_checkpoints.stdout, &["--no-requeue", "runs/melt-\"$SLURM_JOB_ID\""]);
    assert!(!without_checkpoints.stdout.contains("USR1"));
    if cfg!(unix) {
        let submit = |script: &str, restarts: u32| {
            let script = format!("srun() {{ shift 2; \"$@\"; }}\nSLURM_RESTART_COUNT={restarts}\n{script}");
            crate::rig::ProgramOutput::of(std::process::Command::new("sh").args(["-c", &script]))
        };
        assert_contains(&submit(&script, 0).expect_status(0).stdout, &["Ran 10 steps"]);
        assert_contains(&submit(&script, 1).expect_status(0).stderr, &["complete already"]);
        // Another job must not pass off these results as its own.
        submit(&script, 0).expect_status(2);
        let longer = dir.meniscus(&rig.command(&["resume", "my run", "--slurm", "2"], &["stage.0.steps=25"]));
        submit(&longer.expect_status(0).stdout, 0).expect_status(0);
        assert_eq!(dir.json("my run/summary.json")["steps"], 25);
    }
}
