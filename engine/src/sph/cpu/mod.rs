//! The CPU back end of the SPH solver: threads work on strips of the cell grid, and SIMD lanes on the
//! particles of a cluster. `pair_loop.rs` walks the neighbor lists, and `passes/` has the physics.

mod pair_loop;
mod passes;
mod pressure_gauges;

use std::sync::Arc;
use std::time::Instant;

use glam::{IVec3, Vec3A};
use meniscus_kernels::layout::fluid::kind::{self, is_fluid, owner};
use meniscus_kernels::layout::fluid::{PressureGauge, SphObject, SphParams, SphReductions, StaticGeometry};
use meniscus_kernels::layout::{CellGrid, ParticleColumns, Position, REMOVED, SavedLists, Timings};
use rayon::ThreadPool;
use rayon::prelude::*;

use self::passes::{
    BoundaryValues, Continuity, MomentumPass, MomentumTerms, ParticleUpdate, PassInputs, SIGN, SolidLoads,
    SurfaceNormals, SurfaceTension,
};
use super::backend::{ParticleVisitor, SphBackend};
use super::boundaries::objects::{ObjectSet, SidePlanes, nearest_image, velocity_at};
use crate::api::solver::Halt;
use crate::neighbor::{DisjointSlice, PerThread, SphNeighborList};
use pair_loop::{PairLoop, ParticleRecord, ThreadReductions, merge};

/// The fewest particles worth giving to another thread.
const GRAIN: usize = 4096;

pub(super) struct CpuSph {
    pool: Arc<ThreadPool>,
    state: CpuSphState,
    readings: Vec<[f32; 2]>,
}

struct CpuSphState {
    resources: PassResources,
    /// Records of the particles as they are stored.
    current: Vec<ParticleRecord>,
    /// Records with the boundary values extrapolated from the fluid. Surface tension uses them for its normals.
    extrapolated: Vec<ParticleRecord>,
    /// Records at the middle of the drift, for the continuity pass.
    midway: Vec<ParticleRecord>,
    kicked_velocity: Vec<Vec3A>,
    updates: Vec<ParticleUpdate>,
    laps: Timings,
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
        let [plain, seen, midway] = Default::default();
        Self {
            pool,
            readings: Vec::new(),
            state: CpuSphState {
                resources,
                current: plain,
                extrapolated: seen,
                midway,
                kicked_velocity: Vec::new(),
                updates: Vec::new(),
                laps: Timings::default(),
            },
        }
    }
}

impl PassResources {
    fn view<'a>(&'a self, params: &'a SphParams, objects: &'a [SphObject]) -> (PairLoop<'a>, PassInputs<'a>) {
        let SphNeighborList { cell_grid, columns, .. } = &self.neighbors;
        let (obstacles, tools) = objects.split_at(params.first_tool as usize);
        let objects_near = ObjectSet {
            obstacles,
            tools,
            distances: &self.static_geometry.distances,
            period: params.period.into(),
        };
        let (pressures, sides) = (self.pressures(), SidePlanes::new(objects));
        let inputs = PassInputs {
            cell_grid,
            params,
            columns,
            pressures,
            boundary_sites: &self.static_geometry.boundary_sites,
            objects_near,
            sides,
        };
        (PairLoop { clusters: &self.neighbors, thread_reductions: &self.thread_reductions }, inputs)
    }

    fn pressures(&self) -> &[f32] {
        self.neighbors.columns.pressures.as_deref().expect("a fluid has pressures")
    }

    /// Writes a record for each fluid particle, and `with_boundary` for each boundary particle near the fluid.
    fn write_records(&self, records: &mut Vec<ParticleRecord>, with_boundary: bool) {
        let (ParticleColumns { positions, velocities, .. }, pressures) =
            (&self.neighbors.columns, self.pressures());
        records.resize(positions.len(), ParticleRecord::default());
        let records = DisjointSlice::new(records);
        self.neighbors.strips.par_iter().with_min_len(8).for_each(|strip| {
            let stage = |indices: &[u32]| {
                for index in indices.iter().map(|&index| index as usize) {
                    let Position { fixed: quanta, kind } = positions[index];
                    let rest = Vec3A::from(velocities[index].value).extend(f32::from_bits(kind));
                    let record = ParticleRecord {
                        position: self.neighbors.scaled_position(quanta),
                        scalar: pressures[index],
                        payload: rest,
                    };
                    // SAFETY: a particle is idle or a member of one cluster, in one strip.
                    unsafe { records.part(index..index + 1)[0] = record };
                }
            };
            let wanted = strip.clusters.iter().filter(|cluster| with_boundary || !cluster.is_passive);
            wanted.for_each(|cluster| stage(cluster.members()));
            stage(if with_boundary { &strip.unclustered } else { &[] });
        });
    }
}

impl CpuSphState {
    fn forces(&mut self, params: &SphParams, objects: &[SphObject]) -> Result<SphReductions, Halt> {
        let boundary_has_changed =
            self.resources.neighbors.stale || params.object_flags & SphObject::MOVES != 0;
        if self.resources.neighbors.stale {
            self.resources.neighbors.rebuild()?;
        }
        let lap = &mut Instant::now();
        self.resources.write_records(&mut self.current, boundary_has_changed);
        self.laps.end_phase("forces", lap);
        if params.surface_tension > 0.0 {
            self.apply_surface_tension(params, objects);
            self.laps.end_phase("surface tension", lap);
        }
        let ((pair_loop, inputs), nothing) = (self.resources.view(params, objects), &mut Vec::new());
        pair_loop.run(&BoundaryValues(&inputs), &self.current, (&mut self.extrapolated, nothing));
        self.laps.end_phase("walls", lap);
        let outputs = (&mut self.midway, &mut self.kicked_velocity);
        match MomentumTerms::new(&inputs) {
            momentum if params.shifts() => {
                pair_loop.run(&MomentumPass::<true>(momentum), &self.extrapolated, outputs)
            }
            momentum => pair_loop.run(&MomentumPass::<false>(momentum), &self.extrapolated, outputs),
        }
        self.laps.end_phase("forces", lap);
        if params.object_flags & SphObject::WANTS_LOAD != 0 {
            pair_loop.run(
                &SolidLoads(MomentumTerms::new(&inputs)),
                &self.extrapolated,
                (&mut Vec::new(), nothing),
            );
            self.laps.end_phase("loads", lap);
        }
        let mut reductions = SphReductions::none();
        self.resources
            .thread_reductions
            .each()
            .for_each(|thread_reductions| merge(&mut reductions, &std::mem::take(thread_reductions).0));
        Ok(reductions)
    }

    fn apply_surface_tension(&mut self, params: &SphParams, objects: &[SphObject]) {
        let ((pair_loop, inputs), nothing) = (self.resources.view(params, objects), &mut Vec::new());
        pair_loop.run(&SurfaceNormals(&inputs), &self.current, (&mut self.extrapolated, nothing));
        pair_loop.run(&SurfaceTension(&inputs), &self.extrapolated, (&mut self.kicked_velocity, nothing));
        let ParticleColumns { positions, velocities, .. } = &mut self.resources.neighbors.columns;
        let particles = (&*positions, velocities, &mut self.current, &self.kicked_velocity).into_par_iter();
        particles.with_min_len(GRAIN).filter(|particle| is_fluid(particle.0.kind)).for_each(
            |(_, velocity, record, &kick)| {
                let kicked_velocity = Vec3A::from(velocity.value) + kick;
                (velocity.value, record.payload) =
                    (kicked_velocity.into(), kicked_velocity.extend(record.payload.w));
            },
        );
    }

    fn drift(&mut self, params: &SphParams, objects: &[SphObject]) {
        let ((pair_loop, inputs), neighbors) =
            (self.resources.view(params, objects), &self.resources.neighbors);
        let is_moving_boundary = |kind: u32| {
            !is_fluid(kind)
                && kind != REMOVED
                && objects[owner(kind)].flags & params.object_flags & SphObject::MOVES != 0
        };
        self.updates.resize(self.midway.len(), ParticleUpdate::default());
        if params.object_flags & SphObject::MOVES != 0 {
            let all = (&inputs.columns.positions, &mut self.midway, &mut self.updates).into_par_iter();
            let carried =
                all.enumerate().with_min_len(GRAIN).filter(|(_, wall)| is_moving_boundary(wall.0.kind));
            carried.for_each(|(index, (position, midway, next))| {
                let ((object, arm), spot) =
                    (inputs.owner_and_arm(index), neighbors.scaled_position(position.fixed));
                let velocity = velocity_at(
                    object,
                    arm - Vec3A::from(object.angular_velocity).cross(arm) * (params.dt / 2.0),
                );
                *midway = inputs.midpoint_record(index, spot, velocity, position.kind & kind::VOLUME | SIGN);
                let by = Vec3A::from(object.center) + arm - inputs.world_position(index, spot);
                let by = nearest_image(by, params.period.into()).into();
                *next = ParticleUpdate { displacement: by, kind: position.kind, ..ParticleUpdate::default() };
            });
        }
        let pass = Continuity { inputs: &inputs, kicked_velocity: &self.kicked_velocity };
        pair_loop.run(&pass, &self.midway, (&mut self.updates, &mut Vec::new()));

        let SphNeighborList { cell_grid, columns, reference_positions: anchors, stale, .. } =
            &mut self.resources.neighbors;
        let diagonal = |rows: [[f32; 3]; 3]| Vec3A::new(rows[0][0], rows[1][1], rows[2][2]);
        let scales = [diagonal(cell_grid.to_fixed), diagonal(cell_grid.to_length)];
        let pressures = columns.pressures.as_mut().expect("a fluid has pressures");
        let chunks = (
            columns.positions.par_chunks_mut(GRAIN),
            columns.velocities.par_chunks_mut(GRAIN),
            pressures.par_chunks_mut(GRAIN),
            anchors.par_chunks(GRAIN),
            self.updates.par_chunks(GRAIN),
        );
        let spreads = chunks.into_par_iter().map(|(positions, velocities, pressures, anchors, moves)| {
            let mut bounds = DisplacementBounds::default();
            for (k, position) in positions.iter_mut().enumerate() {
                if is_fluid(position.kind)
                    || (params.object_flags & SphObject::MOVES != 0 && is_moving_boundary(position.kind))
                {
                    let (next, by) = (moves[k], Vec3A::from(moves[k].displacement));
                    (position.kind, velocities[k].value, pressures[k]) =
                        (next.kind, next.velocity, next.pressure);
                    if next.kind != REMOVED {
                        // The lists must also be valid at the middle of the next drift.
                        let displacement = displace(scales, position, anchors[k], by);
                        bounds = bounds
                            .union(DisplacementBounds::of(displacement))
                            .union(DisplacementBounds::of(displacement + by * (0.5 / params.support_radius)));
                    }
                }
            }
            bounds
        });
        *stale = spreads.reduce(DisplacementBounds::default, DisplacementBounds::union).diameter2()
            > 4.0 * params.half_skin2;
    }
}

/// Bounds on the particles' displacements since the lists were built. They always include zero.
#[derive(Clone, Copy, Default)]
struct DisplacementBounds {
    low: Vec3A,
    high: Vec3A,
    max_length2: f32,
}

impl DisplacementBounds {
    #[inline(always)]
    fn of(displacement: Vec3A) -> Self {
        Self { low: displacement, high: displacement, max_length2: displacement.length_squared() }
    }

    #[inline(always)]
    fn union(self, other: Self) -> Self {
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        Self { low, high, max_length2: self.max_length2.max(other.max_length2) }
    }

    /// An upper bound on the squared distance by which any two particles have approached each other. Where
    /// the flow runs in one direction, the bounding box is tighter than twice the longest displacement.
    fn diameter2(self) -> f32 {
        (self.high - self.low).length_squared().min(4.0 * self.max_length2)
    }
}

/// Moves a particle, and returns its displacement from its reference position in support radii.
#[inline(always)]
fn displace(
    [to_quanta, to_length]: [Vec3A; 2],
    position: &mut Position,
    reference: [u32; 3],
    by: Vec3A,
) -> Vec3A {
    let signed = |quanta: [u32; 3]| IVec3::from_array(quanta.map(|quanta| quanta as i32));
    let moved = signed(position.fixed).wrapping_add((by * to_quanta).round().as_ivec3());
    position.fixed = moved.to_array().map(|quanta| quanta as u32);
    moved.wrapping_sub(signed(reference)).as_vec3a() * to_length
}

impl SphBackend for CpuSph {
    fn forces(&mut self, params: &SphParams, objects: &[SphObject]) -> Result<SphReductions, Halt> {
        self.pool.install(|| self.state.forces(params, objects))
    }

    fn sample_pressure(&mut self, gauges: &[PressureGauge]) -> Result<(), Halt> {
        let resources = &self.state.resources;
        self.readings.resize(gauges.len(), [0.0; 2]);
        let each = (gauges, &mut self.readings).into_par_iter().with_min_len(8);
        let sense = |(gauge, reading)| {
            pressure_gauges::sample_pressure(&resources.neighbors, resources.pressures(), gauge, reading)
        };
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

    fn list_state(&self) -> Result<SavedLists, Halt> {
        Ok(SavedLists {
            reference_positions: self.state.resources.neighbors.reference_positions.clone(),
            ..SavedLists::default()
        })
    }

    fn restore_lists(
        &mut self,
        _: &SphParams,
        _: &[SphObject],
        listing: &SavedLists,
        positions: &[Position],
    ) -> Result<(), Halt> {
        let CpuSphState { resources, current: plain, .. } = &mut self.state;
        self.pool.install(|| {
            resources.neighbors.rebuild()?;
            resources.neighbors.columns.positions.copy_from_slice(positions);
            // A state saved on a GPU may have particles farther from their reference positions than the CPU allows.
            resources.neighbors.stale = !listing.displacement_bounds.is_empty();
            resources.write_records(plain, true);
            Ok(())
        })
    }

    fn drift(&mut self, params: &SphParams, objects: &[SphObject]) -> Result<(), Halt> {
        let lap = &mut Instant::now();
        self.pool.install(|| self.state.drift(params, objects));
        self.state.laps.end_phase("continuity", lap);
        Ok(())
    }

    fn add_particles(&mut self, columns: &ParticleColumns) -> Result<(), Halt> {
        self.state.resources.neighbors.append(columns);
        Ok(())
    }

    fn inspect(&self, look: ParticleVisitor) -> Result<(), Halt> {
        look(&self.state.resources.neighbors.columns, &|index| {
            self.state.kicked_velocity.get(index).map(|&kicked_velocity| kicked_velocity.into())
        });
        Ok(())
    }

    fn take_timings(&mut self) -> Timings {
        let mut laps = std::mem::take(&mut self.state.resources.neighbors.timings);
        laps.0.append(&mut self.state.laps.0);
        laps
    }

    fn rebuilds(&self) -> u64 {
        self.state.resources.neighbors.rebuilds
    }

    fn peak_device_bytes(&self) -> u64 {
        0
    }
}
