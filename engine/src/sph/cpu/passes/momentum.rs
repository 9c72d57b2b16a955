//! The momentum equation (pressure gradient, viscosity and gravity), and particle shifting.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::Vec3A;
use meniscus_kernels::layout::fluid::kind::{is_fluid, volume};
use meniscus_kernels::layout::fluid::{SphReductions, kind};

use super::inputs::{
    ANTI_PAIRING, DEFICIT_AT_SURFACE, FULL_EXPOSURE, IN_INLET_BUFFER, KERNEL_SUM_UNIT, MAX_KERNEL_SUM,
    PassInputs, SIGN, kernel_deficit, ramp, relative_velocity, volumes,
};
use crate::neighbor::SphCluster;
use crate::sph::cpu::pair_loop::{Lanes, ParticleRecord, SphPair, SphPass, add_scaled, dot};

/// Where each sum starts in the array of sums. A vector takes three places.
mod sum {
    /// Pressure and viscous forces.
    pub const FORCE: usize = 0;
    /// Σ V t³ d, with close pairs weighted more.
    pub const CONCENTRATION_GRADIENT: usize = 3;
    /// Along the gradient of the kernel deficit: the free surface's normal, not normalized.
    pub const NORMAL: usize = 6;
    /// Σ V W.
    pub const KERNEL: usize = 9;
    /// Σ V t³ (Δv · d)².
    pub const STRAIN2: usize = 10;
    /// How near the free surface is; see `FULL_EXPOSURE`.
    pub const EXPOSURE: usize = 11;
    /// Σ V t³ over the boundary neighbors.
    pub const BOUNDARY_WEIGHT: usize = 12;
}

/// The pair forces, shared by the fluid and the loads on solids. Both read the records that
/// [`super::boundary_values::BoundaryValues`] writes.
pub(in crate::sph::cpu) struct MomentumTerms<'a> {
    pub(super) inputs: &'a PassInputs<'a>,
    /// The coefficients of Monaghan's and Morris's viscosity, scaled to the units of the pressure term.
    viscosity: [f32; 2],
}

impl<'a> MomentumTerms<'a> {
    pub(in crate::sph::cpu) fn new(inputs: &'a PassInputs<'a>) -> Self {
        let params = inputs.params;
        let viscosities =
            [(inputs.cell_grid.dimensions + 2) as f32 * params.monaghan_viscosity, params.morris_viscosity];
        Self {
            inputs,
            viscosity: viscosities.map(|viscosity| -2.0 * viscosity * params.density / params.support_radius),
        }
    }

    /// Adds one neighbor's pressure and viscous force to the first three sums. Returns the neighbor's V t³,
    /// and the relative velocity dotted with d.
    #[inline(always)]
    pub(super) fn add<S: Simd, const MORRIS: bool>(
        [monaghan, morris]: [f32x8<S>; 2],
        own: &Lanes<S>,
        pair: &SphPair<S>,
        sums: &mut [f32x8<S>],
    ) -> [f32x8<S>; 2] {
        let signed = volumes(pair.other.word) * pair.t3;
        let dv = relative_velocity(own, pair);
        let weight = signed.abs();
        let viscous = signed.max(0.0);
        // The approximate reciprocal has 12 bits. That is enough for viscosity, and is symmetric in the pair.
        let divergence = dot(dv, pair.d);
        let drag = viscous * monaghan * pair.r2.approximate_recip();
        add_scaled(sums, pair.d, divergence.mul_add(drag, (pair.other.scalar + own.scalar) * weight));
        if MORRIS {
            add_scaled(sums, dv, viscous * morris);
        }
        [weight, divergence]
    }

    #[inline(always)]
    pub(super) fn viscosity<S: Simd>(&self, simd: S) -> [f32x8<S>; 2] {
        [f32x8::splat(simd, self.viscosity[0]), f32x8::splat(simd, self.viscosity[1])]
    }

    #[inline(always)]
    pub(super) fn acceleration(&self, sums: &[f32]) -> Vec3A {
        let params = self.inputs.params;
        Vec3A::from_slice(sums) * (params.gradient_norm / (params.support_radius * params.density))
    }
}

/// Kicks the fluid's velocities. With `SHIFTS`, also computes the shift that keeps particles evenly spread.
pub(in crate::sph::cpu) struct MomentumPass<'a, const SHIFTS: bool>(pub MomentumTerms<'a>);

impl<const SHIFTS: bool> SphPass<13> for MomentumPass<'_, SHIFTS> {
    /// The record for the continuity pass, and the kicked velocity.
    type First = ParticleRecord;
    type Second = Vec3A;

    fn wants(&self, cluster: &SphCluster) -> bool {
        !cluster.is_passive
    }

    #[inline(always)]
    fn add<S: Simd>(&self, own: &Lanes<S>, pair: &SphPair<S>, sums: &mut [f32x8<S>; 13]) {
        // Morris's viscosity is used only in a full box, where particles always shift.
        let [weight, divergence] = MomentumTerms::add::<S, SHIFTS>(
            self.0.viscosity(pair.t.simd),
            own,
            pair,
            &mut sums[sum::FORCE..],
        );
        sums[sum::KERNEL] = (weight * pair.t).mul_add(pair.t.mul_add(-4.0, 5.0), sums[sum::KERNEL]);
        if !SHIFTS {
            return;
        }
        add_scaled(
            &mut sums[sum::CONCENTRATION_GRADIENT..],
            pair.d,
            (weight * pair.t3).mul_add(pair.t3 * ANTI_PAIRING, weight),
        );
        sums[sum::STRAIN2] = (weight * divergence).mul_add(divergence, sums[sum::STRAIN2]);
        let deficit = kernel_deficit(pair.other.word);
        let is_boundary = pair.other.word[0].to_bits() & kind::BOUNDARY != 0;
        let among_fluid = weight * f32::from(!is_boundary);
        add_scaled(&mut sums[sum::NORMAL..], pair.d, among_fluid * (kernel_deficit(own.word) - deficit));
        sums[sum::BOUNDARY_WEIGHT] += weight - among_fluid;
        sums[sum::EXPOSURE] = pair.t.mul_add((deficit - DEFICIT_AT_SURFACE).max(0.0), sums[sum::EXPOSURE]);
    }

    #[inline(always)]
    fn finish(
        &self,
        index: usize,
        own: &ParticleRecord,
        sums: [f32; 13],
        reductions: &mut SphReductions,
    ) -> (ParticleRecord, Vec3A) {
        let inputs = self.0.inputs;
        let stored = own.payload;
        let params = inputs.params;
        let kind = stored.w.to_bits();
        let midpoint = |transport: Vec3A, packed_sum: u32| {
            inputs.midpoint_record(index, own.position, transport, kind & kind::VOLUME | packed_sum)
        };
        if !is_fluid(kind) {
            let still = ParticleRecord {
                payload: Vec3A::ZERO.extend(f32::from_bits(kind & kind::VOLUME | SIGN)),
                ..*own
            };
            if inputs.objects.tools.is_empty() {
                return (still, Vec3A::ZERO);
            }
            return (
                midpoint(inputs.objects.inflow_at(inputs.world_position(index, own.position)), SIGN),
                Vec3A::ZERO,
            );
        }
        let acceleration = self.0.acceleration(&sums[sum::FORCE..]) + Vec3A::from(params.gravity);
        let mut velocity = Vec3A::from_vec4(stored) + acceleration * params.kick_dt;
        let before_tools = velocity;
        let in_inlet_buffer = !inputs.objects.tools.is_empty()
            && inputs.objects.apply_tools(
                inputs.world_position(index, own.position),
                params.kick_dt,
                &mut velocity,
            );
        if !in_inlet_buffer && velocity != before_tools {
            let work = (velocity - before_tools).dot(velocity + Vec3A::from_vec4(stored));
            reductions.work = reductions
                .work
                .wrapping_add((work * volume(kind) * params.work_scale).round_ties_even() as i64);
        }
        velocity = velocity.clamp_length_max(params.speed_cap);
        if !(velocity.length_squared() <= params.speed_limit2 && own.scalar.abs() <= params.pressure_limit) {
            reductions.unstable_id = reductions.unstable_id.min(inputs.columns.velocities[index].id);
        }
        reductions.max_speed2 = reductions.max_speed2.max(velocity.length_squared());
        if in_inlet_buffer {
            return (midpoint(velocity, IN_INLET_BUFFER), velocity);
        }
        reductions.max_acceleration2 = reductions.max_acceleration2.max(acceleration.length_squared());

        let kernel_sum = sums[sum::KERNEL] * params.kernel_norm;
        let concentration_gradient =
            Vec3A::from_slice(&sums[sum::CONCENTRATION_GRADIENT..]) * params.gradient_norm;
        let packed_sum = ((kernel_sum / KERNEL_SUM_UNIT + 0.5) as u32).min(MAX_KERNEL_SUM);
        if !SHIFTS {
            return (midpoint(velocity * params.advection, packed_sum), velocity);
        }
        let shift_length =
            params.shift_gain * (params.gradient_norm * sums[sum::STRAIN2]).sqrt() + params.shift_floor;
        let surface = (sums[sum::EXPOSURE] / FULL_EXPOSURE).min(1.0);
        let mut shift = concentration_gradient * (shift_length.min(params.shift_ceiling) * (1.0 - surface));
        // The concentration gradient is large near a free surface, and at the waterline on a wall, without
        // the particles being uneven. So there they do not shift, except along the surface if there is
        // surface tension and no wall is near.
        if surface > 0.0 && sums[sum::BOUNDARY_WEIGHT] == 0.0 {
            let normal = Vec3A::from_slice(&sums[sum::NORMAL..]).normalize_or_zero();
            shift += (concentration_gradient - normal * concentration_gradient.dot(normal))
                * (surface * params.surface_shift * ramp(kernel_sum, 0.55, 0.7));
        }
        let transport = velocity * params.advection + shift.clamp_length_max(params.max_shift) / params.dt;
        (midpoint(transport, packed_sum), velocity)
    }
}
