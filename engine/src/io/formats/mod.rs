//! The file formats of other programs. Readers keep a file's own numbers; importing converts them.

mod aligned_frame;
mod binary;
pub(crate) mod columns;
pub(crate) mod csv_table;
mod dcd;
mod delimited;
mod describe;
mod dump;
mod elements;
mod gro;
mod gsd;
mod lammps;
mod lines;
pub(crate) mod mesh_file;
pub(crate) mod pair_table;
mod pdb;
mod text;
pub(crate) mod trajectory_reader;
pub mod vtk;
pub(crate) mod writer;
mod xtc;
mod xyz;

use std::io::Read;
use std::path::Path;

use super::checkpoint::file::{self, Checkpoint, SavedSolver};
use super::files::open_file;
use super::structure::{Structure, WallPresence};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::quoted;
use crate::base::units::{ANGSTROM, FEMTOSECOND};
use binary::BinaryTrajectory;
use lines::LineReader;

pub use describe::describe;
pub(crate) use lammps::{ATOM_STYLES, LammpsForceField, styles as lammps_styles};
pub(crate) use text::{open_text, uncompressed_name};

const FLUID_FIELDS: [&str; 3] = ["pressure", "dye", "mass"];

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Xyz,
    LammpsData,
    LammpsDump,
    Gro,
    Pdb,
    Gsd,
    Xtc,
    Dcd,
    Checkpoint,
    Vtp,
    Pvd,
}

/// Reads the next frame of a text format, and returns whether there was one. Its arguments are the reader,
/// the frame's index, the structure to fill, and whether the frame is wanted. Of a frame that is not wanted,
/// only the time, the step and what later frames inherit are read.
type TextFrameReader = fn(&mut LineReader, u64, &mut Structure, bool) -> Result<bool, Diagnostic>;

impl Format {
    /// The formats that can be imported, by their names in `import.format`.
    pub(crate) const NAMES: [(&str, Self); 9] = [
        ("xyz", Self::Xyz),
        ("lammps_data", Self::LammpsData),
        ("lammps_dump", Self::LammpsDump),
        ("gro", Self::Gro),
        ("pdb", Self::Pdb),
        ("gsd", Self::Gsd),
        ("xtc", Self::Xtc),
        ("dcd", Self::Dcd),
        ("checkpoint", Self::Checkpoint),
    ];

    pub fn by_extension(path: impl AsRef<Path>) -> Option<Self> {
        Some(match &*extension(path.as_ref()) {
            "xyz" | "extxyz" => Self::Xyz,
            "data" | "lmp" | "lammps" => Self::LammpsData,
            "dump" | "lammpstrj" => Self::LammpsDump,
            "gro" => Self::Gro,
            "pdb" | "ent" => Self::Pdb,
            "gsd" => Self::Gsd,
            "xtc" => Self::Xtc,
            "dcd" => Self::Dcd,
            "vtp" => Self::Vtp,
            "pvd" => Self::Pvd,
            _ => return None,
        })
    }

    /// The format of an input file by its extension, ignoring that of any compression.
    fn of_input(path: &Path) -> Option<Self> {
        Self::by_extension(uncompressed_name(path))
    }

    /// Rejects a compressed file unless it is text, because the other formats need random access.
    fn check_compression(self, path: &Path) -> Result<Self, Diagnostic> {
        if text::is_compressed(path) && self.text_frame_reader().is_none() && self != Self::LammpsData {
            let message = format!("{} is compressed, and only text formats can be", path.display());
            return Err(Diagnostic::new(message, "decompress it first"));
        }
        Ok(self)
    }

    /// The format's length unit in nm and its time unit in ps. For LAMMPS these are `real` units.
    /// They apply only to scenes in physical units.
    pub(crate) fn units(self) -> [f64; 2] {
        match self {
            Self::Xyz | Self::LammpsData | Self::LammpsDump | Self::Pdb => [ANGSTROM, FEMTOSECOND],
            Self::Dcd => [ANGSTROM, dcd::AKMA],
            _ => [1.0; 2],
        }
    }

    fn text_frame_reader(self) -> Option<TextFrameReader> {
        match self {
            Self::Xyz => Some(xyz::next_frame),
            Self::LammpsDump => Some(dump::next_frame),
            Self::Gro => Some(gro::next_frame),
            Self::Pdb => Some(pdb::next_frame),
            _ => None,
        }
    }
}

/// What the user specifies about an input file. Anything left out is detected from the file.
#[derive(Default)]
pub(crate) struct ReadOptions<'a> {
    pub format: Option<Format>,
    /// The frame to read: counted from 0, or from the end if negative (−1 is the last).
    pub frame: i64,
    pub atom_style: Option<&'a str>,
}

/// Reads one frame of a structure or trajectory file, and returns it with the file's format.
pub(crate) fn read(path: &Path, options: &ReadOptions) -> Result<(Format, Structure), Diagnostic> {
    let format = options.format.map_or_else(|| detect_format(path), Ok)?.check_compression(path)?;
    let read = |frame: Option<u64>| match (format, format.text_frame_reader()) {
        (_, Some(next)) => read_text(LineReader::open(path)?, next, frame),
        (Format::LammpsData, _) => lammps::read(LineReader::open(path)?, options.atom_style),
        (Format::Checkpoint, _) => read_checkpoint(path),
        _ => {
            let file = BinaryTrajectory::open(path, format)?;
            let structure = frame
                .filter(|&frame| frame < file.times().len() as u64)
                .map(|frame| file.frame(frame as usize));
            Ok(Structure {
                frame_count: file.times().len() as u64,
                ..structure.transpose()?.unwrap_or_default()
            })
        }
    };
    let frame = if options.frame < 0 {
        read(None)?.frame_count.checked_add_signed(options.frame)
    } else {
        Some(options.frame as u64)
    };
    match read(frame)? {
        structure if frame.is_some_and(|frame| frame < structure.frame_count) => Ok((format, structure)),
        structure => Err(Diagnostic::new(
            format!("{} has no frame {}", path.display(), options.frame),
            format!("its frames are 0 to {}", structure.frame_count - 1),
        )),
    }
}

/// Reads the atoms of a molecular checkpoint, and from its stored scene the walls and the mixing rule.
fn read_checkpoint(path: &Path) -> Result<Structure, Diagnostic> {
    let checkpoint = <Checkpoint>::read(path).map_err(Diagnostic::from)?;
    let SavedSolver::Molecules(saved) = checkpoint.solver else {
        let message = format!("{} is a checkpoint of a fluid", path.display());
        return Err(Diagnostic::new(message, "only a fluid scene can import it"));
    };
    let scene = checkpoint.scene.parse::<toml_edit::DocumentMut>().unwrap_or_default();
    let families = scene.get("pair").and_then(|pair| pair.as_table_like());
    let mut rules =
        families.iter().flat_map(|pair| pair.iter()).filter_map(|(_, own)| own.get("mixing")?.as_str());
    let boundary = scene.get("box").and_then(|table| table.get("boundary"));
    let mut structure = saved.into_structure();
    if boundary.is_some_and(names_a_wall) {
        structure.walls = WallPresence::Present;
    }
    structure.pairs.mixing_warning = rules
        .find(|&rule| rule != "lorentz_berthelot")
        .map(|rule| format!("the imported run had {}", quoted(rule)));
    Ok(structure)
}

/// Whether a scene's `box.boundary` has a wall. It is a word, or a table by axis of words or pairs of words.
fn names_a_wall(boundary: &toml_edit::Item) -> bool {
    let is_wall = |side: &toml_edit::Value| side.as_str() == Some("wall");
    match (boundary.as_table_like(), boundary.as_array()) {
        (Some(axes), _) => axes.iter().any(|(_, axis)| names_a_wall(axis)),
        (_, Some(sides)) => sides.iter().any(is_wall),
        _ => boundary.as_value().is_some_and(is_wall),
    }
}

/// Reads frame `wanted` of a text file, if it exists, and counts all frames.
fn read_text(
    mut lines: LineReader,
    next: TextFrameReader,
    wanted: Option<u64>,
) -> Result<Structure, Diagnostic> {
    let (mut skipped, mut kept, mut frames) = (Structure::default(), Structure::default(), 0);
    loop {
        let is_wanted = wanted == Some(frames);
        if is_wanted {
            kept = skipped.inherited();
        }
        if !next(&mut lines, frames, if is_wanted { &mut kept } else { &mut skipped }, is_wanted)? {
            break;
        }
        frames += 1;
    }
    if frames == 0 {
        return Err(empty_file_error(&lines));
    }
    // A PDB file lists its bonds once, after the last model.
    kept.connections.append(&mut skipped.connections);
    pdb::add_bonds(&mut kept);
    Ok(Structure { frame_count: frames, ..kept })
}

fn empty_file_error(lines: &LineReader) -> Diagnostic {
    lines.file_error(
        "the file is empty, or has no atoms",
        "check that it is whole, and that its extension names its format",
    )
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Detects a format from the file's first bytes, or else its extension, or else its first 100 lines.
fn detect_format(path: &Path) -> Result<Format, Diagnostic> {
    let mut start = Vec::new();
    _ = open_file(path)?.take(32).read_to_end(&mut start);
    let signatures =
        [(&file::MAGIC[..], Format::Checkpoint), (&gsd::MAGIC, Format::Gsd), (b"ITEM:", Format::LammpsDump)];
    let by_signature =
        signatures.into_iter().find(|signature| start.starts_with(signature.0)).map(|signature| signature.1);
    match by_signature.or(Format::of_input(path)) {
        Some(Format::Vtp | Format::Pvd) => {
            let message = format!("{} is a VTK file, which can only be played back", path.display());
            return Err(Diagnostic::new(message, "use its run's checkpoint instead"));
        }
        Some(format) => return Ok(format),
        None => {}
    }
    let mut lines = LineReader::open(path)?;
    while lines.advance()? && lines.number() < 100 {
        match lines.text().split_whitespace().collect::<Vec<_>>()[..] {
            [count] if lines.number() == 1 && count.parse::<u64>().is_ok() => return Ok(Format::Xyz),
            [count, "atoms", ..] if count.parse::<u64>().is_ok() => return Ok(Format::LammpsData),
            ["ITEM:", ..] => return Ok(Format::LammpsDump),
            ["ATOM" | "HETATM" | "CRYST1", ..] => return Ok(Format::Pdb),
            _ => {}
        }
    }
    Err(Diagnostic::new(
        format!("{} is in no format that can be read", path.display()),
        "use XYZ, extended XYZ, LAMMPS data or dump, GRO, PDB, GSD, XTC, DCD or a checkpoint",
    ))
}
