//! A scene in motion: the seam that every front end drives.

use std::sync::Arc;

use rayon::ThreadPool;

use crate::backend::{Choice, choose, thread_pool};
use crate::error::Result;
use crate::frame::Frame;
use crate::md::{Demand, Model, Solver, Start};
use crate::observables::Observables;
use crate::options::{Backend, Options};
use crate::scene::{Checked, Scene};
use crate::words::counted;

/// A scene that is being run. Its particles stay on the back end until [`Self::snapshot`] asks for them.
pub struct Simulation {
    pub(crate) solver: Solver,
    backend: Backend,
    /// The card's name, or the number of threads.
    pub(crate) device: String,
    pub(crate) reason: Option<String>,
}

/// A scene that has passed every check, with its particles placed.
struct Prepared {
    start: Start,
    demand: Demand,
    choice: Choice,
    pool: Arc<ThreadPool>,
}

impl Prepared {
    fn new(scene: &Scene, model: &Model, options: &Options) -> Result<Self> {
        let pool = thread_pool(options)?;
        let refuse = |problems: Vec<_>| scene.refuse(&problems);
        let skin = model.skin(options.skin);
        let mut demand = pool.install(|| Demand::estimate(model, skin)).map_err(refuse)?;
        let choice = choose(options, &demand)?;
        let fits = |demand: &Demand| match choice.shortage(demand) {
            Some(shortage) => {
                Err(refuse(vec![demand.largest.problem(shortage, "use fewer particles or a shorter cutoff")]))
            }
            None => Ok(()),
        };
        fits(&demand)?;
        let start = pool.install(|| Start::new(model, skin)).map_err(refuse)?;
        // Listed particles show their density only now, and the lists are yet to be allocated.
        if demand.revise(&start) {
            fits(&demand)?;
        }
        Ok(Self { start, demand, choice, pool })
    }

    fn backend(&self) -> (Backend, String) {
        match &self.choice.gpu {
            Some(gpu) => (Backend::Cuda, gpu.name().into()),
            None => (Backend::Cpu, counted(self.pool.current_num_threads() as u64, "thread")),
        }
    }
}

impl Simulation {
    /// Checks the scene, places its particles and hands them to a back end.
    pub fn new(scene: &Scene, options: &Options) -> Result<Self> {
        let Checked { model, notes, .. } = scene.check()?;
        Self::from_model(scene, model, notes, options)
    }

    pub(crate) fn from_model(
        scene: &Scene,
        model: Model,
        mut notes: Vec<String>,
        options: &Options,
    ) -> Result<Self> {
        let prepared = Prepared::new(scene, &model, options)?;
        let (backend, device) = prepared.backend();
        let Prepared { mut start, choice, pool, .. } = prepared;
        notes.append(&mut start.notes);
        let solver = Solver::new(model, start, choice.gpu, pool, notes)?;
        Ok(Self { solver, backend, device, reason: choice.reason })
    }

    /// Takes up to `steps` steps through the scene's stages, and returns how many it took.
    ///
    /// That is fewer only at the end of the last stage. How a run is split into calls changes nothing.
    /// After an error the simulation stays at its last step, which [`Self::snapshot`] still shows.
    pub fn advance(&mut self, steps: u64) -> Result<u64> {
        let first = self.step();
        while self.step() - first < steps && !self.is_finished() {
            self.solver.advance(steps - (self.step() - first))?;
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

    /// The number of steps taken so far.
    pub fn step(&self) -> u64 {
        self.solver.step()
    }

    /// Whether the last stage is over.
    pub fn is_finished(&self) -> bool {
        self.solver.upcoming().is_none()
    }

    /// The back end in use, which is never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// Hands over what the user should know, such as skipped lattice sites, since the last call.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.solver.notes)
    }
}

/// What running a scene would take.
#[allow(missing_docs)]
pub struct Forecast {
    pub particles: u64,
    pub steps: u64,
    pub backend: Backend,
    pub device: String,
    pub reason: Option<String>,
    pub host_bytes: f64,
    pub card_bytes: f64,
    pub warnings: Vec<String>,
}

/// Makes every check that a run makes before its first step.
pub fn check(scene: &Scene, options: &Options) -> Result<Forecast> {
    let Checked { model, notes, .. } = scene.check()?;
    let prepared = Prepared::new(scene, &model, options)?;
    let (backend, device) = prepared.backend();
    Ok(Forecast {
        particles: prepared.start.census.particles,
        steps: model.total_steps(),
        backend,
        device,
        reason: prepared.choice.reason,
        host_bytes: prepared.demand.host_bytes(backend == Backend::Cuda),
        card_bytes: prepared.demand.card_bytes(),
        warnings: [notes, prepared.start.notes].concat(),
    })
}
