//! An estimate of the memory and the work that a scene needs, made before anything is allocated.

use crate::base::diagnostic::Key;

#[derive(Clone)]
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
    /// The part of `cpu_bytes` and `gpu_bytes` that is for the cell grid. Each of several ranks has the whole grid.
    pub grid_bytes: f64,
    /// Host memory that each of several ranks needs in full.
    pub replicated_bytes: f64,
    /// The scene key that an error points to if the run does not fit.
    pub largest_key: Key,
}

impl MemoryEstimate {
    /// The bytes of each of so many `ranks`.
    pub fn for_each_rank(&self, ranks: usize) -> Self {
        /// About the number of particles in a cube that is one list radius wide.
        const PARTICLES_PER_CELL: f64 = 25.0;
        /// Room for the particles that migrate, and for a subdomain with more than the mean.
        const MARGIN: f64 = 1.1;
        /// A rank's grid has at most one cell of this size for each of its particles.
        const CELL_BYTES: f64 = 64.0;
        if ranks == 1 {
            return self.clone();
        }
        let own = (self.particles / ranks as f64).max(1.0);
        let with_ghosts = (1.0 + 2.0 * (PARTICLES_PER_CELL / own).cbrt()).powi(3);
        let share = (MARGIN * with_ghosts / ranks as f64).min(1.0);
        let grid_bytes = self.grid_bytes.min(CELL_BYTES * own);
        Self {
            cpu_bytes: share * (self.cpu_bytes - self.grid_bytes) + grid_bytes + self.replicated_bytes,
            gpu_bytes: share * (self.gpu_bytes - self.grid_bytes) + grid_bytes,
            gpu_host_bytes: share * self.gpu_host_bytes + self.replicated_bytes,
            grid_bytes,
            ..self.clone()
        }
    }

    /// The fewest GPUs with so many `bytes` each that hold the run, with one rank on each.
    pub fn gpus_needed(&self, bytes: f64) -> Option<usize> {
        /// What the driver takes for a process.
        const DRIVER_BYTES: f64 = 0.6e9;
        (1..=1 << 16).find(|&ranks| self.for_each_rank(ranks).gpu_bytes + DRIVER_BYTES <= bytes)
    }

    pub fn host_bytes(&self, uses_gpu: bool) -> f64 {
        /// The bytes that the program takes with no particles.
        const OVERHEAD: f64 = 15e6;
        OVERHEAD + if uses_gpu { self.gpu_host_bytes } else { self.cpu_bytes }
    }
}
