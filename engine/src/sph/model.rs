//! A fluid scene, checked and in SI. Everything downstream trusts it.

use std::sync::Arc;

use glam::DVec3;
use meniscus_kernels::layout::fluid::Form;
use serde::{Deserialize, Serialize};

use super::motion::{Motion, Pose};
use super::objects::distance;
use crate::formula::Formula;
use crate::problem::Key;
use crate::space::{Domain, Region};

pub(crate) struct Model {
    pub domain: Domain,
    /// By side: how its surface slides.
    pub wall_velocities: [DVec3; 6],
    /// Of the box, and of all that is fixed in it.
    pub motion: Option<Motion>,
    pub gravity: DVec3,
    pub fluid: Fluid,
    /// The fluid and the free bodies of an earlier run.
    pub imported: Option<Box<super::Memory>>,
    pub fills: Vec<Fill>,
    pub solids: Vec<Solid>,
    pub outlets: Vec<Geometry>,
    /// Those of all meshes' grids.
    pub distances: Vec<f32>,
    pub inlets: Vec<Inlet>,
    pub tools: Vec<Gesture>,
    pub gauges: Vec<(String, Gauge)>,
    /// At least one.
    pub stages: Vec<Stage>,
}

#[derive(Clone, Copy)]
pub(crate) struct Fluid {
    pub spacing: f64,
    pub density: f64,
    /// Kinematic.
    pub viscosity: f64,
    pub tension: f64,
    pub preset: Preset,
    /// The smoothing length, in spacings.
    pub smoothing: f64,
    pub sound_speed: Option<f64>,
}

impl Fluid {
    /// Of the kernel.
    pub(crate) fn radius(&self) -> f64 {
        2.0 * self.smoothing * self.spacing
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Preset {
    /// The speed of sound, in fastest flow speeds.
    pub stiffness: f64,
    /// The artificial viscosity α.
    pub damping: f64,
    skins: [f64; 2],
}

impl Preset {
    pub(crate) const ACCURATE: Self = Self { stiffness: 10.0, damping: 0.01, skins: [0.15, 0.17] };
    pub(crate) const INTERACTIVE: Self = Self { stiffness: 3.0, damping: 0.02, skins: [0.18, 0.2] };

    /// The margin of the neighbor lists, in kernel radii. The CPU's are cheaper to rebuild, and dearer to walk.
    pub(crate) fn skin(&self, on_a_card: bool) -> f64 {
        self.skins[usize::from(on_a_card)]
    }
}

/// A value that may depend on x, y and z.
#[derive(Clone)]
pub(crate) enum Field {
    Uniform(f64),
    /// With the axis that each of its parameters stands for.
    Formula(Arc<Formula>, Vec<usize>),
}

impl Field {
    pub(crate) fn at(&self, point: DVec3) -> f64 {
        match self {
            Self::Uniform(value) => *value,
            Self::Formula(formula, axes) => {
                formula.at(f64::NAN, &[0, 1, 2].map(|k| axes.get(k).map_or(0.0, |&axis| point[axis]))).0
            }
        }
    }
}

pub(crate) struct Fill {
    pub key: Key,
    pub region: Region,
    pub velocity: [Field; 3],
    /// On top of the hydrostatic one.
    pub pressure: Field,
    pub dye: Field,
}

/// A shape, and where it is at the start.
#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    pub form: Form,
    pub pose: Pose,
    /// The half edges of a box around it, about the form's centre.
    pub half: DVec3,
    /// Before any thickening.
    pub volume: f64,
}

impl Geometry {
    pub(crate) fn distance(&self, distances: &[f32], domain: &Domain, point: DVec3) -> f64 {
        let arm = domain.nearest_image(point - self.pose.position);
        distance(&self.form, distances, (self.pose.rotation.inverse() * arm).as_vec3a()).into()
    }

    /// From its pose's position to its farthest point, or more.
    pub(crate) fn reach(&self) -> f64 {
        (self.half + glam::Vec3::from(self.form.center).as_dvec3().abs()).length()
    }
}

pub(crate) struct Solid {
    pub key: Key,
    pub geometry: Geometry,
    pub slip: bool,
    pub nature: Nature,
}

pub(crate) enum Nature {
    Fixed,
    Driven(Motion),
    Free { density: f64, velocity: DVec3, spin: DVec3 },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Inlet {
    /// Fluid flows along its x axis.
    pub pose: Pose,
    pub mouth: Mouth,
    pub speed: f64,
    pub dye: f64,
    pub during: [f64; 2],
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Mouth {
    Round {
        radius: f64,
    },
    /// Along the inlet's y and z. In two dimensions the second is 1.
    Slot {
        size: [f64; 2],
    },
}

impl Mouth {
    pub(crate) fn area(&self) -> f64 {
        match *self {
            Self::Round { radius } => std::f64::consts::PI * radius * radius,
            Self::Slot { size } => size[0] * size[1],
        }
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Action {
    Grab,
    Push,
    Stir,
    Pour,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Tool {
    pub action: Action,
    pub radius: f64,
    /// Of a push or a stir at the rim, or of a pour.
    pub speed: Option<f64>,
    pub dye: f64,
}

/// A tool that a scene holds for a while, and moves through its points at even times.
pub(crate) struct Gesture {
    pub tool: Tool,
    pub path: Vec<DVec3>,
    pub during: [f64; 2],
}

/// Points are in the box's own frame. Objects are numbered with the six sides first.
pub(crate) enum Gauge {
    Height(DVec3),
    /// With its response time, if the scene gives one.
    Pressure(DVec3, Option<f64>),
    Velocity(DVec3),
    Force(std::ops::Range<usize>),
    Pose(usize),
}

pub(crate) struct Stage {
    pub name: Option<String>,
    pub length: Length,
}

#[derive(Clone, Copy)]
pub(crate) enum Length {
    Steps(u64),
    Duration(f64),
}

impl Model {
    /// The part of gravity that pressure can balance. Along a periodic axis it drives a flow instead.
    pub(crate) fn borne_gravity(&self) -> DVec3 {
        self.domain.across_periods(self.gravity)
    }

    /// Against gravity, or along the last axis if there is none.
    pub(crate) fn up(&self) -> DVec3 {
        (-self.borne_gravity()).normalize_or(DVec3::AXES[self.domain.dimensions - 1])
    }

    /// That of a cube, or a square, one spacing wide.
    pub(crate) fn unit_volume(&self) -> f64 {
        self.fluid.spacing.powi(self.domain.dimensions as i32)
    }

    /// Of the stages that give one.
    pub(crate) fn duration(&self) -> f64 {
        self.stages
            .iter()
            .map(|stage| if let Length::Duration(duration) = stage.length { duration } else { 0.0 })
            .sum()
    }

    /// The distance to the nearest solid, as they stand at the start.
    pub(crate) fn clearance(&self, point: DVec3) -> f64 {
        self.solids
            .iter()
            .map(|solid| solid.geometry.distance(&self.distances, &self.domain, point))
            .fold(f64::INFINITY, f64::min)
    }
}
