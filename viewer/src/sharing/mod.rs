//! A buffer that CUDA writes and the renderer reads, so that particles never pass through the host.

#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod vulkan;

use meniscus_engine::view::SharedMemory;

pub use self::vulkan::share;

/// The two sides take turns, and each waits for its own work to end before it hands over.
pub struct Shared {
    // Dropped in this order: CUDA lets go before Vulkan frees.
    pub memory: SharedMemory,
    pub buffer: wgpu::Buffer,
}
