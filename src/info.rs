//! `meniscus info`: describes a structure, trajectory or mesh file.

use std::path::PathBuf;

use meniscus_engine::internal::describe;

use crate::CommandResult;

#[derive(clap::Args)]
pub struct Arguments {
    /// The file to describe
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn info(arguments: &Arguments) -> CommandResult {
    let description = describe(&arguments.file)?;
    if arguments.json {
        return Ok(format!("{description:#}\n"));
    }
    let line = |(name, value): (&String, &serde_json::Value)| {
        let shown = match value {
            serde_json::Value::Null => "none".into(),
            serde_json::Value::String(text) => text.clone(),
            other => other.to_string().replace(',', ", "),
        };
        format!("{:16}{shown}\n", name.replace('_', " "))
    };
    Ok(description.as_object().into_iter().flatten().map(line).collect())
}
