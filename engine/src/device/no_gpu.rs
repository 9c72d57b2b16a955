//! Replaces `gpu.rs` in a build without the `cuda` feature. Its types have no values, since no GPU can open.

use meniscus_kernels::layout::fluid::StaticGeometry;
use meniscus_kernels::layout::{CellGrid, ForceField, ParticleColumns};

use crate::api::options::Options;
use crate::base::diagnostic::Diagnostic;
use crate::space::Occupancy;

#[derive(Clone)]
pub enum CudaDevice {}

/// A buffer that a renderer would share with CUDA.
pub enum CudaRendererMemory {}

#[allow(missing_docs, clippy::missing_safety_doc)]
impl CudaRendererMemory {
    pub fn gpu_uuid() -> Option<[u8; 16]> {
        None
    }

    pub unsafe fn import(_: i32, _: usize) -> Result<Self, String> {
        CudaDevice::open(&Options::default()).map(|gpu| match gpu {})
    }
}

impl CudaDevice {
    pub(crate) fn open(_: &Options) -> Result<Self, String> {
        Err("this program was built without the engine's `cuda` feature".into())
    }

    pub(crate) fn examine() -> Result<serde_json::Value, Diagnostic> {
        Self::open(&Options::default())
            .map(|gpu| match gpu {})
            .map_err(|cause| Diagnostic::new(cause, "rebuild it with that feature"))
    }

    pub(crate) fn count() -> usize {
        0
    }

    pub(crate) fn profile(&self) {
        match *self {}
    }

    pub(crate) fn name(&self) -> &str {
        match *self {}
    }

    pub(crate) fn free_bytes(&self) -> f64 {
        match *self {}
    }

    pub(crate) fn sph_backend<T>(
        &self,
        _: CellGrid,
        _: Occupancy,
        _: &StaticGeometry,
        _: &ParticleColumns,
    ) -> Result<T, String> {
        match *self {}
    }

    pub(crate) fn md_backend<T>(
        &self,
        _: CellGrid,
        _: Occupancy,
        _: &ForceField,
        _: &ParticleColumns,
    ) -> Result<T, String> {
        match *self {}
    }
}
