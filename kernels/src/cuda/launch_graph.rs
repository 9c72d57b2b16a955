//! CUDA graphs: recorded series of launches, which replay with less overhead than separate launches.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::ptr;
use std::sync::Arc;

use cust::sys;

use super::context::CudaContext;
use super::error::{Doing, Result};

const DOING: &str = "recording launches";
/// `CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY`. Without it, kernels lose the priority of their streams.
const USE_NODE_PRIORITY: u64 = 8;

struct LaunchGraph {
    /// Null until the series is recorded.
    executable: sys::CUgraphExec,
    /// A graph holds copies of the launch arguments. This is false if those have changed since.
    is_current: bool,
}

// SAFETY: the handle is valid on any thread, and only its owner uses it.
unsafe impl Send for LaunchGraph {}

impl LaunchGraph {
    fn record(&mut self, context: &CudaContext, launches: impl FnOnce() -> Result<()>) -> Result<()> {
        let stream = context.stream.as_inner();
        let mut graph = ptr::null_mut();
        // SAFETY: the stream is live, capture always ends, and the graph is destroyed once, after use.
        unsafe {
            sys::cuStreamBeginCapture_v2(stream, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)
                .doing(DOING)?;
            let launched = launches();
            sys::cuStreamEndCapture(stream, &mut graph).doing(DOING)?;
            let made = launched.and_then(|()| self.load(graph));
            sys::cuGraphDestroy(graph);
            made
        }
    }

    /// Updates the executable, which is many times faster than making one, but fails if other kernels are
    /// launched.
    ///
    /// # Safety
    /// `graph` must be live.
    unsafe fn load(&mut self, graph: sys::CUgraph) -> Result<()> {
        let mut node = ptr::null_mut();
        // The driver may give a reason that the enum lacks.
        let mut reason = 0u32;
        // SAFETY: the handles are live, and the results outlive the calls.
        unsafe {
            if self.executable.is_null()
                || sys::cuGraphExecUpdate(
                    self.executable,
                    graph,
                    &mut node,
                    ptr::from_mut(&mut reason).cast(),
                )
                .doing(DOING)
                .is_err()
            {
                let mut executable = ptr::null_mut();
                sys::cuGraphInstantiateWithFlags(&mut executable, graph, USE_NODE_PRIORITY).doing(DOING)?;
                *self = Self { executable, is_current: true };
            }
        }
        self.is_current = true;
        Ok(())
    }
}

impl Drop for LaunchGraph {
    fn drop(&mut self) {
        if !self.executable.is_null() {
            // SAFETY: the handle is live; the driver lets replays in flight finish.
            unsafe { sys::cuGraphExecDestroy(self.executable) };
        }
    }
}

/// A graph for each series of launches that is queued more than once. `Key` names a series.
pub(crate) struct LaunchGraphs<Key> {
    graphs: HashMap<Key, LaunchGraph>,
    context: Arc<CudaContext>,
}

impl<Key: Eq + Hash> LaunchGraphs<Key> {
    pub(crate) fn new(context: &Arc<CudaContext>) -> Self {
        Self { graphs: HashMap::new(), context: context.clone() }
    }

    /// Must be called whenever a launch's arguments or configuration change.
    pub(crate) fn outdate(&mut self) {
        self.graphs.values_mut().for_each(|graph| graph.is_current = false);
    }

    /// Queues what `launches` would queue. While profiling it just calls that, so that each kernel is timed.
    ///
    /// # Safety
    /// Between two calls of [`Self::outdate`], `launches` must queue the same for the same key.
    pub(crate) unsafe fn queue(&mut self, key: Key, launches: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.context.timer().is_some() {
            return launches();
        }
        let graph = match self.graphs.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(LaunchGraph { executable: ptr::null_mut(), is_current: false });
                return launches();
            }
        };
        if !graph.is_current {
            graph.record(&self.context, launches)?;
        }
        // SAFETY: the graph holds what `launches` would queue.
        unsafe { sys::cuGraphLaunch(graph.executable, self.context.stream.as_inner()) }
            .doing("replaying launches")
    }
}
