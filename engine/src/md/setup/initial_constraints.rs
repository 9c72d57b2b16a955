//! Makes the initial positions satisfy the constraints exactly, as those from a file do only roughly.

use std::sync::Mutex;

use glam::DVec3;

use super::overlap_check::check_bond_lengths;
use super::placed_atoms::PlacedAtoms;
use crate::base::diagnostic::Diagnostic;
use crate::md::constraints::cluster::{ClusterVectors, distance_count};
use crate::md::constraints::host::HostConstraints;
use crate::md::counts::AtomCounts;
use crate::md::model::MdModel;
use crate::md::topology::cluster_members;

/// A constrained distance that is off by more than this fraction is reported as an error in the input.
const MAX_STRAIN: f64 = 0.25;

/// Moves the atoms of every constraint cluster onto its constraints. Of several errors, it reports the one
/// with the lowest atom id, so that the message does not depend on the threads. For a single-point
/// energy only the virtual sites move.
pub(in crate::md) fn apply_initial_constraints(
    model: &MdModel,
    placed: &mut PlacedAtoms,
    counts: &AtomCounts,
) -> Result<(), Diagnostic> {
    if model.is_single_point {
        place_virtual_sites(model, placed, counts);
        return check_bond_lengths(model, placed, counts);
    }
    let constraints = HostConstraints { topology: &counts.topology, domain: &model.domain };
    let kinds = &placed.kinds;
    let first_error = Mutex::new(None);
    let report = |id: usize, what: String, help: &'static str| {
        let mut first_error = first_error.lock().expect("no holder panics");
        *first_error = first_error.take().into_iter().chain([(id, what, help)]).min_by_key(|error| error.0);
    };
    counts.topology.for_each_copy_mut(0, &mut placed.positions, |first, template, points| {
        for cluster in &template.clusters {
            let solver = constraints.solver(template, cluster, |k| points[k]);
            let center = first + cluster.0 as usize;
            let atoms = || cluster_members(cluster.0, &cluster.1).map(|atom| atom as usize);
            let mut moves = ClusterVectors::default();
            if atoms().any(|atom| kinds[first + atom].is_frozen() != kinds[center].is_frozen()) {
                return report(center, "is partly frozen".into(), "freeze all of its atoms, or none");
            }
            solver.constrain(&mut moves);
            let lengths = (0..distance_count(&cluster.1)).map(|constraint| {
                (solver.bond_vector(&solver.at, constraint).length(), cluster.1.lengths[constraint])
            });
            let strain = |&(found, wanted): &(f64, f64)| (found / wanted - 1.0).abs();
            let (found, wanted) =
                lengths.max_by(|a, b| strain(a).total_cmp(&strain(b))).expect("a cluster has a constraint");
            if strain(&(found, wanted)) > MAX_STRAIN || !moves.iter().sum::<DVec3>().is_finite() {
                let what = format!(
                    "has atoms {} apart that are constrained to {}",
                    model.units.format_length(found),
                    model.units.format_length(wanted)
                );
                return report(center, what, "check the order of the atoms, and the units of the lengths");
            }
            atoms().zip(moves).for_each(|(atom, by)| points[atom] += by);
        }
    });
    place_virtual_sites(model, placed, counts);
    let Some((id, what, help)) = first_error.into_inner().expect("no holder panics") else { return Ok(()) };
    let message = format!(
        "the constraint cluster around {} {what}",
        counts.describe_atom(model, id, placed.species(id))
    );
    Err(model.fills[counts.fill_of(id)].key.diagnostic(message, help))
}

/// Puts each virtual site where its parents say, whatever position its file gave it.
fn place_virtual_sites(model: &MdModel, placed: &mut PlacedAtoms, counts: &AtomCounts) {
    counts.topology.for_each_copy_mut(0, &mut placed.positions, |_, template, points| {
        for site in &template.topology.sites {
            let [first, second, third] = site.parents.map(|parent| points[parent as usize]);
            let [a, b] = [second, third].map(|point| model.domain.minimum_image(point - first));
            points[site.atom as usize] = first + site.arm(a, b);
        }
    });
}
