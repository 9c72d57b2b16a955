//! Poses, and the prescribed motions of solids and of the box.

use std::f64::consts::{PI, TAU};
use std::ops::Mul;

use glam::{DQuat, DVec3};

use crate::sketch::Placement;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pose {
    pub position: DVec3,
    pub rotation: DQuat,
}

impl Pose {
    pub(crate) fn seen_from(self, origin: DVec3) -> Placement {
        ((self.position - origin).as_vec3(), self.rotation.as_quat())
    }

    pub(crate) const IDENTITY: Self = Self::at(DVec3::ZERO);

    pub(crate) const fn at(position: DVec3) -> Self {
        Self { position, rotation: DQuat::IDENTITY }
    }

    pub(crate) fn apply(&self, point: DVec3) -> DVec3 {
        self.position + self.rotation * point
    }

    pub(crate) fn undo(&self, point: DVec3) -> DVec3 {
        self.rotation.inverse() * (point - self.position)
    }
}

/// The right one first.
impl Mul for Pose {
    type Output = Self;

    fn mul(self, inner: Self) -> Self {
        Self { position: self.apply(inner.position), rotation: self.rotation * inner.rotation }
    }
}

/// The axis of a rotation times its angle, which is at most π.
pub(crate) fn rotation_vector(rotation: DQuat) -> DVec3 {
    let (axis, cosine) = (rotation.xyz() * rotation.w.signum(), rotation.w.abs());
    axis.normalize_or_zero() * 2.0 * axis.length().atan2(cosine)
}

/// An offset, and a rotation vector.
pub(crate) type Displacement = [DVec3; 2];

pub(crate) struct Motion {
    /// What it turns about.
    pub center: DVec3,
    pub law: Law,
}

pub(crate) enum Law {
    /// `ramp` is the time in which it reaches full strength.
    Sine {
        amplitude: Displacement,
        period: f64,
        ramp: f64,
    },
    Rotation {
        spin: DVec3,
        ramp: f64,
    },
    /// By increasing time. Before the first row and after the last it stands still.
    Table(Vec<(f64, Displacement)>),
}

impl Motion {
    /// What takes a thing from its place in the scene to its place at `time`.
    pub(crate) fn at(&self, time: f64) -> Pose {
        let [offset, turn] = match self.law {
            Law::Sine { amplitude, period, ramp } => {
                let strength = if time < ramp { (1.0 - (PI * time / ramp).cos()) / 2.0 } else { 1.0 };
                amplitude.map(|amplitude| amplitude * strength * (TAU * time / period).sin())
            }
            Law::Rotation { spin, ramp } => {
                [DVec3::ZERO, spin * if time < ramp { time * time / (2.0 * ramp) } else { time - ramp / 2.0 }]
            }
            Law::Table(ref rows) => interpolate(rows, time),
        };
        let rotation = DQuat::from_scaled_axis(turn);
        Pose { position: self.center + offset - rotation * self.center, rotation }
    }

    /// The fastest that any point within `reach` of `point` goes.
    pub(crate) fn top_speed(&self, point: DVec3, reach: f64) -> f64 {
        let speed = |[velocity, spin]: Displacement| {
            velocity.length() + spin.length() * (point.distance(self.center) + reach)
        };
        match &self.law {
            Law::Sine { amplitude, period, .. } => speed(*amplitude) * TAU / period,
            Law::Rotation { spin, .. } => speed([DVec3::ZERO, *spin]),
            Law::Table(rows) => (1..rows.len()).map(|row| speed(secant(rows, row))).fold(0.0, f64::max),
        }
    }

    /// In radians a second: how fast it swings to and fro. A steady rotation has none.
    pub(crate) fn frequency(&self) -> f64 {
        match &self.law {
            Law::Sine { period, .. } => TAU / period,
            Law::Rotation { .. } => 0.0,
            // Noise in a table would swamp its accelerations, so this takes the top speed over half the stroke.
            Law::Table(rows) => [0, 1].into_iter().fold(0.0, |most, part| {
                let (low, high) = rows
                    .iter()
                    .map(|row| row.1[part])
                    .fold((DVec3::ZERO, DVec3::ZERO), |(low, high), at| (low.min(at), high.max(at)));
                let speed = (1..rows.len()).map(|row| secant(rows, row)[part].length()).fold(0.0, f64::max);
                (2.0 * speed / low.distance(high)).max(most)
            }),
        }
    }

    pub(crate) fn turns(&self) -> bool {
        match &self.law {
            Law::Sine { amplitude, .. } => amplitude[1] != DVec3::ZERO,
            Law::Rotation { .. } => true,
            Law::Table(rows) => rows.iter().any(|row| row.1[1] != DVec3::ZERO),
        }
    }
}

/// The rate from the row before to this one; zero outside the table.
fn secant(rows: &[(f64, Displacement)], row: usize) -> Displacement {
    let (Some(from), Some(to)) = (rows.get(row.wrapping_sub(1)), rows.get(row)) else {
        return [DVec3::ZERO; 2];
    };
    [0, 1].map(|part| (to.1[part] - from.1[part]) / (to.0 - from.0))
}

/// A monotone cubic, whose slope at a row is the harmonic mean of its two secants. It is smooth, so
/// that walls do not jolt, and never overshoots, so that a pause in the table is a pause.
fn interpolate(rows: &[(f64, Displacement)], time: f64) -> Displacement {
    let next = rows.partition_point(|row| row.0 <= time);
    if next == 0 || next == rows.len() {
        return rows[next.saturating_sub(1)].1;
    }
    let (width, own) = (rows[next].0 - rows[next - 1].0, secant(rows, next));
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
