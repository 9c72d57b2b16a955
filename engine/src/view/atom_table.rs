//! What stays the same about each atom during a run: its name, residue, mass, charge and bonds.

use std::path::Path;

use crate::api::error::Result;
use crate::io::checkpoint::file::{CHECKPOINT_NAMES, Checkpoint, SavedSolver};
use crate::io::files::SCENE;
use crate::md::selection::atoms::StartingAtoms;
use crate::scene::{Scene, SceneModel};

/// Each column has an item for each atom, unless it says otherwise.
#[derive(Default)]
pub struct AtomTable {
    /// Indices into `species_names`.
    pub species: Vec<u32>,
    pub species_names: Vec<String>,
    pub names: Vec<String>,
    /// Empty where the element is not known.
    pub elements: Vec<&'static str>,
    pub masses: Vec<f64>,
    pub charges: Vec<f64>,
    pub frozen: Vec<bool>,
    /// Indices into `residues`.
    pub residue_of: Vec<u32>,
    /// The name, the number and the chain of each residue.
    pub residues: Vec<(String, i64, char)>,
    /// The two rows of each bond, rigid or not.
    pub bonds: Vec<[u32; 2]>,
}

impl AtomTable {
    /// The table of all of a scene's atoms. `None` for a fluid.
    pub fn of_scene(scene: &Scene) -> Result<Option<Self>> {
        Ok(starting_atoms(scene)?.map(|atoms| Self::new(&atoms, None)))
    }

    /// The table of a stored run's atoms, or of those with the ascending ids `written`. `None` for a fluid, and
    /// if the release that made the run filled the box with other atoms than this one would.
    pub(super) fn of_run(folder: &Path, written: Option<&[u32]>) -> Result<Option<Self>> {
        let mut scene = Scene::load_stored(&folder.join(SCENE))?;
        let solver = <Checkpoint>::read(&folder.join(CHECKPOINT_NAMES[0])).map(|file| file.solver);
        if let Ok(solver) = &solver {
            scene.restore_order(&solver.species_names(), &[]);
        }
        let Some(atoms) = starting_atoms(&scene)? else { return Ok(None) };
        let is_same = match solver {
            Ok(SavedSolver::Molecules(saved)) => {
                saved.molecules().1.into_iter().eq(atoms.species.iter().map(|&species| u32::from(species)))
            }
            _ => true,
        };
        Ok(is_same.then(|| Self::new(&atoms, written)))
    }

    fn new(atoms: &StartingAtoms, written: Option<&[u32]>) -> Self {
        let ids = written.map_or_else(|| (0..atoms.len() as u32).collect(), <[u32]>::to_vec);
        let labels = &atoms.labels;
        let mut table = Self { species_names: atoms.species_names.clone(), ..Self::default() };
        let mut last_residue = None;
        for (row, id) in (0..).zip(ids.iter().map(|&id| id as usize)) {
            if last_residue.replace(labels.residue_of[id]) != Some(labels.residue_of[id]) {
                let residue = labels.residue(id);
                table.residues.push((residue.name.clone(), residue.number, residue.chain));
            }
            table.residue_of.push(table.residues.len() as u32 - 1);
            table.species.push(atoms.species[id].into());
            table.names.push(labels.name(id).into());
            table.elements.push(labels.elements[id]);
            table.masses.push(atoms.mass(id));
            table.charges.push(atoms.topology.charge(id, atoms.species[id].into()));
            table.frozen.push(atoms.is_frozen[id]);
            let Some((template, first, atom)) = atoms.topology.template_of(id) else { continue };
            let later = template.graph.partners(atom).iter().filter(|&&partner| partner > atom);
            let rows = later.filter_map(|&partner| ids.binary_search(&(first as u32 + partner)).ok());
            table.bonds.extend(rows.map(|other| [row, other as u32]));
        }
        table
    }
}

fn starting_atoms(scene: &Scene) -> Result<Option<StartingAtoms>> {
    let SceneModel::Molecules(model) = scene.check()?.model else { return Ok(None) };
    StartingAtoms::new(&model).map(Some).map_err(|diagnostics| scene.error_from(&diagnostics))
}
