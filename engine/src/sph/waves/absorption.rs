//! Active absorption by feedback from the pressure on the paddle, as in the force control of Spinneken and Swan
//! (2009, "Second-order wave maker theory using force-feedback control", Ocean Engineering 36).
//!
//! Whatever pressure the paddle feels beyond that of still water and of its own waves comes from waves that return.
//! It drives a correction of the stroke, as it would a mass on a spring and a damper. The damper is the paddle's
//! own wave damping, and the spring resonates with the mass and the added mass at the waves' period, so the
//! returning waves are not reflected. Such a system only takes energy out of the water, and cannot ring up.
//!
//! The feedback takes the mean pressure, and not the force. The force varies with the arrangement of the particles
//! by a percent of the hydrostatic thrust, which would take 4% off the waves' height.

use std::f64::consts::TAU;

use super::theory::{Flume, PaddleResponse};
use crate::bodies::motion::{Harmonic, ramp_share};

/// The mass is that of a layer of water this many spacings thick. The pressure on a wall follows its
/// acceleration a step late, which would make a much lighter one unstable.
const LAYER: f64 = 4.0;

/// Pressures are means over the paddle's face, divided by the fluid's density. Masses are scaled to match.
pub struct Absorber {
    /// The paddle's index among the solids, with the sides of the box first.
    pub solid: usize,
    /// The pressure of the paddle's own waves.
    wave_pressure: Vec<Harmonic>,
    ramp: f64,
    mass: f64,
    damping: f64,
    stiffness: f64,
    max_correction: f64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct AbsorberState {
    pub correction: f64,
    pub speed: f64,
    /// The first pressure that was measured.
    pub still_pressure: Option<f64>,
}

/// A paddle and the waves that it makes.
pub(crate) struct PaddleMotion<'a> {
    pub flume: Flume,
    pub stroke: &'a [Harmonic],
    pub period: f64,
    pub ramp: f64,
}

impl Absorber {
    pub(crate) fn new(solid: usize, motion: &PaddleMotion, spacing: f64, max_correction: f64) -> Self {
        let &PaddleMotion { flume, stroke, period, ramp } = motion;
        let pressure = |harmonic: &Harmonic| {
            let PaddleResponse { damping, added_mass, .. } = flume.response(harmonic.frequency);
            let [sine, cosine] = [-added_mass * harmonic.frequency, damping];
            let amplitude = harmonic.amplitude * harmonic.frequency * sine.hypot(cosine);
            Harmonic { amplitude, frequency: harmonic.frequency, phase: harmonic.phase + cosine.atan2(sine) }
        };
        let response = flume.response(TAU / period);
        let mass = LAYER * spacing * flume.mean_stroke();
        Self {
            solid,
            wave_pressure: stroke.iter().map(pressure).collect(),
            ramp,
            mass,
            damping: response.damping,
            stiffness: (mass + response.added_mass) * (TAU / period).powi(2),
            max_correction,
        }
    }

    /// Advances the correction from `time` by `dt`. The `pressure` is extrapolated hydrostatically to a fixed height,
    /// and is `None` if the paddle is dry.
    pub(crate) fn advance(&self, state: &mut AbsorberState, pressure: Option<f64>, time: f64, dt: f64) {
        let term =
            |harmonic: &Harmonic| harmonic.amplitude * (harmonic.frequency * time + harmonic.phase).sin();
        let own = self.wave_pressure.iter().map(term).sum::<f64>() * ramp_share(time, self.ramp);
        let excess =
            pressure.map_or(0.0, |pressure| pressure - *state.still_pressure.get_or_insert(pressure) - own);
        let push = -excess - self.stiffness * state.correction;
        let speed = (self.mass * state.speed + push * dt) / (self.mass + self.damping * dt);
        let correction = (state.correction + speed * dt).clamp(-self.max_correction, self.max_correction);
        state.speed = (correction - state.correction) / dt;
        state.correction = correction;
    }
}
