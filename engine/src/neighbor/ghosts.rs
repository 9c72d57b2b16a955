//! Ghosts on the CPU: which particles a rank sends to its peers, and the exchange of their values.
//! GPU twin: `kernels/cuda/neighbor/ghosts.cu`.

use std::time::{Duration, Instant};

use bytemuck::Pod;
use meniscus_kernels::layout::{
    CellGrid, Direction, FixedBox, GHOST, GhostCounts, GhostLink, GhostPlan, ParticleColumns, REMOVED,
    SendMigrants, SubdomainBounds, Timings, Velocity,
};
use rayon::prelude::*;

use super::box_lookup::BoxLookup;
use crate::space::wrap_fixed;

/// The fewest particles that are worth handing to another thread.
const GRAIN: usize = 4096;

/// The particles that a pass is to work on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    All,
    /// Those that need no ghost.
    Inner,
    Border,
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

/// For each of the `boxes`: the indices of the ghosts in it, or else of the owned particles.
fn sort_into_boxes(
    grid: &CellGrid,
    columns: &ParticleColumns,
    bounds: &SubdomainBounds,
    boxes: &[FixedBox],
    are_ghosts: bool,
) -> Vec<Vec<u32>> {
    let lookups: Vec<_> = boxes
        .chunks(BoxLookup::CAPACITY)
        .map(|some| BoxLookup::new(&bounds.edges, some.iter().copied()))
        .collect();
    let indices = (0..columns.positions.len()).into_par_iter();
    let chunks = indices.fold_chunks_with(GRAIN, Vec::new(), |mut found, index| {
        let position = columns.positions[index];
        if columns.velocities[index].is_ghost() == are_ghosts && position.kind != REMOVED {
            let point = wrap_fixed(grid, &bounds.edges, position.fixed, columns.images[index]);
            if are_ghosts || !bounds.inner.contains(&bounds.edges, point) {
                for (first, lookup) in (0..).step_by(BoxLookup::CAPACITY).zip(&lookups) {
                    lookup
                        .containing(point)
                        .for_each(|number| found.push(((first + number) as u32, index as u32)));
                }
            }
        }
        found
    });
    let mut lists = vec![Vec::new(); boxes.len()];
    chunks
        .collect::<Vec<_>>()
        .into_iter()
        .flatten()
        .for_each(|(list, index)| lists[list as usize].push(index));
    lists
}

/// The indices one after another, and the length of each list.
fn flatten(lists: Vec<Vec<u32>>) -> (Vec<u32>, Vec<usize>) {
    (lists.concat(), lists.iter().map(Vec::len).collect())
}

impl CpuGhosts {
    /// The owned particles in each peer's outer box.
    fn find_shared(grid: &CellGrid, columns: &ParticleColumns, plan: &GhostPlan) -> (Vec<u32>, Vec<usize>) {
        let boxes: Vec<_> = plan.peers.iter().map(|peer| peer.outer).collect();
        flatten(sort_into_boxes(grid, columns, &plan.bounds, &boxes, false))
    }

    /// Finds those, and the ghosts in each peer's own box.
    pub(crate) fn find(grid: &CellGrid, columns: &ParticleColumns, plan: &GhostPlan) -> (Self, GhostCounts) {
        let (shared, sent) = Self::find_shared(grid, columns, plan);
        let boxes: Vec<_> = plan.peers.iter().map(|peer| peer.own).collect();
        let (ghosts, received) = flatten(sort_into_boxes(grid, columns, &plan.bounds, &boxes, true));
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
        let (shared, counts) = Self::find_shared(grid, columns, plan);
        let leaving: Vec<_> = shared.iter().map(|&index| columns.migrant(index as usize)).collect();
        timings.end_phase(Timings::MIGRATING, since);
        let arrivals = send(&leaving, &counts);
        let since = &mut Instant::now();
        columns.extend(&arrivals);
        let bounds = &plan.bounds;
        let particles = (&mut columns.positions, &mut columns.velocities, &columns.images).into_par_iter();
        particles.with_min_len(GRAIN).for_each(|(position, velocity, &image)| {
            if velocity.is_ghost() {
                position.kind = REMOVED;
                return;
            }
            let point = wrap_fixed(grid, &bounds.edges, position.fixed, image);
            if !bounds.own.contains(&bounds.edges, point) {
                velocity.id |= GHOST;
                if !bounds.outer.contains(&bounds.edges, point) {
                    position.kind = REMOVED;
                }
            }
        });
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
        link.swap(Direction::ToGhosts, size_of::<T>(), outgoing, incoming, &mut || {
            let since = Instant::now();
            work(state, Part::Inner);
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
        self.link.swap(Direction::ToOwners, size_of::<T>(), outgoing, incoming, &mut || ());
        self.ghosts.shared.iter().map(|&index| index as usize).zip(received)
    }
}
