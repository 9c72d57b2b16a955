//! Reads `[[inlet]]` and `[[tool]]`: what acts on the fluid for a while.

use glam::DVec3;

use super::Setting;
use crate::scene::reader::{Entry, Section, Sign};
use crate::sph::facing;
use crate::sph::model::{Action, Gesture, Inlet, Mouth, Tool};
use crate::units::{Dimension, Kind};

const ACTIONS: [(&str, Action); 4] =
    [("grab", Action::Grab), ("push", Action::Push), ("stir", Action::Stir), ("pour", Action::Pour)];

fn read_times(section: &Section) -> Option<[f64; 2]> {
    let [start, stop] = ["start", "stop"]
        .map(|name| section.optional(name, |time| time.quantity(Kind::TIME, Sign::NotNegative)));
    let during = [start?.unwrap_or(0.0), stop?.unwrap_or(f64::INFINITY)];
    if during[1] > during[0] {
        Some(during)
    } else {
        section.get("stop")?.wrong("this stops before it starts", "make `stop` later than `start`")
    }
}

/// A length that is at least `least` spacings, and no more than the box.
fn read_width(entry: &Entry, setting: Setting, least: f64) -> Option<f64> {
    let (spacing, widest) =
        (setting.fluid.spacing, setting.domain.flatten(setting.domain.cell.diagonal()).length());
    match entry.length()? {
        width if width < least * spacing * (1.0 - 1e-9) => entry.wrong(
            format!("{} is too small for the particles", entry.name()),
            format!("use at least {} m, or lower `fluid.spacing`", least * spacing),
        ),
        width if width > widest => {
            entry.wrong(format!("{} is larger than the box", entry.name()), "check its unit")
        }
        width => Some(width),
    }
}

fn read_dye(section: &Section, usual: f64) -> Option<f64> {
    Some(section.optional("dye", |dye| dye.quantity(Kind::NUMBER, Sign::Any))?.unwrap_or(usual))
}

pub(super) fn read_inlet(entry: &Entry, setting: Setting) -> Option<Inlet> {
    let section =
        entry.section(&["position", "direction", "radius", "size", "flow_rate", "dye", "start", "stop"])?;
    let (domain, is_flat) = (setting.domain, setting.domain.dimensions == 2);
    let position = section
        .need("position", "give the middle of its mouth")
        .and_then(|entry| super::gauges::read_inside(entry, domain));
    let direction = section
        .need("direction", "give the way that the fluid flows, such as [0, 0, -1]")
        .and_then(|entry| match entry.vector(Kind::NUMBER)? {
            direction if direction.length() < 1e-9 => {
                entry.wrong("this direction has no length", "give the way that the fluid flows")
            }
            direction => Some(direction),
        });
    let mouth =
        match section.either(&["radius", "size"]) {
            Some(("size", size)) if is_flat => {
                read_width(&size, setting, 1.0).map(|width| Mouth::Slot { size: [width, 1.0] })
            }
            Some(("size", size)) => size.each(2, |edge| read_width(edge, setting, 1.0)).and_then(|edges| {
                edges.try_into().ok().map(|size| Mouth::Slot { size }).or_else(|| {
                    size.wrong("a mouth has two edges", "give its level width, then its other edge")
                })
            }),
            _ => section
                .need("radius", "give a `radius`, or a `size`")
                .and_then(|radius| read_width(&radius, setting, 1.0))
                .map(|radius| {
                    if is_flat { Mouth::Slot { size: [2.0 * radius, 1.0] } } else { Mouth::Round { radius } }
                }),
        };
    let kind = Kind {
        dimension: Dimension([domain.dimensions as i32, 0, -1]),
        name: "a flow rate",
        usual_unit: if is_flat { "m^2/s" } else { "m^3/s" },
    };
    let rate = section
        .need("flow_rate", "give a volume a second, such as \"2 L/s\"")
        .and_then(|rate| rate.quantity(kind, Sign::Positive));
    let (dye, during) = (read_dye(&section, 0.0), read_times(&section));
    if !domain.contains(position? + direction?.normalize() * setting.fluid.spacing) {
        return section.get("direction")?.wrong("this inlet points out of the box", "turn it round");
    }
    Some(Inlet {
        pose: facing(position?, direction?),
        mouth: mouth?,
        speed: rate? / mouth?.area(),
        dye: dye?,
        during: during?,
    })
}

pub(super) fn read_tool(entry: &Entry, setting: Setting) -> Option<Gesture> {
    let section =
        entry.section(&["action", "position", "path", "radius", "speed", "dye", "start", "stop"])?;
    let action = section
        .need("action", "use \"grab\", \"push\", \"stir\" or \"pour\"")
        .and_then(|action| action.choice(&ACTIONS));
    let point = |point: &Entry| point.vector(Kind::LENGTH);
    let path: Option<Vec<DVec3>> = match section.either(&["position", "path"]) {
        Some(("path", path)) => section
            .need("stop", "a path needs the time at which it ends")
            .and(path.each(100_000, point))
            .and_then(|points| {
                if points.is_empty() {
                    path.wrong("this path has no points", "give at least one")
                } else {
                    Some(points)
                }
            }),
        _ => section
            .need("position", "give a point, or a `path` of points")
            .and_then(|position| Some(vec![point(&position)?])),
    };
    let radius = section
        .need("radius", "give the size of the patch that it acts on")
        .and_then(|radius| read_width(&radius, setting, 1.0));
    let speed = section.optional("speed", |speed| {
        speed.quantity(Kind::VELOCITY, if action == Some(Action::Pour) { Sign::Positive } else { Sign::Any })
    });
    let (dye, during) = (read_dye(&section, 1.0), read_times(&section));
    match action? {
        Action::Grab => section.forbid(&["speed", "dye"], "for a grab"),
        Action::Pour => {}
        _ => section.forbid(&["dye"], "unless the tool pours"),
    }
    Some(Gesture {
        tool: Tool { action: action?, radius: radius?, speed: speed?, dye: dye? },
        path: path?,
        during: during?,
    })
}
