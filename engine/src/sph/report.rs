//! Turns what a back end holds into observables and frames.

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::Position;
use meniscus_kernels::layout::fluid::kind;
use rayon::prelude::*;

use super::gauges;
use super::model::Model;
use super::solver::FluidSolver;
use crate::frame::Frame;
use crate::observables::Observables;
use crate::solver::{Capture, Halt};

/// Sums are taken over chunks of this size and added in order, so threads do not change them.
const CHUNK: usize = 1 << 13;

/// A fluid particle at the present time.
#[derive(Clone, Copy)]
pub(super) struct Particle {
    pub id: u32,
    pub image: [i32; 3],
    pub point: DVec3,
    pub velocity: Vec3,
    pub acceleration: Vec3,
    pub pressure: f32,
    pub volume: f64,
}

pub(super) fn volume(model: &Model, position: &Position) -> f64 {
    f64::from(kind::volume(position.kind)) * model.unit_volume()
}

/// Calls `visit` on the fluid particles of each chunk of the columns, and returns its answers in order.
pub(super) fn survey<T: Send>(
    solver: &FluidSolver,
    visit: impl Fn(&[Particle]) -> T + Sync,
) -> Result<Vec<T>, Halt> {
    let (model, folding, pool, clock, mut answers) =
        (&solver.model, &solver.folding, &solver.pool, solver.clock, Vec::new());
    solver.stepper.inspect(&mut |columns, kicked| {
        let particle = |index: usize| {
            let (position, stored) = (&columns.positions[index], columns.velocities[index]);
            let (point, image) = folding.locate(position.quanta, columns.windings[index]);
            let change =
                kicked(index).map_or(Vec3::ZERO, |kicked| Vec3::from(kicked) - Vec3::from(stored.value));
            let acceleration = if change.is_finite() {
                change * (2.0 / (clock.last_dt + clock.dt)) as f32
            } else {
                Vec3::ZERO
            };
            let (velocity, pressure) = (
                Vec3::from(stored.value) + acceleration * (clock.last_dt / 2.0) as f32,
                columns.scalars.as_ref().map_or(0.0, |all| all[index]),
            );
            Particle {
                id: stored.id,
                image,
                point,
                velocity,
                acceleration,
                pressure,
                volume: volume(model, position),
            }
        };
        let chunks = columns.positions.par_chunks(CHUNK).enumerate().map_init(
            Vec::new,
            |particles, (chunk, positions)| {
                particles.clear();
                particles.extend(
                    (0..positions.len())
                        .filter(|&k| kind::is_fluid(positions[k].kind))
                        .map(|k| particle(chunk * CHUNK + k)),
                );
                visit(particles)
            },
        );
        answers = pool.install(|| chunks.collect());
    })?;
    Ok(answers)
}

pub(super) fn observables(solver: &FluidSolver) -> Result<Observables, Halt> {
    let (model, ledger, tank) = (&solver.model, &solver.ledger, solver.scenery.tank());
    let (density, gravity, stiffness) = (
        model.fluid.density,
        model.borne_gravity(),
        model.fluid.density * solver.constants.sound_speed.powi(2),
    );
    let chunks = survey(solver, |particles| {
        let (mut sums, mut fastest) = ([0.0; 4], 0.0f32);
        for particle in particles {
            let energies = [
                density * f64::from(particle.velocity.length_squared()) / 2.0,
                -density * gravity.dot(particle.point - model.domain.origin),
            ];
            let parts =
                [energies[0], energies[1], f64::from(particle.pressure).powi(2) / (2.0 * stiffness), 1.0];
            sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part * particle.volume);
            fastest = fastest.max(particle.velocity.length_squared());
        }
        (sums, fastest, gauges::sample(model, tank, particles))
    })?;
    let sum = |k: usize| Some(chunks.iter().map(|chunk| chunk.0[k]).sum::<f64>() + 0.0);
    let samples: Vec<_> = chunks.iter().flat_map(|chunk| &chunk.2).copied().collect();
    Ok(Observables {
        step: solver.clock.step,
        time: solver.clock.time,
        columns: vec![
            ("particles", Some(ledger.particles as f64)),
            ("kinetic", sum(0)),
            ("potential", sum(1)),
            ("elastic", sum(2)),
            ("work", Some(ledger.work)),
            ("volume", sum(3)),
            ("inflow", Some(ledger.inflow)),
            ("outflow", Some(ledger.outflow)),
            ("max_speed", Some(chunks.iter().map(|chunk| f64::from(chunk.1)).fold(0.0, f64::max).sqrt())),
        ],
        gauges: gauges::read(solver, &samples, &solver.stepper.readings()?),
        pressure_tensor: None,
    })
}

pub(super) fn frame(solver: &FluidSolver) -> Result<Frame, Halt> {
    Ok(solver.pool.install(capture(solver)?))
}

pub(super) fn capture(solver: &FluidSolver) -> Result<Capture, Halt> {
    let (chunks, domain, tank) =
        (survey(solver, <[Particle]>::to_vec)?, solver.model.domain.clone(), solver.scenery.tank());
    let (clock, density, first_fluid) = (solver.clock, solver.model.fluid.density, solver.first_fluid);
    let (dyes, solids) = (solver.dyes.clone(), solver.scenery.surfaces());
    Ok(Box::new(move || {
        let mut particles: Vec<_> = chunks.into_iter().flatten().collect();
        particles.par_sort_unstable_by_key(|particle| particle.id);
        let (each, mass) = (|| particles.iter(), |particle: &Particle| particle.volume * density);
        Frame {
            step: clock.step,
            time: clock.time,
            origin: tank.apply(domain.origin).into(),
            cell: Some([0, 1, 2].map(|axis| (tank.rotation * domain.cell.col(axis)).into())),
            periodic: [0, 1, 2].map(|axis| domain.is_periodic(axis)),
            species_names: vec!["fluid".into()],
            species: vec![0; particles.len()],
            ids: each().map(|particle| particle.id - first_fluid).collect(),
            positions: each().map(|particle| particle.point.into()).collect(),
            images: each().map(|particle| particle.image).collect(),
            velocities: each().map(|particle| particle.velocity.as_dvec3().into()).collect(),
            forces: each()
                .map(|particle| (particle.acceleration.as_dvec3() * mass(particle)).into())
                .collect(),
            fields: vec![
                ("pressure", each().map(|particle| particle.pressure.into()).collect()),
                ("dye", each().map(|particle| dyes[(particle.id - first_fluid) as usize].into()).collect()),
                ("mass", each().map(mass).collect()),
            ],
            energies: Vec::new(),
            solids,
        }
    }))
}
