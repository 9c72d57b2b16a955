//! The boundary condition: the pressure and the ghost velocity of each boundary particle.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::Vec3A;
use meniscus_kernels::layout::REMOVED;
use meniscus_kernels::layout::fluid::kind::is_fluid;
use meniscus_kernels::layout::fluid::{SdfShape, SphObject, SphParams, SphReductions, WALL_SUMS, kind};

use super::inputs::{NARROW, PassInputs, accumulate, surface_weight, volumes, wendland};
use crate::neighbor::SphCluster;
use crate::sph::boundaries::objects::{acceleration_at, velocity_at};
use crate::sph::cpu::pair_loop::{Lanes, ParticleRecord, SphPair, SphPass, ThreadReductions, add_scaled};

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
    /// Σ V W (1 − bulk weight).
    pub const SURFACE: usize = 8;
}

/// Von Kármán's constant.
const KARMAN: f32 = 0.41;

/// The friction at a contact line, in units of √(capillary suction / ρ). Without it the line would jitter.
const CONTACT_LINE_DRAG: f32 = 0.5;
/// A boundary particle has fluid on both sides if the fluid's centroid is nearer than this, in support radii.
const TWO_SIDED_OFFSET: f32 = 0.15;
/// Two surfaces form a wedge if the cosine between their normals is below this. A square corner is none.
/// A sphere always forms one, which the normals can miss if it is small.
const WEDGE_COSINE: f32 = -0.15;
/// The fluid must also fill this much of its kernel: more than in a thick wall, and less than at a tip.
const TWO_SIDED_SHARE: std::ops::Range<f32> = 0.33..0.6;

/// The shear stress on a wall, in units of what the no-slip condition would give with the numerical
/// viscosity. It is the laminar stress of the fluid's own viscosity, or that of the logarithmic law if that
/// is larger. `speed` is the fluid's along the wall, and `surface` is 1 near the free surface.
#[inline(always)]
fn wall_drag(params: &SphParams, roughness: f32, speed: f32, surface: f32) -> f32 {
    let mut drag = params.viscosity / params.wall_distance;
    // On a smooth wall, the logarithmic law takes over at a Reynolds number of about 120.
    if speed > 100.0 * drag || (roughness > 0.0 && speed > 0.0) {
        let laminar = (drag * speed).sqrt();
        let mut friction_velocity = laminar.max(speed / 20.0);
        for _ in 0..2 {
            let roughness_length = roughness / 30.0 + params.viscosity / (9.0 * friction_velocity) + 1e-20;
            friction_velocity =
                laminar.max(KARMAN * speed / (params.wall_distance / roughness_length).ln_1p());
        }
        drag = friction_velocity * friction_velocity / speed;
    }
    let at_contact_line = CONTACT_LINE_DRAG * surface * (params.capillary_suction / params.density).sqrt();
    (drag.max(at_contact_line) / params.no_slip_drag).min(params.max_wall_drag)
}

/// Extrapolates a boundary particle's pressure and velocity from the fluid (Adami, Hu and Adams 2012,
/// doi:10.1016/j.jcp.2012.05.005). A wall holds suction only in the bulk: near the free surface, air gets
/// between it and the fluid. The record's word keeps the volume and the boundary bit, and is negative for
/// free slip. Fluid records are copied.
pub(in crate::sph::cpu) struct BoundaryValues<'a>(pub &'a PassInputs<'a>);

impl BoundaryValues<'_> {
    /// Whether the fluid at `arm` from a free body's center is in a wedge between that and another solid.
    fn is_in_wedge(&self, solid: usize, arm: Vec3A) -> bool {
        let PassInputs { params, objects, .. } = self.0;
        let body = &objects.obstacles[solid];
        let around = body.seepage_pressure + params.density * arm.dot(params.effective_gravity.into());
        // A body under suction, such as a piston, must hold on to the fluid at its rim too. Packing needs shifting.
        if around <= -params.head || params.advection == 0.0 {
            return false;
        }
        let normal = |solid, arm| objects.normal_at(solid, arm, params.clearance);
        objects.solids_within(params.support_radius, Vec3A::from(body.center) + arm, solid).any(|gap| {
            [body, gap.solid].iter().any(|solid| solid.shape.kind == SdfShape::SPHERE)
                || normal(body, arm).dot(normal(gap.solid, gap.arm)) < WEDGE_COSINE
        })
    }
}

impl SphPass<9> for BoundaryValues<'_> {
    type First = ParticleRecord;
    type Second = ();
    type Own<S: Simd> = Lanes<S>;

    fn wants(&self, cluster: &SphCluster) -> bool {
        cluster.is_passive
    }

    #[inline(always)]
    fn add<S: Simd>(&self, _: &Lanes<S>, pair: &SphPair<S>, sums: &mut [f32x8<S>; 9]) {
        let w = volumes(pair.other.word) * wendland(pair);
        add_scaled(&mut sums[sum::OFFSET..], pair.d, w);
        add_scaled(&mut sums[sum::VELOCITY..], pair.other.vector, w);
        sums[sum::PRESSURE] = w.mul_add(pair.other.scalar, sums[sum::PRESSURE]);
        sums[sum::WEIGHT] += w;
        sums[sum::SURFACE] = w.mul_add(surface_weight(pair.other.word), sums[sum::SURFACE]);
    }

    #[inline(always)]
    fn finish(
        &self,
        index: usize,
        own: &ParticleRecord,
        sums: [f32; 9],
        reductions: &mut ThreadReductions,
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
        let solid = self.0.owner(index);
        let object = &self.0.objects.obstacles[solid];
        let inverse_weight = weight.recip();
        let offset = Vec3A::from_slice(&sums[sum::OFFSET..]) * (params.support_radius * inverse_weight);
        let mut velocity = Vec3A::from(object.velocity);
        let mut acceleration = object.acceleration.into();
        if object.angular_velocity != [0.0; 3] || object.angular_acceleration != [0.0; 3] {
            // The solid rotates, so take its velocity halfway between the boundary particle and the fluid.
            let arm = self.0.owner_and_arm(index).1;
            (velocity, acceleration) =
                (velocity_at(object, arm - offset / 2.0), acceleration_at(object, arm));
        }
        let hydrostatic =
            params.density * (Vec3A::from(params.hydrostatic_gravity) - acceleration).dot(offset);
        let slip = Vec3A::from_slice(&sums[sum::VELOCITY..]) * inverse_weight - velocity;
        let surface = (sums[sum::SURFACE] * inverse_weight).min(1.0);
        let mut ghost = velocity - slip;
        // Over the density.
        let mut shear_stress = 0.0;
        if kind & kind::SLIP == 0 {
            let tangential = slip.reject_from_normalized(offset.normalize_or_zero());
            let drag = wall_drag(params, object.roughness, tangential.length(), surface);
            ghost += tangential * (2.0 - 2.0 * drag);
            shear_stress = drag * params.no_slip_drag * tangential.length();
        }
        let pressure = pressure * inverse_weight + hydrostatic;
        let scalar = pressure
            .max((1.0 - surface) * pressure - params.capillary_suction)
            .max(params.cavitation_pressure);
        if params.sums_walls == 1 {
            let wall = &mut reductions.step.walls[solid.min(WALL_SUMS - 1)];
            let area = kind::volume(kind) * weight * SphReductions::MEAN_SCALE;
            let friction_mach = (shear_stress * params.density / params.bulk_modulus).sqrt();
            accumulate(&mut wall.area, area);
            accumulate(&mut wall.pressure, area * scalar / params.bulk_modulus);
            accumulate(&mut wall.friction_velocity, area * friction_mach);
        }
        let is_narrow = params.head > 0.0
            && if object.flags & SphObject::FREE_BODY != 0 {
                self.is_in_wedge(solid, self.0.owner_and_arm(index).1 - offset)
            } else {
                params.has_thin_solids == 1
                    && offset.length() < TWO_SIDED_OFFSET * params.support_radius
                    && TWO_SIDED_SHARE.contains(&(weight * params.kernel_norm))
            };
        let word = f32::from_bits(word.to_bits() | if is_narrow { NARROW } else { 0 });
        (ParticleRecord { position: own.position, scalar, payload: ghost.extend(word) }, ())
    }
}
