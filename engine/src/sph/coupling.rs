//! The part of a step that moves the solids: it reads the fluid's loads, and hands them to `bodies`.

use glam::DVec3;
use meniscus_kernels::layout::fluid::{FixedLoad, SIDES};

use super::boundaries::points;
use super::clock::SphClock;
use super::model::Mobility;
use super::system::SphSystem;
use crate::api::solver::Halt;
use crate::base::text::significant;
use crate::bodies::flexible::spec::FlexibleKind;
use crate::bodies::flexible::water::{Medium, Wetting};
use crate::bodies::mechanics::StepInputs;
use crate::bodies::motion::{Pose, SpatialVector};
use crate::bodies::solid::SolidState;
use crate::space::BoundaryKind;

/// Beyond this strain, gaps open between the points of a cloth.
const LEAKING_STRAIN: f64 = 0.4;
/// Bodies and cloths are checked once in this many steps.
const CHECK_INTERVAL: u64 = 16;
/// The pressure inside heaps of bodies is updated once in this many steps.
const SEEPAGE_INTERVAL: u64 = 8;
/// The bodies are grouped into heaps once in this many steps.
const HEAP_INTERVAL: u64 = 4 * SEEPAGE_INTERVAL;

impl SphSystem {
    /// One unit of the forces in a [`FixedLoad`].
    fn force_unit(&self) -> f64 {
        self.model.fluid.density * self.model.unit_volume() / f64::from(self.params.load_scale)
    }

    /// Takes the loads of a force computation.
    pub(super) fn record_loads(&mut self, loads: &[FixedLoad]) {
        loads.clone_into(&mut self.loads);
        self.solids.share_shortfalls(&self.model, loads, self.force_unit(), self.effective_gravity());
    }

    /// The fluid's force on an object, and its torque about the object's position, from `loads` that have it.
    fn raw_load(&self, loads: &[FixedLoad], object: usize) -> SpatialVector {
        let Some(load) = loads.get(object) else { return SpatialVector::default() };
        let force_unit = self.force_unit();
        let torque_unit = force_unit * self.model.fluid.support_radius();
        SpatialVector {
            linear: DVec3::from(load.force.map(|sum| sum as f64 * force_unit)),
            angular: DVec3::from(load.torque.map(|sum| sum as f64 * torque_unit)),
        }
    }

    /// The same for a solid, with the buoyancy that the back end left out.
    pub(super) fn load(&self, loads: &[FixedLoad], solid: usize) -> SpatialVector {
        let mut load = self.raw_load(loads, solid);
        if let SolidState { pose, body: Some(body), .. } = &self.solids.states[solid] {
            let buoyancy = self.solids.immersions[solid].buoyancy(&self.model, self.effective_gravity());
            load.add_force(buoyancy, pose.rotation * body.centroid);
        }
        load
    }

    /// For the points of all ropes and cloths, in order.
    fn wettings(&self) -> Vec<Wetting> {
        let model = &self.model;
        let full_weights = model
            .flexibles
            .iter()
            .zip(&self.solids.full_weights)
            .flat_map(|(spec, &weight)| spec.points.iter().map(move |_| weight));
        let wetting = |(object, full_weight): (usize, f64)| {
            let force = self.raw_load(&self.loads, object).linear;
            Some(points::wetting(
                model,
                self.loads.get(object)?,
                force,
                full_weight,
                self.constants.sound_speed,
            ))
        };
        (self.solids.states.len()..)
            .zip(full_weights)
            .map(|point| wetting(point).unwrap_or_default())
            .collect()
    }

    /// Where each solid that is not a free body is at the end of the coming step. Free bodies stay where they are.
    fn prescribed_poses(&mut self) -> Vec<Pose> {
        let SphClock { time, dt, .. } = self.clock;
        for (index, absorber) in self.model.absorbers.iter().enumerate() {
            let head = self.model.gravity.dot(self.solids.states[absorber.solid].pose.position);
            let unit = f64::from(self.params.bulk_modulus) / self.model.fluid.density;
            let load = self.loads.get(absorber.solid).filter(|load| load.wetted > 0);
            let pressure = load.map(|load| load.wetted_pressure as f64 / load.wetted as f64 * unit - head);
            absorber.advance(&mut self.solids.absorbers[index], pressure, time, dt);
        }
        let model = &self.model;
        let solids = &mut self.solids;
        solids.box_pose = model.motion.as_ref().map_or(Pose::IDENTITY, |motion| motion.at(time + dt));
        let correction = |solid: usize| {
            let mut absorbers = model.absorbers.iter().zip(&solids.absorbers);
            absorbers.find(|(absorber, _)| absorber.solid == solid).map_or(0.0, |(_, state)| state.correction)
        };
        let pose = |(index, state): (usize, &SolidState)| match index
            .checked_sub(SIDES)
            .and_then(|solid| model.solids.get(solid))
            .map(|solid| &solid.mobility)
        {
            Some(Mobility::Free(_)) => state.pose,
            Some(Mobility::Driven(motion)) => {
                solids.box_pose * motion.corrected_at(time + dt, correction(index)) * state.rest_pose
            }
            _ => solids.box_pose * state.rest_pose,
        };
        solids.states.iter().enumerate().map(pose).collect()
    }

    /// Moves the solids, the ropes and the cloths to the end of the coming step.
    pub(super) fn advance_solids(&mut self) -> Result<(), Halt> {
        if self.model.flexibles.is_empty() && !self.solids.states.iter().any(SolidState::moves) {
            return Ok(());
        }
        let SphClock { last_dt, dt, .. } = self.clock;
        let kick_dt = (last_dt + dt) / 2.0;
        let mut poses = self.prescribed_poses();
        let mut loads: Vec<_> = (0..poses.len()).map(|solid| self.load(&self.loads, solid)).collect();
        let wettings = self.wettings();
        self.follow_loads();
        let model = &self.model;
        let pull = self
            .body_grab
            .as_mut()
            .and_then(|grab| grab.pull(model, &self.constants, &self.solids, &mut loads, dt));

        let solids = &mut self.solids;
        let known_kick_dt = std::mem::replace(&mut solids.has_moved, true).then_some(kick_dt);
        for (state, &pose) in solids.states.iter_mut().zip(&poses).filter(|(state, _)| state.body.is_none()) {
            state.set_velocity_towards(pose, dt, known_kick_dt);
        }
        let medium = Medium { density: model.fluid.density, gravity: model.gravity, kick_dt };
        let max_speed = f64::from(self.params.speed_cap);
        let inputs =
            StepInputs { loads, wettings: &wettings, pull, nearby: &solids.nearby, medium, dt, max_speed };
        let is_finite = solids.mechanics.step(model.assembly(), &mut solids.states, &mut poses, inputs);
        for (state, pose) in solids.states.iter_mut().zip(poses) {
            // A free body's acceleration is left out of the pressure of its boundary particles. It would be
            // fed back one step late, which makes a light body unstable.
            if state.body.is_some() {
                state.set_velocity_towards(pose, dt, None);
            }
            state.pose = pose;
        }
        solids.mechanics.finish_step(&model.joints, &solids.states, dt);
        self.check_speeds(is_finite)?;
        if self.clock.step.is_multiple_of(CHECK_INTERVAL) {
            self.stop_lost_bodies();
            self.warn_of_leaks();
        }
        Ok(())
    }

    /// Updates each free body's immersion, for the next force computation.
    fn follow_loads(&mut self) {
        let immersions = self.solids.immersions.iter_mut().zip(&self.loads).zip(&self.solids.states);
        for ((immersion, load), _) in immersions.filter(|(_, solid)| solid.body.is_some()) {
            immersion.update(load, self.params.bulk_modulus.into());
        }
        if !self.model.is_dry && self.clock.step.is_multiple_of(SEEPAGE_INTERVAL) {
            self.solids.spread_seepage_pressure(&self.model);
            if self.clock.step.is_multiple_of(HEAP_INTERVAL) {
                self.solids.find_heaps(&self.model, self.constants.has_free_surface, self.clock.dt);
            }
        }
    }

    /// The cell grid cannot follow a particle that moves by more than a cell.
    fn check_speeds(&self, is_finite: bool) -> Result<(), Halt> {
        let model = &self.model;
        let limit = if model.is_dry { f64::INFINITY } else { model.fluid.support_radius() / self.clock.dt };
        let speed = |state: &SolidState| {
            state.velocity.linear.length() + state.velocity.angular.length() * state.bounding_radius
        };
        let bodies =
            model.solids.iter().zip(&self.solids.states[SIDES..]).filter(|(_, state)| state.body.is_some());
        let flexibles = model.flexibles.iter().zip(&self.solids.mechanics.flexibles);
        let mut speeds = bodies.map(|(solid, state)| (&solid.key, speed(state))).chain(flexibles.flat_map(
            |(spec, state)| state.mean_velocities.iter().map(|velocity| (&spec.key, velocity.length())),
        ));
        let cause = match speeds.find(|(_, speed)| speed.is_nan() || *speed >= limit) {
            Some((key, _)) => format!("{key} moves several times as fast as sound"),
            None if is_finite => return Ok(()),
            None => "the motion of a free body is no longer finite".into(),
        };
        Err(Halt::Explained {
            cause,
            help: "check its mass or its `density`, what pulls on it, and their units",
        })
    }

    /// Stops the bodies that are far beyond an open side and cannot come back. They would fall for ever.
    fn stop_lost_bodies(&mut self) {
        let model = &self.model;
        let domain = &model.domain;
        let diagonal = domain.flatten(domain.cell.diagonal()).length();
        for (index, solid) in model.solids.iter().enumerate() {
            let state = &mut self.solids.states[SIDES + index];
            let offset = self.solids.box_pose.to_local(state.pose.position) - domain.center();
            let Some(body) = state.body.as_mut().filter(|body| !body.has_left) else { continue };
            let has_left_by = |side: usize| {
                let outward = DVec3::AXES[side / 2] * if side.is_multiple_of(2) { -1.0 } else { 1.0 };
                domain.sides[side / 2][side % 2] == BoundaryKind::Open
                    && offset.dot(outward) > domain.width(side / 2) / 2.0 + diagonal + state.bounding_radius
                    && model.gravity.dot(outward) >= 0.0
            };
            if (0..2 * domain.dimensions).any(has_left_by) && !model.is_tied(SIDES + index) {
                body.has_left = true;
                body.velocity = SpatialVector::default();
                let time = significant(self.clock.time, 3);
                let count = model.solids.iter().filter(|other| other.key == solid.key).count();
                self.warnings.push(match count {
                    1 => format!("{} has left the box, and is no longer moved from {time} s on", solid.key),
                    _ => format!("copies of {} have left the box, and are no longer moved", solid.key),
                });
            }
        }
    }

    fn warn_of_leaks(&mut self) {
        for (spec, state) in self.model.flexibles.iter().zip(&self.solids.mechanics.flexibles) {
            if matches!(spec.kind, FlexibleKind::Cloth { .. }) && state.max_strain(spec) > LEAKING_STRAIN {
                let share = 100.0 * LEAKING_STRAIN;
                self.warnings.push(format!(
                    "{} is stretched by over {share}%, and things may pass through it: raise its `stiffness`",
                    spec.key
                ));
            }
        }
    }
}
