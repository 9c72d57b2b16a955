//! Typed arrays in GPU memory. Copies are queued on the main stream, in order with the kernels.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use cust::error::CudaError;
use cust::memory::DeviceBuffer;
use cust::sys;

use super::context::CudaContext;
use super::error::{Doing, Error, Result};

pub(crate) struct Buffer<T> {
    bytes: DeviceBuffer<u8>,
    context: Arc<CudaContext>,
    item: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn zeroed(context: &Arc<CudaContext>, len: usize) -> Result<Self> {
        let wanted = len.saturating_mul(size_of::<T>());
        // SAFETY: the memory is cleared below, before anything can read it.
        let bytes = match unsafe { DeviceBuffer::uninitialized(wanted) } {
            Err(CudaError::OutOfMemory) => {
                return Err(Error::OutOfMemory { wanted, free: context.free_bytes()? });
            }
            other => other.doing("allocating memory")?,
        };
        context.note_allocated(wanted);
        let mut buffer = Self { bytes, context: context.clone(), item: PhantomData };
        buffer.fill(0).map(|()| buffer)
    }

    pub(crate) fn fill(&mut self, byte: u8) -> Result<()> {
        self.fill_from(0, byte)
    }

    /// Sets every byte of the items from `first` on.
    pub(crate) fn fill_from(&mut self, first: usize, byte: u8) -> Result<()> {
        let offset = first * size_of::<T>();
        if offset >= self.bytes.len() {
            return Ok(());
        }
        let stream = self.context.stream.as_inner();
        // SAFETY: the range ends with the allocation.
        unsafe {
            sys::cuMemsetD8Async(self.address() + offset as u64, byte, self.bytes.len() - offset, stream)
        }
        .doing("clearing memory")
    }

    pub(crate) fn from_slice(context: &Arc<CudaContext>, items: &[T]) -> Result<Self> {
        let mut buffer = Self::zeroed(context, items.len())?;
        buffer.upload(items)?;
        Ok(buffer)
    }

    /// Changes the length and, if it differs, zeroes the contents. The old memory is freed first, so that
    /// the peak use is the larger of the two sizes and not their sum.
    pub(crate) fn resize(&mut self, len: usize) -> Result<()> {
        if len != self.len() {
            let context = self.context.clone();
            context.wait()?;
            *self = Self::zeroed(&context, 0)?;
            *self = Self::zeroed(&context, len)?;
        }
        Ok(())
    }

    /// Lengthens the buffer and keeps its contents, which pass through the host.
    pub(crate) fn grow(&mut self, len: usize) -> Result<()> {
        let contents: Vec<T> = self.download(self.len())?;
        self.resize(len)?;
        self.upload(&contents)
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len() / size_of::<T>()
    }

    pub(crate) fn address(&self) -> u64 {
        self.bytes.as_device_ptr().as_raw()
    }

    /// Overwrites the first items.
    pub(crate) fn upload(&mut self, items: &[T]) -> Result<()> {
        self.upload_at(0, items)
    }

    /// The same, after making room for them if there is too little.
    pub(crate) fn replace(&mut self, items: &[T]) -> Result<()> {
        if items.len() > self.len() {
            self.resize(items.len() + items.len() / 4)?;
        }
        self.upload(items)
    }

    pub(crate) fn upload_at(&mut self, first: usize, items: &[T]) -> Result<()> {
        self.upload_bytes(first * size_of::<T>(), bytemuck::cast_slice(items))
    }

    pub(crate) fn upload_bytes(&mut self, offset: usize, items: &[u8]) -> Result<()> {
        assert!(offset.saturating_add(items.len()) <= self.bytes.len(), "the upload overruns its buffer");
        if items.is_empty() {
            return Ok(());
        }
        let stream = self.context.stream.as_inner();
        let target = self.address() + offset as u64;
        // SAFETY: the length is checked. The driver has read pageable memory by the time the call returns.
        unsafe { sys::cuMemcpyHtoDAsync_v2(target, items.as_ptr().cast(), size_of_val(items), stream) }
            .doing("copying to the GPU")
    }

    /// Waits for the kernels queued so far, and fills `items` from the start of the buffer.
    pub(crate) fn download_into<U: Pod>(&self, items: &mut [U]) -> Result<()> {
        self.download_from(0, items)
    }

    /// The same from the byte at `offset` on.
    pub(crate) fn download_from<U: Pod>(&self, offset: usize, items: &mut [U]) -> Result<()> {
        let bytes = size_of_val(items);
        assert!(offset + bytes <= self.bytes.len(), "the download overruns its buffer");
        if bytes > 0 {
            let stream = self.context.stream.as_inner();
            // SAFETY: the length is checked, any bytes are a valid `U`, and the wait below ends the copy.
            unsafe {
                sys::cuMemcpyDtoHAsync_v2(
                    items.as_mut_ptr().cast(),
                    self.address() + offset as u64,
                    bytes,
                    stream,
                )
            }
            .doing("copying from the GPU")?;
        }
        self.context.wait()
    }

    /// Queues a copy of the first `count` items to `target`, from its byte at `offset` on.
    pub(crate) fn copy_to(&self, count: usize, target: &mut Buffer<u8>, offset: usize) -> Result<()> {
        let bytes = count * size_of::<T>();
        assert!(count <= self.len() && offset + bytes <= target.len(), "the copy overruns a buffer");
        let stream = self.context.stream.as_inner();
        // SAFETY: the lengths are checked.
        unsafe { sys::cuMemcpyDtoDAsync_v2(target.address() + offset as u64, self.address(), bytes, stream) }
            .doing("copying on the GPU")
    }

    pub(crate) fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    /// Downloads the first `count` items, reusing the allocation of `items`.
    pub(crate) fn download_to_vec(&self, count: usize, items: &mut Vec<T>) -> Result<()> {
        items.resize(count, T::zeroed());
        self.download_into(items)
    }

    pub(crate) fn download<U: Pod>(&self, count: usize) -> Result<Vec<U>> {
        let mut items = bytemuck::zeroed_vec(count);
        self.download_into(&mut items)?;
        Ok(items)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        // Freeing needs the context on this thread. If binding fails, the context and the memory are gone.
        let _ = self.context.bind();
        self.context.note_freed(self.bytes.len());
    }
}
