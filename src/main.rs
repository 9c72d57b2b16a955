//! The `meniscus` program. It alone prints and exits; each subcommand has a file.

mod arguments;
mod bench;
mod check;
mod doctor;
mod follow;
mod info;
mod manual;
mod progress;
mod render;
mod resume;
mod run;
mod scenes;
mod signals;
mod slurm;
mod sweep;
mod validate;
mod view;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Particle simulation on CUDA and on the CPU. With no command, it opens a pool of water to play with.
#[derive(Parser)]
#[command(version)]
struct Program {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Watch and handle a scene in a window, or play back a run
    View(view::Arguments),
    /// Run a scene, and write its results to a folder
    Run(run::Arguments),
    /// Go on with a run that was stopped, or lengthen one that is complete
    Resume(resume::Arguments),
    /// Run what is not yet done of a scene's [sweep], and gather a table and a report
    Sweep(sweep::Arguments),
    /// Draw a scene or a run as a picture or a movie, with no display
    Render(render::Arguments),
    /// Show a scene's mistakes, its particle count and the memory it needs, without running it
    Check(arguments::SceneArguments),
    /// Describe a structure, a trajectory or a mesh
    Info(info::Arguments),
    /// List the built-in scenes, or print one to start from
    Scenes(scenes::Arguments),
    /// Print the JSON Schema of scenes, for completion in an editor
    Schema,
    /// Show what this machine offers, and what to do about whatever it lacks
    Doctor(arguments::Examination),
    /// Time both solvers across sizes, on each back end
    Bench(bench::Arguments),
    /// Check the physics on this machine, against closed forms and published figures
    Validate(validate::Arguments),
    /// Print the completions for a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    #[command(hide = true)]
    Man { folder: std::path::PathBuf },
}

/// What a subcommand has for standard output, or why it has nothing.
type Answer = Result<String, meniscus_engine::Error>;

/// Writes a line to standard error. If nobody is listening, that is no reason to stop a run.
fn tell(line: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Mesa asks the desktop which adapter to prefer, and prints an error if there is none to ask.
fn quieten_mesa() {
    if ["XDG_RUNTIME_DIR", "DISPLAY", "WAYLAND_DISPLAY"].iter().all(|name| std::env::var_os(name).is_none()) {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

fn main() -> ExitCode {
    quieten_mesa();
    let answer = match Program::parse().command {
        None => view::default(),
        Some(Command::View(arguments)) => view::view(&arguments),
        Some(Command::Run(arguments)) => run::run(&arguments),
        Some(Command::Resume(arguments)) => resume::resume(&arguments),
        Some(Command::Sweep(arguments)) => sweep::sweep(&arguments),
        Some(Command::Schema) => Ok(format!("{:#}\n", meniscus_engine::internal::schema())),
        Some(Command::Render(arguments)) => render::render(&arguments),
        Some(Command::Check(arguments)) => check::check(&arguments),
        Some(Command::Info(arguments)) => info::info(&arguments),
        Some(Command::Scenes(arguments)) => scenes::scenes(&arguments),
        Some(Command::Doctor(arguments)) => doctor::doctor(&arguments),
        Some(Command::Bench(arguments)) => bench::bench(&arguments),
        Some(Command::Validate(arguments)) => validate::validate(&arguments),
        Some(Command::Completions { shell }) => manual::completions(Program::command(), shell),
        Some(Command::Man { folder }) => manual::write_pages(Program::command(), &folder),
    };
    match answer.map(|text| io::stdout().write_all(text.as_bytes())) {
        Ok(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => {
            tell(format_args!("error: cannot write to standard output: {error}"));
            ExitCode::FAILURE
        }
        Ok(_) => ExitCode::SUCCESS,
        Err(error) => {
            tell(format_args!("error: {error}"));
            ExitCode::from(if error.is_bad_input() { 2 } else { 1 })
        }
    }
}
