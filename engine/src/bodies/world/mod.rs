//! The rigid bodies, their contacts and their joints in Rapier (rapier.rs). No other module uses its types.
//!
//! Rapier takes one substep for each step of the fluid. That makes it the same leapfrog as the fluid's: with
//! several substeps under one load, a light body's rattling against the fluid would grow. Its defaults are for
//! bodies of a meter at 60 steps a second, so every length, speed and frequency is set from the scene.

mod colliders;
mod convert;
mod joints;
mod periodic;

use glam::DVec3;
use rapier3d_f64::prelude::{
    ColliderHandle, FrictionModel, ImpulseJointHandle, IntegrationParameters, PhysicsWorld, RigidBody,
    RigidBodyBuilder, RigidBodyHandle, SpringCoefficients, Vector,
};
use serde::{Deserialize, Serialize};

use self::convert::{from_pose, from_vector, to_pose, to_vector};
use self::periodic::{OwnGhostFilter, PeriodicImages};
use super::joint::JointSpec;
use super::motion::{Pose, SpatialVector};
use super::shape::ShapeContext;
use super::solid::SolidState;
use super::spec::SolidSpec;
use crate::space::{Domain, SIDES};

/// Names the layout of [`World::snapshot`]. It must change with Rapier's version, and with [`World`].
const SNAPSHOT_LAYOUT: &str = "rapier 0.36.1, 1";
/// Sweeps over the contacts and joints in each step. The last step's impulses are the first guess.
const ITERATIONS: usize = 4;
/// The natural frequency of a contact, times the time step. A contact sinks by g / (2π f)² under its own weight.
const CONTACT_FREQUENCY: f64 = 0.25;

/// The sizes from which Rapier's tolerances are set.
#[derive(Clone, Copy)]
pub(crate) struct WorldScales {
    /// The finest detail that matters. No body moves much more than a third of it in a step.
    pub length: f64,
    /// The highest speed that is expected.
    pub speed: f64,
    /// A typical time step.
    pub dt: f64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct World {
    rapier: PhysicsWorld,
    /// By solid. The sides of the box share one body.
    bodies: Vec<RigidBodyHandle>,
    colliders: Vec<Option<ColliderHandle>>,
    joints: Vec<ImpulseJointHandle>,
    images: PeriodicImages,
}

fn integration_parameters(scales: WorldScales) -> IntegrationParameters {
    let softness = SpringCoefficients::new(CONTACT_FREQUENCY / scales.dt, 10.0);
    IntegrationParameters {
        length_unit: scales.length,
        contact_softness: softness,
        static_contact_softness: softness,
        normalized_allowed_linear_error: 1e-3,
        normalized_prediction_distance: 0.5,
        normalized_contact_recycle_distance: 0.05,
        normalized_max_corrective_velocity: 0.05 * scales.speed / scales.length,
        num_solver_iterations: 1,
        num_internal_pgs_iterations: ITERATIONS,
        max_ccd_substeps: 0,
        warmstart_joints: true,
        // With friction at each corner, a sliding box would get a tenth too little of it.
        friction_model: FrictionModel::Simplified,
        ..IntegrationParameters::default()
    }
}

fn set_load(body: &mut RigidBody, force: Vector, torque: Vector) {
    body.reset_forces(false);
    body.reset_torques(false);
    body.add_force(force, false);
    body.add_torque(torque, false);
}

/// A solid that is not a free body.
fn obstacle(state: &SolidState) -> RigidBodyBuilder {
    let builder =
        if state.moves() { RigidBodyBuilder::kinematic_position_based() } else { RigidBodyBuilder::fixed() };
    builder.can_sleep(false)
}

impl World {
    /// `states` has the sides of the box, then one state for each of the `solids`.
    pub(crate) fn new(
        context: ShapeContext,
        solids: &[SolidSpec],
        joints: &[JointSpec],
        states: &[SolidState],
        scales: WorldScales,
    ) -> Self {
        let domain = context.domain;
        let mut rapier = PhysicsWorld {
            gravity: Vector::ZERO,
            integration_parameters: integration_parameters(scales),
            ..PhysicsWorld::default()
        };
        let tank = rapier.insert_body(obstacle(&states[0]).pose(to_pose(states[0].pose)));
        let wall = |side| {
            domain.is_wall(side).then(|| rapier.insert_collider(colliders::wall(domain, side), Some(tank)))
        };
        let colliders = (0..SIDES.len()).map(wall).collect();
        let mut world = Self {
            rapier,
            bodies: vec![tank; SIDES.len()],
            colliders,
            joints: Vec::new(),
            images: PeriodicImages::default(),
        };
        SIDES.iter().for_each(|_| world.images.push());
        (0..solids.len())
            .for_each(|index| world.add(context, &solids[..=index], &states[SIDES.len() + index]));
        for spec in joints {
            let [first, second] = spec.solids.map(|solid| world.bodies[solid]);
            world.joints.push(world.rapier.insert_impulse_joint(first, second, joints::joint(spec, states)));
            world.images.join(spec.solids);
        }
        world
    }

    /// Adds the last of the `solids`, of which the world has all others.
    pub(crate) fn add(&mut self, context: ShapeContext, solids: &[SolidSpec], state: &SolidState) {
        let (solid, earlier) = solids.split_last().expect("there is a solid to add");
        let builder = match solid.body().zip(state.body.as_ref()) {
            Some((spec, body)) => colliders::dynamic_body(context.domain, spec)
                .linvel(to_vector(body.velocity.linear))
                .angvel(to_vector(body.velocity.angular))
                .enabled(!body.has_left),
            None => obstacle(state),
        };
        let handle = self.rapier.insert_body(builder.pose(to_pose(state.pose)));
        let shares_mesh = earlier.last().is_some_and(|last| solid.mesh.is_some() && last.key == solid.key);
        let shape = match self.colliders.last().copied().flatten().filter(|_| shares_mesh) {
            Some(last) => Some(self.rapier.colliders[last].shared_shape().clone()),
            None => colliders::shape(context, solid),
        };
        let collider = shape.map(|shape| {
            colliders::collider(shape, solid, state.body.as_ref()).user_data(self.bodies.len() as u128)
        });
        if let (None, Some(body)) = (&collider, &state.body) {
            self.rapier.bodies[handle]
                .set_additional_mass_properties(colliders::mass_properties(body), false);
        }
        self.colliders.push(collider.map(|collider| self.rapier.insert_collider(collider, Some(handle))));
        self.bodies.push(handle);
        self.images.push();
        let locks =
            solid.body().map(|spec| colliders::jointed_locks(context.domain, spec)).unwrap_or_default();
        if (locks[0] | locks[1]).any() {
            let ground = self.rapier.insert_body(RigidBodyBuilder::fixed());
            self.rapier.insert_impulse_joint(ground, handle, joints::lock(locks, state.rest_pose));
        }
    }

    /// Advances the free bodies by `dt` under their `loads`, while the other solids move to their `poses`. Then
    /// `poses` has the free bodies too, and their states have their new velocities.
    pub(crate) fn step(
        &mut self,
        domain: &Domain,
        states: &mut [SolidState],
        loads: &[SpatialVector],
        poses: &mut [Pose],
        dt: f64,
        max_speed: f64,
    ) {
        let parameters = &mut self.rapier.integration_parameters;
        parameters.dt = dt;
        parameters.normalized_max_linear_velocity = (max_speed / parameters.length_unit).min(f64::MAX);
        let is_periodic = domain.narrowest_periodic().is_some();
        if is_periodic {
            self.images.wrap(domain, states, &self.bodies, &mut self.rapier);
        }
        for (solid, &handle) in self.bodies.iter().enumerate().filter(|(solid, _)| states[*solid].moves()) {
            let body = &mut self.rapier.bodies[handle];
            match &states[solid].body {
                Some(own) if own.has_left => body.set_enabled(false),
                Some(_) => set_load(body, to_vector(loads[solid].linear), to_vector(loads[solid].angular)),
                None => body.set_next_kinematic_position(to_pose(
                    Pose::at(-self.images.shifts[solid]) * poses[solid],
                )),
            }
        }
        if is_periodic {
            self.images.update_ghosts(domain, states, &self.bodies, &mut self.rapier);
        }
        self.rapier.step_with_events(&OwnGhostFilter, &());
        for (solid, (state, &handle)) in states.iter_mut().zip(&self.bodies).enumerate() {
            let Some(own) = state.body.as_mut().filter(|own| !own.has_left) else { continue };
            let body = &self.rapier.bodies[handle];
            if domain.dimensions == 2
                && (body.translation().z != poses[solid].position.z || body.linvel().z != 0.0)
            {
                let body = &mut self.rapier.bodies[handle];
                body.set_translation(body.translation().with_z(poses[solid].position.z), false);
                body.set_linvel(body.linvel().with_z(0.0), false);
            }
            let body = &self.rapier.bodies[handle];
            poses[solid] = Pose::at(self.images.shifts[solid]) * from_pose(body.position());
            own.velocity =
                SpatialVector { linear: from_vector(body.linvel()), angular: from_vector(body.angvel()) };
        }
    }

    /// Whether the last step gave a body a value that is not finite. Rapier then takes that body out.
    pub(crate) fn has_failed(&self) -> bool {
        !self.rapier.quarantine().is_empty()
    }

    /// The solids that this one touches or nearly touches. Any wall of the box counts as its first side.
    pub(crate) fn touching(&self, solid: usize) -> impl Iterator<Item = usize> {
        self.colliders.get(solid).copied().flatten().into_iter().flat_map(move |own| {
            self.rapier.contact_pairs_with(own).filter(|pair| pair.has_any_active_contact()).map(
                move |pair| {
                    let other = if pair.collider1 == own { pair.collider2 } else { pair.collider1 };
                    self.rapier.colliders[other].user_data as usize
                },
            )
        })
    }

    /// The impulse of all contacts on a solid in the last step, friction included.
    pub(crate) fn contact_impulse(&self, solid: usize) -> DVec3 {
        let Some(collider) = self.colliders[solid] else { return DVec3::ZERO };
        let mut sum = Vector::ZERO;
        for pair in self.rapier.contact_pairs_with(collider) {
            let sign = if pair.collider1 == collider { 1.0 } else { -1.0 };
            for manifold in pair.solver_manifolds() {
                for (index, contact) in manifold.data.solver_contacts.iter().enumerate() {
                    let point = &manifold.points[contact.contact_indices()[0] as usize].data;
                    // Every point has the friction of the whole manifold.
                    let friction = if index == 0 { point.warmstart_tangent_world } else { Vector::ZERO };
                    sum += (friction - manifold.data.normal * point.impulse) * sign;
                }
            }
        }
        from_vector(sum)
    }

    /// The impulse of a joint's motor or damper on its second solid in the last step.
    pub(crate) fn motor_impulse(&self, index: usize, spec: &JointSpec) -> f64 {
        let joint = self.rapier.impulse_joints.get(self.joints[index]).expect("no joint is removed");
        joint.data.motor(joints::free_axis(spec.kind)).map_or(0.0, |motor| -motor.impulse)
    }

    /// The whole world, with the impulses of its contacts, from which a run goes on to the bit.
    pub(crate) fn snapshot(&self) -> Vec<u8> {
        rmp_serde::to_vec(&(SNAPSHOT_LAYOUT, self)).expect("writing to memory cannot fail")
    }

    /// `None` if the snapshot has another layout. The world can then be built again from the bodies' states.
    pub(crate) fn from_snapshot(bytes: &[u8]) -> Option<Self> {
        let start = rmp_serde::to_vec(&(SNAPSHOT_LAYOUT, ())).ok()?;
        bytes.starts_with(&start[..start.len() - 1]).then_some(())?;
        rmp_serde::from_slice::<(String, Self)>(bytes).ok().map(|snapshot| snapshot.1)
    }

    pub(crate) fn solid_count(&self) -> usize {
        self.bodies.len()
    }
}
