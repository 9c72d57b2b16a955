//! The plain structs of the SPH solver, which all back ends share. Their CUDA twins are in `cuda/sph/`.
//!
//! Values are in SI units, except in pair sums: there lengths are in support radii, volumes V in units of
//! spacing^dimensions, d points from a neighbor to the particle, and t = 1 − |d|.

use bytemuck::{Pod, Zeroable};

use super::{PASSIVE, ParticleColumns, Position, Velocity};

/// The number of values that a boundary particle's *surface* can take: see [`kind`]. A 64th would read as a
/// removed particle.
pub const MAX_SURFACES: usize = 63;
/// [`SphReductions::walls`] has an entry for each of this many objects. All later ones share the last.
pub const WALL_SUMS: usize = 64;
pub const MAX_INLETS: usize = 16;
/// The box's sides are the first objects.
pub const SIDES: usize = 6;

/// The bits of `Position::kind` in a fluid scene.
///
/// | bits | boundary particle | fluid particle |
/// | --- | --- | --- |
/// | 31–8 | the upper 24 bits of its volume as an `f32` | the same |
/// | 7–2 | its *surface* | its *surface level* |
/// | 1 | set for free slip | set while it emerges from an inlet |
/// | 0 | 1 | 0 |
///
/// The surface is an index into [`StaticGeometry::contact_angles`]. For a side of the box it is also the index
/// of the object that owns the particle; any other owner is in the particle's [`BoundarySite`].
///
/// The surface level says how near the free surface the particle was in the last step. It rises from
/// [`kind::IN_BULK`] to [`kind::AT_SURFACE`] about a support radius below the surface. Beyond that it counts
/// the hundredths by which the kernel sum fell short of 1. An emerging particle has instead the share of its
/// volume that has come out of the wall, in 63rds.
pub mod kind {
    use super::PASSIVE;

    pub const BOUNDARY: u32 = PASSIVE;
    pub const SLIP: u32 = 2;
    pub const EMERGING: u32 = 2;
    pub const VOLUME: u32 = !0xff;

    /// In the bulk, and near the cavitation pressure or beside a vapor cavity.
    pub const CAVITATING: u32 = 0;
    pub const IN_BULK: u32 = 1;
    pub const AT_SURFACE: u32 = 31;
    pub const MAX_SURFACE_LEVEL: u32 = 63;

    fn rounded(volume: f64) -> u32 {
        ((volume as f32).to_bits() + 0x80) & VOLUME
    }

    /// A new particle counts as near the surface until a step has shown otherwise.
    pub fn fluid(volume: f64) -> u32 {
        with_surface_level(rounded(volume), AT_SURFACE)
    }

    #[inline(always)]
    pub fn with_surface_level(kind: u32, level: u32) -> u32 {
        kind & VOLUME | level << 2
    }

    /// A particle is emitted when this share of it has emerged from an inlet, and is removed again when less
    /// has. If the two differed, a flow that hovers around zero would emit the same layer twice.
    pub const LEAST_EMERGED: f32 = 0.02;

    /// Its level is never [`CAVITATING`], which is how it would be read once the inlet closes.
    #[inline(always)]
    pub fn emerging(kind: u32, share: f32) -> u32 {
        with_surface_level(kind, ((share * MAX_SURFACE_LEVEL as f32 + 0.5) as u32).max(IN_BULK)) | EMERGING
    }

    /// The `kind` with which a particle takes part in the pair sums: with only the volume that has emerged.
    #[inline(always)]
    pub fn as_neighbor(kind: u32) -> u32 {
        if kind & (BOUNDARY | EMERGING) != EMERGING {
            return kind;
        }
        (volume(kind) * (surface_level(kind) as f32 * (1.0 / MAX_SURFACE_LEVEL as f32))).to_bits() & VOLUME
    }

    #[inline(always)]
    pub fn surface_level(kind: u32) -> u32 {
        kind >> 2 & MAX_SURFACE_LEVEL
    }

    pub fn boundary(volume: f64, surface: usize, slip: bool) -> u32 {
        rounded(volume) | (surface as u32) << 2 | if slip { SLIP } else { 0 } | BOUNDARY
    }

    #[inline(always)]
    pub fn volume(kind: u32) -> f32 {
        f32::from_bits(kind & VOLUME)
    }

    #[inline(always)]
    pub fn surface(kind: u32) -> usize {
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
    pub seepage_pressure: f32,
    /// For a free body: 1 if it is in open water, falling to 0 as other solids enclose it. Only this share of the
    /// seepage pressure acts between two bodies that both float or both sink.
    pub openness: f32,
    /// For a free body: 1 if fluid surrounds it, falling to 0 as it meets the surface or another solid.
    pub submergence: f32,
    /// For a free body: the mean pressure around it, extrapolated hydrostatically to its center.
    pub ambient_pressure: f32,
    /// For a free body that was thickened: the added volume, per unit of [`FixedLoad::wetted`].
    pub added_volume: f32,
    /// For an inlet buffer: its index in [`SphReductions::inlets`], or [`MAX_INLETS`] for a pouring tool.
    pub inlet: u32,
    /// For an inlet buffer: the mean speed along its x axis, which `velocity` leaves out. Negative for
    /// outflow.
    pub inflow_speed: f32,
    /// For a solid: the equivalent sand roughness of its surface.
    pub roughness: f32,
    /// For a point of a rope: the acceleration that it gives the fluid, which falls off as t³.
    pub reaction: [f32; 3],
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
    /// Role: the same between two planes across its x axis, at a rate that rises quadratically along that axis.
    pub const DAMPING: u32 = 4;

    /// Flag: the object moves, and its boundary particles follow it.
    pub const MOVES: u32 = 1;
    /// Flag: the object is a free rigid body.
    pub const FREE_BODY: u32 = 2;
    /// Flag: the velocity in an inlet buffer is parabolic across it.
    pub const PARABOLIC: u32 = 4;
    /// Flag: a gauge reads the force on this solid, which is not a free body.
    pub const GAUGED: u32 = 8;
    /// Flag: the fluid's load moves the object, so it is summed at every step.
    pub const COUPLED: u32 = 16;
    /// Flag: the object is one point of a cloth or a rope.
    pub const POINT: u32 = 32;
    /// Flag: the object applies its `reaction` to the fluid within a support radius.
    pub const DRAGS: u32 = 64;
    /// Flag: the object is a free body that is lighter than the fluid.
    pub const BUOYANT: u32 = 128;
    /// Flag: the object is a free body whose [`FixedLoad::shortfall`] is summed.
    pub const IN_HEAP: u32 = 256;
    /// Flag: the seepage pressure is positive on all of such a body.
    pub const DEEP: u32 = 512;
    /// Flag: the object is a free body with a dry face below the water level, as in a dam.
    pub const HOLDS_WATER_BACK: u32 = 1024;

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
    /// The lowest pressure, at which the fluid boils. In a full box there is no limit.
    pub cavitation_pressure: f32,
    /// The hydrostatic pressure difference over one support radius: ρ |`effective_gravity`| × that radius.
    pub head: f32,
    /// Normalizes the kernel: this × Σ V t⁴ (5 − 4t) = 1 on a full lattice.
    pub kernel_norm: f32,
    /// Normalizes the kernel's gradient: this × Σ V t³ |d|² = the number of dimensions on a full lattice.
    pub gradient_norm: f32,
    /// Kinematic viscosity that acts along the line between two particles (Monaghan and Gingold 1983).
    pub monaghan_viscosity: f32,
    /// Kinematic viscosity that acts on the whole velocity difference (Morris, Fox and Zhu 1997).
    pub morris_viscosity: f32,
    /// The fluid's own kinematic viscosity, without the numerical one.
    pub viscosity: f32,
    /// The distance from a wall at which its boundary particles sample the fluid's velocity.
    pub wall_distance: f32,
    /// The shear stress on a no-slip wall, over the density and the sampled velocity.
    pub no_slip_drag: f32,
    /// The largest stable stress on a wall, in units of that on a no-slip wall.
    pub max_wall_drag: f32,
    /// The suction that a wall holds even at the free surface, because surface tension keeps the air out.
    pub capillary_suction: f32,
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
    /// 0 in a full box, and in a sealed duct, whose only free surface is that of a vapor cavity.
    pub has_air: u32,
    /// Objects from `first_tool` up to this count are inlet buffers and forcing regions.
    pub object_count: u32,
    pub first_tool: u32,
    /// The union of the flags of all objects.
    pub object_flags: u32,
    /// [`SphObject::COUPLED`] or [`SphObject::GAUGED`]: the flag of the solids whose loads are summed.
    pub loaded_flag: u32,
    /// 1 if a solid is so thin that its particles have fluid on both sides. All boundary particles then
    /// mirror the pressure of each fluid particle, in place of a mean over all.
    pub has_thin_solids: u32,
    pub spacing: f32,
    /// 1 in the steps that fill in [`SphReductions::walls`].
    pub sums_walls: u32,
    pub object_grid: ObjectGrid,
}

/// A coarse grid over the box, by which a particle finds the solids near it. Along an axis that is not periodic,
/// the first and the last cell extend to infinity.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct ObjectGrid {
    pub origin: [f32; 3],
    pub cells_per_length: [f32; 3],
    pub counts: [u32; 3],
    /// 1 along a periodic axis.
    pub wraps: [u32; 3],
}

impl ObjectGrid {
    pub fn cell_count(&self) -> usize {
        self.counts.iter().map(|&count| count as usize).product()
    }

    /// The list of the cell that holds `point`. `lists` is laid out as [`SphObjects::lists`].
    #[inline]
    pub fn list_at<'a>(&self, lists: &'a [u32], point: [f32; 3]) -> &'a [u32] {
        let along = |axis: usize| {
            let row = ((point[axis] - self.origin[axis]) * self.cells_per_length[axis]).floor() as i32;
            let count = self.counts[axis] as i32;
            (if self.wraps[axis] == 1 { row.rem_euclid(count) } else { row.clamp(0, count - 1) }) as usize
        };
        let cell = match self.counts {
            [1, 1, 1] => 0,
            [x, y, _] => (along(2) * y as usize + along(1)) * x as usize + along(0),
        };
        &lists[lists[cell] as usize..lists[cell + 1] as usize]
    }
}

/// The objects of a step: the sides of the box, the solids, the outlets, the points of cloths and ropes, and
/// from [`SphParams::first_tool`] on the tools, inlet buffers and damping zones.
#[derive(Clone, Copy)]
pub struct SphObjects<'a> {
    pub all: &'a [SphObject],
    /// Where in this array the list of each cell of the [`ObjectGrid`] starts, then where the last one ends,
    /// then the lists. A list has the indices of the objects near its cell in rising order, without the sides
    /// and the tools.
    pub lists: &'a [u32],
    /// Changes whenever the lists do.
    pub revision: u64,
}

impl SphParams {
    /// Whether the momentum pass needs Morris's viscosity, or shifting along the free surface.
    pub fn needs_all_terms(&self) -> bool {
        self.morris_viscosity > 0.0 || self.surface_shift > 0.0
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
    pub inlets: [BufferPressure; MAX_INLETS],
    /// By object.
    pub walls: [WallSums; WALL_SUMS],
}

/// Sums over the boundary particles of one solid, times [`SphReductions::MEAN_SCALE`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct WallSums {
    /// A measure of the wetted area: Σ V V W over the pairs with the fluid.
    pub area: i64,
    /// That area times the pressure / ρc².
    pub pressure: i64,
    /// That area times the friction velocity / c.
    pub friction_velocity: i64,
}

/// Sums over the particles in an inlet's buffer, times [`SphReductions::MEAN_SCALE`].
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct BufferPressure {
    pub volume: i64,
    /// Σ V p / ρc², with each pressure extrapolated hydrostatically to the inlet's center.
    pub pressure: i64,
}

/// The fluid's load on one solid, in fixed point.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct FixedLoad {
    /// Force over (ρ × spacing^dimensions), times [`SphParams::load_scale`].
    pub force: [i64; 3],
    /// About the object's center, scaled likewise, with arms in support radii. A point of a cloth or a rope has
    /// no torque, and this holds Σ V t³ v / c over the fluid around it, times [`SphReductions::MEAN_SCALE`].
    pub torque: [i64; 3],
    /// A measure of the wetted area, Σ V V t³ over the pairs with the fluid, times
    /// [`SphReductions::MEAN_SCALE`]. For a point of a cloth or a rope it is Σ V t³.
    pub wetted: i64,
    /// That area times the pressure / ρc², extrapolated hydrostatically to the solid's center.
    pub wetted_pressure: i64,
    /// For a free body: the same two sums without the fluid in the gaps between it and other solids.
    pub open: i64,
    pub open_pressure: i64,
    /// For a free body: the part of the wetted area that is near the free surface.
    pub near_surface: i64,
    /// For a body in a heap: the force that it would get in addition if the seepage pressure acted on all its dry
    /// faces, scaled as `force`. For a [`SphObject::DEEP`] body this leaves out Archimedes' force.
    pub shortfall: [i64; 3],
    /// For a free body: the number of its particles that are in the air although its seepage pressure is positive there.
    pub holding_back: i64,
}

impl FixedLoad {
    pub fn add(&mut self, other: &Self) {
        let sums: &mut [i64; 15] = bytemuck::cast_mut(self);
        let terms: &[i64; 15] = bytemuck::cast_ref(other);
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = sum.wrapping_add(*term));
    }
}

impl SphReductions {
    /// Adds the sums and the maxima of other particles.
    pub fn merge(&mut self, part: &Self) {
        self.max_speed2 = self.max_speed2.max(part.max_speed2);
        self.max_acceleration2 = self.max_acceleration2.max(part.max_acceleration2);
        self.unstable_id = self.unstable_id.min(part.unstable_id);
        self.removed += part.removed;
        self.removed_volume += part.removed_volume;
        self.work = self.work.wrapping_add(part.work);
        for (sum, part) in self.inlets.iter_mut().zip(&part.inlets) {
            sum.volume = sum.volume.wrapping_add(part.volume);
            sum.pressure = sum.pressure.wrapping_add(part.pressure);
        }
        for (sum, part) in self.walls.iter_mut().zip(&part.walls) {
            sum.area = sum.area.wrapping_add(part.area);
            sum.pressure = sum.pressure.wrapping_add(part.pressure);
            sum.friction_velocity = sum.friction_velocity.wrapping_add(part.friction_velocity);
        }
    }

    pub const VOLUME_UNIT: f32 = 1.0 / (1 << 24) as f32;

    /// The fixed point of the sums from which the host takes weighted means.
    pub const MEAN_SCALE: f32 = (1u64 << 36) as f32;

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
    /// The index of the particle's object.
    pub owner: u32,
}

/// A boundary particle near a fixed solid that stands on the particle's own solid, or on its side of the box.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Junction {
    /// The solid's index among the objects, or 0 if no solid is near.
    pub solid: u32,
    /// The share of the particle's normal force that reaches it through that solid.
    pub share: f32,
    /// The normal of the surface above the particle, in its object's frame.
    pub normal: [f32; 3],
}

/// The geometry that never changes during a run.
#[derive(Clone, Debug, Default)]
pub struct StaticGeometry {
    /// Indexed by id; boundary particles have the lowest ids.
    pub boundary_sites: Vec<BoundarySite>,
    /// Indexed by id. Empty if no force gauge needs them.
    pub junctions: Vec<Junction>,
    pub has_thin_solids: bool,
    /// For each of the [`MAX_SURFACES`]: the angle, through the liquid, at which the free surface meets it.
    pub contact_angles: Vec<f32>,
    /// The number of objects that can have a load: those before [`SphParams::first_tool`].
    pub load_count: usize,
    /// The signed-distance grids of all meshes, one after another.
    pub distances: Vec<f32>,
}

/// The region whose particles a gauge needs: the points whose squared distance from `center` is below
/// `radius2`, if the distance along `axis` counts `axial` times and that across it `radial` times. That makes
/// a sphere, an infinite cylinder or an infinite slab.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct GaugeRegion {
    pub center: [f32; 3],
    pub axis: [f32; 3],
    pub radius2: f32,
    pub axial: f32,
    pub radial: f32,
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

/// A GPU's copy of a particle that is inside a [`GaugeRegion`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct GaugeParticle {
    position: Position,
    velocity: Velocity,
    kicked_velocity: [f32; 4],
    image: [i32; 3],
    index: u32,
}

/// What a GPU measures of a fluid.
pub struct SphMeasurement {
    pub totals: FluidTotals,
    /// The particles inside a gauge region, in the order of the last sort and without pressures.
    pub columns: ParticleColumns,
    pub kicked_velocity: Vec<[f32; 4]>,
}

impl SphMeasurement {
    /// The `particles` may be in any order.
    pub fn new(totals: FluidTotals, mut particles: Vec<GaugeParticle>) -> Self {
        particles.sort_unstable_by_key(|particle| particle.index);
        let columns = ParticleColumns {
            positions: particles.iter().map(|particle| particle.position).collect(),
            velocities: particles.iter().map(|particle| particle.velocity).collect(),
            images: particles.iter().map(|particle| particle.image).collect(),
            pressures: None,
        };
        Self {
            totals,
            columns,
            kicked_velocity: particles.iter().map(|particle| particle.kicked_velocity).collect(),
        }
    }
}
