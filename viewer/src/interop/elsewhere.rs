//! Replaces `vulkan.rs` on systems other than Linux, where particles are copied through the host.

pub fn create_interop_buffer(_: &wgpu::Device, _: u64) -> Option<super::InteropBuffer> {
    None
}
