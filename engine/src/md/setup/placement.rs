//! Places the atoms of a model's fills, one fill after another.

use meniscus_kernels::layout::AtomKind;

use super::lattice::LatticeSites;
use super::placed_atoms::{PlacedAtoms, assign_some_species};
use super::{molecules, overlap_removal, random_insertion};
use crate::base::diagnostic::Diagnostic;
use crate::md::model::{FillPlacement, MdModel};
use crate::ranks::Ranks;

/// Places every fill in order. Returns the errors of all fills that fail.
pub(in crate::md) fn place_atoms(model: &MdModel) -> Result<PlacedAtoms, Vec<Diagnostic>> {
    place_atoms_on(model, &Ranks::default())
}

/// The same on several ranks. Each gets a part of every fill.
pub(in crate::md) fn place_atoms_on(model: &MdModel, ranks: &Ranks) -> Result<PlacedAtoms, Vec<Diagnostic>> {
    let mut placed = PlacedAtoms { ranks: ranks.clone(), ..PlacedAtoms::default() };
    let mut diagnostics = Vec::new();
    for fill in &model.fills {
        placed.fill_starts.push(placed.positions.len());
        let species = match &fill.placement {
            _ if let Some(molecule) = &fill.molecule => molecules::place(model, fill, molecule, &mut placed),
            FillPlacement::ListedAtoms(listed) => {
                let stream = placed.fill_starts.len() as u64;
                let share = listed.share(ranks);
                let (numbers, count) = ranks.number(share.len());
                placed.positions.extend(&listed.positions[share.clone()]);
                Ok(match fill.mixture.is_empty() {
                    true => listed.species[share].to_vec(),
                    false => assign_some_species(model.seed, stream, &fill.mixture, count, numbers),
                })
            }
            FillPlacement::Lattice(block) => LatticeSites::fitted(model, fill, block, &mut placed)
                .and_then(|sites| sites.place(&mut placed)),
            FillPlacement::Random(_) => random_insertion::place(model, fill, &mut placed),
        };
        match species {
            Ok(species) => {
                let kind = |species: u16| {
                    AtomKind::new(species.into(), fill.frozen || model.species[usize::from(species)].frozen)
                };
                let first = placed.kinds.len();
                placed.kinds.extend(species.into_iter().map(kind));
                let (numbers, _) = placed.ranks.number(placed.kinds.len() - first);
                if !placed.ranks.is_single() {
                    let first_id = placed.ranks.sum(first);
                    placed.ids.extend(numbers.map(|number| (first_id + number) as u32));
                }
                if let FillPlacement::ListedAtoms(listed) = &fill.placement {
                    let marked = placed.kinds[first..]
                        .iter_mut()
                        .zip(listed.frozen.iter().skip(listed.share(ranks).start));
                    marked.for_each(|(kind, &is_frozen)| {
                        *kind = AtomKind::new(kind.species(), kind.is_frozen() || is_frozen)
                    });
                }
                if std::mem::take(&mut placed.has_overlaps) {
                    diagnostics.extend(overlap_removal::remove_overlaps(model, &mut placed).err());
                }
            }
            Err(diagnostic) => {
                placed.positions.truncate(placed.kinds.len());
                placed.has_overlaps = false;
                diagnostics.push(diagnostic);
            }
        }
    }
    if !diagnostics.is_empty() {
        return Err(diagnostics);
    }
    for &id in &model.frozen_ids {
        if let Some(index) = placed.index(id) {
            placed.kinds[index] = AtomKind::new(placed.species(index), true);
        }
    }
    Ok(placed)
}
