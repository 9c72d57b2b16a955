//! [`MdSystem`]: the atoms on their back end, with the model, the box and the clock that go with them.
//!
//! The back end is private to this folder, so all access to the atoms passes through here. Whatever needs
//! fresh forces or neighbor lists is a method of `Measurement`, which [`MdSystem::measure`] returns.

pub(super) mod measurement;
pub(super) mod regrid;

use std::sync::Arc;

use bytemuck::Pod;
use glam::{DMat3, DVec3};
use meniscus_kernels::layout::analysis::AnalysisParams;
use meniscus_kernels::layout::render::{RenderParticles, RenderSettings};
use meniscus_kernels::layout::{
    AtomKind, BoxScaling, IntegratorParams, ParticleColumns, PendingUpdate, SavedRank, SpeciesSet, StepState,
    ThermostatDraw, ThermostatParams, Timings, Velocity,
};
use rayon::ThreadPool;

use super::backend::{MdBackend, MdSubdomain};
use super::clock::StageClock;
use super::counts::{AtomCounts, countable_kinds};
use super::cpu::CpuMd;
use super::energy_terms::EnergyPart;
use super::forces::compile::{compile_forces, pme_grid};
use super::integrate::frozen::FrozenSolids;
use super::integrate::thermostat::thermostat_draw;
use super::mechanics;
use super::model::{MdModel, MdStage};
use super::ranked::RankedMd;
use crate::api::solver::Halt;
use crate::device::Device;
use crate::device::renderer_memory::RendererMemory;
use crate::ranks::Ranks;
use crate::ranks::decomposition::Decomposition;
use crate::ranks::delivery::IdOrder;
use crate::space::{Domain, GridMapping, Occupancy};

/// The minimizer shortens longer forces to this, in ε/σ.
const FORCE_CAP: f64 = 1000.0;

pub(super) struct MdSystem {
    /// Its box and its gravity are the current ones.
    pub model: MdModel,
    pub counts: AtomCounts,
    /// The box as the scene gives it.
    pub initial_domain: Domain,
    /// Whether observables include the volume and the density. It is fixed at step 0, with the header of
    /// `thermo.csv`.
    pub reports_volume: bool,
    /// The parts of the potential energy that the model has at its start.
    pub energy_parts: Vec<EnergyPart>,
    pub mapping: GridMapping,
    pub occupancy: Occupancy,
    /// Empty in a scene without a barostat.
    pub frozen_solids: FrozenSolids,
    pub integrator: IntegratorParams,
    pub step_state: StepState,
    pub clock: StageClock,
    pub pool: Arc<ThreadPool>,
    pub ranks: Ranks,
    device: Device,
    backend: Box<dyn MdBackend>,
    /// Neighbor-list rebuilds made before the current back end took over.
    earlier_rebuilds: u64,
    /// Scratch space for one batch.
    thermostat_draws: Vec<ThermostatDraw>,
}

/// Atoms in the fixed-point coordinates of a cell grid, ready for a back end.
pub(crate) struct GriddedAtoms {
    pub mapping: GridMapping,
    pub occupancy: Occupancy,
    /// The atoms that this rank owns.
    pub columns: ParticleColumns,
    /// Empty on a single rank.
    pub subdomains: Vec<SavedRank>,
}

impl GriddedAtoms {
    /// Moves each atom to the rank that is to own it. `list_radius` is in model units.
    pub(super) fn new(
        ranks: &Ranks,
        domain: &Domain,
        mapping: GridMapping,
        list_radius: f64,
        mut columns: ParticleColumns,
    ) -> Self {
        let subdomains = ranks.distribute(&mapping, &mut columns);
        let occupancy = ranks.mean_occupancy(mapping.occupancy(domain, &columns.positions, list_radius));
        Self { mapping, occupancy, columns, subdomains }
    }
}

/// A copy of the atoms' positions and kinds, for this rank's share of the ids.
pub(super) struct HostAtoms {
    /// Wrapped into the box.
    pub positions: Vec<DVec3>,
    pub kinds: Vec<AtomKind>,
}

fn new_backend(
    model: &MdModel,
    counts: &AtomCounts,
    atoms: GriddedAtoms,
    device: &Device,
    pool: &Arc<ThreadPool>,
    ranks: &Ranks,
) -> Result<Box<dyn MdBackend>, Halt> {
    let GriddedAtoms { mapping, occupancy, columns, subdomains } = atoms;
    let forces = pool.install(|| compile_forces(model, counts, &mapping, &columns));
    let mut backend: Box<dyn MdSubdomain> = match device {
        Device::Cuda(gpu) => {
            gpu.md_backend(mapping.cell_grid, occupancy, &forces, &columns).map_err(Halt::Device)?
        }
        Device::Wgpu(gpu) => return gpu.md_backend(pool, mapping.cell_grid, occupancy, &forces, &columns),
        Device::Cpu => Box::new(CpuMd::new(pool.clone(), mapping.cell_grid, occupancy, forces, columns)),
    };
    if ranks.is_single() {
        return Ok(backend);
    }
    backend.share_with_ranks(counts.frozen_atoms(SpeciesSet::ALL) > 0 && !model.frozen_atoms_interact())?;
    let decomposition = Decomposition::new(ranks, &mapping, &subdomains);
    Ok(Box::new(RankedMd::new(
        backend,
        decomposition,
        mapping.cell_grid,
        pool.clone(),
        counts.particles as usize,
    )))
}

/// Creating and replacing the back end.
impl MdSystem {
    /// A system at step 0.
    pub(super) fn new(
        model: MdModel,
        counts: AtomCounts,
        atoms: GriddedAtoms,
        skin: f64,
        device: Device,
        pool: Arc<ThreadPool>,
        ranks: Ranks,
    ) -> Result<Self, Halt> {
        let scales = model.stiff_scales();
        let mut system = Self {
            integrator: IntegratorParams {
                is_minimizing: (model.stages[0].minimizes() && !model.is_single_point).into(),
                thermostat: counts.thermostat_params(&model, &model.stages[0]),
                seed: model.seed,
                dt: 0.0,
                max_move2: model.max_displacement().powi(2) as f32,
                half_skin2: (skin / 2.0 / model.cutoff).powi(2) as f32,
                force_cap: (FORCE_CAP * scales.energy / scales.length) as f32,
                ..IntegratorParams::default()
            },
            mapping: atoms.mapping.clone(),
            occupancy: atoms.occupancy,
            backend: new_backend(&model, &counts, atoms, &device, &pool, &ranks)?,
            initial_domain: model.domain.clone(),
            reports_volume: model.changes_box(),
            energy_parts: EnergyPart::all_of(&model),
            frozen_solids: FrozenSolids::default(),
            step_state: StepState::default(),
            clock: StageClock::default(),
            earlier_rebuilds: 0,
            thermostat_draws: Vec::new(),
            model,
            counts,
            device,
            pool,
            ranks,
        };
        system.update_stage_params();
        Ok(system)
    }

    /// Moves to a new back end on `device` that holds `atoms`, once `prepare` has accepted it. After an error
    /// nothing has changed.
    pub(super) fn replace_backend(
        &mut self,
        atoms: GriddedAtoms,
        device: Device,
        prepare: impl FnOnce(&mut dyn MdBackend) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let mapping = atoms.mapping.clone();
        let occupancy = atoms.occupancy;
        let mut backend = new_backend(&self.model, &self.counts, atoms, &device, &self.pool, &self.ranks)?;
        prepare(&mut *backend)?;
        self.earlier_rebuilds = self.rebuilds();
        self.mapping = mapping;
        self.occupancy = occupancy;
        self.backend = backend;
        self.device = device;
        self.update_stage_params();
        Ok(())
    }

    /// Lets `prepare` load a saved state into the back end that [`Self::new`] has just made.
    pub(super) fn prepare_new_backend(
        &mut self,
        prepare: impl FnOnce(&mut dyn MdBackend) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        prepare(&mut *self.backend)
    }

    /// Makes `domain` the model's box and runs `change`, which must put the atoms into that box. If `change`
    /// fails, the old box is put back.
    pub(super) fn in_new_box<E>(
        &mut self,
        domain: Domain,
        change: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let old_domain = std::mem::replace(&mut self.model.domain, domain);
        change(self).inspect_err(|_| self.model.domain = old_domain)
    }
}

/// The clock.
impl MdSystem {
    pub(super) fn step(&self) -> u64 {
        self.step_state.step
    }

    pub(super) fn time(&self) -> f64 {
        self.clock.start_time + (self.step() - self.clock.start_step) as f64 * self.stage().dt()
    }

    /// The index of the last step's stage, or 0 before the first step.
    pub(super) fn stage_index(&self) -> usize {
        self.clock.stage.unwrap_or(0)
    }

    pub(super) fn stage(&self) -> &MdStage {
        &self.model.stages[self.stage_index()]
    }

    /// Whether the next step belongs to the same stage as the last.
    pub(super) fn continues_stage(&self) -> bool {
        self.step() < self.clock.end_step
    }

    /// The index of the next step's stage, or `None` at the end of the run.
    pub(super) fn next_stage(&self) -> Option<usize> {
        if self.continues_stage() {
            return self.clock.stage;
        }
        let stages = &self.model.stages;
        (self.clock.first_unstarted_stage()..stages.len()).find(|&next| stages[next].steps > 0)
    }

    /// The value, for the step after `step`, of a ramp from the current stage's start to its end.
    pub(super) fn ramp_value(&self, [from, to]: [f64; 2], step: u64) -> f64 {
        from + (to - from) * (step + 1 - self.clock.start_step) as f64 / self.stage().steps as f64
    }

    pub(super) fn indenter_center(&self) -> DVec3 {
        self.stage().mechanics.after(self.time() - self.clock.start_time).indenter.center
    }

    /// The thermostat's kT for the step after `step`, or zero without a thermostat.
    pub(super) fn target_temperature(&self, step: u64) -> f64 {
        self.ramp_value(self.stage().thermostat().map_or([0.0; 2], |thermostat| thermostat.temperature), step)
    }
}

/// Changing the atoms.
impl MdSystem {
    /// Takes a batch of time steps on the back end, with the thermostat and the constraints.
    pub(super) fn advance(&mut self, steps: u64) -> Result<(), Halt> {
        let mut draws = std::mem::take(&mut self.thermostat_draws);
        draws.clear();
        draws.extend((self.step()..self.step() + steps).map(|step| {
            thermostat_draw(&self.integrator.thermostat, self.model.seed, step, self.target_temperature(step))
        }));
        self.thermostat_draws = draws;
        self.backend.advance(&self.integrator, &self.thermostat_draws, &mut self.step_state)
    }

    /// Sets each atom's velocity at the time of the positions. `velocity_of` is given the atom's place in this rank's
    /// share of the ids, which on a single rank is its id.
    pub(super) fn replace_velocities(&mut self, velocity_of: impl Fn(usize) -> [f32; 3]) -> Result<(), Halt> {
        self.step_state.pending = PendingUpdate::default();
        let ids = self.id_share();
        let ranks = self.ranks.clone();
        let total = self.counts.particles as usize;
        self.edit_stored_velocities(|all| {
            if ranks.is_single() {
                return all
                    .iter_mut()
                    .for_each(|velocity| velocity.value = velocity_of(velocity.id as usize));
            }
            let order = IdOrder::of_dense(&ranks, all.iter().map(|stored| stored.id).collect(), total);
            all.iter_mut()
                .zip(order.unsort((0..ids.len()).map(&velocity_of)))
                .for_each(|(stored, value)| stored.value = value);
        })
    }

    /// Lets `change` rewrite the stored velocities, in the order that [`Self::inspect`] shows. The pending
    /// update is still applied to them afterward.
    pub(super) fn edit_stored_velocities(
        &mut self,
        mut change: impl FnMut(&mut [Velocity]),
    ) -> Result<(), Halt> {
        self.backend.edit_velocities(&mut change)
    }

    /// Gives each atom the kind `change(id, kind)`, and counts the atoms again.
    pub(super) fn replace_kinds(&mut self, change: impl Fn(u32, AtomKind) -> AtomKind) -> Result<(), Halt> {
        let mut kinds = Vec::new();
        self.backend.edit_positions(&mut |columns| {
            for (position, stored) in columns.positions.iter_mut().zip(&columns.velocities) {
                position.kind = change(stored.id, AtomKind(position.kind)).0;
            }
            kinds = countable_kinds(&self.ranks, &columns.positions, &columns.velocities);
        })?;
        self.recount(&kinds);
        Ok(())
    }

    /// `kinds` are as [`AtomCounts::new`] takes them.
    pub(super) fn recount(&mut self, kinds: &[AtomKind]) {
        // The counts refer to the scene's box.
        let domain = std::mem::replace(&mut self.model.domain, self.initial_domain.clone());
        self.counts = AtomCounts::new(&self.model, &self.ranks, kinds, self.counts.fill_starts.clone());
        self.model.domain = domain;
    }

    /// Makes `domain` the box, which is the old one under the deformation `gradient`, and multiplies the stored
    /// velocities by `velocity_scale`. Atoms keep their fixed-point coordinates, whose unit changes, except that
    /// frozen solids keep their shape.
    pub(super) fn deform_box(
        &mut self,
        domain: Domain,
        gradient: DMat3,
        velocity_scale: DVec3,
    ) -> Result<(), Halt> {
        self.mapping.deform(gradient, self.model.cutoff);
        self.update_stage_params();
        self.model.domain = domain;
        self.backend.scale_box(&BoxScaling {
            cell_grid: self.mapping.cell_grid,
            fixed_point_unit: self.mapping.fixed_point_unit.diagonal().as_vec3().into(),
            pme_grid: pme_grid(&self.model, &self.counts, &self.mapping),
            velocity_scale: velocity_scale.as_vec3().into(),
        })?;
        if self.frozen_solids.is_empty() {
            return Ok(());
        }
        self.backend.edit_positions(&mut |columns| {
            self.frozen_solids.reposition(&self.model.domain, &self.mapping, columns)
        })
    }

    pub(super) fn set_gravity(&mut self, gravity: DVec3) -> Result<(), Halt> {
        self.model.gravity = gravity;
        self.backend.set_gravity(gravity.as_vec3().into())?;
        self.update_thermal_axes();
        Ok(())
    }

    /// Gives the integrator the springs, the driven groups and the indenter of the current stage.
    pub(super) fn update_stage_params(&mut self) {
        let stage = &self.model.stages[self.stage_index()];
        self.integrator.mechanics =
            mechanics::params::compile(&self.model, stage, self.clock.start_step, &self.mapping);
        for (setting, spring) in self.integrator.restraints.iter_mut().zip(&stage.springs) {
            *setting = spring.setting(self.clock.start_step, stage.steps);
        }
    }

    /// Decides again which velocity components count toward the temperature, which depends on gravity.
    pub(super) fn update_thermal_axes(&mut self) {
        let ThermostatParams { coupling_time, decay, .. } = self.integrator.thermostat;
        self.integrator.thermostat = ThermostatParams {
            coupling_time,
            decay,
            ..self.counts.thermostat_params(&self.model, self.stage())
        };
    }
}

/// Reading the atoms and the back end's counters.
impl MdSystem {
    /// Shows the atoms in the back end's order. On a GPU this downloads them.
    pub(super) fn inspect(&self, mut visit: impl FnMut(&ParticleColumns)) -> Result<(), Halt> {
        self.backend.inspect(&mut |columns, _| visit(columns))
    }

    /// The ids whose values this rank holds wherever values are kept by id.
    pub(super) fn id_share(&self) -> std::ops::Range<usize> {
        self.ranks.share(self.counts.particles as usize)
    }

    /// Turns a column in the order of `velocities` into one for [`Self::id_share`].
    pub(super) fn by_id<T: Pod + Send + Sync>(&self, velocities: &[Velocity], column: Vec<T>) -> Vec<T> {
        let ids = velocities.iter().map(|stored| stored.id);
        if !self.ranks.is_single() {
            return IdOrder::of_dense(&self.ranks, ids.collect(), self.counts.particles as usize)
                .sort(column);
        }
        let mut sorted = vec![T::zeroed(); column.len()];
        ids.zip(column).for_each(|(id, item)| sorted[id as usize] = item);
        sorted
    }

    pub(super) fn host_atoms(&self) -> Result<HostAtoms, Halt> {
        let mut atoms = HostAtoms { positions: Vec::new(), kinds: Vec::new() };
        self.inspect(|ParticleColumns { positions, velocities, images, .. }| {
            let points = positions
                .iter()
                .zip(images)
                .map(|(position, &image)| self.mapping.to_box(position.fixed, image).0);
            atoms.positions = self.by_id(velocities, points.collect());
            atoms.kinds = self
                .by_id(velocities, positions.iter().map(|position| position.kind).collect())
                .into_iter()
                .map(AtomKind)
                .collect();
        })?;
        Ok(atoms)
    }

    /// The positions from which mean squared displacements are measured, in fixed point.
    pub(super) fn msd_origins(&self) -> Result<Vec<[i64; 3]>, Halt> {
        self.backend.msd_origins()
    }

    /// The viewer's render particles, or `None` if the atoms are on the host.
    pub(super) fn render_on_gpu(
        &mut self,
        settings: &RenderSettings,
        local_structure: Option<&AnalysisParams>,
        shared: RendererMemory,
    ) -> Result<Option<(RenderParticles, Vec<f32>)>, Halt> {
        self.backend.render(&self.integrator, &self.step_state, settings, local_structure, shared).transpose()
    }

    pub(super) fn is_on_gpu(&self) -> bool {
        self.device.is_gpu()
    }

    /// Neighbor-list rebuilds since step 0.
    pub(super) fn rebuilds(&self) -> u64 {
        self.earlier_rebuilds + self.backend.rebuilds()
    }

    pub(super) fn set_rebuilds(&mut self, rebuilds: u64) {
        self.earlier_rebuilds = rebuilds.saturating_sub(self.backend.rebuilds());
    }

    pub(super) fn take_timings(&mut self) -> Timings {
        self.backend.take_timings()
    }

    pub(super) fn peak_device_bytes(&self) -> u64 {
        self.backend.peak_device_bytes()
    }
}
