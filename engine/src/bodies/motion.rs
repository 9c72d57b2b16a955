//! Poses (a position and a rotation), and prescribed motions of solids and of the box.

use std::f64::consts::{PI, TAU};
use std::ops::Mul;
use std::sync::Arc;

use glam::{DQuat, DVec3};

use crate::view::render_frame::RenderPose;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    pub position: DVec3,
    pub rotation: DQuat,
}

impl Pose {
    pub(crate) fn relative_to(self, origin: DVec3) -> RenderPose {
        ((self.position - origin).as_vec3(), self.rotation.as_quat())
    }

    pub(crate) const IDENTITY: Self = Self::at(DVec3::ZERO);

    pub(crate) const fn at(position: DVec3) -> Self {
        Self { position, rotation: DQuat::IDENTITY }
    }

    /// Transforms a point from the local frame to the world.
    pub(crate) fn apply(&self, point: DVec3) -> DVec3 {
        self.position + self.rotation * point
    }

    pub(crate) fn inverse(self) -> Self {
        let rotation = self.rotation.inverse();
        Self { position: rotation * -self.position, rotation }
    }

    pub(crate) fn to_local(self, point: DVec3) -> DVec3 {
        self.rotation.inverse() * (point - self.position)
    }
}

/// Composes two poses; the right-hand one is applied first.
impl Mul for Pose {
    type Output = Self;

    fn mul(self, inner: Self) -> Self {
        Self { position: self.apply(inner.position), rotation: self.rotation * inner.rotation }
    }
}

/// A linear and an angular part: velocities, accelerations, or a force and a torque.
#[derive(Clone, Copy, Default)]
pub struct SpatialVector {
    pub linear: DVec3,
    pub angular: DVec3,
}

impl SpatialVector {
    /// For a velocity: that of the point at `arm`.
    pub(crate) fn at(self, arm: DVec3) -> DVec3 {
        self.linear + self.angular.cross(arm)
    }

    /// For a load or an impulse: adds one that acts at `arm`.
    pub(crate) fn add_force(&mut self, force: DVec3, arm: DVec3) {
        self.linear += force;
        self.angular += arm.cross(force);
    }

    pub(crate) fn scaled(self, factor: f64) -> Self {
        Self { linear: self.linear * factor, angular: self.angular * factor }
    }
}

/// The axis of a rotation times its angle, which is at most π.
pub(crate) fn rotation_vector(rotation: DQuat) -> DVec3 {
    let axis = rotation.xyz() * rotation.w.signum();
    let cosine = rotation.w.abs();
    axis.normalize_or_zero() * 2.0 * axis.length().atan2(cosine)
}

/// A translation and a rotation vector.
pub(crate) type Displacement = [DVec3; 2];

#[derive(Clone)]
pub struct PrescribedMotion {
    /// The center of rotation.
    pub center: DVec3,
    pub profile: MotionProfile,
}

/// The term `amplitude` × sin(`frequency` × t + `phase`).
#[derive(Clone, Copy)]
pub struct Harmonic {
    pub amplitude: f64,
    /// In rad/s.
    pub frequency: f64,
    pub phase: f64,
}

/// The share of its full amplitude that an oscillation has at `time`, if it takes `ramp` to build up.
pub(crate) fn ramp_share(time: f64, ramp: f64) -> f64 {
    if time < ramp { (1.0 - (PI * time / ramp).cos()) / 2.0 } else { 1.0 }
}

#[derive(Clone)]
pub enum MotionProfile {
    /// `ramp` is the time that the motion takes to reach its full amplitude.
    Sine { amplitude: Displacement, period: f64, ramp: f64 },
    /// A steady velocity and angular velocity.
    Steady { velocity: Displacement, ramp: f64 },
    /// A wavemaker's stroke, which is a sum of harmonics. `unit` is the displacement for a stroke of 1.
    Stroke { unit: Displacement, harmonics: Arc<[Harmonic]>, ramp: f64 },
    /// Rows in order of time. There is no motion before the first row or after the last.
    Table(Vec<(f64, Displacement)>),
}

impl PrescribedMotion {
    /// The transform from a solid's pose in the scene to its pose at `time`.
    pub(crate) fn at(&self, time: f64) -> Pose {
        self.corrected_at(time, 0.0)
    }

    /// The same with a `correction` added to a wavemaker's stroke.
    pub(crate) fn corrected_at(&self, time: f64, correction: f64) -> Pose {
        let [offset, rotation_vector] = match self.profile {
            MotionProfile::Sine { amplitude, period, ramp } => {
                amplitude.map(|amplitude| amplitude * ramp_share(time, ramp) * (TAU * time / period).sin())
            }
            MotionProfile::Steady { velocity, ramp } => velocity
                .map(|part| part * if time < ramp { time * time / (2.0 * ramp) } else { time - ramp / 2.0 }),
            MotionProfile::Stroke { unit, ref harmonics, ramp } => {
                let term = |harmonic: &Harmonic| {
                    harmonic.amplitude * (harmonic.frequency * time + harmonic.phase).sin()
                };
                let stroke = harmonics.iter().map(term).sum::<f64>() * ramp_share(time, ramp);
                unit.map(|part| part * (stroke + correction))
            }
            MotionProfile::Table(ref rows) => interpolate(rows, time),
        };
        let rotation = DQuat::from_scaled_axis(rotation_vector);
        Pose { position: self.center + offset - rotation * self.center, rotation }
    }

    /// An upper bound on the speed of any point within `radius` of `point`. For a table or an irregular
    /// stroke it is only an estimate.
    pub(crate) fn max_speed(&self, point: DVec3, radius: f64) -> f64 {
        let speed = |[velocity, angular_velocity]: Displacement| {
            velocity.length() + angular_velocity.length() * (point.distance(self.center) + radius)
        };
        match &self.profile {
            MotionProfile::Sine { amplitude, period, .. } => speed(*amplitude) * TAU / period,
            MotionProfile::Steady { velocity, .. } => speed(*velocity),
            MotionProfile::Stroke { unit, harmonics, .. } => {
                speed(*unit)
                    * harmonics
                        .iter()
                        .map(|term| (term.amplitude * term.frequency).powi(2))
                        .sum::<f64>()
                        .sqrt()
            }
            MotionProfile::Table(rows) => {
                (1..rows.len()).map(|row| speed(secant(rows, row))).fold(0.0, f64::max)
            }
        }
    }

    /// The angular frequency of the oscillation, in rad/s; 0 for a steady motion.
    pub(crate) fn frequency(&self) -> f64 {
        match &self.profile {
            MotionProfile::Sine { period, .. } => TAU / period,
            MotionProfile::Steady { .. } => 0.0,
            MotionProfile::Stroke { harmonics, .. } => harmonics.first().map_or(0.0, |term| term.frequency),
            // Accelerations from a measured table would be noisy, so use the peak speed over half the stroke.
            MotionProfile::Table(rows) => [0, 1].into_iter().fold(0.0, |most, part| {
                let (low, high) = rows
                    .iter()
                    .map(|row| row.1[part])
                    .fold((DVec3::ZERO, DVec3::ZERO), |(low, high), at| (low.min(at), high.max(at)));
                let speed = (1..rows.len()).map(|row| secant(rows, row)[part].length()).fold(0.0, f64::max);
                (2.0 * speed / low.distance(high)).max(most)
            }),
        }
    }

    pub(crate) fn rotates(&self) -> bool {
        match &self.profile {
            MotionProfile::Sine { amplitude: parts, .. }
            | MotionProfile::Steady { velocity: parts, .. }
            | MotionProfile::Stroke { unit: parts, .. } => parts[1] != DVec3::ZERO,
            MotionProfile::Table(rows) => rows.iter().any(|row| row.1[1] != DVec3::ZERO),
        }
    }
}

/// The mean rate of change from the previous row to `row`; zero outside the table.
fn secant(rows: &[(f64, Displacement)], row: usize) -> Displacement {
    let (Some(from), Some(to)) = (rows.get(row.wrapping_sub(1)), rows.get(row)) else {
        return [DVec3::ZERO; 2];
    };
    [0, 1].map(|part| (to.1[part] - from.1[part]) / (to.0 - from.0))
}

/// Monotone cubic interpolation, whose slope at a row is the harmonic mean of the two secants. The velocity
/// is continuous, so walls do not jolt, and nothing overshoots, so a pause in the table stays a pause.
fn interpolate(rows: &[(f64, Displacement)], time: f64) -> Displacement {
    let next = rows.partition_point(|row| row.0 <= time);
    if next == 0 || next == rows.len() {
        return rows[next.saturating_sub(1)].1;
    }
    let width = rows[next].0 - rows[next - 1].0;
    let own = secant(rows, next);
    let t = (time - rows[next - 1].0) / width;
    [0, 1].map(|part| {
        let slope = |other: usize| {
            let (a, b) = (
                own[part],
                if other == 0 || other == rows.len() { own[part] } else { secant(rows, other)[part] },
            );
            DVec3::select((a * b).cmpgt(DVec3::ZERO), 2.0 * a * b / (a + b), DVec3::ZERO)
        };
        let (from, to) = (slope(next - 1), slope(next + 1));
        rows[next - 1].1[part]
            + width * t * (from + t * (3.0 * own[part] - 2.0 * from - to + t * (from + to - 2.0 * own[part])))
    })
}
