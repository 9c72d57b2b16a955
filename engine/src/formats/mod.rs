//! The file formats of other programs. Readers keep a file's own numbers; importing converts them.

pub(crate) mod columns;
mod lammps;
mod lines;
pub(crate) mod mesh;
pub(crate) mod reel;
pub(crate) mod table;
pub(crate) mod vtk;
pub(crate) mod xyz;

use std::path::Path;

use glam::{DMat3, DVec3};
use serde_json::json;

pub(crate) use lammps::ATOM_STYLES;
pub(crate) use lines::open_text;

use self::lines::Lines;
use crate::error::{Error, Result};
use crate::geometry::{self, Mesh};
use crate::units::Mistake;

const FLUID_FIELDS: [&str; 3] = ["pressure", "dye", "mass"];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Xyz,
    LammpsData,
}

/// One frame of a structure file, in order of id. Columns that the file lacks are empty.
#[derive(Default)]
pub(crate) struct Structure {
    /// Its columns are the edges.
    pub cell: Option<DMat3>,
    pub origin: DVec3,
    pub periodic: Option<[bool; 3]>,
    pub types: Vec<AtomType>,
    pub type_of: Vec<u32>,
    pub ids: Vec<u64>,
    pub positions: Vec<DVec3>,
    pub images: Vec<[i32; 3]>,
    pub velocities: Vec<DVec3>,
    pub momenta: Vec<DVec3>,
    /// Those of a fluid.
    pub fields: Vec<(&'static str, Vec<f64>)>,
    pub bonds: u64,
    pub charged: bool,
    /// Whether it marks atoms as fixed.
    pub constrained: bool,
    /// Of the whole file.
    pub frames: u64,
    /// The unit system that the file names.
    pub units: Option<String>,
}

pub(crate) struct AtomType {
    pub name: String,
    /// Its number, where the file also gives it a label.
    pub alias: Option<String>,
    pub mass: Option<f64>,
}

/// What the user may say about a file. Whatever is left out is taken from the file itself.
#[derive(Default)]
pub(crate) struct Hints<'a> {
    pub format: Option<Format>,
    /// Counted from 0, or backwards from −1.
    pub frame: i64,
    pub atom_style: Option<&'a str>,
}

pub(crate) fn read(path: &Path, hints: &Hints) -> Result<(Format, Structure), Mistake> {
    let format = hints.format.map_or_else(|| recognize(path), Ok)?;
    let mut frame = hints.frame;
    let read = |frame: i64| match format {
        Format::Xyz => xyz::read(Lines::open(path)?, frame),
        Format::LammpsData => lammps::read(Lines::open(path)?, hints.atom_style),
    };
    if frame < 0 {
        frame += read(frame)?.frames as i64;
    }
    let structure = read(frame)?;
    if !(0..structure.frames as i64).contains(&frame) {
        let message = format!("{} has no frame {}", path.display(), hints.frame);
        return Err((message, format!("its frames are 0 to {}", structure.frames - 1)));
    }
    Ok((format, structure))
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn recognize(path: &Path) -> Result<Format, Mistake> {
    match &*extension(path) {
        "xyz" | "extxyz" => return Ok(Format::Xyz),
        "data" | "lmp" | "lammps" => return Ok(Format::LammpsData),
        _ => {}
    }
    let mut lines = Lines::open(path)?;
    while lines.advance()? && lines.number() < 100 {
        match lines.text().split_whitespace().collect::<Vec<_>>()[..] {
            [count] if lines.number() == 1 && count.parse::<u64>().is_ok() => return Ok(Format::Xyz),
            [count, "atoms", ..] if count.parse::<u64>().is_ok() => return Ok(Format::LammpsData),
            _ => {}
        }
    }
    Err((
        format!("{} is in no format that can be read", path.display()),
        "use XYZ, extended XYZ or LAMMPS data".into(),
    ))
}

/// The facts that `meniscus info` shows: of a mesh, or of frame 0 as it is stored.
pub fn describe(path: &Path) -> Result<serde_json::Value> {
    let refuse = |(message, help)| Error::input(format!("{message}\nhelp: {help}"));
    if mesh::is_mesh(path) {
        let triangles = mesh::read(path).map_err(refuse)?;
        let (mesh, (low, high)) = (Mesh::new(&triangles), geometry::bounds(&triangles));
        return Ok(json!({
            "format": extension(path),
            "triangles": triangles.len(),
            "bbox_min": low.to_array(),
            "bbox_max": high.to_array(),
            "volume": mesh.volume(),
            "area": geometry::area(&triangles),
            "watertight": mesh.watertight,
        }));
    }
    let (format, structure) = read(path, &Hints::default()).map_err(refuse)?;
    Ok(json!({
        "format": if format == Format::Xyz { "xyz" } else { "lammps_data" },
        "atoms": structure.positions.len(),
        "types": structure.types.len(),
        "type_names": structure.types.iter().map(|kind| &kind.name).collect::<Vec<_>>(),
        "bonds": structure.bonds,
        "frames": structure.frames,
        "cell": structure.cell.map(|cell| cell.to_cols_array_2d()),
        "first_position": structure.positions.first().map(DVec3::to_array),
        "last_position": structure.positions.last().map(DVec3::to_array),
    }))
}
