//! The CUDA back end, behind the solvers' seams.

use std::sync::Arc;

use meniscus_kernels::layout::fluid::{Findings, Fixtures, Flow, Object, Probe, Sensor, Tally};
use meniscus_kernels::layout::inquiry::{Inquiry, Question};
use meniscus_kernels::layout::paint::{Dots, Easel};
use meniscus_kernels::layout::{
    Columns, Descent, Draw, Forces, Laps, Listing, Motion, Position, Progress, Stretch, Torus, Totals,
    Velocity,
};
use meniscus_kernels::md::Md;
use meniscus_kernels::sph::Sph;
use meniscus_kernels::{Card, Checkup, Error};
use serde_json::{Value, json};

use crate::machine::Lack;
use crate::md::Stepper;
use crate::solver::Halt;
use crate::space::Crowding;
use crate::sph::Look;

#[derive(Clone)]
pub(crate) struct Gpu(Arc<Card>);

/// Memory that a renderer owns and the card writes.
pub struct SharedMemory(meniscus_kernels::SharedMemory);

impl SharedMemory {
    /// That of the card, if there is one, as Vulkan gives it.
    pub fn card_uuid() -> Option<[u8; 16]> {
        Card::open(None).and_then(|card| card.uuid()).ok()
    }

    /// # Safety
    /// `descriptor` is an opaque file descriptor of a dedicated Vulkan allocation of `bytes` on the card.
    /// On success it is no longer the caller's.
    pub unsafe fn import(descriptor: i32, bytes: usize) -> Result<Self, String> {
        // SAFETY: the contract is the same.
        let import = |card| unsafe { meniscus_kernels::SharedMemory::import(&card, descriptor, bytes) };
        Card::open(None).and_then(import).map(Self).map_err(|error| error.to_string())
    }
}

impl Gpu {
    /// The error says in one line why there is no usable card.
    pub(crate) fn open(shared_bytes: Option<u32>) -> Result<Self, String> {
        Card::open(shared_bytes).map(Self).map_err(|error| error.to_string())
    }

    pub(crate) fn examine() -> Result<Value, Lack> {
        let Checkup { cuda, cards, free_bytes, upload, download, on_card } = Card::open(None)
            .and_then(|card| Checkup::of(&card))
            .map_err(|error| Lack { cause: error.to_string(), remedy: error.remedy().into() })?;
        let cards: Vec<_> =
            cards.iter().map(|(name, bytes)| json!({ "name": name, "memory_bytes": bytes })).collect();
        Ok(json!({
            "cuda_version": format!("{}.{}", cuda.0, cuda.1),
            "cards": cards,
            "free_bytes": free_bytes,
            "bytes_per_second": { "to_card": upload, "from_card": download, "on_card": on_card },
        }))
    }

    pub(crate) fn count() -> usize {
        Card::count()
    }

    pub(crate) fn profile(&self) {
        self.0.profile();
    }

    pub(crate) fn name(&self) -> &str {
        self.0.name()
    }

    pub(crate) fn free_bytes(&self) -> f64 {
        self.0.free_bytes().unwrap_or(0) as f64
    }

    /// The largest tiles, up to `most` particles, that still give every multiprocessor a few.
    fn tile_size(&self, crowding: Crowding, most: u32) -> u32 {
        let share = crowding.particles / self.0.processors();
        [512, 256, 128].into_iter().find(|&target| target <= most && share >= 3 * target / 2).unwrap_or(64)
    }

    pub(crate) fn fluid(
        &self,
        torus: Torus,
        crowding: Crowding,
        fixtures: &Fixtures,
        columns: &Columns,
    ) -> Result<Box<dyn crate::sph::Stepper>, String> {
        let shape = |most| crowding.tile_shape(torus.dimensions, self.tile_size(crowding, most));
        let [half, whole] = Sph::halo_limits(&self.0);
        let fitting = [(512, half), (512, whole), (256, whole), (128, whole)]
            .into_iter()
            .find_map(|(most, slots)| crowding.confined(torus.dimensions, shape(most), slots));
        let sph =
            Sph::new(&self.0, (torus, fitting.unwrap_or(shape(64))), fixtures, columns, crowding.neighbors);
        Ok(Box::new(sph.map_err(|error| error.to_string())?))
    }

    pub(crate) fn molecules(
        &self,
        torus: Torus,
        crowding: Crowding,
        forces: &Forces,
        columns: &Columns,
    ) -> Result<Box<dyn Stepper>, String> {
        // Tiles of 512 are 8% slower on the melt.
        let mut shape = crowding.tile_shape(torus.dimensions, self.tile_size(crowding, 256));
        if forces.wiring.is_some() && crowding.tile_shape(torus.dimensions, 256).rows_y == 1 {
            shape.target = crowding.even_tile(&torus, self.0.processors());
        }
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

    fn download(&self) -> Result<(Columns, Vec<[f32; 4]>), Halt> {
        Ok(self.download()?)
    }

    fn edit_velocities(&mut self, change: &mut dyn FnMut(&mut [Velocity])) -> Result<(), Halt> {
        Ok(self.edit_velocities(change)?)
    }

    fn ask(&mut self, question: Question, inquiry: &Inquiry) -> Result<Vec<f64>, Halt> {
        Ok(self.ask(question, inquiry)?)
    }

    fn marks(&self) -> Result<Vec<[i64; 3]>, Halt> {
        Ok(self.marks()?)
    }

    fn set_marks(&mut self, marks: &[[i64; 3]]) -> Result<(), Halt> {
        Ok(self.set_marks(marks)?)
    }

    fn listing(&self) -> Result<Listing, Halt> {
        Ok(self.listing()?)
    }

    fn relist(&mut self, listing: &Listing, positions: &[Position]) -> Result<(), Halt> {
        Ok(self.relist(listing, positions)?)
    }

    fn stretch(&mut self, stretch: &Stretch) -> Result<(), Halt> {
        Ok(self.stretch(stretch)?)
    }

    fn set_gravity(&mut self, gravity: [f32; 3]) -> Result<(), Halt> {
        Ok(self.set_gravity(gravity)?)
    }

    fn paint(
        &mut self,
        (motion, progress): (&Motion, &Progress),
        easel: &Easel,
        shared: Option<&SharedMemory>,
    ) -> Option<Result<(Dots, Vec<f32>), Halt>> {
        let measured = self.measure(motion, progress);
        Some(measured.and_then(|_| self.paint(easel, shared.map(|shared| &shared.0))).map_err(Halt::from))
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

fn show(look: Look, columns: &Columns, kicked: &[[f32; 4]]) {
    look(columns, &|index| kicked.get(index).map(|&[x, y, z, _]| [x, y, z]));
}

impl crate::sph::Stepper for Sph {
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
