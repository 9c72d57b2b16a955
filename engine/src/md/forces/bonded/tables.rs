//! Builds the [`BondedTables`] that both back ends read: each atom's charge, exclusions, 1-4 pairs, bonded
//! terms and constraint cluster. `kernels/src/layout/molecule.rs` describes the layout.

use std::collections::HashMap;

use meniscus_kernels::layout::ParticleColumns;
use meniscus_kernels::layout::molecule::{
    BondedTables, PmeGrid, SPECIES_MASK, TemplateAtom, TermParams, TermRef,
};
use rayon::prelude::*;

use crate::md::counts::AtomCounts;
use crate::md::forces::electrostatics::spline_moduli;
use crate::md::model::MdModel;
use crate::md::topology::{BondedStyle, MoleculeTemplate};
use crate::space::GridMapping;

/// Returns `None` for a system with neither bonds nor charges, which runs the fused step instead.
pub(crate) fn bonded_tables(
    model: &MdModel,
    counts: &AtomCounts,
    mapping: &GridMapping,
    columns: &ParticleColumns,
) -> Option<BondedTables> {
    let assembly = &counts.assembly;
    if model.electrostatics.is_none()
        && assembly.blocks.iter().all(|piece| piece.template.topology.terms.is_empty())
    {
        return None;
    }
    let mut builder = TablesBuilder { model, tables: BondedTables::default(), term_indices: HashMap::new() };
    // The first template atoms stand for single atoms, one for each species.
    let unconstrained = |&charge: &f64| TemplateAtom {
        charge: scaled_charge(model, charge),
        cluster: TemplateAtom::UNCONSTRAINED,
        ..TemplateAtom::default()
    };
    builder.tables.template_atoms.extend(assembly.species_charges.iter().map(unconstrained));
    let firsts: Vec<_> = assembly.blocks.iter().map(|piece| builder.add_template(&piece.template)).collect();

    let mut template_atom_of = vec![0; columns.positions.len()];
    for (position, velocity) in columns.positions.iter().zip(&columns.velocities) {
        template_atom_of[velocity.id as usize] = position.species() as u32;
    }
    template_atom_of.par_iter_mut().enumerate().for_each(|(id, template_atom)| {
        *template_atom = assembly.locate(id).map_or(*template_atom, |(piece, atom)| firsts[piece] + atom);
    });
    let species = || 0..model.species.len();
    let is_charge_only = |own: usize| species().all(|other| model.pairs.get(own, other).terms.is_empty());
    Some(BondedTables {
        charge_only_species: species().map(|own| u64::from(is_charge_only(own)) << own).sum(),
        template_atom_of,
        edges: mapping.edges(),
        coulomb: model.electrostatics.map(|electrostatics| electrostatics.compile(model.cutoff)),
        pme: pme_grid(model, counts, mapping).map(|pme_grid| (pme_grid, spline_moduli(&pme_grid))),
        has_frozen_charges: counts.has_frozen_charges,
        ..builder.tables
    })
}

pub(crate) fn pme_grid(model: &MdModel, counts: &AtomCounts, mapping: &GridMapping) -> Option<PmeGrid> {
    let largest = scaled_charge(model, counts.largest_charge).max(1e-10);
    // PME's net force is canceled to conserve momentum. Frozen charges break that conservation anyway, and
    // their forces on each other must not move the other atoms, so an infinite mass turns the correction off.
    let mass = if counts.has_frozen_charges { f64::INFINITY } else { counts.mass };
    model.electrostatics?.pme_grid(mapping, model.cutoff, largest, mass)
}

/// The charge in the back ends' units, in which the Coulomb energy is q q′ / r. Its low bits are rounded off
/// to leave room for a species, which changes it by at most four parts in a million.
fn scaled_charge(model: &MdModel, charge: f64) -> f32 {
    let scale = model
        .electrostatics
        .map_or(0.0, |electrostatics| (electrostatics.coulomb_constant / model.cutoff).sqrt());
    f32::from_bits((((charge * scale) as f32).to_bits() + SPECIES_MASK / 2) & !SPECIES_MASK)
}

struct TablesBuilder<'a> {
    model: &'a MdModel,
    tables: BondedTables,
    /// The index of each distinct [`TermParams`] so far, keyed by its bits.
    term_indices: HashMap<[u32; 5], u32>,
}

impl TablesBuilder<'_> {
    /// Adds a molecule template, and returns the index of its first [`TemplateAtom`].
    fn add_template(&mut self, template: &MoleculeTemplate) -> u32 {
        let (first_template_atom, first_cluster) =
            (self.tables.template_atoms.len() as u32, self.tables.clusters.len());
        self.tables.clusters.extend(template.clusters.iter().map(|cluster| cluster.1));
        let bonded_terms = self.bonded_terms(template);
        let mut bonded_terms = bonded_terms.into_iter().peekable();
        for (atom, &charge) in (0..).zip(&template.topology.charges) {
            let (first, is_charged) =
                (self.tables.term_refs.len() as u32, self.model.electrostatics.is_some());
            let near = template.special_pairs(atom, &self.model.pair_scaling);
            let (inactive, active): (Vec<_>, _) =
                near.partition(|near| near.is_constrained || !is_charged && near.scale_factors[0] == 0.0);
            for near in inactive.iter().chain(&active) {
                let term = self.intern_term(
                    TermParams::EXCLUDED_PAIR,
                    [near.scale_factors[0], near.scale_factors[1], 0.0, 0.0],
                );
                self.tables
                    .term_refs
                    .push(TermRef { offsets: [0, near.other.wrapping_sub(atom) as i32, 0, 0], term });
            }
            let bonded = self.tables.term_refs.len() as u32;
            self.tables.term_refs.extend(std::iter::from_fn(|| {
                Some(bonded_terms.next_if(|bonded_term| bonded_term.0 == atom)?.1)
            }));
            let cluster = template.cluster_of(atom).map_or(TemplateAtom::UNCONSTRAINED, |number| {
                if template.clusters[number].0 == atom {
                    (first_cluster + number) as u32
                } else {
                    TemplateAtom::SATELLITE
                }
            });
            let (charge, end) = (scaled_charge(self.model, charge), self.tables.term_refs.len() as u32);
            self.tables.template_atoms.push(TemplateAtom {
                charge,
                first,
                first_active: first + inactive.len() as u32,
                first_bonded: bonded,
                end,
                cluster,
            });
        }
        first_template_atom
    }

    /// One [`TermRef`] for each atom of each bonded term, paired with that atom and sorted by it.
    fn bonded_terms(&mut self, template: &MoleculeTemplate) -> Vec<(u32, TermRef)> {
        let topology = &template.topology;
        let terms: Vec<_> = topology.types.iter().map(|kind| self.terms(&kind.style)).collect();
        let mut term_refs = Vec::new();
        for ((atoms, _), bonded_term) in topology.typed_terms().zip(&topology.terms) {
            for (&own, &term) in atoms
                .iter()
                .flat_map(|own| terms[bonded_term.type_index as usize].iter().map(move |term| (own, term)))
            {
                let mut offsets =
                    std::array::from_fn(|k| atoms.get(k).map_or(0, |atom| atom.wrapping_sub(own) as i32));
                if atoms.len() == 2 && offsets[1] == 0 {
                    offsets.swap(0, 1);
                }
                term_refs.push((own, TermRef { offsets, term }));
            }
        }
        term_refs.sort_by_key(|term_ref| term_ref.0);
        term_refs
    }

    /// The indices of the [`TermParams`] that make up a bonded type. A dihedral has one for each cosine, and
    /// a constraint has none.
    fn terms(&mut self, style: &BondedStyle) -> Vec<u32> {
        match style.converted(self.model.cutoff.recip(), 1.0) {
            BondedStyle::HarmonicBond { k, length } => {
                vec![self.intern_term(TermParams::HARMONIC, [k, length, 0.0, 0.0])]
            }
            BondedStyle::FeneBond { k, max_length, epsilon, sigma } => {
                vec![self.intern_term(TermParams::FENE, [k, max_length * max_length, epsilon, sigma * sigma])]
            }
            BondedStyle::HarmonicAngle { k, angle } => {
                vec![self.intern_term(TermParams::ANGLE, [k, angle, 0.0, 0.0])]
            }
            BondedStyle::PeriodicDihedral(terms) => terms
                .iter()
                .map(|term| self.intern_term(TermParams::DIHEDRAL, [term.k, term.n, term.phase, 0.0]))
                .collect(),
            BondedStyle::BondConstraint { .. }
            | BondedStyle::AngleConstraint { .. }
            | BondedStyle::Unsupported(_) => Vec::new(),
        }
    }

    /// Returns the index of these parameters, and adds them to the table if they are new.
    fn intern_term(&mut self, style: u32, values: [f64; 4]) -> u32 {
        let (term, terms) =
            (TermParams { style, values: values.map(|value| value as f32) }, &mut self.tables.terms);
        *self.term_indices.entry(bytemuck::cast(term)).or_insert_with(|| {
            terms.push(term);
            terms.len() as u32 - 1
        })
    }
}
