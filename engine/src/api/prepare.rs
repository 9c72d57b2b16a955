//! From a checked model to a solver: estimates the memory, chooses the back end and places the particles.

use std::sync::Arc;

use rayon::ThreadPool;

use super::error::{Error, ErrorKind, Result};
use super::options::{Backend, Options};
use super::script::Script;
use crate::device::Device;
use crate::device::memory_estimate::MemoryEstimate;
use crate::device::selection::{choose, thread_pool};
use crate::io::checkpoint::file::{Resumable, SavedSolver};
use crate::scene::{Scene, SceneModel};
use crate::{md, sph};

/// What running a scene will take, and where it will run.
#[derive(Clone)]
pub struct RunPlan {
    pub particles: u64,
    /// For a fluid this is an estimate, since its time step varies.
    pub steps: u64,
    pub is_fluid: bool,
    pub backend: Backend,
    /// The GPU's name, or the number of CPU threads.
    pub device: String,
    /// Why `auto` chose this back end.
    pub reason: Option<String>,
    /// The solver's own choices that affect the physics, such as the PME grid.
    pub method: Option<String>,
    pub host_bytes: f64,
    pub gpu_bytes: f64,
    pub warnings: Vec<String>,
}

/// What a solver is built from: a model, and either its initial state or a saved one.
pub enum SolverInput {
    Molecules(Box<(md::MdModel, md::MdInitialState)>),
    SavedMolecules(Box<md::MdModel>, Box<md::SavedMd>),
    Fluid(Box<(sph::SphModel, sph::SphInitialState)>, Option<Box<sph::SavedSph>>),
}

/// A scene that has passed every check, with its particles placed.
pub struct Prepared {
    pub start: SolverInput,
    pub device: Device,
    pub pool: Arc<ThreadPool>,
    pub plan: RunPlan,
    pub script: Script,
}

impl SceneModel {
    /// Estimates the memory and the work of a run, without placing any particle.
    pub fn estimate(
        &self,
        options: &Options,
    ) -> Result<MemoryEstimate, Vec<crate::base::diagnostic::Diagnostic>> {
        match self {
            Self::Molecules(model) => md::memory_estimate(model, model.skin(options.skin)),
            Self::Fluid(model) => sph::estimate_memory(model),
        }
    }

    /// The names of the measured columns of `thermo.csv`, and of the columns of `gauges.csv`.
    pub fn column_names(&self) -> (Vec<&'static str>, Vec<String>) {
        match self {
            Self::Molecules(model) => {
                let mut measured = vec!["temperature", "kinetic", "potential", "total", "pressure"];
                measured.extend(model.has_barostat().then_some(["volume", "density"]).into_iter().flatten());
                (measured, Vec::new())
            }
            Self::Fluid(model) => (sph::COLUMNS.to_vec(), sph::gauge_columns(model)),
        }
    }
}

impl Prepared {
    /// With a `saved` state of the same scene, the run continues from that state.
    pub fn new(
        scene: &Scene,
        model: SceneModel,
        mut warnings: Vec<String>,
        script: &Script,
        options: &Options,
        saved: Option<SavedSolver>,
    ) -> Result<Self> {
        let (pool, refuse) = (thread_pool(options)?, |diagnostics: Vec<_>| scene.error_from(&diagnostics));
        let estimate = pool.install(|| model.estimate(options));
        let mut estimate = estimate.map_err(refuse)?;
        let choice = choose(options, &estimate)?;
        if options.profile {
            choice.device.profile();
        }
        let fits = |estimate: &MemoryEstimate| {
            let help = "use fewer particles: a smaller system, a shorter cutoff or a coarser spacing";
            choice.memory_shortage(estimate).map_or(Ok(()), |shortage| {
                Err(refuse(vec![estimate.largest_key.diagnostic(shortage, help)])
                    .with_kind(ErrorKind::TooLarge))
            })
        };
        fits(&estimate)?;
        let steps = |all: u64, dt: f64| script.end.map_or(all, |end| (end / dt).ceil() as u64);
        let steps_of = |model: &md::MdModel| {
            steps(model.total_steps(), model.stages.last().map_or(0.0, |stage| stage.dt()))
        };
        let (particles, steps, method, start) = match (model, saved) {
            (SceneModel::Molecules(mut model), Some(SavedSolver::Molecules(memory))) => {
                let method = memory
                    .prepare(&mut model, &mut warnings)
                    .map_err(|diagnostic| refuse(vec![diagnostic]))?;
                (
                    memory.particle_count(),
                    steps_of(&model),
                    method,
                    SolverInput::SavedMolecules(model, memory),
                )
            }
            (SceneModel::Molecules(model), None) => {
                let mut start = pool
                    .install(|| md::MdInitialState::new(&model, model.skin(options.skin)))
                    .map_err(refuse)?;
                if let Some(revised) = start.revise_memory_estimate(&model, &estimate) {
                    fits(&revised)?;
                    estimate = revised;
                }
                warnings.append(&mut start.notes);
                let method = start.describe_electrostatics(&model);
                (
                    start.counts.particles,
                    steps_of(&model),
                    method,
                    SolverInput::Molecules(Box::new((*model, start))),
                )
            }
            (SceneModel::Fluid(model), saved @ (None | Some(SavedSolver::Fluid(_)))) => {
                let memory = if let Some(SavedSolver::Fluid(memory)) = saved { Some(memory) } else { None };
                let skin = options.skin.unwrap_or(model.fluid.preset.skin(choice.device.is_gpu()));
                let mut start = pool.install(|| sph::SphInitialState::new(&model, skin)).map_err(refuse)?;
                warnings.append(&mut start.notes);
                (
                    memory.as_ref().map_or(start.particles, |memory| memory.count()),
                    steps(start.steps, start.typical_step),
                    Some(start.describe_method(&model)),
                    SolverInput::Fluid(Box::new((*model, start)), memory),
                )
            }
            _ => {
                return Err(Error::input(
                    "the checkpoint is of the other solver\nhelp: put back the scene that it belongs to",
                ));
            }
        };
        let (host_bytes, gpu_bytes) = (estimate.host_bytes(choice.device.is_gpu()), estimate.gpu_bytes);
        let plan = RunPlan {
            particles,
            steps,
            is_fluid: matches!(start, SolverInput::Fluid(..)),
            backend: choice.device.backend(),
            device: choice.device.name(&pool),
            reason: choice.reason,
            method,
            host_bytes,
            gpu_bytes,
            warnings,
        };
        Ok(Self { start, device: choice.device, pool, plan, script: script.clone() })
    }
}

impl SolverInput {
    pub(crate) fn into_solver(self, device: Device, pool: Arc<ThreadPool>) -> Result<Box<dyn Resumable>> {
        Ok(match self {
            Self::Molecules(both) => Box::new(md::MdSolver::new(both.0, both.1, device, pool)?),
            Self::SavedMolecules(model, memory) => {
                Box::new(md::MdSolver::resume(*model, &memory, device, pool)?)
            }
            Self::Fluid(both, None) => Box::new(sph::SphSolver::new(both.0, both.1, device, pool)?),
            Self::Fluid(both, Some(memory)) => {
                Box::new(sph::SphSolver::resume(both.0, both.1, &memory, device, pool)?)
            }
        })
    }
}
