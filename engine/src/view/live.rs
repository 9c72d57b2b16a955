//! A simulation as a viewer drives it: it can be drawn, recorded, wound back, and moved to the other back end.

use super::{Dials, Order, Setting, Sketch};
use crate::backend::open;
use crate::checkpoint::Memory;
use crate::command::Command;
use crate::error::Result;
use crate::options::{Backend, Options};
use crate::prepare::Prepared;
use crate::scene::{About, Model, Scene};
use crate::script::Script;
use crate::simulation::Simulation;

/// A command's numbers are rounded to so many digits, which keeps a recording short.
const DIGITS: usize = 6;

pub struct Live {
    pub simulation: Simulation,
    pub setting: Setting,
    scene: Scene,
    about: About,
    /// Commands that came while no time was passing, when a recording could not have placed them.
    waiting: Vec<Command>,
    /// Whether a replay would give the same bits.
    is_exact: bool,
    duration: f64,
}

/// A state to go back to.
pub struct Saved {
    pub time: f64,
    solver: Memory,
    played: usize,
    script: Script,
}

impl Live {
    /// If `is_endless`, it goes on after its last stage as that stage ended.
    pub fn new(scene: &Scene, options: &Options, is_endless: bool) -> Result<Self> {
        let mut checked = scene.check()?;
        if is_endless {
            checked.go_on();
            checked.about.script.end = None;
        }
        let (setting, duration) = match &checked.model {
            Model::Fluid(model) => (Setting::of_fluid(model), model.duration()),
            Model::Molecules(model) => (
                Setting::of_molecules(model),
                model.stages.iter().map(|stage| stage.steps as f64 * stage.dt()).sum(),
            ),
        };
        let about = checked.about;
        Ok(Self {
            simulation: Prepared::new(scene, checked.model, checked.notes, &about.script, options, None)?
                .start()?,
            setting: Setting { title: about.title.clone(), framing: about.framing, ..setting },
            scene: scene.clone(),
            about,
            waiting: Vec::new(),
            is_exact: true,
            duration,
        })
    }

    /// A fluid scene's spacing, about how many particles that makes, and its dimensions, unless the user has fixed it.
    pub fn free_spacing(scene: &Scene) -> Result<Option<(f64, f64, usize)>> {
        let checked = scene.check()?;
        let Model::Fluid(model) = &checked.model else { return Ok(None) };
        let is_fixed = checked.about.framing.keeps_spacing || scene.overrides_key("fluid.spacing");
        let particles = crate::sph::demand(model).map_or(f64::INFINITY, |demand| demand.particles);
        Ok((!is_fixed).then_some((model.fluid.spacing, particles, model.domain.dimensions)))
    }

    pub fn command(&mut self, command: Command) -> Result<()> {
        command.check(self.setting.is_fluid)?;
        self.waiting.push(command.rounded(DIGITS));
        self.catch_up()
    }

    fn catch_up(&mut self) -> Result<()> {
        let simulation = &mut self.simulation;
        if simulation.step() > 0 && !self.about.stages[simulation.solver.stage()].1 {
            return Ok(());
        }
        simulation.play_due()?;
        for command in self.waiting.drain(..) {
            let event = (simulation.time(), command);
            simulation.script.events.insert(simulation.played, event);
            simulation.play_due()?;
        }
        Ok(())
    }

    /// Takes up to `steps` steps, and none after the first that reaches the time `until`.
    pub fn advance(&mut self, steps: u64, until: f64) -> Result<()> {
        self.simulation.proceed(steps, until)?;
        self.catch_up()
    }

    pub fn sketch(&mut self, order: &Order) -> Result<Sketch> {
        self.simulation.solver.sketch(order)
    }

    pub fn dials(&self) -> Dials {
        self.simulation.solver.dials()
    }

    pub fn particles(&self) -> u64 {
        self.simulation.solver.facts().particles
    }

    /// About when the scene ends, unless it is endless.
    pub fn duration(&self) -> f64 {
        self.about.script.end.unwrap_or(self.duration)
    }

    /// The card's name, or the number of threads.
    pub fn device(&self) -> &str {
        &self.simulation.forecast.device
    }

    pub fn save(&mut self) -> Result<Saved> {
        let simulation = &mut self.simulation;
        let (time, played, script) = (simulation.time(), simulation.played, simulation.script.clone());
        Ok(Saved { time, solver: simulation.solver.save()?, played, script })
    }

    /// Goes back to a saved state of this simulation, on a back end. If that fails,
    /// nothing has changed, or else it stays stopped until it is restored.
    pub fn restore(&mut self, saved: &Saved, backend: Backend) -> Result<()> {
        let simulation = &mut self.simulation;
        let (gpu, device) = open(backend, &simulation.pool)?;
        simulation.solver.restore(&saved.solver, gpu)?;
        (simulation.played, simulation.script) = (saved.played, saved.script.clone());
        (simulation.forecast.backend, simulation.forecast.device, self.is_exact) = (backend, device, false);
        Ok(())
    }

    /// A scene that repeats this run so far, and whether it does so to the bit on the same back end.
    /// `view` is the text of an inline table.
    pub fn recording(&self, view: &str) -> Result<(String, bool)> {
        let (simulation, mut scene) = (&self.simulation, self.scene.clone());
        let events = simulation.script.events[..simulation.played].to_vec();
        let script = Script { events, end: Some(simulation.time()) };
        scene.replace_table("view", view)?;
        scene.replace_table("script", &script.to_toml(self.about.units, self.setting.dimensions))?;
        let anywhere = |(key, path): &(_, std::path::PathBuf)| {
            (Clone::clone(key), std::path::absolute(path).unwrap_or(path.clone()).to_string_lossy().into())
        };
        let inputs: Vec<_> = self.about.inputs.iter().map(anywhere).collect();
        Ok((scene.as_run(self.about.seed, &inputs), self.is_exact))
    }

    /// The files that the scene reads.
    pub fn inputs(&self) -> impl Iterator<Item = &std::path::Path> {
        self.about.inputs.iter().map(|input| &*input.1)
    }
}
