//! Each atom's own mass, charge, exclusions and constraints, as both back ends read them. CUDA twin:
//! `cuda/md/atom_tables.cuh`.
//!
//! Copies of a molecule share their tables. Each atom maps to a [`TemplateAtom`], which names its partners
//! by their id relative to its own. Ten million waters therefore need only three template atoms.

use bytemuck::{Pod, Zeroable};

/// The most atoms in a constraint cluster, counting the center.
pub const MAX_CLUSTER_ATOMS: usize = 5;

/// One atom of a molecule template, shared by all copies of the molecule. Its [`PairException`]s are:
///
/// - `first..first_active`: exclusions that a step skips, because they exert no force or because a
///   constraint would cancel it. A measurement includes them.
/// - `first_active..end_excluded`: the other exclusions, and the scaled (1-4) pairs.
/// - `end_excluded..end`: the remaining atoms that share a bonded term with this one. They interact in full,
///   and are listed only so that g(r) can leave them out.
///
/// The pairs in `first..end_excluded` are removed from the neighbor lists.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct TemplateAtom {
    pub mass: f32,
    pub inverse_mass: f32,
    /// The charge, in units in which the Coulomb energy is q q′ / r, and already rounded as
    /// [`ChargePacking`](super::ChargePacking) rounds it.
    pub charge: f32,
    /// The index of the constraint cluster whose center this atom is, or one of the constants below.
    pub cluster: u32,
    pub first: u32,
    pub first_active: u32,
    pub end_excluded: u32,
    pub end: u32,
}

impl TemplateAtom {
    /// The atom has no constraints.
    pub const UNCONSTRAINED: u32 = u32::MAX;
    /// The atom is in a constraint cluster, but is not its center.
    pub const SATELLITE: u32 = u32::MAX - 1;
    /// The atom is a [`VirtualSite`].
    pub const VIRTUAL_SITE: u32 = u32::MAX - 2;
}

/// A partner whose non-bonded interaction with an atom is scaled. Both factors are 0 for an exclusion.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct PairException {
    /// The partner's id minus the atom's own.
    pub offset: i32,
    pub pair_scale: f32,
    pub coulomb_scale: f32,
}

/// A central atom and the satellites that constraints hold at fixed distances from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct ConstraintCluster {
    /// Each satellite's distance from the center, in model units. With a rigid angle, the third length is the
    /// distance between the two satellites.
    pub lengths: [f64; MAX_CLUSTER_ATOMS - 1],
    /// Each satellite's id minus the center's.
    pub offsets: [i32; MAX_CLUSTER_ATOMS - 1],
    /// The number of atoms, counting the center.
    pub atoms: u32,
    /// One of the constants below.
    pub shape: u32,
}

impl ConstraintCluster {
    /// Only the bonds to the center are rigid. It is solved by SHAKE.
    pub const STAR: u32 = 0;
    /// Three atoms with equal bonds and a rigid angle, as in water. The CPU solves it by SETTLE.
    pub const BENT: u32 = 1;
    /// Three atoms that are held in a line, as in carbon dioxide.
    pub const LINEAR: u32 = 2;
}

/// A massless particle whose position follows from three parent atoms, to which it passes its force on.
///
/// With a and b the vectors from the first parent to the other two, the site lies at
/// `weights`·(a, b, a × b) from the first parent. Lengths are in units of the longest cutoff.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct VirtualSite {
    pub id: u32,
    /// Their ids. A site with two parents names the first one again as its third.
    pub parents: [u32; 3],
    pub weights: [f32; 3],
    /// Unless this is zero, the vector to the site is scaled to this length.
    pub distance: f32,
}

/// What belongs to each atom of a system with bonds or charges, rather than to its species.
#[derive(Clone, Debug, Default)]
pub struct AtomTables {
    /// By atom id: an index into `template_atoms`.
    pub template_atom_of: Vec<u32>,
    pub template_atoms: Vec<TemplateAtom>,
    pub exceptions: Vec<PairException>,
    pub clusters: Vec<ConstraintCluster>,
    /// Sites that share a parent are consecutive, and form a *family*.
    pub sites: Vec<VirtualSite>,
    /// Where each family starts in `sites`, followed by the number of sites.
    pub family_starts: Vec<u32>,
    /// The box's length in fixed-point units along each periodic axis, and 0 along the others.
    pub edges: [i64; 3],
}
