//! The loop of an SPH pass over the neighbor lists. CUDA twin: `kernels/cuda/sph/pair_loop.cuh`.
//!
//! The eight particles of a cluster fill the SIMD lanes, and the entries of the cluster's list are broadcast
//! one by one. Distances are computed first for a batch of entries; the pass then sees only those that are
//! within the support radius of some lane.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, dispatch, f32x8, i32x8, prelude::*};
use glam::{IVec3, Vec4};
use meniscus_kernels::layout::fluid::{FixedLoad, SphReductions};
use rayon::prelude::*;

use crate::neighbor::{
    DisjointSlice, GhostExchange, ListedRecords, Part, PerThread, SphCluster, SphNeighborList, Strip, gather,
};

/// Distances are computed for this many neighbors at a time, which keeps them in the L1 cache.
const BATCH: usize = 64;
/// One unit in the last place of this float is one unit of a record's position. Adding a difference of
/// positions to its bits, then subtracting the float, converts the difference to support radii. That is
/// exact up to four support radii, and larger differences still come out as out of range.
const PIVOT: f32 = 12.0;

/// What a pass reads about one particle. The default has no volume, so it contributes nothing.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(32))]
pub(super) struct ParticleRecord {
    /// In fixed point, with [`crate::neighbor::SCALED_CUTOFF`] units per support radius.
    pub position: IVec3,
    pub scalar: f32,
    /// A vector, then a word of bits. `passes/mod.rs` lists their meaning in each pass.
    pub payload: Vec4,
}

pub(super) type Vector<S> = [f32x8<S>; 3];

/// Records without their positions, across the SIMD lanes: a cluster's eight, or one neighbor's broadcast.
pub(super) struct Lanes<S: Simd> {
    pub scalar: f32x8<S>,
    pub vector: Vector<S>,
    pub word: f32x8<S>,
}

/// One neighbor of a cluster. `d` points from the neighbor to each particle, in support radii, and
/// t = max(1 − |d|, 0). A particle is also its own neighbor.
pub(super) struct SphPair<S: Simd> {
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

/// Adds `vector × factor` to the first three of `sums`.
#[inline(always)]
pub(super) fn add_scaled<S: Simd>(sums: &mut [f32x8<S>], vector: Vector<S>, factor: f32x8<S>) {
    for axis in 0..3 {
        sums[axis] = vector[axis].mul_add(factor, sums[axis]);
    }
}

/// Made once for each cluster, ahead of its pairs.
pub(super) trait FromLanes<S: Simd, P: ?Sized> {
    fn new(pass: &P, lanes: Lanes<S>) -> Self;
}

impl<S: Simd, P> FromLanes<S, P> for Lanes<S> {
    #[inline(always)]
    fn new(_: &P, lanes: Self) -> Self {
        lanes
    }
}

/// A pass with `N` sums per particle. Boundary particles with no fluid nearby (*unclustered* ones) have no
/// sums.
pub(super) trait SphPass<const N: usize>: Sync {
    /// The two output columns. The first is often the next pass's record.
    type First: Copy + Default + Send;
    type Second: Copy + Default + Send;
    /// What the sums need to know of a cluster's own particles.
    type Own<S: Simd>: FromLanes<S, Self>;
    /// Whether `finish` is also called, with zero sums, for the clusters that the pass does not want.
    const FINISHES_ALL: bool = true;

    /// Whether to sum over this cluster's neighbors.
    fn wants(&self, cluster: &SphCluster) -> bool;
    /// Adds one neighbor to the sums of a cluster's particles.
    fn add<S: Simd>(&self, own: &Self::Own<S>, pair: &SphPair<S>, sums: &mut [f32x8<S>; N]);
    /// Turns one particle's sums into its outputs.
    fn finish(
        &self,
        index: usize,
        own: &ParticleRecord,
        sums: [f32; N],
        reductions: &mut ThreadReductions,
    ) -> (Self::First, Self::Second);
    /// Called with the indices of the unclustered boundary particles of each strip.
    fn finish_unclustered(&self, _: &[u32], _: &mut ThreadReductions) {}
}

/// One thread's part of the sums over all particles.
pub(super) struct ThreadReductions {
    pub step: SphReductions,
    /// By object, as far as this thread has added to any.
    pub loads: Vec<FixedLoad>,
}

impl Default for ThreadReductions {
    fn default() -> Self {
        Self { step: SphReductions::none(), loads: Vec::new() }
    }
}

impl ThreadReductions {
    pub(super) fn load(&mut self, object: usize) -> &mut FixedLoad {
        if object >= self.loads.len() {
            self.loads.resize(object + 1, FixedLoad::zeroed());
        }
        &mut self.loads[object]
    }
}

pub(super) struct PairLoop<'a> {
    pub neighbors: &'a SphNeighborList,
    pub thread_reductions: &'a PerThread<ThreadReductions>,
}

/// For each neighbor of a batch: d and |d|².
struct Offsets<S: Simd>([[f32x8<S>; 4]; BATCH]);

impl PairLoop<'_> {
    /// Runs a pass, for which the ghosts first get their owners' `records`.
    pub(super) fn run<const N: usize, P: SphPass<N>>(
        &self,
        pass: &P,
        exchange: &mut Option<GhostExchange>,
        records: &mut [ParticleRecord],
        firsts: &mut Vec<P::First>,
        seconds: &mut Vec<P::Second>,
    ) {
        GhostExchange::overlap(
            exchange,
            records,
            |records| records,
            |records, part| self.run_on(part, pass, records, firsts, seconds),
        );
    }

    fn run_on<const N: usize, P: SphPass<N>>(
        &self,
        part: Part,
        pass: &P,
        records: &[ParticleRecord],
        firsts: &mut Vec<P::First>,
        seconds: &mut Vec<P::Second>,
    ) {
        assert_eq!(
            records.len(),
            self.neighbors.reference_positions.len(),
            "a record for each listed particle"
        );
        firsts.resize(records.len(), P::First::default());
        seconds.resize(records.len(), P::Second::default());
        let level = Level::new();
        let outputs = (DisjointSlice::new(firsts), DisjointSlice::new(seconds));
        self.neighbors.strips.par_iter().filter(|strip| !(strip.clusters.is_empty() && strip.unclustered.is_empty())).for_each(|strip| {
            let reductions = &mut *self.thread_reductions.get();
            // SAFETY: the strips are a partition, and each is visited once.
            dispatch!(level, simd => unsafe { run_strip(simd, pass, records, (strip, part), &outputs, reductions) });
        });
    }
}

/// # Safety
/// No other thread may use the outputs of the strip's particles.
#[inline(always)]
unsafe fn run_strip<S: Simd, const N: usize, P: SphPass<N>>(
    simd: S,
    pass: &P,
    records: &[ParticleRecord],
    (strip, part): (&Strip, Part),
    (firsts, seconds): &(DisjointSlice<P::First>, DisjointSlice<P::Second>),
    reductions: &mut ThreadReductions,
) {
    let zero = f32x8::splat(simd, 0.0);
    let mut offsets = Offsets([[zero; 4]; BATCH]);
    for cluster in strip.clusters.iter().filter(|cluster| part.includes(cluster.is_border)) {
        let mut sums = [zero; N];
        if pass.wants(cluster) {
            let half = |lane: usize, half: usize| {
                &bytemuck::cast_ref::<_, [[f32; 4]; 2]>(&records[cluster.members[lane] as usize])[half]
            };
            let [x, y, z, scalar] = gather(simd, |lane| half(lane, 0));
            let [u, v, w, word] = gather(simd, |lane| half(lane, 1));
            let own = P::Own::new(pass, Lanes { scalar, vector: [u, v, w], word });
            for (shift, list) in strip.list(cluster, records) {
                let base = IVec3::splat(PIVOT.to_bits() as i32).wrapping_sub(shift);
                let positions: [i32x8<S>; 3] = [x.bitcast(), y.bitcast(), z.bitcast()];
                // Without `black_box` the compiler would add the base to each neighbor instead.
                let positions = std::hint::black_box([
                    positions[0] + base.x,
                    positions[1] + base.y,
                    positions[2] + base.z,
                ]);
                for batch in list.chunks(BATCH) {
                    let near = offsets.compute(simd, positions, &batch);
                    sums = offsets.sum(simd, pass, &own, &batch, near, sums);
                }
            }
        } else if !P::FINISHES_ALL {
            continue;
        }
        for (lane, &index) in cluster.members().iter().enumerate() {
            let index = index as usize;
            let sums = std::array::from_fn(|k| sums[k][lane]);
            let (first, second) = pass.finish(index, &records[index], sums, reductions);
            // SAFETY: a particle is a member of one cluster at most.
            unsafe {
                (firsts.part(index..index + 1)[0], seconds.part(index..index + 1)[0]) = (first, second)
            };
        }
    }
    if let Part::Inner(poll) = part {
        return poll();
    }
    pass.finish_unclustered(&strip.unclustered, reductions);
    for index in strip.unclustered.iter().map(|&index| index as usize).filter(|_| P::FINISHES_ALL) {
        // SAFETY: an unclustered particle is in one strip, and in no cluster.
        unsafe { firsts.part(index..index + 1)[0] = P::First::default() };
    }
}

impl<S: Simd> Offsets<S> {
    /// Computes the offsets of a batch. Returns a bit for each neighbor within the support of some lane.
    #[inline(always)]
    fn compute(&mut self, simd: S, positions: [i32x8<S>; 3], batch: &ListedRecords<ParticleRecord>) -> u64 {
        let fours = batch.len() / 4;
        let rest = batch.len() % 4;
        let slots = self.0.as_chunks_mut::<4>().0;
        let mut near = 0;
        if rest > 0 {
            let four = std::array::from_fn(|k| batch.get(4 * fours + k.min(rest - 1)));
            near = Self::compute_four(simd, positions, four, &mut slots[fours]) & ((1 << rest) - 1);
        }
        let slots = &mut slots[..fours];
        for k in (0..fours).rev() {
            near = near << 4 | Self::compute_four(simd, positions, batch.four(k), &mut slots[k]);
        }
        near
    }

    /// Interleaves four neighbors, to hide the latency of each one's chain of dependent operations.
    #[inline(always)]
    fn compute_four(
        simd: S,
        positions: [i32x8<S>; 3],
        four: [&ParticleRecord; 4],
        slots: &mut [[f32x8<S>; 4]; 4],
    ) -> u64 {
        let others = four.map(bytemuck::cast_ref::<_, [f32; 8]>);
        // The small term avoids a division by zero when two particles coincide.
        let mut r2 = [f32x8::splat(simd, 1e-8); 4];
        let mut near = 0;
        for axis in 0..3 {
            for k in 0..4 {
                let d = (positions[axis] - others[k][axis].to_bits() as i32).bitcast::<f32x8<S>>() - PIVOT;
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
    fn sum<const N: usize, P: SphPass<N>>(
        &self,
        simd: S,
        pass: &P,
        own: &P::Own<S>,
        batch: &ListedRecords<ParticleRecord>,
        mut near: u64,
        mut sums: [f32x8<S>; N],
    ) -> [f32x8<S>; N] {
        let splat = f32x8::splat;
        let first = |bits: u64| bits.trailing_zeros() as usize % BATCH;
        // Each square root is started one neighbor ahead, to hide its latency.
        let mut next = first(near);
        let mut root = self.0[next][3].sqrt();
        while near != 0 {
            let k = next;
            let t = (1.0 - root).max(0.0);
            near &= near - 1;
            next = first(near);
            root = self.0[next][3].sqrt();
            let &[.., scalar, u, v, w, word] = bytemuck::cast_ref::<_, [f32; 8]>(batch.get(k));
            let other = Lanes {
                scalar: splat(simd, scalar),
                vector: [splat(simd, u), splat(simd, v), splat(simd, w)],
                word: splat(simd, word),
            };
            let [x, y, z, r2] = self.0[k];
            pass.add(own, &SphPair { other, d: [x, y, z], r2, t, t3: t * t * t }, &mut sums);
        }
        sums
    }
}
