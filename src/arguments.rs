//! The arguments that every subcommand with a scene takes.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use meniscus_engine::internal::{Forecast, Raise, probe_card};
use meniscus_engine::{Backend, Error, Options, Scene};
use meniscus_viewer::Opening;

#[derive(Args)]
pub struct SceneArguments {
    /// A scene file, or the name of a built-in scene
    pub scene: PathBuf,
    #[command(flatten)]
    pub choices: Choices,
}

#[derive(Args, Default)]
pub struct Choices {
    /// Change or add a key of the scene, as in stage.0.steps=50; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// What computes the forces
    #[arg(long, value_enum, default_value = "auto")]
    pub backend: BackendName,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

/// Of the commands that examine the machine.
#[derive(Args)]
pub struct Examination {
    /// The back end to examine; auto takes all that there are
    #[arg(long, value_enum, default_value = "auto")]
    pub backend: BackendName,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum BackendName {
    #[default]
    Auto,
    Cpu,
    Cuda,
}

impl BackendName {
    /// The name of the card to examine. That there is none is an error only if one was asked for.
    pub fn card(self) -> Result<Option<String>, Error> {
        match (self != Self::Cpu).then(probe_card).transpose() {
            Err(cause) if self == Self::Cuda => Err(Error::input(format!(
                "cannot use CUDA: {cause}\nhelp: `meniscus doctor` says what to do"
            ))),
            found => Ok(found
                .inspect_err(|cause| crate::tell(format_args!("CUDA is left out, because {cause}")))
                .ok()
                .flatten()),
        }
    }
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, as in stage.0.steps=50")?;
    Ok((key.into(), value.into()))
}

impl SceneArguments {
    pub fn named(name: &str) -> Self {
        Self { scene: name.into(), choices: Choices::default() }
    }

    pub fn scene(&self) -> Result<Scene, Error> {
        self.choices.opening(&self.scene).scene()
    }
}

impl Choices {
    pub fn opening(&self, target: &Path) -> Opening {
        Opening { target: target.into(), overrides: self.set.clone(), options: self.options() }
    }

    pub fn options(&self) -> Options {
        Options::default().backend(self.backend()).threads(self.threads.unwrap_or(0).into())
    }

    pub fn backend(&self) -> Backend {
        match self.backend {
            BackendName::Auto => Backend::Auto,
            BackendName::Cpu => Backend::Cpu,
            BackendName::Cuda => Backend::Cuda,
        }
    }
}

/// "cpu (2 threads), because no NVIDIA driver is installed".
pub fn describe_backend(Forecast { backend, device, reason, .. }: &Forecast) -> String {
    format!(
        "{} ({device}){}",
        backend.name(),
        reason.as_ref().map_or(String::new(), |reason| format!(", because {reason}"))
    )
}
