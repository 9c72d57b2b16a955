//! Surface tension in two passes: the surface normals, then the curvature and the velocity kick.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::Vec3A;
use meniscus_kernels::layout::fluid::SphReductions;
use meniscus_kernels::layout::fluid::kind::volume;

use super::inputs::{PassInputs, ramp, volumes};
use crate::neighbor::SphCluster;
use crate::sph::cpu::pair_loop::{Lanes, ParticleRecord, SphPair, SphPass, add_scaled, dot};

/// Computes minus the gradient of the kernel sum, per support radius, which points out of the fluid. The
/// record holds its direction and length, and the particle's weight in the fit of the curvature.
pub(in crate::sph::cpu) struct SurfaceNormals<'a>(pub &'a PassInputs<'a>);

impl SphPass<3> for SurfaceNormals<'_> {
    type First = ParticleRecord;
    type Second = ();

    fn wants(&self, cluster: &SphCluster) -> bool {
        !cluster.is_passive
    }

    #[inline(always)]
    fn add<S: Simd>(&self, _: &Lanes<S>, pair: &SphPair<S>, sums: &mut [f32x8<S>; 3]) {
        add_scaled(sums, pair.d, volumes(pair.other.word) * pair.t3);
    }

    #[inline(always)]
    fn finish(
        &self,
        _: usize,
        own: &ParticleRecord,
        sums: [f32; 3],
        _: &mut SphReductions,
    ) -> (ParticleRecord, ()) {
        let gradient = Vec3A::from_slice(&sums) * self.0.params.gradient_norm;
        let length = gradient.length();
        let volume = volume(own.payload.w.to_bits());
        let payload = (gradient / length.max(1e-20)).extend(length);
        (ParticleRecord { position: own.position, scalar: volume * length * length, payload }, ())
    }
}

/// Applies surface tension as an external pressure σκ on the empty part of a particle's support. The
/// fluid's own pressure acts there in the same way, so the two balance particle by particle.
pub(in crate::sph::cpu) struct SurfaceTension<'a>(pub &'a PassInputs<'a>);

impl SphPass<2> for SurfaceTension<'_> {
    type First = Vec3A;
    type Second = ();

    fn wants(&self, cluster: &SphCluster) -> bool {
        !cluster.is_passive
    }

    /// A least-squares fit of the neighbors' normals against their offsets, both projected on the surface.
    #[inline(always)]
    fn add<S: Simd>(&self, own: &Lanes<S>, pair: &SphPair<S>, sums: &mut [f32x8<S>; 2]) {
        let [fit_numerator, fit_denominator] = sums;
        let normal = own.vector;
        let weight = pair.other.scalar * pair.t;
        let height = dot(normal, pair.d);
        *fit_numerator = weight.mul_add(
            height * dot(normal, pair.other.vector) - dot(pair.other.vector, pair.d),
            *fit_numerator,
        );
        *fit_denominator = weight.mul_add(pair.r2 - height * height, *fit_denominator);
    }

    #[inline(always)]
    fn finish(
        &self,
        _: usize,
        own: &ParticleRecord,
        [fit_numerator, fit_denominator]: [f32; 2],
        _: &mut SphReductions,
    ) -> (Vec3A, ()) {
        let params = self.0.params;
        let gradient = own.payload.w;
        // In inverse support radii. The fit holds at the depth of the outer particles; the next line corrects
        // it to the surface itself.
        let mean_curvature = (fit_numerator / (fit_denominator + 1e-3)).clamp(-1.5, 1.5);
        let curvature = (self.0.cell_grid.dimensions - 1) as f32 * mean_curvature
            / (1.0 + mean_curvature * params.curvature_depth)
            / params.support_radius;
        let acceleration = -2.0 * params.surface_tension * curvature
            / (params.density * params.support_radius)
            * ramp(gradient, 0.03, 0.1);
        (Vec3A::from_vec4(own.payload) * (gradient * acceleration * params.kick_dt), ())
    }
}
