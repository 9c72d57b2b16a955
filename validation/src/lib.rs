//! The checks of `meniscus validate`: scenes whose results are known from a closed form or a publication.
//! The test suite runs the same ones.
//!
//! This crate is internal: any release may change it.
#![allow(missing_docs)]

mod channels;
mod context;
mod fitting;
mod flows;
mod free_surfaces;
mod lennard_jones;
mod loads;
mod mechanics;
mod meshes;
mod molecules;
mod results;
mod settling;
mod solutions;
mod still_water;
mod thin_solids;
mod waves;
mod wetting;

use std::time::Instant;

use meniscus_engine::{Backend, Error, Options};

use CheckLength::{Long, Quick};
use context::CheckContext;

pub use self::fitting::{mean, mean_and_variance};
pub use self::flows::filled_to;
pub use results::{CheckResult, Comparison, report};

type Result<T = ()> = std::result::Result<T, Error>;

/// How long a check takes on one core: seconds (`Quick`) or minutes (`Long`).
#[derive(Clone, Copy, PartialEq)]
pub enum CheckLength {
    Quick,
    Long,
}

pub struct Check {
    pub name: &'static str,
    pub length: CheckLength,
    /// Where the expected values come from.
    pub source: &'static str,
    has_bonds_or_charges: bool,
    body: fn(&mut CheckContext) -> Result,
}

const fn check(
    name: &'static str,
    length: CheckLength,
    source: &'static str,
    body: fn(&mut CheckContext) -> Result,
) -> Check {
    Check { name, length, source, has_bonds_or_charges: false, body }
}

const CANONICAL: &str = "the canonical (NVT) distribution";
const GHIA: &str = "Ghia, Ghia and Shin, J. Comput. Phys. 48, 387 (1982)";
const RAYLEIGH: &str = "Rayleigh's period and Laplace's pressure; the bound on the damping is our own";
const ADDED_MASS: &str = "Newton's law with the added mass; the allowance for viscosity is our own";
const YOUNG: &str = "the scene's contact angle";
const VISCOSITY: &str =
    "\"Shear-rate dependence of the viscosity of the Lennard-Jones liquid at the triple point\"";
const STABILITY: &str = "Archimedes' principle, and the righting moment of a wall-sided hull";
const CLOTH: &str = "conservation of mass, and static equilibrium";
const WAVES: &str = "the height that the scene asks for";
const SPCE: &str = "Berendsen et al., J. Phys. Chem. 91, 6269 (1987)";

#[rustfmt::skip]
pub const CHECKS: &[Check] = &[
    check("lattice", Quick, "LAMMPS, bench/log.6Oct16.lj.fixed.icc.1", lennard_jones::lattice),
    check("time-step", Quick, "velocity Verlet is a second-order integrator", lennard_jones::time_step),
    check("thermostats", Quick, CANONICAL, lennard_jones::thermostats),
    check("liquid", Quick, "NIST's Standard Reference Simulation Website", lennard_jones::liquid),
    check("argon", Quick, "Rahman, Phys. Rev. 136, A405 (1964); the peak from LAMMPS", lennard_jones::argon),
    check("coexistence", Long, "Vrabec et al., Mol. Phys. 104, 1509 (2006)", lennard_jones::coexistence),
    check("viscosity", Long, VISCOSITY, lennard_jones::viscosity),
    check("rock-salt", Quick, "Madelung's constant", molecules::rock_salt).of_molecules(),
    check("chains", Quick, "the radius of gyration of an ideal chain", molecules::chains).of_molecules(),
    check("water", Quick, SPCE, molecules::water).of_molecules(),
    check("water-long", Long, SPCE, molecules::water_long).of_molecules(),
    check("water-energy", Long, "energy conservation in NVE", molecules::water_energy).of_molecules(),
    check("water-compressibility", Long, "NPT volume fluctuations against the response to pressure", molecules::water_compressibility).of_molecules(),
    check("tip4p2005", Long, "Abascal and Vega, J. Chem. Phys. 123, 234505 (2005)", solutions::tip4p2005).of_molecules(),
    check("long-steps", Long, "the same system at a time step of 1 fs", solutions::long_steps).of_molecules(),
    check("polymer-melt", Long, "LAMMPS, on the same chains", molecules::polymer_melt).of_molecules(),
    check("hydrostatic", Quick, "hydrostatic equilibrium", |context| flows::hydrostatic(context, 2)),
    check("hydrostatic-3d", Long, "hydrostatic equilibrium", |context| flows::hydrostatic(context, 3)),
    check("buoyancy", Quick, "Archimedes' principle", flows::buoyancy),
    check("poiseuille", Quick, "the series solution for start-up Poiseuille flow", |context| flows::poiseuille(context, 2)),
    check("poiseuille-3d", Long, "the series solution for start-up Poiseuille flow", |context| flows::poiseuille(context, 3)),
    check("taylor-green", Quick, "the Taylor-Green solution", |context| flows::taylor_green(context, &[100.0])),
    check("taylor-green-range", Long, "the Taylor-Green solution", |context| flows::taylor_green(context, &[50.0, 200.0])),
    check("cavity", Quick, GHIA, |context| flows::cavity(context, 50.0, 0.04)),
    check("cavity-fine", Long, GHIA, |context| flows::cavity(context, 100.0, 0.02)),
    check("film", Quick, "Nusselt's solution for a falling film", free_surfaces::film),
    check("standing-wave", Quick, "linear wave theory", free_surfaces::standing_wave),
    check("piston-waves", Long, "Biesel's linear theory of a piston wavemaker", free_surfaces::piston_waves),
    check("surge", Quick, "Martin and Moyce, Phil. Trans. R. Soc. A 244, 312 (1952)", free_surfaces::surge),
    check("drop", Quick, RAYLEIGH, |context| free_surfaces::drop(context, 2, [15.0, 25.0])),
    check("drop-3d", Long, RAYLEIGH, |context| free_surfaces::drop(context, 3, [15.0, 20.0])),
    check("wall-forces", Quick, "hydrostatic equilibrium", |context| still_water::wall_forces(context, 2)),
    check("wall-forces-3d", Long, "hydrostatic equilibrium", |context| still_water::wall_forces(context, 3)),
    check("pyramid", Quick, "hydrostatic equilibrium", still_water::pyramid),
    check("thin-gate", Quick, "hydrostatic equilibrium", |context| thin_solids::gate(context, 2)),
    check("thin-gate-3d", Long, "hydrostatic equilibrium", |context| thin_solids::gate(context, 3)),
    check("thin-plate", Quick, "Archimedes' principle", thin_solids::plate),
    check("thin-hull", Long, "Archimedes' principle", thin_solids::hull),
    check("suction", Quick, "hydrostatic equilibrium, and the vapor pressure of water", still_water::suction),
    check("near-neutral", Quick, ADDED_MASS, |context| settling::near_neutral(context, 2)),
    check("near-neutral-3d", Long, ADDED_MASS, |context| settling::near_neutral(context, 3)),
    check("settling", Long, "Faxén's series for a cylinder between walls", settling::faxen),
    check("duct", Quick, "Poiseuille flow", |context| channels::duct(context, 2)),
    check("duct-3d", Long, "the series solution for a square duct", |context| channels::duct(context, 3)),
    check("pipe", Long, "Hagen-Poiseuille flow", channels::pipe),
    check("tailwater", Quick, "the prescribed level, and continuity", |context| channels::tailwater(context, 2)),
    check("tailwater-3d", Long, "the prescribed level, and continuity", |context| channels::tailwater(context, 3)),
    check("weir", Long, "the discharge of a broad-crested weir; the bounds on the swings are our own", channels::weir),
    check("orifice", Long, "von Mises' theory of free streamlines", channels::orifice),
    check("rough-bed", Long, "Manning's formula with Strickler's coefficient", channels::rough_bed),
    check("cylinder", Long, "the usual values for an unbounded stream at Re 100", channels::cylinder),
    check("pendulum", Quick, "the period of a pendulum at a large amplitude", mechanics::pendulum),
    check("bounce", Quick, "Newton's law of restitution", mechanics::bounce),
    check("rolling", Quick, "rolling and sliding on an inclined plane", mechanics::rolling),
    check("catenary", Quick, "the catenary", mechanics::catenary),
    check("stack", Quick, "static equilibrium", mechanics::stack),
    check("ballast", Quick, STABILITY, |context| loads::ballast(context, 2)),
    check("ballast-3d", Long, STABILITY, |context| loads::ballast(context, 3)),
    check("couette", Quick, "circular Couette flow", loads::couette),
    check("impact", Quick, "conservation of momentum", loads::impact),
    check("cloth-pool", Quick, CLOTH, |context| loads::cloth_pool(context, 2)),
    check("cloth-pool-3d", Long, CLOTH, |context| loads::cloth_pool(context, 3)),
    check("regular-waves", Long, WAVES, |context| waves::regular(context, "piston")),
    check("flap-waves", Long, WAVES, |context| waves::regular(context, "flap")),
    check("wave-absorption", Long, "linear theory of a standing wave", waves::reflection),
    check("irregular-waves", Long, WAVES, waves::spectrum),
    check("sessile-drop", Quick, YOUNG, |context| wetting::sessile_drop(context, 2, &[60.0, 120.0])),
    check("sessile-drop-range", Long, YOUNG, |context| wetting::sessile_drop(context, 2, &[30.0, 45.0, 90.0, 150.0])),
    check("sessile-drop-3d", Long, YOUNG, |context| wetting::sessile_drop(context, 3, &[30.0, 60.0, 90.0, 120.0, 150.0])),
    check("capillary-rise", Long, "Jurin's law", |context| wetting::capillary_rise(context, &[30.0, 60.0, 135.0])),
];

impl Check {
    const fn of_molecules(self) -> Self {
        Self { has_bonds_or_charges: true, ..self }
    }

    pub fn runs_on(&self, backend: Backend) -> bool {
        !(self.has_bonds_or_charges && backend == Backend::Wgpu)
    }

    /// Runs the check. `overrides` are applied to each of its scenes.
    pub fn run(
        &'static self,
        backend: Backend,
        threads: usize,
        overrides: &[(String, String)],
    ) -> CheckResult {
        let started = Instant::now();
        let mut context = CheckContext::new(Options::default().backend(backend).threads(threads), overrides);
        let error = (self.body)(&mut context).err();
        let seconds = started.elapsed().as_secs_f64();
        CheckResult {
            check: self,
            backend,
            comparisons: context.comparisons,
            plots: context.plots,
            error,
            seconds,
        }
    }
}
