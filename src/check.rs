//! `meniscus check`: checks a scene and estimates its size, without running it.

use meniscus_engine::Backend;
use meniscus_engine::internal::{bytes, counted, grouped};
use meniscus_runner::Sweep;

use crate::arguments::{SceneArguments, describe_backend};
use crate::{CommandResult, print_stderr};

pub fn check(arguments: &SceneArguments) -> CommandResult {
    let _waiting = crate::progress::announce_slow_setup();
    let mut scene = arguments.scene()?;
    let mut runs = String::new();
    if let Some(sweep) = Sweep::plan(&scene)? {
        runs = format!("sweep      {}, of which the first has:\n", counted(sweep.points.len() as u64, "run"));
        sweep.check_new_runs(&sweep.points)?;
        scene = sweep.scene(&sweep.points[0])?;
    }
    let plan = meniscus_runner::check(&scene, &arguments.common.options())?;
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
        "{verdict}\n{runs}particles  {particles}\nsteps      {}{}\nmemory     {memory}\nback end   {}\n{}",
        if plan.is_fluid { "about " } else { "" },
        grouped(plan.steps),
        describe_backend(&plan),
        plan.method.as_ref().map_or(String::new(), |method| format!("method     {method}\n"))
    ))
}
