//! Saves a fluid run, and takes it up again. What follows from the rest, such as the forces, is found afresh.

use std::sync::Arc;

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::ParticleColumns;
use meniscus_kernels::layout::fluid::{BoundarySite, SphParams, kind};
use rayon::ThreadPool;
use serde::{Deserialize, Serialize};

use super::boundaries::inlets::Emitter;
use super::boundaries::solids::{SavedSolids, Solids};
use super::constants::SphConstants;
use super::model::{SphModel, SphStageLength};
use super::setup::fill::NewParticle;
use super::setup::initial_state::SphInitialState;
use super::solver::{FluidBudget, SphClock, SphSolver, backend};
use super::tools::{ActiveTool, BodyGrab};
use crate::api::error::{Error, Result};
use crate::api::solver::{Halt, Solver};
use crate::device::Device;
use crate::io::checkpoint::{SavedParticles, raw};

#[derive(Serialize, Deserialize)]
pub struct SavedSph {
    particles: SavedParticles,
    #[serde(with = "raw")]
    #[serde(rename = "homes")]
    boundary_sites: Vec<BoundarySite>,
    #[serde(with = "raw")]
    dyes: Vec<f32>,
    /// Of the fluid in order of id, at the time of the positions: for another scene to start from.
    #[serde(with = "raw")]
    velocities: Vec<[f32; 3]>,
    pub spacing: f64,
    pub dimensions: usize,
    skin: f64,
    gravity: DVec3,
    viscosity: f64,
    tension: f64,
    speed_cap: f32,
    constants: SphConstants,
    arrangement: SavedSolids,
    #[serde(rename = "spouts")]
    emitters: Vec<Emitter>,
    #[serde(rename = "hands")]
    tools: Vec<Option<ActiveTool>>,
    #[serde(rename = "handle")]
    body_grab: Option<BodyGrab>,
    clock: SphClock,
    #[serde(rename = "ledger")]
    budget: FluidBudget,
    /// Of the pressure gauges.
    readings: Vec<[f32; 2]>,
}

impl SavedSph {
    pub(crate) fn progress(&self) -> (u64, usize) {
        (self.clock.step, self.clock.stage.0)
    }

    pub(crate) fn count(&self) -> u64 {
        self.budget.particles
    }

    pub(crate) fn is_consistent(&self) -> bool {
        let (walls, mut each) =
            (self.boundary_sites.len(), self.particles.positions.iter().zip(&self.particles.velocities));
        self.particles.is_consistent(true)
            && each.all(|(position, stored)| match (stored.id as usize).checked_sub(walls) {
                Some(number) => number < self.dyes.len(),
                None => {
                    !kind::is_fluid(position.kind) && kind::owner(position.kind) < self.arrangement.states()
                }
            })
    }

    /// For another scene to start from: puts its free bodies where these are, and returns the fluid in order of id.
    pub(super) fn import_into(&self, model: &SphModel, scenery: &mut Solids) -> Vec<NewParticle> {
        self.arrangement.place_bodies(scenery);
        let SavedParticles { mapping, positions, velocities, images: windings, pressures, .. } =
            &self.particles;
        let mut order: Vec<_> = (0..positions.len()).filter(|&k| kind::is_fluid(positions[k].kind)).collect();
        order.sort_unstable_by_key(|&k| velocities[k].id);
        let particle = |(k, &velocity): (usize, &[f32; 3])| NewParticle {
            point: mapping.to_box(positions[k].fixed, windings[k]).0,
            velocity: Vec3::from(velocity).as_dvec3(),
            pressure: pressures[k].into(),
            dye: (velocities[k].id as usize)
                .checked_sub(self.boundary_sites.len())
                .map_or(0.0, |number| self.dyes[number].into()),
            volume: f64::from(kind::volume(positions[k].kind)) * model.unit_volume(),
        };
        order.into_iter().zip(&self.velocities).map(particle).collect()
    }
}

impl SphSolver {
    /// `start` is the scene's, of which only the scenery is kept.
    pub(crate) fn resume(
        model: SphModel,
        mut start: SphInitialState,
        saved: &SavedSph,
        device: Device,
        pool: Arc<ThreadPool>,
    ) -> Result<Self> {
        let (SphClock { step, time, stage: (stage, first_step, first_time), .. }, particles) =
            (saved.clock, &saved.particles);
        let is_long_enough = model.stages.get(stage).is_some_and(|stage| match stage.length {
            SphStageLength::Steps(steps) => first_step + steps >= step,
            SphStageLength::Duration(duration) => first_time + duration >= time * (1.0 - 1e-13),
        });
        if !is_long_enough || start.solids.states.len() != saved.arrangement.states() {
            return Err(Error::input(format!(
                "stage.{stage} has run for longer than that already\nhelp: a stage can only be made longer"
            )));
        }
        (start.mapping, start.occupancy, start.skin) =
            (particles.mapping.clone(), particles.occupancy, saved.skin);
        (start.columns, start.static_geometry.boundary_sites) =
            (pool.install(|| particles.at_reference_positions(true)), saved.boundary_sites.clone());
        let mut solver = Self::without_forces(model, start, device, pool)?;
        solver.load_saved(saved).map(|()| solver)
    }

    pub(crate) fn restore(&mut self, saved: &SavedSph, device: Device) -> Result<()> {
        let columns = self.pool.install(|| saved.particles.at_reference_positions(true));
        self.backend =
            backend(&self.static_geometry, (&self.mapping, self.occupancy, columns), device, &self.pool)?;
        self.failure = self.load_saved(saved).err();
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// The stepper has just been given the particles at their anchors.
    fn load_saved(&mut self, saved: &SavedSph) -> Result<()> {
        let fluid = &mut self.model.fluid;
        (self.model.gravity, fluid.viscosity, fluid.surface_tension) =
            (saved.gravity, saved.viscosity, saved.tension);
        (self.constants, self.clock, self.budget, self.body_grab) =
            (saved.constants, saved.clock, saved.budget, saved.body_grab);
        (self.emitters, self.tools, self.dyes) =
            (saved.emitters.clone(), saved.tools.clone(), saved.dyes.clone());
        self.solids.restore(&saved.arrangement);
        // The stage may have been made longer.
        self.clock.upcoming = self.clock.stage;
        self.pass_finished_stages();

        self.params = SphParams {
            speed_cap: saved.speed_cap,
            ..self.constants.params(&self.model, &self.mapping, self.skin)
        };
        self.constants.set_time_step(
            &self.model,
            &mut self.params,
            (self.clock.last_dt + self.clock.dt) / 2.0,
            self.clock.dt,
        );
        self.objects.clear();
        self.write_solid_objects();
        self.write_tool_objects();
        // Surface tension's part of the kick is in the saved velocities already.
        let (params, particles) = (SphParams { surface_tension: 0.0, ..self.params }, &saved.particles);
        self.backend.restore_lists(&params, &self.objects, &particles.list_state(), &particles.positions)?;
        self.reductions = self.backend.forces(&params, &self.objects)?;
        self.earlier_rebuilds = particles.rebuilds.saturating_sub(self.backend.rebuilds());
        Ok(self.backend.set_readings(&saved.readings)?)
    }

    pub(crate) fn save(&mut self) -> Result<SavedSph> {
        self.unless_failed(|_| Ok(()))?;
        self.to_saved().map_err(|halt| self.diagnose(halt))
    }

    pub(super) fn to_saved(&self) -> Result<SavedSph, Halt> {
        let (mut columns, fluid) = (ParticleColumns::default(), &self.model.fluid);
        self.backend.inspect(&mut |own, _| columns = own.clone())?;
        let chunks = super::measure::visit_particles(self, |chunk| {
            chunk.iter().map(|own| (own.id, own.velocity)).collect::<Vec<_>>()
        })?;
        let mut velocities = chunks.concat();
        velocities.sort_unstable_by_key(|own| own.0);
        Ok(SavedSph {
            velocities: velocities.into_iter().map(|own| own.1.into()).collect(),
            particles: SavedParticles::new(
                (&self.mapping, self.occupancy),
                columns,
                self.backend.list_state()?,
                self.stats().rebuilds,
            ),
            boundary_sites: self.static_geometry.boundary_sites.clone(),
            dyes: self.dyes.clone(),
            spacing: fluid.spacing,
            dimensions: self.model.domain.dimensions,
            skin: self.skin,
            gravity: self.model.gravity,
            viscosity: fluid.viscosity,
            tension: fluid.surface_tension,
            speed_cap: self.params.speed_cap,
            constants: self.constants,
            arrangement: self.solids.save(),
            emitters: self.emitters.clone(),
            tools: self.tools.clone(),
            body_grab: self.body_grab,
            clock: self.clock,
            budget: self.budget,
            readings: self.backend.readings()?,
        })
    }
}
