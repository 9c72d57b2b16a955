//! [`Simulation`], the running scene that the command line, the viewer and library users all drive.

use std::sync::Arc;

use rayon::ThreadPool;

use super::command::Command;
use super::error::Result;
use super::frame::Frame;
use super::leader::Leader;
use super::observables::Observables;
use super::options::{Backend, Options};
use super::orders::{Order, abort_if_device_failed};
use super::prepare::{Prepared, RunPlan};
use super::script::{JUST_BEFORE, Script};
use crate::device::Device;
use crate::io::checkpoint::file::Resumable;
use crate::scene::Scene;

/// A scene that is being run. Its particles stay on the back end until [`Self::snapshot`] asks for them.
///
/// ```
/// # use meniscus_engine::*;
/// let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
/// simulation.advance(50)?;
/// println!("{} kJ/mol", simulation.measure()?.potential());
/// # Ok::<(), Error>(())
/// ```
pub struct Simulation {
    pub(crate) solver: Box<dyn Resumable>,
    pub(crate) device: Device,
    pub(crate) pool: Arc<ThreadPool>,
    /// The scene and the options that it was made from, for saving and restoring.
    pub(super) scene: Arc<Scene>,
    pub(super) options: Options,
    pub(crate) plan: RunPlan,
    pub(crate) is_fluid: bool,
    pub(crate) script: Script,
    /// The number of the script's events that have been applied.
    pub(crate) events_played: usize,
}

impl Prepared {
    /// Hands the particles to the back end.
    pub fn start(self) -> Result<Simulation> {
        let Self { input, device, pool, plan, script, scene, options, followers } = self;
        let is_fluid = plan.is_fluid;
        followers.iter().for_each(|followers| Order::Start.send(&followers.ranks));
        let solver = abort_if_device_failed(
            &options.ranks,
            input.into_solver(device.clone(), pool.clone(), options.ranks.clone()),
        )?;
        Ok(Simulation {
            solver: match followers {
                Some(followers) => Box::new(Leader::new(solver, followers, options.clone(), pool.clone())),
                None => solver,
            },
            device,
            scene: Arc::new(scene),
            options,
            pool,
            plan,
            is_fluid,
            script,
            events_played: 0,
        })
    }
}

impl Simulation {
    /// Checks the scene, places its particles and hands them to a back end.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// let scene = Scene::builtin("argon")?;
    /// let simulation = Simulation::new(&scene, &Options::default().threads(1))?;
    /// assert_eq!(simulation.step(), 0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn new(scene: &Scene, options: &Options) -> Result<Self> {
        let checked = scene.check_for_run(options)?;
        Prepared::new(scene, checked.model, checked.notes, &checked.settings.script, options, None)?.start()
    }

    /// Takes up to `steps` steps through the scene's stages, and returns how many it took.
    ///
    /// That is fewer only at the end of the last stage. How a run is split into calls changes nothing.
    /// After an error the simulation stays at its last step, which [`Self::snapshot`] still shows.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// assert_eq!(simulation.advance(20)?, 20);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn advance(&mut self, steps: u64) -> Result<u64> {
        let first = self.step();
        while self.step() - first < steps && !self.is_finished() {
            self.advance_batch(steps - (self.step() - first), f64::INFINITY)?;
        }
        Ok(self.step() - first)
    }

    /// Advances to the first step at or after `time`, or to the end. Returns how many steps that took.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// simulation.advance_to(0.2)?; // ps
    /// assert!(simulation.time() > 0.199);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn advance_to(&mut self, time: f64) -> Result<u64> {
        let first = self.step();
        let until = time * JUST_BEFORE;
        while self.time() < until && !self.is_finished() {
            self.advance_batch(u64::MAX, until)?;
        }
        Ok(self.step() - first)
    }

    /// Takes up to `steps` steps within one stage. It stops at the first step that reaches the time `until`
    /// or the script's next event.
    #[doc(hidden)]
    pub fn advance_batch(&mut self, steps: u64, until: f64) -> Result<()> {
        self.play_due_events()?;
        let stops = self
            .script
            .events
            .get(self.events_played)
            .map(|event| event.0)
            .into_iter()
            .chain(self.script.end);
        self.solver.advance(steps, stops.map(|stop| stop * JUST_BEFORE).fold(until, f64::min))
    }

    /// Applies the script's events whose time has come.
    pub(crate) fn play_due_events(&mut self) -> Result<()> {
        while let Some(&(time, command)) = self.script.events.get(self.events_played)
            && self.time() >= time * JUST_BEFORE
        {
            self.events_played += 1;
            self.solver.apply(command)?;
        }
        Ok(())
    }

    /// The step at which the run is expected to end.
    #[doc(hidden)]
    pub fn last_step(&self) -> u64 {
        match self.script.end {
            Some(end) if self.time() > 0.0 => {
                self.step().max((self.step() as f64 * end / self.time()) as u64)
            }
            Some(_) => self.plan.steps.max(self.step()),
            None => self.solver.last_step(),
        }
    }

    /// Measures the present state, without changing what follows.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// assert!(simulation.measure()?.potential() < 0.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn measure(&mut self) -> Result<Observables> {
        self.solver.measure()
    }

    /// Copies the particles from the back end, without changing what follows.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// assert_eq!(simulation.snapshot()?.positions().len(), 864);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn snapshot(&mut self) -> Result<Frame> {
        self.solver.capture(super::solver::FrameRequest::Now)?(&self.pool).map(Frame::gathered)
    }

    /// The positions of [`Self::snapshot`] alone, which CUDA delivers many times as fast for atoms.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// assert_eq!(simulation.positions()?, simulation.snapshot()?.positions());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn positions(&mut self) -> Result<Vec<[f64; 3]>> {
        match self.solver.positions()? {
            Some(positions) => Ok(positions),
            None => Ok(self.solver.capture(super::solver::FrameRequest::PositionsLater)?(&self.pool)?
                .gathered()
                .positions),
        }
    }

    /// Uses a tool or changes a constant. It takes effect within one step in a fluid scene, and within ten
    /// steps in a molecular one.
    ///
    /// A command that makes no sense for the scene, such as pouring atoms, is refused.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// simulation.apply(Command::Temperature(120.0))?;
    /// assert!(simulation.apply(Command::Viscosity(0.1)).is_err());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn apply(&mut self, command: Command) -> Result<()> {
        command.check(self.is_fluid)?;
        self.solver.apply(command)
    }

    /// The number of steps taken so far.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// simulation.advance(3)?;
    /// assert_eq!(simulation.step(), 3);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn step(&self) -> u64 {
        self.solver.step()
    }

    /// Simulated time.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// simulation.advance(10)?;
    /// println!("{} ps", simulation.time());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn time(&self) -> f64 {
        self.solver.time()
    }

    /// Whether the last stage is over, or the script's end has come.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// let mut scene = Scene::builtin("argon")?;
    /// scene.set("stage", "[{ steps = 25, dt = '5 fs' }]")?;
    /// let mut simulation = Simulation::new(&scene, &Options::default())?;
    /// while !simulation.is_finished() {
    ///     simulation.advance(10)?;
    /// }
    /// assert_eq!(simulation.step(), 25);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn is_finished(&self) -> bool {
        self.solver.is_finished() || self.script.end.is_some_and(|end| self.time() >= end * JUST_BEFORE)
    }

    /// The back end in use, which is never [`Backend::Auto`].
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// assert_ne!(simulation.backend(), Backend::Auto);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn backend(&self) -> Backend {
        self.plan.backend
    }

    /// Hands over what the user should know, such as skipped lattice sites, since the last call.
    ///
    /// ```
    /// # use meniscus_engine::*;
    /// # let mut simulation = Simulation::new(&Scene::builtin("argon")?, &Options::default())?;
    /// simulation.take_warnings().iter().for_each(|warning| eprintln!("{warning}"));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn take_warnings(&mut self) -> Vec<String> {
        [std::mem::take(&mut self.plan.warnings), self.solver.take_warnings()].concat()
    }
}
