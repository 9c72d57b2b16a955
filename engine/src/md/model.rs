//! A molecular scene, checked and in internal units. Everything downstream trusts it.

use glam::DVec3;
use meniscus_kernels::layout::{self, Bath};
use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::barostat::Barostat;
use super::potential::Pair;
use crate::problem::Key;
use crate::space::{Domain, Lattice, Region};
use crate::units::Units;

pub(crate) const MAX_PARTICLES: f64 = 2e9;
pub(crate) const MAX_SPECIES: usize = 64;

pub(crate) struct Model {
    pub units: Units,
    pub seed: u64,
    /// A barostat changes it as the run goes on.
    pub domain: Domain,
    pub gravity: DVec3,
    pub species: Vec<Species>,
    pub pairs: Pairs,
    /// The longest pair cutoff.
    pub cutoff: f64,
    /// An import comes first.
    pub fills: Vec<Fill>,
    /// At least one.
    pub stages: Vec<Stage>,
}

pub(crate) struct Species {
    pub name: String,
    pub mass: f64,
    pub frozen: bool,
    /// By side.
    pub walls: [Wall; 6],
}

/// U = ε [(2/15) (σ/z)⁹ − attraction (σ/z)³], shifted to zero at the cutoff.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wall {
    pub sigma: f64,
    pub epsilon: f64,
    pub attraction: f64,
    pub cutoff: f64,
}

impl Wall {
    /// Fills keep this distance; the force there is about 18 ε/σ.
    pub(crate) fn contact(&self) -> f64 {
        0.75 * self.sigma
    }

    /// Before the shift.
    pub(crate) fn energy(&self, distance: f64) -> f64 {
        self.epsilon
            * (2.0 / 15.0 * (self.sigma / distance).powi(9)
                - self.attraction * (self.sigma / distance).powi(3))
    }

    pub(crate) fn compile(&self) -> layout::Wall {
        layout::Wall {
            sigma: self.sigma as f32,
            repulsion: (2.0 / 15.0 * self.epsilon) as f32,
            attraction: (self.attraction * self.epsilon) as f32,
            cutoff: self.cutoff as f32,
            energy_shift: self.energy(self.cutoff) as f32,
        }
    }
}

/// A potential for each unordered pair of species.
pub(crate) struct Pairs(Vec<Pair>);

impl Pairs {
    /// The pairs of `count` species, in the order that [`Self::new`] takes them.
    pub(crate) fn order(count: usize) -> impl Iterator<Item = (usize, usize)> {
        (0..count).flat_map(|b| (0..=b).map(move |a| (a, b)))
    }

    pub(crate) fn new(pairs: Vec<Pair>) -> Self {
        Self(pairs)
    }

    pub(crate) fn index(&self, a: usize, b: usize) -> usize {
        a.max(b) * (a.max(b) + 1) / 2 + a.min(b)
    }

    pub(crate) fn get(&self, a: usize, b: usize) -> &Pair {
        &self.0[self.index(a, b)]
    }

    pub(crate) fn longest_cutoff(&self) -> f64 {
        self.0.iter().map(|pair| pair.cutoff).fold(0.0, f64::max)
    }

    pub(crate) fn distinct(&self) -> &[Pair] {
        &self.0
    }
}

/// A source of particles.
pub(crate) struct Fill {
    /// Its table in the scene, for messages.
    pub key: Key,
    /// The species, each with its share. Empty if the placement lists them.
    pub mixture: Vec<(usize, f64)>,
    pub placement: Placement,
    pub region: Region,
    pub min_distance: Option<f64>,
    pub temperature: Option<f64>,
    pub drift: DVec3,
    pub frozen: bool,
}

pub(crate) enum Placement {
    Lattice(Block),
    Random(Amount),
    Listed(Listed),
}

/// Cell (0, 0, 0) starts `offset` cells from the box's origin. Without `cells` the lattice has no end.
pub(crate) struct Block {
    pub lattice: Lattice,
    pub constant: f64,
    pub cells: Option<DVec3>,
    pub offset: DVec3,
}

#[derive(Clone, Copy)]
pub(crate) enum Amount {
    Count(u64),
    Density(f64),
}

/// Particles that the user gave one by one. All but `positions` may be empty.
#[derive(Default)]
pub(crate) struct Listed {
    pub positions: Vec<DVec3>,
    pub velocities: Vec<DVec3>,
    pub species: Vec<u8>,
    /// As their file numbers them.
    pub ids: Vec<u64>,
}

#[derive(Clone)]
pub(crate) struct Stage {
    pub name: Option<String>,
    /// What messages call it.
    pub label: String,
    /// For a minimisation, the most that it may take.
    pub steps: u64,
    pub method: Method,
    pub barostat: Option<Barostat>,
    pub analyses: Vec<Analysis>,
}

#[derive(Clone, Copy)]
pub(crate) enum Method {
    /// Until no force exceeds the tolerance.
    Minimize {
        tolerance: Option<f64>,
    },
    Dynamics {
        dt: f64,
        thermostat: Option<Thermostat>,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Thermostat {
    /// One of the kinds of [`Bath`].
    pub kind: u32,
    /// At the start and at the end of the stage.
    pub temperature: [f64; 2],
    pub time: f64,
}

impl Stage {
    pub(crate) fn minimizes(&self) -> bool {
        matches!(self.method, Method::Minimize { .. })
    }

    /// Zero for a minimisation, in which no time passes.
    pub(crate) fn dt(&self) -> f64 {
        if let Method::Dynamics { dt, .. } = self.method { dt } else { 0.0 }
    }

    pub(crate) fn thermostat(&self) -> Option<Thermostat> {
        if let Method::Dynamics { thermostat, .. } = self.method { thermostat } else { None }
    }

    pub(crate) fn bath_kind(&self) -> u32 {
        self.thermostat().map_or(Bath::NONE, |thermostat| thermostat.kind)
    }
}

/// What σ and ε are to Lennard-Jones: the smallest particle's size, and the deepest well.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Scales {
    pub length: f64,
    pub energy: f64,
}

impl Model {
    pub(crate) fn scales(&self) -> Scales {
        let acting = || self.pairs.distinct().iter().filter(|pair| !pair.terms.is_empty());
        let size = |pair: &Pair| {
            if pair.contact > 0.0 { pair.contact / Pair::CONTACT_IN_SIGMA } else { pair.cutoff / 2.0 }
        };
        Scales {
            length: acting().map(size).fold(self.cutoff, f64::min).max(self.cutoff / 10.0),
            energy: acting()
                .map(|pair| pair.epsilon)
                .filter(|&epsilon| epsilon > 0.0)
                .reduce(f64::max)
                .unwrap_or(1.0),
        }
    }

    /// The margin of the neighbor lists. It balances rebuilds against longer lists in a liquid.
    pub(crate) fn skin(&self, in_sigma: Option<f64>) -> f64 {
        in_sigma.unwrap_or(0.4) * self.scales().length
    }

    /// A particle may not move farther in one step: it could pass through another unnoticed.
    pub(crate) fn max_move(&self) -> f64 {
        self.cutoff / 2.0
    }

    /// What 0.005 is to Lennard-Jones, for the lightest species.
    pub(crate) fn usual_dt(&self) -> f64 {
        let (scales, mass) =
            (self.scales(), self.species.iter().map(|species| species.mass).fold(f64::INFINITY, f64::min));
        0.005 * scales.length * (mass / scales.energy).sqrt()
    }

    /// Whether the scene itself sets the whole in motion.
    pub(crate) fn has_drift(&self) -> bool {
        self.gravity != DVec3::ZERO || self.fills.iter().any(|fill| fill.drift != DVec3::ZERO)
    }

    pub(crate) fn has_barostat(&self) -> bool {
        self.stages.iter().any(|stage| stage.barostat.is_some())
    }

    /// Adds a stage that goes on as the last one ended, for ever as near as matters.
    pub(crate) fn go_on(&mut self, steps: u64) {
        let method = match self.stages.last().map(|stage| stage.method) {
            Some(Method::Dynamics { dt, thermostat }) => {
                let held = |ramp: Thermostat| Thermostat { temperature: [ramp.temperature[1]; 2], ..ramp };
                Method::Dynamics { dt, thermostat: thermostat.map(held) }
            }
            _ => Method::Dynamics { dt: self.usual_dt(), thermostat: None },
        };
        self.stages.push(Stage {
            name: None,
            label: "the time after the last stage".into(),
            steps,
            method,
            barostat: self.stages.last().and_then(|stage| stage.barostat).map(Barostat::held),
            analyses: Vec::new(),
        });
    }

    pub(crate) fn total_steps(&self) -> u64 {
        self.stages.iter().map(|stage| stage.steps).sum()
    }
}
