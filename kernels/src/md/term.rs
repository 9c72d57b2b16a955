//! What the CUDA back end asks of each force term after the pair term.

use std::cell::OnceCell;
use std::ffi::c_void;

use cust::stream::Stream;

use crate::cuda::error::Result;
use crate::cuda::launch::{Kernel, LaunchConfig};
use crate::layout::BoxScaling;

/// One [`ForceTerm`](crate::layout::ForceTerm) on a GPU. CPU twin: `CpuForceTerm` in
/// `engine/src/md/forces/term.rs`.
///
/// A step queues every term's `queue_start`, then the pair term, then every term's `queue_forces`.
pub(super) trait CudaForceTerm: Send {
    /// Queues work that runs beside the pair term, on another stream. It may leave forces only in a column of
    /// its own.
    fn queue_start(&self, _launch: &StepLaunch) -> Result<()> {
        Ok(())
    }

    /// Queues the kernels that add the term's forces. A measurement also adds its energies and virial.
    fn queue_forces(&self, launch: &StepLaunch) -> Result<()>;

    /// Follows a barostat's change of the box.
    fn scale_box(&mut self, _scaling: &BoxScaling) {}
}

/// The two arguments that every kernel of a step or a measurement starts with.
pub(super) struct StepLaunch {
    arguments: [*const c_void; 2],
    pub is_measured: bool,
}

impl StepLaunch {
    /// # Safety
    /// While this value lives, `space` and `md_args` must point to the `Space` and the `MdArgs` of the system
    /// that the kernels launched with it were made for.
    pub(super) unsafe fn new(space: *const c_void, md_args: *const c_void, is_measured: bool) -> Self {
        Self { arguments: [space, md_args], is_measured }
    }

    pub(super) fn arguments(&self) -> &[*const c_void] {
        &self.arguments
    }

    /// The arguments of a kernel that has a third of its own.
    pub(super) fn arguments_with(&self, own: *const c_void) -> [*const c_void; 3] {
        [self.arguments[0], self.arguments[1], own]
    }
}

/// One thing for a step and another for a measurement.
pub(super) struct StepOrMeasure<T> {
    pub step: T,
    pub measure: T,
}

impl<T> StepOrMeasure<T> {
    pub(super) fn get(&self, is_measured: bool) -> &T {
        if is_measured { &self.measure } else { &self.step }
    }
}

/// A kernel with its launch configuration, which is worked out at its first launch.
pub(super) struct SizedKernel {
    kernel: Kernel,
    /// With the most blocks that could have work.
    wanted: LaunchConfig,
    config: OnceCell<LaunchConfig>,
}

impl SizedKernel {
    pub(super) fn new(kernel: Kernel, threads: u32, shared_bytes: u32, blocks: usize) -> Self {
        let wanted = LaunchConfig { blocks: blocks.try_into().unwrap_or(u32::MAX), threads, shared_bytes };
        Self { kernel, wanted, config: OnceCell::new() }
    }

    /// A kernel with one thread for each of `items`.
    pub(super) fn for_items(kernel: Kernel, threads: u32, items: usize) -> Self {
        Self::new(kernel, threads, 0, items.div_ceil(threads as usize))
    }

    fn config(&self) -> Result<LaunchConfig> {
        let LaunchConfig { blocks, threads, shared_bytes } = self.wanted;
        match self.config.get() {
            Some(&config) => Ok(config),
            None => self
                .kernel
                .launch_config(threads, shared_bytes, blocks as usize)
                .inspect(|&config| _ = self.config.set(config)),
        }
    }

    /// # Safety
    /// As for [`Kernel::launch`].
    pub(super) unsafe fn launch(&self, arguments: &[*const c_void]) -> Result<()> {
        // SAFETY: the contract is the same.
        unsafe { self.kernel.launch(self.config()?, arguments) }
    }

    /// # Safety
    /// As for [`Kernel::launch_on`].
    pub(super) unsafe fn launch_on(&self, stream: &Stream, arguments: &[*const c_void]) -> Result<()> {
        // SAFETY: the contract is the same.
        unsafe { self.kernel.launch_on(stream, self.config()?, arguments) }
    }
}
