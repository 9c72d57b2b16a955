//! Loading kernels, sizing their launches, and recording launches as a graph.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cust::module::Module;
use cust::stream::Stream;
use cust::sys::{self, CUfunction_attribute as Attribute};

use crate::card::Card;
use crate::error::{Doing, Result};

/// A kernel may count on this much, even where a test has lowered the limit.
const ANY_CARDS_SHARED_BYTES: u32 = 48 << 10;

/// A PTX file, compiled by the driver for this card. The driver caches the result on disk.
pub(crate) struct Program {
    module: Module,
    card: Arc<Card>,
}

impl Program {
    pub(crate) fn load(card: &Arc<Card>, ptx: &str) -> Result<Arc<Self>> {
        let module = Module::from_ptx(ptx, &[]).doing("compiling the kernels")?;
        Ok(Arc::new(Self { module, card: card.clone() }))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Grid {
    pub blocks: u32,
    pub threads: u32,
    /// Dynamic shared memory.
    pub shared_bytes: u32,
}

pub(crate) struct Kernel {
    function: sys::CUfunction,
    phase: &'static str,
    program: Arc<Program>,
    /// The shared memory that is left after the kernel's static variables.
    pub shared_limit: u32,
    /// The same, if two blocks are to share a multiprocessor.
    pub half_shared_limit: u32,
}

// SAFETY: the handle is valid on any thread while `program` keeps its module loaded.
unsafe impl Send for Kernel {}

impl Kernel {
    pub(crate) fn find(program: &Arc<Program>, name: &'static str) -> Result<Self> {
        let function = program.module.get_function(name).doing("finding a kernel")?.to_raw();
        let mut fixed = 0;
        // SAFETY: the handle is live, and `fixed` outlives the call.
        unsafe {
            sys::cuFuncGetAttribute(&mut fixed, Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function)
        }
        .doing("describing a kernel")?;
        let shared_limit = program.card.shared_bytes.saturating_sub(fixed as u32);
        let attribute = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let allowed = program.card.shared_bytes.max(ANY_CARDS_SHARED_BYTES) as i32 - fixed;
        // SAFETY: the handle is live.
        unsafe { sys::cuFuncSetAttribute(function, attribute, allowed) }.doing("reserving shared memory")?;
        let half_shared_limit = program.card.half_shared_bytes().saturating_sub(fixed as u32);
        let phase = crate::stopwatch::phase(name);
        Ok(Self { function, phase, program: program.clone(), shared_limit, half_shared_limit })
    }

    /// As many blocks as the card keeps resident, or `most` if that is fewer.
    pub(crate) fn grid(&self, threads: u32, shared_bytes: u32, most: usize) -> Result<Grid> {
        let mut resident = 0;
        // SAFETY: the handle is live, and `resident` outlives the call.
        unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut resident,
                self.function,
                threads as i32,
                shared_bytes as usize,
            )
        }
        .doing("sizing a launch")?;
        let blocks = (resident as usize * self.program.card.processors as usize).min(most).max(1);
        Ok(Grid { blocks: blocks as u32, threads, shared_bytes })
    }

    /// # Safety
    /// `arguments` must match the kernel's parameters, and every address in them must point to a
    /// buffer of the length that the kernel expects, alive until it has run.
    pub(crate) unsafe fn launch(&self, grid: Grid, arguments: &[*const c_void]) -> Result<()> {
        // SAFETY: the contract is the same.
        unsafe { self.launch_on(&self.program.card.stream, grid, arguments) }
    }

    /// # Safety
    /// As for [`Self::launch`], and the kernel must not race with those of the card's own stream.
    pub(crate) unsafe fn launch_on(
        &self,
        stream: &Stream,
        grid: Grid,
        arguments: &[*const c_void],
    ) -> Result<()> {
        let stream = stream.as_inner();
        let Grid { blocks, threads, shared_bytes } = grid;
        let (arguments, extra) = (arguments.as_ptr().cast_mut().cast(), ptr::null_mut());
        let queue = || {
            // SAFETY: passed on to the caller. The driver only reads the arguments.
            unsafe {
                sys::cuLaunchKernel(
                    self.function,
                    blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    shared_bytes,
                    stream,
                    arguments,
                    extra,
                )
            }
            .doing("launching a kernel")
        };
        match self.program.card.stopwatch() {
            Some(mut stopwatch) => stopwatch.time(stream, self.phase, queue),
            None => queue(),
        }
    }
}

pub(crate) fn argument<T>(value: &T) -> *const c_void {
    ptr::from_ref(value).cast()
}

/// A sum as `cuda/sums.cuh` leaves it.
pub(crate) fn join_limbs([low, middle, high]: [i64; 3]) -> f64 {
    const LIMB: f64 = (1u64 << 34) as f64;
    high as f64 * LIMB + middle as f64 + low as f64 / LIMB
}

/// A recorded series of launches, which replays with shorter gaps than the launches had.
pub(crate) struct Graph {
    executable: sys::CUgraphExec,
    card: Arc<Card>,
}

// SAFETY: the handle is valid on any thread, and only its owner uses it.
unsafe impl Send for Graph {}

impl Graph {
    pub(crate) fn record(card: &Arc<Card>, launches: impl FnOnce() -> Result<()>) -> Result<Self> {
        const DOING: &str = "recording launches";
        let stream = card.stream.as_inner();
        let (mut graph, mut executable) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the stream is live, capture always ends, and the graph is destroyed once, after use.
        unsafe {
            sys::cuStreamBeginCapture_v2(stream, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)
                .doing(DOING)?;
            let launched = launches();
            sys::cuStreamEndCapture(stream, &mut graph).doing(DOING)?;
            let made = launched
                .and_then(|()| sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).doing(DOING));
            sys::cuGraphDestroy(graph);
            made?;
        }
        Ok(Self { executable, card: card.clone() })
    }

    /// # Safety
    /// The buffers that the recorded launches used must still be alive.
    pub(crate) unsafe fn replay(&self) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { sys::cuGraphLaunch(self.executable, self.card.stream.as_inner()) }
            .doing("replaying launches")
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handle is live; the driver lets replays in flight finish.
        unsafe { sys::cuGraphExecDestroy(self.executable) };
    }
}
