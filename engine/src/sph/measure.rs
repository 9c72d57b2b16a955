//! Computes observables and frames from the particles that a back end holds.

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::fluid::{FluidTotals, kind};
use meniscus_kernels::layout::{ParticleColumns, Position};
use rayon::prelude::*;

use super::gauges;
use super::model::SphModel;
use super::solver::{SphClock, SphSolver};
use crate::api::frame::Frame;
use crate::api::observables::Observables;
use crate::api::solver::{DeferredFrame, Halt};
use crate::space::GridMapping;

/// The columns of `thermo.csv` between `time` and `stage`.
pub(crate) const COLUMNS: [&str; 9] =
    ["particles", "kinetic", "potential", "elastic", "work", "volume", "inflow", "outflow", "max_speed"];

/// Sums are taken over chunks of this size and then added in order, so the thread count cannot change them.
const CHUNK: usize = 1 << 13;

/// A fluid particle, with its velocity interpolated to the time of its position.
#[derive(Clone, Copy)]
pub(super) struct FluidParticle {
    pub id: u32,
    pub image: [i32; 3],
    pub point: DVec3,
    pub velocity: Vec3,
    pub acceleration: Vec3,
    pub pressure: f32,
    pub volume: f64,
}

pub(super) fn volume(model: &SphModel, position: &Position) -> f64 {
    f64::from(kind::volume(position.kind)) * model.unit_volume()
}

/// Calls `visit` on the fluid particles of each chunk of the columns, and returns the results in order.
fn by_chunk<T: Send>(
    (model, mapping, clock): (&SphModel, &GridMapping, SphClock),
    columns: &ParticleColumns,
    kicked_velocity: &(dyn Fn(usize) -> Option<[f32; 3]> + Sync),
    visit: impl Fn(&[FluidParticle]) -> T + Sync,
) -> Vec<T> {
    let particle = |index: usize| {
        let (position, stored) = (&columns.positions[index], columns.velocities[index]);
        let (point, image) = mapping.to_box(position.fixed, columns.images[index]);
        let change = kicked_velocity(index)
            .map_or(Vec3::ZERO, |kicked_velocity| Vec3::from(kicked_velocity) - Vec3::from(stored.value));
        let acceleration =
            if change.is_finite() { change * (2.0 / (clock.last_dt + clock.dt)) as f32 } else { Vec3::ZERO };
        let velocity = Vec3::from(stored.value) + acceleration * (clock.last_dt / 2.0) as f32;
        let pressure = columns.pressures.as_ref().map_or(0.0, |all| all[index]);
        FluidParticle {
            id: stored.id,
            image,
            point,
            velocity,
            acceleration,
            pressure,
            volume: volume(model, position),
        }
    };
    let chunks = columns.positions.par_chunks(CHUNK).enumerate();
    let answers = chunks.map_init(Vec::new, |particles, (chunk, positions)| {
        let fluid = (0..positions.len()).filter(|&k| kind::is_fluid(positions[k].kind));
        particles.clear();
        particles.extend(fluid.map(|k| particle(chunk * CHUNK + k)));
        visit(particles)
    });
    answers.collect()
}

/// Calls `visit` on all fluid particles, a chunk at a time, and returns the results in order.
pub(super) fn visit_particles<T: Send>(
    solver: &SphSolver,
    visit: impl Fn(&[FluidParticle]) -> T + Sync,
) -> Result<Vec<T>, Halt> {
    let (context, pool, mut answers) =
        ((&solver.model, &solver.mapping, solver.clock), &solver.pool, Vec::new());
    solver.backend.inspect(&mut |columns, kicked_velocity| {
        answers = pool.install(|| by_chunk(context, columns, kicked_velocity, &visit))
    })?;
    Ok(answers)
}

/// Volume-weighted sums over particles, and the largest squared speed.
#[derive(Clone, Copy, Default)]
struct FluidSums {
    volume: f64,
    speed2: f64,
    pressure2: f64,
    /// Of positions relative to the box's origin.
    offset: DVec3,
    max_speed2: f32,
}

impl FluidSums {
    fn of(
        model: &SphModel,
        &FluidParticle { volume, velocity, pressure, point, .. }: &FluidParticle,
    ) -> Self {
        let (max_speed2, offset) = (velocity.length_squared(), (point - model.domain.origin) * volume);
        let (speed2, pressure2) = (volume * f64::from(max_speed2), volume * f64::from(pressure).powi(2));
        Self { volume, speed2, pressure2, offset, max_speed2 }
    }

    fn from_totals(model: &SphModel, mapping: &GridMapping, totals: FluidTotals) -> Self {
        let [volume, speed2, pressure2] =
            [totals.volume, totals.speed2, totals.pressure2].map(|sum| sum * model.unit_volume());
        let offset = mapping.fixed_point_unit * DVec3::from(totals.position) * model.unit_volume()
            + (mapping.origin - model.domain.origin) * volume;
        Self { volume, speed2, pressure2, offset, max_speed2: totals.max_speed2 }
    }

    fn with(self, other: Self) -> Self {
        Self {
            volume: self.volume + other.volume,
            speed2: self.speed2 + other.speed2,
            pressure2: self.pressure2 + other.pressure2,
            offset: self.offset + other.offset,
            max_speed2: self.max_speed2.max(other.max_speed2),
        }
    }
}

pub(super) fn observables(solver: &mut SphSolver) -> Result<Observables, Halt> {
    let (model, mapping, clock, budget) = (&solver.model, &solver.mapping, solver.clock, solver.budget);
    let (tank, pool, mut chunks) = (solver.solids.tank(), &solver.pool, Vec::new());
    let visit = |particles: &[FluidParticle]| {
        let each = particles.iter().map(|particle| FluidSums::of(model, particle));
        (each.fold(FluidSums::default(), FluidSums::with), gauges::sample(model, tank, particles))
    };
    let (kick_fraction, regions) =
        (clock.last_dt / (clock.last_dt + clock.dt), gauges::regions(model, tank, mapping.origin));
    let totals = solver.backend.measure(
        &solver.params,
        kick_fraction as f32,
        &regions,
        &mut |columns, kicked_velocity| {
            chunks = pool.install(|| by_chunk((model, mapping, clock), columns, kicked_velocity, visit));
        },
    )?;
    let sums = match totals {
        Some(totals) => FluidSums::from_totals(model, mapping, totals),
        None => chunks.iter().map(|chunk| chunk.0).fold(FluidSums::default(), FluidSums::with),
    };
    let samples: Vec<_> = chunks.iter().flat_map(|chunk| &chunk.1).copied().collect();
    let (density, bulk_modulus) =
        (model.fluid.density, model.fluid.density * solver.constants.sound_speed.powi(2));
    let values: [f64; COLUMNS.len()] = [
        budget.particles as f64,
        density * sums.speed2 / 2.0,
        0.0 - density * model.hydrostatic_gravity().dot(sums.offset),
        sums.pressure2 / (2.0 * bulk_modulus),
        budget.work,
        sums.volume,
        budget.inflow,
        budget.outflow,
        f64::from(sums.max_speed2).sqrt(),
    ];
    Ok(Observables {
        step: solver.clock.step,
        time: solver.clock.time,
        columns: COLUMNS.into_iter().zip(values.map(Some)).collect(),
        gauges: gauges::read(solver, &samples, &solver.backend.readings()?),
        pressure_tensor: None,
    })
}

pub(super) fn frame(solver: &SphSolver) -> Result<Frame, Halt> {
    Ok(solver.pool.install(capture(solver)?))
}

pub(super) fn capture(solver: &SphSolver) -> Result<DeferredFrame, Halt> {
    let (chunks, domain, tank) = (
        visit_particles(solver, <[FluidParticle]>::to_vec)?,
        solver.model.domain.clone(),
        solver.solids.tank(),
    );
    let (clock, density, first_fluid_id) = (solver.clock, solver.model.fluid.density, solver.first_fluid_id);
    let (dyes, solids) = (solver.dyes.clone(), solver.solids.surfaces());
    Ok(Box::new(move || {
        let mut particles: Vec<_> = chunks.into_iter().flatten().collect();
        particles.par_sort_unstable_by_key(|particle| particle.id);
        let (each, mass) = (|| particles.iter(), |particle: &FluidParticle| particle.volume * density);
        Frame {
            step: clock.step,
            time: clock.time,
            origin: tank.apply(domain.origin).into(),
            cell: Some([0, 1, 2].map(|axis| (tank.rotation * domain.cell.col(axis)).into())),
            periodic: [0, 1, 2].map(|axis| domain.is_periodic(axis)),
            has_walls: domain.has_walls(),
            species_names: vec!["fluid".into()],
            masses: Vec::new(),
            assembly: Default::default(),
            is_flat: domain.dimensions == 2,
            species: vec![0; particles.len()],
            ids: each().map(|particle| particle.id - first_fluid_id).collect(),
            positions: each().map(|particle| particle.point.into()).collect(),
            images: each().map(|particle| particle.image).collect(),
            velocities: each().map(|particle| particle.velocity.as_dvec3().into()).collect(),
            forces: each()
                .map(|particle| (particle.acceleration.as_dvec3() * mass(particle)).into())
                .collect(),
            fields: vec![
                ("pressure", each().map(|particle| particle.pressure.into()).collect()),
                (
                    "dye",
                    each().map(|particle| dyes[(particle.id - first_fluid_id) as usize].into()).collect(),
                ),
                ("mass", each().map(mass).collect()),
            ],
            frozen: Vec::new(),
            energies: Vec::new(),
            solids,
        }
    }))
}
