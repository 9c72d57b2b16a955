//! The boundary condition: the pressure and the ghost velocity of each boundary particle.

use super::*;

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
        add_scaled(sums, pair.d, w);
        add_scaled(&mut sums[3..], pair.other.vector, w);
        sums[6] = w.mul_add(pair.other.scalar, sums[6]);
        sums[7] += w;
    }

    #[inline(always)]
    fn finish(
        &self,
        index: usize,
        own: &ParticleRecord,
        sums: [f32; 8],
        _: &mut SphReductions,
    ) -> (ParticleRecord, ()) {
        let (params, kind, [.., pressure, weight]) = (self.0.params, own.payload.w.to_bits(), sums);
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
        let (object, inverse_weight) = (&self.0.objects_near.obstacles[owner(kind)], weight.recip());
        let offset = Vec3A::from_slice(&sums) * (params.support_radius * inverse_weight);
        let (mut velocity, mut acceleration) = (object.velocity.into(), object.acceleration.into());
        if object.angular_velocity != [0.0; 3] || object.angular_acceleration != [0.0; 3] {
            // The solid rotates, so take its velocity halfway between the boundary particle and the fluid.
            let arm = self.0.owner_and_arm(index).1;
            (velocity, acceleration) =
                (velocity_at(object, arm - offset / 2.0), acceleration_at(object, arm));
        }
        let hydrostatic =
            params.density * (Vec3A::from(params.hydrostatic_gravity) - acceleration).dot(offset);
        let ghost = 2.0 * velocity - Vec3A::from_slice(&sums[3..]) * inverse_weight;
        let scalar = (pressure * inverse_weight + hydrostatic).max(params.min_boundary_pressure);
        (ParticleRecord { position: own.position, scalar, payload: ghost.extend(word) }, ())
    }
}
