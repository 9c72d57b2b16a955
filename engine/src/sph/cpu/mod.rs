//! The fluid on the CPU: rayon over strips, SIMD over the particles of a cluster.

mod passes;
mod sensors;
mod sweep;

use std::sync::Arc;
use std::time::Instant;

use glam::{IVec3, Vec3A};
use meniscus_kernels::layout::fluid::kind::{self, is_fluid, owner};
use meniscus_kernels::layout::fluid::{Findings, Fixtures, Flow, Object, Sensor};
use meniscus_kernels::layout::{Columns, GONE, Laps, Listing, Position, Torus};
use rayon::ThreadPool;
use rayon::prelude::*;

use self::passes::{Drift, Forces, Loads, Momentum, Move, Normals, SIGN, Shared, Tension, Walls};
use self::sweep::{Found, Record, Sweep, merge};
use super::objects::{Sides, Surroundings, nearest_image, velocity_at};
use super::stepper::{Look, Stepper};
use crate::neighbor::{Clusters, PerThread, Scattered};
use crate::solver::Halt;

/// Fewer particles are not worth another thread.
const GRAIN: usize = 4096;

pub(super) struct CpuStepper {
    pool: Arc<ThreadPool>,
    state: State,
    readings: Vec<[f32; 2]>,
}

struct State {
    common: Common,
    /// The particles as they are; as the fluid is to see them; and half a step on.
    plain: Vec<Record>,
    seen: Vec<Record>,
    midway: Vec<Record>,
    kicked: Vec<Vec3A>,
    moves: Vec<Move>,
    laps: Laps,
}

struct Common {
    neighbors: Clusters,
    fixtures: Arc<Fixtures>,
    found: PerThread<Found>,
}

impl CpuStepper {
    pub(super) fn new(
        pool: Arc<ThreadPool>,
        torus: Torus,
        fixtures: Arc<Fixtures>,
        columns: Columns,
    ) -> Self {
        let common = pool.install(|| Common {
            neighbors: Clusters::new(torus, columns),
            fixtures,
            found: PerThread::new(),
        });
        let [plain, seen, midway] = Default::default();
        Self {
            pool,
            readings: Vec::new(),
            state: State {
                common,
                plain,
                seen,
                midway,
                kicked: Vec::new(),
                moves: Vec::new(),
                laps: Laps::default(),
            },
        }
    }
}

impl Common {
    fn view<'a>(&'a self, flow: &'a Flow, objects: &'a [Object]) -> (Sweep<'a>, Shared<'a>) {
        let Clusters { torus, columns, .. } = &self.neighbors;
        let (obstacles, tools) = objects.split_at(flow.first_tool as usize);
        let around = Surroundings {
            obstacles,
            tools,
            distances: &self.fixtures.distances,
            period: flow.period.into(),
        };
        let (pressures, sides) = (self.pressures(), Sides::new(objects));
        let shared = Shared { torus, flow, columns, pressures, homes: &self.fixtures.homes, around, sides };
        (Sweep { clusters: &self.neighbors, found: &self.found }, shared)
    }

    fn pressures(&self) -> &[f32] {
        self.neighbors.columns.scalars.as_deref().expect("a fluid has pressures")
    }

    /// Writes the plain records of the fluid, and if asked, of the walls that it is near.
    fn stage(&self, records: &mut Vec<Record>, walls: bool) {
        let (Columns { positions, velocities, .. }, pressures) = (&self.neighbors.columns, self.pressures());
        records.resize(positions.len(), Record::default());
        let records = Scattered::new(records);
        self.neighbors.strips.par_iter().with_min_len(8).for_each(|strip| {
            let stage = |indices: &[u32]| {
                for index in indices.iter().map(|&index| index as usize) {
                    let Position { quanta, kind } = positions[index];
                    let rest = Vec3A::from(velocities[index].value).extend(f32::from_bits(kind));
                    let record = Record { spot: self.neighbors.spot(quanta), scalar: pressures[index], rest };
                    // SAFETY: a particle is idle or a member of one cluster, in one strip.
                    unsafe { records.part(index..index + 1)[0] = record };
                }
            };
            let wanted = strip.clusters.iter().filter(|cluster| walls || !cluster.is_passive);
            wanted.for_each(|cluster| stage(cluster.members()));
            stage(if walls { &strip.idle } else { &[] });
        });
    }
}

impl State {
    fn forces(&mut self, flow: &Flow, objects: &[Object]) -> Result<Findings, Halt> {
        let walls_have_changed = self.common.neighbors.stale || flow.flags & Object::MOVES != 0;
        if self.common.neighbors.stale {
            self.common.neighbors.rebuild()?;
        }
        let lap = &mut Instant::now();
        self.common.stage(&mut self.plain, walls_have_changed);
        self.laps.end("forces", lap);
        if flow.tension > 0.0 {
            self.pull_surface(flow, objects);
            self.laps.end("surface tension", lap);
        }
        let ((sweep, shared), nothing) = (self.common.view(flow, objects), &mut Vec::new());
        sweep.run(&Walls(&shared), &self.plain, (&mut self.seen, nothing));
        self.laps.end("walls", lap);
        let outputs = (&mut self.midway, &mut self.kicked);
        match Momentum::new(&shared) {
            momentum if flow.shifts() => sweep.run(&Forces::<true>(momentum), &self.seen, outputs),
            momentum => sweep.run(&Forces::<false>(momentum), &self.seen, outputs),
        }
        self.laps.end("forces", lap);
        if flow.flags & Object::LOADED != 0 {
            sweep.run(&Loads(Momentum::new(&shared)), &self.seen, (&mut Vec::new(), nothing));
            self.laps.end("loads", lap);
        }
        let mut findings = Findings::none();
        self.common.found.each().for_each(|found| merge(&mut findings, &std::mem::take(found).0));
        Ok(findings)
    }

    fn pull_surface(&mut self, flow: &Flow, objects: &[Object]) {
        let ((sweep, shared), nothing) = (self.common.view(flow, objects), &mut Vec::new());
        sweep.run(&Normals(&shared), &self.plain, (&mut self.seen, nothing));
        sweep.run(&Tension(&shared), &self.seen, (&mut self.kicked, nothing));
        let Columns { positions, velocities, .. } = &mut self.common.neighbors.columns;
        let particles = (&*positions, velocities, &mut self.plain, &self.kicked).into_par_iter();
        particles.with_min_len(GRAIN).filter(|particle| is_fluid(particle.0.kind)).for_each(
            |(_, velocity, record, &kick)| {
                let kicked = Vec3A::from(velocity.value) + kick;
                (velocity.value, record.rest) = (kicked.into(), kicked.extend(record.rest.w));
            },
        );
    }

    fn drift(&mut self, flow: &Flow, objects: &[Object]) {
        let ((sweep, shared), neighbors) = (self.common.view(flow, objects), &self.common.neighbors);
        let is_carried = |kind: u32| {
            !is_fluid(kind) && kind != GONE && objects[owner(kind)].flags & flow.flags & Object::MOVES != 0
        };
        self.moves.resize(self.midway.len(), Move::default());
        if flow.flags & Object::MOVES != 0 {
            let all = (&shared.columns.positions, &mut self.midway, &mut self.moves).into_par_iter();
            let carried = all.enumerate().with_min_len(GRAIN).filter(|(_, wall)| is_carried(wall.0.kind));
            carried.for_each(|(index, (position, midway, next))| {
                let ((object, arm), spot) = (shared.mount(index), neighbors.spot(position.quanta));
                let velocity =
                    velocity_at(object, arm - Vec3A::from(object.spin).cross(arm) * (flow.dt / 2.0));
                *midway = shared.midway(index, spot, velocity, position.kind & kind::VOLUME | SIGN);
                let by = Vec3A::from(object.center) + arm - shared.place(index, spot);
                let by = nearest_image(by, flow.period.into()).into();
                *next = Move { by, kind: position.kind, ..Move::default() };
            });
        }
        let pass = Drift { shared: &shared, kicked: &self.kicked };
        sweep.run(&pass, &self.midway, (&mut self.moves, &mut Vec::new()));

        let Clusters { torus, columns, anchors, stale, .. } = &mut self.common.neighbors;
        let diagonal = |rows: [[f32; 3]; 3]| Vec3A::new(rows[0][0], rows[1][1], rows[2][2]);
        let scales = [diagonal(torus.to_quanta), diagonal(torus.to_length)];
        let pressures = columns.scalars.as_mut().expect("a fluid has pressures");
        let chunks = (
            columns.positions.par_chunks_mut(GRAIN),
            columns.velocities.par_chunks_mut(GRAIN),
            pressures.par_chunks_mut(GRAIN),
            anchors.par_chunks(GRAIN),
            self.moves.par_chunks(GRAIN),
        );
        let spreads = chunks.into_par_iter().map(|(positions, velocities, pressures, anchors, moves)| {
            let mut spread = Spread::default();
            for (k, position) in positions.iter_mut().enumerate() {
                if is_fluid(position.kind) || (flow.flags & Object::MOVES != 0 && is_carried(position.kind)) {
                    let (next, by) = (moves[k], Vec3A::from(moves[k].by));
                    (position.kind, velocities[k].value, pressures[k]) =
                        (next.kind, next.velocity, next.pressure);
                    if next.kind != GONE {
                        // The lists must still hold half a step on.
                        let gone = displace(scales, position, anchors[k], by);
                        spread =
                            spread.with(Spread::of(gone)).with(Spread::of(gone + by * (0.5 / flow.radius)));
                    }
                }
            }
            spread
        });
        *stale = spreads.reduce(Spread::default, Spread::with).diameter2() > 4.0 * flow.half_skin2;
    }
}

/// Bounds on the displacements since the lists were built, and on none at all.
#[derive(Clone, Copy, Default)]
struct Spread {
    low: Vec3A,
    high: Vec3A,
    longest2: f32,
}

impl Spread {
    #[inline(always)]
    fn of(gone: Vec3A) -> Self {
        Self { low: gone, high: gone, longest2: gone.length_squared() }
    }

    #[inline(always)]
    fn with(self, other: Self) -> Self {
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        Self { low, high, longest2: self.longest2.max(other.longest2) }
    }

    /// No two particles have closed in by more than the root of this. Where the flow runs one way, the box is the tighter bound.
    fn diameter2(self) -> f32 {
        (self.high - self.low).length_squared().min(4.0 * self.longest2)
    }
}

/// Moves a particle, and returns its offset from its anchor in kernel radii.
#[inline(always)]
fn displace(
    [to_quanta, to_length]: [Vec3A; 2],
    position: &mut Position,
    anchor: [u32; 3],
    by: Vec3A,
) -> Vec3A {
    let signed = |quanta: [u32; 3]| IVec3::from_array(quanta.map(|quanta| quanta as i32));
    let moved = signed(position.quanta).wrapping_add((by * to_quanta).round().as_ivec3());
    position.quanta = moved.to_array().map(|quanta| quanta as u32);
    moved.wrapping_sub(signed(anchor)).as_vec3a() * to_length
}

impl Stepper for CpuStepper {
    fn forces(&mut self, flow: &Flow, objects: &[Object]) -> Result<Findings, Halt> {
        self.pool.install(|| self.state.forces(flow, objects))
    }

    fn sense(&mut self, sensors: &[Sensor]) -> Result<(), Halt> {
        let common = &self.state.common;
        self.readings.resize(sensors.len(), [0.0; 2]);
        let each = (sensors, &mut self.readings).into_par_iter().with_min_len(8);
        let sense =
            |(sensor, reading)| sensors::sense(&common.neighbors, common.pressures(), sensor, reading);
        self.pool.install(|| each.for_each(sense));
        Ok(())
    }

    fn readings(&self) -> Result<Vec<[f32; 2]>, Halt> {
        Ok(self.readings.clone())
    }

    fn set_readings(&mut self, readings: &[[f32; 2]]) -> Result<(), Halt> {
        self.readings = readings.into();
        Ok(())
    }

    fn listing(&self) -> Result<Listing, Halt> {
        Ok(Listing { anchors: self.state.common.neighbors.anchors.clone(), ..Listing::default() })
    }

    fn relist(
        &mut self,
        _: &Flow,
        _: &[Object],
        listing: &Listing,
        positions: &[Position],
    ) -> Result<(), Halt> {
        let State { common, plain, .. } = &mut self.state;
        self.pool.install(|| {
            common.neighbors.rebuild()?;
            common.neighbors.columns.positions.copy_from_slice(positions);
            // A card lets particles move farther from their anchors.
            common.neighbors.stale = !listing.spreads.is_empty();
            common.stage(plain, true);
            Ok(())
        })
    }

    fn drift(&mut self, flow: &Flow, objects: &[Object]) -> Result<(), Halt> {
        let lap = &mut Instant::now();
        self.pool.install(|| self.state.drift(flow, objects));
        self.state.laps.end("continuity", lap);
        Ok(())
    }

    fn add(&mut self, columns: &Columns) -> Result<(), Halt> {
        self.state.common.neighbors.append(columns);
        Ok(())
    }

    fn inspect(&self, look: Look) -> Result<(), Halt> {
        look(&self.state.common.neighbors.columns, &|index| {
            self.state.kicked.get(index).map(|&kicked| kicked.into())
        });
        Ok(())
    }

    fn take_laps(&mut self) -> Laps {
        let mut laps = std::mem::take(&mut self.state.common.neighbors.laps);
        laps.0.append(&mut self.state.laps.0);
        laps
    }

    fn rebuilds(&self) -> u64 {
        self.state.common.neighbors.rebuilds
    }

    fn peak_device_bytes(&self) -> u64 {
        0
    }
}
