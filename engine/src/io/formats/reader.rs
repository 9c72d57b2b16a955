//! Detects the format of a structure or trajectory file, and reads one frame with that format's reader.

use std::io::Read;
use std::path::Path;

use super::binary::BinaryTrajectory;
use super::dcd::DcdIndex;
use super::format::Format;
use super::gsd::{self, GsdIndex};
use super::lines::LineReader;
use super::xtc::XtcIndex;
use super::{amber, checkpoint_import, dump, gro, lammps, openmm, pdb, xyz};
use crate::base::diagnostic::Diagnostic;
use crate::io::checkpoint::file;
use crate::io::input::open_stored;
use crate::io::structure::Structure;
use crate::ranks::Ranks;

/// Reads the next frame of a text format, and returns whether there was one. Its arguments are the reader,
/// the frame's index, the structure to fill, and whether the frame is wanted. Of a frame that is not wanted,
/// only the time, the step and what later frames inherit are read.
pub(super) type TextFrameReader = fn(&mut LineReader, u64, &mut Structure, bool) -> Result<bool, Diagnostic>;

/// The reader of a text format that may hold several frames, or `None` for any other format.
pub(super) fn text_frame_reader(format: Format) -> Option<TextFrameReader> {
    match format {
        Format::Xyz => Some(xyz::next_frame),
        Format::LammpsDump => Some(dump::next_frame),
        Format::Gro => Some(gro::next_frame),
        Format::Pdb => Some(pdb::next_frame),
        _ => None,
    }
}

/// Opens and indexes a GSD, XTC or DCD file.
pub(super) fn open_binary(path: &Path, format: Format) -> Result<BinaryTrajectory, Diagnostic> {
    match format {
        Format::Gsd => BinaryTrajectory::open(path, GsdIndex::read),
        Format::Xtc => BinaryTrajectory::open(path, |source| Some(XtcIndex::read(source))),
        Format::Dcd => BinaryTrajectory::open(path, DcdIndex::read),
        _ => unreachable!("callers handle the formats that are not binary trajectories"),
    }
}

/// What the user specifies about an input file. Anything left out is detected from the file.
#[derive(Default)]
pub(crate) struct ReadOptions<'a> {
    pub format: Option<Format>,
    /// The frame to read: counted from 0, or from the end if negative (−1 is the last).
    pub frame: i64,
    pub atom_style: Option<&'a str>,
    /// If there are several, all must read the file, and each keeps a part of it.
    pub ranks: Ranks,
    /// Whether a PDB model may lack its end. Stored runs of version 0.1.0 may have such a file.
    pub accepts_unfinished: bool,
}

/// Reads one frame of a structure or trajectory file, and returns it with the file's format.
pub(crate) fn read(path: &Path, options: &ReadOptions) -> Result<(Format, Structure), Diagnostic> {
    let (format, mut structure) = options.ranks.agree(read_alone(path, options))?;
    // The serial numbers of a PDB file may repeat, and do not give the order.
    if !structure.ranks.is_single() && format != Format::Pdb {
        let in_file =
            |own: Diagnostic| Diagnostic::new(format!("{}: {}", path.display(), own.message), own.help);
        structure.sort_by_id().map_err(in_file)?;
        if format == Format::Checkpoint {
            structure.ids = Vec::new();
        }
    }
    Ok((format, structure))
}

/// What a rank does without the others. It leaves a part of a file unsorted.
fn read_alone(path: &Path, options: &ReadOptions) -> Result<(Format, Structure), Diagnostic> {
    let format = options.format.map_or_else(|| detect_format(path), Ok)?.check_compression(path)?;
    let ranks = &options.ranks;
    let text = |next, frame, atom_count| {
        let empty = Structure { ranks: ranks.clone(), atom_count, ..Structure::default() };
        read_text(LineReader::open(path)?, next, frame, empty)
    };
    let read = |frame: Option<u64>| match (format, text_frame_reader(format)) {
        // The file does not say how many atoms it has, so a first pass counts them and keeps none.
        (Format::Pdb, Some(next)) if frame.is_some() && !ranks.is_single() => {
            let counted = text(next, frame, Some(0))?.labels.map_or(0, |labels| labels.part.total_atoms);
            text(next, frame, Some(counted as u64))
        }
        (_, Some(next)) => text(next, frame, None),
        (Format::LammpsData, _) => lammps::read(LineReader::open(path)?, options.atom_style, ranks),
        (Format::AmberRestart, _) => amber::read_restart(LineReader::open(path)?, ranks),
        (Format::AmberNetcdf, _) => amber::read_netcdf(path, frame, ranks),
        (Format::OpenMmState, _) => openmm::read_state(path, ranks),
        (Format::Checkpoint, _) => checkpoint_import::read(path, ranks),
        _ => {
            let file = open_binary(path, format)?;
            let structure = frame
                .filter(|&frame| frame < file.times().len() as u64)
                .map(|frame| file.frame(frame as usize, ranks));
            Ok(Structure {
                frame_count: file.times().len() as u64,
                is_truncated: file.is_truncated(),
                ..structure.transpose()?.unwrap_or_default()
            })
        }
    };
    // Counting from the end takes a first pass, to count the frames.
    let frame = if options.frame < 0 {
        read(None)?.frame_count.checked_add_signed(options.frame)
    } else {
        Some(options.frame as u64)
    };
    match read(frame)? {
        structure if structure.is_unfinished && !options.accepts_unfinished => Err(Diagnostic::new(
            format!("{} ends within its last model, which may therefore lack atoms", path.display()),
            "check that the file is complete; if it is, add a line `ENDMDL`",
        )),
        structure if frame.is_some_and(|frame| frame < structure.frame_count) => {
            Ok((format, Structure { ranks: ranks.clone(), ..structure }))
        }
        structure => Err(Diagnostic::new(
            format!("{} has no frame {}", path.display(), options.frame),
            format!("its frames are 0 to {}", structure.frame_count - 1),
        )),
    }
}

/// Reads frame `wanted` of a text file, if it exists, and counts all frames. `skipped` is what the first frame inherits.
fn read_text(
    mut lines: LineReader,
    next: TextFrameReader,
    wanted: Option<u64>,
    mut skipped: Structure,
) -> Result<Structure, Diagnostic> {
    let mut kept = Structure::default();
    let mut frames = 0;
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
    kept.has_skipped_terms |= skipped.has_skipped_terms;
    pdb::add_bonds(&mut kept);
    Ok(Structure { frame_count: frames, ..kept })
}

pub(super) fn empty_file_error(lines: &LineReader) -> Diagnostic {
    lines.file_error(
        "the file is empty, or has no atoms",
        "check that it is complete, and that its extension names its format",
    )
}

/// Detects a format from the file's first bytes, or else its extension, or else its first 100 lines.
fn detect_format(path: &Path) -> Result<Format, Diagnostic> {
    let mut start = Vec::new();
    _ = open_stored(path)?.take(32).read_to_end(&mut start);
    let signatures = [
        (&file::MAGIC[..], Format::Checkpoint),
        (&gsd::MAGIC, Format::Gsd),
        (b"ITEM:", Format::LammpsDump),
        (b"CDF\x01", Format::AmberNetcdf),
        (b"CDF\x02", Format::AmberNetcdf),
    ];
    let by_signature =
        signatures.into_iter().find(|signature| start.starts_with(signature.0)).map(|signature| signature.1);
    match by_signature.or(Format::of_input(path)) {
        Some(Format::Vtp | Format::Pvd) => {
            let message = format!("{} is a VTK file, which can be viewed but not imported", path.display());
            return Err(Diagnostic::new(message, "use its run's checkpoint instead"));
        }
        Some(format) => return Ok(format),
        None if ["tpr", "cpt", "trr"].contains(&&*super::text::extension(path)) => {
            let message = format!("{} is a binary file of GROMACS, which cannot be read", path.display());
            return Err(Diagnostic::new(
                message,
                "write it as a .gro file with `gmx editconf` or `gmx trjconv`",
            ));
        }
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
        "use XYZ, extended XYZ, LAMMPS data or dump, GRO, PDB, GSD, XTC, DCD, an AMBER \
             restart, an OpenMM State or a checkpoint; a topology goes in `import.topology`",
    ))
}
