//! Fetches small results from the GPU with little delay.
//!
//! A copy by the driver leaves the GPU idle for as long as a whole step of a small system. So a kernel
//! (`cuda/common/mailbox.cu`) writes the result into the host's memory, where the host is watching for it.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use bytemuck::Pod;
use cust::sys;

use super::buffer::Buffer;
use super::context::CudaContext;
use super::error::{Doing, Result};
use super::launch::{Kernel, KernelModule, LaunchConfig, argument};
use super::ptx::ptx;

/// The bytes before the result. They start with the number of the last result that has arrived, its *ticket*.
const HEADER_BYTES: usize = 128;
const MAX_BYTES: usize = 64 << 10;
/// After this long the host asks the driver to wait instead, which also reports a kernel that has failed.
const PATIENCE: Duration = Duration::from_millis(20);

pub(crate) struct Mailbox {
    memory: *mut c_void,
    /// The same memory, as the GPU addresses it.
    address: u64,
    ticket: u32,
    post: Kernel,
    context: Arc<CudaContext>,
}

// SAFETY: the memory is valid on any thread, and only its owner uses it.
unsafe impl Send for Mailbox {}

impl Mailbox {
    pub(crate) fn new(context: &Arc<CudaContext>) -> Result<Self> {
        const DOING: &str = "allocating memory on the host";
        let post = KernelModule::new(context, ptx!("mailbox")).find("post");
        let mut memory = ptr::null_mut();
        // SAFETY: `memory` outlives the call.
        unsafe { sys::cuMemHostAlloc(&mut memory, HEADER_BYTES + MAX_BYTES, sys::CU_MEMHOSTALLOC_DEVICEMAP) }
            .doing(DOING)?;
        let mut mailbox = Self { memory, address: 0, ticket: 0, post, context: context.clone() };
        // SAFETY: the memory has just been allocated, and is aligned to a page.
        unsafe {
            memory.cast::<u32>().write(0);
            sys::cuMemHostGetDevicePointer_v2(&mut mailbox.address, memory, 0).doing(DOING)?;
        }
        Ok(mailbox)
    }

    /// Does what [`Buffer::download_into`] does. `U` must be made of 32-bit words.
    pub(crate) fn fetch<T: Pod, U: Pod>(&mut self, buffer: &Buffer<T>, items: &mut [U]) -> Result<()> {
        let bytes = size_of_val(items);
        if bytes > MAX_BYTES || self.context.timer().is_some() {
            return buffer.download_into(items);
        }
        assert!(
            bytes <= buffer.len() * size_of::<T>() && bytes.is_multiple_of(4),
            "the result overruns its buffer"
        );
        self.ticket = self.ticket.wrapping_add(1);
        let (words, count, copy) = (buffer.address(), (bytes / 4) as u32, self.address + HEADER_BYTES as u64);
        let config =
            LaunchConfig { blocks: 1, threads: count.next_multiple_of(32).clamp(32, 1024), shared_bytes: 0 };
        let arguments = [
            argument(&words),
            argument(&count),
            argument(&copy),
            argument(&self.address),
            argument(&self.ticket),
        ];
        // SAFETY: the arguments match, both lengths are checked, and the host touches the ticket only
        // atomically.
        let posted = unsafe {
            self.post.launch(config, &arguments)?;
            // On Windows, launches wait in the driver until someone asks about them.
            sys::cuStreamQuery(self.context.stream.as_inner());
            AtomicU32::from_ptr(self.memory.cast())
        };
        let started = Instant::now();
        while posted.load(Ordering::Acquire) != self.ticket && started.elapsed() < PATIENCE {
            thread::yield_now();
        }
        if posted.load(Ordering::Acquire) != self.ticket {
            self.context.wait()?;
        }
        // SAFETY: the kernel has written these bytes and is done with them, and any bytes are a valid `U`.
        unsafe {
            ptr::copy_nonoverlapping(
                self.memory.cast::<u8>().add(HEADER_BYTES),
                items.as_mut_ptr().cast(),
                bytes,
            )
        };
        Ok(())
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        // Freeing needs the context on this thread. If binding fails, the context and the memory are gone.
        let _ = self.context.bind();
        // SAFETY: the memory is not used again, and the driver waits for the kernels that may write it.
        unsafe { sys::cuMemFreeHost(self.memory) };
    }
}
