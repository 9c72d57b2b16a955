//! The momentum equation (pressure gradient, viscosity and gravity), and particle shifting.
//!
//! The usual pressure sum, Σ V (pᵢ + pⱼ) ∇W, gives a force even at a uniform pressure, which holds each
//! particle in its place like a grain of sand. So in the bulk, a hydrostatic *reference pressure* is taken
//! out of the sum and its exact gradient put back, and shifting keeps the particles evenly spread instead.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::{Vec3A, Vec4};
use meniscus_kernels::layout::fluid::kind::{is_fluid, volume};
use meniscus_kernels::layout::fluid::{SphObject, SphReductions, kind};

use super::inputs::{
    ANTI_PAIRING, DEFICIT_NOISE, DEFICIT_PER_GRADIENT, IN_INLET_BUFFER, IN_OPEN_BUFFER, LOOSE_DEFICIT,
    MARKER_SCALE, MAX_SHIFTED_GRADIENT, NARROW, OPEN_BUFFER_GRADIENT, PACKING_KERNEL_SUM, PassInputs,
    REFERENCE_SLOPE, SEALED_KERNEL_SUM, SIGN, SURFACE_GRADIENT, SURFACE_KERNEL_SUM, accumulate, bulk_weight,
    low_byte, ramp, relative_velocity, surface_weight, volumes,
};
use crate::neighbor::SphCluster;
use crate::sph::boundaries::objects::minimum_image;
use crate::sph::cpu::pair_loop::{
    FromLanes, Lanes, ParticleRecord, SphPair, SphPass, ThreadReductions, Vector, add_scaled, dot,
};

/// Where each sum starts in the array of sums. A vector takes three places.
mod sum {
    /// Pressure and viscous forces.
    pub const FORCE: usize = 0;
    /// Σ V t³ d, with close pairs weighted more, over `ANTI_PAIRING`.
    pub const CONCENTRATION_GRADIENT: usize = 3;
    /// Along the gradient of the kernel deficit: the free surface's normal, not normalized.
    pub const NORMAL: usize = 6;
    /// Σ V W.
    pub const KERNEL: usize = 9;
    /// Σ V t³ (Δv · d)².
    pub const STRAIN2: usize = 10;
}

/// What the fluid's forces and the loads on solids share. Both read the records that
/// [`super::boundary_values::BoundaryValues`] writes.
pub(in crate::sph::cpu) struct MomentumTerms<'a> {
    pub(super) inputs: &'a PassInputs<'a>,
    /// The coefficients of Monaghan's and Morris's viscosity, scaled to the units of the pressure term.
    monaghan: f32,
    morris: f32,
    /// The change of the hydrostatic pressure over one support radius along each axis.
    hydrostatic_gradient: Vec3A,
    /// Below a pressure of one head, the reference pressure has only part of that gradient. Fluid in free
    /// fall has no pressure, and no gradient.
    inverse_head: f32,
    /// From a sum of forces to an acceleration.
    force_scale: f32,
}

/// One neighbor's part in the forces.
pub(super) struct PairTerms<S: Simd> {
    /// V t³.
    pub weight: f32x8<S>,
    /// Δv · d.
    pub divergence: f32x8<S>,
    /// Monaghan's viscous force is d times this.
    pub radial_drag: f32x8<S>,
    /// Morris's viscous force is Δv times this.
    pub drag: f32x8<S>,
    pub relative_velocity: Vector<S>,
    /// The hydrostatic pressure at the particle minus that at the neighbor.
    pub hydrostatic: f32x8<S>,
}

impl<'a> MomentumTerms<'a> {
    pub(in crate::sph::cpu) fn new(inputs: &'a PassInputs<'a>) -> Self {
        let params = inputs.params;
        let scale = -2.0 * params.density / params.support_radius;
        Self {
            inputs,
            monaghan: (inputs.cell_grid.dimensions + 2) as f32 * params.monaghan_viscosity * scale,
            morris: params.morris_viscosity * scale,
            inverse_head: params.head.max(1e-20).recip(),
            force_scale: params.gradient_norm / (params.support_radius * params.density),
            hydrostatic_gradient: Vec3A::from(params.effective_gravity)
                * (params.density * params.support_radius),
        }
    }

    #[inline(always)]
    pub(super) fn of_pair<S: Simd>(&self, own: &Lanes<S>, pair: &SphPair<S>) -> PairTerms<S> {
        let signed = volumes(pair.other.word) * pair.t3;
        let relative_velocity = relative_velocity(own, pair);
        let viscous = signed.max(0.0);
        let divergence = dot(relative_velocity, pair.d);
        let gradient = self.hydrostatic_gradient.to_array().map(|part| f32x8::splat(pair.t.simd, part));
        PairTerms {
            weight: signed.abs(),
            divergence,
            // The approximate reciprocal has 12 bits: enough for viscosity, and symmetric in the pair.
            radial_drag: divergence * (viscous * self.monaghan * pair.r2.approximate_recip()),
            drag: viscous * self.morris,
            relative_velocity,
            hydrostatic: dot(gradient, pair.d),
        }
    }

    /// A thin solid has fluid of different pressures on its two sides. So for each fluid particle it has that
    /// particle's own `pressure`, extrapolated hydrostatically, and holds suction as any wall does.
    #[inline(always)]
    pub(super) fn mirrored<S: Simd>(&self, pressure: f32x8<S>, bulk: f32x8<S>) -> f32x8<S> {
        pressure.max(bulk * pressure - self.inputs.params.capillary_suction)
    }

    #[inline(always)]
    pub(super) fn acceleration(&self, sum: Vec3A) -> Vec3A {
        sum * self.force_scale
    }
}

/// Kicks the fluid's velocities, and computes the shift that keeps particles evenly spread. Without
/// `ALL_TERMS`, it leaves out Morris's viscosity and shifting along the free surface. Without `THIN`, it
/// leaves out what thin solids need.
pub(in crate::sph::cpu) struct MomentumPass<'a, const ALL_TERMS: bool, const THIN: bool>(
    pub MomentumTerms<'a>,
);

/// A cluster's particles, with their reference pressure.
pub(in crate::sph::cpu) struct MomentumLanes<S: Simd> {
    lanes: Lanes<S>,
    bulk: f32x8<S>,
    /// The pressure minus twice the reference pressure.
    reduced_pressure: f32x8<S>,
    /// The change of the reference pressure over one support radius along each axis.
    reference_gradient: Vector<S>,
}

impl<S: Simd, const ALL_TERMS: bool, const THIN: bool> FromLanes<S, MomentumPass<'_, ALL_TERMS, THIN>>
    for MomentumLanes<S>
{
    /// Just under the surface the reference pressure stays below the particle's own, or still water would
    /// convect there.
    #[inline(always)]
    fn new(MomentumPass(terms): &MomentumPass<ALL_TERMS, THIN>, lanes: Lanes<S>) -> Self {
        let params = terms.inputs.params;
        let pressure = lanes.scalar;
        let bulk = 1.0 - surface_weight(lanes.word);
        let threshold = params.head * params.has_free_surface as f32;
        let reference = ((pressure - threshold) * REFERENCE_SLOPE).max(0.0).min(pressure);
        let share = bulk * (pressure.abs() * terms.inverse_head).min(1.0);
        let gradient = terms.hydrostatic_gradient;
        Self {
            lanes,
            bulk,
            reduced_pressure: pressure - bulk * reference * 2.0,
            reference_gradient: [share * gradient.x, share * gradient.y, share * gradient.z],
        }
    }
}

#[inline(always)]
fn marker_byte(marker: f32) -> u32 {
    ((MARKER_SCALE * marker + 0.5) as u8).into()
}

/// The kernel deficit above the noise, from a fluid particle's `kind`.
#[inline(always)]
fn kernel_deficit<S: Simd>(word: f32x8<S>) -> f32x8<S> {
    (low_byte(word) - (4 * (kind::AT_SURFACE + DEFICIT_NOISE)) as f32).max(0.0)
}

impl<const ALL_TERMS: bool, const THIN: bool> MomentumPass<'_, ALL_TERMS, THIN> {
    /// Adds a particle in an inlet's buffer to the sums from which new particles get their pressure.
    fn add_to_buffer(
        &self,
        tool: usize,
        index: usize,
        own: &ParticleRecord,
        reductions: &mut ThreadReductions,
    ) {
        let inputs = self.0.inputs;
        let params = inputs.params;
        let buffer = &inputs.objects.tools[tool];
        let Some(sums) = reductions.step.inlets.get_mut(buffer.inlet as usize) else { return };
        let arm = inputs.world_position(index, own.position) - Vec3A::from(buffer.center);
        let hydrostatic =
            params.density * minimum_image(arm, inputs.objects.period).dot(params.effective_gravity.into());
        let weight = volume(own.payload.w.to_bits()) * SphReductions::MEAN_SCALE;
        accumulate(&mut sums.volume, weight);
        accumulate(&mut sums.pressure, weight * (own.scalar - hydrostatic) / params.bulk_modulus);
    }
}

impl<const ALL_TERMS: bool, const THIN: bool> SphPass<11> for MomentumPass<'_, ALL_TERMS, THIN> {
    /// The record for the continuity pass; and the kicked velocity, followed by the kernel sum.
    type First = ParticleRecord;
    type Second = Vec4;
    type Own<S: Simd> = MomentumLanes<S>;

    fn wants(&self, cluster: &SphCluster) -> bool {
        !cluster.is_passive
    }

    #[inline(always)]
    fn add<S: Simd>(&self, own: &MomentumLanes<S>, pair: &SphPair<S>, sums: &mut [f32x8<S>; 11]) {
        let terms = self.0.of_pair(&own.lanes, pair);
        let PairTerms { weight, divergence, .. } = terms;
        let is_boundary = pair.other.word[0].to_bits() & kind::BOUNDARY != 0;
        let mut pressure = pair.other.scalar;
        if THIN && is_boundary && self.0.inputs.params.has_thin_solids == 1 {
            pressure = self.0.mirrored(own.lanes.scalar - terms.hydrostatic, own.bulk);
        }
        pressure += own.reduced_pressure;
        for axis in 0..3 {
            pressure = own.reference_gradient[axis].mul_add(pair.d[axis], pressure);
        }
        add_scaled(&mut sums[sum::FORCE..], pair.d, pressure.mul_add(weight, terms.radial_drag));
        sums[sum::KERNEL] = (weight * pair.t).mul_add(pair.t.mul_add(-4.0, 5.0), sums[sum::KERNEL]);
        add_scaled(
            &mut sums[sum::CONCENTRATION_GRADIENT..],
            pair.d,
            weight * pair.t3.mul_add(pair.t3, 1.0 / ANTI_PAIRING),
        );
        sums[sum::STRAIN2] = (weight * divergence).mul_add(divergence, sums[sum::STRAIN2]);
        if !ALL_TERMS {
            return;
        }
        add_scaled(&mut sums[sum::FORCE..], terms.relative_velocity, terms.drag);
        let among_fluid = weight * f32::from(!is_boundary);
        let deficit_change = kernel_deficit(own.lanes.word) - kernel_deficit(pair.other.word);
        add_scaled(&mut sums[sum::NORMAL..], pair.d, among_fluid * deficit_change);
    }

    #[inline(always)]
    fn finish(
        &self,
        index: usize,
        own: &ParticleRecord,
        sums: [f32; 11],
        reductions: &mut ThreadReductions,
    ) -> (ParticleRecord, Vec4) {
        let inputs = self.0.inputs;
        let stored = own.payload;
        let params = inputs.params;
        let kind = stored.w.to_bits();
        let midpoint = |transport: Vec3A, bits: u32| {
            inputs.midpoint_record(index, own.position, transport, kind & kind::VOLUME | bits)
        };
        if !is_fluid(kind) {
            let still = ParticleRecord {
                payload: Vec3A::ZERO.extend(f32::from_bits(kind & (kind::VOLUME | NARROW) | SIGN)),
                ..*own
            };
            if inputs.objects.tools.is_empty() {
                return (still, Vec4::ZERO);
            }
            return (
                midpoint(
                    inputs.objects.inflow_at(inputs.world_position(index, own.position)),
                    kind & NARROW | SIGN,
                ),
                Vec4::ZERO,
            );
        }
        let bulk = bulk_weight(kind);
        let hydrostatic_share = bulk * (own.scalar.abs() * self.0.inverse_head).min(1.0);
        let mut acceleration = self.0.acceleration(Vec3A::from_slice(&sums[sum::FORCE..]))
            + (Vec3A::from(params.gravity) - Vec3A::from(params.effective_gravity) * hydrostatic_share);
        if params.object_flags & SphObject::DRAGS != 0 {
            acceleration += inputs
                .objects
                .rope_reaction(params.support_radius, inputs.world_position(index, own.position));
        }
        let mut velocity = Vec3A::from_vec4(stored) + acceleration * params.kick_dt;
        let before_tools = velocity;
        let buffer = match inputs.objects.tools {
            [] => None,
            _ => inputs.objects.apply_tools(
                inputs.world_position(index, own.position),
                params.kick_dt,
                &mut velocity,
            ),
        };
        if buffer.is_none() && velocity != before_tools {
            let work = (velocity - before_tools).dot(velocity + Vec3A::from_vec4(stored));
            accumulate(&mut reductions.step.work, work * volume(kind) * params.work_scale);
        }
        velocity = velocity.clamp_length_max(params.speed_cap);
        if !(velocity.length_squared() <= params.speed_limit2 && own.scalar.abs() <= params.pressure_limit) {
            reductions.step.unstable_id =
                reductions.step.unstable_id.min(inputs.columns.velocities[index].id);
        }
        reductions.step.max_speed2 = reductions.step.max_speed2.max(velocity.length_squared());
        let kernel_sum = sums[sum::KERNEL] * params.kernel_norm;
        let concentration_gradient =
            Vec3A::from_slice(&sums[sum::CONCENTRATION_GRADIENT..]) * (params.gradient_norm * ANTI_PAIRING);
        let steepness = concentration_gradient.length();
        if let Some(tool) = buffer {
            self.add_to_buffer(tool, index, own, reductions);
            let is_open = (kernel_sum < PACKING_KERNEL_SUM || steepness > OPEN_BUFFER_GRADIENT)
                && inputs.objects.tools[tool].inflow_speed > 0.0
                && params.has_air == 1;
            let marker = if is_open { 5.0 * (SURFACE_KERNEL_SUM - kernel_sum) } else { 0.0 };
            return (
                midpoint(velocity, marker_byte(marker)),
                velocity.extend(if is_open { IN_OPEN_BUFFER } else { IN_INLET_BUFFER }),
            );
        }
        reductions.step.max_acceleration2 =
            reductions.step.max_acceleration2.max(acceleration.length_squared());

        let relative_speed = (params.gradient_norm * sums[sum::STRAIN2]).sqrt();
        let shift_length =
            params.shift_gain * relative_speed * (MAX_SHIFTED_GRADIENT / steepness.max(MAX_SHIFTED_GRADIENT))
                + params.shift_floor;
        let mut shift = concentration_gradient * (shift_length.min(params.shift_ceiling) * bulk);
        // The concentration gradient is large near a free surface without the particles being uneven. So
        // there they do not shift, except along the surface if there is surface tension.
        if ALL_TERMS && bulk < 1.0 {
            let normal = Vec3A::from_slice(&sums[sum::NORMAL..]).normalize_or_zero();
            shift += concentration_gradient.reject_from_normalized(normal)
                * ((1.0 - bulk) * params.surface_shift * ramp(kernel_sum, 0.55, 0.7));
        }
        let transport = velocity * params.advection + shift.clamp_length_max(params.max_shift) / params.dt;
        // No air can get into a vapor cavity, so its wall is no free surface.
        let marker = if params.has_air == 0 || kind::surface_level(kind) == kind::CAVITATING {
            0.0
        } else if params.advection == 0.0 {
            5.0 * (PACKING_KERNEL_SUM - kernel_sum)
        } else if kind::surface_level(kind) == kind::IN_BULK {
            5.0 * (SEALED_KERNEL_SUM - kernel_sum)
        } else {
            (5.0 * (SURFACE_KERNEL_SUM - kernel_sum)).max(steepness - SURFACE_GRADIENT)
        };
        let is_loose = 1.0 - kernel_sum > LOOSE_DEFICIT + DEFICIT_PER_GRADIENT * steepness;
        let signed_sum = if is_loose { -kernel_sum } else { kernel_sum };
        (midpoint(transport, marker_byte(marker)), velocity.extend(signed_sum))
    }
}
