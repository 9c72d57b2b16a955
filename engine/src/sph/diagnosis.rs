//! Explains why a fluid run stopped: when, where, and what probably did it.

use meniscus_kernels::layout::Fault;
use meniscus_kernels::layout::fluid::SIDES;

use super::model::Nature;
use super::objects::distance;
use super::report::{Particle, survey};
use super::solver::FluidSolver;
use crate::error::Error;
use crate::solver::Halt;
use crate::words::significant;

impl FluidSolver {
    pub(super) fn diagnose(&self, halt: Halt) -> Error {
        let found = |id| {
            survey(self, |particles| particles.iter().find(|particle| particle.id == id).copied())
                .ok()?
                .into_iter()
                .flatten()
                .next()
        };
        let (cause, help) = match halt {
            Halt::Explained { cause, help } => (cause, help.into()),
            Halt::Device(message) => (message, "if it happens again, try --backend cpu".into()),
            Halt::Fault(Fault::Crowded) => (
                "the fluid has been packed far beyond its density".into(),
                "check that inlets have room to flow into".into(),
            ),
            Halt::Fault(Fault::Escaped { .. }) => {
                ("a body has flown off farther than can be followed".into(), "close the box's sides".into())
            }
            Halt::Fault(Fault::Unstable { id }) => found(id)
                .map_or(("a particle blew up".into(), "raise `fluid.sound_speed`".into()), |particle| {
                    self.cause(&particle)
                }),
        };
        Error::failure(format!(
            "the run became unstable at {} s (step {}): {cause}\nhelp: {help}",
            significant(self.clock.time, 5),
            self.clock.step
        ))
    }

    fn cause(&self, particle: &Particle) -> (String, String) {
        let (model, sound_speed) = (&self.model, significant(self.constants.sound_speed, 3));
        let state = format!(
            "particle {} at {} has a speed of {} m/s and a pressure of {} Pa",
            particle.id - self.first_fluid + 1,
            model.domain.show(particle.point),
            significant(particle.velocity.length().into(), 3),
            significant(particle.pressure.into(), 3)
        );
        let moving = model
            .solids
            .iter()
            .zip(&self.scenery.parts[SIDES..])
            .filter(|(solid, _)| !matches!(solid.nature, Nature::Fixed));
        let mut near = moving.filter(|(_, part)| {
            f64::from(distance(&part.form, &model.distances, part.pose.undo(particle.point).as_vec3a()))
                < 3.0 * model.fluid.radius()
                || !self.constants.has_surface
        });
        let help = match near.next() {
            Some((solid, _)) => format!(
                "{} may be squeezing fluid that has no way out; otherwise raise `fluid.sound_speed` from {sound_speed} m/s",
                solid.key
            ),
            None if self.ledger.inflow > 0.0
                && f64::from(particle.pressure)
                    > model.fluid.density * self.constants.sound_speed.powi(2) =>
            {
                "fluid may be flowing into a space that is full: add an outlet, or stop the inflow sooner"
                    .into()
            }
            None => format!(
                "the speed of sound, {sound_speed} m/s, is probably too low for this flow: raise `fluid.sound_speed`"
            ),
        };
        (state, help)
    }
}
