//! The shapes of solids, as signed distance functions. CUDA twin: `kernels/cuda/sph/objects.cuh`.

use glam::{DVec3, UVec3, Vec3A};
use meniscus_kernels::layout::fluid::SdfShape;

use super::motion::Pose;
use crate::space::Domain;
use crate::space::mesh::Thickening;

/// What queries of shapes need from the scene.
#[derive(Clone, Copy)]
pub(crate) struct ShapeContext<'a> {
    pub domain: &'a Domain,
    /// The signed-distance grids of all meshes, one after another.
    pub distances: &'a [f32],
    /// The length to which shapes are resolved: the particle spacing.
    pub spacing: f64,
}

impl ShapeContext<'_> {
    /// The signed distance from a point in the shape's frame.
    pub(crate) fn distance(&self, shape: &SdfShape, point: DVec3) -> f64 {
        signed_distance(shape, self.distances, point.as_vec3a()).into()
    }

    pub(crate) fn normal(&self, shape: &SdfShape, point: DVec3) -> DVec3 {
        outward_normal(shape, self.distances, point.as_vec3a(), self.spacing as f32 / 4.0).as_dvec3()
    }
}

/// A shape, and its pose at the start.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub shape: SdfShape,
    pub pose: Pose,
    /// Of a bounding box about the shape's center.
    pub half_extents: DVec3,
    /// The true volume, before a thin shape is thickened to what the spacing can resolve.
    pub volume: f64,
    /// Only a plate or a thin-walled mesh that is not a free body has one.
    pub thickening: Option<Thickening>,
}

impl Geometry {
    pub(crate) fn distance(&self, distances: &[f32], domain: &Domain, point: DVec3) -> f64 {
        let arm = domain.minimum_image(point - self.pose.position);
        signed_distance(&self.shape, distances, (self.pose.rotation.inverse() * arm).as_vec3a()).into()
    }

    /// An upper bound on the distance from the pose's position to any point of the shape.
    pub(crate) fn bounding_radius(&self) -> f64 {
        (self.half_extents + glam::Vec3::from(self.shape.center).as_dvec3().abs()).length()
    }
}

/// The solid part of a cell: its centroid in the solid's frame, and its volume.
#[derive(Clone, Copy)]
pub(crate) struct CutCell {
    pub position: DVec3,
    pub volume: f64,
}

/// The signed distance to a box, given the signed distance `q` to its nearer face along each axis.
fn box_distance(q: Vec3A) -> f32 {
    q.max(Vec3A::ZERO).length() + q.max_element().min(0.0)
}

/// Trilinear interpolation in a mesh's distance grid, plus the distance to the grid for a point outside it.
fn grid_distance(shape: &SdfShape, distances: &[f32], p: Vec3A) -> f32 {
    let nodes = UVec3::from_array(shape.nodes);
    let position =
        ((p + Vec3A::from(shape.size)) / shape.node_spacing).max(Vec3A::ZERO).min((nodes - 1).as_vec3a());
    let node = position.as_uvec3().min(nodes - 2);
    let t = position - node.as_vec3a();
    let row = nodes.x as usize;
    let layer = (nodes.x * nodes.y) as usize;
    let at = &distances
        [shape.first_node as usize + node.z as usize * layer + node.y as usize * row + node.x as usize..];
    let mix = |a: f32, b: f32, t: f32| a + (b - a) * t;
    let face = |f: &[f32]| mix(mix(f[0], f[1], t.x), mix(f[row], f[row + 1], t.x), t.y);
    mix(face(at), face(&at[layer..]), t.z) + (p.abs() - Vec3A::from(shape.size)).max(Vec3A::ZERO).length()
}

/// The distance from a point, in the shape's frame, to its surface; negative inside.
#[inline]
pub(crate) fn signed_distance(shape: &SdfShape, distances: &[f32], point: Vec3A) -> f32 {
    let p = point - Vec3A::from(shape.center);
    let size = Vec3A::from(shape.size);
    match shape.kind {
        SdfShape::HALF_SPACE => p.dot(size),
        SdfShape::BOX => box_distance(p.abs() - size),
        SdfShape::SPHERE => p.length() - size.x,
        SdfShape::CYLINDER => {
            box_distance(Vec3A::new(p.x.abs() - size.x, (p.y * p.y + p.z * p.z).sqrt() - size.y, -1e30))
        }
        SdfShape::GRID => grid_distance(shape, distances, p),
        _ => 1e30,
    }
}

/// The gradient of the signed distance, by central differences of width 2 × `step`.
pub(crate) fn outward_normal(shape: &SdfShape, distances: &[f32], p: Vec3A, step: f32) -> Vec3A {
    if shape.kind == SdfShape::HALF_SPACE {
        return Vec3A::from(shape.size);
    }
    let slope = |axis: Vec3A| {
        signed_distance(shape, distances, p + axis * step)
            - signed_distance(shape, distances, p - axis * step)
    };
    Vec3A::from(Vec3A::AXES.map(slope)).normalize_or_zero()
}
