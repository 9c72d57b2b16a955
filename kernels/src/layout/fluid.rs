//! Plain data of the fluid solver. Twins: `cuda/objects.cuh` and `cuda/sph.cuh`.
//!
//! Values are in SI, except that pair sums take lengths in kernel radii and volumes in spacings.

use bytemuck::{Pod, Zeroable};

use super::PASSIVE;

/// Only the first objects can have wall particles, and so loads. The last of those numbers means "gone".
pub const MAX_SOLIDS: usize = 63;
pub const MAX_OBJECTS: usize = 256;
/// The box's sides are the first objects.
pub const SIDES: usize = 6;

/// A fluid scene's `Position::kind`: the upper 24 bits of its volume as an `f32`, then the object that
/// a wall particle belongs to, whether fluid slips along it, and whether it is a wall particle at all.
/// In place of an object, a fluid particle has its emptiness, in hundredths.
pub mod kind {
    use super::PASSIVE;

    pub const WALL: u32 = PASSIVE;
    pub const SLIP: u32 = 2;
    pub const VOLUME: u32 = !0xff;

    pub fn fluid(volume: f64) -> u32 {
        ((volume as f32).to_bits() + 0x80) & VOLUME
    }

    pub fn wall(volume: f64, owner: usize, slip: bool) -> u32 {
        fluid(volume) | (owner as u32) << 2 | if slip { SLIP } else { 0 } | WALL
    }

    #[inline(always)]
    pub fn volume(kind: u32) -> f32 {
        f32::from_bits(kind & VOLUME)
    }

    #[inline(always)]
    pub fn owner(kind: u32) -> usize {
        (kind >> 2 & 63) as usize
    }

    #[inline(always)]
    pub fn is_fluid(kind: u32) -> bool {
        kind & WALL == 0
    }
}

/// A shape in an object's own frame, as a signed distance.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Form {
    pub kind: u32,
    pub center: [f32; 3],
    /// A half-space's normal; a box's half edges; a sphere's radius; a cylinder's half length along x
    /// and its radius; a grid's half edges.
    pub size: [f32; 3],
    /// A grid's nodes along each axis, their spacing, and the index of its first distance.
    pub nodes: [u32; 3],
    pub step: f32,
    pub first: u32,
}

impl Form {
    pub const NOTHING: u32 = 0;
    pub const HALF_SPACE: u32 = 1;
    pub const BOX: u32 = 2;
    pub const SPHERE: u32 = 3;
    pub const CYLINDER: u32 = 4;
    pub const GRID: u32 = 5;
}

/// Anything in the fluid's way, at one moment. Positions are from the origin of the torus.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Object {
    pub form: Form,
    pub role: u32,
    pub flags: u32,
    pub center: [f32; 3],
    /// Row a is its own axis a.
    pub axes: [[f32; 3]; 3],
    pub velocity: [f32; 3],
    pub spin: [f32; 3],
    pub acceleration: [f32; 3],
    pub spin_rate: [f32; 3],
    /// It does nothing farther than this from its centre, squared.
    pub reach2: f32,
    /// A brush pulls velocities towards its own at this rate, and towards its centre at this share of the way a second.
    pub rate: f32,
    pub inward: f32,
    /// The pressure in the gaps between a body and other solids, as it would be at the body's centre.
    pub seepage: f32,
}

impl Object {
    /// Keeps fluid out.
    pub const SOLID: u32 = 0;
    /// Removes the fluid that enters it.
    pub const DRAIN: u32 = 1;
    /// Gives the fluid in it its own velocity.
    pub const NOZZLE: u32 = 2;
    /// Drags the fluid in its reach along.
    pub const BRUSH: u32 = 3;

    /// Flags: its wall particles follow it; the load on them is wanted; it is a free body.
    pub const MOVES: u32 = 1;
    pub const LOADED: u32 = 2;
    pub const FREE: u32 = 4;

    /// The normal and the offset of a half-space. Any other form is far behind its plane.
    pub fn plane(&self) -> [f32; 4] {
        if self.form.kind != Form::HALF_SPACE {
            return [0.0, 0.0, 0.0, f32::NEG_INFINITY];
        }
        let dot = |a: [f32; 3], b: [f32; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        let [x, y, z] = [0, 1, 2].map(|axis| dot(self.axes.map(|own| own[axis]), self.form.size));
        [x, y, z, dot([x, y, z], self.center) + dot(self.form.size, self.form.center)]
    }
}

/// The constants of one step.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Flow {
    pub gravity: [f32; 3],
    /// The part of gravity that pressure can balance, and that part as the box feels it.
    pub borne_gravity: [f32; 3],
    pub felt_gravity: [f32; 3],
    /// The length of a quantum, and of the box along a periodic axis or else zero.
    pub quantum: [f32; 3],
    pub period: [f32; 3],
    /// Of the kernel: two smoothing lengths.
    pub radius: f32,
    pub density: f32,
    /// ρ c².
    pub stiffness: f32,
    pub least_wall_pressure: f32,
    /// With t = 1 − r: these times Σ V t⁴ (5 − 4t) and Σ V t³ r² / d make 1 in a full neighborhood.
    pub sum_norm: f32,
    pub gradient_norm: f32,
    /// Kinematic viscosities: one that acts along the line between two particles, and one that acts on any difference.
    pub radial_viscosity: f32,
    pub plain_viscosity: f32,
    /// δ h c.
    pub diffusivity: f32,
    pub tension: f32,
    /// How far below a surface its outermost particles lie, in kernel radii.
    pub skin_depth: f32,
    /// A particle shifts by its imbalance times (`shift_gain` × its neighbors' relative speed + `shift_floor`),
    /// or times `shift_ceiling` if that is less.
    pub shift_gain: f32,
    pub shift_floor: f32,
    pub shift_ceiling: f32,
    pub longest_shift: f32,
    /// The same factor, for shifting along a free surface.
    pub surface_shift: f32,
    /// The rate at which an error in volume is turned into pressure.
    pub restoring: f32,
    /// 1, or 0 while the fluid only settles: then velocities move nothing, and pressures stay.
    pub carrying: f32,
    /// No speed goes beyond this, and no pressure beyond ρ times its square.
    pub speed_cap: f32,
    /// Fluid keeps this far from solids.
    pub clearance: f32,
    /// Velocities advance by `kick`, then positions and pressures by `dt`.
    pub kick: f32,
    pub dt: f32,
    /// The displacement that makes the lists stale, in kernel radii, squared.
    pub half_skin2: f32,
    /// Beyond these the run has blown up.
    pub speed_limit2: f32,
    pub pressure_limit: f32,
    /// Turn an acceleration times a volume, and a squared speed times a volume, into the integers of [`Findings`].
    pub load_scale: f32,
    pub work_scale: f32,
    pub has_surface: u32,
    /// Objects from `first_tool` on are nozzles and brushes.
    pub objects: u32,
    pub first_tool: u32,
    /// The flags of all objects together.
    pub flags: u32,
}

impl Flow {
    /// In ρ c²: the pressure at which a full box is kept once tools are used. Without it the cores of their vortices open.
    pub const BACKGROUND: f32 = 0.3;

    pub fn shifts(&self) -> bool {
        self.shift_gain > 0.0 || self.shift_floor > 0.0
    }
}

/// What a step found. Sums are integers, so that their order cannot matter.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Findings {
    /// The largest of each, squared.
    pub speed2: f32,
    pub acceleration2: f32,
    /// The lowest id that has blown up, or `u32::MAX`.
    pub culprit: u32,
    pub removed: u32,
    /// In units of [`Self::VOLUME_UNIT`].
    pub removed_volume: i64,
    pub work: i64,
    /// By object: the force, and the torque about its centre with arms in kernel radii. Then for a body the area
    /// of the rim of its contacts, and that area times the rim's pressure above the seepage's, over ρ c².
    pub loads: [[i64; 8]; 64],
}

impl Findings {
    pub const VOLUME_UNIT: f32 = 1.0 / (1 << 24) as f32;

    pub const RIM_SCALE: f32 = (1u64 << 40) as f32;

    pub fn none() -> Self {
        Self { culprit: u32::MAX, ..Self::zeroed() }
    }
}

/// A pressure gauge at one moment. Its reading is Σ V W, and that sum weighted by the pressures
/// as they would be at the gauge.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Sensor {
    pub quanta: [u32; 3],
    pub winding: [i32; 3],
    /// The rise of the hydrostatic pressure over a kernel radius.
    pub head: [f32; 3],
    /// The share of the way that the reading moves towards the present sums.
    pub blend: f32,
}

/// A wall particle, in its object's frame.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Home {
    pub place: [f32; 3],
    /// Of a body's: Σ V t³ d over its neighbors, if fluid were all around the body. It points inwards.
    pub facing: [f32; 3],
}

/// What never changes during a run.
#[derive(Clone, Debug, Default)]
pub struct Fixtures {
    /// By id: wall particles have the lowest.
    pub homes: Vec<Home>,
    /// The distances of all grids.
    pub distances: Vec<f32>,
}

/// The room around a gauge: a ball, or if it has a unit axis, an endless cylinder.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Probe {
    pub center: [f32; 3],
    pub axis: [f32; 3],
    pub reach2: f32,
}

/// Over all fluid particles: ΣV, ΣV v², ΣV p² and ΣV times the position in quanta, and the largest v².
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub volume: f64,
    pub speed2: f64,
    pub pressure2: f64,
    pub quanta: [f64; 3],
    pub fastest2: f32,
}
