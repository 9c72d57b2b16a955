//! Reads `[script]`: interactive commands, replayed at given simulation times.

use super::reader::{Entry, Section, Sign};
use crate::api::command::{BodyShape, Command};
use crate::api::script::{DIGITS, Script};
use crate::base::units::{QuantityKind, Units};

const ACTIONS: [&str; 13] = [
    "grab",
    "push",
    "stir",
    "pour",
    "heat",
    "carry",
    "drop",
    "move_to",
    "release",
    "gravity",
    "viscosity",
    "surface_tension",
    "temperature",
];
const MAX_EVENTS: usize = 1_000_000;

pub(super) fn read(root: &Section) -> Option<Script> {
    let section = root.section("script", &["end", "events"]);
    let mut latest = 0.0;
    let end = section.optional("end", |end| end.quantity(QuantityKind::TIME, Sign::NotNegative));
    let events = section
        .optional("events", |events| events.map_items(MAX_EVENTS, |event| read_event(event, &mut latest)));
    Some(Script { events: events?.unwrap_or_default(), end: end? })
}

/// `latest` is the time of the previous event, and is updated.
fn read_event(entry: &Entry, latest: &mut f64) -> Option<(f64, Command)> {
    let section = entry.section(&[&["time"], &ACTIONS[..]].concat())?;
    let units = entry.reader.units.get();
    let time = section.require("time", "give the simulation time of the event").and_then(|entry| match entry
        .quantity(
        QuantityKind::TIME,
        Sign::NotNegative,
    )? {
        time if time < *latest => {
            entry.reject("this event is earlier than the previous one", "list the events in order of time")
        }
        time => Some(time),
    });
    let Some((action, value)) = section.at_most_one_of(&ACTIONS) else {
        let is_bare = section.entries().all(|entry| entry.0 == "time");
        return if is_bare {
            entry.reject("nothing happens in this event", "add a key such as `move_to`")
        } else {
            None
        };
    };
    let temperature = |entry: &Entry| {
        Some(units.temperature(entry.quantity(QuantityKind::TEMPERATURE, Sign::NotNegative)?))
    };
    let command = match action {
        "carry" => Command::Carry { point: value.vector(QuantityKind::LENGTH)?.into() },
        "move_to" => Command::MoveTo { point: value.vector(QuantityKind::LENGTH)?.into() },
        "release" if value.flag()? => Command::Release,
        "release" => return value.reject("this does nothing", "write `release = true`, or remove the event"),
        "gravity" => Command::Gravity(value.vector(QuantityKind::ACCELERATION)?.into()),
        "viscosity" => Command::Viscosity(value.quantity(QuantityKind::VISCOSITY, Sign::NotNegative)?),
        "surface_tension" => {
            Command::SurfaceTension(value.quantity(QuantityKind::TENSION, Sign::NotNegative)?)
        }
        "temperature" => Command::Temperature(temperature(&value)?),
        _ => {
            let more: &[&str] = match action {
                "heat" => &["temperature"],
                "drop" => &["shape", "relative_density"],
                _ => &[],
            };
            let sphere = value.section(&[&["point", "radius"], more].concat())?;
            let point = sphere
                .require("point", "give the center of the sphere that it acts on")
                .and_then(|point| point.vector(QuantityKind::LENGTH));
            let radius =
                sphere.require("radius", "give the radius of the sphere that it acts on")?.length()?;
            let point = point?.into();
            match action {
                "grab" => Command::Grab { point, radius },
                "push" => Command::Push { point, radius },
                "stir" => Command::Stir { point, radius },
                "pour" => Command::Pour { point, radius },
                "drop" => {
                    let shape = sphere
                        .require("shape", "use \"box\", \"sphere\" or \"cylinder\"")?
                        .choice(&BodyShape::NAMES)?;
                    let density = sphere.optional("relative_density", |entry| {
                        entry.quantity(QuantityKind::NUMBER, Sign::Positive)
                    })?;
                    Command::Drop { shape, point, radius, relative_density: density.unwrap_or(0.5) }
                }
                _ => {
                    let wanted = sphere.require("temperature", "give the target temperature")?;
                    Command::Heat { point, radius, temperature: temperature(&wanted)? }
                }
            }
        }
    };
    if let Err(error) = command.check(units == Units::Si) {
        return value.reject(error.to_string(), "change or remove the event");
    }
    *latest = time?;
    Some((time?, command.rounded(DIGITS)))
}
