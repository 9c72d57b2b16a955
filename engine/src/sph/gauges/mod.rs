//! The gauges. Those with a place are fixed in the box, and move with it.
//!
//! The back end filters pressures at every step, and `force.rs` loads and contacts. Whatever else needs particles is
//! interpolated on the host, and only when a row of output is due.

pub(super) mod columns;
pub(super) mod force;
mod height;
mod lines;
mod velocity;

use std::f64::consts::SQRT_2;

use glam::DVec3;
use meniscus_kernels::layout::fluid::{FixedLoad, GaugeRegion, PressureGauge, SIDES};

use self::columns::first_rotation_axis;
use super::boundaries::particles::CellLattice;
use super::model::{Gauge, Loaded, SphModel};
use super::particles::FluidParticle;
use super::system::SphSystem;
use crate::bodies::motion::{Pose, rotation_vector};

/// One particle's contribution to a gauge.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct GaugeSample {
    gauge: usize,
    /// From the gauge to the particle, in the box's frame.
    offset: DVec3,
    /// The particle's volume times its weight in the footprint or the kernel.
    weight: f64,
    velocity: DVec3,
}

fn kernel(model: &SphModel, offset: DVec3) -> f64 {
    let t = (1.0 - offset.length() / model.fluid.support_radius()).max(0.0);
    t.powi(4) * (5.0 - 4.0 * t)
}

fn sampling_radius(model: &SphModel) -> f64 {
    model.fluid.support_radius().max(SQRT_2 * (height::HALF_WIDTH + 0.5) * model.fluid.spacing)
}

/// The particles that a gauge needs, in the box's frame: as [`GaugeRegion`].
#[derive(Clone, Copy)]
struct SampledRegion {
    center: DVec3,
    axis: DVec3,
    radius: f64,
    axial: f64,
    radial: f64,
}

fn sampled_region(model: &SphModel, gauge: &Gauge) -> Option<SampledRegion> {
    let spacing = model.fluid.spacing;
    let cylinder = |center, axis, radius| SampledRegion { center, axis, radius, axial: 0.0, radial: 1.0 };
    Some(match *gauge {
        Gauge::Height(location) => {
            cylinder(location, DVec3::AXES[model.domain.dimensions - 1], sampling_radius(model))
        }
        Gauge::Velocity(location) => cylinder(location, DVec3::ZERO, sampling_radius(model)),
        Gauge::RunUp([from, to]) => {
            cylinder(from.midpoint(to), (to - from).normalize(), lines::LINE_RADIUS * spacing)
        }
        Gauge::Discharge(ref section) => SampledRegion {
            axial: 1.0,
            radial: 0.0,
            ..cylinder(section.center, section.direction, lines::SLAB_HALF_WIDTH * spacing)
        },
        _ => return None,
    })
}

/// The regions that hold every particle that [`sample`] can use. `origin` is that of the cell grid.
pub(super) fn regions(model: &SphModel, box_pose: Pose, origin: DVec3) -> Vec<GaugeRegion> {
    // In a rotated periodic box the back end cannot find the nearest image, so it must send every particle.
    let is_rotated = model.domain.narrowest_periodic().is_some() && box_pose.rotation.xyz() != DVec3::ZERO;
    let region = |SampledRegion { center, axis, radius, axial, radial }| GaugeRegion {
        center: (box_pose.apply(center) - origin).as_vec3().into(),
        axis: (box_pose.rotation * axis).as_vec3().into(),
        radius2: if is_rotated { f32::INFINITY } else { (1.1 * radius).powi(2) as f32 },
        axial: axial as f32,
        radial: radial as f32,
    };
    model.gauges.iter().filter_map(|(_, gauge)| sampled_region(model, gauge)).map(region).collect()
}

/// The contributions of `particles` to every gauge that needs them.
pub(super) fn sample(model: &SphModel, box_pose: Pose, particles: &[FluidParticle]) -> Vec<GaugeSample> {
    let mut samples = Vec::new();
    let is_periodic = model.domain.narrowest_periodic().is_some();
    let points: Vec<_> = particles
        .iter()
        .filter(|_| !model.gauges.is_empty())
        .map(|particle| box_pose.to_local(particle.point))
        .collect();
    let (low, high) = points.iter().fold((DVec3::INFINITY, DVec3::NEG_INFINITY), |(low, high), &point| {
        (low.min(point), high.max(point))
    });
    for (gauge, (_, kind)) in model.gauges.iter().enumerate() {
        let Some(region) = sampled_region(model, kind) else { continue };
        // Along an axis in which the region is bounded, these particles may all be beyond it.
        let beyond = (region.center - region.center.max(low).min(high)).abs();
        let is_bounded = |axis: usize| region.axis[axis].abs() == region.axial;
        if !is_periodic && (0..3).any(|axis| is_bounded(axis) && beyond[axis] > region.radius) {
            continue;
        }
        for (particle, &point) in particles.iter().zip(&points) {
            let offset = if is_periodic {
                model.domain.minimum_image(point - region.center)
            } else {
                point - region.center
            };
            let (offset, weight) = match kind {
                Gauge::Height(_) => (offset, height::weight(model, offset)),
                Gauge::Discharge(section) => (offset, lines::discharge_weight(model, section, offset)),
                &Gauge::RunUp([from, to]) => {
                    let offset = offset + region.center - from;
                    (offset, lines::run_up_weight(model, to - from, offset))
                }
                _ => (offset, kernel(model, offset)),
            };
            if weight > 0.0 {
                samples.push(GaugeSample {
                    gauge,
                    offset,
                    weight: weight * particle.volume,
                    velocity: particle.velocity.as_dvec3(),
                });
            }
        }
    }
    samples
}

/// The time that the flow takes to cross the support radius. With this response time, a gauge is smoothed in
/// time as much as in space, and filters out the acoustic noise of the artificial sound speed.
fn default_response(system: &SphSystem) -> f64 {
    system.model.fluid.support_radius() / system.constants.reference_speed
}

/// Where a pressure gauge samples the fluid. One that a thickened wall has swallowed is moved to the face on
/// its own side, from where the fluid on the other side is out of reach.
fn sampling_point(system: &SphSystem, location: DVec3) -> DVec3 {
    let model = &system.model;
    let solids = model.solids.iter().zip(&system.solids.states[SIDES..]);
    let thickened = solids.filter(|(solid, _)| solid.geometry.thickening.is_some());
    thickened.fold(system.solids.box_pose.apply(location), |point, (_, state)| {
        let depth = -state.distance(model.shape_context(), point);
        if depth <= 0.0 {
            return point;
        }
        let local = state.pose.rotation.inverse() * model.domain.minimum_image(point - state.pose.position);
        point + state.pose.rotation * model.shape_context().normal(&state.shape, local) * depth
    })
}

/// The pressure gauges as the back end samples them in this step.
pub(super) fn pressure_gauges(system: &SphSystem) -> Vec<PressureGauge> {
    let model = &system.model;
    let clock = system.clock;
    let pressure_gauge = |(_, gauge): &(String, Gauge)| {
        let Gauge::Pressure(location, response) = *gauge else { return None };
        let point = sampling_point(system, location);
        let radius = model.fluid.support_radius();
        let (position, image) = system.mapping.to_grid(point);
        let gravity = model.hydrostatic_gravity() - system.solids.box_acceleration(point);
        let response = response.unwrap_or(default_response(system));
        let blend = if clock.step == 0 { 1.0 } else { -libm::expm1(-clock.last_dt / response) as f32 };
        Some(PressureGauge {
            position,
            image,
            hydrostatic_gradient: (gravity * model.fluid.density * radius).as_vec3().into(),
            blend,
        })
    };
    model.gauges.iter().filter_map(pressure_gauge).collect()
}

/// The value of each of the [`columns::columns`]. `readings` are those of the pressure gauges, in order. `loads` has
/// the solids that are not free bodies, if [`force::needs_loads`].
pub(super) fn read(
    system: &SphSystem,
    samples: &[GaugeSample],
    readings: &[[f32; 2]],
    loads: &[FixedLoad],
) -> Vec<(String, f64)> {
    let model = &system.model;
    let mut readings = readings.iter();
    let mut forces = force::sample(system, loads).readings.into_iter();
    let mut contacts = system.contact_readings.iter().copied();
    let mechanics = &system.solids.mechanics;
    let axial = |value: DVec3| value.to_array().into_iter().skip(first_rotation_axis(model));
    let mut values = Vec::new();
    let mut by_gauge = vec![Vec::new(); model.gauges.len()];
    samples.iter().for_each(|sample| by_gauge[sample.gauge].push(sample));
    // The integral of the unnormalized kernel is 1/7 of its support's area in 2D, and 1/14 of its volume in
    // 3D.
    let full =
        model.domain.ball_volume(model.fluid.support_radius()) / (7.0 * (model.domain.dimensions - 1) as f64);
    for ((_, gauge), own) in model.gauges.iter().zip(by_gauge) {
        let weight = own.iter().map(|sample| sample.weight).sum::<f64>() + 0.0;
        let vector = |value: DVec3| value.to_array().into_iter().take(model.domain.dimensions);
        match gauge {
            Gauge::Height(location) => values.push(height::read(system, *location, &own)),
            Gauge::Pressure(location, _) => {
                let [weight, sum] = readings.next().copied().unwrap_or_default().map(f64::from);
                // As on a real transducer, the dry part of the gauge contributes zero pressure.
                let point = sampling_point(system, *location);
                let wet = 0.9 * open_fraction(system, point) * full / model.unit_volume();
                let moved_by = point - system.solids.box_pose.apply(*location);
                let hydrostatic = model.fluid.density * system.effective_gravity().dot(moved_by);
                values.push(if weight > 1e-9 { (sum - weight * hydrostatic) / weight.max(wet) } else { 0.0 });
            }
            Gauge::Velocity(_) => values.extend(vector(if weight / full > 0.05 {
                velocity::fit(model, &own, weight / full)
            } else {
                DVec3::ZERO
            })),
            Gauge::Discharge(section) => values.push(lines::discharge(system, section, &own)),
            Gauge::RunUp(line) => values.push(lines::run_up(model, *line, &own)),
            Gauge::Load(loaded, _) => {
                let reading = forces.next().expect("each gauge of a load has a reading");
                match loaded {
                    Loaded::Torque(..) => values.extend(axial(reading)),
                    _ => values.extend(vector(reading)),
                }
            }
            Gauge::Contact(..) => {
                let reading = contacts.next().unwrap_or_default();
                values.extend(vector(reading.force).chain(vector(reading.impulse)));
            }
            &Gauge::Middle(index) => values
                .extend(vector(model.flexibles[index].middle.mean(&mechanics.flexibles[index].positions))),
            &Gauge::Tension(index) => {
                let spec = &model.flexibles[index];
                let at = |node| spec.pins.iter().position(|pin| pin.node == node);
                let tension =
                    |node| at(node).map_or(0.0, |pin| mechanics.flexibles[index].pin_forces[pin].length());
                values.extend([0, spec.nodes.len() - 1].map(tension));
            }
            &Gauge::Joint(index) => {
                let joint = mechanics.joints[index];
                values.extend([joint.position, joint.speed, joint.force, joint.power]);
            }
            Gauge::Pose(solid) => {
                let pose = system.solids.states[*solid].pose;
                let start = model.solids[solid - SIDES].geometry.pose;
                let rotation = rotation_vector(pose.rotation * start.rotation.inverse());
                values.extend(vector(pose.position));
                values.extend(axial(rotation));
            }
        }
    }
    columns::columns(model).into_iter().zip(values).collect()
}

/// The fraction of the kernel's integral about a point that lies outside walls and solids.
fn open_fraction(system: &SphSystem, point: DVec3) -> f64 {
    let model = &system.model;
    let radius = system.model.fluid.support_radius();
    let cells =
        CellLattice::new(model.domain.dimensions, DVec3::splat(-radius), DVec3::splat(radius), radius / 5.0);
    let weighted = (0..cells.len())
        .map(|cell| cells.center(cell))
        .map(|offset| (kernel(model, offset), offset))
        .filter(|sample| sample.0 > 0.0);
    let is_clear = |offset: DVec3| system.solids.is_clear(model, point + offset);
    let (open, all) = weighted.fold((0.0, 0.0), |sum, (weight, offset)| {
        (sum.0 + weight * f64::from(is_clear(offset)), sum.1 + weight)
    });
    open / all
}
