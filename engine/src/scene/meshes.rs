//! Reads a mesh file or a polygon, for a region or for the shape of a solid.

use glam::DVec3;

use super::reader::{Entry, Section, Sign};
use crate::base::units::{Quantity, QuantityKind, Units};
use crate::io::formats;
use crate::space::mesh::{Triangle, polygon};

const MAX_CORNERS: usize = 2000;

/// Returns the entry that names the file, and its triangles in the scene's units.
pub(super) fn read_mesh<'a>(entry: &Entry<'a>) -> Option<(Entry<'a>, Vec<Triangle>)> {
    if entry.reader.dimensions.get() == 2 {
        return entry.reject(
            "a mesh needs three dimensions",
            "use a polygon, a box, a sphere or a cylinder, or give the box a third size",
        );
    }
    let (file, scale) = if entry.is_table() {
        read_scale(&entry.section(&["file", "scale", "unit"])?)?
    } else {
        (entry.clone(), 1.0)
    };
    let mut triangles = file.ok_or_reject(formats::mesh_file::read(&file.path()?))?;
    triangles.as_flattened_mut().iter_mut().for_each(|corner| *corner *= scale);
    Some((file, triangles))
}

/// Returns the `file` entry, and the factor that converts the mesh's coordinates to the scene's unit of length.
fn read_scale<'a>(section: &Section<'a>) -> Option<(Entry<'a>, f64)> {
    let units = section.reader.units.get();
    if units == Units::Reduced {
        section.forbid(&["unit"], "in reduced units");
    }
    let scale = section.optional("scale", |scale| scale.quantity(QuantityKind::NUMBER, Sign::Positive));
    let unit = section.optional("unit", |entry| match entry.ok_or_reject(Quantity::unit(entry.text()?))? {
        unit if unit.dimension == QuantityKind::LENGTH.dimension => {
            Some(if units == Units::Si { unit.in_si() } else { unit.value })
        }
        _ => entry.reject("this is not a unit of length", "use one such as \"mm\" or \"inch\""),
    });
    Some((
        section.require("file", "give the path of an STL or OBJ file")?,
        scale?.unwrap_or(1.0) * unit?.unwrap_or(1.0),
    ))
}

/// Returns the corners counterclockwise, each once.
pub(super) fn read_polygon(entry: &Entry) -> Option<Vec<DVec3>> {
    if entry.reader.dimensions.get() != 2 {
        return entry.reject("a polygon needs two dimensions", "use a mesh, or give the box only two sizes");
    }
    let mut corners = entry.map_items(MAX_CORNERS, |corner| corner.vector(QuantityKind::LENGTH))?;
    corners.dedup();
    if corners.len() > 1 && corners.first() == corners.last() {
        corners.pop();
    }
    if let Some([first, second]) = polygon::crossing_edges(&corners) {
        let place = |index: usize| format!("({}, {})", corners[index].x, corners[index].y);
        return entry.reject(
            format!(
                "the polygon crosses itself: its edges from {} and from {} meet",
                place(first),
                place(second)
            ),
            "list the corners in order around it",
        );
    }
    match polygon::signed_area(&corners) {
        0.0 => {
            return entry
                .reject("this polygon has no area", "give at least three corners that are not in a line");
        }
        ..0.0 => corners.reverse(),
        _ => {}
    }
    Some(corners)
}
