//! A scene in motion: the seam that every front end drives.

use std::sync::Arc;

use rayon::ThreadPool;

use crate::command::Command;
use crate::error::Result;
use crate::frame::Frame;
use crate::observables::Observables;
use crate::options::{Backend, Options};
use crate::prepare::{Forecast, Prepared};
use crate::scene::Scene;
use crate::script::{JUST_BEFORE, Script};
use crate::solver::Solver;

/// A scene that is being run. Its particles stay on the back end until [`Self::snapshot`] asks for them.
pub struct Simulation {
    pub(crate) solver: Box<dyn Solver>,
    pub(crate) pool: Arc<ThreadPool>,
    pub(crate) forecast: Forecast,
    pub(crate) is_fluid: bool,
    pub(crate) script: Script,
    /// How many of the script's events have taken place.
    pub(crate) played: usize,
}

impl Simulation {
    /// Checks the scene, places its particles and hands them to a back end.
    pub fn new(scene: &Scene, options: &Options) -> Result<Self> {
        let checked = scene.check()?;
        Prepared::new(scene, checked.model, checked.notes, &checked.about.script, options, None)?.start()
    }

    /// Takes up to `steps` steps through the scene's stages, and returns how many it took.
    ///
    /// That is fewer only at the end of the last stage. How a run is split into calls changes nothing.
    /// After an error the simulation stays at its last step, which [`Self::snapshot`] still shows.
    pub fn advance(&mut self, steps: u64) -> Result<u64> {
        let first = self.step();
        while self.step() - first < steps && !self.is_finished() {
            self.proceed(steps - (self.step() - first), f64::INFINITY)?;
        }
        Ok(self.step() - first)
    }

    /// Advances to the first step at or after `time`, or to the end. Returns how many steps that took.
    pub fn advance_to(&mut self, time: f64) -> Result<u64> {
        let (first, until) = (self.step(), time * JUST_BEFORE);
        while self.time() < until && !self.is_finished() {
            self.proceed(u64::MAX, until)?;
        }
        Ok(self.step() - first)
    }

    /// Takes up to `steps` steps of one stage, and none after the first that reaches `until` or an event.
    pub(crate) fn proceed(&mut self, steps: u64, until: f64) -> Result<()> {
        self.play_due()?;
        let stops =
            self.script.events.get(self.played).map(|event| event.0).into_iter().chain(self.script.end);
        self.solver.advance(steps, stops.map(|stop| stop * JUST_BEFORE).fold(until, f64::min))
    }

    pub(crate) fn play_due(&mut self) -> Result<()> {
        while let Some(&(time, command)) = self.script.events.get(self.played)
            && self.time() >= time * JUST_BEFORE
        {
            self.played += 1;
            self.solver.apply(command)?;
        }
        Ok(())
    }

    /// The step at which the run is expected to end.
    pub(crate) fn last_step(&self) -> u64 {
        match self.script.end {
            Some(end) if self.time() > 0.0 => {
                self.step().max((self.step() as f64 * end / self.time()) as u64)
            }
            Some(_) => self.forecast.steps.max(self.step()),
            None => self.solver.last_step(),
        }
    }

    /// Measures the present state, without changing what follows.
    pub fn measure(&mut self) -> Result<Observables> {
        self.solver.measure()
    }

    /// Copies the particles from the back end, without changing what follows.
    pub fn snapshot(&mut self) -> Result<Frame> {
        Ok(self.pool.install(self.solver.capture()?))
    }

    /// Uses a tool or changes a constant. It takes effect within a step in a fluid, and within ten among molecules.
    ///
    /// A command that makes no sense for the scene, such as pouring atoms, is refused.
    pub fn apply(&mut self, command: Command) -> Result<()> {
        command.check(self.is_fluid)?;
        self.solver.apply(command)
    }

    /// The number of steps taken so far.
    pub fn step(&self) -> u64 {
        self.solver.step()
    }

    /// Simulated time.
    pub fn time(&self) -> f64 {
        self.solver.time()
    }

    /// Whether the last stage is over, or the script's end has come.
    pub fn is_finished(&self) -> bool {
        self.solver.is_finished() || self.script.end.is_some_and(|end| self.time() >= end * JUST_BEFORE)
    }

    /// The back end in use, which is never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        self.forecast.backend
    }

    /// Hands over what the user should know, such as skipped lattice sites, since the last call.
    pub fn take_warnings(&mut self) -> Vec<String> {
        [std::mem::take(&mut self.forecast.warnings), self.solver.take_notes()].concat()
    }
}
