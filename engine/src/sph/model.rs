//! A fluid scene after checking, in SI units. The solver does not check it again.

use std::ops::Range;
use std::sync::Arc;

use glam::DVec3;

use super::saved::SavedSph;
use super::waves::absorption::Absorber;
use crate::api::command::BodyShape;
use crate::base::diagnostic::Key;
use crate::base::formula::Formula;
use crate::base::time_series::TimeSeries;
use crate::bodies::flexible::spec::FlexibleSpec;
use crate::bodies::joint::JointSpec;
use crate::bodies::mechanics::Assembly;
use crate::bodies::motion::{Pose, PrescribedMotion};
use crate::bodies::nearby::Obstacles;
pub(crate) use crate::bodies::shape::Geometry;
use crate::bodies::shape::ShapeContext;
pub(crate) use crate::bodies::spec::{Mobility, SolidSpec};
use crate::space::{Domain, Region, SIDES};

/// The most solids in a scene, with all copies.
pub(crate) const MAX_SOLIDS: usize = 20_000;

pub struct SphModel {
    pub domain: Domain,
    /// The tangential velocity of each side of the box, such as the lid of a driven cavity.
    pub wall_velocities: [DVec3; 6],
    /// The motion of the box and of everything fixed in it.
    pub motion: Option<PrescribedMotion>,
    /// The equivalent sand roughness of the box's walls.
    pub roughness: f64,
    pub gravity: DVec3,
    pub fluid: FluidProperties,
    /// Whether the scene has no `[fluid]`. It then has no particles, and the spacing only sets its tolerances.
    pub is_dry: bool,
    /// The fluid and the free bodies of an earlier run, to start from.
    pub imported: Option<Box<SavedSph>>,
    pub fills: Vec<FluidFill>,
    /// The scene's own, the wavemakers' paddles, the openings' back walls, then one for each of the `dropped`.
    pub solids: Vec<SolidSpec>,
    pub dropped: Vec<DroppedBody>,
    pub joints: Vec<JointSpec>,
    /// The ropes, then the cloths.
    pub flexibles: Vec<FlexibleSpec>,
    /// The scene's solids, then the points of its cloths.
    pub obstacles: Obstacles,
    pub absorbers: Vec<Absorber>,
    pub damping_zones: Vec<DampingZone>,
    pub outlets: Vec<Geometry>,
    /// The signed-distance grids of all meshes, one after another.
    pub distances: Vec<f32>,
    /// The inlets, then the outlets that hold a level or a pressure.
    pub openings: Vec<Opening>,
    pub tools: Vec<ScriptedTool>,
    pub gauges: Vec<(String, Gauge)>,
    /// Never empty.
    pub stages: Vec<SphStage>,
}

#[derive(Clone, Copy)]
pub struct FluidProperties {
    pub spacing: f64,
    pub density: f64,
    /// Kinematic viscosity.
    pub viscosity: f64,
    pub surface_tension: f64,
    /// The lowest pressure: the vapor pressure, minus the atmosphere's.
    pub cavitation_pressure: f64,
    /// Through the liquid, on the walls and on solids that have none of their own.
    pub contact_angle: f64,
    pub preset: Preset,
    /// The smoothing length h, in particle spacings.
    pub smoothing_ratio: f64,
    pub sound_speed: Option<f64>,
}

impl FluidProperties {
    /// The radius of the kernel's support, 2h.
    pub(crate) fn support_radius(&self) -> f64 {
        2.0 * self.smoothing_ratio * self.spacing
    }

    /// The distance beyond which a solid does not matter to the placing of a particle.
    pub(crate) fn reach(&self) -> f64 {
        self.support_radius() + 1.5 * self.spacing
    }
}

#[derive(Clone, Copy)]
pub struct Preset {
    /// The speed of sound, in units of the reference speed.
    pub sound_speed_ratio: f64,
    /// The artificial viscosity coefficient α.
    pub artificial_viscosity: f64,
    cpu_skin: f64,
    gpu_skin: f64,
}

impl Preset {
    pub(crate) const ACCURATE: Self =
        Self { sound_speed_ratio: 10.0, artificial_viscosity: 0.01, cpu_skin: 0.15, gpu_skin: 0.17 };
    pub(crate) const INTERACTIVE: Self =
        Self { sound_speed_ratio: 3.0, artificial_viscosity: 0.02, cpu_skin: 0.18, gpu_skin: 0.2 };

    /// The skin of the neighbor lists, in support radii. It is thinner on the CPU, where lists are cheaper to
    /// rebuild and more expensive to traverse.
    pub(crate) fn skin(&self, on_gpu: bool) -> f64 {
        if on_gpu { self.gpu_skin } else { self.cpu_skin }
    }
}

/// A value that may depend on x, y and z.
#[derive(Clone)]
pub enum ScalarField {
    Uniform(f64),
    /// A formula, and the axis that each of its parameters stands for.
    Formula(Arc<Formula>, Vec<usize>),
}

impl ScalarField {
    pub(crate) fn at(&self, point: DVec3) -> f64 {
        match self {
            Self::Uniform(value) => *value,
            Self::Formula(formula, axes) => {
                formula.evaluate(f64::NAN, &[0, 1, 2].map(|k| axes.get(k).map_or(0.0, |&axis| point[axis]))).0
            }
        }
    }
}

pub struct FluidFill {
    pub key: Key,
    pub region: Region,
    pub velocity: [ScalarField; 3],
    /// Added to the hydrostatic pressure.
    pub pressure: ScalarField,
    pub dye: ScalarField,
}

/// A free body that a command has added during the run.
#[derive(Clone, Copy)]
pub struct DroppedBody {
    pub shape: BodyShape,
    pub center: DVec3,
    pub radius: f64,
    pub relative_density: f64,
}

/// The slab between two planes through these `ends`, in which velocities decay. The rate of that rises
/// quadratically from nothing at the first to `rate` at the second.
pub struct DampingZone {
    pub ends: [DVec3; 2],
    pub rate: f64,
}

/// An open boundary with a buffer zone, through which fluid may flow either way.
pub struct Opening {
    pub key: Key,
    /// Its speed is 0; the running [`super::boundaries::inlets::Emitter`] has the present one.
    pub inlet: Inlet,
    pub condition: OpeningCondition,
    /// The height, along [`SphModel::up`], of its lowest point that fluid can reach.
    pub bottom: f64,
    /// Whether the speed stands for a flow rate, all of which must pass through the part that is open.
    pub has_flow_rate: bool,
}

pub enum OpeningCondition {
    /// The mean speed into the box.
    Speed(TimeSeries),
    /// At the center of the opening.
    Pressure(TimeSeries),
    /// The height of the free surface outside, along [`SphModel::up`].
    Level(TimeSeries),
}

#[derive(Clone)]
pub struct Inlet {
    /// The fluid flows along the x axis of this pose.
    pub pose: Pose,
    pub section: InletSection,
    /// The mean over the opening.
    pub speed: f64,
    pub is_parabolic: bool,
    pub dye: f64,
    /// The times at which the inlet opens and closes.
    pub during: [f64; 2],
}

#[derive(Clone, Copy)]
pub enum InletSection {
    Round {
        radius: f64,
    },
    /// The widths along the inlet's y and z axes. In 2D the second is 1.
    Slot {
        size: [f64; 2],
    },
}

impl InletSection {
    /// Whether a point in the inlet's frame is in line with the opening.
    pub(crate) fn contains(&self, point: DVec3) -> bool {
        match *self {
            Self::Round { radius } => point.y.hypot(point.z) < radius,
            Self::Slot { size } => point.y.abs() < size[0] / 2.0 && point.z.abs() < size[1] / 2.0,
        }
    }

    pub(crate) fn area(&self) -> f64 {
        match *self {
            Self::Round { radius } => std::f64::consts::PI * radius * radius,
            Self::Slot { size } => size[0] * size[1],
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum ToolAction {
    Grab,
    /// What the mouse does: a grab that draws the surface up as it rises.
    Pull,
    Push,
    Stir,
    Pour,
}

#[derive(Clone, Copy)]
pub struct ToolSettings {
    pub action: ToolAction,
    pub radius: f64,
    /// The speed at the rim of a push or a stir, or the speed of a poured jet.
    pub speed: Option<f64>,
    pub dye: f64,
}

/// A tool that the scene applies for a time, moving it through the points of `path` at equal intervals.
pub struct ScriptedTool {
    pub tool: ToolSettings,
    pub path: Vec<DVec3>,
    pub during: [f64; 2],
}

/// Points are in the box's frame. Solids are numbered with the six sides of the box first.
pub enum Gauge {
    Height(DVec3),
    /// A point, and the response time if the scene gives one.
    Pressure(DVec3, Option<f64>),
    Velocity(DVec3),
    Discharge(Section),
    /// The two ends of a line up a slope.
    RunUp([DVec3; 2]),
    /// With the response time likewise.
    Load(Loaded, Option<f64>),
    Contact(Range<usize>, Option<f64>),
    Pose(usize),
    /// These two have an index among the ropes and cloths.
    Middle(usize),
    Tension(usize),
    Joint(usize),
}

/// The fluid's load that a gauge measures.
pub enum Loaded {
    Force(Range<usize>),
    /// About a point, if the scene gives one.
    Torque(Range<usize>, Option<DVec3>),
    /// The force on a rope or a cloth.
    Flexible(usize),
}

impl Loaded {
    pub(crate) fn solids(&self) -> Option<&Range<usize>> {
        match self {
            Self::Force(solids) | Self::Torque(solids, _) => Some(solids),
            Self::Flexible(_) => None,
        }
    }
}

/// A disc through which a flow is measured.
pub struct Section {
    pub center: DVec3,
    /// The unit normal.
    pub direction: DVec3,
    /// Infinite for the whole plane.
    pub radius: f64,
}

pub struct SphStage {
    pub name: Option<String>,
    pub length: SphStageLength,
}

#[derive(Clone, Copy)]
pub enum SphStageLength {
    Steps(u64),
    Duration(f64),
}

/// The sum of the durations of the stages whose length is given as a time.
pub(crate) fn total_duration(stages: &[SphStage]) -> f64 {
    let duration =
        |stage: &SphStage| if let SphStageLength::Duration(duration) = stage.length { duration } else { 0.0 };
    stages.iter().map(duration).sum()
}

impl SphModel {
    pub(crate) fn shape_context(&self) -> ShapeContext<'_> {
        ShapeContext { domain: &self.domain, distances: &self.distances, spacing: self.fluid.spacing }
    }

    pub(crate) fn assembly(&self) -> Assembly<'_> {
        Assembly {
            context: self.shape_context(),
            solids: &self.solids,
            joints: &self.joints,
            flexibles: &self.flexibles,
        }
    }

    /// The number of objects that can have a load: the sides, the solids, the outlets and the points.
    pub(crate) fn load_count(&self) -> usize {
        SIDES.len()
            + self.solids.len()
            + self.outlets.len()
            + self.flexibles.iter().map(|spec| spec.points.len()).sum::<usize>()
    }

    /// Whether a joint, a rope or a cloth holds a solid.
    pub(crate) fn is_tied(&self, solid: usize) -> bool {
        self.joints.iter().any(|joint| joint.solids.contains(&solid))
            || self.flexibles.iter().flat_map(|spec| &spec.pins).any(|pin| pin.solid == solid)
    }

    /// The part of gravity that pressure can balance. Along a periodic axis, gravity drives a flow instead.
    pub(crate) fn hydrostatic_gravity(&self) -> DVec3 {
        self.domain.nonperiodic_part(self.gravity)
    }

    /// The unit vector against gravity, or along the last axis if there is no gravity.
    pub(crate) fn up(&self) -> DVec3 {
        (-self.hydrostatic_gravity()).normalize_or(DVec3::AXES[self.domain.dimensions - 1])
    }

    /// The finest length that the motion of bodies resolves: the spacing, or without fluid a part of the thinnest
    /// body, down to a tenth of that.
    pub(crate) fn detail(&self) -> f64 {
        let spacing = self.fluid.spacing;
        let bodies = self.solids.iter().filter(|solid| self.is_dry && solid.body().is_some());
        let halves = bodies.flat_map(|solid| {
            solid.geometry.half_extents.to_array().into_iter().take(self.domain.dimensions)
        });
        halves.fold(spacing, f64::min).max(spacing / 10.0)
    }

    /// The nominal volume of a particle: a cube (a square in 2D) one spacing wide.
    pub(crate) fn unit_volume(&self) -> f64 {
        self.fluid.spacing.powi(self.domain.dimensions as i32)
    }

    /// The total duration of the stages whose length is given as a time.
    pub(crate) fn duration(&self) -> f64 {
        total_duration(&self.stages)
    }

    /// The lowest and the highest mean speed into the box of each opening whose speed is prescribed.
    pub(crate) fn inlet_speeds(&self) -> impl Iterator<Item = (&Inlet, [f64; 2])> {
        self.openings.iter().filter_map(|opening| match &opening.condition {
            OpeningCondition::Speed(speed) => Some((&opening.inlet, speed.range(self.duration()))),
            _ => None,
        })
    }

    /// Whether a gauge needs the force on a solid. The sides of the box share loads, so they count together.
    pub(crate) fn has_force_gauge(&self, solid: usize) -> bool {
        self.gauges.iter().any(|(_, gauge)| match gauge {
            Gauge::Load(loaded, _) => loaded
                .solids()
                .is_some_and(|solids| solids.contains(&solid) || solids.start.max(solid) < SIDES.len()),
            _ => false,
        })
    }

    /// The signed distance to the nearest solid or cloth at the start, up to [`FluidProperties::reach`].
    pub(crate) fn distance_to_solids(&self, point: DVec3) -> f64 {
        self.obstacles.distance(self.shape_context(), point)
    }
}
