//! Initial velocities: Maxwell-Boltzmann, with zero net momentum and exactly the requested temperature.

use glam::{DVec3, Vec3, Vec3A};
use meniscus_kernels::layout::ThermostatParams;
use rayon::prelude::*;

use super::placement::PlacedAtoms;
use super::velocity_shuffle::shuffle_velocities;
use crate::base::random::{Purpose, random};
use crate::md::constraints::cluster::HostConstraints;
use crate::md::counts::{AtomCounts, coordinates};
use crate::md::integrate::thermostat::across_flow;
use crate::md::model::{FillPlacement, MdModel};

/// Sums are taken over chunks of this size and added in order, so they do not depend on the thread count.
const CHUNK: usize = 1 << 14;

/// The velocity of every atom, by id: drawn at its fill's temperature or as listed, plus the fill's drift.
pub(in crate::md) fn initial_velocities(
    model: &MdModel,
    placed: &PlacedAtoms,
    counts: &AtomCounts,
) -> Vec<[f32; 3]> {
    let mut all = vec![[0.0; 3]; placed.positions.len()];
    let ends = placed.fill_starts.iter().skip(1).copied().chain([all.len()]);
    for ((fill, &first), end) in model.fills.iter().zip(&placed.fill_starts).zip(ends) {
        let velocities = &mut all[first..end];
        let kinds = &placed.kinds[first..end];
        if let Some(temperature) = fill.temperature {
            let thermostat = counts.thermostat_params(model, model.stages[0].thermostat_kind());
            draw_maxwell_boltzmann((model, counts, placed), (0, first), &thermostat, temperature, velocities);
        } else if let FillPlacement::ListedAtoms(listed) = &fill.placement {
            velocities
                .iter_mut()
                .zip(&listed.velocities)
                .for_each(|(velocity, given)| *velocity = given.as_vec3().into());
            HostConstraints::new(model, &counts.assembly)
                .project(first, velocities, |id| placed.position_and_species(id));
            if listed.shuffles_velocities {
                shuffle_velocities(model, &counts.assembly, placed, first, velocities);
            }
        }
        (velocities, kinds).into_par_iter().for_each(|(velocity, kind)| {
            *velocity =
                if kind % 2 == 0 { (Vec3::from(*velocity) + fill.drift.as_vec3()).into() } else { [0.0; 3] };
        });
    }
    all
}

/// Draws velocities for the atoms from the id `first` on; `step` selects the random numbers. Frozen atoms are
/// left unchanged, and components along constraints are projected out. The result has exactly `temperature`
/// with the degrees of freedom that `thermostat` counts.
pub(in crate::md) fn draw_maxwell_boltzmann(
    (model, counts, placed): (&MdModel, &AtomCounts, &PlacedAtoms),
    (step, first): (u64, usize),
    thermostat: &ThermostatParams,
    temperature: f64,
    velocities: &mut [[f32; 3]],
) {
    let topology = &*counts.assembly;
    let ids = first..first + velocities.len();
    let kinds = &placed.kinds[ids.clone()];
    let mass = |kind: u32| model.species[kind as usize / 2].mass;
    let mobile = (&mut *velocities, kinds, ids.clone()).into_par_iter().filter(|atom| atom.1 % 2 == 0);
    mobile.for_each(|(velocity, &kind, id)| {
        let drawn =
            random(model.seed, step, id as u32, Purpose::Velocity).normals() / mass(kind).sqrt() as f32;
        *velocity = if model.domain.dimensions == 2 { drawn.with_z(0.0) } else { drawn }.into();
    });
    HostConstraints::new(model, topology).project(first, velocities, |id| placed.position_and_species(id));
    let thermal_axes = across_flow(thermostat, Vec3A::ONE).as_dvec3();
    let chunks = velocities.par_chunks(CHUNK).zip(kinds.par_chunks(CHUNK)).map(|(velocities, kinds)| {
        let each = velocities.iter().zip(kinds).filter(|atom| atom.1 % 2 == 0).map(|(&velocity, &kind)| {
            let mass = mass(kind);
            let v = Vec3::from(velocity).as_dvec3();
            VelocitySums {
                count: 1.0,
                mass,
                momentum: mass * v,
                energy: mass * (v * thermal_axes).length_squared() / 2.0,
            }
        });
        each.fold(VelocitySums::default(), VelocitySums::plus)
    });
    let sums = chunks.collect::<Vec<_>>().into_iter().fold(VelocitySums::default(), VelocitySums::plus);
    let drift = if sums.count > 1.0 { sums.momentum / sums.mass } else { DVec3::ZERO };
    let energy = counts.kinetic_per_coordinate(thermostat, temperature)
        * coordinates(model, topology, &placed.kinds, ids) as f64;
    let scale = (energy / (sums.energy - drift.dot(sums.momentum * thermal_axes) / 2.0)).sqrt();
    (velocities, kinds).into_par_iter().filter(|(_, kind)| *kind % 2 == 0).for_each(|(velocity, _)| {
        *velocity = ((Vec3::from(*velocity).as_dvec3() - drift) * scale).as_vec3().into();
    });
}

#[derive(Clone, Copy, Default)]
struct VelocitySums {
    count: f64,
    mass: f64,
    momentum: DVec3,
    energy: f64,
}

impl VelocitySums {
    fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            mass: self.mass + other.mass,
            momentum: self.momentum + other.momentum,
            energy: self.energy + other.energy,
        }
    }
}
