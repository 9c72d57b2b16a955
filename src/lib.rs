//! The `meniscus` command line, which the program and the Python package both call. Only this crate prints and
//! exits. Each subcommand has its own file.
//!
//! This crate is internal: any release may change it.

mod arguments;
mod bench;
mod check;
mod doctor;
mod energy;
mod info;
mod manual;
mod progress;
mod ranks;
mod render;
mod resume;
mod run;
mod run_display;
mod scenes;
mod signals;
mod slurm;
mod slurm_run;
mod sweep;
mod validate;
mod view;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{CommandFactory, Parser, Subcommand};

pub use self::sweep::schedule::{Shard, SweepEnding, SweepEvent, SweepJob};

/// Molecular dynamics and SPH on GPUs and CPUs. With no command, opens an interactive pool of water.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Option<CliCommand>,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Run a scene interactively in a window, or play back a run
    View(view::Arguments),
    /// Run a scene, and write its results to a folder
    Run(run::Arguments),
    /// Resume a stopped run, or extend a complete one
    Resume(resume::Arguments),
    /// Run the unfinished points of a scene's [sweep], and gather the results in a table and a report
    Sweep(sweep::Arguments),
    /// Render a scene or a run to an image or a movie; needs no display
    Render(render::Arguments),
    /// Check a scene for errors, and show its particle count and memory use, without running it
    Check(check::Arguments),
    /// Print the potential energy of a molecular scene's starting state, term by term
    Energy(energy::Arguments),
    /// Describe a structure, trajectory or mesh file
    Info(info::Arguments),
    /// List the built-in scenes, or print one to start from
    Scenes(scenes::Arguments),
    /// Print the JSON Schema of scene files, for completion in an editor
    Schema,
    /// Check this machine's CPU, GPUs and graphics, and say how to fix what is missing
    Doctor(arguments::MachineArguments),
    /// Benchmark the MD and SPH solvers at several sizes, on each back end
    Bench(bench::Arguments),
    /// Check the physics on this machine, against analytical and published results
    Validate(validate::Arguments),
    /// Print a completion script for a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    #[command(hide = true)]
    Man { folder: std::path::PathBuf },
}

/// A subcommand's text for standard output, or its error.
type CommandResult = Result<String, meniscus_engine::Error>;

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that has been closed.
fn print_stderr(line: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// The words that start this program again, unless the caller has given them.
fn program_words(given: Option<Vec<OsString>>) -> Result<Vec<OsString>, meniscus_engine::Error> {
    let unknown =
        |error| meniscus_engine::Error::failure(format!("cannot find this program's file: {error}"));
    given.map_or_else(|| std::env::current_exe().map(|path| vec![path.into()]).map_err(unknown), Ok)
}

/// Mesa asks the desktop session which adapter to prefer, and prints an error if there is no session.
fn silence_mesa() {
    if ["XDG_RUNTIME_DIR", "DISPLAY", "WAYLAND_DISPLAY"].iter().all(|name| std::env::var_os(name).is_none()) {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

/// Runs a command line, and returns its exit status. It must be called before any other thread starts. `program`
/// has the words that start the command again, for a sweep's runs and for Slurm; by default that is this executable.
pub fn run_command(arguments: impl IntoIterator<Item = OsString>, program: Option<Vec<OsString>>) -> u8 {
    silence_mesa();
    let parsed = Cli::try_parse_from(arguments).inspect_err(|error| {
        if error.use_stderr() {
            ranks::leave_error_to_first_rank();
        }
    });
    let result = match parsed.unwrap_or_else(|error| error.exit()).command {
        None => view::default(),
        Some(CliCommand::View(arguments)) => view::view(&arguments),
        Some(CliCommand::Run(arguments)) => run::run(&arguments, program),
        Some(CliCommand::Resume(arguments)) => resume::resume(&arguments, program),
        Some(CliCommand::Sweep(arguments)) => sweep::sweep(&arguments, program),
        Some(CliCommand::Schema) => Ok(format!("{:#}\n", meniscus_engine::internal::schema())),
        Some(CliCommand::Render(arguments)) => render::render(&arguments),
        Some(CliCommand::Check(arguments)) => check::check(&arguments),
        Some(CliCommand::Energy(arguments)) => energy::energy(&arguments),
        Some(CliCommand::Info(arguments)) => info::info(&arguments),
        Some(CliCommand::Scenes(arguments)) => scenes::scenes(&arguments),
        Some(CliCommand::Doctor(arguments)) => doctor::doctor(&arguments),
        Some(CliCommand::Bench(arguments)) => bench::bench(&arguments),
        Some(CliCommand::Validate(arguments)) => validate::validate(&arguments),
        Some(CliCommand::Completions { shell }) => manual::completions(Cli::command(), shell),
        Some(CliCommand::Man { folder }) => manual::write_pages(Cli::command(), &folder),
    };
    match result.map(|text| io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())) {
        Ok(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => {
            print_stderr(format_args!("error: cannot write to standard output: {error}"));
            1
        }
        Ok(_) => 0,
        Err(error) => {
            print_stderr(format_args!("error: {error}"));
            if error.is_bad_input() { 2 } else { 1 }
        }
    }
}
