//! One step of everything that the fluid moves: ropes and cloths first, then the rigid bodies under their pull.

use glam::DVec3;

use super::flexible::spec::FlexibleSpec;
use super::flexible::state::FlexibleState;
use super::flexible::step::{self, FlexibleStep, NodePull, SolidImpulse, Surroundings};
use super::flexible::water::{Medium, Wetting};
use super::joint::{JointSpec, JointState};
use super::motion::{Pose, SpatialVector};
use super::nearby::NearbySolids;
use super::shape::ShapeContext;
use super::solid::SolidState;
use super::spec::SolidSpec;
use super::world::World;
pub(crate) use super::world::WorldScales;
use crate::space::SIDES;

/// The parts of a scene that this module moves.
#[derive(Clone, Copy)]
pub(crate) struct Assembly<'a> {
    pub context: ShapeContext<'a>,
    pub solids: &'a [SolidSpec],
    pub joints: &'a [JointSpec],
    pub flexibles: &'a [FlexibleSpec],
}

/// What acts on them in one step.
pub(crate) struct StepInputs<'a> {
    /// By solid: the loads of the fluid and of the user. Gravity is added to them.
    pub loads: Vec<SpatialVector>,
    /// For the points of all ropes and cloths, in order.
    pub wettings: &'a [Wetting],
    pub pull: Option<NodePull>,
    pub nearby: &'a NearbySolids,
    pub medium: Medium,
    pub dt: f64,
    /// Infinite unless speeds are capped.
    pub max_speed: f64,
}

pub(crate) struct Mechanics {
    /// `None` until a step has had a free body.
    world: Option<World>,
    pub scales: WorldScales,
    pub joints: Vec<JointState>,
    pub flexibles: Vec<FlexibleState>,
    /// The longest time step that the springs of joints, ropes and cloths allow.
    pub max_dt: f64,
    flexible_impulses: Vec<SolidImpulse>,
}

impl Mechanics {
    /// `scales` must be set before the first step.
    pub(crate) fn new(assembly: Assembly, states: &[SolidState]) -> Self {
        let limits = assembly
            .joints
            .iter()
            .map(|joint| joint.max_dt(states))
            .chain(assembly.flexibles.iter().map(step::max_dt));
        let at_start =
            |joint: &JointSpec| JointState { position: joint.position(states, 0.0), ..JointState::default() };
        Self {
            world: None,
            scales: WorldScales { length: f64::NAN, speed: f64::NAN, dt: f64::NAN },
            joints: assembly.joints.iter().map(at_start).collect(),
            flexibles: assembly.flexibles.iter().map(|spec| FlexibleState::new(spec, states)).collect(),
            max_dt: limits.fold(f64::INFINITY, f64::min),
            flexible_impulses: Vec::new(),
        }
    }

    /// The rigid bodies' contacts and impulses, in a layout that another release may not read.
    pub(crate) fn snapshot(&self) -> Vec<u8> {
        self.world.as_ref().map(World::snapshot).unwrap_or_default()
    }

    /// Without a snapshot that it can read, the next step starts from the solids' states alone.
    pub(crate) fn restore(&mut self, snapshot: &[u8]) {
        self.world = World::from_snapshot(snapshot);
    }

    /// Takes a step. `poses` says where the solids that are not free bodies go, and gets those that are. Returns
    /// false if a value is no longer finite.
    pub(crate) fn step(
        &mut self,
        assembly: Assembly,
        states: &mut [SolidState],
        poses: &mut [Pose],
        inputs: StepInputs,
    ) -> bool {
        let StepInputs { mut loads, wettings, pull, nearby, medium, dt, max_speed } = inputs;
        let Assembly { context, solids, .. } = assembly;
        for (solid, load) in solids.iter().zip(&mut loads[SIDES.len()..]) {
            if let Some(body) = solid.body() {
                load.linear += medium.gravity * body.mass + body.load.linear;
                load.angular += body.load.angular;
            }
        }
        for (spec, joint) in assembly.joints.iter().zip(&mut self.joints) {
            joint.force = spec.spring_force(joint.position) + spec.constant_force();
            spec.apply(states, joint.force, &mut loads);
        }
        // Velocities are half a step behind, so the kick lasts from the middle of one step to that of the next.
        loads.iter_mut().for_each(|load| *load = load.scaled(medium.kick_dt / dt));

        let around = Surroundings { context, solids, states, nearby, loads: &loads };
        self.flexible_impulses = FlexibleStep { around, wettings, medium, pull, dt, max_speed }
            .take(assembly.flexibles, &mut self.flexibles);
        for impulse in &self.flexible_impulses {
            loads[impulse.solid].linear += impulse.total.linear / dt;
            loads[impulse.solid].angular += impulse.total.angular / dt;
        }
        if states.iter().any(|state| state.body.is_some()) {
            self.step_bodies(assembly, states, &loads, poses, dt, max_speed);
        }
        let is_finite =
            |flexible: &FlexibleState| flexible.positions.iter().all(|position| position.is_finite());
        !self.world.as_ref().is_some_and(World::has_failed) && self.flexibles.iter().all(is_finite)
    }

    fn step_bodies(
        &mut self,
        assembly: Assembly,
        states: &mut [SolidState],
        loads: &[SpatialVector],
        poses: &mut [Pose],
        dt: f64,
        max_speed: f64,
    ) {
        let Assembly { context, solids, joints, .. } = assembly;
        let world =
            self.world.get_or_insert_with(|| World::new(context, solids, joints, states, self.scales));
        for solid in world.solid_count()..SIDES.len() + solids.len() {
            world.add(context, &solids[..=solid - SIDES.len()], &states[solid]);
        }
        let touched = self
            .flexible_impulses
            .iter()
            .filter_map(|impulse| Some((impulse.solid, states[impulse.solid].body.as_ref()?.velocity)));
        let before: Vec<_> = touched.collect();
        world.step(context.domain, states, loads, poses, dt, max_speed);
        states
            .iter_mut()
            .flat_map(|state| &mut state.body)
            .for_each(|body| body.reaction = SpatialVector::default());
        for (solid, before) in before {
            let SolidState { pose, body: Some(body), .. } = &mut states[solid] else { continue };
            body.reaction = SpatialVector {
                linear: (body.velocity.linear - before.linear) * (body.mass / dt) - loads[solid].linear,
                angular: body.world_inertia(pose.rotation) * (body.velocity.angular - before.angular) / dt
                    - loads[solid].angular,
            };
        }
    }

    /// Measures the joints, once the `states` have their poses at the end of a step of `dt`.
    pub(crate) fn finish_step(&mut self, joints: &[JointSpec], states: &[SolidState], dt: f64) {
        let Some(world) = &self.world else { return };
        for (index, (spec, joint)) in joints.iter().zip(&mut self.joints).enumerate() {
            let position = spec.position(states, joint.position);
            let speed = (position - joint.position) / dt;
            let motor = world.motor_impulse(index, spec) / dt;
            let power = -(motor + spec.constant_force()) * speed + 0.0;
            *joint = JointState { position, speed, force: joint.force + motor, power };
        }
    }

    /// The solids that touched this one in the last step, or nearly did.
    pub(crate) fn touching(&self, solid: usize) -> impl Iterator<Item = usize> {
        self.world.iter().flat_map(move |world| world.touching(solid))
    }

    /// The impulse that a solid got from all that touched it in the last step.
    pub(crate) fn contact_impulse(&self, solid: usize) -> DVec3 {
        let flexible = self.flexible_impulses.iter().find(|impulse| impulse.solid == solid);
        self.world.as_ref().map_or(DVec3::ZERO, |world| world.contact_impulse(solid))
            + flexible.map_or(DVec3::ZERO, |impulse| impulse.of_contacts)
    }
}
