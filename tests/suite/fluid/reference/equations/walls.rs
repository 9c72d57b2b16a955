//! The boundary condition of the reference step.

use glam::DVec3;

use super::{Physics, ROUNDING, Real, Step, Term, Values, Vector};

impl Step<'_> {
    fn capillary_suction(&self) -> f64 {
        2.0 * self.physics.surface_tension / self.physics.spacing
    }

    /// A wall holds suction as far as it is in the bulk, and as far as surface tension keeps the air out.
    pub(super) fn held_by_wall(&self, pressure: Real, bulk: Real) -> Real {
        let lowest = pressure * bulk * self.factor(Term::WallSuction) - self.capillary_suction();
        pressure + (lowest - pressure).at_least(0.0)
    }

    /// The wall's shear stress, over that of the no-slip condition.
    fn wall_drag(&self, roughness: f64, speed: Real, surface: Real) -> Real {
        let Physics { viscosity, density, .. } = self.physics;
        let y = self.wall_distance;
        let law = |speed: f64| {
            let laminar = (viscosity * speed / y).sqrt();
            let improve = |friction_velocity: f64| {
                let roughness_length = roughness / 30.0 + viscosity / (9.0 * friction_velocity);
                laminar.max(0.41 * speed / (1.0 + y / roughness_length).ln())
            };
            improve(improve(laminar.max(speed / 20.0))).powi(2) / speed
        };
        let drag = speed.at_least(1e-12).map_monotone(law).give_or_take_fraction(16.0 * ROUNDING)
            * self.factor(Term::WallLaw);
        let friction = surface
            * (0.5 * (self.capillary_suction() / density).sqrt() * self.factor(Term::ContactLineFriction));
        let stable =
            0.07 * (self.physics.support_radius() / 2.0).powi(2) / (self.total_viscosity * self.before.dt);
        ((drag + (friction - drag).at_least(0.0)) * (y / self.total_viscosity))
            .at_most(stable.clamp(1.0, 20.0))
    }

    /// The boundary condition of Adami, Hu and Adams (2012) with a wall law, for all particles.
    pub fn boundary_values(&self) -> Vec<Values> {
        let particles = &self.before.particles;
        let values = |i: usize| {
            let Some(owner) = particles[i].solid else {
                return Values {
                    pressure: particles[i].pressure.into(),
                    velocity: particles[i].velocity.into(),
                    is_narrow: Real::default(),
                };
            };
            let fluid = || self.neighbors_before[i].iter();
            let weight: Real = fluid().map(|n| n.w).sum();
            if weight.value == 0.0 {
                return Values::default();
            }
            let pressure = fluid().map(|n| n.w * particles[n.j].pressure).sum::<Real>() / weight;
            let velocity =
                fluid().map(|n| Vector::from(particles[n.j].velocity) * n.w).sum::<Vector>() / weight;
            let offset = fluid().map(|n| n.r * n.w).sum::<Vector>() / weight;

            let solid = &self.before.solids[owner];
            let arm = self.arm(self.before, i, owner);
            let omega = Vector::from(solid.angular_velocity);
            let wall_acceleration = Vector::from(solid.angular_acceleration).cross(arm)
                + omega.cross(omega.cross(arm))
                + solid.acceleration;
            let wall_velocity = omega.cross(arm - offset / 2.0) + solid.velocity;
            let body_force = Vector::from(self.hydrostatic_gravity) * self.factor(Term::BoundaryHydrostatics)
                - wall_acceleration * self.factor(Term::BoundaryAcceleration);
            let pressure = pressure * self.factor(Term::BoundaryPressure)
                + body_force.dot(offset) * self.physics.density;
            let bulk = fluid().map(|n| n.w * self.bulk_weight(n.j)).sum::<Real>() / weight;
            let wall_velocity = wall_velocity * self.factor(Term::BoundaryVelocity);
            let slip = velocity * self.factor(Term::GhostVelocity) - wall_velocity;
            let normal = offset.normalize_or_zero();
            let tangential = slip - normal * slip.dot(normal);
            let roughness = if owner < 6 { self.physics.roughness } else { 0.0 };
            let drag = match particles[i].is_free_slip {
                true => Real::from(1.0),
                false => self.wall_drag(roughness, tangential.length(), Real::from(1.0) - bulk),
            };
            let is_centered =
                (Real::from(0.15) - offset.length() / self.physics.support_radius()).is_positive();
            let is_half_wet = (weight - 0.33).is_positive() * (Real::from(0.6) - weight).is_positive();
            // The only solid near the free body is the floor.
            let is_in_gap = solid.seepage_pressure.map_or(Real::default(), |pressure| {
                let up = DVec3::AXES[self.physics.dimensions - 1];
                let height = (Vector::from(particles[i].position) - offset).dot(up);
                let weight = Vector::from(self.hydrostatic_gravity * self.physics.density);
                (Real::from(self.physics.support_radius()) - height).is_positive()
                    * ((arm - offset).dot(weight) + pressure + self.head()).is_positive()
            });
            Values {
                pressure: self.held_by_wall(pressure, bulk),
                velocity: wall_velocity - slip + tangential * (drag * -2.0 + 2.0),
                is_narrow: is_centered * is_half_wet * f64::from(self.physics.has_thin_solid) + is_in_gap,
            }
        };
        (0..particles.len()).map(values).collect()
    }
}
