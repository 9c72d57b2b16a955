//! Rejects what the many-body potentials, the driven groups and the indenter cannot do with the placed atoms.

use meniscus_kernels::layout::ELEMENT_BITS;

use super::placed_atoms::PlacedAtoms;
use crate::base::diagnostic::{Diagnostic, Key};
use crate::base::text::{grouped, quoted};
use crate::md::counts::AtomCounts;
use crate::md::forces::many_body::potential::ManyBodyForm;
use crate::md::model::MdModel;

/// An atom's index shares a word with its element, in the halo of a three-body pass.
const MAX_THREE_BODY_ATOMS: u64 = 1 << (32 - ELEMENT_BITS);

pub(super) fn check_mechanics(
    model: &MdModel,
    placed: &PlacedAtoms,
    counts: &AtomCounts,
    ranks: usize,
) -> Result<(), Diagnostic> {
    let name = |id: usize| counts.describe_atom(model, placed.id(id), placed.species(id));
    let has_three_body = model.many_body.iter().any(|own| matches!(own.form, ManyBodyForm::Triplets { .. }));
    // A rank needs room for its ghosts, and for more than its share.
    let limit = MAX_THREE_BODY_ATOMS * (ranks as u64 + 1) / 2;
    if has_three_body && counts.particles > limit {
        let help = format!("use at most {}, or more ranks", grouped(limit));
        return Err(Key::new("fill").diagnostic("there are too many atoms for a three-body potential", help));
    }
    for block in &counts.topology.blocks {
        let is_covered = |id: usize| model.many_body.iter().any(|own| own.covers(placed.species(id)));
        let mut bonded = block
            .template
            .topology
            .typed_terms()
            .flat_map(|(atoms, _)| atoms.to_vec())
            .map(|atom| block.ids.start + atom as usize);
        if let Some(id) = bonded.find(|&id| is_covered(id)) {
            let message = format!("{} has both a bonded term and a many-body potential", name(id));
            return Err(Key::new("pair").diagnostic(message, "give the bonded atoms a species of their own"));
        }
    }
    if counts.has_frozen_charges && model.frozen_atoms_interact() {
        return Err(Key::new("pair.coulomb").diagnostic(
            "frozen charges cannot be combined with a many-body potential or with `stage.group`",
            "keep them in place with a [restraint] instead",
        ));
    }
    placed
        .ranks
        .agree(check_groups(model, placed, counts, name).and_then(|()| check_indenter(model, placed, name)))
}

fn check_groups(
    model: &MdModel,
    placed: &PlacedAtoms,
    counts: &AtomCounts,
    name: impl Fn(usize) -> String,
) -> Result<(), Diagnostic> {
    for (index, stage) in model.stages.iter().enumerate() {
        for (action, group) in stage.mechanics.groups.iter().zip(&model.driven_groups) {
            let is_held = action.velocity.is_some();
            let is_moved = action.velocity.is_some_and(|velocity| velocity.length() > 0.0);
            let fault_of = |id: usize| match () {
                () if (is_held || action.thermostat.is_some())
                    && (counts.topology.cluster_atoms(id).count() > 1
                        || counts.topology.own_mass(id) == Some(0.0)) =>
                {
                    Some(("is part of a rigid molecule", "use a [restraint], or the stage's thermostat"))
                }
                () if is_held
                    && model.electrostatics.is_some()
                    && counts.topology.charge(id, placed.species(id)) != 0.0 =>
                {
                    Some(("has a charge, and so cannot be held or moved", "use a [restraint]"))
                }
                () if placed.is_frozen(id) && (action.force.is_some() || is_moved && model.changes_box()) => {
                    Some(("is frozen", "remove `frozen`, and hold the group in the stages that need it"))
                }
                () => None,
            };
            if let Some((id, (fault, help))) =
                group.ids.iter().filter_map(|&id| placed.index(id)).find_map(|id| Some((id, fault_of(id)?)))
            {
                let key = Key::new("stage").join(index).join("group").join(&group.name);
                return Err(key
                    .diagnostic(format!("{} of the group {} {fault}", name(id), quoted(&group.name)), help));
            }
        }
    }
    Ok(())
}

fn check_indenter(
    model: &MdModel,
    placed: &PlacedAtoms,
    name: impl Fn(usize) -> String,
) -> Result<(), Diagnostic> {
    let first = &model.stages[0];
    let Some(indenter) = model.indenter.filter(|_| first.mechanics.indenter.is_active && !first.minimizes())
    else {
        return Ok(());
    };
    let depth = |id: usize| {
        indenter.radius
            - model.domain.minimum_image(placed.positions[id] - first.mechanics.indenter.center).length()
    };
    match (0..placed.positions.len())
        .find(|&id| !placed.is_frozen(id) && depth(id) > model.scales().length / 2.0)
    {
        None => Ok(()),
        Some(id) => Err(Key::new("indenter.center").diagnostic(
            format!("{} starts {} inside the indenter", name(id), model.units.format_length(depth(id))),
            "move the indenter until it clears the atoms; along a periodic axis it has images too",
        )),
    }
}
