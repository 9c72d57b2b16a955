//! What is done to a molecular run from outside: commands, pictures, and going back to a saved state.

use std::any::Any;

use glam::DVec3;
use meniscus_kernels::layout::{Bath, Columns, Motion, Progress};

use super::hand::{Action, Hand};
use super::model::{Method, Stage, Thermostat};
use super::report;
use super::solver::{Clock, MdSolver, Minimizer, stepper};
use crate::command::Command;
use crate::error::Result;
use crate::gpu::Gpu;
use crate::solver::{Halt, Solver};
use crate::view::{Dials, Order, Props, Sketch, paint};

/// A thermostat that a command brings in couples over so many steps.
const COUPLING_STEPS: f64 = 100.0;

/// All that changes as a run goes on.
struct Memory {
    columns: Columns,
    motion: Motion,
    progress: Progress,
    clock: Clock,
    minimizer: Option<Minimizer>,
    hand: Option<Hand>,
    gravity: DVec3,
    stages: Vec<Stage>,
}

impl MdSolver {
    pub(super) fn obey(&mut self, command: Command) -> Result<(), Halt> {
        let (flat, energy) = {
            let (domain, kelvin) = (self.model.domain.clone(), self.model.units.temperature(1.0));
            (
                move |vector: [f64; 3]| domain.flatten(vector.into()),
                move |temperature: f64| temperature / kelvin,
            )
        };
        match command {
            Command::Grab { point, radius } => self.hand = Some(self.grab(flat(point), radius)?),
            Command::Heat { point, radius, temperature } => {
                self.hand =
                    Some(Hand { target: flat(point), radius, action: Action::Heat(energy(temperature)) })
            }
            Command::MoveTo { point } => self.hand.iter_mut().for_each(|hand| hand.target = flat(point)),
            Command::Gravity(gravity) => {
                self.model.gravity = flat(gravity);
                self.stepper.set_gravity(self.model.gravity.as_vec3().into())?;
            }
            Command::Temperature(temperature) => self.hold_at(energy(temperature))?,
            _ => self.hand = None,
        }
        Ok(())
    }

    fn hold_at(&mut self, temperature: f64) -> Result<(), Halt> {
        let temperature = [temperature; 2];
        for stage in &mut self.model.stages {
            if let Method::Dynamics { dt, thermostat } = &mut stage.method {
                let usual = Thermostat { kind: Bath::BUSSI, temperature, time: COUPLING_STEPS * *dt };
                // A chain rings for long after a jump, so Bussi's takes its place.
                let kept = thermostat.filter(|thermostat| thermostat.kind != Bath::NOSE_HOOVER);
                *thermostat = Some(Thermostat { temperature, ..kept.unwrap_or(usual) });
            }
        }
        match self.clock.stage {
            Some(stage) if self.minimizer.is_none() => self.couple(stage),
            _ => Ok(()),
        }
    }

    pub(super) fn read_dials(&self) -> Dials {
        let temperature = self.model.stages[self.stage()].thermostat().map(|_| self.target(self.step()));
        let temperature = temperature.map(|energy| self.model.units.temperature(energy));
        Dials { gravity: self.model.gravity, temperature, ..Dials::default() }
    }

    pub(super) fn draw(&mut self, order: &Order) -> Result<Sketch, Halt> {
        let (model, counts) = (&self.model, [self.census.particles; 2]);
        let easel = paint::easel(order, &model.domain, counts, [model.scales().length, model.cutoff]);
        let easel = paint::on_torus(easel, &model.domain, &self.folding);
        let painted = match self.stepper.paint((&self.motion, &self.progress), &easel, order.shared) {
            Some(painted) => painted?,
            None => {
                let frame = report::frame(self)?;
                self.pool.install(|| paint::paint(&frame, &self.model.domain, (order.tint, &easel), None))
            }
        };
        let hands = self
            .hand
            .iter()
            .map(|hand| ((hand.target - self.model.domain.origin).as_vec3(), hand.radius as f32));
        Ok(paint::sketch(self.time(), &easel, painted, Props { hands: hands.collect(), ..Props::default() }))
    }

    pub(super) fn remember(&mut self) -> Result<Box<dyn Any + Send>, Halt> {
        let mut columns = Columns::default();
        self.stepper.inspect(&mut |own, _| columns = own.clone())?;
        Ok(Box::new(Memory {
            columns,
            motion: self.motion,
            progress: self.progress,
            clock: self.clock,
            minimizer: self.minimizer.clone(),
            hand: self.hand.clone(),
            gravity: self.model.gravity,
            stages: self.model.stages.clone(),
        }))
    }

    pub(super) fn recall(&mut self, saved: &dyn Any, gpu: Option<Gpu>) -> Result<()> {
        let memory: &Memory = saved.downcast_ref().expect("this solver saved it");
        let layout = (&self.folding, self.crowding, memory.columns.clone());
        let mut stepper = stepper(&self.model, layout, gpu, &self.pool)?;
        stepper.set_gravity(memory.gravity.as_vec3().into()).map_err(|halt| self.diagnose(halt))?;
        (self.stepper, self.motion, self.progress, self.clock) =
            (stepper, memory.motion, memory.progress, memory.clock);
        (self.minimizer, self.hand, self.failure) = (memory.minimizer.clone(), memory.hand.clone(), None);
        (self.model.gravity, self.model.stages) = (memory.gravity, memory.stages.clone());
        Ok(())
    }
}
