//! Starting velocities: Maxwell's distribution, with no net momentum and exactly the energy asked for.

use glam::{DVec3, Vec3};
use rayon::prelude::*;

use super::Placed;
use crate::md::census::Census;
use crate::md::model::{Model, Placement};
use crate::random::{Purpose, random};

/// Sums are taken over chunks of this size and added in order, so threads do not change them.
const CHUNK: usize = 1 << 14;

pub(in crate::md) fn initial_velocities(model: &Model, placed: &Placed, census: &Census) -> Vec<[f32; 3]> {
    let mut all = vec![[0.0; 3]; placed.points.len()];
    let ends = placed.firsts.iter().skip(1).copied().chain([all.len()]);
    for ((fill, &first), end) in model.fills.iter().zip(&placed.firsts).zip(ends) {
        let (velocities, kinds) = (&mut all[first..end], &placed.kinds[first..end]);
        if let Some(temperature) = fill.temperature {
            let energy_each = census.freedom_each(model.stages[0].bath_kind()) * temperature / 2.0;
            maxwell(model, (0, first), kinds, energy_each, velocities);
        } else if let Placement::Listed(listed) = &fill.placement {
            velocities
                .iter_mut()
                .zip(&listed.velocities)
                .for_each(|(velocity, given)| *velocity = given.as_vec3().into());
        }
        (velocities, kinds).into_par_iter().for_each(|(velocity, kind)| {
            *velocity =
                if kind % 2 == 0 { (Vec3::from(*velocity) + fill.drift.as_vec3()).into() } else { [0.0; 3] };
        });
    }
    all
}

/// Draws velocities at a step, for the particles from an id on. Frozen ones get none.
pub(in crate::md) fn maxwell(
    model: &Model,
    (step, first): (u64, usize),
    kinds: &[u32],
    energy_each: f64,
    velocities: &mut [[f32; 3]],
) {
    let mass = |kind: u32| if kind.is_multiple_of(2) { model.species[kind as usize / 2].mass } else { 0.0 };
    let chunks = velocities.par_chunks_mut(CHUNK).zip(kinds.par_chunks(CHUNK)).enumerate().map(
        |(chunk, (velocities, kinds))| {
            let mut sums = Sums::default();
            for (k, (velocity, &kind)) in
                velocities.iter_mut().zip(kinds).enumerate().filter(|(_, (_, kind))| *kind % 2 == 0)
            {
                let drawn = random(model.seed, step, (first + chunk * CHUNK + k) as u32, Purpose::Velocity)
                    .normals()
                    / mass(kind).sqrt() as f32;
                *velocity = if model.domain.dimensions == 2 { drawn.with_z(0.0) } else { drawn }.into();
                let v = Vec3::from(*velocity).as_dvec3();
                sums = sums.plus(Sums {
                    count: 1.0,
                    mass: mass(kind),
                    momentum: mass(kind) * v,
                    energy: mass(kind) * v.length_squared() / 2.0,
                });
            }
            sums
        },
    );
    let sums = chunks.collect::<Vec<_>>().into_iter().fold(Sums::default(), Sums::plus);
    let drift = if sums.count > 1.0 { sums.momentum / sums.mass } else { DVec3::ZERO };
    let scale = (energy_each * sums.count / (sums.energy - drift.dot(sums.momentum) / 2.0)).sqrt();
    (velocities, kinds).into_par_iter().filter(|(_, kind)| *kind % 2 == 0).for_each(|(velocity, _)| {
        *velocity = ((Vec3::from(*velocity).as_dvec3() - drift) * scale).as_vec3().into();
    });
}

#[derive(Clone, Copy, Default)]
struct Sums {
    count: f64,
    mass: f64,
    momentum: DVec3,
    energy: f64,
}

impl Sums {
    fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            mass: self.mass + other.mass,
            momentum: self.momentum + other.momentum,
            energy: self.energy + other.energy,
        }
    }
}
