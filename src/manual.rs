//! `meniscus completions`, and the man pages that packages hold.

use std::path::Path;

use clap::Command;
use clap_complete::Shell;
use meniscus_engine::Error;
use meniscus_engine::internal::Raise;

use crate::Answer;

pub fn completions(mut program: Command, shell: Shell) -> Answer {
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
