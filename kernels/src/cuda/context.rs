//! One simulation's use of a GPU: its main stream, and a count of the memory that it has allocated.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use cust::device::Device;
use cust::stream::{Stream, StreamFlags};
use cust::sys;

use super::error::{Doing, Result};
use super::gpu::Gpu;
use super::kernel_timer::KernelTimer;
use crate::layout::Timings;

#[derive(Default)]
struct MemoryUse {
    allocated_bytes: AtomicUsize,
    peak: AtomicUsize,
}

pub struct CudaContext {
    // Fields are dropped in order, and the timer's events and the stream need the GPU.
    timer: OnceLock<Mutex<KernelTimer>>,
    pub(crate) stream: Stream,
    pub(crate) gpu: Arc<Gpu>,
    /// The most shared memory that one block may use.
    pub(crate) shared_bytes: u32,
    memory: Arc<MemoryUse>,
}

impl CudaContext {
    /// Opens the visible GPU with this index. `shared_bytes` lowers its shared memory, so that tests can
    /// mimic a smaller GPU.
    pub fn open(index: u32, shared_bytes: Option<u32>) -> Result<Arc<Self>> {
        let gpu = Gpu::open(index)?;
        let shared_bytes = shared_bytes.map_or(gpu.shared_bytes, |lower| lower.min(gpu.shared_bytes));
        Self::new(gpu, shared_bytes, Arc::default())
    }

    /// A context with a stream of its own, for another thread. Its memory counts as this one's.
    pub(crate) fn for_another_thread(&self) -> Result<Arc<Self>> {
        Self::new(self.gpu.clone(), self.shared_bytes, self.memory.clone())
    }

    fn new(gpu: Arc<Gpu>, shared_bytes: u32, memory: Arc<MemoryUse>) -> Result<Arc<Self>> {
        let stream = Stream::new(StreamFlags::NON_BLOCKING, None).doing("opening a stream")?;
        Ok(Arc::new(Self { timer: OnceLock::new(), stream, gpu, shared_bytes, memory }))
    }

    /// The number of visible GPUs. This starts the driver, but opens none of them.
    pub fn count() -> usize {
        if !super::driver::is_installed() || !crate::fork::claim_drivers() {
            return 0;
        }
        // SAFETY: the call takes no pointer.
        _ = unsafe { sys::cuInit(0) }.doing("starting");
        Device::num_devices().unwrap_or(0) as usize
    }

    pub fn name(&self) -> &str {
        &self.gpu.name
    }

    /// The GPU's UUID, which Vulkan reports too.
    pub fn uuid(&self) -> Result<[u8; 16]> {
        let mut uuid = sys::CUuuid::default();
        // SAFETY: `uuid` outlives the call.
        unsafe { sys::cuDeviceGetUuid(&mut uuid, self.gpu.device.as_raw()) }.doing("naming the GPU")?;
        Ok(bytemuck::cast(uuid.bytes))
    }

    pub fn multiprocessors(&self) -> u32 {
        self.gpu.multiprocessors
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
        self.memory.peak.load(Relaxed)
    }

    /// Makes the context current on this thread, which every driver call needs.
    pub(crate) fn bind(&self) -> Result<()> {
        self.gpu.bind()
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

    /// Calls `queue`, and while profiling adds the time of what it queues on `stream` to `phase`.
    pub(crate) fn timed(
        &self,
        stream: &Stream,
        phase: &'static str,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        match self.timer() {
            Some(mut timer) => timer.time(stream, phase, queue),
            None => queue(),
        }
    }

    /// The times of the kernels that have been waited for since the last call. Empty unless profiling.
    pub fn take_timings(&self) -> Timings {
        self.timer().map_or_else(Timings::default, |mut timer| std::mem::take(&mut timer.timings))
    }

    pub(crate) fn note_allocated(&self, bytes: usize) {
        self.memory.peak.fetch_max(self.memory.allocated_bytes.fetch_add(bytes, Relaxed) + bytes, Relaxed);
    }

    pub(crate) fn note_freed(&self, bytes: usize) {
        self.memory.allocated_bytes.fetch_sub(bytes, Relaxed);
    }
}
