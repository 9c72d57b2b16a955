//! A rope or a cloth as a checked scene describes it.

use glam::DVec3;
use meniscus_kernels::layout::fluid::SdfShape;

use crate::base::diagnostic::Key;
use crate::bodies::motion::Pose;
use crate::bodies::shape::Geometry;

#[derive(Clone, Copy)]
pub enum FlexibleKind {
    /// Water flows past a rope, and drags it.
    Rope { diameter: f64, drag_coefficient: f64 },
    /// A cloth holds water back. For the fluid it is a wall twice `half_thickness` thick.
    Cloth { half_thickness: f64 },
}

pub struct FlexibleSpec {
    pub key: Key,
    pub kind: FlexibleKind,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub pins: Vec<Pin>,
    /// Where the fluid acts. Each is a boundary particle, and for a cloth also a sphere that keeps fluid out.
    pub points: Vec<Tie>,
    /// Where solids act, as on spheres of `contact_radius`.
    pub contact_points: Vec<Tie>,
    pub contact_radius: f64,
    pub friction: f64,
    /// A cloth in three dimensions has triangles, and anything else segments.
    pub triangles: Vec<[u32; 3]>,
    pub segments: Vec<[u32; 2]>,
    pub middle: Tie,
}

#[derive(Clone, Copy)]
pub struct Node {
    /// At the start.
    pub position: DVec3,
    pub mass: f64,
    /// Of its material.
    pub volume: f64,
    /// Its share of a rope's length, or of a cloth's area.
    pub extent: f64,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub nodes: [u32; 2],
    pub rest_length: f64,
    /// In N/m: when it is longer than at rest, and when it is shorter.
    pub stiffness: f64,
    pub slack_stiffness: f64,
    /// A cloth's diagonals resist its shear, and may stretch far without opening a gap.
    pub is_diagonal: bool,
}

/// A node that moves with a solid.
#[derive(Clone, Copy)]
pub struct Pin {
    pub node: usize,
    pub solid: usize,
}

/// A point whose position is a weighted mean of nodes. A force on it is shared out with the same weights.
#[derive(Clone, Copy)]
pub struct Tie {
    nodes: [u32; 4],
    weights: [f64; 4],
    count: usize,
    /// Its share of a rope's length, or of a cloth's area.
    pub extent: f64,
}

impl Tie {
    pub(crate) fn new(parts: impl IntoIterator<Item = (usize, f64)>, extent: f64) -> Self {
        let mut tie = Self { nodes: [0; 4], weights: [0.0; 4], count: 0, extent };
        for (node, weight) in parts.into_iter().filter(|part| part.1 > 0.0) {
            tie.nodes[tie.count] = node as u32;
            tie.weights[tie.count] = weight;
            tie.count += 1;
        }
        tie
    }

    /// Its nodes and their weights.
    #[inline]
    pub(crate) fn parts(&self) -> impl Iterator<Item = (usize, f64)> {
        (0..self.count).map(|k| (self.nodes[k] as usize, self.weights[k]))
    }

    /// The mean of a value that each node has.
    #[inline]
    pub(crate) fn mean(&self, values: &[DVec3]) -> DVec3 {
        self.parts().map(|(node, weight)| values[node] * weight).sum()
    }
}

impl FlexibleSpec {
    pub(crate) fn starting_positions(&self) -> Vec<DVec3> {
        self.nodes.iter().map(|node| node.position).collect()
    }

    /// The shape with which each of the `points` keeps fluid out.
    pub(crate) fn point_shape(&self) -> SdfShape {
        match self.kind {
            FlexibleKind::Rope { .. } => SdfShape::default(),
            FlexibleKind::Cloth { half_thickness } => {
                SdfShape { kind: SdfShape::SPHERE, size: [half_thickness as f32; 3], ..SdfShape::default() }
            }
        }
    }

    /// The space that a cloth takes from the fluid at the start.
    pub(crate) fn obstacles(&self) -> Vec<Geometry> {
        let FlexibleKind::Cloth { half_thickness } = self.kind else { return Vec::new() };
        let positions = self.starting_positions();
        let sphere = |point: &Tie| Geometry {
            shape: self.point_shape(),
            pose: Pose::at(point.mean(&positions)),
            half_extents: DVec3::splat(half_thickness),
            volume: 0.0,
            thickening: None,
        };
        self.points.iter().map(sphere).collect()
    }
}
