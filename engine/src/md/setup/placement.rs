//! Places the atoms of a model's fills, one fill after another.

use meniscus_kernels::layout::AtomKind;

use super::lattice::LatticeSites;
use super::placed_atoms::{PlacedAtoms, assign_species};
use super::{molecules, overlap_removal, random_insertion};
use crate::base::diagnostic::Diagnostic;
use crate::md::model::{FillPlacement, MdModel};

/// Places every fill in order. Returns the errors of all fills that fail.
pub(in crate::md) fn place_atoms(model: &MdModel) -> Result<PlacedAtoms, Vec<Diagnostic>> {
    let mut placed = PlacedAtoms::default();
    let mut diagnostics = Vec::new();
    for fill in &model.fills {
        placed.fill_starts.push(placed.positions.len());
        let species = match &fill.placement {
            _ if let Some(molecule) = &fill.molecule => molecules::place(model, fill, molecule, &mut placed),
            FillPlacement::ListedAtoms(listed) => {
                placed.positions.extend(&listed.positions);
                let mixed = || {
                    assign_species(
                        model.seed,
                        placed.fill_starts.len() as u64,
                        &fill.mixture,
                        listed.positions.len(),
                    )
                };
                Ok(if fill.mixture.is_empty() { listed.species.clone() } else { mixed() })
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
                if let FillPlacement::ListedAtoms(listed) = &fill.placement {
                    let marked = placed.kinds[first..].iter_mut().zip(&listed.frozen);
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
        placed.kinds[id as usize] = AtomKind::new(placed.species(id as usize), true);
    }
    Ok(placed)
}
