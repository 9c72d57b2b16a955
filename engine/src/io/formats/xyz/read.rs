//! Reads the frames of XYZ and extended XYZ files.

use std::ops::Range;

use glam::DMat3;

use super::write::VELOCITY_UNIT;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{counted, quoted};
use crate::io::formats::format::FLUID_FIELDS;
use crate::io::formats::lines::{LineReader, parse_real};
use crate::io::structure::{Structure, TypeNumbering, WallPresence};

/// The index of the first column of each known property within an atom's line.
#[derive(Default)]
struct XyzColumns {
    /// The number of columns.
    width: usize,
    species: Option<usize>,
    position: usize,
    velocity: Option<usize>,
    momentum: Option<usize>,
    image: Option<usize>,
    mass: Option<usize>,
    charge: Option<usize>,
    /// Whether the velocities are named `vel`, as by GPUMD and Meniscus 0.1.0.
    /// Both write Å/fs, and no momenta.
    has_vel: bool,
    /// The columns of the flags that say whether an atom may move: a single flag, or one for each axis.
    move_mask: Option<Range<usize>>,
    /// The name and column of each fluid field.
    fields: Vec<(&'static str, usize)>,
}

/// Reads or skips the next frame. Returns false at the end of the file.
pub(in crate::io::formats) fn next_frame(
    lines: &mut LineReader,
    frame_index: u64,
    structure: &mut Structure,
    wanted: bool,
) -> Result<bool, Diagnostic> {
    if !lines.advance_to_content()? {
        return Ok(false);
    }
    let first = lines.content().split_whitespace().next().unwrap_or("");
    let count: u64 = first
        .parse()
        .ok()
        .filter(|_| frame_index == 0 || lines.content().split_whitespace().count() < 4)
        .ok_or_else(|| {
            let help = if frame_index == 0 {
                "an XYZ file starts with the number of atoms"
            } else {
                "check the atom count of the previous frame"
            };
            lines.error(format!("{} is not a number of atoms", quoted(lines.text())), help)
        })?;
    let ended = |lines: &LineReader, found: u64| {
        let message =
            format!("the file ends after {found} of the {} of frame {frame_index}", counted(count, "atom"));
        lines.error(message, "a frame is the count, a comment line, and a line for each atom")
    };
    if !lines.advance()? && count > 0 {
        return Err(ended(lines, 0));
    }
    let time = key_value_pairs(lines.text())
        .iter()
        .find(|pair| pair.0 == "time")
        .and_then(|pair| pair.1.parse().ok());
    (structure.time, structure.cell) = (time.filter(|time: &f64| time.is_finite()), None);
    let layout = wanted.then(|| read_comment(lines, structure)).transpose()?;
    let mut types = TypeNumbering::default();
    let share = structure.share(count);
    for found in 0..count {
        if !lines.advance()? {
            return Err(ended(lines, found));
        }
        if let Some(layout) = &layout {
            let kept = structure.positions.len();
            read_atom(lines, layout, found as usize, &mut types, structure)?;
            structure.truncate(kept + usize::from(share.contains(&found)));
        }
    }
    Ok(true)
}

/// The `key=value` pairs of a comment line, with lowercase keys. Other words are ignored.
fn key_value_pairs(mut line: &str) -> Vec<(String, &str)> {
    let mut found = Vec::new();
    while let Some((before, after)) = line.split_once('=') {
        let after = after.trim_start();
        let mut depth = 0;
        let end = match after.chars().next() {
            Some(quote @ ('"' | '\'')) => {
                after.char_indices().skip(1).find(|&(at, c)| c == quote && !after[..at].ends_with('\\'))
            }
            Some('[' | '{') => after.char_indices().find(|&(_, c)| {
                depth += i32::from("[{".contains(c)) - i32::from("]}".contains(c));
                depth == 0
            }),
            _ => after.char_indices().find(|&(_, c)| c.is_whitespace()),
        };
        let value;
        (value, line) = after.split_at(end.map_or(after.len(), |(at, c)| at + c.len_utf8()));
        let key = before.split_whitespace().last().unwrap_or("").trim_matches('"');
        found.push((key.to_lowercase(), value.trim().trim_matches(['"', '\''])));
    }
    found
}

/// Reads a frame's comment line into `structure`, and returns the columns that it declares.
fn read_comment(lines: &LineReader, structure: &mut Structure) -> Result<XyzColumns, Diagnostic> {
    let mut layout = XyzColumns { width: 4, species: Some(0), position: 1, ..XyzColumns::default() };
    for (key, value) in key_value_pairs(lines.text()) {
        let words: Vec<_> = value
            .split(|c: char| c.is_whitespace() || "[]{},".contains(c))
            .filter(|word| !word.is_empty())
            .collect();
        let invalid = |count| {
            lines.error(
                format!("`{key}` has {} where it needs {count}", counted(words.len() as u64, "value")),
                "put them in quotes, with spaces between",
            )
        };
        match (key.as_str(), words.len()) {
            ("lattice", 9) => {
                let cell = DMat3::from_cols(
                    lines.vector(&words)?,
                    lines.vector(&words[3..])?,
                    lines.vector(&words[6..])?,
                );
                structure.cell = Some(cell).filter(|&cell| cell != DMat3::ZERO);
            }
            // A single word is not an error, because the comment of a plain XYZ file may say "lattice=fcc".
            ("lattice", 2..) => return Err(invalid(9)),
            ("origin", 3) => structure.origin = lines.vector(&words)?,
            ("pbc", 1 | 3) => {
                structure.periodic =
                    Some([0, 1, 2].map(|axis| words[axis % words.len()].starts_with(['T', 't', '1'])));
            }
            ("pbc", _) => return Err(invalid(3)),
            ("walls", 1) if words[0].starts_with(['T', 't']) => structure.walls = WallPresence::Present,
            ("units", 1) if words[0] == "lj" => structure.units = Some("lj".into()),
            ("velocity_unit", 1) => structure.velocity_hints.has_unit = words[0] == VELOCITY_UNIT,
            ("mean_speed", 1) => structure.velocity_hints.mean_speed = parse_real(words[0]),
            ("properties", _) => layout = read_properties(lines, value)?,
            _ => {}
        }
    }
    structure.velocity_hints.has_unit |= layout.has_vel;
    structure.velocity_hints.are_older_than_momenta = layout.has_vel;
    structure.fields = layout.fields.iter().map(|field| (field.0, Vec::new())).collect();
    Ok(layout)
}

/// Parses the value of `Properties`, a series of `name:type:count`.
fn read_properties(lines: &LineReader, text: &str) -> Result<XyzColumns, Diagnostic> {
    let invalid = |what: &str| {
        lines.error(format!("`Properties` {what}"), "an example: Properties=species:S:1:pos:R:3")
    };
    let parts = text.split(':').collect::<Vec<_>>();
    let mut layout = XyzColumns::default();
    let mut position = None;
    let mut fallback = None;
    let (triples, []) = parts.as_chunks() else { return Err(invalid("is not a series of name:type:count")) };
    for [name, _, count] in triples {
        let count = lines.integer::<u16>(count, "a number of columns")?;
        let here = Some(layout.width);
        match (name.to_lowercase().as_str(), count) {
            ("species" | "element", 1) => layout.species = here,
            ("type" | "z", 1) => fallback = here,
            ("pos" | "positions", 3) => position = here,
            // A program appends its own column after those that it copies, so the last one is the newest.
            (name @ ("vel" | "velo" | "velocity" | "velocities"), 3) => {
                layout.velocity = here;
                layout.has_vel = name == "vel";
            }
            ("momenta", 3) => layout.momentum = here,
            ("image" | "map_shift", 3) => layout.image = here,
            ("mass" | "masses", 1) => layout.mass = here,
            ("charge" | "charges" | "initial_charges", 1) => layout.charge = here,
            ("move_mask" | "selective_dynamics", 1..) => {
                layout.move_mask = Some(layout.width..layout.width + usize::from(count))
            }
            _ => {}
        }
        let field = FLUID_FIELDS.into_iter().find(|field| field == name && count == 1);
        layout.fields.extend(field.map(|field| (field, layout.width)));
        layout.width += usize::from(count);
    }
    layout.species = Some(layout.species.or(fallback).ok_or_else(|| invalid("has no `species`"))?);
    Ok(XyzColumns { position: position.ok_or_else(|| invalid("has no `pos` of three columns"))?, ..layout })
}

fn read_atom(
    lines: &LineReader,
    layout: &XyzColumns,
    index: usize,
    types: &mut TypeNumbering,
    structure: &mut Structure,
) -> Result<(), Diagnostic> {
    let words: Vec<_> = lines.text().split_whitespace().collect();
    if words.len() < layout.width {
        let message = format!(
            "the line has {} where {} are expected",
            counted(words.len() as u64, "column"),
            layout.width
        );
        return Err(lines.error(
            message,
            "give the species, then x, y and z, with spaces between; check the frame's atom count",
        ));
    }
    let name = words[layout.species.unwrap_or(0)];
    let mass = layout.mass.map(|at| lines.real(words[at])).transpose()?;
    types.assign(structure, name, "", mass);
    structure.positions.push(lines.vector(&words[layout.position..])?);
    structure.velocities.extend(layout.velocity.map(|at| lines.vector(&words[at..])).transpose()?);
    structure.momenta.extend(layout.momentum.map(|at| lines.vector(&words[at..])).transpose()?);
    structure.images.extend(layout.image.map(|at| lines.image_flags(&words[at..])).transpose()?);
    for ((_, values), &(_, at)) in structure.fields.iter_mut().zip(&layout.fields) {
        values.push(words[at].parse().unwrap_or(f64::NAN));
    }
    structure.topology.charges.extend(layout.charge.map(|at| lines.real(words[at])).transpose()?);
    if let Some(columns) = layout.move_mask.clone() {
        let moves: Vec<_> =
            words[columns].iter().map(|word| parse_move_flag(lines, word)).collect::<Result<_, _>>()?;
        if moves.contains(&true) && moves.contains(&false) {
            structure.partly_frozen.get_or_insert(index);
        }
        structure.frozen.push(!moves.contains(&true));
    }
    Ok(())
}

fn parse_move_flag(lines: &LineReader, word: &str) -> Result<bool, Diagnostic> {
    match &*word.to_lowercase() {
        "t" | "true" | "1" => Ok(true),
        "f" | "false" | "0" => Ok(false),
        _ => {
            Err(lines
                .error(format!("{} does not say whether the atom may move", quoted(word)), "write T or F"))
        }
    }
}
