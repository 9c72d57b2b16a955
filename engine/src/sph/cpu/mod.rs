//! The CPU back end of the SPH solver: threads work on strips of the cell grid, and SIMD lanes on the
//! particles of a cluster. `pair_loop.rs` walks the neighbor lists, and `passes/` has the physics.

mod displacement;
mod pair_loop;
mod passes;
mod pressure_gauges;
mod subdomain;

use std::sync::Arc;
use std::time::Instant;

use glam::{Vec3A, Vec4};
use meniscus_kernels::layout::fluid::kind::{self, is_fluid, surface};
use meniscus_kernels::layout::fluid::{
    FixedLoad, PressureGauge, SIDES, SphObject, SphObjects, SphParams, SphReductions, StaticGeometry,
};
use meniscus_kernels::layout::{
    CellGrid, GHOST, ParticleColumns, Position, Pressure, REMOVED, SavedLists, Timings,
};
use rayon::ThreadPool;
use rayon::prelude::*;

use self::displacement::{DisplacementBounds, displace};
use self::pair_loop::{PairLoop, ParticleRecord, ThreadReductions};
use self::passes::boundary_values::BoundaryValues;
use self::passes::continuity::{Continuity, ParticleUpdate};
use self::passes::inputs::{NARROW, PassInputs, SIGN};
use self::passes::loads::SolidLoads;
use self::passes::momentum::{MomentumPass, MomentumTerms};
use self::passes::surface_tension::{SurfaceNormals, SurfaceTension};
use super::backend::{ParticleVisitor, SphBackend};
use super::boundaries::objects::{ObjectSet, SidePlanes, minimum_image, velocity_at};
use crate::api::solver::Halt;
use crate::neighbor::{CpuGhosts, DisjointSlice, GhostExchange, PerThread, SphNeighborList};

/// The fewest particles worth giving to another thread.
const GRAIN: usize = 4096;

pub(super) struct CpuSph {
    pool: Arc<ThreadPool>,
    state: CpuSphState,
    readings: Vec<[f32; 2]>,
    ghosts: CpuGhosts,
    /// Those of the exchange of ghosts.
    ghost_timings: Timings,
}

struct CpuSphState {
    resources: PassResources,
    /// Records of the particles as they are stored.
    current: Vec<ParticleRecord>,
    /// Records with the boundary values extrapolated from the fluid. Surface tension uses them for its
    /// normals.
    extrapolated: Vec<ParticleRecord>,
    /// Records at the middle of the drift, for the continuity pass.
    midway: Vec<ParticleRecord>,
    /// Each is followed by the particle's kernel sum.
    kicked_velocity: Vec<Vec4>,
    surface_gradients: Vec<Vec3A>,
    updates: Vec<ParticleUpdate>,
    loads: Vec<FixedLoad>,
    /// Whether the records of boundary particles must be written again.
    boundary_has_changed: bool,
    /// Of the last drift.
    displacements: DisplacementBounds,
    timings: Timings,
}

struct PassResources {
    neighbors: SphNeighborList,
    static_geometry: Arc<StaticGeometry>,
    thread_reductions: PerThread<ThreadReductions>,
}

impl CpuSph {
    pub(super) fn new(
        pool: Arc<ThreadPool>,
        cell_grid: CellGrid,
        static_geometry: Arc<StaticGeometry>,
        columns: ParticleColumns,
    ) -> Self {
        let resources = pool.install(|| PassResources {
            neighbors: SphNeighborList::new(cell_grid, columns),
            static_geometry,
            thread_reductions: PerThread::new(),
        });

        Self {
            pool,
            readings: Vec::new(),
            ghosts: CpuGhosts::default(),
            ghost_timings: Timings::default(),
            state: CpuSphState {
                resources,
                current: Vec::new(),
                extrapolated: Vec::new(),
                midway: Vec::new(),
                kicked_velocity: Vec::new(),
                surface_gradients: Vec::new(),
                updates: Vec::new(),
                loads: Vec::new(),
                boundary_has_changed: true,
                displacements: DisplacementBounds::default(),
                timings: Timings::default(),
            },
        }
    }
}

impl PassResources {
    fn view<'a>(&'a self, params: &'a SphParams, objects: SphObjects<'a>) -> (PairLoop<'a>, PassInputs<'a>) {
        let SphNeighborList { cell_grid, columns, .. } = &self.neighbors;
        let (obstacles, tools) = objects.all.split_at(params.first_tool as usize);
        let sides = SidePlanes::new(objects.all);
        let objects = ObjectSet {
            obstacles,
            tools,
            distances: &self.static_geometry.distances,
            period: params.period.into(),
            dt: params.dt,
            grid: &params.object_grid,
            lists: objects.lists,
        };
        let pressures = self.pressures();
        let inputs = PassInputs {
            cell_grid,
            params,
            columns,
            pressures,
            boundary_sites: &self.static_geometry.boundary_sites,
            junctions: &self.static_geometry.junctions,
            contact_angles: &self.static_geometry.contact_angles,
            objects,
            sides,
        };
        (PairLoop { neighbors: &self.neighbors, thread_reductions: &self.thread_reductions }, inputs)
    }

    fn pressures(&self) -> &[Pressure] {
        self.neighbors.columns.pressures.as_deref().expect("a fluid has pressures")
    }

    /// Writes a record for each fluid particle, and `with_boundary` for each boundary particle near the
    /// fluid.
    fn write_records(&self, records: &mut Vec<ParticleRecord>, with_boundary: bool) {
        let ParticleColumns { positions, velocities, .. } = &self.neighbors.columns;
        let pressures = self.pressures();
        records.resize(positions.len(), ParticleRecord::default());
        let records = DisjointSlice::new(records);
        self.neighbors.strips.par_iter().with_min_len(8).for_each(|strip| {
            let write = |indices: &[u32]| {
                for index in indices.iter().map(|&index| index as usize) {
                    let Position { fixed, kind } = positions[index];
                    let payload =
                        Vec3A::from(velocities[index].value).extend(f32::from_bits(kind::as_neighbor(kind)));
                    let record = ParticleRecord {
                        position: self.neighbors.scaled_position(fixed),
                        scalar: pressures[index].value,
                        payload,
                    };
                    // SAFETY: a particle is unclustered or a member of one cluster, in one strip.
                    unsafe { records.part(index..index + 1)[0] = record };
                }
            };
            let wanted = strip.clusters.iter().filter(|cluster| with_boundary || !cluster.is_passive);
            wanted.for_each(|cluster| write(cluster.members()));
            write(if with_boundary { &strip.unclustered } else { &[] });
        });
    }
}

/// Books the time `since` the last phase, without that of the exchange of ghosts.
fn end_phase(
    timings: &mut Timings,
    phase: &'static str,
    since: &mut Instant,
    exchange: &mut Option<GhostExchange>,
) {
    *since += exchange.as_mut().map(|exchange| std::mem::take(&mut exchange.elapsed)).unwrap_or_default();
    timings.end_phase(phase, since);
}

impl CpuSphState {
    /// The lists must be current.
    fn forces(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
        exchange: &mut Option<GhostExchange>,
    ) -> SphReductions {
        let with_boundary =
            std::mem::take(&mut self.boundary_has_changed) || params.object_flags & SphObject::MOVES != 0;
        let since = &mut Instant::now();
        self.resources.write_records(&mut self.current, with_boundary);
        self.timings.end_phase("forces", since);
        if params.surface_tension > 0.0 {
            self.apply_surface_tension(params, objects, exchange);
            end_phase(&mut self.timings, "surface tension", since, exchange);
        }
        let (pair_loop, inputs) = self.resources.view(params, objects);
        pair_loop.run(
            &BoundaryValues(&inputs),
            exchange,
            &mut self.current,
            &mut self.extrapolated,
            &mut Vec::new(),
        );
        end_phase(&mut self.timings, "walls", since, exchange);
        let terms = MomentumTerms::new(&inputs);
        let (records, midway, kicked) = (&mut self.extrapolated, &mut self.midway, &mut self.kicked_velocity);
        match (params.needs_all_terms(), params.has_thin_solids == 1) {
            (true, _) => pair_loop.run(&MomentumPass::<true, true>(terms), exchange, records, midway, kicked),
            (false, true) => {
                pair_loop.run(&MomentumPass::<false, true>(terms), exchange, records, midway, kicked)
            }
            (false, false) => {
                pair_loop.run(&MomentumPass::<false, false>(terms), exchange, records, midway, kicked)
            }
        }
        end_phase(&mut self.timings, "forces", since, exchange);
        self.loads.clear();
        if params.object_flags & SphObject::COUPLED != 0 {
            self.sum_loads(params, objects);
        }
        self.take_reductions()
    }

    fn sum_loads(&mut self, params: &SphParams, objects: SphObjects) {
        let since = &mut Instant::now();
        let (pair_loop, inputs) = self.resources.view(params, objects);
        let pass = SolidLoads(MomentumTerms::new(&inputs));
        pair_loop.run(&pass, &mut None, &mut self.extrapolated, &mut Vec::new(), &mut Vec::new());
        self.loads.clear();
        self.loads.resize(params.first_tool as usize, bytemuck::Zeroable::zeroed());
        for part in self.resources.thread_reductions.each() {
            self.loads.iter_mut().zip(part.loads.drain(..)).for_each(|(sum, part)| sum.add(&part));
        }
        self.timings.end_phase("loads", since);
    }

    fn take_reductions(&mut self) -> SphReductions {
        let mut reductions = SphReductions::none();
        for part in self.resources.thread_reductions.each() {
            reductions.merge(&std::mem::replace(&mut part.step, SphReductions::none()));
        }
        reductions
    }

    fn apply_surface_tension(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
        exchange: &mut Option<GhostExchange>,
    ) {
        let (pair_loop, inputs) = self.resources.view(params, objects);
        pair_loop.run(
            &SurfaceNormals(&inputs),
            exchange,
            &mut self.current,
            &mut self.extrapolated,
            &mut self.surface_gradients,
        );
        pair_loop.run(
            &SurfaceTension { inputs: &inputs, gradients: &self.surface_gradients },
            exchange,
            &mut self.extrapolated,
            &mut self.kicked_velocity,
            &mut Vec::new(),
        );
        let ParticleColumns { positions, velocities, .. } = &mut self.resources.neighbors.columns;
        let particles = (&*positions, velocities, &mut self.current, &self.kicked_velocity).into_par_iter();
        particles.with_min_len(GRAIN).filter(|particle| is_fluid(particle.0.kind)).for_each(
            |(_, velocity, record, &kick)| {
                let kicked_velocity = Vec3A::from(velocity.value) + Vec3A::from_vec4(kick);
                (velocity.value, record.payload) =
                    (kicked_velocity.into(), kicked_velocity.extend(record.payload.w));
            },
        );
    }

    fn drift(&mut self, params: &SphParams, objects: SphObjects, exchange: &mut Option<GhostExchange>) {
        let since = &mut Instant::now();
        let ghost_bit = if exchange.is_some() { GHOST } else { 0 };
        let (pair_loop, inputs) = self.resources.view(params, objects);
        let neighbors = &self.resources.neighbors;
        let sites = &self.resources.static_geometry.boundary_sites;
        let is_moving_boundary = |kind: u32, id: u32| {
            let owner =
                || if surface(kind) < SIDES { surface(kind) } else { sites[id as usize].owner as usize };
            !is_fluid(kind)
                && kind != REMOVED
                && id & ghost_bit == 0
                && objects.all[owner()].flags & SphObject::MOVES != 0
        };
        self.updates.resize(self.midway.len(), ParticleUpdate::default());
        if params.object_flags & SphObject::MOVES != 0 {
            let all = (&inputs.columns.positions, &mut self.midway, &mut self.updates).into_par_iter();
            let moving = all.enumerate().with_min_len(GRAIN).filter(|(index, particle)| {
                is_moving_boundary(particle.0.kind, inputs.columns.velocities[*index].id)
            });
            moving.for_each(|(index, (position, midway, next))| {
                let (object, arm) = inputs.owner_and_arm(index);
                let scaled = neighbors.scaled_position(position.fixed);
                let velocity = velocity_at(
                    object,
                    arm - Vec3A::from(object.angular_velocity).cross(arm) * (params.dt / 2.0),
                );
                let word = position.kind & kind::VOLUME | midway.payload.w.to_bits() & NARROW | SIGN;
                *midway = inputs.midpoint_record(index, scaled, velocity, word);
                let displacement = Vec3A::from(object.center) + arm - inputs.world_position(index, scaled);
                let displacement = minimum_image(displacement, params.period.into()).into();
                *next = ParticleUpdate { displacement, kind: position.kind, ..ParticleUpdate::default() };
            });
        }
        let pass = Continuity::new(&inputs, &self.kicked_velocity);
        pair_loop.run(&pass, exchange, &mut self.midway, &mut self.updates, &mut Vec::new());

        let SphNeighborList { cell_grid, columns, reference_positions, stale, .. } =
            &mut self.resources.neighbors;
        let diagonal = |rows: [[f32; 3]; 3]| Vec3A::new(rows[0][0], rows[1][1], rows[2][2]);
        let to_fixed = diagonal(cell_grid.to_fixed);
        let to_length = diagonal(cell_grid.to_length);
        let pressures = columns.pressures.as_mut().expect("a fluid has pressures");
        let chunks = (
            columns.positions.par_chunks_mut(GRAIN),
            columns.velocities.par_chunks_mut(GRAIN),
            pressures.par_chunks_mut(GRAIN),
            reference_positions.par_chunks(GRAIN),
            self.updates.par_chunks(GRAIN),
        );
        let bounds =
            chunks.into_par_iter().map(|(positions, velocities, pressures, reference_positions, updates)| {
                let mut bounds = DisplacementBounds::default();
                for (k, position) in positions.iter_mut().enumerate() {
                    if (is_fluid(position.kind) && velocities[k].id & ghost_bit == 0)
                        || (params.object_flags & SphObject::MOVES != 0
                            && is_moving_boundary(position.kind, velocities[k].id))
                    {
                        let next = updates[k];
                        let step = Vec3A::from(updates[k].displacement);
                        (position.kind, velocities[k].value, pressures[k]) =
                            (next.kind, next.velocity, next.pressure);
                        if next.kind != REMOVED {
                            // The lists must also be valid at the middle of the next drift.
                            let displacement =
                                displace(to_fixed, to_length, position, reference_positions[k], step);
                            bounds = bounds.union(DisplacementBounds::of(displacement)).union(
                                DisplacementBounds::of(displacement + step * (0.5 / params.support_radius)),
                            );
                        }
                    }
                }
                bounds
            });
        self.displacements = bounds.reduce(DisplacementBounds::default, DisplacementBounds::union);
        *stale = self.displacements.exceed(params.half_skin2);
        end_phase(&mut self.timings, "continuity", since, exchange);
    }
}

impl SphBackend for CpuSph {
    fn forces(&mut self, params: &SphParams, objects: SphObjects) -> Result<SphReductions, Halt> {
        self.pool.install(|| {
            if self.state.resources.neighbors.stale {
                self.state.boundary_has_changed = true;
                self.state.resources.neighbors.rebuild()?;
            }
            Ok(self.state.forces(params, objects, &mut None))
        })
    }

    fn sum_loads(&mut self, params: &SphParams, objects: SphObjects) -> Result<(), Halt> {
        self.pool.install(|| self.state.sum_loads(params, objects));
        Ok(())
    }

    fn loads(&self) -> &[FixedLoad] {
        &self.state.loads
    }

    fn sample_pressure(&mut self, gauges: &[PressureGauge]) -> Result<(), Halt> {
        let resources = &self.state.resources;
        self.readings.resize(gauges.len(), [0.0; 2]);
        let each = (gauges, &mut self.readings).into_par_iter().with_min_len(8);
        let sample = |(gauge, reading)| {
            pressure_gauges::sample_pressure(&resources.neighbors, resources.pressures(), gauge, reading)
        };
        self.pool.install(|| each.for_each(sample));
        Ok(())
    }

    fn readings(&self) -> Result<Vec<[f32; 2]>, Halt> {
        Ok(self.readings.clone())
    }

    fn set_readings(&mut self, readings: &[[f32; 2]]) -> Result<(), Halt> {
        self.readings = readings.into();
        Ok(())
    }

    fn saved_lists(&self) -> Result<SavedLists, Halt> {
        Ok(SavedLists {
            reference_positions: self.state.resources.neighbors.reference_positions.clone(),
            ..SavedLists::default()
        })
    }

    fn restore_lists(
        &mut self,
        _: &SphParams,
        _: SphObjects,
        lists: &SavedLists,
        positions: &[Position],
    ) -> Result<(), Halt> {
        let resources = &mut self.state.resources;
        self.pool.install(|| {
            resources.neighbors.rebuild()?;
            resources.neighbors.columns.positions.copy_from_slice(positions);
            // A state saved on a GPU may have particles farther from their reference positions than the CPU
            // allows.
            resources.neighbors.stale = !lists.displacement_bounds.is_empty();

            Ok(())
        })
    }

    fn drift(&mut self, params: &SphParams, objects: SphObjects) -> Result<(), Halt> {
        self.pool.install(|| self.state.drift(params, objects, &mut None));
        Ok(())
    }

    fn add_particles(&mut self, columns: &ParticleColumns) -> Result<(), Halt> {
        self.state.resources.neighbors.append(columns);
        Ok(())
    }

    fn inspect(&self, visit: ParticleVisitor) -> Result<(), Halt> {
        visit(&self.state.resources.neighbors.columns, &|index| {
            self.state.kicked_velocity.get(index).map(|kicked_velocity| kicked_velocity.truncate().into())
        });
        Ok(())
    }

    fn take_timings(&mut self) -> Timings {
        let mut timings = std::mem::take(&mut self.state.resources.neighbors.timings);
        timings.take_from(&mut self.state.timings);
        timings.take_from(&mut self.ghost_timings);
        timings
    }

    fn rebuilds(&self) -> u64 {
        self.state.resources.neighbors.rebuilds
    }

    fn peak_device_bytes(&self) -> u64 {
        0
    }
}
