//! The passes of an SPH step on the CPU. `kernels/cuda/sph/passes.cuh` has their CUDA twins,
//! `docs/fluid-physics.md` the equations, and `tests/suite/fluid/reference/` a plain version in `f64`.
//!
//! A *pass* sums over the neighbors of each particle. In order:
//!
//! | pass | runs for | gives |
//! | --- | --- | --- |
//! | [`SurfaceNormals`], [`SurfaceTension`] | fluid, if it has surface tension | a first velocity kick |
//! | [`BoundaryValues`] | boundary particles | their pressure and ghost velocity |
//! | [`MomentumPass`] | fluid | the kicked velocity and the transport velocity |
//! | [`SolidLoads`] | boundary particles, if a load is wanted | force and torque on each solid |
//! | [`Continuity`] | fluid | the new pressure and the displacement |
//!
//! # Terms
//!
//! - Distances are in *support radii* (two smoothing lengths), and volumes V in units of spacing^dimensions.
//! - The kernel is Wendland's C2. With t = 1 − r, W ∝ t⁴ (5 − 4t) and ∇W ∝ −t³ d, where d points from the
//!   neighbor to the particle.
//! - The *kernel sum* is Σ V W: 1 in the bulk, and about 0.75 at a flat free surface. The *kernel deficit*
//!   is by how much it fell short of 1 in the previous step; it detects the free surface.
//! - The *kicked velocity* is the velocity after this step's forces. The *transport velocity*, at which
//!   the particle moves, is that plus particle shifting.
//!
//! # Data layout
//!
//! A pass reads one 32-byte [`ParticleRecord`] per particle: a position, a scalar, a vector and a word of
//! bits. It writes only columns that it does not read, so particles can be processed in any order.
//!
//! | records | scalar | vector | word |
//! | --- | --- | --- | --- |
//! | current | pressure | velocity | the particle's [`kind`] |
//! | normals | weight in the curvature fit | unit normal | length of the gradient, as a float |
//! | extrapolated | pressure | velocity or ghost velocity | as `kind`, with the sign set for free slip |
//! | midpoint | pressure − hydrostatic | transport velocity | V, negative for a boundary; kernel sum |

mod boundary_values;
mod continuity;
mod loads;
mod momentum;
mod surface_tension;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, u32x8};
use glam::{IVec3, Vec3A};
use meniscus_kernels::layout::fluid::kind::{self, is_fluid, owner, volume};
use meniscus_kernels::layout::fluid::{BoundarySite, SphObject, SphParams, SphReductions};
use meniscus_kernels::layout::{CellGrid, ParticleColumns, REMOVED};

use super::pair_loop::{Lanes, ParticleRecord, SphPair, SphPass, Vector, add_scaled, dot};
use crate::neighbor::{SCALED_CUTOFF, SphCluster};
use crate::sph::boundaries::objects::{
    ObjectSet, SidePlanes, acceleration_at, nearest_image, outward_normal, signed_distance, to_local,
    to_world, velocity_at,
};

pub(super) use self::loads::SolidLoads;
pub(super) use self::momentum::{MomentumPass, MomentumTerms};
pub(super) use boundary_values::BoundaryValues;
pub(super) use continuity::{Continuity, ParticleUpdate};
pub(super) use surface_tension::{SurfaceNormals, SurfaceTension};

/// The kernel sum is passed to the continuity pass in the low byte of the volume, in these units.
const KERNEL_SUM_UNIT: f32 = 0.005;
const MAX_KERNEL_SUM: u32 = 254;
/// In place of a kernel sum, marks a particle whose velocity an inlet prescribes.
const IN_INLET_BUFFER: u32 = 255;
/// The kernel deficit is 400 × (1 − kernel sum). Up to this value it is due to particle disorder, and ignored.
const DEFICIT_NOISE: f32 = 8.0;
/// A deficit that is this far above the noise marks a particle at the free surface.
const DEFICIT_AT_SURFACE: f32 = 40.0;
/// A particle's exposure is Σ t × (deficit beyond that mark) over its neighbors. From this value on, the
/// particle is treated as fully at the free surface.
const FULL_EXPOSURE: f32 = 6.0;
/// The most by which disorder alone can raise the kernel sum above 1.
const MAX_OVERPACKING: f32 = 0.05;
pub(super) const SIGN: u32 = 1 << 31;
/// Shifting weights a neighbor by 1 + this × t⁶, which separates particles that have paired up.
const ANTI_PAIRING: f32 = 3.0;

/// The data that every pass reads, besides its records.
pub(super) struct PassInputs<'a> {
    pub cell_grid: &'a CellGrid,
    pub params: &'a SphParams,
    pub columns: &'a ParticleColumns,
    pub pressures: &'a [f32],
    pub boundary_sites: &'a [BoundarySite],
    pub objects_near: ObjectSet<'a>,
    pub sides: SidePlanes,
}

impl PassInputs<'_> {
    #[inline(always)]
    fn kind(&self, index: usize) -> u32 {
        self.columns.positions[index].kind
    }

    /// The position in meters from the origin of the cell grid, within about one period of the box.
    #[inline(always)]
    pub(super) fn world_position(&self, index: usize, position: IVec3) -> Vec3A {
        let (world_position, winding) =
            (position.as_vec3a() * (self.params.support_radius / SCALED_CUTOFF), self.columns.images[index]);
        if winding == [0; 3] {
            return world_position;
        }
        world_position
            + Vec3A::from_array([0, 1, 2].map(|axis| {
                let turns =
                    winding[axis].checked_rem(self.cell_grid.copies[axis] as i32).unwrap_or(winding[axis]);
                turns as f32 * self.cell_grid.period(axis) as f32 * self.params.fixed_point_unit[axis]
            }))
    }

    /// The record for the continuity pass, half a drift ahead. The hydrostatic part is subtracted from the
    /// pressure, so that density diffusion leaves a fluid at rest unchanged.
    #[inline(always)]
    pub(super) fn midpoint_record(
        &self,
        index: usize,
        position: IVec3,
        transport: Vec3A,
        word: u32,
    ) -> ParticleRecord {
        let position = position.wrapping_add(
            (transport * (self.params.dt / 2.0 * SCALED_CUTOFF / self.params.support_radius)).as_ivec3(),
        );
        let hydrostatic = self.params.density
            * self.world_position(index, position).dot(self.params.effective_gravity.into());
        ParticleRecord {
            position,
            scalar: self.pressures[index] - hydrostatic,
            payload: transport.extend(f32::from_bits(word)),
        }
    }

    #[inline(always)]
    fn boundary_site(&self, index: usize) -> &BoundarySite {
        &self.boundary_sites[self.columns.velocities[index].id as usize]
    }

    /// The solid that a boundary particle belongs to, and the particle's offset from that solid's center.
    #[inline(always)]
    pub(super) fn owner_and_arm(&self, index: usize) -> (&SphObject, Vec3A) {
        let object = &self.objects_near.obstacles[owner(self.kind(index))];
        (object, to_world(object, self.boundary_site(index).position.into()))
    }
}

#[inline(always)]
fn ramp(x: f32, from: f32, to: f32) -> f32 {
    ((x - from) / (to - from)).clamp(0.0, 1.0)
}

/// The kernel deficit above the noise. The byte is converted by placing it in the mantissa of 2²³.
#[inline(always)]
fn kernel_deficit<S: Simd>(word: f32x8<S>) -> f32x8<S> {
    let byte = word.bitcast::<u32x8<S>>() & 0xff | 0x4b00_0000;
    (byte.bitcast::<f32x8<S>>() - (8_388_608.0 + DEFICIT_NOISE)).max(0.0)
}

#[inline(always)]
fn volumes<S: Simd>(word: f32x8<S>) -> f32x8<S> {
    (word.bitcast::<u32x8<S>>() & kind::VOLUME).bitcast()
}

#[inline(always)]
fn wendland<S: Simd>(pair: &SphPair<S>) -> f32x8<S> {
    pair.t3 * pair.t * pair.t.mul_add(-4.0, 5.0)
}

/// The particle's velocity minus its neighbor's.
#[inline(always)]
fn relative_velocity<S: Simd>(own: &Lanes<S>, pair: &SphPair<S>) -> Vector<S> {
    let (own, other) = (own.vector, pair.other.vector);
    [own[0] - other[0], own[1] - other[1], own[2] - other[2]]
}
