//! How the first rank has the others check a scene and place its particles with it. On one rank it does that alone.

use std::path::Path;

use super::error::{Error, Result};
use super::follower::follow;
use super::leader::Followers;
use super::options::Options;
use super::orders::Order;
use super::prepare::Prepared;
use super::script::Script;
use crate::io::checkpoint::file::SavedSolver;
use crate::ranks::threads;
use crate::scene::{CheckedScene, Scene, SceneModel};

impl Scene {
    /// [`Self::check`] before [`Prepared::new`]. The other ranks of the `options` take part.
    #[doc(hidden)]
    pub fn check_for_run(&self, options: &Options) -> Result<CheckedScene> {
        if !options.ranks.is_single() {
            Order::Check(self.into()).send(&options.ranks);
        }
        self.check_on(&options.ranks)
    }
}

impl Prepared {
    /// With a `saved` state of the same scene, the run continues from that state. On several ranks, it is this rank's part
    /// of the file that comes with it.
    pub fn new(
        scene: &Scene,
        model: SceneModel,
        warnings: Vec<String>,
        script: &Script,
        options: &Options,
        saved: Option<(SavedSolver, &Path)>,
    ) -> Result<Self> {
        let (saved, checkpoint) = saved.unzip();
        if options.ranks.is_single() && options.ranks_in_threads < 2 {
            return Self::on_this_rank(scene, model, warnings, script, options, saved);
        }
        model.check_for_ranks().map_err(|diagnostic| scene.error_from(&[diagnostic]))?;
        let (mut options, mut threads) = (options.clone(), Vec::new());
        if options.ranks.is_single() {
            let mut all = threads::connect(options.ranks_in_threads)
                .into_iter()
                .map(|ranks| Options { ranks, ..options.clone() })
                .collect::<Vec<_>>();
            threads.extend(all.drain(1..).map(|options| std::thread::spawn(move || follow(&options))));
            options = all.remove(0);
        }
        let followers = Followers { ranks: options.ranks.clone(), threads };
        let model = if followers.threads.is_empty() { model } else { scene.check_for_run(&options)?.model };
        Order::Prepare { checkpoint: checkpoint.map(Into::into), backend: options.backend.name().into() }
            .send(&options.ranks);
        Error::agree(&options.ranks, Ok(()))?;
        Ok(Self {
            followers: Some(followers),
            ..Self::on_this_rank(scene, model, warnings, script, &options, saved)?
        })
    }
}
