//! Surface tension: the normals, and then the curvature.

use super::*;

/// Finds the surface: the fall of the fullness over a kernel radius, as a vector and its length.
pub(in crate::sph::cpu) struct Normals<'a>(pub &'a Shared<'a>);

impl Pass<3> for Normals<'_> {
    type Output = Vec4;

    fn wants(&self, kind: u32) -> bool {
        is_fluid(kind)
    }

    #[inline(always)]
    fn record(&self, _: usize, place: Vec3A, kind: u32) -> [Vec4; 2] {
        [place.extend(volume(kind)), Vec4::ZERO]
    }

    #[inline(always)]
    fn add<S: Simd>(&self, _: &Record, pair: &Pair<S>, sums: &mut [f32x8<S>; 3]) {
        add_scaled(sums, pair.d, pair.scalar * pair.t3);
    }

    #[inline(always)]
    fn finish(&self, _: usize, sums: [f32; 3], _: &mut Findings) -> Vec4 {
        let (flow, outward) = (self.0.flow, Vec3A::from_slice(&sums));
        let fall = outward * flow.gradient_norm;
        fall.extend(fall.length())
    }
}

/// Kicks by surface tension, as an outside pressure σκ on the part of a neighborhood that is empty.
/// That is just how the fluid's own pressure acts there, so the two balance particle by particle.
pub(in crate::sph::cpu) struct Tension<'a>(pub &'a Shared<'a>, pub &'a [Vec4]);

impl Pass<2> for Tension<'_> {
    type Output = Vec4;

    fn wants(&self, kind: u32) -> bool {
        is_fluid(kind)
    }

    #[inline(always)]
    fn record(&self, index: usize, place: Vec3A, kind: u32) -> [Vec4; 2] {
        let fall = self.1[index];
        [place.extend(volume(kind) * fall.w * fall.w), fall / fall.w.max(1e-20)]
    }

    /// Fits the turning of the neighbors' normals to their offsets along the surface.
    #[inline(always)]
    fn add<S: Simd>(&self, own: &Record, pair: &Pair<S>, sums: &mut [f32x8<S>; 2]) {
        let normal = [
            f32x8::splat(pair.t.simd, own[1][0]),
            f32x8::splat(pair.t.simd, own[1][1]),
            f32x8::splat(pair.t.simd, own[1][2]),
        ];
        let (weight, height) = (pair.scalar * pair.t, dot(normal, pair.d));
        sums[0] = weight.mul_add(height * dot(normal, pair.vector) - dot(pair.vector, pair.d), sums[0]);
        sums[1] = weight.mul_add(pair.r2 - height * height, sums[1]);
    }

    #[inline(always)]
    fn finish(&self, index: usize, [turning, spread]: [f32; 2], _: &mut Findings) -> Vec4 {
        let (flow, fall) = (self.0.flow, self.1[index]);
        // In inverse kernel radii, moved from the depth of the outermost particles to the surface itself.
        let bend = (turning / (spread + 1e-3)).clamp(-1.5, 1.5);
        let curvature =
            (self.0.torus.dimensions - 1) as f32 * bend / (1.0 + bend * flow.skin_depth) / flow.radius;
        fall * (-2.0 * flow.tension * curvature / (flow.density * flow.radius)
            * flow.kick
            * ramp(fall.w, 0.03, 0.1))
    }
}
