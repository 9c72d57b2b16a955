//! Where frames come from: a live simulation, or files.

use std::path::PathBuf;

use meniscus_engine::view::{LiveSimulation, Playback, SceneInfo};
use meniscus_engine::{Error, Options, Scene};

/// What the user asked to open.
#[derive(Clone, Default)]
pub struct OpenTarget {
    /// A scene (a file or a built-in name), a run folder, a trajectory or a structure.
    pub target: PathBuf,
    /// Keys of the scene to override, with their values.
    pub overrides: Vec<(String, String)>,
    pub options: Options,
}

pub enum ViewSource {
    Live(Box<LiveSimulation>),
    Playback(Box<Playback>),
}

impl OpenTarget {
    /// Opens the target for playback; `None` if it is a scene. Only keys of `view` can be overridden.
    pub fn playback(&self) -> Result<Option<ViewSource>, Error> {
        let playback = Playback::accepts(&self.target)
            .then(|| Playback::open(&self.target, &self.overrides))
            .transpose()?;
        Ok(playback.map(|playback| ViewSource::Playback(Box::new(playback))))
    }

    pub fn scene(&self) -> Result<Scene, Error> {
        let mut scene = Scene::find(&self.target)?;
        self.overrides.iter().try_for_each(|(key, value)| scene.set(key, value))?;
        Ok(scene)
    }
}

impl ViewSource {
    pub fn scene_info(&self) -> &SceneInfo {
        match self {
            Self::Live(live) => &live.scene_info,
            Self::Playback(playback) => &playback.scene_info,
        }
    }
}
