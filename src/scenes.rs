//! `meniscus scenes`: lists the built-in scenes, or prints one.

use meniscus_engine::Scene;
use meniscus_engine::internal::BUILTINS;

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
    let title = |text: &'static str| {
        text.lines().find_map(|line| line.strip_prefix("title = ")).unwrap_or("").trim_matches('"')
    };
    Ok(BUILTINS.iter().map(|(name, text)| format!("{name:23}{}\n", title(text))).collect())
}
