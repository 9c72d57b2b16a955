//! The passes of a fluid step: surface, walls, momentum, loads and drift, in that order. Twins: `kernels/cuda/sph.cuh`.
//!
//! The kernel is Wendland's C2: with t = 1 − r it is t⁴ (5 − 4t), and its slope over r goes as t³.
//! The first passes read plain records: the pressure, the velocity and the kind.
//! A particle's fullness is Σ V W: 1 in the bulk, and about 0.75 at a flat surface.

mod drift;
mod loads;
mod momentum;
mod surface;
mod walls;

use fearless_simd::{f32x8, prelude::*, u32x8};
use glam::{IVec3, Vec3A};
use meniscus_kernels::layout::fluid::kind::{self, is_fluid, owner, volume};
use meniscus_kernels::layout::fluid::{Findings, Flow, Home, Object};
use meniscus_kernels::layout::{Columns, GONE, Torus};

pub(super) use self::drift::{Drift, Move};
pub(super) use self::loads::Loads;
pub(super) use self::momentum::{Forces, Momentum};
pub(super) use self::surface::{Normals, Tension};
pub(super) use self::walls::Walls;
use super::sweep::{Lanes, Pair, Pass, Record, Vector, add_scaled, dot};
use crate::neighbor::{CUTOFF, Cluster};
use crate::sph::objects::{
    Sides, Surroundings, acceleration_at, distance, nearest_image, outward, to_local, to_world, velocity_at,
};

/// A fullness travels in the low byte of a volume, in these units. `HELD` marks fluid in a nozzle.
const FULLNESS_UNIT: f32 = 0.005;
const FULLEST: u32 = 254;
const HELD: u32 = 255;
/// Emptiness is 400 × (1 − fullness), as of the last step. Up to the first of these it is mere disorder,
/// and from the second beyond that it marks a free surface. Weighted by t and summed over a
/// neighborhood, the excess counts in full from the third on.
const BARELY_EMPTY: f32 = 8.0;
const SURFACE: f32 = 40.0;
const EXPOSED: f32 = 6.0;
/// An excess of fullness that disorder cannot explain.
const CROWDED_BY: f32 = 0.05;
pub(super) const SIGN: u32 = 1 << 31;
/// Shifting weighs a neighbor by 1 + this × t⁶, which parts particles that have paired up.
const CROWDING: f32 = 3.0;

/// What every pass reads.
pub(super) struct Shared<'a> {
    pub torus: &'a Torus,
    pub flow: &'a Flow,
    pub columns: &'a Columns,
    pub pressures: &'a [f32],
    pub homes: &'a [Home],
    pub around: Surroundings<'a>,
    pub sides: Sides,
}

impl Shared<'_> {
    #[inline(always)]
    fn kind(&self, index: usize) -> u32 {
        self.columns.positions[index].kind
    }

    /// From the origin of the torus, within about one period of the box.
    #[inline(always)]
    pub(super) fn place(&self, index: usize, spot: IVec3) -> Vec3A {
        let (place, winding) = (spot.as_vec3a() * (self.flow.radius / CUTOFF), self.columns.windings[index]);
        if winding == [0; 3] {
            return place;
        }
        place
            + Vec3A::from_array([0, 1, 2].map(|axis| {
                let turns =
                    winding[axis].checked_rem(self.torus.copies[axis] as i32).unwrap_or(winding[axis]);
                turns as f32 * self.torus.period(axis) as f32 * self.flow.quantum[axis]
            }))
    }

    /// Continuity's record: half a step on, with the pressure less its hydrostatic part, so that diffusion leaves that alone.
    /// The vector is the velocity at which the particle moves, shifting included. The word is its volume,
    /// negative for a wall, with its fullness in the low byte.
    #[inline(always)]
    pub(super) fn midway(&self, index: usize, spot: IVec3, transport: Vec3A, word: u32) -> Record {
        let spot =
            spot.wrapping_add((transport * (self.flow.dt / 2.0 * CUTOFF / self.flow.radius)).as_ivec3());
        let head = self.flow.density * self.place(index, spot).dot(self.flow.felt_gravity.into());
        Record { spot, scalar: self.pressures[index] - head, rest: transport.extend(f32::from_bits(word)) }
    }

    #[inline(always)]
    fn home(&self, index: usize) -> &Home {
        &self.homes[self.columns.velocities[index].id as usize]
    }

    /// A wall particle's object, and its offset from that object's centre.
    #[inline(always)]
    pub(super) fn mount(&self, index: usize) -> (&Object, Vec3A) {
        let object = &self.around.obstacles[owner(self.kind(index))];
        (object, to_world(object, self.home(index).place.into()))
    }
}

#[inline(always)]
fn ramp(x: f32, from: f32, to: f32) -> f32 {
    ((x - from) / (to - from)).clamp(0.0, 1.0)
}

#[inline(always)]
fn emptiness<S: Simd>(word: f32x8<S>) -> f32x8<S> {
    let byte = word.bitcast::<u32x8<S>>() & 0xff | 0x4b00_0000;
    (byte.bitcast::<f32x8<S>>() - (8_388_608.0 + BARELY_EMPTY)).max(0.0)
}

#[inline(always)]
fn volumes<S: Simd>(word: f32x8<S>) -> f32x8<S> {
    (word.bitcast::<u32x8<S>>() & kind::VOLUME).bitcast()
}

#[inline(always)]
fn weight<S: Simd>(pair: &Pair<S>) -> f32x8<S> {
    pair.t3 * pair.t * pair.t.mul_add(-4.0, 5.0)
}

/// The particle's velocity less its neighbor's.
#[inline(always)]
fn relative<S: Simd>(own: &Lanes<S>, pair: &Pair<S>) -> Vector<S> {
    let (own, other) = (own.vector, pair.other.vector);
    [own[0] - other[0], own[1] - other[1], own[2] - other[2]]
}
