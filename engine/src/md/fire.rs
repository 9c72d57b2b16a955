//! Energy minimisation by FIRE (Bitzek et al. 2006, doi:10.1103/PhysRevLett.97.170201), with unit masses.
//!
//! Forces and moves are capped, so that it can start from any overlap.

use meniscus_kernels::layout::{Descent, Totals};
use serde::{Deserialize, Serialize};

use super::model::Scales;

/// In units of σ/√ε. A Lennard-Jones solid turns unstable near 0.05.
const FIRST_STEP: f64 = 0.002;
const LONGEST_STEP: f64 = 0.03;
const SHORTEST_STEP: f64 = 1e-5;
/// In σ.
const LONGEST_MOVE: f64 = 0.05;
const FIRST_STEERING: f64 = 0.15;
/// How many downhill moves pass before the step grows.
const PATIENCE: u32 = 5;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fire {
    scales: Scales,
    step: f64,
    steering: f64,
    downhill: u32,
}

impl Fire {
    pub(crate) fn new(scales: Scales) -> Self {
        Self { scales, step: FIRST_STEP, steering: FIRST_STEERING, downhill: 0 }
    }

    /// The next move, from the totals at the present positions.
    pub(crate) fn next(&mut self, totals: &Totals) -> Descent {
        let (mut keep, mut steer) = (0.0, 0.0);
        if totals.power < 0.0 {
            (self.step, self.steering, self.downhill) =
                ((self.step / 2.0).max(SHORTEST_STEP), FIRST_STEERING, 0);
        } else {
            keep = 1.0 - self.steering;
            steer = if totals.force2 > 0.0 {
                self.steering * (totals.speed2 / totals.force2).sqrt()
            } else {
                0.0
            };
            self.downhill += 1;
            if self.downhill > PATIENCE {
                (self.step, self.steering) = ((self.step * 1.1).min(LONGEST_STEP), self.steering * 0.99);
            }
        }
        let dt = self.step * self.scales.length / self.scales.energy.sqrt();
        let max_speed = LONGEST_MOVE * self.scales.length / dt;
        Descent { keep: keep as f32, push: (steer + dt) as f32, dt: dt as f32, max_speed: max_speed as f32 }
    }
}
