//! The state of a fluid run that lives on the host: everything but the particles.

use std::sync::Arc;

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::fluid::{MAX_SOLIDS, SphObject, SphParams, SphReductions, StaticGeometry};
use rayon::ThreadPool;

use super::boundaries::inlets::Emitter;
use super::boundaries::solids::{Solids, relax_contact_pressure};
use super::clock::SphClock;
use super::constants::{LOAD_UNIT, SphConstants};
use super::model::SphModel;
use super::tools::{ActiveTool, BodyGrab};
use crate::api::solver::Halt;
use crate::bodies::motion::SpatialVector;
use crate::bodies::solid::SolidState;
use crate::space::{GridMapping, Occupancy};

/// The parameters that follow the flow are updated once in this many steps.
pub(super) const ADAPTATION_INTERVAL: u64 = 32;

/// The filtered reading of each force gauge, in order. Empty before the first sample.
#[derive(Clone, Default)]
pub(super) struct ForceFilters {
    pub readings: Vec<DVec3>,
    /// The time of the last sample.
    pub time: f64,
}

pub(super) struct SphSystem {
    pub model: SphModel,
    pub constants: SphConstants,
    pub solids: Solids,
    pub mapping: GridMapping,
    pub occupancy: Occupancy,
    pub static_geometry: Arc<StaticGeometry>,
    pub pool: Arc<ThreadPool>,
    /// What the back end is given for the next pass. `objects` holds the solids, then the tools and inlets.
    pub params: SphParams,
    pub objects: Vec<SphObject>,
    /// Those of the last force computation.
    pub reductions: SphReductions,
    pub emitters: Vec<Emitter>,
    /// One entry for each scripted tool of the scene, then one for the tool that commands control.
    pub tools: Vec<Option<ActiveTool>>,
    pub body_grab: Option<BodyGrab>,
    pub force_filters: ForceFilters,
    pub clock: SphClock,
    pub budget: FluidBudget,
    /// Indexed by id minus [`Self::first_fluid_id`].
    pub dyes: Vec<f32>,
    /// The skin of the neighbor lists, in support radii.
    pub skin: f64,
    /// The most fluid that can be added to what there was at the start: infinite unless the box is closed.
    pub room: f64,
}

/// Running totals of the fluid.
#[derive(Clone, Copy, Default)]
pub(super) struct FluidBudget {
    /// The fluid particles present.
    pub particles: u64,
    /// `particles`, summed over the steps.
    pub particle_steps: f64,
    /// The volumes that have entered and left.
    pub inflow: f64,
    pub outflow: f64,
    /// The particles that have left.
    pub removed: u64,
    /// The work that tools have done on the fluid.
    pub work: f64,
}

impl SphSystem {
    /// Boundary particles have the ids below this one.
    pub(super) fn first_fluid_id(&self) -> u32 {
        self.static_geometry.boundary_sites.len() as u32
    }

    /// Chooses the next time step from the maxima of the last force computation.
    pub(super) fn choose_time_step(&mut self) {
        let fluid_speed = f64::from(self.reductions.max_speed2).sqrt();
        let speed =
            self.tools.iter().flatten().map(|tool| tool.velocity.length()).fold(fluid_speed, f64::max);
        let acceleration = f64::from(self.reductions.max_acceleration2).sqrt();
        let wall_speed = self.solids.max_surface_speed(&self.model);
        let stable_dt = self.constants.time_step(&self.model, speed, acceleration, wall_speed);
        self.clock.choose_dt(&self.model.stages, stable_dt);
        self.write_time_step();
    }

    /// Derives the parameters of the passes again, after a property of the fluid or a constant has changed.
    pub(super) fn update_params(&mut self) {
        self.constants.update_viscosity_and_max_dt(&self.model, self.solids.min_body_thickness(&self.model));
        self.params = self.constants.params(&self.model, &self.mapping, self.skin, self.params);
    }

    pub(super) fn write_time_step(&mut self) {
        self.params.sums_walls = self.clock.step.is_multiple_of(ADAPTATION_INTERVAL).into();
        self.constants.set_time_step(
            &self.model,
            &mut self.params,
            self.clock.fluid_kick_dt(),
            self.clock.dt,
        );
    }

    /// Moves the solids to the end of the coming step, the free ones under the loads of the fluid.
    pub(super) fn advance_solids(&mut self) -> Result<(), Halt> {
        let SphClock { time, last_dt, dt, .. } = self.clock;
        let bulk_modulus = f64::from(self.params.bulk_modulus);
        for (solid, load) in self.solids.states.iter_mut().zip(&self.reductions.loads) {
            let excess =
                (load.rim_area > 0).then(|| load.rim_excess as f64 / load.rim_area as f64 * bulk_modulus);
            relax_contact_pressure(&self.model, solid, excess);
        }
        if let Some(grab) = &self.body_grab {
            grab.pull(&self.constants, &mut self.solids, dt);
        }
        let is_free = |solid: &usize| self.solids.states[*solid].body.is_some();
        let mut loads = [SpatialVector::default(); MAX_SOLIDS];
        for solid in (0..self.solids.states.len()).filter(is_free) {
            loads[solid] = self.load(&self.reductions, solid);
        }
        for (immersion, load) in self.solids.immersions.iter_mut().zip(&self.reductions.loads) {
            immersion.update(load, bulk_modulus);
        }
        self.solids.advance(&self.model, |solid| loads[solid], time, (last_dt + dt) / 2.0, dt);
        // The cell grid cannot follow a particle that moves by more than a cell.
        let keeps_pace = |state: &SolidState| {
            let speed =
                state.velocity.linear.length() + state.velocity.angular.length() * state.bounding_radius;
            state.body.is_none() || speed * dt < self.model.fluid.support_radius()
        };
        if !self.solids.states.iter().all(keeps_pace) {
            return Err(Halt::Explained {
                cause: "a free body moves several times as fast as sound".into(),
                help: "check its `density` and its unit, or keep it from falling out of the box",
            });
        }
        self.write_solid_objects();
        Ok(())
    }

    /// Rewrites the solids at the start of `objects`, and keeps the tools that follow them.
    pub(super) fn write_solid_objects(&mut self) {
        let model = &self.model;
        self.objects
            .splice(..self.params.first_tool as usize, self.solids.objects(model, self.mapping.origin));
        self.params.object_count = self.objects.len() as u32;
        self.params.has_thin_solids = self.static_geometry.has_thin_solids.into();
        self.params.first_tool = self.solids.states.len() as u32;
        self.params.object_flags = self.objects.iter().fold(0, |flags, object| flags | object.flags);
        let box_acceleration = self.solids.box_acceleration(self.solids.states[0].pose.position);
        let gravity = model.hydrostatic_gravity() - model.domain.nonperiodic_part(box_acceleration);
        self.params.effective_gravity = gravity.as_vec3().into();
        self.params.head = (model.fluid.density * gravity.length() * model.fluid.support_radius()) as f32;
    }

    pub(super) fn record_reductions(&mut self, reductions: SphReductions) {
        self.reductions = reductions;
        self.budget.particles -= u64::from(reductions.removed);
        self.budget.removed += u64::from(reductions.removed);
        self.budget.outflow += reductions.removed_volume as f64
            * f64::from(SphReductions::VOLUME_UNIT)
            * self.model.unit_volume();
        self.budget.work += self.last_work();
    }

    /// The work of the tools in the last force computation.
    pub(super) fn last_work(&self) -> f64 {
        let c = self.constants.sound_speed;
        self.reductions.work as f64 * LOAD_UNIT * c * c * self.model.fluid.density * self.model.unit_volume()
            / 2.0
    }

    pub(super) fn effective_gravity(&self) -> DVec3 {
        Vec3::from(self.params.effective_gravity).as_dvec3()
    }

    /// The fluid's force on a solid, and its torque about the solid's position, from `reductions` that have
    /// it.
    pub(super) fn load(&self, reductions: &SphReductions, solid: usize) -> SpatialVector {
        let model = &self.model;
        let force_unit = model.fluid.density * model.unit_volume() / f64::from(self.params.load_scale);
        let torque_unit = force_unit * model.fluid.support_radius();
        let load = &reductions.loads[solid];
        let buoyancy = self.solids.immersions[solid].buoyancy(model, self.effective_gravity());
        SpatialVector {
            linear: DVec3::from(load.force.map(|sum| sum as f64 * force_unit)) + buoyancy,
            angular: DVec3::from(load.torque.map(|sum| sum as f64 * torque_unit)),
        }
    }
}
