//! Molecular dynamics on the CPU: rayon over tiles, SIMD over each particle's neighbors.
//!
//! Tiles do not depend on the number of threads, and their sums are added in order.

mod analysis;
mod field;
mod law;
mod pass;

use std::sync::Arc;
use std::time::Instant;

use fearless_simd::{Level, dispatch};
use glam::Vec3A;
use meniscus_kernels::layout::inquiry::{Inquiry, Question};
use meniscus_kernels::layout::{
    Columns, Descent, Draw, Fault, Forces, Laps, Listing, Motion, PairLaw, Pending, Position, Progress,
    Stretch, Torus, Totals, Velocity,
};
use rayon::ThreadPool;
use rayon::prelude::*;

use self::law::{Law, Mixed, Tabulated, Uniform};
use self::pass::{Findings, Pass, Workspace, capped, displace};
use super::bath::couple;
use super::stepper::Stepper;
use crate::neighbor::{Neighbors, PerThread, Scattered};
use crate::solver::Halt;
use crate::space::Crowding;

pub(crate) struct CpuStepper {
    pool: Arc<ThreadPool>,
    state: State,
    marks: Vec<[i64; 3]>,
}

struct State {
    neighbors: Neighbors,
    forces: Forces,
    workspaces: PerThread<Workspace>,
    /// By tile.
    findings: Vec<Findings>,
}

impl CpuStepper {
    pub(crate) fn new(
        pool: Arc<ThreadPool>,
        torus: Torus,
        crowding: Crowding,
        forces: Forces,
        columns: Columns,
    ) -> Self {
        // Larger tiles stage fewer particles for each of their own; smaller ones share out better.
        let target = (columns.positions.len() / 16).clamp(128, 512) as u32;
        let shape = crowding.tile_shape(torus.dimensions, target);
        let state = pool.install(|| State {
            neighbors: Neighbors::new(torus, shape, columns),
            forces,
            workspaces: PerThread::new(),
            findings: Vec::new(),
        });
        Self { pool, state, marks: Vec::new() }
    }
}

impl State {
    fn step(&mut self, motion: &Motion, draw: Draw, progress: &mut Progress) -> Result<(), Fault> {
        self.neighbors.refresh()?;
        let lap = &mut Instant::now();
        let found = self.pass::<false>(motion, draw, progress);
        self.neighbors.laps.end("forces", lap);
        if let Some(id) = found.culprit {
            // The old positions stand; taking back the kick gives their velocities.
            progress.pending = Pending { kick: -motion.dt / 2.0, ..Pending::default() };
            return Err(Fault::Unstable { id });
        }
        std::mem::swap(&mut self.neighbors.columns.positions, &mut self.neighbors.spare);
        self.neighbors.stale = found.moved_far;
        progress.pending = Pending { kick: motion.dt / 2.0, ..Pending::default() };
        if motion.bath.is_global() {
            couple(&motion.bath, draw, &found.step, motion.dt.into(), progress);
        }
        progress.step += 1;
        Ok(())
    }

    fn pass<const MEASURED: bool>(&mut self, motion: &Motion, draw: Draw, progress: &Progress) -> Findings {
        let Neighbors { torus, columns, spare, anchors, tiles, .. } = &mut self.neighbors;
        let pass = Pass {
            torus,
            forces: &self.forces,
            motion,
            progress,
            draw,
            positions: &columns.positions,
            windings: &columns.windings,
            anchors,
            velocities: Scattered::new(&mut columns.velocities),
            spare: Scattered::new(spare),
        };
        let mut sweep =
            Sweep::<MEASURED> { pass, tiles, workspaces: &self.workspaces, findings: &mut self.findings };
        let species = self.forces.masses.len();
        match (&self.forces.law, self.forces.law.is_force_shifted()) {
            (PairLaw::Uniform(pair), false) => sweep.with(Uniform::<false>(*pair)),
            (PairLaw::Uniform(pair), true) => sweep.with(Uniform::<true>(*pair)),
            (PairLaw::Mixed(pairs), false) => sweep.with(Mixed::<false> { pairs, species }),
            (PairLaw::Mixed(pairs), true) => sweep.with(Mixed::<true> { pairs, species }),
            (PairLaw::Tabulated { links, intervals }, _) => {
                sweep.with(Tabulated { links, intervals, species })
            }
        }
        let mut all = Findings::default();
        for tile in &self.findings {
            all.step.add(&tile.step);
            all.totals.add(&tile.totals);
            all.moved_far |= tile.moved_far;
            tile.culprit.inspect(|&id| all.blame(id));
        }
        all
    }
}

/// A pass over all tiles, for whichever law.
struct Sweep<'a, const MEASURED: bool> {
    pass: Pass<'a>,
    tiles: &'a [crate::neighbor::Tile],
    workspaces: &'a PerThread<Workspace>,
    findings: &'a mut Vec<Findings>,
}

impl<const MEASURED: bool> Sweep<'_, MEASURED> {
    fn with(&mut self, law: impl Law) {
        let (level, pass, workspaces) = (Level::new(), &self.pass, self.workspaces);
        // Waking a thread takes as long as a few hundred particles do.
        let grain = if pass.positions.len() < 400 { usize::MAX } else { 1 };
        let findings = self.tiles.par_iter().with_min_len(grain).map(|tile| {
            let work = &mut *workspaces.get();
            dispatch!(level, simd => pass.run::<_, MEASURED>(simd, &law, tile, work))
        });
        findings.collect_into_vec(self.findings);
    }
}

impl Stepper for CpuStepper {
    fn advance(&mut self, motion: &Motion, draws: &[Draw], progress: &mut Progress) -> Result<(), Halt> {
        Ok(self
            .pool
            .install(|| draws.iter().try_for_each(|&draw| self.state.step(motion, draw, progress)))?)
    }

    fn measure(&mut self, motion: &Motion, progress: &Progress) -> Result<Totals, Halt> {
        self.pool.install(|| {
            self.state.neighbors.refresh()?;
            let found = self.state.pass::<true>(motion, Draw::default(), progress);
            found.culprit.map_or(Ok(found.totals), |id| Err(Fault::Unstable { id }.into()))
        })
    }

    fn descend(&mut self, motion: &Motion, descent: &Descent) -> Result<(), Halt> {
        let Neighbors { torus, columns, spare, anchors, stale, .. } = &mut self.state.neighbors;
        let (level, forces): (_, &[[f32; 4]]) = (Level::new(), bytemuck::cast_slice(spare));
        let particles = (&mut columns.positions, &mut columns.velocities, forces, &*anchors).into_par_iter();
        let moved = particles.with_min_len(4096).filter(|particle| !particle.0.is_frozen()).map(
            |(position, stored, force, &anchor)| {
                let pull = capped(Vec3A::from_slice(force), motion.force_cap).0;
                let velocity = Vec3A::from(stored.value) * descent.keep + pull * descent.push;
                let velocity = capped(velocity, descent.max_speed).0;
                stored.value = velocity.into();
                dispatch!(level, simd => displace(simd, torus, motion, position, anchor, velocity * descent.dt))
            },
        );
        *stale = self.pool.install(|| moved.reduce(|| false, |a, b| a | b));
        Ok(())
    }

    fn inspect(&self, look: &mut dyn FnMut(&Columns, &[[f32; 4]])) -> Result<(), Halt> {
        look(&self.state.neighbors.columns, bytemuck::cast_slice(&self.state.neighbors.spare));
        Ok(())
    }

    fn edit_velocities(&mut self, change: &mut dyn FnMut(&mut [Velocity])) -> Result<(), Halt> {
        change(&mut self.state.neighbors.columns.velocities);
        Ok(())
    }

    fn ask(&mut self, question: Question, inquiry: &Inquiry) -> Result<Vec<f64>, Halt> {
        let (neighbors, lap) = (&mut self.state.neighbors, &mut Instant::now());
        let answer = self.pool.install(|| analysis::answer(neighbors, &mut self.marks, question, inquiry));
        neighbors.laps.end("analysis", lap);
        Ok(answer)
    }

    fn marks(&self) -> Result<Vec<[i64; 3]>, Halt> {
        Ok(self.marks.clone())
    }

    fn set_marks(&mut self, marks: &[[i64; 3]]) -> Result<(), Halt> {
        self.marks = marks.into();
        Ok(())
    }

    fn listing(&self) -> Result<Listing, Halt> {
        Ok(self.state.neighbors.listing())
    }

    fn relist(&mut self, listing: &Listing, positions: &[Position]) -> Result<(), Halt> {
        Ok(self.pool.install(|| self.state.neighbors.relist(listing, positions))?)
    }

    fn stretch(&mut self, stretch: &Stretch) -> Result<(), Halt> {
        let State { neighbors, forces, .. } = &mut self.state;
        (neighbors.torus, neighbors.stale, forces.field.quantum) = (stretch.torus, true, stretch.quantum);
        let (stored, slowing) = (neighbors.columns.velocities.par_iter_mut(), Vec3A::from(stretch.slowing));
        self.pool.install(|| {
            stored.with_min_len(4096).for_each(|own| own.value = (Vec3A::from(own.value) * slowing).into())
        });
        Ok(())
    }

    fn set_gravity(&mut self, gravity: [f32; 3]) -> Result<(), Halt> {
        self.state.forces.field.gravity = gravity;
        Ok(())
    }

    fn take_laps(&mut self) -> Laps {
        std::mem::take(&mut self.state.neighbors.laps)
    }

    fn rebuilds(&self) -> u64 {
        self.state.neighbors.rebuilds
    }

    fn peak_device_bytes(&self) -> u64 {
        0
    }
}
