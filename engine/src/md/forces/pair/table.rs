//! The spline table through which both back ends evaluate any pair potential.
//!
//! The index comes from the bits of s = (r / cutoff)² as an `f32`. Each octave of s has 128 intervals, so
//! intervals narrow toward the core, where potentials are steep. An interval holds four numbers: the
//! coefficients of a parabola for F/r through its three Gauss points, and the energy at its start. Within the
//! interval, the energy is the integral of that parabola.
//!
//! Fitting the force rather than the energy keeps a truncated term's jump in energy from becoming a spike in
//! the force. Lennard-Jones is reproduced to a few parts in a million.

use meniscus_kernels::layout::{TABLE_BITS, TABLE_OCTAVES};

use super::potential::PairPotential;

pub(crate) const INTERVALS: u32 = TABLE_OCTAVES << TABLE_BITS;
/// Forces and energies deep in the core are clamped to these two values, so that their sums stay finite.
const LARGEST_FORCE: f64 = 1e26;
const LARGEST_ENERGY: f64 = 1e22;

/// The distance at fraction `t` of an interval.
fn radius(pair: &PairPotential, interval: u32, t: f64) -> f64 {
    let octave = 2f64.powi((interval >> TABLE_BITS) as i32 - TABLE_OCTAVES as i32);
    let steps = f64::from(1u32 << TABLE_BITS);
    pair.cutoff * (octave * (1.0 + (f64::from(interval) % steps + t) / steps)).sqrt()
}

/// The four numbers of one interval, with lengths in `unit`. Where the potential is undefined they are NaN,
/// which stops a run.
pub(crate) fn interval(pair: &PairPotential, unit: f64, interval: u32) -> [f32; 4] {
    // The distance of the outer Gauss points from the middle of the interval, √15 / 10.
    const SPREAD: f64 = 0.387_298_334_620_741_7;
    if radius(pair, interval, 1.0) < pair.inner {
        return [f32::NAN; 4];
    }
    let at = |t: f64| {
        let r = radius(pair, interval, t).max(pair.inner);
        let (energy, slope) = pair.at(r);
        (energy, -slope / r * unit * unit)
    };
    let [low, middle, high] = [0.5 - SPREAD, 0.5, 0.5 + SPREAD].map(|t| at(t).1);
    // One term of a sum may reach its cutoff inside this interval. Its energy at the cutoff is then weighted
    // by the fraction of the interval that it covers, which is right on average over the pairs there.
    let (from, to) = (radius(pair, interval, 0.0), radius(pair, interval, 1.0));
    let ending = pair.terms.iter().filter(|term| from < term.cutoff && term.cutoff < to.min(pair.cutoff));
    let beyond = ending.map(|term| term.at(term.cutoff * (1.0 - 1e-14)).0 * (to - term.cutoff) / (to - from));
    let energy = (at(0.0).0 - beyond.sum::<f64>()).clamp(-LARGEST_ENERGY, LARGEST_ENERGY);
    if low.abs() > LARGEST_FORCE || low.is_nan() {
        return [LARGEST_FORCE.copysign(energy) as f32, 0.0, 0.0, energy as f32];
    }
    let (slope, bend) =
        ((high - low) / (2.0 * SPREAD), (high + low - 2.0 * middle) / (2.0 * SPREAD * SPREAD));
    [middle - slope / 2.0 + bend / 4.0, slope - bend, bend, energy].map(|value| value as f32)
}

/// The largest distance outside the core at which the energy is discontinuous, with the size of the jump.
/// Cutoffs do not count. A jump exerts no force, so the dynamics would ignore it.
pub(crate) fn find_jump(pair: &PairPotential) -> Option<(f64, f64)> {
    (0..INTERVALS - 1).rev().find_map(|k| {
        let (from, to) = (radius(pair, k, 0.0), radius(pair, k, 1.0));
        let at_a_cutoff = pair.terms.iter().any(|term| (from..=to).contains(&term.cutoff));
        if to < 0.99 * pair.contact || from <= pair.inner || at_a_cutoff {
            return None;
        }
        let [c0, c1, c2, start] = interval(pair, 1.0, k).map(f64::from);
        let end = pair.at(to).0;
        let jump = end - (start - (to * to - from * from) / 2.0 * (c0 + c1 / 2.0 + c2 / 3.0));
        (jump.abs() > 0.01 * pair.epsilon.max(end.abs())).then_some((to, jump.abs()))
    })
}
