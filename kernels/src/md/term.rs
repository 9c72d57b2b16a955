//! What the CUDA back end asks of each force term after the pair term.

use std::ffi::c_void;
use std::sync::Arc;

use crate::cuda::error::Result;
use crate::cuda::launch::{Kernel, KernelModule, LaunchConfig};
use crate::layout::BoxScaling;

/// One [`ForceTerm`](crate::layout::ForceTerm) on a GPU. CPU twin: `CpuForceTerm` in
/// `engine/src/md/forces/term.rs`.
///
/// A step queues every term's `queue_start`, then the pair term, then every term's `queue_forces`.
pub(super) trait CudaForceTerm: Send {
    /// Queues work that does not touch the forces, and so may run beside the pair term on another stream.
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

/// A kernel with its launch configuration.
pub(super) struct SizedKernel {
    pub kernel: Kernel,
    pub config: LaunchConfig,
}

impl SizedKernel {
    pub(super) fn new(
        module: &Arc<KernelModule>,
        name: &'static str,
        threads: u32,
        shared_bytes: u32,
        blocks: usize,
    ) -> Result<Self> {
        let kernel = Kernel::find(module, name)?;
        let config = kernel.launch_config(threads, shared_bytes, blocks)?;
        Ok(Self { kernel, config })
    }

    /// # Safety
    /// As for [`Kernel::launch`].
    pub(super) unsafe fn launch(&self, arguments: &[*const c_void]) -> Result<()> {
        // SAFETY: the contract is the same.
        unsafe { self.kernel.launch(self.config, arguments) }
    }
}
