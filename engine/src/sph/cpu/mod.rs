//! The fluid on the CPU: rayon over tiles, SIMD over each particle's neighbors.

mod passes;
mod sweep;

use std::sync::{Arc, Mutex, PoisonError};

use glam::{IVec3, Mat3A, Vec3A, Vec4};
use meniscus_kernels::layout::fluid::kind::{is_fluid, owner};
use meniscus_kernels::layout::fluid::{Findings, Fixtures, Flow, Object};
use meniscus_kernels::layout::{Columns, GONE, Position, Torus};
use rayon::ThreadPool;
use rayon::prelude::*;

use self::passes::{Drift, Forces, Kicked, Loads, Momentum, Move, Normals, Shared, Tension, Walls};
use self::sweep::{Halo, Sweep};
use super::objects::{Surroundings, nearest_image, velocity_at};
use super::stepper::{Look, Stepper};
use crate::neighbor::{Neighbors, PerThread};
use crate::solver::Halt;
use crate::space::Crowding;

/// Fewer particles are not worth another thread.
const GRAIN: usize = 4096;

pub(super) struct CpuStepper {
    pool: Arc<ThreadPool>,
    state: State,
}

struct State {
    common: Common,
    /// What the passes give: see each.
    before: Vec<Vec4>,
    kicked: Vec<Kicked>,
    falls: Vec<Vec4>,
    moves: Vec<Move>,
}

struct Common {
    neighbors: Neighbors,
    fixtures: Fixtures,
    halos: PerThread<Halo>,
    findings: Mutex<Findings>,
}

impl CpuStepper {
    pub(super) fn new(
        pool: Arc<ThreadPool>,
        torus: Torus,
        crowding: Crowding,
        fixtures: Fixtures,
        columns: Columns,
    ) -> Self {
        let shape =
            crowding.tile_shape(torus.dimensions, (columns.positions.len() / 16).clamp(128, 768) as u32);
        let common = pool.install(|| Common {
            neighbors: Neighbors::new(torus, shape, columns),
            fixtures,
            halos: PerThread::new(),
            findings: Mutex::new(Findings::none()),
        });
        Self {
            pool,
            state: State {
                common,
                before: Vec::new(),
                kicked: Vec::new(),
                falls: Vec::new(),
                moves: Vec::new(),
            },
        }
    }
}

impl Common {
    fn view<'a>(&'a self, flow: &'a Flow, objects: &'a [Object]) -> (Sweep<'a>, Shared<'a>) {
        let Neighbors { torus, columns, tiles, .. } = &self.neighbors;
        let (obstacles, tools) = objects.split_at(flow.first_tool as usize);
        let around = Surroundings {
            obstacles,
            tools,
            distances: &self.fixtures.distances,
            period: flow.period.into(),
        };
        let pressures = columns.scalars.as_deref().expect("a fluid has pressures");
        let sweep = Sweep {
            torus,
            tiles,
            positions: &columns.positions,
            halos: &self.halos,
            findings: &self.findings,
        };
        (sweep, Shared { torus, flow, columns, pressures, homes: &self.fixtures.homes, around })
    }
}

impl State {
    fn forces(&mut self, flow: &Flow, objects: &[Object]) -> Result<Findings, Halt> {
        self.common.neighbors.refresh()?;
        if flow.tension > 0.0 {
            let (sweep, shared) = self.common.view(flow, objects);
            sweep.run(&Normals(&shared), &mut self.falls);
            sweep.run(&Tension(&shared, &self.falls), &mut self.before);
            (&mut self.common.neighbors.columns.velocities, &self.before)
                .into_par_iter()
                .with_min_len(GRAIN)
                .for_each(|(velocity, &kick)| {
                    velocity.value = (Vec3A::from(velocity.value) + Vec3A::from_vec4(kick)).into();
                });
        }
        let (sweep, shared) = self.common.view(flow, objects);
        sweep.run(&Walls(&shared), &mut self.before);
        match Momentum::new(&shared, &self.before) {
            momentum if flow.shifts() => sweep.run(&Forces::<true>(momentum), &mut self.kicked),
            momentum => sweep.run(&Forces::<false>(momentum), &mut self.kicked),
        }
        if flow.flags & Object::LOADED != 0 {
            sweep.run(&Loads(Momentum::new(&shared, &self.before)), &mut Vec::new());
        }
        Ok(std::mem::replace(
            self.common.findings.get_mut().unwrap_or_else(PoisonError::into_inner),
            Findings::none(),
        ))
    }

    fn drift(&mut self, flow: &Flow, objects: &[Object]) {
        let (sweep, shared) = self.common.view(flow, objects);
        let is_carried = |kind: u32| {
            !is_fluid(kind) && kind != GONE && objects[owner(kind)].flags & flow.flags & Object::MOVES != 0
        };
        let carried = || shared.columns.positions.par_iter().enumerate().with_min_len(GRAIN);
        if flow.flags & Object::MOVES != 0 {
            carried().zip(&mut self.kicked).filter(|((_, position), _)| is_carried(position.kind)).for_each(
                |((index, _), kicked)| {
                    let (object, arm) = shared.mount(index);
                    kicked.transport =
                        velocity_at(object, arm - Vec3A::from(object.spin).cross(arm) * (flow.dt / 2.0))
                            .extend(kicked.transport.w);
                },
            );
        }
        sweep.run(&Drift::new(&shared, &self.kicked), &mut self.moves);
        if flow.flags & Object::MOVES != 0 {
            carried().zip(&mut self.moves).filter(|((_, position), _)| is_carried(position.kind)).for_each(
                |((index, _), next)| {
                    let (object, arm) = shared.mount(index);
                    next.by = nearest_image(
                        Vec3A::from(object.center) + arm - shared.place(index),
                        flow.period.into(),
                    )
                    .into();
                },
            );
        }

        let Neighbors { torus, columns, anchors, stale, .. } = &mut self.common.neighbors;
        let pressures = columns.scalars.as_mut().expect("a fluid has pressures");
        let particles = (&mut columns.positions, &mut columns.velocities, pressures, &*anchors, &self.moves)
            .into_par_iter();
        let moving = particles
            .with_min_len(GRAIN)
            .filter(|particle| is_fluid(particle.0.kind) || is_carried(particle.0.kind));
        let moved_far = moving.map(|(position, velocity, pressure, &anchor, next)| {
            (position.kind, velocity.value, *pressure) = (next.kind, next.velocity, next.pressure);
            next.kind != GONE && displace(torus, flow, position, anchor, next.by.into())
        });
        *stale = moved_far.reduce(|| false, |a, b| a | b);
    }
}

/// Moves a particle, and says whether it is too far from its anchor for the lists, now or half a step on.
fn displace(torus: &Torus, flow: &Flow, position: &mut Position, anchor: [u32; 3], by: Vec3A) -> bool {
    let signed = |quanta: [u32; 3]| IVec3::from_array(quanta.map(|quanta| quanta as i32));
    let moved = signed(position.quanta)
        .wrapping_add((Mat3A::from_cols_array_2d(&torus.to_quanta) * by).round().as_ivec3());
    position.quanta = moved.to_array().map(|quanta| quanta as u32);
    let gone = Mat3A::from_cols_array_2d(&torus.to_length) * moved.wrapping_sub(signed(anchor)).as_vec3a();
    gone.length_squared().max((gone + by * (0.5 / flow.radius)).length_squared()) > flow.half_skin2
}

impl Stepper for CpuStepper {
    fn forces(&mut self, flow: &Flow, objects: &[Object]) -> Result<Findings, Halt> {
        self.pool.install(|| self.state.forces(flow, objects))
    }

    fn drift(&mut self, flow: &Flow, objects: &[Object]) -> Result<(), Halt> {
        self.pool.install(|| self.state.drift(flow, objects));
        Ok(())
    }

    fn add(&mut self, columns: &Columns) -> Result<(), Halt> {
        self.state.common.neighbors.append(columns);
        Ok(())
    }

    fn inspect(&self, look: Look) -> Result<(), Halt> {
        look(&self.state.common.neighbors.columns, &|index| {
            self.state.kicked.get(index).map(|kicked| kicked.velocity.into())
        });
        Ok(())
    }

    fn rebuilds(&self) -> u64 {
        self.state.common.neighbors.rebuilds
    }

    fn peak_device_bytes(&self) -> u64 {
        0
    }
}
