//! The pair laws, for eight neighbors at a time. Lengths are in units of the longest cutoff.
//! Twins: `kernels/cuda/pair.cuh`.
//!
//! `MEASURED` asks for the energy too, and for a force that stays finite however deep the overlap.

use fearless_simd::{f32x8, prelude::*, u32x8};
use meniscus_kernels::layout::{LennardJones, TABLE_BITS, TABLE_OCTAVES, TableLink};

use crate::neighbor::gather;

/// Zero beyond the cutoff.
pub(super) struct PairTerm<S: Simd> {
    pub energy: f32x8<S>,
    pub force_over_r: f32x8<S>,
}

pub(super) trait Law: Sync {
    /// `other(lane)` gives a neighbor's species; `own` is the particle's.
    fn term<S: Simd, const MEASURED: bool>(
        &self,
        r2: f32x8<S>,
        own: usize,
        other: impl Fn(usize) -> usize,
    ) -> PairTerm<S>;
}

/// Lennard-Jones (Jones 1924, doi:10.1098/rspa.1924.0082). The coefficients are the halves of [`LennardJones`].
#[inline(always)]
fn lennard_jones<S: Simd, const MEASURED: bool, const FORCE_SHIFTED: bool>(
    r2: f32x8<S>,
    [repulsion, attraction, cutoff2, force_shift]: [f32x8<S>; 4],
    [energy_shift, floor2, ..]: [f32x8<S>; 4],
) -> PairTerm<S> {
    let (within, zero) = (r2.simd_lt(cutoff2), f32x8::splat(r2.simd, 0.0));
    let r2 = if MEASURED { r2.max(floor2) } else { r2 };
    let inv_r2 = 1.0 / r2;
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
    PairTerm { energy: within.select(energy, zero), force_over_r: within.select(force_over_r, zero) }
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
        lennard_jones::<S, MEASURED, FORCE_SHIFTED>(r2, force, [all(c.energy_shift), all(c.floor2), r2, r2])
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
        lennard_jones::<S, MEASURED, FORCE_SHIFTED>(r2, force, energy)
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
