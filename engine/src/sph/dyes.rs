//! The dye of each fluid particle that there has ever been. It never changes, so it stays on the host.

use crate::io::checkpoint::shared::{locate_in_blocks, look_up_in_blocks, send_to_blocks};
use crate::ranks::Ranks;

/// Indexed by a particle's *number*: its id minus that of the first fluid particle.
#[derive(Clone)]
pub(crate) struct Dyes {
    ranks: Ranks,
    /// The blocks that this rank keeps. A single rank has all.
    pub own: Vec<f32>,
    /// On all ranks.
    pub count: usize,
}

impl Dyes {
    pub(super) fn from_blocks(ranks: &Ranks, own: Vec<f32>) -> Self {
        Self { ranks: ranks.clone(), count: ranks.sum(own.len()), own }
    }

    /// The ranks together must give each number from 0 on once.
    pub(super) fn new(ranks: &Ranks, numbers: &[u32], dyes: Vec<f32>) -> Self {
        if ranks.is_single() {
            return Self::from_blocks(ranks, dyes);
        }
        let (delivery, places) = send_to_blocks(ranks, numbers);
        let mut own = vec![0.0; places.len()];
        places.into_iter().zip(delivery.send(dyes)).for_each(|(place, dye)| own[place as usize] = dye);
        Self::from_blocks(ranks, own)
    }

    /// Every rank must push the same.
    pub(super) fn push(&mut self, dye: f32) {
        self.own.extend((locate_in_blocks(&self.ranks, self.count).0 == self.ranks.rank()).then_some(dye));
        self.count += 1;
    }

    /// All ranks must ask at once.
    pub(super) fn of(&self, numbers: &[u32]) -> Vec<f64> {
        look_up_in_blocks(&self.ranks, &self.own, numbers).into_iter().map(f64::from).collect()
    }
}
