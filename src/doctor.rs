//! `meniscus doctor`: reports on the CPU, the GPUs, graphics, the display, ffmpeg and MPI.

use std::process::Command;

use meniscus_engine::internal::{
    Diagnostic, auto_thresholds, bytes, counted, examine_cpu, examine_gpus, examine_wgpu, find_mpi_library,
    grouped,
};
use meniscus_engine::{Error, ErrorKind};
use meniscus_viewer::{Desktop, probe_adapter};
use serde_json::{Value, json};

use crate::CommandResult;
use crate::arguments::{BackendName, MachineArguments};

pub fn doctor(arguments: &MachineArguments) -> CommandResult {
    let mut report = json!({ "version": env!("CARGO_PKG_VERSION"), "cpu": examine_cpu() });
    let asked = arguments.backend;
    let cuda = asked.covers(BackendName::Cuda).then(examine_gpus);
    let wgpu = asked.covers(BackendName::Wgpu).then(|| examine_wgpu(asked == BackendName::Wgpu));
    for (name, found) in [("CUDA", &cuda), ("wgpu", &wgpu)] {
        if let (Some(Err(Diagnostic { message, help, .. })), false) = (found, asked == BackendName::Auto) {
            return Err(Error::new(
                ErrorKind::BackendUnavailable,
                format!("cannot use {name}: {message}\nhelp: {help}"),
            ));
        }
    }
    let gpus = [cuda.map(|found| ("cuda", found)), wgpu.map(|found| ("wgpu", found))];
    let mpi =
        find_mpi_library().map(|(library, interface)| json!({ "library": library, "interface": interface }));
    let others = [("graphics", graphics()), ("display", display()), ("ffmpeg", ffmpeg()), ("mpi", mpi)];
    for (name, found) in gpus.into_iter().flatten().chain(others) {
        report[name] = found
            .unwrap_or_else(|Diagnostic { message, help, .. }| json!({ "missing": message, "help": help }));
    }
    report["auto_takes_a_card_from"] = auto_thresholds();
    Ok(if arguments.json { format!("{report:#}\n") } else { describe(&report) })
}

fn graphics() -> Result<Value, Diagnostic> {
    let (adapter, is_software) = probe_adapter().map_err(|error| {
        let error = error.to_string();
        let (cause, remedy) = error.split_once("\nhelp: ").unwrap_or((&error, "update the graphics driver"));
        Diagnostic::new(cause, remedy)
    })?;
    let mut report = json!({ "adapter": adapter, "software": is_software });
    if is_software {
        report["help"] =
            json!("rendering is in software, which is slow; if there is a GPU, install its Vulkan driver");
    }
    Ok(report)
}

fn display() -> Result<Value, Diagnostic> {
    Desktop::connect().map(|_| json!({})).ok_or_else(|| {
        Diagnostic::new(
            "there is no display",
            "only `meniscus view` needs a display; `meniscus render` makes images and movies without one",
        )
    })
}

fn ffmpeg() -> Result<Value, Diagnostic> {
    let output =
        Command::new("ffmpeg").arg("-version").output().ok().filter(|output| output.status.success());
    let version =
        output.and_then(|output| Some(String::from_utf8_lossy(&output.stdout).split(' ').nth(2)?.to_owned()));
    version.map(|version| json!({ "version": version })).ok_or_else(|| {
        Diagnostic::new("it is not on the PATH", "install it to render MP4; PNG and GIF work without it")
    })
}

fn describe(report: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or("unknown").to_owned();
    let size = |value: &Value| value.as_f64().map_or("an unknown amount".into(), bytes);
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let section = |(name, part): (&String, &Value)| {
        let mut lines = match name.as_str() {
            _ if part["missing"].is_string() => vec![format!("missing: {}", text(&part["missing"]))],
            "version" => vec![text(part)],
            "cpu" => vec![
                format!(
                    "{}, {}, {}-bit vectors",
                    text(&part["name"]),
                    counted(count(&part["threads"]), "thread"),
                    part["vector_bits"]
                ),
                format!("{} of memory is free", size(&part["free_bytes"])),
            ],
            "cuda" => {
                let gpus = part["cards"].as_array().into_iter().flatten().enumerate();
                let [to, from, on] = ["to_card", "from_card", "on_card"]
                    .map(|direction| size(&part["bytes_per_second"][direction]));
                let driver = part["driver"]
                    .as_str()
                    .map_or("the driver".into(), |release| format!("driver {release}"));
                gpus.map(|(index, gpu)| {
                    format!("GPU {index}: {}, {}", text(&gpu["name"]), size(&gpu["memory_bytes"]))
                })
                .chain([
                    format!("{driver} supports CUDA {}", text(&part["cuda_version"])),
                    format!("runs use GPU 0, which works and has {} free", size(&part["free_bytes"])),
                    format!("bandwidth: {to}/s from the host, {from}/s to the host, {on}/s on the GPU"),
                ])
                .collect()
            }
            "wgpu" => vec![
                format!(
                    "{} works, through {} ({})",
                    text(&part["adapter"]),
                    text(&part["api"]),
                    text(&part["driver"])
                ),
                format!(
                    "its largest buffer, which holds the neighbor lists, is {}",
                    size(&part["largest_buffer_bytes"])
                ),
            ],
            "graphics" => vec![text(&part["adapter"])],
            "display" => vec!["a window can be opened".into()],
            "ffmpeg" => vec![text(&part["version"])],
            "mpi" => vec![format!(
                "{}, with the interface of {}",
                text(&part["library"]),
                text(&part["interface"])
            )],
            _ => {
                let [atoms, steps, fluid, wgpu] =
                    ["atoms", "atom_steps", "fluid_particles", "particles_with_wgpu"]
                        .map(|key| grouped(count(&part[key])));
                vec![
                    format!(
                        "uses a GPU from {atoms} atoms and {steps} atom-steps up, or from {fluid} fluid particles up"
                    ),
                    format!("without CUDA, it needs {wgpu} particles too"),
                ]
            }
        };
        lines.extend(part["help"].as_str().map(|help| format!("help: {help}")));
        format!("{:10}{}\n", name.split('_').next().unwrap_or(name), lines.join("\n          "))
    };
    report.as_object().into_iter().flatten().map(section).collect()
}
