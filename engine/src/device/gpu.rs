//! The engine's handle to an NVIDIA GPU, and GPU memory that it shares with a renderer.

use std::sync::Arc;

use meniscus_kernels::{CudaContext, GpuReport};
use serde_json::{Value, json};

use crate::api::options::Options;
use crate::base::diagnostic::Diagnostic;
use crate::space::Occupancy;

#[derive(Clone)]
pub struct CudaDevice(pub Arc<CudaContext>);

/// A buffer that a Vulkan renderer owns and CUDA kernels write.
pub struct CudaRendererMemory(pub(crate) meniscus_kernels::ExternalMemory);

impl CudaRendererMemory {
    /// The UUID of the GPU that CUDA would use, if any, to compare with that of a Vulkan device.
    pub fn gpu_uuid() -> Option<[u8; 16]> {
        CudaContext::open(0, None).and_then(|context| context.uuid()).ok()
    }

    /// # Safety
    /// `descriptor` must be an opaque file descriptor of a dedicated Vulkan allocation of `bytes` on that
    /// GPU. The call takes ownership of it, even if it fails.
    pub unsafe fn import(descriptor: i32, bytes: usize) -> Result<Self, String> {
        // SAFETY: the caller keeps the same contract.
        let import =
            |context| unsafe { meniscus_kernels::ExternalMemory::import(&context, descriptor, bytes) };
        CudaContext::open(0, None).and_then(import).map(Self).map_err(|error| error.to_string())
    }
}

impl CudaDevice {
    /// Opens the GPU that `options` name. The error says in one line why there is no usable one.
    pub(crate) fn open(options: &Options) -> Result<Self, String> {
        CudaContext::open(options.gpu, options.shared_bytes).map(Self).map_err(|error| error.to_string())
    }

    /// The GPUs and the first one's memory bandwidth, as `meniscus doctor` reports them.
    pub(crate) fn examine() -> Result<Value, Diagnostic> {
        let GpuReport { cuda, gpus, free_bytes, upload, download, on_gpu } = CudaContext::open(0, None)
            .and_then(|context| GpuReport::measure(&context))
            .map_err(|error| Diagnostic::new(error.to_string(), error.remedy()))?;
        let gpus: Vec<_> =
            gpus.iter().map(|(name, bytes)| json!({ "name": name, "memory_bytes": bytes })).collect();
        Ok(json!({
            "cuda_version": format!("{}.{}", cuda.0, cuda.1),
            "cards": gpus,
            "free_bytes": free_bytes,
            "bytes_per_second": { "to_card": upload, "from_card": download, "on_card": on_gpu },
        }))
    }

    pub(crate) fn count() -> usize {
        CudaContext::count()
    }

    /// Times every kernel launch from now on.
    pub(crate) fn profile(&self) {
        self.0.profile();
    }

    pub(crate) fn name(&self) -> &str {
        self.0.name()
    }

    pub(crate) fn free_bytes(&self) -> f64 {
        self.0.free_bytes().unwrap_or(0) as f64
    }

    /// The largest tile size, up to `max_size` particles, that still gives each multiprocessor 1.5 tiles.
    pub(crate) fn tile_size(&self, occupancy: Occupancy, max_size: u32) -> u32 {
        let share = occupancy.particles / self.0.multiprocessors();
        [512, 256, 128]
            .into_iter()
            .find(|&target| target <= max_size && share >= 3 * target / 2)
            .unwrap_or(64)
    }
}
