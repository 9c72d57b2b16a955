//! What a back end needs to know in a run over several ranks. CUDA twins: `cuda/neighbor/ghosts.cu`.
//!
//! - A *rank* is one process of the run. Its *subdomain* is a box, and it *owns* the particles that were in that box
//!   at the last rebuild of the neighbor lists.
//! - A *ghost* is a copy of a particle that another rank owns, within one list radius of the subdomain. Ghosts are
//!   sorted and listed like any particle, but nothing is computed for them: their owner sends what a pass reads.
//! - A *peer* is a rank that may send or receive ghosts.
//! - An *inner* particle is so deep in its subdomain that it has no ghost in its list. A pass works on those while the
//!   ghosts' values are on their way, and then on the *border* ones.
//!
//! All ranks share one cell grid, and sort by bin and then by id. An owner and a peer thus have the particles that
//! they share in the same order, so messages need no ids.

use bytemuck::{Pod, Zeroable};

use super::{ParticleColumns, Position, Pressure, Velocity};

/// The bit that marks a ghost's id. It has that meaning only in a run over several ranks.
pub const GHOST: u32 = 1 << 31;
/// The work of a particle besides that of its neighbors, in units of one neighbor's.
pub const PARTICLE_WORK: u32 = 16;

/// A box in fixed-point coordinates from the grid's origin, without its upper sides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct FixedBox {
    pub low: [i64; 3],
    pub high: [i64; 3],
}

impl FixedBox {
    /// `edges` are those of [`SubdomainBounds`], and `point` must be wrapped into them.
    #[inline(always)]
    pub fn contains(&self, edges: &[i64; 3], point: [i64; 3]) -> bool {
        (0..3).all(|axis| self.covers(edges, axis, point[axis]))
    }

    /// The same along one axis.
    #[inline(always)]
    pub fn covers(&self, edges: &[i64; 3], axis: usize, coordinate: i64) -> bool {
        let (offset, edge) = (coordinate - self.low[axis], edges[axis]);
        let offset = if offset < 0 {
            offset + edge
        } else if offset >= edge {
            offset - edge
        } else {
            offset
        };
        (0..self.high[axis] - self.low[axis]).contains(&offset)
    }
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct SubdomainBounds {
    /// The edges of the simulation box, and 0 along axes that are not periodic.
    pub edges: [i64; 3],
    pub own: FixedBox,
    /// Narrower than `own` by a list radius on each side.
    pub inner: FixedBox,
    /// Wider by as much.
    pub outer: FixedBox,
}

/// The subdomains of a rank and of its peers.
#[derive(Clone, Default)]
pub struct GhostPlan {
    pub bounds: SubdomainBounds,
    pub peers: Vec<SubdomainBounds>,
}

/// For each peer, the number of particles whose values go to it, and the number of ghosts that it owns.
#[derive(Clone, Debug, Default)]
pub struct GhostCounts {
    pub sent: Vec<usize>,
    pub received: Vec<usize>,
}

/// A particle on its way to another rank.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Migrant {
    pub position: Position,
    pub velocity: Velocity,
    pub image: [i32; 3],
    /// The fields of a [`Pressure`].
    pub pressure: [f32; 2],
    pub unused: [u32; 3],
}

impl ParticleColumns {
    pub fn migrant(&self, index: usize) -> Migrant {
        Migrant {
            position: self.positions[index],
            velocity: self.velocities[index],
            image: self.images[index],
            pressure: self.pressures.as_ref().map_or([0.0; 2], |all| bytemuck::cast(all[index])),
            unused: [0; 3],
        }
    }

    /// Drops the ghosts.
    pub fn keep_owned(&mut self) {
        keep_owned(&mut self.positions, &self.velocities);
        keep_owned(&mut self.images, &self.velocities);
        self.pressures.iter_mut().for_each(|pressures| keep_owned(pressures, &self.velocities));
        self.velocities.retain(|velocity| !velocity.is_ghost());
    }

    pub fn extend(&mut self, migrants: &[Migrant]) {
        self.positions.extend(migrants.iter().map(|migrant| migrant.position));
        self.velocities.extend(migrants.iter().map(|migrant| migrant.velocity));
        self.images.extend(migrants.iter().map(|migrant| migrant.image));
        if let Some(pressures) = &mut self.pressures {
            pressures.extend(migrants.iter().map(|migrant| bytemuck::cast::<_, Pressure>(migrant.pressure)));
        }
    }
}

impl Velocity {
    /// Only for atoms, or in a run over several ranks. A fluid on one rank may use all bits of its ids.
    #[inline(always)]
    pub fn is_ghost(&self) -> bool {
        self.id & GHOST != 0
    }
}

/// Drops the ghosts' items from a column. `velocities` have the ids.
pub fn keep_owned<T>(column: &mut Vec<T>, velocities: &[Velocity]) {
    let mut velocities = velocities.iter();
    column.retain(|_| velocities.next().is_some_and(|velocity| !velocity.is_ghost()));
}

/// Overwrites the owned particles' items of a `column`. `is_ghost` is by index.
pub fn replace_owned<T>(
    column: &mut [T],
    is_ghost: impl IntoIterator<Item = bool>,
    owned: impl IntoIterator<Item = T>,
) {
    let items = column.iter_mut().zip(is_ghost).filter(|(_, is_ghost)| !is_ghost);
    items.zip(owned).for_each(|((item, _), new)| *item = new);
}

/// A particle that stands for several when the subdomains are balanced.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct WorkSample {
    /// Wrapped into the box.
    pub point: [i64; 3],
    /// [`PARTICLE_WORK`] plus the number of its neighbors.
    pub work: u64,
}

/// What a checkpoint keeps of one rank, so that as many ranks can continue bit for bit.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct SavedRank {
    pub subdomain: FixedBox,
    /// The number of particles that it owns.
    pub particles: u64,
    /// The steps since the balance of the work was checked, or `u64::MAX` if it never was.
    pub unchecked_steps: u64,
    /// 1 if its tiles have fallen back to [`super::TileShape::smallest`].
    pub uses_smallest_tiles: u64,
}

/// Sends each peer its particles, given their number for each, and returns those that arrive.
pub type SendMigrants<'a> = &'a mut (dyn FnMut(&[Migrant], &[usize]) -> Vec<Migrant> + Send);

/// Which way a message goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToGhosts,
    ToOwners,
}

/// Work that is done while messages are on their way. It should often call its argument, from any thread: MPI moves
/// a long message only while it is being called.
pub type Meanwhile<'a> = &'a mut dyn FnMut(&(dyn Fn() + Sync));

/// Carries the values of ghosts between a rank and its peers.
pub trait GhostLink: Send {
    /// Both slices have `item_bytes` for each particle of the last [`GhostCounts`], peer by peer.
    fn swap(
        &mut self,
        direction: Direction,
        item_bytes: usize,
        sent: &[u8],
        received: &mut [u8],
        meanwhile: Meanwhile,
    );
}
