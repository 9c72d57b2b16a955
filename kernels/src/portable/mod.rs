//! The wgpu back end: compute shaders for any GPU that has Vulkan, Metal or DirectX 12. The shaders are in `wgsl/`.
//!
//! It requires no optional feature of wgpu and no more than its default limits: no double precision, no 64-bit
//! integers and no subgroups. Lists are plain indices in global memory, with the same length for every particle.

mod context;
mod dispatch;
mod error;
mod md;
mod md_arguments;
mod particles;
mod program;
mod render;
pub mod shaders;
mod space;
mod sph;
mod sph_measure;
mod twin;

pub use context::WgpuContext;
pub use error::WgpuError;
pub use md::WgpuMd;
pub use sph::WgpuSph;
