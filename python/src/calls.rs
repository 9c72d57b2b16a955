//! How Python calls the engine: without the GIL, with errors as exceptions, and safely after a fork.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use meniscus_engine::internal::{Result, RunPlan, thread_pool};
use meniscus_engine::{Backend, Error, ErrorKind, Options};
use pyo3::prelude::*;
use rayon::ThreadPool;

/// The process that imported this module.
static FIRST_PROCESS: AtomicU32 = AtomicU32::new(0);

pub fn note_first_process() {
    FIRST_PROCESS.store(process::id(), Ordering::Relaxed);
}

/// The exception of `meniscus.errors` for an error.
pub fn exception(py: Python, error: Error) -> PyErr {
    let name = match error.kind() {
        ErrorKind::InvalidInput => "InputError",
        ErrorKind::BackendUnavailable | ErrorKind::Device => "BackendError",
        ErrorKind::TooLarge => "TooLargeError",
        ErrorKind::Unstable => "UnstableError",
        ErrorKind::Io => "OutputError",
        _ => "Error",
    };
    let made =
        py.import("meniscus.errors").and_then(|errors| errors.call_method1(name, (error.to_string(),)));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

/// Does `work` without the GIL.
pub fn call<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let is_forked = process::id() != FIRST_PROCESS.load(Ordering::Relaxed);
    py.detach(|| if is_forked { pool_after_fork()?.install(work) } else { work() })
        .map_err(|error| exception(py, error))
}

/// A forked process lacks the threads of rayon's global pool, and would wait for them forever. So each of its
/// threads works in a pool of its own.
fn pool_after_fork() -> Result<Arc<ThreadPool>> {
    thread_local!(static POOL: RefCell<Option<ProcessBound<Arc<ThreadPool>>>> = const { RefCell::new(None) });
    POOL.with_borrow_mut(|kept| {
        if let Some(Ok(pool)) = kept.as_ref().map(|kept| kept.with(|pool| Ok(pool.clone()))) {
            return Ok(pool);
        }
        let pool = thread_pool(&Options::default())?;
        *kept = Some(ProcessBound::new(pool.clone()));
        Ok(pool)
    })
}

/// `auto` falls back on the CPU in a forked process. The command prints such a reason, and Python must warn of it.
pub fn fork_warning(plan: &RunPlan) -> Option<String> {
    let reason = plan.reason.as_ref().filter(|reason| reason.contains("forked"))?;
    Some(format!("this runs on the CPU, because {reason}; use the start method \"spawn\" of multiprocessing"))
}

/// Something that owns threads, GPU memory or open files. One thread uses it at a time. A forked process may
/// neither use it nor free it.
pub struct ProcessBound<T> {
    value: ManuallyDrop<Mutex<T>>,
    process: u32,
}

impl<T> ProcessBound<T> {
    pub fn new(value: T) -> Self {
        Self { value: ManuallyDrop::new(Mutex::new(value)), process: process::id() }
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        if self.process != process::id() {
            return Err(Error::failure("this object belongs to the process from which this one was forked"));
        }
        work(&mut *self.value.lock().map_err(|_| Error::failure("an earlier call of this object crashed"))?)
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        if self.process == process::id() {
            // SAFETY: nothing uses the value after this.
            unsafe { ManuallyDrop::drop(&mut self.value) }
        }
    }
}

/// The back end and the number of threads.
#[pyclass(frozen, module = "meniscus._native")]
pub struct Machine(pub Options);

#[pymethods]
impl Machine {
    #[new]
    fn new(py: Python, backend: &str, threads: usize) -> PyResult<Self> {
        let backends = [Backend::Auto, Backend::Cpu, Backend::Cuda, Backend::Wgpu];
        let Some(backend) = backends.into_iter().find(|known| known.name() == backend) else {
            let names = backends.map(Backend::name).join(", ");
            return Err(exception(
                py,
                Error::input(format!("there is no back end `{backend}`\nhelp: use one of {names}")),
            ));
        };
        Ok(Self(Options::default().backend(backend).threads(threads)))
    }
}
