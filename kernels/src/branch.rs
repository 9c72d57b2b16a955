//! A second stream, for launches that run beside those of the card's own. It works within a recorded graph too.

use std::ptr;
use std::sync::Arc;

use cust::stream::{Stream, StreamFlags};
use cust::sys;

use crate::card::Card;
use crate::error::{Doing, Result};

const DOING: &str = "running kernels side by side";

pub(crate) struct Branch {
    stream: Stream,
    event: sys::CUevent,
    card: Arc<Card>,
}

// SAFETY: an event is valid on any thread.
unsafe impl Send for Branch {}

impl Branch {
    pub(crate) fn new(card: &Arc<Card>) -> Result<Self> {
        let (stream, mut event) =
            (Stream::new(StreamFlags::NON_BLOCKING, None).doing(DOING)?, ptr::null_mut());
        // SAFETY: `event` outlives the call.
        unsafe { sys::cuEventCreate(&mut event, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32) }
            .doing(DOING)?;
        Ok(Self { stream, event, card: card.clone() })
    }

    /// While launches are timed, they take turns.
    fn stream(&self) -> &Stream {
        if self.card.stopwatch().is_some() { &self.card.stream } else { &self.stream }
    }

    /// The stream, on which launches follow all that is queued so far. [`Self::join`] must come before any wait.
    pub(crate) fn fork(&self) -> Result<&Stream> {
        self.order(&self.card.stream, self.stream()).map(|()| self.stream())
    }

    pub(crate) fn join(&self) -> Result<()> {
        self.order(self.stream(), &self.card.stream)
    }

    fn order(&self, first: &Stream, then: &Stream) -> Result<()> {
        // SAFETY: the event and the streams are live.
        unsafe {
            sys::cuEventRecord(self.event, first.as_inner()).doing(DOING)?;
            sys::cuStreamWaitEvent(then.as_inner(), self.event, 0).doing(DOING)
        }
    }
}

impl Drop for Branch {
    fn drop(&mut self) {
        // Freeing needs the context. If that fails, the event went with it.
        let _ = self.card.bind();
        // SAFETY: it is live, and is not used again.
        unsafe { sys::cuEventDestroy_v2(self.event) };
    }
}
