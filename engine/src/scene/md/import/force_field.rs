//! Reads `import.topology`, checks it against the coordinates, and merges the two into one structure.

use glam::DVec3;

use crate::base::text::{counted, grouped, quoted};
use crate::base::units::Units;
use crate::io::formats::{self, FileBarostat, ForceFieldFile, ReadOptions, TopologyOptions, read_topology};
use crate::io::structure::Structure;
use crate::md::topology::{AtomLabels, BondGraph, BondedKind, BondedStyle, SpecialScaling, Topology};
use crate::scene::md::water::WaterModel;
use crate::scene::reader::{Entry, Section};
use crate::space::Domain;

const MAX_DEFINES: usize = 100;
/// A bond this many times its rest length shows that the atoms are not in the topology's order.
const MAX_STRETCH: f64 = 3.0;

/// What a topology holds that belongs to the stages and the restraints, rather than to the atoms.
#[derive(Clone, Default)]
pub(in crate::scene::md) struct TopologyExtras {
    pub position_restraints: Vec<(u32, DVec3)>,
    pub barostat: Option<FileBarostat>,
}

/// Replaces all that `structure` says about its atoms, apart from their coordinates, by the topology `entry`.
pub(super) fn merge(
    structure: &mut Structure,
    section: &Section,
    entry: &Entry,
    scaling: SpecialScaling,
) -> Option<TopologyExtras> {
    let reader = section.reader;
    if reader.units.get() == Units::Reduced {
        return entry.reject("a force field's topology needs physical units", "remove `units = \"reduced\"`");
    }
    section.forbid(&["molecule"], "together with `topology`");
    let defines = section.optional("define", |all| {
        if all.is_list() { all.map_items(MAX_DEFINES, Entry::text) } else { Some(vec![all.text()?]) }
    })?;
    let options =
        TopologyOptions { atom_count: structure.positions.len(), defines: &defines.unwrap_or_default() };
    let file = entry.ok_or_reject(read_topology(&entry.path()?, &options))?;
    let ForceFieldFile {
        mut types,
        type_of,
        masses,
        mut topology,
        labels,
        pairs,
        is_periodic,
        position_restraints,
        barostat,
        self_contained_text,
        unused_macros,
    } = file;
    for name in unused_macros {
        reader.note(format!(
            "the topology never uses the macro {} of `import.define`: check its spelling",
            quoted(&name)
        ));
    }
    reader.inputs.borrow_mut().last_mut()?.self_contained_text = self_contained_text.map(Into::into);

    let root = reader.root().table()?;
    let has_size = root.get("box").filter(Entry::is_table).and_then(|own| own.table()?.get("size")).is_some();
    if is_periodic == Some(true) && structure.cell.is_none() && !has_size {
        return section.get("file")?.reject(
            "the topology is that of a periodic system, but this file has no box",
            "check that the file is complete, or give `size` in [box]",
        );
    } else if is_periodic == Some(false) && labels.is_none() {
        // An OpenMM State has a box even if its System is not periodic.
        structure.cell = None;
    }

    let from_coordinates = structure.labels.take();
    if let Some((own, other)) = labels.as_ref().zip(from_coordinates.as_ref()) {
        check_elements(own, other, entry)?;
    }
    let named = section.optional("names", |names| read_names(names, masses.len()))?;
    structure.labels = named.or(labels).or(from_coordinates);
    structure.labels.iter_mut().for_each(|labels| name_chains(labels, &topology));

    // The built-in water, which a fill may add around a solute, has species of these names.
    for water in WaterModel::in_use(&root).iter().flat_map(|(model, _)| model.species()) {
        types.iter_mut().filter(|own| own.name == water.name).for_each(|own| own.name += "_file");
    }
    override_scaling(&mut topology, scaling);
    *structure = Structure {
        types,
        type_of,
        masses,
        topology,
        pairs,
        momenta: Vec::new(),
        special_bond_factors: SpecialScaling::default(),
        inferred_styles: Vec::new(),
        ..std::mem::take(structure)
    };
    Some(TopologyExtras { position_restraints, barostat })
}

fn read_names(entry: &Entry, count: usize) -> Option<AtomLabels> {
    let (_, structure) = entry.ok_or_reject(formats::read(&entry.path()?, &ReadOptions::default()))?;
    match structure.labels {
        Some(labels) if labels.len() == count => Some(labels),
        Some(labels) => entry.reject(
            format!(
                "this file has {}, but the topology has {}",
                counted(labels.len() as u64, "atom"),
                grouped(count as u64)
            ),
            "use the file that the System was created from",
        ),
        None => entry.reject("this file has no names of atoms and residues", "use a PDB or a GRO file"),
    }
}

/// Programs spell names differently, so only the elements are compared.
fn check_elements(topology: &AtomLabels, coordinates: &AtomLabels, entry: &Entry) -> Option<()> {
    let differs = |&atom: &usize| {
        let both = [topology, coordinates].map(|labels| labels.elements[atom]);
        !both.contains(&"") && both[0] != both[1] && topology.name(atom) != coordinates.name(atom)
    };
    let Some(atom) = (0..topology.len()).find(differs) else { return Some(()) };
    let [wanted, found] = [topology, coordinates]
        .map(|labels| format!("{} of {}", quoted(labels.name(atom)), quoted(&labels.residue(atom).name)));
    entry.reject(
        format!("atom {} is {wanted} in the topology, but {found} in `import.file`", atom + 1),
        "put the molecules in the same order in both files",
    )
}

/// Gives each chain of residues a letter, if the file has given none any.
fn name_chains(labels: &mut AtomLabels, topology: &Topology) {
    if labels.residues.iter().any(|residue| residue.chain != ' ') {
        return;
    }
    let graph = BondGraph::new(topology);
    let is_chain = |tree: &&[[u32; 2]]| tree.len() > 5 && labels.residue(tree[0][0] as usize).is_in_chain();
    let chains: Vec<_> = graph.molecules().filter(is_chain).collect();
    for (tree, letter) in chains.into_iter().zip(('A'..='Z').chain('a'..='z').cycle()) {
        tree.iter()
            .for_each(|edge| labels.residues[labels.residue_of[edge[0] as usize] as usize].chain = letter);
    }
}

/// Gives the listed 1-2, 1-3 and 1-4 pairs the factors that the scene states. With `pair_scale` they take the
/// ordinary pair potential in place of their own.
fn override_scaling(topology: &mut Topology, scaling: SpecialScaling) {
    let Some(coulomb) = scaling.coulomb.or(scaling.pair) else { return };
    let graph = BondGraph::new(topology);
    let mut changed_types = std::collections::HashMap::new();
    for index in 0..topology.terms.len() {
        let term = topology.terms[index];
        let own = topology.types[term.type_index as usize].clone();
        let BondedStyle::PairException { pair_scale, c12, c6, .. } = own.style else { continue };
        let atoms = topology.atoms_of(&term);
        let Some((_, bonds)) =
            graph.within_three_bonds(atoms[0]).into_iter().find(|&(other, _)| other == atoms[1])
        else {
            continue;
        };
        let coulomb_scale = coulomb[bonds - 1];
        let style = match scaling.pair {
            Some(pair) => {
                BondedStyle::PairException { pair_scale: pair[bonds - 1], coulomb_scale, c12: 0.0, c6: 0.0 }
            }
            None => BondedStyle::PairException { pair_scale, coulomb_scale, c12, c6 },
        };
        topology.terms[index].type_index = *changed_types
            .entry((term.type_index, bonds))
            .or_insert_with(|| topology.intern_type(&crate::md::topology::BondedType { style, ..own }));
    }
}

/// Refuses coordinates whose bonded atoms lie far apart.
pub(super) fn check_bonds(
    topology: &Topology,
    positions: &[DVec3],
    domains: &[&Domain],
    file: &Entry,
) -> Option<()> {
    for (atoms, bond) in topology.typed_terms().filter(|(_, own)| own.kind == BondedKind::Bond) {
        let apart = positions[atoms[0] as usize] - positions[atoms[1] as usize];
        let length =
            domains.iter().map(|domain| domain.minimum_image(apart).length()).fold(f64::INFINITY, f64::min);
        let rest_length = bond.style.equilibrium_value();
        if rest_length > 0.0 && length > MAX_STRETCH * rest_length {
            let [length, rest_length] = [length, rest_length].map(|own| Units::Physical.format_length(own));
            return file.reject(
                format!(
                    "atoms {} and {} are {length} apart in this file, but the topology \
                     joins them by a bond of {rest_length}",
                    atoms[0] + 1,
                    atoms[1] + 1
                ),
                "use the coordinates that were made with this topology; if they are, a \
                     chain has a gap that must be filled or capped",
            );
        }
    }
    Some(())
}
