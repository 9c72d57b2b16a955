//! The pair styles on the CPU, evaluated for a SIMD vector of neighbors at a time. Lengths are in units of
//! the longest cutoff. CUDA twins: `kernels/cuda/md/pair_styles.cuh`.
//!
//! With `MEASURED`, a style also computes the energy, and keeps the force finite however deep the overlap,
//! so that the minimizer can start from any configuration. Without it, the energy is meaningless.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, u32x8};
use meniscus_kernels::layout::{
    CoulombParams, LennardJones, PairTableRef, SpeciesSet, SwitchParams, TABLE_BITS, TABLE_OCTAVES,
};

use crate::neighbor::gather;

/// The energy of a pair, and its force divided by the distance. Both are zero beyond the cutoff.
pub(crate) struct PairTerm<V> {
    pub energy: V,
    pub force_over_r: V,
}

type PairTermX8<S> = PairTerm<f32x8<S>>;

/// A pair's whole interaction, with the two parts of its energy, which are reported apart.
pub(crate) struct SplitPairTerm<S: Simd> {
    pub sum: PairTermX8<S>,
    pub lj_energy: f32x8<S>,
    pub coulomb_energy: f32x8<S>,
}

/// A pair interaction between one atom and eight of its neighbors.
pub(crate) trait SimdPairStyle: Sync {
    /// `own` is the atom's species, and `other(lane)` the species of the neighbor in that lane.
    fn term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        own: usize,
        other: impl Fn(usize) -> usize,
    ) -> PairTermX8<S>;

    /// Like [`Self::term`], but takes the packed words of a halo, which hold a charge as well as a species in
    /// a charged system (see `ChargePacking`). The third argument is the neighbors' words as a vector.
    #[inline(always)]
    fn packed_term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        own: u32,
        _: f32x8<S>,
        other: impl Fn(usize) -> u32,
    ) -> SplitPairTerm<S> {
        let sum = self.term::<S, MEASURED>(
            r2,
            own as usize,
            #[inline(always)]
            |lane| other(lane) as usize,
        );
        SplitPairTerm { lj_energy: sum.energy, coulomb_energy: f32x8::splat(r2.simd, 0.0), sum }
    }
}

/// Lennard-Jones (Jones 1924, doi:10.1098/rspa.1924.0082). The two arrays are the first and the last four
/// fields of [`LennardJones`].
#[inline(always)]
pub(crate) fn lennard_jones<
    S: Simd,
    V: SimdFloat<S, Element = f32>,
    const MEASURED: bool,
    const FORCE_SHIFTED: bool,
>(
    simd: S,
    r2: V,
    [repulsion, attraction, cutoff2, force_shift]: [V; 4],
    [energy_shift, floor2, ..]: [V; 4],
) -> PairTerm<V> {
    let (within, zero) = (r2.simd_lt(cutoff2), V::splat(simd, 0.0));
    let r2 = if MEASURED { r2.max(floor2) } else { r2 };
    let inv_r2 = V::splat(simd, 1.0) / r2;
    // The latency of these products bounds the pair loop, so their dependency chain is kept short.
    let inv_r4 = inv_r2 * inv_r2;
    let inv_r6 = inv_r4 * inv_r2;
    let mut force_over_r = repulsion.mul_sub(inv_r6, attraction) * (inv_r4 * inv_r4);
    let mut energy =
        ((repulsion * 0.5).mul_sub(inv_r6, attraction) * inv_r6).mul_sub(1.0 / 6.0, energy_shift);
    if FORCE_SHIFTED {
        let inv_r = inv_r2.sqrt();
        force_over_r -= force_shift * inv_r;
        energy += force_shift * r2 * inv_r;
    }
    PairTerm { energy: within.select(energy, zero), force_over_r: within.select(force_over_r, zero) }
}

/// Lennard-Jones with the same coefficients for every pair of species.
pub(crate) struct UniformLj<const FORCE_SHIFTED: bool>(pub LennardJones);

impl<const FORCE_SHIFTED: bool> SimdPairStyle for UniformLj<FORCE_SHIFTED> {
    #[inline(always)]
    fn term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        _: usize,
        _: impl Fn(usize) -> usize,
    ) -> PairTermX8<S> {
        let (c, splat) = (
            &self.0,
            #[inline(always)]
            |value| f32x8::splat(r2.simd, value),
        );
        let force = [splat(c.repulsion), splat(c.attraction), splat(c.cutoff2), splat(c.force_shift)];
        lennard_jones::<S, _, MEASURED, FORCE_SHIFTED>(
            r2.simd,
            r2,
            force,
            [splat(c.energy_shift), splat(c.min_r2), r2, r2],
        )
    }
}

/// Lennard-Jones with coefficients for each ordered pair of species, row by row.
pub(crate) struct MixedLj<'a, const FORCE_SHIFTED: bool> {
    pub pairs: &'a [LennardJones],
    pub species: usize,
}

impl<const FORCE_SHIFTED: bool> SimdPairStyle for MixedLj<'_, FORCE_SHIFTED> {
    #[inline(always)]
    fn term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        own: usize,
        other: impl Fn(usize) -> usize,
    ) -> PairTermX8<S> {
        let row: &[[[f32; 4]; 2]] = bytemuck::cast_slice(&self.pairs[own * self.species..]);
        let force = gather(
            r2.simd,
            #[inline(always)]
            |lane| &row[other(lane)][0],
        );
        let energy = if MEASURED {
            gather(
                r2.simd,
                #[inline(always)]
                |lane| &row[other(lane)][1],
            )
        } else {
            force
        };
        lennard_jones::<S, _, MEASURED, FORCE_SHIFTED>(r2.simd, r2, force, energy)
    }
}

/// Applies a switching function to the plain Lennard-Jones `term`, whose energy must be valid.
#[inline(always)]
pub(crate) fn switched<S: Simd, V: SimdFloat<S, Element = f32>>(
    simd: S,
    term: PairTerm<V>,
    r2: V,
    [repulsion, attraction]: [V; 2],
    switch: &SwitchParams,
) -> PairTerm<V> {
    let (within, zero) = (r2.simd_lt(1.0), V::splat(simd, 0.0));
    let r = r2.max(1e-10).sqrt();
    let t = within.select((r - switch.start).max(0.0), zero);
    if switch.inverse_width != 0.0 {
        let x = t * switch.inverse_width;
        let factor = (x * x * x).mul_add(x.mul_add(x.mul_add(-6.0, 15.0), -10.0), 1.0);
        let slope = x * x * x.mul_add(x.mul_add(-30.0, 60.0), -30.0) * switch.inverse_width;
        return PairTerm {
            energy: term.energy * factor,
            force_over_r: term.force_over_r.mul_sub(factor, term.energy * slope / r),
        };
    }
    let square = repulsion.mul_sub(switch.repulsion[0], attraction * switch.attraction[0]);
    let cube = repulsion.mul_sub(switch.repulsion[1], attraction * switch.attraction[1]);
    PairTerm {
        energy: term.energy - t * t * t * (t * 0.25).mul_add(cube, square * (1.0 / 3.0)),
        force_over_r: cube.mul_add(t, square).mul_add(t * t / r, term.force_over_r),
    }
}

/// Lennard-Jones with coefficients for each ordered pair of species, and a switched potential or force.
pub(crate) struct SwitchedLj<'a> {
    pub pairs: &'a [LennardJones],
    pub species: usize,
    pub switch: SwitchParams,
}

impl SimdPairStyle for SwitchedLj<'_> {
    #[inline(always)]
    fn term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        own: usize,
        other: impl Fn(usize) -> usize,
    ) -> PairTermX8<S> {
        let row: &[[[f32; 4]; 2]] = bytemuck::cast_slice(&self.pairs[own * self.species..]);
        let force = gather(
            r2.simd,
            #[inline(always)]
            |lane| &row[other(lane)][0],
        );
        let energy = gather(
            r2.simd,
            #[inline(always)]
            |lane| &row[other(lane)][1],
        );
        let plain = lennard_jones::<S, _, MEASURED, false>(r2.simd, r2, force, energy);
        switched(r2.simd, plain, r2, [force[0], force[1]], &self.switch)
    }
}

/// Any potential, from a spline table indexed by the bits of s = (r / cutoff)². `table.rs` has the layout.
pub(crate) struct TabulatedPair<'a> {
    pub table_refs: &'a [PairTableRef],
    pub intervals: &'a [[f32; 4]],
    pub species: usize,
}

impl SimdPairStyle for TabulatedPair<'_> {
    #[inline(always)]
    fn term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        own: usize,
        other: impl Fn(usize) -> usize,
    ) -> PairTermX8<S> {
        const LOWEST: u32 = (127 - TABLE_OCTAVES) << 23;
        const ONE: u32 = 127 << 23;
        let (simd, row) = (r2.simd, &self.table_refs[own * self.species..]);
        let (inverse_cutoff2, first) = if self.species == 1 {
            (f32x8::splat(simd, row[0].inverse_cutoff2), u32x8::splat(simd, row[0].first))
        } else {
            let cutoffs = f32x8::from_fn(
                simd,
                #[inline(always)]
                |lane| row[other(lane)].inverse_cutoff2,
            );
            (
                cutoffs,
                u32x8::from_fn(
                    simd,
                    #[inline(always)]
                    |lane| row[other(lane)].first,
                ),
            )
        };
        let s = r2 * inverse_cutoff2;
        let (within, zero) = (s.simd_lt(1.0), f32x8::splat(simd, 0.0));
        let bits = s.bitcast::<u32x8<S>>().max(LOWEST).min(ONE - 1);
        let index = (first + ((bits - LOWEST) >> (23 - TABLE_BITS))).to_array();
        let [c0, c1, c2, start] = gather(
            simd,
            #[inline(always)]
            |lane| &self.intervals[index[lane] as usize],
        );
        let t = ((bits << TABLE_BITS) & 0x007f_ffff | ONE).bitcast::<f32x8<S>>() - 1.0;
        let half_width =
            (bits & 0x7f80_0000).bitcast::<f32x8<S>>() / (inverse_cutoff2 * (2 << TABLE_BITS) as f32);
        let mean = t.mul_add(t.mul_add(c2 * (1.0 / 3.0), c1 * 0.5), c0);
        PairTermX8 {
            energy: within.select(start - half_width * t * mean, zero),
            force_over_r: within.select(t.mul_add(t.mul_add(c2, c1), c0), zero),
        }
    }
}

/// Evaluates a polynomial whose coefficients run from the constant up. Even and odd powers are summed
/// separately, which halves the latency of Horner's rule.
#[inline(always)]
fn polynomial<S: Simd, V: SimdFloat<S, Element = f32>>(simd: S, terms: &[f32], u: V) -> V {
    let (u2, (highest, lower)) = (u * u, terms.as_chunks::<2>().0.split_last().expect("there are terms"));
    let (mut even, mut odd) = (V::splat(simd, highest[0]), V::splat(simd, highest[1]));
    for [a, b] in lower.iter().rev() {
        (even, odd) = (even.mul_add(u2, *a), odd.mul_add(u2, *b));
    }
    odd.mul_add(u, even)
}

/// The real-space Coulomb term of [`CoulombParams`], for the `product` of two charges. The force uses the
/// first `COEFFS` coefficients of its polynomial.
#[inline(always)]
pub(crate) fn coulomb<S: Simd, V: SimdFloat<S, Element = f32>, const MEASURED: bool, const COEFFS: usize>(
    simd: S,
    r2: V,
    c: &CoulombParams,
    product: V,
) -> PairTerm<V> {
    let (within, zero) = (r2.simd_lt(c.cutoff2), V::splat(simd, 0.0));
    let r2 = if MEASURED { r2.max(1e-10) } else { r2 };
    let (inv_r2, u) = (V::splat(simd, 1.0) / r2, r2.mul_sub(c.scale, 1.0));
    let force_over_r = (inv_r2 - c.shift).mul_sub(inv_r2.sqrt(), polynomial(simd, &c.force[..COEFFS], u));
    let energy = r2.mul_add(c.shift, 1.0).mul_sub(inv_r2.sqrt(), polynomial(simd, &c.energy, u));
    PairTerm {
        energy: within.select(product * energy, zero),
        force_over_r: within.select(product * force_over_r, zero),
    }
}

/// Adds real-space Coulomb to the pair style `base`.
pub(crate) struct WithCoulomb<'a, Base, const COEFFS: usize> {
    pub base: &'a Base,
    pub coulomb: CoulombParams,
    /// The species that have no pair potential, so that `base` can be skipped.
    pub charge_only_species: SpeciesSet,
}

impl<Base: SimdPairStyle, const COEFFS: usize> SimdPairStyle for WithCoulomb<'_, Base, COEFFS> {
    #[inline(always)]
    fn term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        own: usize,
        other: impl Fn(usize) -> usize,
    ) -> PairTermX8<S> {
        if !self.charge_only_species.contains(own) {
            return self.base.term::<S, MEASURED>(r2, own, other);
        }
        PairTermX8 { energy: f32x8::splat(r2.simd, 0.0), force_over_r: f32x8::splat(r2.simd, 0.0) }
    }

    #[inline(always)]
    fn packed_term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        own: u32,
        words: f32x8<S>,
        other: impl Fn(usize) -> u32,
    ) -> SplitPairTerm<S> {
        let packing = &self.coulomb.packing;
        let lj = self.term::<S, MEASURED>(
            r2,
            (own & packing.species_mask) as usize,
            #[inline(always)]
            |lane| (other(lane) & packing.species_mask) as usize,
        );
        let bits = words.bitcast::<u32x8<S>>() & !packing.species_mask;
        let charges = if packing.is_narrow() {
            bits.bitcast::<f32x8<S>>()
        } else {
            ((bits >> packing.shift) | packing.exponent << 23).bitcast::<f32x8<S>>() - packing.offset
        };
        let product = charges * packing.charge(own);
        let electrostatic = coulomb::<S, _, MEASURED, COEFFS>(r2.simd, r2, &self.coulomb, product);
        let sum = PairTerm {
            energy: lj.energy + electrostatic.energy,
            force_over_r: lj.force_over_r + electrostatic.force_over_r,
        };
        SplitPairTerm { sum, lj_energy: lj.energy, coulomb_energy: electrostatic.energy }
    }
}
