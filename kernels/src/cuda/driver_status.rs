//! The status codes of the CUDA driver (`cuda.h`), and what each means to a user.
//!
//! `cust` holds a code in an enum that lacks the newer ones, and a value outside an enum is undefined
//! behavior. It also reports many codes as `UnknownError`. So `driver.rs` takes each code as a plain integer
//! and stores it here, and `cust` sees only success, out of memory, or an unknown error.

use std::cell::Cell;
use std::ffi::c_int;

use cust::sys::CUresult;

use super::driver;

pub(crate) const OUT_OF_MEMORY: c_int = 2;
pub(crate) const NO_DEVICE: c_int = 100;

const CHECK_THE_DRIVER: &str =
    "see whether nvidia-smi works; after an update of the driver, restart the machine";
const UPDATE_THE_DRIVER: &str = "update the NVIDIA driver to 525 or newer";

/// The outcome of a driver call.
#[derive(Clone, Copy, Debug)]
pub enum DriverStatus {
    Code(c_int),
    /// The library has no function of this name.
    Missing(&'static str),
}

thread_local! {
    static LAST_FAILURE: Cell<DriverStatus> = const { Cell::new(DriverStatus::Code(0)) };
}

impl DriverStatus {
    /// Stores a failure for [`Self::last_failure`], and returns the code that `cust` gets.
    pub(crate) fn pass_on(self) -> CUresult {
        let seen = match self {
            Self::Code(0) => return CUresult::CUDA_SUCCESS,
            Self::Code(OUT_OF_MEMORY) => CUresult::CUDA_ERROR_OUT_OF_MEMORY,
            _ => CUresult::CUDA_ERROR_UNKNOWN,
        };
        LAST_FAILURE.set(self);
        seen
    }

    /// The status of the last driver call that failed on this thread.
    pub(crate) fn last_failure() -> Self {
        LAST_FAILURE.get()
    }

    /// The cause and the remedy, for the codes that a user can do something about.
    fn explanation(code: c_int) -> Option<(&'static str, &'static str)> {
        Some(match code {
            OUT_OF_MEMORY => (
                "it is out of memory",
                "end the other programs on the GPU, which nvidia-smi lists, and lift any `ulimit -v`",
            ),
            34 => (
                "the library that was loaded is the CUDA toolkit's stub, and not a driver",
                "take the toolkit's `stubs` folder out of LD_LIBRARY_PATH, and install the NVIDIA driver if there is none",
            ),
            46 => (
                "the GPU is busy or unavailable: in exclusive mode, it takes one process at a time",
                "wait for the process that nvidia-smi lists, or choose another GPU with CUDA_VISIBLE_DEVICES",
            ),
            101 => ("the chosen GPU does not exist", "check CUDA_VISIBLE_DEVICES against `nvidia-smi -L`"),
            102 => ("the virtual GPU has no license", "ask the administrator to apply its license"),
            214 | 220 => (
                "the GPU has had an uncorrectable hardware error",
                "resume the run on another GPU, and tell the administrator",
            ),
            209 | 218 | 222 => ("it cannot compile the kernels for this GPU", UPDATE_THE_DRIVER),
            221 => (
                "its PTX JIT compiler library, libnvidia-ptxjitcompiler, is missing",
                "install the whole NVIDIA driver; in a container, pass that library in too (docker run --gpus all)",
            ),
            223 => ("its PTX JIT compiler is switched off", "unset CUDA_DISABLE_PTX_JIT"),
            304 => (
                "a call to the operating system failed",
                "check the access to /dev/nvidia*, and lift any `ulimit -v`",
            ),
            702 => (
                "a kernel ran for longer than the display's watchdog allows",
                "use a GPU that drives no display, or fewer particles",
            ),
            802 => (
                "the system is not ready for CUDA",
                "start the driver's services, such as nvidia-fabricmanager",
            ),
            803 => ("its library and its kernel module are of different versions", CHECK_THE_DRIVER),
            804 => (
                "a forward-compatibility library was loaded, which this GPU does not support",
                "take CUDA's `compat` folder out of LD_LIBRARY_PATH",
            ),
            805..=810 => (
                "the Multi-Process Service (MPS) is unreachable, is full, or has ended this process's work",
                "check the MPS daemon and CUDA_MPS_PIPE_DIRECTORY, or run without MPS",
            ),
            999 => ("it has had an internal error", CHECK_THE_DRIVER),
            _ => return None,
        })
    }

    pub(crate) fn cause(self) -> String {
        let code = match self {
            Self::Missing(function) => return format!("its library has no function {function}"),
            Self::Code(code) => code,
        };
        let own = Self::explanation(code).map(|(cause, _)| cause.into());
        match own.or_else(|| driver::describe(code)) {
            Some(cause) => format!("{cause} (CUDA error {code})"),
            None => format!("CUDA error {code}"),
        }
    }

    pub(crate) fn remedy(self) -> &'static str {
        match self {
            Self::Missing(_) => UPDATE_THE_DRIVER,
            Self::Code(code) => Self::explanation(code).map_or(CHECK_THE_DRIVER, |(_, remedy)| remedy),
        }
    }
}
