//! Saves a fluid run, and takes it up again. What follows from the rest, such as the forces, is found afresh.

use std::sync::Arc;

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::Columns;
use meniscus_kernels::layout::fluid::{Flow, Home, kind};
use rayon::ThreadPool;
use serde::{Deserialize, Serialize};

use super::constants::Constants;
use super::fill::Drop;
use super::inlets::Spout;
use super::model::{Length, Model};
use super::scenery::{Arrangement, Scenery};
use super::solver::{Clock, FluidSolver, Ledger, stepper};
use super::start::Start;
use super::tools::{Hand, Handle};
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use crate::solver::{Halt, Solver};
use crate::store::{Particles, raw};

#[derive(Serialize, Deserialize)]
pub(crate) struct Memory {
    particles: Particles,
    #[serde(with = "raw")]
    homes: Vec<Home>,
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
    constants: Constants,
    arrangement: Arrangement,
    spouts: Vec<Spout>,
    hands: Vec<Option<Hand>>,
    handle: Option<Handle>,
    clock: Clock,
    ledger: Ledger,
    /// Of the pressure gauges.
    readings: Vec<[f32; 2]>,
}

impl Memory {
    pub(crate) fn progress(&self) -> (u64, usize) {
        (self.clock.step, self.clock.stage.0)
    }

    pub(crate) fn count(&self) -> u64 {
        self.ledger.particles
    }

    pub(crate) fn is_sound(&self) -> bool {
        let (walls, mut each) =
            (self.homes.len(), self.particles.positions.iter().zip(&self.particles.velocities));
        self.particles.is_sound(true)
            && each.all(|(position, stored)| match (stored.id as usize).checked_sub(walls) {
                Some(number) => number < self.dyes.len(),
                None => {
                    !kind::is_fluid(position.kind) && kind::owner(position.kind) < self.arrangement.parts()
                }
            })
    }

    /// For another scene to start from: puts its free bodies where these are, and returns the fluid in order of id.
    pub(super) fn hand_over(&self, model: &Model, scenery: &mut Scenery) -> Vec<Drop> {
        self.arrangement.place_bodies(scenery);
        let Particles { folding, positions, velocities, windings, pressures, .. } = &self.particles;
        let mut order: Vec<_> = (0..positions.len()).filter(|&k| kind::is_fluid(positions[k].kind)).collect();
        order.sort_unstable_by_key(|&k| velocities[k].id);
        let drop = |(k, &velocity): (usize, &[f32; 3])| Drop {
            point: folding.locate(positions[k].quanta, windings[k]).0,
            velocity: Vec3::from(velocity).as_dvec3(),
            pressure: pressures[k].into(),
            dye: (velocities[k].id as usize)
                .checked_sub(self.homes.len())
                .map_or(0.0, |number| self.dyes[number].into()),
            volume: f64::from(kind::volume(positions[k].kind)) * model.unit_volume(),
        };
        order.into_iter().zip(&self.velocities).map(drop).collect()
    }
}

impl FluidSolver {
    /// `start` is the scene's, of which only the scenery is kept.
    pub(crate) fn resume(
        model: Model,
        mut start: Start,
        memory: &Memory,
        gpu: Option<Gpu>,
        pool: Arc<ThreadPool>,
    ) -> Result<Self> {
        let (Clock { step, time, stage: (stage, first_step, first_time), .. }, particles) =
            (memory.clock, &memory.particles);
        let is_long_enough = model.stages.get(stage).is_some_and(|stage| match stage.length {
            Length::Steps(steps) => first_step + steps >= step,
            Length::Duration(duration) => first_time + duration >= time * (1.0 - 1e-13),
        });
        if !is_long_enough || start.scenery.parts.len() != memory.arrangement.parts() {
            return Err(Error::input(format!(
                "stage.{stage} has run for longer than that already\nhelp: a stage can only be made longer"
            )));
        }
        (start.folding, start.crowding, start.skin) =
            (particles.folding.clone(), particles.crowding, memory.skin);
        (start.columns, start.fixtures.homes) =
            (pool.install(|| particles.at_their_anchors(true)), memory.homes.clone());
        let mut solver = Self::unsettled(model, start, gpu, pool)?;
        solver.adopt(memory).map(|()| solver)
    }

    pub(crate) fn recall(&mut self, memory: &Memory, gpu: Option<Gpu>) -> Result<()> {
        let columns = self.pool.install(|| memory.particles.at_their_anchors(true));
        self.stepper = stepper(&self.fixtures, (&self.folding, self.crowding, columns), gpu, &self.pool)?;
        self.failure = self.adopt(memory).err();
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// The stepper has just been given the particles at their anchors.
    fn adopt(&mut self, memory: &Memory) -> Result<()> {
        let fluid = &mut self.model.fluid;
        (self.model.gravity, fluid.viscosity, fluid.tension) =
            (memory.gravity, memory.viscosity, memory.tension);
        (self.constants, self.clock, self.ledger, self.handle) =
            (memory.constants, memory.clock, memory.ledger, memory.handle);
        (self.spouts, self.hands, self.dyes) =
            (memory.spouts.clone(), memory.hands.clone(), memory.dyes.clone());
        self.scenery.arrange(&memory.arrangement);
        // The stage may have been made longer.
        self.clock.upcoming = self.clock.stage;
        self.pass_finished_stages();

        self.flow = Flow {
            speed_cap: memory.speed_cap,
            ..self.constants.flow(&self.model, &self.folding, self.skin)
        };
        self.constants.pace(
            &self.model,
            &mut self.flow,
            (self.clock.last_dt + self.clock.dt) / 2.0,
            self.clock.dt,
        );
        self.objects.clear();
        self.list_obstacles();
        self.list_tools();
        // Surface tension's part of the kick is in the saved velocities already.
        let (flow, particles) = (Flow { tension: 0.0, ..self.flow }, &memory.particles);
        self.stepper.relist(&flow, &self.objects, &particles.listing(), &particles.positions)?;
        self.findings = self.stepper.forces(&flow, &self.objects)?;
        self.earlier_rebuilds = particles.rebuilds.saturating_sub(self.stepper.rebuilds());
        Ok(self.stepper.set_readings(&memory.readings)?)
    }

    pub(crate) fn memory(&mut self) -> Result<Memory> {
        self.guarded(|_| Ok(()))?;
        self.remember().map_err(|halt| self.diagnose(halt))
    }

    pub(super) fn remember(&self) -> Result<Memory, Halt> {
        let (mut columns, fluid) = (Columns::default(), &self.model.fluid);
        self.stepper.inspect(&mut |own, _| columns = own.clone())?;
        let chunks = super::report::survey(self, |chunk| {
            chunk.iter().map(|own| (own.id, own.velocity)).collect::<Vec<_>>()
        })?;
        let mut velocities = chunks.concat();
        velocities.sort_unstable_by_key(|own| own.0);
        Ok(Memory {
            velocities: velocities.into_iter().map(|own| own.1.into()).collect(),
            particles: Particles::new(
                (&self.folding, self.crowding),
                columns,
                self.stepper.listing()?,
                self.facts().rebuilds,
            ),
            homes: self.fixtures.homes.clone(),
            dyes: self.dyes.clone(),
            spacing: fluid.spacing,
            dimensions: self.model.domain.dimensions,
            skin: self.skin,
            gravity: self.model.gravity,
            viscosity: fluid.viscosity,
            tension: fluid.tension,
            speed_cap: self.flow.speed_cap,
            constants: self.constants,
            arrangement: self.scenery.arrangement(),
            spouts: self.spouts.clone(),
            hands: self.hands.clone(),
            handle: self.handle,
            clock: self.clock,
            ledger: self.ledger,
            readings: self.stepper.readings()?,
        })
    }
}
