//! The engine's side of the viewer and of the Python package: frames from a live simulation or from files, with
//! no graphics.
//!
//! This module is internal: any release may change it.
#![allow(missing_docs)]

mod atom_table;
mod elements;
mod live;
mod playback;
pub(crate) mod render_frame;
mod scene_info;

pub use atom_table::AtomTable;
pub use live::{AdjustableSpacing, LiveSimulation, RestorePoint};
pub use meniscus_kernels::layout::fluid::SdfShape;
pub use meniscus_kernels::layout::render::{ColorBy, RenderParticle, RenderParticles};
#[cfg(feature = "wgpu")]
pub use meniscus_kernels::portable::{WgpuContext, WgpuError};
pub use playback::Playback;
pub use scene_info::{RenderSpecies, SceneInfo, UnitNames};

pub use crate::device::gpu::CudaRendererMemory;
pub use crate::device::portable::WgpuDevice;
pub use crate::device::renderer_memory::RendererMemory;
pub use render_frame::{
    COLOR_BY_NAMES, Controls, FrameStyle, MoleculeLook, ObjectPoses, RenderFrame, RenderMesh, RenderMode,
    RenderPose, RenderRequest, RenderSolid, SolidRole, ViewConfig,
};
use render_frame::{applies_to, host, molecules};
