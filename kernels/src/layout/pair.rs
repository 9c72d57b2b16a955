//! The pair potentials, as both back ends read them. CUDA twin: `cuda/md/pair_styles.cuh`.

use bytemuck::{Pod, Zeroable};

use super::CoulombParams;

/// A pair table covers 2^-this ≤ (r / cutoff)² < 1.
pub const TABLE_OCTAVES: u32 = 16;
/// Each octave of a pair table has 2^this intervals.
pub const TABLE_BITS: u32 = 7;

/// Lennard-Jones coefficients, with lengths in units of the longest cutoff:
/// F/r = (repulsion / r⁶ − attraction) / r⁸ − force_shift / r.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct LennardJones {
    /// 48 ε σ¹².
    pub repulsion: f32,
    /// 24 ε σ⁶.
    pub attraction: f32,
    pub cutoff2: f32,
    pub force_shift: f32,
    pub energy_shift: f32,
    /// A measurement raises r² to at least this, so that the minimizer can start from any overlap.
    pub min_r2: f32,
    pub unused: [f32; 2],
}

/// A switching function that takes Lennard-Jones smoothly to zero between `start` and the cutoff, for every
/// pair of species. Below, t = r − `start`, in units of the longest cutoff.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct SwitchParams {
    pub start: f32,
    /// For a switched potential: one over the width of the switch. The energy is multiplied by
    /// 1 − 10x³ + 15x⁴ − 6x⁵ with x = t × `inverse_width`. It is zero for a switched force.
    pub inverse_width: f32,
    /// For a switched force: the factors of t² and t³ that are added to 1/r¹³ and to 1/r⁷.
    pub repulsion: [f32; 2],
    pub attraction: [f32; 2],
}

/// Locates the spline table of one pair of species.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct PairTableRef {
    /// One over the square of this pair's cutoff.
    pub inverse_cutoff2: f32,
    /// The index of the table's first interval.
    pub first: u32,
}

/// How pair forces are evaluated. Arrays have an entry for each ordered pair of species, row by row.
#[derive(Clone, Debug)]
pub enum PairStyle {
    /// Lennard-Jones with the same coefficients for all pairs.
    Uniform(LennardJones),
    /// Lennard-Jones with coefficients for each pair of species.
    Mixed(Vec<LennardJones>),
    /// Spline tables. An interval holds c₀, c₁ and c₂ of F/r = c₀ + c₁t + c₂t² for 0 ≤ t < 1, and then the
    /// energy at t = 0.
    Tabulated { table_refs: Vec<PairTableRef>, intervals: Vec<[f32; 4]> },
}

impl PairStyle {
    pub fn is_force_shifted(&self) -> bool {
        match self {
            Self::Uniform(pair) => pair.force_shift != 0.0,
            Self::Mixed(pairs) => pairs.iter().any(|pair| pair.force_shift != 0.0),
            Self::Tabulated { .. } => false,
        }
    }
}

/// The force term that is computed over the neighbor lists: the pair potentials and real-space Coulomb.
#[derive(Clone, Debug)]
pub struct PairForces {
    /// With [`AtomTables`](super::AtomTables) this is `Tabulated`, or is `Mixed` with no force shift: no
    /// kernels exist for the other styles.
    pub style: PairStyle,
    /// The number of species, which is the length of a row of `style`'s arrays.
    pub species: usize,
    pub coulomb: Option<CoulombParams>,
    /// Only with the style `Mixed`, and with `coulomb`. Other switched potentials are tabulated.
    pub switch: Option<SwitchParams>,
    /// The species that have no pair potential, such as water's hydrogen.
    pub charge_only_species: super::SpeciesSet,
}

impl PairForces {
    /// Whether the Coulomb force needs its whole polynomial, as it does at a tight Ewald tolerance. The
    /// fastest pair loops evaluate only the first coefficients.
    pub fn needs_all_coeffs(&self) -> bool {
        self.coulomb.is_some_and(|coulomb| !coulomb.has_few_coeffs())
    }
}
