//! Applies commands from the viewer, a script or the API to a molecular run.

use meniscus_kernels::layout::ThermostatParams;

use super::integrate::stage;
use super::integrate::tool::{self, MdTool, MdToolAction};
use super::model::{MdModel, MdStage, StageMethod, ThermostatSettings};
use super::system::MdSystem;
use crate::api::command::Command;
use crate::api::solver::Halt;

/// The coupling time, in steps, of a thermostat that a command adds.
const COUPLING_STEPS: f64 = 100.0;

/// The lasting effects of commands on a run.
pub(super) struct CommandState {
    pub tool: Option<MdTool>,
    /// The kT that a command has given to every stage of the model, if any.
    held_temperature: Option<f64>,
    /// The stages as the scene gives them.
    scene_stages: Vec<MdStage>,
}

impl CommandState {
    pub(super) fn new(model: &MdModel) -> Self {
        Self { tool: None, held_temperature: None, scene_stages: model.stages.clone() }
    }

    pub(super) fn apply(
        &mut self,
        system: &mut MdSystem,
        command: Command,
        is_minimizing: bool,
    ) -> Result<(), Halt> {
        let domain = system.model.domain.clone();
        let flatten = |vector: [f64; 3]| domain.flatten(vector.into());
        let temperature_unit = system.model.units.temperature(1.0);
        match command {
            Command::Grab { point, radius } => {
                self.tool = Some(MdTool::grab(system, flatten(point), radius)?)
            }
            Command::Heat { point, radius, temperature } => {
                let action = MdToolAction::Heat(temperature / temperature_unit);
                self.tool = Some(MdTool { target: flatten(point), radius, action });
            }
            Command::MoveTo { point } => self.tool.iter_mut().for_each(|tool| tool.target = flatten(point)),
            Command::Gravity(gravity) => system.set_gravity(flatten(gravity))?,
            Command::Temperature(temperature) => {
                self.hold_temperature(&mut system.model, temperature / temperature_unit);
                if system.clock.stage.is_some() && !is_minimizing {
                    stage::apply_settings(system)?;
                }
            }
            // `Command::check` has refused the commands for fluids, which leaves `Release`.
            _ => self.tool = None,
        }
        Ok(())
    }

    /// The number of steps between two actions of the tool, if one is in use.
    pub(super) fn tool_period(&self) -> Option<u64> {
        self.tool.as_ref().map(|_| tool::PERIOD)
    }

    pub(super) fn apply_tool_if_due(&self, system: &mut MdSystem) -> Result<(), Halt> {
        match &self.tool {
            Some(tool) if system.step().is_multiple_of(tool::PERIOD) => tool.apply(system),
            _ => Ok(()),
        }
    }

    pub(super) fn held_temperature(&self) -> Option<f64> {
        self.held_temperature
    }

    /// Gives the model the scene's own stages again, and then the `held` temperature, if there is one.
    pub(super) fn restore_temperature(&mut self, model: &mut MdModel, held: Option<f64>) {
        model.stages.clone_from(&self.scene_stages);
        self.held_temperature = None;
        if let Some(temperature) = held {
            self.hold_temperature(model, temperature);
        }
    }

    /// Gives every stage of dynamics a thermostat at this kT.
    fn hold_temperature(&mut self, model: &mut MdModel, temperature: f64) {
        self.held_temperature = Some(temperature);
        let temperature = [temperature; 2];
        for stage in &mut model.stages {
            if let StageMethod::Dynamics { dt, thermostat } = &mut stage.method {
                let bussi = ThermostatSettings {
                    kind: ThermostatParams::BUSSI,
                    temperature,
                    time: COUPLING_STEPS * *dt,
                    is_time_chosen: false,
                };
                // A Nosé–Hoover chain oscillates for a long time after a jump, so Bussi's replaces it.
                let kept = thermostat.filter(|thermostat| thermostat.kind != ThermostatParams::NOSE_HOOVER);
                *thermostat = Some(ThermostatSettings { temperature, ..kept.unwrap_or(bussi) });
            }
        }
    }
}
