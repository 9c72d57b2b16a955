//! How many atoms a fill will make, known before any is placed.

use super::lattice::LatticeSites;
use crate::base::diagnostic::Diagnostic;
use crate::md::model::{FillAmount, FillPlacement, MdFill, MdModel};
use crate::space::ClippedRegion;

/// The approximate number of atoms that a fill makes, and their number density (0 for listed positions).
pub(super) fn estimate_count(model: &MdModel, fill: &MdFill) -> Result<(f64, f64), Diagnostic> {
    let volume = || ClippedRegion::new(&model.domain, &fill.region).volume_inside();
    let (points, density) = match &fill.placement {
        FillPlacement::ListedAtoms(listed) => (listed.count() as f64, 0.0),
        FillPlacement::Random(FillAmount::Count(count)) => {
            (*count as f64, *count as f64 / volume().max(f64::MIN_POSITIVE))
        }
        FillPlacement::Random(FillAmount::Density(density)) => ((density * volume()).round(), *density),
        FillPlacement::Lattice(block) => LatticeSites::unfitted(model, fill, block).estimate_count()?,
    };
    let atoms = fill.molecule.as_ref().map_or(1.0, |molecule| molecule.species.len() as f64);
    Ok((points * atoms, density * atoms))
}
