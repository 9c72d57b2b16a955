//! Metals and semiconductors: many-body potentials, crystals, mechanical tests and local structure.

mod bad_input;
mod copper;
mod crystals;
mod formulas;
mod imports;
mod mechanics;
mod per_atom;
mod potentials;
mod reference_solids;

use std::path::PathBuf;

use meniscus_engine::{Scene, Simulation};

use crate::rig::{Rig, scene};
use crate::{Needs, Suite};

/// In kJ/mol, and in kJ/mol/nm³.
const EV: f64 = 96.485_332_12;
const BAR: f64 = 0.060_221_407_6;

pub fn add_to(suite: &mut Suite) {
    let both = &[Rig::CPU, Rig::CUDA];
    suite.add(&potentials::TESTS, &[Rig::CPU, Rig::CUDA, Rig::CUDA_12_KB], Needs::Nothing);
    suite.add(
        &[&copper::TESTS[..], &mechanics::TESTS, &per_atom::TESTS, &bad_input::RUNS].concat(),
        both,
        Needs::Nothing,
    );
    suite.add(
        &[&mechanics::ON_EVERY_BACK_END[..], &per_atom::ON_EVERY_BACK_END].concat(),
        &Rig::ALL,
        Needs::Nothing,
    );
    suite.add(&[&crystals::ONCE[..], &bad_input::ONCE, &imports::ONCE].concat(), &[Rig::CPU], Needs::Nothing);
    suite.add(&reference_solids::WITH_DATA, both, Needs::Potentials);
    suite.add(&copper::LONG, both, Needs::LongRun);
}

/// Where Debian's `lammps-data` puts them, unless LAMMPS's own variable says otherwise.
pub fn potentials_folder() -> PathBuf {
    std::env::var_os("LAMMPS_POTENTIALS").unwrap_or("/usr/share/lammps/potentials".into()).into()
}

const COPPER: &str = "
    pair.eam.file = 'builtin:Cu.eam.alloy'
    fill = [{ lattice = 'fcc', lattice_constant = '3.615 Å', cells = [4, 4, 4] }]
    stage = [{ steps = 0 }]";

fn copper(overrides: &[&str]) -> Scene {
    scene(COPPER, overrides)
}

#[track_caller]
fn finished(rig: &Rig, scene: &Scene) -> Simulation {
    let mut simulation = rig.start(scene);
    simulation.advance(u64::MAX).unwrap_or_else(|error| panic!("{error}"));
    simulation
}

/// The message with which a scene is refused, or with which its run stops.
#[track_caller]
fn failure(rig: &Rig, scene: &Scene) -> String {
    let outcome = Simulation::new(scene, &rig.options()).and_then(|mut simulation| {
        simulation.advance(u64::MAX)?;
        simulation.measure()
    });
    outcome.expect_err("the run succeeded").to_string()
}
