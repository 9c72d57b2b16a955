//! The launchers of `cuda/neighbor/ghosts.cu`, and the buffers through which ghosts pass on their way to other ranks.
//!
//! Messages go through pinned host memory, so any MPI library can carry them. The copies run on a second stream,
//! beside the kernel that works on the inner tiles.

use std::ffi::c_void;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::{CudaNeighborList, Space, TILE_QUEUES};
use crate::cuda::buffer::Buffer;
use crate::cuda::context::CudaContext;
use crate::cuda::error::{Doing, Result};
use crate::cuda::launch::{Kernel, KernelModule, LaunchConfig, argument};
use crate::cuda::mailbox::Mailbox;
use crate::cuda::pinned::MirroredBuffer;
use crate::cuda::ptx::ptx;
use crate::cuda::side_stream::SideStream;
use crate::layout::{
    Direction, GHOST, GhostCounts, GhostLink, GhostPlan, Migrant, SendMigrants, SubdomainBounds, Timings,
    WorkSample,
};

const THREADS: u32 = 256;
const MAX_GHOST_COLUMNS: usize = 4;
/// `select_for_peers` has a block for this many particles, and at most [`MAX_SELECTING_BLOCKS`].
const SELECTED_PER_BLOCK: usize = 1024;
const MAX_SELECTING_BLOCKS: usize = 2048;

/// `words` of every `stride` 32-bit words of a column by index.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct GhostColumn {
    pub address: u64,
    pub stride: u32,
    pub words: u32,
}

impl GhostColumn {
    /// The first `words` of each item.
    pub(crate) fn of<T: Pod>(column: &Buffer<T>, words: u32) -> Self {
        Self { address: column.address(), stride: size_of::<T>() as u32 / 4, words }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct GhostMessage {
    columns: [GhostColumn; MAX_GHOST_COLUMNS],
    indices: u64,
    contents: u64,
    count: u32,
    words: u32,
}

#[derive(Clone, Copy)]
enum Launch {
    Select,
    SumStretches,
    PackMigrants,
    UnpackMigrants,
    AssignOwners,
    SplitTiles,
    SampleWork,
    Pack,
    Unpack,
    PackSums,
    AddSums,
}

/// By [`Launch`].
const KERNELS: [&str; 11] = [
    "select_for_peers",
    "sum_stretches",
    "pack_migrants",
    "unpack_migrants",
    "assign_owners",
    "split_tiles",
    "sample_work",
    "pack_ghosts",
    "unpack_ghosts",
    "pack_ghost_sums",
    "add_ghost_sums",
];

pub(crate) struct CudaGhosts {
    kernels: [Kernel; KERNELS.len()],
    peers: Buffer<SubdomainBounds>,
    stretch_counts: Buffer<u32>,
    /// The length of each list of `indices`, and later its start.
    lengths: Buffer<u32>,
    /// The particles whose values are sent, peer by peer, and then the ghosts likewise.
    indices: Buffer<u32>,
    counts: GhostCounts,
    /// The tile queues of the inner tiles, and those of the border tiles.
    tile_queues: [Buffer<u32>; 2],
    outgoing: MirroredBuffer,
    incoming: MirroredBuffer,
    copies: SideStream,
    mailbox: Mailbox,
    context: Arc<CudaContext>,
}

impl CudaGhosts {
    /// `has_passive` says whether any rank has particles that do not list each other. A plan of the lists must follow.
    pub(crate) fn new(
        context: &Arc<CudaContext>,
        neighbors: &mut CudaNeighborList,
        has_passive: bool,
    ) -> Result<Self> {
        (neighbors.ghost_bit, neighbors.has_passive) = (GHOST, has_passive);
        let module = KernelModule::new(context, ptx!("ghosts"));
        Ok(Self {
            kernels: KERNELS.map(|name| module.find(name)),
            peers: Buffer::zeroed(context, 0)?,
            stretch_counts: Buffer::zeroed(context, 0)?,
            lengths: Buffer::zeroed(context, 1)?,
            indices: Buffer::zeroed(context, 1)?,
            counts: GhostCounts::default(),
            tile_queues: [Buffer::zeroed(context, 0)?, Buffer::zeroed(context, 0)?],
            outgoing: MirroredBuffer::new(context)?,
            incoming: MirroredBuffer::new(context)?,
            copies: SideStream::new(context, true)?,
            mailbox: Mailbox::new(context)?,
            context: context.clone(),
        })
    }

    /// Launches a kernel that loops over `items`.
    ///
    /// # Safety
    /// As for [`Kernel::launch`].
    unsafe fn launch(&self, launch: Launch, items: usize, arguments: &[*const c_void]) -> Result<()> {
        let kernel = &self.kernels[launch as usize];
        let config = kernel.launch_config(THREADS, 0, items.div_ceil(THREADS as usize))?;
        // SAFETY: the caller keeps the same contract.
        unsafe { kernel.launch(config, arguments) }
    }

    /// Fills `self.indices` and `self.counts`.
    fn select(&mut self, neighbors: &CudaNeighborList, plan: &GhostPlan) -> Result<()> {
        let peer_count = plan.peers.len() as u32;
        let mut lengths = vec![0u32; 2 * plan.peers.len()];
        let blocks = neighbors.count.div_ceil(SELECTED_PER_BLOCK).clamp(1, MAX_SELECTING_BLOCKS) as u32;
        let stretches = blocks * THREADS / 32;
        self.peers.replace(&plan.peers)?;
        self.lengths.replace(&lengths)?;
        reserve(&mut self.stretch_counts, lengths.len() * stretches as usize)?;
        self.stretch_counts.fill(0)?;
        let space = neighbors.space(0);
        let [peers, counts, starts] =
            [self.peers.address(), self.stretch_counts.address(), self.lengths.address()];
        let config = |blocks| LaunchConfig { blocks, threads: THREADS, shared_bytes: 0 };
        let select = |indices: u64| {
            let arguments = [
                argument(&space),
                argument(&plan.bounds),
                argument(&peers),
                argument(&peer_count),
                argument(&counts),
                argument(&starts),
                argument(&indices),
            ];
            // SAFETY: the arguments match, `counts` has an entry for each list and warp, and `indices` is null or has
            // room for all that the first launch counted.
            unsafe { self.kernels[Launch::Select as usize].launch(config(blocks), &arguments) }
        };
        if peer_count > 0 {
            select(0)?;
            let arguments = [argument(&counts), argument(&stretches), argument(&starts)];
            // SAFETY: the arguments match, and there is a block and a length for each list.
            unsafe {
                self.kernels[Launch::SumStretches as usize].launch(config(2 * peer_count), &arguments)
            }?;
            self.mailbox.fetch(&self.lengths, &mut lengths)?;
            let list_starts =
                lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length)));
            self.lengths.upload(&list_starts.collect::<Vec<_>>())?;
            reserve(&mut self.indices, lengths.iter().sum::<u32>() as usize)?;
            select(self.indices.address())?;
        }
        let mut sent: Vec<_> = lengths.into_iter().map(|length| length as usize).collect();
        self.counts = GhostCounts { received: sent.split_off(plan.peers.len()), sent };
        Ok(())
    }

    /// Shows `send` the owned particles within each peer's outer box, with their number for each peer. Adds the
    /// particles that it returns, and marks all as owned, as ghosts or as removed. Returns how many the next sort will
    /// drop. A plan of the lists must follow.
    pub(crate) fn migrate(
        &mut self,
        neighbors: &mut CudaNeighborList,
        plan: &GhostPlan,
        send: SendMigrants,
    ) -> Result<usize> {
        self.select(neighbors, plan)?;
        let count = self.counts.sent.iter().sum::<usize>();
        self.outgoing.set_len(count * size_of::<Migrant>())?;
        let (space, indices, leaving) = (neighbors.space(0), self.indices.address(), count as u32);
        // SAFETY: the arguments match, and both buffers have `count` items.
        unsafe {
            self.launch(
                Launch::PackMigrants,
                count,
                &[
                    argument(&space),
                    argument(&indices),
                    argument(&leaving),
                    argument(&self.outgoing.address()),
                ],
            )
        }?;
        self.outgoing.queue_download(&self.context.stream)?;
        self.context.wait()?;
        // SAFETY: the wait has ended every copy.
        let arrivals = send(bytemuck::cast_slice(unsafe { self.outgoing.host() }), &self.counts.sent);

        let end = neighbors.count + arrivals.len();
        if end > neighbors.capacity() {
            neighbors.grow(end + end / 32 + 1024)?;
        }
        self.incoming.set_len(size_of_val(&arrivals[..]))?;
        // SAFETY: as above.
        unsafe { self.incoming.host() }.copy_from_slice(bytemuck::cast_slice(&arrivals));
        self.incoming.queue_upload(&self.context.stream)?;
        let (space, arrived) = (neighbors.space(0), arrivals.len() as u32);
        // SAFETY: the arguments match, and the columns have room for the arrivals.
        unsafe {
            self.launch(
                Launch::UnpackMigrants,
                arrivals.len(),
                &[argument(&space), argument(&self.incoming.address()), argument(&arrived)],
            )
        }?;
        neighbors.count = end;

        let mut removed = [0u32];
        self.lengths.upload(&removed)?;
        // SAFETY: the arguments match, and the columns have `count` particles.
        unsafe {
            self.launch(
                Launch::AssignOwners,
                end,
                &[argument(&neighbors.space(0)), argument(&plan.bounds), argument(&self.lengths.address())],
            )
        }?;
        self.mailbox.fetch(&self.lengths, &mut removed)?;
        Ok(removed[0] as usize)
    }

    /// After a rebuild: finds the particles whose values are exchanged, and splits the tiles into inner and border ones.
    pub(crate) fn connect(&mut self, neighbors: &CudaNeighborList, plan: &GhostPlan) -> Result<GhostCounts> {
        let tiles = neighbors.tile_capacity();
        for queues in &mut self.tile_queues {
            queues.resize(TILE_QUEUES * (1 + tiles))?;
            queues.upload(&[0; TILE_QUEUES])?;
        }
        let [inner, border] = self.tile_queues.each_ref().map(Buffer::address);
        // SAFETY: the arguments match, the lists are current, and each queue has room for all tiles.
        unsafe {
            self.launch(
                Launch::SplitTiles,
                32 * tiles,
                &[argument(&neighbors.space(0)), argument(&plan.bounds), argument(&inner), argument(&border)],
            )
        }?;
        self.select(neighbors, plan)?;
        Ok(self.counts.clone())
    }

    /// The work of every `stride`th particle. The particles must have been sorted.
    pub(crate) fn sample_work(
        &mut self,
        neighbors: &CudaNeighborList,
        bounds: &SubdomainBounds,
        stride: usize,
    ) -> Result<Vec<WorkSample>> {
        let count = neighbors.count.div_ceil(stride);
        self.outgoing.set_len(count * size_of::<WorkSample>())?;
        let [stride, samples] = [stride as u32, count as u32];
        // SAFETY: the arguments match, every sampled index is a particle's, and the buffer has `count` items.
        unsafe {
            self.launch(
                Launch::SampleWork,
                count,
                &[
                    argument(&neighbors.space(0)),
                    argument(bounds),
                    argument(&stride),
                    argument(&samples),
                    argument(&self.outgoing.address()),
                ],
            )
        }?;
        self.outgoing.queue_download(&self.context.stream)?;
        self.context.wait()?;
        // SAFETY: the wait has ended every copy.
        Ok(bytemuck::cast_slice(unsafe { self.outgoing.host() }).to_vec())
    }

    /// `space` for a launch over the inner tiles alone, and for one over the border tiles.
    pub(crate) fn split(&self, space: Space) -> [Space; 2] {
        self.tile_queues.each_ref().map(|queues| Space { tile_queues: queues.address(), ..space })
    }

    /// Sends the owners' values in `columns` to their ghosts; or clears the ghosts' 64-bit sums and adds them to the
    /// owners'. The launches that `meanwhile` queues overlap with the exchange.
    ///
    /// # Safety
    /// Each column must have an item for each particle, and [`Self::connect`] must have followed the last rebuild.
    pub(crate) unsafe fn exchange(
        &mut self,
        link: &mut dyn GhostLink,
        direction: Direction,
        columns: &[GhostColumn],
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let [owned, ghosts] =
            [&self.counts.sent, &self.counts.received].map(|counts| counts.iter().sum::<usize>());
        let words = columns.iter().map(|column| column.words).sum();
        let mut message = GhostMessage { words, ..GhostMessage::zeroed() };
        message.columns[..columns.len()].copy_from_slice(columns);
        let of_owned = GhostMessage { indices: self.indices.address(), count: owned as u32, ..message };
        let of_ghosts = GhostMessage {
            indices: self.indices.address() + 4 * owned as u64,
            count: ghosts as u32,
            ..message
        };
        let ((pack, mut sent), (unpack, mut received)) = match direction {
            Direction::ToGhosts => ((Launch::Pack, of_owned), (Launch::Unpack, of_ghosts)),
            Direction::ToOwners => ((Launch::PackSums, of_ghosts), (Launch::AddSums, of_owned)),
        };
        let length = |message: &GhostMessage| message.count as usize * words as usize;
        self.outgoing.set_len(4 * length(&sent))?;
        self.incoming.set_len(4 * length(&received))?;
        (sent.contents, received.contents) = (self.outgoing.address(), self.incoming.address());

        // SAFETY: the argument matches, and the caller vouches for the columns.
        unsafe { self.launch(pack, length(&sent), &[argument(&sent)]) }?;
        let stream = self.copies.fork()?;
        self.context.timed(stream, Timings::COPYING, || self.outgoing.queue_download(stream))?;
        meanwhile()?;
        stream.synchronize().doing("copying from the GPU")?;
        // SAFETY: this stream has made every copy that could still have been under way, or has waited for it.
        let (outgoing, incoming) = unsafe { (self.outgoing.host(), self.incoming.host()) };
        link.swap(direction, 4 * words as usize, outgoing, incoming, &mut |_| ());
        self.context.timed(stream, Timings::COPYING, || self.incoming.queue_upload(stream))?;
        self.copies.join()?;
        // SAFETY: as for the first launch.
        unsafe { self.launch(unpack, length(&received), &[argument(&received)]) }
    }
}

fn reserve(buffer: &mut Buffer<u32>, len: usize) -> Result<()> {
    if len > buffer.len() { buffer.resize(len + len / 4) } else { Ok(()) }
}
