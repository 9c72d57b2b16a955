//! The state of a fluid run that lives on the host: everything but the particles.

use std::sync::Arc;

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::fluid::{
    FixedLoad, SphObject, SphObjects, SphParams, SphReductions, StaticGeometry,
};
use rayon::ThreadPool;

use super::body_grab::BodyGrab;
use super::boundaries::inlets::Emitter;
use super::boundaries::solids::Solids;
use super::clock::SphClock;
use super::constants::{LOAD_UNIT, SphConstants};
use super::dyes::Dyes;
use super::model::SphModel;
use super::tools::ActiveTool;
use crate::ranks::Ranks;
use crate::space::{GridMapping, Occupancy};

/// The parameters that follow the flow are updated once in this many steps.
pub(super) const ADAPTATION_INTERVAL: u64 = 32;

/// The filtered reading of each gauge of a force or a torque, in order. Empty before the first sample.
#[derive(Clone, Default)]
pub(super) struct ForceFilters {
    pub readings: Vec<DVec3>,
    /// The time of the last sample.
    pub time: f64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct ContactReading {
    /// Filtered.
    pub force: DVec3,
    /// Since the start.
    pub impulse: DVec3,
}

/// Warnings for the user, of which each is given once.
#[derive(Default)]
pub(super) struct Warnings {
    all: Vec<String>,
    taken: usize,
}

impl Warnings {
    pub(super) fn push(&mut self, warning: String) {
        if !self.all.contains(&warning) {
            self.all.push(warning);
        }
    }

    pub(super) fn take(&mut self) -> Vec<String> {
        self.all[std::mem::replace(&mut self.taken, self.all.len())..].to_vec()
    }
}

pub(super) struct SphSystem {
    pub model: SphModel,
    pub constants: SphConstants,
    pub solids: Solids,
    pub mapping: GridMapping,
    pub occupancy: Occupancy,
    pub static_geometry: Arc<StaticGeometry>,
    pub pool: Arc<ThreadPool>,
    pub ranks: Ranks,
    /// What the back end is given for the next pass. `objects` holds the solids, then the tools and inlets.
    pub params: SphParams,
    pub objects: Vec<SphObject>,
    /// Those of the last force computation.
    pub reductions: SphReductions,
    pub loads: Vec<FixedLoad>,
    pub emitters: Vec<Emitter>,
    /// One entry for each scripted tool of the scene, then one for the tool that commands control.
    pub tools: Vec<Option<ActiveTool>>,
    pub body_grab: Option<BodyGrab>,
    pub force_filters: ForceFilters,
    /// For each contact gauge, in order. Empty before the first step.
    pub contact_readings: Vec<ContactReading>,
    pub warnings: Warnings,
    pub clock: SphClock,
    pub budget: FluidBudget,
    pub dyes: Dyes,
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
        let stable_dt = self
            .constants
            .time_step(&self.model, speed, acceleration, wall_speed)
            .min(self.solids.mechanics.max_dt);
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

    pub(super) fn objects(&self) -> SphObjects<'_> {
        SphObjects {
            all: &self.objects,
            lists: &self.solids.nearby.lists,
            revision: self.solids.nearby.revision,
        }
    }

    /// Rewrites the solids at the start of `objects`, and keeps the tools that follow them.
    pub(super) fn write_solid_objects(&mut self) {
        let model = &self.model;
        if model.is_dry && model.flexibles.is_empty() && !self.solids.nearby.lists.is_empty() {
            return;
        }
        self.solids.update_nearby(model);
        if model.is_dry {
            return;
        }
        self.params.object_grid = self.solids.nearby.grid_from(self.mapping.origin);
        self.objects
            .splice(..self.params.first_tool as usize, self.solids.objects(model, self.mapping.origin));
        self.params.object_count = self.objects.len() as u32;
        self.params.has_thin_solids = self.static_geometry.has_thin_solids.into();
        self.params.first_tool = self.static_geometry.load_count as u32;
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
}
