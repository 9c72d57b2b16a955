//! GROMACS structure files (`.gro`), as its reference manual describes them under "File formats".
//! Lengths are in nm and times in ps.

use std::io::{self, Write};

use glam::{DMat3, DVec3};

use super::aligned_frame::AlignedFrame;
use super::elements::AtomNames;
use super::lines::LineReader;
use super::output::write_particles;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::counted;
use crate::base::units::split_number;
use crate::io::structure::Structure;

/// The character column, counted from 0, at which an atom's position starts.
const POSITION_COLUMN: usize = 20;

/// Reads or skips the next frame. Returns false at the end of the file.
pub(super) fn next_frame(
    lines: &mut LineReader,
    frame_index: u64,
    structure: &mut Structure,
    wanted: bool,
) -> Result<bool, Diagnostic> {
    // A title may be blank, and the file may end in blank lines.
    let mut title = None;
    while lines.advance()? && (title.is_none() || lines.text().is_empty()) {
        title.get_or_insert(lines.text().to_owned());
    }
    match title {
        Some(title) if !lines.text().is_empty() => structure.time = time_in_title(&title),
        Some(title) if !title.is_empty() => {
            return Err(
                lines.error("the file ends after a title", "the number of atoms must follow the title")
            );
        }
        _ => return Ok(false),
    }
    let count = lines.integer::<u64>(lines.text(), "a number of atoms")?;
    let share = structure.share(count);
    let mut names = AtomNames::default();
    let mut has_velocities = false;
    let mut width = None;
    for found in 0..=count {
        if !lines.advance()? {
            let message = format!(
                "the file ends after {found} of the {} of frame {frame_index}",
                counted(count, "atom")
            );
            return Err(
                lines.error(message, "a frame is a title, the count, a line for each atom, and the box")
            );
        }
        if !wanted || found == count {
            continue;
        }
        // Fields may touch and may have any precision. The distance between decimal points is their width.
        let width = *width.get_or_insert_with(|| {
            lines
                .columns(POSITION_COLUMN..usize::MAX)
                .split('.')
                .nth(1)
                .map_or(8, |between| between.chars().count() + 1)
        });
        let is_kept = share.contains(&found);
        names.push([10..15, 5..10, 0..5, 0..0].map(|columns| lines.columns(columns)), "", is_kept);
        structure.positions.extend(is_kept.then_some(lines.fixed_vector(POSITION_COLUMN, width)?));
        let velocity_column = POSITION_COLUMN + 3 * width;
        has_velocities |= found == 0 && !lines.columns(velocity_column..usize::MAX).is_empty();
        if has_velocities {
            structure.velocities.extend(is_kept.then_some(lines.fixed_vector(velocity_column, width)?));
        }
    }
    if wanted {
        names.finish(structure);
    }
    let invalid =
        || lines.error("the box is not three or nine numbers", "check this line, and the frame's atom count");
    let numbers: Vec<_> = lines
        .text()
        .split_whitespace()
        .map(|word| lines.real(word))
        .collect::<Result<_, _>>()
        .map_err(|_| invalid())?;
    let cell = match numbers[..] {
        [x, y, z] => DMat3::from_diagonal(DVec3::new(x, y, z)),
        [ax, by, cz, ay, az, bx, bz, cx, cy] => DMat3::from_cols_array(&[ax, ay, az, bx, by, bz, cx, cy, cz]),
        _ => return Err(invalid()),
    };
    structure.cell = Some(cell).filter(|&cell| cell != DMat3::ZERO);
    Ok(true)
}

/// Writes one frame. Numbers of atoms and residues start again after 99,999, as in GROMACS's own files.
pub(super) fn write(out: &mut impl Write, aligned: &AlignedFrame) -> io::Result<()> {
    let frame = aligned.frame;

    aligned.check_range(-999.0..9999.0)?;
    writeln!(out, "Written by Meniscus t= {:.5} step= {}\n{:5}", aligned.time, frame.step, frame.count())?;
    write_particles(out, &frame.with_names(), |text, frame, id, _| {
        let aligned = aligned.of(frame);
        let (name, residue) = aligned.label(id);
        let [x, y, z] = aligned.position(id).to_array();
        let [u, v, w] = aligned.velocity(id).to_array().map(|part| part.clamp(-99.0, 999.0));
        write!(
            text,
            "{:5}{:<5.5}{:>5.5}{:5}",
            residue.number.max(-9999) % 100_000,
            residue.name,
            name,
            (frame.ids[id] + 1) % 100_000
        )?;
        writeln!(text, "{x:8.3}{y:8.3}{z:8.3}{u:8.4}{v:8.4}{w:8.4}")
    })?;
    let [ax, ay, az, bx, by, bz, cx, cy, cz] = aligned.cell.to_cols_array();
    let numbers = [ax, by, cz, ay, az, bx, bz, cx, cy];
    numbers[..if aligned.is_tilted() { 9 } else { 3 }]
        .iter()
        .try_for_each(|number| write!(out, " {number:9.5}"))?;
    writeln!(out)
}

/// The time that GROMACS puts into the title of a GRO or a PDB frame, in ps.
pub(super) fn time_in_title(title: &str) -> Option<f64> {
    title.split_once("t=").and_then(|(_, rest)| split_number(rest)).map(|time| time.0)
}
