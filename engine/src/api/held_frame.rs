//! One rank's part of a frame, which it holds while the first rank writes the whole.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rayon::ThreadPool;

use super::error::Result;
use super::frame::Frame;
use super::frame::pieces::{FrameHolders, FramePieces, MeshPieces, divide, receive_piece, send_piece};
use super::orders::{FrameOrder, Order, abort_if_device_failed};
use super::solver::FrameRequest;
use crate::io::checkpoint::file::Resumable;
use crate::io::formats::{elements, free_surface};
use crate::md::topology::AtomLabels;
use crate::ranks::Ranks;
use crate::space::mesh::IndexedMesh;

/// An atom's name and element, and its residue's name, number and chain.
type SentLabel<'a> = (&'a str, &'a str, &'a str, i64, char);

pub(super) struct HeldFrame {
    ranks: Ranks,
    pool: Arc<ThreadPool>,
    own: Frame,
    /// The number of particles on each rank.
    counts: Vec<usize>,
    /// This rank's part of the names in an imported file, and the id at which each rank's part ends.
    labels: Option<(Arc<AtomLabels>, Vec<usize>)>,
    surface: OnceLock<IndexedMesh>,
}

impl HeldFrame {
    /// What every rank does for [`Order::Capture`].
    pub(super) fn capture(
        solver: &mut dyn Resumable,
        ranks: &Ranks,
        pool: &Arc<ThreadPool>,
        has_only_positions: bool,
    ) -> Result<Self> {
        let request = if has_only_positions { FrameRequest::PositionsLater } else { FrameRequest::Now };
        let own = abort_if_device_failed(ranks, solver.capture(request).and_then(|convert| convert(pool)))?;
        let with_ends = |labels: Arc<AtomLabels>| {
            let ends = ranks.all_gather(ranks.number(labels.len()).0.end);
            (labels, ends)
        };
        Ok(Self {
            ranks: ranks.clone(),
            pool: pool.clone(),
            counts: ranks.all_gather(own.positions.len()),
            labels: solver.imported_labels().map(with_ends),
            own,
            surface: OnceLock::new(),
        })
    }

    /// On the first rank: the whole frame, whose pieces are fetched when they are needed.
    pub(super) fn into_whole(self) -> Frame {
        let (header, counts) = (self.own.slice(0..0), self.counts.clone());
        Frame { pieces: Some(FramePieces::new(&counts, Arc::new(self), Self::fetch_particles)), ..header }
    }

    /// What the other ranks do for [`Order::Frame`].
    pub(super) fn follow(&self, order: FrameOrder) {
        let ranks = &self.ranks;
        match order {
            FrameOrder::MakeSurface => _ = self.make_surface(),
            FrameOrder::SendLabels(ids) if self.holders_of(&ids).any(|rank| rank == ranks.rank()) => {
                ranks.send_list(0, &self.encode_labels(&ids));
            }
            FrameOrder::SendParticles(rank, part) if rank == ranks.rank() => {
                send_piece(ranks, &self.own.slice(part))
            }
            FrameOrder::SendPoints(rank, part) if rank == ranks.rank() => {
                ranks.send(0, &self.mesh().points[part])
            }
            FrameOrder::SendTriangles(rank, part) if rank == ranks.rank() => {
                ranks.send(0, &self.mesh().triangles[part]);
            }
            _ => {}
        }
    }

    fn order(&self, order: FrameOrder) {
        Order::Frame(order).send(&self.ranks);
    }

    fn fetch_particles(&self, rank: usize, part: Range<usize>) -> Frame {
        if rank == 0 {
            return self.own.slice(part);
        }
        self.order(FrameOrder::SendParticles(rank, part));
        receive_piece(&self.ranks, rank, self.own.slice(0..0))
    }

    /// The ranks that may have the names of some of these atoms.
    fn holders_of(&self, ids: &Range<usize>) -> impl Iterator<Item = usize> {
        let ends = self.labels.as_ref().map_or(&[][..], |(_, ends)| ends);
        let holder = |id: usize| ends.partition_point(|&end| end <= id);
        holder(ids.start)..ends.len().min(holder(ids.end - 1) + 1)
    }

    /// The labels of those of these atoms that this rank has named.
    fn encode_labels(&self, ids: &Range<usize>) -> Vec<u8> {
        let (labels, _) = self.labels.as_ref().expect("only a holder is asked");
        let [start, end] =
            [ids.start, ids.end].map(|id| id.saturating_sub(labels.part.first_atom).min(labels.len()));
        let label = |atom: usize| {
            let residue = labels.residue(atom);
            (labels.name(atom), labels.elements[atom], &*residue.name, residue.number, residue.chain)
        };
        rmp_serde::to_vec::<Vec<SentLabel>>(&(start..end).map(label).collect())
            .expect("a vector takes any bytes")
    }

    /// Returns the numbers of points and triangles on each rank.
    fn make_surface(&self) -> Result<Vec<[usize; 2]>, String> {
        let own = self.pool.install(|| free_surface::own_part(&self.own, &self.ranks))?;
        let own = self.surface.get_or_init(|| own);
        Ok(self.ranks.all_gather([own.points.len(), own.triangles.len()]))
    }

    fn mesh(&self) -> &IndexedMesh {
        self.surface.get().expect("the surface has been made")
    }

    fn fetch_points(&self, rank: usize, part: Range<usize>) -> Frame {
        let points = if rank == 0 {
            self.mesh().points[part].to_vec()
        } else {
            self.order(FrameOrder::SendPoints(rank, part.clone()));
            self.ranks.receive(rank, part.len())
        };
        Frame { positions: bytemuck::cast_vec(points), ..Frame::empty() }
    }

    fn fetch_triangles(&self, rank: usize, part: Range<usize>) -> Vec<[u32; 3]> {
        if rank == 0 {
            return self.mesh().triangles[part].to_vec();
        }
        self.order(FrameOrder::SendTriangles(rank, part.clone()));
        self.ranks.receive(rank, part.len())
    }
}

impl FrameHolders for HeldFrame {
    fn labels(&self, wanted: &[u32]) -> Option<AtomLabels> {
        let (own, _) = self.labels.as_ref()?;
        let ids = *wanted.first()? as usize..*wanted.last()? as usize + 1;
        self.order(FrameOrder::SendLabels(ids.clone()));
        let mut labels = AtomLabels::default();
        labels.part = own.part;
        let mut id = ids.start;
        for rank in self.holders_of(&ids) {
            let bytes = if rank == 0 { self.encode_labels(&ids) } else { self.ranks.receive_list(rank) };
            let sent: Vec<SentLabel> = rmp_serde::from_slice(&bytes).expect("all ranks run the same program");
            for (name, symbol, residue, number, chain) in sent {
                if wanted[labels.len()] as usize == id {
                    labels.enter_residue(residue, number, chain);
                    labels.push(name, elements::find(symbol).map_or("", |element| element.symbol));
                }
                id += 1;
            }
        }
        Some(labels)
    }

    fn free_surface(self: Arc<Self>) -> Result<MeshPieces, String> {
        self.order(FrameOrder::MakeSurface);
        let (points, triangles): (Vec<_>, Vec<_>) =
            self.make_surface()?.into_iter().map(<(_, _)>::from).unzip();
        let pieces = FramePieces::new(&points, self.clone(), Self::fetch_points);
        Ok(MeshPieces {
            points: Frame { pieces: Some(pieces), ..Frame::empty() },
            triangle_count: triangles.iter().sum(),
            triangles: Box::new(
                divide(&triangles).into_iter().map(move |(rank, part)| self.fetch_triangles(rank, part)),
            ),
        })
    }
}
