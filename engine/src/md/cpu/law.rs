//! The pair laws, for eight neighbors at a time. Lengths are in units of the longest cutoff.
//! Twins: `kernels/cuda/pair.cuh`.
//!
//! `MEASURED` asks for the energy too, and for a force that stays finite however deep the overlap.

use fearless_simd::{f32x8, prelude::*, u32x8};
use meniscus_kernels::layout::molecule::{Coulomb, SPECIES_BITS};
use meniscus_kernels::layout::{LennardJones, TABLE_BITS, TABLE_OCTAVES, TableLink};

use crate::neighbor::gather;

/// Zero beyond the cutoff.
pub(super) struct Terms<V> {
    pub energy: V,
    pub force_over_r: V,
}

type PairTerm<S> = Terms<f32x8<S>>;

pub(super) trait Law: Sync {
    /// `other(lane)` gives a neighbor's species; `own` is the particle's.
    fn term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        own: usize,
        other: impl Fn(usize) -> usize,
    ) -> PairTerm<S>;

    /// The same for the words that a halo has in place of species. The neighbors' come as a vector too.
    #[inline(always)]
    fn staged_term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        own: u32,
        _: f32x8<S>,
        other: impl Fn(usize) -> u32,
    ) -> PairTerm<S> {
        self.term::<S, MEASURED>(
            r2,
            own as usize,
            #[inline(always)]
            |lane| other(lane) as usize,
        )
    }
}

/// Lennard-Jones (Jones 1924, doi:10.1098/rspa.1924.0082). The coefficients are the halves of [`LennardJones`].
#[inline(always)]
pub(super) fn lennard_jones<
    S: Simd,
    V: SimdFloat<S, Element = f32>,
    const MEASURED: bool,
    const FORCE_SHIFTED: bool,
>(
    simd: S,
    r2: V,
    [repulsion, attraction, cutoff2, force_shift]: [V; 4],
    [energy_shift, floor2, ..]: [V; 4],
) -> Terms<V> {
    let (within, zero) = (r2.simd_lt(cutoff2), V::splat(simd, 0.0));
    let r2 = if MEASURED { r2.max(floor2) } else { r2 };
    let inv_r2 = V::splat(simd, 1.0) / r2;
    // The loop waits on this chain, so it is kept short.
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
    Terms { energy: within.select(energy, zero), force_over_r: within.select(force_over_r, zero) }
}

pub(super) struct Uniform<const FORCE_SHIFTED: bool>(pub LennardJones);

impl<const FORCE_SHIFTED: bool> Law for Uniform<FORCE_SHIFTED> {
    #[inline(always)]
    fn term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        _: usize,
        _: impl Fn(usize) -> usize,
    ) -> PairTerm<S> {
        let (c, all) = (
            &self.0,
            #[inline(always)]
            |value| f32x8::splat(r2.simd, value),
        );
        let force = [all(c.repulsion), all(c.attraction), all(c.cutoff2), all(c.force_shift)];
        lennard_jones::<S, _, MEASURED, FORCE_SHIFTED>(
            r2.simd,
            r2,
            force,
            [all(c.energy_shift), all(c.floor2), r2, r2],
        )
    }
}

pub(super) struct Mixed<'a, const FORCE_SHIFTED: bool> {
    pub pairs: &'a [LennardJones],
    pub species: usize,
}

impl<const FORCE_SHIFTED: bool> Law for Mixed<'_, FORCE_SHIFTED> {
    #[inline(always)]
    fn term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        own: usize,
        other: impl Fn(usize) -> usize,
    ) -> PairTerm<S> {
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

/// The bits of s = (r / cutoff)² index the table: see `md/table.rs`.
pub(super) struct Tabulated<'a> {
    pub links: &'a [TableLink],
    pub intervals: &'a [[f32; 4]],
    pub species: usize,
}

impl Law for Tabulated<'_> {
    #[inline(always)]
    fn term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        own: usize,
        other: impl Fn(usize) -> usize,
    ) -> PairTerm<S> {
        const LOWEST: u32 = (127 - TABLE_OCTAVES) << 23;
        const ONE: u32 = 127 << 23;
        let (simd, row) = (r2.simd, &self.links[own * self.species..]);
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
        PairTerm {
            energy: within.select(start - half_width * t * mean, zero),
            force_over_r: within.select(t.mul_add(t.mul_add(c2, c1), c0), zero),
        }
    }
}

/// The even and the odd powers are summed apart, which halves the wait.
#[inline(always)]
fn polynomial<S: Simd, V: SimdFloat<S, Element = f32>>(simd: S, terms: &[f32], u: V) -> V {
    let (u2, (highest, lower)) = (u * u, terms.as_chunks::<2>().0.split_last().expect("there are terms"));
    let (mut even, mut odd) = (V::splat(simd, highest[0]), V::splat(simd, highest[1]));
    for [a, b] in lower.iter().rev() {
        (even, odd) = (even.mul_add(u2, *a), odd.mul_add(u2, *b));
    }
    odd.mul_add(u, even)
}

/// For a `product` of charges, with so many terms in the force.
#[inline(always)]
pub(super) fn coulomb<S: Simd, V: SimdFloat<S, Element = f32>, const MEASURED: bool, const TERMS: usize>(
    simd: S,
    r2: V,
    c: &Coulomb,
    product: V,
) -> Terms<V> {
    let (within, zero) = (r2.simd_lt(c.cutoff2), V::splat(simd, 0.0));
    let r2 = if MEASURED { r2.max(1e-10) } else { r2 };
    let (inv_r2, u) = (V::splat(simd, 1.0) / r2, r2.mul_sub(c.scale, 1.0));
    let force_over_r = (inv_r2 - c.shift).mul_sub(inv_r2.sqrt(), polynomial(simd, &c.force[..TERMS], u));
    let energy = r2.mul_add(c.shift, 1.0).mul_sub(inv_r2.sqrt(), polynomial(simd, &c.energy, u));
    Terms {
        energy: within.select(product * energy, zero),
        force_over_r: within.select(product * force_over_r, zero),
    }
}

/// Adds Coulomb's law to another.
pub(super) struct Charged<'a, Base, const TERMS: usize> {
    pub base: &'a Base,
    pub coulomb: Coulomb,
    /// A bit for each species on which the other law does not act.
    pub simple: u64,
}

impl<Base: Law, const TERMS: usize> Law for Charged<'_, Base, TERMS> {
    #[inline(always)]
    fn term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        own: usize,
        other: impl Fn(usize) -> usize,
    ) -> PairTerm<S> {
        if self.simple >> own & 1 == 0 {
            return self.base.term::<S, MEASURED>(r2, own, other);
        }
        PairTerm { energy: f32x8::splat(r2.simd, 0.0), force_over_r: f32x8::splat(r2.simd, 0.0) }
    }

    #[inline(always)]
    fn staged_term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        own: u32,
        words: f32x8<S>,
        other: impl Fn(usize) -> u32,
    ) -> PairTerm<S> {
        let near = self.term::<S, MEASURED>(
            r2,
            (own & SPECIES_BITS) as usize,
            #[inline(always)]
            |lane| (other(lane) & SPECIES_BITS) as usize,
        );
        let charges = (words.bitcast::<u32x8<S>>() & !SPECIES_BITS).bitcast::<f32x8<S>>();
        let far = coulomb::<S, _, MEASURED, TERMS>(
            r2.simd,
            r2,
            &self.coulomb,
            charges * f32::from_bits(own & !SPECIES_BITS),
        );
        Terms { energy: near.energy + far.energy, force_over_r: near.force_over_r + far.force_over_r }
    }
}
