//! A second CUDA stream, for kernels that overlap with those of the main stream. It also works in a graph.

use std::ptr;
use std::sync::Arc;

use cust::stream::{Stream, StreamFlags};
use cust::sys;

use super::context::CudaContext;
use super::error::{Doing, Result};

const DOING: &str = "running kernels side by side";

pub(crate) struct SideStream {
    stream: Stream,
    event: sys::CUevent,
    context: Arc<CudaContext>,
}

// SAFETY: a CUDA event may be used from any thread.
unsafe impl Send for SideStream {}

impl SideStream {
    /// The blocks of an `is_urgent` stream get a free place on the GPU before those of any other.
    pub(crate) fn new(context: &Arc<CudaContext>, is_urgent: bool) -> Result<Self> {
        let stream = Stream::new(StreamFlags::NON_BLOCKING, is_urgent.then_some(-1)).doing(DOING)?;
        let mut event = ptr::null_mut();
        // SAFETY: `event` outlives the call.
        unsafe { sys::cuEventCreate(&mut event, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32) }
            .doing(DOING)?;
        Ok(Self { stream, event, context: context.clone() })
    }

    /// While profiling this is the main stream, so that kernels do not overlap and can be timed one by one.
    fn stream(&self) -> &Stream {
        if self.context.timer().is_some() { &self.context.stream } else { &self.stream }
    }

    /// Returns the side stream, ordered after all that is queued on the main stream so far. Call
    /// [`Self::join`] before waiting for the GPU, since a wait covers only the main stream.
    pub(crate) fn fork(&self) -> Result<&Stream> {
        self.order(&self.context.stream, self.stream()).map(|()| self.stream())
    }

    /// Orders later work on the main stream after all that is queued on the side stream.
    pub(crate) fn join(&self) -> Result<()> {
        self.order(self.stream(), &self.context.stream)
    }

    fn order(&self, first: &Stream, then: &Stream) -> Result<()> {
        // SAFETY: the event and the streams are live.
        unsafe {
            sys::cuEventRecord(self.event, first.as_inner()).doing(DOING)?;
            sys::cuStreamWaitEvent(then.as_inner(), self.event, 0).doing(DOING)
        }
    }
}

impl Drop for SideStream {
    fn drop(&mut self) {
        // Destroying the event needs the context. If binding fails, the context and the event are gone.
        let _ = self.context.bind();
        // SAFETY: the event is live, and is not used again.
        unsafe { sys::cuEventDestroy_v2(self.event) };
    }
}
