//! A thin layer over the CUDA driver API: the context, buffers, launches and errors. It knows no physics.
//!
//! The driver is loaded at run time and compiles the embedded PTX, so users need no CUDA toolkit.

pub(crate) mod buffer;
pub(crate) mod context;
pub(crate) mod driver;
pub(crate) mod driver_status;
pub(crate) mod driver_stubs;
pub(crate) mod error;
pub(crate) mod external_memory;
pub(crate) mod gpu;
pub(crate) mod gpu_report;
pub(crate) mod kernel_timer;
pub(crate) mod launch;
pub(crate) mod launch_graph;
pub(crate) mod mailbox;
pub(crate) mod pinned;
pub(crate) mod ptx;
pub(crate) mod side_stream;
