//! Turns signals into a stop request, so that an interrupted run writes a checkpoint.

use std::ffi::c_int;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::print_stderr;

/// The exit status of a stopped run that can be resumed: `EX_TEMPFAIL`.
pub const EXIT_STOPPED: i32 = 75;
const EXIT_INTERRUPTED: i32 = 130;

/// Installs the handlers and returns a flag that the first signal sets. A second Ctrl-C exits at once.
/// Other signals never do, because schedulers repeat them.
pub fn stop_flag() -> Arc<AtomicBool> {
    let stop = Arc::new(AtomicBool::new(false));
    if let Err(error) = register(&stop) {
        print_stderr(format_args!("warning: a signal will end the run with no checkpoint: {error}"));
    }
    stop
}

fn register(stop: &Arc<AtomicBool>) -> io::Result<()> {
    let interrupted = Arc::new(AtomicBool::new(false));
    flag::register_conditional_shutdown(SIGINT, EXIT_INTERRUPTED, interrupted.clone())?;
    flag::register(SIGINT, interrupted)?;
    for signal in [SIGINT, SIGTERM].into_iter().chain(further_signals()?) {
        flag::register(signal, stop.clone())?;
    }
    Ok(())
}

/// A closing terminal sends SIGHUP, and schedulers use the others to warn of a time limit. A signal that was
/// ignored at start-up, as SIGHUP is under `nohup`, stays ignored, and the runs of a sweep inherit that.
#[cfg(unix)]
fn further_signals() -> io::Result<Vec<c_int>> {
    use signal_hook::consts::{SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};

    let is_ignored = |signal| {
        // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action) == 0
                && action.sa_sigaction == libc::SIG_IGN
        }
    };
    // With SIGXFSZ handled, a write past `ulimit -f` fails as on a full disk instead of killing the program.
    flag::register(SIGXFSZ, Arc::default())?;
    Ok([SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU].into_iter().filter(|&signal| !is_ignored(signal)).collect())
}

#[cfg(not(unix))]
fn further_signals() -> io::Result<Vec<c_int>> {
    Ok(Vec::new())
}

pub fn exit_stopped(message: impl std::fmt::Display) -> ! {
    print_stderr(message);
    std::process::exit(EXIT_STOPPED)
}
