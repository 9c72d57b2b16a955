//! GPU memory that a Vulkan device owns and CUDA kernels write, so that frames need no copy through the host.

use std::sync::Arc;

use cust::sys;

use super::context::CudaContext;
use super::error::{Doing, Result};

pub struct ExternalMemory {
    memory: sys::CUexternalMemory,
    address: u64,
    bytes: usize,
    context: Arc<CudaContext>,
}

// SAFETY: the driver's handles may be used from any thread that has bound the context, as each use does.
unsafe impl Send for ExternalMemory {}
// SAFETY: the handles never change. The memory does, but CUDA and the renderer take turns with it.
unsafe impl Sync for ExternalMemory {}

impl ExternalMemory {
    /// # Safety
    /// `descriptor` must be an opaque file descriptor of a dedicated Vulkan allocation of `bytes` on this
    /// GPU. The caller gives it up, since the driver may own it even after an error.
    pub unsafe fn import(context: &Arc<CudaContext>, descriptor: i32, bytes: usize) -> Result<Self> {
        const DEDICATED: u32 = 1;
        const DOING: &str = "sharing memory with the renderer";
        context.bind()?;
        let handle = sys::CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
            type_: sys::CUexternalMemoryHandleType::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
            handle: sys::CUDA_EXTERNAL_MEMORY_HANDLE_DESC_st__bindgen_ty_1 { fd: descriptor },
            size: bytes as u64,
            flags: DEDICATED,
            reserved: [0; 16],
        };
        let mut memory = std::ptr::null_mut();
        // SAFETY: the caller vouches for the handle, and both pointers outlive the call.
        unsafe { sys::cuImportExternalMemory(&mut memory, &handle) }.doing(DOING)?;
        let mut this = Self { memory, address: 0, bytes, context: context.clone() };
        let whole = sys::CUDA_EXTERNAL_MEMORY_BUFFER_DESC { size: bytes as u64, ..Default::default() };
        // SAFETY: the range is that of the allocation.
        unsafe { sys::cuExternalMemoryGetMappedBuffer(&mut this.address, memory, &whole) }.doing(DOING)?;
        Ok(this)
    }

    pub(crate) fn address(&self) -> u64 {
        self.address
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for ExternalMemory {
    fn drop(&mut self) {
        if self.context.bind().is_ok() {
            // SAFETY: this value owns both handles, and every launch that wrote there has been waited for.
            unsafe {
                sys::cuMemFree_v2(self.address);
                sys::cuDestroyExternalMemory(self.memory);
            }
        }
    }
}
