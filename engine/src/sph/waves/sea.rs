//! The harmonics of the surface's elevation: one for regular waves, and many for a JONSWAP spectrum (Hasselmann
//! et al. 1973, Deutsche Hydrographische Zeitschrift A8, no. 12).

use std::f64::consts::TAU;

use crate::base::random::{Purpose, random};
use crate::bodies::motion::Harmonic;

/// The frequencies of a spectrum, in units of its peak's. They hold over 97% of its energy; the waves beyond
/// would be too short for the spacing.
const BAND: [f64; 2] = [0.55, 2.5];

#[derive(Clone, Copy)]
pub(crate) struct Jonswap {
    /// The peak enhancement factor.
    pub gamma: f64,
    /// The time after which the waves repeat.
    pub repeat: f64,
    pub seed: u64,
}

/// With a `spectrum`, the `height` is the significant one, four standard deviations of the elevation, and the
/// `period` is that of the peak.
pub(crate) fn elevation(height: f64, period: f64, spectrum: Option<Jonswap>) -> Vec<Harmonic> {
    let Some(Jonswap { gamma, repeat, seed }) = spectrum else {
        return vec![Harmonic { amplitude: height / 2.0, frequency: TAU / period, phase: 0.0 }];
    };
    let harmonic = |number: u32| {
        let ratio = f64::from(number) * period / repeat;
        let width: f64 = if ratio <= 1.0 { 0.07 } else { 0.09 };
        let peak = gamma.powf((-(ratio - 1.0).powi(2) / (2.0 * width * width)).exp());
        Harmonic {
            amplitude: (ratio.powi(-5) * (-1.25 * ratio.powi(-4)).exp() * peak).sqrt(),
            frequency: TAU * f64::from(number) / repeat,
            phase: TAU * random(seed, 0, number, Purpose::Waves).in_unit_cube().x,
        }
    };
    let [first, last] = BAND.map(|ratio| (ratio * repeat / period) as u32);
    let mut harmonics: Vec<_> = (first..=last).map(harmonic).collect();
    let deviation = harmonics.iter().map(|harmonic| harmonic.amplitude.powi(2) / 2.0).sum::<f64>().sqrt();
    harmonics.iter_mut().for_each(|harmonic| harmonic.amplitude *= height / (4.0 * deviation));
    harmonics
}
