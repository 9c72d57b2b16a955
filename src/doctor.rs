//! `meniscus doctor`.

use std::process::Command;

use meniscus_engine::Error;
use meniscus_engine::internal::{
    Lack, Raise, auto_thresholds, bytes, counted, examine_cards, examine_cpu, grouped,
};
use meniscus_viewer::{Desktop, probe_adapter};
use serde_json::{Value, json};

use crate::Answer;
use crate::arguments::{BackendName, Examination};

pub fn doctor(arguments: &Examination) -> Answer {
    let mut facts = json!({ "version": env!("CARGO_PKG_VERSION"), "cpu": examine_cpu() });
    let cards = (arguments.backend != BackendName::Cpu).then(examine_cards);
    if let (Some(Err(Lack { cause, remedy })), BackendName::Cuda) = (&cards, arguments.backend) {
        return Err(Error::input(format!("cannot use CUDA: {cause}\nhelp: {remedy}")));
    }
    let others = [("graphics", graphics()), ("display", display()), ("ffmpeg", ffmpeg())];
    for (name, found) in cards.map(|cards| ("cuda", cards)).into_iter().chain(others) {
        facts[name] =
            found.unwrap_or_else(|Lack { cause, remedy }| json!({ "missing": cause, "help": remedy }));
    }
    facts["auto_takes_a_card_from"] = auto_thresholds();
    Ok(if arguments.json { format!("{facts:#}\n") } else { describe(&facts) })
}

fn graphics() -> Result<Value, Lack> {
    let (adapter, is_software) = probe_adapter().map_err(|error| {
        let error = error.to_string();
        let (cause, remedy) = error.split_once("\nhelp: ").unwrap_or((&error, "update the graphics driver"));
        Lack { cause: cause.into(), remedy: remedy.into() }
    })?;
    let mut facts = json!({ "adapter": adapter, "software": is_software });
    if is_software {
        facts["help"] =
            json!("this draws on the CPU, slowly; if there is a graphics card, install its Vulkan driver");
    }
    Ok(facts)
}

fn display() -> Result<Value, Lack> {
    Desktop::connect().map(|_| json!({})).ok_or_else(|| Lack {
        cause: "there is none to open a window on".into(),
        remedy: "only `meniscus view` needs one; `meniscus render` makes pictures and movies without".into(),
    })
}

fn ffmpeg() -> Result<Value, Lack> {
    let output =
        Command::new("ffmpeg").arg("-version").output().ok().filter(|output| output.status.success());
    let version =
        output.and_then(|output| Some(String::from_utf8_lossy(&output.stdout).split(' ').nth(2)?.to_owned()));
    version.map(|version| json!({ "version": version })).ok_or_else(|| Lack {
        cause: "it is not on the PATH".into(),
        remedy: "install it to render MP4; PNG and GIF need nothing".into(),
    })
}

fn describe(facts: &Value) -> String {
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
                let cards = part["cards"].as_array().into_iter().flatten().enumerate();
                let [to, from, on] =
                    ["to_card", "from_card", "on_card"].map(|way| size(&part["bytes_per_second"][way]));
                let driver = part["driver"]
                    .as_str()
                    .map_or("the driver".into(), |release| format!("driver {release}"));
                cards
                    .map(|(index, card)| {
                        format!("card {index}: {}, {}", text(&card["name"]), size(&card["memory_bytes"]))
                    })
                    .chain([
                        format!("{driver} supports CUDA {}", text(&part["cuda_version"])),
                        format!("runs use card 0, which works and has {} free", size(&part["free_bytes"])),
                        format!("it copies {to}/s from the host, {from}/s to it, and {on}/s within itself"),
                    ])
                    .collect()
            }
            "graphics" => vec![text(&part["adapter"])],
            "display" => vec!["a window can be opened".into()],
            "ffmpeg" => vec![text(&part["version"])],
            _ => {
                let [atoms, steps, fluid] =
                    ["atoms", "atom_steps", "fluid_particles"].map(|key| grouped(count(&part[key])));
                vec![format!(
                    "takes a card from {atoms} atoms and {steps} atom-steps, or from {fluid} fluid particles"
                )]
            }
        };
        lines.extend(part["help"].as_str().map(|help| format!("help: {help}")));
        format!("{:10}{}\n", name.split('_').next().unwrap_or(name), lines.join("\n          "))
    };
    facts.as_object().into_iter().flatten().map(section).collect()
}
