//! Turns a model's forces into the plain numbers that both back ends read.

use meniscus_kernels::layout::molecule::Wiring;
use meniscus_kernels::layout::{Field, Forces, LennardJones, PairLaw, TableLink};
use rayon::prelude::*;

use super::model::Model;
use super::potential::{Pair, Shape, Term};
use super::table;
use crate::space::Folding;

pub(crate) fn forces(model: &Model, folding: &Folding, wiring: Option<Wiring>) -> Forces {
    let quantum = |axis: usize| folding.quantum.col(axis)[axis];
    let walled = |axis: usize| model.domain.is_wall(2 * axis + 1);
    let far_side =
        |axis| if walled(axis) { (model.domain.width(axis) / quantum(axis)).round() as i64 } else { 0 };
    Forces {
        law: analytic_law(model, wiring.as_ref()).unwrap_or_else(|| tabulated_law(model)),
        field: Field {
            far_side: std::array::from_fn(far_side),
            gravity: model.gravity.as_vec3().to_array(),
            quantum: std::array::from_fn(|axis| quantum(axis) as f32),
            walled_sides: (0..6).map(|side| u32::from(model.domain.is_wall(side)) << side).sum(),
            cutoff: model.cutoff as f32,
        },
        masses: model
            .species
            .iter()
            .map(|species| [species.mass as f32, species.mass.recip() as f32])
            .collect(),
        walls: model.species.iter().map(|species| species.walls.map(|wall| wall.compile())).collect(),
        wiring,
    }
}

/// If every pair is plain Lennard-Jones, or nothing. Molecules have fewer kernels, and leave more to the table.
fn analytic_law(model: &Model, wiring: Option<&Wiring>) -> Option<PairLaw> {
    let count = model.species.len();
    let pairs =
        (0..count * count).map(|k| lennard_jones(model.pairs.get(k / count, k % count), model.cutoff));
    let pairs: Vec<_> = pairs.collect::<Option<_>>()?;
    let Some(wiring) = wiring else {
        let is_uniform = pairs.iter().all(|pair| *pair == pairs[0]);
        return Some(if is_uniform { PairLaw::Uniform(pairs[0]) } else { PairLaw::Mixed(pairs) });
    };
    Some(PairLaw::Mixed(pairs))
        .filter(|law| !law.is_force_shifted() && wiring.coulomb.is_none_or(|law| law.has_few_terms()))
}

fn lennard_jones(pair: &Pair, unit: f64) -> Option<LennardJones> {
    let [Term { shape: Shape::Mie { sigma, epsilon, n: 12.0, m: 6.0 }, cutoff, shift, .. }] = pair.terms[..]
    else {
        return pair.terms.is_empty().then_some(LennardJones { floor2: 1.0, ..LennardJones::default() });
    };
    let sigma = sigma / unit;
    Some(LennardJones {
        repulsion: (48.0 * epsilon * sigma.powi(12)) as f32,
        attraction: (24.0 * epsilon * sigma.powi(6)) as f32,
        cutoff2: (cutoff / unit).powi(2) as f32,
        force_shift: (-shift.1 * unit) as f32,
        energy_shift: (shift.0 - cutoff * shift.1) as f32,
        floor2: (0.02 * sigma).powi(2) as f32,
        unused: [0.0; 2],
    })
}

fn tabulated_law(model: &Model) -> PairLaw {
    let (count, distinct) = (model.species.len(), model.pairs.distinct());
    let intervals = (0..distinct.len() as u32 * table::INTERVALS).into_par_iter().map(|k| {
        let pair = &distinct[(k / table::INTERVALS) as usize];
        if pair.terms.is_empty() {
            [0.0; 4]
        } else {
            table::interval(pair, model.cutoff, k % table::INTERVALS)
        }
    });
    let link = |k: usize| {
        let index = model.pairs.index(k / count, k % count);
        let cutoff = if distinct[index].terms.is_empty() { model.cutoff } else { distinct[index].cutoff };
        TableLink {
            inverse_cutoff2: (model.cutoff / cutoff).powi(2) as f32,
            first: index as u32 * table::INTERVALS,
        }
    };
    PairLaw::Tabulated { links: (0..count * count).map(link).collect(), intervals: intervals.collect() }
}
