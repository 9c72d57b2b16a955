//! The fluid on the card: the launchers of `cuda/sph.cuh`.
//!
//! The host looks at the card once a step, between the forces and the drift. That costs microseconds,
//! and lets the time step, rigid bodies and inlets be written once for both back ends.

use std::cell::RefCell;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::buffer::Buffer;
use crate::card::Card;
use crate::error::Result;
use crate::launch::{Kernel, Program, argument};
use crate::layout::fluid::{Findings, Fixtures, Flow, Home, MAX_OBJECTS, Object, Probe, SIDES, Sensor};
use crate::layout::paint::Easel;
use crate::layout::{Columns, GONE, Listing, Position, TileShape, Torus};
use crate::neighbor::{Neighbors, Status, TileLaunch};
use crate::paint::{Painted, Painter};
use crate::shared::SharedMemory;
use crate::survey::{Surveyed, Surveyor};

const PASSES: [&str; 7] = ["normals", "tension", "walls", "forces", "forces_and_shifts", "loads", "drift"];
const SLOT_BYTES: u32 = 32;
/// The most that a pass keeps in shared memory beside the halo.
const FIXED_BYTES: u32 = 2176;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Control {
    status: Status,
    findings: Findings,
}

/// The second argument of every kernel. Fields of type `u64` are addresses on the card.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Fluid {
    findings: u64,
    objects: u64,
    homes: u64,
    distances: u64,
    spreads: u64,
    after: u64,
    kicked: u64,
    pub flow: Flow,
    sides: [[f32; 4]; SIDES],
}
const _: () = assert!(size_of::<Fluid>() == 336 && size_of::<Object>() == 168);

pub struct Sph {
    neighbors: Neighbors,
    control: Control,
    shared_control: Buffer<Control>,
    objects: Buffer<Object>,
    /// What `objects` holds, so that a scene at rest uploads nothing.
    uploaded: Vec<Object>,
    homes: Buffer<Home>,
    distances: Buffer<f32>,
    spreads: Buffer<[u32; 6]>,
    after: Buffer<[f32; 4]>,
    kicked: Buffer<[f32; 4]>,
    passes: [Kernel; 7],
    launches: [TileLaunch; 7],
    carry_walls: Kernel,
    start_afresh: Kernel,
    judge_lists: Kernel,
    surveyor: Surveyor,
    sense: Kernel,
    sensors: Buffer<Sensor>,
    readings: Buffer<[f32; 2]>,
    /// Particles that have been removed, and that the next sort will drop.
    gone: usize,
    /// How many had been removed in all at the last findings, and their volume.
    reported: (u32, i64),
    /// Kept, because mapping fresh memory for each report takes longer than the copy does.
    copy: RefCell<(Columns, Vec<[f32; 4]>)>,
    painter: Painter,
    card: Arc<Card>,
}

impl Sph {
    /// `neighbors` is the expected length of a list; it only tunes launches.
    pub fn new(
        card: &Arc<Card>,
        tiling: (Torus, TileShape),
        fixtures: &Fixtures,
        columns: &Columns,
        neighbors: f64,
    ) -> Result<Self> {
        card.bind()?;
        let program = Program::load(card, include_str!("../ptx/sph.ptx"))?;
        let [a, b, c, d, e, f, g] = PASSES.map(|name| Kernel::find(&program, name));
        let (passes, shared_control) = ([a?, b?, c?, d?, e?, f?, g?], Buffer::zeroed(card, 1)?);
        let mut neighbors = Neighbors::new(card, tiling, columns, neighbors, shared_control.address())?;
        Ok(Self {
            launches: neighbors.plan(passes.each_ref(), SLOT_BYTES)?,
            control: Control { status: Status::unsorted(), findings: Findings::none() },
            shared_control,
            objects: Buffer::zeroed(card, MAX_OBJECTS)?,
            uploaded: Vec::new(),
            homes: Buffer::from_slice(card, &fixtures.homes)?,
            distances: Buffer::from_slice(card, &fixtures.distances)?,
            spreads: Buffer::zeroed(card, neighbors.patches())?,
            after: Buffer::zeroed(card, neighbors.capacity())?,
            kicked: Buffer::zeroed(card, neighbors.capacity())?,
            neighbors,
            passes,
            carry_walls: Kernel::find(&program, "carry_walls")?,
            start_afresh: Kernel::find(&program, "start_afresh")?,
            judge_lists: Kernel::find(&program, "judge_lists")?,
            surveyor: Surveyor::new(card, &program)?,
            sense: Kernel::find(&program, "sense")?,
            sensors: Buffer::zeroed(card, 0)?,
            readings: Buffer::zeroed(card, 0)?,
            gone: 0,
            reported: (0, 0),
            copy: RefCell::default(),
            painter: Painter::default(),
            card: card.clone(),
        })
    }

    pub fn card(&self) -> &Card {
        &self.card
    }

    /// The largest halo that can be staged in shared memory with two blocks on a multiprocessor, and with one.
    pub fn halo_limits(card: &Card) -> [u32; 2] {
        [card.half_shared_bytes(), card.shared_bytes]
            .map(|bytes| bytes.saturating_sub(FIXED_BYTES) / SLOT_BYTES)
    }

    pub fn rebuilds(&self) -> u64 {
        self.control.status.rebuilds.into()
    }

    /// Rebuilds the lists if they are stale, and computes the kicked velocities. The findings include the last drift's.
    pub fn forces(&mut self, flow: &Flow, objects: &[Object]) -> Result<Findings> {
        let fluid = self.begin(flow, objects)?;
        let wanted = [
            flow.tension > 0.0,
            flow.tension > 0.0,
            true,
            !flow.shifts(),
            flow.shifts(),
            flow.flags & Object::LOADED != 0,
        ];
        loop {
            let rebuilding = self.control.status.stale != 0;
            if rebuilding {
                self.shared_control.upload(&[self.control])?;
                self.neighbors.queue_rebuild()?;
                self.queue_for_each(&self.start_afresh, &fluid)?;
            }
            (0..wanted.len()).filter(|&pass| wanted[pass]).try_for_each(|pass| self.queue(pass, &fluid))?;
            self.look()?;
            if rebuilding {
                self.neighbors.forget(std::mem::take(&mut self.gone));
            }
            if self.control.status.fault != 0 {
                let grown = self.neighbors.make_room(&mut self.control.status);
                self.launches = self.neighbors.plan(self.passes.each_ref(), SLOT_BYTES)?;
                grown?;
            }
            if self.control.status.stale == 0 {
                let Findings { removed, removed_volume, .. } = self.control.findings;
                let before = std::mem::replace(&mut self.reported, (removed, removed_volume));
                let (removed, removed_volume) = (removed - before.0, removed_volume - before.1);
                return Ok(Findings { removed, removed_volume, ..self.control.findings });
            }
        }
    }

    /// Must follow [`Self::forces`], always with as many sensors. Does not wait for the card.
    pub fn sense(&mut self, sensors: &[Sensor]) -> Result<()> {
        self.card.bind()?;
        self.sensors.resize(sensors.len())?;
        self.readings.resize(sensors.len())?;
        self.sensors.upload(sensors)?;
        let (grid, count) = (self.sense.grid(27 * 32, 0, sensors.len())?, sensors.len() as u32);
        let (space, sensors, readings) =
            (&self.launches[0].space, self.sensors.address(), self.readings.address());
        // SAFETY: the arguments match, both buffers hold `count` items, and the bins are those of the last sort.
        unsafe {
            self.sense
                .launch(grid, &[argument(space), argument(&sensors), argument(&readings), argument(&count)])
        }
    }

    pub fn readings(&self) -> Result<Vec<[f32; 2]>> {
        self.card.bind()?;
        self.readings.download(self.readings.len())
    }

    pub fn set_readings(&mut self, readings: &[[f32; 2]]) -> Result<()> {
        self.card.bind()?;
        self.readings.resize(readings.len()).and_then(|()| self.readings.upload(readings))
    }

    /// Must follow [`Self::forces`].
    pub fn listing(&self) -> Result<Listing> {
        self.card.bind()?;
        let mut spreads = vec![self.control.status.moved_far];
        spreads.extend(self.spreads.download::<u32>(6 * self.spreads.len())?);
        Ok(Listing { spreads, ..self.neighbors.listing()? })
    }

    /// For particles that were handed over at their anchors: builds their lists, and moves them on to `positions`.
    pub fn relist(
        &mut self,
        flow: &Flow,
        objects: &[Object],
        listing: &Listing,
        positions: &[Position],
    ) -> Result<()> {
        self.card.bind()?;
        self.neighbors.shape_as(listing);
        self.launches = self.neighbors.plan(self.passes.each_ref(), SLOT_BYTES)?;
        self.forces(flow, objects)?;
        self.neighbors.positions[self.control.status.parity as usize].upload(positions)?;
        self.gone = positions.iter().filter(|position| position.kind == GONE).count();
        match listing.spreads.split_first() {
            Some((&moved_far, spreads)) if spreads.len() == 6 * self.spreads.len() => {
                self.control.status.moved_far = moved_far;
                self.spreads.upload(spreads.as_chunks().0)?;
            }
            // Nothing says how far they have moved.
            _ => self.control.status.stale = 1,
        }
        self.control.findings = Findings::none();
        self.shared_control.upload(&[self.control])
    }

    /// Must follow [`Self::forces`]. Does not wait for the card.
    pub fn drift(&mut self, flow: &Flow, objects: &[Object]) -> Result<()> {
        let fluid = self.begin(flow, objects)?;
        if flow.flags & Object::MOVES != 0 {
            self.queue_for_each(&self.carry_walls, &fluid)?;
        }
        self.queue(PASSES.len() - 1, &fluid)?;
        let grid = self.judge_lists.grid(128, 0, self.spreads.len().div_ceil(128))?;
        let arguments =
            [argument(&self.launches[0].space), argument(&fluid.spreads), argument(&flow.half_skin2)];
        // SAFETY: the arguments match, and there is a spread for each patch.
        unsafe { self.judge_lists.launch(grid, &arguments) }
    }

    /// Must follow [`Self::forces`]. `share` of the kick brings a velocity to the time of the positions.
    pub fn survey(&mut self, flow: &Flow, share: f32, probes: &[Probe]) -> Result<Surveyed> {
        self.card.bind()?;
        self.surveyor.survey(
            (self.launches[0].space, self.neighbors.count()),
            &self.fluid(flow),
            share,
            probes,
        )
    }

    /// Adds particles. Must come between [`Self::drift`] and [`Self::forces`].
    pub fn add(&mut self, columns: &Columns) -> Result<()> {
        self.card.bind()?;
        self.look()?;
        self.control.status.stale = 1;
        if self.neighbors.append(columns, self.control.status.parity)? {
            self.after.resize(self.neighbors.capacity())?;
            self.kicked.resize(self.neighbors.capacity())?;
            self.launches = self.neighbors.plan(self.passes.each_ref(), SLOT_BYTES)?;
        }
        Ok(())
    }

    /// Shows the particles and, after [`Self::forces`], their kicked velocities.
    pub fn inspect(&self, look: impl FnOnce(&Columns, &[[f32; 4]])) -> Result<()> {
        self.card.bind()?;
        let (columns, kicked) = &mut *self.copy.borrow_mut();
        self.neighbors.download(self.control.status.parity, columns)?;
        self.kicked.download_over(self.neighbors.count(), kicked)?;
        look(columns, kicked);
        Ok(())
    }

    /// Must follow [`Self::forces`]. `dyes` are by id, from the first fluid particle on.
    pub fn paint(&mut self, easel: &Easel, dyes: &[f32], shared: Option<&SharedMemory>) -> Result<Painted> {
        self.painter.paint(&self.card, (self.launches[0].space, self.neighbors.count()), easel, dyes, shared)
    }

    /// Waits for the card and reads its findings.
    fn look(&mut self) -> Result<()> {
        let known = self.control.findings.removed;
        self.shared_control.download_into(std::slice::from_mut(&mut self.control))?;
        self.gone += (self.control.findings.removed - known) as usize;
        Ok(())
    }

    fn begin(&mut self, flow: &Flow, objects: &[Object]) -> Result<Fluid> {
        self.card.bind()?;
        assert!(flow.objects as usize == objects.len(), "the kernels would read past the objects");
        if bytemuck::cast_slice::<_, u8>(objects) != bytemuck::cast_slice::<_, u8>(&self.uploaded) {
            self.objects.upload(objects)?;
            objects.clone_into(&mut self.uploaded);
        }
        Ok(self.fluid(flow))
    }

    fn fluid(&self, flow: &Flow) -> Fluid {
        Fluid {
            findings: self.shared_control.address() + std::mem::offset_of!(Control, findings) as u64,
            objects: self.objects.address(),
            homes: self.homes.address(),
            distances: self.distances.address(),
            spreads: self.spreads.address(),
            after: self.after.address(),
            kicked: self.kicked.address(),
            flow: *flow,
            sides: std::array::from_fn(|side| self.uploaded[side].plane()),
        }
    }

    /// Launches a kernel that takes a thread a particle.
    fn queue_for_each(&self, kernel: &Kernel, fluid: &Fluid) -> Result<()> {
        let count = self.neighbors.count();
        let (grid, space) =
            (kernel.grid(256, 0, count.div_ceil(256))?, self.launches[0].space.with_count(count));
        // SAFETY: the arguments match, and the kernel touches `count` items of each column.
        unsafe { kernel.launch(grid, &[argument(&space), argument(fluid)]) }
    }

    fn queue(&self, pass: usize, fluid: &Fluid) -> Result<()> {
        let TileLaunch { grid, space } = &self.launches[pass];
        // SAFETY: the arguments match. `Neighbors::plan` sized the launch, the scratch columns are as long as
        // the others, and every wall particle has a home and an object.
        unsafe { self.passes[pass].launch(*grid, &[argument(space), argument(fluid)]) }
    }
}
