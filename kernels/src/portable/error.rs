//! Errors of the wgpu back end.

use std::fmt;

use crate::layout::Fault;

pub(super) type Result<T> = std::result::Result<T, WgpuError>;

#[derive(Clone, Debug)]
pub enum WgpuError {
    NoAdapter,
    Forked,
    /// The only adapter, which has this name, runs on the CPU.
    OnlySoftware(String),
    CannotOpen {
        adapter: String,
        cause: String,
    },
    /// `what` needs a buffer of more bytes than the adapter allows.
    PastLimit {
        adapter: String,
        what: &'static str,
        wanted: u64,
        limit: u64,
    },
    OutOfMemory {
        adapter: String,
        wanted: u64,
    },
    /// The device was lost, or its driver reported an error.
    Failed {
        adapter: String,
        cause: String,
    },
    /// The GPU works, but the simulation cannot continue.
    Fault(Fault),
}

impl fmt::Display for WgpuError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let megabytes = |bytes: &u64| bytes.div_ceil(1_000_000);
        match self {
            Self::NoAdapter => write!(f, "there is no GPU with a driver for Vulkan, Metal or DirectX 12"),
            Self::Forked => f.write_str(crate::fork::CAUSE),
            Self::OnlySoftware(adapter) => write!(f, "the only graphics adapter, {adapter}, is no real GPU"),
            Self::CannotOpen { adapter, cause } => write!(f, "cannot open {adapter}: {cause}"),
            Self::PastLimit { adapter, what, wanted, limit } => write!(
                f,
                "{what} need a buffer of {} MB, and {adapter} allows {} MB",
                megabytes(wanted),
                limit / 1_000_000
            ),
            Self::OutOfMemory { adapter, wanted } => {
                write!(f, "{adapter} is out of memory: {} MB more are needed", megabytes(wanted))
            }
            Self::Failed { adapter, cause } => write!(f, "{adapter} has stopped working: {cause}"),
            Self::Fault(fault) => write!(f, "the simulation stopped ({fault:?})"),
        }
    }
}

impl WgpuError {
    /// What a user can do about the error.
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::NoAdapter | Self::OnlySoftware(_) => "if this machine has a GPU, install its Vulkan driver",
            Self::Forked => crate::fork::REMEDY,
            Self::CannotOpen { .. } | Self::Failed { .. } => "update the GPU's driver, or use --backend cpu",
            Self::PastLimit { .. } | Self::OutOfMemory { .. } | Self::Fault(_) => {
                "use fewer particles, or another back end"
            }
        }
    }
}
