//! Reads `[script]`: commands at set times.

use super::reader::{Entry, Section, Sign};
use crate::command::Command;
use crate::script::{DIGITS, Script};
use crate::units::{Kind, Units};

const ACTIONS: [&str; 12] = [
    "grab",
    "push",
    "stir",
    "pour",
    "heat",
    "carry",
    "move_to",
    "release",
    "gravity",
    "viscosity",
    "surface_tension",
    "temperature",
];
const MAX_EVENTS: usize = 1_000_000;

pub(super) fn read(root: &Section) -> Option<Script> {
    let (section, mut latest) = (root.section("script", &["end", "events"]), 0.0);
    let end = section.optional("end", |end| end.quantity(Kind::TIME, Sign::NotNegative));
    let events =
        section.optional("events", |events| events.each(MAX_EVENTS, |event| read_event(event, &mut latest)));
    Some(Script { events: events?.unwrap_or_default(), end: end? })
}

fn read_event(entry: &Entry, latest: &mut f64) -> Option<(f64, Command)> {
    let (section, units) = (entry.section(&[&["time"], &ACTIONS[..]].concat())?, entry.reader.units.get());
    let time = section.need("time", "say when it happens").and_then(|entry| {
        match entry.quantity(Kind::TIME, Sign::NotNegative)? {
            time if time < *latest => {
                entry.wrong("this comes before the event above", "put the events in order")
            }
            time => Some(time),
        }
    });
    let Some((action, value)) = section.either(&ACTIONS) else {
        let is_bare = section.entries().all(|entry| entry.0 == "time");
        return if is_bare {
            entry.wrong("nothing happens in this event", "add a key such as `move_to`")
        } else {
            None
        };
    };
    let temperature =
        |entry: &Entry| Some(units.temperature(entry.quantity(Kind::TEMPERATURE, Sign::NotNegative)?));
    let command = match action {
        "carry" => Command::Carry { point: value.vector(Kind::LENGTH)?.into() },
        "move_to" => Command::MoveTo { point: value.vector(Kind::LENGTH)?.into() },
        "release" if value.flag()? => Command::Release,
        "release" => return value.wrong("this does nothing", "write `release = true`, or remove the event"),
        "gravity" => Command::Gravity(value.vector(Kind::ACCELERATION)?.into()),
        "viscosity" => Command::Viscosity(value.quantity(Kind::VISCOSITY, Sign::NotNegative)?),
        "surface_tension" => Command::SurfaceTension(value.quantity(Kind::TENSION, Sign::NotNegative)?),
        "temperature" => Command::Temperature(temperature(&value)?),
        _ => {
            let ball =
                value.section(&["point", "radius", "temperature"][..2 + usize::from(action == "heat")])?;
            let point = ball
                .need("point", "give the middle of the ball")
                .and_then(|point| point.vector(Kind::LENGTH));
            let (radius, point) =
                (ball.need("radius", "give the size of the ball")?.length()?, point?.into());
            match action {
                "grab" => Command::Grab { point, radius },
                "push" => Command::Push { point, radius },
                "stir" => Command::Stir { point, radius },
                "pour" => Command::Pour { point, radius },
                _ => {
                    let wanted = ball.need("temperature", "give the one to heat or cool to")?;
                    Command::Heat { point, radius, temperature: temperature(&wanted)? }
                }
            }
        }
    };
    if let Err(error) = command.check(units == Units::Si) {
        return value.wrong(error.to_string(), "change or remove the event");
    }
    *latest = time?;
    Some((time?, command.rounded(DIGITS)))
}
