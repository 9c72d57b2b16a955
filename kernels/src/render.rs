//! Makes render particles on the GPU: the launcher of `cuda/common/render.cu`.

use std::sync::Arc;

use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::Result;
use crate::cuda::external_memory::ExternalMemory;
use crate::cuda::launch::{Kernel, KernelModule, argument};
use crate::cuda::ptx::ptx;
use crate::layout::render::{RenderParticle, RenderParticles, RenderSettings, SAMPLES};
use crate::neighbor::Space;

/// The render particles, and a sample of their values. A sample is NaN if its particle is gone or not drawn.
pub type RenderParticleData = (RenderParticles, Vec<f32>);

/// Loads the kernel and allocates on first use, so a run without the viewer pays nothing for it.
#[derive(Default)]
pub(crate) struct RenderKernel(Option<RenderBuffers>);

struct RenderBuffers {
    kernel: Kernel,
    /// The kernel's `RenderSummary`: the number of render particles, then the bits of the sampled values.
    summary: Buffer<u32>,
    particles: Buffer<RenderParticle>,
    dyes: Buffer<f32>,
    dyes_uploaded: usize,
}

/// The values that [`ColorBy::Dye`](crate::layout::render::ColorBy::Dye) shows, by id − `first_id`.
#[derive(Clone, Copy)]
pub(crate) enum Dyes<'a> {
    /// Only new entries are uploaded, so old ones must not have changed.
    OnHost(&'a [f32]),
    OnGpu(&'a Buffer<f32>),
}

impl RenderKernel {
    /// # Safety
    /// `space` must have the addresses of live columns that hold at least `count` particles.
    pub(crate) unsafe fn make_particles(
        &mut self,
        context: &Arc<CudaContext>,
        space: Space,
        count: usize,
        settings: &RenderSettings,
        dyes: Dyes,
        shared: Option<&ExternalMemory>,
    ) -> Result<RenderParticleData> {
        context.bind()?;
        let buffers = match &mut self.0 {
            Some(buffers) => buffers,
            none => none.insert(RenderBuffers {
                kernel: KernelModule::new(context, ptx!("render")).find("make_render_particles"),
                summary: Buffer::zeroed(context, 1 + SAMPLES)?,
                particles: Buffer::zeroed(context, 0)?,
                dyes: Buffer::zeroed(context, 0)?,
                dyes_uploaded: 0,
            }),
        };
        let (dyes, on_gpu) = match dyes {
            Dyes::OnHost(dyes) => (dyes, None),
            Dyes::OnGpu(buffer) => (&[][..], Some(buffer)),
        };
        if buffers.dyes.len() < dyes.len() {
            buffers.dyes.resize(dyes.len() + dyes.len() / 4)?;
            buffers.dyes_uploaded = 0;
        }
        buffers.dyes.upload_at(buffers.dyes_uploaded, &dyes[buffers.dyes_uploaded..])?;
        buffers.dyes_uploaded = dyes.len();

        let capacity = count.min(settings.max_particles as usize);
        let shared = shared.filter(|shared| shared.bytes() >= capacity * size_of::<RenderParticle>());
        if shared.is_none() && buffers.particles.len() < capacity {
            buffers.particles.resize(capacity + capacity / 8)?;
        }
        let mut summary = vec![f32::NAN.to_bits(); 1 + SAMPLES];
        summary[0] = 0;
        buffers.summary.upload(&summary)?;
        let space = space.with_count(count);
        let settings = RenderSettings { max_particles: capacity as u32, ..*settings };
        let [dyes, particles, summary_address] = [
            on_gpu.unwrap_or(&buffers.dyes).address(),
            shared.map_or(buffers.particles.address(), ExternalMemory::address),
            buffers.summary.address(),
        ];
        let dye_count = on_gpu.map_or(buffers.dyes_uploaded, Buffer::len) as u32;
        let arguments = [
            argument(&space),
            argument(&settings),
            argument(&dyes),
            argument(&particles),
            argument(&summary_address),
            argument(&dye_count),
        ];
        // SAFETY: the arguments match the kernel, the output holds `capacity` items, the dyes hold
        // `dye_count`, and `space` is the launch argument of a live back end with `count` particles.
        unsafe {
            buffers.kernel.launch(buffers.kernel.launch_config(256, 0, count.div_ceil(256))?, &arguments)
        }?;
        buffers.summary.download_into(&mut summary)?;
        let made = capacity.min(summary[0] as usize);
        let particles = if shared.is_some() {
            RenderParticles::Shared(made)
        } else {
            RenderParticles::Host(buffers.particles.download(made)?)
        };
        Ok((particles, summary[1..].iter().copied().map(f32::from_bits).collect()))
    }
}
