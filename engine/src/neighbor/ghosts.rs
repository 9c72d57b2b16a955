//! Ghosts on the CPU: which particles a rank sends to its peers, and the exchange of their values.
//! GPU twin: `kernels/cuda/neighbor/ghosts.cu`.

use std::time::{Duration, Instant};

use bytemuck::Pod;
use meniscus_kernels::layout::{
    CellGrid, Direction, GHOST, GhostCounts, GhostLink, GhostPlan, ParticleColumns, REMOVED, SendMigrants,
    SubdomainBounds, Timings, Velocity,
};
use rayon::prelude::*;

use super::box_lookup::BoxLookup;
use crate::space::wrap_fixed;

/// The fewest particles that are worth handing to another thread.
const GRAIN: usize = 4096;

/// The particles that a pass is to work on.
#[derive(Clone, Copy)]
pub(crate) enum Part<'a> {
    All,
    /// Those that need no ghost, with what [`Self::poll`] does.
    Inner(&'a (dyn Fn() + Sync)),
    Border,
}

impl Part<'_> {
    /// A pass calls this for each tile or strip, so that the ghosts' values keep moving.
    pub(crate) fn poll(self) {
        if let Self::Inner(poll) = self {
            poll();
        }
    }

    pub(crate) fn includes(self, is_border: bool) -> bool {
        match self {
            Self::All => true,
            Self::Inner(_) => !is_border,
            Self::Border => is_border,
        }
    }
}

/// Indices, peer by peer.
#[derive(Default)]
pub(crate) struct CpuGhosts {
    /// The owned particles of which peers have ghosts.
    pub shared: Vec<u32>,
    pub ghosts: Vec<u32>,
}

/// For each index and for the end: the number of ghosts before it.
pub(super) fn count_ghosts(velocities: &[Velocity], before: &mut Vec<u32>) {
    before.resize(velocities.len() + 1, 0);
    let mut total = 0;
    for (before, velocity) in before[1..].iter_mut().zip(velocities) {
        total += u32::from(velocity.is_ghost());
        *before = total;
    }
}

/// Calls `visit` with the index and the wrapped position of each particle from `first` on that is not removed and not
/// inner. What it pushes is returned in order.
fn visit_border<T: Send>(
    grid: &CellGrid,
    columns: &ParticleColumns,
    bounds: &SubdomainBounds,
    first: usize,
    skips_ghosts: bool,
    visit: impl Fn(&mut Vec<T>, usize, [i64; 3]) + Sync,
) -> impl Iterator<Item = T> {
    let chunk = |start: usize| {
        let (grid, SubdomainBounds { edges, inner, .. }) = (*grid, *bounds);
        let indices = start..columns.positions.len().min(start + GRAIN);
        let particles = columns.positions[indices.clone()]
            .iter()
            .zip(&columns.velocities[indices.clone()])
            .zip(&columns.images[indices.clone()]);
        let mut found = Vec::new();
        for (index, ((position, velocity), &image)) in indices.zip(particles) {
            if position.kind != REMOVED && !(skips_ghosts && velocity.is_ghost()) {
                let point = wrap_fixed(&grid, &edges, position.fixed, image);
                // The inner box does not cross a periodic face.
                if (0..3).fold(false, |is_outside, axis| {
                    is_outside | (point[axis] < inner.low[axis]) | (point[axis] >= inner.high[axis])
                }) {
                    visit(&mut found, index, point);
                }
            }
        }
        found
    };
    (first..columns.positions.len())
        .into_par_iter()
        .step_by(GRAIN)
        .map(chunk)
        .collect::<Vec<_>>()
        .into_iter()
        .flatten()
}

/// The indices one after another, and the length of each list.
fn flatten(lists: Vec<Vec<u32>>) -> (Vec<u32>, Vec<usize>) {
    (lists.concat(), lists.iter().map(Vec::len).collect())
}

impl CpuGhosts {
    /// Finds the owned particles in each peer's outer box, and the ghosts in each peer's own box.
    pub(crate) fn find(grid: &CellGrid, columns: &ParticleColumns, plan: &GhostPlan) -> (Self, GhostCounts) {
        let edges = &plan.bounds.edges;
        let lookups = [
            BoxLookup::new(edges, plan.peers.iter().map(|peer| peer.outer)),
            BoxLookup::new(edges, plan.peers.iter().map(|peer| peer.own)),
        ];
        let found = visit_border(grid, columns, &plan.bounds, 0, false, |found, index, point| {
            let is_ghost = columns.velocities[index].is_ghost();
            lookups[usize::from(is_ghost)]
                .for_each_containing(point, |peer| found.push((is_ghost, peer as u32, index as u32)));
        });
        let mut lists = [(); 2].map(|()| vec![Vec::new(); plan.peers.len()]);
        found.for_each(|(is_ghost, peer, index)| lists[usize::from(is_ghost)][peer as usize].push(index));
        let [(shared, sent), (ghosts, received)] = lists.map(flatten);
        (Self { shared, ghosts }, GhostCounts { sent, received })
    }

    /// Exchanges particles with the peers, and marks each as owned, as a ghost or as removed. A sort must follow.
    pub(crate) fn migrate(
        grid: &CellGrid,
        columns: &mut ParticleColumns,
        plan: &GhostPlan,
        send: SendMigrants,
        timings: &mut Timings,
    ) {
        let since = &mut Instant::now();
        let bounds = &plan.bounds;
        let lookup = BoxLookup::new(&bounds.edges, plan.peers.iter().map(|peer| peer.outer));
        // After a list for each peer come those of the particles that become ghosts, and that are removed.
        let [to_ghosts, to_removed] = [0, 1].map(|k| plan.peers.len() + k);
        let classify = |found: &mut Vec<(u32, u32)>, index: usize, point: [i64; 3]| {
            if !bounds.own.contains(&bounds.edges, point) {
                found.push((
                    if bounds.outer.contains(&bounds.edges, point) { to_ghosts } else { to_removed } as u32,
                    index as u32,
                ));
            }
        };
        let mut lists = vec![Vec::new(); to_removed + 1];
        let found = visit_border(grid, columns, bounds, 0, true, |found, index, point| {
            lookup.for_each_containing(point, |peer| found.push((peer as u32, index as u32)));
            classify(found, index, point);
        });
        found.for_each(|(list, index)| lists[list as usize].push(index));
        let (shared, counts) = flatten(lists[..to_ghosts].iter_mut().map(std::mem::take).collect());
        let leaving: Vec<_> =
            shared.par_iter().with_min_len(GRAIN).map(|&index| columns.migrant(index as usize)).collect();
        let old = (&mut columns.positions, &columns.velocities).into_par_iter().with_min_len(GRAIN);
        old.for_each(|(position, velocity)| {
            position.kind = if velocity.is_ghost() { REMOVED } else { position.kind }
        });
        timings.end_phase(Timings::MIGRATING, since);
        let arrivals = send(&leaving, &counts);
        let since = &mut Instant::now();
        let first = columns.positions.len();
        columns.extend(&arrivals);
        visit_border(grid, columns, bounds, first, false, classify)
            .for_each(|(list, index)| lists[list as usize].push(index));
        lists[to_ghosts].iter().for_each(|&index| columns.velocities[index as usize].id |= GHOST);
        lists[to_removed].iter().for_each(|&index| columns.positions[index as usize].kind = REMOVED);
        timings.end_phase(Timings::MIGRATING, since);
    }
}

/// The ghosts of one rank, and the way to their owners.
pub(crate) struct GhostExchange<'a> {
    ghosts: &'a CpuGhosts,
    link: &'a mut dyn GhostLink,
    timings: &'a mut Timings,
    /// The time of the exchanges, without the work that was done meanwhile.
    pub elapsed: Duration,
}

impl<'a> GhostExchange<'a> {
    pub(crate) fn new(ghosts: &'a CpuGhosts, link: &'a mut dyn GhostLink, timings: &'a mut Timings) -> Self {
        Self { ghosts, link, timings, elapsed: Duration::ZERO }
    }

    /// Gives the ghosts their owners' values in a `column` of the `state`. `work` is done on the inner particles in
    /// the meantime, and then on the border ones. Without an `exchange`, it is done on all.
    pub(crate) fn overlap<State: ?Sized, T: Pod>(
        exchange: &mut Option<Self>,
        state: &mut State,
        column: impl Fn(&mut State) -> &mut [T],
        mut work: impl FnMut(&mut State, Part),
    ) {
        let Some(Self { ghosts, link, timings, elapsed }) = exchange else { return work(state, Part::All) };
        let mut started = Instant::now();
        let since = &mut Instant::now();
        let values = column(state);
        let sent: Vec<_> = ghosts.shared.iter().map(|&index| values[index as usize]).collect();
        let mut received = vec![T::zeroed(); ghosts.ghosts.len()];
        timings.end_phase(Timings::PACKING, since);
        let (outgoing, incoming) = (bytemuck::cast_slice(&sent), bytemuck::cast_slice_mut(&mut received));
        link.swap(Direction::ToGhosts, size_of::<T>(), outgoing, incoming, &mut |poll| {
            let since = Instant::now();
            work(state, Part::Inner(poll));
            started += since.elapsed();
        });
        let since = &mut Instant::now();
        let values = column(state);
        ghosts.ghosts.iter().zip(received).for_each(|(&index, value)| values[index as usize] = value);
        timings.end_phase(Timings::PACKING, since);
        *elapsed += started.elapsed();
        work(state, Part::Border);
    }

    /// Sends the owners a value for each ghost. Returns those that arrive, each with its particle's index.
    pub(crate) fn send_back<T: Pod>(
        &mut self,
        mut value: impl FnMut(usize) -> T,
    ) -> impl Iterator<Item = (usize, T)> {
        let sent: Vec<_> = self.ghosts.ghosts.iter().map(|&index| value(index as usize)).collect();
        let mut received = vec![T::zeroed(); self.ghosts.shared.len()];
        let (outgoing, incoming) = (bytemuck::cast_slice(&sent), bytemuck::cast_slice_mut(&mut received));
        self.link.swap(Direction::ToOwners, size_of::<T>(), outgoing, incoming, &mut |_| ());
        self.ghosts.shared.iter().map(|&index| index as usize).zip(received)
    }
}
