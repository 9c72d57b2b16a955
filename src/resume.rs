//! `meniscus resume`.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use meniscus_engine::internal;

use crate::arguments::Choices;
use crate::follow::follow;
use crate::{Answer, signals};

#[derive(clap::Args)]
pub struct Arguments {
    /// The run's folder
    folder: PathBuf,
    #[command(flatten)]
    choices: Choices,
    /// Stop when standard input ends, as it does when the sweep that started this run ends, in whatever way
    #[arg(long, hide = true)]
    for_a_sweep: bool,
}

pub fn resume(arguments: &Arguments) -> Answer {
    let (stop, choices) = (signals::watch(), &arguments.choices);
    let options = choices.options().stop_on(stop.clone());
    if arguments.for_a_sweep {
        std::thread::spawn(move || {
            _ = io::copy(&mut io::stdin(), &mut io::sink());
            stop.store(true, Ordering::Relaxed);
        });
    }
    follow(|observer| internal::resume(&arguments.folder, &choices.set, &options, observer))
}
