//! `meniscus run`: runs a scene into an output folder.

use std::ffi::OsString;
use std::path::PathBuf;

use meniscus_runner::Destination;

use crate::arguments::SceneArguments;
use crate::run_display::show_run;
use crate::slurm_run::{SlurmArgument, SlurmRun};
use crate::{CommandResult, program_words, signals, slurm};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scene: SceneArguments,
    /// The folder for the results [default: a new one under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the run that is already in the folder; other files are never touched
    #[arg(long, conflicts_with = "slurm")]
    force: bool,
    /// Show how much of each step's time goes to forces, neighbor lists and so on
    #[arg(long)]
    profile: bool,
    #[command(flatten)]
    slurm: SlurmArgument,
}

impl Arguments {
    pub fn named(name: &str) -> Self {
        Self {
            scene: SceneArguments::named(name),
            out: None,
            force: false,
            profile: false,
            slurm: SlurmArgument::default(),
        }
    }

    fn slurm_script(&self, ranks: u32, program: &[OsString]) -> CommandResult {
        let common = &self.scene.common;
        let mut run = vec!["run".into(), slurm::scene_word(&self.scene, &slurm::working_directory()?)];
        run.extend(
            common.set_words().chain(self.profile.then(|| "--profile".into())).chain(["--out".into()]),
        );
        let (scene, folder) = (&self.scene.scene()?, self.out.as_deref());
        SlurmRun { program, scene, common, ranks, folder, run: Some(run) }.script()
    }
}

pub fn run(arguments: &Arguments, program: Option<Vec<OsString>>) -> CommandResult {
    if let Some(ranks) = arguments.slurm.ranks {
        return arguments.slurm_script(ranks, &program_words(program)?);
    }
    let destination = Destination { folder: arguments.out.clone(), force: arguments.force };
    let options = arguments.scene.common.options().profile(arguments.profile).stop_on(signals::stop_flag());
    show_run(options, true, |options, observer| {
        meniscus_runner::run(&arguments.scene.scene()?, options, &destination, observer)
    })
}
