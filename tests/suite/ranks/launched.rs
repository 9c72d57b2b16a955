//! Runs that a real launcher starts: they agree with a plain run, leave the ordinary folder, and resume on any number of
//! ranks.

use std::fs;
use std::process::Command;

use meniscus_engine::Frame;
use meniscus_engine::internal::{TrajectoryReader, Units};

use super::{ATOMS, Case, FLUIDS, MPICH, OPEN_MPI, assert_agree, launch};
use crate::rig::{ProgramOutput, Rig, TestDir};
use crate::{Test, named};

pub const TESTS: [Test; 4] = named![
    one_to_four_ranks_agree_with_a_plain_run,
    every_format_is_written_in_pieces,
    as_many_ranks_resume_bit_for_bit,
    a_checkpoint_resumes_on_any_number_of_ranks,
];
pub const WITH_MPICH: [Test; 1] = named![mpich_gives_the_bits_of_open_mpi];
pub const OVER_TCP: [Test; 1] = named![ranks_in_separate_networks_give_the_same_bits];

pub(super) fn on_ranks(
    dir: &TestDir,
    rig: &Rig,
    ranks: usize,
    start: &[&str],
    overrides: &[&str],
) -> ProgramOutput {
    ProgramOutput::of(&mut launch(dir, OPEN_MPI, ranks, &rig.command(start, overrides)))
}

/// The names of a run's files, without those that hold timings and the folder of frames.
fn results(dir: &TestDir, folder: &str) -> Vec<String> {
    let files: Vec<String> =
        serde_json::from_value(dir.json(&format!("{folder}/summary.json"))["files"].clone()).unwrap();
    files
        .into_iter()
        .filter(|name| {
            !["checkpoint", "summary", "report", "scene", "frames"]
                .iter()
                .any(|start| name.starts_with(start))
        })
        .collect()
}

pub(super) fn assert_same_bits(dir: &TestDir, found: &str, expected: &str) {
    assert_eq!(results(dir, found), results(dir, expected));
    let frames = fs::read_dir(dir.path(expected).join("frames")).into_iter().flatten();
    let frames = frames.map(|file| format!("frames/{}", file.unwrap().file_name().display()));
    for name in results(dir, expected).into_iter().chain(frames) {
        let [a, b] = [found, expected].map(|folder| fs::read(dir.path(folder).join(&name)).unwrap());
        assert!(a == b, "{name} differs between {found} and {expected}");
    }
}

fn last_frame(dir: &TestDir, folder: &str, name: &str) -> Frame {
    let reader = TrajectoryReader::open(&dir.path(folder).join(name), Units::Reduced).unwrap();
    reader.frame(reader.times.len() - 1, None).unwrap()
}

fn assert_folders_agree(dir: &TestDir, found: &str, expected: &str, case: &Case) {
    assert_eq!(results(dir, found), results(dir, expected));
    for name in results(dir, expected) {
        let what = format!("{} in {found}/{name}", case.name());
        if name.ends_with(".csv") {
            let [a, b] = [found, expected].map(|folder| dir.table(&format!("{folder}/{name}")));
            for column in 0..b.first().map_or(0, Vec::len) {
                let [a, b] = [&a, &b].map(|rows| rows.iter().map(|row| row[column]).collect::<Vec<_>>());
                assert_agree(&format!("{what}, column {column}"), &a, &b, case.tolerance, 1.0);
            }
        } else if name.starts_with("trajectory") || name.starts_with("final") {
            let [a, b] = [found, expected].map(|folder| last_frame(dir, folder, &name).unwrapped());
            assert!(a.ids() == b.ids() && a.species() == b.species(), "{what}");
            for column in [Frame::positions, Frame::velocities, Frame::forces] {
                assert_agree(
                    &what,
                    column(&a).as_flattened(),
                    column(&b).as_flattened(),
                    10.0 * case.tolerance,
                    1.0,
                );
            }
        }
    }
}

fn one_to_four_ranks_agree_with_a_plain_run(rig: &Rig) {
    for case in ATOMS.iter().chain(&FLUIDS) {
        let dir = TestDir::new();
        let scene = case.write(&dir);
        dir.run(rig, &scene, "plain", case.overrides).expect_status(0);
        for ranks in 1..=4 {
            let folder = format!("on-{ranks}");
            on_ranks(&dir, rig, ranks, &["run", &scene, "--out", &folder], case.overrides).expect_status(0);
            assert_eq!(dir.json(&format!("{folder}/summary.json"))["ranks"], ranks);
            assert_folders_agree(&dir, &folder, "plain", case);
        }
        assert_same_bits(&dir, "on-1", "plain");
    }
}

/// Each of the two ranks has more atoms than fit in one piece.
fn every_format_is_written_in_pieces(rig: &Rig) {
    let dir = TestDir::new();
    let case = Case { source: "melt", overrides: &[], tolerance: 1e-5 };
    for (number, (trajectory, last)) in
        [("xtc", "data"), ("dcd", "gsd"), ("gro", "pdb"), ("pvd", "dump"), ("pdb", "xyz")]
            .into_iter()
            .enumerate()
    {
        let output = format!(
            "output={{ trajectory = 'trajectory.{trajectory}', trajectory_every = 1, final = 'final.{last}', checkpoint = false }}"
        );
        let size = if number < 3 { "fill.0.cells=[60, 60, 40]" } else { "fill.0.cells=[8, 8, 8]" };
        let selection =
            (trajectory == "gro").then_some("output.atoms='index 9 to 300000 and x > 80 or index 575000'");
        let overrides = Vec::from_iter([size, "stage.0.steps=1", &output].into_iter().chain(selection));
        let [plain, ranked] = [format!("plain-{number}"), format!("ranked-{number}")];
        dir.run(rig, "melt", &plain, &overrides).expect_status(0);
        on_ranks(&dir, rig, 2, &["run", "melt", "--out", &ranked], &overrides).expect_status(0);
        assert_folders_agree(&dir, &ranked, &plain, &case);
    }
}

/// Scenes with the override that ends them early, and the one that gives them their whole length again.
fn interrupted_cases() -> [(&'static Case, [&'static str; 2]); 4] {
    [
        (&ATOMS[0], ["stage.1.steps=20", "stage.1.steps=40"]),
        (&ATOMS[2], ["stage.0.steps=80", "stage.0.steps=120"]),
        (&FLUIDS[1], ["stage=[{ steps = 100 }]", "stage=[{ steps = 200 }]"]),
        (&FLUIDS[2], ["stage=[{ steps = 10 }]", "stage=[{ steps = 30 }]"]),
    ]
}

/// The end of a run falls on a row and a frame, so that stopping there adds none.
fn with_length<'a>(case: &Case, length: &'a str) -> Vec<&'a str> {
    [case.overrides, &["output.every=10", "output.trajectory_every=10", length]].concat()
}

fn as_many_ranks_resume_bit_for_bit(rig: &Rig) {
    for (case, [short, whole]) in interrupted_cases() {
        let dir = TestDir::new();
        let scene = case.write(&dir);
        on_ranks(&dir, rig, 3, &["run", &scene, "--out", "whole"], &with_length(case, whole))
            .expect_status(0);
        on_ranks(&dir, rig, 3, &["run", &scene, "--out", "parts"], &with_length(case, short))
            .expect_status(0);
        on_ranks(&dir, rig, 3, &["resume", "parts"], &[whole]).expect_status(0);
        assert_same_bits(&dir, "parts", "whole");
    }
}

fn a_checkpoint_resumes_on_any_number_of_ranks(rig: &Rig) {
    for (case, [short, whole]) in interrupted_cases() {
        let dir = TestDir::new();
        let scene = case.write(&dir);
        dir.run(rig, &scene, "whole", &with_length(case, whole)).expect_status(0);
        for (before, after) in [(1, 3), (4, 2), (3, 1)] {
            let folder = format!("{before}-then-{after}");
            on_ranks(&dir, rig, before, &["run", &scene, "--out", &folder], &with_length(case, short))
                .expect_status(0);
            on_ranks(&dir, rig, after, &["resume", &folder], &[whole]).expect_status(0);
            assert_folders_agree(&dir, &folder, "whole", case);
        }
    }
}

fn mpich_gives_the_bits_of_open_mpi(rig: &Rig) {
    for (case, ranks) in [(&ATOMS[0], 4), (&ATOMS[1], 3), (&FLUIDS[1], 2)] {
        let dir = TestDir::new();
        let scene = case.write(&dir);
        for launcher in [OPEN_MPI, MPICH] {
            let arguments = rig.command(&["run", &scene, "--out", launcher], case.overrides);
            ProgramOutput::of(&mut launch(&dir, launcher, ranks, &arguments)).expect_status(0);
        }
        assert_same_bits(&dir, MPICH, OPEN_MPI);
    }
}

/// Makes two namespaces that a virtual cable joins. The launcher runs in one, and starts its daemon in the other as it
/// would on another node.
const TWO_NETWORKS: &str = r#"
set -e
unshare --net --uts sh -c 'hostname far; exec sleep 600' &
far=$!
trap 'kill $far' EXIT
until [ "$(nsenter -t $far -u hostname)" = far ]; do sleep 0.05; done
ip link set lo up
ip link add near type veth peer name far netns $far
ip address add 10.9.0.1/24 dev near
ip link set near up
nsenter -t $far -n sh -c 'ip link set lo up; ip address add 10.9.0.2/24 dev far; ip link set far up'
printf '#!/bin/sh\nshift\nexec nsenter -t %s -n -u sh -c "$*"\n' $far > agent
chmod +x agent
mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --host 10.9.0.1:1,10.9.0.2:1 -n 2 \
    --mca plm_rsh_agent "$PWD/agent" --mca pml ob1 --mca btl tcp,self "$@"
awk '/near:/ { print "bytes on the cable:", $2 }' /proc/net/dev
"#;

fn ranks_in_separate_networks_give_the_same_bits(rig: &Rig) {
    let (dir, case) = (TestDir::new(), &FLUIDS[0]);
    on_ranks(&dir, rig, 2, &["run", case.source, "--out", "shared"], case.overrides).expect_status(0);
    let mut command = Command::new("unshare");
    command
        .args(["--user", "--map-root-user", "--net", "sh", "-c", TWO_NETWORKS, "sh"])
        .arg(dir.program(&[]).get_program());
    command
        .args(rig.command(&["run", case.source, "--out", "apart"], case.overrides))
        .current_dir(dir.path(""));
    let output = ProgramOutput::of(&mut command).expect_status(0);
    let bytes: f64 = output.stdout.rsplit("bytes on the cable:").next().unwrap().trim().parse().unwrap();
    assert!(bytes > 1e6, "the ghosts took another way");
    assert_same_bits(&dir, "apart", "shared");
}
