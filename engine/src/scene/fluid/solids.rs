//! Reads `[[solid]]`. A solid is fixed, follows a prescribed `motion`, or is a free body with a `density`.

use std::f64::consts::PI;

use meniscus_kernels::layout::fluid;

use super::motion::{self, read_axial_vector, read_rate};
use super::{FluidContext, shapes};
use crate::base::text::quoted;
use crate::base::units::QuantityKind;
use crate::scene::reader::{Entry, Section, Sign};
use crate::space::SIDES;
use crate::sph::model::{Mobility, SolidSpec};

pub(super) const MAX_SOLIDS: usize = 40;
/// Each inlet adds a solid behind its opening, so inlets count towards the kernels' limit on solids.
const _: () = assert!(MAX_SOLIDS + fluid::MAX_INLETS + SIDES.len() <= fluid::MAX_SOLIDS);

/// Appends the solid's name, or an empty string, to `names`.
pub(super) fn read(
    entry: &Entry,
    context: FluidContext,
    names: &mut Vec<String>,
    distances: &mut Vec<f32>,
) -> Option<SolidSpec> {
    let section = entry.section(
        &[
            &shapes::KEYS[..],
            &[
                "name",
                "slip",
                "roughness",
                "contact_angle",
                "motion",
                "density",
                "velocity",
                "angular_velocity",
            ],
        ]
        .concat(),
    )?;
    let name = section.optional("name", |entry| match entry.text()? {
        name if name == "box" || SIDES.contains(&name) || names.iter().any(|earlier| earlier == name) => {
            entry.reject(format!("the name {} is taken", quoted(name)), "choose another")
        }
        name => Some(name),
    });
    names.push(name.flatten().unwrap_or_default().into());
    let kind = section.at_most_one_of(&["motion", "density"]);
    let role = match kind {
        Some(("density", _)) => shapes::ShapeRole::Free,
        Some(_) => shapes::ShapeRole::Driven,
        None => shapes::ShapeRole::Fixed,
    };
    if role != shapes::ShapeRole::Free {
        section.forbid(&["velocity", "angular_velocity"], "unless a `density` makes the solid a free body");
    }
    let geometry = shapes::read(&section, context, role, distances);
    let slip = section.flag("slip");
    let roughness = read_roughness(&section, !slip);
    let contact_angle = section.optional("contact_angle", read_contact_angle);
    let mobility = match kind {
        Some(("density", density)) => {
            let velocity = section.optional("velocity", |velocity| velocity.vector(QuantityKind::VELOCITY));
            let angular_velocity = section.optional("angular_velocity", |angular_velocity| {
                read_axial_vector(angular_velocity, read_rate)
            });
            Mobility::Free {
                density: density.quantity(QuantityKind::DENSITY, Sign::Positive)?,
                velocity: velocity?.unwrap_or_default(),
                angular_velocity: angular_velocity?.unwrap_or_default(),
            }
        }
        Some((_, given)) => Mobility::Driven(motion::read(
            &given,
            geometry.as_ref().map_or(Default::default(), |geometry| geometry.pose.position),
        )?),
        None => Mobility::Fixed,
    };
    Some(SolidSpec {
        key: section.key,
        geometry: geometry?,
        slip,
        roughness: roughness?,
        contact_angle: contact_angle?.unwrap_or(context.fluid.contact_angle),
        mobility,
    })
}

pub(super) fn read_roughness(section: &Section, has_friction: bool) -> Option<f64> {
    if !has_friction {
        section.forbid(&["roughness"], "where there is free slip");
    }
    section
        .optional("roughness", |entry| entry.quantity(QuantityKind::LENGTH, Sign::NotNegative))
        .map(Option::unwrap_or_default)
}

pub(super) fn read_contact_angle(entry: &Entry) -> Option<f64> {
    match entry.as_number().or_else(|| entry.angle())? {
        angle if (0.0..=PI * (1.0 + 1e-9)).contains(&angle) => Some(angle),
        _ => entry.reject(
            "a contact angle is from 0 to 180 degrees, and a plain number is in radians",
            "give the angle through the liquid, such as \"60 deg\"",
        ),
    }
}
