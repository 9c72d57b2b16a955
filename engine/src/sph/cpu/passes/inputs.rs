//! What the passes share: their read-only inputs, the encoding of a record's word, and the kernel.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, u32x8};
use glam::{IVec3, Vec3A};
use meniscus_kernels::layout::fluid::kind::{self, owner};
use meniscus_kernels::layout::fluid::{BoundarySite, SphObject, SphParams};
use meniscus_kernels::layout::{CellGrid, ParticleColumns};

use crate::neighbor::SCALED_CUTOFF;
use crate::sph::boundaries::objects::{ObjectSet, SidePlanes, to_world};
use crate::sph::cpu::pair_loop::{Lanes, ParticleRecord, SphPair, Vector};

/// The kernel sum is passed to the continuity pass in the low byte of the volume, in these units.
pub(super) const KERNEL_SUM_UNIT: f32 = 0.005;
pub(super) const MAX_KERNEL_SUM: u32 = 254;
/// In place of a kernel sum, marks a particle whose velocity an inlet prescribes.
pub(super) const IN_INLET_BUFFER: u32 = 255;
/// The kernel deficit is 400 × (1 − kernel sum). Up to this value it is due to particle disorder, and
/// ignored.
pub(super) const DEFICIT_NOISE: f32 = 8.0;
/// A deficit that is this far above the noise marks a particle at the free surface.
pub(super) const DEFICIT_AT_SURFACE: f32 = 40.0;
/// A particle's exposure is Σ t × (deficit beyond that mark) over its neighbors. From this value on, the
/// particle is treated as fully at the free surface.
pub(super) const FULL_EXPOSURE: f32 = 6.0;
/// The most by which disorder alone can raise the kernel sum above 1.
pub(super) const MAX_OVERPACKING: f32 = 0.05;
pub(in crate::sph::cpu) const SIGN: u32 = 1 << 31;
/// Shifting weights a neighbor by 1 + this × t⁶, which separates particles that have paired up.
pub(super) const ANTI_PAIRING: f32 = 3.0;

/// The data that every pass reads, besides its records.
pub(in crate::sph::cpu) struct PassInputs<'a> {
    pub cell_grid: &'a CellGrid,
    pub params: &'a SphParams,
    pub columns: &'a ParticleColumns,
    pub pressures: &'a [f32],
    pub boundary_sites: &'a [BoundarySite],
    pub objects: ObjectSet<'a>,
    pub sides: SidePlanes,
}

impl PassInputs<'_> {
    #[inline(always)]
    pub(super) fn kind(&self, index: usize) -> u32 {
        self.columns.positions[index].kind
    }

    /// The position in meters from the origin of the cell grid, within about one period of the box.
    #[inline(always)]
    pub(in crate::sph::cpu) fn world_position(&self, index: usize, position: IVec3) -> Vec3A {
        let world_position = position.as_vec3a() * (self.params.support_radius / SCALED_CUTOFF);
        let image = self.columns.images[index];
        if image == [0; 3] {
            return world_position;
        }
        world_position
            + Vec3A::from_array([0, 1, 2].map(|axis| {
                let wraps =
                    image[axis].checked_rem(self.cell_grid.copies[axis] as i32).unwrap_or(image[axis]);
                wraps as f32 * self.cell_grid.period(axis) as f32 * self.params.fixed_point_unit[axis]
            }))
    }

    /// The record for the continuity pass, half a drift ahead. The hydrostatic part is subtracted from the
    /// pressure, so that density diffusion leaves a fluid at rest unchanged.
    #[inline(always)]
    pub(in crate::sph::cpu) fn midpoint_record(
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
    pub(super) fn boundary_site(&self, index: usize) -> &BoundarySite {
        &self.boundary_sites[self.columns.velocities[index].id as usize]
    }

    /// The solid that a boundary particle belongs to, and the particle's offset from that solid's center.
    #[inline(always)]
    pub(in crate::sph::cpu) fn owner_and_arm(&self, index: usize) -> (&SphObject, Vec3A) {
        let object = &self.objects.obstacles[owner(self.kind(index))];
        (object, to_world(object, self.boundary_site(index).position.into()))
    }
}

#[inline(always)]
pub(super) fn ramp(x: f32, from: f32, to: f32) -> f32 {
    ((x - from) / (to - from)).clamp(0.0, 1.0)
}

/// The kernel deficit above the noise. The byte is converted by placing it in the mantissa of 2²³.
#[inline(always)]
pub(super) fn kernel_deficit<S: Simd>(word: f32x8<S>) -> f32x8<S> {
    let byte = word.bitcast::<u32x8<S>>() & 0xff | 0x4b00_0000;
    (byte.bitcast::<f32x8<S>>() - (8_388_608.0 + DEFICIT_NOISE)).max(0.0)
}

#[inline(always)]
pub(super) fn volumes<S: Simd>(word: f32x8<S>) -> f32x8<S> {
    (word.bitcast::<u32x8<S>>() & kind::VOLUME).bitcast()
}

#[inline(always)]
pub(super) fn wendland<S: Simd>(pair: &SphPair<S>) -> f32x8<S> {
    pair.t3 * pair.t * pair.t.mul_add(-4.0, 5.0)
}

/// The particle's velocity minus its neighbor's.
#[inline(always)]
pub(super) fn relative_velocity<S: Simd>(own: &Lanes<S>, pair: &SphPair<S>) -> Vector<S> {
    let own = own.vector;
    let other = pair.other.vector;
    [own[0] - other[0], own[1] - other[1], own[2] - other[2]]
}
