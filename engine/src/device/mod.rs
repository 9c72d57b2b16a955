//! The hardware that a simulation's steps run on.

#[cfg_attr(not(feature = "cuda"), path = "no_gpu.rs")]
pub(crate) mod gpu;
pub(crate) mod machine;
pub(crate) mod memory_estimate;
pub(crate) mod memory_limits;
#[cfg_attr(not(feature = "wgpu"), path = "no_portable.rs")]
pub(crate) mod portable;
pub(crate) mod renderer_memory;
pub(crate) mod selection;

use gpu::CudaDevice;
use portable::WgpuDevice;
use rayon::ThreadPool;

use crate::api::options::Backend;
use crate::base::text::counted;

/// An open back end. Each solver matches on it in one place, to make the object that takes its steps.
#[derive(Clone)]
pub enum Device {
    /// The threads of the simulation's pool.
    Cpu,
    Cuda(CudaDevice),
    Wgpu(WgpuDevice),
}

impl Device {
    pub(crate) fn backend(&self) -> Backend {
        match self {
            Self::Cpu => Backend::Cpu,
            Self::Cuda(_) => Backend::Cuda,
            Self::Wgpu(_) => Backend::Wgpu,
        }
    }

    pub fn is_gpu(&self) -> bool {
        !matches!(self, Self::Cpu)
    }

    /// The GPU's name, or the number of threads.
    pub(crate) fn name(&self, pool: &ThreadPool) -> String {
        match self {
            Self::Cpu => counted(pool.current_num_threads() as u64, "thread"),
            Self::Cuda(gpu) => gpu.name().into(),
            Self::Wgpu(gpu) => gpu.name().into(),
        }
    }

    /// The free memory of the device, if it has memory apart from the host's and can tell.
    pub fn free_bytes(&self) -> Option<f64> {
        match self {
            Self::Cpu | Self::Wgpu(_) => None,
            Self::Cuda(gpu) => Some(gpu.free_bytes()),
        }
    }

    /// Starts to time the parts of each step. The CPU always does, since it costs nothing there.
    pub(crate) fn profile(&mut self) {
        match self {
            Self::Cpu => {}
            Self::Cuda(gpu) => gpu.profile(),
            Self::Wgpu(gpu) => gpu.profile(),
        }
    }
}
