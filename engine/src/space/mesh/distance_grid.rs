//! The signed distance field of a triangle mesh, negative inside, on a grid of half the particle spacing.
//!
//! Triangles are cut into small *fragments*, and the nodes near each get their exact distance to it. Two
//! chamfer passes then carry approximate distances outward. The sign comes from counting crossings of rays
//! along x, so overlapping components form their union. Open surfaces (*sheets*) and thin walls are
//! thickened by `thin_walls.rs`; any other part too thin for the particles is inflated. During construction
//! all lengths are in grid steps.

use glam::{DVec3, IVec3};

use super::rays::{crossing, rays_near};
use super::triangle::{Triangle, centroid};

/// Distances are exact up to this many grid steps from the surface.
pub(super) const EXACT_BAND: f64 = 2.0;
/// Half the thickness that an inflated part is given, in grid steps.
pub(super) const HALF_THICKNESS: f64 = 1.3;
/// A fragment's edges are shorter than this many grid steps, so that its bounding box holds few nodes.
const FRAGMENT_LENGTH: f64 = 5.0;

/// How a thin wall was thickened.
#[derive(Clone, Copy)]
pub struct Thickening {
    /// The share of its new volume that was added.
    pub added_share: f64,
    /// Whether one skin was kept where it is.
    pub is_one_sided: bool,
}

pub(crate) struct DistanceGrid {
    /// The position of node (0, 0, 0).
    pub(super) low: DVec3,
    /// The distance between neighboring nodes.
    pub step: f64,
    /// The number of nodes along each axis.
    pub nodes: IVec3,
    /// The signed distance at each node, with x running fastest.
    pub distances: Vec<f32>,
    /// The farthest that thickening may have moved the surface.
    pub growth: f64,
    /// How the mesh was thickened, if it is nothing but thin walls.
    pub thickening: Option<Thickening>,
}

impl DistanceGrid {
    /// The number of nodes along each axis of a grid that covers the box from `low` to `high`, with a margin.
    pub(crate) fn node_counts(low: DVec3, high: DVec3, spacing: f64) -> DVec3 {
        ((high - low) / (spacing / 2.0)).ceil().max(DVec3::ZERO) + 1.0 + 2.0 * (EXACT_BAND + 2.0)
    }

    pub(crate) fn center(&self) -> DVec3 {
        self.low + self.half_size()
    }

    pub(crate) fn half_size(&self) -> DVec3 {
        (self.nodes - 1).as_dvec3() * self.step / 2.0
    }

    /// Keeps only the middle layer, twice, as a grid must have two: the field of a prism along z.
    pub(crate) fn flatten(&mut self) {
        let layer = self.nodes.x as usize * self.nodes.y as usize;
        self.distances = self.distances[self.nodes.z as usize / 2 * layer..][..layer].repeat(2);
        self.nodes.z = 2;
        self.low.z = -self.step / 2.0;
    }

    /// A grid over the box from `low` to `high`, with every node far from any surface.
    pub(super) fn blank(low: DVec3, high: DVec3, spacing: f64) -> Self {
        let nodes = Self::node_counts(low, high, spacing);
        let step = spacing / 2.0;
        let distances = vec![1e30; nodes.element_product() as usize];
        Self {
            low: (low + high - (nodes - 1.0) * step) / 2.0,
            step,
            nodes: nodes.as_ivec3(),
            distances,
            growth: 0.0,
            thickening: None,
        }
    }

    /// The position of a point that is given in grid steps.
    pub(super) fn point(&self, steps: DVec3) -> DVec3 {
        self.low + steps * self.step
    }

    pub(super) fn nearest_node(&self, steps: DVec3) -> IVec3 {
        steps.round().as_ivec3().clamp(IVec3::ZERO, self.nodes - 1)
    }

    pub(super) fn index(&self, node: IVec3) -> usize {
        (node.z as usize * self.nodes.y as usize + node.y as usize) * self.nodes.x as usize + node.x as usize
    }

    pub(super) fn nodes_between(&self, low: DVec3, high: DVec3) -> impl Iterator<Item = IVec3> + use<> {
        let (low, high) =
            (low.ceil().as_ivec3().max(IVec3::ZERO), high.floor().as_ivec3().min(self.nodes - 1));
        (low.z..=high.z).flat_map(move |z| {
            (low.y..=high.y).flat_map(move |y| (low.x..=high.x).map(move |x| IVec3::new(x, y, z)))
        })
    }

    /// Cuts a triangle into fragments that face the same way, and keeps those near the grid.
    pub(super) fn subdivide(&self, triangle: Triangle, fragments: &mut Vec<Triangle>) {
        let [a, b, c] = triangle;
        if a.max(b).max(c).min_element() < -2.0 * EXACT_BAND
            || (a.min(b).min(c) - self.nodes.as_dvec3()).max_element() > 2.0 * EXACT_BAND
        {
            return;
        }
        let length = |[a, b, _]: &Triangle| a.distance_squared(*b);
        let [a, b, c] = [[a, b, c], [b, c, a], [c, a, b]]
            .into_iter()
            .max_by(|x, y| length(x).total_cmp(&length(y)))
            .expect("there are three");
        if a.distance(b) < FRAGMENT_LENGTH {
            return fragments.push(triangle);
        }
        let foot = a + (c - a).project_onto(b - a);
        if a.distance(b) > 4.0 * FRAGMENT_LENGTH && c.distance(foot) < FRAGMENT_LENGTH / 2.0 {
            self.slice_wedge(a, [foot, c], fragments);
            return self.slice_wedge(b, [c, foot], fragments);
        }
        self.subdivide([a, a.midpoint(b), c], fragments);
        self.subdivide([a.midpoint(b), b, c], fragments);
    }

    /// Cuts a long, thin triangle into slices across its length. Bisecting its longest edge would triple the
    /// fragments at each halving of their length, and so make far more than are needed.
    fn slice_wedge(&self, tip: DVec3, base: [DVec3; 2], fragments: &mut Vec<Triangle>) {
        // Only the part near the grid is cut: from `start` to `end`, as fractions of the way from the tip.
        let margin = 2.0 * EXACT_BAND + FRAGMENT_LENGTH;
        let [near, far] = [DVec3::splat(-margin), self.nodes.as_dvec3() + margin]
            .map(|side| (side - tip) / (base[0] - tip));
        let start = near.min(far).max_element().max(0.0);
        let end = near.max(far).min_element().min(1.0);
        // The factor 0.8 leaves room for the wedge's width, so that a slice's diagonal is short enough too.
        let slices = ((end - start) * tip.distance(base[0]) / (0.8 * FRAGMENT_LENGTH)).ceil().max(0.0) as u32;
        let cut = |index: u32| {
            base.map(|corner| tip.lerp(corner, start + (end - start) * f64::from(index) / f64::from(slices)))
        };
        for index in 0..slices {
            let [[p, q], [r, s]] = [index, index + 1].map(cut);
            fragments.extend([[p, r, s], [p, s, q]]);
        }
    }

    /// Lowers the distance at each node near a fragment to its distance from that fragment, minus
    /// `inflation`.
    pub(super) fn lower_distances_near(&mut self, fragment: &Triangle, inflation: f64) {
        let [a, b, c] = *fragment;
        let (low, high) = (a.min(b).min(c), a.max(b).max(c));
        for node in self.nodes_between(low - EXACT_BAND - inflation, high + EXACT_BAND + inflation) {
            let index = self.index(node);
            let point = node.as_dvec3();
            // In a fine mesh, most nodes already have a triangle that is nearer than this
            // fragment's bounding box.
            let known = f64::from(self.distances[index]) + inflation;
            if known > 0.0 && point.distance_squared(point.clamp(low, high)) < known * known {
                self.distances[index] =
                    self.distances[index].min((distance_to(fragment, point) - inflation) as f32);
            }
        }
    }

    /// Negates the distances of the nodes that the closed surfaces `triangles` enclose.
    pub(super) fn apply_signs(&mut self, triangles: &[Triangle]) {
        // Rays are offset from the nodes by irregular amounts, so that none runs along a triangle's edge.
        let nudge = DVec3::new(0.0, 1.234_567e-6, 2.718_281e-6);
        let mut crossings = vec![0i16; self.distances.len()];
        for &[a, b, c] in triangles {
            for (y, z) in rays_near([a, b, c], [self.nodes.y - 1, self.nodes.z - 1]) {
                let node = IVec3::new(0, y, z);
                if let Some((x, entered)) = crossing(&[a, b, c], node.as_dvec3() + nudge)
                    && x < f64::from(self.nodes.x - 1)
                {
                    crossings[self.index(node.with_x(x.ceil().max(0.0) as i32))] += entered;
                }
            }
        }
        for (row, crossings) in
            self.distances.chunks_mut(self.nodes.x as usize).zip(crossings.chunks(self.nodes.x as usize))
        {
            let mut depth = 0i16;
            for (distance, crossing) in row.iter_mut().zip(crossings) {
                depth = depth.wrapping_add(*crossing);
                *distance *= if depth > 0 { -1.0 } else { 1.0 };
            }
        }
    }

    /// Whether a fragment belongs to a thin wall: no node near it lies well inside the solid.
    pub(super) fn is_thin(&self, fragment: &Triangle) -> bool {
        let middle = centroid(fragment);
        let is_within =
            middle.min_element() >= 3.0 && (middle + 3.0).cmple((self.nodes - 1).as_dvec3()).all();
        is_within
            && self
                .nodes_between(middle - 3.0, middle + 3.0)
                .all(|node| self.distances[self.index(node)] > -0.8)
    }

    /// Extends distances beyond the exact band, by a forward and a backward pass over each node's
    /// 26 neighbors.
    pub(super) fn propagate_distances(&mut self) {
        let offsets: Vec<_> = (0..13)
            .map(|k| IVec3::new(k % 3, k / 3 % 3, k / 9) - 1)
            .map(|offset| (offset, offset.as_vec3().length()))
            .collect();
        for direction in [1, -1] {
            for node in self.nodes_between(DVec3::ZERO, self.nodes.as_dvec3()) {
                let node = if direction == 1 { node } else { self.nodes - 1 - node };
                let index = self.index(node);
                let current = self.distances[index];
                if f64::from(current.abs()) > EXACT_BAND {
                    let others = offsets.iter().map(|(offset, length)| (node + offset * direction, length));
                    let inside =
                        others.filter(|(other, _)| other.min_element() >= 0 && other.cmplt(self.nodes).all());
                    let least = inside
                        .map(|(other, length)| self.distances[self.index(other)].abs() + length)
                        .fold(current.abs(), f32::min);
                    self.distances[index] = least.copysign(current);
                }
            }
        }
    }
}

/// The unsigned distance from a point to a triangle.
pub(super) fn distance_to(&[a, b, c]: &Triangle, point: DVec3) -> f64 {
    let normal = (b - a).cross(c - a);
    let edges = [(a, b), (b, c), (c, a)];
    if edges.iter().all(|&(from, to)| (to - from).cross(point - from).dot(normal) > 0.0) {
        return (point - a).dot(normal).abs() / normal.length();
    }
    let to_edge =
        |(from, to): (DVec3, DVec3)| {
            point.distance_squared(from.lerp(
                to,
                ((point - from).dot(to - from) / from.distance_squared(to).max(1e-30)).clamp(0.0, 1.0),
            ))
        };
    edges.map(to_edge).into_iter().fold(f64::INFINITY, f64::min).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::space::mesh::TriangleMesh;
    use crate::space::mesh::triangle::{area, normal};

    #[test]
    fn a_sliver_gives_fragments_in_proportion_to_its_length() {
        for length in [100.0, 400.0] {
            let grid = DistanceGrid {
                low: DVec3::ZERO,
                step: 1.0,
                nodes: IVec3::splat(500),
                distances: Vec::new(),
                growth: 0.0,
                thickening: None,
            };
            let sliver = [DVec3::ONE, DVec3::splat(length), DVec3::new(length, length - 0.5, length - 0.1)];
            let mut fragments = Vec::new();
            grid.subdivide(sliver, &mut fragments);
            assert!((fragments.len() as f64) < length, "{} fragments", fragments.len());
            assert!((area(&fragments) / area(&[sliver]) - 1.0).abs() < 1e-9);
            assert!(fragments.iter().all(|fragment| normal(fragment).dot(normal(&sliver)) >= 0.0));
        }
    }

    #[test]
    fn distances_near_a_sliver_are_exact() {
        let sliver = [DVec3::new(-30.0, 0.2, 0.1), DVec3::new(40.0, 9.0, 7.0), DVec3::new(40.0, 9.3, 6.6)];
        let grid = DistanceGrid::new(
            &TriangleMesh::new(&[sliver], true),
            DVec3::ZERO,
            DVec3::new(30.0, 10.0, 10.0),
            2.0,
            None,
        );
        let mut compared = 0;
        for node in grid.nodes_between(DVec3::ZERO, grid.nodes.as_dvec3()) {
            let exact = distance_to(&sliver, grid.low + node.as_dvec3()) - HALF_THICKNESS;
            if exact < EXACT_BAND {
                assert!((f64::from(grid.distances[grid.index(node)]) - exact).abs() < 1e-5, "at {node}");
                compared += 1;
            }
        }
        assert!(compared > 1000);
    }
}
