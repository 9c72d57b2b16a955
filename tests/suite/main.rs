//! End-to-end tests of the library and the program. A test of physics is written once and runs on every
//! back end.
//!
//! A test whose GPU, display or reference data is missing is reported as ignored. So are the tests under
//! `large`, which `--ignored` runs. `docs/development.md` lists the environment variables.

#![allow(clippy::unwrap_used)]

mod all_pairs;
mod analysis;
mod api;
mod barostat;
mod blow_ups;
mod checkpoints;
mod commands;
mod conservation;
mod exchange;
mod fills;
mod fluid;
mod folders;
mod formats;
mod frozen;
mod machine;
mod manual;
mod mistakes;
mod molecules;
mod neighbor_lists;
mod portable;
mod potentials;
mod proteins;
mod published;
mod ranks;
mod recovery;
mod replicas;
mod reproducibility;
mod rig;
mod scale;
mod solids;
mod sweeps;
mod thermostats;
mod transport;
mod validation;
mod viewer;

use libtest_mimic::{Arguments, Completion, Trial};
use meniscus_engine::Backend;

use crate::rig::{Rig, reference_folder};

/// Turns a list of test functions into an array of (name, function).
macro_rules! named {
    ($($test:ident),* $(,)?) => { [$((concat!(module_path!(), "::", stringify!($test)), $test as fn(&$crate::rig::Rig))),*] };
}
pub(crate) use named;

type Test = (&'static str, fn(&Rig));

/// What a test needs besides its back end.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Nothing,
    ReferenceData,
    /// The reference data, and the potentials that LAMMPS is distributed with.
    Potentials,
    /// Minutes of time, or tens of gigabytes of memory. Such a test runs only with `--ignored`.
    LongRun,
    LongRunAndData,
    /// A graphics adapter.
    Graphics,
    /// A graphics adapter, and the programs that provide a virtual display and move its mouse.
    Display,
    LongRunAndDisplay,
    /// The source checkout that the tests were built from.
    Sources,
    /// A shell and signals.
    Unix,
    /// Open MPI and MPICH, under the names that Debian gives their launchers. Such a test runs only with `--ignored`.
    Mpi,
    /// Open MPI alone.
    OpenMpi,
    /// Open MPI, and the right to make network namespaces.
    OpenMpiAndNamespaces,
}

struct Suite {
    trials: Vec<Trial>,
    /// Why there is no GPU, if there is none.
    no_gpu: Option<String>,
    no_adapter: Option<String>,
    /// Whether the graphics adapter runs on the CPU.
    is_software: bool,
}

impl Suite {
    fn add(&mut self, tests: &[(&str, impl Fn(&Rig) + Copy + Send + 'static)], rigs: &[Rig], needs: Needs) {
        for (&(name, test), &rig) in tests.iter().flat_map(|test| rigs.iter().map(move |rig| (test, rig))) {
            let name = name.trim_start_matches("suite::");
            if rig.backend == Backend::Wgpu && !portable::can_run(name) {
                continue;
            }
            let is_slow =
                rig.backend == Backend::Wgpu && self.is_software && !portable::is_quick_in_software(name);
            let skip_reason = match (&self.no_gpu, needs) {
                (Some(cause), _) if rig.backend == Backend::Cuda => Some(cause.clone()),
                _ if rig.backend == Backend::Wgpu && self.no_adapter.is_some() => self.no_adapter.clone(),
                (_, Needs::Potentials) if !solids::potentials_folder().is_dir() => {
                    Some("LAMMPS's potentials are not installed".into())
                }
                (_, Needs::ReferenceData | Needs::Potentials | Needs::LongRunAndData)
                    if reference_folder().is_none() =>
                {
                    Some("MENISCUS_REFERENCE is not set".into())
                }
                (_, Needs::Mpi | Needs::OpenMpi | Needs::OpenMpiAndNamespaces) => ranks::missing(needs),
                (_, Needs::Unix) if !cfg!(unix) => Some("this is not Unix".into()),
                (_, Needs::Sources | Needs::LongRunAndDisplay) if !manual::checkout().exists() => {
                    Some("the sources are not here".into())
                }
                // With this variable set, a test without graphics or a display fails instead of
                // being skipped.
                _ if std::env::var_os("MENISCUS_NEEDS_GRAPHICS").is_some() => None,
                (_, Needs::Graphics) => self.no_adapter.clone(),
                (_, Needs::Display | Needs::LongRunAndDisplay) => {
                    self.no_adapter.clone().or_else(viewer::missing_program)
                }
                _ => None,
            };
            let name = format!("{}::{name}", rig.name);
            let trial = Trial::ignorable_test(name, move || {
                Ok(skip_reason
                    .map_or_else(|| (test(&rig), Completion::Completed).1, Completion::ignored_with))
            });
            self.trials.push(trial.with_ignored_flag(
                is_slow
                    || matches!(needs, Needs::LongRun | Needs::LongRunAndData | Needs::LongRunAndDisplay)
                    || matches!(needs, Needs::Mpi | Needs::OpenMpi | Needs::OpenMpiAndNamespaces),
            ));
        }
    }
}

fn main() {
    let adapter = meniscus_viewer::probe_adapter();
    let mut suite = Suite {
        trials: Vec::new(),
        no_gpu: meniscus_engine::internal::probe_gpu().err(),
        no_adapter: adapter.is_err().then(|| "there is no graphics adapter".into()),
        is_software: adapter.is_ok_and(|(_, is_software)| is_software),
    };
    let once = &[Rig::CPU];
    let every_gpu_size = &[Rig::CPU, Rig::CUDA, Rig::CUDA_64_KB, Rig::CUDA_12_KB, Rig::WGPU];
    suite.add(&neighbor_lists::TESTS, every_gpu_size, Needs::Nothing);
    for tests in [
        &potentials::TESTS[..],
        &conservation::TESTS,
        &thermostats::TESTS,
        &barostat::TESTS,
        &reproducibility::TESTS,
        &scale::TESTS,
        &blow_ups::TESTS,
        &fills::TESTS,
        &formats::TESTS,
        &commands::RUNS,
        &machine::TESTS,
        &analysis::TESTS,
        &frozen::TESTS,
        &transport::TESTS,
        &api::TESTS,
        &checkpoints::TESTS,
        &recovery::TESTS,
        &sweeps::TESTS,
        &replicas::TESTS,
    ] {
        suite.add(tests, &Rig::ALL, Needs::Nothing);
    }
    suite.add(&published::WITH_DATA, &Rig::ALL, Needs::ReferenceData);
    suite.add(&formats::WITH_DATA, once, Needs::ReferenceData);
    suite.add(&[&commands::TESTS[..], &mistakes::TESTS, &machine::ONCE].concat(), once, Needs::Nothing);
    suite.add(&[&sweeps::ONCE[..], &replicas::ONCE, &barostat::ONCE].concat(), once, Needs::Nothing);
    suite.add(&[&recovery::ON_UNIX[..], &sweeps::ON_UNIX].concat(), once, Needs::Unix);
    suite.add(&[&checkpoints::ON_UNIX[..], &sweeps::SIDE_BY_SIDE].concat(), &Rig::ALL, Needs::Unix);
    suite.add(&checkpoints::ON_GPU, &[Rig::CUDA, Rig::WGPU], Needs::Nothing);
    suite.add(&reproducibility::ON_GPU, &[Rig::CUDA, Rig::WGPU], Needs::Nothing);
    suite.add(&portable::TESTS, &[Rig::WGPU], Needs::Nothing);
    suite.add(&scale::large::TESTS, &Rig::ALL, Needs::LongRun);
    suite.add(&scale::large::ON_GPU, &[Rig::CUDA], Needs::LongRun);
    exchange::add_to(&mut suite);
    fluid::add_to(&mut suite);
    folders::add_to(&mut suite);
    molecules::add_to(&mut suite);
    proteins::add_to(&mut suite);
    ranks::add_to(&mut suite);
    solids::add_to(&mut suite);
    manual::add_to(&mut suite);
    validation::add_to(&mut suite);
    viewer::add_to(&mut suite);
    libtest_mimic::run(&Arguments::from_args(), suite.trials).exit();
}
