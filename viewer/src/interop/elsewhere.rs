//! Replaces `vulkan.rs` on systems other than Linux, where particles are copied through the host.

pub fn share(_: &wgpu::Device, _: u64) -> Option<super::Shared> {
    None
}
