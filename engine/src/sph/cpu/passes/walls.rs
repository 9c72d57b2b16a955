//! What the fluid sees of wall particles.

use super::*;

/// Gives each particle's velocity and pressure as the fluid is to see them. A wall particle's are
/// extrapolated from the fluid (Adami, Hu and Adams 2012), and under a free surface its pressure never sucks.
/// Its word becomes its volume, negative if fluid slips along it, and the bit that marks a wall.
pub(in crate::sph::cpu) struct Walls<'a>(pub &'a Shared<'a>);

impl Pass<8> for Walls<'_> {
    type First = Record;
    type Second = ();

    fn wants(&self, cluster: &Cluster) -> bool {
        cluster.is_passive
    }

    #[inline(always)]
    fn add<S: Simd>(&self, _: &Lanes<S>, pair: &Pair<S>, sums: &mut [f32x8<S>; 8]) {
        let w = volumes(pair.other.word) * weight(pair);
        add_scaled(sums, pair.d, w);
        add_scaled(&mut sums[3..], pair.other.vector, w);
        sums[6] = w.mul_add(pair.other.scalar, sums[6]);
        sums[7] += w;
    }

    #[inline(always)]
    fn finish(&self, index: usize, own: &Record, sums: [f32; 8], _: &mut Findings) -> (Record, ()) {
        let (flow, kind, [.., pressure, weight]) = (self.0.flow, own.rest.w.to_bits(), sums);
        if is_fluid(kind) {
            return (*own, ());
        }
        let word = f32::from_bits(kind & (kind::VOLUME | kind::WALL) | (kind & kind::SLIP) << 30);
        if weight <= 1e-20 || kind == GONE {
            return (Record { spot: own.spot, scalar: 0.0, rest: Vec3A::ZERO.extend(word) }, ());
        }
        let (object, share) = (&self.0.around.obstacles[owner(kind)], weight.recip());
        let offset = Vec3A::from_slice(&sums) * (flow.radius * share);
        let (mut velocity, mut acceleration) = (object.velocity.into(), object.acceleration.into());
        if object.spin != [0.0; 3] || object.spin_rate != [0.0; 3] {
            // The fluid's velocity is mirrored as seen from the solid, which is turning.
            let arm = self.0.mount(index).1;
            (velocity, acceleration) =
                (velocity_at(object, arm - offset / 2.0), acceleration_at(object, arm));
        }
        let head = flow.density * (Vec3A::from(flow.borne_gravity) - acceleration).dot(offset);
        let ghost = 2.0 * velocity - Vec3A::from_slice(&sums[3..]) * share;
        let scalar = (pressure * share + head).max(flow.least_wall_pressure);
        (Record { spot: own.spot, scalar, rest: ghost.extend(word) }, ())
    }
}
