//! Lets fluid in. A nozzle holds the fluid in front of an inlet at the inlet's speed, like a piston,
//! and a new layer is laid behind it each time that it has moved on by a spacing.

use std::f64::consts::{PI, TAU};

use glam::DVec3;
use meniscus_kernels::layout::fluid::{Form, Object};
use serde::{Deserialize, Serialize};

use super::constants::CLEARANCE;
use super::fill::Drop;
use super::model::{Fluid, Geometry, Inlet, Model, Mouth};
use super::motion::Pose;
use super::scenery::Part;
use super::walls::Cells;
use crate::space::Domain;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Spout {
    pub inlet: Inlet,
    /// One layer, in the inlet's frame.
    sites: Vec<DVec3>,
    /// Since the last layer.
    travelled: f64,
    /// Whether it has its [`Inlet::backing`]. A pouring hand has none.
    is_backed: bool,
}

impl Spout {
    pub(super) fn new(model: &Model, inlet: Inlet, is_backed: bool) -> Self {
        let spacing = model.fluid.spacing;
        let sites = match inlet.mouth {
            Mouth::Slot { size } => {
                let half = DVec3::new(spacing, size[0], size[1]) / 2.0;
                let cells = Cells::new(model.domain.dimensions, -half, half, spacing);
                (0..cells.len()).map(|cell| cells.center(cell)).collect()
            }
            Mouth::Round { radius } => {
                let rings = (radius / spacing).round().max(1.0);
                let ring = |k: u32| {
                    let (middle, width) = ((f64::from(k) + 0.5) * radius / rings, radius / rings);
                    let count = (2.0 * PI * middle * width / (spacing * spacing)).round().max(1.0);
                    (0..count as u32)
                        .map(move |site| (TAU * f64::from(site) / count).sin_cos())
                        .map(move |(sin, cos)| DVec3::new(0.0, cos, sin) * middle)
                };
                (0..rings as u32).flat_map(ring).collect()
            }
        };
        Self { inlet, sites, travelled: spacing / 2.0, is_backed }
    }

    /// Points of the first layer, and of one well past the nozzle, in the inlet's frame.
    pub(super) fn outline(&self, model: &Model) -> impl Iterator<Item = DVec3> {
        let far = DVec3::X * 2.0 * model.fluid.radius();
        self.sites.iter().flat_map(move |&site| [site, site + far])
    }

    pub(super) fn is_open(&self, time: f64) -> bool {
        (self.inlet.during[0]..self.inlet.during[1]).contains(&time)
    }

    /// `pose` and `velocity` are the inlet's own at present.
    pub(super) fn nozzle(&self, model: &Model, pose: Pose, velocity: DVec3) -> Part {
        let (ahead, behind) = (
            model.fluid.radius() + model.fluid.spacing / 2.0,
            if self.is_backed { model.fluid.radius() } else { 0.0 },
        );
        let (kind, half) = self.inlet.mouth.prism(ahead + behind);
        let form = Form {
            kind,
            center: [(half.x - behind) as f32, 0.0, 0.0],
            size: half.as_vec3().into(),
            ..Form::default()
        };
        let flow = velocity + pose.rotation * DVec3::X * self.inlet.speed;
        Part::fixed(&Geometry { form, pose, half, volume: 0.0 }, Object::NOZZLE)
            .moving(pose, [flow, DVec3::ZERO])
    }

    /// The fluid that has come in during the last `dt`.
    pub(super) fn emit(
        &mut self,
        model: &Model,
        pose: Pose,
        velocity: DVec3,
        dt: f64,
        drops: &mut Vec<Drop>,
    ) {
        let spacing = model.fluid.spacing;
        self.travelled += self.inlet.speed * dt;
        while self.travelled >= spacing {
            self.travelled -= spacing;
            drops.extend(self.sites.iter().map(|&site| Drop {
                point: pose.apply(site + DVec3::X * (self.travelled + CLEARANCE * spacing)),
                velocity: velocity + pose.rotation * DVec3::X * self.inlet.speed,
                pressure: 0.0,
                dye: self.inlet.dye,
                volume: self.inlet.mouth.area() * spacing / self.sites.len() as f64,
            }));
        }
    }
}

impl Inlet {
    /// The end of the pipe: without it, fluid from behind would be drawn in among the new layers.
    /// It is wide and deep enough to hide the far end of the nozzle from the fluid.
    pub(crate) fn backing(&self, domain: &Domain, fluid: &Fluid) -> Geometry {
        let (kind, half) = self.mouth.prism(2.0 * fluid.radius());
        let half = half + DVec3::new(0.0, fluid.radius(), fluid.radius());
        let size = if domain.dimensions == 2 { half.with_z(1e30) } else { half };
        let (form, pose) = (
            Form { kind, size: size.as_vec3().into(), ..Form::default() },
            self.pose * Pose::at(-DVec3::X * half.x),
        );
        Geometry { form, pose, half: domain.flatten(half), volume: 0.0 }
    }
}

impl Mouth {
    /// The kind of form and the half edges of a piece of pipe.
    fn prism(&self, length: f64) -> (u32, DVec3) {
        match *self {
            Self::Round { radius } => (Form::CYLINDER, DVec3::new(length / 2.0, radius, radius)),
            Self::Slot { size } => (Form::BOX, DVec3::new(length, size[0], size[1]) / 2.0),
        }
    }
}

/// The pose of an inlet whose y axis is level, where that can be.
pub(crate) fn facing(position: DVec3, direction: DVec3) -> Pose {
    let along = direction.normalize();
    let across = DVec3::Z.cross(along).normalize_or(DVec3::X);
    Pose {
        position,
        rotation: glam::DQuat::from_mat3(&glam::DMat3::from_cols(along, across, along.cross(across))),
    }
}
