//! The CUDA back end, behind the solver's seam.

use std::sync::Arc;

use meniscus_kernels::layout::{Columns, Descent, Draw, Forces, Motion, Progress, Torus, Totals, Velocity};
use meniscus_kernels::md::Md;
use meniscus_kernels::{Card, Error};

use super::stepper::{Halt, Stepper};
use crate::space::Crowding;

pub(crate) struct Gpu(Arc<Card>);

impl Gpu {
    /// The error says in one line why there is no usable card.
    pub(crate) fn open(shared_bytes: Option<u32>) -> Result<Self, String> {
        Card::open(shared_bytes).map(Self).map_err(|error| error.to_string())
    }

    pub(crate) fn name(&self) -> &str {
        self.0.name()
    }

    pub(crate) fn free_bytes(&self) -> f64 {
        self.0.free_bytes().unwrap_or(0) as f64
    }

    pub(crate) fn stepper(
        &self,
        torus: Torus,
        crowding: Crowding,
        forces: &Forces,
        columns: &Columns,
    ) -> Result<Box<dyn Stepper>, String> {
        // The largest tiles that still give every multiprocessor a few. Tiles of 512 are 8% slower on the melt.
        let share = columns.positions.len() as u32 / self.0.processors();
        let target = [256, 128].into_iter().find(|target| share >= 3 * target / 2).unwrap_or(64);
        let shape = crowding.tile_shape(torus.dimensions, target);
        Ok(Box::new(
            Md::new(&self.0, (torus, shape), forces, columns, crowding.neighbors)
                .map_err(|error| error.to_string())?,
        ))
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        match error {
            Error::Fault(fault) => Self::Fault(fault),
            other => Self::Device(other.to_string()),
        }
    }
}

impl Stepper for Md {
    fn advance(&mut self, motion: &Motion, draws: &[Draw], progress: &mut Progress) -> Result<(), Halt> {
        Ok(self.advance(motion, draws, progress)?)
    }

    fn measure(&mut self, motion: &Motion, progress: &Progress) -> Result<Totals, Halt> {
        Ok(self.measure(motion, progress)?)
    }

    fn descend(&mut self, _: &Motion, descent: &Descent) -> Result<(), Halt> {
        Ok(self.descend(descent)?)
    }

    fn inspect(&self, look: &mut dyn FnMut(&Columns, &[[f32; 4]])) -> Result<(), Halt> {
        let (columns, forces) = self.download()?;
        look(&columns, &forces);
        Ok(())
    }

    fn edit_velocities(&mut self, change: &mut dyn FnMut(&mut [Velocity])) -> Result<(), Halt> {
        Ok(self.edit_velocities(change)?)
    }

    fn rebuilds(&self) -> u64 {
        self.rebuilds()
    }

    fn peak_device_bytes(&self) -> u64 {
        self.card().peak_bytes() as u64
    }
}
