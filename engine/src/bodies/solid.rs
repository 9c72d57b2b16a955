//! The state of one solid, whether it is fixed, driven or free.

use glam::DVec3;
use meniscus_kernels::layout::fluid::{SdfShape, SphObject};

use super::free_body::FreeBody;
use super::motion::{Pose, SpatialVector, rotation_vector};
use super::shape::{Geometry, ShapeContext};

/// A side of the box, a solid, an outlet or an inlet buffer, as it is now.
#[derive(Clone)]
pub(crate) struct SolidState {
    pub shape: SdfShape,
    /// One of the roles of [`SphObject`], and a set of its flags.
    pub role: u32,
    pub flags: u32,
    /// About the position of `pose`.
    pub bounding_radius: f64,
    /// The pose in the box's frame, before any motion. That of a free body is at its center of mass.
    pub rest_pose: Pose,
    pub pose: Pose,
    /// The mean over the last step.
    pub velocity: SpatialVector,
    pub acceleration: SpatialVector,
    /// `None` unless the solid is a free body.
    pub body: Option<FreeBody>,
}

impl SolidState {
    pub(crate) fn at_rest(geometry: &Geometry, role: u32) -> Self {
        Self {
            shape: geometry.shape,
            role,
            flags: 0,
            bounding_radius: geometry.bounding_radius(),
            rest_pose: geometry.pose,
            pose: geometry.pose,
            velocity: SpatialVector::default(),
            acceleration: SpatialVector::default(),
            body: None,
        }
    }

    pub(crate) fn moves(&self) -> bool {
        self.flags & SphObject::MOVES != 0
    }

    /// The signed distance from a point in the world to the nearest periodic image of the solid.
    pub(crate) fn distance(&self, context: ShapeContext, point: DVec3) -> f64 {
        let arm = context.domain.minimum_image(point - self.pose.position);
        context.distance(&self.shape, self.pose.rotation.inverse() * arm)
    }

    /// Sets the velocity that reaches `target` in `dt`, without moving. The acceleration is taken over the
    /// interval `kick_dt`, or is zero without it.
    pub(crate) fn set_velocity_towards(&mut self, target: Pose, dt: f64, kick_dt: Option<f64>) {
        let linear = (target.position - self.pose.position) / dt;
        let angular = rotation_vector(target.rotation * self.pose.rotation.inverse()) / dt;
        self.acceleration = kick_dt.map_or_else(SpatialVector::default, |kick_dt| SpatialVector {
            linear: (linear - self.velocity.linear) / kick_dt,
            angular: (angular - self.velocity.angular) / kick_dt,
        });
        self.velocity = SpatialVector { linear, angular };
    }
}
