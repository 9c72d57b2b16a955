//! Interaction with a running fluid: commands, and render frames for the viewer.

use meniscus_kernels::layout::fluid::{SIDES, SphParams};
use meniscus_kernels::layout::render::RenderSettings;

use super::measure;
use super::model::{FluidProperties, ToolAction, ToolSettings};
use super::solver::SphSolver;
use super::tools::{ActiveTool, BodyGrab};
use crate::api::command::Command;
use crate::api::solver::Halt;
use crate::bodies::motion::Pose;
use crate::view::render_frame::{Controls, ObjectPoses, RenderFrame, RenderRequest, host};

impl SphSolver {
    pub(super) fn apply_command(&mut self, command: Command) {
        let (domain, density) = (self.model.domain.clone(), self.model.fluid.density);
        let flat = |vector: [f64; 3]| domain.flatten(vector.into());
        let (action, point, radius) = match command {
            Command::Grab { point, radius } => (ToolAction::Grab, point, radius),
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
                return self.change_property(|solver| solver.model.gravity = flat(gravity));
            }
            Command::Viscosity(value) => {
                return self.change_property(|solver| solver.model.fluid.viscosity = value / density);
            }
            Command::SurfaceTension(value) => {
                return self.change_property(|solver| solver.model.fluid.surface_tension = value);
            }
            _ => return self.set_user_tool(None, None),
        };
        let radius =
            radius.min(domain.flatten(domain.cell.diagonal()).length()).max(self.model.fluid.spacing);
        let tool = ToolSettings { action, radius, speed: None, dye: 1.0 };
        self.set_user_tool(
            Some(ActiveTool::new(&self.model, &self.constants, tool, flat(point)).gliding()),
            None,
        );
    }

    fn set_user_tool(&mut self, tool: Option<ActiveTool>, body_grab: Option<BodyGrab>) {
        *self.tools.last_mut().expect("the last is always there") = tool;
        self.params.speed_cap =
            if body_grab.is_some() { self.constants.sound_speed as f32 } else { self.params.speed_cap };
        self.body_grab = body_grab;
    }

    /// Changes a physical property. Like a tool, this must not be able to end a run, so it caps the speeds.
    fn change_property(&mut self, change: impl FnOnce(&mut Self)) {
        change(self);
        self.constants.update_viscosity_and_max_dt(&self.model, self.solids.min_body_thickness(&self.model));
        let fresh = self.constants.params(&self.model, &self.mapping, 0.0);
        let SphParams {
            gravity,
            hydrostatic_gravity,
            monaghan_viscosity: radial_viscosity,
            morris_viscosity: plain_viscosity,
            surface_tension: tension,
            ..
        } = fresh;
        let speed_cap = self.constants.sound_speed as f32;
        self.params = SphParams {
            gravity,
            hydrostatic_gravity,
            monaghan_viscosity: radial_viscosity,
            morris_viscosity: plain_viscosity,
            surface_tension: tension,
            speed_cap,
            ..self.params
        };
    }

    pub(super) fn read_controls(&self) -> Controls {
        let FluidProperties { viscosity, density, surface_tension: tension, .. } = self.model.fluid;
        Controls {
            gravity: self.model.gravity,
            viscosity: Some(viscosity * density),
            tension: self.constants.has_free_surface.then_some(tension),
            temperature: None,
        }
    }

    pub(super) fn render(&mut self, order: &RenderRequest) -> Result<RenderFrame, Halt> {
        let (model, counts) = (&self.model, [self.budget.particles, self.dyes.len() as u64]);
        let (domain, fluid) = (&model.domain, &model.fluid);
        let settings = RenderSettings {
            gravity: model.hydrostatic_gravity().as_vec3().into(),
            density: fluid.density as f32,
            compliance: self.constants.sound_speed.powi(-2) as f32,
            first_id: self.first_fluid_id,
            ..host::with_cell_grid(
                host::settings(order, domain, counts, [fluid.spacing, fluid.support_radius()]),
                domain,
                &self.mapping,
            )
        };
        let painted = match self.backend.paint(&settings, &self.dyes, order.shared) {
            Some(painted) => painted?,
            None => {
                let (frame, unit_mass) = (measure::frame(self)?, fluid.density * model.unit_volume());
                self.pool.install(|| {
                    host::make_particles(&frame, domain, (order.color_by, &settings), Some(unit_mass))
                })
            }
        };
        let shape = |solid: usize| {
            let (pose, offset) = self.solids.pose_and_offset(SIDES + solid);
            let wrapped = domain.center() + domain.minimum_image(pose.position - domain.center());
            Some((Pose { position: wrapped, ..pose } * Pose::at(-offset)).relative_to(domain.origin))
        };
        let tools = self.tools.iter().flatten().map(|tool| (tool.position, tool.radius()));
        let tools = tools.chain(self.body_grab.map(|body_grab| (body_grab.target, fluid.spacing / 2.0)));
        let props = ObjectPoses {
            cell: None,
            box_pose: (self.solids.tank() * Pose::at(domain.origin)).relative_to(domain.origin),
            solids: (0..model.solids.len()).map(shape).collect(),
            tools: tools.map(|(point, radius)| ((point - domain.origin).as_vec3(), radius as f32)).collect(),
        };
        Ok(host::finish_frame(self.clock.time, &settings, painted, props))
    }
}
