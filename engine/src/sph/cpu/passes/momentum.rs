//! The momentum equation (pressure gradient, viscosity and gravity), and particle shifting.

use super::*;

/// The pair forces, shared by the fluid and the loads on solids. Both read the records that
/// [`super::BoundaryValues`] writes.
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
        let (dv, slope, viscous) = (relative_velocity(own, pair), signed.abs(), signed.max(0.0));
        // The approximate reciprocal has 12 bits. That is enough for viscosity, and is symmetric in the pair.
        let (divergence, drag) = (dot(dv, pair.d), viscous * monaghan * pair.r2.approximate_recip());
        add_scaled(sums, pair.d, divergence.mul_add(drag, (pair.other.scalar + own.scalar) * slope));
        if MORRIS {
            add_scaled(sums, dv, viscous * morris);
        }
        [slope, divergence]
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
        let [slope, divergence] =
            MomentumTerms::add::<S, SHIFTS>(self.0.viscosity(pair.t.simd), own, pair, sums);
        sums[9] = (slope * pair.t).mul_add(pair.t.mul_add(-4.0, 5.0), sums[9]);
        if !SHIFTS {
            return;
        }
        add_scaled(&mut sums[3..], pair.d, (slope * pair.t3).mul_add(pair.t3 * ANTI_PAIRING, slope));
        sums[10] = (slope * divergence).mul_add(divergence, sums[10]);
        let (deficit, is_wall) =
            (kernel_deficit(pair.other.word), pair.other.word[0].to_bits() & kind::BOUNDARY != 0);
        let among_fluid = slope * f32::from(!is_wall);
        add_scaled(&mut sums[6..], pair.d, among_fluid * (kernel_deficit(own.word) - deficit));
        sums[12] += slope - among_fluid;
        sums[11] = pair.t.mul_add((deficit - DEFICIT_AT_SURFACE).max(0.0), sums[11]);
    }

    #[inline(always)]
    fn finish(
        &self,
        index: usize,
        own: &ParticleRecord,
        sums: [f32; 13],
        reductions: &mut SphReductions,
    ) -> (ParticleRecord, Vec3A) {
        let (inputs, seen, [.., kernel_sum, strain2, exposure, boundary_weight]) =
            (self.0.inputs, own.payload, sums);
        let (params, kind) = (inputs.params, seen.w.to_bits());
        let moving = |transport: Vec3A, mark: u32| {
            inputs.midpoint_record(index, own.position, transport, kind & kind::VOLUME | mark)
        };
        if !is_fluid(kind) {
            let still = ParticleRecord {
                payload: Vec3A::ZERO.extend(f32::from_bits(kind & kind::VOLUME | SIGN)),
                ..*own
            };
            if inputs.objects_near.tools.is_empty() {
                return (still, Vec3A::ZERO);
            }
            return (
                moving(inputs.objects_near.inflow_at(inputs.world_position(index, own.position)), SIGN),
                Vec3A::ZERO,
            );
        }
        let acceleration = self.0.acceleration(&sums) + Vec3A::from(params.gravity);
        let mut velocity = Vec3A::from_vec4(seen) + acceleration * params.kick_dt;
        let before_tools = velocity;
        let in_inlet_buffer = !inputs.objects_near.tools.is_empty()
            && inputs.objects_near.apply_tools(
                inputs.world_position(index, own.position),
                params.kick_dt,
                &mut velocity,
            );
        if !in_inlet_buffer && velocity != before_tools {
            let work = (velocity - before_tools).dot(velocity + Vec3A::from_vec4(seen));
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
            return (moving(velocity, IN_INLET_BUFFER), velocity);
        }
        reductions.max_acceleration2 = reductions.max_acceleration2.max(acceleration.length_squared());

        let (kernel_sum, concentration_gradient) =
            (kernel_sum * params.kernel_norm, Vec3A::from_slice(&sums[3..]) * params.gradient_norm);
        let mark = ((kernel_sum / KERNEL_SUM_UNIT + 0.5) as u32).min(MAX_KERNEL_SUM);
        if !SHIFTS {
            return (moving(velocity * params.advection, mark), velocity);
        }
        let shift_length = params.shift_gain * (params.gradient_norm * strain2).sqrt() + params.shift_floor;
        let surface = (exposure / FULL_EXPOSURE).min(1.0);
        let mut shift = concentration_gradient * (shift_length.min(params.shift_ceiling) * (1.0 - surface));
        // The concentration gradient is large near a free surface, and at the waterline on a wall, without the
        // particles being uneven. There they shift only tangentially, away from walls, under surface tension.
        if surface > 0.0 && boundary_weight == 0.0 {
            let normal = Vec3A::from_slice(&sums[6..]).normalize_or_zero();
            shift += (concentration_gradient - normal * concentration_gradient.dot(normal))
                * (surface * params.surface_shift * ramp(kernel_sum, 0.55, 0.7));
        }
        let transport = velocity * params.advection + shift.clamp_length_max(params.max_shift) / params.dt;
        (moving(transport, mark), velocity)
    }
}
