//! The particles and their neighbor lists on the GPU, which every program binds as its first group.

use std::cell::RefCell;
use std::mem::offset_of;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use wgpu::{BindGroup, Buffer, CommandEncoder};

use super::context::WgpuContext;
use super::dispatch::{SMALL_READ, Span, readable};
use super::error::{Result, WgpuError};
use super::space::{Space, first_bound, patches};
use super::twin::to_words;
use crate::layout::{CellGrid, Fault, ParticleColumns, Position, Pressure, SavedLists, Timings};

// These have twins in `wgsl/common/space.wgsl`.
pub(super) const THREADS: usize = 128;
const UNSTABLE: u32 = 1;
const BUFFER_FULL: u32 = 2;
const ESCAPED: u32 = 8;
pub(super) const POSITIONS: u32 = 0;
pub(super) const VELOCITIES: u32 = 2;
const IMAGES: u32 = 3;
const REFERENCES: u32 = 4;
pub(super) const EXTRA: u32 = 5;
const SECOND_POSITIONS: u32 = 6;

/// The bytes of an item of a column, and of a line of a list.
pub(super) const ITEM: u64 = 16;
/// The sort borrows this many lines for each particle.
const MIN_LINES: u32 = 6;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Status {
    parity: u32,
    count: u32,
    fault: u32,
    pub rebuilds: u32,
    pub stale: u32,
    pub past_half_skin: u32,
    pending_faults: u32,
    inverted_fault_id: u32,
    max_lines: u32,
    pub appended: u32,
}

/// What a solver asks of its [`WgpuParticles`].
pub(super) struct Sizes {
    pub column_count: u32,
    /// Of the solver's `Control`.
    pub control_bytes: usize,
    /// The expected length of a list.
    pub neighbors: f64,
}

pub(super) struct WgpuParticles {
    pub context: Arc<WgpuContext>,
    pub grid: CellGrid,
    /// As it was last read or written.
    pub status: Status,
    column_count: u32,
    capacity: u32,
    lines: u32,
    has_pressures: bool,
    space: Buffer,
    pub control: Buffer,
    columns: Buffer,
    lists: Buffer,
    pub counters: Buffer,
    pub group: BindGroup,
    pub readable: Buffer,
    /// Present while the run is profiled.
    pub timings: Option<RefCell<Timings>>,
}

/// The columns have room for the padding's index, and are whole blocks of interleaved lists.
fn capacity_for(count: usize) -> u32 {
    (count + 1).next_multiple_of(THREADS) as u32
}

/// The lines to allocate if a list needs this many: a few more, as far as the adapter allows.
fn lines_for(context: &WgpuContext, capacity: u32, needed: u32) -> u32 {
    let allowed = context.max_buffer_size() / ITEM / u64::from(capacity);
    u64::from(needed + needed / 8 + 1).min(allowed).max(needed.max(MIN_LINES).into()) as u32
}

fn new_lists(context: &WgpuContext, capacity: u32, lines: u32) -> Result<Buffer> {
    context.storage("the neighbor lists", u64::from(capacity) * u64::from(lines) * ITEM)
}

fn new_columns(context: &WgpuContext, capacity: u32, column_count: u32) -> Result<Buffer> {
    context.storage("the particles", u64::from(capacity) * u64::from(column_count) * ITEM)
}

impl WgpuParticles {
    pub(super) fn new(
        context: &Arc<WgpuContext>,
        grid: CellGrid,
        particles: &ParticleColumns,
        sizes: Sizes,
    ) -> Result<Self> {
        let capacity = capacity_for(particles.positions.len());
        let lines = lines_for(context, capacity, (sizes.neighbors / 4.0) as u32);
        let space = context.uniform()?;
        let control =
            context.storage("the loads on the solids", sizes.control_bytes.next_multiple_of(16) as u64)?;
        let columns = new_columns(context, capacity, sizes.column_count)?;
        let lists = new_lists(context, capacity, lines)?;
        let counters =
            context.storage("the cells", 4 * u64::from(first_bound(&grid) + 6 * patches(&grid)))?;
        let mut this = Self {
            group: context.bind_group(0, [&space, &control, &columns, &lists, &counters]),
            readable: readable(context, SMALL_READ)?,
            context: context.clone(),
            grid,
            status: Status::zeroed(),
            column_count: sizes.column_count,
            capacity,
            lines,
            has_pressures: particles.pressures.is_some(),
            space,
            control,
            columns,
            lists,
            counters,
            timings: None,
        };
        this.upload_space();
        this.append(particles)?;
        Ok(this)
    }

    pub(super) fn count(&self) -> usize {
        self.status.count as usize
    }

    pub(super) fn bytes(&self) -> u64 {
        [&self.control, &self.columns, &self.lists, &self.counters].map(Buffer::size).iter().sum()
    }

    pub(super) fn write<T: Pod>(&self, buffer: &Buffer, start: u64, items: &[T]) {
        self.context.queue.write_buffer(buffer, start, bytemuck::cast_slice(items));
    }

    /// Must follow a change of the grid.
    pub(super) fn upload_space(&self) {
        self.write(&self.space, 0, &to_words(&[Space::new(&self.grid, self.capacity, self.lines)]));
    }

    /// The status must have been read since the last rebuild or step of atoms.
    pub(super) fn upload_status(&self) {
        self.write(&self.control, 0, &[self.status]);
    }

    pub(super) fn mark_stale(&mut self) {
        self.status.stale = 1;
        self.write(&self.control, offset_of!(Status, stale) as u64, &[1u32]);
    }

    pub(super) fn clear_appended(&self, encoder: &mut CommandEncoder) {
        encoder.clear_buffer(&self.control, offset_of!(Status, appended) as u64, Some(4));
    }

    /// The items of a column that hold particles.
    pub(super) fn column(&self, number: u32) -> Span<'_> {
        let number = if number == POSITIONS { self.status.parity * SECOND_POSITIONS } else { number };
        let start = u64::from(number) * u64::from(self.capacity) * ITEM;
        Span { buffer: &self.columns, start, bytes: self.count() as u64 * ITEM }
    }

    /// Writes items of 16 bytes into a column, from index `first` on.
    pub(super) fn write_column<T: Pod>(&self, number: u32, first: usize, items: &[T]) {
        assert!(
            size_of::<T>() as u64 == ITEM && first + items.len() <= self.count(),
            "an item for each particle"
        );
        self.write(&self.columns, self.column(number).start + first as u64 * ITEM, items);
    }

    /// Replaces the particles from index `first` on.
    pub(super) fn upload(&mut self, first: usize, particles: &ParticleColumns) {
        let is_near_grid = |position: &Position| {
            (0..3).all(|axis| {
                let margin = 1 << self.grid.bits[axis];
                position.fixed[axis].wrapping_add(margin) >> self.grid.bits[axis] <= self.grid.cells[axis] + 1
            })
        };
        assert!(particles.positions.iter().all(is_near_grid), "the sort would write past the bins");
        let images: Vec<_> = particles.images.iter().map(|&[x, y, z]| [x, y, z, 0]).collect();
        let pressures = particles.pressures.iter().flatten().map(|&pressure| [pressure, Pressure::default()]);
        self.write_column(POSITIONS, first, &particles.positions);
        self.write_column(VELOCITIES, first, &particles.velocities);
        self.write_column(IMAGES, first, &images);
        self.write_column(EXTRA, first, &pressures.collect::<Vec<_>>());
        self.mark_stale();
    }

    pub(super) fn append(&mut self, particles: &ParticleColumns) -> Result<()> {
        let first = self.count();
        let count = first + particles.positions.len();
        if count >= self.capacity as usize {
            let allowed =
                self.context.max_buffer_size() / ITEM / u64::from(self.lines.max(self.column_count));
            self.grow_columns(capacity_for(
                (count + count / 4).min((allowed as usize).saturating_sub(2 * THREADS)).max(count),
            ))?;
        }
        self.status.count = count as u32;
        self.write(&self.control, offset_of!(Status, count) as u64, &[self.status.count]);
        self.upload(first, particles);
        Ok(())
    }

    fn grow_columns(&mut self, capacity: u32) -> Result<()> {
        let columns = new_columns(&self.context, capacity, self.column_count)?;
        self.lists = new_lists(&self.context, capacity, self.lines)?;
        let mut encoder = self.context.encoder();
        for number in [POSITIONS, VELOCITIES, IMAGES, EXTRA] {
            let Span { buffer, start, bytes } = self.column(number);
            encoder.copy_buffer_to_buffer(
                buffer,
                start,
                &columns,
                start / u64::from(self.capacity) * u64::from(capacity),
                bytes,
            );
        }
        self.submit(encoder);
        self.columns = columns;
        self.capacity = capacity;
        self.rebind();
        Ok(())
    }

    fn rebind(&mut self) {
        self.group = self
            .context
            .bind_group(0, [&self.space, &self.control, &self.columns, &self.lists, &self.counters]);
        self.upload_space();
    }

    /// Takes the `status` that was just read. If a list was too long, it grows the buffer, and the lists stay stale.
    pub(super) fn accept_status(&mut self, status: Status) -> Result<()> {
        self.status = status;
        let faults = status.fault | status.pending_faults;
        if faults == 0 {
            return Ok(());
        }
        self.status = Status { fault: 0, pending_faults: 0, inverted_fault_id: 0, max_lines: 0, ..status };
        self.upload_status();
        let id = !status.inverted_fault_id;
        match faults & !BUFFER_FULL {
            0 => {}
            faults if faults & ESCAPED != 0 => return Err(WgpuError::Fault(Fault::Escaped { id })),
            faults if faults & UNSTABLE != 0 => return Err(WgpuError::Fault(Fault::Unstable { id })),
            _ => return Err(WgpuError::Fault(Fault::HaloOverflow)),
        }
        let lines = lines_for(&self.context, self.capacity, status.max_lines);
        self.lists = new_lists(&self.context, self.capacity, lines)?;
        self.lines = lines;
        self.rebind();
        Ok(())
    }

    /// The particles, and one more column.
    pub(super) fn download(&self, other: u32) -> Result<(ParticleColumns, Vec<[f32; 4]>)> {
        let mut spans = [POSITIONS, VELOCITIES, IMAGES, EXTRA, other].map(|number| self.column(number));
        spans[3].bytes *= u64::from(self.has_pressures);
        self.read(self.context.encoder(), spans, |[positions, velocities, images, pressures, other]| {
            let columns = ParticleColumns {
                positions: bytemuck::pod_collect_to_vec(positions),
                velocities: bytemuck::pod_collect_to_vec(velocities),
                images: leading(images),
                pressures: self.has_pressures.then(|| leading(pressures)),
            };
            (columns, bytemuck::pod_collect_to_vec(other))
        })
    }

    pub(super) fn saved_lists(&self) -> Result<SavedLists> {
        let reference_positions =
            self.read(self.context.encoder(), [self.column(REFERENCES)], |[bytes]| leading(bytes))?;
        Ok(SavedLists { reference_positions, ..SavedLists::default() })
    }
}

/// The start of each item of a column.
fn leading<T: Pod>(column: &[u8]) -> Vec<T> {
    column.chunks(ITEM as usize).map(|item| bytemuck::pod_read_unaligned(&item[..size_of::<T>()])).collect()
}
