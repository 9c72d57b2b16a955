//! File exchange with other programs: import and export.

mod lammps;
mod runs;
mod structures;
mod text;
mod trajectories;
mod xyz;

use meniscus_engine::{Scene, Simulation};
use serde_json::Value;

use crate::rig::{Rig, TestDir, scene};
use crate::{Needs, Suite};

pub fn add_to(suite: &mut Suite) {
    for tests in [
        &lammps::TESTS[..],
        &runs::TESTS,
        &structures::TESTS,
        &text::TESTS,
        &trajectories::TESTS,
        &xyz::TESTS,
    ] {
        suite.add(tests, &Rig::ALL, Needs::Nothing);
    }
    for tests in [&lammps::ONCE[..], &runs::ONCE, &structures::ONCE, &text::ONCE, &trajectories::ONCE] {
        suite.add(tests, &[Rig::CPU], Needs::Nothing);
    }
}

/// A scene of zero steps that imports a file from a temporary folder.
struct Import {
    scene: Scene,
    _dir: TestDir,
}

impl Import {
    /// Writes the file `name`. `text` is the rest of the scene, and each of `overrides` is `key=value`.
    fn new(name: &str, contents: impl AsRef<[u8]>, text: &str, overrides: &[&str]) -> Self {
        let dir = TestDir::new();
        let file = dir.write(name, contents);
        let text = format!("import.file = {file}\nstage = [{{ steps = 0 }}]\n{text}");
        Self { scene: scene(&text, overrides), _dir: dir }
    }

    #[track_caller]
    fn start(&self, rig: &Rig) -> Simulation {
        rig.start(&self.scene)
    }

    #[track_caller]
    fn potential(&self, rig: &Rig) -> f64 {
        self.start(rig).measure().unwrap().potential()
    }

    #[track_caller]
    fn rejection(&self, rig: &Rig) -> String {
        rejection(rig, &self.scene)
    }
}

#[track_caller]
fn rejection(rig: &Rig, scene: &Scene) -> String {
    Simulation::new(scene, &rig.options()).err().expect("the scene is rejected").to_string()
}

/// The output of `meniscus info` for a file with this name and these contents.
#[track_caller]
fn info(name: &str, contents: impl AsRef<[u8]>) -> Value {
    let dir = TestDir::new();
    dir.write(name, contents);
    meniscus_engine::internal::describe(&dir.path(name)).unwrap_or_else(|error| panic!("{error}"))
}

fn lennard_jones(sigma: f64, epsilon: f64, distance: f64) -> f64 {
    4.0 * epsilon * ((sigma / distance).powi(12) - (sigma / distance).powi(6))
}

/// The tolerance is relative, and allows for forces and energies summed in single precision.
#[track_caller]
fn assert_close(what: &str, found: f64, expected: f64) {
    crate::rig::assert_near(what, found, expected, 2e-5 * expected.abs());
}
