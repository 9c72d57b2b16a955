//! An atom's species and groups, and sets of species.

use bytemuck::{Pod, Zeroable};

use super::REMOVED;

/// The most species (atom types) in a system.
pub const MAX_SPECIES: usize = 512;

const HELD: u32 = 1 << 11;
pub const FIRST_GROUP_BIT: u32 = 12;

/// An atom's species and the groups that it belongs to, as in [`Position::kind`](super::Position::kind).
///
/// Bit 0 is set for the group of frozen atoms, and the next nine bits hold the species. Bit 10 only keeps a
/// kind from being equal to [`REMOVED`]. Bit 11 is set if the atom is frozen only because a stage holds or
/// moves it. From [`FIRST_GROUP_BIT`] on there is a bit for each group that stages act on.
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

    /// Whether the scene freezes the atom for the whole run.
    pub fn is_always_frozen(self) -> bool {
        self.is_frozen() && self.0 & HELD == 0
    }

    /// A bit for each group that it belongs to, among those that stages act on.
    #[inline(always)]
    pub fn groups(self) -> u32 {
        self.0 >> FIRST_GROUP_BIT
    }

    /// The same atom in the given groups, and frozen if a stage holds it.
    pub fn in_groups(self, groups: u32, is_held: bool) -> Self {
        let is_held = is_held && !self.is_always_frozen();
        let plain = Self::new(self.species(), is_held || self.is_always_frozen());
        Self(plain.0 | if is_held { HELD } else { 0 } | groups << FIRST_GROUP_BIT)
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
