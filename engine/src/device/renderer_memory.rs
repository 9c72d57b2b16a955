//! How a GPU back end hands its render particles to the renderer without a copy on the host.

use super::gpu::CudaRendererMemory;
use super::portable::WgpuDevice;

/// What the renderer offers. Each back end takes its own part, if that is there.
#[derive(Clone, Copy, Default)]
pub struct RendererMemory<'a> {
    /// A buffer that CUDA can write.
    pub cuda: Option<&'a CudaRendererMemory>,
    /// The device that it draws with.
    pub wgpu: Option<&'a WgpuDevice>,
}
