//! A simulation that the viewer draws, steers, records, rewinds and moves between back ends.

use super::{Controls, RenderFrame, RenderRequest, SceneInfo};
use crate::api::command::Command;
use crate::api::error::Result;
use crate::api::options::{Backend, Options};
use crate::api::prepare::Prepared;
use crate::api::script::Script;
use crate::api::simulation::Simulation;
use crate::device::memory_estimate::MemoryEstimate;
use crate::device::selection::open_device;
use crate::io::checkpoint::file::SavedSolver;
use crate::io::input::InputFile;
use crate::scene::{RunSettings, Scene, SceneModel};

/// A command's numbers are rounded to this many significant digits, which keeps a recording short.
const DIGITS: usize = 6;

pub struct LiveSimulation {
    pub simulation: Simulation,
    pub scene_info: SceneInfo,
    scene: Scene,
    settings: RunSettings,
    /// Commands received during a minimization. A recording places commands by time, so they wait until time
    /// passes.
    pending_commands: Vec<Command>,
    /// Whether a replay would give the same bits. Restoring a state clears it.
    is_exact: bool,
    duration: f64,
    /// With the `estimate`, what opens another back end.
    options: Options,
    estimate: MemoryEstimate,
}

/// A state that a live simulation can be rewound to.
pub struct RestorePoint {
    pub time: f64,
    solver: SavedSolver,
    /// The number of script events that had been applied.
    events_played: usize,
    script: Script,
}

/// A fluid scene's own particle spacing, which the viewer may replace with one that runs in real time.
pub struct AdjustableSpacing {
    pub spacing: f64,
    /// The approximate number of particles at that spacing.
    pub particles: f64,
    pub dimensions: usize,
}

impl LiveSimulation {
    /// If `is_endless`, the simulation continues after its last stage, with that stage's final settings.
    pub fn new(scene: &Scene, options: &Options, is_endless: bool) -> Result<Self> {
        let mut checked = scene.check()?;
        if is_endless {
            checked.append_continuation_stage();
            checked.settings.script.end = None;
        }
        let scene_info = SceneInfo::of(&checked);
        let duration = match &checked.model {
            SceneModel::Fluid(model) => model.duration(),
            SceneModel::Molecules(model) => {
                model.stages.iter().map(|stage| stage.steps as f64 * stage.dt()).sum()
            }
        };
        let settings = checked.settings;
        let estimate =
            checked.model.estimate(options).map_err(|diagnostics| scene.error_from(&diagnostics))?;
        Ok(Self {
            simulation: Prepared::new(scene, checked.model, checked.notes, &settings.script, options, None)?
                .start()?,
            scene_info,
            scene: scene.clone(),
            settings,
            pending_commands: Vec::new(),
            is_exact: true,
            duration,
            options: options.clone(),
            estimate,
        })
    }

    /// The spacing of a fluid scene, if the viewer may change it. `None` for molecules, or if the user has
    /// fixed it.
    pub fn adjustable_spacing(scene: &Scene) -> Result<Option<AdjustableSpacing>> {
        let checked = scene.check()?;
        let SceneModel::Fluid(model) = &checked.model else { return Ok(None) };
        let is_fixed = model.is_dry
            || checked.settings.view_config.keeps_spacing
            || scene.overrides_key("fluid.spacing");
        let particles =
            crate::sph::estimate_memory(model).map_or(f64::INFINITY, |estimate| estimate.particles);
        Ok((!is_fixed).then_some(AdjustableSpacing {
            spacing: model.fluid.spacing,
            particles,
            dimensions: model.domain.dimensions,
        }))
    }

    /// Applies a command as soon as simulated time is passing, and adds it to the script for recording.
    pub fn command(&mut self, command: Command) -> Result<()> {
        command.check(self.scene_info.is_fluid)?;
        self.pending_commands.push(command.rounded(DIGITS));
        self.apply_pending_commands()
    }

    fn apply_pending_commands(&mut self) -> Result<()> {
        let simulation = &mut self.simulation;
        if simulation.step() > 0 && !self.settings.stages[simulation.solver.stage()].1 {
            return Ok(());
        }
        simulation.play_due_events()?;
        for command in self.pending_commands.drain(..) {
            let event = (simulation.time(), command);
            simulation.script.events.insert(simulation.events_played, event);
            simulation.play_due_events()?;
        }
        Ok(())
    }

    /// Takes up to `steps` steps, and stops after the first that reaches the time `until`.
    pub fn advance(&mut self, steps: u64, until: f64) -> Result<()> {
        self.simulation.advance_batch(steps, until)?;
        self.apply_pending_commands()
    }

    pub fn render_frame(&mut self, request: &RenderRequest) -> Result<RenderFrame> {
        self.scene_info.render_frame(&mut self.simulation, request)
    }

    pub fn controls(&self) -> Controls {
        self.simulation.solver.controls()
    }

    pub fn particles(&self) -> u64 {
        self.simulation.solver.stats().particles
    }

    /// The approximate time at which the scene ends, or would end if it were not endless.
    pub fn duration(&self) -> f64 {
        self.settings.script.end.unwrap_or(self.duration)
    }

    /// The GPU's name, or the number of CPU threads.
    pub fn device(&self) -> &str {
        &self.simulation.plan.device
    }

    /// Why this simulation cannot move to `backend`, if it cannot.
    pub fn lacks(&self, backend: Backend) -> Option<String> {
        open_device(&self.options.clone().backend(backend), &self.estimate)
            .err()
            .map(|error| error.to_string())
    }

    pub fn save(&mut self) -> Result<RestorePoint> {
        let simulation = &mut self.simulation;
        let time = simulation.time();
        let events_played = simulation.events_played;
        let script = simulation.script.clone();
        Ok(RestorePoint { time, solver: simulation.solver.save()?, events_played, script })
    }

    /// Rewinds to a saved state of this simulation, and continues on `backend`. After a failure, either
    /// nothing has changed or the simulation stays stopped until a restore succeeds.
    pub fn restore(&mut self, saved: &RestorePoint, backend: Backend) -> Result<()> {
        let simulation = &mut self.simulation;
        let opened = open_device(&self.options.clone().backend(backend), &self.estimate)?;
        let device = opened.name(&simulation.pool);
        simulation.solver.restore(&saved.solver, opened.clone())?;
        simulation.device = opened;
        simulation.events_played = saved.events_played;
        simulation.script = saved.script.clone();
        simulation.plan.backend = backend;
        simulation.plan.device = device;
        self.is_exact = false;
        Ok(())
    }

    /// The text of a scene that replays this run so far, and whether the replay is bitwise exact on the same
    /// back end. `view` is the recording's `[view]`, as an inline TOML table.
    pub fn recording(&self, view: &str) -> Result<(String, bool)> {
        let simulation = &self.simulation;
        let mut scene = self.scene.clone();
        let events = simulation.script.events[..simulation.events_played].to_vec();
        let script = Script { events, end: Some(simulation.time()) };
        scene.replace_table("view", view)?;
        scene.replace_table("script", &script.to_toml(self.settings.units, self.scene_info.dimensions))?;
        let absolute = |input: &InputFile| {
            (
                input.key.clone(),
                std::path::absolute(&input.path).unwrap_or(input.path.clone()).to_string_lossy().into(),
            )
        };
        let inputs: Vec<_> =
            self.settings.inputs.iter().filter(|input| !input.is_embedded()).map(absolute).collect();
        Ok((scene.stored_text(self.settings.seed, &inputs), self.is_exact))
    }

    /// The files that the scene reads.
    pub fn inputs(&self) -> impl Iterator<Item = &std::path::Path> {
        self.settings.inputs.iter().map(|input| &*input.path)
    }
}
