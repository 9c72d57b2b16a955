//! A frame whose particles are still on the ranks that have made it. The writers take it a piece at a time, so that
//! no rank ever has all of it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::Frame;
use crate::md::topology::AtomLabels;
use crate::ranks::Ranks;

/// The most particles in a piece.
const PIECE: usize = 1 << 18;

/// The ranks that have the parts of a frame.
pub(crate) trait FrameHolders: Send + Sync {
    /// The names of those of these atoms that an imported file has named. The ids ascend.
    fn labels(&self, ids: &[u32]) -> Option<AtomLabels>;
    /// Has each rank make a part of the fluid's free surface.
    fn free_surface(self: Arc<Self>) -> Result<MeshPieces, String>;
}

/// A mesh of triangles that is in parts. A corner is an index into the points of all parts.
pub(crate) struct MeshPieces {
    /// A frame that has only positions.
    pub points: Frame,
    pub triangle_count: usize,
    pub triangles: Box<dyn Iterator<Item = Vec<[u32; 3]>>>,
}

/// Each piece as a rank and a range of its items. `counts` has the number of items on each rank.
pub(in crate::api) fn divide(counts: &[usize]) -> Vec<(usize, Range<usize>)> {
    let of_rank = |(rank, &count): (usize, &usize)| {
        (0..count).step_by(PIECE).map(move |start| (rank, start..count.min(start + PIECE)))
    };
    counts.iter().enumerate().flat_map(of_rank).collect()
}

#[derive(Clone)]
pub(crate) struct FramePieces {
    /// The number of particles in each piece.
    counts: Vec<usize>,
    /// Gets the piece with this index.
    fetch: Arc<dyn Fn(usize) -> Frame + Send + Sync>,
    pub holders: Arc<dyn FrameHolders>,
}

impl FramePieces {
    /// `counts` has the number of particles on each rank, which follow each other in order. `fetch` gets some of a rank's.
    pub(in crate::api) fn new<Holders: FrameHolders + 'static>(
        counts: &[usize],
        holders: Arc<Holders>,
        fetch: fn(&Holders, usize, Range<usize>) -> Frame,
    ) -> Self {
        let pieces = divide(counts);
        Self {
            counts: pieces.iter().map(|(_, particles)| particles.len()).collect(),
            holders: holders.clone(),
            fetch: Arc::new(move |piece| fetch(&holders, pieces[piece].0, pieces[piece].1.clone())),
        }
    }

    /// The same pieces, each after a `change`.
    pub(crate) fn map(self, change: impl Fn(Frame) -> Frame + Send + Sync + 'static) -> Self {
        Self { fetch: Arc::new(move |piece| change((self.fetch)(piece))), ..self }
    }

    /// See [`Frame::select`]. A piece without any of the particles is never fetched.
    fn select(self, indices: Arc<[u32]>) -> Self {
        let (mut first, mut kept) = (0, Vec::new());
        for (piece, count) in self.counts.into_iter().enumerate() {
            let [start, end] =
                [first, first + count].map(|edge| indices.partition_point(|&index| (index as usize) < edge));
            kept.extend((start < end).then_some((piece, first as u32, start..end)));
            first += count;
        }
        let counts = kept.iter().map(|(.., own)| own.len()).collect();
        let fetch = move |index: usize| {
            let (piece, first, own) = kept[index].clone();
            (self.fetch)(piece).select(&indices[own].iter().map(|index| index - first).collect())
        };
        Self { counts, fetch: Arc::new(fetch), holders: self.holders }
    }
}

impl std::fmt::Debug for FramePieces {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "FramePieces({:?})", self.counts)
    }
}

impl PartialEq for FramePieces {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.fetch, &other.fetch)
    }
}

/// Evaluates `$work` for each column of a frame that has an item for each particle, with `$to` and `$from` bound to it.
macro_rules! for_each_column {
    ($to:ident of $target:expr, $from:ident of $source:expr => $work:expr) => {
        for_each_column!($to, $target, $from, $source, $work; species positions images velocities forces ids frozen energies);
        for ((_, $to), (_, $from)) in $target.fields.iter_mut().zip(&$source.fields) {
            $work;
        }
    };
    ($to:ident, $target:expr, $from:ident, $source:expr, $work:expr; $($column:ident)*) => {$(
        let ($to, $from) = (&mut $target.$column, &$source.$column);
        $work;
    )*};
}

impl Frame {
    /// The number of particles in all pieces.
    pub(crate) fn count(&self) -> usize {
        self.pieces.as_ref().map_or(self.positions.len(), |pieces| pieces.counts.iter().sum())
    }

    /// The pieces in order, each with the index of its first particle. A frame that has its particles is its own piece.
    pub(crate) fn pieces(&self) -> impl Iterator<Item = (usize, Cow<'_, Self>)> {
        let fetched = self.pieces.iter().flat_map(|FramePieces { counts, fetch, .. }| {
            counts.iter().enumerate().scan(0, |end, (piece, count)| {
                Some((std::mem::replace(end, *end + count), Cow::Owned(fetch(piece))))
            })
        });
        self.pieces.is_none().then_some((0, Cow::Borrowed(self))).into_iter().chain(fetched)
    }

    /// The same frame, for a file with names. Each piece gets the labels of its imported atoms, which come first.
    pub(crate) fn with_names(&self) -> Cow<'_, Self> {
        let Some(pieces) = self.pieces.clone() else { return Cow::Borrowed(self) };
        let holders = pieces.holders.clone();
        let named = move |piece: Self| Self { labels: holders.labels(&piece.ids).map(Arc::new), ..piece };
        Cow::Owned(Self { pieces: Some(pieces.map(named)), ..self.slice(0..0) })
    }

    /// The frame with all its particles.
    pub(crate) fn gathered(self) -> Self {
        if self.pieces.is_none() {
            return self;
        }
        let mut whole = self.slice(0..0);
        for (_, piece) in self.pieces() {
            for_each_column!(to of whole, from of piece => to.extend_from_slice(from));
        }
        whole
    }

    /// The frame with only the particles at these indices, which ascend. A column that it lacks stays empty.
    pub(crate) fn select(&self, indices: &Arc<[u32]>) -> Self {
        let mut part = self.slice(0..0);
        part.pieces = self.pieces.clone().map(|pieces| pieces.select(indices.clone()));
        for_each_column!(to of part, from of self => to.extend(indices.iter().filter_map(|&index| from.get(index as usize))));
        part
    }

    /// The same for a range of particles.
    pub(in crate::api) fn slice(&self, particles: Range<usize>) -> Self {
        let mut part = Self {
            species_names: self.species_names.clone(),
            atomic_numbers: self.atomic_numbers.clone(),
            masses: self.masses.clone(),
            topology: self.topology.clone(),
            labels: self.labels.clone(),
            solids: self.solids.clone(),
            fields: self.fields.iter().map(|&(name, _)| (name, Vec::new())).collect(),
            step: self.step,
            time: self.time,
            origin: self.origin,
            cell: self.cell,
            periodic: self.periodic,
            has_walls: self.has_walls,
            is_flat: self.is_flat,
            is_metal: self.is_metal,
            fluid: self.fluid,
            ..Self::empty()
        };
        for_each_column!(to of part, from of self => to.extend_from_slice(from.get(particles.clone()).unwrap_or_default()));
        part
    }
}

/// An item of a column, as it is sent.
trait Item: Copy {
    type Sent: Pod + From<Self>;

    fn received(sent: Self::Sent) -> Self;
}

macro_rules! sent_as_is {
    ($($plain:ty),*) => {$(
        impl Item for $plain {
            type Sent = Self;

            fn received(sent: Self) -> Self {
                sent
            }
        }
    )*};
}
sent_as_is!(u32, f64, [f64; 3], [i32; 3]);

impl Item for bool {
    type Sent = u8;

    fn received(sent: u8) -> Self {
        sent == 1
    }
}

/// Sends a piece to the first rank.
pub(in crate::api) fn send_piece(ranks: &Ranks, piece: &Frame) {
    fn send<T: Item>(ranks: &Ranks, column: &[T]) {
        ranks.send_list(0, &column.iter().map(|&item| T::Sent::from(item)).collect::<Vec<_>>());
    }
    let mut header = piece.slice(0..0);
    for_each_column!(_to of header, from of piece => send(ranks, from));
}

/// Receives the particles of a piece into a `header`, which is the same frame without any.
pub(in crate::api) fn receive_piece(ranks: &Ranks, rank: usize, header: Frame) -> Frame {
    fn receive<T: Item>(ranks: &Ranks, rank: usize) -> Vec<T> {
        ranks.receive_list(rank).into_iter().map(T::received).collect()
    }
    let mut piece = header.clone();
    for_each_column!(to of piece, _from of header => *to = receive(ranks, rank));
    piece
}
