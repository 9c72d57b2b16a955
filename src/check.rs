//! `meniscus check`: checks a scene and estimates its size, without running it.

use meniscus_engine::internal::{Launcher, RunPlan, bytes, counted, grouped};
use meniscus_engine::{Backend, ErrorKind};
use meniscus_runner::Sweep;

use crate::arguments::{SceneArguments, describe_backend};
use crate::{CommandResult, print_stderr};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scene: SceneArguments,
    /// Say how many GPUs with so many gigabytes each the scene needs; it need not fit this machine
    #[arg(long, value_name = "GB", value_parser = parse_gigabytes)]
    gpu_memory: Option<f64>,
}

fn parse_gigabytes(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches(['G', 'g', 'B', 'b', ' ']).parse().ok();
    number
        .filter(|gigabytes| (1.0..=1e4).contains(gigabytes))
        .ok_or("give a number of gigabytes from 1 to 10,000, such as 80")
}

/// How many GPUs with so many `gigabytes` hold the run, and what each rank then needs.
fn describe_gpus(plan: &RunPlan, gigabytes: f64) -> String {
    let each = bytes(1e9 * gigabytes);
    match (plan.estimate.gpus_needed(1e9 * gigabytes), &plan.needs_single_rank) {
        (Some(1), _) => format!("one of {each} is enough"),
        (_, Some(refusal)) => format!("one of {each} is too small, and {}", refusal.message),
        (None, _) => format!("no number of {each} each is enough"),
        (Some(count), _) => {
            let own = plan.estimate.for_each_rank(count);
            format!(
                "{count} of {each}, with about {} on each and {} on the host for each rank",
                bytes(own.gpu_bytes),
                bytes(own.host_bytes(true))
            )
        }
    }
}

pub fn check(Arguments { scene: arguments, gpu_memory }: &Arguments) -> CommandResult {
    let _waiting = crate::progress::announce_slow_setup();
    let mut scene = arguments.scene()?;
    let mut runs = String::new();
    if let Some(sweep) = Sweep::plan(&scene)? {
        runs = format!("sweep      {}, of which the first has:\n", counted(sweep.points.len() as u64, "run"));
        sweep.check_new_runs(&sweep.points)?;
        scene = sweep.scene(&sweep.points[0])?;
    }
    let plan = match meniscus_runner::check(&scene, &arguments.common.options()) {
        Err(error) if error.kind() == ErrorKind::TooLarge && gpu_memory.is_some() => {
            let (plan, _) = meniscus_runner::estimate(&scene)?;
            let gpus = gpu_memory.map(|gigabytes| describe_gpus(&plan, gigabytes)).unwrap_or_default();
            return Ok(format!(
                "No errors were found. The scene is too large for this machine, so a run may still find errors in its particles.\n\
                 {runs}particles  about {}\nGPUs       {gpus}\n",
                grouped(plan.particles)
            ));
        }
        plan => plan?,
    };
    let gpus = gpu_memory
        .map(|gigabytes| format!("GPUs       {}\n", describe_gpus(&plan, gigabytes)))
        .unwrap_or_default();
    if let Some(refusal) = plan.needs_single_rank.clone().filter(|_| Launcher::detect().is_some()) {
        crate::ranks::leave_error_to_first_rank();
        return Err(scene.error_from(&[refusal]));
    }
    plan.warnings.iter().for_each(|warning| print_stderr(format_args!("warning: {warning}")));
    let (host, gpu) = (bytes(plan.host_bytes), bytes(plan.gpu_bytes));
    let memory = match plan.backend {
        Backend::Cuda => format!("about {gpu} on the GPU and {host} on the host"),
        Backend::Wgpu => format!("about {host} on the host, and over {gpu} on the GPU"),
        _ => format!("about {host} ({gpu} if run on a GPU)"),
    };
    let (verdict, about) = match plan.is_placed {
        true => ("The scene has no errors.", ""),
        false => (
            "No errors were found. The atoms are too many to place now, so a run may still find errors in their positions or groups.",
            "about ",
        ),
    };
    let particles = format!("{about}{}", grouped(plan.particles));
    Ok(format!(
        "{verdict}\n{runs}particles  {particles}\nsteps      {}{}\nmemory     {memory}\n{gpus}back end   {}\n{}",
        if plan.is_fluid { "about " } else { "" },
        grouped(plan.steps),
        describe_backend(&plan),
        plan.method.as_ref().map_or(String::new(), |method| format!("method     {method}\n"))
    ))
}
