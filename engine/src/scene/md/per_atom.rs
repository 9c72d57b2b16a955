//! Reads `output.per_atom` and `output.centrosymmetry_neighbors`.

use meniscus_kernels::layout::analysis::MOST_NEAREST;

use crate::md::MdModel;
use crate::md::model::{FillPlacement, PerAtom};
use crate::scene::reader::{Entry, Section};

pub(super) fn read(root: &Section, model: &mut MdModel) -> Option<()> {
    let first_lattice = model.fills.iter().find_map(|fill| match &fill.placement {
        FillPlacement::Lattice(block) => Some(block.lattice.name),
        _ => None,
    });
    model.centrosymmetry_neighbors = match first_lattice {
        Some("bcc") => 8,
        Some("simple_cubic" | "rocksalt" | "hexagonal") => 6,
        Some("square") => 4,
        _ if model.domain.dimensions == 2 => 6,
        _ => 12,
    };
    let output = root.get("output").filter(Entry::is_table)?.table()?;
    if let Some(entry) = output.get("centrosymmetry_neighbors") {
        model.centrosymmetry_neighbors = match entry.integer(2, MOST_NEAREST as i64)? {
            count if count % 2 == 0 => count as u32,
            _ => entry.reject(
                "the neighbors are taken in pairs, so their number must be even",
                "use 12 for fcc, and 8 for bcc",
            )?,
        };
    }
    let choices = PerAtom::ALL.map(|quantity| (quantity.name(), quantity));
    let read_one = |entry: &Entry| match entry.choice(&choices)? {
        PerAtom::Stress if !model.has_atom_stresses() => {
            entry.reject("the stress of each atom cannot be computed with bonds or charges", "remove it")
        }
        PerAtom::Structure if model.domain.dimensions == 2 => {
            entry.reject("common-neighbor analysis needs three dimensions", "use \"centrosymmetry\"")
        }
        quantity => Some(quantity),
    };
    let entry = output.get("per_atom")?;
    let wanted =
        if entry.is_list() { entry.map_items(choices.len(), read_one)? } else { vec![read_one(&entry)?] };
    model.per_atom = wanted;
    Some(())
}
