//! Timed commands: the events of a scene's `[script]`, which a recording from the viewer also writes.

use super::command::{BodyShape, Command};
use crate::base::text::significant;
use crate::base::units::Units;

/// Times are multiplied by this before they are compared with the clock, because a time that falls on a step
/// may lie a rounding error beyond it.
pub const JUST_BEFORE: f64 = 1.0 - 1e-12;
/// An event's numbers are rounded to this many digits, so that they survive a unit conversion unchanged.
pub(crate) const DIGITS: usize = 12;

#[derive(Clone, Default)]
pub struct Script {
    /// Times and commands, in order. Each is applied at the first step at or after its time.
    pub events: Vec<(f64, Command)>,
    /// The run ends at the first step at or after this time, even if its stages end earlier or later.
    pub end: Option<f64>,
}

impl Script {
    /// The script as an inline TOML table for `[script]`. Its times must be the times of steps.
    pub(crate) fn to_toml(&self, units: Units, dimensions: usize) -> String {
        let spell = |text: String, unit: &str| {
            if units == Units::Physical { format!("\"{text} {unit}\"") } else { text }
        };
        let number = |value: f64, unit: &str| spell(significant(value, DIGITS), unit);
        // Any time after the previous step selects the same step, so ten digits, rounded down, are enough.
        let time = |time: f64| spell(significant(time * (1.0 - 1e-9), 10), "ps");
        let vector = |vector: [f64; 3], unit: &str| {
            format!("[{}]", vector.map(|part| number(part, unit))[..dimensions].join(", "))
        };
        let ball = |name: &str, point, radius, more: String| {
            format!("{name} = {{ point = {}, radius = {}{more} }}", vector(point, "nm"), number(radius, "nm"))
        };
        let line = |&(at, command): &(f64, Command)| {
            let action = match command {
                Command::Grab { point, radius } => ball("grab", point, radius, String::new()),
                Command::Push { point, radius } => ball("push", point, radius, String::new()),
                Command::Stir { point, radius } => ball("stir", point, radius, String::new()),
                Command::Pour { point, radius } => ball("pour", point, radius, String::new()),
                Command::Heat { point, radius, temperature } => {
                    ball("heat", point, radius, format!(", temperature = {}", number(temperature, "K")))
                }
                Command::Drop { shape, point, radius, relative_density } => {
                    let name =
                        BodyShape::NAMES.iter().find(|named| named.1 == shape).expect("each has a name").0;
                    ball(
                        "drop",
                        point,
                        radius,
                        format!(", shape = \"{name}\", relative_density = {}", number(relative_density, "")),
                    )
                }
                Command::Carry { point } => format!("carry = {}", vector(point, "nm")),
                Command::MoveTo { point } => format!("move_to = {}", vector(point, "nm")),
                Command::Release => "release = true".into(),
                Command::Gravity(gravity) => format!("gravity = {}", vector(gravity, "nm/ps^2")),
                Command::Viscosity(value) => format!("viscosity = {}", number(value, "")),
                Command::SurfaceTension(value) => format!("surface_tension = {}", number(value, "")),
                Command::Temperature(value) => format!("temperature = {}", number(value, "K")),
            };
            format!("  {{ time = {}, {action} }},\n", time(at))
        };
        let end = self.end.map_or(String::new(), |end| format!("end = {}, ", time(end)));
        format!("{{ {end}events = [\n{}] }}", self.events.iter().map(line).collect::<String>())
    }
}
