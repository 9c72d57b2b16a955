//! Reads `[output]`.

use std::time::Duration;

use super::MAX_STEPS;
use super::reader::{Entry, Section, Sign};
use crate::base::text::quoted;
use crate::base::units::{Quantity, QuantityKind, Units, split_number};
use crate::io::files::LAST_GOOD_STEM;
use crate::io::formats::Format;
use crate::io::written_atoms::WrittenAtoms;

const DEFAULT_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(600);

/// An output or sampling interval.
#[derive(Clone, Copy)]
pub enum Interval {
    Steps(u64),
    /// Simulated time, in internal units.
    Time(f64),
}

/// What a run writes, and how often. File names are relative to the run folder.
pub struct OutputSettings {
    /// The interval between rows of `thermo.csv` and `gauges.csv`.
    pub every: Interval,
    pub final_state: Option<String>,
    /// The trajectory's file name, and the interval between its frames.
    pub trajectory: Option<(String, Interval)>,
    /// Whether to write unwrapped coordinates.
    pub unwraps: bool,
    /// Whether each frame of a VTK series has the free surface too.
    pub has_surface: bool,
    pub atoms: WrittenAtoms,
    /// Whether `thermo.csv` has a column for each part of the potential energy.
    pub energy_terms: bool,
    /// The wall-clock time between checkpoints; `None` turns checkpoints off.
    pub checkpoint_every: Option<Duration>,
}

pub(super) fn read(root: &Section) -> Option<OutputSettings> {
    let section = root.section(
        "output",
        &[
            "every",
            "final",
            "trajectory",
            "trajectory_every",
            "surface",
            "unwrap",
            "checkpoint",
            "checkpoint_every",
            "energy_terms",
            "atoms",
            "whole",
            "per_atom",
            "centrosymmetry_neighbors",
        ],
    );
    let every = section.optional("every", read_interval);
    let frame_interval = section.optional("trajectory_every", read_interval);
    let has_topology = root
        .get("import")
        .filter(Entry::is_table)
        .and_then(|import| import.table()?.get("topology"))
        .is_some();
    let [state_extension, trajectory_extension] =
        if has_topology { ["gro", "xtc"] } else { root.reader.units.get().usual_extensions() };
    let default_final = format!("final.{state_extension}");
    let default_trajectory = format!("trajectory.{trajectory_extension}");
    let final_state = section.optional("final", |entry| {
        read_file_name(
            entry,
            &default_final,
            &["vtp", "xyz", "data", "dump", "gsd", "xtc", "dcd", "gro", "pdb"],
        )
    });
    let trajectory = section.optional("trajectory", |entry| {
        read_file_name(entry, &default_trajectory, &["pvd", "xyz", "dump", "gsd", "xtc", "dcd", "gro", "pdb"])
    });
    let unwraps = section.flag("unwrap");
    let energy_terms = section.flag("energy_terms");
    if root.reader.units.get() == Units::Si {
        section.forbid(&["energy_terms"], "in a fluid scene, whose only potential energy is that of gravity");
        section.forbid(&["atoms", "whole", "per_atom", "centrosymmetry_neighbors"], "in a fluid scene");
    }
    let checkpoints = section.optional("checkpoint", Entry::flag);
    let checkpoint_every =
        section.optional("checkpoint_every", read_wall_time)?.unwrap_or(DEFAULT_CHECKPOINT_INTERVAL);
    let checkpoint_every = checkpoints?.unwrap_or(true).then_some(checkpoint_every);
    let every = every?.unwrap_or(Interval::Steps(100));
    let frame_interval = frame_interval?;
    let final_state = final_state?.unwrap_or(Some(default_final));
    let trajectory = trajectory?.unwrap_or(frame_interval.map(|_| default_trajectory));
    if trajectory.as_ref().zip(final_state.as_ref()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b)) {
        return section
            .get("trajectory")
            .or(section.get("final"))?
            .reject("the trajectory and the final state have the same name", "rename one");
    }
    let has_columns = |name: &String| {
        matches!(
            Format::by_extension(name),
            Some(Format::Xyz | Format::LammpsDump | Format::Vtp | Format::Pvd)
        )
    };
    if let Some((entry, name)) = section.get("per_atom").zip(trajectory.as_ref().or(final_state.as_ref()))
        && !trajectory.iter().chain(&final_state).any(has_columns)
    {
        return entry.reject(
            format!("{} has no place for these values", quoted(name)),
            "write .xyz, .dump or .vtp files",
        );
    }
    let has_surface = section.flag("surface");
    let is_series = trajectory.as_ref().is_some_and(|name| Format::by_extension(name) == Some(Format::Pvd));
    if has_surface && !(is_series && root.reader.units.get() == Units::Si) {
        return section.get("surface")?.reject(
            "only a fluid's .pvd trajectory can hold the free surface",
            "set `trajectory_every`, or remove this",
        );
    }
    Some(OutputSettings {
        has_surface,
        every,
        final_state,
        trajectory: trajectory.map(|name| (name, frame_interval.unwrap_or(every))),
        unwraps,
        atoms: WrittenAtoms::default(),
        energy_terms,
        checkpoint_every,
    })
}

impl OutputSettings {
    /// The file that names the atoms of a trajectory of a selection, for programs that need a topology.
    pub fn selection_file(&self) -> Option<String> {
        let (name, _) = self.trajectory.as_ref().filter(|_| self.atoms.has_selection())?;
        Some(format!("{}-atoms.pdb", name.rsplit_once('.').map_or(&**name, |(stem, _)| stem)))
    }
}

/// Reads a number of steps or a time. A plain integer counts steps, except in a fluid scene,
/// where every plain number is in SI units.
pub(super) fn read_interval(entry: &Entry) -> Option<Interval> {
    let reduced = entry.reader.units.get() == Units::Reduced;
    match (entry.as_integer(), entry.as_number(), entry.as_text().and_then(split_number)) {
        (_, Some(_), _) if entry.reader.units.get() == Units::Si => {
            entry.quantity(QuantityKind::TIME, Sign::Positive).map(Interval::Time)
        }
        (Some(_), ..) => Some(Interval::Steps(entry.integer(1, MAX_STEPS)? as u64)),
        (_, Some(number), _) if number.fract() == 0.0 && number > 0.0 => {
            let time = if reduced { "tau" } else { "ps" };
            entry.reject(
                format!("{} could be steps or a time", entry.name()),
                format!("write {number} for steps, or \"{number} {time}\" for a time"),
            )
        }
        (.., Some((steps, "steps" | "step"))) if steps >= 1.0 && steps.fract() == 0.0 => {
            Some(Interval::Steps(steps as u64))
        }
        (.., Some((time, "tau" | "τ"))) if reduced => {
            entry.check_range(time, QuantityKind::TIME, Sign::Positive).map(Interval::Time)
        }
        _ => entry.quantity(QuantityKind::TIME, Sign::Positive).map(Interval::Time),
    }
}

/// Reads a wall-clock duration. A plain number is in seconds, whatever the scene's units.
fn read_wall_time(entry: &Entry) -> Option<Duration> {
    let time = entry
        .as_text()
        .and_then(|text| Quantity::parse(text).ok())
        .filter(|time| time.dimension == QuantityKind::TIME.dimension);
    let seconds = entry.as_number().or(time.map(Quantity::in_si)).filter(|&seconds| seconds >= 1e-3);
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(|| {
        entry.reject(
            "this is not a valid wall-clock interval",
            "write a duration such as \"30 s\", \"10 min\" or \"2 h\"",
        )
    })
}

/// Reads an output file's name: `true` means `default_name`, and `false` means no file.
/// A fluid scene may use only the first two `extensions`.
fn read_file_name(entry: &Entry, default_name: &str, extensions: &[&str]) -> Option<Option<String>> {
    if let Some(wanted) = entry.as_flag() {
        return Some(wanted.then(|| default_name.into()));
    }
    let name = entry.text()?;
    if name.contains(|c: char| c.is_control() || "/\\:".contains(c))
        || name.len() > 200
        || name.starts_with(LAST_GOOD_STEM)
    {
        return entry.reject(
            "this cannot name a file in the run's folder",
            format!("use a plain name such as \"{default_name}\", and choose the folder with --out"),
        );
    }
    let extensions = if entry.reader.units.get() == Units::Si { &extensions[..2] } else { extensions };
    let formats = || extensions.iter().map(|extension| Format::by_extension(format!("a.{extension}")));
    if !formats().any(|format| format == Format::by_extension(name)) {
        return entry.reject(
            "this output cannot be written in a format with that extension",
            format!("end the name in .{}", extensions.join(", .")),
        );
    }
    Some(Some(name.into()))
}
