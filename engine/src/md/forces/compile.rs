//! Turns a model into the list of force terms that both back ends walk, with single-precision parameters.

use std::collections::HashMap;

use meniscus_kernels::layout::{
    AtomTables, BondedArray, BondedParams, ChargePacking, ExternalField, ForceField, ForceTerm, LennardJones,
    PairForces, PairStyle, PairTableRef, ParticleColumns, PmeGrid, PmeParams, SwitchParams,
};
use rayon::prelude::*;

use super::atom_tables::{atom_tables, merge_equal_atoms};
use super::bonded::arrays::bonded_arrays;
use super::pair::potential::{PairForm, PairPotential, TruncatedPotential};
use super::pair::switch::Switch;
use super::pair::table;
use super::pme::bspline::spline_moduli;
use super::restraint;
use crate::md::counts::AtomCounts;
use crate::md::model::MdModel;
use crate::md::topology::SystemTopology;
use crate::space::GridMapping;

pub(crate) fn compile_forces(
    model: &MdModel,
    counts: &AtomCounts,
    mapping: &GridMapping,
    columns: &ParticleColumns,
) -> ForceField {
    let system = &*counts.topology;

    let charges = ChargeScale::new(model, counts);
    let mut atoms = needs_atom_tables(model, system)
        .then(|| atom_tables(model, system, columns, mapping.edges(), &|charge| charges.scale(charge)));
    let bonded = atoms.as_ref().and_then(|atoms| bonded_term(system, atoms, model));
    if let Some(atoms) = &mut atoms {
        merge_equal_atoms(atoms, bonded.as_ref().map_or(&[], |bonded| &bonded.arrays));
    }
    let pme = pme_grid(model, counts, mapping).map(|grid| PmeParams {
        grid,
        moduli: spline_moduli(&grid),
        has_frozen_charges: counts.has_frozen_charges,
    });
    let terms = bonded.map(ForceTerm::Bonded).into_iter().chain(pme.map(ForceTerm::Pme));
    ForceField {
        many_body: model.many_body.iter().map(|potential| potential.compile(model.cutoff)).collect(),
        skips_pairs: atoms.is_none()
            && !model.many_body.is_empty()
            && model.pairs.distinct().iter().all(|pair| pair.terms.is_empty()),
        lists_frozen_pairs: model.frozen_atoms_interact(),
        pair: pair_term(model, charges.packing, atoms.is_some()),
        terms: terms.chain(restraint::compile(model, system, mapping)).collect(),
        external: external_field(model, mapping),
        walls: model.species.iter().map(|species| species.walls.map(|wall| wall.to_params())).collect(),
        species_masses: model
            .species
            .iter()
            .map(|species| [species.mass as f32, species.mass.recip() as f32])
            .collect(),
        atoms,
    }
}

/// Converts charges to the back ends' units, in which the Coulomb energy is q q′ / r.
struct ChargeScale {
    factor: f64,
    packing: ChargePacking,
}

impl ChargeScale {
    fn new(model: &MdModel, counts: &AtomCounts) -> Self {
        let factor = model.electrostatics.map_or(0.0, |own| (own.coulomb_constant / model.cutoff).sqrt());
        Self {
            factor,
            packing: ChargePacking::new(model.species.len(), (counts.largest_charge * factor) as f32),
        }
    }

    /// The charge is rounded as a halo rounds it, so that every force term sees the same value.
    fn scale(&self, charge: f64) -> f32 {
        self.packing.charge(self.packing.pack((charge * self.factor) as f32))
    }
}

/// Whether the forces are summed term by term, and then integrated by constraint cluster.
pub(in crate::md) fn needs_atom_tables(model: &MdModel, system: &SystemTopology) -> bool {
    let has_bonds = system.blocks.iter().any(|block| !block.template.topology.terms.is_empty());
    has_bonds || model.electrostatics.is_some() || !model.restraints.is_empty()
}

/// The PME grid's parameters in the current box, or `None` without PME.
pub(crate) fn pme_grid(model: &MdModel, counts: &AtomCounts, mapping: &GridMapping) -> Option<PmeGrid> {
    let largest = ChargeScale::new(model, counts).scale(counts.largest_charge).max(1e-10);
    // PME's net force is canceled to conserve momentum. Frozen charges break that conservation anyway, and
    // their forces on each other must not move the other atoms, so an infinite mass turns the correction off.
    let mass = if counts.has_frozen_charges { f64::INFINITY } else { counts.mass };
    model.electrostatics?.pme_grid(mapping, model.cutoff, largest, mass)
}

fn bonded_term(system: &SystemTopology, atoms: &AtomTables, model: &MdModel) -> Option<BondedParams> {
    /// In cutoffs. The copies of busy atoms have 32 bits for a periodic edge, and would be too coarse in a
    /// longer one.
    const MAX_BUSY_EDGE: f64 = 500.0;
    let (unit, domain) = (model.cutoff, &model.domain);
    let longest_edge = (0..3)
        .filter(|&axis| domain.is_periodic(axis))
        .map(|axis| domain.cell.col(axis).length())
        .fold(0.0, f64::max);
    let arrays = bonded_arrays(system, unit);
    let is_idle_in_steps =
        arrays.is_empty() && atoms.template_atoms.iter().all(|atom| atom.first_active == atom.end_excluded);
    let busy_ids = if longest_edge < MAX_BUSY_EDGE * unit { busy_ids(atoms, &arrays) } else { Vec::new() };
    (!arrays.is_empty() || !atoms.exceptions.is_empty()).then_some(BondedParams {
        arrays,
        is_idle_in_steps,
        busy_ids,
    })
}

/// See [`BondedParams::busy_ids`].
fn busy_ids(atoms: &AtomTables, arrays: &[BondedArray]) -> Vec<u32> {
    /// A bead of a polymer has about two terms, and an atom of a protein forty.
    const MANY_TERMS: u64 = 12;
    let term_count = |id: u32| {
        let number = atoms.template_atom_of[id as usize] as usize;
        let own = &atoms.template_atoms[number];
        let records = arrays.iter().map(|array| array.starts[number + 1] - array.starts[number]);
        u64::from(own.end_excluded - own.first_active + records.sum::<u32>())
    };
    let busy = || (0..atoms.template_atom_of.len() as u32).into_par_iter().filter(|&id| term_count(id) > 0);
    let has_many = busy().map(term_count).sum::<u64>() >= MANY_TERMS * busy().count() as u64;
    let mut ids: Vec<_> = if has_many { busy().collect() } else { Vec::new() };
    // Atoms with alike terms then share a warp, and their partners are still close together in memory.
    ids.par_chunks_mut(512).for_each(|chunk| chunk.sort_by_key(|&id| std::cmp::Reverse(term_count(id))));
    ids
}

fn pair_term(model: &MdModel, packing: ChargePacking, has_atom_tables: bool) -> PairForces {
    let species = model.species.len();
    let coulomb = model.electrostatics.map(|electrostatics| electrostatics.compile(model.cutoff, packing));
    let is_charge_only =
        |&own: &usize| (0..species).all(|other| model.pairs.get(own, other).terms.is_empty());
    let analytic = analytic_style(model, has_atom_tables);
    PairForces {
        switch: analytic_switch(model).filter(|_| analytic.is_some()),
        style: analytic.unwrap_or_else(|| tabulated_style(model)),
        species,
        coulomb,
        charge_only_species: (0..species).filter(is_charge_only).collect(),
    }
}

fn external_field(model: &MdModel, mapping: &GridMapping) -> ExternalField {
    let fixed_point_unit = |axis: usize| mapping.fixed_point_unit.col(axis)[axis];
    let walled = |axis: usize| model.domain.is_wall(2 * axis + 1);
    let box_upper = |axis| {
        if walled(axis) { (model.domain.width(axis) / fixed_point_unit(axis)).round() as i64 } else { 0 }
    };
    ExternalField {
        box_upper: std::array::from_fn(box_upper),
        gravity: model.gravity.as_vec3().to_array(),
        fixed_point_unit: std::array::from_fn(|axis| fixed_point_unit(axis) as f32),
        walled_sides: (0..6).map(|side| u32::from(model.domain.is_wall(side)) << side).sum(),
        cutoff: model.cutoff as f32,
    }
}

/// The analytic Lennard-Jones style, or `None` if tables are needed. Every pair must be plain 12-6
/// Lennard-Jones or not interact. Systems with bonds or charges have fewer kernel variants, so they also need
/// tables for a shifted force.
fn analytic_style(model: &MdModel, has_atom_tables: bool) -> Option<PairStyle> {
    let is_switched =
        model.pairs.distinct().iter().flat_map(|pair| &pair.terms).any(|term| term.switch.is_some());
    if is_switched && analytic_switch(model).is_none() {
        return None;
    }
    let species = model.species.len();
    let pairs = (0..species * species)
        .map(|k| lennard_jones(model.pairs.get(k / species, k % species), model.cutoff));
    let pairs: Vec<_> = pairs.collect::<Option<_>>()?;
    if !has_atom_tables {
        let is_uniform = pairs.iter().all(|pair| *pair == pairs[0]);
        return Some(if is_uniform { PairStyle::Uniform(pairs[0]) } else { PairStyle::Mixed(pairs) });
    }
    let style = PairStyle::Mixed(pairs);
    (!style.is_force_shifted()).then_some(style)
}

/// The switch of a charged system in which every pair potential has the same one, up to the longest cutoff.
fn analytic_switch(model: &MdModel) -> Option<SwitchParams> {
    let mut terms = model.pairs.distinct().iter().flat_map(|pair| &pair.terms).peekable();
    let switch = terms.peek()?.switch.filter(|_| model.electrostatics.is_some())?;
    terms
        .all(|term| term.switch == Some(switch) && term.cutoff == model.cutoff)
        .then(|| switch.to_params(model.cutoff))?
}

/// The pair's coefficients with lengths in `unit`, if it is one 12-6 term or has no interaction.
fn lennard_jones(pair: &PairPotential, unit: f64) -> Option<LennardJones> {
    let [
        ref term @ TruncatedPotential {
            form: PairForm::Mie { sigma, epsilon, n: 12.0, m: 6.0 },
            cutoff,
            shift,
            switch,
            ..
        },
    ] = pair.terms[..]
    else {
        return pair.terms.is_empty().then_some(LennardJones { min_r2: 1.0, ..LennardJones::default() });
    };
    // A switched force lowers the energy by a constant up to the start of the switch.
    let lowered_by = switch.map_or(0.0, |Switch { start, .. }| term.form.at(start).0 - term.at(start).0);
    let sigma = sigma / unit;
    Some(LennardJones {
        repulsion: (48.0 * epsilon * sigma.powi(12)) as f32,
        attraction: (24.0 * epsilon * sigma.powi(6)) as f32,
        cutoff2: (cutoff / unit).powi(2) as f32,
        force_shift: (-shift.1 * unit) as f32,
        energy_shift: (shift.0 - cutoff * shift.1 + lowered_by) as f32,
        min_r2: (0.02 * sigma).powi(2) as f32,
        unused: [0.0; 2],
    })
}

/// The potentials that need a spline table each, and the number of the table of each unordered pair of
/// species. Pairs with the same Mie potential share a table, as do those that do not interact.
fn distinct_tables(model: &MdModel) -> (Vec<&PairPotential>, Vec<u32>) {
    let mut tables = Vec::new();
    let mut shared = HashMap::new();
    let numbers = model.pairs.distinct().iter().map(|pair| {
        let key = match pair.terms[..] {
            [] => Some(([0; 8], None)),
            [
                TruncatedPotential {
                    form: PairForm::Mie { sigma, epsilon, n, m },
                    cutoff,
                    shift,
                    switch,
                    ..
                },
            ] => {
                let start = switch.map_or(0.0, |switch| switch.start);
                Some((
                    [sigma, epsilon, n, m, cutoff, shift.0, shift.1, start].map(f64::to_bits),
                    switch.map(|switch| switch.kind),
                ))
            }
            _ => None,
        };
        let mut add = || {
            tables.push(pair);
            tables.len() as u32 - 1
        };
        match key {
            Some(key) => *shared.entry(key).or_insert_with(add),
            None => add(),
        }
    });
    let numbers = numbers.collect();
    (tables, numbers)
}

/// The memory that the pair term's spline tables take, which matters with hundreds of species.
pub(crate) fn pair_table_bytes(model: &MdModel) -> f64 {
    if analytic_style(model, model.has_bonds_or_charges()).is_some() {
        return 0.0;
    }
    (distinct_tables(model).0.len() * table::INTERVALS as usize * size_of::<[f32; 4]>()) as f64
}

fn tabulated_style(model: &MdModel) -> PairStyle {
    let (tables, numbers) = distinct_tables(model);
    let intervals = (0..tables.len() as u32 * table::INTERVALS).into_par_iter().map(|k| {
        let pair = tables[(k / table::INTERVALS) as usize];
        if pair.terms.is_empty() {
            [0.0; 4]
        } else {
            table::interval(pair, model.cutoff, k % table::INTERVALS)
        }
    });
    let species = model.species.len();
    let table_ref = |k: usize| {
        let number = numbers[model.pairs.index(k / species, k % species)];
        let pair = tables[number as usize];
        let cutoff = if pair.terms.is_empty() { model.cutoff } else { pair.cutoff };
        PairTableRef {
            inverse_cutoff2: (model.cutoff / cutoff).powi(2) as f32,
            first: number * table::INTERVALS,
        }
    };
    PairStyle::Tabulated {
        table_refs: (0..species * species).map(table_ref).collect(),
        intervals: intervals.collect(),
    }
}
