//! Sorts a system's bonded terms into one [`BondedArray`] for each style.

use meniscus_kernels::layout::BondedArray;
use rayon::prelude::*;

use super::formulas::BondedFormula;
use crate::md::topology::{MoleculeBlock, SystemTopology};

/// By bonded type of one template: its formulas, each with its parameters.
type TypeFormulas = Vec<Vec<(BondedFormula, Vec<f64>)>>;

/// `unit` is the longest cutoff. Template atoms are numbered as in `atom_tables.rs`: first one for each
/// species, and then those of each block's template.
pub(crate) fn bonded_arrays(system: &SystemTopology, unit: f64) -> Vec<BondedArray> {
    let of_block = |block: &MoleculeBlock| {
        block
            .template
            .topology
            .types
            .iter()
            .map(|own| own.style.converted(unit.recip(), 1.0).formulas())
            .collect()
    };
    let formulas: Vec<TypeFormulas> = system.blocks.iter().map(of_block).collect();
    let arrays =
        (0..BondedFormula::ALL.len()).into_par_iter().map(|style| bonded_array(system, style, &formulas));
    arrays.filter(|array| !array.records.is_empty()).collect()
}

/// One atom's part in one term of a template.
struct Member<'a> {
    atom: u32,
    term_atoms: &'a [u32],
    first_param: usize,
}

fn bonded_array(system: &SystemTopology, style: usize, formulas: &[TypeFormulas]) -> BondedArray {
    let mut array = BondedArray { style, starts: vec![0; system.species.len()], ..BondedArray::default() };
    let mut count = 0;
    for (block, formulas) in system.blocks.iter().zip(formulas) {
        let topology = &block.template.topology;
        // By bonded type: where the parameters of each of its formulas of this style start.
        let mut first_params = vec![Vec::new(); topology.types.len()];
        for (formulas, firsts) in formulas.iter().zip(&mut first_params) {
            for (_, params) in formulas.iter().filter(|(formula, _)| *formula == BondedFormula::ALL[style]) {
                firsts.push(array.params.len());
                array.params.extend(params.iter().map(|&value| value as f32));
            }
        }
        let mut members = Vec::new();
        for term in &topology.terms {
            let term_atoms = topology.atoms_of(term);
            for &atom in term_atoms {
                let firsts = first_params[term.type_index as usize].iter();
                members.extend(firsts.map(|&first_param| Member { atom, term_atoms, first_param }));
            }
        }
        members.sort_by_key(|member| member.atom);
        let before = |atom: u32| members.partition_point(|member| member.atom < atom);
        array
            .starts
            .extend((0..block.template.atom_count() as u32).map(|atom| (count + before(atom)) as u32));
        count += members.len();
        for Member { atom, term_atoms, first_param } in members {
            array.records.push(first_param as i32);
            match *term_atoms {
                [a, b] => {
                    array.records.extend([0, (if a == atom { b } else { a }).wrapping_sub(atom) as i32])
                }
                _ => array.records.extend(term_atoms.iter().map(|other| other.wrapping_sub(atom) as i32)),
            }
        }
    }
    array.starts.push(count as u32);
    array
}
