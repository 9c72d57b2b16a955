//! Memory that a Vulkan device owns and the card's kernels write.

use std::sync::Arc;

use cust::sys;

use crate::card::Card;
use crate::error::{Doing, Result};

pub struct SharedMemory {
    memory: sys::CUexternalMemory,
    address: u64,
    bytes: usize,
    card: Arc<Card>,
}

// SAFETY: the driver's handles may be used from any thread that has bound the context, as each use does.
unsafe impl Send for SharedMemory {}
// SAFETY: the handles never change. The memory does, but the card and the renderer take turns with it.
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    /// # Safety
    /// `descriptor` is an opaque file descriptor of a dedicated Vulkan allocation of `bytes` on this card.
    /// The caller gives it up, since the driver may own it even after an error.
    pub unsafe fn import(card: &Arc<Card>, descriptor: i32, bytes: usize) -> Result<Self> {
        const DEDICATED: u32 = 1;
        const DOING: &str = "sharing memory with the renderer";
        card.bind()?;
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
        let mut this = Self { memory, address: 0, bytes, card: card.clone() };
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

impl Drop for SharedMemory {
    fn drop(&mut self) {
        if self.card.bind().is_ok() {
            // SAFETY: both are ours, and every launch that wrote there has been waited for.
            unsafe {
                sys::cuMemFree_v2(self.address);
                sys::cuDestroyExternalMemory(self.memory);
            }
        }
    }
}
