//! Finds kernels, and sizes and queues their launches.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use cust::stream::Stream;
use cust::sys;

use super::context::CudaContext;
use super::error::{Doing, Result};
use super::gpu::{CompiledKernel, KernelSlot};
use super::ptx::Ptx;

/// The kernels of one PTX file, for one simulation.
#[derive(Clone)]
pub(crate) struct KernelModule {
    ptx: Ptx,
    context: Arc<CudaContext>,
}

impl KernelModule {
    pub(crate) fn new(context: &Arc<CudaContext>, ptx: Ptx) -> Self {
        Self { ptx, context: context.clone() }
    }

    /// A kernel that will soon be needed. It is compiled on a thread of its own, so find all kernels before
    /// using the first.
    pub(crate) fn find(&self, name: &'static str) -> Kernel {
        let mut kernel = self.find_for_later(name);
        if kernel.slot.get().is_none() {
            let copy = self.find_for_later(name);
            kernel.compiler = thread::Builder::new().spawn(move || _ = copy.compiled()).ok();
        }
        kernel
    }

    /// A kernel that is compiled only if it is used.
    pub(crate) fn find_for_later(&self, name: &'static str) -> Kernel {
        let slot = self.context.gpu.slot(self.ptx, name);
        Kernel { slot, name, phase: super::kernel_timer::phase(name), compiler: None, module: self.clone() }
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
    // Fields are dropped in order, and the compiled kernel must not outlive the GPU.
    slot: KernelSlot,
    name: &'static str,
    /// The profile entry that this kernel's time is added to.
    phase: &'static str,
    compiler: Option<JoinHandle<()>>,
    module: KernelModule,
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // The process must not end while a thread is in the driver.
        _ = self.compiler.take().map(JoinHandle::join);
    }
}

impl Kernel {
    fn compiled(&self) -> Result<&CompiledKernel> {
        let compile = || self.module.context.gpu.compile(self.module.ptx, self.name);
        self.slot.get_or_init(compile).as_ref().map_err(Clone::clone)
    }

    /// The most dynamic shared memory: what a block may use, less the kernel's static variables.
    pub(crate) fn shared_limit(&self) -> Result<u32> {
        Ok(self.module.context.shared_bytes.saturating_sub(self.compiled()?.static_bytes))
    }

    /// The most dynamic shared memory if two blocks are to fit on a multiprocessor.
    pub(crate) fn half_shared_limit(&self) -> Result<u32> {
        Ok(self.module.context.half_shared_bytes().saturating_sub(self.compiled()?.static_bytes))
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
                self.compiled()?.function,
                threads as i32,
                shared_bytes as usize,
            )
        }
        .doing("sizing a launch")?;
        let blocks =
            (resident as usize * self.module.context.multiprocessors() as usize).min(max_blocks).max(1);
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
        let function = self.compiled()?.function;
        let queue = || {
            // SAFETY: the caller vouches for the arguments, which the driver only reads.
            unsafe {
                sys::cuLaunchKernel(
                    function,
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
        self.module.context.timed(stream, self.phase, queue)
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
