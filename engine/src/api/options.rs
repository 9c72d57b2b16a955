//! Where a simulation runs: the back end and the threads. What it simulates is set by the scene alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::device::portable::WgpuDevice;
use crate::ranks::Ranks;

/// What computes the forces.
///
/// ```
/// # use meniscus_engine::*;
/// let options = Options::default().backend(Backend::Cpu);
/// assert_eq!(Simulation::new(&Scene::builtin("argon")?, &options)?.backend(), Backend::Cpu);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// The GPU if there is one and the scene is large enough to gain from it, otherwise the CPU.
    #[default]
    Auto,
    /// The processor's cores and vector units.
    Cpu,
    /// The first visible NVIDIA GPU.
    Cuda,
    /// The fastest GPU of any maker, through Vulkan, Metal or DirectX 12. It runs fluids, and atoms with pair
    /// potentials.
    Wgpu,
}

impl Backend {
    /// As the command line spells it.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// assert_eq!(Backend::Cuda.name(), "cuda");
    /// ```
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::Wgpu => "wgpu",
        }
    }
}

/// Choices that change a simulation's speed, and its results by no more than rounding.
///
/// ```
/// # use meniscus_engine::*;
/// let options = Options::default().backend(Backend::Cpu).threads(2);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) backend: Backend,
    pub(crate) threads: usize,
    pub(crate) gpu: u32,
    /// The device for the wgpu back end, in place of the fastest one.
    pub(crate) wgpu_device: Option<WgpuDevice>,
    pub(crate) skin: Option<f64>,
    pub(crate) shared_bytes: Option<u32>,
    /// On the first of several ranks, the others must be in `follow`.
    pub(crate) ranks: Ranks,
    /// Above 1, each simulation starts so many ranks as threads.
    pub(crate) ranks_in_threads: usize,
    pub(crate) profile: bool,
    pub(crate) stop: Option<Arc<AtomicBool>>,
}

impl Options {
    /// Chooses the back end.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// let gpu_or_error = Options::default().backend(Backend::Cuda);
    /// ```
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// The number of CPU threads, where 0 is one for each core. It changes no bit of a result.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// let one_core = Options::default().threads(1);
    /// ```
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    #[doc(hidden)]
    pub fn is_stopped(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop.load(Ordering::Relaxed))
    }
}
