//! From a checked model to a solver: estimates the memory, chooses the back end and places the particles.

use std::sync::Arc;

use rayon::ThreadPool;

use super::error::{Error, ErrorKind, Result};
use super::options::{Backend, Options};
use super::script::Script;
use crate::base::diagnostic::Diagnostic;
use crate::device::Device;
use crate::device::memory_estimate::MemoryEstimate;
use crate::device::selection::{DeviceChoice, choose, thread_pool};
use crate::io::checkpoint::file::{Resumable, SavedSolver};
use crate::md::energy_terms::EnergyPart;
use crate::scene::{Scene, SceneModel};
use crate::{md, sph};

/// The most atoms that a check of a scene places.
const MAX_CHECKED_ATOMS: f64 = 1e7;

/// What running a scene will take, and where it will run.
#[derive(Clone)]
pub struct RunPlan {
    pub particles: u64,
    /// Whether the particles have been placed and checked. Otherwise their number is an estimate.
    pub is_placed: bool,
    /// For a fluid this is an estimate, since its time step varies.
    pub steps: u64,
    pub is_fluid: bool,
    pub dimensions: usize,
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
pub(super) enum SolverInput {
    Molecules {
        model: Box<md::MdModel>,
        start: Box<md::MdInitialState>,
    },
    SavedMolecules {
        model: Box<md::MdModel>,
        saved: Box<md::SavedMd>,
    },
    /// A resumed fluid needs its initial state too, for the solids.
    Fluid {
        model: Box<sph::SphModel>,
        start: Box<sph::SphInitialState>,
        saved: Option<Box<sph::SavedSph>>,
    },
}

/// A scene that has passed every check, with its particles placed.
pub struct Prepared {
    pub(super) input: SolverInput,
    pub device: Device,
    pub pool: Arc<ThreadPool>,
    pub plan: RunPlan,
    pub script: Script,
    pub(super) scene: Scene,
    pub(super) options: Options,
}

impl SceneModel {
    /// Estimates the memory and the work of a run, without placing any particle.
    pub fn estimate(&self, options: &Options) -> Result<MemoryEstimate, Vec<Diagnostic>> {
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
                measured.extend(model.changes_box().then_some(["volume", "density"]).into_iter().flatten());
                if model.writes_energy_terms {
                    measured.extend(EnergyPart::all_of(model).into_iter().map(EnergyPart::column));
                }
                let restraints = md::forces::restraint::settings::Restraint::columns(&model.restraints);
                (measured, restraints.into_iter().chain(md::mechanics::gauges::names(model)).collect())
            }
            Self::Fluid(model) => (sph::COLUMNS.to_vec(), sph::gauge_columns(model)),
        }
    }
}

fn check_memory(scene: &Scene, choice: &DeviceChoice, estimate: &MemoryEstimate) -> Result<()> {
    let help = "use fewer particles: a smaller system, a shorter cutoff or a coarser spacing";
    choice.memory_shortage(estimate).map_or(Ok(()), |shortage| {
        Err(scene
            .error_from(&[estimate.largest_key.diagnostic(shortage, help)])
            .with_kind(ErrorKind::TooLarge))
    })
}

impl RunPlan {
    /// Checks a scene as a run would. Placing more than [`MAX_CHECKED_ATOMS`] atoms would take many seconds,
    /// so the plan for those rests on an estimate.
    pub fn new(
        scene: &Scene,
        model: SceneModel,
        warnings: Vec<String>,
        script: &Script,
        options: &Options,
    ) -> Result<Self> {
        let pool = thread_pool(options)?;
        if let SceneModel::Molecules(molecules) = &model
            && let Ok(estimate) = pool.install(|| model.estimate(options))
            && estimate.particles > MAX_CHECKED_ATOMS
        {
            let choice = choose(options, &estimate)?;
            check_memory(scene, &choice, &estimate)?;
            return Ok(Self {
                particles: estimate.particles.round() as u64,
                is_placed: false,
                steps: molecular_steps(molecules, script),
                is_fluid: false,
                dimensions: molecules.domain.dimensions,
                backend: choice.device.backend(),
                device: choice.device.name(&pool),
                reason: choice.reason,
                method: None,
                host_bytes: estimate.host_bytes(choice.device.is_gpu()),
                gpu_bytes: estimate.gpu_bytes,
                warnings,
            });
        }
        Ok(Prepared::new(scene, model, warnings, script, options, None)?.plan)
    }
}

/// The number of steps to the end of the script if it has one, or else of the stages.
fn molecular_steps(model: &md::MdModel, script: &Script) -> u64 {
    let dt = model.stages.last().map_or(0.0, |stage| stage.dt());
    script.end.map_or(model.total_steps(), |end| (end / dt).ceil() as u64)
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
        let pool = thread_pool(options)?;
        let refuse = |diagnostics: Vec<_>| scene.error_from(&diagnostics);
        let mut estimate = pool.install(|| model.estimate(options)).map_err(refuse)?;
        let mut choice = choose(options, &estimate)?;
        if options.profile {
            choice.device.profile();
        }
        let check_memory = |estimate: &MemoryEstimate| check_memory(scene, &choice, estimate);
        check_memory(&estimate)?;
        let dimensions = model.domain().dimensions;
        let method;
        let input = match (model, saved) {
            (SceneModel::Molecules(mut model), Some(SavedSolver::Molecules(saved))) => {
                method = saved
                    .prepare(&mut model, &mut warnings)
                    .map_err(|diagnostic| refuse(vec![diagnostic]))?;
                SolverInput::SavedMolecules { model, saved }
            }
            (SceneModel::Molecules(model), None) => {
                let mut start = pool
                    .install(|| md::MdInitialState::new(&model, model.skin(options.skin)))
                    .map_err(refuse)?;
                if let Some(revised) = start.revise_memory_estimate(&model, &estimate) {
                    check_memory(&revised)?;
                    estimate = revised;
                }
                warnings.append(&mut start.notes);
                method = start.describe_electrostatics(&model);
                SolverInput::Molecules { model, start: Box::new(start) }
            }
            (SceneModel::Fluid(model), saved @ (None | Some(SavedSolver::Fluid(_)))) => {
                let saved = if let Some(SavedSolver::Fluid(saved)) = saved { Some(saved) } else { None };
                let skin = options.skin.unwrap_or(model.fluid.preset.skin(choice.device.is_gpu()));
                let mut start = pool.install(|| sph::SphInitialState::new(&model, skin)).map_err(refuse)?;
                warnings.append(&mut start.notes);
                method = Some(start.describe_method(&model));
                SolverInput::Fluid { model, start: Box::new(start), saved }
            }
            _ => {
                return Err(Error::input(
                    "the checkpoint is of the other solver\nhelp: put back the scene that it belongs to",
                ));
            }
        };
        let plan = RunPlan {
            particles: input.particles(),
            is_placed: true,
            steps: input.steps(script),
            is_fluid: matches!(input, SolverInput::Fluid { .. }),
            dimensions,
            backend: choice.device.backend(),
            device: choice.device.name(&pool),
            reason: choice.reason,
            method,
            host_bytes: estimate.host_bytes(choice.device.is_gpu()),
            gpu_bytes: estimate.gpu_bytes,
            warnings,
        };
        Ok(Self {
            input,
            device: choice.device,
            pool,
            plan,
            script: script.clone(),
            scene: scene.clone(),
            options: options.clone(),
        })
    }
}

impl SolverInput {
    fn particles(&self) -> u64 {
        match self {
            Self::Molecules { start, .. } => start.counts.particles,
            Self::SavedMolecules { saved, .. } => saved.particle_count(),
            Self::Fluid { start, saved, .. } => saved.as_ref().map_or(start.particles, |saved| saved.count()),
        }
    }

    /// The number of steps to the end of the script if it has one, or else of the stages.
    fn steps(&self, script: &Script) -> u64 {
        match self {
            Self::Molecules { model, .. } | Self::SavedMolecules { model, .. } => {
                molecular_steps(model, script)
            }
            Self::Fluid { start, .. } => {
                script.end.map_or(start.steps, |end| (end / start.typical_step).ceil() as u64)
            }
        }
    }

    pub(super) fn into_solver(self, device: Device, pool: Arc<ThreadPool>) -> Result<Box<dyn Resumable>> {
        Ok(match self {
            Self::Molecules { model, start } => Box::new(md::MdSolver::new(*model, *start, device, pool)?),
            Self::SavedMolecules { model, saved } => {
                Box::new(md::MdSolver::resume(*model, &saved, device, pool)?)
            }
            Self::Fluid { model, start, saved: None } => {
                Box::new(sph::SphSolver::new(*model, *start, device, pool)?)
            }
            Self::Fluid { model, start, saved: Some(saved) } => {
                Box::new(sph::SphSolver::resume(*model, *start, &saved, device, pool)?)
            }
        })
    }
}
