//! The CPU back end of molecular dynamics: threads take tiles, and SIMD lanes take an atom's neighbors.
//!
//! The formulas are in `md/forces`, `md/constraints` and `md/integrate`; this module walks them. Tiles do
//! not depend on the number of threads, and their sums are added in order, so neither do the results.

pub(super) mod analysis;
mod group_sums;
mod molecules;
mod pair_pass;
mod subdomain;
mod tile_pass;

use std::sync::Arc;
use std::time::Instant;

use fearless_simd::{Level, dispatch};
use glam::Vec3A;
use meniscus_kernels::layout::analysis::{AnalysisParams, AnalysisQuery};
use meniscus_kernels::layout::{
    BoxScaling, CellGrid, Fault, ForceField, GroupSums, IntegratorParams, MinimizerStep, ParticleColumns,
    Position, SavedLists, StepState, ThermostatDraw, Timings, Totals, Velocity,
};
use rayon::ThreadPool;
use rayon::prelude::*;

use super::backend::MdBackend;
use super::constraints::virtual_sites::place_sites;
use super::forces::many_body::pass::{CpuManyBody, ManyBodyPass, TileWalk};
use super::forces::pair::lists::TileScratch;
use super::forces::term::PhaseTimer;
use super::integrate::rattle::{Rattle, RattleTask};
use super::integrate::thermostat::end_step;
use super::integrate::verlet::{Verlet, capped};
use super::reductions::MdReductions;
use crate::api::solver::Halt;
use crate::neighbor::{CpuGhosts, DisjointSlice, GhostExchange, MdNeighborList, Part, PerThread};
use crate::space::Occupancy;
use molecules::CpuMolecules;
use pair_pass::{PairPass, TileForces};
use tile_pass::TilePass;

pub(crate) struct CpuMd {
    pool: Arc<ThreadPool>,
    state: CpuMdState,
    /// See [`MdBackend::msd_origins`].
    msd_origins: Vec<[i64; 3]>,
    ghosts: CpuGhosts,
    /// Those of the exchange of ghosts.
    ghost_timings: Timings,
}

/// The part of [`CpuMd`] that a step works on inside the thread pool.
struct CpuMdState {
    neighbors: MdNeighborList,
    /// Its `atoms` and `terms` have moved to `molecules`.
    force_field: ForceField,
    /// `None` if the system has neither bonds nor charges.
    molecules: Option<CpuMolecules>,
    many_body: CpuManyBody,
    /// Empty, or by index for a measurement to add to: the virial of each atom.
    virials: Vec<[f32; 6]>,
    scratch: PerThread<TileScratch>,
    tile_forces: Vec<TileForces>,
    /// Scratch space for the partial sums of each tile, or of each chunk of atoms.
    reductions: Vec<MdReductions>,
}

/// What the integrator needs for one step or one measurement.
#[derive(Clone, Copy)]
struct StepInputs<'a> {
    integrator: &'a IntegratorParams,
    step_state: &'a StepState,
    thermostat_draw: ThermostatDraw,
}

impl<'a> StepInputs<'a> {
    /// For a measurement or a step of the minimizer, in which no thermostat acts.
    fn without_thermostat(integrator: &'a IntegratorParams, step_state: &'a StepState) -> Self {
        Self { integrator, step_state, thermostat_draw: ThermostatDraw::default() }
    }

    fn verlet(self, cell_grid: &'a CellGrid) -> Verlet<'a> {
        let Self { integrator, step_state, thermostat_draw } = self;
        Verlet { cell_grid, integrator, step_state, thermostat_draw }
    }
}

impl CpuMd {
    pub(crate) fn new(
        pool: Arc<ThreadPool>,
        cell_grid: CellGrid,
        occupancy: Occupancy,
        mut force_field: ForceField,
        columns: ParticleColumns,
    ) -> Self {
        // Larger tiles stage fewer halo atoms per owned atom; smaller ones balance better over the threads.
        // Against tiles of 512, these are 5% faster on one thread, and for 32,000 atoms a tenth slower on
        // sixteen.
        let target = (occupancy.particles / 24).clamp(128, 1024);
        let shape = occupancy.tile_shape(cell_grid.dimensions, target);
        let lists_frozen_pairs = force_field.lists_frozen_pairs;
        let uses_clusters =
            !lists_frozen_pairs && pair_pass::suits_clusters(&force_field.pair, occupancy.neighbors);
        let terms = std::mem::take(&mut force_field.terms);
        let mut state = pool.install(|| CpuMdState {
            neighbors: MdNeighborList::new(cell_grid, shape, columns, uses_clusters),
            molecules: force_field.atoms.take().map(|tables| CpuMolecules::new(tables, terms)),
            force_field,
            many_body: CpuManyBody::default(),
            virials: Vec::new(),
            scratch: PerThread::new(),
            tile_forces: Vec::new(),
            reductions: Vec::new(),
        });
        state.neighbors.lists_frozen_pairs = lists_frozen_pairs;
        Self {
            pool,
            state,
            msd_origins: Vec::new(),
            ghosts: CpuGhosts::default(),
            ghost_timings: Timings::default(),
        }
    }
}

impl CpuMdState {
    /// Rebuilds the neighbor lists if they are stale, and removes the exclusions from the new ones.
    fn refresh_lists(&mut self) -> Result<(), Fault> {
        let is_stale = self.neighbors.stale;
        self.neighbors.refresh()?;
        if let Some(molecules) = self.molecules.as_mut().filter(|_| is_stale) {
            let phase_start = &mut Instant::now();
            molecules.lookup.refresh_and_exclude(&mut self.neighbors, &self.force_field.pair);
            self.neighbors.timings.end_phase(Timings::LISTS, phase_start);
        }
        Ok(())
    }

    fn step(
        &mut self,
        integrator: &IntegratorParams,
        thermostat_draw: ThermostatDraw,
        step_state: &mut StepState,
    ) -> Result<(), Fault> {
        self.refresh_lists()?;
        let reduced =
            self.step_or_measure::<false>(StepInputs { integrator, step_state, thermostat_draw }, None);
        end_step(integrator, thermostat_draw, &reduced.step, reduced.unstable_id, step_state)?;
        self.commit_positions(&reduced);
        step_state.work.iter_mut().zip(reduced.work).for_each(|(sum, part)| *sum += part);
        Ok(())
    }

    /// Makes the new positions, which a pass wrote to the spare column, the current ones.
    fn commit_positions(&mut self, reduced: &MdReductions) {
        std::mem::swap(&mut self.neighbors.columns.positions, &mut self.neighbors.spare);
        self.neighbors.stale = reduced.needs_rebuild;
    }

    /// Computes all forces. Then, with `MEASURED`, sums the totals and leaves the forces in the spare column;
    /// without it, integrates one step and leaves the new positions there.
    fn step_or_measure<const MEASURED: bool>(
        &mut self,
        inputs: StepInputs,
        mut exchange: Option<GhostExchange>,
    ) -> MdReductions {
        let mut total = MdReductions::default();
        if !self.force_field.many_body.is_empty() {
            self.run_many_body_terms::<MEASURED>(inputs, exchange.take(), &mut total);
        }
        GhostExchange::overlap(&mut exchange, self, Self::positions, |this, part| {
            this.run_pair_term::<MEASURED>(inputs, part);
            total.add_all(&this.reductions);
        });
        if let Some(molecules) = &mut self.molecules {
            molecules.add_terms(
                &mut self.neighbors,
                &self.force_field,
                inputs.integrator,
                inputs.step_state.step,
                MEASURED,
                &mut total,
            );
            self.integrate_clusters(if MEASURED { RattleTask::Measure } else { RattleTask::Step }, inputs);
            total.add_all(&self.reductions);
        }
        total
    }

    fn positions(&mut self) -> &mut [Position] {
        &mut self.neighbors.columns.positions
    }

    fn run_many_body_terms<const MEASURED: bool>(
        &mut self,
        inputs: StepInputs,
        mut exchange: Option<GhostExchange>,
        total: &mut MdReductions,
    ) {
        let phase = if MEASURED { Timings::MEASURING } else { Timings::MANY_BODY };
        let since = &mut Instant::now();
        let passes =
            self.many_body.begin(&self.force_field.many_body, self.neighbors.columns.positions.len());
        self.neighbors.timings.end_phase(phase, since);
        for (number, pass) in passes.into_iter().enumerate() {
            let mut run = |this: &mut Self, part: Part| {
                let since = &mut Instant::now();
                let virials = (!this.virials.is_empty()).then(|| DisjointSlice::new(&mut this.virials));
                let walk = TileWalk {
                    neighbors: &this.neighbors,
                    part,
                    scratch: &this.scratch,
                    virials: virials.as_ref(),
                    is_minimizing: inputs.integrator.is_minimizing == 1,
                };
                this.many_body.run::<MEASURED>(&this.force_field.many_body, pass, &walk, total);
                this.neighbors.timings.end_phase(phase, since);
            };
            match pass {
                _ if number == 0 => GhostExchange::overlap(&mut exchange, self, Self::positions, run),
                ManyBodyPass::EmbeddingForces => GhostExchange::overlap(
                    &mut exchange,
                    self,
                    |this| &mut this.many_body.embedding_slopes,
                    run,
                ),
                _ => run(self, Part::All),
            }
        }
        exchange.iter_mut().for_each(|exchange| self.many_body.return_ghost_sums(exchange));
        let since = &mut Instant::now();
        self.many_body.finish();
        self.neighbors.timings.end_phase(phase, since);
    }

    /// Leaves the sums of each tile in `self.reductions`.
    fn run_pair_term<const MEASURED: bool>(&mut self, inputs: StepInputs, part: Part) {
        let chosen = self.neighbors.tiles_of(part);
        let MdNeighborList {
            cell_grid,
            columns,
            spare,
            reference_positions,
            tiles,
            uses_clusters,
            halo_copies,
            timings,
            ..
        } = &mut self.neighbors;
        let mut timer = PhaseTimer::start(timings, MEASURED);
        let (spare, lookup) = match &mut self.molecules {
            Some(CpuMolecules { forces, lookup, .. }) => {
                (bytemuck::cast_slice_mut(&mut forces.column), Some(&*lookup))
            }
            None => (&mut spare[..], None),
        };
        let tile_pass = TilePass {
            verlet: inputs.verlet(cell_grid),
            force_field: &self.force_field,
            lookup,
            many_body_forces: &self.many_body.forces,
            virials: (!self.virials.is_empty()).then(|| DisjointSlice::new(&mut self.virials)),
            positions: &columns.positions,
            images: &columns.images,
            reference_positions,
            velocities: DisjointSlice::new(&mut columns.velocities),
            spare: DisjointSlice::new(spare),
        };
        PairPass::<MEASURED> {
            tile_pass,
            tiles: &tiles[chosen],
            part,
            halo_copies: uses_clusters.then_some(halo_copies),
            tile_forces: &mut self.tile_forces,
            scratch: &self.scratch,
            reductions: &mut self.reductions,
        }
        .run();
        timer.end_phase("forces");
    }

    /// Runs `task` on every constraint cluster and unconstrained atom, and leaves the partial sums in
    /// `self.reductions`. Does nothing in a system without bonds or charges.
    fn integrate_clusters(&mut self, task: RattleTask, inputs: StepInputs) {
        let Some(CpuMolecules { lookup, forces, .. }) = &self.molecules else { return };
        let MdNeighborList { cell_grid, columns, spare, reference_positions, timings, .. } =
            &mut self.neighbors;
        let mut timer = PhaseTimer::start(timings, matches!(task, RattleTask::Measure));
        let rattle = Rattle {
            lookup,
            coordinates: lookup.coordinates(cell_grid, &columns.positions, &columns.images),
            forces,
            cutoff: self.force_field.external.cutoff.into(),
            verlet: inputs.verlet(cell_grid),
            reference_positions,
            velocities: DisjointSlice::new(&mut columns.velocities),
            spare: DisjointSlice::new(spare),
        };
        rattle.run(task, &mut self.reductions);
        if !matches!(task, RattleTask::Measure) {
            let moved = lookup.coordinates(cell_grid, spare, &columns.images);
            let sites = place_sites(
                lookup,
                &moved,
                self.force_field.external.cutoff.into(),
                &inputs.verlet(cell_grid),
                reference_positions,
            );
            for (index, position, is_far) in sites {
                spare[index] = position;
                self.reductions[0].needs_rebuild |= is_far;
            }
        }
        timer.end_phase(Timings::MOVING);
    }

    /// One step of the minimizer in a system with bonds or charges, along the forces that `measure` left.
    fn minimize_molecules(
        &mut self,
        integrator: &IntegratorParams,
        minimizer_step: &MinimizerStep,
    ) -> Result<(), Fault> {
        let mut reduced = MdReductions::default();
        self.integrate_clusters(
            RattleTask::Minimize(*minimizer_step),
            StepInputs::without_thermostat(integrator, &StepState::default()),
        );
        reduced.add_all(&self.reductions);
        reduced
            .unstable_id
            .map_or(Ok(()), |id| Err(Fault::Unstable { id }))
            .map(|()| self.commit_positions(&reduced))
    }
}

impl MdBackend for CpuMd {
    fn advance(
        &mut self,
        integrator: &IntegratorParams,
        thermostat_draws: &[ThermostatDraw],
        step_state: &mut StepState,
    ) -> Result<(), Halt> {
        Ok(self.pool.install(|| {
            thermostat_draws
                .iter()
                .try_for_each(|&thermostat_draw| self.state.step(integrator, thermostat_draw, step_state))
        })?)
    }

    fn measure(&mut self, integrator: &IntegratorParams, step_state: &StepState) -> Result<Totals, Halt> {
        self.pool.install(|| {
            self.state.refresh_lists()?;
            let reduced = self
                .state
                .step_or_measure::<true>(StepInputs::without_thermostat(integrator, step_state), None);
            reduced.unstable_id.map_or(Ok(reduced.totals), |id| Err(Fault::Unstable { id }.into()))
        })
    }

    fn atom_virials(
        &mut self,
        integrator: &IntegratorParams,
        step_state: &StepState,
    ) -> Result<Vec<[f32; 6]>, Halt> {
        self.state.virials = vec![[0.0; 6]; self.state.neighbors.columns.positions.len()];
        let outcome = self.measure(integrator, step_state);
        let virials = std::mem::take(&mut self.state.virials);
        outcome.map(|_| virials)
    }

    fn sum_group(
        &mut self,
        integrator: &IntegratorParams,
        step_state: &StepState,
        group: usize,
    ) -> Result<GroupSums, Halt> {
        let CpuMdState { neighbors, force_field, molecules, .. } = &self.state;
        let verlet = StepInputs::without_thermostat(integrator, step_state).verlet(&neighbors.cell_grid);
        let lookup = molecules.as_ref().map(|molecules| &molecules.lookup);
        Ok(self.pool.install(|| group_sums::sum_group(neighbors, force_field, lookup, verlet, group)))
    }

    fn minimize_step(
        &mut self,
        integrator: &IntegratorParams,
        minimizer_step: &MinimizerStep,
    ) -> Result<(), Halt> {
        if self.state.molecules.is_some() {
            return Ok(self.pool.install(|| self.state.minimize_molecules(integrator, minimizer_step))?);
        }
        let MdNeighborList { cell_grid, columns, spare, reference_positions, stale, .. } =
            &mut self.state.neighbors;
        let verlet = Verlet {
            cell_grid,
            integrator,
            step_state: &StepState::default(),
            thermostat_draw: ThermostatDraw::default(),
        };
        let (level, forces): (_, &[[f32; 4]]) = (Level::new(), bytemuck::cast_slice(spare));
        let particles =
            (&mut columns.positions, &mut columns.velocities, forces, &*reference_positions).into_par_iter();
        let moved = particles.with_min_len(4096).filter(|particle| !particle.0.is_frozen() && !particle.1.is_ghost()).map(
            |(position, stored, force, &reference)| {
                let capped_force = capped(Vec3A::from_slice(force), integrator.force_cap).0;
                let velocity = Vec3A::from(stored.value) * minimizer_step.velocity_factor + capped_force * minimizer_step.force_factor;
                let velocity = capped(velocity, minimizer_step.max_speed).0;
                stored.value = velocity.into();
                dispatch!(level, simd => verlet.displace(simd, position, reference, velocity * minimizer_step.dt))
            },
        );
        *stale = self.pool.install(|| moved.reduce(|| false, |a, b| a | b));
        Ok(())
    }

    fn inspect(&self, visit: &mut dyn FnMut(&ParticleColumns, &[[f32; 4]])) -> Result<(), Halt> {
        visit(&self.state.neighbors.columns, bytemuck::cast_slice(&self.state.neighbors.spare));
        Ok(())
    }

    fn edit_velocities(&mut self, change: &mut dyn FnMut(&mut [Velocity])) -> Result<(), Halt> {
        change(&mut self.state.neighbors.columns.velocities);
        Ok(())
    }

    fn edit_positions(&mut self, change: &mut dyn FnMut(&mut ParticleColumns)) -> Result<(), Halt> {
        change(&mut self.state.neighbors.columns);
        self.state.neighbors.stale = true;
        Ok(())
    }

    fn run_query(
        &mut self,
        query: AnalysisQuery,
        params: &AnalysisParams,
        marks: &[u8],
    ) -> Result<Vec<f64>, Halt> {
        let (neighbors, phase_start) = (&mut self.state.neighbors, &mut Instant::now());
        let lookup = self.state.molecules.as_ref().map(|molecules| &molecules.lookup);
        let result = self
            .pool
            .install(|| analysis::run_query(neighbors, lookup, &mut self.msd_origins, query, params, marks));
        neighbors.timings.end_phase("analysis", phase_start);
        Ok(result)
    }

    fn msd_origins(&self) -> Result<Vec<[i64; 3]>, Halt> {
        Ok(self.msd_origins.clone())
    }

    fn set_msd_origins(&mut self, msd_origins: &[[i64; 3]]) -> Result<(), Halt> {
        self.msd_origins = msd_origins.into();
        Ok(())
    }

    fn saved_lists(&self) -> Result<SavedLists, Halt> {
        Ok(self.state.neighbors.saved_state())
    }

    fn restore_lists(&mut self, saved_lists: &SavedLists, positions: &[Position]) -> Result<(), Halt> {
        self.state.neighbors.restore_tile_shape(saved_lists);
        self.pool.install(|| self.state.refresh_lists())?;
        self.state.neighbors.columns.positions.copy_from_slice(positions);
        Ok(())
    }

    fn scale_box(&mut self, scaling: &BoxScaling) -> Result<(), Halt> {
        let CpuMdState { neighbors, force_field, molecules, .. } = &mut self.state;
        molecules
            .iter_mut()
            .flat_map(|molecules| &mut molecules.terms)
            .for_each(|term| term.scale_box(scaling));
        force_field.external.fixed_point_unit = scaling.fixed_point_unit;
        neighbors.cell_grid = scaling.cell_grid;
        neighbors.stale = true;
        let stored = neighbors.columns.velocities.par_iter_mut();
        let velocity_scale = Vec3A::from(scaling.velocity_scale);
        self.pool.install(|| {
            stored
                .with_min_len(4096)
                .for_each(|own| own.value = (Vec3A::from(own.value) * velocity_scale).into())
        });
        Ok(())
    }

    fn set_gravity(&mut self, gravity: [f32; 3]) -> Result<(), Halt> {
        self.state.force_field.external.gravity = gravity;
        Ok(())
    }

    fn take_timings(&mut self) -> Timings {
        let mut timings = std::mem::take(&mut self.state.neighbors.timings);
        timings.take_from(&mut self.ghost_timings);
        timings
    }

    fn rebuilds(&self) -> u64 {
        self.state.neighbors.rebuilds
    }

    fn peak_device_bytes(&self) -> u64 {
        0
    }
}
