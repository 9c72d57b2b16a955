//! The passes of a fluid step: surface, walls, momentum and drift, in that order. Twins: `kernels/cuda/sph.cuh`.
//!
//! The kernel is Wendland's C2: with t = 1 − r it is t⁴ (5 − 4t), and its slope over r goes as t³.
//! A particle's fullness is Σ V W: 1 in the bulk, and about 0.75 at a flat surface.

mod drift;
mod momentum;
mod surface;
mod walls;

use fearless_simd::{f32x8, prelude::*, u32x8};
use glam::{Vec3A, Vec4};
use meniscus_kernels::layout::fluid::kind::{self, is_fluid, owner, volume};
use meniscus_kernels::layout::fluid::{Findings, Flow, Object};
use meniscus_kernels::layout::{Columns, GONE, Torus};

pub(super) use self::drift::{Drift, Move};
pub(super) use self::momentum::{Forces, Kicked, Loads, Momentum};
pub(super) use self::surface::{Normals, Tension};
pub(super) use self::walls::Walls;
use super::sweep::{Pair, Pass, Record, Vector, add_scaled, dot};
use crate::space::unfold;
use crate::sph::objects::{Surroundings, acceleration_at, to_world, velocity_at};

/// A fullness travels in the low byte of a volume, in these units. `HELD` marks fluid in a nozzle.
const FULLNESS_UNIT: f32 = 0.005;
const FULLEST: u32 = 254;
const HELD: u32 = 255;
/// Emptiness is 400 × (1 − fullness), as of the last step. Up to the first of these it is mere disorder,
/// and from the second beyond that it marks a free surface. Weighted by t and summed over a
/// neighborhood, the excess counts in full from the third on.
const BARELY_EMPTY: u32 = 8;
const SURFACE: f32 = 40.0;
const EXPOSED: f32 = 6.0;
/// An excess of fullness that disorder cannot explain.
const CROWDED_BY: f32 = 0.05;
const SIGN: u32 = 1 << 31;
/// Shifting weighs a neighbor by 1 + this × t⁶, which parts particles that have paired up.
const CROWDING: f32 = 3.0;

/// What every pass reads.
pub(super) struct Shared<'a> {
    pub torus: &'a Torus,
    pub flow: &'a Flow,
    pub columns: &'a Columns,
    pub pressures: &'a [f32],
    pub homes: &'a [[f32; 3]],
    pub around: Surroundings<'a>,
}

impl Shared<'_> {
    #[inline(always)]
    fn kind(&self, index: usize) -> u32 {
        self.columns.positions[index].kind
    }

    #[inline(always)]
    fn velocity(&self, index: usize) -> Vec3A {
        self.columns.velocities[index].value.into()
    }

    /// From the origin of the torus, within about one period of the box.
    #[inline(always)]
    pub(super) fn place(&self, index: usize) -> Vec3A {
        let within = |axis: usize| {
            let (turns, copies) = (self.columns.windings[index][axis], self.torus.copies[axis] as i32);
            if turns == 0 || copies == 0 { turns } else { turns % copies }
        };
        let [x, y, z] =
            unfold(self.torus, self.columns.positions[index].quanta, [within(0), within(1), within(2)]);
        Vec3A::new(x as f32, y as f32, z as f32) * Vec3A::from(self.flow.quantum)
    }

    /// A wall particle's object, and its offset from that object's centre.
    #[inline(always)]
    pub(super) fn mount(&self, index: usize) -> (&Object, Vec3A) {
        let object = &self.around.obstacles[owner(self.kind(index))];
        (object, to_world(object, self.homes[self.columns.velocities[index].id as usize].into()))
    }
}

#[inline(always)]
fn ramp(x: f32, from: f32, to: f32) -> f32 {
    ((x - from) / (to - from)).clamp(0.0, 1.0)
}

#[inline(always)]
fn emptiness(kind: u32) -> f32 {
    (kind & 0xff).saturating_sub(BARELY_EMPTY) as f32
}

#[inline(always)]
fn weight<S: Simd>(pair: &Pair<S>) -> f32x8<S> {
    pair.t3 * pair.t * pair.t.mul_add(-4.0, 5.0)
}

/// The particle's velocity less its neighbors'.
#[inline(always)]
fn relative<S: Simd>(own: &Record, pair: &Pair<S>) -> Vector<S> {
    [own[1][0] - pair.vector[0], own[1][1] - pair.vector[1], own[1][2] - pair.vector[2]]
}
