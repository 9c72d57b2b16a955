//! The summary of a file that `meniscus info` prints.

use std::path::Path;

use glam::DVec3;
use serde_json::json;

use super::format::Format;
use super::mesh_file;
use super::reader::{ReadOptions, read};
use super::text::{extension, uncompressed_name};
use crate::api::error::Result;
use crate::space::mesh::{self, TriangleMesh};

/// Summarizes a triangle mesh, or frame 0 of a structure file, in the file's own units.
pub fn describe(path: &Path) -> Result<serde_json::Value> {
    if mesh_file::is_mesh(path) {
        let triangles = mesh_file::read(path)?;
        let mesh = TriangleMesh::new(&triangles, true);
        let (low, high) = mesh::bounds(&triangles);
        return Ok(json!({
            "format": extension(uncompressed_name(path)),
            "triangles": triangles.len(),
            "bbox_min": low.to_array(),
            "bbox_max": high.to_array(),
            "volume": mesh.volume(),
            "area": mesh::area(&triangles),
            "watertight": mesh.watertight,
        }));
    }
    let (format, structure) = read(path, &ReadOptions::default())?;
    Ok(json!({
        "format": Format::NAMES.iter().find_map(|&(name, known)| (known == format).then_some(name)),
        "atoms": structure.positions.len(),
        "types": structure.types.len(),
        "type_names": structure.types.iter().map(|atom_type| &atom_type.name).collect::<Vec<_>>(),
        "bonds": structure.bond_count,
        "frames": structure.frame_count,
        "cell": structure.cell.map(|cell| cell.to_cols_array_2d()),
        "first_position": structure.positions.first().map(DVec3::to_array),
        "last_position": structure.positions.last().map(DVec3::to_array),
    }))
}
