//! Makes the viewer's render frames of a molecular run.

use meniscus_kernels::layout::render::{RenderParticles, RenderSettings};

use super::integrate::tool::MdTool;
use super::system::MdSystem;
use crate::api::frame::Frame;
use crate::api::solver::Halt;
use crate::view::render_frame::{ObjectPoses, RenderFrame, RenderRequest, host, molecules};

/// The render particles, and a sample of the values by which they are colored.
type ParticlesAndSample = (RenderParticles, Vec<f32>);

pub(super) fn settings(system: &MdSystem, request: &RenderRequest) -> RenderSettings {
    let model = &system.model;
    let settings = host::settings(
        request,
        &model.domain,
        host::ParticleScales {
            particles: system.counts.particles,
            id_bound: system.counts.particles,
            spacing: model.scales().length,
            cutoff: model.cutoff,
        },
    );
    host::with_cell_grid(settings, &model.domain, &system.mapping)
}

fn draws_molecules(system: &MdSystem, request: &RenderRequest) -> bool {
    molecules::should_draw(&system.counts.topology, system.counts.particles as usize, request)
}

/// `None` if the host must make the particles: the atoms are there, or molecules are to be drawn.
pub(super) fn particles_from_gpu(
    system: &mut MdSystem,
    request: &RenderRequest,
    settings: &RenderSettings,
) -> Result<Option<ParticlesAndSample>, Halt> {
    if draws_molecules(system, request) { Ok(None) } else { system.render_on_gpu(settings, request.shared) }
}

pub(super) fn particles_from_frame(
    system: &MdSystem,
    frame: &Frame,
    request: &RenderRequest,
    settings: &RenderSettings,
) -> ParticlesAndSample {
    let model = &system.model;
    let mut particles =
        system.pool.install(|| host::make_particles(frame, &model.domain, request.color_by, settings, None));
    if draws_molecules(system, request) {
        molecules::draw(frame, &model.domain, model.scales().length, request, &mut particles);
    }
    particles
}

/// Adds the box and the tool to the particles.
pub(super) fn finish(
    system: &MdSystem,
    tool: Option<&MdTool>,
    settings: &RenderSettings,
    particles: ParticlesAndSample,
) -> RenderFrame {
    let domain = &system.model.domain;
    let tools = tool.iter().map(|tool| ((tool.target - domain.origin).as_vec3(), tool.radius as f32));
    let poses = ObjectPoses { cell: Some(domain.cell), tools: tools.collect(), ..ObjectPoses::default() };
    host::finish_frame(system.time(), settings, particles, poses)
}
