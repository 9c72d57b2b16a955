//! Run and sweep folders: protecting users' files, resuming, and coping with faulty machines.

mod frame_times;
mod machines;
mod ownership;
mod released;
mod resuming;
mod tables;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::{Completion, Trial};

use crate::rig::{ProgramOutput, Rig, TestDir};
use crate::{Needs, Suite, Test};

pub fn add_to(suite: &mut Suite) {
    let once = &[Rig::CPU];
    suite.add(&[&ownership::TESTS[..], &tables::TESTS].concat(), once, Needs::Nothing);
    suite.add(
        &[&resuming::TESTS[..], &released::TESTS, &frame_times::TESTS].concat(),
        &Rig::ALL,
        Needs::Nothing,
    );
    suite.add(&ownership::ON_UNIX, once, Needs::Unix);
    suite.add(&resuming::ON_UNIX, &Rig::ALL, Needs::Unix);
    suite.add(&ownership::WITH_GRAPHICS, once, Needs::Graphics);
    let not_linux = (!cfg!(target_os = "linux")).then(|| "this is not Linux".to_owned());
    let no_adapter = suite.no_adapter.clone();
    add_unless(suite, &machines::ON_LINUX, not_linux.clone());
    add_unless(suite, &machines::WITH_MOCKS, not_linux.or_else(|| missing("cc", "--version")));
    add_unless(suite, &machines::WITH_FFMPEG, no_adapter.or_else(|| missing("ffprobe", "-version")));
}

fn missing(program: &str, argument: &str) -> Option<String> {
    let works = Command::new(program).arg(argument).output().is_ok_and(|output| output.status.success());
    (!works).then(|| format!("{program} is not installed"))
}

fn add_unless(suite: &mut Suite, tests: &[Test], skip_reason: Option<String>) {
    let Some(skip_reason) = skip_reason else { return suite.add(tests, &[Rig::CPU], Needs::Nothing) };
    for (name, _) in tests {
        let skip_reason = skip_reason.clone();
        let name = format!("cpu::{}", name.trim_start_matches("suite::"));
        suite.trials.push(Trial::ignorable_test(name, move || Ok(Completion::ignored_with(skip_reason))));
    }
}

/// 108 atoms for 40 steps.
const SCENE: &str = "units = 'reduced'
species.A = { mass = 1, sigma = 1, epsilon = 1 }
pair.lennard_jones.cutoff = 2.5
fill = [{ lattice = 'fcc', density = 0.8, cells = [3, 3, 3], temperature = 1.2 }]
stage = [{ steps = 40 }]
output.every = 10
";
const SWEEP: &str = "sweep={ 'fill.0.density' = [0.7, 0.8] }";
/// The Lennard-Jones potential as a table.
const POTENTIAL: &str = include_str!("../../data/sweep-0.1/a.dat");
const USER_TEXT: &str = "the user's own\n";

/// A scratch folder with [`SCENE`] in `s.toml`.
fn dir_with_scene() -> TestDir {
    let dir = TestDir::new();
    dir.write("s.toml", SCENE);
    dir
}

fn run_with_force(dir: &TestDir, rig: &Rig, scene: &str, out: &str, overrides: &[&str]) -> ProgramOutput {
    dir.meniscus(&rig.command(&["run", scene, "--out", out, "--force"], overrides))
}

fn sweep(dir: &TestDir, rig: &Rig, out: &str, overrides: &[&str]) -> ProgramOutput {
    dir.meniscus(&rig.command(&["sweep", "s.toml", "--out", out], overrides))
}

/// Every file in and below a folder.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let of = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => BTreeMap::from([(path.clone(), fs::read(&path).unwrap_or_default())]),
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| of(entry.unwrap().path())).collect()
}

/// Asserts that a command is refused and changes nothing. Returns its message.
#[track_caller]
fn refused(dir: &TestDir, command: impl FnOnce() -> ProgramOutput) -> String {
    let before = contents(&dir.path(""));
    let reply = command().expect_status(2);
    assert!(before == contents(&dir.path("")), "files were changed by: {}", reply.stderr);
    reply.stderr
}

/// The cells of a column of a CSV file.
#[track_caller]
fn column(dir: &TestDir, table: &str, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_path(dir.path(table)).unwrap();
    let headers = reader.headers().unwrap().clone();
    let index = headers
        .iter()
        .position(|header| header == name)
        .unwrap_or_else(|| panic!("no {name} in {headers:?}"));
    reader.records().map(|record| record.unwrap()[index].to_owned()).collect()
}

/// The table [`POTENTIAL`] with its energies doubled.
fn doubled_potential() -> String {
    let rows = POTENTIAL.lines().map(|line| line.split_once(' ').unwrap());
    rows.map(|(r, energy)| format!("{r} {}\n", 2.0 * energy.parse::<f64>().unwrap())).collect()
}
