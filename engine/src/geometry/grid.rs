//! The signed distance to a mesh, on a grid of half the particles' spacing.
//!
//! It is exact near the surface and spread from there. The sign comes from counting crossings along
//! x, so pieces that overlap unite. Sheets, and walls too thin for the particles, are thickened.

use glam::{DVec3, IVec3};

use super::mesh::crossing;
use super::{Mesh, Triangle};

/// In steps of the grid: how far out distances are exact, and half the thickness that a thin wall is given.
const EXACT: f64 = 2.0;
const HALF_THICKNESS: f64 = 1.3;

pub(crate) struct DistanceGrid {
    low: DVec3,
    pub step: f64,
    pub nodes: IVec3,
    pub distances: Vec<f32>,
    pub thickened: bool,
}

impl DistanceGrid {
    /// The nodes along each axis of a grid over the box between two corners.
    pub(crate) fn shape(low: DVec3, high: DVec3, spacing: f64) -> DVec3 {
        ((high - low) / (spacing / 2.0)).ceil().max(DVec3::ZERO) + 1.0 + 2.0 * (EXACT + 2.0)
    }

    pub(crate) fn center(&self) -> DVec3 {
        self.low + self.half()
    }

    pub(crate) fn half(&self) -> DVec3 {
        (self.nodes - 1).as_dvec3() * self.step / 2.0
    }

    /// Covers what lies between two corners.
    pub(crate) fn new(mesh: &Mesh, low: DVec3, high: DVec3, spacing: f64) -> Self {
        let (nodes, step) = (Self::shape(low, high, spacing), spacing / 2.0);
        let distances = vec![1e30; nodes.element_product() as usize];
        let mut grid = Self {
            low: (low + high - (nodes - 1.0) * step) / 2.0,
            step,
            nodes: nodes.as_ivec3(),
            distances,
            thickened: false,
        };
        let in_steps = |triangle: &Triangle| triangle.map(|corner| (corner - grid.low) / step);
        let triangles = |closed: bool| {
            mesh.pieces
                .iter()
                .filter(move |piece| piece.closed == closed)
                .flat_map(|piece| &piece.triangles)
                .map(in_steps)
        };
        let (solid, sheets): (Vec<_>, Vec<_>) = (triangles(true).collect(), triangles(false).collect());
        let (mut shards, mut thin) = (Vec::new(), Vec::new());
        solid.iter().for_each(|&triangle| grid.split(triangle, &mut shards));
        sheets.iter().for_each(|&triangle| grid.split(triangle, &mut thin));
        shards.iter().for_each(|shard| grid.approach(shard, 0.0));
        grid.sign(&solid);
        thin.extend(shards.into_iter().filter(|shard| grid.is_thin(shard)));
        thin.iter().for_each(|shard| grid.approach(shard, HALF_THICKNESS));
        grid.thickened = !thin.is_empty();
        grid.spread();
        grid.distances.iter_mut().for_each(|distance| *distance = distance.clamp(-1e6, 1e6) * step as f32);
        grid
    }

    fn index(&self, node: IVec3) -> usize {
        (node.z as usize * self.nodes.y as usize + node.y as usize) * self.nodes.x as usize + node.x as usize
    }

    fn nodes_between(&self, low: DVec3, high: DVec3) -> impl Iterator<Item = IVec3> + use<> {
        let (low, high) =
            (low.ceil().as_ivec3().max(IVec3::ZERO), high.floor().as_ivec3().min(self.nodes - 1));
        (low.z..=high.z).flat_map(move |z| {
            (low.y..=high.y).flat_map(move |y| (low.x..=high.x).map(move |x| IVec3::new(x, y, z)))
        })
    }

    /// Cuts a triangle into shards a few steps long, and keeps those near the grid.
    fn split(&self, triangle: Triangle, shards: &mut Vec<Triangle>) {
        let [a, b, c] = triangle;
        if a.max(b).max(c).min_element() < -2.0 * EXACT
            || (a.min(b).min(c) - self.nodes.as_dvec3()).max_element() > 2.0 * EXACT
        {
            return;
        }
        let length = |[a, b, _]: &Triangle| a.distance_squared(*b);
        let [a, b, c] = [[a, b, c], [b, c, a], [c, a, b]]
            .into_iter()
            .max_by(|x, y| length(x).total_cmp(&length(y)))
            .expect("there are three");
        if a.distance(b) < 5.0 {
            return shards.push(triangle);
        }
        self.split([a, a.midpoint(b), c], shards);
        self.split([a.midpoint(b), b, c], shards);
    }

    /// Lowers the distances around a shard to its own, less `swelling`.
    fn approach(&mut self, shard: &Triangle, swelling: f64) {
        let [a, b, c] = *shard;
        for node in self.nodes_between(a.min(b).min(c) - EXACT - swelling, a.max(b).max(c) + EXACT + swelling)
        {
            let (index, distance) = (self.index(node), distance_to(shard, node.as_dvec3()) - swelling);
            self.distances[index] = self.distances[index].min(distance as f32);
        }
    }

    fn sign(&mut self, triangles: &[Triangle]) {
        // Rays are moved off the nodes by odd amounts, so that none runs along an edge.
        let nudge = DVec3::new(0.0, 1.234_567e-6, 2.718_281e-6);
        let mut crossings = vec![0i16; self.distances.len()];
        for &[a, b, c] in triangles {
            for node in self
                .nodes_between((a.min(b).min(c) - nudge).with_x(0.0), (a.max(b).max(c) - nudge).with_x(0.0))
            {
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

    /// Whether nothing near a shard is well inside.
    fn is_thin(&self, shard: &Triangle) -> bool {
        let middle = shard.iter().sum::<DVec3>() / 3.0;
        let is_within =
            middle.min_element() >= 3.0 && (middle + 3.0).cmple((self.nodes - 1).as_dvec3()).all();
        is_within
            && self
                .nodes_between(middle - 3.0, middle + 3.0)
                .all(|node| self.distances[self.index(node)] > -0.8)
    }

    /// Carries distances away from the surface, by one sweep each way over a node's 26 neighbors.
    fn spread(&mut self) {
        let offsets: Vec<_> = (0..13)
            .map(|k| IVec3::new(k % 3, k / 3 % 3, k / 9) - 1)
            .map(|offset| (offset, offset.as_vec3().length()))
            .collect();
        for direction in [1, -1] {
            for node in self.nodes_between(DVec3::ZERO, self.nodes.as_dvec3()) {
                let node = if direction == 1 { node } else { self.nodes - 1 - node };
                let (index, own) = (self.index(node), self.distances[self.index(node)]);
                if f64::from(own.abs()) > EXACT {
                    let others = offsets.iter().map(|(offset, length)| (node + offset * direction, length));
                    let inside =
                        others.filter(|(other, _)| other.min_element() >= 0 && other.cmplt(self.nodes).all());
                    let least = inside
                        .map(|(other, length)| self.distances[self.index(other)].abs() + length)
                        .fold(own.abs(), f32::min);
                    self.distances[index] = least.copysign(own);
                }
            }
        }
    }
}

fn distance_to(&[a, b, c]: &Triangle, point: DVec3) -> f64 {
    let (normal, edges) = ((b - a).cross(c - a), [(a, b), (b, c), (c, a)]);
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
