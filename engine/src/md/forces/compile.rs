//! Converts a model's force field to the single-precision parameters that both back ends read.

use meniscus_kernels::layout::molecule::BondedTables;
use meniscus_kernels::layout::{ExternalField, ForceParams, LennardJones, PairStyle, PairTableRef};
use rayon::prelude::*;

use super::pair::potential::{PairForm, PairPotential, TruncatedPotential};
use super::pair::table;
use crate::md::model::MdModel;
use crate::space::GridMapping;

pub(crate) fn compile_forces(
    model: &MdModel,
    mapping: &GridMapping,
    tables: Option<BondedTables>,
) -> ForceParams {
    let fixed_point_unit = |axis: usize| mapping.fixed_point_unit.col(axis)[axis];
    let walled = |axis: usize| model.domain.is_wall(2 * axis + 1);
    let box_upper = |axis| {
        if walled(axis) { (model.domain.width(axis) / fixed_point_unit(axis)).round() as i64 } else { 0 }
    };
    ForceParams {
        pair_style: analytic_style(model, tables.as_ref()).unwrap_or_else(|| tabulated_style(model)),
        external: ExternalField {
            box_upper: std::array::from_fn(box_upper),
            gravity: model.gravity.as_vec3().to_array(),
            fixed_point_unit: std::array::from_fn(|axis| fixed_point_unit(axis) as f32),
            walled_sides: (0..6).map(|side| u32::from(model.domain.is_wall(side)) << side).sum(),
            cutoff: model.cutoff as f32,
        },
        masses: model
            .species
            .iter()
            .map(|species| [species.mass as f32, species.mass.recip() as f32])
            .collect(),
        walls: model.species.iter().map(|species| species.walls.map(|wall| wall.to_params())).collect(),
        bonded: tables,
    }
}

/// The analytic Lennard-Jones style, or `None` if a table is needed. Every pair must be plain 12-6
/// Lennard-Jones or not interact. Systems with bonds or charges have fewer kernel variants, so they also need
/// the table for a shifted force, or for a Coulomb polynomial with many coefficients.
fn analytic_style(model: &MdModel, tables: Option<&BondedTables>) -> Option<PairStyle> {
    let count = model.species.len();
    let pairs =
        (0..count * count).map(|k| lennard_jones(model.pairs.get(k / count, k % count), model.cutoff));
    let pairs: Vec<_> = pairs.collect::<Option<_>>()?;
    let Some(tables) = tables else {
        let is_uniform = pairs.iter().all(|pair| *pair == pairs[0]);
        return Some(if is_uniform { PairStyle::Uniform(pairs[0]) } else { PairStyle::Mixed(pairs) });
    };
    Some(PairStyle::Mixed(pairs)).filter(|style| {
        !style.is_force_shifted() && tables.coulomb.is_none_or(|style| style.has_few_coeffs())
    })
}

/// The pair's coefficients with lengths in `unit`, if it is one 12-6 term or has no interaction.
fn lennard_jones(pair: &PairPotential, unit: f64) -> Option<LennardJones> {
    let [TruncatedPotential { form: PairForm::Mie { sigma, epsilon, n: 12.0, m: 6.0 }, cutoff, shift, .. }] =
        pair.terms[..]
    else {
        return pair.terms.is_empty().then_some(LennardJones { min_r2: 1.0, ..LennardJones::default() });
    };
    let sigma = sigma / unit;
    Some(LennardJones {
        repulsion: (48.0 * epsilon * sigma.powi(12)) as f32,
        attraction: (24.0 * epsilon * sigma.powi(6)) as f32,
        cutoff2: (cutoff / unit).powi(2) as f32,
        force_shift: (-shift.1 * unit) as f32,
        energy_shift: (shift.0 - cutoff * shift.1) as f32,
        min_r2: (0.02 * sigma).powi(2) as f32,
        unused: [0.0; 2],
    })
}

/// One spline table for each distinct pair potential.
fn tabulated_style(model: &MdModel) -> PairStyle {
    let (count, distinct) = (model.species.len(), model.pairs.distinct());
    let intervals = (0..distinct.len() as u32 * table::INTERVALS).into_par_iter().map(|k| {
        let pair = &distinct[(k / table::INTERVALS) as usize];
        if pair.terms.is_empty() {
            [0.0; 4]
        } else {
            table::interval(pair, model.cutoff, k % table::INTERVALS)
        }
    });
    let table_ref = |k: usize| {
        let index = model.pairs.index(k / count, k % count);
        let cutoff = if distinct[index].terms.is_empty() { model.cutoff } else { distinct[index].cutoff };
        PairTableRef {
            inverse_cutoff2: (model.cutoff / cutoff).powi(2) as f32,
            first: index as u32 * table::INTERVALS,
        }
    };
    PairStyle::Tabulated {
        table_refs: (0..count * count).map(table_ref).collect(),
        intervals: intervals.collect(),
    }
}
