//! The boundary condition: the pressure and the ghost velocity of each boundary particle.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::Vec3A;
use meniscus_kernels::layout::REMOVED;
use meniscus_kernels::layout::fluid::kind::{is_fluid, owner};
use meniscus_kernels::layout::fluid::{SphReductions, kind};

use super::inputs::{PassInputs, volumes, wendland};
use crate::neighbor::SphCluster;
use crate::sph::boundaries::objects::{acceleration_at, velocity_at};
use crate::sph::cpu::pair_loop::{Lanes, ParticleRecord, SphPair, SphPass, add_scaled};

/// Where each sum starts in the array of sums. A vector takes three places.
mod sum {
    /// Σ V W d.
    pub const OFFSET: usize = 0;
    /// Σ V W v.
    pub const VELOCITY: usize = 3;
    /// Σ V W p.
    pub const PRESSURE: usize = 6;
    /// Σ V W.
    pub const WEIGHT: usize = 7;
}

/// Extrapolates a boundary particle's pressure and velocity from the fluid (Adami, Hu and Adams 2012,
/// doi:10.1016/j.jcp.2012.05.005). If there is a free surface, the pressure is never negative. The record's
/// word keeps the volume and the boundary bit, and is negative for free slip. Fluid records are copied.
pub(in crate::sph::cpu) struct BoundaryValues<'a>(pub &'a PassInputs<'a>);

impl SphPass<8> for BoundaryValues<'_> {
    type First = ParticleRecord;
    type Second = ();

    fn wants(&self, cluster: &SphCluster) -> bool {
        cluster.is_passive
    }

    #[inline(always)]
    fn add<S: Simd>(&self, _: &Lanes<S>, pair: &SphPair<S>, sums: &mut [f32x8<S>; 8]) {
        let w = volumes(pair.other.word) * wendland(pair);
        add_scaled(&mut sums[sum::OFFSET..], pair.d, w);
        add_scaled(&mut sums[sum::VELOCITY..], pair.other.vector, w);
        sums[sum::PRESSURE] = w.mul_add(pair.other.scalar, sums[sum::PRESSURE]);
        sums[sum::WEIGHT] += w;
    }

    #[inline(always)]
    fn finish(
        &self,
        index: usize,
        own: &ParticleRecord,
        sums: [f32; 8],
        _: &mut SphReductions,
    ) -> (ParticleRecord, ()) {
        let params = self.0.params;
        let kind = own.payload.w.to_bits();
        let pressure = sums[sum::PRESSURE];
        let weight = sums[sum::WEIGHT];
        if is_fluid(kind) {
            return (*own, ());
        }
        let word = f32::from_bits(kind & (kind::VOLUME | kind::BOUNDARY) | (kind & kind::SLIP) << 30);
        if weight <= 1e-20 || kind == REMOVED {
            return (
                ParticleRecord { position: own.position, scalar: 0.0, payload: Vec3A::ZERO.extend(word) },
                (),
            );
        }
        let object = &self.0.objects.obstacles[owner(kind)];
        let inverse_weight = weight.recip();
        let offset = Vec3A::from_slice(&sums[sum::OFFSET..]) * (params.support_radius * inverse_weight);
        let mut velocity = object.velocity.into();
        let mut acceleration = object.acceleration.into();
        if object.angular_velocity != [0.0; 3] || object.angular_acceleration != [0.0; 3] {
            // The solid rotates, so take its velocity halfway between the boundary particle and the fluid.
            let arm = self.0.owner_and_arm(index).1;
            (velocity, acceleration) =
                (velocity_at(object, arm - offset / 2.0), acceleration_at(object, arm));
        }
        let hydrostatic =
            params.density * (Vec3A::from(params.hydrostatic_gravity) - acceleration).dot(offset);
        let ghost = 2.0 * velocity - Vec3A::from_slice(&sums[sum::VELOCITY..]) * inverse_weight;
        let scalar = (pressure * inverse_weight + hydrostatic).max(params.min_boundary_pressure);
        (ParticleRecord { position: own.position, scalar, payload: ghost.extend(word) }, ())
    }
}
