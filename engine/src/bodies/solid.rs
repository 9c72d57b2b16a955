//! The state of one solid, whether it is fixed, driven or free.

use glam::DVec3;
use meniscus_kernels::layout::fluid::SdfShape;

use super::motion::{Pose, SpatialVector, rotation_vector};
use super::rigid_body::RigidBody;
use super::shape::{Geometry, ShapeContext};

/// A side of the box, a solid, an outlet or an inlet buffer, as it is now.
#[derive(Clone)]
pub(crate) struct SolidState {
    pub shape: SdfShape,
    /// One of the roles of [`meniscus_kernels::layout::fluid::SphObject`], and a set of its flags.
    pub role: u32,
    pub flags: u32,
    /// About the position of `pose`.
    pub bounding_radius: f64,
    /// The pose in the box's frame, before any motion.
    pub rest_pose: Pose,
    pub pose: Pose,
    /// The mean over the last step.
    pub velocity: SpatialVector,
    pub acceleration: SpatialVector,
    /// `None` unless the solid is a free body.
    pub body: Option<RigidBody>,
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

    /// The velocity of the point at `arm` from the solid's position.
    pub(crate) fn velocity_at(&self, arm: DVec3) -> DVec3 {
        match &self.body {
            Some(body) => body.velocity + body.angular_velocity().cross(arm),
            None => self.velocity.linear + self.velocity.angular.cross(arm),
        }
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
