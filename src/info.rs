//! `meniscus info`.

use std::path::PathBuf;

use meniscus_engine::internal::describe;

use crate::Answer;

#[derive(clap::Args)]
pub struct Arguments {
    /// The file to describe
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn info(arguments: &Arguments) -> Answer {
    let facts = describe(&arguments.file)?;
    if arguments.json {
        return Ok(format!("{facts:#}\n"));
    }
    let line = |(name, value): (&String, &serde_json::Value)| {
        let shown = match value {
            serde_json::Value::Null => "none".into(),
            serde_json::Value::String(text) => text.clone(),
            other => other.to_string().replace(',', ", "),
        };
        format!("{:16}{shown}\n", name.replace('_', " "))
    };
    Ok(facts.as_object().into_iter().flatten().map(line).collect())
}
