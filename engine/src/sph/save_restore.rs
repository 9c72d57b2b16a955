//! Converts between a running fluid and its saved form (`saved.rs`).

use glam::DVec3;
use glam::Vec3;
use meniscus_kernels::layout::fluid::{SphParams, WALL_SUMS, kind};

use super::backend::{SphForces, SphParticles};
use super::body_grab::BodyGrab;
use super::boundaries::immersion::{HeapMember, Immersion};
use super::boundaries::inlets::Emitter;
use super::boundaries::solids::Solids;
use super::clock::{SphClock, StageStart};
use super::constants::SphConstants;
use super::dyes::Dyes;
use super::measure::visit_particles;
use super::model::{DroppedBody, Inlet, InletSection, SphModel, ToolAction, ToolSettings};
use super::particles::{NewParticle, volume};
use super::saved::{
    SavedAbsorber, SavedAction, SavedBody, SavedBodyGrab, SavedBodyMotion, SavedBudget, SavedConstants,
    SavedContactReading, SavedDroppedBody, SavedEmitter, SavedFlexible, SavedForceFilters, SavedInlet,
    SavedJoint, SavedMechanics, SavedPose, SavedSection, SavedShape, SavedSolid, SavedSolids, SavedSph,
    SavedSphClock, SavedStageStart, SavedTool, SavedToolSettings,
};
use super::system::{ContactReading, FluidBudget, ForceFilters, SphSystem};
use super::tools::ActiveTool;
use super::waves::absorption::AbsorberState;
use crate::api::command::BodyShape;
use crate::api::error::{Error, Result};
use crate::api::solver::Halt;
use crate::bodies::flexible::state::FlexibleState;
use crate::bodies::joint::JointState;
use crate::bodies::mechanics::Mechanics;
use crate::bodies::motion::{Pose, SpatialVector};
use crate::bodies::solid::SolidState;
use crate::io::checkpoint::SavedParticles;
use crate::io::checkpoint::shared::look_up_in_blocks;
use crate::ranks::Ranks;
use crate::ranks::delivery::IdOrder;

pub(super) fn save(
    system: &SphSystem,
    particles: &SphParticles,
    forces: &SphForces,
    rebuilds: u64,
) -> Result<SavedSph, Halt> {
    let chunks = visit_particles(system, particles, |chunk| {
        chunk.iter().map(|particle| (particle.id, particle.velocity.to_array())).collect::<Vec<_>>()
    })?;
    let (ids, velocities) = chunks.into_iter().flatten().unzip();
    let velocities = system.pool.install(|| IdOrder::of_sparse(&system.ranks, ids).sort(velocities));
    let SphSystem { model, solids, .. } = system;
    let sites = &system.static_geometry.boundary_sites;
    Ok(SavedSph {
        particles: SavedParticles::new(
            &system.mapping,
            system.occupancy,
            particles.columns()?,
            forces.saved_lists(particles)?,
            rebuilds,
        ),
        sites: sites.iter().map(|site| [site.position, site.wetted_gradient]).collect(),
        owners: sites.iter().map(|site| site.owner).collect(),
        dyes: system.dyes.own.clone(),
        velocities,
        spacing: model.fluid.spacing,
        dimensions: model.domain.dimensions,
        skin: system.skin,
        gravity: model.gravity,
        viscosity: model.fluid.viscosity,
        surface_tension: model.fluid.surface_tension,
        speed_cap: system.params.speed_cap,
        constants: system.constants.into(),
        solids: SavedSolids {
            states: solids.states.iter().zip(&solids.immersions).map(save_solid).collect(),
            mean_pressures: solids.mean_pressures.clone(),
            box_pose: solids.box_pose.into(),
            has_moved: solids.has_moved,
        },
        emitters: system.emitters.iter().cloned().map(Into::into).collect(),
        tools: system.tools.iter().map(|tool| tool.clone().map(Into::into)).collect(),
        body_grab: system.body_grab.map(Into::into),
        clock: system.clock.into(),
        budget: system.budget.into(),
        readings: particles.readings()?,
        force_filters: system.force_filters.clone().into(),
        contact_readings: converted(&system.contact_readings),
        dropped: converted(&model.dropped),
        mechanics: SavedMechanics {
            world: solids.mechanics.snapshot(),
            joints: converted(&solids.mechanics.joints),
            flexibles: converted(&solids.mechanics.flexibles),
        },
        absorbers: converted(&solids.absorbers),
    })
}

fn converted<A: Clone, B: From<A>>(items: &[A]) -> Vec<B> {
    items.iter().cloned().map(Into::into).collect()
}

pub(super) fn dropped(saved: &SavedSph) -> impl Iterator<Item = DroppedBody> {
    saved.dropped.iter().map(|&body| body.into())
}

/// The saved ropes and cloths, if they have the nodes of the scene's.
fn fitting_flexibles(saved: &SavedSph, model: &SphModel) -> Option<Vec<FlexibleState>> {
    let states: Vec<FlexibleState> = converted(&saved.mechanics.flexibles);
    (states.len() == model.flexibles.len()
        && states.iter().zip(&model.flexibles).all(|(state, spec)| state.fits(spec)))
    .then_some(states)
}

/// Refuses a scene whose stages or solids no longer fit the saved run.
pub(super) fn check_resumable(saved: &SavedSph, model: &SphModel, solids: &Solids) -> Result<()> {
    let clock = SphClock::from(saved.clock);
    if !clock.fits(&model.stages) {
        return Err(Error::input(format!(
            "stage.{} has run for longer than that already\nhelp: a stage can only be made longer",
            clock.stage.index
        )));
    }
    let counts = [saved.solids.states.len(), saved.mechanics.joints.len(), saved.absorbers.len()];
    if counts != [solids.states.len(), model.joints.len(), model.absorbers.len()]
        || fitting_flexibles(saved, model).is_none()
    {
        return Err(Error::input(
            "the scene has other solids, outlets, joints, ropes or cloths than the checkpoint\n\
             help: resume with the scene that wrote the checkpoint",
        ));
    }
    Ok(())
}

/// Restores everything on the host, up to the parameters and objects of the next force computation.
pub(super) fn restore(saved: &SavedSph, system: &mut SphSystem) {
    system.model.gravity = saved.gravity;
    system.model.fluid.viscosity = saved.viscosity;
    system.model.fluid.surface_tension = saved.surface_tension;
    system.constants = saved.constants.into();
    system.budget = saved.budget.into();
    system.body_grab = saved.body_grab.map(Into::into);
    system.emitters = saved.emitters.iter().cloned().map(Into::into).collect();
    system.tools = saved.tools.iter().map(|tool| tool.clone().map(Into::into)).collect();
    system.force_filters = saved.force_filters.clone().into();
    system.dyes = Dyes::from_blocks(&system.ranks, saved.dyes.clone());
    saved.solids.states.iter().zip(&mut system.solids.states).for_each(restore_solid);
    for (saved, immersion) in saved.solids.states.iter().zip(&mut system.solids.immersions) {
        immersion.submergence = saved.submergence;
        immersion.wetted = saved.wetted;
        immersion.openness = saved.openness;
        immersion.holds_water_back = saved.holds_water_back;
        immersion.heap = saved.heap.map(|(heap, is_deep)| HeapMember { heap, is_deep });
        immersion.seepage_pressure = saved.body.and_then(|SavedBody(.., seepage_pressure)| seepage_pressure);
        immersion.ambient_pressure = saved.ambient_pressure;
    }
    system.solids.mean_pressures = saved.solids.mean_pressures.clone();
    system.solids.mean_pressures.resize(WALL_SUMS, 0.0);
    system.contact_readings = converted(&saved.contact_readings);
    system.solids.absorbers = converted(&saved.absorbers);
    system.solids.mechanics.restore(&saved.mechanics.world);
    system.solids.mechanics.joints = converted(&saved.mechanics.joints);
    system.solids.mechanics.flexibles = converted(&saved.mechanics.flexibles);
    system.solids.box_pose = saved.solids.box_pose.into();
    system.solids.has_moved = saved.solids.has_moved;

    // The stage of the last step may have been made longer, so decide again whether it is over.
    system.clock = saved.clock.into();
    system.clock.upcoming = system.clock.stage;
    system.clock.skip_finished_stages(&system.model.stages);

    let rest = SphParams { speed_cap: saved.speed_cap, ..SphParams::default() };
    system.params = system.constants.params(&system.model, &system.mapping, system.skin, rest);
    system.write_time_step();
    system.objects.clear();
    system.write_solid_objects();
    system.write_tool_objects();
}

/// For another scene to start from a saved run: returns the saved fluid in id order, and gives the scene's
/// free bodies the states of the saved ones, in order, as far as there are any. Its ropes and cloths take the
/// saved states if they have the same nodes. Each of the `ranks` must have read its part, and gets a part of the fluid.
pub(super) fn import(
    saved: &SavedSph,
    model: &SphModel,
    ranks: &Ranks,
    solids: &mut Solids,
) -> Vec<NewParticle> {
    let bodies = solids.states.iter_mut().filter(|state| state.body.is_some());
    saved.solids.states.iter().filter(|state| state.body.is_some()).zip(bodies).for_each(restore_solid);
    solids.mechanics = Mechanics::new(model.assembly(), &solids.states);
    if let Some(flexibles) = fitting_flexibles(saved, model) {
        solids.mechanics.flexibles = flexibles;
    }
    solids.update_nearby(model);

    let SavedParticles { mapping, positions, velocities, images, pressures, .. } = &saved.particles;
    let fluid = || (0..positions.len()).filter(|&k| kind::is_fluid(positions[k].kind));
    let numbers: Vec<_> = fluid().map(|k| velocities[k].id - saved.sites.len() as u32).collect();
    let order = IdOrder::of_sparse(ranks, numbers.clone());
    let dyes = look_up_in_blocks(ranks, &saved.dyes, &order.sort(numbers));
    let places = Vec::from_iter(ranks.number(dyes.len()).0.map(|place| place as u32));
    let on_step_velocities = look_up_in_blocks(ranks, &saved.velocities, &places);
    let state = |k: usize| {
        let DVec3 { x, y, z } = mapping.to_box(positions[k].fixed, images[k]).0;
        [x, y, z, pressures[k].into(), volume(model, &positions[k])]
    };
    let particle =
        |(([x, y, z, pressure, volume], velocity), dye): (([f64; 5], [f32; 3]), f32)| NewParticle {
            point: DVec3::new(x, y, z),
            velocity: Vec3::from(velocity).as_dvec3(),
            pressure,
            dye: dye.into(),
            emerged: None,
            volume,
        };
    order
        .sort(fluid().map(state).collect())
        .into_iter()
        .zip(on_step_velocities)
        .zip(dyes)
        .map(particle)
        .collect()
}

fn save_solid((state, immersion): (&SolidState, &Immersion)) -> SavedSolid {
    SavedSolid {
        pose: state.pose.into(),
        velocity: [state.velocity.linear, state.velocity.angular],
        acceleration: [state.acceleration.linear, state.acceleration.angular],
        body: state.body.as_ref().map(|body| {
            SavedBody(
                body.velocity.linear,
                body.world_inertia(state.pose.rotation) * body.velocity.angular,
                immersion.seepage_pressure,
            )
        }),
        motion: state.body.as_ref().map(|body| SavedBodyMotion {
            angular_velocity: body.velocity.angular,
            reaction: [body.reaction.linear, body.reaction.angular],
            has_left: body.has_left,
        }),
        submergence: immersion.submergence,
        wetted: immersion.wetted,
        openness: immersion.openness,
        holds_water_back: immersion.holds_water_back,
        heap: immersion.heap.map(|member| (member.heap, member.is_deep)),
        ambient_pressure: immersion.ambient_pressure,
    }
}

fn restore_solid((saved, state): (&SavedSolid, &mut SolidState)) {
    state.pose = saved.pose.into();
    [state.velocity, state.acceleration] =
        [saved.velocity, saved.acceleration].map(|[linear, angular]| SpatialVector { linear, angular });
    if let Some((body, SavedBody(velocity, angular_momentum, _))) = state.body.as_mut().zip(saved.body) {
        let angular = saved.motion.map_or_else(
            || body.world_inertia(state.pose.rotation).inverse() * angular_momentum,
            |motion| motion.angular_velocity,
        );
        body.velocity = SpatialVector { linear: velocity, angular };
        let [force, torque] = saved.motion.map(|motion| motion.reaction).unwrap_or_default();
        body.reaction = SpatialVector { linear: force, angular: torque };
        body.has_left = saved.motion.is_some_and(|motion| motion.has_left);
    }
}

/// Writes `From` in both directions for two structs with the same fields, or two enums with the same
/// variants. A field that only one of them has is a compile error. A field marked `?` is an `Option`.
macro_rules! convert {
    (struct $a:ident <=> $b:ident $fields:tt) => {
        convert!(@struct $a $b $fields);
        convert!(@struct $b $a $fields);
    };
    (enum $a:ident <=> $b:ident $variants:tt) => {
        convert!(@enum $a $b $variants);
        convert!(@enum $b $a $variants);
    };
    (@struct $from:ident $to:ident { $($field:ident),* $(; $optional:ident?)? }) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                Self { $($field: value.$field.into(),)* $($optional: value.$optional.map(Into::into))? }
            }
        }
    };
    (@enum $from:ident $to:ident { $($variant:ident $({ $field:ident })?),* }) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                match value {
                    $($from::$variant $({ $field })? => Self::$variant $({ $field })?,)*
                }
            }
        }
    };
}

convert!(struct SphConstants <=> SavedConstants {
    reference_speed, sound_speed, flow_speed, eddy_viscosity, numerical_viscosity, max_dt, length_scale,
    has_free_surface, is_duct, is_sealed
});
convert!(struct ForceFilters <=> SavedForceFilters { readings, time });
convert!(struct Pose <=> SavedPose { position, rotation });
convert!(struct Emitter <=> SavedEmitter { inlet, sites, traveled, retreat, unfilled, mean_speeds, has_back_wall });
convert!(struct Inlet <=> SavedInlet { pose, section, speed, is_parabolic, dye, during });
convert!(enum InletSection <=> SavedSection { Round { radius }, Slot { size } });
convert!(struct ActiveTool <=> SavedTool {
    settings, position, start, velocity, target, is_pouring, is_smoothed; emitter?
});
convert!(struct ToolSettings <=> SavedToolSettings { action, radius, speed, dye });
convert!(enum ToolAction <=> SavedAction { Grab, Pull, Push, Stir, Pour });
convert!(struct BodyGrab <=> SavedBodyGrab { solid, node, arm, target });
convert!(struct ContactReading <=> SavedContactReading { force, impulse });
convert!(struct DroppedBody <=> SavedDroppedBody { shape, center, radius, relative_density });
convert!(enum BodyShape <=> SavedShape { Box, Sphere, Cylinder });
convert!(struct JointState <=> SavedJoint { position, speed, force, power });
convert!(struct FlexibleState <=> SavedFlexible {
    positions, velocities, mean_velocities, added_masses, pin_forces, reactions, fluid_force
});
convert!(struct AbsorberState <=> SavedAbsorber { correction, speed, still_pressure });
convert!(struct SphClock <=> SavedSphClock { step, time, last_dt, dt, stage, upcoming, is_synchronized });
convert!(struct FluidBudget <=> SavedBudget { particles, particle_steps, inflow, outflow, removed, work });

impl From<StageStart> for SavedStageStart {
    fn from(StageStart { index, step, time }: StageStart) -> Self {
        Self(index, step, time)
    }
}

impl From<SavedStageStart> for StageStart {
    fn from(SavedStageStart(index, step, time): SavedStageStart) -> Self {
        Self { index, step, time }
    }
}
