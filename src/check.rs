//! `meniscus check`: checks a scene and estimates its size, without running it.

use meniscus_engine::Backend;
use meniscus_engine::internal::{bytes, counted, grouped};
use meniscus_runner::Sweep;

use crate::arguments::{SceneArguments, describe_backend};
use crate::{CommandResult, print_stderr};

pub fn check(arguments: &SceneArguments) -> CommandResult {
    let _waiting = crate::progress::announce_slow_setup();
    let (mut scene, mut runs) = (arguments.scene()?, String::new());
    if let Some(sweep) = Sweep::plan(&scene)? {
        runs = format!("sweep      {}, of which the first has:\n", counted(sweep.points.len() as u64, "run"));
        sweep.check_new_runs(&sweep.points)?;
        scene = sweep.scene(&sweep.points[0])?;
    }
    let forecast = meniscus_runner::check(&scene, &arguments.common.options())?;
    forecast.warnings.iter().for_each(|warning| print_stderr(format_args!("warning: {warning}")));
    let (host, gpu) = (bytes(forecast.host_bytes), bytes(forecast.gpu_bytes));
    let memory = match forecast.backend {
        Backend::Cuda => format!("about {gpu} on the card, and {host} beside it"),
        _ => format!("about {host} (on a card, {gpu})"),
    };
    Ok(format!(
        "The scene has no mistakes.\n{runs}particles  {}\nsteps      {}{}\nmemory     {memory}\nback end   {}\n{}",
        grouped(forecast.particles),
        if forecast.is_fluid { "about " } else { "" },
        grouped(forecast.steps),
        describe_backend(&forecast),
        forecast.method.as_ref().map_or(String::new(), |method| format!("method     {method}\n"))
    ))
}
