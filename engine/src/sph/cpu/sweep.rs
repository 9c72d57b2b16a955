//! A pass of the fluid solver over all pairs, eight particles at a time. Twin: `kernels/cuda/sweep.cuh`.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, dispatch, f32x8, i32x8, prelude::*};
use glam::{IVec3, Vec4};
use meniscus_kernels::layout::fluid::Findings;
use rayon::prelude::*;

use crate::neighbor::{Cluster, Clusters, PerThread, Scattered, Strip, gather};

/// Neighbors are weighed this many at a time, which keeps their offsets in the fastest cache.
const BATCH: usize = 64;
/// Added to the bits of this number, a spot's unit is its last place. That converts and scales in one go
/// up to four cutoffs, and whatever lies beyond still comes out far.
const PIVOT: f32 = 12.0;

/// What a pass knows of a particle. The default is one with no volume.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(32))]
pub(super) struct Record {
    /// In [`crate::neighbor::CUTOFF`]s.
    pub spot: IVec3,
    pub scalar: f32,
    /// A vector, then a word.
    pub rest: Vec4,
}

pub(super) type Vector<S> = [f32x8<S>; 3];

/// The pass's own part of the records: a cluster's, or one neighbor's in every lane.
pub(super) struct Lanes<S: Simd> {
    pub scalar: f32x8<S>,
    pub vector: Vector<S>,
    pub word: f32x8<S>,
}

/// A neighbor. `d` points from it to each particle, and t = 1 − |d| within the kernel, or else 0.
/// A particle is its own neighbor too.
pub(super) struct Pair<S: Simd> {
    pub other: Lanes<S>,
    pub d: Vector<S>,
    pub r2: f32x8<S>,
    pub t: f32x8<S>,
    pub t3: f32x8<S>,
}

#[inline(always)]
pub(super) fn dot<S: Simd>(a: Vector<S>, b: Vector<S>) -> f32x8<S> {
    a[2].mul_add(b[2], a[1].mul_add(b[1], a[0] * b[0]))
}

/// Adds `vector × factor` to the first three sums.
#[inline(always)]
pub(super) fn add_scaled<S: Simd>(sums: &mut [f32x8<S>], vector: Vector<S>, factor: f32x8<S>) {
    for axis in 0..3 {
        sums[axis] = vector[axis].mul_add(factor, sums[axis]);
    }
}

/// A pass with `N` sums for each particle. Wall particles that no fluid is near take no part.
pub(super) trait Pass<const N: usize>: Sync {
    /// What it gives for each particle, as two columns. The first is often the next pass's record.
    type First: Copy + Default + Send;
    type Second: Copy + Default + Send;
    /// Whether clusters that want no sums are finished too, with empty ones.
    const FINISHES_ALL: bool = true;

    fn wants(&self, cluster: &Cluster) -> bool;
    fn add<S: Simd>(&self, own: &Lanes<S>, pair: &Pair<S>, sums: &mut [f32x8<S>; N]);
    fn finish(
        &self,
        index: usize,
        own: &Record,
        sums: [f32; N],
        findings: &mut Findings,
    ) -> (Self::First, Self::Second);
    /// For the wall particles that no fluid is near.
    fn finish_idle(&self, _: &[u32], _: &mut Findings) {}
}

pub(super) struct Found(pub Findings);

impl Default for Found {
    fn default() -> Self {
        Self(Findings::none())
    }
}

pub(super) struct Sweep<'a> {
    pub clusters: &'a Clusters,
    pub found: &'a PerThread<Found>,
}

/// For each neighbor of a batch: d and |d|².
struct Offsets<S: Simd>([[f32x8<S>; 4]; BATCH]);

impl Sweep<'_> {
    pub(super) fn run<const N: usize, P: Pass<N>>(
        &self,
        pass: &P,
        records: &[Record],
        (firsts, seconds): (&mut Vec<P::First>, &mut Vec<P::Second>),
    ) {
        assert_eq!(records.len(), self.clusters.anchors.len(), "a record for each listed particle");
        firsts.resize(records.len(), P::First::default());
        seconds.resize(records.len(), P::Second::default());
        let (level, outputs) = (Level::new(), (Scattered::new(firsts), Scattered::new(seconds)));
        self.clusters.strips.par_iter().filter(|strip| !strip.clusters.is_empty()).for_each(|strip| {
            let findings = &mut self.found.get().0;
            dispatch!(level, simd => sweep_strip(simd, pass, records, strip, &outputs, findings));
        });
    }
}

#[inline(always)]
fn sweep_strip<S: Simd, const N: usize, P: Pass<N>>(
    simd: S,
    pass: &P,
    records: &[Record],
    strip: &Strip,
    (firsts, seconds): &(Scattered<P::First>, Scattered<P::Second>),
    findings: &mut Findings,
) {
    let zero = f32x8::splat(simd, 0.0);
    let mut offsets = Offsets([[zero; 4]; BATCH]);
    for cluster in &strip.clusters {
        let mut sums = [zero; N];
        if pass.wants(cluster) {
            let half = |lane: usize, half: usize| {
                &bytemuck::cast_ref::<_, [[f32; 4]; 2]>(&records[cluster.members[lane] as usize])[half]
            };
            let ([x, y, z, scalar], [u, v, w, word]) =
                (gather(simd, |lane| half(lane, 0)), gather(simd, |lane| half(lane, 1)));
            let own = Lanes { scalar, vector: [u, v, w], word };
            for (shift, list) in strip.list(cluster) {
                let base = IVec3::splat(PIVOT.to_bits() as i32).wrapping_sub(shift);
                let spots: [i32x8<S>; 3] = [x.bitcast(), y.bitcast(), z.bitcast()];
                // Left to itself, the compiler would add the base to each neighbor instead.
                let spots = std::hint::black_box([spots[0] + base.x, spots[1] + base.y, spots[2] + base.z]);
                for batch in list.chunks(BATCH) {
                    let near = offsets.measure(simd, spots, records, batch);
                    sums = offsets.sum(pass, &own, (records, batch), near, sums);
                }
            }
        } else if !P::FINISHES_ALL {
            continue;
        }
        for (lane, &index) in cluster.members().iter().enumerate() {
            let (index, sums) = (index as usize, std::array::from_fn(|k| sums[k][lane]));
            let (first, second) = pass.finish(index, &records[index], sums, findings);
            // SAFETY: a particle is a member of one cluster at most.
            unsafe {
                (firsts.part(index..index + 1)[0], seconds.part(index..index + 1)[0]) = (first, second)
            };
        }
    }
    pass.finish_idle(&strip.idle, findings);
    for index in strip.idle.iter().map(|&index| index as usize).filter(|_| P::FINISHES_ALL) {
        // SAFETY: an idle particle is in one strip, and in no cluster.
        unsafe { firsts.part(index..index + 1)[0] = P::First::default() };
    }
}

/// The record of an entry of a list. It is read for every pair, so its bounds are checked once, in [`Sweep::run`].
#[inline(always)]
fn listed(records: &[Record], index: u32) -> &[f32; 8] {
    debug_assert!((index as usize) < records.len());
    // SAFETY: lists hold only indices of the particles that were sorted, and `Sweep::run` has a record for each.
    bytemuck::cast_ref(unsafe { records.get_unchecked(index as usize) })
}

impl<S: Simd> Offsets<S> {
    /// Returns a bit for each neighbor that some member is in reach of.
    #[inline(always)]
    fn measure(&mut self, simd: S, spots: [i32x8<S>; 3], records: &[Record], batch: &[u32]) -> u64 {
        let (mut near, (fours, rest)) = (0, batch.as_chunks::<4>());
        let slots = self.0.as_chunks_mut::<4>().0;
        if let Some(&last) = rest.last() {
            let four = std::array::from_fn(|k| rest.get(k).copied().unwrap_or(last));
            near = Self::measure_four(simd, spots, records, &four, &mut slots[fours.len()]);
            near &= (1 << rest.len()) - 1;
        }
        for (slots, four) in slots.iter_mut().zip(fours).rev() {
            near = near << 4 | Self::measure_four(simd, spots, records, four, slots);
        }
        near
    }

    /// Side by side, since one neighbor's chain of operations would leave the processor waiting.
    #[inline(always)]
    fn measure_four(
        simd: S,
        spots: [i32x8<S>; 3],
        records: &[Record],
        four: &[u32; 4],
        slots: &mut [[f32x8<S>; 4]; 4],
    ) -> u64 {
        let others = four.map(|index| listed(records, index));
        // The small term keeps two particles at one place finite.
        let (mut r2, mut near) = ([f32x8::splat(simd, 1e-8); 4], 0);
        for axis in 0..3 {
            for k in 0..4 {
                let d = (spots[axis] - others[k][axis].to_bits() as i32).bitcast::<f32x8<S>>() - PIVOT;
                (slots[k][axis], r2[k]) = (d, d.mul_add(d, r2[k]));
            }
        }
        for k in 0..4 {
            slots[k][3] = r2[k];
            near |= u64::from(r2[k].simd_lt(1.0).any_true()) << k;
        }
        near
    }

    #[inline(always)]
    fn sum<const N: usize>(
        &self,
        pass: &impl Pass<N>,
        own: &Lanes<S>,
        (records, batch): (&[Record], &[u32]),
        mut near: u64,
        mut sums: [f32x8<S>; N],
    ) -> [f32x8<S>; N] {
        let (simd, splat) = (own.word.simd, f32x8::splat);
        let first = |bits: u64| bits.trailing_zeros() as usize % BATCH;
        // Each square root is begun a neighbor ahead. Otherwise all else waits for it.
        let mut next = first(near);
        let mut root = self.0[next][3].sqrt();
        while near != 0 {
            let (k, t) = (next, (1.0 - root).max(0.0));
            near &= near - 1;
            next = first(near);
            root = self.0[next][3].sqrt();
            let &[.., scalar, u, v, w, word] = listed(records, batch[k]);
            let other = Lanes {
                scalar: splat(simd, scalar),
                vector: [splat(simd, u), splat(simd, v), splat(simd, w)],
                word: splat(simd, word),
            };
            let [x, y, z, r2] = self.0[k];
            pass.add(own, &Pair { other, d: [x, y, z], r2, t, t3: t * t * t }, &mut sums);
        }
        sums
    }
}

pub(super) fn merge(all: &mut Findings, part: &Findings) {
    all.speed2 = all.speed2.max(part.speed2);
    all.acceleration2 = all.acceleration2.max(part.acceleration2);
    all.culprit = all.culprit.min(part.culprit);
    all.removed += part.removed;
    all.removed_volume += part.removed_volume;
    all.work = all.work.wrapping_add(part.work);
    let loads = all.loads.as_flattened_mut().iter_mut().zip(part.loads.as_flattened());
    loads.for_each(|(sum, part)| *sum = sum.wrapping_add(*part));
}
