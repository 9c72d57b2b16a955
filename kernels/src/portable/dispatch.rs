//! Runs shaders on the particles, and reads their results back.

use std::cell::RefCell;
use std::time::Instant;

use bytemuck::Pod;
use wgpu::{Buffer, BufferUsages, CommandEncoder};

use super::context::WgpuContext;
use super::error::Result;
use super::particles::{ITEM, THREADS, WgpuParticles};
use super::program::Program;
use super::shaders::{Constants, Module};
use super::space::{CHUNK_BINS, padded_bins};
use crate::layout::Timings;

/// It has a twin in `wgsl/common/space.wgsl`.
const GROUPS_PER_ROW: u32 = 32768;
/// Results up to this size come back through a buffer that is kept.
pub(super) const SMALL_READ: u64 = 1 << 20;

/// One run of a shader.
#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub module: Module,
    pub entry: &'static str,
    pub constants: Constants,
    pub threads: usize,
    /// Its name in a profile.
    pub phase: &'static str,
}

/// Bytes of a buffer that the host wants.
pub(super) struct Span<'a> {
    pub buffer: &'a Buffer,
    pub start: u64,
    pub bytes: u64,
}

pub(super) fn readable(context: &WgpuContext, bytes: u64) -> Result<Buffer> {
    context.buffer("the results", bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST)
}

impl WgpuParticles {
    /// From now on, waits for each shader and times it.
    pub(super) fn profile(&mut self) {
        self.timings = Some(RefCell::default());
    }

    pub(super) fn take_timings(&mut self) -> Timings {
        self.timings.as_ref().map(RefCell::take).unwrap_or_default()
    }

    /// A shader with one thread for each particle.
    pub(super) fn launch(&self, module: Module, entry: &'static str, phase: &'static str) -> Launch {
        let constants = Constants { triclinic: !self.grid.is_orthogonal(), ..Constants::default() };
        Launch { module, entry, constants, threads: self.count(), phase }
    }

    /// The shaders that sort the particles and build their lists, if those are stale.
    pub(super) fn rebuild(&self) -> [Launch; 8] {
        let sort = |entry| Launch {
            constants: Constants::default(),
            ..self.launch(Module::Rebuild, entry, Timings::SORT)
        };
        let chunk_threads = (padded_bins(&self.grid) / CHUNK_BINS) as usize * THREADS;
        [
            sort("count_bins"),
            Launch { threads: chunk_threads, ..sort("sum_chunks") },
            Launch { threads: chunk_threads, ..sort("start_bins") },
            sort("scatter_to_bins"),
            sort("reorder"),
            sort("copy_back"),
            self.launch(Module::Rebuild, "build_lists", Timings::LISTS),
            Launch { threads: 1, ..sort("finish_rebuild") },
        ]
    }

    /// Records shaders of the `program`, or of a rebuild.
    pub(super) fn record(
        &self,
        encoder: &mut CommandEncoder,
        program: &Program,
        launches: &[Launch],
    ) -> Result<()> {
        let Some(timings) = &self.timings else {
            self.record_pass(encoder, program, launches);
            return Ok(());
        };
        self.context.finish(std::mem::replace(encoder, self.context.encoder()))?;
        for launch in launches {
            let mut own = self.context.encoder();
            self.record_pass(&mut own, program, &[*launch]);
            let start = &mut Instant::now();
            self.context.finish(own)?;
            timings.borrow_mut().end_phase(launch.phase, start);
        }
        Ok(())
    }

    fn record_pass(&self, encoder: &mut CommandEncoder, program: &Program, launches: &[Launch]) {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_bind_group(0, &self.group, &[]);
        pass.set_bind_group(1, &program.group, &[]);
        for launch in launches {
            assert!(
                launch.module == program.module || launch.module == Module::Rebuild,
                "a shader needs its own buffers"
            );
            let groups = launch.threads.div_ceil(THREADS).max(1) as u32;
            pass.set_pipeline(&self.context.pipeline(launch.module, launch.entry, launch.constants));
            pass.dispatch_workgroups(groups.min(GROUPS_PER_ROW), groups.div_ceil(GROUPS_PER_ROW), 1);
        }
    }

    /// Does not wait for the GPU.
    pub(super) fn submit(&self, encoder: CommandEncoder) {
        self.context.queue.submit([encoder.finish()]);
    }

    /// Runs shaders, and does not wait for them.
    pub(super) fn run(&self, program: &Program, launches: &[Launch]) -> Result<()> {
        let mut encoder = self.context.encoder();
        self.record(&mut encoder, program, launches)?;
        self.submit(encoder);
        Ok(())
    }

    /// The first `bytes` of the solver's `Control`.
    pub(super) fn control(&self, bytes: usize) -> Span<'_> {
        Span { buffer: &self.control, start: 0, bytes: bytes as u64 }
    }

    /// Submits `encoder`, waits for it, and shows the bytes of the `spans` to `visit`. They need not be aligned.
    pub(super) fn read<const N: usize, T>(
        &self,
        mut encoder: CommandEncoder,
        spans: [Span; N],
        visit: impl FnOnce([&[u8]; N]) -> T,
    ) -> Result<T> {
        let total = spans.iter().map(|span| span.bytes).sum::<u64>().max(1).next_multiple_of(ITEM);
        let readable =
            if total > SMALL_READ { readable(&self.context, total)? } else { self.readable.clone() };
        let mut end = 0;
        let ranges = spans.map(|Span { buffer, start, bytes }| {
            encoder.copy_buffer_to_buffer(buffer, start, &readable, end, bytes);
            end += bytes;
            (end - bytes) as usize..end as usize
        });
        self.context.read(encoder, &readable, total, |bytes| visit(ranges.map(|range| &bytes[range])))
    }

    pub(super) fn read_items<T: Pod>(&self, span: Span) -> Result<Vec<T>> {
        self.read(self.context.encoder(), [span], |[bytes]| bytemuck::pod_collect_to_vec(bytes))
    }
}
