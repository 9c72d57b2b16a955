//! The size of molecules. It is worked out on the host, from a frame.

use glam::{DMat3, DVec3, IVec3};

use crate::frame::Frame;

/// The squared radius of gyration, averaged over the molecules that have two or more atoms of the `species`, a bit for each.
/// Only those atoms count, each by its mass.
pub(super) fn mean_square(frame: &Frame, species: u64) -> f64 {
    let (cell, mut sum, mut molecules) =
        (DMat3::from_cols_array_2d(&frame.cell.unwrap_or_default()), 0.0, 0.0);
    let atom = |id: usize| {
        (
            frame.masses[frame.species[id] as usize],
            DVec3::from(frame.positions[id]) + cell * IVec3::from(frame.images[id]).as_dvec3(),
        )
    };
    for (first, template) in frame.assembly.copies() {
        for steps in template.graph.molecules() {
            let ids = steps.iter().map(|step| first + step[0] as usize);
            let atoms = ids.filter(|&id| species >> frame.species[id] & 1 == 1).map(atom);
            if atoms.clone().nth(1).is_none() {
                continue;
            }
            let mass: f64 = atoms.clone().map(|atom| atom.0).sum();
            let center = atoms.clone().map(|atom| atom.0 * atom.1).sum::<DVec3>() / mass;
            sum += atoms.map(|atom| atom.0 * atom.1.distance_squared(center)).sum::<f64>() / mass;
            molecules += 1.0;
        }
    }
    sum / f64::max(molecules, 1.0)
}
