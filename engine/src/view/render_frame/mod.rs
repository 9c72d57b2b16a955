//! The render frame: what a solver hands to the viewer for one picture.
//!
//! A frame holds one *render particle* (a position, a value to color by, and a tag) for each particle that is
//! drawn, and the poses of the box, the solids and the tools. It is made where the particles are: by
//! `host.rs` on the CPU, or by `common/render` among the kernels of a GPU. If there are more particles than the
//! renderer can hold, a fixed pseudo-random subset is drawn, which is called *thinning*.
//!
//! The solvers use this module; the rest of `view` uses the solvers.
#![allow(missing_docs)]

pub(crate) mod atom_styles;
pub(crate) mod host;
pub(crate) mod molecules;
mod ribbon;
mod solids;

use glam::{DMat3, DVec3, Quat, Vec3};
use meniscus_kernels::layout::render::{ColorBy, RenderParticle, RenderParticles};

use self::atom_styles::AtomStyles;
pub use self::solids::{RenderMesh, RenderSolid, SolidRole};
use crate::device::renderer_memory::RendererMemory;

/// The values of a scene's `view.color`.
pub const COLOR_BY_NAMES: [(&str, ColorBy); 14] = [
    ("dye", ColorBy::Dye),
    ("species", ColorBy::Species),
    ("chain", ColorBy::Chain),
    ("residue", ColorBy::Residue),
    ("molecule", ColorBy::Molecule),
    ("speed", ColorBy::Speed),
    ("pressure", ColorBy::Pressure),
    ("density", ColorBy::Density),
    ("vorticity", ColorBy::Vorticity),
    ("energy", ColorBy::Energy),
    ("coordination", ColorBy::Coordination),
    ("structure", ColorBy::Structure),
    ("centrosymmetry", ColorBy::Centrosymmetry),
    ("stress", ColorBy::Stress),
];

/// Whether a fluid's particles, or else atoms, can be colored by a quantity.
pub(crate) fn applies_to(color_by: ColorBy, is_fluid: bool) -> bool {
    match color_by {
        ColorBy::Dye | ColorBy::Pressure => is_fluid,
        ColorBy::Species | ColorBy::Chain | ColorBy::Residue | ColorBy::Molecule => !is_fluid,
        ColorBy::Structure | ColorBy::Centrosymmetry | ColorBy::Stress => !is_fluid,
        _ => true,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RenderMode {
    /// A fluid as a continuous, refracting volume.
    Water,
    /// Each particle as a sphere.
    Particles,
}

/// A scene's `[view]` table. Angles are in radians.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ViewConfig {
    pub mode: Option<RenderMode>,
    pub color_by: Option<ColorBy>,
    /// The values at the two ends of the color scale.
    pub range: Option<[f32; 2]>,
    /// An axis, and the coordinate on it of a clipping plane.
    pub slice: Option<(usize, f64)>,
    pub azimuth: Option<f64>,
    pub elevation: Option<f64>,
    pub zoom: Option<f64>,
    pub target: Option<DVec3>,
    /// Whether the viewer must keep a fluid's spacing, instead of choosing one that runs in real time.
    pub keeps_spacing: bool,
    pub draws_ribbons: Option<bool>,
    pub shows_water: Option<bool>,
}

/// How a system with named atoms is drawn. By default every atom is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MoleculeLook {
    /// Whether ribbons take the place of a protein's atoms.
    pub draws_ribbons: bool,
    pub hides_water: bool,
}

/// The user's choices that a frame depends on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FrameStyle {
    pub color_by: ColorBy,
    pub look: MoleculeLook,
}

impl From<ColorBy> for FrameStyle {
    fn from(color_by: ColorBy) -> Self {
        Self { color_by, look: MoleculeLook::default() }
    }
}

/// What the renderer wants in a frame.
#[derive(Clone, Copy)]
pub struct RenderRequest<'a> {
    pub color_by: ColorBy,
    pub look: MoleculeLook,
    /// The source of the frames fills this in.
    pub atom_styles: Option<&'a AtomStyles>,
    /// A system with more particles is thinned to fit.
    pub max_particles: usize,
    /// If this suits the GPU that has the particles, they stay there and are not copied to the host.
    pub shared: RendererMemory<'a>,
}

impl RenderRequest<'_> {
    pub fn new(style: impl Into<FrameStyle>, max_particles: usize) -> Self {
        let FrameStyle { color_by, look } = style.into();
        Self { color_by, look, atom_styles: None, max_particles, shared: RendererMemory::default() }
    }
}

/// Everything that changes between pictures. Positions are relative to the box's initial origin.
pub struct RenderFrame {
    pub time: f64,
    pub particles: RenderParticles,
    /// The fraction of the particles that is drawn; below 1 if they were thinned.
    pub drawn_fraction: f32,
    /// The values of a sample of the particles, in ascending order, for choosing the color scale.
    pub value_sample: Vec<f32>,
    pub objects: ObjectPoses,
}

/// A position, relative to the box's initial origin, and an orientation.
pub type RenderPose = (Vec3, Quat);

/// The current poses of everything that is drawn besides particles.
#[derive(Clone, Default)]
pub struct ObjectPoses {
    /// The pose of the box's origin, which moves if the scene prescribes a motion of the box.
    pub box_pose: RenderPose,
    /// The box's edge vectors, if a barostat may have changed them since the start.
    pub cell: Option<DMat3>,
    /// The pose of each solid of the `SceneInfo`, in the same order; `None` where it is unknown.
    pub solids: Vec<Option<RenderPose>>,
    /// The bodies that were dropped during the run, and so are not in the `SceneInfo`.
    pub dropped: Vec<(RenderSolid, RenderPose)>,
    /// The ropes and the cloths.
    pub meshes: Vec<RenderMesh>,
    /// The position and radius of each active tool.
    pub tools: Vec<(Vec3, f32)>,
}

/// The current values of the parameters that commands can change; `None` where the scene has no such
/// parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Controls {
    pub gravity: DVec3,
    pub viscosity: Option<f64>,
    pub tension: Option<f64>,
    pub temperature: Option<f64>,
}
