//! Pair potentials in double precision, in the model's units. The back ends get them compiled.

use std::sync::Arc;

use super::curve::Curve;
use crate::formula::Formula;

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    /// Lennard-Jones is n = 12, m = 6.
    Mie {
        sigma: f64,
        epsilon: f64,
        n: f64,
        m: f64,
    },
    Morse {
        depth: f64,
        alpha: f64,
        r0: f64,
    },
    Buckingham {
        a: f64,
        rho: f64,
        c: f64,
    },
    Yukawa {
        a: f64,
        kappa: f64,
    },
    Table(Arc<Curve>),
    Formula(Arc<Formula>, Vec<f64>),
}

/// The factor that makes a Mie well exactly ε deep.
fn mie_factor(n: f64, m: f64) -> f64 {
    n / (n - m) * (n / m).powf(m / (n - m))
}

impl Shape {
    /// The energy, and its derivative with respect to `r`.
    fn at(&self, r: f64) -> (f64, f64) {
        match *self {
            Self::Mie { sigma, epsilon, n, m } => {
                let (scale, repulsion, attraction) =
                    (mie_factor(n, m) * epsilon, (sigma / r).powf(n), (sigma / r).powf(m));
                (scale * (repulsion - attraction), scale * (m * attraction - n * repulsion) / r)
            }
            Self::Morse { depth, alpha, r0 } => {
                let decay = (-alpha * (r - r0)).exp();
                (depth * decay * (decay - 2.0), 2.0 * alpha * depth * decay * (1.0 - decay))
            }
            Self::Buckingham { a, rho, c } => {
                let (repulsion, attraction) = (a * (-r / rho).exp(), c / r.powi(6));
                (repulsion - attraction, 6.0 * attraction / r - repulsion / rho)
            }
            Self::Yukawa { a, kappa } => {
                let energy = a * (-kappa * r).exp() / r;
                (energy, -energy * (kappa + 1.0 / r))
            }
            Self::Table(ref curve) => curve.at(r),
            Self::Formula(ref formula, ref parameters) => formula.at(r, parameters),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scheme {
    Truncated,
    Shifted,
    ForceShifted,
}

/// One potential between one pair of species.
#[derive(Clone, Debug)]
pub(crate) struct Term {
    pub shape: Shape,
    pub cutoff: f64,
    /// What the scheme takes off the energy at the cutoff, and off the slope everywhere.
    pub shift: (f64, f64),
    pub tail: bool,
}

impl Term {
    pub(crate) fn new(shape: Shape, cutoff: f64, scheme: Scheme, tail: bool) -> Self {
        // Just inside, for shapes such as (1 − r/cutoff)^2.5 that end at the cutoff.
        let (energy, slope) = shape.at(cutoff * (1.0 - 1e-14));
        let shift = match scheme {
            Scheme::Truncated => (0.0, 0.0),
            Scheme::Shifted => (energy, 0.0),
            Scheme::ForceShifted => (energy, slope),
        };
        Self { shape, cutoff, shift, tail }
    }

    pub(crate) fn at(&self, r: f64) -> (f64, f64) {
        if r >= self.cutoff {
            return (0.0, 0.0);
        }
        let (energy, slope) = self.shape.at(r);
        (energy - self.shift.0 - (r - self.cutoff) * self.shift.1, slope - self.shift.1)
    }

    /// ∫ U dV and −∫ r U′ dV over all space beyond the cutoff.
    fn tail_integrals(&self, dimensions: f64) -> (f64, f64) {
        let (true, Shape::Mie { sigma, epsilon, n, m }) = (self.tail, &self.shape) else { return (0.0, 0.0) };
        let surface = 2.0 * (dimensions - 1.0) * std::f64::consts::PI * self.cutoff.powf(dimensions);
        let integral = |p: f64| {
            mie_factor(*n, *m) * epsilon * surface * (sigma / self.cutoff).powf(p) / (p - dimensions)
        };
        (integral(*n) - integral(*m), n * integral(*n) - m * integral(*m))
    }
}

/// The sum of the terms between one pair of species, and the distances that characterise it.
#[derive(Clone, Debug)]
pub(crate) struct Pair {
    pub terms: Vec<Term>,
    /// Zero if the two do not interact.
    pub cutoff: f64,
    /// The ε of a lone Mie term; otherwise the depth of the well, but at least 1.
    pub epsilon: f64,
    /// Closer than this the energy is above [`Self::CONTACT`] ε: fills keep this distance.
    pub contact: f64,
    /// Closer than this it is above [`Self::OVERLAP`] ε.
    pub core: f64,
    /// Closer than this the potential is undefined, or has turned over into a bottomless pit.
    pub inner: f64,
}

impl Pair {
    const CONTACT: f64 = 20.0;
    pub(crate) const OVERLAP: f64 = 1e4;
    /// Lennard-Jones reaches [`Self::CONTACT`] at this many σ.
    pub(crate) const CONTACT_IN_SIGMA: f64 = 0.8428;

    pub(crate) fn new(terms: Vec<Term>) -> Self {
        let cutoff = terms.iter().map(|term| term.cutoff).fold(0.0, f64::max);
        let mut pair = Self { terms, cutoff, epsilon: 1.0, contact: 0.0, core: 0.0, inner: 0.0 };
        // From the cutoff inwards, in steps of half a percent, to where the spline table ends.
        let radii = (0..1110).map(|k| cutoff * (1.0 - 1e-9) * 0.995f64.powi(k));
        let mut samples: Vec<(f64, f64)> = radii.map(|r| (r, pair.at(r).0)).collect();
        if let Some(undefined) = samples.iter().position(|(_, energy)| energy.is_nan()) {
            pair.inner = samples[undefined.saturating_sub(1)].0;
            samples.truncate(undefined.max(1));
        }
        let bottomless = samples.last().is_some_and(|last| last.1 < -Self::OVERLAP);
        if bottomless {
            let barrier =
                samples.windows(3).rposition(|three| three[0].1 < three[1].1 && three[1].1 >= three[2].1);
            samples.truncate(barrier.map_or(1, |at| at + 2));
            pair.inner = barrier.map_or(pair.inner, |at| samples[at + 1].0);
        }
        pair.epsilon = match pair.terms[..] {
            [Term { shape: Shape::Mie { epsilon, .. }, .. }] => epsilon,
            _ => samples.iter().map(|sample| -sample.1).fold(1.0, f64::max),
        };
        pair.contact = pair.first_above(&samples, Self::CONTACT * pair.epsilon);
        pair.core = pair.first_above(&samples, Self::OVERLAP * pair.epsilon);
        pair
    }

    /// Coming from outside, where the energy first passes `limit`.
    fn first_above(&self, samples: &[(f64, f64)], limit: f64) -> f64 {
        let Some(first) = samples.iter().position(|sample| sample.1 > limit) else { return self.inner };
        let (mut inside, mut outside) = (samples[first].0, samples[first.saturating_sub(1)].0);
        for _ in 0..30 {
            let middle = (inside + outside) / 2.0;
            *(if self.at(middle).0 > limit { &mut inside } else { &mut outside }) = middle;
        }
        outside
    }

    /// The energy, and its derivative with respect to `r`.
    pub(crate) fn at(&self, r: f64) -> (f64, f64) {
        self.terms
            .iter()
            .map(|term| term.at(r))
            .fold((0.0, 0.0), |sum, part| (sum.0 + part.0, sum.1 + part.1))
    }

    /// What a uniform fluid beyond the cutoff adds to the energy and the virial, for a unit density.
    pub(crate) fn tail_integrals(&self, dimensions: usize) -> (f64, f64) {
        let parts = self.terms.iter().map(|term| term.tail_integrals(dimensions as f64));
        parts.fold((0.0, 0.0), |sum, part| (sum.0 + part.0, sum.1 + part.1))
    }
}
