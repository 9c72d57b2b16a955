//! `meniscus run`: runs a scene into an output folder.

use std::path::PathBuf;

use meniscus_runner::Destination;

use crate::arguments::SceneArguments;
use crate::run_display::show_run;
use crate::{CommandResult, signals};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scene: SceneArguments,
    /// The folder for the results [default: a new one under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the run that is already in the folder; other files are never touched
    #[arg(long)]
    force: bool,
    /// Show how much of each step's time goes to forces, neighbor lists and so on
    #[arg(long)]
    profile: bool,
}

impl Arguments {
    pub fn named(name: &str) -> Self {
        Self { scene: SceneArguments::named(name), out: None, force: false, profile: false }
    }
}

pub fn run(arguments: &Arguments) -> CommandResult {
    let destination = Destination { folder: arguments.out.clone(), force: arguments.force };
    let options = arguments.scene.common.options().profile(arguments.profile).stop_on(signals::stop_flag());
    show_run(|observer| meniscus_runner::run(&arguments.scene.scene()?, &options, &destination, observer))
}
