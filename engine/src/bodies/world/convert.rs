//! Converts between our vectors and Rapier's, which come from another version of `glam`.

use glam::{DQuat, DVec3};
use rapier3d_f64::math as rapier;

use crate::bodies::motion::Pose;

pub(super) fn to_vector(vector: DVec3) -> rapier::Vector {
    rapier::Vector::from_array(vector.into())
}

pub(super) fn from_vector(vector: rapier::Vector) -> DVec3 {
    vector.to_array().into()
}

pub(super) fn to_pose(pose: Pose) -> rapier::Pose {
    rapier::Pose::from_parts(to_vector(pose.position), rapier::Rotation::from_array(pose.rotation.to_array()))
}

pub(super) fn from_pose(pose: &rapier::Pose) -> Pose {
    Pose { position: from_vector(pose.translation), rotation: DQuat::from_array(pose.rotation.to_array()) }
}
