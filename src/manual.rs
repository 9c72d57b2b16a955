//! `meniscus completions`, and the man pages for packages.

use std::path::Path;

use clap::Command;
use clap_complete::Shell;
use meniscus_engine::Error;
use meniscus_engine::internal::BUILTINS;

use crate::CommandResult;

pub fn completions(program: Command, shell: Shell) -> CommandResult {
    // Only the completions list the names. `scenes` itself accepts any name, to suggest the nearest one.
    let names = BUILTINS.map(|builtin| builtin.0);
    let mut program =
        program.mut_subcommand("scenes", |scenes| scenes.mut_arg("name", |name| name.value_parser(names)));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "meniscus", &mut script);
    Ok(String::from_utf8_lossy(&script).into())
}

pub fn write_pages(program: Command, folder: &Path) -> CommandResult {
    let written = clap_mangen::generate_to(program, folder);
    written.map(|()| String::new()).map_err(|error| Error::cannot_write(folder, error))
}
