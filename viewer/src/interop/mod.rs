//! CUDA-Vulkan interop: a buffer that CUDA writes and the renderer reads, so that particles stay on the GPU.

#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod vulkan;

use meniscus_engine::view::CudaRendererMemory;

pub use vulkan::create_interop_buffer;

/// CUDA and Vulkan take turns, and each waits for its own work to finish before handing over, so no semaphore
/// is needed.
pub struct InteropBuffer {
    // Fields are dropped in this order: CUDA releases the memory before Vulkan frees it.
    pub memory: CudaRendererMemory,
    pub buffer: wgpu::Buffer,
}
