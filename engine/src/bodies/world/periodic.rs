//! Periodic boxes, which Rapier does not have.
//!
//! Rapier's copy of each solid is kept inside the box, together with the solids that are jointed to it. A solid
//! near a periodic side also has a *ghost* beyond the opposite side. A ghost takes its solid's state before each
//! step, and what the step does to it is thrown away: the solid gets the same from the other body's ghost.

use std::collections::BTreeMap;

use glam::{DVec3, IVec3};
use rapier3d_f64::prelude::*;
use serde::{Deserialize, Serialize};

use super::convert::{from_vector, to_vector};
use crate::bodies::solid::SolidState;
use crate::space::{Domain, SIDES};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct PeriodicImages {
    /// For each solid: its true position minus Rapier's.
    pub shifts: Vec<DVec3>,
    /// For each solid: the lowest of the solids that it is jointed to, however indirectly.
    leaders: Vec<usize>,
    /// By solid and image.
    ghosts: BTreeMap<(usize, [i32; 3]), RigidBodyHandle>,
}

/// Keeps a solid from colliding with its own ghost, which it touches if it spans the box.
pub(super) struct OwnGhostFilter;

impl PhysicsHooks for OwnGhostFilter {
    fn filter_contact_pair(&self, pair: &PairFilterContext) -> Option<SolverFlags> {
        let [first, second] = [pair.collider1, pair.collider2].map(|handle| pair.colliders[handle].user_data);
        (first != second).then(SolverFlags::default)
    }
}

impl PeriodicImages {
    pub(super) fn push(&mut self) {
        let solid = self.leaders.len();
        self.leaders.push(if solid < SIDES.len() { 0 } else { solid });
        self.shifts.push(DVec3::ZERO);
    }

    pub(super) fn join(&mut self, solids: [usize; 2]) {
        let [first, second] = solids.map(|solid| self.leaders[solid]);
        let followers = self.leaders.iter_mut().filter(|leader| **leader == first.max(second));
        followers.for_each(|leader| *leader = first.min(second));
    }

    /// Moves the groups that have left the box back into it. `handles` has Rapier's body for each solid.
    pub(super) fn wrap(
        &mut self,
        domain: &Domain,
        states: &[SolidState],
        handles: &[RigidBodyHandle],
        world: &mut PhysicsWorld,
    ) {
        for (solid, &handle) in handles.iter().enumerate() {
            let offset = states[self.leaders[solid]].pose.position - domain.center();
            let shift = domain.cell
                * domain.fractional(domain.origin + offset - domain.minimum_image(offset)).round();
            if shift != std::mem::replace(&mut self.shifts[solid], shift) {
                world.bodies[handle].set_translation(to_vector(states[solid].pose.position - shift), true);
            }
        }
    }

    /// Gives each solid the ghosts that a free body could touch, in the solid's present state.
    pub(super) fn update_ghosts(
        &mut self,
        domain: &Domain,
        states: &[SolidState],
        handles: &[RigidBodyHandle],
        world: &mut PhysicsWorld,
    ) {
        let (low, high) = domain.bounds();
        let outside = |point: DVec3| {
            let beyond = point - point.clamp(low, high);
            (beyond - domain.nonperiodic_part(beyond)).length()
        };
        let position = |solid: usize| states[solid].pose.position - self.shifts[solid];
        let bodies = (0..handles.len()).filter(|&solid| states[solid].body.is_some());
        let margin =
            bodies.map(|solid| states[solid].bounding_radius + outside(position(solid))).fold(0.0, f64::max)
                + world.integration_parameters.prediction_distance();
        let images = (0..27).map(|k| IVec3::new(k % 3, k / 3 % 3, k / 9) - 1);
        let is_periodic =
            |image: &IVec3| *image != IVec3::ZERO && domain.nonperiodic_part(image.as_dvec3()) == DVec3::ZERO;
        for image in images.filter(is_periodic) {
            let offset = domain.cell * image.as_dvec3();
            for (solid, &handle) in handles.iter().enumerate().skip(SIDES.len()) {
                let key = (solid, image.into());
                if outside(position(solid) + offset) < margin + states[solid].bounding_radius {
                    let ghost = *self.ghosts.entry(key).or_insert_with(|| insert_ghost(world, handle));
                    copy_state(world, handle, ghost, offset);
                } else if let Some(ghost) = self.ghosts.remove(&key) {
                    world.remove_body(ghost);
                }
            }
        }
    }
}

fn insert_ghost(world: &mut PhysicsWorld, original: RigidBodyHandle) -> RigidBodyHandle {
    let body = world.bodies[original].clone();
    let colliders: Vec<_> = body.colliders().iter().map(|&handle| world.colliders[handle].clone()).collect();
    let ghost = world.insert_body(body);
    for mut collider in colliders {
        collider.set_active_hooks(ActiveHooks::FILTER_CONTACT_PAIRS);
        world.insert_collider(collider, Some(ghost));
    }
    ghost
}

fn copy_state(world: &mut PhysicsWorld, original: RigidBodyHandle, ghost: RigidBodyHandle, offset: DVec3) {
    let moved =
        |pose: &Pose| Pose::from_parts(to_vector(from_vector(pose.translation) + offset), pose.rotation);
    let original = &world.bodies[original];
    let poses = [original.position(), original.next_position()].map(moved);
    let [velocity, spin, force, torque] =
        [original.linvel(), original.angvel(), original.user_force(), original.user_torque()];
    let ghost = &mut world.bodies[ghost];
    ghost.set_position(poses[0], true);
    if ghost.is_dynamic() {
        ghost.set_linvel(velocity, true);
        ghost.set_angvel(spin, true);
        super::set_load(ghost, force, torque);
    } else {
        ghost.set_next_kinematic_position(poses[1]);
    }
}
