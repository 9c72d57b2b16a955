//! What there is to look at: a scene that runs, or frames from files.

use std::path::PathBuf;

use meniscus_engine::internal::find_scene;
use meniscus_engine::view::{Live, Playback, Setting};
use meniscus_engine::{Error, Options, Scene};

/// What the user asked to see.
#[derive(Clone, Default)]
pub struct Opening {
    /// A scene's file or name, a run's folder, a trajectory or a structure.
    pub target: PathBuf,
    /// Keys of the scene to change, with their values.
    pub overrides: Vec<(String, String)>,
    pub options: Options,
}

pub enum Source {
    Live(Box<Live>),
    Playback(Box<Playback>),
}

impl Opening {
    /// Frames from files, if that is what the target is. Only their `view` can be changed.
    pub fn playback(&self) -> Result<Option<Source>, Error> {
        let playback = Playback::takes(&self.target)
            .then(|| Playback::open(&self.target, &self.overrides))
            .transpose()?;
        Ok(playback.map(|playback| Source::Playback(Box::new(playback))))
    }

    pub fn scene(&self) -> Result<Scene, Error> {
        let mut scene = find_scene(&self.target)?;
        self.overrides.iter().try_for_each(|(key, value)| scene.set(key, value))?;
        Ok(scene)
    }
}

impl Source {
    pub fn setting(&self) -> &Setting {
        match self {
            Self::Live(live) => &live.setting,
            Self::Playback(playback) => &playback.setting,
        }
    }
}
