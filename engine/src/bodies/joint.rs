//! Joints between two solids, and the spring that acts along a hinge or a slider.
//!
//! Rapier enforces a joint's locked axes, its limits, its motor and its damper (`world/joints.rs`). The spring
//! and a motor's constant force are applied here as loads, because Rapier's angles wrap at half a turn.

use std::f64::consts::TAU;

use glam::DVec3;

use super::motion::{Pose, SpatialVector};
use super::solid::SolidState;

/// The largest phase, in radians, by which a spring's oscillation may advance in one step.
const MAX_SPRING_PHASE: f64 = 0.3;

#[derive(Clone, Copy, PartialEq)]
pub enum JointKind {
    Hinge,
    Slider,
    Ball,
    Fixed,
}

/// For a hinge, positions are angles and forces are torques. Both are those of the second solid.
pub struct JointSpec {
    pub kind: JointKind,
    pub solids: [usize; 2],
    /// In the world at the start. Its x axis is the joint's axis.
    pub frame: Pose,
    pub limits: Option<[f64; 2]>,
    pub stiffness: f64,
    /// The position at which the spring is relaxed.
    pub rest: f64,
    pub damping: f64,
    /// The speed that a motor holds, if it can.
    pub motor_speed: Option<f64>,
    /// The most force of such a motor. Without a speed, the motor exerts this force all the time.
    pub motor_force: f64,
}

/// A hinge or a slider in the last step.
#[derive(Clone, Copy, Default)]
pub(crate) struct JointState {
    /// Counts whole turns too.
    pub position: f64,
    pub speed: f64,
    /// That of the spring, the motor and the damper together.
    pub force: f64,
    /// What the motor and the damper take out of the motion.
    pub power: f64,
}

impl JointSpec {
    /// The joint's frame in that of each solid.
    pub(crate) fn local_frames(&self, states: &[SolidState]) -> [Pose; 2] {
        self.solids.map(|solid| states[solid].rest_pose.inverse() * self.frame)
    }

    fn world_frames(&self, states: &[SolidState]) -> [Pose; 2] {
        let local = self.local_frames(states);
        [0, 1].map(|side| states[self.solids[side]].pose * local[side])
    }

    /// The position now. `last` tells the number of whole turns.
    pub(crate) fn position(&self, states: &[SolidState], last: f64) -> f64 {
        let [first, second] = self.world_frames(states);
        let relative = first.inverse() * second;
        if self.kind == JointKind::Slider {
            return relative.position.x;
        }
        let angle = 2.0 * relative.rotation.x.atan2(relative.rotation.w);
        angle + TAU * ((last - angle) / TAU).round()
    }

    pub(crate) fn spring_force(&self, position: f64) -> f64 {
        self.stiffness * (self.rest - position)
    }

    pub(crate) fn constant_force(&self) -> f64 {
        if self.motor_speed.is_none() { self.motor_force } else { 0.0 }
    }

    /// Adds a force along the joint to the loads on its solids.
    pub(crate) fn apply(&self, states: &[SolidState], force: f64, loads: &mut [SpatialVector]) {
        let [first, second] = self.world_frames(states);
        for (solid, sign) in self.solids.into_iter().zip([-1.0, 1.0]) {
            let along = first.rotation * DVec3::X * (sign * force);
            match self.kind {
                JointKind::Slider => {
                    loads[solid].add_force(along, second.position - states[solid].pose.position)
                }
                _ => loads[solid].angular += along,
            }
        }
    }

    /// The longest time step that resolves the spring.
    pub(crate) fn max_dt(&self, states: &[SolidState]) -> f64 {
        let axis = self.frame.rotation * DVec3::X;
        let inverse_mass = |solid: usize| {
            let SolidState { rest_pose, body: Some(body), .. } = &states[solid] else { return 0.0 };
            match self.kind {
                JointKind::Slider => 1.0 / body.mass,
                _ => axis.dot(body.world_inertia(rest_pose.rotation).inverse() * axis),
            }
        };
        MAX_SPRING_PHASE / (self.stiffness * self.solids.map(inverse_mass).iter().sum::<f64>()).sqrt()
    }
}
