//! Replaces `portable.rs` in a build without the `wgpu` feature. Its type has no values, since no GPU can open.

use meniscus_kernels::layout::fluid::StaticGeometry;
use meniscus_kernels::layout::{CellGrid, ForceField, ParticleColumns};

use crate::api::solver::Halt;
use crate::base::diagnostic::Diagnostic;
use crate::space::Occupancy;

#[derive(Clone, Debug)]
pub enum WgpuDevice {}

impl WgpuDevice {
    pub(crate) fn open(_: Option<&Self>, _: bool) -> Result<Self, Diagnostic> {
        Err(Diagnostic::new(
            "this program was built without the engine's `wgpu` feature",
            "rebuild it with that feature",
        ))
    }

    pub(crate) fn describe(&self) -> serde_json::Value {
        match *self {}
    }

    pub(crate) fn profile(&mut self) {
        match *self {}
    }

    pub(crate) fn name(&self) -> &str {
        match *self {}
    }

    pub(crate) fn is_software(&self) -> bool {
        match *self {}
    }

    pub(crate) fn max_buffer_bytes(&self) -> f64 {
        match *self {}
    }

    pub(crate) fn sph_backend<T>(
        &self,
        _: CellGrid,
        _: Occupancy,
        _: &StaticGeometry,
        _: &ParticleColumns,
    ) -> Result<T, Halt> {
        match *self {}
    }

    pub(crate) fn md_backend<T>(
        &self,
        _: &std::sync::Arc<rayon::ThreadPool>,
        _: CellGrid,
        _: Occupancy,
        _: &ForceField,
        _: &ParticleColumns,
    ) -> Result<T, Halt> {
        match *self {}
    }
}
