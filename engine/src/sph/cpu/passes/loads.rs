//! The force and torque of the fluid on each solid. They start from the reaction to the forces of the solid's
//! boundary particles on the fluid. `docs/fluid-physics.md` gives the reasons for the corrections.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use glam::Vec3A;
use meniscus_kernels::layout::REMOVED;
use meniscus_kernels::layout::fluid::kind::{is_fluid, volume};
use meniscus_kernels::layout::fluid::{FixedLoad, Junction, SIDES, SdfShape, SphObject, SphReductions};

use super::inputs::{accumulate, surface_weight};
use super::momentum::MomentumTerms;
use crate::bodies::shape::signed_distance;
use crate::neighbor::SphCluster;
use crate::sph::boundaries::objects::{to_local, to_world};
use crate::sph::cpu::pair_loop::{Lanes, ParticleRecord, SphPair, SphPass, ThreadReductions, add_scaled};

/// Where each sum starts in the array of sums. A vector takes three places. All are over fluid neighbors.
mod sum {
    /// Σ V t³ d times the pressure that the boundary particle has for the pair.
    pub const OWN_PRESSURE: usize = 0;
    pub const VISCOUS_FORCE: usize = 3;
    /// Σ V t³ d.
    pub const WETTED: usize = 6;
    /// The same, weighted by the difference of the hydrostatic pressure.
    pub const HYDROSTATIC: usize = 9;
    /// Σ V t³.
    pub const WEIGHT: usize = 12;
    /// Σ V t³ (1 − bulk weight).
    pub const SURFACE: usize = 13;
    /// Σ V t³ d p.
    pub const FLUID_PRESSURE: usize = 14;
    /// Σ V t³ v.
    pub const VELOCITY: usize = 17;
}

/// A particle's fluid is in the gap to a solid if the cosine between the directions to the two is above this.
const FACING: f32 = 0.3;
/// A particle starts to count as in the air when this share of it is dry and no solid explains that, and does so
/// fully at twice the share. Less comes from disorder and compression.
const IN_AIR_SHARE: f32 = 0.2;

const SUMS: usize = 20;
type Sums = [f32; SUMS];

fn vector(sums: &Sums, start: usize) -> Vec3A {
    Vec3A::from_slice(&sums[start..])
}

/// What the water in a body's contacts does to one of its particles.
struct Seepage {
    force: Vec3A,
    /// What `force` lacks because the pressure is withheld inside a heap.
    withheld: Vec3A,
    /// What the seepage pressure would add on a face that is dry because it is in the air.
    in_air: Vec3A,
    /// Whether the particle is in open water itself.
    is_open: bool,
    /// Whether it is in the air, clear of other solids, and below the level of the water around its body.
    holds_water_back: bool,
}

pub(in crate::sph::cpu) struct SolidLoads<'a>(pub MomentumTerms<'a>);

impl SolidLoads<'_> {
    fn wants_load(&self, index: usize) -> bool {
        let inputs = self.0.inputs;
        let kind = inputs.kind(index);
        !is_fluid(kind)
            && kind != REMOVED
            && (inputs.objects.obstacles[inputs.owner(index)].flags & inputs.params.loaded_flag != 0
                || (inputs.params.loaded_flag == SphObject::GAUGED && self.junction(index).is_some()))
    }

    fn junction(&self, index: usize) -> Option<&Junction> {
        let inputs = self.0.inputs;
        inputs
            .junctions
            .get(inputs.columns.velocities[index].id as usize)
            .filter(|junction| junction.solid > 0)
    }

    fn hydrostatic_pressure(&self, arm: Vec3A) -> f32 {
        let params = self.0.inputs.params;
        params.density * arm.dot(params.effective_gravity.into())
    }

    /// No particle fits in the gap between a body and a solid that it touches, but real water would seep in;
    /// without its pressure the body would stick. So the dry part of a face that looks at a nearby solid is
    /// given the pressure of the open water around the body.
    fn seepage(&self, index: usize, wetted: Vec3A) -> Seepage {
        let inputs = self.0.inputs;
        let params = inputs.params;
        let objects = &inputs.objects;
        let (body, arm) = inputs.owner_and_arm(index);
        let lowest = if params.has_free_surface == 1 { 0.0 } else { f32::MIN };
        let pressure_at = |body: &SphObject, arm: Vec3A| {
            (body.seepage_pressure + self.hydrostatic_pressure(arm)).max(lowest)
        };
        let whole = to_world(body, inputs.boundary_site(index).wetted_gradient.into());
        let mut dry = whole - wetted;
        let mut force = Vec3A::ZERO;
        let mut withheld = Vec3A::ZERO;
        let mut is_open = true;
        let mut is_near = false;
        let position = Vec3A::from(body.center) + arm;
        for gap in objects.solids_within(params.support_radius, position, inputs.owner(index)) {
            let other = gap.solid;
            let normal = objects.normal_at(other, gap.arm, params.clearance);
            let mut pressure = pressure_at(body, arm - normal * gap.width);
            if other.flags & SphObject::FREE_BODY != 0 {
                pressure = pressure.min(pressure_at(other, gap.arm - normal * gap.width));
                if (other.flags ^ body.flags) & SphObject::BUOYANT == 0 {
                    // Suction would stir a heap up, as in the top half of a full box.
                    let acting = pressure.max(0.0) * body.openness.min(other.openness);
                    withheld += normal * (dry.dot(normal) * (pressure - acting));
                    pressure = acting;
                }
            }
            force += normal * (dry.dot(normal) * pressure);
            dry = dry.reject_from_normalized(normal);
            is_open &= wetted.dot(normal) < FACING * wetted.length();
            is_near = true;
        }
        let on_rest = dry * (2.0 * pressure_at(body, arm));
        let mut air =
            (dry.dot(whole) / whole.length_squared().max(1e-20) / IN_AIR_SHARE - 1.0).clamp(0.0, 1.0);
        let holds_water_back = !is_near && air == 1.0 && pressure_at(body, arm) > params.head;
        force *= 2.0;
        // At the rim of a contact, the other solid also hides water that would press along the gap. A void in a heap
        // looks like air here, so a rim counts as dry only if the body has another face that is.
        if is_near {
            let water = (wetted.length() / (IN_AIR_SHARE * dry.length()).max(1e-20)).min(1.0);
            air *= if body.flags & SphObject::HOLDS_WATER_BACK != 0 { 1.0 - water } else { 0.0 };
            force += on_rest * (1.0 - air);
        }
        Seepage { force, withheld: 2.0 * withheld, in_air: on_rest * air, is_open, holds_water_back }
    }

    /// What a free body's particle gets besides the reaction. The ambient hydrostatic pressure is taken out
    /// of a submerged body's sums, and the host adds its exact buoyancy instead.
    fn free_body_terms(&self, index: usize, pressure: f32, sums: &Sums, load: &mut FixedLoad) -> Vec3A {
        let inputs = self.0.inputs;
        let params = inputs.params;
        let (body, arm) = inputs.owner_and_arm(index);
        let hydrostatic = self.hydrostatic_pressure(arm);
        let scale = volume(inputs.kind(index)) * SphReductions::MEAN_SCALE;
        accumulate(&mut load.near_surface, sums[sum::SURFACE] * scale);

        let wetted = vector(sums, sum::WETTED);
        let in_still_water =
            |at_center: f32| wetted * (2.0 * (at_center + hydrostatic)) - vector(sums, sum::HYDROSTATIC);
        let added_weight = Vec3A::from(params.effective_gravity)
            * (body.added_volume * sums[sum::WEIGHT])
            * (params.density * params.support_radius / params.gradient_norm);
        let seepage = self.seepage(index, wetted);
        load.holding_back += i64::from(seepage.holds_water_back);
        if seepage.is_open {
            let area = sums[sum::WEIGHT] * scale;
            accumulate(&mut load.open, area);
            accumulate(&mut load.open_pressure, area * (pressure - hydrostatic) / params.bulk_modulus);
        }
        // As far as the body is submerged, the ambient pressure acts on all of it anyway.
        let unsubmerged = 1.0 - body.submergence;
        if body.flags & SphObject::IN_HEAP != 0 {
            let shortfall = match body.flags & SphObject::DEEP {
                0 => seepage.withheld,
                _ => -(in_still_water(body.seepage_pressure) + seepage.force + seepage.in_air + added_weight),
            };
            let force = self.0.acceleration(shortfall)
                * (unsubmerged * volume(inputs.kind(index)) * params.load_scale);
            (0..3).for_each(|axis| accumulate(&mut load.shortfall[axis], force[axis]));
        }
        (seepage.force + added_weight) * unsubmerged
            - in_still_water(body.ambient_pressure) * body.submergence
    }

    /// Pressure acts only along the normal of a surface. But the particles under it continue behind the walls
    /// and solids that meet it, and take part of their load there. This hands that part back, and
    /// returns the force that remains. Half of a tangential force is the junction's own, and is nobody's.
    fn share_with_junction(&self, index: usize, force: Vec3A, reductions: &mut ThreadReductions) -> Vec3A {
        let inputs = self.0.inputs;
        let (base, arm) = inputs.owner_and_arm(index);
        let junction = self.junction(index);
        let normal = junction.map_or(base.shape.size, |junction| junction.normal);
        let normal_force = force.project_onto_normalized(to_world(base, normal.into()));
        let mut tangential = (force - normal_force) / 2.0;
        let own = inputs.owner(index);
        let lower_sides = &inputs.objects.obstacles[..if own < SIDES { own & !1 } else { 0 }];
        for (k, wall) in lower_sides.iter().enumerate() {
            if wall.role == SphObject::SOLID
                && wall.shape.kind == SdfShape::HALF_SPACE
                && signed_distance(&wall.shape, &[], to_local(wall, arm)) < inputs.params.support_radius
            {
                let part = tangential.project_onto_normalized(to_world(wall, wall.shape.size.into()));
                self.apply(index, k, part, Vec3A::ZERO, reductions);
                tangential -= part;
            }
        }
        let Some(&Junction { solid, share, .. }) = junction else { return normal_force };
        self.apply(index, solid as usize, tangential + normal_force * share, Vec3A::ZERO, reductions);
        normal_force * (1.0 - share)
    }

    /// Adds a force on the particle at `index`, in the units of the sums, to the load on `solid`. It acts at
    /// `offset` from the particle.
    fn apply(
        &self,
        index: usize,
        solid: usize,
        force: Vec3A,
        offset: Vec3A,
        reductions: &mut ThreadReductions,
    ) {
        let inputs = self.0.inputs;
        let params = inputs.params;
        let (object, arm) = inputs.owner_and_arm(index);
        let between_centers =
            Vec3A::from(object.center) - Vec3A::from(inputs.objects.obstacles[solid].center);
        let force = self.0.acceleration(force) * (volume(inputs.kind(index)) * params.load_scale);
        let torque = (arm + offset + between_centers).cross(force) / params.support_radius;
        let load = reductions.load(solid);
        for axis in 0..3 {
            accumulate(&mut load.force[axis], force[axis]);
            accumulate(&mut load.torque[axis], torque[axis]);
        }
    }

    /// A cloth stands for a sheet with no thickness, so each side's pressure is taken at the sheet, in place of
    /// the mean of the pair. It then has no buoyancy.
    fn add_point_load(
        &self,
        index: usize,
        pressure: f32,
        has_shear: bool,
        sums: &Sums,
        load: &mut FixedLoad,
    ) {
        let params = self.0.inputs.params;
        let shear = if has_shear { vector(sums, sum::VISCOUS_FORCE) } else { Vec3A::ZERO };
        let to_sheet =
            -self.hydrostatic_pressure(self.0.inputs.owner_and_arm(index).1).min(pressure.max(0.0));
        let at_sheet = vector(sums, sum::OWN_PRESSURE) + vector(sums, sum::WETTED) * to_sheet;
        let force = self.0.acceleration(at_sheet * 2.0 + shear)
            * (volume(self.0.inputs.kind(index)) * params.load_scale);
        let velocity = vector(sums, sum::VELOCITY)
            * (SphReductions::MEAN_SCALE * (params.density / params.bulk_modulus).sqrt());
        for axis in 0..3 {
            accumulate(&mut load.force[axis], force[axis]);
            accumulate(&mut load.torque[axis], velocity[axis]);
        }
        accumulate(&mut load.wetted, sums[sum::WEIGHT] * SphReductions::MEAN_SCALE);
    }

    /// Morris's viscosity gives the stress μ ∇v, so the part μ ∇vᵀ of a turning wall is added. Nor does it act
    /// along the line between two particles, so its torque is taken halfway between them, at the wall.
    fn add_morris_shear(&self, index: usize, solid: usize, sums: &Sums, reductions: &mut ThreadReductions) {
        let params = self.0.inputs.params;
        let wetted = vector(sums, sum::WETTED);
        let spin = Vec3A::from(self.0.inputs.objects.obstacles[solid].angular_velocity);
        let force = vector(sums, sum::VISCOUS_FORCE)
            + spin.cross(wetted) * (2.0 * params.density * params.morris_viscosity);
        let share = params.morris_viscosity / (params.morris_viscosity + params.monaghan_viscosity);
        let offset = wetted * (-share * params.support_radius / (2.0 * sums[sum::WEIGHT]));
        self.apply(index, solid, force, offset, reductions);
    }

    fn add_load(&self, index: usize, own: &ParticleRecord, sums: &Sums, reductions: &mut ThreadReductions) {
        if !self.wants_load(index) {
            return;
        }
        let inputs = self.0.inputs;
        let solid = inputs.owner(index);
        let flags = inputs.objects.obstacles[solid].flags;
        // The word is negative for free slip.
        let has_shear = own.payload.w > 0.0 && sums[sum::WEIGHT] > 0.0;
        if flags & SphObject::POINT != 0 {
            return self.add_point_load(index, own.scalar, has_shear, sums, reductions.load(solid));
        }
        let area = sums[sum::WEIGHT] * (volume(inputs.kind(index)) * SphReductions::MEAN_SCALE);
        let at_center = own.scalar - self.hydrostatic_pressure(inputs.owner_and_arm(index).1);
        accumulate(&mut reductions.load(solid).wetted, area);
        accumulate(
            &mut reductions.load(solid).wetted_pressure,
            area * at_center / inputs.params.bulk_modulus,
        );
        let mut force = vector(sums, sum::OWN_PRESSURE) + vector(sums, sum::FLUID_PRESSURE);
        if flags & SphObject::FREE_BODY != 0 {
            force += self.free_body_terms(index, own.scalar, sums, reductions.load(solid));
        } else if inputs.params.loaded_flag == SphObject::GAUGED
            && (solid < SIDES || self.junction(index).is_some())
        {
            force = self.share_with_junction(index, force, reductions);
        }
        if has_shear && inputs.params.morris_viscosity > 0.0 {
            self.add_morris_shear(index, solid, sums, reductions);
        } else if has_shear {
            force += vector(sums, sum::VISCOUS_FORCE);
        }
        if force != Vec3A::ZERO {
            self.apply(index, solid, force, Vec3A::ZERO, reductions);
        }
    }
}

impl SphPass<SUMS> for SolidLoads<'_> {
    type First = ();
    type Second = ();
    type Own<S: Simd> = Lanes<S>;
    const FINISHES_ALL: bool = false;

    fn wants(&self, cluster: &SphCluster) -> bool {
        cluster.is_passive && cluster.members().iter().any(|&index| self.wants_load(index as usize))
    }

    #[inline(always)]
    fn add<S: Simd>(&self, own: &Lanes<S>, pair: &SphPair<S>, sums: &mut [f32x8<S>; SUMS]) {
        let terms = self.0.of_pair(own, pair);
        let weight = terms.weight;
        let surface = surface_weight(pair.other.word);
        let pressure = match self.0.inputs.params.has_thin_solids {
            0 => own.scalar,
            _ => self.0.mirrored(pair.other.scalar + terms.hydrostatic, 1.0 - surface),
        };
        add_scaled(&mut sums[sum::OWN_PRESSURE..], pair.d, pressure * weight);
        add_scaled(&mut sums[sum::FLUID_PRESSURE..], pair.d, pair.other.scalar * weight);
        add_scaled(&mut sums[sum::VELOCITY..], pair.other.vector, weight);
        add_scaled(&mut sums[sum::VISCOUS_FORCE..], pair.d, terms.radial_drag);
        add_scaled(&mut sums[sum::VISCOUS_FORCE..], terms.relative_velocity, terms.drag);
        add_scaled(&mut sums[sum::WETTED..], pair.d, weight);
        add_scaled(&mut sums[sum::HYDROSTATIC..], pair.d, weight * terms.hydrostatic);
        sums[sum::WEIGHT] += weight;
        sums[sum::SURFACE] = weight.mul_add(surface, sums[sum::SURFACE]);
    }

    #[inline(always)]
    fn finish(
        &self,
        index: usize,
        own: &ParticleRecord,
        sums: Sums,
        reductions: &mut ThreadReductions,
    ) -> ((), ()) {
        self.add_load(index, own, &sums, reductions);
        ((), ())
    }

    fn finish_unclustered(&self, unclustered: &[u32], reductions: &mut ThreadReductions) {
        if self.0.inputs.params.loaded_flag == SphObject::COUPLED {
            for &index in unclustered {
                self.add_load(index as usize, &ParticleRecord::default(), &[0.0; SUMS], reductions);
            }
        }
    }
}
