//! One rank's side of the domain decomposition: it keeps the subdomains balanced, lets particles migrate when the
//! neighbor lists are rebuilt, and carries the values of ghosts.
//!
//! Nothing here depends on timings, so the same number of ranks gives the same bits.

use std::borrow::Cow;
use std::time::Instant;

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::{
    CellGrid, Direction, FixedBox, GhostCounts, GhostLink, GhostPlan, Meanwhile, Migrant, PASSIVE,
    ParticleColumns, SavedRank, SendMigrants, SubdomainBounds, Timings, WorkSample,
};
use rayon::prelude::*;

use super::delivery::Delivery;
use super::{Ranks, bisection, split};
use crate::neighbor::CpuGhosts;
use crate::space::{GridMapping, Occupancy, wrap_fixed};

/// The balance is checked at the first rebuild after this many steps.
const STEPS_BETWEEN_CHECKS: u64 = 40;
/// See [`SavedRank::unchecked_steps`].
const NEVER_CHECKED: u64 = u64::MAX;
/// The box is divided anew once the busiest rank has this many times the mean work.
const MAX_IMBALANCE: f64 = 1.02;
/// About the most samples of the work, from one rank and from all.
const MAX_SAMPLES: [usize; 2] = [1 << 13, 1 << 18];
/// Ghosts reach this many list radii from a subdomain, to cover the rounding of staged positions.
const REACH: f64 = 1.002;

/// What the decomposition needs of a back end.
pub(crate) trait Subdomain<Error> {
    /// With the ghosts.
    fn particle_count(&self) -> usize;

    /// The work of every `stride`th particle, which is 0 for a ghost.
    fn sample_work(&mut self, bounds: &SubdomainBounds, stride: usize) -> Result<Vec<WorkSample>, Error>;

    /// Sends each peer the owned particles in its outer box, and takes the particles that arrive. It then owns those
    /// in its own box, has the others in its outer box as ghosts, and rebuilds its lists.
    fn migrate(&mut self, plan: &GhostPlan, send: SendMigrants) -> Result<GhostCounts, Error>;
}

pub(crate) struct Decomposition {
    ranks: Ranks,
    /// See [`SubdomainBounds::edges`].
    edges: [i64; 3],
    /// By rank.
    boxes: Vec<FixedBox>,
    peers: Vec<usize>,
    counts: GhostCounts,
    unchecked_steps: u64,
    has_lists: bool,
    /// Whether particles may be far from their subdomains, so that every rank is a peer.
    pub is_scattered: bool,
    pub timings: Timings,
}

impl Ranks {
    /// Whether a particle is in a sample of about `wanted` of `total`. That depends on its id alone.
    fn is_sampled(id: u32, wanted: usize, total: usize) -> bool {
        let hash = u64::from(id).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        hash * total as u64 <= (wanted as u64) << 32
    }

    /// What [`GridMapping::new`] needs to know of the `points` of all ranks: a sample, and the number of particles that
    /// sets its budget. Neither depends on which rank has which point.
    pub(crate) fn grid_sample<'a>(
        &self,
        points: &'a [DVec3],
        id: impl Fn(usize) -> u32 + Sync,
    ) -> (Cow<'a, [DVec3]>, usize) {
        if self.is_single() {
            return (points.into(), points.len());
        }
        let total = self.sum(points.len());
        let sampled =
            (0..points.len()).into_par_iter().filter(|&index| Self::is_sampled(id(index), 1 << 15, total));
        let mut sample =
            self.concat(sampled.map(|index| points[index].extend(id(index).into()).to_array()).collect());
        sample.sort_unstable_by(|a, b| a[3].total_cmp(&b[3]));
        (
            sample.iter().map(|point| DVec3::from_slice(point)).collect(),
            GridMapping::budgeted_particles(total, self.count()),
        )
    }

    /// That of a typical rank, with the fullest cell of any.
    pub(crate) fn mean_occupancy(&self, own: Occupancy) -> Occupancy {
        if self.is_single() {
            return own;
        }
        let mut sums = [1.0, own.mean_per_cell, own.neighbors].map(|value| value * f64::from(own.particles));
        self.sum_each(&mut sums);
        Occupancy {
            particles: (sums[0] / self.count() as f64) as u32,
            mean_per_cell: sums[1] / sums[0].max(1.0),
            max_per_cell: self.reduce(own.max_per_cell, u32::max),
            neighbors: sums[2] / sums[0].max(1.0),
        }
    }

    /// Divides the box by the number of particles, and moves each to its owner. Returns nothing on a single rank.
    pub(crate) fn distribute(&self, mapping: &GridMapping, columns: &mut ParticleColumns) -> Vec<SavedRank> {
        /// Boundary particles and frozen atoms have fewer neighbors.
        const PASSIVE_AND_ACTIVE_WORK: [u64; 2] = [1, 4];
        if self.is_single() {
            return Vec::new();
        }
        let (grid, edges, count) = (&mapping.cell_grid, mapping.edges(), columns.positions.len());
        let total = self.sum(count);
        let point =
            |index: usize| wrap_fixed(grid, &edges, columns.positions[index].fixed, columns.images[index]);
        let sampled = (0..count)
            .into_par_iter()
            .filter(|&index| Self::is_sampled(columns.velocities[index].id, MAX_SAMPLES[1], total));
        let work =
            |index: usize| PASSIVE_AND_ACTIVE_WORK[usize::from(columns.positions[index].kind & PASSIVE == 0)];
        let mut samples =
            self.concat(sampled.map(|index| WorkSample { point: point(index), work: work(index) }).collect());
        samples.par_sort_unstable_by_key(|sample| (sample.point, sample.work));
        let boxes =
            self.all_gather(bisection::subdomain(samples, grid, edges, (self.rank(), self.count()), &[]));
        let delivery = Delivery::new(self, count, |index| bisection::owner(&boxes, point(index)));
        let ParticleColumns { positions, velocities, images, pressures } = std::mem::take(columns);
        *columns = ParticleColumns {
            positions: delivery.send(positions),
            velocities: delivery.send(velocities),
            images: delivery.send(images),
            pressures: pressures.map(|column| delivery.send(column)),
        };
        boxes
            .into_iter()
            .map(|subdomain| SavedRank { subdomain, unchecked_steps: NEVER_CHECKED, ..SavedRank::default() })
            .collect()
    }
}

impl Decomposition {
    /// Every rank must have the particles of its subdomain.
    pub(crate) fn new(ranks: &Ranks, mapping: &GridMapping, subdomains: &[SavedRank]) -> Self {
        Self {
            ranks: ranks.clone(),
            edges: mapping.edges(),
            boxes: subdomains.iter().map(|saved| saved.subdomain).collect(),
            peers: Vec::new(),
            counts: GhostCounts::default(),
            unchecked_steps: subdomains[ranks.rank()].unchecked_steps,
            has_lists: false,
            is_scattered: false,
            timings: Timings::default(),
        }
    }

    pub(crate) fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    pub(crate) fn count_step(&mut self) {
        self.unchecked_steps = self.unchecked_steps.saturating_add(1);
        self.ranks.traffic().steps += 1;
    }

    /// What a checkpoint keeps of all ranks.
    pub(crate) fn saved(&self, particles: usize, uses_smallest_tiles: bool) -> Vec<SavedRank> {
        self.ranks.all_gather(SavedRank {
            subdomain: self.boxes[self.ranks.rank()],
            particles: particles as u64,
            unchecked_steps: self.unchecked_steps,
            uses_smallest_tiles: uses_smallest_tiles.into(),
        })
    }

    /// [`Ranks::all_gather_equal`], with the time booked as waiting.
    pub(crate) fn all_gather<T: bytemuck::Pod>(&mut self, own: &[T]) -> Vec<T> {
        let since = &mut Instant::now();
        let all = self.ranks.all_gather_equal(own);
        self.timings.end_phase(Timings::WAITING, since);
        all
    }

    /// The most by which the fixed-point coordinates of two points differ that are `distance` cutoffs apart.
    fn reach(&self, grid: &CellGrid, distance: f64) -> [i64; 3] {
        let mut to_length = DMat3::from_cols_array_2d(&grid.to_length_f64);
        if grid.dimensions == 2 {
            to_length.z_axis = DVec3::Z;
        }
        let to_fixed = to_length.inverse();
        std::array::from_fn(|axis| {
            let reach = (REACH * distance * to_fixed.row(axis).length()).ceil() as i64;
            if self.edges[axis] > 0 { reach.min(self.edges[axis]) } else { reach }
        })
    }

    fn bounds(&self, rank: usize, reach: [i64; 3]) -> SubdomainBounds {
        let own = self.boxes[rank];
        let margin =
            |axis: usize| if own.high[axis] - own.low[axis] == self.edges[axis] { 0 } else { reach[axis] };
        let widened = |sign: i64| FixedBox {
            low: std::array::from_fn(|axis| own.low[axis] - sign * margin(axis)),
            high: std::array::from_fn(|axis| own.high[axis] + sign * margin(axis)),
        };
        SubdomainBounds { edges: self.edges, own, inner: widened(-1), outer: widened(1) }
    }

    /// Chooses the peers for ghosts within `distance` cutoffs. No particle moves farther than one list radius between
    /// two rebuilds.
    fn plan(&mut self, grid: &CellGrid, distance: f64) -> GhostPlan {
        let own = self.boxes[self.ranks.rank()];
        let (reach, travel) = (self.reach(grid, distance), self.reach(grid, grid.list_radius.into()));
        let is_near = |other: &FixedBox| {
            (0..3).all(|axis| {
                let gap = |shift: i64| {
                    (other.low[axis] + shift - own.high[axis]).max(own.low[axis] - shift - other.high[axis])
                };
                [-self.edges[axis], 0, self.edges[axis]]
                    .into_iter()
                    .any(|shift| gap(shift) < reach[axis] + travel[axis])
            })
        };
        let others = (0..self.boxes.len()).filter(|&rank| rank != self.ranks.rank());
        self.peers = others.filter(|&rank| self.is_scattered || is_near(&self.boxes[rank])).collect();
        GhostPlan {
            bounds: self.bounds(self.ranks.rank(), reach),
            peers: self.peers.iter().map(|&peer| self.bounds(peer, reach)).collect(),
        }
    }

    fn send_migrants(&self, leaving: &[Migrant], counts: &[usize]) -> Vec<Migrant> {
        let arriving = self.ranks.exchange_counts(&self.peers, counts);
        self.ranks.exchange(&self.peers, &split(leaving, counts), &arriving)
    }

    fn balance<Error>(&mut self, backend: &mut dyn Subdomain<Error>, grid: &CellGrid) -> Result<(), Error> {
        let ranks = self.ranks.clone();
        let wanted = MAX_SAMPLES[0].min(MAX_SAMPLES[1].div_ceil(ranks.count()));
        // An even stride could follow the planes of a lattice.
        let stride = (backend.particle_count() / wanted) | 1;
        let mut samples = backend.sample_work(&self.bounds(ranks.rank(), [0; 3]), stride)?;
        samples.retain(|sample| sample.work > 0);
        samples.iter_mut().for_each(|sample| sample.work *= stride as u64);
        let loads = self.all_gather(&[samples.iter().map(|sample| sample.work).sum::<u64>()]);
        let mean = loads.iter().sum::<u64>().max(1) as f64 / loads.len() as f64;
        let imbalance = loads.into_iter().max().unwrap_or(0) as f64 / mean;
        ranks.traffic().imbalance = imbalance;
        self.unchecked_steps = 0;
        if imbalance > MAX_IMBALANCE {
            let own = bisection::subdomain(
                ranks.concat(samples),
                grid,
                self.edges,
                (ranks.rank(), ranks.count()),
                &self.boxes,
            );
            self.boxes = ranks.all_gather(own);
            self.is_scattered = true;
            ranks.traffic().rebalances += 1;
        }
        Ok(())
    }

    /// Balances the work if that is due, lets particles migrate, and rebuilds the lists. `added` are new particles,
    /// the same on every rank.
    pub(crate) fn rebuild<Error>(
        &mut self,
        backend: &mut dyn Subdomain<Error>,
        grid: &CellGrid,
        added: &[Migrant],
    ) -> Result<(), Error> {
        if self.has_lists && self.unchecked_steps >= STEPS_BETWEEN_CHECKS {
            self.balance(backend, grid)?;
        }
        let migrated = self.migrate(backend, grid, added);
        // The first division could only guess the work, which the lists now show.
        if self.unchecked_steps == NEVER_CHECKED && !self.ranks.any(migrated.is_err()) {
            self.balance(backend, grid)?;
            if self.is_scattered {
                return self.migrate(backend, grid, &[]);
            }
        }
        migrated
    }

    fn migrate<Error>(
        &mut self,
        backend: &mut dyn Subdomain<Error>,
        grid: &CellGrid,
        added: &[Migrant],
    ) -> Result<(), Error> {
        self.has_lists = false;
        let plan = self.plan(grid, grid.list_radius.into());
        let is_near = |new: &&Migrant| {
            plan.bounds
                .outer
                .contains(&self.edges, wrap_fixed(grid, &self.edges, new.position.fixed, new.image))
        };
        let mut waited = 0.0;
        let counts = backend.migrate(&plan, &mut |leaving, counts| {
            let since = Instant::now();
            let mut arrivals = self.send_migrants(leaving, counts);
            waited = since.elapsed().as_secs_f64();
            arrivals.extend(added.iter().filter(is_near));
            arrivals
        });
        self.timings.add(Timings::WAITING, waited);
        self.is_scattered = false;
        self.counts = counts?;
        self.has_lists = true;
        self.ranks.traffic().ghosts = self.counts.received.iter().sum::<usize>() as u64;
        Ok(())
    }

    /// For an analysis: gives a copy of the owned particles their present owners, and adds the ghosts within `distance`
    /// cutoffs. Returns the decomposition of that copy, and its plan.
    pub(crate) fn add_ghosts(
        &self,
        grid: &CellGrid,
        columns: &mut ParticleColumns,
        distance: f64,
    ) -> (Self, GhostPlan) {
        let mut copy = Self {
            ranks: self.ranks.clone(),
            boxes: self.boxes.clone(),
            peers: Vec::new(),
            counts: GhostCounts::default(),
            timings: Timings::default(),
            ..*self
        };
        let plan = copy.plan(grid, distance);
        CpuGhosts::migrate(
            grid,
            columns,
            &plan,
            &mut |leaving, counts| copy.send_migrants(leaving, counts),
            &mut Timings::default(),
        );
        (copy, plan)
    }

    /// Lets the decomposition of [`Self::add_ghosts`] carry values.
    pub(crate) fn connect(&mut self, counts: GhostCounts) {
        self.counts = counts;
    }
}

impl GhostLink for Decomposition {
    fn swap(
        &mut self,
        direction: Direction,
        item_bytes: usize,
        sent: &[u8],
        received: &mut [u8],
        meanwhile: Meanwhile,
    ) {
        let mut lengths = [&self.counts.sent, &self.counts.received]
            .map(|counts| counts.iter().map(|count| count * item_bytes).collect::<Vec<_>>());
        if direction == Direction::ToOwners {
            lengths.reverse();
        }
        let (started, mut working) = (Instant::now(), Default::default());
        self.ranks.exchange_into(
            &self.peers,
            &split(sent, &lengths[0]),
            &lengths[1],
            received,
            &mut |poll| {
                let since = Instant::now();
                meanwhile(poll);
                working = since.elapsed();
            },
        );
        self.timings.add(Timings::WAITING, (started.elapsed() - working).as_secs_f64());
        self.ranks.traffic().halo_bytes += sent.len() as u64;
    }
}
