//! Keeps a forked process away from the GPU drivers that it has inherited.
//!
//! A driver's threads do not survive `fork`, so a call into it would fail or hang.

use std::sync::atomic::{AtomicU32, Ordering};

pub(crate) const CAUSE: &str = "this process was forked after its parent had opened the GPU";
pub(crate) const REMEDY: &str =
    "start the process anew, as with the method \"spawn\" of Python's multiprocessing";

/// Records that this process uses the drivers. Returns false if an ancestor did so first.
pub(crate) fn claim_drivers() -> bool {
    static OWNER: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    OWNER
        .compare_exchange(0, process, Ordering::Relaxed, Ordering::Relaxed)
        .err()
        .is_none_or(|owner| owner == process)
}
