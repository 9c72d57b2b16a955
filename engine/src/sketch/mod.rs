//! What a solver gives a viewer: dots for its particles, and the places of things.
#![allow(missing_docs)]

pub(crate) mod paint;
pub(crate) mod sticks;

use glam::{DMat3, DVec3, Quat, Vec3};
use meniscus_kernels::layout::paint::{Dot, Dots, Tint};

use crate::gpu::SharedMemory;

/// As a scene spells them.
pub const TINTS: [(&str, Tint); 8] = [
    ("dye", Tint::Dye),
    ("species", Tint::Species),
    ("speed", Tint::Speed),
    ("pressure", Tint::Pressure),
    ("density", Tint::Density),
    ("vorticity", Tint::Vorticity),
    ("energy", Tint::Energy),
    ("coordination", Tint::Coordination),
];

pub(crate) fn suits(tint: Tint, is_fluid: bool) -> bool {
    match tint {
        Tint::Dye | Tint::Pressure => is_fluid,
        Tint::Species => !is_fluid,
        _ => true,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Look {
    Water,
    Particles,
}

/// A scene's `[view]`. Angles are in radians.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Framing {
    pub look: Option<Look>,
    pub tint: Option<Tint>,
    pub range: Option<[f32; 2]>,
    /// An axis, and the coordinate of a plane across it.
    pub slice: Option<(usize, f64)>,
    pub azimuth: Option<f64>,
    pub elevation: Option<f64>,
    pub zoom: Option<f64>,
    pub target: Option<DVec3>,
    /// Whether the viewer is to leave a fluid's spacing as it is.
    pub keeps_spacing: bool,
}

/// What a renderer asks for.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub tint: Tint,
    /// More particles than this are thinned.
    pub most: usize,
    /// Where a card is to put the dots, instead of copying them to the host.
    pub shared: Option<&'a SharedMemory>,
}

/// All that changes from one picture to the next. Places are from the box's origin at the start.
pub struct Sketch {
    pub time: f64,
    pub dots: Dots,
    /// The share of the particles that have a dot.
    pub kept: f32,
    /// The values of some dots, in ascending order.
    pub sample: Vec<f32>,
    pub props: Props,
}

pub type Placement = (Vec3, Quat);

#[derive(Clone, Default)]
pub struct Props {
    /// Of the box's origin.
    pub tank: Placement,
    /// The edges of a box that may have changed since the setting's.
    pub cell: Option<DMat3>,
    /// Of each of the setting's shapes, if it is known.
    pub shapes: Vec<Option<Placement>>,
    /// The tools that are at work: each one's place and radius.
    pub hands: Vec<(Vec3, f32)>,
}

/// The constants that commands can change, where the scene has them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Dials {
    pub gravity: DVec3,
    pub viscosity: Option<f64>,
    pub tension: Option<f64>,
    pub temperature: Option<f64>,
}
