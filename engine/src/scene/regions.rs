//! Reads the `region` of a fill: a box, a sphere, a cylinder, a mesh or a polygon, minus other regions.

use std::sync::Arc;

use super::meshes;
use super::reader::{Entry, Section};
use crate::base::units::QuantityKind;
use crate::space::mesh::{MeshInterior, TriangleMesh, polygon};
use crate::space::{Region, RegionShape};

pub(super) const SHAPES: [&str; 5] = ["box", "sphere", "cylinder", "mesh", "polygon"];
const MAX_SHAPES: usize = 64;

pub(super) fn read(entry: &Entry) -> Option<Region> {
    let section = entry.section(&[&SHAPES[..], &["minus"]].concat())?;
    let shape = section
        .at_most_one_of(&SHAPES)
        .map_or(Some(RegionShape::Everywhere), |(name, shape)| read_shape(name, &shape));
    let minus = section.optional("minus", |minus| {
        if minus.is_list() { minus.map_items(MAX_SHAPES, read) } else { Some(vec![read(minus)?]) }
    });
    let region = Region { shape: shape?, minus: minus?.unwrap_or_default() };
    if region.shape_count() > MAX_SHAPES {
        return entry.reject(
            format!("the region has {} shapes", region.shape_count()),
            format!("use at most {MAX_SHAPES}"),
        );
    }
    Some(region)
}

pub(super) fn read_shape(name: &str, entry: &Entry) -> Option<RegionShape> {
    match name {
        "box" => read_box(entry),
        "sphere" => read_sphere(entry),
        "cylinder" => read_cylinder(entry),
        "mesh" => read_mesh(entry),
        _ => Some(RegionShape::Mesh(Arc::new(MeshInterior::new(polygon::extrude(
            &meshes::read_polygon(entry)?,
            1.0,
        ))))),
    }
}

fn read_mesh(entry: &Entry) -> Option<RegionShape> {
    let (file, triangles) = meshes::read_mesh(entry)?;
    let components = TriangleMesh::new(&triangles, false).components;
    if components.is_empty() || components.iter().any(|component| !component.closed) {
        return file.reject("the mesh is open, so it has no inside", "close its holes, and export it again");
    }
    Some(RegionShape::Mesh(Arc::new(MeshInterior::new(
        components.into_iter().flat_map(|component| component.triangles).collect(),
    ))))
}

fn read_point(section: &Section, name: &str) -> Option<glam::DVec3> {
    section.require(name, "give a point, as a list of coordinates")?.vector(QuantityKind::LENGTH)
}

fn read_radius(section: &Section) -> Option<f64> {
    section.require("radius", "give a length")?.length()
}

fn read_box(entry: &Entry) -> Option<RegionShape> {
    let section = entry.section(&["min", "max"])?;
    let min = read_point(&section, "min");
    let max = read_point(&section, "max");
    let (min, max) = (min?, max?);
    if (0..entry.reader.dimensions.get()).any(|axis| min[axis] >= max[axis]) {
        return entry.reject("this box is empty", "make `max` larger than `min` along every axis");
    }
    Some(RegionShape::Box { min, max })
}

fn read_sphere(entry: &Entry) -> Option<RegionShape> {
    let section = entry.section(&["center", "centre", "radius"])?;
    let center =
        read_point(&section, section.at_most_one_of(&["center", "centre"]).map_or("center", |given| given.0));
    let radius = read_radius(&section);
    Some(RegionShape::Sphere { center: center?, radius: radius? })
}

fn read_cylinder(entry: &Entry) -> Option<RegionShape> {
    let section = entry.section(&["from", "to", "radius"])?;
    let from = read_point(&section, "from");
    let to = read_point(&section, "to");
    let radius = read_radius(&section);
    if from?.distance(to?) < 1e-9 {
        return entry
            .reject("this cylinder has no length", "`from` and `to` are the centers of its two ends");
    }
    Some(RegionShape::Cylinder { from: from?, to: to?, radius: radius? })
}
