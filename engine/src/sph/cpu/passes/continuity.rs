//! The continuity equation with density diffusion, and the position update of each fluid particle.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::{Vec3A, Vec4};
use meniscus_kernels::layout::fluid::kind::{is_fluid, volume};
use meniscus_kernels::layout::fluid::{SphReductions, kind};
use meniscus_kernels::layout::{Pressure, REMOVED};

use super::inputs::{
    ACOUSTIC_DAMPING, CLOSED_KERNEL_SUM, FULL_EXPOSURE, IN_INLET_BUFFER, IN_OPEN_BUFFER, LOOSE_RELAXATION,
    MAX_OVERPACKING, PassInputs, SURFACE_KERNEL_SUM, SURFACE_LEVELS, VOLUME_TOLERANCE, bulk_weight, low_byte,
    relative_velocity,
};
use crate::neighbor::SphCluster;
use crate::sph::cpu::pair_loop::{Lanes, ParticleRecord, SphPair, SphPass, ThreadReductions, dot};

/// Evaluates dp/dt = −ρc² div v + δ h c ∇²(p − hydrostatic) at the middle of the drift, which makes the
/// scheme a leapfrog. The divergence is that of the transport velocity, which includes shifting: a shift
/// that the pressure did not respond to would change the fluid's volume.
pub(in crate::sph::cpu) struct Continuity<'a> {
    inputs: &'a PassInputs<'a>,
    /// Each is followed by the particle's kernel sum, which is negative in loose fluid.
    kicked_velocity: &'a [Vec4],
    /// The pressure rise in this step, per unit of the two sums and of the volume error.
    per_divergence: f32,
    per_diffusion: f32,
    per_volume_error: f32,
    compressibility: f32,
}

/// A particle's displacement in this step, and its state afterwards.
#[derive(Clone, Copy, Default)]
pub(in crate::sph::cpu) struct ParticleUpdate {
    pub displacement: [f32; 3],
    pub kind: u32,
    pub velocity: [f32; 3],
    pub pressure: Pressure,
}

impl<'a> Continuity<'a> {
    pub(in crate::sph::cpu) fn new(inputs: &'a PassInputs<'a>, kicked_velocity: &'a [Vec4]) -> Self {
        let params = inputs.params;
        let dt = params.advection * params.dt;
        let scale = params.gradient_norm / params.support_radius * dt;
        Self {
            inputs,
            kicked_velocity,
            per_divergence: -params.bulk_modulus * scale,
            per_diffusion: 2.0 * params.diffusivity * scale / params.support_radius,
            per_volume_error: params.bulk_modulus * (params.volume_relaxation * dt),
            compressibility: params.bulk_modulus.recip(),
        }
    }

    /// The relative error of a particle's volume. It would accumulate, so it is slowly turned into pressure.
    /// Near a free surface, only a kernel sum above 1 is certainly an error.
    #[inline(always)]
    fn volume_error(&self, kind: u32, kernel_sum: f32, pressure: f32) -> f32 {
        let params = self.inputs.params;
        let compression = pressure * self.compressibility;
        if params.has_free_surface == 0 {
            return kernel_sum - 1.0 - compression;
        }
        (kernel_sum - 1.0 - VOLUME_TOLERANCE).max(0.0)
            + bulk_weight(kind) * (kernel_sum - 1.0 + VOLUME_TOLERANCE - compression.min(0.0)).min(0.0)
    }

    #[inline(always)]
    fn new_pressure(&self, index: usize, shift: Vec3A, [divergence, diffusion]: [f32; 2]) -> Pressure {
        let params = self.inputs.params;
        let kind = self.inputs.kind(index);
        let signed_sum = self.kicked_velocity[index].w;
        let kernel_sum = signed_sum.abs();
        let old = self.inputs.pressures[index];
        let rise = self.per_divergence * divergence;
        let mut change = rise + self.per_diffusion * diffusion;
        let mut pressure = old.value - old.damping;
        if signed_sum == IN_OPEN_BUFFER && pressure + change < 0.0 {
            return Pressure::new(0.0);
        }
        if signed_sum > IN_INLET_BUFFER {
            if params.has_free_surface == 1
                && kernel_sum < SURFACE_KERNEL_SUM
                && kind::surface_level(kind) == kind::CAVITATING
            {
                // A cavity has no pressure until it has closed.
                return Pressure::new(params.cavitation_pressure);
            }
            // A shifted particle takes on the hydrostatic pressure of its new position.
            pressure += params.density * shift.dot(params.effective_gravity.into());
            change += self.per_volume_error * self.volume_error(kind, kernel_sum, pressure);
            // Loose fluid bears no load, and so it packs until it has its true volume.
            if signed_sum < 0.0 && params.has_free_surface == 1 {
                change -=
                    (LOOSE_RELAXATION * self.per_volume_error * (1.0 - kernel_sum)).min(pressure.max(0.0));
            }
            // Overpacking raises the pressure at once, except during packing, which removes it.
            let overpacking = kernel_sum - 1.0 - VOLUME_TOLERANCE - MAX_OVERPACKING;
            if overpacking > 0.0 && params.advection > 0.0 {
                pressure = pressure.max(0.5 * params.bulk_modulus * overpacking);
            }
        }
        let cap = params.density * params.speed_cap * params.speed_cap;
        let limited = |pressure: f32| pressure.clamp(params.cavitation_pressure.max(-cap), cap);
        let elastic = limited(pressure + change);
        let value = limited(elastic + old.damping + ACOUSTIC_DAMPING * (rise - old.damping));
        Pressure { value, damping: value - elastic }
    }
}

/// `is_cavitating` counts only in the bulk.
#[inline(always)]
fn surface_level(exposure: f32, kernel_sum: f32, is_cavitating: bool) -> u32 {
    match kind::IN_BULK + (exposure * (SURFACE_LEVELS / FULL_EXPOSURE) + 0.5) as u32 {
        kind::IN_BULK if is_cavitating => kind::CAVITATING,
        level @ ..kind::AT_SURFACE => level,
        _ => (kind::AT_SURFACE + ((1.0 - kernel_sum).min(1.0) * 100.0) as u32).min(kind::MAX_SURFACE_LEVEL),
    }
}

impl SphPass<3> for Continuity<'_> {
    type First = ParticleUpdate;
    type Second = ();
    type Own<S: Simd> = Lanes<S>;
    const FINISHES_ALL: bool = false;

    fn wants(&self, cluster: &SphCluster) -> bool {
        !cluster.is_passive
    }

    #[inline(always)]
    fn add<S: Simd>(&self, own: &Lanes<S>, pair: &SphPair<S>, sums: &mut [f32x8<S>; 3]) {
        let [divergence, diffusion, exposure] = sums;
        // A boundary particle has a negative volume, and takes no part in diffusion.
        let signed = pair.other.word * pair.t3;
        *divergence = signed.abs().mul_add(dot(relative_velocity(own, pair), pair.d), *divergence);
        *diffusion = signed.max(0.0).mul_add(pair.other.scalar - own.scalar, *diffusion);
        *exposure = pair.t.mul_add(low_byte(pair.other.word), *exposure);
    }

    #[inline(always)]
    fn finish(
        &self,
        index: usize,
        own: &ParticleRecord,
        [divergence, diffusion, exposure]: [f32; 3],
        reductions: &mut ThreadReductions,
    ) -> (ParticleUpdate, ()) {
        let params = self.inputs.params;
        let mut kind = self.inputs.kind(index);
        if !is_fluid(kind) {
            return (ParticleUpdate { kind, ..ParticleUpdate::default() }, ());
        }
        let mut velocity = Vec3A::from_vec4(self.kicked_velocity[index]);
        let in_inlet_buffer = self.kicked_velocity[index].w <= IN_INLET_BUFFER;
        let kernel_sum = if in_inlet_buffer { 0.0 } else { self.kicked_velocity[index].w.abs() };
        let mut displacement = Vec3A::from_vec4(own.payload) * params.dt;
        let pressure = self.new_pressure(
            index,
            displacement - velocity * (params.advection * params.dt),
            [divergence, diffusion],
        );
        let is_cavitating = pressure.value < 0.5 * params.cavitation_pressure
            || (kind::surface_level(kind) == kind::CAVITATING
                && !in_inlet_buffer
                && kernel_sum < CLOSED_KERNEL_SUM);
        kind = kind::with_surface_level(kind, surface_level(exposure, kernel_sum, is_cavitating));

        let world_position = self.inputs.world_position(index, own.position) - displacement / 2.0;
        let objects = &self.inputs.objects;
        let emerged = if in_inlet_buffer {
            objects.emerge(params.spacing, world_position, &mut displacement)
        } else {
            None
        };
        let has_left = match emerged {
            Some(share) => {
                kind = kind::emerging(kind, share);
                share < kind::LEAST_EMERGED
            }
            None => objects.prevent_penetration(
                &self.inputs.sides,
                in_inlet_buffer,
                params.clearance,
                world_position,
                &mut displacement,
                &mut velocity,
            ),
        };
        if has_left {
            reductions.step.removed += 1;
            reductions.step.removed_volume +=
                (volume(kind) / SphReductions::VOLUME_UNIT).round_ties_even() as i64;
            kind = REMOVED;
        }
        (ParticleUpdate { displacement: displacement.into(), kind, velocity: velocity.into(), pressure }, ())
    }
}
