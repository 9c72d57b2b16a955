//! `meniscus resume`: continues a run from its checkpoint.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use crate::arguments::CommonArguments;
use crate::run_display::show_run;
use crate::{CommandResult, signals};

#[derive(clap::Args)]
pub struct Arguments {
    /// The run's folder
    folder: PathBuf,
    #[command(flatten)]
    common: CommonArguments,
    /// Stop when standard input closes, so that the run ends with the sweep that started it, even
    /// if that is killed
    #[arg(long, hide = true)]
    for_a_sweep: bool,
}

pub fn resume(arguments: &Arguments) -> CommandResult {
    let stop = signals::stop_flag();
    let common = &arguments.common;
    let options = common.options().stop_on(stop.clone());
    if arguments.for_a_sweep {
        std::thread::spawn(move || {
            _ = io::copy(&mut io::stdin(), &mut io::sink());
            stop.store(true, Ordering::Relaxed);
        });
    }
    // The runs of a sweep inherit the variables of the launcher that has started the sweep.
    show_run(options, !arguments.for_a_sweep, |options, observer| {
        meniscus_runner::resume(&arguments.folder, &common.set, options, observer)
    })
}
