//! `meniscus view`, and `meniscus` without a subcommand.

use std::path::{Path, PathBuf};

use meniscus_engine::Error;
use meniscus_viewer::Desktop;

use crate::arguments::CommonArguments;
use crate::{CommandResult, print_stderr, run};

const DEFAULT_SCENE: &str = "pool";

#[derive(clap::Args)]
pub struct Arguments {
    /// A scene file, a built-in scene, a run's folder, a trajectory or a structure file
    #[arg(default_value = DEFAULT_SCENE)]
    target: PathBuf,
    #[command(flatten)]
    common: CommonArguments,
}

pub fn view(arguments: &Arguments) -> CommandResult {
    let open_target = arguments.common.open_target(&arguments.target);
    // Errors in a scene file are shown in the window, where they can be fixed. An unknown name fails here.
    if !arguments.target.exists() {
        open_target.scene()?;
    }
    let help = "`meniscus run` and `meniscus render` need none";
    let desktop = Desktop::connect()
        .ok_or_else(|| Error::failure(format!("there is no display to open a window on\nhelp: {help}")))?;
    desktop.show(open_target).map(|()| String::new())
}

pub fn default() -> CommandResult {
    let Some(desktop) = Desktop::connect() else {
        print_stderr(format_args!(
            "There is no display, so `{DEFAULT_SCENE}` runs without a window. `meniscus --help` lists the commands."
        ));
        return run::run(&run::Arguments::named(DEFAULT_SCENE), None);
    };
    desktop.show(CommonArguments::default().open_target(Path::new(DEFAULT_SCENE))).map(|()| String::new())
}
