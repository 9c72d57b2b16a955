//! An open GPU: its CUDA context, its main stream, its limits, and a count of the memory allocated on it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use cust::context::{Context, CurrentContext};
use cust::device::Device;
use cust::stream::{Stream, StreamFlags};
use cust::sys::{self, CUdevice_attribute as Attribute};

use super::driver;
use super::error::{Doing, Error, Result};
use super::kernel_timer::KernelTimer;
use crate::layout::Timings;

/// The PTX is compiled for CUDA 12.0 and compute capability 7.0. These are the major versions.
const MIN_CUDA_VERSION: i32 = 12;
const MIN_COMPUTE_CAPABILITY: i32 = 7;

pub struct CudaContext {
    // Fields are dropped in order, and the timer's events and the stream need the context.
    timer: OnceLock<Mutex<KernelTimer>>,
    pub(crate) stream: Stream,
    context: Context,
    name: String,
    pub(crate) multiprocessors: u32,
    /// The most shared memory that one block may use.
    pub(crate) shared_bytes: u32,
    allocated_bytes: AtomicUsize,
    peak: AtomicUsize,
}

impl CudaContext {
    /// Opens the first visible GPU. `shared_bytes` lowers its shared memory, so that tests can mimic a
    /// smaller GPU.
    pub fn open(shared_bytes: Option<u32>) -> Result<Arc<Self>> {
        if !driver::is_installed() {
            return Err(Error::NoDriver);
        }
        let version = cust::CudaApiVersion::get().doing("reporting its version")?;
        if version.major() < MIN_CUDA_VERSION {
            return Err(Error::DriverTooOld { major: version.major(), minor: version.minor() });
        }
        // SAFETY: the call takes no pointer.
        unsafe { sys::cuInit(0) }.doing("starting")?;
        let device = Device::get_device(0).doing("finding the GPU")?;
        let name = device.name().doing("naming the GPU")?;
        let ask = |attribute| {
            let mut value = 0;
            // SAFETY: `value` outlives the call.
            unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, device.as_raw()) }
                .doing("describing the GPU")
                .map(|()| value)
        };
        let major = ask(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        if major < MIN_COMPUTE_CAPABILITY {
            let minor = ask(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            return Err(Error::GpuTooOld { name, major, minor });
        }
        let limit = ask(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as u32;
        let context = Context::new(device).doing("opening the GPU")?;
        // Fail here, because a GPU that cannot report its memory would later seem to have none free.
        cust::memory::mem_get_info().doing("reporting free memory")?;
        Ok(Arc::new(Self {
            stream: Stream::new(StreamFlags::NON_BLOCKING, None).doing("opening a stream")?,
            timer: OnceLock::new(),
            context,
            name,
            multiprocessors: ask(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
            shared_bytes: shared_bytes.map_or(limit, |lower| lower.min(limit)),
            allocated_bytes: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
        }))
    }

    /// The number of visible GPUs. It is 0 until one has been opened.
    pub fn count() -> usize {
        Device::num_devices().unwrap_or(0) as usize
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The GPU's UUID, which Vulkan reports too.
    pub fn uuid(&self) -> Result<[u8; 16]> {
        let device = Device::get_device(0).doing("finding the GPU")?;
        let mut uuid = sys::CUuuid::default();
        // SAFETY: `uuid` outlives the call.
        unsafe { sys::cuDeviceGetUuid(&mut uuid, device.as_raw()) }.doing("naming the GPU")?;
        Ok(bytemuck::cast(uuid.bytes))
    }

    pub fn multiprocessors(&self) -> u32 {
        self.multiprocessors
    }

    /// The shared memory of each block if two are to fit on a multiprocessor. CUDA reserves 1 KB a block.
    pub(crate) fn half_shared_bytes(&self) -> u32 {
        self.shared_bytes.saturating_sub(1024) / 256 * 128
    }

    pub fn free_bytes(&self) -> Result<usize> {
        self.bind()?;
        Ok(cust::memory::mem_get_info().doing("reporting free memory")?.0)
    }

    /// The most bytes that this context's buffers have held at once.
    pub fn peak_bytes(&self) -> usize {
        self.peak.load(Relaxed)
    }

    /// Makes the context current on this thread, which every driver call needs.
    pub(crate) fn bind(&self) -> Result<()> {
        CurrentContext::set_current(&self.context).doing("selecting the GPU")
    }

    /// Blocks until the main stream has finished.
    pub(crate) fn wait(&self) -> Result<()> {
        self.stream.synchronize().doing("running the kernels")?;
        self.timer().map_or(Ok(()), |mut timer| timer.read())
    }

    /// Times every launch from now on, which costs a few microseconds each.
    pub fn profile(&self) {
        self.timer.get_or_init(Mutex::default);
    }

    pub(crate) fn timer(&self) -> Option<MutexGuard<'_, KernelTimer>> {
        Some(self.timer.get()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The times of the kernels that have been waited for since the last call. Empty unless profiling.
    pub fn take_timings(&self) -> Timings {
        self.timer().map_or_else(Timings::default, |mut timer| std::mem::take(&mut timer.timings))
    }

    pub(crate) fn note_allocated(&self, bytes: usize) {
        self.peak.fetch_max(self.allocated_bytes.fetch_add(bytes, Relaxed) + bytes, Relaxed);
    }

    pub(crate) fn note_freed(&self, bytes: usize) {
        self.allocated_bytes.fetch_sub(bytes, Relaxed);
    }
}
