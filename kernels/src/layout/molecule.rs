//! Bonded terms, exclusions, charges, constraints and the PME grid, as both back ends read them.
//! CUDA twin: `cuda/md/bonded_tables.cuh`.
//!
//! Copies of a molecule share their tables. Each atom maps to a [`TemplateAtom`], which owns a range of
//! [`TermRef`]s. A `TermRef` names the term's atoms by their id relative to the atom's own, and points to its
//! [`TermParams`]. Ten million waters therefore need only three template atoms.
//!
//! Lengths are in units of the longest cutoff, and charges are scaled so that the Coulomb energy is q q′ / r.

use bytemuck::{Pod, Zeroable};

/// In a tile's halo, an atom's charge and species share one 32-bit word. The species takes these low bits of
/// the charge's mantissa.
pub const SPECIES_MASK: u32 = 63;
/// The number of coefficients in each polynomial of [`CoulombParams`].
pub const COULOMB_COEFFS: usize = 18;
/// The number of force coefficients that the kernels with analytic Lennard-Jones use.
pub const FEW_COULOMB_COEFFS: usize = 10;
/// The most species that the `fast_step` kernel supports.
pub const MAX_FAST_SPECIES: usize = 16;
/// The largest tile that a system with bonds or charges aims for on a GPU, where each atom has a thread.
pub const MAX_TILE_ATOMS: u32 = 384;
/// The most atoms in a constraint cluster, counting the center.
pub const MAX_CLUSTER_ATOMS: usize = 5;
/// The most points along one edge of the PME grid.
pub const MAX_PME_EDGE: u32 = 2048;

/// One atom of a molecule template, shared by all copies of the molecule. Its [`TermRef`]s are:
///
/// - `first..first_active`: excluded pairs that a step skips, because they exert no force or because a
///   constraint would cancel it. A measurement includes them.
/// - `first_active..first_bonded`: the other excluded or scaled (1-4) pairs.
/// - `first_bonded..end`: bonds, angles and dihedrals.
///
/// All pairs in `first..first_bonded` are removed from the neighbor lists.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct TemplateAtom {
    /// The scaled charge. Its bits under [`SPECIES_MASK`] are zero.
    pub charge: f32,
    pub first: u32,
    pub first_active: u32,
    pub first_bonded: u32,
    pub end: u32,
    /// The index of the constraint cluster whose center this atom is, or one of the two constants below.
    pub cluster: u32,
}

impl TemplateAtom {
    /// The atom has no constraints.
    pub const UNCONSTRAINED: u32 = u32::MAX;
    /// The atom is in a constraint cluster, but is not its center.
    pub const SATELLITE: u32 = u32::MAX - 1;
}

/// One atom's reference to a term. Each atom of the term has its own, and computes only the force on itself.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct TermRef {
    /// The ids of the term's atoms, in order, minus this atom's id. In a two-atom term this atom comes first.
    pub offsets: [i32; 4],
    /// An index into [`BondedTables::terms`].
    pub term: u32,
}

/// A bonded style and its parameters. Each constant below says what `values` holds for that style.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct TermParams {
    pub style: u32,
    pub values: [f32; 4],
}

impl TermParams {
    /// The scale factors of the pair potential and of the Coulomb 1/r. Both are 0 for a plain exclusion.
    pub const EXCLUDED_PAIR: u32 = 0;
    /// A harmonic bond: k and the rest length.
    pub const HARMONIC: u32 = 1;
    /// A FENE bond: k, the maximum length squared, ε and σ².
    pub const FENE: u32 = 2;
    /// A harmonic angle: k and the rest angle in radians.
    pub const ANGLE: u32 = 3;
    /// One cosine of a periodic dihedral: k, the multiplicity and the phase in radians.
    pub const DIHEDRAL: u32 = 4;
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
    /// Three atoms with equal bonds and a rigid angle, as in water. It is solved by SETTLE.
    pub const BENT: u32 = 1;
    /// Three atoms that are held in a line, as in carbon dioxide.
    pub const LINEAR: u32 = 2;
}

/// The real-space Coulomb interaction, in one form for PME, reaction field and damped shifted force.
///
/// Within the cutoff, U = q q′ (1/r − E(u) + shift r) and F/r = q q′ (1/r³ − P(u) − shift/r), where E and P
/// are polynomials in u = scale r² − 1.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct CoulombParams {
    /// The coefficients of P, from the constant up.
    pub force: [f32; COULOMB_COEFFS],
    /// The coefficients of E, from the constant up.
    pub energy: [f32; COULOMB_COEFFS],
    pub cutoff2: f32,
    pub scale: f32,
    pub shift: f32,
    /// An atom's self-energy divided by q².
    pub own: f32,
}

impl CoulombParams {
    /// Whether the force needs only its first [`FEW_COULOMB_COEFFS`] coefficients.
    pub fn has_few_coeffs(&self) -> bool {
        self.force[FEW_COULOMB_COEFFS..].iter().all(|&term| term == 0.0)
    }
}

/// The grid of particle-mesh Ewald (PME). Its sizes are even and have no prime factor above 5.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct PmeGrid {
    /// Grid spacings per fixed-point unit, along each axis.
    pub spacings_per_unit: [f64; 3],
    /// Row a is the reciprocal vector of edge a, without the factor 2π.
    pub reciprocal: [[f32; 3]; 3],
    pub size: [u32; 3],
    /// The order of the B-splines: 4 or 6.
    pub order: u32,
    /// (π / β)², where β is the Ewald splitting parameter.
    pub width2: f32,
    /// 1 / (π V), where V is the volume that the grid spans.
    pub prefactor: f32,
    /// The largest magnitude of any charge. It sets the scale of the GPU's fixed-point charge grid.
    pub largest_charge: f32,
    /// One over the total mass, for cancelling PME's net force. Zero turns that correction off.
    pub inverse_mass: f32,
    /// The axis that is not periodic in a slab, and otherwise [`Self::NO_NORMAL`].
    pub normal: u32,
}

impl PmeGrid {
    pub const NO_NORMAL: u32 = 3;
}

/// The topology and electrostatics of a system with bonds or charges.
#[derive(Clone, Debug, Default)]
pub struct BondedTables {
    /// By atom id: an index into `template_atoms`.
    pub template_atom_of: Vec<u32>,
    pub template_atoms: Vec<TemplateAtom>,
    pub term_refs: Vec<TermRef>,
    pub terms: Vec<TermParams>,
    pub clusters: Vec<ConstraintCluster>,
    /// The box's length in fixed-point units along each periodic axis, and 0 along the others.
    pub edges: [i64; 3],
    pub coulomb: Option<CoulombParams>,
    /// A bit for each species that has no pair potential, such as water's hydrogen.
    pub charge_only_species: u64,
    /// The PME grid and its B-spline moduli: those along x, then y, then z.
    pub pme: Option<(PmeGrid, Vec<f32>)>,
    /// Whether any frozen atom is charged. A measurement then subtracts the frozen atoms' reciprocal-space
    /// interaction with each other.
    pub has_frozen_charges: bool,
}

impl BondedTables {
    /// Whether a step has any term to evaluate, and whether a measurement has.
    pub fn has_terms(&self) -> [bool; 2] {
        [
            self.template_atoms.iter().any(|template_atom| template_atom.first_active < template_atom.end),
            !self.term_refs.is_empty(),
        ]
    }
}
