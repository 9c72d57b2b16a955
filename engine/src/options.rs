//! Where a simulation runs. What it simulates is the scene's business.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// What computes the forces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// The card if there is one and the scene is large enough to gain from it, otherwise the CPU.
    #[default]
    Auto,
    /// The processor's cores and vector units.
    Cpu,
    /// The first visible NVIDIA card.
    Cuda,
}

impl Backend {
    /// As the command line spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
        }
    }
}

/// Choices that change a simulation's speed, and its results by no more than rounding.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub(crate) backend: Backend,
    pub(crate) threads: usize,
    pub(crate) skin: Option<f64>,
    pub(crate) shared_bytes: Option<u32>,
    pub(crate) profile: bool,
    stop: Option<Arc<AtomicBool>>,
}

impl Options {
    /// Chooses the back end.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// The number of CPU threads, where 0 is one for each core. It changes no bit of a result.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Internal: whether a run's summary says where the time went.
    #[doc(hidden)]
    pub fn profile(self, profile: bool) -> Self {
        Self { profile, ..self }
    }

    /// Internal: once this is set, a run writes a checkpoint and ends.
    #[doc(hidden)]
    pub fn stop_on(self, stop: Arc<AtomicBool>) -> Self {
        Self { stop: Some(stop), ..self }
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop.load(Ordering::Relaxed))
    }

    /// Internal, for tests: the margin of the neighbor lists, in σ.
    #[doc(hidden)]
    pub fn skin(self, skin: f64) -> Self {
        Self { skin: Some(skin), ..self }
    }

    /// Internal, for tests: use no more of the card's shared memory than this.
    #[doc(hidden)]
    pub fn shared_bytes(self, bytes: u32) -> Self {
        Self { shared_bytes: Some(bytes), ..self }
    }
}
