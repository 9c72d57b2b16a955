//! Replaces the crate of this name that `cust` calls from its build script.

/// Links nothing: `meniscus-kernels` finds the driver at run time.
pub fn include_cuda() {}
