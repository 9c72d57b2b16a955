//! Systems from AMBER, GROMACS and OpenMM, and what is done with them: selections, restraints and pictures.

mod bad_input;
mod dynamics;
mod force_fields;
mod output;
mod reference_systems;
mod restraints;
mod selections;
mod view;

use meniscus_engine::Scene;
use meniscus_engine::internal::StartingEnergy;

use crate::rig::{Rig, TestDir, scene};
use crate::{Needs, Suite};

pub fn add_to(suite: &mut Suite) {
    let both = &[Rig::CPU, Rig::CUDA];
    for tests in
        [&force_fields::TESTS[..], &dynamics::TESTS, &restraints::TESTS, &output::TESTS, &view::TESTS]
    {
        suite.add(tests, both, Needs::Nothing);
    }
    suite.add(&[&selections::ONCE[..], &bad_input::ONCE].concat(), &[Rig::CPU], Needs::Nothing);
    suite.add(&reference_systems::WITH_DATA, &[Rig::CPU, Rig::CUDA, Rig::CUDA_64_KB], Needs::ReferenceData);
}

/// Two small molecules with a term of every kind and four kinds of virtual site, and two ions, in a tilted
/// box.
const TOY_FILES: [(&str, &str); 3] = [
    ("toy.top", include_str!("../../data/proteins/toy.top")),
    ("toy.itp", include_str!("../../data/proteins/toy.itp")),
    ("toy.gro", include_str!("../../data/proteins/toy.gro")),
];

/// Writes the toy system's files, and `toy.toml`, which imports them.
fn toy_folder() -> TestDir {
    let dir = TestDir::new();
    let [topology, _, coordinates] = TOY_FILES.map(|(name, text)| dir.write(name, text));
    dir.write(
        "toy.toml",
        format!(
            "import = {{ topology = {topology}, file = {coordinates} }}
        pair.lennard_jones = {{ cutoff = '0.9 nm', tail = false }}
        pair.coulomb.tolerance = 1e-6
        stage = [{{ steps = 0, dt = '0.5 fs' }}]"
        ),
    );
    dir
}

fn toy(dir: &TestDir, overrides: &[&str]) -> Scene {
    scene(&dir.read("toy.toml"), overrides)
}

#[track_caller]
fn starting_energy(rig: &Rig, scene: &Scene) -> StartingEnergy {
    StartingEnergy::of(scene, &rig.options(), true).unwrap_or_else(|error| panic!("{error}"))
}

/// The sum of some terms, whose names are joined by `+`.
fn terms(energy: &StartingEnergy, names: &str) -> f64 {
    energy.terms.iter().filter(|term| names.split('+').any(|name| name == term.0)).map(|term| term.1).sum()
}
