//! Reads `[gauge]`: probes of surface height, pressure and velocity, and of the force on or pose of a solid.

use glam::DVec3;

use crate::base::text::{quoted, suggestion};
use crate::base::units::QuantityKind;
use crate::scene::reader::{Entry, Section, Sign};
use crate::space::{Domain, SIDES};
use crate::sph::COLUMNS;
use crate::sph::model::Gauge;

const KINDS: [&str; 5] = ["height", "pressure", "velocity", "force", "pose"];
const MAX_GAUGES: usize = 1000;

/// `solid_names` has the name of each solid, or an empty string for an unnamed one.
pub(super) fn read(root: &Section, domain: &Domain, solid_names: &[String]) -> Option<Vec<(String, Gauge)>> {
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
        Some((name.to_string(), read_gauge(&entry, domain, solid_names)?))
    };
    table.entries().map(named).collect::<Vec<_>>().into_iter().collect()
}

fn read_gauge(entry: &Entry, domain: &Domain, solid_names: &[String]) -> Option<Gauge> {
    let section = entry.section(&[&KINDS[..], &["response"]].concat())?;
    let Some((kind, entry)) = section.at_most_one_of(&KINDS) else {
        return if section.entries().all(|entry| entry.0 == "response") {
            entry.reject(
                "this gauge measures nothing",
                "give it `height`, `pressure`, `velocity`, `force` or `pose`",
            )
        } else {
            None
        };
    };
    if !matches!(kind, "pressure" | "force") {
        section.forbid(&["response"], "except in a pressure or force gauge");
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
        "force" | "pose" => {
            let solids = solid_names
                .iter()
                .enumerate()
                .filter(|(_, name)| !name.is_empty())
                .map(|(index, name)| (name.as_str(), SIDES.len() + index..SIDES.len() + index + 1));
            let sides = (0..SIDES.len())
                .filter(|&side| domain.is_wall(side))
                .map(|side| (SIDES[side], side..side + 1))
                .chain([("box", 0..SIDES.len())]);
            let known: Vec<_> = solids.chain(sides.filter(|_| kind == "force")).collect();
            let wanted = entry.text()?;
            match known.iter().find(|known| known.0 == wanted) {
                Some((_, objects)) if kind == "force" => Some(Gauge::Force(objects.clone(), response()?)),
                Some((_, objects)) => Some(Gauge::Pose(objects.start)),
                None if kind == "force" && SIDES.contains(&wanted) => entry.reject(
                    format!("{wanted} is not a wall, so it bears no force"),
                    "name a wall or a solid",
                ),
                None if known.is_empty() => entry.reject(
                    format!("there is no solid {}", quoted(wanted)),
                    "set that `name` in a [[solid]]",
                ),
                None => entry.reject(
                    format!("there is no solid {}", quoted(wanted)),
                    suggestion(wanted, &known.iter().map(|known| known.0).collect::<Vec<_>>()),
                ),
            }
        }
        _ => unreachable!("each of the kinds has an arm"),
    }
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
