//! Pair potentials in double precision and model units. `md/forces/compile.rs` converts them to
//! Lennard-Jones coefficients or spline tables for the back ends.

use std::sync::Arc;

use super::curve::PotentialCurve;
use super::switch::{Switch, SwitchKind};
use crate::base::formula::Formula;
use crate::base::units::EV;

/// A potential's characteristic distances are found from this many samples. They run from the cutoff inward
/// in steps of 0.5%, down to the shortest distance of the spline table.
const SAMPLES: usize = 1110;

/// A functional form with its parameters, before any cutoff is applied.
#[derive(Clone, Debug)]
pub(crate) enum PairForm {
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
    Table(Arc<PotentialCurve>),
    /// A user's formula, and the values of its parameters.
    Formula(Arc<Formula>, Vec<f64>),
}

/// The prefactor that makes the well of a Mie potential exactly ε deep.
fn mie_factor(n: f64, m: f64) -> f64 {
    n / (n - m) * (n / m).powf(m / (n - m))
}

impl PairForm {
    /// The energy, and its derivative with respect to `r`.
    pub(crate) fn at(&self, r: f64) -> (f64, f64) {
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
            Self::Formula(ref formula, ref parameters) => formula.evaluate(r, parameters),
        }
    }
}

/// How a potential ends at its cutoff: as it is, with zero energy, or with zero energy and zero force. A
/// switch reaches those zeros by changing only the last stretch before the cutoff.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CutoffScheme {
    Truncated,
    Shifted,
    ForceShifted,
    Switched(Switch),
}

/// One functional form with its cutoff, between one pair of species.
#[derive(Clone, Debug)]
pub(crate) struct TruncatedPotential {
    pub form: PairForm,
    pub cutoff: f64,
    /// The energy and the slope at the cutoff that the [`CutoffScheme`] subtracts; zero where it does not.
    pub shift: (f64, f64),
    pub switch: Option<Switch>,
    /// Whether the long-range (tail) correction to the energy and the pressure is applied.
    pub tail: bool,
}

impl TruncatedPotential {
    pub(crate) fn new(form: PairForm, cutoff: f64, scheme: CutoffScheme, tail: bool) -> Self {
        // Evaluated just inside the cutoff, for forms such as (1 − r/cutoff)^2.5 that are undefined beyond
        // it.
        let (energy, slope) = form.at(cutoff * (1.0 - 1e-14));
        let shift = match scheme {
            CutoffScheme::Truncated | CutoffScheme::Switched(_) => (0.0, 0.0),
            CutoffScheme::Shifted => (energy, 0.0),
            CutoffScheme::ForceShifted => (energy, slope),
        };
        let switch = if let CutoffScheme::Switched(switch) = scheme { Some(switch) } else { None };
        Self { form, cutoff, shift, switch, tail }
    }

    /// The energy and its derivative with respect to `r`, after shifting or switching.
    pub(crate) fn at(&self, r: f64) -> (f64, f64) {
        if r >= self.cutoff {
            return (0.0, 0.0);
        }
        let (energy, slope) = self.form.at(r);
        match (self.switch, &self.form) {
            (None, _) => {}
            (
                Some(switch @ Switch { kind: SwitchKind::Force | SwitchKind::CharmmForce, .. }),
                &PairForm::Mie { sigma, epsilon, n, m },
            ) => {
                let [repulsion, attraction] = [n, m].map(|p| {
                    switch
                        .of_power(p, r, self.cutoff)
                        .map(|part| mie_factor(n, m) * epsilon * sigma.powf(p) * part)
                });
                return (repulsion[0] - attraction[0], repulsion[1] - attraction[1]);
            }
            (Some(switch), _) => {
                let [factor, factor_slope] = switch.factor(r, self.cutoff);
                return (energy * factor, slope * factor + energy * factor_slope);
            }
        }
        (energy - self.shift.0 - (r - self.cutoff) * self.shift.1, slope - self.shift.1)
    }

    /// ∫ U dV and −∫ r U′ dV over all space beyond the cutoff. Only Mie potentials have a tail correction.
    /// It also restores what a switch takes away within the cutoff.
    fn tail_integrals(&self, dimensions: f64) -> (f64, f64) {
        let (true, PairForm::Mie { sigma, epsilon, n, m }) = (self.tail, &self.form) else {
            return (0.0, 0.0);
        };
        let surface = 2.0 * (dimensions - 1.0) * std::f64::consts::PI * self.cutoff.powf(dimensions);
        let integral = |p: f64| {
            mie_factor(*n, *m) * epsilon * surface * (sigma / self.cutoff).powf(p) / (p - dimensions)
        };
        let Some(Switch { start, .. }) = self.switch else {
            return (integral(*n) - integral(*m), n * integral(*n) - m * integral(*m));
        };
        // Up to the start of the switch the loss is a constant. Simpson's rule takes it from there.
        const INTERVALS: u32 = 64;
        let loss =
            |r: f64| (self.form.at(r).0 - self.at(r).0) * surface * (r / self.cutoff).powf(dimensions) / r;
        let width = (self.cutoff - start) / f64::from(INTERVALS);
        let weighted = |k: u32| {
            loss(start + f64::from(k) * width)
                * if k.is_multiple_of(INTERVALS) { 1.0 } else { f64::from(2 + 2 * (k % 2)) }
        };
        let within =
            loss(start) * start / dimensions + (0..=INTERVALS).map(weighted).sum::<f64>() * width / 3.0;
        // The loss is continuous, so integration by parts makes its virial a multiple of its energy.
        let energy = integral(*n) - integral(*m) + within;
        (energy, dimensions * energy)
    }
}

/// The whole potential between one pair of species, which is a sum of terms, with its characteristic
/// distances.
#[derive(Clone, Debug)]
pub(crate) struct PairPotential {
    pub terms: Vec<TruncatedPotential>,
    /// The longest cutoff of the terms, or zero if the two species do not interact.
    pub cutoff: f64,
    /// The energy scale: the ε of a single Mie term, or else the depth of the well but at least 1.
    pub epsilon: f64,
    /// The distance below which the energy exceeds [`Self::CONTACT`] ε. Fills place atoms at least this far
    /// apart.
    pub contact: f64,
    /// The distance below which the energy exceeds [`Self::OVERLAP`] ε.
    pub core: f64,
    /// The distance below which the potential is undefined, or falls to −∞ as Buckingham's does.
    pub inner: f64,
}

impl PairPotential {
    const CONTACT: f64 = 20.0;
    pub(crate) const OVERLAP: f64 = 1e4;
    /// The distance, in σ, at which Lennard-Jones has an energy of [`Self::CONTACT`] ε.
    pub(crate) const CONTACT_IN_SIGMA: f64 = 0.8428;

    pub(crate) fn new(terms: Vec<TruncatedPotential>) -> Self {
        let cutoff = terms.iter().map(|term| term.cutoff).fold(0.0, f64::max);
        let mut pair = Self { terms, cutoff, epsilon: 1.0, contact: 0.0, core: 0.0, inner: 0.0 };
        let sample = |k: usize| {
            let r = cutoff * (1.0 - 1e-9) * 0.995f64.powi(k as i32);
            (r, pair.at(r).0)
        };
        let mut samples: Vec<(f64, f64)> = match pair.terms[..] {
            [] => return pair,
            // A force field can have 100,000 Lennard-Jones pairs. Their cores rise steadily, so a binary
            // search finds the few samples that matter.
            [TruncatedPotential { form: PairForm::Mie { epsilon, .. }, .. }]
                if epsilon > 0.0 && sample(SAMPLES - 1).1 > Self::OVERLAP * epsilon =>
            {
                let all: [usize; SAMPLES] = std::array::from_fn(|k| k);
                let around = |limit: f64| {
                    let first = all.partition_point(|&k| sample(k).1 <= limit * epsilon);
                    [first.saturating_sub(1), first]
                };
                let mut needed = [Self::CONTACT, Self::OVERLAP].map(around).concat();
                needed.sort_unstable();
                needed.into_iter().map(sample).collect()
            }
            _ => (0..SAMPLES).map(sample).collect(),
        };
        if let Some(undefined) = samples.iter().position(|(_, energy)| energy.is_nan()) {
            pair.inner = samples[undefined.saturating_sub(1)].0;
            samples.truncate(undefined.max(1));
        }
        let diverges = samples.last().is_some_and(|last| last.1 < -Self::OVERLAP);
        if diverges {
            let barrier =
                samples.windows(3).rposition(|three| three[0].1 < three[1].1 && three[1].1 >= three[2].1);
            samples.truncate(barrier.map_or(1, |at| at + 2));
            pair.inner = barrier.map_or(pair.inner, |at| samples[at + 1].0);
        }
        pair.epsilon = match pair.terms[..] {
            [TruncatedPotential { form: PairForm::Mie { epsilon, .. }, .. }] => epsilon,
            _ => samples.iter().map(|sample| -sample.1).fold(1.0, f64::max),
        };
        pair.contact = pair.first_above(&samples, Self::CONTACT * pair.epsilon);
        pair.core = pair.first_above(&samples, Self::OVERLAP * pair.epsilon);
        pair
    }

    /// The scales of two species between which only a many-body potential acts. They follow from the length and
    /// the depth of a dimer's bond, as for Lennard-Jones; a bond in a crystal is several times weaker.
    pub(crate) fn of_many_body(cutoff: f64, bond_length: f64, depth: f64) -> Self {
        let contact = Self::CONTACT_IN_SIGMA * bond_length / 2f64.powf(1.0 / 6.0);
        Self {
            terms: Vec::new(),
            cutoff,
            epsilon: (depth / 5.0).max(0.1 * EV),
            contact,
            core: 0.45 * bond_length,
            inner: 0.0,
        }
    }

    /// Whether a pair or a many-body potential acts between the two species.
    pub(crate) fn interacts(&self) -> bool {
        self.cutoff > 0.0
    }

    /// The largest distance at which the energy rises above `limit`, refined by bisection.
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

    /// The tail corrections: the integrals of the energy and the virial beyond the cutoff, at unit density.
    pub(crate) fn tail_integrals(&self, dimensions: usize) -> (f64, f64) {
        let parts = self.terms.iter().map(|term| term.tail_integrals(dimensions as f64));
        parts.fold((0.0, 0.0), |sum, part| (sum.0 + part.0, sum.1 + part.1))
    }
}
