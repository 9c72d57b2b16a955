//! Energy minimization by FIRE (Bitzek et al. 2006, doi:10.1103/PhysRevLett.97.170201), with unit masses.
//!
//! Forces and displacements are capped, so that it can start from any overlap.

use meniscus_kernels::layout::{MinimizerStep, Totals};

use crate::md::model::ReferenceScales;

/// Time steps, in units of σ/√ε. A Lennard-Jones solid becomes unstable near 0.05.
const INITIAL_STEP: f64 = 0.002;
const MAX_STEP: f64 = 0.03;
const MIN_STEP: f64 = 1e-5;
/// The farthest that an atom moves in one step, in σ.
const MAX_DISPLACEMENT: f64 = 0.05;
/// The paper's α at the start: the weight with which the velocity is turned toward the force.
const INITIAL_MIXING: f64 = 0.15;
/// The number of downhill steps after which the time step starts to grow.
const DELAY_STEPS: u32 = 5;

#[derive(Clone)]
pub(crate) struct Fire {
    pub(in crate::md) scales: ReferenceScales,
    pub(in crate::md) step: f64,
    pub(in crate::md) mixing: f64,
    pub(in crate::md) downhill_steps: u32,
}

impl Fire {
    pub(crate) fn new(scales: ReferenceScales) -> Self {
        Self { scales, step: INITIAL_STEP, mixing: INITIAL_MIXING, downhill_steps: 0 }
    }

    /// Updates the time step and the mixing from the sums at the current positions, and returns the next
    /// move.
    pub(crate) fn next_move(&mut self, totals: &Totals) -> MinimizerStep {
        let (mut keep, mut steer) = (0.0, 0.0);
        if totals.power < 0.0 {
            self.step = (self.step / 2.0).max(MIN_STEP);
            self.mixing = INITIAL_MIXING;
            self.downhill_steps = 0;
        } else {
            keep = 1.0 - self.mixing;
            steer =
                if totals.force2 > 0.0 { self.mixing * (totals.speed2 / totals.force2).sqrt() } else { 0.0 };
            self.downhill_steps += 1;
            if self.downhill_steps > DELAY_STEPS {
                self.step = (self.step * 1.1).min(MAX_STEP);
                self.mixing *= 0.99;
            }
        }
        let dt = self.step * self.scales.length / self.scales.energy.sqrt();
        let max_speed = MAX_DISPLACEMENT * self.scales.length / dt;
        MinimizerStep {
            velocity_factor: keep as f32,
            force_factor: (steer + dt) as f32,
            dt: dt as f32,
            max_speed: max_speed as f32,
        }
    }
}
