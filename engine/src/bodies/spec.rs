//! A solid as a checked scene describes it.

use std::sync::Arc;

use glam::{BVec3, DMat3, DVec3};

use super::motion::{PrescribedMotion, SpatialVector};
use super::shape::Geometry;
use crate::base::diagnostic::Key;
use crate::space::mesh::IndexedMesh;

/// Coulomb's coefficient of friction of a body, a rope or a cloth that the scene gives none.
pub(crate) const DEFAULT_FRICTION: f64 = 0.3;

#[derive(Clone)]
pub struct SolidSpec {
    /// The copies of a solid share it.
    pub key: Key,
    pub geometry: Geometry,
    /// The true surface of a mesh or a polygon, in the shape's frame.
    pub mesh: Option<Arc<IndexedMesh>>,
    pub slip: bool,
    pub roughness: f64,
    pub contact_angle: f64,
    /// A contact has the lower friction of its two solids, and the higher restitution.
    pub friction: f64,
    pub restitution: f64,
    pub mobility: Mobility,
}

/// How a solid moves.
#[derive(Clone)]
pub enum Mobility {
    Fixed,
    Driven(PrescribedMotion),
    Free(Box<BodySpec>),
}

#[derive(Clone, Default)]
pub struct BodySpec {
    pub mass: f64,
    /// In the shape's frame. By default it is the centroid.
    pub center_of_mass: Option<DVec3>,
    /// About the center of mass, in the shape's frame. By default it is that of a uniform body.
    pub inertia: Option<DMat3>,
    pub velocity: SpatialVector,
    /// A constant force at the center of mass, and a constant torque.
    pub load: SpatialVector,
    /// The axes of the world along which, and about which, the body cannot move.
    pub locked: [BVec3; 2],
}

impl SolidSpec {
    /// A smooth solid that leaves the friction and the restitution of its contacts to the body that touches it.
    pub(crate) fn new(key: Key, geometry: Geometry, contact_angle: f64, mobility: Mobility) -> Self {
        Self {
            key,
            geometry,
            mesh: None,
            slip: false,
            roughness: 0.0,
            contact_angle,
            friction: if matches!(mobility, Mobility::Free(_)) { DEFAULT_FRICTION } else { f64::MAX },
            restitution: 0.0,
            mobility,
        }
    }

    pub(crate) fn body(&self) -> Option<&BodySpec> {
        if let Mobility::Free(body) = &self.mobility { Some(body) } else { None }
    }

    pub(crate) fn is_fixed(&self) -> bool {
        matches!(self.mobility, Mobility::Fixed)
    }

    /// Whether both are copies of one free body, and so have the same cells and the same mass properties.
    pub(crate) fn is_copy_of(&self, other: &Self) -> bool {
        self.key == other.key
            && self.body().is_some()
            && bytemuck::bytes_of(&self.geometry.shape) == bytemuck::bytes_of(&other.geometry.shape)
    }
}
