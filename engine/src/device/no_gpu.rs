//! Replaces `gpu.rs` in a build without the `cuda` feature. Its types have no values, since no GPU can open.

use meniscus_kernels::layout::fluid::Fixtures;
use meniscus_kernels::layout::{Columns, Forces, Torus};

use crate::base::diagnostic::Diagnostic;
use crate::space::Crowding;

#[derive(Clone)]
pub enum Gpu {}

/// A buffer that a renderer would share with CUDA.
pub enum SharedMemory {}

#[allow(missing_docs, clippy::missing_safety_doc)]
impl SharedMemory {
    pub fn card_uuid() -> Option<[u8; 16]> {
        None
    }

    pub unsafe fn import(_: i32, _: usize) -> Result<Self, String> {
        Gpu::open(None).map(|gpu| match gpu {})
    }
}

impl Gpu {
    pub(crate) fn open(_: Option<u32>) -> Result<Self, String> {
        Err("this program was built without the engine's `cuda` feature".into())
    }

    pub(crate) fn examine() -> Result<serde_json::Value, Diagnostic> {
        Self::open(None).map(|gpu| match gpu {}).map_err(|cause| Diagnostic::new(cause, "switch it on"))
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

    pub(crate) fn fluid<T>(&self, _: Torus, _: Crowding, _: &Fixtures, _: &Columns) -> Result<T, String> {
        match *self {}
    }

    pub(crate) fn molecules<T>(&self, _: Torus, _: Crowding, _: &Forces, _: &Columns) -> Result<T, String> {
        match *self {}
    }
}
