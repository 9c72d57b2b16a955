//! The solver of the first of several ranks. It has the others do whatever it does, so that the code that drives a
//! simulation and writes its files need not know of them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::Timings;
use rayon::ThreadPool;
use serde_json::json;

use super::command::Command;
use super::error::{Error, Result};
use super::held_frame::HeldFrame;
use super::observables::Observables;
use super::options::Options;
use super::orders::{Order, RankStatus, abort_if_device_failed};
use super::solver::{ColumnScale, DeferredFrame, FrameRequest, Solver, SolverStats};
use crate::base::statistics::AnalysisResults;
use crate::device::Device;
use crate::io::checkpoint::file::{Resumable, SavedSolver};
use crate::ranks::Ranks;
use crate::view::render_frame::{Controls, RenderFrame, RenderRequest};

/// The other ranks, while they have a simulation. They drop theirs when this is dropped.
pub(super) struct Followers {
    pub ranks: Ranks,
    /// Empty unless they are threads, which end with the simulation.
    pub threads: Vec<JoinHandle<()>>,
}

impl Drop for Followers {
    fn drop(&mut self) {
        // After a panic the others may be waiting for something else.
        if !std::thread::panicking() {
            if self.threads.is_empty() { Order::End } else { Order::Exit }.send(&self.ranks);
            self.threads.drain(..).for_each(|thread| thread.join().expect("no rank has failed"));
        }
    }
}

pub(super) struct Leader {
    solver: Box<dyn Resumable>,
    followers: Followers,
    options: Options,
    pool: Arc<ThreadPool>,
    /// By rank, after the last steps.
    statuses: Vec<RankStatus>,
}

/// What every rank does for [`Order::Advance`].
pub(super) fn advance(
    solver: &mut dyn Resumable,
    options: &Options,
    steps: u64,
    until: f64,
) -> (Result<()>, Vec<RankStatus>) {
    let ranks = &options.ranks;
    let outcome = abort_if_device_failed(ranks, solver.advance(steps, until));
    let traffic = *ranks.traffic();
    (
        outcome,
        ranks.all_gather(RankStatus {
            is_stopped: options.is_stopped().into(),
            peak_device_bytes: solver.stats().peak_device_bytes,
            traffic,
        }),
    )
}

fn needs_single_rank<T>(what: &str) -> Result<T> {
    Err(Error::input(format!("a simulation on several ranks cannot {what}")))
}

impl Leader {
    pub(super) fn new(
        solver: Box<dyn Resumable>,
        followers: Followers,
        options: Options,
        pool: Arc<ThreadPool>,
    ) -> Self {
        Self { solver, followers, options, pool, statuses: Vec::new() }
    }

    fn with_followers<T>(
        &mut self,
        order: Order,
        work: impl FnOnce(&mut dyn Resumable) -> Result<T>,
    ) -> Result<T> {
        order.send(&self.followers.ranks);
        abort_if_device_failed(&self.followers.ranks, work(&mut *self.solver))
    }
}

impl Solver for Leader {
    fn advance(&mut self, steps: u64, until: f64) -> Result<()> {
        Order::Advance { steps, until }.send(&self.followers.ranks);
        let outcome;
        (outcome, self.statuses) = advance(&mut *self.solver, &self.options, steps, until);
        if let Some(stop) =
            self.options.stop.as_ref().filter(|_| self.statuses.iter().any(|status| status.is_stopped == 1))
        {
            stop.store(true, Ordering::Relaxed);
        }
        outcome
    }

    fn measure(&mut self) -> Result<Observables> {
        self.with_followers(Order::Measure, |solver| solver.measure())
    }

    /// The frame must be used up before the next call to this solver.
    fn capture(&mut self, request: FrameRequest) -> Result<DeferredFrame> {
        let ranks = self.followers.ranks.clone();
        let has_only_positions = request == FrameRequest::PositionsLater;
        Order::Capture { has_only_positions }.send(&ranks);
        let held = HeldFrame::capture(&mut *self.solver, &ranks, &self.pool, has_only_positions)?;
        Ok(Box::new(move |_| Ok(held.into_whole())))
    }

    fn render_frame(&mut self, _: &RenderRequest) -> Result<RenderFrame> {
        needs_single_rank("be drawn")
    }

    fn apply(&mut self, command: Command) -> Result<()> {
        self.with_followers(Order::Apply(command), |solver| solver.apply(command))
    }

    fn column_scales(&self) -> Vec<ColumnScale> {
        self.solver.column_scales()
    }

    fn controls(&self) -> Controls {
        self.solver.controls()
    }

    fn set_positions(&mut self, _: &[DVec3]) -> Result<()> {
        needs_single_rank("be given positions")
    }

    fn set_velocities(&mut self, _: &[DVec3]) -> Result<()> {
        needs_single_rank("be given velocities")
    }

    fn set_box(&mut self, _: DMat3) -> Result<()> {
        needs_single_rank("be given a box")
    }

    fn step(&self) -> u64 {
        self.solver.step()
    }

    fn time(&self) -> f64 {
        self.solver.time()
    }

    fn stage(&self) -> usize {
        self.solver.stage()
    }

    fn is_finished(&self) -> bool {
        self.solver.is_finished()
    }

    fn minimizes_next(&self) -> bool {
        self.solver.minimizes_next()
    }

    fn has_minimized(&self) -> Option<bool> {
        self.solver.has_minimized()
    }

    fn continues_stage(&self) -> bool {
        self.solver.continues_stage()
    }

    fn last_step(&self) -> u64 {
        self.solver.last_step()
    }

    fn results(&self, stage: usize) -> AnalysisResults {
        self.solver.results(stage)
    }

    fn take_warnings(&mut self) -> Vec<String> {
        self.solver.take_warnings()
    }

    fn take_timings(&mut self) -> Timings {
        self.solver.take_timings()
    }

    /// Each figure is the largest of any rank.
    fn stats(&self) -> SolverStats {
        let mut stats = self.solver.stats();
        let largest = |value: fn(&RankStatus) -> f64| self.statuses.iter().map(value).fold(0.0, f64::max);
        stats.peak_device_bytes =
            stats.peak_device_bytes.max(largest(|status| status.peak_device_bytes as f64) as u64);
        let decomposition = json!({
            "ghosts": largest(|status| status.traffic.ghosts as f64) as u64,
            "halo_bytes_per_step": largest(|status| status.traffic.halo_bytes as f64 / status.traffic.steps.max(1) as f64) as u64,
            "imbalance": largest(|status| status.traffic.imbalance).max(1.0),
            "rebalances": largest(|status| status.traffic.rebalances as f64) as u64,
        });
        stats.extra.push(("decomposition", decomposition));
        stats
    }
}

impl Resumable for Leader {
    /// The state must be written before the next call to this solver.
    fn save(&mut self) -> Result<SavedSolver> {
        self.with_followers(Order::Save, |solver| solver.save())
    }

    fn restore(&mut self, _: &SavedSolver, _: Device) -> Result<()> {
        needs_single_rank("go back to a saved state")
    }
}
