//! Reads `[[rope]]`: a rope, a chain or a mooring line.

use std::f64::consts::FRAC_PI_4;

use glam::DVec3;

use super::FluidContext;
use super::names::{Named, Names};
use super::solids::read_friction;
use crate::base::text::significant;
use crate::base::units::QuantityKind;
use crate::bodies::flexible::build::{Hanging, RopeSpec};
use crate::bodies::flexible::spec::{FlexibleSpec, Pin};
use crate::bodies::spec::DEFAULT_FRICTION;
use crate::scene::reader::{Entry, Sign};
use crate::space::SIDES;

/// The density of nylon, in kg/m³, and the stiffness of a rope of it per cross-section, in Pa.
const DENSITY: f64 = 1140.0;
const MODULUS: f64 = 1e9;
/// Of a smooth cylinder across a stream.
const DRAG_COEFFICIENT: f64 = 1.2;
/// A segment is about this many spacings long, as far as that gives a number of segments in this range.
const SEGMENT_LENGTH: f64 = 2.0;
const USUAL_SEGMENTS: [f64; 2] = [12.0, 100.0];
const MAX_SEGMENTS: i64 = 2000;
/// The most by which a rope may be stretched at the start.
const MAX_STRAIN: f64 = 0.2;

const KEYS: [&str; 11] = [
    "name",
    "from",
    "to",
    "between",
    "length",
    "diameter",
    "mass_per_length",
    "stiffness",
    "drag_coefficient",
    "friction",
    "segments",
];

pub(super) fn read(
    entry: &Entry,
    context: FluidContext,
    names: &mut Names,
    index: usize,
) -> Option<FlexibleSpec> {
    let section = entry.section(&KEYS)?;
    names.read(&section, Named::Rope(index));
    let [from, to] = ["from", "to"]
        .map(|name| read_point(&section.require(name, "give the position of that end")?, context));
    let ends = section
        .require("between", "say what each end is tied to: the name of a solid, \"box\", or \"free\"")
        .and_then(|entry| {
            let end = |name: &Entry| {
                if name.text()? == "free" { Some(None) } else { names.anchor(name, &["free"]).map(Some) }
            };
            <[_; 2]>::try_from(entry.map_items(2, end)?)
                .ok()
                .or_else(|| entry.reject("a rope has two ends", "name what `from` is tied to, then `to`"))
        });
    let value = |name, kind, sign| section.optional(name, |entry| entry.quantity(kind, sign));
    let length = value("length", QuantityKind::LENGTH, Sign::Positive);
    let mass_per_length = value("mass_per_length", QuantityKind::LINE_DENSITY, Sign::Positive);
    let stiffness = value("stiffness", QuantityKind::FORCE, Sign::Positive);
    let drag_coefficient = value("drag_coefficient", QuantityKind::NUMBER, Sign::NotNegative);
    let friction = read_friction(&section);
    let segments = section.optional("segments", |entry| entry.integer(2, MAX_SEGMENTS));
    let diameter =
        section.require("diameter", "give the diameter of a cylinder with the rope's volume")?.length()?;

    let (ends, [from, to]) = (ends?, [from?, to?]);
    let span = from.distance(to);
    let length = length?.unwrap_or(span);
    let is_held = ends.iter().all(Option::is_some);
    if span == 0.0 {
        return entry.reject("the rope's ends are in the same place", "move `from` and `to` apart");
    }
    if span > (1.0 + MAX_STRAIN) * length || (!is_held && (length / span - 1.0).abs() > 1e-3) {
        let help = if is_held {
            "lengthen it, or move its ends closer"
        } else {
            "a rope with a free end starts straight, so leave its `length` out"
        };
        return section
            .get("length")?
            .reject(format!("the rope's ends are {} m apart", significant(span, 4)), help);
    }
    let spacing = context.fluid.spacing;
    if !context.is_dry && diameter > 1.5 * spacing {
        return section.get("diameter")?.reject(
            "a rope must be thinner than 1.5 spacings, because water flows through it",
            "for a thicker one, use `copies` of a [[solid]] and a `chain` of joints",
        );
    }
    let area = FRAC_PI_4 * diameter * diameter;
    let usual_segments = (length / (SEGMENT_LENGTH * spacing)).clamp(USUAL_SEGMENTS[0], USUAL_SEGMENTS[1]);
    let rope = RopeSpec {
        ends: [from, to],
        length,
        segments: segments?.map_or(2 * (usual_segments / 2.0).ceil() as usize, |count| count as usize),
        diameter,
        mass_per_length: mass_per_length?.unwrap_or(DENSITY * area),
        stiffness: stiffness?.unwrap_or(MODULUS * area),
        drag_coefficient: drag_coefficient?.unwrap_or(DRAG_COEFFICIENT),
        friction: friction?.unwrap_or(DEFAULT_FRICTION),
    };
    let mut spec = rope.build(section.key, spacing, is_held.then(|| hanging(context, &rope)));
    let pin = |(node, solid): (usize, Option<usize>)| Some(Pin { node, solid: solid? });
    spec.pins = [0, rope.segments].into_iter().zip(ends).filter_map(pin).collect();
    Some(spec)
}

/// A point of a rope or a cloth, which must not be behind a wall.
pub(super) fn read_point(entry: &Entry, context: FluidContext) -> Option<DVec3> {
    let point = entry.vector(QuantityKind::LENGTH)?;
    match context.domain.wall_distances(point).find(|wall| wall.1 < -1e-6 * context.fluid.spacing) {
        Some((side, _)) => entry.reject(
            format!("this point is behind the wall at {}", SIDES[side]),
            "move it into the box, and check its units",
        ),
        None => Some(point),
    }
}

fn hanging(context: FluidContext, rope: &RopeSpec) -> Hanging {
    let domain = context.domain;
    let vertical = DVec3::AXES[domain.dimensions - 1];
    let up = (-context.gravity).normalize_or(vertical);
    let [from, to] = rope.ends;
    let is_wet = context.is_wet(from.midpoint(to));
    let weight = (rope.mass_per_length - f64::from(is_wet) * context.fluid.density * rope.area())
        * context.gravity.length();
    let has_floor = weight >= 0.0 && up == vertical && domain.is_wall(2 * (domain.dimensions - 1));
    Hanging {
        up: if weight >= 0.0 { up } else { -up },
        weight_per_length: weight.abs(),
        floor: if has_floor { domain.origin.dot(up) } else { f64::NEG_INFINITY },
    }
}
