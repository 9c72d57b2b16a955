//! The frames of a file, in any order: XYZ, LAMMPS data, and the VTK files that a run writes.

use std::path::{Path, PathBuf};

use super::lines::Lines;
use super::{Hints, Structure, extension, vtk, xyz};
use crate::frame::Frame;
use crate::units::{ANGSTROM, FEMTOSECOND, Mistake, Units};

pub(crate) struct Reel {
    /// At least one. A frame that has no time has its number.
    pub times: Vec<f64>,
    path: PathBuf,
    units: Units,
    source: Source,
}

enum Source {
    /// Where each frame starts in the text, and at which line.
    Xyz(Vec<(u64, u64)>),
    /// Each frame's particles and solids.
    Vtk(Vec<[Option<PathBuf>; 2]>),
    Structure,
}

impl Reel {
    pub(crate) fn takes(path: &Path) -> bool {
        ["xyz", "extxyz", "data", "lmp", "lammps", "vtp", "pvd"].contains(&&*extension(path))
    }

    /// `units` are those of the scene that the file belongs to.
    pub(crate) fn open(path: &Path, units: Units) -> Result<Self, Mistake> {
        let (times, source) = match &*extension(path) {
            "xyz" | "extxyz" => {
                let (times, starts): (Vec<_>, _) = xyz::index(Lines::open(path)?)?.into_iter().unzip();
                let scaled = times.iter().map(|time| Some((*time)? * units.scale(FEMTOSECOND)));
                let times = scaled.collect::<Option<Vec<_>>>().filter(|times| times.is_sorted());
                (times.unwrap_or((0..Vec::len(&starts)).map(|k| k as f64).collect()), Source::Xyz(starts))
            }
            "pvd" => {
                let (times, files) = vtk::read_index(path)?.into_iter().unzip();
                (times, Source::Vtk(files))
            }
            "vtp" => (vec![vtk::read(path)?.time], Source::Vtk(vec![[Some(path.into()), None]])),
            _ => (vec![0.0], Source::Structure),
        };
        Ok(Self { times, path: path.into(), units, source })
    }

    /// A frame lacks the columns that its file does.
    pub(crate) fn frame(&self, index: usize) -> Result<Frame, Mistake> {
        let structure = match &self.source {
            Source::Xyz(starts) => xyz::read_one(Lines::open_at(&self.path, starts[index])?)?,
            Source::Structure => super::read(&self.path, &Hints::default())?.1,
            Source::Vtk(files) => {
                let [particles, solids] =
                    files[index].each_ref().map(|file| file.as_deref().map(vtk::read).transpose());
                return Ok(Frame {
                    solids: solids?.unwrap_or_else(Frame::empty).solids,
                    ..particles?.unwrap_or_else(Frame::empty)
                });
            }
        };
        let Structure { cell, origin, periodic, types, type_of, positions, velocities, fields, .. } =
            structure;
        let length = self.units.scale(ANGSTROM);
        let speed = length / self.units.scale(FEMTOSECOND);
        Ok(Frame {
            origin: (origin * length).into(),
            cell: cell.map(|cell| (cell * length).to_cols_array_2d()),
            periodic: periodic.unwrap_or([cell.is_some(); 3]),
            species_names: types.into_iter().map(|kind| kind.name).collect(),
            species: type_of,
            ids: (0..positions.len() as u32).collect(),
            positions: positions.iter().map(|&point| (point * length).into()).collect(),
            velocities: velocities.iter().map(|&velocity| (velocity * speed).into()).collect(),
            fields,
            ..Frame::empty()
        })
    }
}
