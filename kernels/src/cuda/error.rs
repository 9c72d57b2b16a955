//! Errors of the CUDA back end, and what a user can do about each.

use std::fmt;

use cust::error::CudaError;
use cust::sys::CUresult;

use super::driver_status::{DriverStatus, NO_DEVICE};
use crate::layout::Fault;

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub enum Error {
    NoDriver,
    /// Holds the newest CUDA version that the driver supports.
    DriverTooOld {
        major: i32,
        minor: i32,
    },
    NoGpu,
    Forked,
    /// Holds the GPU's compute capability.
    GpuTooOld {
        name: String,
        major: i32,
        minor: i32,
    },
    OutOfMemory {
        wanted: usize,
        free: usize,
    },
    /// A driver call failed.
    Driver {
        doing: &'static str,
        cause: String,
        remedy: &'static str,
    },
    /// The GPU works, but the simulation cannot continue.
    Fault(Fault),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoDriver => write!(f, "no NVIDIA driver is installed"),
            Self::DriverTooOld { major, minor } => write!(
                f,
                "the NVIDIA driver is too old: it supports CUDA {major}.{minor}, and 12.0 (driver 525) is needed"
            ),
            Self::Forked => f.write_str(crate::fork::CAUSE),
            Self::NoGpu => write!(f, "the NVIDIA driver finds no GPU"),
            Self::GpuTooOld { name, major, minor } => write!(
                f,
                "the GPU is too old: {name} has compute capability {major}.{minor}, and 7.0 (Volta) is needed"
            ),
            Self::OutOfMemory { wanted, free } => write!(
                f,
                "the GPU is out of memory: {} MB more are needed and {} MB are free",
                wanted.div_ceil(1_000_000),
                free / 1_000_000
            ),
            Self::Driver { doing, cause, .. } => write!(f, "the NVIDIA driver failed while {doing}: {cause}"),
            Self::Fault(fault) => write!(f, "the simulation stopped ({fault:?})"),
        }
    }
}

impl Error {
    /// What a user can do about the error.
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::NoDriver => {
                "if there is an NVIDIA GPU, install its driver, 525 or newer; no toolkit is needed. In a container, pass the GPU in (docker run --gpus all)"
            }
            Self::DriverTooOld { .. } => "update the NVIDIA driver to 525 or newer",
            Self::Forked => crate::fork::REMEDY,
            Self::NoGpu => "check CUDA_VISIBLE_DEVICES; on a cluster, ask for a GPU (sbatch --gpus=1)",
            Self::GpuTooOld { .. } => "choose a newer GPU with CUDA_VISIBLE_DEVICES, or use the CPU",
            Self::OutOfMemory { .. } => "end the other programs on the GPU, which nvidia-smi lists",
            Self::Driver { remedy, .. } => remedy,
            Self::Fault(_) => "see whether the scene runs with --backend cpu",
        }
    }

    /// The error of the driver call that has just failed on this thread.
    fn of_last_call(doing: &'static str) -> Self {
        match DriverStatus::last_failure() {
            DriverStatus::Code(NO_DEVICE) => Self::NoGpu,
            status => Self::Driver { doing, cause: status.cause(), remedy: status.remedy() },
        }
    }
}

impl std::error::Error for Error {}

/// Converts a driver status to a result. `doing` completes "the NVIDIA driver failed while ...".
pub(crate) trait Doing<T> {
    fn doing(self, doing: &'static str) -> Result<T>;
}

impl Doing<()> for CUresult {
    fn doing(self, doing: &'static str) -> Result<()> {
        match self {
            Self::CUDA_SUCCESS => Ok(()),
            _ => Err(Error::of_last_call(doing)),
        }
    }
}

impl<T> Doing<T> for std::result::Result<T, CudaError> {
    fn doing(self, doing: &'static str) -> Result<T> {
        self.map_err(|error| match error {
            CudaError::OutOfMemory | CudaError::UnknownError => Error::of_last_call(doing),
            // `cust` rejected the call before it reached the driver.
            other => Error::Driver { doing, cause: format!("{other:?}"), remedy: "please report this" },
        })
    }
}
