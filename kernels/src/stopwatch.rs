//! Times launches with events on the card's stream.

use std::ptr;

use cust::sys;

use crate::error::{Doing, Result};
use crate::layout::Laps;

#[derive(Default)]
pub(crate) struct Stopwatch {
    /// A start and an end for each of `pending`, then spare ones.
    events: Vec<[sys::CUevent; 2]>,
    pending: Vec<&'static str>,
    pub laps: Laps,
}

// SAFETY: events are valid on any thread.
unsafe impl Send for Stopwatch {}

impl Stopwatch {
    pub(crate) fn time(
        &mut self,
        stream: sys::CUstream,
        phase: &'static str,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        const DOING: &str = "timing a kernel";
        if self.events.len() == self.pending.len() {
            let mut pair = [ptr::null_mut(); 2];
            for event in &mut pair {
                // SAFETY: `event` outlives the call.
                unsafe { sys::cuEventCreate(event, 0) }.doing(DOING)?;
            }
            self.events.push(pair);
        }
        // SAFETY: the events and the stream are live.
        let record = |event| unsafe { sys::cuEventRecord(event, stream) }.doing(DOING);
        let [start, end] = self.events[self.pending.len()];
        record(start).and_then(|()| queue()).and_then(|()| record(end))?;
        self.pending.push(phase);
        Ok(())
    }

    /// The stream must have finished.
    pub(crate) fn read(&mut self) -> Result<()> {
        for (phase, &[start, end]) in self.pending.drain(..).zip(&self.events) {
            let mut milliseconds = 0.0;
            // SAFETY: the events are live, and `milliseconds` outlives the call.
            unsafe { sys::cuEventElapsedTime(&mut milliseconds, start, end) }.doing("timing a kernel")?;
            self.laps.add(phase, f64::from(milliseconds) / 1e3);
        }
        Ok(())
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        for &event in self.events.as_flattened() {
            // SAFETY: each is live, and is not used again.
            unsafe { sys::cuEventDestroy_v2(event) };
        }
    }
}

/// What a profile calls the work of a kernel.
pub(crate) fn phase(kernel: &'static str) -> &'static str {
    match kernel {
        "count_bins" | "sum_chunks" | "start_bins" | "place_in_bins" | "reorder" | "cut_tiles" => Laps::SORT,
        "muster" | "build_lists" | "start_afresh" | "judge_lists" => Laps::LISTS,
        "step" | "quick_step" | "forces" | "forces_and_shifts" => "forces",
        "normals" | "tension" => "surface tension",
        "carry_walls" => "walls",
        "drift" => "continuity",
        "sense" => "pressure gauges",
        "add_bonds" => Laps::BONDS,
        "spread_charges" => Laps::SPREADING,
        "transform_rows" | "transform_columns" | "convolve" | "restore_columns" | "restore_rows" => {
            Laps::MESH
        }
        "gather_forces" => Laps::GATHERING,
        "move_groups" => Laps::MOVING,
        "descend" => "minimising",
        "slow_down" => "barostat",
        "measure" | "measure_bonds" | "measure_groups" | "survey" => Laps::MEASURING,
        "paint" | "walls" | "loads" => kernel,
        _ => "analysis",
    }
}
