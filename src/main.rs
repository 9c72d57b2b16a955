//! The `meniscus` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    meniscus::run_command(std::env::args_os(), None).into()
}
