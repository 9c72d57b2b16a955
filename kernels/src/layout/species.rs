//! An atom's species and groups, and sets of species.

use bytemuck::{Pod, Zeroable};

use super::REMOVED;

/// The most species (atom types) in a system.
pub const MAX_SPECIES: usize = 512;

/// An atom's species and the groups that it belongs to, as in [`Position::kind`](super::Position::kind).
///
/// Bit 0 is set for the group of frozen atoms, and the next nine bits hold the species. Bit 10 only keeps a
/// kind from being equal to [`REMOVED`]. The bits above it are free for further groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AtomKind(pub u32);

impl AtomKind {
    pub fn new(species: usize, is_frozen: bool) -> Self {
        debug_assert!(species < MAX_SPECIES);
        let bits = (species as u32) << 1 | u32::from(is_frozen);
        Self(bits | u32::from(bits == REMOVED) << 10)
    }

    #[inline(always)]
    pub fn species(self) -> usize {
        (self.0 >> 1) as usize % MAX_SPECIES
    }

    #[inline(always)]
    pub fn is_frozen(self) -> bool {
        self.0 & 1 == 1
    }
}

/// The number of 64-bit words in a [`SpeciesSet`].
pub const SPECIES_WORDS: usize = MAX_SPECIES / 64;

/// A set of species, with one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct SpeciesSet {
    words: [u64; SPECIES_WORDS],
}

impl SpeciesSet {
    pub const ALL: Self = Self { words: [u64::MAX; SPECIES_WORDS] };

    pub fn intersection(self, other: Self) -> Self {
        Self { words: std::array::from_fn(|k| self.words[k] & other.words[k]) }
    }

    #[inline(always)]
    pub fn contains(&self, species: usize) -> bool {
        self.words[species / 64] >> (species % 64) & 1 == 1
    }
}

impl FromIterator<usize> for SpeciesSet {
    fn from_iter<I: IntoIterator<Item = usize>>(members: I) -> Self {
        let mut set = Self::default();
        members.into_iter().for_each(|species| set.words[species / 64] |= 1 << (species % 64));
        set
    }
}
