//! Sizes and queues the launches that rebuild the neighbor lists, and sizes those that read them.

use std::sync::Arc;

use bytemuck::Zeroable;

use super::{CudaNeighborList, LINE_BYTES, Space};
use crate::cuda::context::CudaContext;
use crate::cuda::error::{Error, Result};
use crate::cuda::launch::{Kernel, KernelModule, LaunchConfig, argument};
use crate::cuda::ptx::ptx;
use crate::layout::TileShape;

const SORT_THREADS: u32 = 256;
/// With up to this many chunks of bins, the prefix sum takes one kernel.
const FEW_CHUNKS: usize = 16;
const ASSIGN_THREADS: u32 = 128;
const LIST_THREADS: u32 = 512;
/// The shared memory that a halo slot takes in `build_lists`; two more if any particle is passive.
const SEARCH_SLOT_BYTES: u32 = 7;
/// The global memory that it takes there, if the halo does not fit in shared memory.
const SPILLED_SLOT_BYTES: u32 = 24;
/// The memory of `build_shared_lists`: see `cuda/neighbor/shared_lists.cuh`.
const SPAN_SLOTS: u32 = 256;
const SPAN_BYTES: u32 = 2048;
const SPAN_FLAG_BYTES: u32 = 512;
const SPAN_MASK_BYTES: u32 = 384;
const POOL_BYTES: u32 = 768;

/// The configuration and the first argument of a kernel whose blocks each take a tile.
#[derive(Clone, Copy)]
pub(crate) struct TileLaunch {
    pub config: LaunchConfig,
    pub space: Space,
}

/// A kernel of the rebuild, with the launch that [`CudaNeighborList::plan`] has sized for it. It is left out
/// if it has no blocks.
struct RebuildStep {
    kernel: Kernel,
    config: LaunchConfig,
}

impl RebuildStep {
    fn plan(&mut self, threads: u32, shared_bytes: u32, max_blocks: usize) -> Result<()> {
        self.config = match max_blocks {
            0 => LaunchConfig::default(),
            _ => self.kernel.launch_config(threads, shared_bytes, max_blocks)?,
        };
        Ok(())
    }
}

/// The kernels of a rebuild, in the order in which they run.
pub(super) struct RebuildSteps {
    count_bins: RebuildStep,
    sum_chunks: RebuildStep,
    start_bins: RebuildStep,
    scatter_to_bins: RebuildStep,
    reorder: RebuildStep,
    cut: RebuildStep,
    /// Runs only for SPH.
    assign_lanes: RebuildStep,
    build: RebuildStep,
    /// Takes the place of `build` for shared atoms whose halos do not fit in shared memory.
    build_spilled: RebuildStep,
}

impl RebuildSteps {
    pub(super) fn new(context: &Arc<CudaContext>, shape: TileShape, chunks: usize, is_fluid: bool) -> Self {
        let module = KernelModule::new(context, ptx!("neighbor"));
        let step = |name, is_used| RebuildStep {
            kernel: if is_used { module.find(name) } else { module.find_for_later(name) },
            config: LaunchConfig::default(),
        };
        let [cut, build] = if shape.lane_bits > 0 {
            ["cut_rows", "build_shared_lists"]
        } else {
            ["cut_tiles", "build_lists"]
        };
        Self {
            count_bins: step("count_bins", true),
            sum_chunks: step("sum_chunks", chunks > FEW_CHUNKS),
            start_bins: step("start_bins", true),
            scatter_to_bins: step("scatter_to_bins", true),
            reorder: step("reorder", true),
            cut: step(cut, true),
            assign_lanes: step("assign_lanes", is_fluid),
            build: step(build, true),
            build_spilled: step("build_spilled_shared_lists", false),
        }
    }
}

/// The memory of the kernel that builds the lists.
struct SearchMemory {
    /// The halo slots that fit in its shared memory.
    slots: u32,
    /// The lines of a warp's scratch list there, or 0 if the scratch lists are in global memory.
    depth: u32,
    /// The warps of a block that have scratch space.
    warps: u32,
    /// The global memory of all its blocks.
    spill_bytes: usize,
}

impl CudaNeighborList {
    /// Sizes the rebuild's launches, and returns a launch over the tiles for each of `kernels`, which stage
    /// `slot_bytes` for each halo slot. The launches that earlier calls returned must not be used again.
    pub(crate) fn plan(&mut self, kernels: &[&Kernel], slot_bytes: u32) -> Result<Vec<TileLaunch>> {
        assert!(self.cell_grid.bins() < self.bin_starts.len(), "the cell grid has outgrown its buffers");
        self.is_planned = false;
        self.plan_sort()?;
        let search = if self.shape.lane_bits > 0 { self.plan_shared_search() } else { self.plan_search() }?;
        let mut spill_bytes = search.spill_bytes;
        let mut configs = vec![LaunchConfig::default(); kernels.len()];
        for (config, kernel) in configs.iter_mut().zip(kernels) {
            // `max_halo` may be set so that two blocks share a multiprocessor. `self.slots` includes spare
            // room, so cap it at half the shared memory; a larger halo then spills.
            let half = kernel.half_shared_limit()? / slot_bytes;
            let is_limited = (1..half).contains(&self.shape.max_halo) && self.slots < half + half / 16;
            let slots = self.slots.min(if is_limited { half } else { kernel.shared_limit()? / slot_bytes });
            *config = kernel.launch_config(self.threads, slots * slot_bytes, self.tile_capacity())?;

            spill_bytes = spill_bytes.max(config.blocks as usize * (self.slots * slot_bytes) as usize);
        }
        self.spill.resize(spill_bytes)?;

        self.rebuild_space =
            Space { shared_depth: search.depth, search_warps: search.warps, ..self.space(search.slots) };
        self.is_planned = true;
        let launch =
            |config: LaunchConfig| TileLaunch { config, space: self.space(config.shared_bytes / slot_bytes) };
        Ok(configs.into_iter().map(launch).collect())
    }

    /// Sizes the launches that come before the search.
    fn plan_sort(&mut self) -> Result<()> {
        let particle_blocks = self.capacity().div_ceil(SORT_THREADS as usize).max(1);
        let chunks = self.chunk_starts.len();
        let pencils = self.shape.pencils(&self.cell_grid) as usize;
        // `cut_tiles` keeps a prefix sum over a row's bins, and a second one if the halo is limited.
        let sums = if self.shape.lane_bits > 0 { 0 } else { 1 + u32::from(self.shape.max_halo > 0) };
        let sums_bytes = 4 * sums * (self.cell_grid.bins_per_row() + 1);
        let assign_blocks = self.tile_capacity().div_ceil(ASSIGN_THREADS as usize / 32);
        let steps = &mut self.steps;
        steps.count_bins.plan(SORT_THREADS, 0, particle_blocks)?;
        steps.sum_chunks.plan(SORT_THREADS, 0, if chunks > FEW_CHUNKS { chunks } else { 0 })?;
        steps.start_bins.plan(SORT_THREADS, 0, chunks)?;
        steps.scatter_to_bins.plan(SORT_THREADS, 0, particle_blocks)?;
        steps.reorder.plan(SORT_THREADS, 0, particle_blocks)?;
        steps.cut.plan(SORT_THREADS, sums_bytes, particle_blocks.max(pencils))?;
        steps.assign_lanes.plan(ASSIGN_THREADS, 0, if self.pressures.is_some() { assign_blocks } else { 0 })
    }

    /// Sizes the launch of `build_lists`. The halo gets shared memory first. If fewer than two warps' scratch
    /// lists fit in the rest, all of those go to global memory.
    fn plan_search(&mut self) -> Result<SearchMemory> {
        let limit = self.steps.build.kernel.shared_limit()?;
        let slot_bytes = SEARCH_SLOT_BYTES + if self.has_passive { 2 } else { 0 };
        let slots = self.slots.min(limit / slot_bytes / 8 * 8);
        let threads = LIST_THREADS.min(self.threads);
        let scratch_bytes = (self.depth + 1) * LINE_BYTES as u32;
        // A fluid's boundary particles start a new warp.
        let useful_warps = (threads / 32).min(self.shape.target / 32 + 1);
        let (depth, warps, all_scratch_bytes) =
            match ((limit - slots * slot_bytes) / scratch_bytes).min(useful_warps) {
                0 | 1 => (0, 2, 0),
                warps => (self.depth, warps, warps * scratch_bytes),
            };
        self.steps.build.plan(threads, slots * slot_bytes + all_scratch_bytes, self.tile_capacity())?;
        let block_bytes = (warps * (self.spill_depth + 1)) as usize * LINE_BYTES
            + (self.slots * SPILLED_SLOT_BYTES) as usize;
        Ok(SearchMemory {
            slots,
            depth,
            warps,
            spill_bytes: self.steps.build.config.blocks as usize * block_bytes,
        })
    }

    /// Sizes the launch of `build_shared_lists`, or of its spilled form if fewer than two warps would fit.
    fn plan_shared_search(&mut self) -> Result<SearchMemory> {
        let spans = self.slots.div_ceil(SPAN_SLOTS);
        let has_flags = self.has_passive || self.cell_grid.folded != 0;
        let halo_bytes = spans * (SPAN_BYTES + u32::from(has_flags) * SPAN_FLAG_BYTES);
        let scratch_bytes = POOL_BYTES + spans * SPAN_MASK_BYTES;
        let useful_warps = (self.shape.target << self.shape.lane_bits) / 32;
        let fitting_warps =
            self.steps.build.kernel.shared_limit()?.saturating_sub(halo_bytes) / scratch_bytes;
        let fits = fitting_warps >= useful_warps.min(2);
        // All warps then take equally many turns.
        let warps =
            if fits { useful_warps.div_ceil(useful_warps.div_ceil(fitting_warps)) } else { useful_warps };
        let tiles = self.tile_capacity();
        let RebuildSteps { build, build_spilled, .. } = &mut self.steps;
        build.plan(self.threads, halo_bytes + warps * scratch_bytes, if fits { tiles } else { 0 })?;
        build_spilled.plan(self.threads, 0, if fits { 0 } else { tiles })?;
        let spilled_bytes = spans * (SPAN_BYTES + SPAN_FLAG_BYTES) + warps * scratch_bytes;
        let block_bytes = self.slots * size_of::<u64>() as u32 + if fits { 0 } else { spilled_bytes };
        let blocks = build.config.blocks + build_spilled.config.blocks;
        Ok(SearchMemory {
            slots: self.slots,
            depth: 0,
            warps,
            spill_bytes: blocks as usize * block_bytes as usize,
        })
    }

    pub(super) fn space(&self, shared_slots: u32) -> Space {
        Space {
            cell_grid: self.cell_grid,
            shape: self.shape,
            status: self.status,
            positions: [self.positions[0].address(), self.positions[1].address()],
            velocities: self.velocities.address(),
            reference_positions: self.reference_positions.address(),
            images: self.images.address(),
            pressures: self.pressures.as_ref().map_or(0, |column| column.address().max(1)),
            lane_particles: if self.pressures.is_some() { self.lane_particles.address() } else { 0 },
            tile_queues: if self.pressures.is_some() { self.tile_queues.address() } else { 0 },
            bin_counts: self.bin_counts.address(),
            bin_starts: self.bin_starts.address(),
            chunk_starts: self.chunk_starts.address(),
            tiles: self.tiles.address(),
            warp_lists: self.warp_lists.address(),
            lists: self.lists.address(),
            spill: self.spill.address(),
            topology: self.topology,
            count: self.count() as u32,
            bins: self.cell_grid.bins() as u32,
            tile_capacity: self.tile_capacity() as u32,
            line_capacity: (self.lists.len() / LINE_BYTES) as u32,
            shared_slots,
            spill_slots: self.slots,
            spill_depth: self.spill_depth,
            has_passive: self.has_passive.into(),
            ghost_bit: self.ghost_bit,
            ..Space::zeroed()
        }
    }

    /// Queues a rebuild, whose kernels return at once unless the lists are stale when they run.
    pub(crate) fn queue_rebuild(&self) -> Result<()> {
        if !self.is_planned {
            let cause = "an earlier failure left their buffers incomplete".into();
            return Err(Error::Driver {
                doing: "rebuilding the neighbor lists",
                cause,
                remedy: "start again",
            });
        }
        let steps = &self.steps;
        let in_order = [
            &steps.count_bins,
            &steps.sum_chunks,
            &steps.start_bins,
            &steps.scatter_to_bins,
            &steps.reorder,
            &steps.cut,
            &steps.assign_lanes,
            &steps.build,
            &steps.build_spilled,
        ];
        let space = self.rebuild_space.with_count(self.count);
        for step in in_order.into_iter().filter(|step| step.config.blocks > 0) {
            // SAFETY: each takes one `Space`, which `plan` filled from buffers that have not changed since.
            unsafe { step.kernel.launch(step.config, &[argument(&space)]) }?;
        }
        Ok(())
    }
}
