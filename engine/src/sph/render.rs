//! Makes the viewer's render frames of a fluid run.

use meniscus_kernels::layout::fluid::SIDES;
use meniscus_kernels::layout::render::RenderSettings;

use super::backend::{SphForces, SphParticles};
use super::measure;
use super::system::SphSystem;
use crate::api::solver::{FrameRequest, Halt};
use crate::bodies::flexible::spec::FlexibleSpec;
use crate::bodies::flexible::state::FlexibleState;
use crate::bodies::motion::Pose;
use crate::view::render_frame::{ObjectPoses, RenderFrame, RenderMesh, RenderRequest, RenderSolid, host};

/// Without `forces`, after a failed step, the host makes the render particles from a download.
pub(super) fn render_frame(
    system: &SphSystem,
    particles: &mut SphParticles,
    forces: Option<&SphForces>,
    request: &RenderRequest,
) -> Result<RenderFrame, Halt> {
    let model = &system.model;
    let domain = &model.domain;
    let fluid = &model.fluid;
    let settings = RenderSettings {
        gravity: model.hydrostatic_gravity().as_vec3().into(),
        density: fluid.density as f32,
        inverse_sound_speed2: system.constants.sound_speed.powi(-2) as f32,
        first_id: system.first_fluid_id(),
        ..host::with_cell_grid(
            host::settings(
                request,
                domain,
                host::ParticleScales {
                    particles: system.budget.particles,
                    id_bound: system.dyes.count as u64,
                    spacing: fluid.spacing,
                    cutoff: fluid.support_radius(),
                },
            ),
            domain,
            &system.mapping,
        )
    };
    let rendered = match forces
        .and_then(|forces| forces.render(particles, &settings, &system.dyes.own, request.shared))
    {
        Some(rendered) => rendered?,
        None => {
            let frame = measure::capture(system, particles, FrameRequest::Now)?(&system.pool)
                .map_err(|error| Halt::Device(error.to_string()))?;
            let unit_mass = fluid.density * model.unit_volume();
            system.pool.install(|| {
                host::make_particles(&frame, domain, request.color_by, &settings, Some(unit_mass))
            })
        }
    };
    let solid_pose = |solid: usize| {
        let (pose, offset) = system.solids.pose_and_offset(SIDES + solid);
        let wrapped = domain.center() + domain.minimum_image(pose.position - domain.center());
        (Pose { position: wrapped, ..pose } * Pose::at(-offset)).relative_to(domain.origin)
    };
    let own_solids = model.solids.len() - model.dropped.len();
    let mesh = |(spec, state): (&FlexibleSpec, &FlexibleState)| {
        let offset = spec.middle.mean(&state.positions) - domain.center();
        let origin = domain.origin + offset - domain.minimum_image(offset);
        let points: Vec<_> = state.positions.iter().map(|position| position - origin).collect();
        RenderMesh::new(Some(spec), &points, &spec.triangles, &spec.segments, fluid.spacing)
    };
    let tools = system.tools.iter().flatten().map(|tool| (tool.position, tool.settings.radius));
    let tools = tools.chain(system.body_grab.map(|body_grab| (body_grab.target, fluid.spacing / 2.0)));
    let poses = ObjectPoses {
        cell: None,
        box_pose: (system.solids.box_pose * Pose::at(domain.origin)).relative_to(domain.origin),
        solids: (0..own_solids).map(|solid| Some(solid_pose(solid))).collect(),
        dropped: (own_solids..model.solids.len())
            .map(|solid| (RenderSolid::new(&model.solids[solid]), solid_pose(solid)))
            .collect(),
        meshes: model.flexibles.iter().zip(&system.solids.mechanics.flexibles).map(mesh).collect(),
        tools: tools.map(|(point, radius)| ((point - domain.origin).as_vec3(), radius as f32)).collect(),
    };
    Ok(host::finish_frame(system.clock.time, &settings, rendered, poses))
}
