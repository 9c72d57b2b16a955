//! The continuity equation with density diffusion, and the position update of each fluid particle.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::Vec3A;
use meniscus_kernels::layout::REMOVED;
use meniscus_kernels::layout::fluid::kind::{is_fluid, volume};
use meniscus_kernels::layout::fluid::{SphParams, SphReductions, kind};

use super::inputs::{IN_INLET_BUFFER, KERNEL_SUM_UNIT, MAX_OVERPACKING, PassInputs, relative_velocity};
use crate::neighbor::SphCluster;
use crate::sph::cpu::pair_loop::{Lanes, ParticleRecord, SphPair, SphPass, dot};

/// Evaluates dp/dt = −ρc² div v + δ h c ∇²(p − hydrostatic) at the middle of the drift, which makes the
/// scheme a leapfrog. The divergence is that of the transport velocity, which includes shifting: a shift
/// that the pressure did not respond to would change the fluid's volume.
pub(in crate::sph::cpu) struct Continuity<'a> {
    pub inputs: &'a PassInputs<'a>,
    pub kicked_velocity: &'a [Vec3A],
}

/// A particle's displacement in this step, and its state afterwards.
#[derive(Clone, Copy, Default)]
pub(in crate::sph::cpu) struct ParticleUpdate {
    pub displacement: [f32; 3],
    pub kind: u32,
    pub velocity: [f32; 3],
    pub pressure: f32,
}

impl SphPass<2> for Continuity<'_> {
    type First = ParticleUpdate;
    type Second = ();
    const FINISHES_ALL: bool = false;

    fn wants(&self, cluster: &SphCluster) -> bool {
        !cluster.is_passive
    }

    #[inline(always)]
    fn add<S: Simd>(&self, own: &Lanes<S>, pair: &SphPair<S>, sums: &mut [f32x8<S>; 2]) {
        let [divergence, diffusion] = sums;
        // A boundary particle has a negative volume, and takes no part in diffusion.
        let signed = pair.other.word * pair.t3;
        *divergence = signed.abs().mul_add(dot(relative_velocity(own, pair), pair.d), *divergence);
        *diffusion = signed.max(0.0).mul_add(pair.other.scalar - own.scalar, *diffusion);
    }

    #[inline(always)]
    fn finish(
        &self,
        index: usize,
        own: &ParticleRecord,
        sums: [f32; 2],
        reductions: &mut SphReductions,
    ) -> (ParticleUpdate, ()) {
        let params = self.inputs.params;
        let mut kind = self.inputs.kind(index);
        let [divergence, diffusion] = sums;
        if !is_fluid(kind) {
            return (ParticleUpdate { kind, ..ParticleUpdate::default() }, ());
        }
        let transport = own.payload;
        let mut velocity = self.kicked_velocity[index];
        let packed_sum = transport.w.to_bits() & 0xff;
        let mut displacement = Vec3A::from_vec4(transport) * params.dt;
        let scale = params.gradient_norm / params.support_radius;
        let mut pressure = self.inputs.pressures[index];
        let kernel_sum = packed_sum as f32 * KERNEL_SUM_UNIT;
        let mut change = 2.0 * params.diffusivity * scale / params.support_radius * diffusion;
        if packed_sum != IN_INLET_BUFFER {
            // A shifted particle takes on the hydrostatic pressure of its new position.
            pressure += params.density
                * (displacement - velocity * (params.advection * params.dt))
                    .dot(params.effective_gravity.into());
            // Volume errors would accumulate, so they are slowly turned into pressure. Under a free surface
            // only a kernel sum above 1 is certainly an error. Overpacking raises the pressure at once.
            let excess = if params.has_free_surface == 1 {
                (kernel_sum - 1.0 - KERNEL_SUM_UNIT).max(0.0)
            } else {
                kernel_sum - 1.0 - pressure / params.bulk_modulus
                    + if params.speed_cap.is_finite() { SphParams::BACKGROUND_PRESSURE } else { 0.0 }
            };
            if kernel_sum - 1.0 - KERNEL_SUM_UNIT > MAX_OVERPACKING {
                pressure = pressure
                    .max(0.5 * params.bulk_modulus * (kernel_sum - 1.0 - KERNEL_SUM_UNIT - MAX_OVERPACKING));
            }
            change += params.bulk_modulus * (params.volume_relaxation * excess - scale * divergence);
            kind = kind & kind::VOLUME
                | if params.has_free_surface == 1 {
                    (((1.0 - kernel_sum) * 100.0) as u32).min(63) << 2
                } else {
                    0
                };
        } else {
            // No particle should shift into the gap behind an inlet's last layer, so mark it as a free
            // surface.
            kind |= 63 << 2;
        }
        let world_position = self.inputs.world_position(index, own.position) - displacement / 2.0;
        let objects = &self.inputs.objects;
        if objects.prevent_penetration(
            &self.inputs.sides,
            packed_sum == IN_INLET_BUFFER,
            params.clearance,
            world_position,
            &mut displacement,
            &mut velocity,
        ) {
            reductions.removed += 1;
            reductions.removed_volume += (volume(kind) / SphReductions::VOLUME_UNIT).round_ties_even() as i64;
            kind = REMOVED;
        }
        let cap = params.density * params.speed_cap * params.speed_cap;
        let pressure = (pressure + change * params.advection * params.dt).clamp(-cap, cap);
        (ParticleUpdate { displacement: displacement.into(), kind, velocity: velocity.into(), pressure }, ())
    }
}
