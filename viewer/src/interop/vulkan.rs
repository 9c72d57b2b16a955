//! Allocates a Vulkan buffer whose memory can be exported as a file descriptor, which wgpu's buffers cannot.

use std::os::fd::{FromRawFd, IntoRawFd, OwnedFd};

use ash::{khr, vk};
use meniscus_engine::view::CudaRendererMemory;
use wgpu::hal::{self, api::Vulkan};

use super::InteropBuffer;

const HANDLE: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;

/// `None` unless `device` is the GPU that CUDA uses, and both drivers support external memory.
pub fn create_interop_buffer(device: &wgpu::Device, bytes: u64) -> Option<InteropBuffer> {
    // SAFETY: only objects created here are destroyed through the raw device.
    let Exported { buffer: raw, descriptor, allocated } =
        export(&*unsafe { device.as_hal::<Vulkan>() }?, bytes)?;
    let usage = wgpu::BufferUsages::COPY_SRC;
    let described = wgpu::BufferDescriptor { label: None, size: bytes, usage, mapped_at_creation: false };
    // SAFETY: the raw buffer was created on this device, with this size and usage.
    let buffer = unsafe { device.create_buffer_from_hal::<Vulkan>(raw, &described) };
    // SAFETY: the descriptor refers to a dedicated allocation of this size, on the GPU that CUDA uses.
    let memory = unsafe { CudaRendererMemory::import(descriptor.into_raw_fd(), allocated as usize) }.ok()?;
    Some(InteropBuffer { memory, buffer })
}

struct Exported {
    buffer: hal::vulkan::Buffer,
    /// Refers to the buffer's memory.
    descriptor: OwnedFd,
    /// The size of that memory in bytes, which may exceed the buffer's.
    allocated: u64,
}

/// Creates the buffer, and exports its memory.
fn export(device: &hal::vulkan::Device, bytes: u64) -> Option<Exported> {
    let instance = device.shared_instance().raw_instance();
    let physical = device.raw_physical_device();
    let raw = device.raw_device();
    let mut identity = vk::PhysicalDeviceIDProperties::default();
    // SAFETY: the handles are alive, and the structure outlives the call.
    unsafe {
        instance.get_physical_device_properties2(
            physical,
            &mut vk::PhysicalDeviceProperties2::default().push_next(&mut identity),
        )
    };
    if !device.enabled_device_extensions().contains(&khr::external_memory_fd::NAME)
        || CudaRendererMemory::gpu_uuid()? != identity.device_uuid
    {
        return None;
    }
    let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(HANDLE);
    let wanted = vk::BufferCreateInfo::default()
        .size(bytes)
        .usage(vk::BufferUsageFlags::TRANSFER_SRC)
        .push_next(&mut external);
    // SAFETY: each call gets handles of this device and structures that outlive it. On failure, the buffer
    // and the memory are destroyed exactly once.
    unsafe {
        let buffer = raw.create_buffer(&wanted, None).ok()?;
        let requirements = raw.get_buffer_memory_requirements(buffer);
        let properties = instance.get_physical_device_memory_properties(physical);
        let is_suitable = |&memory_type: &u32| {
            requirements.memory_type_bits >> memory_type & 1 == 1
                && properties.memory_types[memory_type as usize]
                    .property_flags
                    .contains(vk::MemoryPropertyFlags::DEVICE_LOCAL)
        };
        let mut exported = vk::ExportMemoryAllocateInfo::default().handle_types(HANDLE);
        let mut dedicated = vk::MemoryDedicatedAllocateInfo::default().buffer(buffer);
        let allocation = vk::MemoryAllocateInfo::default()
            .allocation_size(requirements.size)
            .push_next(&mut exported)
            .push_next(&mut dedicated);
        let memory_type = (0..properties.memory_type_count).find(is_suitable);
        let memory = memory_type.and_then(|memory_type| {
            raw.allocate_memory(&allocation.memory_type_index(memory_type), None).ok()
        });
        let descriptor = memory.and_then(|memory| {
            raw.bind_buffer_memory(buffer, memory, 0).ok()?;
            let asked = vk::MemoryGetFdInfoKHR::default().memory(memory).handle_type(HANDLE);
            khr::external_memory_fd::Device::new(instance, raw).get_memory_fd(&asked).ok()
        });
        let Some((memory, descriptor)) = memory.zip(descriptor) else {
            raw.destroy_buffer(buffer, None);
            raw.free_memory(memory.unwrap_or_default(), None);
            return None;
        };
        Some(Exported {
            buffer: hal::vulkan::Buffer::from_raw_managed(buffer, memory, 0, bytes),
            descriptor: OwnedFd::from_raw_fd(descriptor),
            allocated: requirements.size,
        })
    }
}
