//! Biésel's linear theory of a paddle in a flume (Dean and Dalrymple, Water Wave Mechanics for Engineers and
//! Scientists, chapter 6). A paddle's stroke is its displacement at the still surface.

use std::f64::consts::{PI, TAU};

/// The standing waves beside the paddle that count towards its added mass.
const EVANESCENT_MODES: u32 = 30;
/// Beyond this kd the water is deep, and the hyperbolic functions would overflow.
const DEEP: f64 = 100.0;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Paddle {
    Piston,
    /// Hinged at the floor.
    Flap,
}

#[derive(Clone, Copy)]
pub(crate) struct Flume {
    pub paddle: Paddle,
    pub depth: f64,
    pub gravity: f64,
}

/// What a paddle does at one frequency.
#[derive(Clone, Copy)]
pub(crate) struct PaddleResponse {
    /// The wave's amplitude over the stroke's.
    pub height_ratio: f64,
    /// The mean pressure on the paddle over the fluid's density, per its speed and per its acceleration.
    pub damping: f64,
    pub added_mass: f64,
}

impl Flume {
    /// Solves ω² = g k tanh kd by Newton's method.
    pub(crate) fn wavenumber(&self, frequency: f64) -> f64 {
        let deep = frequency * frequency * self.depth / self.gravity;
        let improve =
            |kd: f64, _| kd - (kd * kd.tanh() - deep) / (kd.tanh() + kd * (1.0 - kd.tanh().powi(2)));
        (0..8).fold(deep / deep.tanh().sqrt(), improve) / self.depth
    }

    pub(crate) fn wavelength(&self, period: f64) -> f64 {
        TAU / self.wavenumber(TAU / period)
    }

    /// The height at which a wave breaks: Miche's limit on its steepness, or McCowan's on its depth.
    pub(crate) fn breaking_height(&self, period: f64) -> f64 {
        let length = self.wavelength(period);
        (0.142 * length * (TAU * self.depth / length).tanh()).min(0.78 * self.depth)
    }

    pub(crate) fn response(&self, frequency: f64) -> PaddleResponse {
        let depth = self.depth;
        let kd = (self.wavenumber(frequency) * depth).min(DEEP);
        // The integrals over the depth, in units of it, of the paddle's shape times a mode, and of the mode's square.
        let overlap = match self.paddle {
            Paddle::Piston => kd.sinh() / kd,
            Paddle::Flap => (kd * kd.sinh() - kd.cosh() + 1.0) / (kd * kd),
        };
        let norm = ((2.0 * kd).sinh() + 2.0 * kd) / (4.0 * kd);
        let deep = frequency * frequency * depth / self.gravity;
        let evanescent = |mode: u32| {
            let top = PI * f64::from(mode);
            let kd = (0..12).fold(top, |kd, _| top - (deep / kd).atan());
            let overlap = match self.paddle {
                Paddle::Piston => kd.sin() / kd,
                Paddle::Flap => (kd * kd.sin() + kd.cos() - 1.0) / (kd * kd),
            };
            4.0 * overlap * kd.sin() / kd / ((2.0 * kd).sin() + 2.0 * kd)
        };
        PaddleResponse {
            height_ratio: kd.sinh() * overlap / norm,
            damping: frequency * depth * overlap * kd.sinh() / (kd * kd * norm),
            added_mass: depth * (1..=EVANESCENT_MODES).map(evanescent).sum::<f64>(),
        }
    }

    /// The paddle's mean displacement over the depth, for a stroke of 1.
    pub(crate) fn mean_stroke(&self) -> f64 {
        if self.paddle == Paddle::Piston { 1.0 } else { 0.5 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paddles_follow_the_textbook() {
        let piston = Flume { paddle: Paddle::Piston, depth: 0.27, gravity: 9.81 };
        let frequency = TAU / 1.3;
        let kd = piston.wavenumber(frequency) * 0.27;
        assert!((9.81 * kd / 0.27 * kd.tanh() / (frequency * frequency) - 1.0).abs() < 1e-12);
        let norm = (2.0 * kd).sinh() + 2.0 * kd;
        assert!(
            (piston.response(frequency).height_ratio - 2.0 * ((2.0 * kd).cosh() - 1.0) / norm).abs() < 1e-12
        );
        let flap = Flume { paddle: Paddle::Flap, ..piston }.response(frequency);
        let ratio = 4.0 * kd.sinh() / kd * (kd * kd.sinh() - kd.cosh() + 1.0) / norm;
        assert!((flap.height_ratio - ratio).abs() < 1e-12);
        // The mean pressure under a wave of amplitude a is ρ g a tanh(kd) / kd.
        assert!((flap.damping * frequency / (9.81 * ratio * kd.tanh() / kd) - 1.0).abs() < 1e-12);
        // Shaken fast, a piston has the added mass of Westergaard's dam, 0.543 ρ d².
        assert!((piston.response(3000.0).added_mass / 0.27 - 0.543).abs() < 0.002);
    }
}
