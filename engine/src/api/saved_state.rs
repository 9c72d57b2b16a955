//! [`SavedState`]: a checkpoint that a program holds in memory, or keeps in a file.

use std::fs::File;
use std::io::{Cursor, Read, Write};
use std::path::Path;
use std::sync::{Arc, Weak};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Error, Result};
use super::options::Backend;
use super::orders::Order;
use super::prepare::Prepared;
use super::simulation::Simulation;
use crate::base::diagnostic::Diagnostic;
use crate::io::checkpoint::file::{Checkpoint, SavedSolver};
use crate::io::files::open_file;
use crate::scene::Scene;
use crate::scene::compare::scene_has_changed;

/// Everything that a simulation needs to continue from one step, apart from its scene.
///
/// It includes the thermostat, the barostat, the analyses' samples and the effects of commands, so a restored
/// simulation gives the same bits as the original, on the same back end.
///
/// ```
/// # use meniscus_engine::*;
/// let scene = Scene::builtin("argon")?;
/// let mut original = Simulation::new(&scene, &Options::default())?;
/// original.advance(10)?;
/// let mut copy = Simulation::new(&scene, &Options::default())?;
/// copy.restore(&original.save()?)?;
/// assert_eq!(copy.snapshot()?, original.snapshot()?);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct SavedState {
    /// The contents of a checkpoint file.
    bytes: Vec<u8>,
    /// The scene of the simulation that saved it, which identifies that simulation.
    source: Weak<Scene>,
}

impl std::fmt::Debug for SavedState {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "SavedState({} bytes)", self.bytes.len())
    }
}

impl SavedState {
    /// Writes it as a checkpoint file. An existing file is replaced only once the new one is complete.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// # let folder = tempfile::tempdir().unwrap();
    /// simulation.save()?.write(folder.path().join("argon.checkpoint"))?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let write = || -> std::io::Result<()> {
            let folder = path.parent().unwrap_or(Path::new(""));
            // The default temporary file would be readable by its owner alone.
            let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
            file.write_all(&self.bytes)?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            Ok(())
        };
        write().map_err(|cause| Error::cannot_write(path, cause))
    }

    /// Reads a file from [`Self::write`], or a `checkpoint.latest` from a run's folder. A damaged file is
    /// refused.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("argon.checkpoint");
    /// # simulation.save()?.write(&path)?;
    /// simulation.restore(&SavedState::read(&path)?)?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        open_file(path)?
            .read_to_end(&mut bytes)
            .map_err(|cause| Error::input(format!("cannot read {}: {cause}", path.display())))?;
        let state = Self { bytes, source: Weak::new() };
        state.parse(&path.display().to_string())?;
        Ok(state)
    }

    pub(crate) fn parse(&self, name: &str) -> Result<Checkpoint> {
        Ok(Checkpoint::read_from(Cursor::new(&self.bytes), name).map_err(Diagnostic::from)?)
    }
}

impl Simulation {
    /// Saves the current state, without changing what follows.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// let start = simulation.save()?;
    /// simulation.advance(10)?;
    /// simulation.restore(&start)?;
    /// assert_eq!(simulation.step(), 0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn save(&mut self) -> Result<SavedState> {
        let checkpoint = Checkpoint {
            scene: self.scene.to_string(),
            on_gpu: self.device.is_gpu(),
            on_wgpu: self.backend() == Backend::Wgpu,
            events_played: self.events_played,
            solver: self.solver.save()?,
            output: (),
        };
        let mut bytes = Vec::new();
        self.write_checkpoint(&checkpoint, &mut bytes)
            .map_err(|cause| Error::failure(format!("cannot save the state: {cause}")))?;
        Ok(SavedState { bytes, source: Arc::downgrade(&self.scene) })
    }

    /// Writes a checkpoint of the state that the solver has just saved.
    #[doc(hidden)]
    pub fn write_checkpoint<Output: Serialize + DeserializeOwned>(
        &self,
        checkpoint: &Checkpoint<Output>,
        out: impl Write,
    ) -> std::io::Result<()> {
        Order::SendColumns.send(&self.options.ranks);
        checkpoint.write(&self.options.ranks, out)
    }

    /// Goes to a state that this simulation saved, or another one of the same scene on any back end. This
    /// also revives a simulation that has stopped with an error. As for `meniscus resume`, this scene may have
    /// lengthened the stage that the state is in, and changed or added later ones.
    ///
    /// # Errors
    ///
    /// It refuses a state of another scene, and the simulation is then unchanged. To start another scene from
    /// a saved state, write it to a file and name that in the scene's `[import]`.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// let saved = simulation.save()?;
    /// simulation.advance(20)?;
    /// let first_time = simulation.measure()?;
    /// simulation.restore(&saved)?;
    /// simulation.advance(20)?;
    /// assert_eq!(simulation.measure()?, first_time);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn restore(&mut self, state: &SavedState) -> Result<()> {
        let checkpoint = state.parse("the saved state")?;
        if state.source.ptr_eq(&Arc::downgrade(&self.scene)) || !self.options.ranks.is_single() {
            self.solver.restore(&checkpoint.solver, self.device.clone())?;
        } else {
            self.check_same_scene(&checkpoint)?;
            *self = self.resumed_from(checkpoint.solver)?;
        }
        self.events_played = checkpoint.events_played;
        Ok(())
    }

    fn check_same_scene(&self, checkpoint: &Checkpoint) -> Result<()> {
        // The same text can give other atoms if a file that it imports has changed.
        let has_same_atoms = match &checkpoint.solver {
            SavedSolver::Molecules(saved) => saved.particle_count() == self.solver.stats().particles,
            SavedSolver::Fluid(_) => true,
        };
        let (_, stage) = checkpoint.solver.step_and_stage();
        if has_same_atoms && scene_has_changed(&Scene::parse(&checkpoint.scene)?, &self.scene, stage).is_ok()
        {
            return Ok(());
        }
        Err(Error::input(
            "the saved state belongs to another scene\nhelp: restore it into a simulation of its own scene, which may have longer or further stages, \
             or write it to a file and name that in this scene's [import]",
        ))
    }

    /// A new simulation of the same scene and back end. Another simulation may have chosen another skin and
    /// other grids, so its state goes through the same set-up as `meniscus resume`.
    fn resumed_from(&self, saved: SavedSolver) -> Result<Self> {
        let checked = self.scene.check()?;
        let options = self.options.clone().backend(self.backend());
        let mut resumed = Prepared::on_this_rank(
            &self.scene,
            checked.model,
            Vec::new(),
            &self.script,
            &options,
            Some(saved),
        )?
        .start()?;
        resumed.plan.warnings.splice(..0, self.plan.warnings.iter().cloned());
        Ok(resumed)
    }
}
