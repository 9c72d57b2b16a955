//! Reads `[[solid]]`. A solid is fixed, follows a prescribed `motion`, or is a free body with a `density` or a `mass`.

use std::f64::consts::PI;

use super::copies::Copies;
use super::names::{Named, Names};
use super::shapes::{self, ShapeRole};
use super::{FluidContext, bodies, motion};
use crate::base::text::grouped;
use crate::base::units::QuantityKind;
use crate::scene::reader::{Entry, Section, Sign};
use crate::space::SIDES;
use crate::sph::model::{Geometry, MAX_SOLIDS, Mobility, SolidSpec};

const KEYS: [&str; 10] = [
    "name",
    "slip",
    "roughness",
    "contact_angle",
    "friction",
    "restitution",
    "copies",
    "motion",
    "density",
    "mass",
];

/// Appends the solid, or all its copies, to `solids`.
pub(super) fn read(
    entry: &Entry,
    context: FluidContext,
    names: &mut Names,
    distances: &mut Vec<f32>,
    solids: &mut Vec<SolidSpec>,
) -> Option<()> {
    let section = entry.section(&[&shapes::KEYS[..], &KEYS, &bodies::KEYS].concat())?;
    let copies = section.optional("copies", Copies::read);
    let count = copies.as_ref().and_then(Option::as_ref).map_or(1.0, Copies::count);
    if solids.len() as f64 + count > MAX_SOLIDS as f64 {
        return entry.reject(
            "with these copies the scene has too many solids",
            format!("use at most {}", grouped(MAX_SOLIDS as u64)),
        );
    }
    let first = SIDES.len() + solids.len();
    names.read(&section, Named::Solids(first..first + count as usize));
    let solid = read_solid(&section, context, distances)?;
    let Some(copies) = copies? else {
        solids.push(solid);
        return Some(());
    };
    let copy = |pose| SolidSpec { geometry: Geometry { pose, ..solid.geometry }, ..solid.clone() };
    solids.extend(copies.poses(solid.geometry.pose, context.seed, first).map(copy));
    Some(())
}

fn read_solid(section: &Section, context: FluidContext, distances: &mut Vec<f32>) -> Option<SolidSpec> {
    let kind = section.at_most_one_of(&["motion", "density", "mass"]);
    let role = match kind {
        Some(("motion", _)) => ShapeRole::Driven,
        Some(_) => ShapeRole::Free,
        None => ShapeRole::Fixed,
    };
    if role != ShapeRole::Free {
        section.forbid(&bodies::KEYS, "unless a `density` or a `mass` makes the solid a free body");
    }
    if role == ShapeRole::Driven {
        section.forbid(&["copies"], "for a solid with a `motion`");
    }
    let shape = shapes::read(section, context, role, distances);
    let slip = section.flag("slip");
    let roughness = read_roughness(section, !slip);
    let contact_angle = section.optional("contact_angle", read_contact_angle);
    let friction = read_friction(section);
    let restitution = section.optional("restitution", |entry| {
        match entry.quantity(QuantityKind::NUMBER, Sign::NotNegative)? {
            restitution @ ..=1.0 => Some(restitution),
            _ => entry.reject(
                "`restitution` cannot be above 1",
                "it is the speed after a bounce over that before it",
            ),
        }
    });
    let mobility = match kind {
        Some(("motion", given)) => Mobility::Driven(motion::read(
            &given,
            shape.as_ref().map_or(Default::default(), |shape| shape.geometry.pose.position),
        )?),
        Some(amount) => Mobility::Free(Box::new(bodies::read(section, amount, shape.as_ref())?)),
        None => Mobility::Fixed,
    };
    let shape = shape?;
    let plain = SolidSpec::new(
        section.key.clone(),
        shape.geometry,
        contact_angle?.unwrap_or(context.fluid.contact_angle),
        mobility,
    );
    Some(SolidSpec {
        mesh: shape.mesh,
        slip,
        roughness: roughness?,
        friction: friction?.unwrap_or(plain.friction),
        restitution: restitution?.unwrap_or(plain.restitution),
        ..plain
    })
}

pub(super) fn read_friction(section: &Section) -> Option<Option<f64>> {
    section.optional("friction", |entry| entry.quantity(QuantityKind::NUMBER, Sign::NotNegative))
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
