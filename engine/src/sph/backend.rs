//! The interface between the SPH solver and a back end, which holds the particles and runs the passes.
//!
//! The types put the calls of a step in order: [`SphParticles::forces`], then [`SphForces::drift`], then
//! [`Drifted::add_particles`]. Whatever needs valid neighbor lists or kicked velocities is a method of
//! [`SphForces`], which the drift consumes.

use meniscus_kernels::layout::fluid::{
    FixedLoad, FluidTotals, GaugeRegion, PressureGauge, SphObject, SphObjects, SphParams, SphReductions,
};
use meniscus_kernels::layout::render::{RenderParticles, RenderSettings};
use meniscus_kernels::layout::{GhostLink, ParticleColumns, Position, SavedLists, Timings};

use crate::api::solver::{DeferredColumns, Halt};
use crate::device::renderer_memory::RendererMemory;
use crate::ranks::decomposition::{Decomposition, Subdomain};

/// The kicked velocity of the particle at an index, if there is one.
pub(crate) type KickedVelocities<'a> = &'a (dyn Fn(usize) -> Option<[f32; 3]> + Sync);

pub(crate) type ParticleVisitor<'a> = &'a mut dyn FnMut(&ParticleColumns, KickedVelocities);

/// Shows what a GPU has downloaded.
#[cfg(any(feature = "cuda", feature = "wgpu"))]
pub(super) fn visit_columns(visit: ParticleVisitor, columns: &ParticleColumns, kicked_velocity: &[[f32; 4]]) {
    visit(columns, &|index| kicked_velocity.get(index).map(|&[x, y, z, _]| [x, y, z]));
}

/// What a back end implements. The solver reaches it only through [`SphParticles`], [`SphForces`] and
/// [`Drifted`], whose methods of the same names say what each must do.
pub(crate) trait SphBackend: Send {
    fn forces(&mut self, params: &SphParams, objects: SphObjects) -> Result<SphReductions, Halt>;

    /// Builds the lists where the particles are, then moves the particles to `positions`.
    fn restore_lists(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
        lists: &SavedLists,
        positions: &[Position],
    ) -> Result<(), Halt>;

    /// Replaces the [`Self::loads`] with those that `params` asks for.
    fn sum_loads(&mut self, params: &SphParams, objects: SphObjects) -> Result<(), Halt>;

    /// The loads that were last summed, by object. Empty if the step needs none.
    fn loads(&self) -> &[FixedLoad];

    fn sample_pressure(&mut self, gauges: &[PressureGauge]) -> Result<(), Halt>;

    fn readings(&self) -> Result<Vec<[f32; 2]>, Halt>;

    fn set_readings(&mut self, readings: &[[f32; 2]]) -> Result<(), Halt>;

    fn saved_lists(&self) -> Result<SavedLists, Halt>;

    fn drift(&mut self, params: &SphParams, objects: SphObjects) -> Result<(), Halt>;

    fn add_particles(&mut self, columns: &ParticleColumns) -> Result<(), Halt>;

    fn inspect(&self, visit: ParticleVisitor) -> Result<(), Halt>;

    /// A copy of the particles, without ghosts.
    fn columns(&self) -> Result<ParticleColumns, Halt> {
        let mut copy = ParticleColumns::default();
        self.inspect(&mut |columns, _| copy = columns.clone()).map(|()| copy)
    }

    /// What `inspect` would show, for another thread to fetch. `None` if the back end has no quicker way.
    fn download_later(&self) -> Result<Option<DeferredColumns>, Halt> {
        Ok(None)
    }

    fn measure(
        &mut self,
        _: &SphParams,
        _kick_fraction: f32,
        _: &[GaugeRegion],
        visit: ParticleVisitor,
    ) -> Result<Option<FluidTotals>, Halt> {
        self.inspect(visit).map(|()| None)
    }

    fn render(
        &mut self,
        _: &RenderSettings,
        _dyes: &[f32],
        _: RendererMemory,
    ) -> Option<Result<(RenderParticles, Vec<f32>), Halt>> {
        None
    }

    fn take_timings(&mut self) -> Timings;

    fn rebuilds(&self) -> u64;

    fn peak_device_bytes(&self) -> u64;
}

/// A back end that can be one of several ranks. Its sums are then over the particles that it owns, and `ranked.rs` makes
/// one system of all of them.
pub(crate) trait SphSubdomain: SphBackend + Subdomain<Halt> {
    fn share_with_ranks(&mut self) -> Result<(), Halt>;

    /// After a drift: whether the particles of all ranks have moved so far that the lists must be rebuilt.
    fn agree_on_rebuild(
        &mut self,
        params: &SphParams,
        decomposition: &mut Decomposition,
    ) -> Result<bool, Halt>;

    /// [`SphBackend::forces`], with lists that are known to be current.
    fn forces_with_ghosts(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
        link: &mut dyn GhostLink,
    ) -> Result<SphReductions, Halt>;

    fn drift_with_ghosts(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
        link: &mut dyn GhostLink,
    ) -> Result<(), Halt>;

    /// For a resumed run, before its first rebuild.
    fn restore_tile_shape(&mut self, _: &SavedLists) {}

    /// Moves the particles and keeps the lists.
    fn replace_positions(&mut self, positions: &[Position]) -> Result<(), Halt>;
}

/// The particles on a back end. Its own methods may be called at any point of a step.
pub(super) struct SphParticles(Box<dyn SphBackend>);

/// Proof that the lists and the kicked velocities are those of the present positions.
pub(super) struct SphForces(());

/// Particles that have moved, and whose forces have yet to be computed.
pub(super) struct Drifted<'a>(&'a mut SphParticles);

impl SphParticles {
    pub(super) fn new(backend: Box<dyn SphBackend>) -> Self {
        Self(backend)
    }

    /// Rebuilds the lists if they are stale, and computes the kicked velocities. The particles do not change,
    /// except that surface tension kicks their stored velocities. The reductions include the particles that
    /// the last drift removed.
    pub(super) fn forces(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
    ) -> Result<(SphForces, SphReductions), Halt> {
        self.0.forces(params, objects).map(|reductions| (SphForces(()), reductions))
    }

    /// [`Self::forces`] for a saved state. The back end must have been given the particles at their reference
    /// positions: this builds the `lists` there, if there are any, and moves the particles on to `positions`. It leaves out
    /// surface tension, whose kick is already in the saved velocities.
    pub(super) fn restore_forces(
        &mut self,
        params: &SphParams,
        objects: SphObjects,
        lists: Option<&SavedLists>,
        positions: &[Position],
    ) -> Result<(SphForces, SphReductions), Halt> {
        let params = SphParams { surface_tension: 0.0, ..*params };
        if let Some(lists) = lists {
            self.0.restore_lists(&params, objects, lists, positions)?;
        }
        self.forces(&params, objects)
    }

    /// Right after [`Self::forces`]: the loads on the objects that the fluid moves. Empty if there are none.
    pub(super) fn coupled_loads(&self) -> &[FixedLoad] {
        self.0.loads()
    }

    /// Calls `visit` on all particles, ghosts included. Their kicked velocities are out of date if a step has failed.
    pub(super) fn inspect(&self, visit: ParticleVisitor) -> Result<(), Halt> {
        self.0.inspect(visit)
    }

    pub(super) fn download_later(&self) -> Result<Option<DeferredColumns>, Halt> {
        self.0.download_later()
    }

    /// A copy of the particles that this rank owns, in the order of the last sort.
    pub(super) fn columns(&self) -> Result<ParticleColumns, Halt> {
        self.0.columns()
    }

    /// The filtered sums of each [`PressureGauge`], rank by rank.
    pub(super) fn readings(&self) -> Result<Vec<[f32; 2]>, Halt> {
        self.0.readings()
    }

    pub(super) fn set_readings(&mut self, readings: &[[f32; 2]]) -> Result<(), Halt> {
        self.0.set_readings(readings)
    }

    pub(super) fn take_timings(&mut self) -> Timings {
        self.0.take_timings()
    }

    pub(super) fn rebuilds(&self) -> u64 {
        self.0.rebuilds()
    }

    pub(super) fn peak_device_bytes(&self) -> u64 {
        self.0.peak_device_bytes()
    }
}

impl SphForces {
    /// The loads on the solids that have a gauge and are not free bodies. A step does not sum those.
    pub(super) fn gauged_loads<'a>(
        &self,
        particles: &'a mut SphParticles,
        params: &SphParams,
        objects: SphObjects,
    ) -> Result<&'a [FixedLoad], Halt> {
        particles.0.sum_loads(&SphParams { loaded_flag: SphObject::GAUGED, ..*params }, objects)?;
        Ok(particles.0.loads())
    }

    /// Blends the present pressures into the gauges' readings. Every call must give the same gauges, in
    /// order.
    pub(super) fn sample_pressure(
        &self,
        particles: &mut SphParticles,
        gauges: &[PressureGauge],
    ) -> Result<(), Halt> {
        if gauges.is_empty() { Ok(()) } else { particles.0.sample_pressure(gauges) }
    }

    /// What [`SphParticles::restore_forces`] needs to build the same lists again.
    pub(super) fn saved_lists(&self, particles: &SphParticles) -> Result<SavedLists, Halt> {
        particles.0.saved_lists()
    }

    /// Calls `visit` on all particles; or only on those inside `regions`, and then returns the totals over
    /// all.
    /// `kick_fraction` of the kick brings a velocity to the time of the positions.
    pub(super) fn measure(
        &self,
        particles: &mut SphParticles,
        params: &SphParams,
        kick_fraction: f32,
        regions: &[GaugeRegion],
        visit: ParticleVisitor,
    ) -> Result<Option<FluidTotals>, Halt> {
        particles.0.measure(params, kick_fraction, regions, visit)
    }

    /// Makes the render particles on the device; `None` if the host must do that. `dyes` is indexed by id
    /// minus the first fluid particle's id.
    pub(super) fn render(
        &self,
        particles: &mut SphParticles,
        settings: &RenderSettings,
        dyes: &[f32],
        shared: RendererMemory,
    ) -> Option<Result<(RenderParticles, Vec<f32>), Halt>> {
        particles.0.render(settings, dyes, shared)
    }

    /// Solves the continuity equation and moves the particles. `objects` are as at the end of the step.
    pub(super) fn drift<'a>(
        self,
        particles: &'a mut SphParticles,
        params: &SphParams,
        objects: SphObjects,
    ) -> Result<Drifted<'a>, Halt> {
        particles.0.drift(params, objects).map(|()| Drifted(particles))
    }
}

impl Drifted<'_> {
    pub(super) fn add_particles(self, columns: &ParticleColumns) -> Result<(), Halt> {
        if columns.positions.is_empty() { Ok(()) } else { self.0.0.add_particles(columns) }
    }
}
