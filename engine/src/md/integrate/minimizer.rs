//! Runs a stage of energy minimization. `fire.rs` has the algorithm.

use meniscus_kernels::layout::Totals;

use super::box_relaxation;
use super::fire::Fire;
use crate::api::solver::Halt;
use crate::base::text::counted;
use crate::base::units::QuantityKind;
use crate::md::snapshot;
use crate::md::system::MdSystem;

/// In ε/σ.
const DEFAULT_FORCE_TOLERANCE: f64 = 0.01;
/// For an imported topology, in kJ/mol/nm. It is about a tenth of the typical force at room temperature.
const FORCE_FIELD_TOLERANCE: f64 = 100.0;
/// The forces of a small strain are below the default tolerance, and those left on many atoms add up to a load. In a
/// solid the default is therefore this many decades tighter at first. So that rounding noise cannot keep the stage
/// from ending, it rises by a decade in this many steps.
const TIGHTER_DECADES: f64 = 2.5;
const STEPS_PER_DECADE: f64 = 1500.0;

/// A minimization that is under way. FIRE uses the back end's velocity column, so the atoms' real velocities
/// are kept here until it ends.
#[derive(Clone)]
pub(in crate::md) struct Minimizer {
    pub fire: Fire,
    /// The real velocities, by id.
    pub velocities: Vec<[f64; 3]>,
    /// The sums at the start, whose kinetic energy and momentum are reported throughout.
    pub initial_totals: Totals,
}

/// How a minimization stands after some steps.
pub(in crate::md) enum Minimization {
    Continues,
    Converged,
    OutOfSteps { warning: String },
}

impl Minimizer {
    pub(in crate::md) fn begin(system: &mut MdSystem) -> Result<Self, Halt> {
        let measurement = system.measure()?;
        let initial_totals = measurement.totals;
        let velocities = snapshot::frame(&measurement)?.velocities;
        system.replace_velocities(|_| [0.0; 3])?;
        Ok(Self { fire: Fire::new(system.model.stiff_scales()), velocities, initial_totals })
    }

    /// Takes steps until no force exceeds the tolerance, but at most `max_steps`.
    pub(in crate::md) fn advance(
        &mut self,
        system: &mut MdSystem,
        max_steps: u64,
        tolerance: Option<f64>,
    ) -> Result<Minimization, Halt> {
        let scales = system.model.stiff_scales();
        let default = if system.model.has_imported_topology() {
            FORCE_FIELD_TOLERANCE
        } else {
            DEFAULT_FORCE_TOLERANCE * scales.energy / scales.length
        };
        let decades = if tolerance.is_none() && system.model.studies_solid() { TIGHTER_DECADES } else { 0.0 };
        let tolerance = tolerance.unwrap_or(default);
        let last_step = system.step() + max_steps;
        let relaxation = system.stage().mechanics.relaxation;
        let largest_force = loop {
            let is_last = system.step() >= last_step;
            let taken = system.step() - system.clock.start_step;
            let is_box_due = taken.is_multiple_of(box_relaxation::PERIOD);
            let decades_left = if system.continues_stage() {
                (decades - taken as f64 / STEPS_PER_DECADE).max(0.0)
            } else {
                0.0
            };
            let mut measurement = system.measure()?;
            let are_atoms_settled = measurement.totals.largest_force <= tolerance / 10f64.powf(decades_left);
            let mut is_box_settled = relaxation.is_none();
            if let Some(target) = relaxation.filter(|_| !is_last && (are_atoms_settled || is_box_due)) {
                is_box_settled = box_relaxation::step(system, &target)?;
                measurement = system.measure()?;
            }
            if are_atoms_settled && is_box_settled {
                return Ok(Minimization::Converged);
            }
            if is_last {
                break measurement.totals.largest_force;
            }
            let step = self.fire.next_move(&measurement.totals);
            measurement.take_minimizer_step(&step)?;
        };
        if system.continues_stage() {
            return Ok(Minimization::Continues);
        }
        let format_force = |force| system.model.units.format_value(force, QuantityKind::FORCE);
        let left = match largest_force > tolerance {
            true => format!(
                "with a force of {} left; its tolerance is {}",
                format_force(largest_force),
                format_force(tolerance)
            ),
            false => "before the box had settled".into(),
        };
        let steps = counted(system.stage().steps, "step");
        Ok(Minimization::OutOfSteps {
            warning: format!("{} ended after {steps} {left}", system.stage().label),
        })
    }

    /// Ends the stage at the current step, and gives the atoms their velocities back.
    pub(in crate::md) fn finish(self, system: &mut MdSystem) -> Result<(), Halt> {
        system.clock.end_step = system.step();
        system.integrator.is_minimizing = 0;
        system.replace_velocities(|id| self.velocities[id].map(|component| component as f32))
    }
}
