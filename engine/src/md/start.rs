//! The state at step 0, laid out as the back ends take it.

use meniscus_kernels::layout::{Columns, Position, Velocity};
use rayon::prelude::*;

use super::census::Census;
use super::model::Model;
use super::populate::{initial_velocities, make_rigid, place, screen};
use crate::problem::{Key, Problem};
use crate::space::{Crowding, Folding};
use crate::words::{grouped, significant};

/// As a share of the largest charge. A file's rounding leaves about this much.
const NEGLIGIBLE_CHARGE: f64 = 1e-3;

pub(crate) struct Start {
    pub census: Census,
    pub folding: Folding,
    pub crowding: Crowding,
    pub columns: Columns,
    pub skin: f64,
    pub notes: Vec<String>,
}

impl Start {
    pub(crate) fn new(model: &Model, skin: f64) -> Result<Self, Vec<Problem>> {
        let mut placed = place(model)?;
        let census = Census::new(model, &placed.kinds, placed.firsts.clone());
        make_rigid(model, &mut placed, &census)
            .and_then(|()| screen(model, &placed, &census))
            .map_err(|problem| vec![problem])?;
        if let Some(fill) = frozen_group(&census, &placed.kinds).filter(|_| model.domain.sized) {
            let message = "the pressure is wrong with frozen molecules that have rigid bonds, since those bonds' forces are not known";
            if model.stages.iter().any(|stage| stage.barostat.is_some()) {
                return Err(vec![
                    model.fills[fill].key.problem(message, "remove the barostat, or let them move"),
                ]);
            }
            placed.notes.push(message.into());
        }
        let velocities = initial_velocities(model, &placed, &census);

        let reach = model.cutoff + skin;
        let mut folding = Folding::new(&model.domain, &placed.points, model.cutoff, reach);
        folding.mesh = model.mesh_size();
        let (positions, windings): (Vec<_>, _) = (&placed.points, &placed.kinds)
            .into_par_iter()
            .map(|(&point, &kind)| {
                let (quanta, winding) = folding.place(point);
                (Position { quanta, kind }, winding)
            })
            .unzip();
        let crowding = folding.crowding(&model.domain, &positions, reach);
        if crowding.most_in_a_cell > Crowding::LIMIT {
            let message = format!(
                "{} particles share one cell of the neighbor search, which is one to two cutoffs wide",
                grouped(crowding.most_in_a_cell.into())
            );
            let help = format!(
                "the limit is {}: shorten the cutoff, or check the units of the lengths",
                grouped(Crowding::LIMIT.into())
            );
            return Err(vec![Key::new("pair").problem(message, help)]);
        }
        let velocities = velocities
            .into_par_iter()
            .enumerate()
            .map(|(id, value)| Velocity { value, id: id as u32 })
            .collect();
        if folding.mesh != [0; 3] && census.net_charge.abs() > NEGLIGIBLE_CHARGE * census.largest_charge {
            placed.notes.push(format!(
                "the system has a net charge of {}, so a uniform background of the opposite charge fills the box; counter-ions are truer",
                significant(census.net_charge, 4)
            ));
        }
        Ok(Self {
            census,
            folding,
            crowding,
            columns: Columns { positions, velocities, windings, scalars: None },
            skin,
            notes: placed.notes,
        })
    }
}

/// The fill of the first rigid group that cannot move.
fn frozen_group(census: &Census, kinds: &[u32]) -> Option<usize> {
    let copies = census.assembly.copies();
    let mut centers = copies
        .flat_map(|(first, template)| template.groups.iter().map(move |group| first + group.0 as usize));
    centers.find(|&id| kinds[id] % 2 == 1).map(|id| census.fill_of(id))
}
