//! Writes and reads the columns of a checkpoint that are divided among several ranks. The file is the same as ever.
//!
//! To write, all ranks serialize their state at once. The first writes the file, and the others send it their part of
//! each column when they come to it. To read, each rank goes through the whole file and keeps its part.
//!
//! Each module here is for `#[serde(with = …)]`. Serde passes no context, so the ranks are kept with the thread.

use std::cell::RefCell;
use std::ops::Range;

use bytemuck::Pod;
use meniscus_kernels::layout::SavedRank;
use serde::ser::SerializeSeq;
use serde::{Deserializer, Serializer};
use serde_bytes::Bytes;

use super::raw::{self, ITEMS_PER_CHUNK};
use crate::ranks::Ranks;
use crate::ranks::delivery::Delivery;

/// The ranks take turns with blocks of this many items, where nothing else divides a column.
const BLOCK: usize = 1 << 12;

#[derive(Clone, Default)]
struct Sharing {
    ranks: Ranks,
    /// If as many ranks have written the file: the particles that this one owned.
    own: Option<Range<usize>>,
    /// The number of particles on all ranks.
    particles: usize,
}

thread_local! {
    static SHARING: RefCell<Sharing> = RefCell::default();
}

/// Does the `work` of writing or reading as one of the `ranks`.
pub(super) fn among<T>(ranks: &Ranks, work: impl FnOnce() -> T) -> T {
    SHARING.set(Sharing { ranks: ranks.clone(), ..Sharing::default() });
    let outcome = work();
    SHARING.take();
    outcome
}

fn sharing() -> Sharing {
    SHARING.with_borrow(Sharing::clone)
}

/// The rank that holds an item of a column that is divided into blocks, and the item's place in that rank's part.
pub(crate) fn locate_in_blocks(ranks: &Ranks, item: usize) -> (usize, usize) {
    let block = item / BLOCK;
    (block % ranks.count(), block / ranks.count() * BLOCK + item % BLOCK)
}

/// Some items of a column that is divided into blocks, of which this rank has `own`. All ranks must ask at once.
pub(crate) fn look_up_in_blocks<T: Pod>(ranks: &Ranks, own: &[T], items: &[u32]) -> Vec<T> {
    let at = |places: &[u32]| {
        Vec::from_iter(places.iter().map(|&place| own.get(place as usize).copied().unwrap_or(T::zeroed())))
    };
    if ranks.is_single() {
        return at(items);
    }
    let (delivery, places) = send_to_blocks(ranks, items);
    delivery.reply(&at(&places))
}

/// Sends the numbers of `items` to the ranks that hold them. Also returns the places of those that arrive here.
pub(crate) fn send_to_blocks(ranks: &Ranks, items: &[u32]) -> (Delivery, Vec<u32>) {
    let delivery =
        Delivery::new(ranks, items.len(), |index| locate_in_blocks(ranks, items[index] as usize).0);
    let places =
        delivery.send(items.iter().map(|&item| locate_in_blocks(ranks, item as usize).1 as u32).collect());
    (delivery, places)
}

/// Writes the `pieces` of a column in order. Each is a rank and a range of that rank's part.
fn write_pieces<T: Pod, S: Serializer>(
    own: &[T],
    pieces: impl Iterator<Item = (usize, Range<usize>)>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let ranks = sharing().ranks;
    let chunks = |(rank, range): (usize, Range<usize>)| {
        range
            .clone()
            .step_by(ITEMS_PER_CHUNK)
            .map(move |start| (rank, start..range.end.min(start + ITEMS_PER_CHUNK)))
    };
    let chunks: Vec<_> = pieces.flat_map(chunks).collect();
    let mut sequence = serializer.serialize_seq(Some(chunks.len()))?;
    for (rank, range) in chunks {
        match (ranks.rank(), rank) {
            (0, 0) => sequence.serialize_element(Bytes::new(bytemuck::cast_slice(&own[range])))?,
            (0, _) => sequence.serialize_element(Bytes::new(bytemuck::cast_slice(
                &ranks.receive::<T>(rank, range.len()),
            )))?,
            (this, _) if this == rank => ranks.send(0, &own[range]),
            _ => {}
        }
    }
    sequence.end()
}

/// The subdomains, which come before all columns.
pub(crate) mod subdomains {
    use super::{Deserializer, SHARING, SavedRank, raw};
    pub(crate) use raw::serialize;

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<SavedRank>, D::Error> {
        let saved: Vec<SavedRank> = raw::deserialize(deserializer)?;
        SHARING.with_borrow_mut(|sharing| {
            if saved.len() == sharing.ranks.count() {
                let before = |rank: usize| {
                    saved[..rank].iter().map(|saved| saved.particles as usize).fold(0, usize::saturating_add)
                };
                sharing.own = Some(before(sharing.ranks.rank())..before(sharing.ranks.rank() + 1));
            }
        });
        Ok(saved)
    }
}

/// A column with an item for each particle, rank by rank.
pub(crate) mod by_rank {
    use super::{
        Deserializer, Pod, SHARING, Serializer, Sharing, locate_in_blocks, raw, sharing, write_pieces,
    };

    pub(crate) fn serialize<T: Pod, S: Serializer>(own: &[T], serializer: S) -> Result<S::Ok, S::Error> {
        let lengths = sharing().ranks.all_gather(own.len());
        SHARING.with_borrow_mut(|sharing| sharing.particles = sharing.particles.max(lengths.iter().sum()));
        write_pieces(own, lengths.into_iter().map(|length| 0..length).enumerate(), serializer)
    }

    pub(crate) fn deserialize<'de, T: Pod, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<T>, D::Error> {
        let Sharing { ranks, own, .. } = sharing();
        let (column, length) = raw::read_some(deserializer, |item| match &own {
            Some(own) => own.contains(&item),
            None => ranks.is_single() || locate_in_blocks(&ranks, item).0 == ranks.rank(),
        })?;
        SHARING.with_borrow_mut(|sharing| sharing.particles = sharing.particles.max(length));
        Ok(column)
    }
}

/// Any number of sets that have an item for each atom, by id. Each rank has its share of the ids of every set.
pub(crate) mod by_id {
    use super::{Deserializer, Pod, Serializer, Sharing, raw, sharing, write_pieces};

    pub(crate) fn serialize<T: Pod, S: Serializer>(own: &[T], serializer: S) -> Result<S::Ok, S::Error> {
        let Sharing { ranks, particles, .. } = sharing();
        let lengths = ranks.all_gather(own.len());
        let sets = lengths.iter().sum::<usize>().div_ceil(particles.max(1));
        let pieces = (0..sets).flat_map(|set| {
            lengths.iter().map(move |length| set * length / sets..(set + 1) * length / sets).enumerate()
        });
        write_pieces(own, pieces, serializer)
    }

    pub(crate) fn deserialize<'de, T: Pod, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<T>, D::Error> {
        let Sharing { ranks, particles, .. } = sharing();
        let share = ranks.share(particles);
        Ok(raw::read_some(deserializer, |item| {
            ranks.is_single() || share.contains(&(item % particles.max(1)))
        })?
        .0)
    }
}

/// A column that is divided as [`locate_in_blocks`] says.
pub(crate) mod in_blocks {
    use super::{BLOCK, Deserializer, Pod, Serializer, locate_in_blocks, raw, sharing, write_pieces};

    pub(crate) fn serialize<T: Pod, S: Serializer>(own: &[T], serializer: S) -> Result<S::Ok, S::Error> {
        let ranks = sharing().ranks;
        if ranks.is_single() {
            return raw::serialize(own, serializer);
        }
        let total = ranks.sum(own.len());
        let piece = |first: usize| {
            let (rank, start) = locate_in_blocks(&ranks, first);
            (rank, start..start + BLOCK.min(total - first))
        };
        write_pieces(own, (0..total).step_by(BLOCK).map(piece), serializer)
    }

    pub(crate) fn deserialize<'de, T: Pod, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<T>, D::Error> {
        let ranks = sharing().ranks;
        Ok(raw::read_some(deserializer, |item| {
            ranks.is_single() || locate_in_blocks(&ranks, item).0 == ranks.rank()
        })?
        .0)
    }
}
