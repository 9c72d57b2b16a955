//! Keeps a forked process away from the GPU drivers that it has inherited.
//!
//! A driver's threads do not survive `fork`, so a call into it would fail or hang.

use std::sync::atomic::{AtomicU32, Ordering};

pub(crate) const CAUSE: &str = "this process was forked after its parent had opened the GPU";
pub(crate) const REMEDY: &str =
    "start the process anew, as with the method \"spawn\" of Python's multiprocessing";

/// The process that first used a driver, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Records that this process uses the drivers. Returns false if an ancestor did so first.
pub(crate) fn claim_drivers() -> bool {
    let process = std::process::id();
    let earlier = OWNER.compare_exchange(0, process, Ordering::Relaxed, Ordering::Relaxed).err();
    earlier.is_none_or(|owner| owner == process)
}

/// When a process exits, NVIDIA's Vulkan driver waits for its threads, and in a forked process it waits forever. Exit
/// handlers run in reverse order, so this one, added once the driver is open, ends such a process before that.
#[cfg(all(feature = "wgpu", target_os = "linux", target_env = "gnu"))]
pub(crate) fn skip_driver_at_exit_of_forks() {
    use std::ffi::{c_int, c_void};
    use std::ptr::null_mut;

    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
        fn fflush(stream: *mut c_void) -> c_int;
        fn _exit(status: c_int) -> !;
    }
    extern "C" fn handler(status: c_int, _: *mut c_void) {
        if OWNER.load(Ordering::Relaxed) != std::process::id() {
            // SAFETY: a null stream stands for all of them, and the process was about to end.
            unsafe {
                fflush(null_mut());
                _exit(status)
            }
        }
    }
    // SAFETY: the handler has the declared type, and ignores its argument.
    unsafe { on_exit(handler, null_mut()) };
}

#[cfg(all(feature = "wgpu", not(all(target_os = "linux", target_env = "gnu"))))]
pub(crate) fn skip_driver_at_exit_of_forks() {}
