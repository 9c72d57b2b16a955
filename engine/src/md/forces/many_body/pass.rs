//! Runs all many-body terms of a system on the CPU. GPU twin: `kernels/src/md/many_body.rs`.

use std::sync::atomic::AtomicI64;

use meniscus_kernels::layout::{ManyBodyStyle, ManyBodyTerm, THREE_BODY_SCALE};
use rayon::prelude::*;

use super::eam_pass::EamPass;
use super::three_body_pass::ThreeBodyPass;
pub(crate) use super::tile_walk::TileWalk;
use crate::md::reductions::MdReductions;

#[derive(Default)]
pub(crate) struct CpuManyBody {
    /// By index: the force, in units of the longest cutoff, and after a measurement the energy. It is empty if
    /// there are no terms.
    pub forces: Vec<[f32; 4]>,
    embedding_slopes: Vec<f32>,
    /// Zero between two passes.
    three_body_sums: Vec<[AtomicI64; 4]>,
}

impl CpuManyBody {
    /// An embedded-atom term must come first.
    pub(crate) fn compute<const MEASURED: bool>(
        &mut self,
        terms: &[ManyBodyTerm],
        walk: &TileWalk,
        total: &mut MdReductions,
    ) {
        let count = walk.neighbors.columns.positions.len();
        self.forces.resize(count, [0.0; 4]);
        self.forces.par_chunks_mut(1 << 14).for_each(|chunk| chunk.fill([0.0; 4]));
        for term in terms {
            if !matches!(term.style, ManyBodyStyle::EmbeddedAtom(_)) {
                self.three_body_sums.resize_with(count, Default::default);
            }
            let sums = &self.three_body_sums;
            match &term.style {
                ManyBodyStyle::EmbeddedAtom(tables) => {
                    self.embedding_slopes.resize(count, 0.0);
                    EamPass::<MEASURED> { walk, term, tables }.run(
                        &mut self.embedding_slopes,
                        &mut self.forces,
                        total,
                    );
                }
                ManyBodyStyle::Tersoff(params) => {
                    ThreeBodyPass::<_, MEASURED> { walk, term, params, sums }.run(total)
                }
                ManyBodyStyle::StillingerWeber(params) => {
                    ThreeBodyPass::<_, MEASURED> { walk, term, params, sums }.run(total)
                }
            }
        }
        (&mut self.forces, &mut self.three_body_sums).into_par_iter().with_min_len(4096).for_each(
            |(force, sums)| {
                for (part, sum) in force.iter_mut().zip(sums) {
                    *part += std::mem::take(sum.get_mut()) as f32 / THREE_BODY_SCALE;
                }
            },
        );
    }
}
