//! Brings rigid groups to their exact shapes at the start. A file has them only to its own digits.

use std::sync::Mutex;

use glam::DVec3;

use super::Placed;
use crate::md::census::Census;
use crate::md::constraints::{Rigging, Vectors, ties};
use crate::md::model::Model;
use crate::problem::Problem;
use crate::topology::members;

/// A group with a distance that is off by more than this share is taken for a mistake.
const MOST_STRAIN: f64 = 0.25;

/// Reports the fault of the lowest id.
pub(in crate::md) fn make_rigid(model: &Model, placed: &mut Placed, census: &Census) -> Result<(), Problem> {
    let (rigging, kinds, fault) = (Rigging::new(model, &census.assembly), &placed.kinds, Mutex::new(None));
    let blame = |id: usize, what: String, help: &'static str| {
        let mut fault = fault.lock().expect("no holder panics");
        *fault = fault.take().into_iter().chain([(id, what, help)]).min_by_key(|fault| fault.0);
    };
    census.assembly.edit(0, &mut placed.points, |first, template, points| {
        for group in &template.groups {
            let (body, center) = (
                rigging.body(group, |k| (points[k], kinds[first + k] as usize / 2)),
                first + group.0 as usize,
            );
            let (atoms, mut moves) =
                (|| members(group.0, &group.1).map(|atom| atom as usize), Vectors::default());
            if atoms().any(|atom| kinds[first + atom] % 2 != kinds[center] % 2) {
                return blame(center, "is partly frozen".into(), "freeze all of its atoms, or none");
            }
            body.constrain(&mut moves);
            let lengths =
                (0..ties(&group.1)).map(|tie| (body.across(&body.at, tie).length(), group.1.lengths[tie]));
            let strain = |&(found, wanted): &(f64, f64)| (found / wanted - 1.0).abs();
            let worst = lengths.max_by(|a, b| strain(a).total_cmp(&strain(b))).expect("a group has a tie");
            if strain(&worst) > MOST_STRAIN || !moves.iter().sum::<DVec3>().is_finite() {
                let what = format!(
                    "has atoms {} apart where they should be {}",
                    model.units.length(worst.0),
                    model.units.length(worst.1)
                );
                return blame(center, what, "check the order of the atoms, and the units of the lengths");
            }
            atoms().zip(moves).for_each(|(atom, by)| points[atom] += by);
        }
    });
    let Some((id, what, help)) = fault.into_inner().expect("no holder panics") else { return Ok(()) };
    let message = format!("the rigid group around {} {what}", census.name(model, id, placed.species(id)));
    Err(model.fills[census.fill_of(id)].key.problem(message, help))
}
