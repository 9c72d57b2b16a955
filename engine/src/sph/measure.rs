//! Computes observables and frames from the particles that a back end holds.

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::fluid::{FluidTotals, kind};
use meniscus_kernels::layout::{ParticleColumns, Position};
use rayon::ThreadPool;
use rayon::prelude::*;

use super::backend::{KickedVelocities, SphForces, SphParticles};
use super::clock::SphClock;
use super::gauges;
use super::model::SphModel;
use super::particles::FluidParticle;
use super::ranked::total_readings;
use super::system::SphSystem;
use crate::api::frame::{FluidScales, Frame};
use crate::api::observables::Observables;
use crate::api::solver::{DeferredFrame, FrameRequest, Halt};
use crate::ranks::delivery::IdOrder;
use crate::space::GridMapping;

/// The columns of `thermo.csv` between `time` and `stage`.
pub(crate) const COLUMNS: [&str; 9] =
    ["particles", "kinetic", "potential", "elastic", "work", "volume", "inflow", "outflow", "max_speed"];

/// Sums are taken over chunks of this size and then added in order, so the thread count cannot change them.
const CHUNK: usize = 1 << 13;

/// What turns a back end's columns into fluid particles, at one step.
struct Decoder {
    mapping: GridMapping,
    clock: SphClock,
    unit_volume: f64,
    ghost_bit: u32,
}

impl Decoder {
    fn new(system: &SphSystem) -> Self {
        Self {
            mapping: system.mapping.clone(),
            clock: system.clock,
            unit_volume: system.model.unit_volume(),
            ghost_bit: system.ranks.ghost_bit(),
        }
    }
}

/// Calls `visit` on the fluid particles of each chunk of the columns, and returns the results in order.
fn by_chunk<T: Send>(
    pool: &ThreadPool,
    Decoder { mapping, clock, unit_volume, ghost_bit }: &Decoder,
    columns: &ParticleColumns,
    kicked_velocity: KickedVelocities,
    visit: impl Fn(&[FluidParticle]) -> T + Sync,
) -> Vec<T> {
    let last_dt = clock.fluid_last_dt();
    let particle = |index: usize| {
        let position = &columns.positions[index];
        let stored = columns.velocities[index];
        let (point, image) = mapping.to_box(position.fixed, columns.images[index]);
        let change = kicked_velocity(index)
            .map_or(Vec3::ZERO, |kicked_velocity| Vec3::from(kicked_velocity) - Vec3::from(stored.value));
        let acceleration =
            if change.is_finite() { change * (2.0 / (last_dt + clock.dt)) as f32 } else { Vec3::ZERO };
        let velocity = Vec3::from(stored.value) + acceleration * (last_dt / 2.0) as f32;
        let pressure = columns.pressures.as_ref().map_or(0.0, |all| all[index].value);
        FluidParticle {
            id: stored.id,
            image,
            point,
            velocity,
            acceleration,
            pressure,
            unused: 0,
            volume: f64::from(kind::volume(position.kind)) * unit_volume,
        }
    };
    let visit_chunk = |particles: &mut Vec<_>, (chunk, positions): (usize, &[Position])| {
        let fluid = (0..positions.len()).filter(|&k| {
            kind::is_fluid(positions[k].kind) && columns.velocities[chunk * CHUNK + k].id & ghost_bit == 0
        });
        particles.clear();
        particles.extend(fluid.map(|k| particle(chunk * CHUNK + k)));
        visit(particles)
    };
    // Waking the pool, which may be busy with output, takes as long as several steps on a GPU.
    if columns.positions.len() <= CHUNK {
        return vec![visit_chunk(&mut Vec::new(), (0, &columns.positions))];
    }
    pool.install(|| columns.positions.par_chunks(CHUNK).enumerate().map_init(Vec::new, visit_chunk).collect())
}

/// Calls `visit` on the fluid particles that this rank owns, a chunk at a time, and returns the results in order.
pub(super) fn visit_particles<T: Send>(
    system: &SphSystem,
    particles: &SphParticles,
    visit: impl Fn(&[FluidParticle]) -> T + Sync,
) -> Result<Vec<T>, Halt> {
    let mut results = Vec::new();
    particles.inspect(&mut |columns, kicked_velocity| {
        results = by_chunk(&system.pool, &Decoder::new(system), columns, kicked_velocity, &visit)
    })?;
    Ok(results)
}

pub(super) fn fluid_by_id(system: &SphSystem, particles: &SphParticles) -> Result<Vec<FluidParticle>, Halt> {
    let mut fluid = visit_particles(system, particles, <[FluidParticle]>::to_vec)?.concat();
    fluid.sort_unstable_by_key(|particle| particle.id);
    Ok(fluid)
}

/// Volume-weighted sums over particles, and the largest squared speed.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct FluidSums {
    volume: f64,
    speed2: f64,
    pressure2: f64,
    /// Of positions relative to the box's origin.
    offset: DVec3,
    max_speed2: f64,
}

impl FluidSums {
    fn of(
        model: &SphModel,
        &FluidParticle { volume, velocity, pressure, point, .. }: &FluidParticle,
    ) -> Self {
        let max_speed2 = f64::from(velocity.length_squared());
        let offset = (point - model.domain.origin) * volume;
        let speed2 = volume * max_speed2;
        let pressure2 = volume * f64::from(pressure).powi(2);
        Self { volume, speed2, pressure2, offset, max_speed2 }
    }

    fn from_totals(model: &SphModel, mapping: &GridMapping, totals: FluidTotals) -> Self {
        let [volume, speed2, pressure2] =
            [totals.volume, totals.speed2, totals.pressure2].map(|sum| sum * model.unit_volume());
        let offset = mapping.fixed_point_unit * DVec3::from(totals.position) * model.unit_volume()
            + (mapping.origin - model.domain.origin) * volume;
        Self { volume, speed2, pressure2, offset, max_speed2: totals.max_speed2.into() }
    }

    fn add(self, other: Self) -> Self {
        Self {
            volume: self.volume + other.volume,
            speed2: self.speed2 + other.speed2,
            pressure2: self.pressure2 + other.pressure2,
            offset: self.offset + other.offset,
            max_speed2: self.max_speed2.max(other.max_speed2),
        }
    }
}

pub(super) fn observables(
    system: &SphSystem,
    particles: &mut SphParticles,
    forces: &SphForces,
) -> Result<Observables, Halt> {
    let SphSystem { model, mapping, clock, budget, .. } = system;
    let box_pose = system.solids.box_pose;
    let pool = &system.pool;
    let mut chunks = Vec::new();
    let visit = |particles: &[FluidParticle]| {
        let each = particles.iter().map(|particle| FluidSums::of(model, particle));
        (each.fold(FluidSums::default(), FluidSums::add), gauges::sample(model, box_pose, particles))
    };
    let kick_fraction = clock.fluid_last_dt() / (clock.fluid_last_dt() + clock.dt);
    let regions = gauges::regions(model, box_pose, mapping.origin);
    let totals = forces.measure(
        particles,
        &system.params,
        kick_fraction as f32,
        &regions,
        &mut |columns, kicked_velocity| {
            chunks = by_chunk(pool, &Decoder::new(system), columns, kicked_velocity, visit);
        },
    )?;
    let sums = match totals {
        Some(totals) => FluidSums::from_totals(model, mapping, totals),
        None => chunks.iter().map(|chunk| chunk.0).fold(FluidSums::default(), FluidSums::add),
    };
    let sums = system.ranks.reduce(sums, FluidSums::add);
    let samples = system.ranks.concat(chunks.iter().flat_map(|chunk| &chunk.1).copied().collect());
    let density = model.fluid.density;
    let bulk_modulus = model.fluid.density * system.constants.sound_speed.powi(2);
    let values: [f64; COLUMNS.len()] = [
        budget.particles as f64,
        density * sums.speed2 / 2.0,
        0.0 - density * model.hydrostatic_gravity().dot(sums.offset),
        sums.pressure2 / (2.0 * bulk_modulus),
        budget.work,
        sums.volume,
        budget.inflow,
        budget.outflow,
        sums.max_speed2.sqrt(),
    ];
    let readings = total_readings(&particles.readings()?, system.ranks.count());
    let loads = match gauges::force::needs_loads(system) {
        true => forces.gauged_loads(particles, &system.params, system.objects())?,
        false => &[],
    };
    Ok(Observables {
        energies: Vec::new(),
        step: system.clock.step,
        time: system.clock.time,
        columns: COLUMNS.into_iter().zip(values.map(Some)).collect(),
        gauges: gauges::read(system, &samples, &readings, loads),
        pressure_tensor: None,
    })
}

pub(super) fn capture(
    system: &SphSystem,
    particles: &SphParticles,
    request: FrameRequest,
) -> Result<DeferredFrame, Halt> {
    let later = if request == FrameRequest::Now { None } else { particles.download_later()? };
    let mut chunks = Vec::new();
    if later.is_none() {
        chunks = visit_particles(system, particles, <[FluidParticle]>::to_vec)?;
    }
    let decoder = Decoder::new(system);
    let domain = system.model.domain.clone();
    let box_pose = system.solids.box_pose;
    let clock = system.clock;
    let density = system.model.fluid.density;
    let first_fluid_id = system.first_fluid_id();
    let (dyes, ranks) = (system.dyes.clone(), system.ranks.clone());
    let solids = system.solids.surfaces(&system.model);
    let fluid =
        FluidScales { spacing: system.model.fluid.spacing, weight: system.effective_gravity() * density };
    Ok(Box::new(move |pool| {
        if let Some(fetch) = later {
            let (columns, kicked) = fetch()?;
            let kicked_velocity = |index: usize| kicked.get(index).map(|&[x, y, z, _]| [x, y, z]);
            chunks = by_chunk(pool, &decoder, &columns, &kicked_velocity, <[FluidParticle]>::to_vec);
        }
        if !ranks.is_single() {
            let own: Vec<_> = chunks.into_iter().flatten().collect();
            chunks = vec![pool.install(|| {
                IdOrder::of_sparse(&ranks, own.iter().map(|particle| particle.id).collect()).sort(own)
            })];
        }
        let mut particles: Vec<_> = chunks.iter().flatten().map(|particle| (particle.id, particle)).collect();
        pool.install(|| particles.par_sort_unstable_by_key(|&(id, _)| id));
        let each = || particles.par_iter().with_min_len(CHUNK).map(|&(_, particle)| particle);
        let mass = |particle: &FluidParticle| particle.volume * density;
        let ids: Vec<_> = pool.install(|| each().map(|particle| particle.id - first_fluid_id).collect());
        Ok(pool.install(|| Frame {
            step: clock.step,
            time: clock.time,
            origin: box_pose.apply(domain.origin).into(),
            cell: Some([0, 1, 2].map(|axis| (box_pose.rotation * domain.cell.col(axis)).into())),
            periodic: [0, 1, 2].map(|axis| domain.is_periodic(axis)),
            has_walls: domain.has_walls(),
            species_names: vec!["fluid".into()],
            atomic_numbers: Vec::new(),
            is_metal: false,
            masses: Vec::new(),
            topology: Default::default(),
            labels: None,
            is_flat: domain.dimensions == 2,
            species: vec![0; particles.len()],
            positions: each().map(|particle| particle.point.into()).collect(),
            images: each().map(|particle| particle.image).collect(),
            velocities: each().map(|particle| particle.velocity.as_dvec3().into()).collect(),
            forces: each()
                .map(|particle| (particle.acceleration.as_dvec3() * mass(particle)).into())
                .collect(),
            fields: vec![
                ("pressure", each().map(|particle| particle.pressure.into()).collect()),
                ("dye", dyes.of(&ids)),
                ("mass", each().map(mass).collect()),
            ],
            frozen: Vec::new(),
            energies: Vec::new(),
            solids,
            fluid: Some(fluid),
            ids,
            pieces: None,
        }))
    }))
}
