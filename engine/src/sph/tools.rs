//! The interactive tools: grab, pull, push, stir and pour; and damping zones, which also relax velocities.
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

/// The radius of the mound that a pull lifts, in units of its own.
const MOUND_RADIUS: f64 = 2.2;
/// The greatest depth of a pull's potential well, as a height in units of its range. It sets the size of the drop.
const MAX_WELL_DEPTH: f64 = 0.9;
/// The lift, in units of its radius, by which a pull's grip has become soft enough for the water to flow in it.
const SOFTENING_LIFT: f64 = 0.4;

/// Within `range`, velocities relax at `rate` towards the tool's, plus `inward_rate` times the way to its center.
struct Forcing {
    range: f64,
    rate: f64,
    inward_rate: f64,
}

/// A tool that is in use.
#[derive(Clone)]
pub(super) struct ActiveTool {
    pub settings: ToolSettings,
    pub position: DVec3,
    /// Its first position.
    pub start: DVec3,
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
            start: point,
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
        // High enough to move the fluid with little slip, and low enough to keep the pressure below ρc² / 3.
        let rate = constants.sound_speed / radius;
        let rigid =
            |inward_rate: f64| Forcing { range: radius, rate, inward_rate: inward_rate.min(0.2 * rate) };
        let forcing = match action {
            // In a full box the grabbed fluid needs no inward pull to stay together.
            ToolAction::Grab | ToolAction::Pull if !constants.has_free_surface => rigid(0.0),
            ToolAction::Pull if model.hydrostatic_gravity() != DVec3::ZERO => {
                self.surface_pull(model, constants, rate)
            }
            ToolAction::Grab | ToolAction::Pull => {
                rigid(4.0 * model.gravity.length() / (rate * radius) + 0.02 * rate)
            }
            ToolAction::Push => rigid(-speed / radius),
            _ => rigid(0.0),
        };
        let spin = if action == ToolAction::Stir { speed / radius } else { 0.0 };
        SphObject {
            role: SphObject::FORCING,
            center: (self.position - origin).as_vec3().into(),
            velocity: self.velocity.as_vec3().into(),
            angular_velocity: (axis * spin).as_vec3().into(),
            range2: forcing.range.powi(2) as f32,
            relaxation_rate: forcing.rate as f32,
            inward_rate: forcing.inward_rate as f32,
            ..SphObject::default()
        }
    }

    /// Under gravity a pull is a potential well, whose depth is the height to which it has been lifted. The surface
    /// follows an equipotential: first a mound whose top is at the tool, then a neck, and at last a hanging drop.
    /// Until it is lifted, it grips as firmly as a spoon, so that dragging it leaves a wake and swirls.
    fn surface_pull(&self, model: &SphModel, constants: &SphConstants, firm_rate: f64) -> Forcing {
        let radius = self.settings.radius;
        // The tool keeps its grip if the user turns gravity down.
        let weakest = constants.reference_speed.powi(2) / (8.0 * constants.length_scale);
        let gravity = model.hydrostatic_gravity().length().max(weakest);
        let lift = (self.position - self.start).dot(model.up());
        let range = radius + (MOUND_RADIUS - 1.0) * (2.0 * lift.abs()).min(radius);
        let depth = lift.clamp(-radius, MAX_WELL_DEPTH * range);
        let soft_rate = 2.0 * (gravity / radius).sqrt();
        let softness = (lift / (SOFTENING_LIFT * radius)).clamp(0.0, 1.0);
        let rate = soft_rate + (firm_rate - soft_rate).max(0.0) * (1.0 - softness).powi(3);
        // A forcing region is a well of the depth 3/8 rate × inward rate × range².
        Forcing { range, rate, inward_rate: 8.0 * gravity * depth / (3.0 * rate * range * range) }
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
