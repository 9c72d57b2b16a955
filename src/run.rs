//! `meniscus run`: runs a scene into an output folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use meniscus_engine::Backend;
use meniscus_engine::internal::RUNS_FOLDER;
use meniscus_runner::Destination;

use crate::arguments::SceneArguments;
use crate::run_display::show_run;
use crate::slurm::{self, SlurmRun};
use crate::{CommandResult, program_words, signals};

/// The cores that a Slurm script asks for with each GPU, for the set-up and the output.
const THREADS_PER_GPU: u16 = 4;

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
    /// Print a Slurm script that runs the scene on this many ranks, each with a GPU unless the back end is cpu, and run nothing
    #[arg(long, value_name = "RANKS", conflicts_with = "force", value_parser = clap::value_parser!(u32).range(1..=1 << 16))]
    slurm: Option<u32>,
}

impl Arguments {
    pub fn named(name: &str) -> Self {
        Self { scene: SceneArguments::named(name), out: None, force: false, profile: false, slurm: None }
    }

    fn slurm_script(&self, ranks: usize, program: &[OsString]) -> CommandResult {
        let (scene, common) = (self.scene.scene()?, &self.scene.common);
        let plan = meniscus_runner::estimate(&scene)?;
        if let Some(refusal) = plan.needs_single_rank.filter(|_| ranks > 1) {
            return Err(scene.error_from(&[refusal]));
        }
        let directory = slurm::working_directory()?;
        let folder = directory.join(
            self.out
                .clone()
                .unwrap_or_else(|| Path::new(RUNS_FOLDER).join(format!("{}-slurm", scene.name()))),
        );
        let wants_gpus = common.backend() != Backend::Cpu;
        let command = |words: &[&str]| {
            let backend = ["--backend", if wants_gpus { "cuda" } else { "cpu" }];
            let words = words.iter().chain(&backend).map(|&word| word.into());
            slurm::words(program).into_iter().chain(words).collect::<Vec<_>>()
        };
        let mut run =
            command(&["run", &slurm::scene_word(&self.scene, &directory), "--out", &slurm::word(&folder)]);
        run.extend(common.set_words().chain(self.profile.then(|| "--profile".into())));
        let job = SlurmRun {
            resume: command(&["resume", &slurm::word(&folder)]),
            threads: common.threads.unwrap_or(if wants_gpus { THREADS_PER_GPU } else { 1 }),
            rank_bytes: plan.estimate.for_each_rank(ranks).host_bytes(wants_gpus),
            directory,
            folder,
            run,
            ranks,
            wants_gpus,
        };
        Ok(job.script())
    }
}

pub fn run(arguments: &Arguments, program: Option<Vec<OsString>>) -> CommandResult {
    if let Some(ranks) = arguments.slurm {
        return arguments.slurm_script(ranks as usize, &program_words(program)?);
    }
    let destination = Destination { folder: arguments.out.clone(), force: arguments.force };
    let options = arguments.scene.common.options().profile(arguments.profile).stop_on(signals::stop_flag());
    show_run(options, true, |options, observer| {
        meniscus_runner::run(&arguments.scene.scene()?, options, &destination, observer)
    })
}
