//! A pass of the fluid solver over all pairs, eight neighbors at a time. Twin: `kernels/cuda/sweep.cuh`.

use std::sync::{Mutex, PoisonError};

use fearless_simd::{Level, dispatch, f32x8, prelude::*};
use glam::{IVec3, Vec3A, Vec4};
use meniscus_kernels::layout::fluid::Findings;
use meniscus_kernels::layout::{Position, Torus};
use rayon::prelude::*;

use crate::neighbor::{FAR_AWAY, Line, PerThread, Scattered, Tile, gather};

/// The first half starts with the position, in kernel radii from the tile's centre. The rest is the pass's own.
pub(super) type Record = [[f32; 4]; 2];

/// One thread's staged halo. Any 16-bit slot is in bounds, so gathers need no checks.
pub(super) struct Halo(Box<[Record; 1 << 16]>);

impl Default for Halo {
    fn default() -> Self {
        Self(bytemuck::zeroed_box())
    }
}

pub(super) type Vector<S> = [f32x8<S>; 3];

/// Eight neighbors. `d` points from each to the particle, and t = 1 − |d| within the kernel, or else 0.
pub(super) struct Pair<S: Simd> {
    /// The rest of their records: the last number of the first half, then the second half.
    pub scalar: f32x8<S>,
    pub vector: Vector<S>,
    pub word: f32x8<S>,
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

/// A pass with `N` sums for each particle. It writes only columns that it does not stage.
pub(super) trait Pass<const N: usize>: Sync {
    /// What it gives for each particle, to be stored by whoever runs it.
    type Output: Send;

    fn wants(&self, kind: u32) -> bool;
    fn record(&self, index: usize, place: Vec3A, kind: u32) -> [Vec4; 2];
    fn add<S: Simd>(&self, own: &Record, pair: &Pair<S>, sums: &mut [f32x8<S>; N]);
    /// Called for every particle, with empty sums for those that it does not want.
    fn finish(&self, index: usize, sums: [f32; N], findings: &mut Findings) -> Self::Output;
}

pub(super) struct Sweep<'a> {
    pub torus: &'a Torus,
    pub tiles: &'a [Tile],
    pub positions: &'a [Position],
    pub halos: &'a PerThread<Halo>,
    pub findings: &'a Mutex<Findings>,
}

impl Sweep<'_> {
    pub(super) fn run<const N: usize, P: Pass<N>>(&self, pass: &P, outputs: &mut Vec<P::Output>)
    where
        P::Output: Copy + Default,
    {
        outputs.resize(self.positions.len(), P::Output::default());
        let (level, outputs) = (Level::new(), Scattered::new(outputs));
        let each_job = self.tiles.par_iter().fold(Findings::none, |mut findings, tile| {
            let halo = &mut *self.halos.get();
            dispatch!(level, simd => self.tile(simd, pass, tile, halo, &outputs, &mut findings));
            findings
        });
        each_job.for_each(|found| {
            merge(&mut self.findings.lock().unwrap_or_else(PoisonError::into_inner), &found)
        });
    }

    #[inline(always)]
    fn tile<S: Simd, const N: usize, P: Pass<N>>(
        &self,
        simd: S,
        pass: &P,
        tile: &Tile,
        halo: &mut Halo,
        outputs: &Scattered<P::Output>,
        findings: &mut Findings,
    ) {
        let (mut lines, mut lengths, mut is_staged) = (&tile.lines[..], tile.lengths.iter(), false);
        for run in &tile.own {
            // SAFETY: a particle belongs to one run of one tile, and a pass visits each tile once.
            let outputs = unsafe { outputs.part(run.particles()) };
            for (((slot, index), output), &length) in
                run.slots().zip(run.particles()).zip(outputs).zip(&mut lengths)
            {
                let (list, mut sums);
                ((list, lines), sums) = (lines.split_at(length.into()), [0.0; N]);
                if length > 0 && pass.wants(self.positions[index].kind) {
                    if !std::mem::replace(&mut is_staged, true) {
                        self.stage(pass, tile, halo);
                    }
                    sums = sum_pairs(simd, pass, halo, slot, list);
                }
                *output = pass.finish(index, sums, findings);
            }
        }
    }

    #[inline(always)]
    fn stage<const N: usize>(&self, pass: &impl Pass<N>, tile: &Tile, halo: &mut Halo) {
        let scale = Vec3A::from_array([0, 1, 2].map(|axis| self.torus.to_length[axis][axis]));
        halo.0[0] = [[FAR_AWAY, FAR_AWAY, FAR_AWAY, 0.0], [0.0; 4]];
        for run in &tile.runs {
            let shift = IVec3::from_array(tile.shift(self.torus, run));
            for ((staged, index), position) in
                halo.0[run.slots()].iter_mut().zip(run.particles()).zip(&self.positions[run.particles()])
            {
                let offset =
                    IVec3::from_array(position.quanta.map(|quanta| quanta as i32)).wrapping_add(shift);
                let [a, b] = pass.record(index, offset.as_vec3a() * scale, position.kind);
                *staged = [a.into(), b.into()];
            }
        }
    }
}

/// d, then the neighbors' scalar, r² and r.
#[inline(always)]
fn separation<S: Simd>(simd: S, own: &Record, halo: &Halo, line: &Line) -> [f32x8<S>; 6] {
    let [x, y, z, scalar] = gather(
        simd,
        #[inline(always)]
        |lane| &halo.0[usize::from(line[lane])][0],
    );
    let [x, y, z] = [own[0][0] - x, own[0][1] - y, own[0][2] - z];
    // The small term keeps two particles at one place finite.
    let r2 = z.mul_add(z, y.mul_add(y, x.mul_add(x, 1e-8)));
    [x, y, z, scalar, r2, r2.sqrt()]
}

#[inline(always)]
fn pair<S: Simd>(simd: S, halo: &Halo, line: &Line, [x, y, z, scalar, r2, r]: [f32x8<S>; 6]) -> Pair<S> {
    let ([u, v, w, word], t) = (
        gather(
            simd,
            #[inline(always)]
            |lane| &halo.0[usize::from(line[lane])][1],
        ),
        (1.0 - r).max(0.0),
    );
    Pair { scalar, vector: [u, v, w], word, d: [x, y, z], r2, t, t3: t * t * t }
}

#[inline(always)]
fn sum_pairs<S: Simd, const N: usize>(
    simd: S,
    pass: &impl Pass<N>,
    halo: &Halo,
    slot: usize,
    list: &[Line],
) -> [f32; N] {
    let (own, mut sums) = (halo.0[slot], [f32x8::splat(simd, 0.0); N]);
    let Some((mut line, rest)) = list.split_first() else { return [0.0; N] };
    // Each line's square root is begun a line ahead. Otherwise all else waits for it, which takes half as long again.
    let mut near = separation(simd, &own, halo, line);
    for next in rest {
        let ahead = separation(simd, &own, halo, next);
        pass.add(&own, &pair(simd, halo, line, near), &mut sums);
        (line, near) = (next, ahead);
    }
    pass.add(&own, &pair(simd, halo, line, near), &mut sums);
    let mut totals = [0.0; N];
    for (total, lanes) in totals.iter_mut().zip(sums) {
        *total = lanes.reduce_sum();
    }
    totals
}

fn merge(all: &mut Findings, part: &Findings) {
    all.speed2 = all.speed2.max(part.speed2);
    all.acceleration2 = all.acceleration2.max(part.acceleration2);
    all.culprit = all.culprit.min(part.culprit);
    all.removed += part.removed;
    all.removed_volume += part.removed_volume;
    all.work = all.work.wrapping_add(part.work);
    let loads = all.loads.as_flattened_mut().iter_mut().zip(part.loads.as_flattened());
    loads.for_each(|(sum, part)| *sum = sum.wrapping_add(*part));
}
