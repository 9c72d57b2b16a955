//! Times kernels for `--profile`, with a CUDA event before and after each launch.

use std::ptr;

use cust::stream::Stream;
use cust::sys;

use super::error::{Doing, Result};
use crate::layout::Timings;

#[derive(Default)]
pub(crate) struct KernelTimer {
    /// A start and an end event for each entry of `pending`, followed by spare pairs.
    events: Vec<[sys::CUevent; 2]>,
    /// The phases of the launches whose times have not been read yet.
    pending: Vec<&'static str>,
    pub timings: Timings,
}

// SAFETY: CUDA events may be used from any thread.
unsafe impl Send for KernelTimer {}

impl KernelTimer {
    pub(crate) fn time(
        &mut self,
        stream: &Stream,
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
        let record = |event| unsafe { sys::cuEventRecord(event, stream.as_inner()) }.doing(DOING);
        let [start, end] = self.events[self.pending.len()];
        record(start).and_then(|()| queue()).and_then(|()| record(end))?;
        self.pending.push(phase);
        Ok(())
    }

    /// Adds the pending launches to the timings. Their stream must have finished.
    pub(crate) fn read(&mut self) -> Result<()> {
        for (phase, &[start, end]) in self.pending.drain(..).zip(&self.events) {
            let mut milliseconds = 0.0;
            // SAFETY: the events are live, and `milliseconds` outlives the call.
            unsafe { sys::cuEventElapsedTime(&mut milliseconds, start, end) }.doing("timing a kernel")?;
            self.timings.add(phase, f64::from(milliseconds) / 1e3);
        }
        Ok(())
    }
}

impl Drop for KernelTimer {
    fn drop(&mut self) {
        for &event in self.events.as_flattened() {
            // SAFETY: each event is live, and is not used again.
            unsafe { sys::cuEventDestroy_v2(event) };
        }
    }
}

/// The entry of the profile that a kernel's time is added to.
pub(crate) fn phase(kernel: &'static str) -> &'static str {
    match kernel {
        "count_bins" | "sum_chunks" | "start_bins" | "scatter_to_bins" | "reorder" | "cut_tiles"
        | "cut_rows" => Timings::SORT,
        "assign_lanes"
        | "build_lists"
        | "build_shared_lists"
        | "build_spilled_shared_lists"
        | "reset_after_rebuild"
        | "check_displacements" => Timings::LISTS,
        "step"
        | "shared_step"
        | "crowded_step"
        | "fast_step"
        | "forces"
        | "forces_along_z"
        | "forces_with_all_terms" => "forces",
        "surface_normals" | "surface_tension" => "surface tension",
        "move_boundary" | "boundary_values" => "walls",
        "continuity" => "continuity",
        "select_for_peers" | "sum_stretches" | "pack_migrants" | "unpack_migrants" | "assign_owners"
        | "split_tiles" | "sample_work" => Timings::MIGRATING,
        "pack_ghosts" | "unpack_ghosts" | "pack_ghost_sums" | "add_ghost_sums" => Timings::PACKING,
        "sample_pressure" => "pressure gauges",
        "add_bonded_forces" | "copy_busy_atoms" | "compute_busy_forces" => Timings::BONDS,
        "spread_charges_4" | "spread_charges_6" => Timings::SPREADING,
        "fft_x" | "fft_y" | "convolve" | "inverse_fft_y" | "inverse_fft_x" => Timings::FFT,
        "gather_forces_4" | "gather_forces_6" => Timings::GATHERING,
        "integrate_atoms" | "integrate_waters" | "integrate_clusters" => Timings::MOVING,
        "minimize_step" => "minimization",
        "scale_velocities" => "barostat",
        "measure"
        | "fast_virial"
        | "convolve_and_measure"
        | "gather_and_measure_4"
        | "gather_and_measure_6"
        | "measure_bonded"
        | "measure_clusters" => Timings::MEASURING,
        "loads" => "loads",
        _ if ["_densities", "_forces", "_tersoff", "_stillinger_weber"]
            .iter()
            .any(|end| kernel.ends_with(end)) =>
        {
            if kernel.starts_with("step_") {
                Timings::MANY_BODY
            } else {
                Timings::MEASURING
            }
        }
        "make_render_particles" => "rendering",
        _ => "analysis",
    }
}
