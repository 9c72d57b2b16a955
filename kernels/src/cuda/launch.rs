//! Loads kernels from PTX, sizes and queues their launches, and records launches as a CUDA graph.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cust::module::Module;
use cust::stream::Stream;
use cust::sys::{self, CUfunction_attribute as Attribute};

use super::context::CudaContext;
use super::error::{Doing, Result};

/// Every supported GPU has this much shared memory, so a kernel may use it even if a test lowers the limit.
const GUARANTEED_SHARED_BYTES: u32 = 48 << 10;

/// A PTX file, compiled by the driver for this GPU. The driver caches the result on disk.
pub(crate) struct KernelModule {
    raw: Module,
    context: Arc<CudaContext>,
}

impl KernelModule {
    pub(crate) fn load(context: &Arc<CudaContext>, ptx: &str) -> Result<Arc<Self>> {
        let module = Module::from_ptx(ptx, &[]).doing("compiling the kernels")?;
        Ok(Arc::new(Self { raw: module, context: context.clone() }))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct LaunchConfig {
    pub blocks: u32,
    pub threads: u32,
    /// Dynamic shared memory.
    pub shared_bytes: u32,
}

pub(crate) struct Kernel {
    function: sys::CUfunction,
    /// The profile entry that this kernel's time is added to.
    phase: &'static str,
    module: Arc<KernelModule>,
    /// The most dynamic shared memory: what a block may use, less the kernel's static variables.
    pub shared_limit: u32,
    /// The most dynamic shared memory if two blocks are to fit on a multiprocessor.
    pub half_shared_limit: u32,
}

// SAFETY: the handle is valid on any thread while `module` keeps it loaded.
unsafe impl Send for Kernel {}

impl Kernel {
    pub(crate) fn find(module: &Arc<KernelModule>, name: &'static str) -> Result<Self> {
        let function = module.raw.get_function(name).doing("finding a kernel")?.to_raw();
        let mut static_bytes = 0;
        // SAFETY: the handle is live, and `static_bytes` outlives the call.
        unsafe {
            sys::cuFuncGetAttribute(
                &mut static_bytes,
                Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                function,
            )
        }
        .doing("describing a kernel")?;
        let shared_limit = module.context.shared_bytes.saturating_sub(static_bytes as u32);
        let attribute = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let allowed = module.context.shared_bytes.max(GUARANTEED_SHARED_BYTES) as i32 - static_bytes;
        // SAFETY: the handle is live.
        unsafe { sys::cuFuncSetAttribute(function, attribute, allowed) }.doing("reserving shared memory")?;
        let half_shared_limit = module.context.half_shared_bytes().saturating_sub(static_bytes as u32);
        let phase = super::kernel_timer::phase(name);
        Ok(Self { function, phase, module: module.clone(), shared_limit, half_shared_limit })
    }

    /// As many blocks as can be resident at once, up to `max_blocks`. Kernels loop over any further work.
    pub(crate) fn launch_config(
        &self,
        threads: u32,
        shared_bytes: u32,
        max_blocks: usize,
    ) -> Result<LaunchConfig> {
        let mut resident = 0;
        // SAFETY: the handle is live, and `resident` outlives the call.
        unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut resident,
                self.function,
                threads as i32,
                shared_bytes as usize,
            )
        }
        .doing("sizing a launch")?;
        let blocks =
            (resident as usize * self.module.context.multiprocessors as usize).min(max_blocks).max(1);
        Ok(LaunchConfig { blocks: blocks as u32, threads, shared_bytes })
    }

    /// Queues the kernel on the main stream.
    ///
    /// # Safety
    /// `arguments` must match the kernel's parameters, and every address in them must point to a
    /// buffer of the length that the kernel expects, which stays allocated until the kernel has run.
    pub(crate) unsafe fn launch(&self, config: LaunchConfig, arguments: &[*const c_void]) -> Result<()> {
        // SAFETY: the caller keeps the same contract.
        unsafe { self.launch_on(&self.module.context.stream, config, arguments) }
    }

    /// # Safety
    /// As for [`Self::launch`], and the kernel must not race with those on the main stream.
    pub(crate) unsafe fn launch_on(
        &self,
        stream: &Stream,
        config: LaunchConfig,
        arguments: &[*const c_void],
    ) -> Result<()> {
        let LaunchConfig { blocks, threads, shared_bytes } = config;
        let arguments = arguments.as_ptr().cast_mut().cast();
        let extra = ptr::null_mut();
        let queue = || {
            // SAFETY: the caller vouches for the arguments, which the driver only reads.
            unsafe {
                sys::cuLaunchKernel(
                    self.function,
                    blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    shared_bytes,
                    stream.as_inner(),
                    arguments,
                    extra,
                )
            }
            .doing("launching a kernel")
        };
        match self.module.context.timer() {
            Some(mut timer) => timer.time(stream, self.phase, queue),
            None => queue(),
        }
    }
}

pub(crate) fn argument<T>(value: &T) -> *const c_void {
    ptr::from_ref(value).cast()
}

/// The value of a fixed-point sum that `sums.cuh` has accumulated in three integer limbs.
pub(crate) fn join_limbs([low, middle, high]: [i64; 3]) -> f64 {
    const LIMB: f64 = (1u64 << 34) as f64;
    high as f64 * LIMB + middle as f64 + low as f64 / LIMB
}

/// A CUDA graph: a recorded series of launches, which replays with less overhead than separate launches.
pub(crate) struct LaunchGraph {
    executable: sys::CUgraphExec,
    context: Arc<CudaContext>,
}

// SAFETY: the handle is valid on any thread, and only its owner uses it.
unsafe impl Send for LaunchGraph {}

impl LaunchGraph {
    pub(crate) fn record(context: &Arc<CudaContext>, launches: impl FnOnce() -> Result<()>) -> Result<Self> {
        const DOING: &str = "recording launches";
        let stream = context.stream.as_inner();
        let mut graph = ptr::null_mut();
        let mut executable = ptr::null_mut();
        // SAFETY: the stream is live, capture always ends, and the graph is destroyed once, after use.
        unsafe {
            sys::cuStreamBeginCapture_v2(stream, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)
                .doing(DOING)?;
            let launched = launches();
            sys::cuStreamEndCapture(stream, &mut graph).doing(DOING)?;
            let made = launched
                .and_then(|()| sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).doing(DOING));
            sys::cuGraphDestroy(graph);
            made?;
        }
        Ok(Self { executable, context: context.clone() })
    }

    /// # Safety
    /// The buffers that the recorded launches use must still be allocated.
    pub(crate) unsafe fn replay(&self) -> Result<()> {
        // SAFETY: the caller vouches for the buffers.
        unsafe { sys::cuGraphLaunch(self.executable, self.context.stream.as_inner()) }
            .doing("replaying launches")
    }
}

impl Drop for LaunchGraph {
    fn drop(&mut self) {
        // SAFETY: the handle is live; the driver lets replays in flight finish.
        unsafe { sys::cuGraphExecDestroy(self.executable) };
    }
}
