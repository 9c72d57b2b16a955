//! Moves items between all ranks, one column at a time, so that little memory is needed on the way.

use bytemuck::Pod;
use rayon::prelude::*;

use super::{Ranks, split};

/// Where each of a rank's items goes.
pub(crate) struct Delivery {
    ranks: Ranks,
    /// The items' indices, by destination.
    order: Vec<u32>,
    sent: Vec<usize>,
    received: Vec<usize>,
}

impl Delivery {
    pub(crate) fn new(ranks: &Ranks, count: usize, destination: impl Fn(usize) -> usize + Sync) -> Self {
        let destinations: Vec<_> =
            (0..count).into_par_iter().map(|index| destination(index) as u32).collect();
        let mut sent = vec![0; ranks.count()];
        destinations.iter().for_each(|&rank| sent[rank as usize] += 1);
        let mut next: Vec<_> =
            sent.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect();
        let mut order = vec![0; count];
        for (index, rank) in (0..).zip(destinations) {
            order[next[rank as usize]] = index;
            next[rank as usize] += 1;
        }
        let received = ranks.exchange_counts(&Vec::from_iter(0..ranks.count()), &sent);
        Self { ranks: ranks.clone(), order, sent, received }
    }

    fn exchange<T: Pod>(&self, items: &[T], sent: &[usize], received: &[usize]) -> Vec<T> {
        self.ranks.exchange(&Vec::from_iter(0..self.ranks.count()), &split(items, sent), received)
    }

    /// Returns the items that arrive, in the order of their senders.
    pub(crate) fn send<T: Pod + Send + Sync>(&self, column: Vec<T>) -> Vec<T> {
        let leaving = self.by_destination(&column);
        drop(column);
        self.exchange(&leaving, &self.sent, &self.received)
    }

    fn send_copy<T: Pod + Send + Sync>(&self, column: &[T]) -> Vec<T> {
        self.exchange(&self.by_destination(column), &self.sent, &self.received)
    }

    fn by_destination<T: Pod + Send + Sync>(&self, column: &[T]) -> Vec<T> {
        self.order.par_iter().map(|&index| column[index as usize]).collect()
    }

    /// Takes an answer for each item that has arrived, and returns those for this rank's own, by index.
    pub(crate) fn reply<T: Pod>(&self, answers: &[T]) -> Vec<T> {
        let mut by_index = vec![T::zeroed(); self.order.len()];
        let arrived = self.exchange(answers, &self.received, &self.sent);
        self.order.iter().zip(arrived).for_each(|(&index, answer)| by_index[index as usize] = answer);
        by_index
    }
}

/// Sorts the particles of all ranks by id: the first rank gets the lowest.
pub(crate) struct IdOrder {
    delivery: Delivery,
    /// The arrivals, in order of their ids.
    order: Vec<u32>,
}

impl IdOrder {
    /// For ids from 0 to `total`. Each rank gets its [`Ranks::share`] of them.
    pub(crate) fn of_dense(ranks: &Ranks, ids: Vec<u32>, total: usize) -> Self {
        Self::new(ranks, &ids, |index| ranks.holder(ids[index] as usize, total))
    }

    /// For ids with gaps. Each rank gets about as many.
    pub(crate) fn of_sparse(ranks: &Ranks, ids: Vec<u32>) -> Self {
        Self::from_starts(ranks, &ids, &Self::even_starts(ranks, &ids))
    }

    /// The ids at which the ranks after the first must start, if each is to get about as many.
    pub(crate) fn even_starts<Id: Pod + Ord>(ranks: &Ranks, ids: &[Id]) -> Vec<Id> {
        const SAMPLES_PER_RANK: usize = 256;
        let stride = (ranks.sum(ids.len()) / (SAMPLES_PER_RANK * ranks.count())) | 1;
        let mut sample = ranks.concat(ids.iter().copied().step_by(stride).collect());
        sample.sort_unstable();
        (1..ranks.count())
            .filter_map(|rank| sample.get(rank * sample.len() / ranks.count()).copied())
            .collect()
    }

    pub(crate) fn from_starts<Id: Pod + Ord + Send + Sync>(ranks: &Ranks, ids: &[Id], starts: &[Id]) -> Self {
        Self::new(ranks, ids, |index| starts.partition_point(|&start| start <= ids[index]))
    }

    /// Sorts only within each rank, after sending every particle to the `holder` of its index.
    pub(crate) fn new<Id: Pod + Ord + Send + Sync>(
        ranks: &Ranks,
        ids: &[Id],
        holder: impl Fn(usize) -> usize + Sync,
    ) -> Self {
        let delivery = Delivery::new(ranks, ids.len(), holder);
        let mut arrivals: Vec<_> = delivery.send_copy(ids).into_iter().zip(0u32..).collect();
        arrivals.par_sort_unstable();
        Self { delivery, order: arrivals.iter().map(|&(_, arrival)| arrival).collect() }
    }

    /// Takes a column by index, and returns this rank's part of it by id.
    pub(crate) fn sort<T: Pod + Send + Sync>(&self, column: Vec<T>) -> Vec<T> {
        let arrived = self.delivery.send(column);
        self.order.par_iter().map(|&arrival| arrived[arrival as usize]).collect()
    }

    /// The reverse of [`Self::sort`].
    pub(crate) fn unsort<T: Pod>(&self, by_id: impl Iterator<Item = T>) -> Vec<T> {
        let mut answers = vec![T::zeroed(); self.order.len()];
        self.order.iter().zip(by_id).for_each(|(&arrival, item)| answers[arrival as usize] = item);
        self.delivery.reply(&answers)
    }
}
