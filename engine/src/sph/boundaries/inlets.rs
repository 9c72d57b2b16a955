//! Inlets. The particles in a buffer zone in front of an inlet move at the inlet's velocity, like a piston.
//! Each time they have advanced by one spacing, a new layer of particles is emitted behind them. If the flow
//! is outward, fluid enters the buffer at its front, and is removed at its back.

use std::f64::consts::{PI, TAU};

use glam::DVec3;
use meniscus_kernels::layout::fluid::{MAX_INLETS, SdfShape, SphObject, kind};

use super::objects::parabolic_profile;
use super::particles::CellLattice;
use super::solids::to_object;
use crate::bodies::motion::Pose;
use crate::bodies::solid::SolidState;
use crate::space::Domain;
use crate::sph::constants::CLEARANCE;
use crate::sph::model::{FluidProperties, Geometry, Inlet, InletSection, SphModel};
use crate::sph::particles::NewParticle;

/// A buffer that is emptier than this is running dry, and its outflow falls short.
const MAX_UNFILLED: f64 = 0.4;

/// How far a buffer zone reaches in front of its opening: so far that the fluid beyond it sees no new layer.
pub(crate) fn buffer_depth(fluid: &FluidProperties) -> f64 {
    fluid.support_radius() + fluid.spacing / 2.0
}

/// The state of an inlet, or of a pouring tool.
#[derive(Clone)]
pub(crate) struct Emitter {
    /// With the present speed.
    pub inlet: Inlet,
    /// The positions of one layer of particles, in the inlet's frame.
    pub sites: Vec<DVec3>,
    /// The distance that the inflow has advanced, plus half a spacing.
    pub traveled: f64,
    /// How far the buffer has moved back, up to its own depth.
    pub retreat: f64,
    /// The share of the buffer zone that particles have lately left empty.
    pub unfilled: f64,
    /// The speed averaged over a short time and over a long one. Sound and surface waves deviate from these.
    pub mean_speeds: [f64; 2],
    /// Whether there is an [`Inlet::back_wall`] behind it. A pouring tool has none.
    pub has_back_wall: bool,
}

impl Emitter {
    pub(crate) fn new(model: &SphModel, inlet: Inlet, has_back_wall: bool) -> Self {
        let spacing = model.fluid.spacing;
        let sites = match inlet.section {
            InletSection::Slot { size } => {
                let half = DVec3::new(spacing, size[0], size[1]) / 2.0;
                let cells = CellLattice::new(model.domain.dimensions, -half, half, spacing);
                (0..cells.len()).map(|cell| cells.center(cell)).collect()
            }
            InletSection::Round { radius } => {
                let rings = (radius / spacing).round().max(1.0);
                let ring = |k: u32| {
                    let middle = (f64::from(k) + 0.5) * radius / rings;
                    let width = radius / rings;
                    let count = (2.0 * PI * middle * width / (spacing * spacing)).round().max(1.0);
                    (0..count as u32)
                        .map(move |site| (TAU * f64::from(site) / count).sin_cos())
                        .map(move |(sin, cos)| DVec3::new(0.0, cos, sin) * middle)
                };
                (0..rings as u32).flat_map(ring).collect()
            }
        };
        Self {
            mean_speeds: [inlet.speed; 2],
            inlet,
            sites,
            traveled: spacing / 2.0,
            retreat: 0.0,
            unfilled: 0.0,
            has_back_wall,
        }
    }

    /// The points of the first layer, and of a layer well past the buffer zone, in the inlet's frame.
    pub(crate) fn outline(&self, model: &SphModel) -> impl Iterator<Item = DVec3> {
        let far = DVec3::X * 2.0 * model.fluid.support_radius();
        self.sites.iter().flat_map(move |&site| [site, site + far])
    }

    pub(crate) fn is_open(&self, time: f64) -> bool {
        (self.inlet.during[0]..self.inlet.during[1]).contains(&time)
    }

    /// Takes in the `volume` of the particles in the buffer, averaged over the time that they take to cross
    /// it.
    pub(crate) fn update_unfilled(&mut self, model: &SphModel, volume: f64, dt: f64) {
        let depth = buffer_depth(&model.fluid);
        let unfilled = (1.0 - volume / (self.inlet.section.area() * depth)).min(MAX_UNFILLED);
        self.unfilled += (unfilled - self.unfilled) * self.inlet.speed.abs() * dt / depth;
    }

    fn mean_profile(&self) -> f64 {
        match self.inlet.is_parabolic {
            true => {
                self.sites.iter().map(|&site| self.inlet.profile(site)).sum::<f64>() / self.sites.len() as f64
            }
            false => 1.0,
        }
    }

    /// The buffer zone, given the inlet's present `pose` and `velocity`, and the `origin` of the cell grid.
    pub(crate) fn buffer(&self, model: &SphModel, pose: Pose, velocity: DVec3, origin: DVec3) -> SphObject {
        let ahead = buffer_depth(&model.fluid);
        let behind = if self.has_back_wall { model.fluid.support_radius() } else { 0.0 };
        let (kind, half) = self.inlet.section.prism(ahead + behind);
        let shape = SdfShape {
            kind,
            center: [(half.x - behind) as f32, 0.0, 0.0],
            size: if model.domain.dimensions == 2 { half.with_z(1e30) } else { half }.as_vec3().into(),
            ..SdfShape::default()
        };
        let geometry = Geometry { shape, pose, half_extents: half, volume: 0.0, thickening: None };
        let mut buffer = SolidState::at_rest(&geometry, SphObject::INLET_BUFFER);
        buffer.velocity.linear = velocity;
        buffer.flags = if self.inlet.is_parabolic { SphObject::PARABOLIC } else { 0 };
        let inflow_speed = (self.inlet.speed / self.mean_profile()) as f32;
        SphObject { inlet: MAX_INLETS as u32, inflow_speed, ..to_object(model, &buffer, origin) }
    }

    /// Appends the particles that have entered during the last `dt`, with no pressure.
    pub(crate) fn emit(
        &mut self,
        model: &SphModel,
        pose: Pose,
        velocity: DVec3,
        dt: f64,
        new_particles: &mut Vec<NewParticle>,
    ) {
        let spacing = model.fluid.spacing;
        let before = self.traveled;
        self.traveled += self.inlet.speed * dt;
        self.retreat = (self.retreat - self.inlet.speed * dt).clamp(0.0, buffer_depth(&model.fluid));
        if self.retreat == buffer_depth(&model.fluid) {
            // The fluid that now fills the buffer is not in layers. If the flow turns, the first new layer
            // fits best after half a spacing.
            self.traveled = 0.0;
            return;
        }
        let least = if self.has_back_wall { f64::from(kind::LEAST_EMERGED) } else { 0.0 };
        let mean_profile = self.mean_profile();
        for &site in &self.sites {
            let share = self.inlet.profile(site) / mean_profile;
            let [from, to] =
                [before, self.traveled].map(|traveled| share * (traveled / spacing - 0.5) - least);
            // How far a layer's cell has come out of the opening, and where its particle is, in spacings.
            let emerged = move |layer: i64| to + least - layer as f64;
            let depth = |emerged: f64| if self.has_back_wall { emerged / 2.0 } else { emerged + CLEARANCE };
            new_particles.extend((from.ceil() as i64..to.ceil() as i64).map(|layer| NewParticle {
                emerged: self.has_back_wall.then(|| emerged(layer)),
                point: pose.apply(site + DVec3::X * depth(emerged(layer)) * spacing),
                velocity: velocity + pose.rotation * DVec3::X * (share * self.inlet.speed),
                pressure: 0.0,
                dye: self.inlet.dye,
                volume: self.inlet.section.area() * spacing / self.sites.len() as f64,
            }));
        }
    }
}

impl Inlet {
    /// The speed at a site over the highest speed.
    pub(super) fn profile(&self, site: DVec3) -> f64 {
        let (kind, half) = self.section.prism(1.0);
        let across = (site / half).as_vec3();
        match self.is_parabolic {
            true => parabolic_profile(kind == SdfShape::CYLINDER, across.y, across.z).into(),
            false => 1.0,
        }
    }

    /// The solid that closes the pipe behind the inlet. Without it, fluid from behind would be drawn in among
    /// the new layers. It is wide and deep enough to keep the fluid away from the rear of the buffer zone.
    pub(crate) fn back_wall(&self, domain: &Domain, fluid: &FluidProperties, least_depth: f64) -> Geometry {
        let (kind, half) = self.section.prism(least_depth.max(2.0 * fluid.support_radius()));
        let half = half + DVec3::new(0.0, fluid.support_radius(), fluid.support_radius());
        let size = if domain.dimensions == 2 { half.with_z(1e30) } else { half };
        let shape = SdfShape { kind, size: size.as_vec3().into(), ..SdfShape::default() };
        let pose = self.pose * Pose::at(-DVec3::X * half.x);
        Geometry { shape, pose, half_extents: domain.flatten(half), volume: 0.0, thickening: None }
    }
}

impl InletSection {
    /// The kind of shape and the half extents of a piece of pipe with this cross-section.
    pub(super) fn prism(&self, length: f64) -> (u32, DVec3) {
        match *self {
            Self::Round { radius } => (SdfShape::CYLINDER, DVec3::new(length / 2.0, radius, radius)),
            Self::Slot { size } => (SdfShape::BOX, DVec3::new(length, size[0], size[1]) / 2.0),
        }
    }
}

/// The pose of an inlet whose x axis is along `direction`, and whose y axis is perpendicular to z.
pub(crate) fn inlet_pose(position: DVec3, direction: DVec3) -> Pose {
    let along = direction.normalize();
    let across = DVec3::Z.cross(along).normalize_or(DVec3::X);
    Pose {
        position,
        rotation: glam::DQuat::from_mat3(&glam::DMat3::from_cols(along, across, along.cross(across))),
    }
}
