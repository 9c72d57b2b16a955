//! Chooses between the CPU and a GPU for a scene, and checks that the run fits in memory there.

use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::gpu::CudaDevice;
use super::memory_estimate::MemoryEstimate;
use super::memory_limits::free_memory;
use crate::api::error::{Error, ErrorKind, Result};
use crate::api::options::{Backend, Options};
use crate::base::text::{bytes, counted};
use crate::device::Device;

const MAX_THREADS: usize = 1024;
/// With fewer particles, the CPU takes a step in less than the 10 to 13 µs that an H100 needs for any step.
pub(crate) const MIN_GPU_PARTICLES: f64 = 200.0;
/// With fewer particle-steps, a few cores finish within the 0.3 s that a GPU needs to start.
pub(crate) const MIN_GPU_WORK: f64 = 5e6;

pub(crate) struct DeviceChoice {
    pub device: Device,
    /// Why `auto` chose this back end. `None` if the user chose it.
    pub reason: Option<String>,
}

/// The name of the GPU that the CUDA back end would use, or why there is none.
pub fn probe_gpu() -> Result<String, String> {
    CudaDevice::open(&Options::default()).map(|gpu| gpu.name().into())
}

/// Opens the device that a run of this size would use. While it is kept, a GPU stays ready for further runs.
pub fn open_device(options: &Options, estimate: &MemoryEstimate) -> Result<Device> {
    choose(options, estimate).map(|choice| choice.device)
}

/// The host memory that this process may still use, in bytes.
pub fn free_host_bytes() -> f64 {
    free_memory().bytes
}

/// The number of visible GPUs. It is 0 until one has been opened.
pub fn count_gpus() -> usize {
    CudaDevice::count()
}

pub fn thread_pool(options: &Options) -> Result<Arc<ThreadPool>> {
    if options.threads > MAX_THREADS {
        return Err(Error::input(format!(
            "{} threads are too many: use at most {MAX_THREADS}",
            options.threads
        )));
    }
    pool_of(options.threads)
}

/// With 0 `threads`, it has one for each core.
pub(crate) fn pool_of(threads: usize) -> Result<Arc<ThreadPool>> {
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map(Arc::new).map_err(|error| Error::failure(format!("cannot start the threads: {error}")))
}

/// Resolves `options.backend`. The choice depends on neither timings nor the number of threads, so that a
/// rerun gets the same back end and the same bits.
pub(crate) fn choose(options: &Options, estimate: &MemoryEstimate) -> Result<DeviceChoice> {
    let cpu = |reason: String| Ok(DeviceChoice { device: Device::Cpu, reason: Some(reason) });
    let particles = counted(estimate.particles.round() as u64, "particle");
    match options.backend {
        Backend::Cpu => Ok(DeviceChoice { device: Device::Cpu, reason: None }),
        Backend::Cuda => match CudaDevice::open(options) {
            Ok(gpu) => Ok(DeviceChoice { device: Device::Cuda(gpu), reason: None }),
            Err(cause) => Err(Error::new(
                ErrorKind::BackendUnavailable,
                format!(
                    "cannot use CUDA: {cause}\nhelp: `meniscus doctor` says what to do; or use --backend cpu"
                ),
            )),
        },
        _ if estimate.particles == 0.0 => cpu("there are no particles for a GPU to move".into()),
        _ if estimate.particles < MIN_GPU_PARTICLES => cpu(format!("a GPU is slower for {particles}")),
        _ if estimate.work < MIN_GPU_WORK => {
            cpu("the run is too short to make up for the start-up time of a GPU".into())
        }
        _ => match CudaDevice::open(options) {
            Err(cause) => cpu(cause),
            Ok(gpu)
                if gpu.free_bytes() < estimate.gpu_bytes
                    && estimate.host_bytes(false) < free_memory().bytes =>
            {
                cpu(format!(
                    "the run needs {} and the GPU has {} free",
                    bytes(estimate.gpu_bytes),
                    bytes(gpu.free_bytes())
                ))
            }
            Ok(gpu) => Ok(DeviceChoice {
                device: Device::Cuda(gpu),
                reason: Some("the GPU is faster at this size".into()),
            }),
        },
    }
}

impl DeviceChoice {
    /// A message that says which memory is too small, if the run does not fit.
    pub(crate) fn memory_shortage(&self, estimate: &MemoryEstimate) -> Option<String> {
        let particles = counted(estimate.particles.round() as u64, "particle");
        let shortage = |needed: f64, memory: &str, free: f64| {
            (needed > free).then(|| {
                format!("about {particles} need {} of {memory}, and {} is free", bytes(needed), bytes(free))
            })
        };
        let on_gpu =
            self.device.free_bytes().and_then(|free| shortage(estimate.gpu_bytes, "GPU memory", free));
        on_gpu.or_else(|| {
            let free = free_memory();
            let message = shortage(estimate.host_bytes(self.device.is_gpu()), "memory", free.bytes)?;
            let within = free.limit.map_or(String::new(), |limit| format!(" within {limit}"));
            let otherwise = match self.device {
                Device::Cuda(_) => String::new(),
                Device::Cpu => format!("; on a GPU they would need {}", bytes(estimate.gpu_bytes)),
            };
            Some(format!("{message}{within}{otherwise}"))
        })
    }
}
