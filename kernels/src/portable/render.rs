//! Makes render particles: the launcher of `wgsl/common/render.wgsl`.

use std::sync::Arc;

use super::context::WgpuContext;
use super::dispatch::Span;
use super::error::Result;
use super::particles::{Status, WgpuParticles};
use super::program::{Program, Slot};
use super::shaders::Module;
use super::twin::twin;
use crate::layout::render::{RenderParticle, RenderParticles, RenderSettings, SAMPLES};

/// [`RenderSettings`] in single precision.
pub(super) struct RenderArguments {
    fixed_point_unit: [[f32; 3]; 3],
    offset: [f32; 3],
    gravity: [f32; 3],
    cutoff: f32,
    shell_fraction: f32,
    density: f32,
    inverse_sound_speed2: f32,
    color_by: u32,
    periodic: u32,
    first_id: u32,
    keep_threshold: u32,
    sample_stride: u32,
    max_particles: u32,
    is_fluid: u32,
    dye_count: u32,
}
twin!(RenderArguments {
    fixed_point_unit,
    offset,
    gravity,
    cutoff,
    shell_fraction,
    density,
    inverse_sound_speed2,
    color_by,
    periodic,
    first_id,
    keep_threshold,
    sample_stride,
    max_particles,
    is_fluid,
    dye_count,
});

pub(super) struct Renderer {
    program: Program,
    dyes_uploaded: usize,
}

impl Renderer {
    pub(super) fn new(context: &Arc<WgpuContext>) -> Result<Self> {
        Ok(Self { program: Program::new(context, Module::Render)?, dyes_uploaded: 0 })
    }

    /// Only new dyes are uploaded, so old ones must not have changed.
    fn upload_dyes(&mut self, particles: &WgpuParticles, dyes: &[f32]) -> Result<()> {
        let first =
            if self.program.reserve(Slot::Inputs, size_of_val(dyes))? { 0 } else { self.dyes_uploaded };
        particles.write(
            self.program.buffer(Slot::Inputs),
            size_of_val(&dyes[..first]) as u64,
            &dyes[first..],
        );
        self.dyes_uploaded = dyes.len();
        Ok(())
    }

    /// Returns the render particles and a sample of their values. Only a fluid has `dyes`.
    pub(super) fn make_particles(
        &mut self,
        particles: &WgpuParticles,
        settings: &RenderSettings,
        dyes: Option<&[f32]>,
        renderer: Option<&WgpuContext>,
    ) -> Result<(RenderParticles, Vec<f32>)> {
        self.upload_dyes(particles, dyes.unwrap_or_default())?;
        let capacity = particles.count().min(settings.max_particles as usize);
        let particle_bytes = capacity * size_of::<RenderParticle>();
        // Each frame has a buffer of its own, which the renderer may read while the next one is made.
        self.program.replace(Slot::Outputs, particle_bytes + 4 * SAMPLES)?;
        self.program.set_arguments(RenderArguments {
            fixed_point_unit: settings.fixed_point_unit.map(|row| row.map(|length| length as f32)),
            offset: settings.offset,
            gravity: settings.gravity,
            cutoff: settings.cutoff,
            shell_fraction: settings.shell_fraction,
            density: settings.density,
            inverse_sound_speed2: settings.inverse_sound_speed2,
            color_by: settings.color_by,
            periodic: settings.periodic,
            first_id: settings.first_id,
            keep_threshold: settings.keep_threshold,
            sample_stride: settings.sample_stride,
            max_particles: capacity as u32,
            is_fluid: dyes.is_some().into(),
            dye_count: self.dyes_uploaded as u32,
        });
        let mut encoder = particles.context.encoder();
        particles.clear_appended(&mut encoder);
        let launch = particles.launch(Module::Render, "make_render_particles", "drawing");
        particles.record(&mut encoder, &self.program, &[launch])?;
        let buffer = self.program.buffer(Slot::Outputs);
        let samples = Span { buffer, start: particle_bytes as u64, bytes: 4 * SAMPLES as u64 };
        let (status, samples): (Status, Vec<u32>) = particles.read(
            encoder,
            [particles.control(size_of::<Status>()), samples],
            |[status, samples]| (bytemuck::pod_read_unaligned(status), bytemuck::pod_collect_to_vec(samples)),
        )?;
        let count = capacity.min(status.appended as usize);
        let made = if renderer.is_some_and(|renderer| std::ptr::eq(renderer, &*particles.context)) {
            RenderParticles::InBuffer { buffer: buffer.clone(), count }
        } else {
            let bytes = (count * size_of::<RenderParticle>()) as u64;
            RenderParticles::Host(particles.read_items(Span { buffer, start: 0, bytes })?)
        };
        Ok((made, samples.into_iter().map(|bits| f32::from_bits(!bits)).collect()))
    }
}
