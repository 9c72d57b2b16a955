//! The checks of `meniscus validate`: scenes whose results are known from a closed form or a publication.
//! The test suite runs the same ones.
//!
//! This crate is internal: any release may change it.
#![allow(missing_docs)]

mod atoms;
mod fitting;
mod flows;
mod molecules;
mod surfaces;
mod trial;
mod verdict;

use std::time::Instant;

use meniscus_engine::{Backend, Error, Options};

pub use self::fitting::{mean, mean_and_variance};
pub use self::flows::filled_to;
use self::trial::Trial;
pub use self::verdict::{Finding, Verdict, report};

type Result<T = ()> = std::result::Result<T, Error>;

/// On one core: seconds, or minutes.
#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Quick,
    Long,
}

pub struct Check {
    pub name: &'static str,
    pub length: Length,
    /// Of the expected values.
    pub source: &'static str,
    work: fn(&mut Trial) -> Result,
}

const fn check(
    name: &'static str,
    length: Length,
    source: &'static str,
    work: fn(&mut Trial) -> Result,
) -> Check {
    Check { name, length, source, work }
}

use Length::{Long, Quick};

const CANONICAL: &str = "the canonical distribution";
const GHIA: &str = "Ghia, Ghia and Shin, J. Comput. Phys. 48, 387 (1982)";
const RAYLEIGH: &str = "Rayleigh's period and Laplace's pressure; the bound on the loss is our own";
const VISCOSITY: &str =
    "\"Shear-rate dependence of the viscosity of the Lennard-Jones liquid at the triple point\"";
const SPCE: &str = "Berendsen et al., J. Phys. Chem. 91, 6269 (1987)";

#[rustfmt::skip]
pub const CHECKS: &[Check] = &[
    check("lattice", Quick, "LAMMPS, bench/log.6Oct16.lj.fixed.icc.1", atoms::lattice),
    check("time-step", Quick, "velocity Verlet is of second order", atoms::time_step),
    check("thermostats", Quick, CANONICAL, atoms::thermostats),
    check("liquid", Quick, "NIST's Standard Reference Simulation Website", atoms::liquid),
    check("argon", Quick, "Rahman, Phys. Rev. 136, A405 (1964); the peak from LAMMPS", atoms::argon),
    check("coexistence", Long, "Vrabec et al., Mol. Phys. 104, 1509 (2006)", atoms::coexistence),
    check("viscosity", Long, VISCOSITY, atoms::viscosity),
    check("rock-salt", Quick, "Madelung's constant", molecules::rock_salt),
    check("chains", Quick, "the size of a random walk", molecules::chains),
    check("water", Quick, SPCE, molecules::water),
    check("water-long", Long, SPCE, molecules::water_for_long),
    check("water-energy", Long, "the conservation of energy", molecules::water_energy),
    check("water-compressibility", Long, "fluctuations against the response to pressure", molecules::water_compressibility),
    check("polymer-melt", Long, "LAMMPS, on the same chains", molecules::polymer_melt),
    check("hydrostatic", Quick, "the weight of the water", |trial| flows::hydrostatic(trial, 2)),
    check("hydrostatic-3d", Long, "the weight of the water", |trial| flows::hydrostatic(trial, 3)),
    check("buoyancy", Quick, "Archimedes' principle", flows::buoyancy),
    check("poiseuille", Quick, "the series for a channel that starts from rest", |trial| flows::poiseuille(trial, 2)),
    check("poiseuille-3d", Long, "the series for a channel that starts from rest", |trial| flows::poiseuille(trial, 3)),
    check("taylor-green", Quick, "Taylor and Green's vortices", |trial| flows::taylor_green(trial, &[100.0])),
    check("taylor-green-range", Long, "Taylor and Green's vortices", |trial| flows::taylor_green(trial, &[50.0, 200.0])),
    check("cavity", Quick, GHIA, |trial| flows::cavity(trial, 50.0, 0.04)),
    check("cavity-fine", Long, GHIA, |trial| flows::cavity(trial, 100.0, 0.02)),
    check("film", Quick, "Nusselt's film", surfaces::film),
    check("standing-wave", Quick, "linear wave theory", surfaces::standing_wave),
    check("surge", Quick, "Martin and Moyce, Phil. Trans. R. Soc. A 244, 312 (1952)", surfaces::surge),
    check("drop", Quick, RAYLEIGH, |trial| surfaces::drop(trial, 2, [15.0, 25.0])),
    check("drop-3d", Long, RAYLEIGH, |trial| surfaces::drop(trial, 3, [15.0, 20.0])),
];

impl Check {
    /// `changes` are set in each of its scenes.
    pub fn run(&'static self, (backend, threads): (Backend, usize), changes: &[(String, String)]) -> Verdict {
        let (started, mut trial) =
            (Instant::now(), Trial::new(Options::default().backend(backend).threads(threads), changes));
        let error = (self.work)(&mut trial).err();
        let seconds = started.elapsed().as_secs_f64();
        Verdict { check: self, backend, findings: trial.findings, plots: trial.plots, error, seconds }
    }
}
