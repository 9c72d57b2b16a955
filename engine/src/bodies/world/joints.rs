//! Our joints and locked axes as Rapier's generic joints.

use glam::{BVec3, DQuat};
use rapier3d_f64::prelude::*;

use super::convert::to_pose;
use crate::bodies::joint::{JointKind, JointSpec};
use crate::bodies::motion::Pose;
use crate::bodies::solid::SolidState;

/// The damping with which a motor holds its speed: far more than any load, within its force limit.
const MOTOR_DAMPING: f64 = 1e30;

pub(super) fn free_axis(kind: JointKind) -> JointAxis {
    if kind == JointKind::Slider { JointAxis::LinX } else { JointAxis::AngX }
}

pub(super) fn joint(spec: &JointSpec, states: &[SolidState]) -> GenericJoint {
    let locked = match spec.kind {
        JointKind::Hinge => JointAxesMask::LOCKED_REVOLUTE_AXES,
        JointKind::Slider => JointAxesMask::LOCKED_PRISMATIC_AXES,
        JointKind::Ball => JointAxesMask::LOCKED_SPHERICAL_AXES,
        JointKind::Fixed => JointAxesMask::LOCKED_FIXED_AXES,
    };
    let [first, second] = spec.local_frames(states).map(to_pose);
    let axis = free_axis(spec.kind);
    let mut joint = GenericJointBuilder::new(locked)
        .local_frame1(first)
        .local_frame2(second)
        .contacts_enabled(spec.solids.contains(&0))
        .motor_model(axis, MotorModel::ForceBased);
    if let Some(limits) = spec.limits {
        joint = joint.limits(axis, limits);
    }
    if let Some(speed) = spec.motor_speed {
        joint = joint.motor_velocity(axis, speed, MOTOR_DAMPING).motor_max_force(axis, spec.motor_force);
    } else if spec.damping > 0.0 {
        joint = joint.motor_velocity(axis, 0.0, spec.damping);
    }
    joint.build()
}

/// A joint to the world that locks axes, along and about, of a body that starts with this pose.
pub(super) fn lock(locked: [BVec3; 2], start: Pose) -> GenericJoint {
    let bits = locked[0].bitmask() | locked[1].bitmask() << 3;
    GenericJointBuilder::new(JointAxesMask::from_bits_truncate(bits as u8))
        .local_frame1(to_pose(Pose { rotation: DQuat::IDENTITY, ..start }))
        .local_frame2(to_pose(Pose { rotation: start.rotation.inverse(), ..Pose::IDENTITY }))
        .build()
}
