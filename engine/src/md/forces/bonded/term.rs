//! The bonded force term on the CPU: the corrections for exclusions, the scaled (1-4) pairs, and the bonded
//! terms of every style. Lengths are in units of the longest cutoff. CUDA twin: `kernels/cuda/md/bonded.cuh`.
//!
//! Threads take chunks of consecutive ids, and each term is evaluated once, by the chunk that has its first
//! atom. A molecule's ids are consecutive, so most forces fall within the chunk. The others are added
//! afterwards, in order. A term whose atoms are all frozen counts for nothing.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};
use glam::{DVec3, DVec4, I64Vec3, Vec4};
use meniscus_kernels::layout::{
    BondedArray, BondedParams, CoulombParams, EnergyTerm, PairException, PairStyle, Timings,
};
use rayon::prelude::*;

use super::formulas::{BondedFormula, MAX_TERM_ATOMS, TermForces};
use crate::md::forces::pair::simd::{MixedLj, PairTerm, SimdPairStyle, SwitchedLj, TabulatedPair};
use crate::md::forces::term::{CpuForceTerm, TermInputs, TermOutputs};
use crate::md::reductions::{MdReductions, add_outer_product};
use crate::neighbor::DisjointSlice;

/// The ids in a chunk. A protein has all the work in a few thousand atoms, which must be spread over the
/// threads.
const CHUNK: usize = 128;

pub(crate) struct CpuBonded {
    /// With only the record of each term's first atom.
    params: BondedParams,
    chunks: Vec<ChunkResult>,
}

/// What a chunk leaves to be added in order.
#[derive(Default)]
struct ChunkResult {
    reductions: MdReductions,
    /// Forces and energies for atoms of other chunks, with their ids.
    outside: Vec<(u32, Vec4)>,
}

/// The same terms with one record each: that of the first atom, or of the lower id in a term of two.
fn with_one_record_per_term(array: BondedArray) -> BondedArray {
    let length = 1 + BondedFormula::ALL[array.style].atoms_and_energy().0;
    let is_kept = |record: &&[i32]| if length == 3 { record[2] > 0 } else { record[1] == 0 };
    let mut starts = vec![0];
    let mut records = Vec::new();
    for range in array.starts.windows(2) {
        let own = &array.records[range[0] as usize * length..range[1] as usize * length];
        records.extend(own.chunks(length).filter(is_kept).flatten());
        starts.push((records.len() / length) as u32);
    }
    BondedArray { starts, records, ..array }
}

impl CpuBonded {
    pub(crate) fn new(params: BondedParams) -> Self {
        let arrays = params.arrays.into_iter().map(with_one_record_per_term).collect();
        Self { params: BondedParams { arrays, ..params }, chunks: Vec::new() }
    }

    fn run(&mut self, inputs: &TermInputs, pair_style: &impl SimdPairStyle, forces: &mut [[f32; 4]]) {
        let level = Level::new();
        let count = forces.len();
        self.chunks.resize_with(count.div_ceil(CHUNK), ChunkResult::default);
        let pass = BondedPass { inputs, arrays: &self.params.arrays, pair_style };
        let shared = DisjointSlice::new(forces);
        self.chunks.par_iter_mut().enumerate().for_each(|(chunk, result)| {
            let ids = (chunk * CHUNK) as u32..count.min((chunk + 1) * CHUNK) as u32;
            result.reductions = MdReductions::default();
            result.outside.clear();
            let mut sums = ChunkSums {
                first_id: ids.start,
                inside: [DVec4::ZERO; CHUNK],
                cutoff: inputs.cutoff.into(),
                result,
            };
            if inputs.is_measured {
                dispatch!(level, simd => pass.add_chunk::<_, true>(simd, ids.clone(), &mut sums))
            } else {
                dispatch!(level, simd => pass.add_chunk::<_, false>(simd, ids.clone(), &mut sums))
            }
            for (id, &sum) in ids.zip(&sums.inside).filter(|(_, sum)| **sum != DVec4::ZERO) {
                let index = inputs.lookup.index_of(id);
                // SAFETY: an id belongs to one chunk, and no two ids have the same index.
                let force = unsafe { &mut shared.part(index..index + 1)[0] };
                *force = (Vec4::from(*force) + sums.in_model_units(sum)).into();
            }
        });
        for &(id, sum) in self.chunks.iter().flat_map(|chunk| &chunk.outside) {
            let force = &mut forces[inputs.lookup.index_of(id)];
            *force = (Vec4::from(*force) + sum).into();
        }
    }
}

impl CpuForceTerm for CpuBonded {
    fn add_forces(&mut self, inputs: &TermInputs, outputs: &mut TermOutputs) {
        if self.params.is_idle_in_steps && !inputs.is_measured {
            return;
        }
        let species = inputs.pair.species;
        let forces = &mut outputs.forces.column;
        match &inputs.pair.style {
            PairStyle::Mixed(pairs) if let Some(switch) = inputs.pair.switch => {
                self.run(inputs, &SwitchedLj { pairs, species, switch }, forces)
            }
            PairStyle::Mixed(pairs) => self.run(inputs, &MixedLj::<false> { pairs, species }, forces),
            PairStyle::Tabulated { table_refs, intervals } => {
                self.run(inputs, &TabulatedPair { table_refs, intervals, species }, forces)
            }
            PairStyle::Uniform(_) => unreachable!("a system with bonds or charges has another pair style"),
        }
        for chunk in self.chunks.iter().filter(|_| inputs.is_measured) {
            outputs.total.totals.add(&chunk.reductions.totals);
        }
        outputs.timer.end_phase(Timings::BONDS);
    }
}

/// The Coulomb term of an excluded or scaled pair of unit charges. Only 1/r is multiplied by `scale`: the
/// Ewald or reaction-field correction applies in full, as it does to every other pair. Beyond the cutoff,
/// that correction is taken to be −1/r for every method.
#[inline(always)]
fn scaled_coulomb(r2: f64, coulomb: &CoulombParams, scale: f64) -> PairTerm<f64> {
    let r = r2.max(1e-10).sqrt();
    if r2 >= coulomb.cutoff2.into() {
        return PairTerm { energy: (scale - 1.0) / r, force_over_r: (scale - 1.0) / r.powi(3) };
    }
    let u = r2 * f64::from(coulomb.scale) - 1.0;
    let polynomial = |terms: &[f32]| {
        let add_pair =
            |sum: f64, &[even, odd]: &[f32; 2]| sum * (u * u) + (f64::from(even) + f64::from(odd) * u);
        terms.as_chunks().0.iter().rfold(0.0, add_pair)
    };
    let shift = f64::from(coulomb.shift);
    PairTerm {
        energy: scale / r + shift * r - polynomial(&coulomb.energy),
        force_over_r: scale / r.powi(3) - shift / r - polynomial(&coulomb.force),
    }
}

struct BondedPass<'a, Style> {
    inputs: &'a TermInputs<'a>,
    arrays: &'a [BondedArray],
    /// The pair style without Coulomb, for scaled pairs.
    pair_style: &'a Style,
}

/// The sums of a chunk's terms so far.
struct ChunkSums<'a> {
    first_id: u32,
    /// By id within the chunk: the force, and the atom's share of its terms' energies.
    inside: [DVec4; CHUNK],
    cutoff: f64,
    result: &'a mut ChunkResult,
}

impl ChunkSums<'_> {
    #[inline(always)]
    fn in_model_units(&self, sum: DVec4) -> Vec4 {
        (sum.truncate() * self.cutoff.recip()).extend(sum.w).as_vec4()
    }

    /// Adds a term whose atoms lie `at` these positions, and whose ids are `offsets` more than `id`.
    #[inline(always)]
    fn add<const MEASURED: bool>(&mut self, term: &TermForces, id: u32, offsets: &[i32], at: &[DVec3]) {
        let share = if MEASURED { term.energy / at.len() as f64 } else { 0.0 };
        for ((&offset, &position), force) in offsets.iter().zip(at).zip(term.forces) {
            let id = id.wrapping_add_signed(offset);
            match self.inside.get_mut(id.wrapping_sub(self.first_id) as usize) {
                Some(sum) => *sum += force.extend(share),
                None => self.result.outside.push((id, self.in_model_units(force.extend(share)))),
            }
            if MEASURED {
                add_outer_product(&mut self.result.reductions.totals.virial, position, force);
            }
        }
        if MEASURED {
            self.result.reductions.totals.interaction_energy += term.energy;
        }
    }

    #[inline(always)]
    fn report<const MEASURED: bool>(&mut self, name: EnergyTerm, energy: f64) {
        if MEASURED {
            self.result.reductions.totals.energies[name as usize] += energy;
        }
    }
}

/// The atom whose records are being evaluated.
struct FirstAtom {
    id: u32,
    index: usize,
    template_index: usize,
    unwrapped_position: I64Vec3,
}

impl<Style: SimdPairStyle> BondedPass<'_, Style> {
    /// Adds the terms whose first atoms have these ids.
    #[inline(always)]
    fn add_chunk<S: Simd, const MEASURED: bool>(
        &self,
        simd: S,
        ids: std::ops::Range<u32>,
        sums: &mut ChunkSums,
    ) {
        let TermInputs { lookup, coordinates, .. } = self.inputs;
        for id in ids {
            let template_index = lookup.tables.template_atom_of[id as usize] as usize;
            let own = &lookup.tables.template_atoms[template_index];
            let start = if MEASURED { own.first } else { own.first_active };
            if start == own.end_excluded
                && self
                    .arrays
                    .iter()
                    .all(|array| array.starts[template_index] == array.starts[template_index + 1])
            {
                continue;
            }
            let index = lookup.index_of(id);
            let atom = FirstAtom {
                id,
                index,
                template_index,
                unwrapped_position: coordinates.unwrapped_position(index),
            };
            let exceptions = &lookup.tables.exceptions[start as usize..own.end_excluded as usize];
            for exception in exceptions.iter().filter(|exception| exception.offset > 0) {
                self.add_exception::<S, MEASURED>(simd, &atom, exception, sums);
            }
            for array in self.arrays {
                // With an array of a fixed length, the compiler unrolls the loops over a term's atoms.
                match BondedFormula::ALL[array.style].atoms_and_energy().0 {
                    2 => self.add_style::<MEASURED, 2>(&atom, array, sums),
                    3 => self.add_style::<MEASURED, 3>(&atom, array, sums),
                    4 => self.add_style::<MEASURED, 4>(&atom, array, sums),
                    _ => self.add_style::<MEASURED, MAX_TERM_ATOMS>(&atom, array, sums),
                }
            }
        }
    }

    /// Adds a pair that is not in the neighbor lists: an exclusion, or a scaled pair.
    #[inline(always)]
    fn add_exception<S: Simd, const MEASURED: bool>(
        &self,
        simd: S,
        atom: &FirstAtom,
        exception: &PairException,
        sums: &mut ChunkSums,
    ) {
        let TermInputs { lookup, coordinates, pair, .. } = self.inputs;
        let other = lookup.index_of(atom.id.wrapping_add_signed(exception.offset));
        let own_position = coordinates.positions[atom.index];
        let other_position = coordinates.positions[other];
        if own_position.is_frozen() && other_position.is_frozen() {
            return;
        }
        let separation = coordinates.separation_from(atom.unwrapped_position, other);
        let r2 = separation.length_squared();
        let mut sum = PairTerm { energy: 0.0, force_over_r: 0.0 };
        if exception.pair_scale != 0.0 {
            let r2 = f32x8::splat(simd, r2 as f32);
            let unscaled =
                self.pair_style.term::<S, MEASURED>(r2, own_position.species(), |_| other_position.species());
            sum.energy = f64::from(exception.pair_scale) * f64::from(unscaled.energy[0]);
            sum.force_over_r = f64::from(exception.pair_scale) * f64::from(unscaled.force_over_r[0]);
            sums.report::<MEASURED>(EnergyTerm::Lj14, sum.energy);
        }
        if let Some(coulomb) = &pair.coulomb {
            let product = f64::from(lookup.charges[atom.index]) * f64::from(lookup.charges[other]);
            let unit = scaled_coulomb(r2, coulomb, exception.coulomb_scale.into());
            sum.energy += product * unit.energy;
            sum.force_over_r += product * unit.force_over_r;
            let direct = f64::from(exception.coulomb_scale) / r2.max(1e-10).sqrt();
            sums.report::<MEASURED>(EnergyTerm::Coulomb14, product * direct);
            sums.report::<MEASURED>(EnergyTerm::Coulomb, product * (unit.energy - direct));
        }
        let term = TermForces::of_pair(sum.energy, separation * -sum.force_over_r);
        sums.add::<MEASURED>(&term, atom.id, &[0, exception.offset], &[DVec3::ZERO, separation]);
    }

    /// Adds the terms of one style, of `ATOMS` atoms each, that start with this atom.
    #[inline(always)]
    fn add_style<const MEASURED: bool, const ATOMS: usize>(
        &self,
        atom: &FirstAtom,
        array: &BondedArray,
        sums: &mut ChunkSums,
    ) {
        let TermInputs { lookup, coordinates, .. } = self.inputs;
        let formula = BondedFormula::ALL[array.style];
        for number in array.starts[atom.template_index]..array.starts[atom.template_index + 1] {
            let record = &array.records[number as usize * (1 + ATOMS)..][..1 + ATOMS];
            let mut at = [DVec3::ZERO; ATOMS];
            let mut are_all_frozen = coordinates.positions[atom.index].is_frozen();
            for (position, &offset) in at[1..].iter_mut().zip(&record[2..]) {
                let other = lookup.index_of(atom.id.wrapping_add_signed(offset));
                *position = coordinates.separation_from(atom.unwrapped_position, other);
                are_all_frozen &= coordinates.positions[other].is_frozen();
            }
            if !are_all_frozen {
                let term = formula.forces::<MEASURED>(&at, &array.params[record[0] as usize..]);
                sums.add::<MEASURED>(&term, atom.id, &record[1..], &at);
                sums.report::<MEASURED>(formula.atoms_and_energy().1, term.energy);
            }
        }
    }
}
