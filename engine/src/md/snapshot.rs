//! Turns a download of the atoms into a [`Frame`]: in id order, in the box's coordinates, and with the
//! velocities that a measurement uses. On several ranks, each gets the frame of its share of the ids.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use glam::{DVec3, Vec3A};
use meniscus_kernels::layout::{AtomKind, ThermostatParams};
use rayon::prelude::*;

use super::forces::compile::needs_atom_tables;
use super::integrate::thermostat::on_step_velocity;
use super::model::MdModel;
use super::system::MdSystem;
use super::system::measurement::{AtomsAndForces, Measurement};
use crate::api::frame::Frame;
use crate::api::solver::{DeferredFrame, FrameRequest, Halt};
use crate::io::formats::elements::atomic_number;
use crate::md::constraints::host::HostConstraints;
use crate::ranks::delivery::IdOrder;

/// The frame of a measurement outside a minimization.
pub(super) fn frame(measurement: &Measurement) -> Result<Frame, Halt> {
    Ok(frame_of(measurement.system(), measurement.download()?))
}

pub(super) fn frame_of(system: &MdSystem, atoms: AtomsAndForces) -> Frame {
    let convert = converter(system, FrameRequest::Now, None);
    system.pool.install(|| convert(atoms))
}

/// `real_velocities` are those that a minimizer has set aside, by id.
pub(super) fn deferred_frame(
    system: &mut MdSystem,
    request: FrameRequest,
    real_velocities: Option<Vec<[f64; 3]>>,
) -> Result<DeferredFrame, Halt> {
    let fetch = system.copy_atoms(request)?;
    let convert = converter(system, request, real_velocities);
    Ok(Box::new(|pool| {
        let (columns, forces) = fetch()?;
        Ok(pool.install(|| convert(AtomsAndForces { columns, forces })))
    }))
}

/// A velocity or a force that a blow-up has left infinite or NaN is zero in the frame.
fn converter(
    system: &MdSystem,
    request: FrameRequest,
    real_velocities: Option<Vec<[f64; 3]>>,
) -> impl FnOnce(AtomsAndForces) -> Frame + Send + use<> {
    let domain = system.model.domain.clone();
    let mapping = system.mapping.clone();
    let mut pending = system.step_state.pending;
    let thermostat = system.integrator.thermostat;
    // Like a measurement, this takes the half-step velocities of BAOAB, which have the right temperature.
    if thermostat.kind == ThermostatParams::LANGEVIN
        && needs_atom_tables(&system.model, &system.counts.topology)
    {
        pending.kick = 0.0;
    }
    let topology = system.counts.topology.clone();
    let species_names = system.model.species.iter().map(|species| species.name.clone()).collect();
    let atomic_numbers = atomic_numbers(&system.model).unwrap_or_default();
    let is_metal = system.model.is_metal();
    let masses: Vec<_> = system.model.species.iter().map(|species| species.mass).collect();
    let mechanics = system.stage().mechanics.clone();
    let step = system.step();
    let time = system.time();
    let (ranks, total, ids) = (system.ranks.clone(), system.counts.particles as usize, system.id_share());
    move |AtomsAndForces { mut columns, mut forces }| {
        if !ranks.is_single() {
            let order =
                IdOrder::of_dense(&ranks, columns.velocities.iter().map(|stored| stored.id).collect(), total);
            columns.positions = order.sort(columns.positions);
            columns.velocities = order.sort(columns.velocities);
            columns.images = order.sort(columns.images);
            if request != FrameRequest::PositionsLater {
                forces = order.sort(forces);
            }
        }
        let index_of_id: Vec<_> = columns.velocities.par_iter().map(|_| AtomicU32::new(0)).collect();
        let stored = columns.velocities.par_iter().enumerate();
        stored.for_each(|(index, velocity)| {
            index_of_id[velocity.id as usize - ids.start].store(index as u32, Relaxed)
        });
        let by_id = || index_of_id.par_iter().with_min_len(4096).map(|index| index.load(Relaxed) as usize);

        let force = |k: usize| Vec3A::from_slice(&forces[k]);
        let finite =
            |vector: Vec3A| if vector.is_finite() { vector.as_dvec3() } else { DVec3::ZERO }.to_array();
        let velocity = |k: usize| match columns.positions[k] {
            position if position.is_frozen() => {
                mechanics.prescribed_velocity(AtomKind(position.kind).groups()).unwrap_or_default().into()
            }
            position => {
                let mass = topology.mass(columns.velocities[k].id as usize, position.species());
                if mass == 0.0 {
                    return [0.0; 3];
                }
                let acceleration = force(k) * mass.recip() as f32;
                finite(on_step_velocity(
                    columns.velocities[k].value.into(),
                    acceleration,
                    &thermostat,
                    &pending,
                ))
            }
        };
        let wrapped = by_id().map(|k| mapping.to_box(columns.positions[k].fixed, columns.images[k]));
        let (positions, images): (Vec<_>, _) =
            wrapped.map(|(point, image)| (point.to_array(), image)).unzip();
        let species: Vec<_> = by_id().map(|k| columns.positions[k].species() as u32).collect();
        let frame = Frame {
            step,
            time,
            origin: domain.origin.into(),
            cell: domain.sized.then(|| domain.cell.to_cols_array_2d()),
            periodic: [0, 1, 2].map(|axis| domain.is_periodic(axis)),
            has_walls: domain.has_walls(),
            species_names,
            atomic_numbers,
            is_metal,
            masses,
            is_flat: domain.dimensions == 2,
            topology: topology.clone(),
            species,
            ids: (ids.start as u32..ids.end as u32).into_par_iter().collect(),
            positions,
            images,
            ..Frame::empty()
        };
        if request == FrameRequest::PositionsLater {
            return frame;
        }
        let velocities = real_velocities.unwrap_or_else(|| {
            let mut velocities: Vec<_> = by_id().map(velocity).collect();
            let constraints = HostConstraints { topology: &topology, domain: &domain };
            constraints.project(0, &mut velocities, |id| frame.positions[id].into());
            velocities
        });
        Frame {
            frozen: by_id().map(|k| AtomKind(columns.positions[k].kind).is_always_frozen()).collect(),
            energies: by_id().map(|k| forces[k][3].into()).collect(),
            velocities,
            forces: by_id().map(|k| finite(force(k))).collect(),
            ..frame
        }
    }
}

fn atomic_numbers(model: &MdModel) -> Option<Vec<usize>> {
    let from_potential =
        |species: usize| model.many_body.iter().find_map(|own| own.atomic_numbers[own.element_of[species]?]);
    let from_name =
        |species: usize| atomic_number(&model.species[species].name).filter(|_| !model.many_body.is_empty());
    (0..model.species.len()).map(|species| from_potential(species).or_else(|| from_name(species))).collect()
}
