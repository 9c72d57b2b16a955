//! Surface tension: the normals, and then the curvature.

use super::*;

/// Finds the surface: the fall of the fullness over a kernel radius, as a direction and a length.
/// The scalar is the particle's weight in a fit of the curvature.
pub(in crate::sph::cpu) struct Normals<'a>(pub &'a Shared<'a>);

impl Pass<3> for Normals<'_> {
    type First = Record;
    type Second = ();

    fn wants(&self, cluster: &Cluster) -> bool {
        !cluster.is_passive
    }

    #[inline(always)]
    fn add<S: Simd>(&self, _: &Lanes<S>, pair: &Pair<S>, sums: &mut [f32x8<S>; 3]) {
        add_scaled(sums, pair.d, volumes(pair.other.word) * pair.t3);
    }

    #[inline(always)]
    fn finish(&self, _: usize, own: &Record, sums: [f32; 3], _: &mut Findings) -> (Record, ()) {
        let fall = Vec3A::from_slice(&sums) * self.0.flow.gradient_norm;
        let (length, volume) = (fall.length(), volume(own.rest.w.to_bits()));
        let rest = (fall / length.max(1e-20)).extend(length);
        (Record { spot: own.spot, scalar: volume * length * length, rest }, ())
    }
}

/// Kicks by surface tension, as an outside pressure σκ on the part of a neighborhood that is empty.
/// That is just how the fluid's own pressure acts there, so the two balance particle by particle.
pub(in crate::sph::cpu) struct Tension<'a>(pub &'a Shared<'a>);

impl Pass<2> for Tension<'_> {
    type First = Vec3A;
    type Second = ();

    fn wants(&self, cluster: &Cluster) -> bool {
        !cluster.is_passive
    }

    /// Fits the turning of the neighbors' normals to their offsets along the surface.
    #[inline(always)]
    fn add<S: Simd>(&self, own: &Lanes<S>, pair: &Pair<S>, sums: &mut [f32x8<S>; 2]) {
        let normal = own.vector;
        let (weight, height) = (pair.other.scalar * pair.t, dot(normal, pair.d));
        sums[0] =
            weight.mul_add(height * dot(normal, pair.other.vector) - dot(pair.other.vector, pair.d), sums[0]);
        sums[1] = weight.mul_add(pair.r2 - height * height, sums[1]);
    }

    #[inline(always)]
    fn finish(&self, _: usize, own: &Record, [turning, spread]: [f32; 2], _: &mut Findings) -> (Vec3A, ()) {
        let (flow, fall) = (self.0.flow, own.rest.w);
        // In inverse kernel radii, moved from the depth of the outermost particles to the surface itself.
        let bend = (turning / (spread + 1e-3)).clamp(-1.5, 1.5);
        let curvature =
            (self.0.torus.dimensions - 1) as f32 * bend / (1.0 + bend * flow.skin_depth) / flow.radius;
        let pull = -2.0 * flow.tension * curvature / (flow.density * flow.radius) * ramp(fall, 0.03, 0.1);
        (Vec3A::from_vec4(own.rest) * (fall * pull * flow.kick), ())
    }
}
