//! `meniscus view`, and `meniscus` alone.

use std::path::{Path, PathBuf};

use meniscus_engine::Error;
use meniscus_engine::internal::Raise;
use meniscus_viewer::Desktop;

use crate::arguments::Choices;
use crate::{Answer, run, tell};

const DEFAULT_SCENE: &str = "pool";

#[derive(clap::Args)]
pub struct Arguments {
    /// A scene's file or name, a run's folder, a trajectory or a structure
    #[arg(default_value = DEFAULT_SCENE)]
    target: PathBuf,
    #[command(flatten)]
    choices: Choices,
}

pub fn view(arguments: &Arguments) -> Answer {
    let opening = arguments.choices.opening(&arguments.target);
    // Mistakes in a file are shown in the window, where they can be mended. A wrong name cannot be.
    if !arguments.target.exists() {
        opening.scene()?;
    }
    let help = "`meniscus run` and `meniscus render` need none";
    let desktop = Desktop::connect()
        .ok_or_else(|| Error::failure(format!("there is no display to open a window on\nhelp: {help}")))?;
    desktop.show(opening).map(|()| String::new())
}

pub fn default() -> Answer {
    let Some(desktop) = Desktop::connect() else {
        tell(format_args!(
            "There is no display, so `{DEFAULT_SCENE}` runs without a window. `meniscus --help` lists the commands."
        ));
        return run::run(&run::Arguments::named(DEFAULT_SCENE));
    };
    desktop.show(Choices::default().opening(Path::new(DEFAULT_SCENE))).map(|()| String::new())
}
