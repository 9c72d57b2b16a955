//! The card, behind the fluid solver's seam.

use meniscus_kernels::layout::fluid::{Findings, Fixtures, Flow, Object, Probe, Sensor, Tally};
use meniscus_kernels::layout::paint::{Dots, Easel};
use meniscus_kernels::layout::{Columns, Laps, Listing, Position, Torus};
use meniscus_kernels::sph::Sph;

use super::stepper::{Look, Stepper};
use crate::gpu::{Gpu, SharedMemory};
use crate::solver::Halt;
use crate::space::Crowding;

impl Gpu {
    pub(crate) fn fluid(
        &self,
        torus: Torus,
        crowding: Crowding,
        fixtures: &Fixtures,
        columns: &Columns,
    ) -> Result<Box<dyn Stepper>, String> {
        let shape = |most| crowding.tile_shape(torus.dimensions, self.tile_size(crowding, most));
        let [half, whole] = Sph::halo_limits(&self.0);
        let fitting = [(512, half), (512, whole), (256, whole), (128, whole)]
            .into_iter()
            .find_map(|(most, slots)| crowding.confined(torus.dimensions, shape(most), slots));
        let sph =
            Sph::new(&self.0, (torus, fitting.unwrap_or(shape(64))), fixtures, columns, crowding.neighbors);
        Ok(Box::new(sph.map_err(|error| error.to_string())?))
    }
}

fn show(look: Look, columns: &Columns, kicked: &[[f32; 4]]) {
    look(columns, &|index| kicked.get(index).map(|&[x, y, z, _]| [x, y, z]));
}

impl Stepper for Sph {
    fn forces(&mut self, flow: &Flow, objects: &[Object]) -> Result<Findings, Halt> {
        Ok(self.forces(flow, objects)?)
    }

    fn sense(&mut self, sensors: &[Sensor]) -> Result<(), Halt> {
        Ok(self.sense(sensors)?)
    }

    fn readings(&self) -> Result<Vec<[f32; 2]>, Halt> {
        Ok(self.readings()?)
    }

    fn set_readings(&mut self, readings: &[[f32; 2]]) -> Result<(), Halt> {
        Ok(self.set_readings(readings)?)
    }

    fn listing(&self) -> Result<Listing, Halt> {
        Ok(self.listing()?)
    }

    fn relist(
        &mut self,
        flow: &Flow,
        objects: &[Object],
        listing: &Listing,
        positions: &[Position],
    ) -> Result<(), Halt> {
        Ok(self.relist(flow, objects, listing, positions)?)
    }

    fn drift(&mut self, flow: &Flow, objects: &[Object]) -> Result<(), Halt> {
        Ok(self.drift(flow, objects)?)
    }

    fn add(&mut self, columns: &Columns) -> Result<(), Halt> {
        Ok(self.add(columns)?)
    }

    fn paint(
        &mut self,
        easel: &Easel,
        dyes: &[f32],
        shared: Option<&SharedMemory>,
    ) -> Option<Result<(Dots, Vec<f32>), Halt>> {
        Some(self.paint(easel, dyes, shared.map(|shared| &shared.0)).map_err(Halt::from))
    }

    fn inspect(&self, look: Look) -> Result<(), Halt> {
        Ok(self.inspect(|columns, kicked| show(look, columns, kicked))?)
    }

    fn survey(
        &mut self,
        flow: &Flow,
        share: f32,
        probes: &[Probe],
        look: Look,
    ) -> Result<Option<Tally>, Halt> {
        let (tally, columns, kicked) = self.survey(flow, share, probes)?;
        show(look, &columns, &kicked);
        Ok(Some(tally))
    }

    fn take_laps(&mut self) -> Laps {
        self.card().take_laps()
    }

    fn rebuilds(&self) -> u64 {
        self.rebuilds()
    }

    fn peak_device_bytes(&self) -> u64 {
        self.card().peak_bytes() as u64
    }
}
