//! The force and torque of the fluid on each solid: the reaction to the forces of its boundary particles
//! on the fluid, plus the pressure of the fluid film in a free body's contacts.

use super::*;

pub(in crate::sph::cpu) struct SolidLoads<'a>(pub MomentumTerms<'a>);

impl SolidLoads<'_> {
    fn wants_load(&self, index: usize) -> bool {
        let (kind, obstacles) = (self.0.inputs.kind(index), self.0.inputs.objects_near.obstacles);
        !is_fluid(kind) && kind != REMOVED && obstacles[owner(kind)].flags & SphObject::WANTS_LOAD != 0
    }

    /// No particle fits in the gap between a body and a solid that it touches, but real water would seep in;
    /// without its pressure the body would stick. So the dry part of a face that looks at a nearby solid is
    /// given the body's contact pressure. Faces perpendicular to the gap form the rim of the contact, and
    /// their pressure is summed too, because the contact pressure relaxes towards it.
    fn contact_pressure_force(
        &self,
        index: usize,
        pressure: f32,
        wetted: Vec3A,
        loads: &mut [i64; 8],
    ) -> Vec3A {
        let inputs = self.0.inputs;
        let (params, objects_near, kind, (body, arm)) =
            (inputs.params, &inputs.objects_near, inputs.kind(index), inputs.owner_and_arm(index));
        let pressure_at = |arm: Vec3A| {
            (body.contact_pressure + params.density * arm.dot(params.effective_gravity.into()))
                .max(params.min_boundary_pressure)
        };
        let mut rim = to_world(body, inputs.boundary_site(index).wetted_gradient.into());
        let (mut dry, mut sum, mut is_near) = (rim - wetted, Vec3A::ZERO, false);
        for (k, other) in objects_near.obstacles.iter().enumerate() {
            if k == owner(kind) || other.role != SphObject::SOLID {
                continue;
            }
            let apart = Vec3A::from(body.center) + arm - Vec3A::from(other.center);
            let local = to_local(other, nearest_image(apart, objects_near.period));
            let gap = signed_distance(&other.shape, objects_near.distances, local);
            if gap < params.support_radius {
                let normal = to_world(
                    other,
                    outward_normal(&other.shape, objects_near.distances, local, params.clearance),
                );
                sum += normal * (2.0 * dry.dot(normal) * pressure_at(arm - normal * gap));
                (dry, rim) = (dry.reject_from_normalized(normal), rim.reject_from_normalized(normal));
                is_near = true;
            }
        }
        if is_near {
            let area = rim.length() * volume(kind) * SphReductions::RIM_SCALE;
            accumulate(&mut loads[6..], &[area, area * (pressure - pressure_at(arm)) / params.bulk_modulus]);
        }
        sum
    }

    #[inline(always)]
    fn add_load(&self, index: usize, pressure: f32, sums: [f32; 6], reductions: &mut SphReductions) {
        if !self.wants_load(index) {
            return;
        }
        let (params, kind) = (self.0.inputs.params, self.0.inputs.kind(index));
        let (loads, mut push) = (&mut reductions.loads[owner(kind)], Vec3A::from_slice(&sums));
        if self.0.inputs.objects_near.obstacles[owner(kind)].flags & SphObject::FREE_BODY != 0 {
            push += self.contact_pressure_force(index, pressure, Vec3A::from_slice(&sums[3..]), loads);
        }
        if push != Vec3A::ZERO {
            let force = self.0.acceleration(&push.to_array()) * (volume(kind) * params.load_scale);
            let torque = self.0.inputs.owner_and_arm(index).1.cross(force) / params.support_radius;
            accumulate(loads, [force.to_array(), torque.to_array()].as_flattened());
        }
    }
}

fn accumulate(sums: &mut [i64], parts: &[f32]) {
    for (sum, part) in sums.iter_mut().zip(parts) {
        *sum = sum.wrapping_add(part.round_ties_even() as i64);
    }
}

impl SphPass<6> for SolidLoads<'_> {
    type First = ();
    type Second = ();
    const FINISHES_ALL: bool = false;

    fn wants(&self, cluster: &SphCluster) -> bool {
        cluster.is_passive && cluster.members().iter().any(|&index| self.wants_load(index as usize))
    }

    #[inline(always)]
    fn add<S: Simd>(&self, own: &Lanes<S>, pair: &SphPair<S>, sums: &mut [f32x8<S>; 6]) {
        let (zero, is_no_slip) = (f32x8::splat(pair.t.simd, 0.0), own.word.simd_gt(0.0));
        let viscosity = self.0.viscosity(pair.t.simd).map(|viscosity| is_no_slip.select(viscosity, zero));
        let [slope, _] = MomentumTerms::add::<S, true>(viscosity, own, pair, sums);
        add_scaled(&mut sums[3..], pair.d, slope);
    }

    #[inline(always)]
    fn finish(
        &self,
        index: usize,
        own: &ParticleRecord,
        sums: [f32; 6],
        reductions: &mut SphReductions,
    ) -> ((), ()) {
        self.add_load(index, own.scalar, sums, reductions);
        ((), ())
    }

    fn finish_idle(&self, idle: &[u32], reductions: &mut SphReductions) {
        if self.0.inputs.params.object_flags & SphObject::FREE_BODY != 0 {
            idle.iter().for_each(|&index| self.add_load(index as usize, 0.0, [0.0; 6], reductions));
        }
    }
}
