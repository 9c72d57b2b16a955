//! `meniscus resume`: continues a run from its checkpoint.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use crate::arguments::CommonArguments;
use crate::run_display::show_run;
use crate::slurm_run::{SlurmArgument, SlurmRun};
use crate::{CommandResult, program_words, signals};

#[derive(clap::Args)]
pub struct Arguments {
    /// The run's folder
    folder: PathBuf,
    #[command(flatten)]
    common: CommonArguments,
    #[command(flatten)]
    slurm: SlurmArgument,
    /// Stop when standard input closes, so that the run ends with the sweep that started it, even
    /// if that is killed
    #[arg(long, hide = true)]
    for_a_sweep: bool,
}

pub fn resume(arguments: &Arguments, program: Option<Vec<OsString>>) -> CommandResult {
    let common = &arguments.common;
    if let Some(ranks) = arguments.slurm.ranks {
        let scene = &meniscus_runner::stored_scene(&arguments.folder, &common.set)?;
        let (program, folder) = (&program_words(program)?, Some(&*arguments.folder));
        return SlurmRun { program, scene, common, ranks, folder, run: None }.script();
    }
    let stop = signals::stop_flag();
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
