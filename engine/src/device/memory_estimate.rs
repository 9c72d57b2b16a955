//! An estimate of the memory and the work that a scene needs, made before anything is allocated.

use crate::base::diagnostic::Key;

pub struct MemoryEstimate {
    pub particles: f64,
    /// The length of the run, in atom-steps or their equivalent.
    pub work: f64,
    /// Host memory with the CPU back end.
    pub cpu_bytes: f64,
    /// GPU memory with the CUDA back end.
    pub gpu_bytes: f64,
    /// The largest buffer of the wgpu back end, which holds the neighbor lists; or the feature that it lacks.
    pub wgpu_buffer_bytes: Result<f64, &'static str>,
    /// Host memory with a GPU back end.
    pub gpu_host_bytes: f64,
    /// The scene key that an error points to if the run does not fit.
    pub largest_key: Key,
}

impl MemoryEstimate {
    pub fn host_bytes(&self, uses_gpu: bool) -> f64 {
        /// The bytes that the program takes with no particles.
        const OVERHEAD: f64 = 15e6;
        OVERHEAD + if uses_gpu { self.gpu_host_bytes } else { self.cpu_bytes }
    }
}
