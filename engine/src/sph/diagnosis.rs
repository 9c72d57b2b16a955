//! The error message of a fluid run that became unstable: when, where, and the likely cause.

use meniscus_kernels::layout::Fault;
use meniscus_kernels::layout::fluid::SIDES;

use super::backend::SphParticles;
use super::measure::visit_particles;
use super::model::Mobility;
use super::particles::FluidParticle;
use super::system::SphSystem;
use crate::api::error::Error;
use crate::api::solver::Halt;
use crate::base::text::significant;

pub(super) fn diagnose(system: &SphSystem, particles: &SphParticles, halt: Halt) -> Error {
    let kind = halt.kind();
    let found = |id| {
        let own = visit_particles(system, particles, |chunk| {
            chunk.iter().find(|particle| particle.id == id).copied()
        });
        system.ranks.concat(own.into_iter().flatten().flatten().collect()).pop()
    };
    let (cause, help) = match halt {
        Halt::Explained { cause, help } => (cause, help.into()),
        Halt::Device(message) => (message, "if it happens again, try --backend cpu".into()),
        Halt::Fault(Fault::HaloOverflow) => (
            "the fluid has been packed far beyond its density".into(),
            "check that inlets have room to flow into".into(),
        ),
        Halt::Fault(Fault::Escaped { .. }) => {
            ("a body has moved beyond the range of the coordinates".into(), "close the box's sides".into())
        }
        Halt::Fault(Fault::Unstable { id }) => found(id)
            .map_or(("a particle blew up".into(), "raise `fluid.sound_speed`".into()), |particle| {
                explain_instability(system, &particle)
            }),
    };
    Error::new(
        kind,
        format!(
            "the run became unstable at {} s (step {}): {cause}\nhelp: {help}",
            significant(system.clock.time, 5),
            system.clock.step
        ),
    )
}

/// The unstable particle's state, and advice.
fn explain_instability(system: &SphSystem, particle: &FluidParticle) -> (String, String) {
    let model = &system.model;
    let sound_speed = significant(system.constants.sound_speed, 3);
    let state = format!(
        "particle {} at {} has a speed of {} m/s and a pressure of {} Pa",
        particle.id - system.first_fluid_id() + 1,
        model.domain.format_point(particle.point),
        significant(particle.velocity.length().into(), 3),
        significant(particle.pressure.into(), 3)
    );
    let moving = model
        .solids
        .iter()
        .zip(&system.solids.states[SIDES..])
        .filter(|(solid, _)| !matches!(solid.mobility, Mobility::Fixed));
    let mut near = moving.filter(|(_, solid)| {
        model.shape_context().distance(&solid.shape, solid.pose.to_local(particle.point))
            < 3.0 * model.fluid.support_radius()
            || !system.constants.has_free_surface
    });
    let help = match near.next() {
        Some((solid, _)) => format!(
            "{} may be squeezing fluid that has no way out; \
             otherwise raise `fluid.sound_speed` from {sound_speed} m/s",
            solid.key
        ),
        None if system.budget.inflow > 0.0
            && f64::from(particle.pressure) > model.fluid.density * system.constants.sound_speed.powi(2) =>
        {
            "fluid may be flowing into a space that is full: add an outlet, or stop the inflow sooner".into()
        }
        None => format!(
            "the speed of sound, {sound_speed} m/s, is probably too low for this flow: \
             raise `fluid.sound_speed`"
        ),
    };
    (state, help)
}
