//! Helpers for all tests: the back end under test, scenes, a scratch folder for the program, and assertions.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use meniscus_engine::{Backend, Observables, Options, Scene, Simulation};
pub use meniscus_validation::{mean, mean_and_variance};

/// A back end under test. Every test function receives one.
#[derive(Clone, Copy)]
pub struct Rig {
    pub name: &'static str,
    pub backend: Backend,
    shared_bytes: u32,
}

impl Rig {
    pub const CPU: Self = Self { name: "cpu", backend: Backend::Cpu, shared_bytes: u32::MAX };
    pub const CUDA: Self = Self { name: "cuda", backend: Backend::Cuda, shared_bytes: u32::MAX };
    pub const WGPU: Self = Self { name: "wgpu", backend: Backend::Wgpu, shared_bytes: u32::MAX };
    pub const ALL: [Self; 3] = [Self::CPU, Self::CUDA, Self::WGPU];
    /// A GPU limited to Turing's 64 kB of shared memory, and one so limited that most tiles spill
    /// to global memory.
    pub const CUDA_64_KB: Self = Self { name: "cuda_64_kb", shared_bytes: 64 << 10, ..Self::CUDA };
    pub const CUDA_12_KB: Self = Self { name: "cuda_12_kb", shared_bytes: 12 << 10, ..Self::CUDA };

    /// Whether it runs bonds, charges and restraints.
    pub fn has_molecules(&self) -> bool {
        self.backend != Backend::Wgpu
    }

    /// Those of the scenes that it can run.
    pub fn runnable<T>(
        &self,
        simple: impl IntoIterator<Item = T>,
        molecules: impl IntoIterator<Item = T>,
    ) -> Vec<T> {
        simple.into_iter().chain(molecules.into_iter().filter(|_| self.has_molecules())).collect()
    }

    /// Tests run concurrently, so each takes one thread.
    pub fn options(&self) -> Options {
        let ranks = env::var("MENISCUS_TEST_RANKS").map_or(1, |count| count.parse().unwrap());
        Options::default()
            .backend(self.backend)
            .threads(1)
            .shared_bytes(self.shared_bytes)
            .ranks_in_threads(ranks)
    }

    /// The program's arguments, for this back end and one thread.
    pub fn command<'a>(&self, start: &[&'a str], overrides: &[&'a str]) -> Vec<&'a str> {
        let fixed = [start, &["--backend", self.backend.name(), "--threads", "1"]].concat();
        fixed.into_iter().chain(overrides.iter().flat_map(|set| ["--set", set])).collect()
    }

    #[track_caller]
    pub fn start(&self, scene: &Scene) -> Simulation {
        Simulation::new(scene, &self.options()).unwrap_or_else(|error| panic!("{error}"))
    }
}

/// A built-in scene or the text of one, with overrides as `key=value`.
#[track_caller]
pub fn scene(source: &str, overrides: &[&str]) -> Scene {
    let scene = if source.contains('\n') { Scene::parse(source) } else { Scene::builtin(source) };
    let mut scene = scene.unwrap_or_else(|error| panic!("{error}"));
    for (key, value) in overrides.iter().map(|text| text.split_once('=').unwrap()) {
        scene.set(key, value).unwrap();
    }
    scene
}

/// The melt with `cells` along each edge.
pub fn melt(cells: u32, overrides: &[&str]) -> Scene {
    scene("melt", &[&[&*format!("fill.0.cells=[{cells}, {cells}, {cells}]")], overrides].concat())
}

/// Measures after each `every` steps, to the end of the scene.
pub fn rows(simulation: &mut Simulation, every: u64) -> Vec<Observables> {
    let mut rows = Vec::new();
    while simulation.advance(every).unwrap_or_else(|error| panic!("{error}")) > 0 {
        rows.push(simulation.measure().unwrap());
    }
    rows
}

pub trait RowValues {
    /// The value of a thermo column or a gauge. Panics if there is none.
    fn get(&self, name: &str) -> f64;
}

impl RowValues for Observables {
    #[track_caller]
    fn get(&self, name: &str) -> f64 {
        self.column(name).or(self.gauge(name)).unwrap_or_else(|| panic!("no {name} in {self:?}"))
    }
}

/// Asserts an absolute tolerance. Also prints the comparison if `MENISCUS_SHOW` is set.
#[track_caller]
pub fn assert_near(what: &str, found: f64, expected: f64, tolerance: f64) {
    let report = format!("{what}: {found:.9}, expected {expected:.9} ± {tolerance:.1e}");
    if env::var_os("MENISCUS_SHOW").is_some() {
        println!("{report}");
    }
    assert!((found - expected).abs() <= tolerance, "{report}");
}

#[track_caller]
pub fn assert_contains(text: &str, phrases: &[&str]) {
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "no {phrase:?} in:\n{text}"));
}

pub fn reference_folder() -> Option<PathBuf> {
    env::var_os("MENISCUS_REFERENCE").map(|folder| std::path::absolute(folder).unwrap())
}

/// A scratch folder in which the program runs.
pub struct TestDir(tempfile::TempDir);

pub struct ProgramOutput {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl TestDir {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and returns its path as a TOML string.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        format!("'{}'", path.display())
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The cells of a CSV file below its header. An empty one is NaN.
    pub fn table(&self, name: &str) -> Vec<Vec<f64>> {
        let cell = |text: &str| if text.is_empty() { f64::NAN } else { text.parse().unwrap() };
        self.read(name).lines().skip(1).map(|line| line.split(',').map(cell).collect()).collect()
    }

    pub fn program(&self, arguments: &[&str]) -> Command {
        let path = env::var_os("MENISCUS_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_meniscus").into());
        let mut program = Command::new(std::path::absolute(path).unwrap());
        program.args(arguments).current_dir(self.0.path());
        program
    }

    pub fn meniscus(&self, arguments: &[&str]) -> ProgramOutput {
        ProgramOutput::of(&mut self.program(arguments))
    }

    /// Runs a scene into `out`, on one thread, with overrides.
    pub fn run(&self, rig: &Rig, scene: &str, out: &str, overrides: &[&str]) -> ProgramOutput {
        self.meniscus(&rig.command(&["run", scene, "--out", out], overrides))
    }

    pub fn resume(&self, rig: &Rig, folder: &str, overrides: &[&str]) -> ProgramOutput {
        self.meniscus(&rig.command(&["resume", folder], overrides))
    }
}

impl ProgramOutput {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().expect("no signal ended it"), stdout: out, stderr: err }
    }

    #[track_caller]
    pub fn expect_status(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        self
    }
}
