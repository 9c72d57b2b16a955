//! Strains the box, and the atoms with it, as LAMMPS's `fix deform` does. Velocities are left as they are.

use glam::{DMat3, DVec3};

use super::settings::COMPONENTS;
use crate::api::solver::Halt;
use crate::md::integrate::box_change::deform_box;
use crate::md::system::MdSystem;

/// The box changes once in this many steps, or more often if one change would exceed this strain. Each change
/// costs a rebuild of the neighbor lists.
const LONGEST_PERIOD: f64 = 10.0;
const LARGEST_INCREMENT: f64 = 5e-4;

/// The engineering strains so far, by [`COMPONENTS`].
#[derive(Clone, Copy, Default)]
pub(in crate::md) struct Deformation {
    pub in_stage: [f64; 6],
    /// Of all stages together, without what a barostat or a relaxation has done.
    pub total: [f64; 6],
}

/// The number of steps between two changes of the box, if the current stage strains it.
pub(in crate::md) fn period(system: &MdSystem) -> Option<u64> {
    let fastest =
        system.stage().mechanics.strain.iter().flatten().map(|strain| strain.abs()).reduce(f64::max)?;
    Some((LARGEST_INCREMENT / fastest).clamp(1.0, LONGEST_PERIOD) as u64)
}

impl Deformation {
    pub(in crate::md) fn enter_stage(&mut self, system: &mut MdSystem) -> Result<(), Halt> {
        self.in_stage = [0.0; 6];
        if system.stage().minimizes() && system.stage().mechanics.strains_box() {
            self.strain_to(system, 1)
        } else {
            Ok(())
        }
    }

    /// Whether a stage with these strains of one step would have come so far in `steps` steps.
    pub(in crate::md) fn follows(&self, strains: &[Option<f64>; 6], steps: u64) -> bool {
        self.in_stage.iter().zip(strains).all(|(&reached, per_step)| {
            match per_step.filter(|&own| own != 0.0) {
                Some(per_step) => (-0.01..LONGEST_PERIOD).contains(&(reached / per_step - steps as f64)),
                None => reached == 0.0,
            }
        })
    }

    /// At the start of each period, gives the box the strain that is due at its end.
    pub(in crate::md) fn apply_if_due(&mut self, system: &mut MdSystem) -> Result<(), Halt> {
        let (step, clock) = (system.step(), system.clock);
        match period(system) {
            Some(period) if step.is_multiple_of(period) || step == clock.start_step => self.strain_to(
                system,
                (step + 1).next_multiple_of(period).min(clock.end_step) - clock.start_step,
            ),
            _ => Ok(()),
        }
    }

    fn strain_to(&mut self, system: &mut MdSystem, steps: u64) -> Result<(), Halt> {
        let mut next = *self;
        let mut gradient = DMat3::IDENTITY;
        for (k, (_, [row, column])) in COMPONENTS.into_iter().enumerate() {
            let Some(per_step) = system.stage().mechanics.strain[k] else { continue };
            next.in_stage[k] = per_step * steps as f64;
            let entry = &mut gradient.col_mut(column)[row];
            if row == column {
                *entry = (1.0 + next.in_stage[k]).max(1e-6) / (1.0 + self.in_stage[k]);
                next.total[k] = (1.0 + self.total[k]) * *entry - 1.0;
            } else {
                *entry = next.in_stage[k] - self.in_stage[k];
                next.total[k] += *entry;
            }
        }
        deform_box(system, gradient, DVec3::ONE, "`deform`").map(|()| *self = next)
    }
}
