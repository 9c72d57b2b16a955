//! What the passes share: their read-only inputs, the encoding of a record's word, and the kernel.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, u32x8};
use glam::{IVec3, Vec3A};
use meniscus_kernels::layout::fluid::kind;
use meniscus_kernels::layout::fluid::{BoundarySite, Junction, SIDES, SphObject, SphParams};
use meniscus_kernels::layout::{CellGrid, ParticleColumns, Pressure};

use crate::neighbor::SCALED_CUTOFF;
use crate::sph::boundaries::objects::{ObjectSet, SidePlanes, to_world};
use crate::sph::cpu::pair_loop::{Lanes, ParticleRecord, SphPair, Vector};

/// In place of a kernel sum, marks a particle whose velocity an inlet prescribes.
pub(super) const IN_INLET_BUFFER: f32 = -2.0;
/// The same, where the inflow is open to the air. No force acts in a buffer, so nothing else would relieve
/// the suction that builds up as a jet leaves its wall.
pub(super) const IN_OPEN_BUFFER: f32 = -3.0;
/// A concentration gradient above this shows that a buffer is open to the air.
pub(super) const OPEN_BUFFER_GRADIENT: f32 = 0.4;
/// At a free surface, the shortfall of the kernel sum is at most this times the concentration gradient, plus
/// `LOOSE_DEFICIT`. Fluid that falls shorter is *loose*: spray or a thin jet that has landed, and has not yet
/// packed. Its kernel sum is handed on with a minus sign.
pub(super) const DEFICIT_PER_GRADIENT: f32 = 0.35;
pub(super) const LOOSE_DEFICIT: f32 = 0.03;
/// Loose fluid loses its pressure this many times as fast as other volume errors are corrected.
pub(super) const LOOSE_RELAXATION: f32 = 5.0;
/// A kernel sum below this marks a particle at the free surface.
pub(super) const SURFACE_KERNEL_SUM: f32 = 0.88;
/// The same in the bulk. A gap that opens there, as behind a corner, is no way in for air.
pub(super) const SEALED_KERNEL_SUM: f32 = 0.78;
/// The same during packing, which has to close the gaps that a lattice leaves beside a solid.
pub(super) const PACKING_KERNEL_SUM: f32 = 0.82;
/// A vapor cavity has closed around a particle once its kernel sum is back above this.
pub(super) const CLOSED_KERNEL_SUM: f32 = 0.97;
/// A concentration gradient counts only up to this in shifting. A faster shift would stir up more relative
/// speed than drove it, and run away.
pub(super) const MAX_SHIFTED_GRADIENT: f32 = 0.03;
/// A concentration gradient above this marks the surface too. Particles at the surface can clump until their
/// kernel sum is full, but their neighbors are still all on one side.
pub(super) const SURFACE_GRADIENT: f32 = 0.8;
/// The surface marker is this times the excess of that gradient, or five times this times the shortfall of
/// the kernel sum. It fills the low byte of a volume.
pub(super) const MARKER_SCALE: f32 = 80.0;
/// A particle's exposure is Σ t × marker over its neighbors. From this value on, its bulk weight is 0.
pub(super) const FULL_EXPOSURE: f32 = 6.0;
/// The steps of the surface level between the bulk and the surface.
pub(super) const SURFACE_LEVELS: f32 = (kind::AT_SURFACE - kind::IN_BULK) as f32;
/// A shortfall of the kernel sum of up to this many hundredths is due to disorder.
pub(super) const DEFICIT_NOISE: u32 = 2;
/// Under a free surface, a kernel sum within this of 1 is no volume error.
pub(super) const VOLUME_TOLERANCE: f32 = 0.005;
/// The most by which disorder alone can raise the kernel sum beyond that.
pub(super) const MAX_OVERPACKING: f32 = 0.05;
/// The acoustic damper adds the pressure rise by compression in one step, which acts as a bulk viscosity:
/// sound dies nine times as fast as by density diffusion alone. It follows that rise by this share per step,
/// because an instant response would be unstable at walls.
pub(super) const ACOUSTIC_DAMPING: f32 = 0.2;
/// How fast the reference pressure rises to a particle's own, once that exceeds the head.
pub(super) const REFERENCE_SLOPE: f32 = 1.25;
pub(in crate::sph::cpu) const SIGN: u32 = 1 << 31;
/// The surface marker of a boundary particle in a place too narrow for the bulk's scheme, so that the fluid around
/// it takes the plain pressure sum. In a thin wall with fluid on both sides, each side feels a little of the other's
/// pressure, and only that sum holds it still. In the wedge between a free body and another solid, shifting would
/// keep pushing particles in, and their pressure would throw them out again.
pub(in crate::sph::cpu) const NARROW: u32 = 0x80;
/// Shifting weights a neighbor by 1 + this × t⁶, which separates particles that have paired up.
pub(super) const ANTI_PAIRING: f32 = 3.0;

/// The data that every pass reads, besides its records.
pub(in crate::sph::cpu) struct PassInputs<'a> {
    pub cell_grid: &'a CellGrid,
    pub params: &'a SphParams,
    pub columns: &'a ParticleColumns,
    pub pressures: &'a [Pressure],
    pub boundary_sites: &'a [BoundarySite],
    pub junctions: &'a [Junction],
    pub contact_angles: &'a [f32],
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
            scalar: self.pressures[index].value - hydrostatic,
            payload: transport.extend(f32::from_bits(word)),
        }
    }

    #[inline(always)]
    pub(super) fn boundary_site(&self, index: usize) -> &BoundarySite {
        &self.boundary_sites[self.columns.velocities[index].id as usize]
    }

    /// The index of the object that a boundary particle belongs to.
    #[inline(always)]
    pub(super) fn owner(&self, index: usize) -> usize {
        match kind::surface(self.kind(index)) {
            side @ ..SIDES => side,
            _ => self.boundary_site(index).owner as usize,
        }
    }

    /// The solid that a boundary particle belongs to, and the particle's offset from that solid's center.
    #[inline(always)]
    pub(in crate::sph::cpu) fn owner_and_arm(&self, index: usize) -> (&SphObject, Vec3A) {
        let object = &self.objects.obstacles[self.owner(index)];
        (object, to_world(object, self.boundary_site(index).position.into()))
    }
}

/// Adds to a fixed-point sum.
pub(super) fn accumulate(sum: &mut i64, term: f32) {
    *sum = sum.wrapping_add(term.round_ties_even() as i64);
}

#[inline(always)]
pub(super) fn ramp(x: f32, from: f32, to: f32) -> f32 {
    ((x - from) / (to - from)).clamp(0.0, 1.0)
}

/// The low byte of a word. It is converted by placing it in the mantissa of 2²³.
#[inline(always)]
pub(super) fn low_byte<S: Simd>(word: f32x8<S>) -> f32x8<S> {
    (word.bitcast::<u32x8<S>>() & 0xff | 0x4b00_0000).bitcast::<f32x8<S>>() - 8_388_608.0
}

/// One minus the bulk weight, from a fluid particle's `kind`.
#[inline(always)]
pub(super) fn surface_weight<S: Simd>(word: f32x8<S>) -> f32x8<S> {
    ((low_byte(word) * 0.25 - kind::IN_BULK as f32) * (1.0 / SURFACE_LEVELS)).max(0.0).min(1.0)
}

#[inline(always)]
pub(super) fn bulk_weight(kind: u32) -> f32 {
    (kind::AT_SURFACE.saturating_sub(kind::surface_level(kind)) as f32 * (1.0 / SURFACE_LEVELS)).min(1.0)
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
