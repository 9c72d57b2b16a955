//! Turns a model's restraints and its electric field into force terms.

use glam::{DVec3, I64Vec3};
use meniscus_kernels::layout::{
    ALL_AXES, ElectricFieldParams, ForceTerm, GroupAtom, RestrainedAtom, RestraintAtoms, RestraintParams,
};

use super::settings::{ReferencePosition, RestraintKind};
use crate::md::model::MdModel;
use crate::md::selection::group::AtomGroup;
use crate::md::topology::SystemTopology;
use crate::space::{GridMapping, unwrap_fixed};

pub(in crate::md::forces) fn compile(
    model: &MdModel,
    system: &SystemTopology,
    mapping: &GridMapping,
) -> Vec<ForceTerm> {
    let restraints = (0..).zip(&model.restraints).map(|(number, restraint)| {
        let atoms = match &restraint.kind {
            RestraintKind::Position(all) => {
                RestraintAtoms::Position(all.iter().map(|own| restrained_atom(model, mapping, own)).collect())
            }
            RestraintKind::Distance { groups: [first, second], axis } => RestraintAtoms::Distance {
                atoms: group_atoms(first, -1.0, mapping).chain(group_atoms(second, 1.0, mapping)).collect(),
                axis: axis.map_or(ALL_AXES, |axis| axis as u32),
            },
        };
        ForceTerm::Restraint(RestraintParams { number, atoms })
    });
    let field = (model.electric_field != DVec3::ZERO)
        .then(|| ElectricFieldParams { field: model.electric_field.into(), charges: charges(system) });
    restraints.chain(field.map(ForceTerm::ElectricField)).collect()
}

fn restrained_atom(model: &MdModel, mapping: &GridMapping, reference: &ReferencePosition) -> RestrainedAtom {
    let (fixed, image) = mapping.to_grid(model.domain.origin + model.domain.cell * reference.center);
    let in_this_box = unwrap_fixed(&mapping.cell_grid, fixed, image);
    // Along a periodic axis the anchor must not depend on the box's present size, even through rounding:
    // a resumed run would get other bits.
    let anchor = |axis: usize| match mapping.edges()[axis] {
        0 => in_this_box[axis],
        edge => (reference.center[axis] * edge as f64).round() as i64,
    };
    RestrainedAtom {
        anchor: [0, 1, 2].map(anchor),
        offset: reference.offset.as_vec3().into(),
        weights: reference.weights.as_vec3().into(),
        id: reference.id,
        unused: 0,
    }
}

fn group_atoms(group: &AtomGroup, sign: f64, mapping: &GridMapping) -> impl Iterator<Item = GroupAtom> {
    let edges = I64Vec3::from(mapping.edges());
    let mass = group.mass();
    group.members.iter().map(move |member| GroupAtom {
        shift: (edges * member.image.as_i64vec3()).into(),
        weight: sign * member.mass / mass,
        id: member.id,
        unused: 0,
    })
}

/// See [`ElectricFieldParams::charges`]. Template atoms are numbered as in `atom_tables.rs`.
fn charges(system: &SystemTopology) -> Vec<[f64; 2]> {
    let mut all: Vec<_> = system.species.iter().map(|species| [species.charge, 0.0]).collect();
    for template in system.blocks.iter().map(|block| &block.template) {
        let first = all.len();
        let charges = &template.topology.charges;
        all.extend(charges.iter().map(|&charge| [charge; 2]));
        for tree in template.graph.molecules() {
            let atoms = || tree.iter().map(|edge| edge[0] as usize);
            let per_mass = atoms().map(|atom| charges[atom]).sum::<f64>()
                / atoms().map(|atom| template.masses[atom]).sum::<f64>();
            atoms().for_each(|atom| all[first + atom][1] -= per_mass * template.masses[atom]);
        }
    }
    all
}
