//! Stands where `vulkan.rs` does on systems where particles are copied instead.

pub fn share(_: &wgpu::Device, _: u64) -> Option<super::Shared> {
    None
}
