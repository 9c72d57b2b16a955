//! Reads `[[inlet]]` and `[[outlet]]`: where fluid enters and leaves, and at what rate, pressure or level.

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::fluid::SdfShape;

use super::motion::read_direction;
use super::tools::{read_active_interval, read_dye, read_width};
use super::{FluidContext, shapes};
use crate::base::formula::Formula;
use crate::base::text::{quoted, significant};
use crate::base::time_series::{SeriesSource, TimeSeries};
use crate::base::units::{Dimension, Quantity, QuantityKind};
use crate::io::formats::columns::{self, ColumnSpec};
use crate::scene::reader::{Entry, Section, Sign};
use crate::sph::inlet_pose;
use crate::sph::model::{Geometry, Inlet, InletSection, Opening, OpeningCondition};

const CONDITIONS: [&str; 4] = ["flow_rate", "velocity", "pressure", "level"];

pub(super) enum Outlet {
    /// Removes whatever enters it.
    Drain(Geometry),
    /// Holds a level or a pressure at one face. `depth` is that of its shape behind the face.
    Held { opening: Opening, depth: f64 },
}

/// Reads a constant, a formula in t, or `{ file }` with a table whose column has the key's `name`.
fn read_series(entry: &Entry, name: &'static str, kind: QuantityKind, duration: f64) -> Option<TimeSeries> {
    let source = if entry.is_table() {
        let file = entry
            .section(&["file"])?
            .require("file", &format!("give a CSV file with the columns `time` and `{name}`"))?;
        let wanted = [ColumnSpec { name: "time", kind: QuantityKind::TIME }, ColumnSpec { name, kind }];
        SeriesSource::Table(file.ok_or_reject(columns::read(&file.path()?, &wanted))?.rows)
    } else if let Some(text) = entry.as_text().filter(|text| text.to_lowercase().ends_with(".csv")) {
        return entry.reject(
            "this is the name of a file, not a value",
            format!("write {name} = {{ file = {text:?} }}"),
        );
    } else if let Some(text) = entry.as_text().filter(|text| is_formula(text)) {
        let formula = entry.ok_or_reject(Formula::parse(text))?;
        if let Some(unknown) = formula.parameters.iter().find(|name| *name != "t") {
            return entry.reject(
                format!("the formula uses {}, which has no value", quoted(unknown)),
                "it may use t, in seconds, and its value is in SI units",
            );
        }
        SeriesSource::Formula(formula)
    } else {
        SeriesSource::Constant(entry.quantity(kind, Sign::Any)?)
    };
    let series = TimeSeries { source, scale: 1.0 };
    match series.samples(duration).into_iter().find(|sample| !sample[1].is_finite() || sample[1].abs() > 1e12)
    {
        Some([time, _]) => entry.reject(
            format!("`{name}` is undefined or enormous at {} s", significant(time, 3)),
            "check its formula or its table",
        ),
        None => Some(series),
    }
}

/// A number before a word is a quantity, even if its unit is misspelled, and should get that message.
fn is_formula(text: &str) -> bool {
    Quantity::parse(text).is_err() && (Formula::parse(text).is_ok() || text.contains(['(', '*', '+']))
}

fn read_condition(section: &Section, context: FluidContext, area: f64) -> Option<OpeningCondition> {
    let Some((name, entry)) = section.at_most_one_of(&CONDITIONS) else {
        section.require("flow_rate", "give a volume per unit time, such as \"2 L/s\", or a `velocity`")?;
        return None;
    };
    let series = |kind| read_series(&entry, name, kind, context.duration);
    Some(match name {
        "flow_rate" => {
            let dimensions = context.domain.dimensions;
            let kind = QuantityKind {
                dimension: Dimension([dimensions as i32, 0, -1]),
                name: if dimensions == 2 { "a flow rate per meter of width" } else { "a flow rate" },
                usual_unit: if dimensions == 2 { "m^2/s" } else { "m^3/s" },
            };
            OpeningCondition::Speed(TimeSeries { scale: 1.0 / area, ..series(kind)? })
        }
        "velocity" => OpeningCondition::Speed(series(QuantityKind::VELOCITY)?),
        "pressure" => OpeningCondition::Pressure(series(QuantityKind::PRESSURE)?),
        _ => OpeningCondition::Level(series(QuantityKind::LENGTH)?),
    })
}

pub(super) fn read_inlet(entry: &Entry, context: FluidContext) -> Option<Opening> {
    let keys = ["position", "direction", "radius", "size", "profile", "dye", "start", "stop"];
    let section = entry.section(&[&keys[..], &CONDITIONS].concat())?;
    let domain = context.domain;
    let is_2d = context.domain.dimensions == 2;
    let position = section
        .require("position", "give the center of the inlet's opening")
        .and_then(|entry| super::gauges::read_inside(entry, domain));
    let direction = section
        .require("direction", "give the direction of the flow, such as [0, 0, -1]")
        .and_then(|entry| read_direction(&entry));
    let opening = match section.at_most_one_of(&["radius", "size"]) {
        Some(("size", size)) if is_2d => {
            read_width(&size, context).map(|width| InletSection::Slot { size: [width, 1.0] })
        }
        Some(("size", size)) => size.map_items(2, |edge| read_width(edge, context)).and_then(|edges| {
            edges.try_into().ok().map(|size| InletSection::Slot { size }).or_else(|| {
                size.reject(
                    "the `size` of an inlet must be two lengths",
                    "give the horizontal width of the opening, then the length of its other edge",
                )
            })
        }),
        _ => section
            .require("radius", "give a `radius`, or a `size`")
            .and_then(|radius| read_width(&radius, context))
            .map(|radius| {
                if is_2d {
                    InletSection::Slot { size: [2.0 * radius, 1.0] }
                } else {
                    InletSection::Round { radius }
                }
            }),
    };
    let condition = read_condition(&section, context, opening.map_or(1.0, |opening| opening.area()));
    let is_parabolic =
        section.optional("profile", |profile| profile.choice(&[("uniform", false), ("parabolic", true)]));
    let dye = read_dye(&section, 0.0);
    let during = read_active_interval(&section);
    if !domain.contains(position? + direction? * context.fluid.spacing) {
        return section.get("direction")?.reject("this inlet points out of the box", "reverse `direction`");
    }
    let inlet = Inlet {
        pose: inlet_pose(position?, direction?),
        section: opening?,
        speed: 0.0,
        is_parabolic: is_parabolic?.unwrap_or(false),
        dye: dye?,
        during: during?,
    };
    let has_flow_rate = section.get("flow_rate").is_some();
    Some(Opening { key: section.key, inlet, condition: condition?, bottom: 0.0, has_flow_rate })
}

pub(super) fn read_outlet(entry: &Entry, context: FluidContext, distances: &mut Vec<f32>) -> Option<Outlet> {
    let section = entry.section(&[&shapes::KEYS[..], &["level", "pressure", "direction", "dye"]].concat())?;
    let geometry =
        shapes::read(&section, context, shapes::ShapeRole::Outlet, distances).map(|shape| shape.geometry);
    if section.get("level").or(section.get("pressure")).is_none() {
        section.forbid(&["direction", "dye"], "unless the outlet has a `level` or a `pressure`");
        return geometry.map(Outlet::Drain);
    }
    let condition = read_condition(&section, context, 1.0);
    let dye = read_dye(&section, 0.0);
    let geometry = geometry?;
    let (axis, inward) = read_face(&section, context, &geometry)?;
    let half = Vec3::from(geometry.shape.size).as_dvec3();
    let pose = inlet_pose(geometry.pose.position + inward * half[axis], inward);
    // The opening's edges, in the frame of the shape.
    let edges =
        [DVec3::Y, DVec3::Z].map(|edge| (geometry.pose.rotation.inverse() * (pose.rotation * edge)).abs());
    let section_shape = match geometry.shape.kind {
        SdfShape::CYLINDER => InletSection::Round { radius: half.y },
        _ if edges[0].max_element() < 0.9999 => {
            return section.get("rotation")?.reject(
                "the face at which this outlet holds the fluid has no horizontal edge",
                "turn the box so that it has one",
            );
        }
        _ if context.domain.dimensions == 2 => InletSection::Slot { size: [2.0 * half[1 - axis], 1.0] },
        _ => InletSection::Slot { size: edges.map(|edge| 2.0 * edge.dot(half)) },
    };
    let inlet = Inlet {
        pose,
        section: section_shape,
        speed: 0.0,
        is_parabolic: false,
        dye: dye?,
        during: [0.0, f64::INFINITY],
    };
    let opening =
        Opening { key: section.key, inlet, condition: condition?, bottom: 0.0, has_flow_rate: false };
    Some(Outlet::Held { opening, depth: 2.0 * half[axis] })
}

/// The face of an outlet's shape through which the fluid leaves: the shape's axis, and the normal that points
/// at the fluid.
fn read_face(section: &Section, context: FluidContext, geometry: &Geometry) -> Option<(usize, DVec3)> {
    let axes = match geometry.shape.kind {
        SdfShape::BOX => context.domain.dimensions,
        SdfShape::CYLINDER => 1,
        _ => {
            return section.get("shape")?.reject(
                "an outlet with a `level` or a `pressure` needs a flat face",
                "make it a `box`, or a `cylinder` along the flow",
            );
        }
    };
    let faces = (0..axes)
        .flat_map(|axis| [-1.0, 1.0].map(|sign| (axis, geometry.pose.rotation * DVec3::AXES[axis] * sign)));
    let (low, high) = context.domain.bounds();
    let is_exposed = |&(axis, normal): &(usize, DVec3)| {
        let distance = f64::from(geometry.shape.size[axis]) + context.fluid.spacing;
        let point = geometry.pose.position + normal * distance;
        (point - point.clamp(low, high)).dot(normal) < 1e-9 * distance
    };
    let exposed: Vec<_> = faces.filter(is_exposed).collect();
    if let ([face], None) = (&exposed[..], section.get("direction")) {
        return Some(*face);
    }
    let entry = section.require(
        "direction",
        "fluid could reach several faces of this outlet: give the direction in which it flows out, such as [1, 0, 0]",
    )?;
    let direction = read_direction(&entry)?;
    exposed.into_iter().find(|face| face.1.dot(direction) < -0.999).or_else(|| {
        entry.reject(
            "no face of the outlet looks into the box against this direction",
            "give the direction in which the fluid flows out, along an axis of the shape",
        )
    })
}
