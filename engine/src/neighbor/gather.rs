//! SIMD gathers and scatters of four-float records, made of plain loads or stores and a transpose.

use std::convert::identity;

use fearless_simd::{f32x4, f32x8, f32x16, prelude::*};

/// Loads `record(0)` to `record(7)`, and returns one vector for each of their four fields.
#[inline(always)]
pub(crate) fn gather<'a, S: Simd>(simd: S, record: impl Fn(usize) -> &'a [f32; 4]) -> [f32x8<S>; 4] {
    let load = identity(
        #[inline(always)]
        |lane| f32x4::from_slice(simd, record(lane)),
    );
    let rows = [
        load(0).combine(load(4)),
        load(1).combine(load(5)),
        load(2).combine(load(6)),
        load(3).combine(load(7)),
    ];
    transpose_halves(simd, rows)
}

/// [`gather`] for sixteen records.
#[inline(always)]
pub(crate) fn gather_16<'a, S: Simd>(simd: S, record: impl Fn(usize) -> &'a [f32; 4]) -> [f32x16<S>; 4] {
    let low = gather(
        simd,
        #[inline(always)]
        |lane| record(lane),
    );
    let high = gather(
        simd,
        #[inline(always)]
        |lane| record(lane + 8),
    );
    [low[0].combine(high[0]), low[1].combine(high[1]), low[2].combine(high[2]), low[3].combine(high[3])]
}

/// The reverse of [`gather_16`]: calls `store(lane, record)` for each lane of the four fields.
#[inline(always)]
pub(crate) fn scatter_16<S: Simd>(
    simd: S,
    [x, y, z, w]: [f32x16<S>; 4],
    mut store: impl FnMut(usize, f32x4<S>),
) {
    let halves = [
        [x.split().0, y.split().0, z.split().0, w.split().0],
        [x.split().1, y.split().1, z.split().1, w.split().1],
    ];
    for (half, fields) in halves.into_iter().enumerate() {
        for (lane, records) in transpose_halves(simd, fields).into_iter().enumerate() {
            store(8 * half + lane, records.split().0);
            store(8 * half + lane + 4, records.split().1);
        }
    }
}

/// The sum over the lanes of each of four vectors.
#[inline(always)]
pub(crate) fn sum_lanes<S: Simd>(simd: S, [x, y, z, w]: [f32x16<S>; 4]) -> f32x4<S> {
    let fold = identity(
        #[inline(always)]
        |lanes: f32x16<S>| lanes.split().0 + lanes.split().1,
    );
    let [a, b, c, d] = transpose_halves(simd, [fold(x), fold(y), fold(z), fold(w)]);
    let (low, high) = ((a + b) + (c + d)).split();
    low + high
}

/// Transposes the 4 × 4 matrix in the low halves of the rows, and that in the high halves.
#[inline(always)]
fn transpose_halves<S: Simd>(simd: S, rows: [f32x8<S>; 4]) -> [f32x8<S>; 4] {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.level().as_avx2() {
        return x86::transpose_halves(simd, avx2, rows);
    }
    let [a, b, c, d] = rows;
    let low = transpose(a.split().0, b.split().0, c.split().0, d.split().0);
    let high = transpose(a.split().1, b.split().1, c.split().1, d.split().1);
    [low[0].combine(high[0]), low[1].combine(high[1]), low[2].combine(high[2]), low[3].combine(high[3])]
}

#[inline(always)]
fn transpose<S: Simd>(a: f32x4<S>, b: f32x4<S>, c: f32x4<S>, d: f32x4<S>) -> [f32x4<S>; 4] {
    let ((ac_low, ac_high), (bd_low, bd_high)) = (a.interleave(c), b.interleave(d));
    let ((x, y), (z, w)) = (ac_low.interleave(bd_low), ac_high.interleave(bd_high));
    [x, y, z, w]
}

/// The transpose for AVX2. Portable shuffles cross the halves of a 256-bit register, which takes twice as
/// many instructions.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::{Avx2, f32x8, prelude::*};

    fearless_simd::kernel!(
        #[inline(always)]
        fn shuffle(avx2: Avx2, rows: [__m256; 4]) -> [__m256; 4] {
            let [a, b, c, d] = rows;
            let (ab_low, cd_low) = (_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
            let (ab_high, cd_high) = (_mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
            [
                _mm256_shuffle_ps::<0x44>(ab_low, cd_low),
                _mm256_shuffle_ps::<0xee>(ab_low, cd_low),
                _mm256_shuffle_ps::<0x44>(ab_high, cd_high),
                _mm256_shuffle_ps::<0xee>(ab_high, cd_high),
            ]
        }
    );

    #[inline(always)]
    pub(super) fn transpose_halves<S: Simd>(
        simd: S,
        avx2: Avx2,
        [a, b, c, d]: [f32x8<S>; 4],
    ) -> [f32x8<S>; 4] {
        let [x, y, z, w] = shuffle(avx2, [a.into(), b.into(), c.into(), d.into()]);
        [x.simd_into(simd), y.simd_into(simd), z.simd_into(simd), w.simd_into(simd)]
    }
}
