//! A mesh whose faces share their vertices: the surface of a solid, a cloth or a rope, for collisions and output.

use std::collections::{HashMap, HashSet};

use glam::DVec3;

use super::triangle::{Triangle, signed_volume};

/// Refinement stops once a mesh has this many faces.
const MAX_REFINED_FACES: usize = 1_000_000;

/// Triangles run counterclockwise as seen from outside. In two dimensions a surface is made of segments, which
/// have the inside on their left.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct IndexedMesh {
    pub points: Vec<DVec3>,
    pub triangles: Vec<[u32; 3]>,
    pub segments: Vec<[u32; 2]>,
}

impl IndexedMesh {
    /// Merges the corners that share a cube of this `width` into the first of them, and drops the triangles
    /// that collapse. A wide cube simplifies the mesh.
    pub(crate) fn welded(triangles: impl IntoIterator<Item = Triangle>, width: f64) -> Self {
        let mut mesh = Self::default();
        let mut known = HashMap::new();
        let mut given = HashSet::new();
        for triangle in triangles {
            let [a, b, c] = triangle.map(|corner| {
                *known.entry((corner / width).round().as_i64vec3()).or_insert_with(|| {
                    mesh.points.push(corner);
                    mesh.points.len() as u32 - 1
                })
            });
            if a != b && b != c && c != a && given.insert([a, b, c].min([b, c, a]).min([c, a, b])) {
                mesh.triangles.push([a, b, c]);
            }
        }
        mesh
    }

    /// A closed line through the points.
    pub(crate) fn outline(points: Vec<DVec3>) -> Self {
        let count = points.len() as u32;
        Self { segments: (0..count).map(|k| [k, (k + 1) % count]).collect(), points, triangles: Vec::new() }
    }

    pub(crate) fn corners(&self) -> impl Iterator<Item = Triangle> {
        self.triangles.iter().map(|triangle| triangle.map(|corner| self.points[corner as usize]))
    }

    pub(crate) fn volume(&self) -> f64 {
        signed_volume(&self.corners().collect::<Vec<_>>())
    }

    /// The outward unit normal at each point: the mean of those of its faces, weighted by their size.
    pub(crate) fn normals(&self) -> Vec<DVec3> {
        normals(&self.points, &self.triangles, &self.segments)
    }

    /// Halves edges until `is_too_long` holds for none. A closed mesh stays closed.
    pub(crate) fn refined(mut self, is_too_long: impl Fn(DVec3, DVec3) -> bool) -> Self {
        while self.triangles.len() + self.segments.len() < MAX_REFINED_FACES {
            let Self { points, triangles, segments } = &mut self;
            let mut known = HashMap::new();
            let mut midpoint = |a: u32, b: u32| {
                let [from, to] = [a.min(b), a.max(b)].map(|end| points[end as usize]);
                is_too_long(from, to).then(|| {
                    *known.entry([a.min(b), a.max(b)]).or_insert_with(|| {
                        points.push(from.midpoint(to));
                        points.len() as u32 - 1
                    })
                })
            };
            for [a, b] in std::mem::take(segments) {
                segments.extend(midpoint(a, b).map_or(vec![[a, b]], |middle| vec![[a, middle], [middle, b]]));
            }
            for corners in std::mem::take(triangles) {
                split(corners, [0, 1, 2].map(|k| midpoint(corners[k], corners[(k + 1) % 3])), triangles);
            }
            if known.is_empty() {
                break;
            }
        }
        self
    }
}

/// [`IndexedMesh::normals`] for points that are kept apart from the faces.
pub(crate) fn normals(points: &[DVec3], triangles: &[[u32; 3]], segments: &[[u32; 2]]) -> Vec<DVec3> {
    let mut sums = vec![DVec3::ZERO; points.len()];
    for triangle in triangles {
        let [a, b, c] = triangle.map(|corner| points[corner as usize]);
        triangle.iter().for_each(|&corner| sums[corner as usize] += (b - a).cross(c - a));
    }
    for segment in segments {
        let [a, b] = segment.map(|end| points[end as usize]);
        segment.iter().for_each(|&end| sums[end as usize] += (b - a).cross(DVec3::Z));
    }
    sums.into_iter().map(DVec3::normalize_or_zero).collect()
}

/// Appends the parts of a triangle. `middles[k]` is the midpoint of the edge after corner k, if that is split.
fn split(mut corners: [u32; 3], mut middles: [Option<u32>; 3], parts: &mut Vec<[u32; 3]>) {
    for _ in 0..3 {
        let [a, b, c] = corners;
        match middles {
            [None, None, None] => return parts.push(corners),
            [Some(p), None, None] => return parts.extend([[a, p, c], [p, b, c]]),
            [Some(p), Some(q), None] => return parts.extend([[p, b, q], [a, p, q], [a, q, c]]),
            [Some(p), Some(q), Some(r)] => return parts.extend([[a, p, r], [p, b, q], [r, q, c], [p, q, r]]),
            _ => {}
        }
        corners.rotate_left(1);
        middles.rotate_left(1);
    }
}
