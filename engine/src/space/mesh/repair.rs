//! Repairs a triangle soup: welds its vertices, splits it into connected components, closes small holes, and
//! orients the normals outward.

use std::collections::{BTreeMap, HashMap, HashSet};

use glam::DVec3;

use super::bvh::Bvh;
use super::rays::{ClosedSurface, crossing, rays_near};
use super::triangle::{Triangle, area, bounds, normal, signed_volume};

/// Holes are closed if each patch adds less than this fraction to the area of its component.
const MAX_HOLE_FRACTION: f64 = 0.05;
/// A hole is the end of a tube if the mean cosine between its patch and the faces around it is below this.
const TUBE_END_COSINE: f64 = 0.3;
/// Vertices are welded if they round to the same multiple of this fraction of the mesh's diagonal.
const WELD_TOLERANCE: f64 = 1e-7;
/// Rays along each of y and z, for estimating the volume in which components overlap.
const RAYS_PER_AXIS: f64 = 600.0;

pub(crate) struct TriangleMesh {
    pub components: Vec<MeshComponent>,
    /// Whether the mesh was closed before any repair.
    pub watertight: bool,
    /// The number of small holes that were patched.
    pub holes_closed: usize,
}

/// A set of triangles that are connected through shared edges.
pub(crate) struct MeshComponent {
    pub triangles: Vec<Triangle>,
    /// Whether it encloses a volume. If not, it is a sheet with no inside.
    pub closed: bool,
}

impl TriangleMesh {
    /// With `keeps_tubes_open`, a component with two or more open ends is a sheet, however small they are.
    pub(crate) fn new(soup: &[Triangle], keeps_tubes_open: bool) -> Self {
        let (low, high) = bounds(soup);
        let tolerance = WELD_TOLERANCE * low.distance(high);
        let mut corners = Vec::new();
        let mut known = HashMap::new();
        let mut weld = |corner: DVec3| {
            *known
                .entry(((corner - low) / tolerance).round().to_array().map(|steps| steps as i64))
                .or_insert_with(|| {
                    corners.push(corner);
                    corners.len() - 1
                })
        };
        let mut faces: Vec<_> = soup
            .iter()
            .map(|triangle| triangle.map(&mut weld))
            .filter(|[a, b, c]| a != b && b != c && c != a)
            .collect();
        // Drop duplicate faces. Faces of opposite winding are both kept: they belong to two touching bodies.
        let mut given = HashSet::new();
        faces.retain(|&[a, b, c]| given.insert([a, b, c].min([b, c, a]).min([c, a, b])));
        let mut mesh = Self { components: Vec::new(), watertight: !faces.is_empty(), holes_closed: 0 };
        for members in orient(&mut faces) {
            let mut triangles: Vec<_> =
                members.iter().map(|&face| faces[face].map(|corner| corners[corner])).collect();
            let holes = holes(members.iter().map(|&face| faces[face]));
            let patch = |hole: &Vec<[usize; 2]>| {
                let middle = hole.iter().map(|edge| corners[edge[0]]).sum::<DVec3>() / hole.len() as f64;
                hole.iter().map(|&[from, to]| [corners[to], corners[from], middle]).collect::<Vec<_>>()
            };
            let patches: Vec<_> = holes.iter().map(patch).collect();
            let total_area = area(&triangles);
            let is_tube = || {
                let by_edge = members
                    .iter()
                    .zip(&triangles)
                    .flat_map(|(&face, triangle)| edges(faces[face]).map(|edge| (edge, triangle)));
                let triangle_of: HashMap<_, _> = by_edge.collect();
                let is_end = |(hole, patch): &(&Vec<[usize; 2]>, &Vec<Triangle>)| {
                    let overlap = |(edge, piece): (_, &Triangle)| {
                        area(&[*piece]) * normal(piece).dot(normal(triangle_of[edge])).abs()
                    };
                    hole.iter().zip(*patch).map(overlap).sum::<f64>() < TUBE_END_COSINE * area(patch)
                };
                holes.iter().zip(&patches).filter(is_end).count() >= 2
            };
            let closed = patches.iter().all(|patch| area(patch) < MAX_HOLE_FRACTION * total_area)
                && !(keeps_tubes_open && holes.len() >= 2 && is_tube());
            mesh.watertight &= holes.is_empty();
            if closed {
                mesh.holes_closed += patches.len();
                triangles.extend(patches.concat());
            }
            mesh.components.push(MeshComponent { triangles, closed });
        }
        mesh.orient_outward();
        mesh
    }

    /// Orients each closed component so that its normals point out of the solid. A component inside an odd
    /// number of others is the wall of a cavity. Sheets are left as they are.
    fn orient_outward(&mut self) {
        let closed = || self.components.iter().enumerate().filter(|(_, component)| component.closed);
        let tree = Bvh::new(closed().map(|(index, component)| (index, bounds(&component.triangles))));
        let mut surfaces = HashMap::new();
        let mut reversed = Vec::new();
        for (index, component) in closed() {
            let (low, high) = bounds(&component.triangles);
            let mut is_cavity = false;
            tree.search(&|outer| outer.0.cmplt(low).all() && outer.1.cmpgt(high).all(), &mut |other| {
                let surface = surfaces
                    .entry(other)
                    .or_insert_with(|| ClosedSurface::new(&self.components[other].triangles));
                is_cavity ^= surface.contains(component.triangles[0][0]);
            });
            if (signed_volume(&component.triangles) < 0.0) != is_cavity {
                reversed.push(index);
            }
        }
        for index in reversed {
            self.components[index].triangles.iter_mut().for_each(|triangle| triangle.swap(1, 2));
        }
    }

    pub(crate) fn bounds(&self) -> (DVec3, DVec3) {
        bounds(self.components.iter().flat_map(|component| &component.triangles))
    }

    /// The volume of the union of the closed components.
    pub(crate) fn volume(&self) -> f64 {
        let closed: Vec<_> = self
            .components
            .iter()
            .filter(|component| component.closed)
            .map(|component| &component.triangles[..])
            .collect();
        let sum: f64 = closed.iter().map(|component| signed_volume(component)).sum();
        // Adding zero turns the −0 of an empty sum into 0.
        sum - if closed.len() > 1 { overlap_volume(&closed.concat()) } else { 0.0 } + 0.0
    }
}

/// Estimates the volume that closed surfaces enclose more than once, from a grid of rays along x.
fn overlap_volume(triangles: &[Triangle]) -> f64 {
    let (low, high) = bounds(triangles);
    let step = (high - low) / RAYS_PER_AXIS;
    let mut crossings = Vec::new();
    // Rays are offset from their cells' centers by irregular amounts, so that none runs along an edge.
    let first = low + step * DVec3::new(0.0, 0.512_345_67, 0.472_818_28);
    for triangle in triangles {
        let [a, b, c] = triangle.map(|corner| (corner - first) / step);
        for (y, z) in rays_near([a, b, c], [RAYS_PER_AXIS as i32; 2]) {
            crossings
                .extend(crossing(&[a, b, c], DVec3::new(0.0, y.into(), z.into())).map(|hit| ((y, z), hit)));
        }
    }
    crossings.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.0.total_cmp(&b.1.0)));
    let mut depth = 0;
    let mut length = 0.0;
    for pair in crossings.windows(2) {
        let [(ray, (x, entered)), (next_ray, (next_x, _))] = [pair[0], pair[1]];
        depth = if ray == next_ray { depth + entered } else { 0 };
        length += f64::from((depth - 1).max(0)) * (next_x - x);
    }
    length * step.element_product()
}

fn edges([a, b, c]: [usize; 3]) -> [[usize; 2]; 3] {
    [[a, b], [b, c], [c, a]]
}

/// Flips faces so that neighbors have the same winding, and returns the face indices of each component.
/// An edge with more than two faces connects none of them, because two bodies touch there.
fn orient(faces: &mut [[usize; 3]]) -> Vec<Vec<usize>> {
    let unordered = |[a, b]: [usize; 2]| [a.min(b), a.max(b)];
    let mut sharing: HashMap<_, Vec<_>> = HashMap::new();
    for (index, &face) in faces.iter().enumerate() {
        edges(face).into_iter().for_each(|edge| sharing.entry(unordered(edge)).or_default().push(index));
    }
    let mut seen = vec![false; faces.len()];
    let mut components = Vec::new();
    for first in 0..faces.len() {
        let mut component = if std::mem::replace(&mut seen[first], true) { continue } else { vec![first] };
        for done in 0.. {
            let Some(&face) = component.get(done) else { break };
            for edge in edges(faces[face]) {
                let &[a, b] = &sharing[&unordered(edge)][..] else { continue };
                let other = a + b - face;
                if !std::mem::replace(&mut seen[other], true) {
                    if edges(faces[other]).contains(&edge) {
                        faces[other].swap(1, 2);
                    }
                    component.push(other);
                }
            }
        }
        components.push(component);
    }
    components
}

/// The boundary loops: cycles of edges that have a face on one side only.
fn holes(faces: impl Iterator<Item = [usize; 3]>) -> Vec<Vec<[usize; 2]>> {
    let mut balance = BTreeMap::new();
    for [a, b] in faces.flat_map(edges) {
        *balance.entry([a.min(b), a.max(b)]).or_insert(0i32) += if a < b { 1 } else { -1 };
    }
    let mut leaving: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for ([a, b], count) in balance.into_iter().filter(|edge| edge.1 != 0) {
        leaving.entry(if count > 0 { a } else { b }).or_default().push(if count > 0 { b } else { a });
    }
    let mut holes = Vec::new();
    while let Some(mut from) = leaving.keys().next().copied() {
        let mut hole = Vec::new();
        while let Some(to) = leaving.get_mut(&from).and_then(Vec::pop) {
            if leaving[&from].is_empty() {
                leaving.remove(&from);
            }
            hole.push([from, to]);
            from = to;
        }
        holes.push(hole);
    }
    holes
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its volume is `size`³ / 6.
    fn tetrahedron(corner: DVec3, size: f64) -> [Triangle; 4] {
        let [x, y, z] = DVec3::AXES.map(|axis| corner + size * axis);
        [[corner, y, x], [corner, x, z], [corner, z, y], [x, y, z]]
    }

    #[test]
    fn nested_components_alternate_between_cavity_and_solid() {
        let mut triangles = tetrahedron(DVec3::ZERO, 100.0).to_vec();
        for k in 0..125 {
            let corner = 2.0 + 5.0 * DVec3::new((k % 5).into(), (k / 5 % 5).into(), (k / 25).into());
            triangles.extend([tetrahedron(corner, 4.0), tetrahedron(corner + 0.5, 1.0)].concat());
        }
        // This one lies within the bounding box of the large tetrahedron, but outside the tetrahedron itself.
        triangles.extend(tetrahedron(DVec3::splat(60.0), 2.0));
        let volume: f64 = TriangleMesh::new(&triangles, true)
            .components
            .iter()
            .map(|component| signed_volume(&component.triangles))
            .sum();
        assert!((6.0 * volume - (1e6 - 125.0 * (64.0 - 1.0) + 8.0)).abs() < 1e-6, "{volume}");
    }
}
