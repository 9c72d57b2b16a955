//! Copies of the particles that another thread downloads while the steps go on.

use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::Pod;

use super::CudaNeighborList;
use crate::cuda::buffer::Buffer;
use crate::cuda::error::Result;
use crate::layout::{ParticleColumns, Position, Pressure, Velocity};

/// A copy on the GPU pays from this size on. It is made only while this many of them would fit.
const MIN_BYTES: usize = 256 << 10;
const MIN_ROOM: usize = 8;

/// The buffers of snapshots that have been downloaded.
pub(super) type SpareBuffers = Arc<Mutex<Vec<Buffer<u8>>>>;

/// The particle columns, one after another, and perhaps a further column of vectors.
pub struct Snapshot {
    /// It has a stream of its own.
    buffer: Buffer<u8>,
    count: usize,
    has_pressures: bool,
    has_vectors: bool,
    spare_buffers: SpareBuffers,
}

impl CudaNeighborList {
    /// Returns `None` if the caller should download the particles at once instead.
    pub(crate) fn snapshot<Vector: Pod>(
        &self,
        parity: u32,
        vectors: Option<&Buffer<Vector>>,
    ) -> Result<Option<Snapshot>> {
        const { assert!(size_of::<Vector>() == size_of::<[f32; 4]>()) };
        let context = self.velocities.context();
        let count = self.count;
        let particle_bytes = size_of::<(Position, Velocity, [i32; 3])>()
            + self.pressures.as_ref().map_or(0, |_| size_of::<Pressure>())
            + vectors.map_or(0, |_| size_of::<[f32; 4]>());
        let bytes = self.capacity() * particle_bytes;
        if bytes < MIN_BYTES {
            return Ok(None);
        }
        context.bind()?;
        let spare = self.spare_buffers.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let mut buffer = match spare.filter(|spare| spare.len() >= bytes) {
            Some(spare) => spare,
            None if context.free_bytes()? < MIN_ROOM * bytes => return Ok(None),
            None => Buffer::zeroed(&context.for_another_thread()?, bytes)?,
        };
        buffer.context().wait()?;
        let mut offset = 0;
        let mut next = |item_bytes: usize| {
            offset += count * item_bytes;
            offset - count * item_bytes
        };
        self.positions[parity as usize].copy_to(count, &mut buffer, next(size_of::<Position>()))?;
        self.velocities.copy_to(count, &mut buffer, next(size_of::<Velocity>()))?;
        self.images.copy_to(count, &mut buffer, next(size_of::<[i32; 3]>()))?;
        if let Some(pressures) = &self.pressures {
            pressures.copy_to(count, &mut buffer, next(size_of::<Pressure>()))?;
        }
        if let Some(vectors) = vectors {
            vectors.copy_to(count, &mut buffer, next(size_of::<[f32; 4]>()))?;
        }
        context.wait()?;
        Ok(Some(Snapshot {
            buffer,
            count,
            has_pressures: self.pressures.is_some(),
            has_vectors: vectors.is_some(),
            spare_buffers: self.spare_buffers.clone(),
        }))
    }
}

impl Snapshot {
    /// The particles, and the vectors, which are empty if none were asked for.
    pub fn download(self) -> Result<(ParticleColumns, Vec<[f32; 4]>)> {
        self.buffer.context().bind()?;
        let offset = &mut 0;
        let columns = ParticleColumns {
            positions: self.next_column(offset)?,
            velocities: self.next_column(offset)?,
            images: self.next_column(offset)?,
            pressures: self.has_pressures.then(|| self.next_column(offset)).transpose()?,
        };
        let vectors = if self.has_vectors { self.next_column(offset)? } else { Vec::new() };
        self.spare_buffers.lock().unwrap_or_else(PoisonError::into_inner).push(self.buffer);
        Ok((columns, vectors))
    }

    fn next_column<T: Pod>(&self, offset: &mut usize) -> Result<Vec<T>> {
        // Writing the memory here maps its pages outside the driver, which the stepping thread needs too.
        let mut items: Vec<T> = Vec::with_capacity(self.count);
        items.resize(self.count, bytemuck::pod_read_unaligned(&[1; 16][..size_of::<T>()]));
        self.buffer.download_from(*offset, &mut items)?;
        *offset += size_of_val(&items[..]);
        Ok(items)
    }
}
