//! Memory on the card. Copies are ordered with the kernels, on the card's stream.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use cust::error::CudaError;
use cust::memory::DeviceBuffer;
use cust::sys;

use crate::card::Card;
use crate::error::{Doing, Error, Result};

pub(crate) struct Buffer<T> {
    bytes: DeviceBuffer<u8>,
    card: Arc<Card>,
    item: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub(crate) fn zeroed(card: &Arc<Card>, len: usize) -> Result<Self> {
        let wanted = len * size_of::<T>();
        // SAFETY: the memory is cleared below, before anything can read it.
        let bytes = match unsafe { DeviceBuffer::uninitialized(wanted) } {
            Err(CudaError::OutOfMemory) => {
                return Err(Error::OutOfMemory { wanted, free: card.free_bytes()? });
            }
            other => other.doing("allocating memory")?,
        };
        card.note_allocated(wanted);
        let mut buffer = Self { bytes, card: card.clone(), item: PhantomData };
        buffer.fill(0).map(|()| buffer)
    }

    pub(crate) fn fill(&mut self, byte: u8) -> Result<()> {
        if self.bytes.is_empty() {
            return Ok(());
        }
        // SAFETY: the length is the allocation's.
        unsafe { sys::cuMemsetD8Async(self.address(), byte, self.bytes.len(), self.card.stream.as_inner()) }
            .doing("clearing memory")
    }

    pub(crate) fn from_slice(card: &Arc<Card>, items: &[T]) -> Result<Self> {
        let mut buffer = Self::zeroed(card, items.len())?;
        buffer.upload(items)?;
        Ok(buffer)
    }

    /// Discards the contents. The old memory is freed first, so the peak is the larger, not the sum.
    pub(crate) fn resize(&mut self, len: usize) -> Result<()> {
        if len != self.len() {
            let card = self.card.clone();
            card.wait()?;
            *self = Self::zeroed(&card, 0)?;
            *self = Self::zeroed(&card, len)?;
        }
        Ok(())
    }

    /// Keeps the contents.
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

    pub(crate) fn upload_at(&mut self, first: usize, items: &[T]) -> Result<()> {
        assert!(first + items.len() <= self.len(), "the upload overruns its buffer");
        if items.is_empty() {
            return Ok(());
        }
        let (stream, target) =
            (self.card.stream.as_inner(), self.address() + (first * size_of::<T>()) as u64);
        // SAFETY: the length is checked. From pageable memory the driver copies before it returns.
        unsafe { sys::cuMemcpyHtoDAsync_v2(target, items.as_ptr().cast(), size_of_val(items), stream) }
            .doing("copying to the card")
    }

    /// Waits for the kernels queued so far, and fills `items` from the start of the buffer.
    pub(crate) fn download_into<U: Pod>(&self, items: &mut [U]) -> Result<()> {
        let bytes = size_of_val(items);
        assert!(bytes <= self.bytes.len(), "the download overruns its buffer");
        if bytes > 0 {
            let stream = self.card.stream.as_inner();
            // SAFETY: the length is checked, any bytes make a `U`, and we wait for the copy below.
            unsafe { sys::cuMemcpyDtoHAsync_v2(items.as_mut_ptr().cast(), self.address(), bytes, stream) }
                .doing("copying from the card")?;
        }
        self.card.wait()
    }

    pub(crate) fn download_over(&self, count: usize, items: &mut Vec<T>) -> Result<()> {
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
        // Freeing needs the context, also on another thread. If that fails, the memory went with it.
        let _ = self.card.bind();
        self.card.note_freed(self.bytes.len());
    }
}
