//! The seam between the fluid solver and a back end.

use meniscus_kernels::layout::fluid::{Findings, Flow, Object, Probe, Sensor, Tally};
use meniscus_kernels::layout::paint::{Dots, Easel};
use meniscus_kernels::layout::{Columns, Laps, Listing, Position};

use crate::gpu::SharedMemory;
use crate::solver::Halt;

/// Is shown the particles and, by index, their kicked velocities.
pub(crate) type Look<'a> = &'a mut dyn FnMut(&Columns, &(dyn Fn(usize) -> Option<[f32; 3]> + Sync));

pub(crate) trait Stepper: Send {
    /// Computes the kicked velocities, and leaves the particles as they are but for surface tension's
    /// part of the kick. The findings include the last drift's.
    fn forces(&mut self, flow: &Flow, objects: &[Object]) -> Result<Findings, Halt>;

    /// Must follow `forces`, always with as many sensors.
    fn sense(&mut self, sensors: &[Sensor]) -> Result<(), Halt>;

    fn readings(&self) -> Result<Vec<[f32; 2]>, Halt>;

    fn set_readings(&mut self, readings: &[[f32; 2]]) -> Result<(), Halt>;

    /// Must follow `forces`.
    fn listing(&self) -> Result<Listing, Halt>;

    /// For particles that were handed over at their anchors: builds their lists, and moves them on to `positions`.
    /// The flow must have no surface tension.
    fn relist(
        &mut self,
        flow: &Flow,
        objects: &[Object],
        listing: &Listing,
        positions: &[Position],
    ) -> Result<(), Halt>;

    /// Must follow `forces`. `objects` are where they will be afterwards.
    fn drift(&mut self, flow: &Flow, objects: &[Object]) -> Result<(), Halt>;

    /// Must come between `drift` and `forces`.
    fn add(&mut self, columns: &Columns) -> Result<(), Halt>;

    /// Shows the particles and, after `forces`, their kicked velocities.
    fn inspect(&self, look: Look) -> Result<(), Halt>;

    /// Must follow `forces`. Shows all particles, or else those in reach of a probe and returns the tally of all.
    /// `share` of the kick brings a velocity to the time of the positions.
    fn survey(&mut self, _: &Flow, _share: f32, _: &[Probe], look: Look) -> Result<Option<Tally>, Halt> {
        self.inspect(look).map(|()| None)
    }

    /// Makes dots where the particles are, if that is not the host. The dyes are by id, from the first fluid particle on.
    fn paint(
        &mut self,
        _: &Easel,
        _dyes: &[f32],
        _: Option<&SharedMemory>,
    ) -> Option<Result<(Dots, Vec<f32>), Halt>> {
        None
    }

    fn take_laps(&mut self) -> Laps;

    fn rebuilds(&self) -> u64;

    fn peak_device_bytes(&self) -> u64;
}
