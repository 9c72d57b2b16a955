//! Lets SIGTERM and Ctrl-C ask a run to stop.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::tell;

/// The exit status of a run that can be resumed: `EX_TEMPFAIL`.
pub const STOPPED: i32 = 75;
const INTERRUPTED: i32 = 130;

/// Is set by the first signal. A second Ctrl-C ends the program at once; a second SIGTERM does not, since schedulers repeat it.
pub fn watch() -> Arc<AtomicBool> {
    let stop = Arc::new(AtomicBool::new(false));
    let interrupted = Arc::new(AtomicBool::new(false));
    let registered = flag::register_conditional_shutdown(SIGINT, INTERRUPTED, interrupted.clone())
        .and_then(|_| flag::register(SIGINT, interrupted))
        .and_then(|_| {
            [SIGINT, SIGTERM]
                .into_iter()
                .try_for_each(|signal| flag::register(signal, stop.clone()).map(drop))
        });
    registered.unwrap_or_else(|error| {
        tell(format_args!("warning: a signal will end the run with no checkpoint: {error}"))
    });
    stop
}

pub fn exit_stopped(message: impl std::fmt::Display) -> ! {
    tell(message);
    std::process::exit(STOPPED)
}
