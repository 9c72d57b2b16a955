//! Chooses between the velocities and the momenta of an extended XYZ file that has both.
//!
//! ASE reads and updates `momenta`, and OVITO `velo`. Each copies the other column unchanged, so one of the
//! two may be out of date.

use glam::DVec3;

use crate::io::structure::Structure;
use crate::scene::reader::Entry;

/// Relative tolerance. ASE writes eight decimals, which leaves thermal velocities in Å/fs about five digits.
const TOLERANCE: f64 = 1e-3;
/// Absolute tolerance, in nm/ps: ten times the last of those decimals.
const ROUNDING: f64 = 1e-5;

/// Clears one of the two columns if both are present. They must already be in internal units.
pub(super) fn drop_stale_column(structure: &mut Structure, file: &Entry) -> Option<()> {
    let Structure { ranks, velocities, momenta, types, type_of, velocity_hints: hints, .. } = structure;
    if !ranks.any(!velocities.is_empty() && !momenta.is_empty()) {
        return Some(());
    }
    let typed_momenta = momenta.iter().zip(type_of.iter());
    let from_momenta: Option<Vec<DVec3>> = typed_momenta
        .map(|(momentum, &type_index)| Some(momentum / types[type_index as usize].mass?))
        .collect();
    // Momenta that lack masses, or were added after the velocities, come from ASE and are the newer column.
    let are_newer = ranks.any(from_momenta.is_none()) || hints.are_older_than_momenta;
    let Some(from_momenta) = from_momenta.filter(|_| !are_newer) else {
        velocities.clear();
        return Some(());
    };
    let mean = |all: &mut dyn Iterator<Item = DVec3>| {
        ranks.sum(all.map(DVec3::length).sum::<f64>()) / ranks.sum(type_of.len()) as f64
    };
    let speeds = [&from_momenta, &*velocities].map(|all| mean(&mut all.iter().copied()));
    let is_small = |difference: f64| difference <= TOLERANCE * speeds[0] + ROUNDING;
    let agree = |scale: f64| {
        is_small(mean(&mut from_momenta.iter().zip(velocities.iter()).map(|(a, b)| a - b * scale)))
    };
    // Velocities without a stated unit were converted as Å/fs, but may be in Å/ps.
    if agree(1.0) || !hints.has_unit && agree(1e-3) {
        velocities.clear();
        return Some(());
    }
    // The column whose mean speed still matches the one recorded in the header is the unchanged, stale one.
    let is_as_written =
        |speed: f64| hints.mean_speed.is_some_and(|written| (speed - written).abs() <= 1e-5 * written + 1e-6);
    match speeds.map(is_as_written) {
        [false, true] => velocities.clear(),
        [true, false] => momenta.clear(),
        _ => {
            return file.reject(
                "the file's velocities and its momenta disagree, so one of them is out of date",
                "set `import.ignore = [\"velocities\"]` if ASE changed it last, or else `[\"momenta\"]`",
            );
        }
    }
    Some(())
}
