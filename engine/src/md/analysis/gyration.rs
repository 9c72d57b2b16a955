//! The radius of gyration of each kind of molecule, computed on the host from a frame.

use std::collections::{BTreeMap, HashMap};

use glam::{DMat3, DVec3, IVec3};

use super::output::AnalysisOutput;
use super::settings::AtomSet;
use crate::api::frame::Frame;
use crate::base::statistics::BlockAverages;
use crate::md::model::{FillPlacement, MdModel};
use crate::md::system::MdSystem;

/// The kinds of molecule that have two or more of the selected atoms.
pub(in crate::md) struct MoleculeKinds {
    /// Each kind's name, and its number of selected atoms.
    pub names: Vec<(String, usize)>,
    /// By block, then by molecule of its template: an index into `names`, or `None` if the molecule has fewer
    /// than two selected atoms.
    kind_of: Vec<Vec<Option<usize>>>,
}

impl MoleculeKinds {
    /// A fill's molecule is known by its name, and an imported one by its composition, such as `O1_H2`.
    pub(in crate::md) fn new(system: &MdSystem, chosen: &AtomSet) -> Self {
        let mut kinds = Self { names: Vec::new(), kind_of: Vec::new() };
        let mut numbers = HashMap::new();
        for block in &system.counts.topology.blocks {
            let fill = &system.model.fills[system.counts.fill_of(block.ids.start)];
            let graph = &block.template.graph;
            let species = match (&fill.molecule, &fill.placement) {
                (Some(molecule), _) => &molecule.species[..],
                (None, FillPlacement::ListedAtoms(listed)) => &listed.species,
                (None, _) => unreachable!("only a molecule or a file has a template"),
            };
            let own_name =
                fill.molecule.as_ref().filter(|_| graph.molecules().len() == 1).map(|own| &own.name);
            let kind_of = graph.molecules().map(|atoms| {
                let all = atoms.iter().map(|atom| species[atom[0] as usize]);
                let selected = |first: usize| {
                    atoms
                        .iter()
                        .filter(|atom| {
                            chosen.contains(first + atom[0] as usize, species[atom[0] as usize].into())
                        })
                        .count()
                };
                let size = block
                    .ids
                    .clone()
                    .step_by(block.template.atom_count())
                    .map(selected)
                    .find(|&size| size > 1)?;
                let name = own_name
                    .cloned()
                    .or_else(|| name_in_topology(system, &fill.placement, atoms))
                    .unwrap_or_else(|| composition(&system.model, all));
                Some(*numbers.entry(name.clone()).or_insert_with(|| {
                    kinds.names.push((name, size));
                    kinds.names.len() - 1
                }))
            });
            let kind_of = kind_of.collect();
            kinds.kind_of.push(kind_of);
        }
        kinds
    }

    /// The mass-weighted squared radius of gyration, averaged over the molecules of each kind. Only the
    /// `chosen` atoms count.
    pub(super) fn sample(&self, frame: &Frame, chosen: &AtomSet) -> Vec<f64> {
        let cell = DMat3::from_cols_array_2d(&frame.cell.unwrap_or_default());
        let atom = |id: usize| {
            let unwrapped =
                DVec3::from(frame.positions[id]) + cell * IVec3::from(frame.images[id]).as_dvec3();
            (frame.mass(id), unwrapped)
        };
        let (mut sums, mut counts) = (vec![0.0; self.names.len()], vec![0.0; self.names.len()]);
        for (block, kind_of) in frame.topology.blocks.iter().zip(&self.kind_of) {
            for first in block.ids.clone().step_by(block.template.atom_count()) {
                for (tree, &kind) in block.template.graph.molecules().zip(kind_of) {
                    let Some(kind) = kind else { continue };
                    let ids = tree.iter().map(|edge| first + edge[0] as usize);
                    let atoms = ids.filter(|&id| chosen.contains(id, frame.species[id] as usize)).map(atom);
                    let mass: f64 = atoms.clone().map(|atom| atom.0).sum();
                    if mass == 0.0 || atoms.clone().nth(1).is_none() {
                        continue;
                    }
                    let center = atoms.clone().map(|atom| atom.0 * atom.1).sum::<DVec3>() / mass;
                    sums[kind] +=
                        atoms.map(|atom| atom.0 * atom.1.distance_squared(center)).sum::<f64>() / mass;
                    counts[kind] += 1.0;
                }
            }
        }
        sums.iter().zip(counts).map(|(sum, count)| sum / count).collect()
    }

    /// `radius_of_gyration` is that of the kind with the most atoms in a molecule, usually the solute. If
    /// there are several kinds, each also gets a value with its name appended.
    pub(super) fn report(&self, blocks: &BlockAverages, output: &mut AnalysisOutput) {
        let radii = blocks.estimate_derived(|squares| squares.iter().map(|square| square.sqrt()).collect());
        let largest = (0..radii.len()).rev().max_by_key(|&kind| self.names[kind].1).map(|kind| radii[kind]);
        let largest =
            largest.unwrap_or_else(|| output.unmeasured("no molecule has two atoms of its `species`"));
        output.value("radius_of_gyration", ["nm"; 2], largest);
        for ((name, _), &radius) in self.names.iter().zip(&radii).filter(|_| radii.len() > 1) {
            output.value(&format!("radius_of_gyration_{name}"), ["nm"; 2], radius);
        }
    }
}

/// In an imported topology a molecule is known by its one residue, or else by its first and its last.
fn name_in_topology(system: &MdSystem, placement: &FillPlacement, atoms: &[[u32; 2]]) -> Option<String> {
    let FillPlacement::ListedAtoms(listed) = placement else { return None };
    let labels = listed.labels.as_ref().filter(|_| system.model.has_imported_topology())?;
    let ids = || atoms.iter().map(|atom| atom[0] as usize);
    let [first, last] = [ids().min()?, ids().max()?].map(|atom| labels.residue(atom));
    Some(if first == last { first.name.clone() } else { format!("{}_{}", first.name, last.name) })
}

fn composition(model: &MdModel, species: impl Iterator<Item = u16>) -> String {
    let mut counts = BTreeMap::<u16, usize>::new();
    species.for_each(|own| *counts.entry(own).or_default() += 1);
    let part = |(own, count): (u16, usize)| {
        let name = &model.species[usize::from(own)].name;
        format!("{name}{}{count}", if name.ends_with(char::is_numeric) { "x" } else { "" })
    };
    counts.into_iter().map(part).collect::<Vec<_>>().join("_")
}
