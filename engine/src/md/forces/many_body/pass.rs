//! Runs all many-body terms of a system on the CPU. GPU twin: `kernels/src/md/many_body.rs`.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use meniscus_kernels::layout::{ManyBodyStyle, ManyBodyTerm, THREE_BODY_SCALE};
use rayon::prelude::*;

use super::eam_pass::EamPass;
use super::three_body_pass::ThreeBodyPass;
pub(crate) use super::tile_walk::TileWalk;
use crate::md::reductions::MdReductions;
use crate::neighbor::GhostExchange;

#[derive(Default)]
pub(crate) struct CpuManyBody {
    /// By index: the force, in units of the longest cutoff, and after a measurement the energy. It is empty if
    /// there are no terms.
    pub forces: Vec<[f32; 4]>,
    pub embedding_slopes: Vec<f32>,
    /// Zero between two passes.
    three_body_sums: Vec<[AtomicI64; 4]>,
    has_three_body: bool,
}

/// One walk over the tiles. An embedded-atom term is always the first.
#[derive(Clone, Copy)]
pub(crate) enum ManyBodyPass {
    Densities,
    EmbeddingForces,
    /// Of the term with this index.
    ThreeBody(usize),
}

impl CpuManyBody {
    /// Clears the forces on `count` atoms, and returns the passes to run.
    pub(crate) fn begin(&mut self, terms: &[ManyBodyTerm], count: usize) -> Vec<ManyBodyPass> {
        self.forces.resize(count, [0.0; 4]);
        self.forces.par_chunks_mut(1 << 14).for_each(|chunk| chunk.fill([0.0; 4]));
        let mut passes = Vec::new();
        for (index, term) in terms.iter().enumerate() {
            if matches!(term.style, ManyBodyStyle::EmbeddedAtom(_)) {
                self.embedding_slopes.resize(count, 0.0);
                passes.extend([ManyBodyPass::Densities, ManyBodyPass::EmbeddingForces]);
            } else {
                self.has_three_body = true;
                self.three_body_sums.resize_with(count, Default::default);
                passes.push(ManyBodyPass::ThreeBody(index));
            }
        }
        passes
    }

    pub(crate) fn run<const MEASURED: bool>(
        &mut self,
        terms: &[ManyBodyTerm],
        pass: ManyBodyPass,
        walk: &TileWalk,
        total: &mut MdReductions,
    ) {
        let term = &terms[if let ManyBodyPass::ThreeBody(index) = pass { index } else { 0 }];
        let Self { forces, embedding_slopes: slopes, three_body_sums: sums, .. } = self;
        match (&term.style, pass) {
            (ManyBodyStyle::EmbeddedAtom(tables), ManyBodyPass::Densities) => {
                EamPass::<MEASURED> { walk, term, tables }.find_slopes(slopes, forces, total)
            }
            (ManyBodyStyle::EmbeddedAtom(tables), _) => {
                EamPass::<MEASURED> { walk, term, tables }.find_forces(slopes, forces, total)
            }
            (ManyBodyStyle::Tersoff(params), _) => {
                ThreeBodyPass::<_, MEASURED> { walk, term, params, sums }.run(total)
            }
            (ManyBodyStyle::StillingerWeber(params), _) => {
                ThreeBodyPass::<_, MEASURED> { walk, term, params, sums }.run(total)
            }
        }
    }

    /// Adds what the three-body terms have given the ghosts to their owners.
    pub(crate) fn return_ghost_sums(&self, exchange: &mut GhostExchange) {
        let sums = &self.three_body_sums;
        if self.has_three_body {
            for (index, parts) in
                exchange.send_back(|ghost| sums[ghost].each_ref().map(|sum| sum.load(Relaxed)))
            {
                sums[index].iter().zip(parts).for_each(|(sum, part)| _ = sum.fetch_add(part, Relaxed));
            }
        }
    }

    /// Adds the three-body sums to the forces.
    pub(crate) fn finish(&mut self) {
        (&mut self.forces, &mut self.three_body_sums).into_par_iter().with_min_len(4096).for_each(
            |(force, sums)| {
                for (part, sum) in force.iter_mut().zip(sums) {
                    *part += std::mem::take(sum.get_mut()) as f32 / THREE_BODY_SCALE;
                }
            },
        );
    }
}
