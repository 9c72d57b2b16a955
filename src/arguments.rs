//! Arguments that several subcommands share.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use meniscus_engine::internal::{RunPlan, probe_gpu, probe_wgpu};
use meniscus_engine::{Backend, Error, ErrorKind, Options, Scene};
use meniscus_viewer::OpenTarget;

#[derive(Args)]
pub struct SceneArguments {
    /// A scene file, or the name of a built-in scene
    pub scene: PathBuf,
    #[command(flatten)]
    pub common: CommonArguments,
}

#[derive(Args, Default)]
pub struct CommonArguments {
    /// Set or add a scene key, as in stage.0.steps=50; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_assignment)]
    pub set: Vec<(String, String)>,
    /// Where to compute: on the CPU, on an NVIDIA GPU (cuda), on a GPU of any maker (wgpu), or whichever suits the scene (auto)
    #[arg(long, value_enum, default_value = "auto")]
    pub backend: BackendName,
    /// Number of CPU threads, for each rank if there are several [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

/// The arguments of `doctor`, `bench` and `validate`.
#[derive(Args)]
pub struct MachineArguments {
    /// The back end to test; auto tests all that are available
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
    Wgpu,
}

impl BackendName {
    /// Whether `doctor`, `bench` and `validate` are to test the back end `other`.
    pub fn covers(self, other: Self) -> bool {
        self == Self::Auto || self == other
    }

    /// The GPU back end to test, if any, with the name of its GPU. `auto` takes the one that it would take for a run.
    /// A missing GPU is an error only if its back end was named.
    pub fn gpu(self) -> Result<Option<(Backend, String)>, Error> {
        let cuda = || probe_gpu().map(|name| (Backend::Cuda, name));
        let wgpu = || probe_wgpu(&Options::default());
        let unavailable = |backend: &str, cause: String| {
            let message = format!("cannot use {backend}: {cause}\nhelp: `meniscus doctor` says what to do");
            Error::new(ErrorKind::BackendUnavailable, message)
        };
        Ok(match self {
            Self::Cpu => None,
            Self::Cuda => Some(cuda().map_err(|cause| unavailable("CUDA", cause))?),
            Self::Wgpu => Some((Backend::Wgpu, wgpu().map_err(|cause| unavailable("wgpu", cause))?.0)),
            Self::Auto => cuda()
                .or_else(|cause| match wgpu() {
                    Ok((name, false)) => Ok((Backend::Wgpu, name)),
                    _ => Err(cause),
                })
                .inspect_err(|cause| crate::print_stderr(format_args!("Skipping the GPU, because {cause}")))
                .ok(),
        })
    }
}

pub fn parse_assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, as in stage.0.steps=50")?;
    Ok((key.into(), value.into()))
}

impl SceneArguments {
    pub fn named(name: &str) -> Self {
        Self { scene: name.into(), common: CommonArguments::default() }
    }

    pub fn scene(&self) -> Result<Scene, Error> {
        self.common.open_target(&self.scene).scene()
    }
}

impl CommonArguments {
    pub fn open_target(&self, target: &Path) -> OpenTarget {
        OpenTarget { target: target.into(), overrides: self.set.clone(), options: self.options() }
    }

    pub fn options(&self) -> Options {
        Options::default().backend(self.backend()).threads(self.threads.unwrap_or(0).into())
    }

    /// The overrides, as they would be typed again.
    pub fn set_words(&self) -> impl Iterator<Item = String> {
        self.set.iter().map(|(key, value)| format!("--set={key}={value}"))
    }

    pub fn backend(&self) -> Backend {
        match self.backend {
            BackendName::Auto => Backend::Auto,
            BackendName::Cpu => Backend::Cpu,
            BackendName::Cuda => Backend::Cuda,
            BackendName::Wgpu => Backend::Wgpu,
        }
    }
}

/// For example, "cpu (2 threads), because no NVIDIA driver is installed".
pub fn describe_backend(RunPlan { backend, device, reason, ranks, .. }: &RunPlan) -> String {
    format!(
        "{} ({device}{}){}",
        backend.name(),
        if *ranks > 1 { format!(" on each of {ranks} ranks") } else { String::new() },
        reason.as_ref().map_or(String::new(), |reason| format!(", because {reason}"))
    )
}
