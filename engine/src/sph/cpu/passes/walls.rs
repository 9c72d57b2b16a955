//! What the fluid sees of wall particles.

use super::*;

/// Gives each particle's velocity and pressure as the fluid is to see them. A wall particle's are
/// extrapolated from the fluid (Adami, Hu and Adams 2012), and under a free surface its pressure never sucks.
pub(in crate::sph::cpu) struct Walls<'a>(pub &'a Shared<'a>);

impl Pass<8> for Walls<'_> {
    type Output = Vec4;

    fn wants(&self, kind: u32) -> bool {
        !is_fluid(kind)
    }

    #[inline(always)]
    fn record(&self, index: usize, place: Vec3A, kind: u32) -> [Vec4; 2] {
        [place.extend(self.0.pressures[index]), self.0.velocity(index).extend(volume(kind))]
    }

    #[inline(always)]
    fn add<S: Simd>(&self, _: &Record, pair: &Pair<S>, sums: &mut [f32x8<S>; 8]) {
        let w = pair.word * weight(pair);
        add_scaled(sums, pair.d, w);
        add_scaled(&mut sums[3..], pair.vector, w);
        sums[6] = w.mul_add(pair.scalar, sums[6]);
        sums[7] += w;
    }

    #[inline(always)]
    fn finish(&self, index: usize, sums: [f32; 8], _: &mut Findings) -> Vec4 {
        let (flow, kind, [.., pressure, weight]) = (self.0.flow, self.0.kind(index), sums);
        if is_fluid(kind) {
            return self.0.velocity(index).extend(self.0.pressures[index]);
        }
        if weight <= 1e-20 || kind == GONE {
            return Vec4::ZERO;
        }
        let (object, arm) = self.0.mount(index);
        let head = flow.density
            * flow.radius
            * (Vec3A::from(flow.borne_gravity) - acceleration_at(object, arm)).dot(Vec3A::from_slice(&sums));
        // The fluid's velocity is mirrored as seen from the solid, which may be turning.
        let midway = arm - Vec3A::from_slice(&sums) * (flow.radius / weight / 2.0);
        let ghost = 2.0 * velocity_at(object, midway) - Vec3A::from_slice(&sums[3..]) / weight;
        ghost.extend(((pressure + head) / weight).max(flow.least_wall_pressure))
    }
}
