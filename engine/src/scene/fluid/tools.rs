//! Reads `[[tool]]`, and the keys that it shares with `[[inlet]]`.

use glam::DVec3;

use super::FluidContext;
use crate::base::units::QuantityKind;
use crate::scene::reader::{Entry, Section, Sign};
use crate::sph::model::{ScriptedTool, ToolAction, ToolSettings};

const ACTIONS: [(&str, ToolAction); 5] = [
    ("grab", ToolAction::Grab),
    ("pull", ToolAction::Pull),
    ("push", ToolAction::Push),
    ("stir", ToolAction::Stir),
    ("pour", ToolAction::Pour),
];

pub(super) fn read_active_interval(section: &Section) -> Option<[f64; 2]> {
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
pub(super) fn read_width(entry: &Entry, context: FluidContext) -> Option<f64> {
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

pub(super) fn read_dye(section: &Section, default: f64) -> Option<f64> {
    Some(section.optional("dye", |dye| dye.quantity(QuantityKind::NUMBER, Sign::Any))?.unwrap_or(default))
}

pub(super) fn read_tool(entry: &Entry, context: FluidContext) -> Option<ScriptedTool> {
    let section =
        entry.section(&["action", "position", "path", "radius", "speed", "dye", "start", "stop"])?;
    let action = section
        .require("action", "use \"grab\", \"pull\", \"push\", \"stir\" or \"pour\"")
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
        ToolAction::Pull => section.forbid(&["speed", "dye"], "for a pull"),
        ToolAction::Pour => {}
        _ => section.forbid(&["dye"], "unless the tool pours"),
    }
    Some(ScriptedTool {
        tool: ToolSettings { action: action?, radius: radius?, speed: speed?, dye: dye? },
        path: path?,
        during: during?,
    })
}
