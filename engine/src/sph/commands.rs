//! Commands to a running fluid: the user's tool, and changes of gravity, viscosity and surface tension.

use super::body_grab::BodyGrab;
use super::model::{FluidProperties, ToolAction, ToolSettings};
use super::system::SphSystem;
use super::tools::ActiveTool;
use crate::api::command::Command;
use crate::view::render_frame::Controls;

impl SphSystem {
    pub(super) fn apply_command(&mut self, command: Command) {
        let domain = self.model.domain.clone();
        let density = self.model.fluid.density;
        let flat = |vector: [f64; 3]| domain.flatten(vector.into());
        let (action, point, radius) = match command {
            Command::Grab { point, radius } => (ToolAction::Pull, point, radius),
            Command::Push { point, radius } => (ToolAction::Push, point, radius),
            Command::Stir { point, radius } => (ToolAction::Stir, point, radius),
            Command::Pour { point, radius } => (ToolAction::Pour, point, radius),
            Command::Carry { point } => {
                return self.set_user_tool(None, BodyGrab::new(&self.model, &self.solids, flat(point)));
            }
            Command::MoveTo { point } => {
                self.body_grab.iter_mut().for_each(|body_grab| body_grab.target = flat(point));
                return self
                    .tools
                    .last_mut()
                    .into_iter()
                    .flatten()
                    .for_each(|tool| tool.target = flat(point));
            }
            Command::Gravity(gravity) => {
                return self.change_property(|system| system.model.gravity = flat(gravity));
            }
            Command::Viscosity(value) => {
                return self.change_property(|system| system.model.fluid.viscosity = value / density);
            }
            Command::SurfaceTension(value) => {
                return self.change_property(|system| system.model.fluid.surface_tension = value);
            }
            _ => return self.set_user_tool(None, None),
        };
        let radius =
            radius.min(domain.flatten(domain.cell.diagonal()).length()).max(self.model.fluid.spacing);
        let tool = ToolSettings { action, radius, speed: None, dye: 1.0 };
        self.set_user_tool(
            Some(ActiveTool::new(&self.model, &self.constants, tool, flat(point)).smoothed()),
            None,
        );
    }

    fn set_user_tool(&mut self, tool: Option<ActiveTool>, body_grab: Option<BodyGrab>) {
        *self.tools.last_mut().expect("the last entry is the user's tool") = tool;
        self.params.speed_cap =
            if body_grab.is_some() { self.constants.sound_speed as f32 } else { self.params.speed_cap };
        self.body_grab = body_grab;
    }

    /// Changes a physical property. Like a tool, this must not be able to end a run, so it caps the speeds.
    pub(super) fn change_property(&mut self, change: impl FnOnce(&mut Self)) {
        change(self);
        self.params.speed_cap = self.constants.sound_speed as f32;
        self.update_params();
    }

    pub(super) fn controls(&self) -> Controls {
        let FluidProperties { viscosity, density, surface_tension, .. } = self.model.fluid;
        Controls {
            gravity: self.model.gravity,
            viscosity: (!self.model.is_dry).then_some(viscosity * density),
            tension: (self.constants.has_free_surface && !self.model.is_dry).then_some(surface_tension),
            temperature: None,
        }
    }
}
