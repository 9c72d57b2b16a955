//! The interactive tools: grab, push, stir and pour; and damping zones, which also relax velocities.
//!
//! A tool follows its target at no more than a fraction of the speed of sound, and only relaxes velocities
//! towards bounded ones. Speeds and pressures are also capped once a tool has been used. Together these
//! keep a run stable whatever the user does.

use glam::DVec3;
use meniscus_kernels::layout::fluid::{SdfShape, SphObject};

use super::boundaries::inlets::{Emitter, inlet_pose};
use super::constants::{SphConstants, TOOL_MACH};
use super::model::{DampingZone, Inlet, InletSection, ScriptedTool, SphModel, ToolAction, ToolSettings};
use crate::bodies::motion::Pose;

/// A tool that is in use.
#[derive(Clone)]
pub(super) struct ActiveTool {
    pub settings: ToolSettings,
    pub position: DVec3,
    pub velocity: DVec3,
    pub target: DVec3,
    pub emitter: Option<Emitter>,
    pub is_pouring: bool,
    /// Whether the tool approaches its target gradually rather than within one step.
    pub is_smoothed: bool,
}

impl ActiveTool {
    pub(super) fn new(
        model: &SphModel,
        constants: &SphConstants,
        mut tool: ToolSettings,
        point: DVec3,
    ) -> Self {
        tool.speed = Some(
            tool.speed
                .unwrap_or(constants.reference_speed / 3.0)
                .clamp(-TOOL_MACH * constants.sound_speed, TOOL_MACH * constants.sound_speed),
        );
        let section = if model.domain.dimensions == 3 {
            InletSection::Round { radius: tool.radius }
        } else {
            InletSection::Slot { size: [2.0 * tool.radius, 1.0] }
        };
        let inlet = Inlet {
            pose: inlet_pose(DVec3::ZERO, -model.up()),
            section,
            speed: tool.speed.unwrap_or(0.0),
            is_parabolic: false,
            dye: tool.dye,
            during: [0.0, f64::INFINITY],
        };
        let emitter = (tool.action == ToolAction::Pour).then(|| Emitter::new(model, inlet, false));
        Self {
            settings: tool,
            position: point,
            velocity: DVec3::ZERO,
            target: point,
            emitter,
            is_pouring: false,
            is_smoothed: false,
        }
    }

    /// Smooths the motion, for a target that jumps as a mouse does from frame to frame.
    pub(super) fn smoothed(self) -> Self {
        Self { is_smoothed: true, ..self }
    }

    /// Sets the velocity towards the target for a step of `dt`.
    pub(super) fn set_velocity(&mut self, constants: &SphConstants, dt: f64) {
        // A pouring tool moves more slowly, because its inlet buffer is rigid where a forcing region yields.
        let max_speed = TOOL_MACH * constants.sound_speed * if self.emitter.is_some() { 0.3 } else { 1.0 };
        let time = if self.is_smoothed {
            dt.max(self.settings.radius / (TOOL_MACH * constants.sound_speed))
        } else {
            dt
        };
        self.velocity = ((self.target - self.position) / time).clamp_length_max(max_speed);
    }

    /// The region in which the tool forces the fluid's velocity. `origin` is that of the cell grid.
    pub(super) fn forcing_object(
        &self,
        model: &SphModel,
        constants: &SphConstants,
        origin: DVec3,
    ) -> SphObject {
        let ToolSettings { action, radius, .. } = self.settings;
        let speed = self.settings.speed.unwrap_or(0.0);
        let axis = if model.domain.dimensions == 2 { DVec3::Z } else { model.up() };
        // High enough to lift the fluid with little slip, and low enough to keep the pressure below ρc² / 3.
        let rate = constants.sound_speed / radius;
        let (inward, angular_velocity) = match action {
            // In a full box the grabbed fluid needs no inward pull to stay together.
            ToolAction::Grab if !constants.has_free_surface => (0.0, 0.0),
            ToolAction::Grab => (4.0 * model.gravity.length() / (rate * radius) + 0.02 * rate, 0.0),
            ToolAction::Push => (-speed / radius, 0.0),
            _ => (0.0, speed / radius),
        };
        SphObject {
            role: SphObject::FORCING,
            center: (self.position - origin).as_vec3().into(),
            velocity: self.velocity.as_vec3().into(),
            angular_velocity: (axis * angular_velocity).as_vec3().into(),
            range2: (radius * radius) as f32,
            relaxation_rate: rate as f32,
            inward_rate: inward.min(0.2 * rate) as f32,
            ..SphObject::default()
        }
    }
}

impl DampingZone {
    /// `box_pose` and `velocity` are those of the box, and `origin` is that of the cell grid.
    pub(super) fn object(&self, box_pose: Pose, velocity: DVec3, origin: DVec3) -> SphObject {
        let [from, to] = self.ends.map(|end| box_pose.apply(end));
        SphObject {
            shape: SdfShape { size: [from.distance(to) as f32 / 2.0; 3], ..SdfShape::default() },
            role: SphObject::DAMPING,
            center: (from.midpoint(to) - origin).as_vec3().into(),
            axes: [(to - from).normalize().as_vec3().into(); 3],
            velocity: velocity.as_vec3().into(),
            range2: f32::INFINITY,
            relaxation_rate: self.rate as f32,
            ..SphObject::default()
        }
    }
}

impl ScriptedTool {
    /// The tool's position along its path at `time`.
    pub(super) fn point(&self, time: f64) -> DVec3 {
        let along = ((time - self.during[0]) / (self.during[1] - self.during[0])).clamp(0.0, 1.0)
            * (self.path.len() - 1) as f64;
        self.path[along as usize].lerp(self.path[along.ceil() as usize], along.fract())
    }
}
