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
use crate::solver::Solver;

/// A scene that is being run. Its particles stay on the back end until [`Self::snapshot`] asks for them.
pub struct Simulation {
    pub(crate) solver: Box<dyn Solver>,
    pub(crate) pool: Arc<ThreadPool>,
    pub(crate) forecast: Forecast,
}

impl Simulation {
    /// Checks the scene, places its particles and hands them to a back end.
    pub fn new(scene: &Scene, options: &Options) -> Result<Self> {
        let checked = scene.check()?;
        Prepared::new(scene, checked.model, checked.notes, options)?.start()
    }

    /// Takes up to `steps` steps through the scene's stages, and returns how many it took.
    ///
    /// That is fewer only at the end of the last stage. How a run is split into calls changes nothing.
    /// After an error the simulation stays at its last step, which [`Self::snapshot`] still shows.
    pub fn advance(&mut self, steps: u64) -> Result<u64> {
        let first = self.step();
        while self.step() - first < steps && !self.is_finished() {
            self.solver.advance(steps - (self.step() - first), f64::INFINITY)?;
        }
        Ok(self.step() - first)
    }

    /// Advances to the first step at or after `time`, or to the end. Returns how many steps that took.
    pub fn advance_to(&mut self, time: f64) -> Result<u64> {
        // A time that falls on a step may be a rounding error beyond it.
        let (first, until) = (self.step(), time * (1.0 - 1e-12));
        while self.time() < until && !self.is_finished() {
            self.solver.advance(u64::MAX, until)?;
        }
        Ok(self.step() - first)
    }

    /// Measures the present state, without changing what follows.
    pub fn measure(&mut self) -> Result<Observables> {
        self.solver.measure()
    }

    /// Copies the particles from the back end, without changing what follows.
    pub fn snapshot(&mut self) -> Result<Frame> {
        self.solver.snapshot()
    }

    /// Uses a tool on a fluid, from the end of the next step on. A molecular scene refuses it.
    pub fn apply(&mut self, command: Command) -> Result<()> {
        self.solver.apply(&command)
    }

    /// The number of steps taken so far.
    pub fn step(&self) -> u64 {
        self.solver.step()
    }

    /// Simulated time.
    pub fn time(&self) -> f64 {
        self.solver.time()
    }

    /// Whether the last stage is over.
    pub fn is_finished(&self) -> bool {
        self.solver.is_finished()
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
