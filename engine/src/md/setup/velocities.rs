//! Initial velocities: Maxwell-Boltzmann, with zero net momentum and exactly the requested temperature.

use glam::{DVec3, Vec3, Vec3A};
use meniscus_kernels::layout::ThermostatParams;
use rayon::prelude::*;

use super::placed_atoms::PlacedAtoms;
use super::velocity_shuffle::shuffle_velocities;
use crate::base::random::{Purpose, random};
use crate::md::constraints::host::HostConstraints;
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
            let thermostat = counts.thermostat_params(model, &model.stages[0]);
            draw_maxwell_boltzmann(
                model,
                counts,
                placed,
                VelocityDraw { step: 0, first, thermostat: &thermostat, temperature },
                velocities,
            );
        } else if let FillPlacement::ListedAtoms(listed) = &fill.placement {
            velocities
                .iter_mut()
                .zip(listed.velocities.iter().skip(listed.share(&placed.ranks).start))
                .for_each(|(velocity, given)| *velocity = given.as_vec3().into());
            HostConstraints { topology: &counts.topology, domain: &model.domain }.project(
                first,
                velocities,
                |id| placed.positions[id],
            );
            if listed.shuffles_velocities {
                shuffle_velocities(model, &counts.topology, placed, first, velocities);
            }
        }
        (velocities, kinds).into_par_iter().for_each(|(velocity, kind)| {
            *velocity = if !kind.is_frozen() {
                (Vec3::from(*velocity) + fill.drift.as_vec3()).into()
            } else {
                [0.0; 3]
            };
        });
    }
    all
}

pub(in crate::md) struct VelocityDraw<'a> {
    /// Selects the random numbers.
    pub step: u64,
    /// The index of the first atom.
    pub first: usize,
    /// Says which degrees of freedom count toward the temperature.
    pub thermostat: &'a ThermostatParams,
    /// As kT.
    pub temperature: f64,
}

/// Draws velocities that have exactly the requested temperature. Frozen atoms are left unchanged, and
/// components along constraints are projected out.
pub(in crate::md) fn draw_maxwell_boltzmann(
    model: &MdModel,
    counts: &AtomCounts,
    placed: &PlacedAtoms,
    VelocityDraw { step, first, thermostat, temperature }: VelocityDraw,
    velocities: &mut [[f32; 3]],
) {
    let topology = &*counts.topology;
    let ids = first..first + velocities.len();
    let kinds = &placed.kinds[ids.clone()];
    let mass = |id: usize| topology.mass(id, placed.species(id));
    let mobile = (&mut *velocities, kinds, ids.clone())
        .into_par_iter()
        .filter(|atom| !atom.1.is_frozen() && mass(atom.2) > 0.0);
    mobile.for_each(|(velocity, _, id)| {
        let drawn = Vec3A::from(random(model.seed, step, placed.id(id) as u32, Purpose::Velocity).normals())
            / mass(id).sqrt() as f32;
        *velocity = if model.domain.dimensions == 2 { drawn.with_z(0.0) } else { drawn }.into();
    });
    HostConstraints { topology, domain: &model.domain }.project(first, velocities, |id| placed.positions[id]);
    let thermal_axes = across_flow(thermostat, Vec3A::ONE).as_dvec3();
    let chunks = velocities.par_chunks(CHUNK).enumerate().map(|(chunk, velocities)| {
        let each =
            velocities.iter().zip(first + chunk * CHUNK..).filter(|&(_, id)| !placed.is_frozen(id)).map(
                |(&velocity, id)| {
                    let mass = mass(id);
                    let v = Vec3::from(velocity).as_dvec3();
                    VelocitySums {
                        count: 1.0,
                        mass,
                        momentum: mass * v,
                        energy: mass * (v * thermal_axes).length_squared() / 2.0,
                    }
                },
            );
        each.fold(VelocitySums::default(), VelocitySums::plus)
    });
    let sums = chunks.collect::<Vec<_>>().into_iter().fold(VelocitySums::default(), VelocitySums::plus);
    let sums = placed.ranks.reduce(sums, VelocitySums::plus);
    let drift = if sums.count > 1.0 { sums.momentum / sums.mass } else { DVec3::ZERO };
    let energy = counts.kinetic_per_coordinate(thermostat, temperature)
        * placed.ranks.sum(coordinates(model, topology, &placed.kinds, ids)) as f64;
    let scale = (energy / (sums.energy - drift.dot(sums.momentum * thermal_axes) / 2.0)).sqrt();
    (velocities, kinds).into_par_iter().filter(|(_, kind)| !kind.is_frozen()).for_each(|(velocity, _)| {
        *velocity = ((Vec3::from(*velocity).as_dvec3() - drift) * scale).as_vec3().into();
    });
}

#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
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
