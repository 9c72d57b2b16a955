//! Surface tension in two passes: the surface normals, then the curvature and the velocity kick.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::{Vec3A, Vec4};
use meniscus_kernels::layout::REMOVED;
use meniscus_kernels::layout::fluid::kind::{is_fluid, surface, volume};

use super::inputs::{PassInputs, ramp, volumes, wendland};
use crate::neighbor::SphCluster;
use crate::sph::cpu::pair_loop::{
    Lanes, ParticleRecord, SphPair, SphPass, ThreadReductions, add_scaled, dot,
};

/// A particle with a kernel sum below this sticks out of the surface, which the fit over its neighbors
/// misses. It gets this much curvature for each unit of the shortfall, and so is pulled back.
const PROTRUDING_KERNEL_SUM: f32 = 0.62;
const PROTRUSION_CURVATURE: f32 = 5.0;

/// The normal is turned by at most this angle beyond the surface's own slope at a wall, because the fit of
/// the curvature fails for more. Each further radian adds a curvature of one inverse support radius instead.
/// That drains the foot that a receding contact line leaves, as a disjoining pressure would.
const MAX_TURN: f32 = 0.8;

/// Where each sum of [`SurfaceNormals`] starts in the array of sums. A vector takes three places.
mod sum {
    /// Σ V t³ d over all neighbors, and over the boundary particles.
    pub const GRADIENT: usize = 0;
    pub const WALL_GRADIENT: usize = 3;
    /// Σ V W, likewise.
    pub const KERNEL: usize = 6;
    pub const WALL_KERNEL: usize = 7;
    /// Σ V W θ over the boundary particles, where θ is their contact angle.
    pub const CONTACT_ANGLE: usize = 8;
}

/// Computes minus the gradient of the kernel sum, per support radius, which points out of the fluid. The
/// record holds the surface's normal, the curvature to add to the fit, and the particle's weight in that fit.
pub(in crate::sph::cpu) struct SurfaceNormals<'a>(pub &'a PassInputs<'a>);

impl SurfaceNormals<'_> {
    /// Near a wall, turns the normal towards the contact angle. The curvature then pulls the surface there.
    /// Also returns the curvature that stands for the rest of the turn.
    fn normal_at_wall(&self, normal: Vec3A, pressure: f32, sums: &[f32; 9]) -> (Vec3A, f32) {
        let params = self.0.params;
        let wall_gradient = Vec3A::from_slice(&sums[sum::WALL_GRADIENT..]) * params.gradient_norm;
        let wall_normal = wall_gradient.normalize_or_zero();
        let along_wall = normal.reject_from_normalized(wall_normal);
        let contact_angle = sums[sum::CONTACT_ANGLE] / sums[sum::WALL_KERNEL];
        // At the contact line, the normal bisects the empty wedge between the surface and the wall.
        let slope = 2.0 * along_wall.length().atan2(normal.dot(wall_normal));
        let angle = contact_angle.min(slope + MAX_TURN);
        // The surface has turned by the time it reaches the particle. The pressure shows its curvature, and
        // the wall's share of the kernel sum the distance, here both in support radii.
        let distance =
            (0.167 - 0.155 * (4.0 * sums[sum::WALL_KERNEL] * params.kernel_norm).ln()).clamp(0.0, 0.7);
        let tension = params.surface_tension * (self.0.cell_grid.dimensions - 1) as f32;
        let curvature = (0.7 * pressure * params.support_radius / tension).clamp(-0.8, 0.8);
        let cos = ((angle.cos() + curvature * distance) / (1.0 - 0.2 * curvature)).clamp(-1.0, 1.0);
        let wanted = along_wall.normalize_or_zero() * (1.0 - cos * cos).sqrt() + wall_normal * cos;
        // On a film that covers the wall, there is no contact line to turn towards.
        let nearness = ramp(wall_gradient.length(), 0.0, 0.5);
        let weight = nearness * ramp(along_wall.length(), 0.0, 0.2);
        (normal.lerp(wanted, weight).normalize_or_zero(), nearness * (contact_angle - angle))
    }
}

impl SphPass<9> for SurfaceNormals<'_> {
    type First = ParticleRecord;
    /// The gradient.
    type Second = Vec3A;
    type Own<S: Simd> = Lanes<S>;

    fn wants(&self, cluster: &SphCluster) -> bool {
        !cluster.is_passive
    }

    #[inline(always)]
    fn add<S: Simd>(&self, _: &Lanes<S>, pair: &SphPair<S>, sums: &mut [f32x8<S>; 9]) {
        let volumes = volumes(pair.other.word);
        let w = volumes * wendland(pair);
        add_scaled(&mut sums[sum::GRADIENT..], pair.d, volumes * pair.t3);
        sums[sum::KERNEL] += w;
        let kind = pair.other.word[0].to_bits();
        if !is_fluid(kind) && kind != REMOVED {
            add_scaled(&mut sums[sum::WALL_GRADIENT..], pair.d, volumes * pair.t3);
            sums[sum::WALL_KERNEL] += w;
            sums[sum::CONTACT_ANGLE] += w * self.0.contact_angles[surface(kind)];
        }
    }

    #[inline(always)]
    fn finish(
        &self,
        _: usize,
        own: &ParticleRecord,
        sums: [f32; 9],
        _: &mut ThreadReductions,
    ) -> (ParticleRecord, Vec3A) {
        let gradient = Vec3A::from_slice(&sums[sum::GRADIENT..]) * self.0.params.gradient_norm;
        let mut normal = gradient.normalize_or_zero();
        let mut at_wall = 0.0;
        if sums[sum::WALL_KERNEL] > 1e-12 {
            (normal, at_wall) = self.normal_at_wall(normal, own.scalar, &sums);
        }
        let kernel_sum = sums[sum::KERNEL] * self.0.params.kernel_norm;
        let protrusion = PROTRUSION_CURVATURE * (PROTRUDING_KERNEL_SUM - kernel_sum).max(0.0);
        let scalar = volume(own.payload.w.to_bits()) * gradient.length_squared();
        (
            ParticleRecord { position: own.position, scalar, payload: normal.extend(protrusion + at_wall) },
            gradient,
        )
    }
}

/// Applies surface tension as an external pressure σκ on the empty part of a particle's support. The
/// fluid's own pressure acts there in the same way, so the two balance particle by particle.
pub(in crate::sph::cpu) struct SurfaceTension<'a> {
    pub inputs: &'a PassInputs<'a>,
    pub gradients: &'a [Vec3A],
}

impl SphPass<2> for SurfaceTension<'_> {
    type First = Vec4;
    type Second = ();
    type Own<S: Simd> = Lanes<S>;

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
        index: usize,
        own: &ParticleRecord,
        [fit_numerator, fit_denominator]: [f32; 2],
        _: &mut ThreadReductions,
    ) -> (Vec4, ()) {
        let params = self.inputs.params;
        let gradient = self.gradients[index];
        // In inverse support radii. The fit holds at the depth of the outer particles; the last line corrects
        // it to the surface itself.
        let mean_curvature = (fit_numerator / (fit_denominator + 1e-3) + own.payload.w).clamp(-1.5, 1.5);
        let curvature = (self.inputs.cell_grid.dimensions - 1) as f32 * mean_curvature
            / (1.0 + mean_curvature * params.curvature_depth)
            / params.support_radius;
        let acceleration = -2.0 * params.surface_tension * curvature
            / (params.density * params.support_radius)
            * ramp(gradient.length(), 0.03, 0.1);
        ((gradient * (acceleration * params.kick_dt)).extend(0.0), ())
    }
}
