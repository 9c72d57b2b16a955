//! What the benchmarks share: running the program, and choosing back ends.

use std::error::Error;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use meniscus_engine::internal::{probe_gpu, probe_wgpu};
use meniscus_engine::{Backend, Options};

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub const REPEATS: usize = 3;

/// The program, with these arguments and overrides.
pub fn program(arguments: &[&str], overrides: &[impl AsRef<str>]) -> Command {
    let mut command =
        Command::new(env::var_os("MENISCUS_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_meniscus").into()));
    command.args(arguments).args(overrides.iter().flat_map(|set| ["--set", set.as_ref()]));
    command
}

/// Runs a command, and returns its wall time in seconds.
pub fn wall_time(command: &mut Command) -> Result<f64> {
    let started = Instant::now();
    let output = command.output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(started.elapsed().as_secs_f64())
}

/// Runs a scene in a scratch folder. Returns its summary, to which it adds the wall time as `wall`.
pub fn run(scene: &str, flags: &[&str], overrides: &[impl AsRef<str>]) -> Result<serde_json::Value> {
    let folder = tempfile::tempdir()?;
    let wall = wall_time(program(&["run", scene], overrides).args(flags).arg("--out").arg(folder.path()))?;
    let mut summary: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.path().join("summary.json"))?)?;
    summary["wall"] = wall.into();
    Ok(summary)
}

/// Runs the shell command in `PEER`, if there is one, and shows its last line.
pub fn show_peer(threads: usize) -> Result<()> {
    let Ok(peer) = env::var("PEER") else { return Ok(()) };
    let output = Command::new("sh").args(["-c", &peer]).env("THREADS", threads.to_string()).output()?;
    println!("peer: {}", String::from_utf8_lossy(&output.stdout).lines().last().unwrap_or("no output"));
    Ok(())
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn is_only(backend: &str) -> bool {
    env::args().any(|argument| argument == backend)
}

/// Whether no back end was named, or this one was.
pub fn is_wanted(backend: &str) -> bool {
    is_only(backend) || !["cpu", "cuda", "wgpu"].into_iter().any(is_only)
}

/// The name of the CUDA back end's GPU, unless there is none or only other back ends were asked for.
pub fn gpu_unless_skipped() -> Option<String> {
    is_wanted("cuda").then(probe_gpu)?.inspect_err(|cause| println!("cuda: skipped, because {cause}")).ok()
}

/// Each wanted back end that has a real GPU, with a name for the two.
#[allow(dead_code, reason = "some benchmarks have only molecules")]
pub fn gpu_backends() -> Vec<(Backend, String)> {
    let wgpu = match is_wanted("wgpu").then(|| probe_wgpu(&Options::default())) {
        Some(Ok((name, false))) => Some((Backend::Wgpu, format!("{name} through wgpu"))),
        Some(_) => {
            println!("wgpu: skipped, because there is no real GPU");
            None
        }
        None => None,
    };
    gpu_unless_skipped().map(|name| (Backend::Cuda, name)).into_iter().chain(wgpu).collect()
}
