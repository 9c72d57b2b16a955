//! Checks a whole scene: the keys that every scene has, then those of a molecular or a fluid scene.

use super::joint_check::JointCheck;
use super::output::{self, OutputSettings};
use super::reader::{SceneReader, Section};
use super::{MAX_STEPS, Scene, fluid, md, script, sweep, view};
use crate::api::command::Command;
use crate::api::script::Script;
use crate::base::diagnostic::Diagnostic;
use crate::base::units::Units;
use crate::io::formats::{Format, LammpsForceField};
use crate::io::input::InputFile;
use crate::md::mechanics::gauges;
use crate::ranks::Ranks;
use crate::space::Domain;
use crate::sph::model::{SphStage, SphStageLength};
use crate::view::render_frame::ViewConfig;

/// The top-level keys that molecular and fluid scenes share.
const KEYS: [&str; 8] = ["title", "seed", "gravity", "stage", "output", "script", "view", "sweep"];

/// The physics of a scene, in internal units.
pub enum SceneModel {
    Molecules(Box<crate::md::MdModel>),
    Fluid(Box<crate::sph::SphModel>),
}

impl SceneModel {
    pub(crate) fn domain(&self) -> &Domain {
        match self {
            Self::Molecules(model) => &model.domain,
            Self::Fluid(model) => &model.domain,
        }
    }
}

/// A scene that has passed every check that can be made before its particles are placed.
pub struct CheckedScene {
    pub model: SceneModel,
    /// Warnings and remarks for the user, which do not stop the run.
    pub notes: Vec<String>,
    pub settings: RunSettings,
}

/// What a run needs from a scene besides its physics.
pub struct RunSettings {
    pub title: Option<String>,
    pub seed: u64,
    pub units: Units,
    /// Whether the run may write `gauges.csv`.
    pub has_gauges: bool,
    /// For each stage, its name and whether its thermodynamic output is averaged (not in a minimization).
    pub stages: Vec<(Option<String>, bool)>,
    /// The stages that strain the box, or move a group or the indenter. They are not meant to be in equilibrium.
    pub loading_stages: Vec<usize>,
    pub output: OutputSettings,
    pub script: Script,
    pub view_config: ViewConfig,
    /// The ids of `view.atoms`.
    pub shown_atoms: Option<Vec<u32>>,
    /// The input files that the scene read.
    pub inputs: Vec<InputFile>,
    /// The coefficients to write with the final state, if that is a LAMMPS data file.
    pub force_field: Option<LammpsForceField>,
}

/// Checks the scene, and returns every error found rather than only the first.
/// All `ranks` must call it. If it also returns a shortage of memory, the scene is good for an estimate only.
pub(super) fn check(
    scene: &Scene,
    ranks: &Ranks,
) -> (Result<CheckedScene, Vec<Diagnostic>>, Option<Diagnostic>) {
    let mut reader = SceneReader::new(scene);
    reader.joint_check = JointCheck::new(ranks);
    // The molecular keys include `fluid`, so that a misspelled `[fluid]` gets a "did you mean".
    let is_fluid = scene.is_fluid();
    let keys = [&KEYS[..], if is_fluid { &fluid::KEYS[..] } else { &md::KEYS }].concat();
    let checked = reader.root().section(&keys).and_then(|root| read(&root, is_fluid));
    let diagnostics = reader.joint_check.finish(reader.diagnostics.take(), &reader.inputs.borrow());
    (checked.filter(|_| diagnostics.is_empty()).ok_or(diagnostics), reader.memory_shortage.get().cloned())
}

/// Reads each table before propagating any `None`, so that the errors of all tables are reported.
fn read(root: &Section, is_fluid: bool) -> Option<CheckedScene> {
    let reader = root.reader;
    let choices = [("reduced", Units::Reduced), ("physical", Units::Physical)];
    let units = if is_fluid {
        Units::Si
    } else {
        root.optional("units", |units| units.choice(&choices))?.unwrap_or(Units::Physical)
    };
    reader.units.set(units);
    let title = root.optional("title", |title| title.text());
    let mut output = output::read(root);
    let seed = root.optional("seed", |seed| seed.integer(0, i64::MAX)).map(|seed| seed.unwrap_or(0) as u64);
    let mut shown_atoms = None;
    let (stages, mut model) = if is_fluid {
        let model = fluid::read(root, seed.unwrap_or(0))?;
        (
            model.stages.iter().map(|stage| (stage.name.clone(), true)).collect(),
            SceneModel::Fluid(Box::new(model)),
        )
    } else {
        let (mut model, selections) = md::read(root, seed.unwrap_or(0))?;
        if let Some(output) = &mut output {
            output.atoms = selections.written_atoms(root, &model, output).unwrap_or_default();
        }
        shown_atoms = root.get("view").and_then(|view| selections.ids(&model, &view.table()?.get("atoms")?));
        model.writes_energy_terms = output.as_ref().is_some_and(|output| output.energy_terms);
        (
            model.stages.iter().map(|stage| (stage.name.clone(), !stage.minimizes())).collect(),
            SceneModel::Molecules(Box::new(model)),
        )
    };
    // These tables contain vectors, so they are read after the box has set the number of dimensions.
    let script = script::read(root);
    let view_config = view::read(root);
    if let (SceneModel::Molecules(model), Some(script)) = (&mut model, &script) {
        model.has_gravity_events =
            script.events.iter().any(|(_, command)| matches!(command, Command::Gravity(_)));
    }
    if root.optional("sweep", |entry| sweep::read(entry, is_fluid))?.is_some() {
        reader.note("[sweep] is ignored here; use `meniscus sweep` to run all of its combinations".into());
    }
    let settings = RunSettings {
        has_gauges: match &model {
            SceneModel::Molecules(model) => {
                !model.restraints.is_empty() || gauges::names(model).next().is_some()
            }
            SceneModel::Fluid(_) => true,
        },
        loading_stages: match &model {
            SceneModel::Molecules(model) => {
                (0..model.stages.len()).filter(|&stage| model.stages[stage].mechanics.is_loading()).collect()
            }
            SceneModel::Fluid(_) => Vec::new(),
        },
        force_field: output.as_ref().and_then(|output| force_field(reader, &model, output)),
        script: script?,
        view_config: view_config?,
        shown_atoms,
        title: title?.map(String::from),
        seed: seed?,
        units,
        stages,
        output: output?,
        inputs: reader.inputs.borrow().clone(),
    };
    let domain = model.domain();
    let is_far_behind_wall = |point: [f64; 3]| {
        domain.wall_distances(point.into()).any(|(side, distance)| distance < -domain.width(side / 2))
    };
    if let Some(index) =
        settings.script.events.iter().position(|event| event.1.point().is_some_and(is_far_behind_wall))
    {
        reader.note(format!("script.events.{index} is far behind a wall: check its units"));
    }
    let mut checked = CheckedScene { model, notes: reader.notes.take(), settings };
    if checked.settings.script.end.is_some() {
        checked.append_continuation_stage();
    }
    Some(checked)
}

/// Collects the coefficients for a final state in LAMMPS data format, and warns of what it cannot hold.
fn force_field(
    reader: &SceneReader,
    model: &SceneModel,
    output: &OutputSettings,
) -> Option<LammpsForceField> {
    let name =
        output.final_state.as_ref().filter(|name| Format::by_extension(name) == Some(Format::LammpsData))?;
    let SceneModel::Molecules(model) = model else { return None };
    let force_field = LammpsForceField::new(model);
    for omission in &force_field.omissions {
        reader.note(format!("{name} cannot hold {omission}, which LAMMPS must be given in another way"));
    }
    Some(force_field)
}

impl CheckedScene {
    /// Appends a stage without a practical end, so that the run can continue past the scene's last stage.
    pub(crate) fn append_continuation_stage(&mut self) {
        match &mut self.model {
            SceneModel::Molecules(model) => model.append_continuation_stage(MAX_STEPS as u64),
            SceneModel::Fluid(model) => {
                model.stages.push(SphStage { name: None, length: SphStageLength::Steps(MAX_STEPS as u64) })
            }
        }
        self.settings.stages.push((None, true));
    }
}
