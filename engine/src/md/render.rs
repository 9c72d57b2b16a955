//! Makes the viewer's render frames of a molecular run.

use meniscus_kernels::layout::SpeciesSet;
use meniscus_kernels::layout::render::{ColorBy, RenderParticles, RenderSettings};

use super::integrate::tool::MdTool;
use super::model::PerAtom;
use super::per_atom::structure_query;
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
    let quantity = per_atom_color(request);
    if draws_molecules(system, request) || quantity == Some(PerAtom::Stress) {
        return Ok(None);
    }
    let query = quantity.map(|quantity| structure_query(system, SpeciesSet::ALL, quantity));
    system.render_on_gpu(settings, query.as_ref(), request.shared)
}

/// The value that the back end must compute for each atom before the particles can be colored.
pub(super) fn per_atom_color(request: &RenderRequest) -> Option<PerAtom> {
    match request.color_by {
        ColorBy::Structure => Some(PerAtom::Structure),
        ColorBy::Centrosymmetry => Some(PerAtom::Centrosymmetry),
        ColorBy::Stress => Some(PerAtom::Stress),
        _ => None,
    }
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

/// Adds the box, the tool and the indenter to the particles.
pub(super) fn finish(
    system: &MdSystem,
    tool: Option<&MdTool>,
    settings: &RenderSettings,
    particles: ParticlesAndSample,
) -> RenderFrame {
    let domain = &system.model.domain;
    let indenter = system.model.indenter.filter(|_| system.stage().mechanics.indenter.is_active);
    let spheres = tool
        .map(|tool| (tool.target, tool.radius))
        .into_iter()
        .chain(indenter.map(|own| (system.indenter_center(), own.radius)));
    let tools = spheres.map(|(center, radius)| ((center - domain.origin).as_vec3(), radius as f32));
    let poses = ObjectPoses { cell: Some(domain.cell), tools: tools.collect(), ..ObjectPoses::default() };
    host::finish_frame(system.time(), settings, particles, poses)
}
