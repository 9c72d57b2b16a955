//! The solids as a rope or a cloth sees them during its substeps, and its contacts with them.
//!
//! Contacts are found once in a step, and are then planes that move with their solids. They are inelastic, with
//! Coulomb friction, and act from the substep before their gap closes.

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::fluid::SphObject;

use super::spec::{FlexibleKind, FlexibleSpec};
use super::state::FlexibleState;
use crate::bodies::motion::SpatialVector;
use crate::bodies::nearby::NearbySolids;
use crate::bodies::shape::ShapeContext;
use crate::bodies::solid::SolidState;
use crate::bodies::spec::SolidSpec;
use crate::space::SIDES;

/// An overlap is removed by at most this many spacings in a step.
const MAX_DEPENETRATION: f64 = 0.02;

/// A solid during the substeps. A free body gives way to the impulses that it gets, and keeps accelerating under
/// all its other loads. If it stood still until the step's end, a stiff rope would shake a light body apart.
pub(super) struct Partner {
    pub solid: usize,
    pub velocity: SpatialVector,
    acceleration: SpatialVector,
    inverse_mass: f64,
    inverse_inertia: DMat3,
    /// The impulse that it has got, with its moment; and the part of it that came through contacts.
    pub impulse: SpatialVector,
    pub contact_impulse: DVec3,
}

impl Partner {
    fn new(solid: usize, state: &SolidState, load: SpatialVector) -> Self {
        let inverse_mass = state.body.as_ref().map_or(0.0, |body| 1.0 / body.mass);
        let inverse_inertia =
            state.body.as_ref().map_or(DMat3::ZERO, |body| body.world_inertia(state.pose.rotation).inverse());
        let reaction = state.body.as_ref().map(|body| body.reaction).unwrap_or_default();
        Self {
            solid,
            velocity: state.body.as_ref().map_or(state.velocity, |body| body.velocity),
            acceleration: SpatialVector {
                linear: (load.linear + reaction.linear) * inverse_mass,
                angular: inverse_inertia * (load.angular + reaction.angular),
            },
            inverse_mass,
            inverse_inertia,
            impulse: SpatialVector::default(),
            contact_impulse: DVec3::ZERO,
        }
    }

    pub(super) fn accelerate(&mut self, dt: f64) {
        self.velocity.linear += self.acceleration.linear * dt;
        self.velocity.angular += self.acceleration.angular * dt;
    }

    pub(super) fn push(&mut self, impulse: DVec3, arm: DVec3) {
        self.impulse.add_force(impulse, arm);
        self.velocity.linear += impulse * self.inverse_mass;
        self.velocity.angular += self.inverse_inertia * arm.cross(impulse);
    }

    /// A bound on the velocity that a unit impulse gives the point at `arm`.
    pub(super) fn inverse_effective_mass(&self, arm: DVec3) -> f64 {
        let about = |axis: DVec3| arm.cross(axis).dot(self.inverse_inertia * arm.cross(axis));
        self.inverse_mass + DVec3::AXES.map(about).iter().sum::<f64>()
    }
}

/// The solids, and for each the load on it from all but ropes and cloths.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub context: ShapeContext<'a>,
    pub solids: &'a [SolidSpec],
    pub states: &'a [SolidState],
    pub nearby: &'a NearbySolids,
    pub loads: &'a [SpatialVector],
}

impl Surroundings<'_> {
    /// The walls and solids near a point, with the signed distance to each.
    pub(super) fn gaps(&self, point: DVec3) -> impl Iterator<Item = (usize, f64)> {
        let walls = (0..SIDES.len()).filter(|&side| self.context.domain.is_wall(side));
        let solids = self.nearby.at(point).take_while(|&solid| solid < self.states.len());
        let solids = solids.filter(|&solid| self.states[solid].role == SphObject::SOLID);
        walls.chain(solids).map(move |solid| (solid, self.states[solid].distance(self.context, point)))
    }

    /// The index of a solid among the `partners`, to which it is added if need be.
    pub(super) fn partner(&self, partners: &mut Vec<Partner>, solid: usize) -> usize {
        partners.iter().position(|partner| partner.solid == solid).unwrap_or_else(|| {
            partners.push(Partner::new(solid, &self.states[solid], self.loads[solid]));
            partners.len() - 1
        })
    }
}

pub(super) struct Contact {
    point: usize,
    partner: usize,
    /// From the solid's position to the point.
    arm: DVec3,
    /// Points out of the solid.
    normal: DVec3,
    gap: f64,
    /// What resists an impulse at the contact.
    mass: f64,
    friction: f64,
    max_separation_speed: f64,
}

/// The contacts that may close within `dt`. `inverse_masses` is by node, and 0 for a pinned one.
pub(super) fn find(
    spec: &FlexibleSpec,
    state: &FlexibleState,
    inverse_masses: &[f64],
    around: Surroundings,
    dt: f64,
    partners: &mut Vec<Partner>,
) -> Vec<Contact> {
    let context = around.context;
    // A rope's middle line lies on a wall, as its anchor does. Lifting it from there would jolt a stiff one.
    let lies_on_walls = matches!(spec.kind, FlexibleKind::Rope { .. });
    let mut contacts = Vec::new();
    for (index, point) in spec.contact_points.iter().enumerate() {
        // A point beside a pin would get a huge lever on its free node.
        if point.parts().any(|(node, _)| inverse_masses[node] == 0.0) {
            continue;
        }
        let position = point.mean(&state.positions);
        let margin = 0.5 * context.spacing + 2.0 * dt * point.mean(&state.velocities).length();
        for (solid, gap) in around.gaps(position).filter(|&(_, gap)| gap < spec.contact_radius + margin) {
            let other = &around.states[solid];
            let starts_inside = || {
                let start = point.parts().map(|(node, weight)| spec.nodes[node].position * weight).sum();
                context.distance(&other.shape, other.rest_pose.to_local(start)) < 0.0
            };
            // It may be tied to a point inside a solid.
            if solid >= SIDES.len() && spec.pins.iter().any(|pin| pin.solid == solid) && starts_inside() {
                continue;
            }
            let arm = context.domain.minimum_image(position - other.pose.position);
            let partner = around.partner(partners, solid);
            let own: f64 = point.parts().map(|(node, weight)| weight * weight * inverse_masses[node]).sum();
            let friction =
                solid.checked_sub(SIDES.len()).map_or(f64::MAX, |solid| around.solids[solid].friction);
            contacts.push(Contact {
                point: index,
                partner,
                arm,
                normal: other.pose.rotation
                    * context.normal(&other.shape, other.pose.rotation.inverse() * arm),
                gap: if lies_on_walls && solid < SIDES.len() { gap } else { gap - spec.contact_radius },
                mass: 1.0 / (own + partners[partner].inverse_effective_mass(arm)),
                friction: spec.friction.min(friction),
                max_separation_speed: MAX_DEPENETRATION * context.spacing / dt,
            });
        }
    }
    contacts
}

impl Contact {
    fn relative_velocity(&self, spec: &FlexibleSpec, velocities: &[DVec3], partners: &[Partner]) -> DVec3 {
        spec.contact_points[self.point].mean(velocities) - partners[self.partner].velocity.at(self.arm)
    }

    /// Changes the velocities so that the gap does not close within the substep `dt`.
    pub(super) fn resolve(
        &self,
        spec: &FlexibleSpec,
        velocities: &mut [DVec3],
        inverse_masses: &[f64],
        partners: &mut [Partner],
        dt: f64,
    ) {
        let relative = self.relative_velocity(spec, velocities, partners);
        let normal_speed = relative.dot(self.normal);
        let push = ((-self.gap / dt).min(self.max_separation_speed) - normal_speed) * self.mass;
        if push <= 0.0 {
            return;
        }
        let sliding = relative - self.normal * normal_speed;
        let impulse = self.normal * push - (sliding * self.mass).clamp_length_max(self.friction * push);
        for (node, weight) in spec.contact_points[self.point].parts() {
            velocities[node] += impulse * (weight * inverse_masses[node]);
        }
        partners[self.partner].push(-impulse, self.arm);
        partners[self.partner].contact_impulse -= impulse;
    }

    pub(super) fn drift(&mut self, spec: &FlexibleSpec, velocities: &[DVec3], partners: &[Partner], dt: f64) {
        self.gap += self.relative_velocity(spec, velocities, partners).dot(self.normal) * dt;
    }
}
