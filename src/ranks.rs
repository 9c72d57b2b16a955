//! Joins the ranks that `mpirun` or `srun` has started. The first then runs the command, and the others follow it.

use std::time::Duration;
use std::{env, panic, process, thread};

use meniscus_engine::internal::{Launcher, dismiss, follow};
use meniscus_engine::{Error, Options};

/// The exit status of a program that has panicked.
const EXIT_PANICKED: i32 = 101;

/// Ends a process that has met the same error as the first on its node, which reports it. The pause keeps the launcher
/// from ending that one too soon.
pub fn leave_error_to_first_rank() {
    if Launcher::detect().is_some_and(|launcher| !launcher.is_first_on_node()) {
        thread::sleep(Duration::from_secs(1));
        process::exit(2);
    }
}

/// Does the `work` with the other ranks, if a launcher has started any. Only the first rank returns.
pub fn lead<T>(options: Options, work: impl FnOnce(&Options) -> Result<T, Error>) -> Result<T, Error> {
    let Some(launcher) = Launcher::detect() else { return work(&options) };
    let command: Vec<_> =
        env::args_os().skip(1).flat_map(|word| word.into_encoded_bytes().into_iter().chain([0])).collect();
    let ranks = launcher.join(&command).inspect_err(|_| leave_error_to_first_rank())?;
    // The others would wait for ever for a rank that unwinds. The launcher ends them if it exits.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(EXIT_PANICKED);
    }));
    let options = options.among(ranks.clone());
    if ranks.rank() > 0 {
        follow(&options);
        ranks.finalize();
        process::exit(0);
    }
    let outcome = work(&options);
    dismiss(&options);
    ranks.finalize();
    outcome
}
