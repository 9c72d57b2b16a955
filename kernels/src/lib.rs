//! The CUDA kernels and the WGSL shaders of Meniscus, their launchers, and the plain data that all back ends share.
//!
//! This crate is internal: any release may change it. Programs use `meniscus-engine`.
#![allow(missing_docs)]

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(any(feature = "cuda", feature = "wgpu"))]
mod fluid_checks;
#[cfg(any(feature = "cuda", feature = "wgpu"))]
mod fork;
pub mod layout;
#[cfg(feature = "wgpu")]
pub mod portable;

#[cfg(feature = "cuda")]
pub mod md;
#[cfg(feature = "cuda")]
mod neighbor;
#[cfg(feature = "cuda")]
mod render;
#[cfg(feature = "cuda")]
pub mod sph;

#[cfg(feature = "cuda")]
pub use {
    cuda::context::CudaContext, cuda::error::Error, cuda::external_memory::ExternalMemory,
    cuda::gpu_report::GpuReport, neighbor::snapshot::Snapshot, render::RenderParticleData,
};
