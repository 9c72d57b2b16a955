//! Reads `[output]`.

use super::MAX_STEPS;
use super::reader::{Entry, Section, Sign};
use crate::run::LAST_GOOD;
use crate::units::{Kind, Units, split_number};

#[derive(Clone, Copy)]
pub(crate) enum Interval {
    Steps(u64),
    Time(f64),
}

/// File names are within the run's folder.
pub(crate) struct Output {
    pub every: Interval,
    pub final_state: Option<String>,
    pub trajectory: Option<(String, Interval)>,
}

pub(super) fn read(root: &Section) -> Option<Output> {
    let section = root.section("output", &["every", "final", "trajectory", "trajectory_every"]);
    let (every, frames) =
        (section.optional("every", read_interval), section.optional("trajectory_every", read_interval));
    let [state, series] = root.reader.units.get().usual_extensions();
    let (state, series) = (format!("final.{state}"), format!("trajectory.{series}"));
    let final_state = section.optional("final", |entry| read_name(entry, &state, "vtp"));
    let trajectory = section.optional("trajectory", |entry| read_name(entry, &series, "pvd"));
    let (every, frames, final_state) =
        (every?.unwrap_or(Interval::Steps(100)), frames?, final_state?.unwrap_or(Some(state)));
    let trajectory = trajectory?.unwrap_or(frames.map(|_| series));
    if trajectory.as_ref().zip(final_state.as_ref()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b)) {
        return section
            .get("trajectory")
            .or(section.get("final"))?
            .wrong("the trajectory and the final state have the same name", "rename one");
    }
    Some(Output { every, final_state, trajectory: trajectory.map(|name| (name, frames.unwrap_or(every))) })
}

/// A whole number counts steps, except in a fluid scene, where every plain number is SI.
fn read_interval(entry: &Entry) -> Option<Interval> {
    let reduced = entry.reader.units.get() == Units::Reduced;
    match (entry.as_integer(), entry.as_number(), entry.as_text().and_then(split_number)) {
        (_, Some(_), _) if entry.reader.units.get() == Units::Si => {
            entry.quantity(Kind::TIME, Sign::Positive).map(Interval::Time)
        }
        (Some(_), ..) => Some(Interval::Steps(entry.whole(1, MAX_STEPS)? as u64)),
        (_, Some(number), _) if number.fract() == 0.0 && number > 0.0 => {
            let time = if reduced { "tau" } else { "ps" };
            entry.wrong(
                format!("{} could be steps or a time", entry.name()),
                format!("write {number} for steps, or \"{number} {time}\" for a time"),
            )
        }
        (.., Some((steps, "steps" | "step"))) if steps >= 1.0 && steps.fract() == 0.0 => {
            Some(Interval::Steps(steps as u64))
        }
        (.., Some((time, "tau" | "τ"))) if reduced => {
            entry.bounded(time, Kind::TIME, Sign::Positive).map(Interval::Time)
        }
        _ => entry.quantity(Kind::TIME, Sign::Positive).map(Interval::Time),
    }
}

/// `true` is the usual name, and `false` no file.
fn read_name(entry: &Entry, usual: &str, vtk: &str) -> Option<Option<String>> {
    if let Some(wanted) = entry.as_flag() {
        return Some(wanted.then(|| usual.into()));
    }
    let name = entry.text()?;
    if name.contains(|c: char| c.is_control() || "/\\:".contains(c))
        || name.len() > 200
        || name.starts_with(LAST_GOOD)
    {
        return entry.wrong(
            "this cannot name a file in the run's folder",
            format!("use a plain name such as \"{usual}\", and choose the folder with --out"),
        );
    }
    if !name
        .rsplit_once('.')
        .is_some_and(|(_, extension)| ["xyz", "extxyz", vtk].contains(&&*extension.to_lowercase()))
    {
        return entry.wrong(
            "this extension names no format that can be written",
            format!("end the name in .xyz, .extxyz or .{vtk}"),
        );
    }
    Some(Some(name.into()))
}
