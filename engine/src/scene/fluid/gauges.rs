//! Reads `[gauge]`: probes of the fluid, and of the loads on and the motion of solids, joints, ropes and cloths.

use std::ops::Range;

use glam::DVec3;

use super::motion::read_direction;
use super::names::{Named, Names};
use crate::base::text::{one_of, quoted};
use crate::base::units::QuantityKind;
use crate::bodies::joint::JointKind;
use crate::scene::reader::{Entry, Section, Sign};
use crate::space::{Domain, SIDES};
use crate::sph::COLUMNS;
use crate::sph::model::{self, Gauge, Loaded, SphModel};

const KINDS: [&str; 11] = [
    "height",
    "pressure",
    "velocity",
    "discharge",
    "run_up",
    "force",
    "torque",
    "contact",
    "pose",
    "tension",
    "joint",
];
const OPTIONS: [&str; 2] = ["response", "about"];
const MAX_GAUGES: usize = 1000;

/// `targets` is `None` if the scene's solids, joints, ropes or cloths are invalid, and so cannot be looked up.
pub(super) fn read(
    root: &Section,
    domain: &Domain,
    targets: Option<Targets>,
) -> Option<Vec<(String, Gauge)>> {
    let Some(table) = root.optional("gauge", Entry::table)? else { return Some(Vec::new()) };
    if table.entries().count() > MAX_GAUGES {
        return root.get("gauge")?.reject("there are too many gauges", format!("use at most {MAX_GAUGES}"));
    }
    let named = |(name, entry): (&str, Entry)| {
        // The name becomes a CSV column header, where a comma, a quote or a leading sign has a meaning.
        // It must differ from the columns of `thermo.csv`, because a sweep's table holds both.
        if !name.starts_with(char::is_alphanumeric)
            || !name.chars().all(|c| c.is_alphanumeric() || "_- ".contains(c))
            || name == "time"
            || COLUMNS.contains(&name)
        {
            entry.reject_key(
                format!("{} cannot name a gauge", quoted(name)),
                "use letters, digits, spaces, _ and -, starting with a letter or digit, and not the name of a column of thermo.csv",
            );
        }
        Some((name.to_string(), read_gauge(&entry, domain, targets)?))
    };
    table.entries().map(named).collect::<Vec<_>>().into_iter().collect()
}

fn read_gauge(entry: &Entry, domain: &Domain, targets: Option<Targets>) -> Option<Gauge> {
    let section = entry.section(&[&KINDS[..], &OPTIONS].concat())?;
    let Some((kind, entry)) = section.at_most_one_of(&KINDS) else {
        return if section.entries().all(|entry| OPTIONS.contains(&entry.0)) {
            entry.reject("this gauge measures nothing", format!("give it {}", one_of(&KINDS)))
        } else {
            None
        };
    };
    if !matches!(kind, "pressure" | "force" | "torque" | "contact") {
        section.forbid(&["response"], "except in a gauge of pressure, force, torque or contact");
    }
    if kind != "torque" {
        section.forbid(&["about"], "except in a torque gauge");
    }
    let response =
        || section.optional("response", |time| time.quantity(QuantityKind::TIME, Sign::NotNegative));
    match kind {
        "height" => {
            let read = |coordinate: &Entry| coordinate.quantity(QuantityKind::LENGTH, Sign::Any);
            let level = if entry.is_list() { entry.map_items(3, read)? } else { vec![read(&entry)?] };
            if level.len() != domain.dimensions - 1 {
                return entry.reject(
                    "a height gauge takes only the horizontal coordinates",
                    if domain.dimensions == 3 { "give x and y" } else { "give x alone" },
                );
            }
            let mut point = domain.origin;
            point.as_mut()[..level.len()].copy_from_slice(&level);
            check_inside(&entry, domain, point).map(Gauge::Height)
        }
        "pressure" => {
            let response = response();
            Some(Gauge::Pressure(read_inside(entry, domain)?, response?))
        }
        "velocity" => read_inside(entry, domain).map(Gauge::Velocity),
        "discharge" => read_section(&entry, domain).map(Gauge::Discharge),
        "run_up" => {
            let line = entry.section(&["from", "to"])?;
            let help = "give the ends of a line up the slope or the wall, the wet end first";
            match ["from", "to"].map(|name| read_inside(line.require(name, help)?, domain)) {
                [from, to] if from? == to? => entry.reject("this line has no length", help),
                [from, to] => Some(Gauge::RunUp([from?, to?])),
            }
        }
        "force" => Some(Gauge::Load(
            match targets?.flexible(&entry) {
                Some(flexible) => Loaded::Flexible(flexible),
                None => Loaded::Force(targets?.loaded_solids(&entry)?),
            },
            response()?,
        )),
        "torque" => {
            let about = section.optional("about", |point| point.vector(QuantityKind::LENGTH));
            let solids = targets?.loaded_solids(&entry)?;
            if about?.is_none() && solids.start >= SIDES.len() {
                targets?.names.one_solid(&entry, &[])?;
            }
            Some(Gauge::Load(Loaded::Torque(solids, about?), response()?))
        }
        "contact" => Some(Gauge::Contact(targets?.loaded_solids(&entry)?, response()?)),
        "pose" => targets?
            .flexible(&entry)
            .map(Gauge::Middle)
            .or_else(|| targets?.names.one_solid(&entry, &[]).map(Gauge::Pose)),
        "tension" => targets?.names.find(&entry, "rope", &[], |named| {
            if let Named::Rope(rope) = named { Some(Gauge::Tension(*rope)) } else { None }
        }),
        _ => {
            let joint = targets?.names.find(&entry, "joint", &[], |named| {
                if let Named::Joint(joint) = named { Some(*joint) } else { None }
            })?;
            match targets?.model.joints[joint].kind {
                JointKind::Hinge | JointKind::Slider => Some(Gauge::Joint(joint)),
                _ => entry.reject(
                    "only a hinge or a slider has a position to measure",
                    "use a `pose` gauge on its body",
                ),
            }
        }
    }
}

/// What gauges can name.
#[derive(Clone, Copy)]
pub(super) struct Targets<'a> {
    pub model: &'a SphModel,
    pub names: &'a Names,
    /// The number of ropes, which come before the cloths.
    pub ropes: usize,
}

impl Targets<'_> {
    fn flexible(&self, entry: &Entry) -> Option<usize> {
        match self.names.get(entry.as_text()?)? {
            Named::Rope(rope) => Some(rope),
            Named::Cloth(cloth) => Some(self.ropes + cloth),
            _ => None,
        }
    }

    /// A solid or its copies, a wall, or the whole box.
    fn loaded_solids(&self, entry: &Entry) -> Option<Range<usize>> {
        let is_wall = |side: &usize| self.model.domain.is_wall(*side);
        match (entry.text()?, SIDES.iter().position(|&side| Some(side) == entry.as_text())) {
            ("box", _) => Some(0..SIDES.len()),
            (_, Some(side)) if is_wall(&side) => Some(side..side + 1),
            (name, Some(_)) => {
                entry.reject(format!("{name} is not a wall, so it bears no force"), "name a wall or a solid")
            }
            _ => {
                let walls: Vec<_> =
                    (0..SIDES.len()).filter(is_wall).map(|side| SIDES[side]).chain(["box"]).collect();
                self.names.solids(entry, &walls)
            }
        }
    }
}

fn read_section(entry: &Entry, domain: &Domain) -> Option<model::Section> {
    let section = entry.section(&["position", "direction", "radius"])?;
    let center =
        section.require("position", "give a point in the plane").and_then(|point| read_inside(point, domain));
    let direction = section
        .require("direction", "give the plane's normal, along which a flow counts as positive")
        .and_then(|normal| read_direction(&normal));
    let radius = section.optional("radius", Entry::length);
    Some(model::Section { center: center?, direction: direction?, radius: radius?.unwrap_or(f64::INFINITY) })
}

/// Reads a point that must lie in the box or on its boundary.
pub(super) fn read_inside(entry: Entry, domain: &Domain) -> Option<DVec3> {
    check_inside(&entry, domain, entry.vector(QuantityKind::LENGTH)?)
}

fn check_inside(entry: &Entry, domain: &Domain, point: DVec3) -> Option<DVec3> {
    let (low, high) = domain.bounds();
    let fraction = domain.fractional(point);
    if fraction.min_element() > -1e-9 && fraction.max_element() < 1.0 + 1e-9 {
        return Some(point);
    }
    entry.reject(
        "this point lies outside the box",
        format!("the box runs from {} to {}", domain.format_point(low), domain.format_point(high)),
    )
}
