//! Random access to the frames of a trajectory in any format, for playback.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use glam::{DMat3, DVec3};
use tempfile::{NamedTempFile, TempPath};

use super::aligned_frame::FileTransform;
use super::binary::BinaryTrajectory;
use super::format::Format;
use super::lines::{LinePosition, LineReader};
use super::pdb;
use super::reader::{self, ReadOptions, TextFrameReader, empty_file_error, open_binary, text_frame_reader};
use super::text::{is_compressed, open_text, read_error};
use super::vtk::{self, SeriesEntry};
use crate::api::frame::Frame;
use crate::base::diagnostic::Diagnostic;
use crate::base::units::Units;
use crate::io::structure::Structure;
use crate::md::topology::{MoleculeBlock, MoleculeTemplate, SystemTopology};
use crate::ranks::Ranks;
use crate::space::Domain;

/// An indexed trajectory. Opening a text file scans it once for the start of each frame.
pub struct TrajectoryReader {
    /// The time of each frame in the scene's unit; never empty. If the file's times are missing or out of
    /// order, these are its step numbers, or failing that the frame indices.
    pub times: Vec<f64>,
    /// Whether `times` holds step numbers.
    pub times_are_steps: bool,
    /// Whether the file ends in an incomplete frame, as while a run is writing it. That frame is left out.
    pub is_truncated: bool,
    /// Whether a LAMMPS file is in `metal` units even if it does not say so.
    pub(crate) is_metal: bool,
    path: PathBuf,
    format: Format,
    units: Units,
    source: FrameSource,
    /// A temporary copy of a text file that is compressed or not plain UTF-8, for random access.
    plain_copy: Option<TempPath>,
}

enum FrameSource {
    /// The format's reader, and where each frame starts.
    Text(TextFrameReader, Vec<FrameStart>),
    Binary(BinaryTrajectory),
    /// The files of each frame of a VTK series.
    Vtk(Vec<SeriesEntry>),
    /// A format that holds a single frame, which is read on demand.
    Structure,
}

/// What is needed to read one frame of a text file without reading those before it.
struct FrameStart {
    position: LinePosition,
    /// The cell of the previous frame, which applies unless this frame has its own.
    inherited_cell: Option<DMat3>,
}

/// Copies a file's text, decompressed and as UTF-8, to a temporary file.
fn copy_text(path: &Path) -> Result<TempPath, Diagnostic> {
    let mut text = open_text(path)?;
    let copy = NamedTempFile::new().and_then(|mut file| std::io::copy(&mut text, &mut file).map(|_| file));
    copy.map(NamedTempFile::into_temp_path).map_err(|error| {
        Diagnostic::new(
            read_error(path.display(), &error).message,
            "decompress it first, or set TMPDIR to a folder with room",
        )
    })
}

impl TrajectoryReader {
    /// Whether the file's extension is that of a known format.
    pub fn can_open(path: &Path) -> bool {
        Format::of_input(path).is_some()
    }

    /// Whether a file that comes without a scene should be taken to be in reduced units.
    pub(crate) fn is_reduced(&self) -> Result<bool, Diagnostic> {
        Ok(self.format == Format::Gsd
            || self.structure(0)?.is_some_and(|first| first.units.as_deref() == Some("lj")))
    }

    /// Opens and indexes a file. `units` are those of the scene that it belongs to.
    pub fn open(path: &Path, units: Units) -> Result<Self, Diagnostic> {
        let format = Format::of_input(path).unwrap_or(Format::Xyz).check_compression(path)?;
        let mut steps = Vec::new();
        let mut is_truncated = false;
        let mut plain_copy = None;
        let [_, mut time_unit] = format.units();
        let (times, source) = match (format, text_frame_reader(format)) {
            (_, Some(next)) => {
                let mut lines = LineReader::open(path)?;
                let mut skipped = Structure::default();
                let mut times = Vec::new();
                let mut starts = Vec::new();
                loop {
                    let start = FrameStart { position: lines.position(), inherited_cell: skipped.cell };
                    match next(&mut lines, starts.len() as u64, &mut skipped, false) {
                        Ok(true) => starts.push(start),
                        Ok(false) if starts.is_empty() => return Err(empty_file_error(&lines)),
                        // An error on the last line only means that the last frame is incomplete.
                        Err(error) if starts.is_empty() || lines.advance()? => return Err(error),
                        end => break is_truncated = end.is_err(),
                    }
                    times.push(skipped.time);
                    steps.push(skipped.step.map(|step| step as f64));
                }
                if is_compressed(path)
                    || path.metadata().is_ok_and(|file| file.len() != lines.position().offset)
                {
                    plain_copy = Some(copy_text(path)?);
                }
                (times, FrameSource::Text(next, starts))
            }
            (Format::Gsd | Format::Xtc | Format::Dcd, _) => {
                let file = open_binary(path, format)?;
                is_truncated = file.is_truncated();
                time_unit = file.time_unit().unwrap_or(time_unit);
                (file.times().into(), FrameSource::Binary(file))
            }
            (Format::Pvd, _) => {
                let entries = vtk::read_index(path)?;
                (entries.iter().map(|entry| Some(entry.time)).collect(), FrameSource::Vtk(entries))
            }
            (Format::Vtp, _) => {
                let entry = SeriesEntry { time: vtk::read(path)?.time, particles: path.into(), solids: None };
                (vec![Some(entry.time)], FrameSource::Vtk(vec![entry]))
            }
            _ => (vec![None], FrameSource::Structure),
        };
        let in_order = |values: &[Option<f64>]| {
            values
                .iter()
                .copied()
                .collect::<Option<Vec<_>>>()
                .filter(|all| !all.is_empty() && all.is_sorted())
        };
        let count = times.len();
        let unit = units.scale(time_unit);
        let times = in_order(&times).map(|times| times.iter().map(|time| time * unit).collect());
        let steps = in_order(&steps);
        let times_are_steps = times.is_none() && steps.is_some();
        let times = times.or(steps).unwrap_or((0..count).map(|k| k as f64).collect());
        Ok(Self {
            times,
            times_are_steps,
            is_metal: false,
            is_truncated,
            path: path.into(),
            format,
            units,
            source,
            plain_copy,
        })
    }

    /// One frame with the file's own numbers, or `None` for VTK files, which are read straight
    /// into a `Frame`.
    fn structure(&self, index: usize) -> Result<Option<Structure>, Diagnostic> {
        Ok(Some(match &self.source {
            FrameSource::Text(next, starts) => {
                let mut structure = Structure { cell: starts[index].inherited_cell, ..Structure::default() };
                let plain = self.plain_copy.as_deref().unwrap_or(&self.path);
                let mut lines = LineReader::open_at(&self.path, plain, starts[index].position)?;
                next(&mut lines, index as u64, &mut structure, true)?;
                pdb::add_bonds(&mut structure);
                structure
            }
            FrameSource::Binary(file) => file.frame(index, &Ranks::default())?,
            FrameSource::Structure => reader::read(&self.path, &ReadOptions::default())?.1,
            FrameSource::Vtk(_) => return Ok(None),
        }))
    }

    /// The cell stored with a frame, rotated back to the orientation of `domain`, the box of the run that
    /// wrote the file.
    pub(crate) fn cell(&self, index: usize, domain: &Domain) -> Result<Option<DMat3>, Diagnostic> {
        let is_flat = domain.dimensions == 2;
        let rotation = FileTransform::new(self.format, domain.origin, Some(domain.cell), is_flat).rotation;
        let stored = self.structure(index)?.and_then(|structure| structure.cell);
        let [length_unit, _] = self.format.units();
        let cell = stored.map(|cell| rotation.transpose() * cell * self.units.scale(length_unit));
        let flattened =
            |cell: DMat3| if is_flat { DMat3::from_cols(cell.x_axis, cell.y_axis, DVec3::Z) } else { cell };
        Ok(cell.map(flattened).filter(|cell| cell.determinant() != 0.0))
    }

    /// Reads a frame in the scene's units. Columns that the file lacks are empty. Given the `domain` of the
    /// run that wrote the file, the rotation and shift that the format required are undone.
    pub fn frame(&self, index: usize, domain: Option<&Domain>) -> Result<Frame, Diagnostic> {
        if let FrameSource::Vtk(entries) = &self.source {
            return entries[index].read();
        }
        let Structure {
            cell,
            origin,
            periodic,
            types,
            type_of,
            positions,
            velocities,
            fields,
            labels,
            mut topology,
            units: stated_units,
            ..
        } = self.structure(index)?.unwrap_or_default();
        let is_metal = stated_units.map_or(self.is_metal, |name| name == "metal");
        let [length, time] = self.format.units_for(is_metal).map(|unit| self.units.scale(unit));
        let sized = domain.filter(|domain| domain.sized);
        let is_flat = sized.is_some_and(|domain| domain.dimensions == 2);
        let FileTransform { rotation, shift } = FileTransform::new(
            self.format,
            sized.map_or(DVec3::ZERO, |domain| domain.origin),
            sized.map(|domain| domain.cell),
            is_flat,
        );
        topology.charges.resize(positions.len(), 0.0);
        // With a `domain` there is a scene, which already has the bonds.
        let shows_bonds = domain.is_none() && !topology.terms.is_empty();
        let masses: Vec<_> = types
            .iter()
            .map(|atom_type| atom_type.mass.or(atom_type.element_mass).unwrap_or(f64::NAN))
            .collect();
        let own_masses = || type_of.iter().map(|&own| masses[own as usize]).collect();
        let template = shows_bonds.then(|| MoleculeTemplate::new(topology, own_masses()).ok()).flatten();
        let block =
            template.map(|template| MoleculeBlock { ids: 0..positions.len(), template: Arc::new(template) });
        Ok(Frame {
            topology: Arc::new(SystemTopology { blocks: block.into_iter().collect(), species: Vec::new() }),
            masses,
            origin: (origin * length).into(),
            cell: cell.map(|cell| (cell * length).to_cols_array_2d()),
            periodic: periodic.unwrap_or([cell.is_some(); 3]),
            species_names: types.into_iter().map(|atom_type| atom_type.name).collect(),
            species: type_of,
            ids: (0..positions.len() as u32).collect(),
            positions: positions
                .iter()
                .map(|&point| (rotation.transpose() * (point * length - shift)).into())
                .collect(),
            velocities: velocities
                .iter()
                .map(|&velocity| (rotation.transpose() * velocity * length / time).into())
                .collect(),
            fields,
            labels: labels.map(Arc::new),
            ..Frame::empty()
        })
    }
}
