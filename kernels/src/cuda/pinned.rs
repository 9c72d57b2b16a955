//! Host memory that the GPU copies to and from on its own, while kernels run.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cust::stream::Stream;
use cust::sys;

use super::buffer::Buffer;
use super::context::CudaContext;
use super::error::{Doing, Result};

/// A buffer on the GPU, and pinned host memory of the same size.
pub(crate) struct MirroredBuffer {
    on_gpu: Buffer<u8>,
    on_host: *mut c_void,
    /// The bytes in use.
    len: usize,
    context: Arc<CudaContext>,
}

// SAFETY: the memory is valid on any thread, and only its owner uses it.
unsafe impl Send for MirroredBuffer {}

impl MirroredBuffer {
    pub(crate) fn new(context: &Arc<CudaContext>) -> Result<Self> {
        Ok(Self {
            on_gpu: Buffer::zeroed(context, 0)?,
            on_host: ptr::null_mut(),
            len: 0,
            context: context.clone(),
        })
    }

    /// Sets the number of bytes in use. If the buffer must grow, it waits for the GPU and loses its contents.
    pub(crate) fn set_len(&mut self, len: usize) -> Result<()> {
        if len > self.on_gpu.len() || self.on_host.is_null() {
            let capacity = (len + len / 4).max(4096);
            self.len = 0;
            self.on_gpu.resize(capacity)?;
            self.free_host();
            // SAFETY: the pointer outlives the call, and the new memory has `capacity` bytes.
            unsafe {
                sys::cuMemHostAlloc(&mut self.on_host, capacity, 0).doing("allocating memory on the host")?;
                self.on_host.cast::<u8>().write_bytes(0, capacity);
            }
        }
        self.len = len;
        Ok(())
    }

    pub(crate) fn address(&self) -> u64 {
        self.on_gpu.address()
    }

    /// # Safety
    /// [`Self::set_len`] must have succeeded, and no copy may be under way.
    pub(crate) unsafe fn host(&mut self) -> &mut [u8] {
        // SAFETY: the memory is initialized, has at least `len` bytes, and the GPU is not using it.
        unsafe { std::slice::from_raw_parts_mut(self.on_host.cast(), self.len) }
    }

    pub(crate) fn queue_download(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: both sides have `len` bytes, and are freed only after the driver has finished with them.
        unsafe { sys::cuMemcpyDtoHAsync_v2(self.on_host, self.address(), self.len, stream.as_inner()) }
            .doing("copying from the GPU")
    }

    pub(crate) fn queue_upload(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: as above.
        unsafe { sys::cuMemcpyHtoDAsync_v2(self.address(), self.on_host, self.len, stream.as_inner()) }
            .doing("copying to the GPU")
    }

    fn free_host(&mut self) {
        if !self.on_host.is_null() {
            // SAFETY: the memory is not used again, and the driver waits for any copy of it.
            unsafe { sys::cuMemFreeHost(std::mem::replace(&mut self.on_host, ptr::null_mut())) };
        }
    }
}

impl Drop for MirroredBuffer {
    fn drop(&mut self) {
        // Freeing needs the context on this thread. If binding fails, the context and the memory are gone.
        let _ = self.context.bind();
        self.free_host();
    }
}
