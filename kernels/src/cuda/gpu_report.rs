//! Lists the visible GPUs and measures the first one's memory bandwidth, for `meniscus doctor`.

use std::sync::Arc;
use std::time::Instant;

use cust::device::Device;

use super::buffer::Buffer;
use super::context::CudaContext;
use super::error::{Doing, Result};

/// The size of a timed copy: larger than any GPU's cache.
const SAMPLE_BYTES: usize = 256 << 20;

#[derive(Debug)]
pub struct GpuReport {
    /// The newest CUDA version that the driver supports.
    pub cuda: (i32, i32),
    /// The name and the memory, in bytes, of each visible GPU. The fields below describe the first.
    pub gpus: Vec<(String, usize)>,
    pub free_bytes: usize,
    /// Bytes a second from pageable host memory to the GPU.
    pub upload: f64,
    /// Bytes a second from the GPU to pageable host memory.
    pub download: f64,
    /// Bytes a second, read plus written, in a copy within the GPU.
    pub on_gpu: f64,
}

impl GpuReport {
    pub fn measure(context: &Arc<CudaContext>) -> Result<Self> {
        const DOING: &str = "listing the GPUs";
        let version = cust::CudaApiVersion::get().doing(DOING)?;
        let free_bytes = context.free_bytes()?;
        let describe =
            |index| Device::get_device(index).and_then(|device| Ok((device.name()?, device.total_memory()?)));
        let gpus = Device::num_devices().and_then(|count| (0..count).map(describe).collect()).doing(DOING)?;

        let bytes = SAMPLE_BYTES.min(free_bytes / 4);
        let mut host = vec![1u8; bytes];
        let mut from = Buffer::zeroed(context, bytes)?;
        let mut to = Buffer::<u8>::zeroed(context, bytes)?;
        let best_of_three = |copy: &mut dyn FnMut() -> Result<()>| {
            (0..3).try_fold(0.0, |best: f64, _| {
                let started = context.wait().map(|()| Instant::now())?;
                copy().and_then(|()| context.wait())?;
                Result::Ok(best.max(bytes as f64 / started.elapsed().as_secs_f64()))
            })
        };
        let upload = best_of_three(&mut || from.upload(&host))?;
        let download = best_of_three(&mut || from.download_into(&mut host))?;
        let mut copy = |_| from.copy_to(bytes, &mut to, 0);
        let on_gpu = 2.0 * 16.0 * best_of_three(&mut || (0..16).try_for_each(&mut copy))?;
        Ok(Self { cuda: (version.major(), version.minor()), gpus, free_bytes, upload, download, on_gpu })
    }
}
