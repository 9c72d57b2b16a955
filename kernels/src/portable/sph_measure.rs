//! Measures a fluid without downloading all particles: the launcher of `wgsl/sph/measure.wgsl`.

use std::sync::Arc;

use super::context::WgpuContext;
use super::dispatch::Span;
use super::error::Result;
use super::particles::{ITEM, Status, THREADS, WgpuParticles};
use super::program::{Program, Slot};
use super::shaders::Module;
use super::twin::{to_words, twin};
use crate::layout::Timings;
use crate::layout::fluid::{FluidTotals, GaugeParticle, GaugeRegion, SphMeasurement, SphParams};

pub(super) struct MeasureArguments {
    fixed_point_unit: [f32; 3],
    period: [f32; 3],
    kick_fraction: f32,
    region_count: u32,
    /// The item of the outputs at which the copies of particles start.
    first_copy: u32,
    max_copies: u32,
}
twin!(MeasureArguments { fixed_point_unit, period, kick_fraction, region_count, first_copy, max_copies });

pub(super) struct Measurer {
    program: Program,
    max_copies: usize,
}

/// Adds up the workgroups' sums in double precision.
fn totals_of(groups: &[[f32; 8]]) -> FluidTotals {
    let sum = |k: usize| groups.iter().map(|group| f64::from(group[k])).sum();
    FluidTotals {
        volume: sum(0),
        speed2: sum(1),
        pressure2: sum(2),
        max_speed2: groups.iter().map(|group| group[3]).fold(0.0, f32::max),
        position: [4, 5, 6].map(sum),
    }
}

impl Measurer {
    pub(super) fn new(context: &Arc<WgpuContext>) -> Result<Self> {
        Ok(Self { program: Program::new(context, Module::SphMeasure)?, max_copies: 0 })
    }

    /// If more particles are near gauges than the buffer holds, it is grown and the shader is run again.
    pub(super) fn measure(
        &mut self,
        particles: &WgpuParticles,
        params: &SphParams,
        kick_fraction: f32,
        regions: &[GaugeRegion],
    ) -> Result<SphMeasurement> {
        let first_copy = 2 * particles.count().div_ceil(THREADS);
        let sum_bytes = first_copy * ITEM as usize;
        self.program.upload(Slot::Structs, &to_words(regions))?;
        loop {
            let bytes = sum_bytes + self.max_copies * size_of::<GaugeParticle>();
            self.program.reserve(Slot::Outputs, bytes)?;
            self.program.set_arguments(MeasureArguments {
                fixed_point_unit: params.fixed_point_unit,
                period: params.period,
                kick_fraction,
                region_count: regions.len() as u32,
                first_copy: first_copy as u32,
                max_copies: self.max_copies as u32,
            });
            let mut encoder = particles.context.encoder();
            particles.clear_appended(&mut encoder);
            let launch = particles.launch(Module::SphMeasure, "measure", Timings::MEASURING);
            particles.record(&mut encoder, &self.program, &[launch])?;
            let outputs = Span { buffer: self.program.buffer(Slot::Outputs), start: 0, bytes: bytes as u64 };
            let spans = [particles.control(size_of::<Status>()), outputs];
            let measured = particles.read(encoder, spans, |[status, outputs]| {
                let copies = bytemuck::pod_read_unaligned::<Status>(status).appended as usize;
                let (sums, rest) = outputs.split_at(sum_bytes);
                let copies = rest.get(..copies * size_of::<GaugeParticle>()).ok_or(copies)?;
                let totals = totals_of(&bytemuck::pod_collect_to_vec(sums));
                Ok::<_, usize>(SphMeasurement::new(totals, bytemuck::pod_collect_to_vec(copies)))
            })?;
            match measured {
                Ok(measurement) => return Ok(measurement),
                Err(copies) => self.max_copies = (copies + copies / 4).min(particles.count()),
            }
        }
    }
}
