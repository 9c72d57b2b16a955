//! The plain structs of the SPH solver, which all back ends share. Their CUDA twins are in `cuda/sph/`.
//!
//! Values are in SI units, except in pair sums: there lengths are in support radii, volumes V in units of
//! spacing^dimensions, d points from a neighbor to the particle, and t = 1 − |d|.

use bytemuck::{Pod, Zeroable};

use super::PASSIVE;

/// Only this many objects can have boundary particles and loads. The owner has six bits in a particle's
/// [`kind`], and the last value marks a removed particle.
pub const MAX_SOLIDS: usize = 63;
pub const MAX_OBJECTS: usize = 256;
/// The box's sides are the first objects.
pub const SIDES: usize = 6;

/// The bits of `Position::kind` in a fluid scene.
///
/// | bits | boundary particle | fluid particle |
/// | --- | --- | --- |
/// | 31–8 | the upper 24 bits of its volume as an `f32` | the same |
/// | 7–2 | the index of the object that owns it | 1 − kernel sum, in hundredths |
/// | 1 | set for free slip | 0 |
/// | 0 | 1 | 0 |
pub mod kind {
    use super::PASSIVE;

    pub const BOUNDARY: u32 = PASSIVE;
    pub const SLIP: u32 = 2;
    pub const VOLUME: u32 = !0xff;

    pub fn fluid(volume: f64) -> u32 {
        ((volume as f32).to_bits() + 0x80) & VOLUME
    }

    pub fn boundary(volume: f64, owner: usize, slip: bool) -> u32 {
        fluid(volume) | (owner as u32) << 2 | if slip { SLIP } else { 0 } | BOUNDARY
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
        kind & BOUNDARY == 0
    }
}

/// A shape given by its signed distance function, in an object's own frame.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct SdfShape {
    pub kind: u32,
    pub center: [f32; 3],
    /// By kind: a half-space's normal; a box's or a grid's half extents; a sphere's radius; a cylinder's half
    /// length along x, then its radius.
    pub size: [f32; 3],
    /// For a distance grid: the number of nodes along each axis.
    pub nodes: [u32; 3],
    pub node_spacing: f32,
    /// For a distance grid: the index of its first node in [`StaticGeometry::distances`].
    pub first_node: u32,
}

impl SdfShape {
    pub const NOTHING: u32 = 0;
    pub const HALF_SPACE: u32 = 1;
    pub const BOX: u32 = 2;
    pub const SPHERE: u32 = 3;
    pub const CYLINDER: u32 = 4;
    pub const GRID: u32 = 5;
}

/// A solid, an outlet, an inlet buffer or a tool, at one instant. Positions are relative to the origin of the
/// cell grid.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct SphObject {
    pub shape: SdfShape,
    pub role: u32,
    pub flags: u32,
    pub center: [f32; 3],
    /// Row a is the object's axis a, in world coordinates.
    pub axes: [[f32; 3]; 3],
    pub velocity: [f32; 3],
    pub angular_velocity: [f32; 3],
    pub acceleration: [f32; 3],
    pub angular_acceleration: [f32; 3],
    /// The squared distance from its center beyond which the object has no effect.
    pub range2: f32,
    /// For a forcing region: the rate, in 1/s, at which fluid velocities relax towards the region's.
    pub relaxation_rate: f32,
    /// For a forcing region: its velocity towards its center, per unit distance from the center.
    pub inward_rate: f32,
    /// For a free body: the pressure in its contacts with other solids, extrapolated to its center.
    pub contact_pressure: f32,
}

impl SphObject {
    /// Role: keeps fluid out.
    pub const SOLID: u32 = 0;
    /// Role: removes the fluid that enters it.
    pub const OUTLET: u32 = 1;
    /// Role: prescribes the velocity of the fluid inside it.
    pub const INLET_BUFFER: u32 = 2;
    /// Role: relaxes the velocity of the fluid within its range towards its own.
    pub const FORCING: u32 = 3;

    /// Flag: the object moves, and its boundary particles follow it.
    pub const MOVES: u32 = 1;
    /// Flag: the force and torque on the object are summed.
    pub const WANTS_LOAD: u32 = 2;
    /// Flag: the object is a free rigid body.
    pub const FREE_BODY: u32 = 4;

    /// The normal and the offset of a half-space. For any other shape, a plane that no point is near.
    pub fn plane(&self) -> [f32; 4] {
        if self.shape.kind != SdfShape::HALF_SPACE {
            return [0.0, 0.0, 0.0, f32::NEG_INFINITY];
        }
        let dot = |a: [f32; 3], b: [f32; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        let [x, y, z] = [0, 1, 2].map(|axis| dot(self.axes.map(|own| own[axis]), self.shape.size));
        [x, y, z, dot([x, y, z], self.center) + dot(self.shape.size, self.shape.center)]
    }
}

/// The parameters of the passes for one step.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct SphParams {
    pub gravity: [f32; 3],
    /// The part of gravity that pressure can balance: its components along the non-periodic axes.
    pub hydrostatic_gravity: [f32; 3],
    /// `hydrostatic_gravity` minus the acceleration of the box.
    pub effective_gravity: [f32; 3],
    /// The length of one unit of the fixed-point coordinates, along each axis.
    pub fixed_point_unit: [f32; 3],
    /// The box's length along each periodic axis, and 0 along the others.
    pub period: [f32; 3],
    /// Of the kernel: two smoothing lengths.
    pub support_radius: f32,
    pub density: f32,
    /// ρc².
    pub bulk_modulus: f32,
    /// 0 if there is a free surface, so that walls do not pull on the fluid; otherwise no limit.
    pub min_boundary_pressure: f32,
    /// Normalizes the kernel: this × Σ V t⁴ (5 − 4t) = 1 on a full lattice.
    pub kernel_norm: f32,
    /// Normalizes the kernel's gradient: this × Σ V t³ |d|² = the number of dimensions on a full lattice.
    pub gradient_norm: f32,
    /// Kinematic viscosity that acts along the line between two particles (Monaghan and Gingold 1983).
    pub monaghan_viscosity: f32,
    /// Kinematic viscosity that acts on the whole velocity difference (Morris, Fox and Zhu 1997).
    pub morris_viscosity: f32,
    /// δ h c, of density diffusion.
    pub diffusivity: f32,
    pub surface_tension: f32,
    /// The depth below the free surface at which the fitted curvature applies, in support radii.
    pub curvature_depth: f32,
    /// A particle shifts down its concentration gradient by that gradient times
    /// min(`shift_gain` × the relative speed of its neighbors + `shift_floor`, `shift_ceiling`).
    pub shift_gain: f32,
    pub shift_floor: f32,
    pub shift_ceiling: f32,
    /// The longest shift in one step.
    pub max_shift: f32,
    /// The factor on the concentration gradient for shifting along a free surface.
    pub surface_shift: f32,
    /// The rate, in 1/s, at which a volume error is turned into pressure.
    pub volume_relaxation: f32,
    /// 1, or 0 during particle packing, when velocities move nothing and the continuity equation is off.
    pub advection: f32,
    /// Speeds are capped at this, and pressures at ρ times its square. Infinite until a tool is used.
    pub speed_cap: f32,
    /// The closest that a fluid particle may come to a solid.
    pub clearance: f32,
    /// Velocities advance by `kick_dt`, then positions and pressures by `dt`.
    pub kick_dt: f32,
    pub dt: f32,
    /// The square of half the skin of the neighbor lists, in support radii.
    pub half_skin2: f32,
    /// A squared speed or a pressure beyond these limits stops the run as unstable.
    pub speed_limit2: f32,
    pub pressure_limit: f32,
    /// Convert acceleration × V and squared speed × V to the fixed point of [`SphReductions`].
    pub load_scale: f32,
    pub work_scale: f32,
    pub has_free_surface: u32,
    /// Objects from `first_tool` up to this count are inlet buffers and forcing regions.
    pub object_count: u32,
    pub first_tool: u32,
    /// The union of the flags of all objects.
    pub object_flags: u32,
}

impl SphParams {
    /// The pressure, in units of ρc², at which a full box is kept once tools are used. Without it, voids open
    /// in the cores of the vortices that tools make.
    pub const BACKGROUND_PRESSURE: f32 = 0.3;

    pub fn shifts(&self) -> bool {
        self.shift_gain > 0.0 || self.shift_floor > 0.0
    }
}

/// Maxima and sums over the particles in one step. The sums are in fixed point, so their order cannot matter.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct SphReductions {
    /// The largest squared speed and squared acceleration of any fluid particle.
    pub max_speed2: f32,
    pub max_acceleration2: f32,
    /// The lowest id of a particle beyond the speed or pressure limit, or `u32::MAX`.
    pub unstable_id: u32,
    /// The number of particles that outlets have removed.
    pub removed: u32,
    /// In units of [`Self::VOLUME_UNIT`].
    pub removed_volume: i64,
    /// Twice the kinetic energy that tools have added, per unit density, times [`SphParams::work_scale`].
    pub work: i64,
    /// By object.
    pub loads: [FixedLoad; 64],
}

/// The fluid's load on one solid, in fixed point.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FixedLoad {
    /// Force over (ρ × spacing^dimensions), times [`SphParams::load_scale`].
    pub force: [i64; 3],
    /// About the object's center, scaled likewise, with arms in support radii.
    pub torque: [i64; 3],
    /// For a free body: a measure of the area of its contacts' rim, times [`SphReductions::RIM_SCALE`].
    pub rim_area: i64,
    /// That area times (the pressure at the rim − the contact pressure) / ρc².
    pub rim_excess: i64,
}

impl FixedLoad {
    pub fn add(&mut self, other: &Self) {
        let sums: &mut [i64; 8] = bytemuck::cast_mut(self);
        let terms: &[i64; 8] = bytemuck::cast_ref(other);
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = sum.wrapping_add(*term));
    }
}

impl SphReductions {
    pub const VOLUME_UNIT: f32 = 1.0 / (1 << 24) as f32;

    pub const RIM_SCALE: f32 = (1u64 << 40) as f32;

    pub fn none() -> Self {
        Self { unstable_id: u32::MAX, ..Self::zeroed() }
    }
}

/// A pressure gauge at one instant. Its reading is two low-pass filtered sums over the fluid: Σ V W, and
/// Σ V W p with each pressure extrapolated hydrostatically to the gauge.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct PressureGauge {
    pub position: [u32; 3],
    pub image: [i32; 3],
    /// The change of the hydrostatic pressure over one support radius along each axis.
    pub hydrostatic_gradient: [f32; 3],
    /// The fraction by which the reading moves towards this step's sums.
    pub blend: f32,
}

/// The constant data of a boundary particle, in its object's frame.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct BoundarySite {
    pub position: [f32; 3],
    /// On a free body: Σ V t³ d over the fluid neighbors that the particle would have if the body were
    /// submerged. It points into the body.
    pub wetted_gradient: [f32; 3],
}

/// The geometry that never changes during a run.
#[derive(Clone, Debug, Default)]
pub struct StaticGeometry {
    /// Indexed by id; boundary particles have the lowest ids.
    pub boundary_sites: Vec<BoundarySite>,
    /// The signed-distance grids of all meshes, one after another.
    pub distances: Vec<f32>,
}

/// The region whose particles a gauge needs: a sphere, or an infinite cylinder if `axis` is a unit vector.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct GaugeRegion {
    pub center: [f32; 3],
    pub axis: [f32; 3],
    pub radius2: f32,
}

/// Sums over all fluid particles: Σ V, Σ V v², Σ V p² and Σ V x with x in fixed point; and the largest v².
#[derive(Clone, Copy, Debug, Default)]
pub struct FluidTotals {
    pub volume: f64,
    pub speed2: f64,
    pub pressure2: f64,
    pub position: [f64; 3],
    pub max_speed2: f32,
}
