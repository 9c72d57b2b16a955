//! The interface between the molecular solver and a back end, which is the CPU or a GPU.

use meniscus_kernels::layout::analysis::{AnalysisParams, AnalysisQuery};
use meniscus_kernels::layout::render::{RenderParticles, RenderSettings};
use meniscus_kernels::layout::{
    BoxMapping, BoxScaling, GhostLink, GroupSums, IntegratorParams, MinimizerStep, ParticleColumns,
    PassPurpose, PassShare, Position, SavedLists, StepState, ThermostatDraw, Timings, Totals, Velocity,
};

use crate::api::solver::{DeferredColumns, Halt};
use crate::device::renderer_memory::RendererMemory;
use crate::ranks::decomposition::Subdomain;

/// Holds the atoms and computes on them. Atoms are in the back end's own order, which changes at every
/// rebuild of the neighbor lists; their ids are in the velocity column.
pub(crate) trait MdBackend: Send {
    /// Takes one step for each of `thermostat_draws`. After a fault, `step_state` describes the last good
    /// step.
    fn advance(
        &mut self,
        integrator: &IntegratorParams,
        thermostat_draws: &[ThermostatDraw],
        step_state: &mut StepState,
    ) -> Result<(), Halt>;

    /// Computes forces, energies and the virial without changing the trajectory. The forces stay available to
    /// `minimize_step` and `inspect`.
    fn measure(&mut self, integrator: &IntegratorParams, step_state: &StepState) -> Result<Totals, Halt>;

    /// The same for a barostat. It may leave out the energies.
    fn measure_pressure(
        &mut self,
        integrator: &IntegratorParams,
        step_state: &StepState,
    ) -> Result<Totals, Halt> {
        self.measure(integrator, step_state)
    }

    /// Measures, and returns each atom's share of the pair and many-body virials, in the order of `inspect`.
    fn atom_virials(
        &mut self,
        integrator: &IntegratorParams,
        step_state: &StepState,
    ) -> Result<Vec<[f32; 6]>, Halt>;

    /// The sums over one of the groups that stages act on. For the number after the last possible group, only
    /// `force` is summed, and is that of the indenter on the atoms. It must directly follow `measure`.
    fn sum_group(
        &mut self,
        integrator: &IntegratorParams,
        step_state: &StepState,
        group: usize,
    ) -> Result<GroupSums, Halt>;

    /// Takes one step of the minimizer. It must directly follow `measure`.
    fn minimize_step(
        &mut self,
        integrator: &IntegratorParams,
        minimizer_step: &MinimizerStep,
    ) -> Result<(), Halt>;

    /// Calls `visit` with the atoms and with each one's force and potential energy. The second argument is
    /// valid only directly after `measure`.
    fn inspect(&self, visit: &mut dyn FnMut(&ParticleColumns, &[[f32; 4]])) -> Result<(), Halt>;

    /// Returns a copy of what `inspect` shows.
    fn download(&self) -> Result<(ParticleColumns, Vec<[f32; 4]>), Halt> {
        let mut copy = Default::default();
        self.inspect(&mut |columns, forces| copy = (columns.clone(), forces.to_vec())).map(|()| copy)
    }

    /// What `download` would return, for another thread to fetch. The forces may be left out unless
    /// `has_forces`. `None` if the back end has no quicker way than `download`.
    fn download_later(&self, _has_forces: bool) -> Result<Option<DeferredColumns>, Halt> {
        Ok(None)
    }

    /// The wrapped positions in id order. `None` if the back end has no quicker way to them than `download`.
    fn positions(&mut self, _: &BoxMapping, _: &rayon::ThreadPool) -> Result<Option<Vec<[f64; 3]>>, Halt> {
        Ok(None)
    }

    /// Lets `change` rewrite the stored velocities. It must keep the ids and their order.
    fn edit_velocities(&mut self, change: &mut dyn FnMut(&mut [Velocity])) -> Result<(), Halt>;

    /// Lets `change` rewrite positions and image flags. It must keep their order. The neighbor lists become
    /// stale.
    fn edit_positions(&mut self, change: &mut dyn FnMut(&mut ParticleColumns)) -> Result<(), Halt>;

    /// Runs an analysis query. It must follow `measure`, which brings the neighbor lists up to date.
    fn run_query(
        &mut self,
        query: AnalysisQuery,
        params: &AnalysisParams,
        marks: &[u8],
    ) -> Result<Vec<f64>, Halt>;

    /// The fixed-point positions from which mean squared displacements are measured, by origin set and then
    /// by id. Empty before the first [`AnalysisQuery::Displacements`].
    fn msd_origins(&self) -> Result<Vec<[i64; 3]>, Halt>;

    fn set_msd_origins(&mut self, msd_origins: &[[i64; 3]]) -> Result<(), Halt>;

    /// What a checkpoint needs to rebuild the same neighbor lists. It must follow `measure`.
    fn saved_lists(&self) -> Result<SavedLists, Halt>;

    /// Resumes from a checkpoint. The back end must have been created with the atoms at their reference
    /// positions: this builds the neighbor lists there, and then moves the atoms to `positions`.
    fn restore_lists(&mut self, saved_lists: &SavedLists, positions: &[Position]) -> Result<(), Halt>;

    /// Applies a barostat's rescaling of the box and the velocities. The neighbor lists become stale.
    fn scale_box(&mut self, scaling: &BoxScaling) -> Result<(), Halt>;

    fn set_gravity(&mut self, gravity: [f32; 3]) -> Result<(), Halt>;

    /// Makes the viewer's render particles on the GPU. Returns `None` if the atoms are on the host, where the
    /// caller makes them itself. The query is for a color that shows the local structure.
    fn render(
        &mut self,
        _: &IntegratorParams,
        _: &StepState,
        _: &RenderSettings,
        _: Option<&AnalysisParams>,
        _: RendererMemory,
    ) -> Option<Result<(RenderParticles, Vec<f32>), Halt>> {
        None
    }

    /// Returns the time spent in each phase since the last call.
    fn take_timings(&mut self) -> Timings;

    /// How often this back end has rebuilt the neighbor lists.
    fn rebuilds(&self) -> u64;

    fn peak_device_bytes(&self) -> u64;
}

/// What a step or a measurement is given.
pub(crate) type PassInputs<'a> = (&'a IntegratorParams, &'a StepState, ThermostatDraw);

/// A back end that can be one of several ranks. Its methods of [`MdBackend`] then show ghosts too, and its sums are
/// over the atoms that it owns. `ranked/` makes one system of all of them.
pub(crate) trait MdSubdomain: MdBackend + Subdomain<Halt> {
    /// `has_passive` says whether any rank has frozen atoms that ignore each other.
    fn share_with_ranks(&mut self, has_passive: bool) -> Result<(), Halt>;

    /// Brings the ghosts up to date, and computes the forces. A step leaves the new positions for
    /// [`Self::commit_step`]. `virials` receives that of each atom, by index.
    fn run_pass(
        &mut self,
        purpose: PassPurpose,
        inputs: PassInputs,
        virials: Option<&mut Vec<[f32; 6]>>,
        link: &mut dyn GhostLink,
    ) -> Result<PassShare, Halt>;

    fn commit_step(&mut self);

    /// Whether the minimizer has moved an atom by more than half the skin.
    fn is_stale(&self) -> bool;

    /// For a resumed run, before its first rebuild.
    fn restore_tile_shape(&mut self, saved_lists: &SavedLists);

    /// Moves the atoms and keeps the lists.
    fn replace_positions(&mut self, positions: &[Position]) -> Result<(), Halt>;
}
