//! The many-body potentials, as both back ends read them. CUDA twins: `cuda/md/many_body.cuh`,
//! `embedded_atom.cu` and `three_body.cu`. Lengths are in units of the longest cutoff.
//!
//! A potential covers some of the species, and knows each of those as one of its *elements*. The back ends
//! compute these terms before the pair term, whose pass takes their forces over.

/// An element's number fits in this many bits of a halo's word.
pub const ELEMENT_BITS: u32 = 4;
pub const MAX_ELEMENTS: usize = 1 << ELEMENT_BITS;
/// Stands for a species that a potential does not cover.
pub const NO_ELEMENT: u8 = 255;

/// The most neighbors that an atom may have within the cutoff of a three-body potential.
pub const MAX_BONDS: usize = 64;
/// Three-body forces are summed as integers, of which this many make one unit.
pub const THREE_BODY_SCALE: f32 = 16777216.0;
/// A step fails at a larger force along one bond, and a measurement caps it.
pub const LARGEST_BOND_FORCE: f32 = 1e9;
/// The length of a triplet's row of parameters on a GPU.
pub const THREE_BODY_PARAMS: usize = 16;

/// The fewest intervals of a step table. With one element and this many, it fits in a GPU's shared memory.
pub const SHORTEST_STEP_TABLE: usize = 1024;

#[derive(Clone, Debug)]
pub struct ManyBodyTerm {
    /// By species.
    pub element_of: Vec<u8>,
    pub elements: usize,
    pub style: ManyBodyStyle,
}

impl ManyBodyTerm {
    /// Whether every species is element 0, so that a pass need not look them up.
    pub fn is_uniform(&self) -> bool {
        self.element_of.iter().all(|&element| element == 0)
    }
}

/// Triplets are ordered by the central element i, then by j, then by k.
#[derive(Clone, Debug)]
pub enum ManyBodyStyle {
    EmbeddedAtom(EamTables),
    Tersoff(Vec<TersoffParams>),
    StillingerWeber(Vec<StillingerWeberParams>),
}

/// The functions of the embedded-atom method. An interval holds the coefficients of a polynomial in t, which
/// runs from 0 to 1 across it.
///
/// Functions of the distance have a table for each source element, and within that for each target element.
/// Each of those ends in an extra interval of zeros, for all distances beyond the cutoff.
///
/// A measurement reads the cubic splines through the file's own points. A step reads *step tables*, of straight
/// lines, which are short enough to stay in a cache and need half the loads.
#[derive(Clone, Debug, Default)]
pub struct EamTables {
    /// By element: the embedding energy, over the density.
    pub embedding: Vec<[f32; 4]>,
    pub density_intervals: usize,
    pub inverse_density_step: f64,
    /// The density that the source gives to the target.
    pub densities: Vec<[f32; 4]>,
    /// The pair energy times the distance.
    pub pairs: Vec<[f32; 4]>,
    pub distance_intervals: usize,
    pub inverse_distance_step: f32,
    pub cutoff: f32,
    /// The density. One more interval follows the last table, so that each can be read as four numbers.
    pub step_densities: Vec<[f32; 2]>,
    /// The slope of the density, and then the slope of the pair energy.
    pub step_slopes: Vec<[f32; 4]>,
    pub step_intervals: usize,
}

/// One triplet of a Tersoff potential. `engine/src/md/forces/many_body/tersoff.rs` has the formulas.
#[derive(Clone, Copy, Debug)]
pub struct TersoffParams {
    /// In a triplet i, j, j: the distance up to which any triplet around i counts a neighbor j.
    pub bond_range: f64,
    /// R + D.
    pub cutoff: f64,
    /// R − D.
    pub switch_start: f64,
    pub gamma: f64,
    pub c: f64,
    pub d: f64,
    pub cos_theta0: f64,
    pub lambda3: f64,
    /// Whether the exponent m is 3, rather than 1.
    pub is_cubic: bool,
    pub n: f64,
    pub beta: f64,
    pub lambda2: f64,
    /// B.
    pub attraction: f64,
    pub lambda1: f64,
    /// A.
    pub repulsion: f64,
}

/// One triplet of a Stillinger–Weber potential, whose formulas are beside those of Tersoff's.
#[derive(Clone, Copy, Debug)]
pub struct StillingerWeberParams {
    /// The cutoff. It is shorter than `range` if the file gives a tolerance.
    pub bond_range: f64,
    /// a σ.
    pub range: f64,
    pub sigma: f64,
    pub gamma: f64,
    /// A ε.
    pub pair_scale: f64,
    pub b: f64,
    pub p: f64,
    pub q: f64,
    /// λ ε.
    pub strength: f64,
    pub cos_theta0: f64,
}
