//! Reads `[[solid]]`: fixed, driven by a `motion`, or free if it has a `density`.

use super::motion::{self, about_axes, read_rate};
use super::{Setting, shapes};
use crate::scene::reader::{Entry, Sign};
use crate::space::SIDES;
use crate::sph::model::{Nature, Solid};
use crate::units::Kind;
use crate::words::quoted;

pub(super) const MAX_SOLIDS: usize = 40;
/// Each inlet brings a solid of its own.
pub(super) const MAX_INLETS: usize = 16;
const _: () = assert!(MAX_SOLIDS + MAX_INLETS + SIDES.len() <= meniscus_kernels::layout::fluid::MAX_SOLIDS);

/// `names` gains the solid's, or an empty one.
pub(super) fn read(
    entry: &Entry,
    setting: Setting,
    names: &mut Vec<String>,
    distances: &mut Vec<f32>,
) -> Option<Solid> {
    let section = entry.section(
        &[&shapes::KEYS[..], &["name", "slip", "motion", "density", "velocity", "angular_velocity"]].concat(),
    )?;
    let name = section.optional("name", |entry| match entry.text()? {
        name if name == "box" || SIDES.contains(&name) || names.iter().any(|earlier| earlier == name) => {
            entry.wrong(format!("the name {} is taken", quoted(name)), "choose another")
        }
        name => Some(name),
    });
    names.push(name.flatten().unwrap_or_default().into());
    let kind = section.either(&["motion", "density"]);
    let usage = match kind {
        Some(("density", _)) => shapes::Use::Free,
        Some(_) => shapes::Use::Driven,
        None => shapes::Use::Fixed,
    };
    if usage != shapes::Use::Free {
        section.forbid(&["velocity", "angular_velocity"], "unless a `density` makes the solid a free body");
    }
    let (geometry, slip) = (shapes::read(&section, setting, usage, distances), section.flag("slip"));
    let nature = match kind {
        Some(("density", density)) => {
            let velocity = section.optional("velocity", |velocity| velocity.vector(Kind::VELOCITY));
            let spin = section.optional("angular_velocity", |spin| about_axes(spin, read_rate));
            Nature::Free {
                density: density.quantity(Kind::DENSITY, Sign::Positive)?,
                velocity: velocity?.unwrap_or_default(),
                spin: spin?.unwrap_or_default(),
            }
        }
        Some((_, given)) => Nature::Driven(motion::read(
            &given,
            geometry.as_ref().map_or(Default::default(), |geometry| geometry.pose.position),
        )?),
        None => Nature::Fixed,
    };
    Some(Solid { key: section.key, geometry: geometry?, slip, nature })
}
