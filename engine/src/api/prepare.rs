//! From a checked model to a solver: estimates the memory, chooses the back end and places the particles.

use std::sync::Arc;

use rayon::ThreadPool;

use super::error::{Error, ErrorKind, Result};
use super::leader::Followers;
use super::options::{Backend, Options};
use super::script::Script;
use crate::base::diagnostic::{Diagnostic, Key};
use crate::device::Device;
use crate::device::memory_estimate::MemoryEstimate;
use crate::device::selection::{DeviceChoice, choose, ranks_per_gpu, thread_pool};
use crate::io::checkpoint::file::{Resumable, SavedSolver};
use crate::md::energy_terms::EnergyPart;
use crate::ranks::Ranks;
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
    /// The number of MPI ranks. The device and the bytes are those of one.
    pub ranks: usize,
    /// For all particles on a single rank.
    pub estimate: MemoryEstimate,
    /// Why the scene cannot run on several ranks, if it cannot.
    pub needs_single_rank: Option<Diagnostic>,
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
    /// On the first of several ranks.
    pub(super) followers: Option<Followers>,
}

impl SceneModel {
    /// Estimates the memory and the work of a run, without placing any particle.
    pub fn estimate(&self, options: &Options) -> Result<MemoryEstimate, Vec<Diagnostic>> {
        match self {
            Self::Molecules(model) => md::memory_estimate(model, model.skin(options.skin)),
            Self::Fluid(model) => sph::estimate_memory(model),
        }
    }

    /// Refuses what only a single rank can do.
    pub(super) fn check_for_ranks(&self) -> Result<(), Diagnostic> {
        match self {
            Self::Molecules(model) => model.check_for_ranks(),
            Self::Fluid(model) if model.is_dry => Err(Key::default().diagnostic(
                "this scene has no fluid, and only a fluid is divided among ranks",
                "run it without mpirun or srun",
            )),
            Self::Fluid(_) => Ok(()),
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

fn check_memory(
    scene: &Scene,
    choice: &DeviceChoice,
    estimate: &MemoryEstimate,
    ranks: &Ranks,
) -> Result<()> {
    let help = "use fewer particles: a smaller system, a shorter cutoff or a coarser spacing";
    let help = match ranks.is_single() {
        true => format!(
            "{help}; `meniscus check --gpu-memory 80` says how many GPUs of 80 GB would hold them all"
        ),
        false => format!("use more nodes or GPUs, or {help}"),
    };
    let shortage = choice.memory_shortage(&estimate.for_each_rank(ranks.count()), ranks);
    let refuse = |shortage| {
        Err(scene
            .error_from(&[estimate.largest_key.diagnostic(shortage, help)])
            .with_kind(ErrorKind::TooLarge))
    };
    Error::agree(ranks, shortage.map_or(Ok(()), refuse))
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
        if let SceneModel::Molecules(_) = &model
            && let Ok(estimate) = pool.install(|| model.estimate(options))
            && estimate.particles > MAX_CHECKED_ATOMS
        {
            let choice = choose(options, &estimate)?;
            check_memory(scene, &choice, &estimate, &options.ranks)?;
            return Self::estimated(scene, &model, warnings, script, options);
        }
        Ok(Prepared::new(scene, model, warnings, script, options, None)?.plan)
    }

    /// A plan from the estimate alone, which need not fit this machine. A fluid's steps are not known, and count as 0.
    pub fn estimated(
        scene: &Scene,
        model: &SceneModel,
        warnings: Vec<String>,
        script: &Script,
        options: &Options,
    ) -> Result<Self> {
        let pool = thread_pool(options)?;
        let estimate =
            pool.install(|| model.estimate(options)).map_err(|diagnostics| scene.error_from(&diagnostics))?;
        let choice = choose(options, &estimate)?;
        Ok(Self {
            particles: estimate.particles.round() as u64,
            is_placed: false,
            steps: if let SceneModel::Molecules(molecules) = model {
                molecular_steps(molecules, script)
            } else {
                0
            },
            is_fluid: matches!(model, SceneModel::Fluid(_)),
            dimensions: model.domain().dimensions,
            backend: choice.device.backend(),
            device: choice.device.name(&pool),
            reason: choice.reason,
            method: None,
            ranks: 1,
            needs_single_rank: model.check_for_ranks().err(),
            host_bytes: estimate.host_bytes(choice.device.is_gpu()),
            gpu_bytes: estimate.gpu_bytes,
            estimate,
            warnings,
        })
    }
}

/// The number of steps to the end of the script if it has one, or else of the stages.
fn molecular_steps(model: &md::MdModel, script: &Script) -> u64 {
    let dt = model.stages.last().map_or(0.0, |stage| stage.dt());
    script.end.map_or(model.total_steps(), |end| (end / dt).ceil() as u64)
}

impl Prepared {
    /// The part of [`Self::new`] that every rank does. They all fail or none does.
    pub(super) fn on_this_rank(
        scene: &Scene,
        model: SceneModel,
        mut warnings: Vec<String>,
        script: &Script,
        options: &Options,
        saved: Option<SavedSolver>,
    ) -> Result<Self> {
        let ranks = &options.ranks;
        let needs_single_rank = model.check_for_ranks().err();
        let pool = Error::agree(ranks, thread_pool(options))?;
        let refuse = |diagnostics: Vec<_>| scene.error_from(&diagnostics);
        let mut estimate = pool.install(|| model.estimate(options)).map_err(refuse)?;
        let mut choice = choose(options, &estimate)?;
        if options.profile {
            choice.device.profile();
        }
        let check_memory = |estimate: &MemoryEstimate| check_memory(scene, &choice, estimate, ranks);
        check_memory(&estimate)?;
        if choice.device.is_gpu() && ranks_per_gpu(ranks) > 1 {
            warnings.push(format!(
                "{} ranks share one GPU, which is slower than one rank on it; start one rank for each GPU",
                ranks_per_gpu(ranks)
            ));
        }
        let dimensions = model.domain().dimensions;
        let method;
        let input = match (model, saved) {
            (SceneModel::Molecules(mut model), Some(SavedSolver::Molecules(mut saved))) => {
                method = pool
                    .install(|| saved.prepare(&mut model, ranks, &mut warnings))
                    .map_err(|diagnostic| refuse(vec![diagnostic]))?;
                SolverInput::SavedMolecules { model, saved }
            }
            (SceneModel::Molecules(model), None) => {
                let mut start = pool
                    .install(|| md::MdInitialState::new(&model, model.skin(options.skin), ranks))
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
                let mut saved = if let Some(SavedSolver::Fluid(saved)) = saved { Some(saved) } else { None };
                let skin = options.skin.unwrap_or(model.fluid.preset.skin(choice.device.is_gpu()));
                let mut start =
                    pool.install(|| sph::SphInitialState::new(&model, skin, ranks)).map_err(refuse)?;
                if let Some(saved) = &mut saved {
                    start.columns = Default::default();
                    pool.install(|| saved.prepare(&start, ranks));
                }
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
        let own = estimate.for_each_rank(ranks.count());
        let plan = RunPlan {
            particles: input.particles(ranks),
            is_placed: true,
            steps: input.steps(script),
            is_fluid: matches!(input, SolverInput::Fluid { .. }),
            dimensions,
            backend: choice.device.backend(),
            device: choice.device.name(&pool),
            reason: choice.reason,
            method,
            ranks: ranks.count(),
            estimate,
            needs_single_rank,
            host_bytes: own.host_bytes(choice.device.is_gpu()),
            gpu_bytes: own.gpu_bytes,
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
            followers: None,
        })
    }
}

impl SolverInput {
    fn particles(&self, ranks: &Ranks) -> u64 {
        match self {
            Self::Molecules { start, .. } => start.counts.particles,
            Self::SavedMolecules { saved, .. } => ranks.sum(saved.particle_count()),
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

    pub(super) fn into_solver(
        self,
        device: Device,
        pool: Arc<ThreadPool>,
        ranks: Ranks,
    ) -> Result<Box<dyn Resumable>> {
        Ok(match self {
            Self::Molecules { model, start } => {
                Box::new(md::MdSolver::new(*model, *start, device, pool, ranks)?)
            }
            Self::SavedMolecules { model, saved } => {
                Box::new(md::MdSolver::resume(*model, &saved, device, pool, ranks)?)
            }
            Self::Fluid { model, start, saved: None } => {
                Box::new(sph::SphSolver::new(*model, *start, device, pool, ranks)?)
            }
            Self::Fluid { model, start, saved: Some(saved) } => {
                Box::new(sph::SphSolver::resume(*model, *start, &saved, device, pool, ranks)?)
            }
        })
    }
}
