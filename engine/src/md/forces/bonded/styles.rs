//! Bonded forces on the CPU: bonds, angles, dihedrals, 1-4 pairs and the corrections for excluded pairs.
//! Lengths are in units of the longest cutoff. CUDA twin: `kernels/cuda/md/bonded.cuh`.
//!
//! Each atom evaluates every term that it is part of and keeps only the force on itself. A term of n atoms
//! is thus computed n times, but no two threads write the same force.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};
use glam::DVec3;
use meniscus_kernels::layout::molecule::{CoulombParams, TermParams, TermRef};
use rayon::prelude::*;

use crate::md::constraints::cluster::add_outer_product;
use crate::md::cpu::molecules::{AtomLookup, CHUNK, Coordinates, CpuMolecules};
use crate::md::forces::pair::simd::SimdPairStyle;
use crate::md::integrate::verlet::MdReductions;

/// The energy of a two-atom term, and its force divided by the distance.
type RadialTerm = (f64, f64);
/// The energy of a whole term, and its force on one of its atoms.
type TermForce = (f64, DVec3);

/// The FENE bond with its WCA repulsion (Kremer and Grest 1990, doi:10.1063/1.458541). At or beyond the
/// maximum length the force is NaN, which stops a run. With `MEASURED` it stays finite, for the minimizer.
#[inline(always)]
fn fene<const MEASURED: bool>(r2: f64, [k, limit2, epsilon, sigma2]: [f64; 4]) -> RadialTerm {
    let slack = match 1.0 - r2 / limit2 {
        slack if MEASURED => slack.max(1e-3),
        slack if slack > 0.0 => slack,
        _ => f64::NAN,
    };
    let spring = (if MEASURED { -k * limit2 / 2.0 * slack.ln() } else { 0.0 }, -k / slack);
    // The repulsion ends at r = 2^(1/6) σ.
    if r2 >= 1.259_921_05 * sigma2 {
        return spring;
    }
    let r2 = r2.max(1e-3 * sigma2);
    let s6 = (sigma2 / r2).powi(3);
    (
        spring.0 + epsilon * (4.0 * s6 * (s6 - 1.0) + 1.0),
        spring.1 + 24.0 * epsilon * s6 * (2.0 * s6 - 1.0) / r2,
    )
}

/// The harmonic angle, U = k (θ − θ₀)² / 2. `at` holds the atoms' positions, and `own` picks the atom whose
/// force is returned.
fn angle(at: &[DVec3; 4], own: usize, [k, theta0, ..]: [f64; 4]) -> TermForce {
    let (a, b) = (at[0] - at[1], at[2] - at[1]);
    let normal = a.cross(b);
    let deviation = normal.length().atan2(a.dot(b)) - theta0;
    let scale = -k * deviation / normal.length().max(1e-15);
    let (first, last) =
        (a.cross(normal) * (scale / a.length_squared()), normal.cross(b) * (scale / b.length_squared()));
    (k / 2.0 * deviation * deviation, [first, -first - last, last][own])
}

/// The periodic dihedral, U = k (1 + cos(n φ − phase)). The derivatives are those of Blondel and Karplus
/// 1996, J. Comput. Chem. 17, 1132.
fn dihedral(at: &[DVec3; 4], own: usize, [k, multiplicity, phase, _]: [f64; 4]) -> TermForce {
    let (b1, b2, b3) = (at[1] - at[0], at[2] - at[1], at[3] - at[2]);
    let (m, n, axis) = (b1.cross(b2), b2.cross(b3), b2.length());
    let (sine, cosine) = (multiplicity * (axis * b1.dot(n)).atan2(m.dot(n)) - phase).sin_cos();
    let torque = k * multiplicity * sine * axis;
    let (first, last) =
        (m * (-torque / m.length_squared().max(1e-20)), n * (torque / n.length_squared().max(1e-20)));
    let lever = (first * b1.dot(b2) - last * b3.dot(b2)) / (axis * axis);
    (k * (1.0 + cosine), [first, -first - lever, lever - last, last][own])
}

/// The Coulomb term of an excluded or scaled pair of unit charges. Only 1/r is multiplied by
/// `coulomb_scale`: the Ewald or reaction-field correction applies in full, as it does to every other pair.
fn scaled_coulomb(r2: f64, style: &CoulombParams, coulomb_scale: f64) -> RadialTerm {
    let (r, u) = (r2.max(1e-10).sqrt(), r2 * f64::from(style.scale) - 1.0);
    if r2 >= style.cutoff2.into() {
        return ((coulomb_scale - 1.0) / r, (coulomb_scale - 1.0) / r.powi(3));
    }
    let polynomial = |terms: &[f32]| terms.iter().rfold(0.0, |sum, &term| sum * u + f64::from(term));
    let shift = f64::from(style.shift);
    (
        coulomb_scale / r + shift * r - polynomial(&style.energy),
        coulomb_scale / r.powi(3) - shift / r - polynomial(&style.force),
    )
}

struct BondedPass<'a, L> {
    lookup: &'a AtomLookup,
    coordinates: Coordinates<'a>,
    /// The pair style without Coulomb, for scaled pairs.
    style: &'a L,
}

impl<L: SimdPairStyle> BondedPass<'_, L> {
    /// A pair that is excluded from the neighbor lists. `scales` starts with the factors for the pair
    /// potential and for Coulomb: both 0 for a plain exclusion, or the 1-4 scaling.
    #[inline(always)]
    fn scaled_pair<S: Simd, const MEASURED: bool>(
        &self,
        simd: S,
        atoms: [usize; 2],
        r2: f64,
        scales: [f64; 4],
    ) -> RadialTerm {
        let mut sum = (0.0, 0.0);
        if scales[0] != 0.0 {
            let ([own, other], r2) = (
                atoms.map(|index| self.coordinates.positions[index].species()),
                f32x8::splat(simd, r2 as f32),
            );
            let unscaled = self.style.term::<S, MEASURED>(r2, own, |_| other);
            sum =
                (scales[0] * f64::from(unscaled.energy[0]), scales[0] * f64::from(unscaled.force_over_r[0]));
        }
        let Some(style) = &self.lookup.tables.coulomb else { return sum };
        let product: f64 = atoms.iter().map(|&index| f64::from(self.lookup.charges[index])).product();
        let electrostatic = scaled_coulomb(r2, style, scales[1]);
        (sum.0 + product * electrostatic.0, sum.1 + product * electrostatic.1)
    }

    /// Evaluates one term for the atom at `index`. Returns the atom's share of the energy and the force on
    /// it, and with `MEASURED` adds its share to `virial`. A term whose atoms are all frozen counts for
    /// nothing.
    #[inline(always)]
    fn term_force<S: Simd, const MEASURED: bool>(
        &self,
        simd: S,
        index: usize,
        term_ref: &TermRef,
        virial: &mut [f64; 6],
    ) -> TermForce {
        let term = &self.lookup.tables.terms[term_ref.term as usize];
        let values = term.values.map(f64::from);
        let atoms = match term.style {
            TermParams::DIHEDRAL => 4,
            TermParams::ANGLE => 3,
            _ => 2,
        };
        let (mut at, mut own, mut other) = ([DVec3::ZERO; 4], 0, index);
        let mut are_all_frozen = self.coordinates.positions[index].is_frozen();
        for (k, &offset) in term_ref.offsets[..atoms].iter().enumerate() {
            if offset == 0 {
                own = k;
            } else {
                other = self.lookup.partner(index, offset);
                at[k] = self.coordinates.separation(index, other);
                are_all_frozen &= self.coordinates.positions[other].is_frozen();
            }
        }
        if are_all_frozen {
            return TermForce::default();
        }
        let (r2, along) =
            (at[1].length_squared(), |(energy, force_over_r): RadialTerm| (energy, at[1] * -force_over_r));
        let (energy, force) = match term.style {
            TermParams::DIHEDRAL => dihedral(&at, own, values),
            TermParams::ANGLE => angle(&at, own, values),
            TermParams::FENE => along(fene::<MEASURED>(r2, values)),
            TermParams::EXCLUDED_PAIR => {
                along(self.scaled_pair::<S, MEASURED>(simd, [index, other], r2, values))
            }
            _ => {
                let stretch = r2.sqrt() - values[1];
                along((values[0] / 2.0 * stretch * stretch, -values[0] * stretch / r2.sqrt()))
            }
        };
        if MEASURED {
            add_outer_product(virial, at.iter().sum::<DVec3>() / -(atoms as f64), force);
        }
        (energy / atoms as f64, force)
    }

    /// Adds the bonded forces and energies of the atoms from index `first` on to `atom_forces`.
    #[inline(always)]
    fn add<S: Simd, const MEASURED: bool>(
        &self,
        simd: S,
        first: usize,
        atom_forces: &mut [[f32; 4]],
        cutoff: f32,
    ) -> MdReductions {
        let mut reductions = MdReductions::default();
        for (index, atom_force) in (first..).zip(atom_forces) {
            let (template_atom, mut sum) = (self.lookup.template_atom(index), TermForce::default());
            let start = if MEASURED { template_atom.first } else { template_atom.first_active };
            for term_ref in &self.lookup.tables.term_refs[start as usize..template_atom.end as usize] {
                let (energy, force) =
                    self.term_force::<S, MEASURED>(simd, index, term_ref, &mut reductions.totals.virial);
                sum = (sum.0 + energy, sum.1 + force);
            }
            reductions.totals.interaction_energy += sum.0;
            *atom_force =
                (glam::Vec4::from(*atom_force) + (sum.1 / f64::from(cutoff)).extend(sum.0).as_vec4()).into();
        }
        reductions
    }
}

/// Adds the bonded forces to every atom's force, and leaves each chunk's energy and virial in `reductions`.
pub(crate) fn add_bonded<const MEASURED: bool>(
    CpuMolecules { lookup, atom_forces, .. }: &mut CpuMolecules,
    coordinates: Coordinates,
    (style, cutoff): (&impl SimdPairStyle, f32),
    reductions: &mut Vec<MdReductions>,
) {
    if !lookup.has_terms[usize::from(MEASURED)] {
        return reductions.clear();
    }
    let (level, terms) = (Level::new(), BondedPass { lookup, coordinates, style });
    let chunks = atom_forces.par_chunks_mut(CHUNK).enumerate();
    chunks
        .map(|(chunk, atom_forces)| dispatch!(level, simd => terms.add::<_, MEASURED>(simd, chunk * CHUNK, atom_forces, cutoff)))
        .collect_into_vec(reductions);
}
