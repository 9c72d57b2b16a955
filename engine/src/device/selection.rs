//! Chooses between the CPU and a GPU for a scene, and checks that the run fits in memory there.

use std::sync::Arc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::gpu::CudaDevice;
use super::memory_estimate::MemoryEstimate;
use super::memory_limits::free_memory;
use super::portable::WgpuDevice;
use crate::api::error::{Error, ErrorKind, Result};
use crate::api::options::{Backend, Options};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{bytes, counted};
use crate::device::Device;
use crate::ranks::Ranks;

const GPU_IS_FASTER: &str = "the GPU is faster at this size";
const MAX_THREADS: usize = 1024;
/// With fewer particles, the CPU takes a step in less than the 10 to 13 µs that an H100 needs for any step.
pub(crate) const MIN_GPU_PARTICLES: f64 = 200.0;
/// With fewer particle-steps, a few cores finish within the 0.3 s that a GPU needs to start.
pub(crate) const MIN_GPU_WORK: f64 = 5e6;
/// A fluid's step through wgpu takes up to 0.6 ms however few the particles are. Two cores need as long for this many.
pub(crate) const MIN_WGPU_PARTICLES: f64 = 6000.0;

pub(crate) struct DeviceChoice {
    pub device: Device,
    /// Why `auto` chose this back end. `None` if the user chose it.
    pub reason: Option<String>,
}

/// The name of the GPU that the CUDA back end would use, or why there is none.
pub fn probe_gpu() -> Result<String, String> {
    CudaDevice::open(&Options::default()).map(|gpu| gpu.name().into())
}

fn open_wgpu(options: &Options, allows_software: bool) -> Result<WgpuDevice, Diagnostic> {
    WgpuDevice::open(options.wgpu_device.as_ref(), allows_software)
}

/// The name of the adapter that the wgpu back end would use, and whether it is a software one; or why there is none.
pub fn probe_wgpu(options: &Options) -> Result<(String, bool), String> {
    let gpu = open_wgpu(options, true).map_err(|diagnostic| diagnostic.message)?;
    Ok((gpu.name().into(), gpu.is_software()))
}

/// Opens the device that a run of this size would use. While it is kept, a GPU stays ready for further runs.
pub fn open_device(options: &Options, estimate: &MemoryEstimate) -> Result<Device> {
    choose(options, estimate).map(|choice| choice.device)
}

/// The host memory that this process may still use, in bytes.
pub fn free_host_bytes() -> f64 {
    free_memory().bytes
}

/// The number of visible GPUs.
pub fn count_gpus() -> usize {
    CudaDevice::count()
}

/// The most ranks that share a GPU of this node.
pub(crate) fn ranks_per_gpu(ranks: &Ranks) -> usize {
    if ranks.is_single() { 1 } else { ranks.node().count.div_ceil(count_gpus().max(1)) }
}

pub fn thread_pool(options: &Options) -> Result<Arc<ThreadPool>> {
    if options.threads > MAX_THREADS {
        return Err(Error::input(format!(
            "{} threads are too many: use at most {MAX_THREADS}",
            options.threads
        )));
    }
    pool_of(if options.threads == 0 { options.ranks.node().threads } else { options.threads })
}

/// With 0 `threads`, it has one for each core.
pub(crate) fn pool_of(threads: usize) -> Result<Arc<ThreadPool>> {
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map(Arc::new).map_err(|error| Error::failure(format!("cannot start the threads: {error}")))
}

/// The wgpu back end on `gpu`, unless it lacks a feature of the scene or room for it.
fn if_it_can_run(gpu: WgpuDevice, estimate: &MemoryEstimate) -> Result<Device, Diagnostic> {
    let needed = estimate.wgpu_buffer_bytes.map_err(|feature| {
        Diagnostic::new(
            format!("the scene has {feature}, and the wgpu back end runs only fluids and atoms with pair potentials"),
            "use --backend cpu, or cuda on an NVIDIA GPU",
        )
    })?;
    if needed > gpu.max_buffer_bytes() {
        let [needed, limit] = [needed, gpu.max_buffer_bytes()].map(bytes);
        return Err(Diagnostic::new(
            format!("the neighbor lists need a buffer of {needed}, and {} allows {limit}", gpu.name()),
            "use fewer particles, or another back end",
        ));
    }
    Ok(Device::Wgpu(gpu))
}

/// What `auto` takes on a machine where CUDA cannot be used, for the given cause.
fn choose_without_cuda(options: &Options, estimate: &MemoryEstimate, cause: String) -> DeviceChoice {
    let (device, reason) = match open_wgpu(options, false).map(|gpu| if_it_can_run(gpu, estimate)) {
        Err(_) => (Device::Cpu, cause),
        Ok(Err(diagnostic)) => (Device::Cpu, diagnostic.message),
        Ok(_) if estimate.particles < MIN_WGPU_PARTICLES => (Device::Cpu, too_few_particles(estimate)),
        Ok(Ok(device)) => (device, GPU_IS_FASTER.into()),
    };
    DeviceChoice { device, reason: Some(reason) }
}

fn too_few_particles(estimate: &MemoryEstimate) -> String {
    format!("a GPU is slower for {}", counted(estimate.particles.round() as u64, "particle"))
}

/// Resolves `options.backend`. The choice depends on neither timings nor the number of threads, so that a
/// rerun gets the same back end and the same bits.
pub(crate) fn choose(options: &Options, estimate: &MemoryEstimate) -> Result<DeviceChoice> {
    let ranks = &options.ranks;
    if ranks.is_single() {
        return choose_alone(options, estimate);
    }
    if options.backend == Backend::Wgpu {
        let message = "a run on several ranks cannot use wgpu\nhelp: use --backend cuda or cpu, or run without mpirun or srun";
        return Err(Error::new(ErrorKind::BackendUnavailable, message));
    }
    let gpu = ranks.node().rank % count_gpus().max(1);
    let own =
        choose_alone(&Options { gpu: gpu as u32, ..options.clone() }, &estimate.for_each_rank(ranks.count()));
    let own = Error::agree(ranks, own)?;
    Ok(match ranks.first(own.reason.clone().filter(|_| !own.device.is_gpu())) {
        Some((reason, 0)) => DeviceChoice { device: Device::Cpu, reason: Some(reason) },
        Some((reason, rank)) => {
            DeviceChoice { device: Device::Cpu, reason: Some(format!("on rank {rank} {reason}")) }
        }
        None => own,
    })
}

fn choose_alone(options: &Options, estimate: &MemoryEstimate) -> Result<DeviceChoice> {
    let cpu = |reason: String| Ok(DeviceChoice { device: Device::Cpu, reason: Some(reason) });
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
        Backend::Wgpu => match open_wgpu(options, true).and_then(|gpu| if_it_can_run(gpu, estimate)) {
            Ok(device) => Ok(DeviceChoice { device, reason: None }),
            Err(Diagnostic { message, help, .. }) => Err(Error::new(
                ErrorKind::BackendUnavailable,
                format!("cannot use wgpu: {message}\nhelp: {help}"),
            )),
        },
        _ if estimate.particles == 0.0 => cpu("there are no particles for a GPU to move".into()),
        _ if estimate.particles < MIN_GPU_PARTICLES => cpu(too_few_particles(estimate)),
        _ if estimate.work < MIN_GPU_WORK => {
            cpu("the run is too short to make up for the start-up time of a GPU".into())
        }
        _ => match CudaDevice::open(options) {
            Err(cause) if !options.ranks.is_single() => cpu(cause),
            Err(cause) => Ok(choose_without_cuda(options, estimate, cause)),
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
            Ok(gpu) => Ok(DeviceChoice { device: Device::Cuda(gpu), reason: Some(GPU_IS_FASTER.into()) }),
        },
    }
}

impl DeviceChoice {
    /// A message that says which memory is too small, if the run does not fit. `estimate` is for each of the `ranks`.
    pub(crate) fn memory_shortage(&self, estimate: &MemoryEstimate, ranks: &Ranks) -> Option<String> {
        let on_node = ranks.node().count as f64;
        let on_gpu = if self.device.is_gpu() { ranks_per_gpu(ranks) as f64 } else { 0.0 };
        let place = if ranks.is_single() { "" } else { " on one node" };
        let particles = counted(estimate.particles.round() as u64, "particle");
        let shortage = |needed: f64, memory: &str, free: f64| {
            (needed > free).then(|| {
                format!(
                    "about {particles} need {} of {memory}{place}, and {} is free",
                    bytes(needed),
                    bytes(free)
                )
            })
        };
        let of_gpu = self
            .device
            .free_bytes()
            .and_then(|free| shortage(on_gpu * estimate.gpu_bytes, "GPU memory", free));
        of_gpu.or_else(|| {
            let free = free_memory();
            let message =
                shortage(on_node * estimate.host_bytes(self.device.is_gpu()), "memory", free.bytes)?;
            let within = free.limit.map_or(String::new(), |limit| format!(" within {limit}"));
            let otherwise = match self.device {
                Device::Cuda(_) | Device::Wgpu(_) => String::new(),
                Device::Cpu if !ranks.is_single() => String::new(),
                Device::Cpu => format!("; on a GPU they would need {}", bytes(estimate.gpu_bytes)),
            };
            Some(format!("{message}{within}{otherwise}"))
        })
    }
}
