//! The solids, ropes and cloths as the renderer draws them.

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::fluid::SdfShape;

use crate::bodies::flexible::spec::{FlexibleKind, FlexibleSpec};
use crate::bodies::spec::{Mobility, SolidSpec};
use crate::space::mesh::normals;

/// The least radius with which a rope is drawn, or a cloth in two dimensions, in spacings.
const MIN_RADIUS: f64 = 0.2;

/// Whether a solid is fixed, follows a prescribed motion, or is a free rigid body. It selects its color.
#[derive(Clone, Copy, PartialEq)]
pub enum SolidRole {
    Fixed,
    Driven,
    Free,
}

/// The shape of a solid, in its body frame.
#[derive(Clone, Copy)]
pub struct RenderSolid {
    pub shape: SdfShape,
    /// The radius of a bounding sphere around the body frame's origin.
    pub bounding_radius: f32,
    pub role: SolidRole,
}

impl RenderSolid {
    pub(crate) fn new(solid: &SolidSpec) -> Self {
        let role = match solid.mobility {
            Mobility::Fixed => SolidRole::Fixed,
            Mobility::Driven(_) => SolidRole::Driven,
            Mobility::Free(_) => SolidRole::Free,
        };
        Self { shape: solid.geometry.shape, bounding_radius: solid.geometry.bounding_radius() as f32, role }
    }
}

/// A rope or a cloth; or a solid of which only the surface is known.
#[derive(Clone)]
pub struct RenderMesh {
    pub points: Vec<Vec3>,
    pub normals: Vec<Vec3>,
    pub triangles: Vec<[u32; 3]>,
    pub segments: Vec<[u32; 2]>,
    /// Of the segments.
    pub radius: f32,
    pub is_cloth: bool,
    /// Half the thickness of the layer from which it keeps the fluid.
    pub half_thickness: f32,
}

impl RenderMesh {
    /// `points` are relative to the box's initial origin.
    pub(crate) fn new(
        spec: Option<&FlexibleSpec>,
        points: &[DVec3],
        triangles: &[[u32; 3]],
        segments: &[[u32; 2]],
        spacing: f64,
    ) -> Self {
        let (radius, half_thickness) = match spec.map(|spec| spec.kind) {
            Some(FlexibleKind::Rope { diameter, .. }) => (diameter / 2.0, 0.0),
            Some(FlexibleKind::Cloth { half_thickness }) => (2.0 * MIN_RADIUS * spacing, half_thickness),
            None => (0.0, 0.0),
        };
        Self {
            points: points.iter().map(|vector| vector.as_vec3()).collect(),
            normals: normals(points, triangles, &[]).iter().map(|vector| vector.as_vec3()).collect(),
            triangles: triangles.into(),
            segments: segments.into(),
            radius: radius.max(MIN_RADIUS * spacing) as f32,
            is_cloth: half_thickness > 0.0,
            half_thickness: half_thickness as f32,
        }
    }
}
