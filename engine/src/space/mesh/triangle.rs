//! Triangles, and the area, volume and bounds of a set of them.

use glam::DVec3;

/// Three vertices, counterclockwise as seen from outside once the mesh is repaired.
pub(crate) type Triangle = [DVec3; 3];

pub(crate) fn area(triangles: &[Triangle]) -> f64 {
    triangles.iter().map(|[a, b, c]| (b - a).cross(c - a).length() / 2.0).sum()
}

pub(super) fn centroid([a, b, c]: &Triangle) -> DVec3 {
    (a + b + c) / 3.0
}

/// Of unit length, or zero if the triangle has no area.
pub(super) fn normal([a, b, c]: &Triangle) -> DVec3 {
    (b - a).cross(c - a).normalize_or_zero()
}

/// The volume that a closed surface encloses: positive if its normals point outward.
pub(super) fn signed_volume(triangles: &[Triangle]) -> f64 {
    let apex = triangles.first().map_or(DVec3::ZERO, |first| first[0]);
    triangles.iter().map(|[a, b, c]| (a - apex).dot((b - apex).cross(c - apex)) / 6.0).sum()
}

/// The lowest and highest corners of the axis-aligned bounding box.
pub(crate) fn bounds<'a>(triangles: impl IntoIterator<Item = &'a Triangle>) -> (DVec3, DVec3) {
    triangles.into_iter().flatten().fold((DVec3::INFINITY, DVec3::NEG_INFINITY), |(low, high), &corner| {
        (low.min(corner), high.max(corner))
    })
}
