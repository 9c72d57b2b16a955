//! Reads `[[inlet]]` and `[[tool]]`, which add or move fluid between a `start` and a `stop` time.

use glam::DVec3;

use super::FluidContext;
use crate::base::units::{Dimension, QuantityKind};
use crate::scene::reader::{Entry, Section, Sign};
use crate::sph::inlet_pose;
use crate::sph::model::{Inlet, InletSection, ScriptedTool, ToolAction, ToolSettings};

const ACTIONS: [(&str, ToolAction); 4] = [
    ("grab", ToolAction::Grab),
    ("push", ToolAction::Push),
    ("stir", ToolAction::Stir),
    ("pour", ToolAction::Pour),
];

fn read_active_interval(section: &Section) -> Option<[f64; 2]> {
    let [start, stop] = ["start", "stop"]
        .map(|name| section.optional(name, |time| time.quantity(QuantityKind::TIME, Sign::NotNegative)));
    let during = [start?.unwrap_or(0.0), stop?.unwrap_or(f64::INFINITY)];
    if during[1] > during[0] {
        Some(during)
    } else {
        section.get("stop")?.reject("this stops before it starts", "make `stop` later than `start`")
    }
}

/// Reads a length of at least one particle spacing, and at most the box's diagonal.
fn read_width(entry: &Entry, context: FluidContext) -> Option<f64> {
    let spacing = context.fluid.spacing;
    let widest = context.domain.flatten(context.domain.cell.diagonal()).length();
    match entry.length()? {
        width if width < spacing * (1.0 - 1e-9) => entry.reject(
            format!("{} is too small for the particle spacing", entry.name()),
            format!("use at least {} m, or lower `fluid.spacing`", spacing),
        ),
        width if width > widest => {
            entry.reject(format!("{} is larger than the box", entry.name()), "check its unit")
        }
        width => Some(width),
    }
}

fn read_dye(section: &Section, default: f64) -> Option<f64> {
    Some(section.optional("dye", |dye| dye.quantity(QuantityKind::NUMBER, Sign::Any))?.unwrap_or(default))
}

pub(super) fn read_inlet(entry: &Entry, context: FluidContext) -> Option<Inlet> {
    let section =
        entry.section(&["position", "direction", "radius", "size", "flow_rate", "dye", "start", "stop"])?;
    let domain = context.domain;
    let is_2d = context.domain.dimensions == 2;
    let position = section
        .require("position", "give the center of the inlet's opening")
        .and_then(|entry| super::gauges::read_inside(entry, domain));
    let direction = section
        .require("direction", "give the direction of the flow, such as [0, 0, -1]")
        .and_then(|entry| match entry.vector(QuantityKind::NUMBER)? {
            direction if direction.length() < 1e-9 => {
                entry.reject("this direction has no length", "give the direction of the flow")
            }
            direction => Some(direction),
        });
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
    let kind = QuantityKind {
        dimension: Dimension([domain.dimensions as i32, 0, -1]),
        name: "a flow rate",
        usual_unit: if is_2d { "m^2/s" } else { "m^3/s" },
    };
    let rate = section
        .require("flow_rate", "give a volume per unit time, such as \"2 L/s\"")
        .and_then(|rate| rate.quantity(kind, Sign::Positive));
    let dye = read_dye(&section, 0.0);
    let during = read_active_interval(&section);
    if !domain.contains(position? + direction?.normalize() * context.fluid.spacing) {
        return section.get("direction")?.reject("this inlet points out of the box", "reverse `direction`");
    }
    Some(Inlet {
        pose: inlet_pose(position?, direction?),
        section: opening?,
        speed: rate? / opening?.area(),
        dye: dye?,
        during: during?,
    })
}

pub(super) fn read_tool(entry: &Entry, context: FluidContext) -> Option<ScriptedTool> {
    let section =
        entry.section(&["action", "position", "path", "radius", "speed", "dye", "start", "stop"])?;
    let action = section
        .require("action", "use \"grab\", \"push\", \"stir\" or \"pour\"")
        .and_then(|action| action.choice(&ACTIONS));
    let point = |point: &Entry| point.vector(QuantityKind::LENGTH);
    let path: Option<Vec<DVec3>> = match section.at_most_one_of(&["position", "path"]) {
        Some(("path", path)) => section
            .require("stop", "a path needs the time at which it ends")
            .and(path.map_items(100_000, point))
            .and_then(|points| {
                if points.is_empty() {
                    path.reject("this path has no points", "give at least one")
                } else {
                    Some(points)
                }
            }),
        _ => section
            .require("position", "give a point, or a `path` of points")
            .and_then(|position| Some(vec![point(&position)?])),
    };
    let radius = section
        .require("radius", "give the radius of the sphere that the tool acts on")
        .and_then(|radius| read_width(&radius, context));
    let speed = section.optional("speed", |speed| {
        speed.quantity(
            QuantityKind::VELOCITY,
            if action == Some(ToolAction::Pour) { Sign::Positive } else { Sign::Any },
        )
    });
    let dye = read_dye(&section, 1.0);
    let during = read_active_interval(&section);
    match action? {
        ToolAction::Grab => section.forbid(&["speed", "dye"], "for a grab"),
        ToolAction::Pour => {}
        _ => section.forbid(&["dye"], "unless the tool pours"),
    }
    Some(ScriptedTool {
        tool: ToolSettings { action: action?, radius: radius?, speed: speed?, dye: dye? },
        path: path?,
        during: during?,
    })
}
