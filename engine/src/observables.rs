//! What is measured of the whole system at one step.

/// One row of `thermo.csv`. Energies are totals over all particles.
#[derive(Clone, Debug, PartialEq)]
pub struct Observables {
    pub(crate) step: u64,
    pub(crate) time: f64,
    pub(crate) temperature: f64,
    pub(crate) kinetic: f64,
    pub(crate) potential: f64,
    pub(crate) pressure: Option<f64>,
    pub(crate) pressure_tensor: Option<[f64; 6]>,
}

impl Observables {
    /// Steps since the start, those of minimisations included.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// Simulated time. None passes in a minimisation.
    pub fn time(&self) -> f64 {
        self.time
    }

    /// Of the true degrees of freedom: without frozen particles, or a conserved drift of the whole.
    pub fn temperature(&self) -> f64 {
        self.temperature
    }

    /// The kinetic energy, drift included.
    pub fn kinetic(&self) -> f64 {
        self.kinetic
    }

    /// The energy of pairs, tail corrections, walls and gravity.
    pub fn potential(&self) -> f64 {
        self.potential
    }

    /// Kinetic and potential energy together.
    pub fn total(&self) -> f64 {
        self.kinetic + self.potential
    }

    /// The mean over the box, or `None` if the box has no size.
    pub fn pressure(&self) -> Option<f64> {
        self.pressure
    }

    /// As xx, yy, zz, xy, xz, yz, or `None` if the box has no size.
    pub fn pressure_tensor(&self) -> Option<[f64; 6]> {
        self.pressure_tensor
    }
}
