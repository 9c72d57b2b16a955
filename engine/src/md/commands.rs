//! What is done to a molecular run from outside: commands and pictures.

use meniscus_kernels::layout::ThermostatParams;

use super::integrate::tool::{MdTool, MdToolAction};
use super::measure;
use super::model::{StageMethod, ThermostatSettings};
use super::solver::MdSolver;
use crate::api::command::Command;
use crate::api::error::Result;
use crate::api::solver::{Halt, Solver};
use crate::view::render_frame::{Controls, ObjectPoses, RenderFrame, RenderRequest, bonds, host};

/// A thermostat that a command brings in couples over so many steps.
const COUPLING_STEPS: f64 = 100.0;

impl MdSolver {
    pub(super) fn apply_command(&mut self, command: Command) -> Result<(), Halt> {
        let (flat, energy) = {
            let (domain, kelvin) = (self.model.domain.clone(), self.model.units.temperature(1.0));
            (
                move |vector: [f64; 3]| domain.flatten(vector.into()),
                move |temperature: f64| temperature / kelvin,
            )
        };
        match command {
            Command::Grab { point, radius } => self.tool = Some(self.grab(flat(point), radius)?),
            Command::Heat { point, radius, temperature } => {
                self.tool = Some(MdTool {
                    target: flat(point),
                    radius,
                    action: MdToolAction::Heat(energy(temperature)),
                })
            }
            Command::MoveTo { point } => self.tool.iter_mut().for_each(|tool| tool.target = flat(point)),
            Command::Gravity(gravity) => {
                self.model.gravity = flat(gravity);
                self.backend.set_gravity(self.model.gravity.as_vec3().into())?;
                self.update_thermal_axes();
            }
            Command::Temperature(temperature) => self.hold_temperature(energy(temperature))?,
            _ => self.tool = None,
        }
        Ok(())
    }

    /// Gives every stage one temperature, or else the scene's own.
    pub(super) fn set_temperatures(&mut self, held: Option<f64>) {
        self.stages.1 = held;
        let Some(temperature) = held.map(|held| [held; 2]) else {
            return self.model.stages.clone_from(&self.stages.0);
        };
        for stage in &mut self.model.stages {
            if let StageMethod::Dynamics { dt, thermostat } = &mut stage.method {
                let usual = ThermostatSettings {
                    kind: ThermostatParams::BUSSI,
                    temperature,
                    time: COUPLING_STEPS * *dt,
                    is_time_chosen: false,
                };
                // A chain rings for long after a jump, so Bussi's takes its place.
                let kept = thermostat.filter(|thermostat| thermostat.kind != ThermostatParams::NOSE_HOOVER);
                *thermostat = Some(ThermostatSettings { temperature, ..kept.unwrap_or(usual) });
            }
        }
    }

    fn hold_temperature(&mut self, temperature: f64) -> Result<(), Halt> {
        self.set_temperatures(Some(temperature));
        match self.clock.stage {
            Some(stage) if self.minimizer.is_none() => self.apply_stage_settings(stage),
            _ => Ok(()),
        }
    }

    pub(super) fn read_controls(&self) -> Controls {
        let temperature =
            self.model.stages[self.stage()].thermostat().map(|_| self.target_temperature(self.step()));
        let temperature = temperature.map(|energy| self.model.units.temperature(energy));
        Controls { gravity: self.model.gravity, temperature, ..Controls::default() }
    }

    pub(super) fn render(&mut self, order: &RenderRequest) -> Result<RenderFrame, Halt> {
        let (model, counts) = (&self.model, [self.counts.particles; 2]);
        let easel = host::settings(order, &model.domain, counts, [model.scales().length, model.cutoff]);
        let easel = host::with_cell_grid(easel, &model.domain, &self.mapping);
        let has_sticks = bonds::should_draw(&self.counts.assembly, self.counts.particles as usize, order);
        let on_gpu = (!has_sticks)
            .then(|| self.backend.paint((&self.step_params, &self.progress), &easel, order.shared));
        let painted = match on_gpu.flatten() {
            Some(painted) => painted?,
            None => {
                let (frame, model) = (measure::frame(self)?, &self.model);
                let mut painted = self
                    .pool
                    .install(|| host::make_particles(&frame, &model.domain, (order.color_by, &easel), None));
                if has_sticks {
                    bonds::add_balls_and_sticks(&frame, &model.domain, model.scales().length, &mut painted.0);
                }
                painted
            }
        };
        let hands = self
            .tool
            .iter()
            .map(|tool| ((tool.target - self.model.domain.origin).as_vec3(), tool.radius as f32));
        let props = ObjectPoses {
            cell: Some(self.model.domain.cell),
            tools: hands.collect(),
            ..ObjectPoses::default()
        };
        Ok(host::finish_frame(self.time(), &easel, painted, props))
    }
}
