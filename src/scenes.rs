//! `meniscus scenes`: lists the built-in scenes, or prints one.

use meniscus_engine::Scene;
use meniscus_engine::internal::{BUILTINS, builtin_title};

use crate::CommandResult;

#[derive(clap::Args)]
pub struct Arguments {
    /// The scene to print
    name: Option<String>,
}

pub fn scenes(arguments: &Arguments) -> CommandResult {
    if let Some(name) = &arguments.name {
        return Ok(Scene::builtin(name)?.to_string());
    }
    Ok(BUILTINS.iter().map(|(name, text)| format!("{name:23}{}\n", builtin_title(text))).collect())
}
