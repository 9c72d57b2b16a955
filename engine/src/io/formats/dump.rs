//! LAMMPS text dumps, as docs.lammps.org/dump.html and Howto_triclinic.html describe them.

use std::io::{self, Write};

use glam::{DMat3, DVec3};

use super::aligned_frame::AlignedFrame;
use super::elements;
use super::lines::LineReader;
use super::output::write_particles;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{counted, quoted};
use crate::io::structure::{Structure, TypeNumbering, WallPresence};

const TRUNCATION_HELP: &str = "check that the file is complete";

/// How far a triclinic box extends below (xlo, ylo, zlo) and above (xhi, yhi, zhi).
/// A dump's `BOX BOUNDS` include these amounts.
fn tilt_overhang(cell: DMat3) -> (DVec3, DVec3) {
    let (xy, xz, yz) = (cell.y_axis.x, cell.z_axis.x, cell.z_axis.y);
    (
        DVec3::new(xy.min(0.0) + xz.min(0.0), yz.min(0.0), 0.0),
        DVec3::new(xy.max(0.0) + xz.max(0.0), yz.max(0.0), 0.0),
    )
}

/// Moves to the next line with content, which the current frame still needs.
fn advance_in_frame(lines: &mut LineReader) -> Result<(), Diagnostic> {
    if lines.advance_to_content()? {
        Ok(())
    } else {
        Err(lines.error("the file ends within a frame", TRUNCATION_HELP))
    }
}

/// Reads or skips the next frame. Returns false at the end of the file.
pub(super) fn next_frame(
    lines: &mut LineReader,
    _: u64,
    structure: &mut Structure,
    wanted: bool,
) -> Result<bool, Diagnostic> {
    if !lines.advance_to_content()? {
        return Ok(false);
    }
    let mut count = None;
    loop {
        let heading = lines.text().to_lowercase();
        let words: Vec<_> = heading.split_whitespace().collect();
        match words[..] {
            ["item:", "box", "bounds", ref flags @ ..] => read_box(lines, flags, structure)?,
            ["item:", "atoms", ref names @ ..] => {
                let count = count.ok_or_else(|| {
                    lines.error("the frame has no `ITEM: NUMBER OF ATOMS`", TRUNCATION_HELP)
                })?;
                let layout = DumpColumns::new(lines, names, structure.cell.is_some())?;
                let mut types = TypeNumbering::default();
                let share = structure.share(count);
                for index in 0..count {
                    advance_in_frame(lines)?;
                    if wanted {
                        let kept = structure.positions.len();
                        layout.read_atom(lines, &mut types, structure)?;
                        structure.truncate(kept + usize::from(share.contains(&index)));
                    }
                }
                if structure.ranks.is_single() {
                    structure.sort_by_id().map_err(|diagnostic| lines.in_file(diagnostic))?;
                }
                return Ok(true);
            }
            ["item:", ref item @ ..] => {
                advance_in_frame(lines)?;
                match item {
                    ["timestep"] => structure.step = Some(lines.integer(lines.text(), "a step")?),
                    ["time"] => structure.time = Some(lines.real(lines.text())?),
                    ["units"] => structure.units = Some(lines.text().into()),
                    ["number", "of", "atoms"] => {
                        count = Some(lines.integer::<u64>(lines.text(), "a number of atoms")?)
                    }
                    _ => {
                        return Err(lines.error(
                            format!("{} is not an item of an atom dump", quoted(&heading)),
                            "use `dump atom` or `dump custom`",
                        ));
                    }
                }
            }
            _ => {
                return Err(lines.error(
                    format!("{} is not an `ITEM:` line", quoted(lines.text())),
                    "check the number of atoms above",
                ));
            }
        }
        advance_in_frame(lines)?;
    }
}

/// Reads the three lines after `ITEM: BOX BOUNDS`. `flags` are the remaining words of that heading.
fn read_box(lines: &mut LineReader, flags: &[&str], structure: &mut Structure) -> Result<(), Diagnostic> {
    let width = match flags.first() {
        Some(&"abc") => 4,
        Some(&"xy") => 3,
        _ => 2,
    };
    let mut rows = [[0.0; 4]; 3];
    for row in &mut rows {
        advance_in_frame(lines)?;
        let words: Vec<_> = lines.content().split_whitespace().collect();
        if words.len() != width {
            return Err(
                lines.error(format!("this line of the box does not have {width} numbers"), TRUNCATION_HELP)
            );
        }
        row.iter_mut()
            .zip(words)
            .try_for_each(|(value, word)| lines.real(word).map(|number| *value = number))?;
    }
    let column = |k: usize| DVec3::from(rows.map(|row| row[k]));
    (structure.origin, structure.cell) = if width == 4 {
        (column(3), Some(DMat3::from_cols(column(0), column(1), column(2)).transpose()))
    } else {
        let tilts =
            DMat3::from_cols(DVec3::ZERO, DVec3::X * rows[0][2], DVec3::new(rows[1][2], rows[2][2], 0.0));
        let (below, above) = tilt_overhang(tilts);
        let (low, high) = (column(0) - below, column(1) - above);
        (low, Some(tilts + DMat3::from_diagonal(high - low)))
    };
    let sides = flags.last_chunk().filter(|sides: &&[&str; 3]| sides[0] != "xy");
    structure.periodic = sides.map(|sides| sides.map(|side| side == "pp"));
    // A fixed (`f`) boundary usually has a `fix wall`, but only the input script says so.
    if sides.is_some_and(|sides| sides.iter().any(|side| side.contains('f'))) {
        structure.walls = WallPresence::Unknown;
    }
    Ok(())
}

/// The index of each known column within a line of `ITEM: ATOMS`.
struct DumpColumns {
    /// The number of columns.
    width: usize,
    id: Option<usize>,
    atom_type: Option<usize>,
    element: Option<usize>,
    mass: Option<usize>,
    charge: Option<usize>,
    position: [usize; 3],
    /// Whether the positions are fractions of the box (`xs`, `xsu`).
    is_scaled: bool,
    velocity: Option<[usize; 3]>,
    image: Option<[usize; 3]>,
}

impl DumpColumns {
    fn new(lines: &LineReader, names: &[&str], has_box: bool) -> Result<Self, Diagnostic> {
        let find = |name: &str| names.iter().position(|column| *column == name);
        // A two-dimensional dump may lack z. Its index then points at a "0" that is appended to each line.
        let vector = |before: &str, after: &str| {
            let [x, y, z] = ["x", "y", "z"].map(|axis| find(&format!("{before}{axis}{after}")));
            Some([x?, y?, z.unwrap_or(names.len())])
        };
        // With image flags, prefer wrapped positions. Without them, only unwrapped ones keep displacements.
        let suffixes = if vector("i", "").is_some() { ["", "s", "u", "su"] } else { ["u", "su", "", "s"] };
        let found = suffixes.into_iter().find_map(|suffix| Some((vector("", suffix)?, suffix)));
        let (position, suffix) = found
            .filter(|_| has_box)
            .ok_or_else(|| lines.error("the frame has no box or no positions", "dump `id type x y z`"))?;
        Ok(Self {
            width: names.len(),
            id: find("id"),
            atom_type: find("type"),
            element: find("element").or(find("typelabel")),
            mass: find("mass"),
            charge: find("q"),
            position,
            is_scaled: suffix.starts_with('s'),
            velocity: vector("v", ""),
            image: vector("i", "").filter(|_| !suffix.ends_with('u')),
        })
    }

    fn read_atom(
        &self,
        lines: &LineReader,
        types: &mut TypeNumbering,
        structure: &mut Structure,
    ) -> Result<(), Diagnostic> {
        let words: Vec<_> = lines.content().split_whitespace().chain(["0"]).collect();
        if words.len() != self.width + 1 {
            let message = format!(
                "the line has {} where the heading names {}",
                counted(words.len() as u64 - 1, "column"),
                self.width
            );
            return Err(lines.error(message, "check the line, and the number of atoms above"));
        }
        let (word, three) =
            (|at: Option<usize>| at.map(|at| words[at]), |at: [usize; 3]| at.map(|at| words[at]));
        let real = |at| word(at).map(|word| lines.real(word)).transpose();
        types.assign(
            structure,
            word(self.atom_type.or(self.element)).unwrap_or("1"),
            word(self.element).unwrap_or(""),
            real(self.mass)?,
        );
        let point = lines.vector(&three(self.position))?;
        let scaled = structure.cell.filter(|_| self.is_scaled).map(|cell| structure.origin + cell * point);
        structure.positions.push(scaled.unwrap_or(point));
        structure.ids.extend(word(self.id).map(|id| lines.integer::<u64>(id, "an atom's id")).transpose()?);
        structure.velocities.extend(self.velocity.map(|at| lines.vector(&three(at))).transpose()?);
        structure.images.extend(self.image.map(|at| lines.image_flags(&three(at))).transpose()?);
        structure.topology.charges.extend(real(self.charge)?);
        Ok(())
    }
}

/// Writes one frame in the units of the run's data file. `ITEM: UNITS` and `ITEM: TIME` are left out, because
/// some readers reject them.
pub(super) fn write(out: &mut impl Write, aligned: &AlignedFrame) -> io::Result<()> {
    let frame = aligned.frame;
    let cell = aligned.cell;
    let (low, high) = aligned.box_bounds();
    let not_periodic = if frame.has_walls { "ff" } else { "mm" };
    let sides = frame.periodic.map(|periodic| if periodic { "pp" } else { not_periodic });
    let symbols = elements::of_frame(frame);
    writeln!(out, "ITEM: TIMESTEP\n{}\nITEM: NUMBER OF ATOMS\n{}", frame.step, frame.count())?;
    writeln!(
        out,
        "ITEM: BOX BOUNDS {}{}",
        if aligned.is_tilted() { "xy xz yz " } else { "" },
        sides.join(" ")
    )?;
    let (below, above) = tilt_overhang(cell);
    for (axis, tilt) in [cell.y_axis.x, cell.z_axis.x, cell.z_axis.y].into_iter().enumerate() {
        write!(out, "{} {}", (low + below)[axis], (high + above)[axis])?;
        if aligned.is_tilted() { writeln!(out, " {tilt}") } else { writeln!(out) }?;
    }
    writeln!(
        out,
        "ITEM: ATOMS id type x y z ix iy iz vx vy vz fx fy fz{}{}",
        frame.fields.iter().map(|(name, _)| format!(" {name}")).collect::<String>(),
        if symbols.is_some() { " element" } else { "" }
    )?;
    write_particles(out, frame, |text, frame, id, number| {
        let aligned = aligned.of(frame);
        let [x, y, z] = aligned.position(id).to_array();
        let [a, b, c] = frame.images[id];
        let species = frame.species[id];
        write!(text, "{} {} {x:.9} {y:.9} {z:.9} {a} {b} {c}", number + 1, species + 1)?;
        [aligned.velocity(id), aligned.force(id)]
            .iter()
            .flat_map(|vector| vector.to_array())
            .chain(aligned.fields(id))
            .try_for_each(|part| write!(text, " {part:?}"))?;
        if let Some(symbols) = &symbols {
            writeln!(text, " {}", symbols[species as usize])
        } else {
            writeln!(text)
        }
    })
}
