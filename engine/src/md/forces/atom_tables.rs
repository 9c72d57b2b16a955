//! Builds the [`AtomTables`] that both back ends read: each atom's mass, charge, exclusions, scaled (1-4)
//! pairs and constraint cluster. `kernels/src/layout/atom_tables.rs` describes the layout.

use std::collections::HashMap;

use bytemuck::{bytes_of, cast_slice};
use meniscus_kernels::layout::{AtomTables, BondedArray, PairException, ParticleColumns, TemplateAtom};
use rayon::prelude::*;

use crate::md::constraints::virtual_sites::site_tables;
use crate::md::model::MdModel;
use crate::md::topology::{MoleculeTemplate, SystemTopology};

/// `scale_charge` converts a charge to the back ends' units, and `edges` is [`AtomTables::edges`].
pub(super) fn atom_tables(
    model: &MdModel,
    system: &SystemTopology,
    columns: &ParticleColumns,
    edges: [i64; 3],
    scale_charge: &dyn Fn(f64) -> f32,
) -> AtomTables {
    let mut builder =
        TablesBuilder { model, scale_charge, tables: AtomTables { edges, ..AtomTables::default() } };
    // The first template atoms stand for the atoms that are in no molecule, one for each species.
    for species in &system.species {
        let atom = builder.unbonded_atom(species.mass, species.charge);
        builder.tables.template_atoms.push(atom);
    }
    let firsts: Vec<_> = system.blocks.iter().map(|block| builder.add_template(&block.template)).collect();

    let mut template_atom_of = vec![0; columns.positions.len()];
    for (position, velocity) in columns.positions.iter().zip(&columns.velocities) {
        template_atom_of[velocity.id as usize] = position.species() as u32;
    }
    template_atom_of.par_iter_mut().enumerate().for_each(|(id, template_atom)| {
        *template_atom = system.locate(id).map_or(*template_atom, |(block, atom)| firsts[block] + atom);
    });
    let (sites, family_starts) = site_tables(system, model.cutoff);
    AtomTables { template_atom_of, sites, family_starts, ..builder.tables }
}

/// Maps atoms that have no bonded terms and are alike to one template atom. An imported system is a single
/// template, whose thousands of waters would otherwise each have entries of their own, and miss the cache.
pub(super) fn merge_equal_atoms(tables: &mut AtomTables, bonded_arrays: &[BondedArray]) {
    let mut first_with = HashMap::new();
    let merged = |number: usize| {
        let atom = &tables.template_atoms[number];
        if bonded_arrays.iter().any(|array| array.starts[number] < array.starts[number + 1]) {
            return number as u32;
        }
        let cluster = tables.clusters.get(atom.cluster as usize).map_or(bytes_of(&atom.cluster), bytes_of);
        let exceptions: &[u8] = cast_slice(&tables.exceptions[atom.first as usize..atom.end as usize]);
        let ranges = [atom.first_active - atom.first, atom.end_excluded - atom.first];
        *first_with
            .entry((
                [atom.mass, atom.inverse_mass, atom.charge].map(f32::to_bits),
                cluster,
                exceptions,
                ranges,
            ))
            .or_insert(number as u32)
    };
    let numbers: Vec<_> = (0..tables.template_atoms.len()).map(merged).collect();
    tables.template_atom_of.par_iter_mut().for_each(|number| *number = numbers[*number as usize]);
}

struct TablesBuilder<'a> {
    model: &'a MdModel,
    scale_charge: &'a dyn Fn(f64) -> f32,
    tables: AtomTables,
}

impl TablesBuilder<'_> {
    fn unbonded_atom(&self, mass: f64, charge: f64) -> TemplateAtom {
        TemplateAtom {
            mass: mass as f32,
            inverse_mass: if mass > 0.0 { mass.recip() as f32 } else { 0.0 },
            charge: (self.scale_charge)(charge),
            cluster: if mass > 0.0 { TemplateAtom::UNCONSTRAINED } else { TemplateAtom::VIRTUAL_SITE },
            ..TemplateAtom::default()
        }
    }

    /// Adds a molecule template, and returns the index of its first [`TemplateAtom`].
    fn add_template(&mut self, template: &MoleculeTemplate) -> u32 {
        let first_template_atom = self.tables.template_atoms.len() as u32;
        let first_cluster = self.tables.clusters.len();
        self.tables.clusters.extend(template.clusters.iter().map(|(_, cluster)| cluster));
        let partners = term_partners(template);
        let mut partners = &partners[..];
        for (atom, (&mass, &charge)) in (0..).zip(template.masses.iter().zip(&template.topology.charges)) {
            let mut entry = self.unbonded_atom(mass, charge);
            if let Some(number) = template.cluster_of(atom) {
                let is_center = template.clusters[number].0 == atom;
                entry.cluster =
                    if is_center { (first_cluster + number) as u32 } else { TemplateAtom::SATELLITE };
            }
            let own;
            (own, partners) = partners.split_at(partners.partition_point(|pair| pair[0] == atom));
            self.add_exceptions(template, atom, own, &mut entry);
            self.tables.template_atoms.push(entry);
        }
        first_template_atom
    }

    /// Lists an atom's exceptions, and notes their ranges in `entry`. `partners` are its [`term_partners`].
    fn add_exceptions(
        &mut self,
        template: &MoleculeTemplate,
        atom: u32,
        partners: &[[u32; 2]],
        entry: &mut TemplateAtom,
    ) {
        let is_charged = self.model.electrostatics.is_some();
        let (idle, active): (Vec<_>, Vec<_>) = template
            .special_pairs(atom, &self.model.pair_scaling)
            .partition(|pair| pair.is_constrained || !is_charged && pair.pair_scale == 0.0);
        let exception = |other: u32, pair_scale: f64, coulomb_scale: f64| PairException {
            offset: other.wrapping_sub(atom) as i32,
            pair_scale: pair_scale as f32,
            coulomb_scale: coulomb_scale as f32,
        };
        let special = || idle.iter().chain(&active);
        let exceptions = &mut self.tables.exceptions;
        entry.first = exceptions.len() as u32;
        entry.first_active = entry.first + idle.len() as u32;
        exceptions.extend(special().map(|pair| exception(pair.other, pair.pair_scale, pair.coulomb_scale)));
        entry.end_excluded = exceptions.len() as u32;
        let unscaled = partners.iter().filter(|[_, other]| special().all(|pair| pair.other != *other));
        exceptions.extend(unscaled.map(|&[_, other]| exception(other, 1.0, 1.0)));
        entry.end = exceptions.len() as u32;
    }
}

/// Every ordered pair of atoms that share a bonded term, once and sorted.
fn term_partners(template: &MoleculeTemplate) -> Vec<[u32; 2]> {
    let mut pairs = Vec::new();
    for (atoms, _) in template.topology.typed_terms() {
        for &atom in atoms {
            pairs.extend(atoms.iter().filter(|&&other| other != atom).map(|&other| [atom, other]));
        }
    }
    pairs.par_sort_unstable();
    pairs.dedup();
    pairs
}
