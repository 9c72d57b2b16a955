//! The CUDA kernels of Meniscus, their launchers, and the plain data that both back ends share.
//!
//! This crate is internal: any release may change it. Programs use `meniscus-engine`.
#![allow(missing_docs)]

#[cfg(feature = "cuda")]
mod cuda;
pub mod layout;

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
    sph::measure::SphMeasurement,
};
