//! The bonded force term on the CPU: the corrections for exclusions, the scaled (1-4) pairs, and the bonded
//! terms of every style. Lengths are in units of the longest cutoff. CUDA twin: `kernels/cuda/md/bonded.cuh`.
//!
//! Each atom evaluates every term that it is part of and keeps only the force on itself. A term of n atoms
//! is thus computed n times, but no two threads write the same force. A term whose atoms are all frozen
//! counts for nothing.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};
use glam::{DVec3, I64Vec3, Vec4};
use meniscus_kernels::layout::{
    BondedArray, BondedParams, CoulombParams, EnergyTerm, PairException, PairStyle, Timings, Totals,
};
use rayon::prelude::*;

use super::formulas::{BondedFormula, TermForce};
use crate::md::forces::pair::simd::{MixedLj, PairTerm, SimdPairStyle, SwitchedLj, TabulatedPair};
use crate::md::forces::term::{CpuForceTerm, TermInputs, TermOutputs};
use crate::md::reductions::{CHUNK, MdReductions, add_outer_product};

pub(crate) struct CpuBonded {
    params: BondedParams,
    /// Scratch space for the sums of each chunk of atoms.
    reductions: Vec<MdReductions>,
}

impl CpuBonded {
    pub(crate) fn new(params: BondedParams) -> Self {
        Self { params, reductions: Vec::new() }
    }

    fn run(&mut self, inputs: &TermInputs, pair_style: &impl SimdPairStyle, forces: &mut [[f32; 4]]) {
        let level = Level::new();
        let pass = BondedPass { inputs, arrays: &self.params.arrays, pair_style };
        let chunks = forces.par_chunks_mut(CHUNK).enumerate().map(|(chunk, forces)| {
            if inputs.is_measured {
                dispatch!(level, simd => pass.add_chunk::<_, true>(simd, chunk * CHUNK, forces))
            } else {
                dispatch!(level, simd => pass.add_chunk::<_, false>(simd, chunk * CHUNK, forces))
            }
        });
        chunks.collect_into_vec(&mut self.reductions);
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
        outputs.total.add_all(&self.reductions);
        outputs.timer.end_phase(Timings::BONDS);
    }
}

/// The Coulomb term of an excluded or scaled pair of unit charges. Only 1/r is multiplied by `scale`: the
/// Ewald or reaction-field correction applies in full, as it does to every other pair. Beyond the cutoff,
/// that correction is taken to be −1/r for every method.
fn scaled_coulomb(r2: f64, coulomb: &CoulombParams, scale: f64) -> PairTerm<f64> {
    let r = r2.max(1e-10).sqrt();
    if r2 >= coulomb.cutoff2.into() {
        return PairTerm { energy: (scale - 1.0) / r, force_over_r: (scale - 1.0) / r.powi(3) };
    }
    let u = r2 * f64::from(coulomb.scale) - 1.0;
    let polynomial = |terms: &[f32]| terms.iter().rfold(0.0, |sum, &term| sum * u + f64::from(term));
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

/// One atom, with the sums of its terms so far.
struct BondedAtom<'a, const MEASURED: bool> {
    index: usize,
    unwrapped_position: I64Vec3,
    force: DVec3,
    /// The atom's share of its terms' energies.
    energy: f64,
    totals: &'a mut Totals,
}

impl<const MEASURED: bool> BondedAtom<'_, MEASURED> {
    /// Adds a term's force, and the atom's share of its energy and virial. `at` holds the positions of the
    /// term's atoms, relative to this one.
    #[inline(always)]
    fn add(&mut self, term: TermForce, at: &[DVec3]) {
        self.force += term.force;
        if MEASURED {
            let atoms = at.len() as f64;
            self.energy += term.energy / atoms;
            add_outer_product(&mut self.totals.virial, at.iter().sum::<DVec3>() / -atoms, term.force);
        }
    }

    /// Reports the atom's share of the energy of a term of this many atoms.
    #[inline(always)]
    fn report(&mut self, name: EnergyTerm, energy: f64, atoms: usize) {
        if MEASURED {
            self.totals.energies[name as usize] += energy / atoms as f64;
        }
    }
}

impl<Style: SimdPairStyle> BondedPass<'_, Style> {
    /// Adds the bonded forces and energies of the atoms from index `first` on to `forces`.
    #[inline(always)]
    fn add_chunk<S: Simd, const MEASURED: bool>(
        &self,
        simd: S,
        first: usize,
        forces: &mut [[f32; 4]],
    ) -> MdReductions {
        let lookup = self.inputs.lookup;
        let mut reductions = MdReductions::default();
        for (index, sum) in (first..).zip(forces) {
            let mut atom = BondedAtom::<MEASURED> {
                index,
                unwrapped_position: self.inputs.coordinates.unwrapped_position(index),
                force: DVec3::ZERO,
                energy: 0.0,
                totals: &mut reductions.totals,
            };
            let own = lookup.template_atom(index);
            let start = if MEASURED { own.first } else { own.first_active };
            for exception in &lookup.tables.exceptions[start as usize..own.end_excluded as usize] {
                self.add_exception(simd, &mut atom, exception);
            }
            for array in self.arrays {
                // With an array of a fixed length, the compiler unrolls the loops over a term's atoms.
                match BondedFormula::ALL[array.style].atoms_and_energy().0 {
                    2 => self.add_style(&mut atom, array, &mut [DVec3::ZERO; 2]),
                    3 => self.add_style(&mut atom, array, &mut [DVec3::ZERO; 3]),
                    4 => self.add_style(&mut atom, array, &mut [DVec3::ZERO; 4]),
                    atoms => self.add_style(&mut atom, array, &mut vec![DVec3::ZERO; atoms]),
                }
            }
            let BondedAtom { force, energy, .. } = atom;
            reductions.totals.interaction_energy += energy;
            *sum =
                (Vec4::from(*sum) + (force / f64::from(self.inputs.cutoff)).extend(energy).as_vec4()).into();
        }
        reductions
    }

    /// Adds a pair that is not in the neighbor lists: an exclusion, or a scaled pair.
    #[inline(always)]
    fn add_exception<S: Simd, const MEASURED: bool>(
        &self,
        simd: S,
        atom: &mut BondedAtom<MEASURED>,
        exception: &PairException,
    ) {
        let TermInputs { lookup, coordinates, pair, .. } = self.inputs;
        let other = lookup.partner(atom.index, exception.offset);
        let (own_position, other_position) =
            (coordinates.positions[atom.index], coordinates.positions[other]);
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
            atom.report(EnergyTerm::Lj14, sum.energy, 2);
        }
        if let Some(coulomb) = &pair.coulomb {
            let product = f64::from(lookup.charges[atom.index]) * f64::from(lookup.charges[other]);
            let unit = scaled_coulomb(r2, coulomb, exception.coulomb_scale.into());
            sum.energy += product * unit.energy;
            sum.force_over_r += product * unit.force_over_r;
            let direct = f64::from(exception.coulomb_scale) / r2.max(1e-10).sqrt();
            atom.report(EnergyTerm::Coulomb14, product * direct, 2);
            atom.report(EnergyTerm::Coulomb, product * (unit.energy - direct), 2);
        }
        atom.add(
            TermForce { energy: sum.energy, force: separation * -sum.force_over_r },
            &[DVec3::ZERO, separation],
        );
    }

    /// Adds the atom's terms of one style. `at` has room for the position of each atom of a term.
    #[inline(always)]
    fn add_style<const MEASURED: bool>(
        &self,
        atom: &mut BondedAtom<MEASURED>,
        array: &BondedArray,
        at: &mut [DVec3],
    ) {
        let TermInputs { lookup, coordinates, .. } = self.inputs;
        let formula = BondedFormula::ALL[array.style];
        let (atoms, name) = (at.len(), formula.atoms_and_energy().1);
        let template_index = lookup.template_index(atom.index);
        for number in array.starts[template_index]..array.starts[template_index + 1] {
            let record = &array.records[number as usize * (1 + atoms)..][..1 + atoms];
            let mut own = 0;
            let mut are_all_frozen = coordinates.positions[atom.index].is_frozen();
            for (k, (position, &offset)) in at.iter_mut().zip(&record[1..]).enumerate() {
                if offset == 0 {
                    own = k;
                    *position = DVec3::ZERO;
                } else {
                    let other = lookup.partner(atom.index, offset);
                    *position = coordinates.separation_from(atom.unwrapped_position, other);
                    are_all_frozen &= coordinates.positions[other].is_frozen();
                }
            }
            if !are_all_frozen {
                let term = formula.force::<MEASURED>(at, own, &array.params[record[0] as usize..]);
                atom.add(term, at);
                atom.report(name, term.energy, atoms);
            }
        }
    }
}
