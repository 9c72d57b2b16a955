//! The error message of a fluid run that became unstable: when, where, and the likely cause.

use meniscus_kernels::layout::Fault;
use meniscus_kernels::layout::fluid::SIDES;

use super::boundaries::objects::signed_distance;
use super::measure::{FluidParticle, visit_particles};
use super::model::Mobility;
use super::solver::SphSolver;
use crate::api::error::Error;
use crate::api::solver::Halt;
use crate::base::text::significant;

impl SphSolver {
    pub(super) fn diagnose(&self, halt: Halt) -> Error {
        let kind = halt.kind();
        let found = |id| {
            visit_particles(self, |particles| particles.iter().find(|particle| particle.id == id).copied())
                .ok()?
                .into_iter()
                .flatten()
                .next()
        };
        let (cause, help) = match halt {
            Halt::Explained { cause, help } => (cause, help.into()),
            Halt::Device(message) => (message, "if it happens again, try --backend cpu".into()),
            Halt::Fault(Fault::HaloOverflow) => (
                "the fluid has been packed far beyond its density".into(),
                "check that inlets have room to flow into".into(),
            ),
            Halt::Fault(Fault::Escaped { .. }) => {
                ("a body has flown off farther than can be followed".into(), "close the box's sides".into())
            }
            Halt::Fault(Fault::Unstable { id }) => found(id)
                .map_or(("a particle blew up".into(), "raise `fluid.sound_speed`".into()), |particle| {
                    self.explain_instability(&particle)
                }),
        };
        Error::new(
            kind,
            format!(
                "the run became unstable at {} s (step {}): {cause}\nhelp: {help}",
                significant(self.clock.time, 5),
                self.clock.step
            ),
        )
    }

    fn explain_instability(&self, particle: &FluidParticle) -> (String, String) {
        let (model, sound_speed) = (&self.model, significant(self.constants.sound_speed, 3));
        let state = format!(
            "particle {} at {} has a speed of {} m/s and a pressure of {} Pa",
            particle.id - self.first_fluid_id + 1,
            model.domain.format_point(particle.point),
            significant(particle.velocity.length().into(), 3),
            significant(particle.pressure.into(), 3)
        );
        let moving = model
            .solids
            .iter()
            .zip(&self.solids.states[SIDES..])
            .filter(|(solid, _)| !matches!(solid.mobility, Mobility::Fixed));
        let mut near = moving.filter(|(_, part)| {
            f64::from(signed_distance(
                &part.shape,
                &model.distances,
                part.pose.to_local(particle.point).as_vec3a(),
            )) < 3.0 * model.fluid.support_radius()
                || !self.constants.has_free_surface
        });
        let help = match near.next() {
            Some((solid, _)) => format!(
                "{} may be squeezing fluid that has no way out; otherwise raise `fluid.sound_speed` from {sound_speed} m/s",
                solid.key
            ),
            None if self.budget.inflow > 0.0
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
