//! One run over several processes, which MPI calls *ranks*.
//!
//! [`Ranks`] has the operations that all ranks do together. Each must be called by every rank, in the same order. On
//! one rank they cost nothing, so the solvers use them without asking how many there are. Sums are added in the order of
//! the ranks, so that every rank has the same bits, and takes the same decisions from them.
//!
//! `launcher.rs` joins the ranks that `mpirun` or `srun` has started, and `threads.rs` makes ranks out of threads.
//! `decomposition.rs` divides the box among them; `kernels/src/layout/ghosts.rs` defines its terms.

mod bisection;
pub(crate) mod decomposition;
pub(crate) mod delivery;
pub(crate) mod launcher;
mod mpi;
pub(crate) mod nearby;
pub(crate) mod node;
pub(crate) mod threads;
mod transport;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;
use meniscus_kernels::layout::Meanwhile;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::node::NodeShare;
use self::transport::Transport;

/// The ranks of a run, as one of them sees them. The default is a single rank.
#[derive(Clone, Default)]
pub struct Ranks(Option<Arc<World>>);

struct World {
    rank: usize,
    count: usize,
    transport: Box<dyn Transport>,
    node: NodeShare,
    traffic: Mutex<Traffic>,
}

/// What the decomposition has done on one rank.
#[derive(Clone, Copy, Default, Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Traffic {
    pub steps: u64,
    /// The bytes sent for ghosts.
    pub halo_bytes: u64,
    /// The number of ghosts at the last rebuild.
    pub ghosts: u64,
    pub rebalances: u64,
    /// At the last check: the work of the busiest rank over the mean.
    pub imbalance: f64,
}

impl std::fmt::Debug for Ranks {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "rank {} of {}", self.rank(), self.count())
    }
}

impl Ranks {
    fn new(rank: usize, count: usize, transport: Box<dyn Transport>, node: NodeShare) -> Self {
        Self(Some(Arc::new(World { rank, count, transport, node, traffic: Mutex::default() })))
    }

    pub fn rank(&self) -> usize {
        self.0.as_ref().map_or(0, |world| world.rank)
    }

    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(1, |world| world.count)
    }

    pub fn is_single(&self) -> bool {
        self.0.is_none()
    }

    /// The bit of an id that marks a ghost, or 0 if there are none.
    pub(crate) fn ghost_bit(&self) -> u32 {
        if self.is_single() { 0 } else { meniscus_kernels::layout::GHOST }
    }

    pub(crate) fn node(&self) -> NodeShare {
        self.0.as_ref().map(|world| world.node).unwrap_or_default()
    }

    fn world(&self) -> &World {
        self.0.as_ref().expect("there are several ranks")
    }

    pub(crate) fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.world().traffic.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends all ranks, after a failure that the others cannot know of. This rank alone calls it.
    pub(crate) fn abort(&self, message: impl std::fmt::Display) -> ! {
        self.world().transport.abort(&format!("on rank {}: {message}", self.rank()))
    }

    /// Lets the ranks end. Nothing may be sent afterwards.
    pub fn finalize(&self) {
        self.0.iter().for_each(|world| world.transport.finalize());
    }

    /// This rank's part of `total` items that are divided evenly, in order.
    pub(crate) fn share(&self, total: usize) -> Range<usize> {
        let start = |rank: usize| (total * rank).div_ceil(self.count());
        start(self.rank())..start(self.rank() + 1)
    }

    /// The rank whose [`Self::share`] has this item.
    pub(crate) fn holder(&self, item: usize, total: usize) -> usize {
        item * self.count() / total
    }

    /// The items of all ranks, rank by rank. Each must give as many.
    pub(crate) fn all_gather_equal<T: Pod>(&self, own: &[T]) -> Vec<T> {
        let Some(world) = self.0.as_ref().filter(|_| !own.is_empty()) else { return own.to_vec() };
        let mut all = vec![T::zeroed(); own.len() * world.count];
        world.transport.all_gather(bytemuck::cast_slice(own), bytemuck::cast_slice_mut(&mut all));
        all
    }

    pub(crate) fn all_gather<T: Pod>(&self, own: T) -> Vec<T> {
        self.all_gather_equal(&[own])
    }

    /// The items of all ranks, rank by rank, however many each has.
    pub(crate) fn concat<T: Pod>(&self, own: Vec<T>) -> Vec<T> {
        if self.is_single() {
            return own;
        }
        let counts = self.all_gather(own.len());
        let everyone: Vec<_> = (0..self.count()).collect();
        self.exchange(&everyone, &vec![&own[..]; self.count()], &counts)
    }

    pub(crate) fn reduce<T: Pod>(&self, own: T, combine: impl FnMut(T, T) -> T) -> T {
        self.all_gather(own).into_iter().reduce(combine).expect("there is a rank")
    }

    pub(crate) fn sum<T: Pod + std::ops::Add<Output = T>>(&self, own: T) -> T {
        self.reduce(own, T::add)
    }

    /// Replaces each number by its sum over the ranks.
    pub(crate) fn sum_each<T: Pod + std::ops::AddAssign>(&self, numbers: &mut [T]) {
        let all = self.all_gather_equal(numbers);
        let (first, others) = all.split_at(numbers.len());
        numbers.copy_from_slice(first);
        others.iter().enumerate().for_each(|(k, &part)| numbers[k % first.len()] += part);
    }

    pub(crate) fn any(&self, own: bool) -> bool {
        self.sum(u32::from(own)) > 0
    }

    /// If the ranks number their items one after another: the numbers of this rank's `count` items, and the total.
    pub(crate) fn number(&self, count: usize) -> (Range<usize>, usize) {
        let counts = self.all_gather(count);
        let first = counts[..self.rank()].iter().sum();
        (first..first + count, counts.iter().sum())
    }

    /// The value of the lowest rank that has one, and that rank.
    pub(crate) fn first<T: Serialize + DeserializeOwned>(&self, own: Option<T>) -> Option<(T, usize)> {
        let Some(world) = &self.0 else { return own.map(|value| (value, 0)) };
        let mut bytes = own
            .as_ref()
            .map_or_else(Vec::new, |own| rmp_serde::to_vec(own).expect("a vector takes any bytes"));
        let (source, length) =
            self.all_gather(bytes.len()).into_iter().enumerate().find(|&(_, length)| length > 0)?;
        if source == world.rank {
            let sends: Vec<_> =
                (0..world.count).filter(|&rank| rank != source).map(|rank| (rank, &bytes[..])).collect();
            world.transport.exchange(&sends, &mut [], &mut |_| ());
            return own.map(|value| (value, source));
        }
        bytes = self.receive(source, length);
        Some((rmp_serde::from_slice(&bytes).expect("all ranks run the same program"), source))
    }

    /// Gives every rank the error of the lowest one that has failed.
    pub(crate) fn agree<T, E: Serialize + DeserializeOwned>(&self, outcome: Result<T, E>) -> Result<T, E> {
        match outcome {
            Ok(value) => self.first(None).map_or(Ok(value), |(error, _)| Err(error)),
            Err(error) => Err(self.first(Some(error)).expect("this rank has one").0),
        }
    }

    /// Only the rank `to` takes part, with [`Self::receive`].
    pub(crate) fn send<T: Pod>(&self, to: usize, items: &[T]) {
        self.world().transport.exchange(&[(to, bytemuck::cast_slice(items))], &mut [], &mut |_| ());
    }

    pub(crate) fn receive<T: Pod>(&self, from: usize, count: usize) -> Vec<T> {
        let mut items = vec![T::zeroed(); count];
        self.world().transport.exchange(
            &[],
            &mut [(from, bytemuck::cast_slice_mut(&mut items))],
            &mut |_| (),
        );
        items
    }

    /// Like [`Self::send`], for a rank that does not know how many items to expect.
    pub(crate) fn send_list<T: Pod>(&self, to: usize, items: &[T]) {
        self.send(to, &[items.len()]);
        self.send(to, items);
    }

    pub(crate) fn receive_list<T: Pod>(&self, from: usize) -> Vec<T> {
        self.receive(from, self.receive(from, 1)[0])
    }

    /// Sends a list to each of `peers`, and returns theirs, one after another. `counts` are the lengths of those. Only
    /// the peers take part.
    fn exchange<T: Pod>(&self, peers: &[usize], lists: &[&[T]], counts: &[usize]) -> Vec<T> {
        let mut received = bytemuck::zeroed_vec(counts.iter().sum());
        self.exchange_into(peers, lists, counts, &mut received, &mut |_| ());
        received
    }

    /// `meanwhile` runs while the messages are on their way.
    fn exchange_into<T: Pod>(
        &self,
        peers: &[usize],
        lists: &[&[T]],
        counts: &[usize],
        mut room: &mut [T],
        meanwhile: Meanwhile,
    ) {
        let (mut sends, mut receives) = (Vec::new(), Vec::new());
        for ((&peer, &list), &count) in peers.iter().zip(lists).zip(counts) {
            let part = room.split_off_mut(..count).expect("there is room for all");
            if peer == self.rank() {
                part.copy_from_slice(list);
            } else {
                sends.push((peer, bytemuck::cast_slice(list)));
                receives.push((peer, bytemuck::cast_slice_mut(part)));
            }
        }
        self.0.iter().for_each(|world| world.transport.exchange(&sends, &mut receives, meanwhile));
    }

    /// Tells each of `peers` one number, and returns theirs.
    fn exchange_counts(&self, peers: &[usize], counts: &[usize]) -> Vec<usize> {
        self.exchange(peers, &counts.chunks(1).collect::<Vec<_>>(), &vec![1; peers.len()])
    }

    /// Sends a list to every rank, and returns theirs, one after another.
    pub(crate) fn all_to_all<T: Pod>(&self, lists: &[Vec<T>]) -> Vec<T> {
        let everyone: Vec<_> = (0..self.count()).collect();
        let counts = self.exchange_counts(&everyone, &lists.iter().map(Vec::len).collect::<Vec<_>>());
        self.exchange(&everyone, &lists.iter().map(Vec::as_slice).collect::<Vec<_>>(), &counts)
    }
}

/// Cuts `items` into lists of these lengths.
fn split<'a, T>(mut items: &'a [T], lengths: &[usize]) -> Vec<&'a [T]> {
    lengths.iter().map(|&length| items.split_off(..length).expect("the lengths add up")).collect()
}
