//! Chooses the threads on which the host takes its part of each step.
//!
//! Rapier works on whichever thread pool calls it. Each thread that it wakes costs some ten microseconds a step, so a
//! few bodies are faster on one.

use std::sync::Arc;

use rayon::ThreadPool;

use super::system::SphSystem;
use crate::api::error::Result;
use crate::device::Device;
use crate::device::selection::pool_of;

/// Each of this many free bodies get one more thread.
const BODIES_PER_THREAD: usize = 150;

#[derive(Default)]
pub(super) struct HostThreads {
    for_bodies: Option<Arc<ThreadPool>>,
}

impl HostThreads {
    /// The pool to step in, or `None` for the calling thread.
    ///
    /// A fluid on the CPU runs inside the run's own pool, so that its threads need not be woken for each pass. A GPU
    /// must not wait for that pool, which may be busy with output.
    pub(super) fn pool(&mut self, system: &SphSystem, device: &Device) -> Result<Option<Arc<ThreadPool>>> {
        if !device.is_gpu() && !system.model.is_dry {
            return Ok(Some(system.pool.clone()));
        }
        let bodies = system.solids.bodies().count();
        let threads = bodies.div_ceil(BODIES_PER_THREAD).min(system.pool.current_num_threads());
        if threads != self.for_bodies.as_ref().map_or(0, |pool| pool.current_num_threads()) {
            self.for_bodies = (threads > 0).then(|| pool_of(threads)).transpose()?;
        }
        Ok(self.for_bodies.clone())
    }
}
