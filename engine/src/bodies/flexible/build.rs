//! Divides a rope or a cloth into nodes, edges and points.

use std::f64::consts::FRAC_PI_4;

use glam::{DVec2, DVec3};

use super::catenary::Catenary;
use super::spec::{Edge, FlexibleKind, FlexibleSpec, Node, Tie};
use crate::base::diagnostic::Key;

/// A cloth's stiffness in shear and in compression, as shares of that in tension. Its threads turn and buckle
/// easily, but without any resistance its nodes would run into each other.
const SHEAR_SHARE: f64 = 0.02;
const COMPRESSION_SHARE: f64 = 0.02;
/// A cloth has this many points along each edge between two nodes.
const POINTS_PER_EDGE: usize = 2;
/// The radius with which a cloth touches solids, in spacings. With less, corners would show between its points.
const CLOTH_CONTACT_RADIUS: f64 = 0.3;
/// The most contact points on one segment of a rope.
const MAX_POINTS_PER_SEGMENT: f64 = 16.0;

pub(crate) struct RopeSpec {
    pub ends: [DVec3; 2],
    /// Without tension.
    pub length: f64,
    pub segments: usize,
    pub diameter: f64,
    pub mass_per_length: f64,
    /// The tension per strain, EA.
    pub stiffness: f64,
    pub drag_coefficient: f64,
    pub friction: f64,
}

/// How a rope that is held at both ends hangs.
pub(crate) struct Hanging {
    /// A unit vector against the rope's weight, or against its buoyancy if that is greater.
    pub up: DVec3,
    pub weight_per_length: f64,
    /// The height of the floor along `up`.
    pub floor: f64,
}

impl RopeSpec {
    pub(crate) fn area(&self) -> f64 {
        FRAC_PI_4 * self.diameter * self.diameter
    }

    fn positions(&self, hanging: Option<Hanging>) -> Vec<DVec3> {
        let [from, to] = self.ends;
        let Some(Hanging { up, weight_per_length, floor }) = hanging else {
            return (0..=self.segments)
                .map(|node| from.lerp(to, node as f64 / self.segments as f64))
                .collect();
        };
        let rest_length = self.length / self.segments as f64;
        // A weightless rope takes the shape of a very light one.
        let weight = (weight_per_length * rest_length).max(1e-12 * self.stiffness);
        let catenary = Catenary { segments: self.segments, rest_length, weight, stiffness: self.stiffness };
        let across = (to - from).reject_from_normalized(up);
        let end = DVec2::new(across.length(), (to - from).dot(up));
        let floor = (floor - from.dot(up)).min(end.y).min(0.0);
        let place = |node: DVec2| from + across.normalize_or_zero() * node.x + up * node.y;
        catenary.nodes(end, floor).into_iter().map(place).collect()
    }

    /// Without `hanging` the rope starts straight. It has no pins yet.
    pub(crate) fn build(&self, key: Key, spacing: f64, hanging: Option<Hanging>) -> FlexibleSpec {
        let count = self.segments;
        let rest_length = self.length / count as f64;
        let node = |(index, position): (usize, DVec3)| {
            let extent = if index % count == 0 { rest_length / 2.0 } else { rest_length };
            Node { position, mass: self.mass_per_length * extent, volume: self.area() * extent, extent }
        };
        let nodes: Vec<_> = self.positions(hanging).into_iter().enumerate().map(node).collect();
        let segments: Vec<_> = (0..count as u32).map(|node| [node, node + 1]).collect();
        let edge = |&nodes: &[u32; 2]| Edge {
            nodes,
            rest_length,
            stiffness: self.stiffness / rest_length,
            slack_stiffness: 0.0,
            is_diagonal: false,
        };
        let parts = (rest_length / spacing).ceil().min(MAX_POINTS_PER_SEGMENT) as usize;
        FlexibleSpec {
            key,
            kind: FlexibleKind::Rope { diameter: self.diameter, drag_coefficient: self.drag_coefficient },
            edges: segments.iter().map(edge).collect(),
            pins: Vec::new(),
            points: nodes
                .iter()
                .enumerate()
                .map(|(index, node)| Tie::new([(index, 1.0)], node.extent))
                .collect(),
            contact_points: (0..=count * parts).map(|point| Tie::new(between(point, parts), 0.0)).collect(),
            contact_radius: self.diameter / 2.0,
            friction: self.friction,
            triangles: Vec::new(),
            segments,
            middle: Tie::new(between(count, 2), 0.0),
            nodes,
        }
    }
}

/// The two nodes around a point of a row that has `parts` points for each node, and their weights.
fn between(point: usize, parts: usize) -> [(usize, f64); 2] {
    let share = (point % parts) as f64 / parts as f64;
    [(point / parts, 1.0 - share), (point / parts + 1, share)]
}

pub(crate) struct ClothSpec {
    /// In order around the cloth. In two dimensions the last two repeat the first two, in reverse.
    pub corners: [DVec3; 4],
    /// From the surface between the corners to the cloth's middle.
    pub sag: DVec3,
    pub area_density: f64,
    /// Of its material.
    pub density: f64,
    /// The tension per width and strain.
    pub stiffness: f64,
    pub friction: f64,
    pub is_flat: bool,
}

impl ClothSpec {
    /// The point at `u` of the way along the first side, and `v` of the way along the second.
    fn point(&self, u: f64, v: f64) -> DVec3 {
        let [a, b, c, d] = self.corners;
        let bulge = |share: f64| 4.0 * share * (1.0 - share);
        a.lerp(b, u).lerp(d.lerp(c, u), v) + self.sag * bulge(u) * if self.is_flat { 1.0 } else { bulge(v) }
    }

    /// The number of edges along each side, such that no two points are more than a spacing apart.
    pub(crate) fn divisions(&self, spacing: f64) -> [f64; 2] {
        let [a, b, c, d] = self.corners;
        let steepest = |sides: [DVec3; 2]| {
            let slopes = sides.into_iter().flat_map(|side| [side + 4.0 * self.sag, side - 4.0 * self.sag]);
            (slopes.map(DVec3::length).fold(0.0, f64::max) / (POINTS_PER_EDGE as f64 * spacing) - 1e-9)
                .ceil()
                .max(2.0)
        };
        [steepest([b - a, c - d]), if self.is_flat { 0.0 } else { steepest([d - a, c - b]) }]
    }

    /// The area around a point of a lattice with `counts` intervals along each side. In 2D it is a length.
    fn area_at(&self, [i, j]: [usize; 2], counts: [usize; 2]) -> f64 {
        let span = |index: usize, count: usize| {
            [-0.5, 0.5].map(|half| ((index as f64 + half) / count as f64).clamp(0.0, 1.0))
        };
        let [u0, u1] = span(i, counts[0]);
        if self.is_flat {
            return self.point(u0, 0.0).distance(self.point(u1, 0.0));
        }
        let [v0, v1] = span(j, counts[1]);
        (self.point(u1, v1) - self.point(u0, v0)).cross(self.point(u0, v1) - self.point(u1, v0)).length()
            / 2.0
    }

    /// The nodes run along the first side, row by row. The cloth has no pins yet.
    pub(crate) fn build(&self, key: Key, spacing: f64, half_thickness: f64) -> FlexibleSpec {
        let counts = self.divisions(spacing).map(|count| count as usize);
        let lattice =
            |[across, along]: [usize; 2]| (0..=along).flat_map(move |j| (0..=across).map(move |i| [i, j]));
        let index = |i: usize, j: usize| j * (counts[0] + 1) + i;
        let node = |[i, j]: [usize; 2]| {
            let extent = self.area_at([i, j], counts);
            let position = self.point(i as f64 / counts[0] as f64, j as f64 / counts[1].max(1) as f64);
            Node {
                position,
                mass: self.area_density * extent,
                volume: self.area_density * extent / self.density,
                extent,
            }
        };
        let nodes: Vec<_> = lattice(counts).map(node).collect();
        let tie = |[i, j]: [usize; 2], parts: usize, extent: f64| {
            let corners = between(j, parts)
                .into_iter()
                .flat_map(|(j, v)| between(i, parts).map(|(i, u)| (index(i, j), u * v)));
            Tie::new(corners, extent)
        };
        let fine = counts.map(|count| count * POINTS_PER_EDGE);
        let points: Vec<_> =
            lattice(fine).map(|point| tie(point, POINTS_PER_EDGE, self.area_at(point, fine))).collect();

        let mut edges = Vec::new();
        let mut triangles = Vec::new();
        let mut join = |from: usize, to: usize, is_diagonal: bool| {
            let share = if is_diagonal { SHEAR_SHARE } else { 1.0 };
            let rest_length = nodes[from].position.distance(nodes[to].position);
            let width = nodes[from].extent.max(nodes[to].extent) / rest_length;
            let stiffness = share * self.stiffness * width / rest_length;
            edges.push(Edge {
                nodes: [from as u32, to as u32],
                rest_length,
                stiffness,
                slack_stiffness: COMPRESSION_SHARE * stiffness,
                is_diagonal,
            });
        };
        for [i, j] in lattice(counts) {
            let [a, b, c, d] = [index(i, j), index(i + 1, j), index(i + 1, j + 1), index(i, j + 1)];
            if i < counts[0] {
                join(a, b, false);
            }
            if j < counts[1] {
                join(a, d, false);
            }
            if i < counts[0] && j < counts[1] {
                join(a, c, true);
                join(b, d, true);
                let halves = if (i + j) % 2 == 0 { [[a, b, c], [a, c, d]] } else { [[a, b, d], [b, c, d]] };
                triangles.extend(halves.map(|half| half.map(|corner| corner as u32)));
            }
        }
        FlexibleSpec {
            key,
            kind: FlexibleKind::Cloth { half_thickness },
            segments: edges.iter().filter(|_| self.is_flat).map(|edge| edge.nodes).collect(),
            nodes,
            edges,
            pins: Vec::new(),
            contact_points: points.clone(),
            points,
            contact_radius: CLOTH_CONTACT_RADIUS * spacing,
            friction: self.friction,
            triangles,
            middle: tie(counts, 2, 0.0),
        }
    }
}
