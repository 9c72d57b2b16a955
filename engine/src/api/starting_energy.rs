//! The potential energy of a scene's starting state, term by term, as `meniscus energy` prints it.

use super::error::{Error, Result};
use super::options::Options;
use super::prepare::Prepared;
use super::script::Script;
use super::simulation::Simulation;
use crate::base::units::Units;
use crate::scene::{Scene, SceneModel};

pub struct StartingEnergy {
    /// As [`Observables::energies`](crate::Observables::energies) gives them.
    pub terms: Vec<(&'static str, f64)>,
    pub total: f64,
    /// The force on each atom, if it was asked for.
    pub forces: Vec<[f64; 3]>,
    /// The unit of the energies.
    pub unit: &'static str,
    pub warnings: Vec<String>,
}

impl Simulation {
    /// A simulation for energies and forces alone. The scene's stages are ignored, and it needs none. Atoms are
    /// not moved onto their constraints.
    #[doc(hidden)]
    pub fn single_point(scene: &Scene, options: &Options) -> Result<Self> {
        if scene.is_fluid() {
            return Err(Error::input(
                "this is a fluid scene, and only a molecular scene has energy terms\n\
                 help: a run of the fluid writes its kinetic and potential energy to thermo.csv",
            ));
        }
        let scene = scene.for_single_point()?;
        let mut checked = scene.check()?;
        if let SceneModel::Molecules(model) = &mut checked.model {
            model.is_single_point = true;
        }
        Prepared::new(&scene, checked.model, checked.notes, &Script::default(), options, None)?.start()
    }
}

impl StartingEnergy {
    pub fn of(scene: &Scene, options: &Options, with_forces: bool) -> Result<Self> {
        let mut simulation = Simulation::single_point(scene, options)?;
        let row = simulation.measure()?;
        Ok(Self {
            terms: row.energies().to_vec(),
            total: row.potential(),
            unit: if scene.units() == Units::Reduced { "ε" } else { "kJ/mol" },
            forces: if with_forces { simulation.snapshot()?.forces().to_vec() } else { Vec::new() },
            warnings: simulation.take_warnings(),
        })
    }
}
