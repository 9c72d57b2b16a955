//! The force and torque of the fluid on each solid: the reaction to the forces of its boundary particles
//! on the fluid, plus the pressure of the fluid film in a free body's contacts.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::Vec3A;
use meniscus_kernels::layout::REMOVED;
use meniscus_kernels::layout::fluid::kind::{is_fluid, owner, volume};
use meniscus_kernels::layout::fluid::{FixedLoad, SphObject, SphReductions};

use super::momentum::MomentumTerms;
use crate::bodies::shape::{outward_normal, signed_distance};
use crate::neighbor::SphCluster;
use crate::sph::boundaries::objects::{minimum_image, to_local, to_world};
use crate::sph::cpu::pair_loop::{Lanes, ParticleRecord, SphPair, SphPass, add_scaled};

/// Where each sum starts in the array of sums. A vector takes three places.
mod sum {
    /// Pressure and viscous forces.
    pub const FORCE: usize = 0;
    /// Σ V t³ d over the fluid neighbors.
    pub const WETTED: usize = 3;
}

pub(in crate::sph::cpu) struct SolidLoads<'a>(pub MomentumTerms<'a>);

impl SolidLoads<'_> {
    fn wants_load(&self, index: usize) -> bool {
        let kind = self.0.inputs.kind(index);
        let obstacles = self.0.inputs.objects.obstacles;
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
        load: &mut FixedLoad,
    ) -> Vec3A {
        let inputs = self.0.inputs;
        let params = inputs.params;
        let objects = &inputs.objects;
        let kind = inputs.kind(index);
        let (body, arm) = inputs.owner_and_arm(index);
        let pressure_at = |arm: Vec3A| {
            (body.contact_pressure + params.density * arm.dot(params.effective_gravity.into()))
                .max(params.min_boundary_pressure)
        };
        let mut rim = to_world(body, inputs.boundary_site(index).wetted_gradient.into());
        let mut dry = rim - wetted;
        let mut force = Vec3A::ZERO;
        let mut is_near = false;
        for (k, other) in objects.obstacles.iter().enumerate() {
            if k == owner(kind) || other.role != SphObject::SOLID {
                continue;
            }
            let apart = Vec3A::from(body.center) + arm - Vec3A::from(other.center);
            let local = to_local(other, minimum_image(apart, objects.period));
            let gap = signed_distance(&other.shape, objects.distances, local);
            if gap < params.support_radius {
                let normal =
                    to_world(other, outward_normal(&other.shape, objects.distances, local, params.clearance));
                force += normal * (2.0 * dry.dot(normal) * pressure_at(arm - normal * gap));
                (dry, rim) = (dry.reject_from_normalized(normal), rim.reject_from_normalized(normal));
                is_near = true;
            }
        }
        if is_near {
            let area = rim.length() * volume(kind) * SphReductions::RIM_SCALE;
            accumulate(&mut load.rim_area, area);
            accumulate(&mut load.rim_excess, area * (pressure - pressure_at(arm)) / params.bulk_modulus);
        }
        force
    }

    #[inline(always)]
    fn add_load(&self, index: usize, pressure: f32, sums: [f32; 6], reductions: &mut SphReductions) {
        if !self.wants_load(index) {
            return;
        }
        let params = self.0.inputs.params;
        let kind = self.0.inputs.kind(index);
        let load = &mut reductions.loads[owner(kind)];
        let mut force_sum = Vec3A::from_slice(&sums[sum::FORCE..]);
        if self.0.inputs.objects.obstacles[owner(kind)].flags & SphObject::FREE_BODY != 0 {
            force_sum +=
                self.contact_pressure_force(index, pressure, Vec3A::from_slice(&sums[sum::WETTED..]), load);
        }
        if force_sum != Vec3A::ZERO {
            let force = self.0.acceleration(&force_sum.to_array()) * (volume(kind) * params.load_scale);
            let torque = self.0.inputs.owner_and_arm(index).1.cross(force) / params.support_radius;
            for axis in 0..3 {
                accumulate(&mut load.force[axis], force[axis]);
                accumulate(&mut load.torque[axis], torque[axis]);
            }
        }
    }
}

fn accumulate(sum: &mut i64, term: f32) {
    *sum = sum.wrapping_add(term.round_ties_even() as i64);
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
        let zero = f32x8::splat(pair.t.simd, 0.0);
        let is_no_slip = own.word.simd_gt(0.0);
        let viscosity = self.0.viscosity(pair.t.simd).map(|viscosity| is_no_slip.select(viscosity, zero));
        let [weight, _] = MomentumTerms::add::<S, true>(viscosity, own, pair, &mut sums[sum::FORCE..]);
        add_scaled(&mut sums[sum::WETTED..], pair.d, weight);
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

    fn finish_unclustered(&self, unclustered: &[u32], reductions: &mut SphReductions) {
        if self.0.inputs.params.object_flags & SphObject::FREE_BODY != 0 {
            unclustered.iter().for_each(|&index| self.add_load(index as usize, 0.0, [0.0; 6], reductions));
        }
    }
}
