//! `meniscus completions`, and the man pages that packages hold.

use std::path::Path;

use clap::Command;
use clap_complete::Shell;
use meniscus_engine::Error;
use meniscus_engine::internal::{BUILTINS, Raise};

use crate::Answer;

pub fn completions(program: Command, shell: Shell) -> Answer {
    // The command itself takes any name, so that it can suggest the nearest.
    let names = BUILTINS.map(|builtin| builtin.0);
    let mut program =
        program.mut_subcommand("scenes", |scenes| scenes.mut_arg("name", |name| name.value_parser(names)));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "meniscus", &mut script);
    Ok(String::from_utf8_lossy(&script).into())
}

pub fn write_pages(program: Command, folder: &Path) -> Answer {
    let written = clap_mangen::generate_to(program, folder);
    written
        .map(|()| String::new())
        .map_err(|error| Error::failure(format!("cannot write into {}: {error}", folder.display())))
}
